//! Starting, steering and looking at pipeline runs.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{Pipeline, advance::advance, definition::MAX_STEPS};
use crate::{
    access::OrganizationId,
    db::text_enum,
    page::{Page, PageRequest},
    problem::{conflict, not_found},
    queue::{
        JobState, Kinds, Origin, Queue, control,
        inspect::{JobFilter, Selection},
    },
};

const KEPT_DAYS: i32 = 30;

text_enum!(RunState {
/// For the schedule's run before it.
Waiting = "waiting", Running = "running", Succeeded = "succeeded", Failed = "failed", Cancelled = "cancelled" });

text_enum!(StepState {
    Waiting = "waiting",
    Running = "running",
    Succeeded = "succeeded",
    Failed = "failed",
    Cancelled = "cancelled",
    /// A step that it needs did not succeed.
    Skipped = "skipped",
});

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub id: Uuid,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub organization: String,
    pub pipeline: String,
    pub state: RunState,
    pub schedule: Option<String>,
    /// The time of the schedule that it stands for.
    pub slot: Option<DateTime<Utc>>,
    pub trace_id: String,
    pub requested_by: Option<String>,
    pub created_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    /// Each after those that it needs.
    #[sqlx(json)]
    pub steps: Vec<StepView>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepView {
    pub name: String,
    pub job: String,
    pub needs: Vec<String>,
    pub state: StepState,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
}

/// Starts a run, and with it the steps that need no other.
pub async fn start(connection: &mut PgConnection, pipeline: &Pipeline, origin: &Origin) -> Result<Uuid> {
    let id = create(connection, pipeline, None, &[(origin.clone(), None)]).await?[0];
    begin(connection, id).await?;
    Ok(id)
}

/// Makes runs that wait for [`begin`], each with its origin and slot. Answers those whose slot was free.
pub(super) async fn create(
    connection: &mut PgConnection,
    pipeline: &Pipeline,
    schedule: Option<&str>,
    wanted: &[(Origin, Option<DateTime<Utc>>)],
) -> Result<Vec<Uuid>> {
    let rows = wanted
        .iter()
        .map(|(origin, slot)| (Uuid::now_v7(), origin.organization, origin.trace_id, origin.user.clone(), *slot));
    let (ids, organizations, traces, users, slots): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows.collect();
    Ok(sqlx::query_scalar(
        "with made as (
            insert into runs (id, organization_id, trace_id, requested_by, slot, pipeline, schedule, state)
            select *, $6, $7, 'waiting' from unnest($1::uuid[], $2::bigint[], $3::uuid[], $4::text[], $5::timestamptz[])
            on conflict do nothing returning id, organization_id),
         steps as (
            insert into run_steps (organization_id, run_id, name, position, definition, state)
            select organization_id, id, step ->> 'name', position, step, 'waiting'
            from made, json_array_elements($8::json) with ordinality as steps (step, position))
         select id from made",
    )
    .bind(ids)
    .bind(organizations)
    .bind(traces)
    .bind(users)
    .bind(slots)
    .bind(&pipeline.name)
    .bind(schedule)
    .bind(serde_json::to_string(&pipeline.steps)?)
    .fetch_all(connection)
    .await?)
}

pub(super) async fn begin(connection: &mut PgConnection, run: Uuid) -> Result<()> {
    let begun = sqlx::query("update runs set state = 'running' where id = $1 and state = 'waiting'");
    match begun.bind(run).execute(&mut *connection).await?.rows_affected() {
        0 => Ok(()),
        _ => advance(connection, run, &BTreeSet::new()).await,
    }
}

fn jobs_of(run: Uuid) -> Selection {
    Selection { filter: JobFilter { run: Some(run), ..JobFilter::default() }, ..Selection::default() }
}

/// Queues the run's failed and cancelled jobs again. The steps that succeeded are not repeated.
pub async fn resume(queue: &Queue, connection: &mut PgConnection, run: &RunView) -> Result<RunView> {
    let jobs = control::chosen(connection, &jobs_of(run.id)).await?;
    if queue.revive(connection, &jobs, &[JobState::Failed, JobState::Cancelled]).await? == 0 {
        let message = format!("run {} is {}, with no failed or cancelled job", run.id, run.state);
        return Err(conflict("NOTHING_TO_RESUME", message));
    }
    get(connection, None, run.id).await
}

