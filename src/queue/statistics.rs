//! How the queue is doing, across all workers.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{FromRow, PgExecutor, PgPool};
use utoipa::ToSchema;

use super::Kinds;

/// The upper bounds of the duration histogram.
pub const BUCKET_SECONDS: [f64; 12] =
    [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0, f64::INFINITY];

/// Kind, whether it failed, and bucket.
type Cell = (Arc<str>, bool, usize);

/// A worker's attempts since it last stored them.
#[derive(Default)]
pub(super) struct Tally(Mutex<BTreeMap<Cell, (i64, f64)>>);

impl Tally {
    pub fn add(&self, kind: &Arc<str>, failed: bool, took: Duration) {
        let bucket = BUCKET_SECONDS.partition_point(|&bound| bound < took.as_secs_f64());
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (attempts, seconds) = cells.entry((kind.clone(), failed, bucket)).or_default();
        *attempts += 1;
        *seconds += took.as_secs_f64();
    }

    /// If the database is away, these few seconds go uncounted.
    pub async fn flush(&self, pool: &PgPool) -> Result<()> {
        let cells = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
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
        Ok(())
    }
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
pub async fn kinds(db: impl PgExecutor<'_>, known: &Kinds) -> Result<Vec<KindStanding>> {
    Ok(sqlx::query_as(
        "select kind, kind in (select kind from paused_kinds) as paused,
                count(*) filter (where state = 'waiting') as waiting, count(*) filter (where state = 'running') as running,
                count(*) filter (where state = 'retrying') as retrying, count(*) filter (where state = 'failed') as failed,
                greatest(extract(epoch from now() - min(run_at) filter (where state in ('waiting', 'retrying'))), 0)::float8
                    as oldest_seconds
         from (select kind, state, run_at from all_jobs where state <> 'succeeded'
               union all select unnest($1::text[]), null, null) jobs
         group by kind order by kind",
    )
    .bind(known.iter().map(|kind| &*kind.name).collect::<Vec<_>>())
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
