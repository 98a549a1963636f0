//! Whom `differentFrom` bars from a task, and the task that nobody is left to complete.

use serde::{Deserialize, Serialize};

use super::{IncidentCode, Phase, Run, State, TokenId, Trouble};
use crate::bpmn::{Process, model::Task};

/// Of a task that another must differ from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Completion {
    element: String,
    user: String,
    passes: Vec<(String, TokenId)>,
}

impl State {
    fn named_passes(&self, process: &Process, id: TokenId) -> Vec<(String, TokenId)> {
        self.passes(process, id).map(|(pass, ..)| (self.tokens[&pass].element.clone(), pass)).collect()
    }

    /// The task that this user has completed, and that bars them from the one at which the token waits.
    pub fn barring_task(&self, process: &Process, id: TokenId, user: &str) -> Option<&str> {
        let element = &self.tokens.get(&id)?.element;
        let (task, passes) = (process.task(element)?, self.named_passes(process, id));
        let is_of_other_pass = |done: &Completion| {
            // A task that names itself wants another person in each of its nearest passes.
            let mut shared = passes.iter().skip(usize::from(done.element == *element));
            shared.any(|(activity, pass)| done.passes.iter().any(|(theirs, other)| theirs == activity && other != pass))
        };
        let mut theirs = self.completions.iter().filter(|done| done.user == user);
        theirs
            .find(|done| task.different_from.contains(&done.element) && !is_of_other_pass(done))
            .map(|done| &*done.element)
    }
}

impl Run<'_> {
    pub(super) fn remember_completion(&mut self, id: TokenId, task: &Task, user: &str) {
        let (element, passes) = (self.token(id).element.clone(), self.state.named_passes(self.process, id));
        let completion = Completion { element, user: user.to_owned(), passes };
        if !task.different_from.is_empty() && !self.state.completions.contains(&completion) {
            self.state.completions.push(completion);
        }
    }

    /// A group's members are not known here, so only a task that names users alone can be judged.
    pub(super) fn notice_barred_tasks(&mut self) {
        let hopeless = self.state.tokens.iter().filter_map(|(&id, token)| {
            let Phase::Assigned(assignment) = &token.phase else { return None };
            let (task, users) = (self.process.task(&token.element)?, &assignment.users);
            let is_barred = |user: &String| {
                task.four_eyes && self.state.initiator.as_ref() == Some(user)
                    || self.state.barring_task(self.process, id, user).is_some()
            };
            let is_judged = token.incident.is_none() && assignment.groups.is_empty() && !users.is_empty();
            (is_judged && users.iter().all(is_barred)).then(|| (id, users.join(", ")))
        });
        for (id, users) in hopeless.collect::<Vec<_>>() {
            let message = format!("`fourEyes` or `differentFrom` bars everyone to whom the task goes: {users}");
            self.raise(id, Trouble(IncidentCode::Barred, message));
        }
    }
}
