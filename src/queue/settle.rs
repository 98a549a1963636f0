//! Storing how attempts ended, many at a time.

use std::time::Duration;

use anyhow::Result;
use serde_json::value::RawValue;
use sqlx::{FromRow, PgConnection, Postgres, postgres::PgArguments, query::Query, types::Json};

use super::{Change, JobState, Queue, attempt::Lease, wake};
use crate::db::Pool;

const MAX_ERROR_CHARS: usize = 4000;

#[derive(Debug)]
pub(super) enum Verdict {
    Succeeded,
    Cancelled(String),
    Failed(String),
    /// With no error, the attempt is not counted.
    Postponed {
        wait: Duration,
        error: Option<String>,
    },
}

#[derive(Debug)]
pub(super) struct Settlement {
    pub lease: Lease,
    pub verdict: Verdict,
    pub result: Option<Box<RawValue>>,
    /// A pipeline step, or another job with the same key, waits for this one.
    pub has_followers: bool,
}

impl Queue {
    /// Settles in a transaction of its own, or with one statement when nobody needs to be told.
    pub(super) async fn settle_now(&self, pool: &Pool, settlements: &[Settlement]) -> Result<()> {
        let unobserved = |one: &Settlement| !one.has_followers && matches!(one.verdict, Verdict::Succeeded);
        if settlements.iter().all(unobserved) {
            ending("select count(*) from end_jobs($1, $2, $3, $4, $5)", settlements).execute(pool).await?;
            return Ok(());
        }
        let mut tx = pool.begin().await?;
        self.settle(&mut tx, settlements).await?;
        Ok(tx.commit().await?)
    }

    /// Answers how many of the leases still held. The rest are left alone.
    pub(super) async fn settle(&self, connection: &mut PgConnection, settlements: &[Settlement]) -> Result<u64> {
        let postponed = postpone(connection, settlements).await?;
        if settlements.iter().all(|one| matches!(one.verdict, Verdict::Postponed { .. })) {
            return Ok(postponed);
        }
        let rows =
            ending("select * from end_jobs($1, $2, $3, $4, $5)", settlements).fetch_all(&mut *connection).await?;
        let ended = rows.iter().map(Change::from_row).collect::<Result<Vec<_>, _>>()?;
        self.announce(connection, &ended).await?;
        Ok(postponed + ended.len() as u64)
    }
}

/// Binds the arguments of `end_jobs`.
fn ending<'a>(statement: &'static str, settlements: &'a [Settlement]) -> Query<'a, Postgres, PgArguments> {
    let ended = settlements.iter().filter_map(|Settlement { lease, verdict, result, .. }| {
        let (state, error) = match verdict {
            Verdict::Succeeded => (JobState::Succeeded, None),
            Verdict::Failed(error) => (JobState::Failed, Some(storable(error))),
            Verdict::Cancelled(reason) => (JobState::Cancelled, Some(storable(reason))),
            Verdict::Postponed { .. } => return None,
        };
        Some((lease.id, lease.lock_at, state.as_str(), error, result.as_ref().map(Json)))
    });
    let (ids, leases, states, errors, results): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = ended.collect();
    sqlx::query(statement).bind(ids).bind(leases).bind(states).bind(errors).bind(results)
}

async fn postpone(connection: &mut PgConnection, settlements: &[Settlement]) -> Result<u64> {
    let postponed = settlements.iter().filter_map(|Settlement { lease, verdict, result, .. }| match verdict {
        Verdict::Postponed { wait, error } => Some((
            lease.id,
            lease.lock_at,
            wait.as_secs_f64(),
            error.as_deref().map(storable),
            result.as_ref().map(Json),
        )),
        _ => None,
    });
    let (ids, leases, waits, errors, results): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = postponed.collect();
    if ids.is_empty() {
        return Ok(0);
    }
    let updated = sqlx::query(
        "update apalis.jobs j set
            status = 'Pending', lock_by = null, lock_at = null,
            -- With no wait, the job keeps its place among those that share its key.
            run_at = case when p.wait = 0 then run_at else statement_timestamp() + make_interval(secs => p.wait) end,
            attempts = attempts - (p.error is null)::int,
            earlier_attempts = case when p.error is null then earlier_attempts
                else with_attempt(earlier_attempts, lock_at, statement_timestamp(), lock_by, p.error, p.result) end
         from unnest($1::uuid[], $2::timestamptz[], $3::float8[], $4::text[], $5::jsonb[]) as p (id, lease, wait, error, result)
         where j.id = p.id and j.lock_at = p.lease and j.id = any ($1)",
    )
    .bind(ids)
    .bind(leases)
    .bind(waits)
    .bind(errors)
    .bind(results)
    .persistent(false)
    .execute(&mut *connection)
    .await?;
    wake::send(connection, &[wake::Signal::Pending]).await?;
    Ok(updated.rows_affected())
}

/// PostgreSQL's text cannot hold a NUL, and an error may quote a reply of any size.
fn storable(error: &str) -> String {
    error.chars().filter(|&c| c != '\0').take(MAX_ERROR_CHARS).collect()
}
