//! Parallel and inclusive joins. Each takes one token from each incoming flow.

use std::collections::{BTreeMap, BTreeSet};

use super::{IncidentCode, Phase, Run, State, Token, TokenId, Trouble};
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
        // In a loop, two joins can each reach the other. Only if none can open otherwise does one stop waiting.
        for breaks_ties in [false, true] {
            for &gateway in
                gateways.iter().filter(|&&gateway| matches!(self.process.nodes[gateway].kind, Kind::Inclusive))
            {
                self.steps += usize::from(!breaks_ties);
                let waiting = self.waiting_at(&self.process.nodes[gateway].id, scope);
                let [to_filled, to_empty] = [true, false]
                    .map(|filled| self.upstream(gateway, |flow| waiting.contains_key(&*flow.id) == filled));
                let is_awaited = |token: &Token| {
                    let node = self.process.by_id[&token.element];
                    to_empty[node] && !(breaks_ties && to_filled[node] && matches!(token.phase, Phase::Joining(_)))
                };
                if !self.inside(scope).any(|(_, token)| is_awaited(token)) {
                    return self.merge(waiting.into_values().collect());
                }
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

    /// No token enters a running scope from outside, so nothing can move one whose tokens all wait for other tokens.
    pub(super) fn notice_stranded_tokens(&mut self) {
        let (mut joining, mut alive) = (BTreeMap::new(), BTreeSet::new());
        let scopes_of = |state: &State, id| state.outwards(id).map(|id| state.tokens[&id].parent).collect::<Vec<_>>();
        for (&id, token) in &self.state.tokens {
            match token.phase {
                Phase::Joining(_) if token.incident.is_none() => _ = joining.entry(token.parent).or_insert(id),
                Phase::Enclosing | Phase::Repeating(_) if token.incident.is_none() => {}
                _ if alive.contains(&token.parent) => {}
                _ => alive.extend(scopes_of(self.state, id)),
            }
        }
        // The innermost first, since the joins around it only wait for it.
        for (scope, id) in joining.into_iter().rev() {
            if !alive.contains(&scope) {
                alive.extend(scopes_of(self.state, id));
                self.raise(
                    id,
                    Trouble(IncidentCode::Stranded, "the join waits for a token that can no longer come".into()),
                );
            }
        }
    }
}
