//! Looking at jobs.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use sqlx::{FromRow, PgExecutor, Postgres, QueryBuilder, types::Json};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::JobState;
use crate::{
    access::OrganizationId,
    declarations::Moment,
    page::{Page, PageRequest},
    problem::not_found,
};

/// Which jobs to act on. Every condition that is given must hold.
#[derive(Clone, Debug, Default, Deserialize, ToSchema, IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    /// Only jobs in this state
    #[arg(long)]
    pub state: Option<JobState>,
    /// Only jobs of this kind
    #[arg(long)]
    pub kind: Option<String>,
    /// Only jobs about this feed
    #[arg(long)]
    pub feed: Option<String>,
    /// Only jobs of this pipeline run
    #[arg(long)]
    pub run: Option<Uuid>,
    /// Only jobs created at or after this time, such as 2026-03-01T00:00:00Z
    #[arg(long)]
    pub since: Option<Moment>,
    /// Only jobs created before this time
    #[arg(long)]
    pub until: Option<Moment>,
}

impl JobFilter {
    /// These conditions, and those of `other` where these have none.
    pub fn or(self, other: Self) -> Self {
        Self {
            state: self.state.or(other.state),
            kind: self.kind.or(other.kind),
            feed: self.feed.or(other.feed),
            run: self.run.or(other.run),
            since: self.since.or(other.since),
            until: self.until.or(other.until),
        }
    }
}

/// Jobs chosen by id, or by a filter.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// `None` spans all organizations.
    pub organization: Option<OrganizationId>,
    pub ids: Option<Vec<Uuid>>,
    pub lane: Option<Uuid>,
    /// Only jobs of this one's kind, that ended with its error.
    pub failed_like: Option<Uuid>,
    pub only_unfinished: bool,
    /// Leaves out those that ended later.
    pub unchanged_since: Option<DateTime<Utc>>,
    pub filter: JobFilter,
}

impl Selection {
    pub fn one(organization: Option<OrganizationId>, id: Uuid) -> Self {
        Self { organization, ids: Some(vec![id]), ..Self::default() }
    }

    pub fn matching(organization: Option<OrganizationId>, filter: JobFilter) -> Self {
        Self { organization, filter, ..Self::default() }
    }

    /// Appends conditions on `all_jobs` to a query that has begun its `where`.
    pub(super) fn restrict(&self, query: &mut QueryBuilder<Postgres>) {
        let filter = &self.filter;
        and(query, "organization_id = ", self.organization);
        and(query, "lane = ", self.lane);
        and(query, "state = ", filter.state);
        and(query, "kind = ", filter.kind.as_deref());
        and(query, "feed = ", filter.feed.as_deref());
        and(query, "run_id = ", filter.run);
        and(query, "created_at >= ", filter.since.map(|moment| moment.0));
        and(query, "created_at < ", filter.until.map(|moment| moment.0));
        and(query, "coalesce(ended_at, created_at) <= ", self.unchanged_since);
        if let Some(example) = self.failed_like {
            query
                .push(" and (kind, error) = (select kind, error from finished_jobs where id = ")
                .push_bind(example)
                .push(")");
        }
        if self.only_unfinished {
            query.push(" and state in ('waiting', 'retrying', 'running')");
        }
        if let Some(ids) = &self.ids {
            query.push(" and id = any (").push_bind(ids).push(")");
        }
    }
}

fn and<'a, T: sqlx::Encode<'a, Postgres> + sqlx::Type<Postgres>>(
    query: &mut QueryBuilder<Postgres>,
    test: &str,
    value: Option<T>,
) {
    if let Some(value) = value {
        query.push(" and ").push(test).push_bind(value);
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttemptView {
    pub started_at: DateTime<Utc>,
    /// Null while it runs.
    pub ended_at: Option<DateTime<Utc>>,
    pub worker: Option<String>,
    /// Null unless it failed.
    pub error: Option<String>,
    /// What the handler reported.
    pub result: Option<Value>,
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobView {
    pub id: Uuid,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub organization: String,
    pub kind: String,
    pub state: JobState,
    #[schema(value_type = Object)]
    pub args: Json<Box<RawValue>>,
    pub priority: i32,
    pub key: Option<String>,
    pub feed: Option<String>,
    pub run_id: Option<Uuid>,
    pub step: Option<String>,
    pub trace_id: String,
    pub requested_by: Option<String>,
    pub created_at: DateTime<Utc>,
    /// When it is, or last was, due.
    pub run_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    /// Oldest first.
    #[sqlx(json)]
    pub attempts: Vec<AttemptView>,
    /// What the last attempt of an ended job reported.
    pub result: Option<Value>,
}

impl JobView {
    pub fn last_error(&self) -> Option<&str> {
        self.attempts.last()?.error.as_deref()
    }
}

/// Newest first.
pub async fn list(db: impl PgExecutor<'_>, selection: &Selection, request: &PageRequest) -> Result<Page<JobView>> {
    let mut query = QueryBuilder::new(
        "select id, organization_id, (select name from organizations o where o.id = organization_id) as organization, kind, state,
                convert_from(args, 'utf8')::json as args, priority, serial_key as key, feed, run_id, step,
                replace(trace_id::text, '-', '') as trace_id, requested_by, created_at, run_at, ended_at, result,
                coalesce(with_attempt(earlier_attempts, started_at, ended_at, worker, error, result), '[]') as attempts
         from (select * from all_jobs where true",
    );
    selection.restrict(&mut query);
    and(&mut query, "id < ", request.after::<Uuid>()?);
    query.push(" order by id desc limit ").push_bind(request.rows()?).push(") page order by id desc");
    let jobs = query.build_query_as().persistent(false).fetch_all(db).await?;
    Ok(request.page(jobs, |job: &JobView| job.id))
}

pub async fn get(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<JobView> {
    let mut page = list(db, &Selection::one(organization, id), &PageRequest::default()).await?;
    page.items.pop().ok_or_else(|| not_found(format!("there is no job {id}")))
}

/// Whether any job of the run is running or free to start, as opposed to waiting for a later time.
pub async fn run_has_work_now(db: impl PgExecutor<'_>, run: Uuid) -> Result<bool> {
    let statement = "select exists (select from apalis.jobs where run_id = $1 and run_at <= now()
                                    and job_type not in (select kind from paused_kinds))";
    Ok(sqlx::query_scalar(statement).bind(run).fetch_one(db).await?)
}

/// Running while any job of the step is unfinished; then failed, cancelled or succeeded, by the worst of them.
pub async fn step_standing(db: impl PgExecutor<'_>, run: Uuid, step: &str) -> Result<JobState> {
    Ok(sqlx::query_scalar("select step_standing($1, $2)").bind(run).bind(step).fetch_one(db).await?)
}
