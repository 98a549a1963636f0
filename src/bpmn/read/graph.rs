//! Joining the nodes, and refusing a graph that could not run as drawn.

use std::collections::{HashMap, HashSet};

use super::{Reader, label};
use crate::bpmn::{
    findings::Rule,
    model::{Flow, Kind, NodeIndex, Start, Trigger},
    xml::{self, Element},
};

impl<'a> Reader<'a> {
    pub(super) fn connect(&mut self, process: Element<'a>) {
        for (place, element) in self.flow_elements.clone().into_iter().enumerate() {
            // No id of the file has a space in it.
            let id = if element.has_attribute("id") { self.id(element) } else { format!("flow {}", place + 1) };
            let condition = self.condition(element, "conditionExpression");
            let [source, target] = ["sourceRef", "targetRef"].map(|end| self.neighbour(element, end));
            if let Some((source, target)) = source.zip(target) {
                self.add_flow(Flow { id, name: label(element), source, target, condition, is_link: false });
            }
        }
        (0..self.elements.len()).for_each(|index| self.attach(index));
        (0..self.elements.len()).for_each(|index| self.check_flows(index));
        self.link();
        self.check_starts(process);
    }

    fn add_flow(&mut self, flow: Flow) {
        let index = self.process.flows.len();
        self.process.nodes[flow.source].outgoing.push(index);
        self.process.nodes[flow.target].incoming.push(index);
        self.process.flows.push(flow);
    }

    /// The node that an attribute names, which must be in the same process or subprocess.
    fn neighbour(&self, element: Element<'a>, attribute: &str) -> Option<NodeIndex> {
        let id = xml::reference(element, attribute).unwrap_or_default();
        let found = self.process.index_of(id).filter(|&index| self.elements[index].parent() == element.parent());
        if found.is_none() {
            self.refuse(
                element,
                format!("`{attribute}` names `{id}`, which is no node of the same process or subprocess"),
            );
        }
        found
    }

    fn attach(&mut self, index: NodeIndex) {
        let element = self.elements[index];
        if let Some(id) = xml::reference(element, "default") {
            let node = &self.process.nodes[index];
            let default = node.outgoing.iter().copied().find(|&flow| self.process.flows[flow].id == id);
            match default.map(|flow| &self.process.flows[flow].condition) {
                None => self.refuse(element, format!("`default` names `{id}`, which is not one of its outgoing flows")),
                Some(Some(_)) => self.refuse(element, format!("its default flow `{id}` may have no condition")),
                Some(None) => self.process.nodes[index].default = default,
            }
        }
        if xml::name(element) == "boundaryEvent"
            && let Some(host) = self.neighbour(element, "attachedToRef")
        {
            if ["Event", "Gateway"].iter().any(|ending| self.process.nodes[host].tag.ends_with(ending)) {
                self.refuse(element, "a boundary event is attached to a task or a subprocess");
            }
            self.process.nodes[host].boundaries.push(index);
        }
    }

    fn link_name(&self, index: NodeIndex) -> Option<&'a str> {
        let element = self.elements[index];
        let name = xml::child(element, "linkEventDefinition")?.attribute("name").filter(|name| !name.is_empty());
        name.or(element.attribute("name")).or(Some(""))
    }

    fn check_flows(&self, index: NodeIndex) {
        let (node, element, is_link) =
            (&self.process.nodes[index], self.elements[index], self.link_name(index).is_some());
        let tag = node.tag.as_str();
        let is_entry = ["startEvent", "boundaryEvent"].contains(&tag) || is_link && tag == "intermediateCatchEvent";
        let is_exit = tag == "endEvent" || is_link && tag == "intermediateThrowEvent";
        // These are refused already, and have no incoming flow by their nature.
        let is_triggered =
            ["triggeredByEvent", "isForCompensation"].iter().any(|name| element.attribute(*name) == Some("true"));
        match (is_entry, node.incoming.is_empty()) {
            (true, false) => self.refuse(element, format!("no flow may lead to this `{tag}`")),
            (false, true) if !is_triggered => self.refuse(element, "no flow leads to it, so it would never run"),
            _ => {}
        }
        match node.outgoing.is_empty() {
            false if is_exit => self.refuse(element, format!("no flow may leave this `{tag}`")),
            true if tag.ends_with("Gateway") => self.refuse(element, "a gateway needs an outgoing flow"),
            _ => {}
        }
        if tag == "eventBasedGateway" {
            for flow in node.outgoing.iter().map(|&flow| &self.process.flows[flow]) {
                let target = &self.process.nodes[flow.target];
                let waits = ["intermediateCatchEvent", "receiveTask"].contains(&target.tag.as_str());
                if !waits || target.repeat.is_some() || !target.boundaries.is_empty() || flow.condition.is_some() {
                    let message = format!("`{}` must lead, with no condition, to a plain timer or message", flow.id);
                    self.refuse(element, message);
                }
            }
        }
    }

    fn link(&mut self) {
        let (mut targets, mut sources) = (HashMap::new(), Vec::new());
        for (index, node) in self.process.nodes.iter().enumerate() {
            let Some(name) = self.link_name(index) else { continue };
            if node.tag == "intermediateThrowEvent" {
                sources.push((index, (node.parent, name)));
            } else if targets.insert((node.parent, name), index).is_some() {
                self.refuse(self.elements[index], format!("another event catches the link `{name}`"));
            }
        }
        for (source, link) in sources {
            let id = format!("{} link", self.process.nodes[source].id);
            match targets.get(&link) {
                Some(&target) => self.add_flow(Flow { id, name: None, source, target, condition: None, is_link: true }),
                None => self.refuse(self.elements[source], format!("no event beside it catches the link `{}`", link.1)),
            }
        }
    }

    fn check_starts(&mut self, process: Element<'a>) {
        let mut ways_in = HashSet::new();
        for index in (0..self.elements.len()).filter(|&index| xml::name(self.elements[index]) == "startEvent") {
            let (node, element) = (&self.process.nodes[index], self.elements[index]);
            let refuse = |message| self.report.refuse(element, Rule::StartEvent, message);
            let is_plain = !xml::children(element).any(|child| xml::name(child).contains("ventDefinition"));
            let message = match &node.kind {
                Kind::Start(Start { trigger: Some(Trigger::Message(name)), .. }) => Some(name.clone()),
                _ => None,
            };
            if node.parent.is_some() && !is_plain {
                refuse("a subprocess begins with a plain start event");
            } else if (is_plain || message.is_some()) && !ways_in.insert((node.parent, message)) {
                refuse("another start event is triggered in the same way");
            }
            if let Some(parent) = node.parent {
                self.process.nodes[parent].kind = Kind::Subprocess { start: Some(index) };
            }
        }
        for (index, node) in self.process.nodes.iter().enumerate() {
            let has_content = self.process.nodes.get(index + 1).is_some_and(|next| next.parent == Some(index));
            if has_content && matches!(node.kind, Kind::Subprocess { start: None }) {
                self.report.refuse(self.elements[index], Rule::StartEvent, "a subprocess needs a start event");
            }
        }
        if self.process.starts().next().is_none() {
            self.report.refuse(process, Rule::StartEvent, "a process needs a start event");
        }
    }
}
