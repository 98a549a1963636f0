//! Who may set which variable, and how much an instance may hold.

use super::{IncidentCode, Phase, Refusal, Run, TokenId, Trouble};
use crate::bpmn::{
    Value, Variables,
    model::{Call, FormField, Kind, Start},
};

const MAX_VARIABLES_BYTES: usize = 2 << 20;
/// For the requests and collections that its tokens hold, and again for its passes' variables.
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
    pub(super) fn check_total_size(&self, new: &Variables) -> Result<(), String> {
        let bytes = |(name, value): (&String, &Value)| name.len() + value.bytes();
        let kept = self.state.latest_variables().filter(|(name, _)| !new.contains_key(*name));
        check_size(kept.chain(new).map(bytes).sum())?;
        let of_passes = self.state.tokens.values().flat_map(|token| &token.written);
        match of_passes.chain(new).map(bytes).sum::<usize>() > MAX_HELD_BYTES {
            true => Err(format!("the variables of an instance's passes have up to {} MiB", MAX_HELD_BYTES >> 20)),
            false => Ok(()),
        }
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
    fn refuse_answers_of_others(&self, variables: &Variables, own_form: &[FormField]) -> Result<(), Refusal> {
        let fields = self.process.tasks().flat_map(|(_, task)| &task.form).map(|field| &field.id);
        let others = fields.filter(|&id| !own_form.iter().any(|own| own.id == *id));
        let completers = self.process.tasks().filter_map(|(_, task)| task.completer_variable.as_ref());
        match others.chain(completers).find(|&name| variables.contains_key(name)) {
            Some(name) => Err(Refusal::Protected(name.clone(), "is set by a user task, and by nothing else")),
            None => self.check_total_size(variables).map_err(Refusal::Variables),
        }
    }

    /// The variables that no person sets, each with why and with the call that sets it.
    fn reserved(&self) -> impl Iterator<Item = (&str, &'static str, Option<&Call>)> {
        const OF_INITIATOR: &str = "names whoever started the case, and cannot be set";
        let of_nodes = self.process.nodes.iter().flat_map(|node| match &node.kind {
            Kind::Call(call) => {
                let why = "is set by a service task, and by nothing else";
                call.outputs.iter().map(|(name, _)| (&**name, why, Some(call))).collect()
            }
            Kind::ErrorBoundary { variable: Some(name), .. } => {
                vec![(&**name, "is set by an error event, and by nothing else", None)]
            }
            Kind::Start(Start { initiator_variable: Some(name), .. }) => vec![(&**name, OF_INITIATOR, None)],
            _ => Vec::new(),
        });
        of_nodes.chain([("initiator", OF_INITIATOR, None)])
    }

    /// The names that an event gives are ours, so only a plain start can preset anything.
    pub(super) fn check_start_variables(&self, start: &Start, variables: &Variables) -> Result<(), Refusal> {
        let is_preset = |&(name, _, call): &(&str, &str, Option<&Call>)| {
            // A counter needs a first value.
            let is_needed = || call.is_some_and(|call| call.templates().any(|template| template.needs(name)));
            variables.contains_key(name) && start.initiator_variable.as_deref() != Some(name) && !is_needed()
        };
        match self.reserved().find(is_preset).filter(|_| start.trigger.is_none()) {
            Some((name, why, _)) => Err(Refusal::Protected(name.to_owned(), why)),
            None => self.refuse_answers_of_others(variables, &[]),
        }
    }

    /// For a task's completion or a message. Repeating a value that is there changes nothing, and is allowed.
    pub(super) fn check_given_variables(
        &self,
        id: TokenId,
        variables: &Variables,
        own_form: &[FormField],
    ) -> Result<(), Refusal> {
        let started_with =
            self.state.start_variables.iter().map(|name| (&**name, "was given at the start, and cannot be changed"));
        let of_loops = self.state.outwards(id).flat_map(|token| self.token(token).locals.keys());
        let of_loops = of_loops.map(|name| (&**name, "belongs to the loop, and cannot be set"));
        let mut protected = started_with.chain(of_loops).chain(self.reserved().map(|(name, why, _)| (name, why)));
        let context = self.context(id);
        let changes = |name: &str| variables.get(name).is_some_and(|value| context.variable(name) != Some(value));
        match protected.find(|(name, _)| changes(name)) {
            Some((name, why)) => Err(Refusal::Protected(name.to_owned(), why)),
            None => self.refuse_answers_of_others(variables, own_form),
        }
    }
}
