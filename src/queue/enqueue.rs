//! Adding jobs, in the transaction of whatever causes them.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{PgConnection, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Job, JobState, Overrides, Placement};
use crate::access::OrganizationId;
use crate::db::column;

/// On whose behalf a job runs. The jobs that it spawns inherit this.
#[derive(Clone, Debug)]
pub struct Origin {
    pub organization: OrganizationId,
    pub step: Option<StepRef>,
    pub trace_id: Uuid,
    pub user: Option<String>,
}

#[derive(Clone, Debug)]
pub struct StepRef {
    pub run: Uuid,
    pub name: String,
}

impl Origin {
    /// The start of a new trace.
    pub fn new(organization: OrganizationId) -> Self {
        Self { organization, step: None, trace_id: Uuid::new_v4(), user: None }
    }

    /// The W3C header for one call out.
    pub fn traceparent(&self) -> String {
        format!("00-{}-{:016x}-01", self.trace_id.simple(), fastrand::u64(1..))
    }
}

#[derive(Clone, Debug)]
pub struct NewJob {
    pub id: Uuid,
    pub kind: String,
    /// JSON.
    pub args: Vec<u8>,
    pub origin: Origin,
    pub placement: Placement,
    pub run_at: Option<DateTime<Utc>>,
    /// Within an organization, higher goes first.
    pub priority: i32,
    /// While a job of this kind with this key is unfinished, no other is added.
    pub unique_key: Option<String>,
    pub overrides: Overrides,
}

impl NewJob {
    pub fn of<J: Job>(job: &J, origin: &Origin) -> Result<Self> {
        Ok(Self::named(J::KIND, serde_json::to_vec(job)?, job.placement(), origin))
    }

    pub fn named(kind: &str, args: Vec<u8>, placement: Placement, origin: &Origin) -> Self {
        Self {
            id: Uuid::now_v7(),
            kind: kind.to_owned(),
            args,
            origin: origin.clone(),
            placement,
            run_at: None,
            priority: 0,
            unique_key: None,
            overrides: Overrides::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Enqueued {
    pub id: Uuid,
    pub state: JobState,
}

/// Answers each job's id, in order. For a repeated `unique_key` that is the job already there.
pub async fn enqueue(connection: &mut PgConnection, jobs: &[NewJob]) -> Result<Vec<Enqueued>> {
    let mut answers: Vec<Enqueued> = jobs.iter().map(|job| Enqueued { id: job.id, state: JobState::Waiting }).collect();
    let mut unanswered: Vec<usize> = (0..jobs.len()).collect();
    let jobs_at = |indexes: &[usize]| indexes.iter().map(|&index| &jobs[index]).collect::<Vec<_>>();
    // A job that was in the way may end before we ask for it; then ours goes in after all.
    while !unanswered.is_empty() {
        insert(connection, &jobs_at(&unanswered)).await?;
        unanswered.retain(|&index| jobs[index].unique_key.is_some());
        if !unanswered.is_empty() {
            let mut holders = holders(connection, &jobs_at(&unanswered)).await?.into_iter();
            unanswered.retain(|&index| holders.next().flatten().map(|holder| answers[index] = holder).is_none());
        }
    }
    Ok(answers)
}

async fn insert(connection: &mut PgConnection, jobs: &[&NewJob]) -> Result<()> {
    sqlx::query(
        "with added as (
            insert into apalis.jobs (id, job_type, job, organization_id, run_id, step, trace_id, requested_by,
                                     serial_key, feed, priority, idempotency_key, overrides, lane, run_at, status)
            select id, kind, args, organization, run, step, trace, requested_by, key, feed, priority, unique_key, overrides,
                   lane, coalesce(run_at, statement_timestamp()),
                   case when key is not null or run_at > statement_timestamp() then 'Pending' else 'Queued' end
            from unnest($1::uuid[], $2::text[], $3::bytea[], $4::bigint[], $5::uuid[], $6::text[], $7::uuid[], $8::text[],
                        $9::text[], $10::text[], $11::int[], $12::text[], $13::jsonb[], $14::timestamptz[], $15::uuid[])
                 as job (id, kind, args, organization, run, step, trace, requested_by, key, feed, priority, unique_key,
                         overrides, run_at, lane)
            on conflict (organization_id, job_type, idempotency_key) where idempotency_key is not null do nothing
            returning job_type, status)
         select pg_notify('habilitalo_jobs', case status when 'Queued' then 'queued ' || job_type else 'pending' end)
         from added group by job_type, status",
    )
    .bind(column(jobs, |job| job.id))
    .bind(column(jobs, |job| job.kind.as_str()))
    .bind(column(jobs, |job| job.args.as_slice()))
    .bind(column(jobs, |job| job.origin.organization))
    .bind(column(jobs, |job| job.origin.step.as_ref().map(|step| step.run)))
    .bind(column(jobs, |job| job.origin.step.as_ref().map(|step| step.name.as_str())))
    .bind(column(jobs, |job| job.origin.trace_id))
    .bind(column(jobs, |job| job.origin.user.as_deref()))
    .bind(column(jobs, |job| job.placement.key.as_deref()))
    .bind(column(jobs, |job| job.placement.feed.as_deref()))
    .bind(column(jobs, |job| job.priority))
    .bind(column(jobs, |job| job.unique_key.as_deref()))
    .bind(column(jobs, |job| (job.overrides != Overrides::default()).then_some(Json(&job.overrides))))
    .bind(column(jobs, |job| job.run_at))
    .bind(column(jobs, |job| job.placement.lane.unwrap_or_default()))
    .execute(connection)
    .await?;
    Ok(())
}

async fn holders(connection: &mut PgConnection, jobs: &[&NewJob]) -> Result<Vec<Option<Enqueued>>> {
    let found: Vec<(Option<Uuid>, Option<JobState>)> = sqlx::query_as(
        "select holder.id, (select state from all_jobs where id = holder.id)
         from unnest($1::bigint[], $2::text[], $3::text[]) with ordinality as job (organization, kind, key, position)
         left join lateral (select id from apalis.jobs where organization_id = job.organization and job_type = job.kind
                            and idempotency_key = job.key limit 1) holder on true
         order by position",
    )
    .bind(column(jobs, |job| job.origin.organization))
    .bind(column(jobs, |job| job.kind.as_str()))
    .bind(column(jobs, |job| job.unique_key.as_deref()))
    .fetch_all(connection)
    .await?;
    Ok(found.into_iter().map(|(id, state)| Some(Enqueued { id: id?, state: state? })).collect())
}
