//! `process.incident`: a call or a timer that failed or was cancelled, in whatever way, shows on its instance.
//!
//! It is a job of its own because a job's row is locked when it ends, and instances are locked before jobs.

use anyhow::Result;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    Call, Timer,
    advance::{Mover, Push},
    timer::Waiting,
};
use crate::{
    bpmn::engine::Stimulus,
    problem::conflict,
    queue::{self, Attempt, Change, Job, JobState, NewJob, Origin, Outcome, inspect},
};

#[derive(Serialize, Deserialize)]
pub struct RaiseIncident {
    job: Uuid,
}

fn is_lost(state: JobState) -> bool {
    matches!(state, JobState::Failed | JobState::Cancelled)
}

pub fn on_jobs_changed<'a>(connection: &'a mut PgConnection, changes: &'a [Change]) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let lost = changes.iter().filter(|job| is_lost(job.state) && [Call::KIND, Timer::KIND].contains(&&*job.kind));
        let follower = |job: &Change| {
            NewJob::of(
                &RaiseIncident { job: job.id },
                &Origin { trace_id: job.trace_id, ..Origin::new(job.organization_id) },
            )
        };
        queue::enqueue(connection, &lost.map(follower).collect::<Result<Vec<_>>>()?).await.map(drop)
    })
}

impl Job for RaiseIncident {
    const KIND: &str = "process.incident";
    type Needs = Mover;

    async fn allow_cancelling(self, _: &mut PgConnection, _: JobState) -> Result<()> {
        Err(conflict("NOT_CANCELLABLE", "without this job, an instance would wait for ever and show no incident"))
    }

    async fn run(self, attempt: &Attempt, mover: &Mover) -> Result<Outcome> {
        let job = inspect::get(attempt.pool(), None, self.job).await?;
        if is_lost(job.state) {
            let Waiting { instance, token, .. } = serde_json::from_str(job.args.get())?;
            let failure = Stimulus::Failed(token, job.last_error().unwrap_or("its job was cancelled").to_owned());
            mover.push(attempt.pool(), Push { job: Some(job.id), ..Push::new(instance, failure) }).await?;
        }
        Ok(Outcome::Done)
    }
}
