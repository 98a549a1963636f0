//! From XML to a [`Process`], going on after each finding so that all are told at once.

mod calls;
mod events;
mod graph;
mod loops;
mod tasks;
mod votes;

use std::collections::HashMap;

use super::{
    Findings, Process, Template,
    findings::Rule,
    model::{Kind, Node, NodeIndex},
    policy,
    xml::{self, BPMN, Element, Report},
};
use crate::statements;

const MAX_NODES: usize = 2000;
const MAX_FLOWS: usize = 4000;
const MAX_NAME_CHARS: usize = 200;

struct Reader<'a> {
    report: &'a Report,
    /// Every element of the model that has an id.
    declared: HashMap<&'a str, Element<'a>>,
    process: Process,
    /// Each node's, in the same order.
    elements: Vec<Element<'a>>,
    flow_elements: Vec<Element<'a>>,
}

impl Process {
    pub fn read(file: &[u8]) -> Result<Self, Findings> {
        let text = statements::text(file);
        let (document, report) = (xml::parse(&text)?, Report::new(&text));
        let definitions = document.root_element();
        policy::check(definitions, &report);
        let declared = declared(definitions, &report);
        let executable: Vec<_> = xml::children(definitions).filter(|one| policy::is_executable(*one)).collect();
        let process = match executable[..] {
            [only] => Reader::read(only, declared, &report),
            _ => {
                let message = format!("a model has exactly one executable process, and this has {}", executable.len());
                let place = executable.get(1).copied().or(xml::child(definitions, "process")).unwrap_or(definitions);
                report.refuse(place, Rule::OneProcess, message);
                Self::default()
            }
        };
        report.verdict().map(|()| process)
    }
}

fn declared<'a>(definitions: Element<'a>, report: &Report) -> HashMap<&'a str, Element<'a>> {
    let mut declared = HashMap::new();
    for element in definitions.descendants().skip(1).filter(|one| one.tag_name().namespace() == Some(BPMN)) {
        let is_metadata = element.ancestors().any(|outer| xml::name(outer) == "extensionElements");
        if let Some(id) = element.attribute("id").filter(|_| !is_metadata)
            && declared.insert(id, element).is_some()
        {
            report.refuse(element, Rule::Structure, "another element has this id");
        }
    }
    declared
}

fn label(element: Element<'_>) -> Option<String> {
    element.attribute("name").map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned)
}

/// Also those that the policy refuses, so that their flows raise no findings of their own.
fn is_node(name: &str) -> bool {
    ["Event", "Task", "Gateway", "Process"].iter().any(|ending| name.ends_with(ending))
        || ["task", "transaction", "callActivity"].contains(&name)
}

impl<'a> Reader<'a> {
    fn read(element: Element<'a>, declared: HashMap<&'a str, Element<'a>>, report: &'a Report) -> Process {
        let mut reader =
            Self { report, declared, process: Process::default(), elements: Vec::new(), flow_elements: Vec::new() };
        reader.process.key = reader.id(element);
        reader.process.name = label(element);
        reader.flag(element, element.attribute("isExecutable"), true);
        reader.read_scope(element, None);
        if reader.elements.len() > MAX_NODES || reader.flow_elements.len() > MAX_FLOWS {
            report.refuse(element, Rule::Limit, format!("a process has up to {MAX_NODES} nodes and {MAX_FLOWS} flows"));
        } else {
            reader.connect(element);
            reader.pair_tasks();
            reader.check_forms();
            reader.check_votes();
        }
        reader.process
    }

    fn read_scope(&mut self, scope: Element<'a>, parent: Option<NodeIndex>) {
        for element in xml::children(scope) {
            let tag = xml::name(element);
            if tag == "sequenceFlow" {
                self.flow_elements.push(element);
            } else if is_node(tag) {
                let index = self.elements.len();
                let node = Node {
                    id: self.id(element),
                    name: label(element),
                    tag: tag.to_owned(),
                    parent,
                    kind: self.kind(element).unwrap_or(Kind::Pass),
                    repeat: self.repeat(element),
                    incoming: Vec::new(),
                    outgoing: Vec::new(),
                    default: None,
                    boundaries: Vec::new(),
                };
                self.process.by_id.insert(node.id.clone(), index);
                self.process.nodes.push(node);
                self.elements.push(element);
                if tag == "subProcess" {
                    self.read_scope(element, Some(index));
                }
            }
        }
    }

    /// `None` for what is only passed, or was refused.
    fn kind(&self, element: Element<'a>) -> Option<Kind> {
        Some(match xml::name(element) {
            "serviceTask" => Kind::Call(self.call(element)?),
            "userTask" => Kind::Task(self.task(element)),
            "receiveTask" => Kind::Catch(self.message(element)?),
            "subProcess" => Kind::Subprocess { start: None },
            "exclusiveGateway" => Kind::Exclusive,
            "parallelGateway" => Kind::Parallel,
            "inclusiveGateway" => Kind::Inclusive,
            "eventBasedGateway" => Kind::EventBased,
            tag if tag.ends_with("Event") => self.event(element)?,
            _ => return None,
        })
    }

    fn refuse(&self, element: Element<'_>, message: impl AsRef<str>) {
        self.report.refuse(element, Rule::Structure, message);
    }

    fn id(&self, element: Element<'_>) -> String {
        let id = element.attribute("id").unwrap_or_default();
        if !(1..=MAX_NAME_CHARS).contains(&id.chars().count()) || id.contains(char::is_whitespace) {
            let name = xml::name(element);
            self.refuse(element, format!("`{name}` needs an id of up to {MAX_NAME_CHARS} characters, with no spaces"));
        }
        id.to_owned()
    }

    fn flag(&self, element: Element<'_>, text: Option<&str>, default: bool) -> bool {
        match text.map(str::trim) {
            None => {}
            Some("true" | "1") => return true,
            Some("false" | "0") => return false,
            Some(other) => self.refuse(element, format!("`{other}` is neither true nor false")),
        }
        default
    }

    /// The child of this name. A second one would be ignored, so it is refused.
    fn only_child(&self, element: Element<'a>, wanted: impl Fn(&str) -> bool) -> Option<Element<'a>> {
        let mut found = xml::children(element).filter(|child| wanted(xml::name(*child)));
        let first = found.next()?;
        if let Some(second) = found.next() {
            let message = format!("`{}` is not supported beside `{}`", xml::name(second), xml::name(first));
            self.report.refuse(second, Rule::Unsupported, message);
        }
        Some(first)
    }

    fn template(&self, element: Element<'_>, text: &str) -> Option<Template> {
        self.report.accept(element, Rule::Expression, Template::parse(text))
    }

    /// An empty one counts as none.
    fn condition(&self, holder: Element<'a>, name: &str) -> Option<Template> {
        let element = self.only_child(holder, |child| child == name)?;
        let text = Some(xml::text(element)).filter(|text| !text.is_empty())?;
        let template = self.template(element, &text)?;
        if !template.is_typed() {
            let feel = if text.starts_with('=') { "FEEL is not supported: " } else { "" };
            let message = format!("{feel}write a condition as one ${{...}}, such as ${{amount > 1000}}");
            self.report.refuse(element, Rule::Expression, message);
        }
        Some(template)
    }
}
