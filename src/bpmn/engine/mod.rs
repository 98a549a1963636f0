//! Token moves: a pure function of an instance's state, a stimulus and the time.

mod bars;
mod calls;
mod events;
mod flows;
mod history;
mod inputs;
mod joins;
mod loops;
mod scopes;
mod state;
mod steps;
mod tasks;

use std::collections::{BTreeSet, VecDeque};

pub use calls::{Answer, Request, check_path};
use chrono::{DateTime, Utc};
use chrono_tz::Tz;
pub use history::{Entry, EntryType};
pub use state::{Incident, IncidentCode, Phase, State, Token, TokenId};
pub use tasks::{Assignment, due_date, priority};

use super::{
    Process, Value, Variables,
    model::{Node, Start, Trigger},
};

/// A cycle with no wait in it would otherwise never give the worker back.
const MAX_STEPS_AT_ONCE: usize = 20_000;
/// Nor may a cycle of calls go on for ever with no timer, message or person in it.
const MAX_STEPS_WITHOUT_REST: usize = 100_000;

/// What an instance cannot change.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub process: &'a Process,
    pub instance_id: &'a str,
    pub business_key: Option<&'a str>,
    pub zone: Tz,
    pub now: DateTime<Utc>,
}

#[derive(Clone, Debug)]
pub enum Stimulus {
    Answered(TokenId, Answer),
    /// The token's call or timer gave up, for this reason.
    Failed(TokenId, String),
    Rang(TokenId),
    Completed {
        token: TokenId,
        user: String,
        variables: Variables,
    },
    Message {
        name: String,
        variables: Variables,
    },
    /// Tries again whatever has an incident.
    Retry,
    Cancel {
        reason: Option<String>,
    },
}

/// Why a stimulus changed nothing.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("the instance is not waiting for that")]
    NotWaiting,
    #[error("`{0}` {1}")]
    Protected(String, &'static str),
    #[error("{0}")]
    Variables(String),
}

/// Which start event to begin at.
#[derive(Clone, Debug)]
pub enum Entrance {
    Plain,
    Message(String),
    /// By its id.
    Timer(String),
}

impl Process {
    pub fn start_event(&self, entrance: &Entrance) -> Option<(&Node, &Start)> {
        self.starts().find(|(node, start)| match (entrance, &start.trigger) {
            (Entrance::Plain, None) => true,
            (Entrance::Message(wanted), Some(Trigger::Message(name))) => wanted == name,
            (Entrance::Timer(id), Some(Trigger::Timer(..))) => *id == node.id,
            _ => false,
        })
    }
}

/// One advance. It runs until every token waits.
struct Run<'a> {
    setting: Setting<'a>,
    process: &'a Process,
    state: &'a mut State,
    agenda: VecDeque<TokenId>,
    /// The scopes whose inclusive joins must be looked at again.
    stirred: BTreeSet<Option<TokenId>>,
    steps: usize,
    history: Vec<Entry>,
}

/// Stops one token, having changed nothing, so that its step can be tried again.
struct Trouble(IncidentCode, String);

impl From<String> for Trouble {
    fn from(message: String) -> Self {
        Self(IncidentCode::Expression, message)
    }
}

impl State {
    pub fn start(
        setting: Setting<'_>,
        (node, start): (&Node, &Start),
        mut variables: Variables,
        initiator: Option<&str>,
    ) -> Result<(Self, Vec<Entry>), Refusal> {
        variables.extend(start.initiator_variable.clone().map(|name| (name, Value::from(initiator))));
        let mut state = Self { initiator: initiator.map(str::to_owned), ..Self::default() };
        let mut run = Run::new(setting, &mut state);
        run.check_start_variables(start, &variables)?;
        run.history.push(Entry::new(EntryType::Started, Some(&node.id)));
        run.state.start_variables = variables.keys().cloned().collect();
        run.set(None, variables);
        run.spawn(&node.id, None, Phase::Starting);
        let history = run.finish();
        Ok((state, history))
    }

