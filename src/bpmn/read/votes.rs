//! A multi-instance activity leaves one pass's answer behind, which must not be taken for that of all.

use std::collections::{BTreeSet, HashSet};

use super::Reader;
use crate::bpmn::model::{FlowIndex, Kind, NodeIndex, Repeat};

impl Reader<'_> {
    pub(super) fn check_votes(&self) {
        let process = &self.process;
        let conditions = process.flows.iter().flat_map(|flow| &flow.condition);
        let read: HashSet<&str> = conditions.flat_map(|one| one.variables()).map(|(name, _)| name).collect();
        let mut votes = BTreeSet::new();
        for (node, task) in process.tasks() {
            let outwards = std::iter::successors(process.index_of(&node.id), |&index| process.nodes[index].parent);
            for activity in outwards {
                let Some(Repeat::Each(each)) = &process.nodes[activity].repeat else { continue };
                let is_veto = |field: &str| each.until.as_ref().is_some_and(|until| until.reads(field));
                let fields = task.form.iter().map(|field| &*field.id);
                votes.extend(
                    fields.filter(|field| read.contains(field) && !is_veto(field)).map(|field| (activity, field)),
                );
            }
        }
        for (activity, field) in votes {
            let Some(flow) = self.first_to_read(activity, field) else { continue };
            let message = format!(
                "the flow `{}` reads `{field}`, which each pass answers, so the last answer would decide for all. \
                 Let one answer end it, with a `completionCondition` such as ${{!{field}}}, or decide inside each pass",
                process.flows[flow].id
            );
            self.refuse(self.elements[activity], message);
        }
    }

    /// A flow after the activity whose condition reads the field, before another task has answered it anew.
    fn first_to_read(&self, activity: NodeIndex, field: &str) -> Option<FlowIndex> {
        let (nodes, flows) = (&self.process.nodes, &self.process.flows);
        let (mut to_leave, mut left) = ([&[activity], &nodes[activity].boundaries[..]].concat(), HashSet::new());
        while let Some(index) = to_leave.pop() {
            if !left.insert(index) {
                continue;
            }
            let node = &nodes[index];
            if let Some(parent) = node.parent.filter(|_| node.outgoing.is_empty()) {
                to_leave.extend(nodes[parent].boundaries.iter().chain([&parent]));
            }
            for &flow in &node.outgoing {
                if flows[flow].condition.as_ref().is_some_and(|condition| condition.reads(field)) {
                    return Some(flow);
                }
                let target = flows[flow].target;
                to_leave.extend(&nodes[target].boundaries);
                match &nodes[target].kind {
                    _ if target == activity => {}
                    Kind::Task(task) if task.form.iter().any(|own| own.id == field) => {}
                    Kind::Subprocess { start: Some(start) } => to_leave.push(*start),
                    _ => to_leave.push(target),
                }
            }
        }
        None
    }
}
