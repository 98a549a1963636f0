//! A model's XML, read within bounds, with the names and lines that findings need.

use std::cell::RefCell;

use quick_xml::events::Event;
use roxmltree::{Document, Node};

use super::findings::{Finding, Findings, Rule};

pub const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 64;
const MAX_ATTRIBUTES: usize = 100;
const MAX_FINDINGS: usize = 1000;
const MAX_MESSAGE_CHARS: usize = 500;

pub const BPMN: &str = "http://www.omg.org/spec/BPMN/20100524/MODEL";
pub const OURS: &str = "urn:habilitalo:bpmn";
/// In the order in which Flowable tries them. The last is Camunda 7's fork.
pub const DIALECT: [&str; 4] = [
    "http://flowable.org/bpmn",
    "http://activiti.org/bpmn",
    "http://camunda.org/schema/1.0/bpmn",
    "http://operaton.org/schema/1.0/bpmn",
];
pub const ZEEBE: &str = "http://camunda.org/schema/zeebe/1.0";

pub type Element<'a> = Node<'a, 'a>;

pub fn parse(text: &str) -> Result<Document<'_>, Findings> {
    let refusal = |line, rule, message| Findings(vec![Finding { line, element: "definitions".into(), rule, message }]);
    if let Some((at, rule, message)) = beyond_bounds(text) {
        let line = 1 + text.as_bytes().iter().take(at).filter(|&&byte| byte == b'\n').count();
        return Err(refusal(line as u32, rule, message));
    }
    let document = Document::parse(text)
        .map_err(|error| refusal(error.pos().row, Rule::Xml, format!("it is not well-formed XML: {error}")))?;
    match document.root_element().has_tag_name((BPMN, "definitions")) {
        true => Ok(document),
        false => Err(refusal(1, Rule::Xml, format!("a model begins with `definitions`, in the namespace {BPMN}"))),
    }
}

/// Streamed first, because a tree's cost grows with the square of an element's attributes, and we walk it by recursion.
fn beyond_bounds(text: &str) -> Option<(usize, Rule, String)> {
    if text.len() > MAX_FILE_BYTES {
        return Some((0, Rule::Limit, format!("a model has up to {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let (mut reader, mut depth) = (quick_xml::Reader::from_str(text), 0);
    loop {
        let at = reader.buffer_position() as usize;
        let event = reader.read_event().ok()?;
        depth = depth + usize::from(matches!(event, Event::Start(_))) - usize::from(matches!(event, Event::End(_)));
        let (rule, message) = match event {
            Event::Eof => return None,
            Event::DocType(_) => (Rule::Xml, "a DOCTYPE, and so any entity, is not allowed".into()),
            _ if depth > MAX_DEPTH => (Rule::Limit, format!("elements nest up to {MAX_DEPTH} deep")),
            Event::Start(tag) | Event::Empty(tag) if tag.attributes().nth(MAX_ATTRIBUTES).is_some() => {
                (Rule::Limit, format!("an element has up to {MAX_ATTRIBUTES} attributes"))
            }
            _ => continue,
        };
        return Some((at, rule, message));
    }
}

/// The findings of one model, as they are made.
pub struct Report {
    line_starts: Vec<usize>,
    findings: RefCell<Vec<Finding>>,
}

impl Report {
    pub fn new(text: &str) -> Self {
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { line_starts, findings: RefCell::default() }
    }

    pub fn refuse(&self, element: Element<'_>, rule: Rule, message: impl AsRef<str>) {
        let mut findings = self.findings.borrow_mut();
        if findings.len() < MAX_FINDINGS {
            let shortened = |text: &str| text.chars().take(MAX_MESSAGE_CHARS).collect();
            let named = element.ancestors().find(|one| one.has_attribute("id") && !name(*one).ends_with("Definition"));
            findings.push(Finding {
                line: self.line_starts.partition_point(|&start| start <= element.range().start) as u32,
                element: shortened(named.and_then(|one| one.attribute("id")).unwrap_or(name(element))),
                rule,
                message: shortened(message.as_ref()),
            });
        }
    }

    pub fn accept<T>(&self, element: Element<'_>, rule: Rule, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.refuse(element, rule, message)).ok()
    }

    pub fn verdict(self) -> Result<(), Findings> {
        let mut findings = self.findings.into_inner();
        findings.sort();
        findings.dedup();
        if findings.is_empty() { Ok(()) } else { Err(Findings(findings)) }
    }
}

pub fn name<'a>(element: Element<'a>) -> &'a str {
    element.tag_name().name()
}

/// Those of BPMN's own namespace.
pub fn children<'a>(element: Element<'a>) -> impl Iterator<Item = Element<'a>> {
    element.children().filter(|child| child.tag_name().namespace() == Some(BPMN))
}

pub fn child<'a>(element: Element<'a>, wanted: &str) -> Option<Element<'a>> {
    children(element).find(|child| name(*child) == wanted)
}

fn is_of_dialect(element: Element<'_>) -> bool {
    element.tag_name().namespace().is_some_and(|namespace| DIALECT.contains(&namespace))
}

pub fn extensions<'a>(element: Element<'a>, wanted: &'a str) -> impl Iterator<Item = Element<'a>> {
    let all = children(element).filter(|child| name(*child) == "extensionElements").flat_map(|list| list.children());
    all.filter(move |extension| is_of_dialect(*extension) && name(*extension) == wanted)
}

/// An attribute of Flowable's, under any of its namespaces. Modelers write an empty one for "not set".
pub fn extra<'a>(element: Element<'a>, wanted: &str) -> Option<&'a str> {
    DIALECT.iter().filter_map(|&namespace| element.attribute((namespace, wanted))).find(|text| !text.trim().is_empty())
}

/// An id that an attribute names, without any prefix.
pub fn reference<'a>(element: Element<'a>, attribute: &str) -> Option<&'a str> {
    element.attribute(attribute)?.trim().rsplit(':').next().filter(|id| !id.is_empty())
}

/// All of it, though comments may part it.
pub fn text(element: Element<'_>) -> String {
    element.children().filter(Node::is_text).filter_map(|piece| piece.text()).collect::<String>().trim().to_owned()
}
