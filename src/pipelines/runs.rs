//! Starting pipeline runs and looking at them.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Pipeline, advance::advance};
use crate::{access::OrganizationId, db::text_enum, problem::not_found, queue::Origin};

text_enum!(RunState { Running = "running", Succeeded = "succeeded", Failed = "failed", Cancelled = "cancelled" });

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
    pub organization: String,
    pub pipeline: String,
    pub state: RunState,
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
    let id = Uuid::now_v7();
    sqlx::query(
        "with run as (insert into runs (id, organization_id, pipeline, trace_id, requested_by) values ($1, $2, $3, $4, $5))
         insert into run_steps (organization_id, run_id, name, position, definition, state)
         select $2, $1, step ->> 'name', position, step, 'waiting'
         from json_array_elements($6::json) with ordinality as steps (step, position)",
    )
    .bind(id)
    .bind(origin.organization)
    .bind(&pipeline.name)
    .bind(origin.trace_id)
    .bind(&origin.user)
    .bind(serde_json::to_string(&pipeline.steps)?)
    .execute(&mut *connection)
    .await?;
    advance(connection, id, &BTreeSet::new()).await?;
    Ok(id)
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
                       and attended_by not in (select id from apalis.workers) order by id";
    Ok(sqlx::query_as(statement).fetch_all(db).await?)
}

pub async fn get(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<RunView> {
    let run = sqlx::query_as(
        "select id, (select name from organizations o where o.id = organization_id) as organization, pipeline, state,
                replace(trace_id::text, '-', '') as trace_id, requested_by, created_at, finished_at,
                (select json_agg(json_build_object(
                    'name', name, 'job', definition -> 'job', 'needs', definition -> 'needs', 'state', s.state,
                    'startedAt', started_at, 'finishedAt', s.finished_at) order by position)
                 from run_steps s where run_id = runs.id) as steps
         from runs where id = $1 and organization_id = coalesce($2, organization_id)",
    );
    run.bind(id).bind(organization).fetch_optional(db).await?.ok_or_else(|| not_found(format!("there is no run {id}")))
}
