//! Claiming the jobs of one kind, never more than can start at once.

use std::{
    cmp::Reverse,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use anyhow::Result;
use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgExecutor, types::Json};
use tokio::{
    sync::{Semaphore, mpsc::UnboundedSender},
    time::sleep,
};
use uuid::Uuid;

use super::{
    Attempt, Kind, Origin, Overrides, Queue, StepRef,
    attempt::Lease,
    backend::Claimed,
    lanes,
    policy::RateLimit,
    worker::{PAUSE_AFTER_ERROR, Shared},
};
use crate::{access::OrganizationId, db};

const MAX_CLAIM_JOBS: usize = 1000;

#[derive(FromRow)]
struct Row {
    id: Uuid,
    lock_at: DateTime<Utc>,
    job: Vec<u8>,
    attempts: i32,
    organization_id: OrganizationId,
    lane: Option<Uuid>,
    run_id: Option<Uuid>,
    step: Option<String>,
    trace_id: Uuid,
    requested_by: Option<String>,
    overrides: Option<Json<Overrides>>,
    created_at: DateTime<Utc>,
    has_key: bool,
    priority: i32,
    /// How many jobs each turn could have had in this claim, had it the room.
    share: i32,
}

/// An organization, or one of its lanes.
pub(super) type Turn = (OrganizationId, Uuid);

impl Row {
    fn turn(&self) -> Turn {
        (self.organization_id, self.lane.unwrap_or_default())
    }
}

pub(super) struct Claimer {
    pub shared: Arc<Shared>,
    pub kind: Kind,
    pub served_last: Turn,
}

impl Claimer {
    /// Runs until the worker drains. A claim under way is never dropped, so its jobs are never stranded.
    pub async fn run(mut self, to_run: UnboundedSender<Claimed>) {
        let shared = self.shared.clone();
        let slots = Arc::new(Semaphore::new(self.kind.policy.concurrency.into()));
        let waker = &shared.kinds[&self.kind.name].waker;
        while shared.draining.run_until_cancelled(waker.notified()).await.is_some() {
            while let Some(Ok(mut free)) = shared.draining.run_until_cancelled(slots.clone().acquire_owned()).await {
                let more = slots.available_permits().min(MAX_CLAIM_JOBS - 1) as u32;
                slots.clone().try_acquire_many_owned(more).into_iter().for_each(|more| free.merge(more));
                let (rows, wait) = self.claim(free.num_permits()).await.unwrap_or_else(|error| {
                    db::log_failure("claim jobs", &error);
                    (Vec::new(), Some(PAUSE_AFTER_ERROR))
                });
                let claimed_at = Instant::now();
                // Whoever did not fill their share has no more, or no room. A new job, or room, will wake us.
                let may_be_more =
                    rows.chunk_by(|a, b| a.turn() == b.turn()).any(|own| own.len() == own[0].share as usize);
                for (row, slot) in rows.into_iter().zip(std::iter::from_fn(|| free.split(1))) {
                    let lane = row.lane;
                    // The receiver outlives every claimer.
                    let _ = to_run.send(Claimed::new(
                        &shared,
                        self.attempt(row, claimed_at),
                        self.kind.handler.clone(),
                        slot,
                        lane,
                    ));
                }
                match wait {
                    Some(wait) => _ = shared.draining.run_until_cancelled(sleep(wait)).await,
                    None if may_be_more => {}
                    None => break,
                }
            }
        }
    }

    /// Also answers how long to wait before claiming again, when the rate limit is what stops us.
    async fn claim(&mut self, wanted: usize) -> Result<(Vec<Row>, Option<Duration>)> {
        let (rows, wait) = match self.kind.policy.rate_limit {
            Some(limit) => self.claim_within(limit, wanted).await?,
            None => (self.take(&self.shared.quick, wanted).await?, None),
        };
        // Turns go in a ring that starts after the one served last.
        let served = rows.iter().map(Row::turn);
        self.served_last = served.max_by_key(|&turn| (turn <= self.served_last, turn)).unwrap_or(self.served_last);
        Ok((rows, wait))
    }

    async fn claim_within(&self, limit: RateLimit, wanted: usize) -> Result<(Vec<Row>, Option<Duration>)> {
        let kind = &*self.kind.name;
        let mut tx = self.shared.quick.begin().await?;
        sqlx::query("select pg_advisory_xact_lock(hashtext('habilitalo rate'), hashtext($1))")
            .bind(kind)
            .execute(&mut *tx)
            .await?;
        let (started, frees_in): (i64, f64) = sqlx::query_as(
            "with bounds as (select statement_timestamp() - make_interval(secs => $2) as since),
             forgotten as (delete from job_starts using bounds where kind = $1 and started_at <= since)
             select coalesce(sum(jobs), 0), coalesce(extract(epoch from min(started_at - since)), 0)::float8
             from job_starts, bounds where kind = $1 and started_at > since",
        )
        .bind(kind)
        .bind(limit.per.0.as_secs_f64())
        .fetch_one(&mut *tx)
        .await?;
        let allowed = usize::from(limit.jobs.get()).saturating_sub(started as usize);
        if allowed == 0 {
            return Ok((Vec::new(), Some(Duration::from_secs_f64(frees_in))));
        }
        let rows = self.take(&mut *tx, wanted.min(allowed)).await?;
        sqlx::query("insert into job_starts select $1, statement_timestamp(), $2 where $2 > 0")
            .bind(kind)
            .bind(rows.len() as i32)
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok((rows, None))
    }

    async fn take(&self, db: impl PgExecutor<'_>, wanted: usize) -> Result<Vec<Row>> {
        let state = &self.shared.kinds[&self.kind.name];
        let (lanes, rooms) = state.lanes.room();
        let (busy, places_taken) = state.places.taken();
        let mut rows: Vec<Row> =
            sqlx::query_as("select * from claim_jobs($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)")
                .bind(self.shared.context.name())
                .bind(&*self.kind.name)
                .bind(wanted as i32)
                .bind(i32::from(self.kind.policy.retry.attempts))
                .bind(self.served_last.0)
                .bind(self.served_last.1)
                .bind(lanes)
                .bind(rooms)
                .bind(lanes::NARROW as i32)
                .bind(&self.shared.options.only_for)
                .bind(busy)
                .bind(places_taken)
                .bind(state.places.most_for_one)
                .fetch_all(db)
                .await?;
        rows.sort_unstable_by_key(|row| (row.turn(), Reverse(row.priority), row.id));
        Ok(rows)
    }

    fn attempt(&self, row: Row, claimed_at: Instant) -> Attempt {
        let step = row.run_id.zip(row.step).map(|(run, name)| StepRef { run, name });
        let overrides = row.overrides.unwrap_or_default().0;
        Attempt {
            kind: self.kind.name.clone(),
            args: row.job,
            variables: Vec::new(),
            number: row.attempts,
            origin: Origin { organization: row.organization_id, step, trace_id: row.trace_id, user: row.requested_by },
            created_at: row.created_at,
            claimed_at,
            result: OnceLock::new(),
            lease: Lease { id: row.id, lock_at: row.lock_at },
            policy: self.kind.policy.overridden(&overrides),
            overrides,
            has_key: row.has_key,
            queue: Queue { pool: self.shared.queue.pool.of(row.organization_id), ..self.shared.queue.clone() },
        }
    }
}
