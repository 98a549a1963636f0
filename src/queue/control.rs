//! What people do to jobs: run them again, run them now, cancel them, and pause their kind.

use anyhow::Result;
use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgConnection, QueryBuilder};
use uuid::Uuid;

use super::{
    Change, JobState, Kind, Kinds, Queue,
    inspect::Selection,
    wake::{self, Signal},
};
use crate::{access::OrganizationId, db::column, problem::Problem};

/// A job that cannot start, end or be revived until the transaction does.
#[derive(FromRow)]
pub struct LockedJob {
    pub id: Uuid,
    pub organization_id: OrganizationId,
    pub kind: String,
    pub state: JobState,
    pub ended_at: Option<DateTime<Utc>>,
    /// Only of an internal kind, since those of the others may be large.
    pub args: Option<Vec<u8>>,
}

/// Those that still match once they are locked.
pub async fn lock(connection: &mut PgConnection, kinds: &Kinds, selection: &Selection) -> Result<Vec<LockedJob>> {
    let ids = chosen(connection, selection).await?;
    // In this order, a job that ends while we wait for it is found in the history.
    for statement in [
        "select count(*) from (select from apalis.jobs where id = any ($1) order by id for update) jobs",
        "select count(*) from (select from finished_jobs where id = any ($1) order by id for update) jobs",
    ] {
        sqlx::query(statement).bind(&ids).persistent(false).execute(&mut *connection).await?;
    }
    let internal: Vec<&str> = kinds.iter().filter(|kind| !kind.public).map(|kind| &*kind.name).collect();
    let mut query = QueryBuilder::new("select id, organization_id, kind, state, ended_at, case when kind = any (");
    query.push_bind(internal).push(") then args end as args from all_jobs where true");
    Selection { ids: Some(ids), ..selection.clone() }.restrict(&mut query);
    Ok(query.push(" order by id").build_query_as().persistent(false).fetch_all(connection).await?)
}

impl LockedJob {
    /// Why it may not be cancelled, if that would lose something or leave it half done.
    pub async fn objection(&self, connection: &mut PgConnection, kinds: &Kinds) -> Result<Option<anyhow::Error>> {
        let (Ok(kind), Some(args)) = (kinds.get(&self.kind), &self.args) else { return Ok(None) };
        match kind.handler.allow_cancelling(connection, args, self.state).await {
            Err(objection) if objection.is::<Problem>() => Ok(Some(objection)),
            allowed => allowed.map(|()| None),
        }
    }
}

pub fn ids(jobs: &[LockedJob]) -> Vec<Uuid> {
    column(jobs, |job| job.id)
}

/// Makes those that wait for a later time due now. Answers how many there were.
pub async fn run_now(connection: &mut PgConnection, ids: &[Uuid]) -> Result<u64> {
    let hurried = sqlx::query(
        "update apalis.jobs set run_at = statement_timestamp()
         where id = any ($1) and status = 'Pending' and run_at > statement_timestamp()",
    );
    let hurried = hurried.bind(ids).persistent(false).execute(&mut *connection).await?;
    wake::send(connection, &[Signal::Pending]).await?;
    Ok(hurried.rows_affected())
}

