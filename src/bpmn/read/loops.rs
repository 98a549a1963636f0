//! Standard loops and multi-instance activities.

use super::{Reader, label};
use crate::bpmn::{
    model::{Each, Repeat},
    xml::{self, Element},
};

impl<'a> Reader<'a> {
    pub(super) fn repeat(&self, activity: Element<'a>) -> Option<Repeat> {
        let element = self.only_child(activity, |name| name.ends_with("LoopCharacteristics"))?;
        Some(if xml::name(element).starts_with("standard") { self.standard(element) } else { self.each(element) })
    }

    fn standard(&self, element: Element<'a>) -> Repeat {
        let condition = self.condition(element, "loopCondition");
        let maximum = element.attribute("loopMaximum").and_then(|text| self.count(element, "loopMaximum", text));
        if condition.is_none() && !element.has_attribute("loopMaximum") {
            self.refuse(element, "a loop needs a `loopCondition` or a `loopMaximum`");
        }
        Repeat::While { condition, maximum, test_before: self.flag(element, element.attribute("testBefore"), false) }
    }

    fn each(&self, element: Element<'a>) -> Repeat {
        let text_of =
            |name| self.only_child(element, |child| child == name).map(xml::text).filter(|text| !text.is_empty());
        let (count, collection) = (
            text_of("loopCardinality"),
            xml::extra(element, "collection").map(str::to_owned).or(text_of("loopDataInputRef")),
        );
        if count.is_none() && collection.is_none() {
            self.refuse(element, "a multi-instance activity needs a `loopCardinality` or a collection");
        }
        let count = count.and_then(|text| self.template(element, &text));
        if let Some(text) = count.as_ref().and_then(|count| count.constant()) {
            self.count(element, "loopCardinality", text);
        }
        let as_expression = |text: String| if text.contains('{') { text } else { format!("${{{text}}}") };
        let item = xml::child(element, "inputDataItem").and_then(label);
        Repeat::Each(Each {
            sequential: self.flag(element, element.attribute("isSequential"), false),
            count,
            collection: collection.and_then(|text| self.template(element, &as_expression(text))),
            element_variable: xml::extra(element, "elementVariable").map(str::to_owned).or(item),
            index_variable: xml::extra(element, "elementIndexVariable").unwrap_or("loopCounter").to_owned(),
            until: self.condition(element, "completionCondition"),
        })
    }

    fn count(&self, element: Element<'a>, name: &str, text: &str) -> Option<usize> {
        let refuse = |_| self.refuse(element, format!("`{name}` is a whole number from 0, and not `{text}`"));
        text.trim().parse().map_err(refuse).ok()
    }
}
