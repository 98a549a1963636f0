//! `process.timer`: a token's wait for a time.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::advance::{Mover, Push};
use crate::{
    bpmn::engine::{Stimulus, TokenId},
    queue::{Attempt, Job, Outcome},
};

/// The token that a job stands for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Waiting {
    pub(super) instance: Uuid,
    /// For people who read the job.
    pub(super) element: String,
    pub(super) token: TokenId,
}

#[derive(Serialize, Deserialize)]
pub struct Timer {
    #[serde(flatten)]
    pub(super) waiting: Waiting,
    pub(super) due: DateTime<Utc>,
}

/// Anyone who may retry a job can hurry it, and must not be able to cut a wait short by that.
pub(super) fn too_early(due: DateTime<Utc>) -> Option<Outcome> {
    (due - Utc::now()).to_std().ok().map(Outcome::Snooze)
}

impl Job for Timer {
    const KIND: &str = "process.timer";
    type Needs = Mover;

    async fn run(self, attempt: &Attempt, mover: &Mover) -> Result<Outcome> {
        if let Some(snooze) = too_early(self.due) {
            return Ok(snooze);
        }
        mover.push(attempt.pool(), Push::new(self.waiting.instance, Stimulus::Rang(self.waiting.token))).await?;
        Ok(Outcome::Done)
    }
}
