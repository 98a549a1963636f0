//! The life of a token: made, stepped, and taken away.

use std::collections::BTreeSet;

use super::{EntryType, IncidentCode, Phase, Run, Token, TokenId, Trouble};
use crate::bpmn::model::{Kind, Node};

const MAX_TOKENS: usize = 5000;

impl<'a> Run<'a> {
    pub(super) fn token(&self, id: TokenId) -> &Token {
        &self.state.tokens[&id]
    }

    pub(super) fn token_mut(&mut self, id: TokenId) -> &mut Token {
        self.state.tokens.get_mut(&id).expect("a token is checked to be alive before it is changed")
    }

    pub(super) fn node(&self, id: TokenId) -> &'a Node {
        &self.process.nodes[self.process.by_id[&self.token(id).element]]
    }

    pub(super) fn make_room(&self, tokens: usize) -> Result<(), Trouble> {
        match self.state.tokens.len() + tokens > MAX_TOKENS {
            true => Err(Trouble(IncidentCode::Limit, format!("an instance has up to {MAX_TOKENS} tokens at once"))),
            false => Ok(()),
        }
    }

    pub(super) fn spawn(&mut self, element: &str, parent: Option<TokenId>, phase: Phase) -> TokenId {
        self.state.last_token += 1;
        let (id, since, locals) = (self.state.last_token, self.setting.now, Default::default());
        let token = Token {
            element: element.to_owned(),
            phase: Phase::Starting,
            since,
            parent,
            host: None,
            locals,
            written: Default::default(),
            incident: None,
        };
        self.state.tokens.insert(id, token);
        self.turn(id, phase);
        id
    }

    pub(super) fn turn(&mut self, id: TokenId, phase: Phase) {
        if matches!(phase, Phase::Arriving(_) | Phase::Starting | Phase::Leaving) {
            self.agenda.push_back(id);
        }
        let token = self.token_mut(id);
        (token.phase, token.incident) = (phase, None);
    }

    pub(super) fn step(&mut self, id: TokenId) -> Result<(), Trouble> {
        match self.state.phase(id) {
            Some(Phase::Arriving(flow)) => self.arrive(id, flow.clone()),
            Some(Phase::Starting) => self.start(id),
            Some(Phase::Leaving) => self.leave(id),
            _ => Ok(()),
        }
    }

    fn arrive(&mut self, id: TokenId, flow: String) -> Result<(), Trouble> {
        let node = self.node(id);
        if matches!(node.kind, Kind::Parallel | Kind::Inclusive) && node.incoming.len() > 1 {
            self.join(id, flow);
            return Ok(());
        }
        let watchers = self.watchers(id, node.boundaries.iter().copied())?;
        let progress = node.repeat.as_ref().map(|repeat| self.plan_repetition(id, repeat)).transpose()?;
        self.watch(id, watchers);
        match progress {
            Some(progress) => self.begin_repetition(id, progress),
            None => self.turn(id, Phase::Starting),
        }
        Ok(())
    }

    fn start(&mut self, id: TokenId) -> Result<(), Trouble> {
        let node = self.node(id);
        let phase = match &node.kind {
            Kind::Call(call) => Phase::Calling(self.request(id, call)?),
            Kind::Task(task) => Phase::Assigned(self.assignment(id, task)?.into()),
            Kind::Catch(trigger) => self.wait_for(id, trigger)?.unwrap_or(Phase::Leaving),
            Kind::Subprocess { start: Some(start) } => {
                self.spawn(&self.process.nodes[*start].id, Some(id), Phase::Starting);
                Phase::Enclosing
            }
            Kind::EventBased => {
                let watchers = self.watchers(id, node.outgoing.iter().map(|&flow| self.process.flows[flow].target))?;
                self.watch(id, watchers);
                Phase::Racing
            }
            Kind::Throw { code } => return self.throw(id, code.as_deref(), None),
            Kind::Terminate(extent) => {
                self.terminate(id, *extent);
                return Ok(());
            }
            _ => Phase::Leaving,
        };
        if !matches!(phase, Phase::Leaving) {
            self.note(EntryType::Entered, id);
        }
        self.turn(id, phase);
        Ok(())
    }

    /// Takes a token away with all that runs inside it or watches for it, and answers its scope.
    pub(super) fn remove(&mut self, id: TokenId, why: EntryType) -> Option<TokenId> {
        let mut gone = BTreeSet::from([id]);
        for (&later, token) in self.state.tokens.range(id..) {
            if [token.parent, token.host].iter().flatten().any(|owner| gone.contains(owner)) {
                gone.insert(later);
            }
        }
        let scope = self.token(id).parent;
        for one in gone.into_iter().rev() {
            // What is inside a withdrawn pass must not overwrite the values of the pass that ended the activity.
            if !self.token(one).written.is_empty() && self.state.passes(self.process, one).all(|(pass, ..)| pass < id) {
                self.hand_over(one);
            }
            if self.token(one).host.is_none() {
                self.note(if one == id { why } else { EntryType::Withdrawn }, one);
            }
            self.state.tokens.remove(&one);
        }
        self.stirred.insert(scope);
        scope
    }

    pub(super) fn inside(&self, scope: Option<TokenId>) -> impl Iterator<Item = (TokenId, &Token)> {
        let later = self.state.tokens.range(scope.unwrap_or(0)..);
        later.filter(move |(_, token)| token.parent == scope && token.host.is_none()).map(|(&id, token)| (id, token))
    }

    pub(super) fn withdraw_inside(&mut self, scope: Option<TokenId>) {
        for id in self.inside(scope).map(|(id, _)| id).collect::<Vec<_>>() {
            self.remove(id, EntryType::Withdrawn);
        }
    }

    /// A subprocess or a loop is left when its last token has gone.
    pub(super) fn leave_if_empty(&mut self, scope: Option<TokenId>) {
        if let Some(id) = scope.filter(|_| self.inside(scope).next().is_none()) {
            self.turn(id, Phase::Leaving);
        }
    }
}
