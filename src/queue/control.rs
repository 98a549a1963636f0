//! What operators do to jobs: retry, cancel, pause.

use anyhow::Result;
use sqlx::{PgConnection, QueryBuilder};
use uuid::Uuid;

use super::{
    Change, JobState, Kind, Queue,
    inspect::{self, JobView, Selection},
    wake::{self, Signal},
};
use crate::{access::OrganizationId, problem::conflict};

impl Queue {
    /// Gives the chosen jobs a fresh set of attempts, or, if they are waiting for a later time, runs them now.
    /// Their earlier attempts stay on record. Answers how many there were.
    pub async fn retry(&self, connection: &mut PgConnection, selection: &Selection) -> Result<u64> {
        let ids = chosen(connection, selection).await?;
        let hurried = sqlx::query(
            "update apalis.jobs set run_at = statement_timestamp()
             where id = any ($1) and status = 'Pending' and run_at > statement_timestamp()",
        );
        let hurried = hurried.bind(&ids).persistent(false).execute(&mut *connection).await?.rows_affected();
        let revived: Vec<Change> = sqlx::query_as(
            "with revived as (delete from finished_jobs where id = any ($1) returning *)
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
        .bind(&ids)
        .bind(Uuid::nil())
        .persistent(false)
        .fetch_all(&mut *connection)
        .await?;
        self.announce(connection, &revived).await?;
        wake::send(connection, &[Signal::Pending]).await?;
        Ok(hurried + revived.len() as u64)
    }

    /// Stops the chosen jobs, also while they run. Cancelling a failed job marks it as dealt with.
    pub async fn cancel(&self, connection: &mut PgConnection, selection: &Selection) -> Result<u64> {
        let ids = chosen(connection, selection).await?;
        // Only a job that was running shows the error, as the end of that attempt.
        let mut changes: Vec<Change> = sqlx::query_as(
            "select * from end_jobs($1, '{}', array_fill('cancelled'::text, array[cardinality($1)]),
                                    array_fill('cancelled while running'::text, array[cardinality($1)]), '{}')",
        )
        .bind(&ids)
        .fetch_all(&mut *connection)
        .await?;
        let running = changes.iter().filter(|change| change.error.is_some());
        wake::send(connection, &running.map(|change| Signal::Cancelled(change.id)).collect::<Vec<_>>()).await?;
        let dismissed = sqlx::query_as(
            "update finished_jobs set state = 'cancelled' where id = any ($1) and state = 'failed'
             returning id, kind, state, organization_id, run_id, step, serial_key, feed, trace_id, error",
        );
        changes.extend(dismissed.bind(&ids).persistent(false).fetch_all(&mut *connection).await?);
        self.announce(connection, &changes).await?;
        Ok(changes.len() as u64)
    }

    pub async fn retry_one(
        &self,
        connection: &mut PgConnection,
        organization: Option<OrganizationId>,
        id: Uuid,
    ) -> Result<JobView> {
        let retried = self.retry(connection, &Selection::one(organization, id)).await?;
        let job = inspect::get(connection, organization, id).await?;
        match job.state {
            JobState::Running if retried == 0 => Err(conflict("JOB_RUNNING", format!("job {id} is running"))),
            _ => Ok(job),
        }
    }

    pub async fn cancel_one(
        &self,
        connection: &mut PgConnection,
        organization: Option<OrganizationId>,
        id: Uuid,
    ) -> Result<JobView> {
        self.cancel(connection, &Selection::one(organization, id)).await?;
        let job = inspect::get(connection, organization, id).await?;
        match job.state {
            JobState::Succeeded => Err(conflict("JOB_SUCCEEDED", format!("job {id} has already succeeded"))),
            _ => Ok(job),
        }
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
