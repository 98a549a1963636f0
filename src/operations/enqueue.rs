//! Adding jobs.

use anyhow::Context;
use sqlx::PgConnection;

pub use super::job_request::JobRequest;
use super::{job_request::check_feeds, jobs::summary, prelude::*};
use crate::{
    access::{
        audit::{self, NewRecord},
        idempotency::{self, IdempotentRequest},
    },
    problem::ProblemKind,
    queue::{self, Enqueued, JobState, NewJob},
    secrets::Vault,
};

const MAX_BATCH_JOBS: usize = 100_000;

pub async fn one(actor: &Actor, request: JobRequest) -> Result<Enqueued> {
    let origin = actor.origin_of_shared_change(Action::EnqueueJob).await?;
    let job = request.check(actor, &origin)?;
    if job.placement.feed.is_some() || job.unique_key.is_some() {
        return by_themselves(actor, &[job], |added| added[0]).await;
    }
    let (target, details) = summary([(job.id, job.kind.as_str())]);
    let record = actor.record(Action::EnqueueJob, Some(origin.organization), target, details);
    let single = Single { job, record, request: actor.request.clone(), vault: actor.project().vault.clone() };
    let answer = single.answer();
    actor.operations.single_jobs.ask(actor.pool(), single).await??;
    Ok(answer)
}

/// All or none.
pub async fn batch(actor: &Actor, requests: Vec<JobRequest>) -> Result<Page<Enqueued>> {
    let origin = actor.origin_of_shared_change(Action::EnqueueJob).await?;
    if requests.len() > MAX_BATCH_JOBS {
        return Err(ProblemKind::TooLarge.error("TOO_MANY_JOBS", format!("a batch has up to {MAX_BATCH_JOBS} jobs")));
    }
    let mut jobs = Vec::with_capacity(requests.len());
    for (index, request) in requests.into_iter().enumerate() {
        jobs.push(request.check(actor, &origin).with_context(|| format!("item {index}"))?);
    }
    by_themselves(actor, &jobs, Page::of).await
}

async fn by_themselves<T: Serialize>(actor: &Actor, jobs: &[NewJob], answer: fn(Vec<Enqueued>) -> T) -> Result<T> {
    let (mut change, _) = actor.begin_here(Action::EnqueueJob).await?;
    check_feeds(&mut change, jobs).await?;
    let added = queue::enqueue(&mut change, jobs).await?;
    let (target, details) = summary(added.iter().zip(jobs).map(|(added, job)| (added.id, job.kind.as_str())));
    change.commit(target, details, answer(added)).await
}

/// The busiest change: a plain job that comes alone, and shares its commit with others. Its answer is known before it
/// is stored, since it has no unique key and needs no further check.
pub(super) struct Single {
    job: NewJob,
    record: NewRecord,
    request: Option<IdempotentRequest>,
    vault: Vault,
}

impl Single {
    fn answer(&self) -> Enqueued {
        Enqueued { id: self.job.id, state: JobState::Waiting }
    }
}

pub(super) async fn together(connection: &mut PgConnection, singles: &[Single]) -> Result<Vec<Result<()>>> {
    let mut keyed = Vec::new();
    for single in singles {
        if let Some(request) = &single.request {
            keyed.push((request, Some(serde_json::to_vec(&single.answer())?)));
        }
    }
    let claims =
        if keyed.is_empty() { Vec::new() } else { idempotency::claim(connection, &singles[0].vault, &keyed).await? };
    let mut claims = claims.into_iter();
    let verdict = |single: &Single| single.request.as_ref().and_then(|_| claims.next()).unwrap_or(Ok(()));
    let verdicts: Vec<Result<()>> = singles.iter().map(verdict).collect();

    let first_timers = singles.iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_ok());
    let (jobs, records): (Vec<_>, Vec<_>) = first_timers.map(|(new, _)| (new.job.clone(), new.record.clone())).unzip();
    queue::enqueue(connection, &jobs).await?;
    audit::write(connection, &records).await?;
    Ok(verdicts)
}
