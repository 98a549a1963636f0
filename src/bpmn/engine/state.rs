//! What is stored of an instance between advances.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Assignment, Request, bars::Completion};
use crate::bpmn::{Value, Variables, timers::Alarm};

/// Never used twice in one instance, so it also names one activation of an element.
pub type TokenId = u32;

/// It has ended when it has no tokens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub variables: Variables,
    pub tokens: BTreeMap<TokenId, Token>,
    pub cancelled: bool,
    pub(super) last_token: TokenId,
    pub(super) start_variables: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) initiator: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) completions: Vec<Completion>,
    pub(super) steps_without_rest: usize,
    /// Ready to move, but past the budget of steps.
    pub(super) held_back: Vec<TokenId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Token {
    pub element: String,
    pub phase: Phase,
    pub since: DateTime<Utc>,
    /// The subprocess or the loop that it runs in. That token is older, and so has a lower id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parent: Option<TokenId>,
    /// The activity or event-based gateway for which it watches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) host: Option<TokenId>,
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub(super) locals: Variables,
    /// What a multi-instance pass has set. For the whole activity, what it will leave behind.
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub(super) written: Variables,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<Incident>,
}

/// The first three are steps to take; in the rest, the token waits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// By this flow.
    Arriving(String),
    Starting,
    Leaving,
    /// Having come by this flow.
    Joining(String),
    /// For the tokens inside its subprocess.
    Enclosing,
    Repeating(Progress),
    /// For the first of an event-based gateway's events.
    Racing,
    Calling(Request),
    Assigned(Box<Assignment>),
    Timer(Alarm),
    Message(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub(super) total: usize,
    pub(super) completed: usize,
    /// As the collection was on entry.
    pub(super) items: Vec<Value>,
    pub(super) bytes: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Incident {
    pub code: IncidentCode,
    pub message: String,
    pub raised_at: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum IncidentCode {
    CallFailed,
    UncaughtError,
    Expression,
    NoFlow,
    Timer,
    Stranded,
    Barred,
    StepBudget,
    Limit,
}

impl Phase {
    /// Whether it takes a job to end this wait.
    pub fn needs_job(&self) -> bool {
        matches!(self, Self::Calling(_) | Self::Timer(_))
    }
}

impl IncidentCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CallFailed => "CALL_FAILED",
            Self::UncaughtError => "UNCAUGHT_ERROR",
            Self::Expression => "EXPRESSION",
            Self::NoFlow => "NO_FLOW",
            Self::Timer => "TIMER",
            Self::Stranded => "STRANDED",
            Self::Barred => "BARRED",
            Self::StepBudget => "STEP_BUDGET",
            Self::Limit => "LIMIT",
        }
    }
}

impl State {
    pub fn phase(&self, token: TokenId) -> Option<&Phase> {
        self.tokens.get(&token).map(|token| &token.phase)
    }

    /// Each with its token and element.
    pub fn incidents(&self) -> impl Iterator<Item = (TokenId, &str, &Incident)> {
        self.tokens.iter().filter_map(|(&id, token)| Some((id, token.element.as_str(), token.incident.as_ref()?)))
    }

    /// The names of the messages that it waits for.
    pub fn messages(&self) -> impl Iterator<Item = (TokenId, &str)> {
        self.tokens.iter().filter_map(|(&id, token)| match &token.phase {
            Phase::Message(name) => Some((id, name.as_str())),
            _ => None,
        })
    }
}
