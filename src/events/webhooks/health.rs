//! What an endpoint's answers say of the endpoint: when to hold its backlog, and when to give up on it.

use std::{
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use sqlx::FromRow;
use uuid::Uuid;

use super::{Deliver, endpoints};
use crate::queue::{Attempt, Job, lanes};

/// In a row, in one worker. After that the backlog is held, and one delivery at a time probes.
const FAILURES_TO_HOLD: u32 = 10;
const LONGEST_HOLD: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Accepted,
    /// It is up, and will not have this event.
    Rejected,
    /// With how long it asked us to wait.
    Down(Option<Duration>),
    Gone,
}

/// As the database had it when some deliveries were claimed. They share it, and so write each change once.
#[derive(FromRow)]
pub struct Health {
    id: Uuid,
    is_failing: bool,
    has_failed_too_long: bool,
    is_held: bool,
    #[sqlx(skip)]
    noted_success: AtomicBool,
    #[sqlx(skip)]
    noted_failure: AtomicBool,
    #[sqlx(skip)]
    began_hold: AtomicBool,
}

impl Health {
    /// Deliveries that were claimed before the hold began should wait like the rest.
    pub fn hold_has_begun(&self) -> bool {
        self.began_hold.load(Relaxed)
    }

    /// A success of a healthy endpoint is none.
    pub fn is_news(&self, sign: Sign, failures_in_a_row: &AtomicU32) -> bool {
        let is_troubled =
            self.is_failing || self.is_held || self.hold_has_begun() || failures_in_a_row.load(Relaxed) > 0;
        sign != Sign::Accepted || is_troubled
    }

    pub async fn note(&self, attempt: &Attempt, sign: Sign, failures_in_a_row: &AtomicU32) -> Result<()> {
        let pool = attempt.pool();
        if sign == Sign::Accepted {
            let was_failing = failures_in_a_row.swap(0, Relaxed) > 0 || self.is_failing;
            if was_failing && !self.noted_success.swap(true, Relaxed) {
                sqlx::query("update webhook_endpoints set failing_since = null where id = $1")
                    .bind(self.id)
                    .execute(pool)
                    .await?;
            }
        } else if sign == Sign::Gone || self.has_failed_too_long {
            let reason =
                if sign == Sign::Gone { "it answered 410 Gone" } else { "it did nothing but fail for too long" };
            if endpoints::disable(&mut *pool.acquire().await?, self.id, reason).await? {
                tracing::warn!(endpoint = %self.id, "disabled a webhook endpoint, because {reason}");
            }
            self.began_hold.store(true, Relaxed);
            return Ok(());
        } else if !self.is_failing && !self.noted_failure.swap(true, Relaxed) {
            let statement =
                "update webhook_endpoints set failing_since = now() where id = $1 and failing_since is null";
            sqlx::query(statement).bind(self.id).execute(pool).await?;
        }
        let Sign::Down(asked) = sign else {
            if self.is_held || self.began_hold.swap(false, Relaxed) {
                lanes::release(&mut *pool.acquire().await?, Deliver::KIND, self.id).await?;
            }
            return Ok(());
        };
        let is_down = failures_in_a_row.fetch_add(1, Relaxed) + 1 >= FAILURES_TO_HOLD || self.is_held;
        if is_down && !self.began_hold.swap(true, Relaxed) {
            let (retry, asked) = (attempt.policy().retry, asked.unwrap_or_default());
            let pauses = [retry.first.max(asked), LONGEST_HOLD.min(retry.max).max(asked)];
            lanes::hold(pool, Deliver::KIND, self.id, pauses, self.is_held).await?;
        }
        Ok(())
    }
}