    /// Answers what happened.
    pub fn advance(&mut self, setting: Setting<'_>, stimulus: Stimulus) -> Result<Vec<Entry>, Refusal> {
        if let Stimulus::Answered(token, answer) = &stimulus
            && !self.tokens.contains_key(token)
        {
            let detail = if let Answer::Error { detail, .. } = answer { detail } else { "the call succeeded" };
            return Ok(vec![Entry {
                token: Some(*token),
                detail: Some(detail.into()),
                ..Entry::new(EntryType::LateAnswer, None)
            }]);
        }
        if self.tokens.is_empty() {
            return Err(Refusal::NotWaiting);
        }
        let mut run = Run::new(setting, self);
        match stimulus {
            Stimulus::Answered(token, answer) => run.take_answer(token, answer)?,
            Stimulus::Failed(token, error) => run.give_up(token, error)?,
            Stimulus::Rang(token) => run.ring(token)?,
            Stimulus::Completed { token, user, variables } => run.complete_task(token, &user, variables)?,
            Stimulus::Message { name, variables } => run.take_message(&name, variables)?,
            Stimulus::Retry => run.retry()?,
            Stimulus::Cancel { reason } => {
                run.withdraw_inside(None);
                run.history.push(Entry { detail: reason, ..Entry::new(EntryType::Cancelled, None) });
                run.state.cancelled = true;
            }
        }
        Ok(run.finish())
    }
}

impl<'a> Run<'a> {
    fn new(setting: Setting<'a>, state: &'a mut State) -> Self {
        let (agenda, stirred, history) = Default::default();
        Self { setting, process: setting.process, state, agenda, stirred, steps: 0, history }
    }

    fn is_over_budget(&self) -> bool {
        self.steps >= MAX_STEPS_AT_ONCE || self.state.steps_without_rest + self.steps >= MAX_STEPS_WITHOUT_REST
    }

    fn finish(mut self) -> Vec<Entry> {
        loop {
            while !self.is_over_budget()
                && let Some(token) = self.agenda.pop_front()
            {
                self.steps += 1;
                if let Err(trouble) = self.step(token) {
                    self.raise(token, trouble);
                }
            }
            let Some(scope) = self.stirred.pop_first().filter(|_| self.agenda.is_empty()) else { break };
            self.open_inclusive_joins(scope);
        }
        self.state.steps_without_rest += self.steps;
        self.hold_back_agenda();
        self.notice_barred_tasks();
        self.notice_stranded_tokens();
        if self.state.tokens.is_empty() && !self.state.cancelled {
            self.history.push(Entry::new(EntryType::Ended, None));
        }
        self.history
    }

    /// What the budget left undone waits behind one incident.
    fn hold_back_agenda(&mut self) {
        let State { held_back, tokens, .. } = self.state;
        held_back.extend(self.agenda.drain(..));
        held_back.retain(|token| tokens.contains_key(token));
        if let Some(&first) = held_back.first().filter(|first| tokens[first].incident.is_none()) {
            let message = format!(
                "it has taken {MAX_STEPS_AT_ONCE} steps at once, or {MAX_STEPS_WITHOUT_REST} without waiting for a timer, a message or a person"
            );
            self.raise(first, Trouble(IncidentCode::StepBudget, message));
        }
    }

    fn raise(&mut self, token: TokenId, Trouble(code, message): Trouble) {
        let message = message.replace('\0', " ");
        let entry = self.note(EntryType::IncidentRaised, token);
        (entry.name, entry.detail) = (Some(code.as_str().to_owned()), Some(message.clone()));
        self.token_mut(token).incident = Some(Incident { code, message, raised_at: self.setting.now });
    }

    fn give_up(&mut self, token: TokenId, error: String) -> Result<(), Refusal> {
        let known = self.state.incidents().any(|(id, _, incident)| id == token && incident.message == error);
        let code = match self.state.phase(token).filter(|_| !known) {
            Some(Phase::Calling(_)) => IncidentCode::CallFailed,
            Some(Phase::Timer(_)) => IncidentCode::Timer,
            _ => return Err(Refusal::NotWaiting),
        };
        self.raise(token, Trouble(code, error));
        Ok(())
    }

    fn retry(&mut self) -> Result<(), Refusal> {
        let stopped: Vec<TokenId> = self.state.incidents().map(|(token, ..)| token).collect();
        if stopped.is_empty() {
            return Err(Refusal::NotWaiting);
        }
        for &token in &stopped {
            self.token_mut(token).incident = None;
            self.note(EntryType::Retried, token);
        }
        let resumed: BTreeSet<TokenId> = self.state.held_back.drain(..).chain(stopped).collect();
        self.agenda.extend(resumed);
        self.stirred.extend(self.state.tokens.values().map(|token| token.parent));
        self.state.steps_without_rest = 0;
        Ok(())
    }
}
