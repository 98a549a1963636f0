//! Who may set which variable, and how much an instance may hold.

use super::{Entry, EntryType, IncidentCode, Phase, Refusal, Run, TokenId, Trouble};
use crate::bpmn::{
    Value, Variables,
    model::{FormField, Kind},
};

const MAX_VARIABLES_BYTES: usize = 2 << 20;
/// For the requests and collections that its tokens hold.
const MAX_HELD_BYTES: usize = 16 << 20;

pub fn check_size(bytes: usize) -> Result<(), String> {
    match bytes > MAX_VARIABLES_BYTES {
        true => {
            Err(format!("an instance's variables, and a call's values, have up to {} MiB", MAX_VARIABLES_BYTES >> 20))
        }
        false => Ok(()),
    }
}

impl Run<'_> {
    pub(super) fn set(&mut self, by: Option<TokenId>, variables: Variables) {
        for (name, value) in variables {
            let element = by.map(|id| self.token(id).element.as_str());
            let shown = Some(value.clone()).filter(|value| *value != Value::Null);
            let entry = Entry { name: Some(name.clone()), value: shown, ..Entry::new(EntryType::VariableSet, element) };
            self.history.push(entry);
            self.state.variables.insert(name, value);
        }
    }

    pub(super) fn check_total_size(&self, new: &Variables) -> Result<(), String> {
        let kept = self.state.variables.iter().filter(|(name, _)| !new.contains_key(*name));
        check_size(kept.chain(new).map(|(name, value)| name.len() + value.bytes()).sum())
    }

    pub(super) fn make_room_for_bytes(&self, bytes: usize) -> Result<(), Trouble> {
        let held = self.state.tokens.values().map(|token| match &token.phase {
            Phase::Calling(request) => request.body.as_ref().map_or(0, String::len),
            Phase::Repeating(progress) => progress.bytes,
            _ => 0,
        });
        let message = || format!("an instance's open calls and loops hold up to {} MiB", MAX_HELD_BYTES >> 20);
        if bytes + held.sum::<usize>() > MAX_HELD_BYTES { Err(Trouble(IncidentCode::Limit, message())) } else { Ok(()) }
    }

    /// Whoever starts a case must not be able to answer for its reviewer.
    pub(super) fn refuse_answers_of_others(
        &self,
        variables: &Variables,
        own_form: &[FormField],
    ) -> Result<(), Refusal> {
        let fields = self.process.tasks().flat_map(|(_, task)| &task.form).map(|field| &field.id);
        let others = fields.filter(|&id| !own_form.iter().any(|own| own.id == *id));
        let completers = self.process.tasks().filter_map(|(_, task)| task.completer_variable.as_ref());
        match others.chain(completers).find(|&name| variables.contains_key(name)) {
            Some(name) => Err(Refusal::Protected(name.clone(), "is set by a user task, and by nothing else")),
            None => self.check_total_size(variables).map_err(Refusal::Variables),
        }
    }

    /// For a task's completion or a message. Repeating a value that is there changes nothing, and is allowed.
    pub(super) fn check_given_variables(&self, variables: &Variables, own_form: &[FormField]) -> Result<(), Refusal> {
        let started_with =
            self.state.start_variables.iter().map(|name| (&**name, "was given at the start, and cannot be changed"));
        let outputs = self.process.nodes.iter().flat_map(|node| match &node.kind {
            Kind::Call(call) => call.outputs.iter().map(|(name, _)| &**name).collect(),
            Kind::ErrorBoundary { variable, .. } => Vec::from_iter(variable.as_deref()),
            _ => Vec::new(),
        });
        let mut protected = started_with
            .chain(outputs.map(|name| (name, "is set by a service task, and cannot be changed")))
            .chain([("initiator", "cannot be changed")]);
        let changes =
            |name: &str| variables.get(name).is_some_and(|value| self.state.variables.get(name) != Some(value));
        match protected.find(|(name, _)| changes(name)) {
            Some((name, why)) => Err(Refusal::Protected(name.to_owned(), why)),
            None => self.refuse_answers_of_others(variables, own_form),
        }
    }
}
