//! Parallel and inclusive joins, as the standard has them: each takes one token from each incoming flow.

use std::collections::{BTreeMap, BTreeSet};

use super::{IncidentCode, Phase, Run, TokenId, Trouble};
use crate::bpmn::model::{Flow, Kind, NodeIndex};

impl Run<'_> {
    pub(super) fn join(&mut self, id: TokenId, flow: String) {
        self.turn(id, Phase::Joining(flow));
        let (node, scope) = (self.node(id), self.token(id).parent);
        if matches!(node.kind, Kind::Inclusive) {
            self.stirred.insert(scope);
            return;
        }
        let waiting = self.waiting_at(&node.id, scope);
        if waiting.len() == node.incoming.len() {
            self.merge(waiting.into_values().collect());
        }
    }

    /// The oldest token on each flow that has one.
    fn waiting_at(&self, gateway: &str, scope: Option<TokenId>) -> BTreeMap<&str, TokenId> {
        let mut waiting = BTreeMap::new();
        for (id, token) in self.inside(scope) {
            if let Phase::Joining(flow) = &token.phase
                && token.element == gateway
            {
                waiting.entry(flow.as_str()).or_insert(id);
            }
        }
        waiting
    }

    fn merge(&mut self, tokens: Vec<TokenId>) {
        tokens[1..].iter().for_each(|id| drop(self.state.tokens.remove(id)));
        self.turn(tokens[0], Phase::Leaving);
    }

    /// Opens one at most, since the token that it lets out may be what another must wait for.
    pub(super) fn open_inclusive_joins(&mut self, scope: Option<TokenId>) {
        let joining = self.inside(scope).filter(|(_, token)| matches!(token.phase, Phase::Joining(_)));
        let gateways: BTreeSet<NodeIndex> = joining.map(|(_, token)| self.process.by_id[&token.element]).collect();
        for gateway in
            gateways.into_iter().filter(|&gateway| matches!(self.process.nodes[gateway].kind, Kind::Inclusive))
        {
            self.steps += 1;
            let waiting = self.waiting_at(&self.process.nodes[gateway].id, scope);
            let [to_filled, to_empty] =
                [true, false].map(|filled| self.upstream(gateway, |flow| waiting.contains_key(&*flow.id) == filled));
            // A token that could also come by a flow that is filled already belongs to a later opening.
            let is_awaited = |node: NodeIndex| to_empty[node] && !to_filled[node];
            if !self.inside(scope).any(|(_, token)| is_awaited(self.process.by_id[&token.element])) {
                return self.merge(waiting.into_values().collect());
            }
        }
    }

    /// Whether each node has a path to one of the chosen incoming flows, that does not cross the gateway.
    fn upstream(&self, gateway: NodeIndex, is_chosen: impl Fn(&Flow) -> bool) -> Vec<bool> {
        let incoming =
            |node: NodeIndex| self.process.nodes[node].incoming.iter().map(|&flow| &self.process.flows[flow]);
        let mut reaches = vec![false; self.process.nodes.len()];
        let mut to_visit: Vec<&Flow> = incoming(gateway).filter(|flow| is_chosen(flow)).collect();
        while let Some(&Flow { source, .. }) = to_visit.pop() {
            if source != gateway && !std::mem::replace(&mut reaches[source], true) {
                to_visit.extend(incoming(source));
            }
        }
        reaches
    }

    /// Nothing can ever move an instance whose tokens all wait for other tokens.
    pub(super) fn notice_stranded_tokens(&mut self) {
        let tokens = &self.state.tokens;
        let waits_for_tokens =
            |phase: &Phase| matches!(phase, Phase::Joining(_) | Phase::Enclosing | Phase::Repeating(_));
        if tokens.values().all(|token| waits_for_tokens(&token.phase) && token.incident.is_none())
            && let Some((&id, _)) = tokens.iter().find(|(_, token)| matches!(token.phase, Phase::Joining(_)))
        {
            self.raise(
                id,
                Trouble(IncidentCode::Stranded, "the join waits for a token that can no longer come".into()),
            );
        }
    }
}
