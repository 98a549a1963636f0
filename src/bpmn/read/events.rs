//! Events, and what triggers them.

use chrono::DateTime;

use super::{MAX_NAME_CHARS, Reader};
use crate::bpmn::{
    findings::Rule,
    model::{Extent, Kind, Start, Trigger},
    timers::{Alarm, TimerKind},
    xml::{self, Element, OURS},
};

impl<'a> Reader<'a> {
    pub(super) fn event(&self, element: Element<'a>) -> Option<Kind> {
        let definition =
            self.only_child(element, |name| name.ends_with("EventDefinition") || name == "eventDefinitionRef");
        let trigger = || {
            definition.and_then(|definition| match xml::name(definition) {
                "timerEventDefinition" => self.timer(definition),
                "messageEventDefinition" => self.message(definition),
                _ => None,
            })
        };
        let interrupts = || self.flag(element, element.attribute("cancelActivity"), true);
        Some(match (xml::name(element), definition.map(|definition| (xml::name(definition), definition))) {
            ("startEvent", _) => Kind::Start(Start {
                trigger: trigger(),
                initiator_variable: xml::extra(element, "initiator").map(str::to_owned),
                business_key: element.attribute((OURS, "businessKey")).and_then(|text| self.template(element, text)),
                backfill: self.flag(element, element.attribute((OURS, "backfill")), false),
            }),
            (tag @ ("boundaryEvent" | "intermediateCatchEvent"), None) => {
                self.refuse(element, format!("this `{tag}` waits for nothing: give it an event definition"));
                return None;
            }
            ("intermediateCatchEvent", _) => Kind::Catch(trigger()?),
            ("boundaryEvent", Some(("errorEventDefinition", error))) => {
                if !interrupts() {
                    let message = "`cancelActivity=\"false\"` is not supported: an error always ends its activity";
                    self.report.refuse(element, Rule::Unsupported, message);
                }
                let variable = xml::extra(error, "errorVariableName").or(xml::extra(error, "errorCodeVariable"));
                Kind::ErrorBoundary { code: self.error_code(error), variable: variable.map(str::to_owned) }
            }
            ("boundaryEvent", _) => Kind::Boundary { trigger: trigger()?, interrupts: interrupts() },
            ("endEvent", Some(("errorEventDefinition", error))) => Kind::Throw { code: self.error_code(error) },
            ("endEvent", Some(("terminateEventDefinition", terminate))) => {
                let says = |attribute| self.flag(terminate, xml::extra(terminate, attribute), false);
                Kind::Terminate(match (says("terminateAll"), says("terminateMultiInstance")) {
                    (true, _) => Extent::Instance,
                    (_, true) => Extent::MultiInstance,
                    _ => Extent::Scope,
                })
            }
            _ => return None,
        })
    }

    /// A reference that names no `error` is itself the code.
    fn error_code(&self, definition: Element<'a>) -> Option<String> {
        let reference = xml::reference(definition, "errorRef")?;
        let error = self.declared.get(reference).filter(|error| xml::name(**error) == "error");
        let code = error.map_or(Some(reference), |error| error.attribute("errorCode"))?.trim();
        if code.contains("${") || code.contains("#{") {
            self.report.refuse(definition, Rule::Unsupported, "an `errorCode` cannot be an expression");
        }
        Some(code.to_owned()).filter(|code| !code.is_empty())
    }

    pub(super) fn message(&self, holder: Element<'a>) -> Option<Trigger> {
        let message = xml::reference(holder, "messageRef").and_then(|id| self.declared.get(id));
        let name = message.filter(|message| xml::name(**message) == "message").and_then(|one| super::label(*one));
        match name {
            Some(name) if name.contains("${") || name.contains("#{") || name.chars().count() > MAX_NAME_CHARS => {
                let message = format!("a message's name is a plain text of up to {MAX_NAME_CHARS} characters");
                self.report.refuse(holder, Rule::Unsupported, message);
            }
            Some(name) => return Some(Trigger::Message(name)),
            None => {
                self.refuse(holder, format!("`{}` needs a `messageRef` to a `message` with a name", xml::name(holder)))
            }
        }
        None
    }

    fn timer(&self, definition: Element<'a>) -> Option<Trigger> {
        let Some(element) = self.only_child(definition, |name| name.starts_with("time")) else {
            self.report.refuse(
                definition,
                Rule::Timer,
                "a timer needs a `timeDate`, a `timeDuration` or a `timeCycle`",
            );
            return None;
        };
        let kind = match xml::name(element) {
            "timeDate" => TimerKind::Date,
            "timeDuration" => TimerKind::Duration,
            _ => TimerKind::Cycle,
        };
        let template = self.template(element, &xml::text(element))?;
        let starts = definition.parent().is_some_and(|event| xml::name(event) == "startEvent");
        let checked = match template.constant() {
            Some(text) => Alarm::set(kind, text, DateTime::UNIX_EPOCH, chrono_tz::UTC).map(drop),
            None if starts => Err("a start timer has no variables to read, so it cannot be an expression".into()),
            None => Ok(()),
        };
        self.report.accept(element, Rule::Timer, checked);
        Some(Trigger::Timer(kind, template))
    }
}