/// Refused whole if one of its jobs cannot be cancelled.
pub async fn cancel(queue: &Queue, connection: &mut PgConnection, kinds: &Kinds, id: Uuid) -> Result<RunView> {
    // A step that ends meanwhile starts the next, whose job the following round finds.
    for _ in 0..=MAX_STEPS {
        let run = get(&mut *connection, None, id).await?;
        match run.state {
            RunState::Succeeded => return Err(conflict("RUN_SUCCEEDED", format!("run {id} has already succeeded"))),
            RunState::Failed | RunState::Cancelled => return Ok(run),
            // Begun only to be cancelled in this transaction, so that it has jobs to resume from.
            RunState::Waiting => begin(connection, id).await?,
            RunState::Running => {
                let jobs =
                    control::lock(connection, kinds, &Selection { only_unfinished: true, ..jobs_of(id) }).await?;
                for job in &jobs {
                    if let Some(objection) = job.objection(connection, kinds).await? {
                        return Err(objection);
                    }
                }
                queue.cancel(connection, &control::ids(&jobs)).await?;
            }
        }
    }
    get(connection, None, id).await
}

/// Forgets old runs that need nobody's attention, once their jobs have been pruned.
pub async fn prune(db: impl PgExecutor<'_>) -> Result<()> {
    let statement = "delete from runs where id = any (array(
                        select id from runs where state in ('succeeded', 'cancelled')
                        and finished_at < now() - make_interval(days => $1)
                        and not exists (select from all_jobs where run_id = runs.id) limit 50000 for update skip locked))";
    sqlx::query(statement).bind(KEPT_DAYS).execute(db).await?;
    Ok(())
}

/// Records that the command with this worker waits for the run.
pub async fn attend(connection: &mut PgConnection, run: Uuid, worker: &str) -> Result<()> {
    let statement = "update runs set attended_by = $2 where id = $1 and state = 'running'";
    sqlx::query(statement).bind(run).bind(worker).execute(connection).await?;
    Ok(())
}

/// The unfinished runs whose command was interrupted or killed.
pub async fn abandoned(db: impl PgExecutor<'_>) -> Result<Vec<(Uuid, OrganizationId)>> {
    let statement = "select id, organization_id from runs
                     where state = 'running' and attended_by is not null
                       and attended_by not in (select id from apalis.workers)
                       and organization_id not in (select id from organizations where suspended_at is not null) order by id";
    Ok(sqlx::query_as(statement).fetch_all(db).await?)
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RunFilter {
    /// Only runs in this state
    #[arg(long)]
    pub state: Option<RunState>,
    /// Only runs of this pipeline
    #[arg(long)]
    pub pipeline: Option<String>,
    /// Only runs that this schedule started
    #[arg(long)]
    pub schedule: Option<String>,
}

macro_rules! select_runs {
    ($condition:literal) => {
        concat!(
            "select id, organization_id, (select name from organizations o where o.id = organization_id) as organization, pipeline, state,
                    schedule, slot, replace(trace_id::text, '-', '') as trace_id, requested_by, created_at, finished_at,
                    (select json_agg(json_build_object(
                        'name', name, 'job', definition -> 'job', 'needs', definition -> 'needs', 'state', s.state,
                        'startedAt', started_at, 'finishedAt', s.finished_at) order by position)
                     from run_steps s where run_id = runs.id) as steps
             from runs where ($1::bigint is null or organization_id = $1) and ",
            $condition
        )
    };
}

pub async fn get(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<RunView> {
    let run = sqlx::query_as(select_runs!("id = $2")).bind(organization).bind(id).fetch_optional(db).await?;
    run.ok_or_else(|| not_found(format!("there is no run {id}")))
}

/// Newest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    filter: &RunFilter,
    request: &PageRequest,
) -> Result<Page<RunView>> {
    let runs = sqlx::query_as(select_runs!(
        "($2::text is null or state = $2) and ($3::text is null or pipeline = $3) and ($4::text is null or schedule = $4)
         and ($5::uuid is null or id < $5) order by id desc limit $6"
    ))
    .bind(organization)
    .bind(filter.state)
    .bind(&filter.pipeline)
    .bind(&filter.schedule)
    .bind(request.after::<Uuid>()?)
    .bind(request.rows()?)
    .persistent(false)
    .fetch_all(db)
    .await?;
    Ok(request.page(runs, |run: &RunView| run.id))
}
