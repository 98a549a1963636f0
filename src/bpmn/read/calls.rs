//! Service tasks, each a call to a destination.

use indexmap::IndexMap;

use super::Reader;
use crate::{
    bpmn::{
        Template,
        engine::check_path,
        findings::Rule,
        model::{Body, Call},
        policy,
        timers::Period,
        xml::{self, Element},
    },
    declarations::{Name, unknown},
};

const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
const FIELDS: [&str; 6] = ["destination", "method", "path", "body", "in.NAME", "out.NAME"];
const MAX_RETRY_WAIT_DAYS: i64 = 366;

impl<'a> Reader<'a> {
    pub(super) fn call(&self, element: Element<'a>) -> Option<Call> {
        let refuse = |place, message: &str| self.report.refuse(place, Rule::CallDestination, message);
        if !xml::extra(element, "delegateExpression").is_some_and(policy::is_call_destination) {
            refuse(element, "a `serviceTask` must have flowable:delegateExpression=\"${callDestination}\"");
            return None;
        }
        let mut fields = IndexMap::new();
        for field in xml::extensions(element, "field") {
            let name = field.attribute("name").unwrap_or_default();
            if fields.insert(name, (field, self.field(field))).is_some() {
                refuse(field, &format!("the field `{name}` is given twice"));
            }
        }
        let mut mapped = |prefix: &str| -> Vec<(String, Template)> {
            let taken = fields.extract_if(.., |name, _| name.starts_with(prefix) && name.len() > prefix.len());
            taken.filter_map(|(name, (_, template))| Some((name[prefix.len()..].to_owned(), template?))).collect()
        };
        let (members, outputs) = (mapped("in."), mapped("out."));
        let [destination, method, path, body] =
            ["destination", "method", "path", "body"].map(|name| fields.shift_remove(name));
        fields.iter().for_each(|(name, (field, _))| refuse(*field, &unknown("field", name, FIELDS)));

        // Whoever approves the model must be able to see where each call goes, and what it does there.
        let fixed =
            |name: &str, field: Option<(Element<'a>, Option<Template>)>, check: fn(&str) -> Result<String, String>| {
                let (place, checked) = match &field {
                    None => (element, Err(format!("the field `{name}` is missing"))),
                    Some((place, template)) => {
                        let constant = template.as_ref()?.constant();
                        (*place, constant.ok_or(format!("`{name}` cannot be an expression")).and_then(check))
                    }
                };
                self.report.accept(place, Rule::CallDestination, checked)
            };
        let destination = fixed("destination", destination, |text| text.parse::<Name>().map(|name| name.to_string()));
        let method = fixed("method", method, |text| {
            Some(text.to_uppercase())
                .filter(|method| METHODS.contains(&&**method))
                .ok_or(unknown("method", text, METHODS))
        });
        let path = path.map_or(Some(Template::literal("")), |(field, template)| {
            let template = template?;
            self.report.accept(field, Rule::CallDestination, check_path(&template.outline("x"))).map(|()| template)
        });
        let body = match body {
            None if members.is_empty() => Body::None,
            None => Body::Members(members),
            Some((field, template)) => {
                let template = template?;
                if !members.is_empty() {
                    refuse(field, "give either `body` or `in.` fields");
                } else if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&template.outline("null")) {
                    refuse(field, &format!("`body` is not JSON: {error}"));
                }
                Body::Json(template)
            }
        };
        if method.as_deref() == Some("GET") && !matches!(body, Body::None) {
            refuse(element, "a GET sends no body: put its values in the query of `path`");
        }
        Some(Call {
            retries: self.retries(element),
            destination: destination?,
            method: method?,
            path: path?,
            body,
            outputs,
        })
    }

    fn field(&self, field: Element<'a>) -> Option<Template> {
        let child = |name| field.children().find(|child| xml::name(*child) == name).map(xml::text);
        let attribute = |name| field.attribute(name).map(str::to_owned);
        let spellings = [attribute("stringValue"), attribute("expression"), child("string"), child("expression")];
        match spellings.into_iter().enumerate().find_map(|(place, text)| Some((place, text?))) {
            Some((0 | 2, text)) => Some(Template::literal(&text)),
            Some((_, text)) => self.template(field, &text),
            None => {
                self.report.refuse(field, Rule::CallDestination, "a field needs a `stringValue` or an `expression`");
                None
            }
        }
    }

    fn retries(&self, element: Element<'a>) -> Option<(std::num::NonZeroU16, std::time::Duration)> {
        let cycle = xml::extensions(element, "failedJobRetryTimeCycle").next()?;
        let text = xml::text(cycle);
        let parsed = text.strip_prefix('R').and_then(|rest| rest.split_once('/')).and_then(|(attempts, wait)| {
            let wait = Some(Period::parse(wait).ok()?.roughly()).filter(|wait| wait.num_days() <= MAX_RETRY_WAIT_DAYS);
            Some((attempts.parse().ok()?, wait?.to_std().ok()?))
        });
        let advice = "write `failedJobRetryTimeCycle` like R5/PT30S: 5 attempts in all, 30 s apart";
        self.report.accept(cycle, Rule::Timer, parsed.ok_or(advice.into()))
    }
}
