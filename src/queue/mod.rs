//! Durable jobs, on apalis and its PostgreSQL tables. The queue knows nothing of what the jobs do.

mod attempt;
mod backend;
mod claim;
pub mod control;
mod enqueue;
pub mod failures;
pub mod inspect;
mod kinds;
pub mod lanes;
mod liveness;
mod noop;
mod places;
mod policy;
mod prune;
mod sealed_args;
mod settle;
pub mod statistics;
mod wake;
mod worker;

use std::sync::Arc;

use anyhow::Result;
pub use attempt::{Attempt, Outcome};
pub use enqueue::{Enqueued, NewJob, Origin, StepRef, enqueue};
use futures_util::future::BoxFuture;
pub use kinds::{Handler, Job, Kind, Kinds, Placement};
pub use noop::Noop;
pub use policy::{Overrides, Policy, PolicyFile, RetryOverrides};
pub use sealed_args::SealedArgs;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;
pub use worker::{DEFAULT_LEASE, Worker, WorkerOptions};

use crate::{access::OrganizationId, db::Pool, db::text_enum, secrets::Vault};

text_enum!(JobState {
    Waiting = "waiting",
    Running = "running",
    Retrying = "retrying",
    Succeeded = "succeeded",
    Failed = "failed",
    Cancelled = "cancelled",
});

/// A job that has just ended, or was just put back in the queue.
#[derive(Debug, FromRow)]
pub struct Change {
    pub id: Uuid,
    pub kind: String,
    pub state: JobState,
    pub organization_id: OrganizationId,
    pub run_id: Option<Uuid>,
    pub step: Option<String>,
    pub serial_key: Option<String>,
    pub feed: Option<String>,
    pub trace_id: Uuid,
    pub error: Option<String>,
    /// Its arguments, if it failed.
    #[sqlx(default)]
    pub failed_args: Option<Vec<u8>>,
}

/// Runs in the transaction of a change. It may not be told of successes outside a pipeline run.
pub type Observer = for<'a> fn(&'a mut PgConnection, &'a [Change]) -> BoxFuture<'a, Result<()>>;

#[derive(Clone)]
pub struct Queue {
    pub pool: Pool,
    observers: Arc<[Observer]>,
    vault: Vault,
}

impl Queue {
    pub fn new(pool: Pool, observers: &[Observer]) -> Self {
        Self { pool, observers: observers.into(), vault: Vault::default() }
    }

    /// Lets it run jobs whose arguments are sealed.
    pub fn with_vault(self, vault: Vault) -> Self {
        Self { vault, ..self }
    }

    async fn announce(&self, connection: &mut PgConnection, changes: &[Change]) -> Result<()> {
        for observer in self.observers.iter() {
            observer(connection, changes).await?;
        }
        if changes.iter().any(|change| change.serial_key.is_some()) {
            wake::send(connection, &[wake::Signal::Pending]).await?;
        }
        Ok(())
    }
}