impl Queue {
    /// Gives a fresh set of attempts to those that ended in one of these states. Their earlier attempts stay on
    /// record. Answers how many there were.
    pub async fn revive(&self, connection: &mut PgConnection, ids: &[Uuid], states: &[JobState]) -> Result<u64> {
        let revived: Vec<Change> = sqlx::query_as(
            "with revived as (delete from finished_jobs where id = any ($1) and state = any ($3) returning *)
             insert into apalis.jobs (id, job_type, job, organization_id, run_id, step, trace_id, requested_by,
                                      serial_key, feed, priority, overrides, created_at, earlier_attempts, lane, status,
                                      idempotency_key)
             select id, kind, args, organization_id, run_id, step, trace_id, requested_by, serial_key, feed, priority,
                    overrides, created_at, with_attempt(earlier_attempts, started_at, ended_at, worker, error, result),
                    coalesce(lane, $2), 'Pending',
                    -- It takes its unique key back, unless another job has it now.
                    case when unique_key is not null and row_number() over (partition by organization_id, kind, unique_key) = 1
                          and not exists (select from apalis.jobs j where (j.organization_id, job_type, idempotency_key)
                                          = (revived.organization_id, kind, unique_key)) then unique_key end
             from revived
             returning id, job_type as kind, 'waiting' as state, organization_id, run_id, step, serial_key, feed,
                       trace_id, null::text as error",
        )
        .bind(ids)
        .bind(Uuid::nil())
        .bind(column(states, |state| state.as_str()))
        .persistent(false)
        .fetch_all(&mut *connection)
        .await?;
        self.announce(connection, &revived).await?;
        wake::send(connection, &[Signal::Pending]).await?;
        Ok(revived.len() as u64)
    }

    /// Stops these jobs, also while they run. Cancelling a failed job marks it as dealt with.
    pub async fn cancel(&self, connection: &mut PgConnection, ids: &[Uuid]) -> Result<u64> {
        // Only a job that was running shows the error, as the end of that attempt.
        let mut changes: Vec<Change> = sqlx::query_as(
            "select * from end_jobs($1, '{}', array_fill('cancelled'::text, array[cardinality($1)]),
                                    array_fill('cancelled while running'::text, array[cardinality($1)]), '{}')",
        )
        .bind(ids)
        .fetch_all(&mut *connection)
        .await?;
        let running = changes.iter().filter(|change| change.error.is_some());
        wake::send(connection, &running.map(|change| Signal::Cancelled(change.id)).collect::<Vec<_>>()).await?;
        let dismissed = sqlx::query_as(
            "update finished_jobs set state = 'cancelled' where id = any ($1) and state = 'failed'
             returning id, kind, state, organization_id, run_id, step, serial_key, feed, trace_id, error",
        );
        changes.extend(dismissed.bind(ids).persistent(false).fetch_all(&mut *connection).await?);
        self.announce(connection, &changes).await?;
        Ok(changes.len() as u64)
    }
}

/// Cancels jobs that nothing waits for any more, and that are in no run and hold no key. No observer is told.
/// One that is running, or being claimed, is left to find that out.
pub async fn withdraw(connection: &mut PgConnection, ids: &[Uuid]) -> Result<()> {
    let statement = "
        with idle as materialized (select array(
            select id from apalis.jobs where id = any ($1) and status <> 'Running' for update skip locked) as ids),
        dismissed as (update finished_jobs set state = 'cancelled' where id = any (array(
            select id from finished_jobs where id = any ($1) and state = 'failed' for update skip locked)))
        select from idle, end_jobs(ids, '{}', array_fill('cancelled'::text, array[cardinality(ids)]), '{}', '{}')
        where cardinality(ids) > 0";
    if !ids.is_empty() {
        sqlx::query(statement).bind(ids).execute(connection).await?;
    }
    Ok(())
}

pub async fn chosen(connection: &mut PgConnection, selection: &Selection) -> Result<Vec<Uuid>> {
    let mut query = QueryBuilder::new("select id from all_jobs where true");
    selection.restrict(&mut query);
    Ok(query.push(" order by id").build_query_scalar().persistent(false).fetch_all(connection).await?)
}

/// No worker starts a job of a paused kind. Those that are running finish.
pub async fn set_paused(connection: &mut PgConnection, kind: &Kind, paused: bool) -> Result<()> {
    let statement = match paused {
        true => "insert into paused_kinds (kind) values ($1) on conflict do nothing",
        false => "delete from paused_kinds where kind = $1",
    };
    sqlx::query(statement).bind(&*kind.name).execute(&mut *connection).await?;
    wake::send(connection, &[Signal::Queued(&kind.name)]).await
}
