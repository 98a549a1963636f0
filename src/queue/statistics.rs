//! How the queue is doing, across all workers.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{FromRow, PgExecutor};
use utoipa::ToSchema;

use super::Kinds;
use crate::{access::OrganizationId, db::Pool};

/// The upper bounds of the duration histogram.
pub const BUCKET_SECONDS: [f64; 12] =
    [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0, f64::INFINITY];

/// Kind, whether it failed, and bucket.
type Cell = (Arc<str>, bool, usize);

/// A worker's attempts since it last stored them.
#[derive(Default)]
pub(super) struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    cells: BTreeMap<Cell, (i64, f64)>,
    /// Those that succeeded, and those that failed.
    of_organizations: BTreeMap<OrganizationId, [i64; 2]>,
}

impl Tally {
    pub fn add(&self, kind: &Arc<str>, organization: OrganizationId, failed: bool, took: Duration) {
        let bucket = BUCKET_SECONDS.partition_point(|&bound| bound < took.as_secs_f64());
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        counts.of_organizations.entry(organization).or_default()[usize::from(failed)] += 1;
        let (attempts, seconds) = counts.cells.entry((kind.clone(), failed, bucket)).or_default();
        *attempts += 1;
        *seconds += took.as_secs_f64();
    }

    /// If the database is away, these few seconds go uncounted.
    pub async fn flush(&self, pool: &Pool) -> Result<()> {
        let Counts { cells, of_organizations } =
            std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if cells.is_empty() {
            return Ok(());
        }
        let rows = cells.iter().map(|((kind, failed, bucket), (attempts, seconds))| {
            (kind.to_string(), *failed, BUCKET_SECONDS[*bucket], *attempts, *seconds)
        });
        let (kinds, failed, bounds, attempts, seconds): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows.collect();
        sqlx::query(
            "insert into attempt_statistics as s select * from unnest($1::text[], $2::bool[], $3::float8[], $4::bigint[], $5::float8[])
             on conflict (kind, failed, up_to_seconds) do update
             set attempts = s.attempts + excluded.attempts, seconds = s.seconds + excluded.seconds",
        )
        .bind(kinds)
        .bind(failed)
        .bind(bounds)
        .bind(attempts)
        .bind(seconds)
        .execute(pool)
        .await?;
        let rows =
            of_organizations.into_iter().map(|(organization, [succeeded, failed])| (organization, succeeded, failed));
        let (organizations, succeeded, failed): (Vec<_>, Vec<_>, Vec<_>) = rows.collect();
        let minutes = sqlx::query(
            "insert into attempt_minutes as m
             select date_trunc('minute', now()), * from unnest($1::bigint[], $2::bigint[], $3::bigint[]) as new (organization, succeeded, failed)
             where organization in (select id from organizations) order by organization
             on conflict (minute, organization_id) do update set succeeded = m.succeeded + excluded.succeeded, failed = m.failed + excluded.failed",
        );
        minutes.bind(organizations).bind(succeeded).bind(failed).execute(pool).await?;
        Ok(())
    }
}

#[derive(FromRow)]
pub struct Minute {
    pub minute: DateTime<Utc>,
    pub succeeded: i64,
    pub failed: i64,
}

/// Attempts in each minute of the last hour, oldest first.
pub async fn throughput(db: impl PgExecutor<'_>, organization: Option<OrganizationId>) -> Result<Vec<Minute>> {
    let query = sqlx::query_as(
        "select minute, coalesce(sum(succeeded), 0)::bigint as succeeded, coalesce(sum(failed), 0)::bigint as failed
         from generate_series(date_trunc('minute', now()) - interval '59 minutes', now(), '1 minute') as minute
              left join (select * from attempt_minutes where organization_id = coalesce($1, organization_id)) counted using (minute)
         group by minute order by minute",
    );
    Ok(query.bind(organization).fetch_all(db).await?)
}

pub async fn prune(db: impl PgExecutor<'_>) -> Result<()> {
    Ok(sqlx::query("delete from attempt_minutes where minute < now() - interval '1 hour'")
        .execute(db)
        .await
        .map(drop)?)
}

#[derive(FromRow)]
pub struct Bucket {
    pub kind: String,
    pub failed: bool,
    pub up_to_seconds: f64,
    pub attempts: i64,
    pub seconds: f64,
}

pub async fn attempts(db: impl PgExecutor<'_>) -> Result<Vec<Bucket>> {
    Ok(sqlx::query_as("select * from attempt_statistics").fetch_all(db).await?)
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct KindStanding {
    pub kind: String,
    pub paused: bool,
    pub waiting: i64,
    pub running: i64,
    pub retrying: i64,
    /// Not yet retried or cancelled.
    pub failed: i64,
    /// How long the most overdue job has waited past its time.
    pub oldest_seconds: f64,
}

/// The kinds that this process knows, and any other that has jobs.
pub async fn kinds(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    known: &Kinds,
) -> Result<Vec<KindStanding>> {
    Ok(sqlx::query_as(
        "select kind, kind in (select kind from paused_kinds) as paused,
                count(*) filter (where state = 'waiting') as waiting, count(*) filter (where state = 'running') as running,
                count(*) filter (where state = 'retrying') as retrying, count(*) filter (where state = 'failed') as failed,
                greatest(extract(epoch from now() - min(run_at) filter (where state in ('waiting', 'retrying'))), 0)::float8
                    as oldest_seconds
         from (select kind, state, run_at from all_jobs
               where state in ('waiting', 'running', 'retrying', 'failed') and organization_id = coalesce($2, organization_id)
               union all select unnest($1::text[]), null, null) jobs
         group by kind order by kind",
    )
    .bind(known.iter().map(|kind| &*kind.name).collect::<Vec<_>>())
    .bind(organization)
    .fetch_all(db)
    .await?)
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkerView {
    /// Host, process id and a random part.
    pub id: String,
    pub started_at: DateTime<Utc>,
    pub last_seen: DateTime<Utc>,
    pub running: i64,
}

/// Those whose lease holds, oldest first.
pub async fn workers(db: impl PgExecutor<'_>) -> Result<Vec<WorkerView>> {
    let statement = "select id, started_at, last_seen,
                            (select count(*) from apalis.jobs where status = 'Running' and lock_by = w.id) as running
                     from apalis.workers w where takes_jobs and last_seen + lease > now() order by started_at";
    Ok(sqlx::query_as(statement).fetch_all(db).await?)
}

/// A server or a worker. One that was killed has no connection, though its lease may last.
pub async fn is_any_process_connected(db: impl PgExecutor<'_>) -> Result<bool> {
    let statement = "select exists (select from apalis.workers join pg_stat_activity using (application_name))";
    Ok(sqlx::query_scalar(statement).fetch_one(db).await?)
}
