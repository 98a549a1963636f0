//! Which flows a token leaves by.

use super::{Entry, EntryType, IncidentCode, Phase, Run, TokenId, Trouble};
use crate::bpmn::model::{Flow, FlowIndex, Kind};

impl Run<'_> {
    pub(super) fn leave(&mut self, id: TokenId) -> Result<(), Trouble> {
        if let Some(repetition) = self.state.repetition_of(id) {
            return self.end_iteration(id, repetition);
        }
        self.hand_over(id);
        let chosen = self.choose_flows(id)?;
        self.make_room(chosen.len().saturating_sub(1))?;
        let scope = self.remove(id, EntryType::Completed);
        for &flow in &chosen {
            let flow = &self.process.flows[flow];
            self.note_flow(flow);
            self.spawn(&self.process.nodes[flow.target].id, scope, Phase::Arriving(flow.id.clone()));
        }
        if chosen.is_empty() {
            self.leave_if_empty(scope);
        }
        Ok(())
    }

    pub(super) fn note_flow(&mut self, flow: &Flow) {
        self.history.extend((!flow.is_link).then(|| Entry::new(EntryType::FlowTaken, Some(&flow.id))));
    }

    fn choose_flows(&self, id: TokenId) -> Result<Vec<FlowIndex>, Trouble> {
        let node = self.node(id);
        if matches!(node.kind, Kind::Parallel) || node.outgoing.is_empty() {
            return Ok(node.outgoing.clone());
        }
        let (mut chosen, mut takes_default) = (Vec::new(), true);
        for &flow in node.outgoing.iter().filter(|&&flow| Some(flow) != node.default) {
            let condition = self.process.flows[flow].condition.as_ref();
            if condition.map_or(Ok(true), |condition| condition.holds(&self.context(id)))? {
                chosen.push(flow);
                // Out of an activity, the default is the alternative to its conditional flows only.
                takes_default &= condition.is_none() && !matches!(node.kind, Kind::Exclusive | Kind::Inclusive);
                if matches!(node.kind, Kind::Exclusive) {
                    break;
                }
            }
        }
        chosen.extend(node.default.filter(|_| takes_default));
        match chosen.is_empty() {
            true => {
                Err(Trouble(IncidentCode::NoFlow, "no outgoing flow's condition holds, and none is the default".into()))
            }
            false => Ok(chosen),
        }
    }
}
