//! One attempt at a job, as its handler sees it.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use uuid::Uuid;

use super::{
    Job, Origin, Overrides, Policy, Queue,
    settle::{Settlement, Verdict},
};
use crate::{
    db::Pool,
    db::Tx,
    secrets::redact::{self, Redactor},
};

const LEASE_LOST: &str = "the job was cancelled or given to another worker, so this attempt's work is dropped";

/// What should happen next.
#[derive(Debug)]
pub enum Outcome {
    Done,
    /// Failed, and worth another attempt after the policy's wait, or after `not_before` if that is longer.
    Retry {
        error: String,
        not_before: Option<Duration>,
    },
    /// Failed for good.
    Fail(String),
    /// No longer wanted, for this reason.
    Cancel(String),
    /// Too early. This does not count as an attempt.
    Snooze(Duration),
    /// Already stored by [`Attempt::commit`].
    Committed {
        failed: bool,
    },
}

impl Outcome {
    pub(super) fn is_failure(&self) -> bool {
        matches!(self, Self::Retry { .. } | Self::Fail(_) | Self::Committed { failed: true })
    }
}

/// Names one claim of one job. Whatever is written under a lease that has ended is rolled back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, sqlx::FromRow)]
pub(super) struct Lease {
    pub id: Uuid,
    pub lock_at: DateTime<Utc>,
}

pub struct Attempt {
    pub kind: Arc<str>,
    /// JSON.
    pub args: Vec<u8>,
    /// What they took from the environment.
    pub(super) variables: Vec<String>,
    /// From 1.
    pub number: i32,
    pub origin: Origin,
    pub created_at: DateTime<Utc>,
    /// For a job that hands its work to others of its kind.
    pub overrides: Overrides,
    /// Anything read from the database after this is at least as new as the job.
    pub claimed_at: Instant,
    pub(super) result: OnceLock<Box<RawValue>>,
    pub(super) lease: Lease,
    pub(super) policy: Policy,
    pub(super) has_key: bool,
    pub(super) queue: Queue,
}

impl Attempt {
    pub fn job_id(&self) -> Uuid {
        self.lease.id
    }

    /// The kind's, with the job's own overrides.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// How long a remote call may take, so that the job's own timeout leaves time to store its answer.
    pub fn patience(&self) -> Duration {
        self.policy.timeout.mul_f64(0.75)
    }

    /// Keeps a result with this attempt, however it ends, for people to inspect. The first one stays.
    pub fn report(&self, result: &impl Serialize) -> Result<()> {
        let _ = self.result.set(to_raw_value(result)?);
        Ok(())
    }

    /// What in its arguments must be kept out of errors.
    pub fn secrets(&self) -> Vec<String> {
        [self.variables.clone(), redact::tokens_in(&String::from_utf8_lossy(&self.args))].concat()
    }

    /// What it takes counts against the job's organization.
    pub fn pool(&self) -> &Pool {
        &self.queue.pool
    }

    /// Commits the handler's writes together with the job's outcome.
    pub async fn commit(&self, mut tx: Tx, outcome: Outcome) -> Result<Outcome> {
        let failed = outcome.is_failure();
        let settlements = Vec::from_iter(self.settlement(outcome));
        ensure!(self.queue.settle(&mut tx, &settlements).await? == 1, LEASE_LOST);
        tx.commit().await?;
        settlements.iter().for_each(|settlement| self.log(&settlement.verdict));
        Ok(Outcome::Committed { failed })
    }

    /// Commits a part of the job's work, which a later attempt must be able to continue from.
    pub async fn checkpoint(&self, mut tx: Tx) -> Result<()> {
        let held = sqlx::query("select from apalis.jobs where id = $1 and lock_at = $2 for share")
            .bind(self.lease.id)
            .bind(self.lease.lock_at)
            .execute(&mut *tx)
            .await?;
        ensure!(held.rows_affected() == 1, LEASE_LOST);
        Ok(tx.commit().await?)
    }

    /// Marks as dealt with the feed's failed jobs of this kind whose work this attempt has done.
    pub async fn dismiss_failures<J: Job>(
        &self,
        tx: &mut Tx,
        feed: &str,
        is_covered: impl Fn(J) -> bool,
    ) -> Result<()> {
        let failed = sqlx::query_as(
            "select id, args from finished_jobs where state = 'failed' and organization_id = $1 and kind = $2 and feed = $3",
        );
        let failed: Vec<(Uuid, Vec<u8>)> =
            failed.bind(self.origin.organization).bind(J::KIND).bind(feed).fetch_all(&mut **tx).await?;
        let covered = failed.into_iter().filter(|(_, args)| serde_json::from_slice(args).is_ok_and(&is_covered));
        let ids: Vec<Uuid> = covered.map(|(id, _)| id).collect();
        if !ids.is_empty() {
            self.queue.cancel(tx, &ids).await?;
        }
        Ok(())
    }

    pub(super) fn log(&self, verdict: &Verdict) {
        let (job, kind, attempt, trace_id) = (self.job_id(), &*self.kind, self.number, self.origin.trace_id.simple());
        match verdict {
            Verdict::Failed(error) => tracing::info!(%job, kind, attempt, %trace_id, "failed: {error}"),
            Verdict::Postponed { wait, error: Some(error) } => {
                tracing::warn!(%job, kind, attempt, %trace_id, "will be tried again in {:.1}s: {error}", wait.as_secs_f64());
            }
            Verdict::Postponed { error: None, .. } => tracing::debug!(%job, kind, attempt, %trace_id, "postponed"),
            Verdict::Succeeded => tracing::debug!(%job, kind, attempt, %trace_id, "succeeded"),
            Verdict::Cancelled(reason) => tracing::debug!(%job, kind, attempt, %trace_id, "cancelled: {reason}"),
        }
    }

    pub(super) fn settlement(&self, outcome: Outcome) -> Option<Settlement> {
        // An error goes to the history, the log and an event.
        let redacted = |error: String| Redactor::new(self.secrets()).text(&error);
        let verdict = match outcome {
            Outcome::Committed { .. } => return None,
            Outcome::Done => Verdict::Succeeded,
            Outcome::Cancel(reason) => Verdict::Cancelled(reason),
            Outcome::Snooze(wait) => Verdict::Postponed { wait, error: None },
            Outcome::Retry { error, not_before } if self.number < self.policy.retry.attempts.into() => {
                let wait = self.policy.retry.wait_after(self.number, fastrand::f64());
                Verdict::Postponed { wait: wait.max(not_before.unwrap_or_default()), error: Some(redacted(error)) }
            }
            Outcome::Retry { error, .. } | Outcome::Fail(error) => Verdict::Failed(redacted(error)),
        };
        let has_followers = self.has_key || self.origin.step.is_some();
        Some(Settlement { lease: self.lease, verdict, result: self.result.get().cloned(), has_followers })
    }
}
