//! Where a variable is kept. A multi-instance pass keeps what it sets from the other passes, until the activity ends.

use super::{Entry, EntryType, Run, State, TokenId};
use crate::bpmn::{
    Context, Process, Value, Variables,
    model::{Call, Each, Kind, Repeat},
};

impl State {
    /// The token itself, then those that enclose it.
    pub(super) fn outwards(&self, id: TokenId) -> impl Iterator<Item = TokenId> {
        std::iter::successors(Some(id), |id| self.tokens[id].parent)
    }

    /// The innermost first.
    fn scopes(&self, id: TokenId) -> Vec<&Variables> {
        let of_token = |id| {
            let token = &self.tokens[&id];
            self.repetition_of(id).map(|_| &token.written).into_iter().chain([&token.locals])
        };
        self.outwards(id).flat_map(of_token).chain([&self.variables]).collect()
    }

    /// What its expressions would read. `None` if the token has gone.
    pub fn variables_seen_by(&self, id: TokenId) -> Option<Variables> {
        self.tokens.contains_key(&id).then(|| self.scopes(id).into_iter().rev().flat_map(Variables::clone).collect())
    }

    /// The token of the whole activity, if this one is a pass of it.
    pub(super) fn repetition_of(&self, id: TokenId) -> Option<TokenId> {
        let token = &self.tokens[&id];
        token.parent.filter(|parent| self.tokens[parent].element == token.element)
    }

    /// The multi-instance passes that a token is or runs in, the innermost first, each with its whole.
    pub(super) fn passes<'a>(
        &self,
        process: &'a Process,
        id: TokenId,
    ) -> impl Iterator<Item = (TokenId, TokenId, &'a Each)> {
        self.outwards(id).filter_map(move |pass| {
            let whole = self.repetition_of(pass)?;
            let Some(Repeat::Each(each)) = &process.node(&self.tokens[&pass].element)?.repeat else { return None };
            Some((pass, whole, each))
        })
    }

    /// Its variables, followed by the last that its running multi-instance activities have set.
    pub fn latest_variables(&self) -> impl Iterator<Item = (&String, &Value)> {
        let wholes = self.tokens.iter().filter(|&(&id, _)| self.repetition_of(id).is_none());
        self.variables.iter().chain(wholes.flat_map(|(_, token)| &token.written))
    }
}

impl Run<'_> {
    pub(super) fn context(&self, id: TokenId) -> Context<'_> {
        let scopes = self.state.scopes(id);
        Context { scopes, instance_id: self.setting.instance_id, business_key: self.setting.business_key }
    }

    pub(super) fn set(&mut self, by: Option<TokenId>, variables: Variables) {
        let node = by.map(|id| self.node(id));
        let call = node.and_then(|node| if let Kind::Call(call) = &node.kind { Some(call) } else { None });
        for (name, value) in variables {
            let shown = Some(value.clone()).filter(|value| *value != Value::Null);
            let entry = Entry::new(EntryType::VariableSet, node.map(|node| &*node.id));
            self.history.push(Entry { name: Some(name.clone()), value: shown, ..entry });
            self.store(by, call, name, value);
        }
    }

    /// In the innermost pass that does not share it, or else in the instance.
    fn store(&mut self, at: Option<TokenId>, call: Option<&Call>, name: String, value: Value) {
        let keeps = |&(pass, whole, each): &(TokenId, TokenId, &Each)| {
            let has_own = self.token(pass).written.contains_key(&name) || self.token(pass).locals.contains_key(&name);
            let is_cursor = || {
                self.context(whole).variable(&name).is_some()
                    || call.is_some_and(|call| call.templates().any(|template| template.reads(&name)))
            };
            let is_shared = call.is_some_and(|call| call.accumulates(&name)) || each.sequential && is_cursor();
            has_own || !is_shared
        };
        match at.and_then(|id| self.state.passes(self.process, id).find(keeps)) {
            Some((pass, whole, _)) => {
                self.token_mut(whole).written.insert(name.clone(), value.clone());
                self.token_mut(pass).written.insert(name, value);
            }
            None => drop(self.state.variables.insert(name, value)),
        }
    }

    /// Hands what an ending token holds one step outwards: from a pass to its whole, or from a whole to its scope.
    pub(super) fn hand_over(&mut self, id: TokenId) {
        let written = std::mem::take(&mut self.token_mut(id).written);
        match self.state.repetition_of(id) {
            Some(whole) => self.token_mut(whole).written.extend(written),
            None => written.into_iter().for_each(|(name, value)| self.store(Some(id), None, name, value)),
        }
    }

    /// A token that ends all that runs in a scope leaves its own passes' values there, and not a sibling's.
    pub(super) fn hand_over_to(&mut self, scope: Option<TokenId>, id: TokenId) {
        let ending: Vec<TokenId> = self.state.outwards(id).take_while(|&token| Some(token) != scope).collect();
        ending.into_iter().for_each(|token| self.hand_over(token));
    }
}
