//! Heartbeats, and the rescue of jobs whose worker is gone.

use std::{convert::Infallible, sync::LazyLock, time::Duration};

use anyhow::Result;
use apalis_postgres::queries::keep_alive;
use nix::{
    errno::Errno,
    sys::signal::kill,
    unistd::{Pid, gethostname},
};
use sqlx::{FromRow, PgConnection};
use tokio::time::{sleep, timeout};

use super::{
    Queue,
    attempt::Lease,
    settle::{Settlement, Verdict},
    worker::Shared,
};
use crate::db;

const WORKER_TYPE: &str = "habilitalo";
const BEATS_PER_LEASE: u32 = 8;
/// After an outage every worker looks dead. They get this many beats to show that they are not.
const BEATS_BEFORE_JUDGING: u32 = 3;
const _: () = assert!(BEATS_PER_LEASE > 2 * BEATS_BEFORE_JUDGING);
// The promise is that a killed worker's jobs run again within 30 seconds, even if a new worker must judge.
const _: () = assert!(
    super::DEFAULT_LEASE.as_secs() * (1 + BEATS_BEFORE_JUDGING + BEATS_PER_LEASE) as u64 <= 30 * BEATS_PER_LEASE as u64
);
const LOST: &str = "the worker stopped answering while it ran this attempt";

/// Equal for two processes only if a pid means the same to both.
static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let pid_namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {} {}", host_name(), boot.trim(), pid_namespace.display())
});

pub(super) fn host_name() -> String {
    gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) async fn register(shared: &Shared) -> Result<()> {
    sqlx::query(
        "insert into apalis.workers (id, worker_type, storage_name, started_at, lease, application_name, machine, pid, takes_jobs)
         values ($1, $2, 'postgres', now(), make_interval(secs => $3), current_setting('application_name'), $4, $5, $6)
         on conflict (id) do nothing",
    )
    .bind(shared.context.name())
    .bind(WORKER_TYPE)
    .bind(shared.options.lease.as_secs_f64())
    .bind(&*MACHINE)
    .bind(Pid::this().as_raw())
    .bind(!shared.kinds.is_empty())
    .execute(&shared.quick)
    .await?;
    Ok(())
}

pub(super) async fn deregister(shared: &Shared) -> Result<()> {
    sqlx::query("delete from apalis.workers where id = $1").bind(shared.context.name()).execute(&shared.quick).await?;
    Ok(())
}

pub(super) async fn beat(shared: &Shared) -> Infallible {
    let interval = shared.options.lease / BEATS_PER_LEASE;
    let mut unbroken_beats = 0_u32;
    let mut reachable = true;
    loop {
        sleep(interval).await;
        let result = timeout(shared.options.lease / 2, beat_once(shared)).await.unwrap_or_else(|late| Err(late.into()));
        match (&result, reachable) {
            (Err(error), true) => tracing::warn!("the database is not answering, and will be tried again: {error:#}"),
            (Ok(()), false) => tracing::info!("the database is answering again"),
            _ => {}
        }
        reachable = result.is_ok();
        unbroken_beats = if reachable { unbroken_beats.saturating_add(1) } else { 0 };
        shared.may_judge.send_replace(unbroken_beats >= BEATS_BEFORE_JUDGING);
    }
}

async fn beat_once(shared: &Shared) -> Result<()> {
    let beaten = keep_alive(&mut *shared.quick.acquire().await?, WORKER_TYPE, &shared.context).await;
    if let Err(apalis_postgres::Error::WorkerOutOfSync) = beaten {
        tracing::warn!("this worker was given up for dead, and its jobs went to others; it starts afresh");
        shared.interrupt(|_| true);
        return register(shared).await;
    }
    Ok(beaten?)
}

/// The work that follows each heartbeat, apart from it because a rescue may wait for a lock.
pub(super) async fn watch_others(shared: &Shared) -> Infallible {
    let mut beats = shared.may_judge.subscribe();
    loop {
        let _ = beats.changed().await;
        let by_silence = *beats.borrow();
        let rescue = async {
            shared.queue.rescue(&mut *shared.quick.acquire().await?, by_silence).await?;
            release_strays(shared).await?;
            shared.tally.flush(&shared.quick).await
        };
        if let Err(error) = rescue.await {
            db::log_failure("rescue jobs", &error);
        }
    }
}

#[derive(FromRow)]
struct Orphan {
    #[sqlx(flatten)]
    lease: Lease,
    spent: bool,
}

impl Queue {
    /// Puts back the jobs of processes of this machine that no longer exist.
    pub async fn rescue_from_dead_processes(&self) -> Result<()> {
        self.rescue(&mut *self.pool.acquire().await?, false).await
    }

    async fn rescue(&self, connection: &mut PgConnection, by_silence: bool) -> Result<()> {
        let neighbours: Vec<(String, i32)> = sqlx::query_as("select id, pid from apalis.workers where machine = $1")
            .bind(&*MACHINE)
            .fetch_all(&mut *connection)
            .await?;
        let ended = neighbours.into_iter().filter(|(_, pid)| kill(Pid::from_raw(*pid), None) == Err(Errno::ESRCH));
        // A frozen worker may be holding locks, which end with its connections.
        sqlx::query(
            "with dead as (delete from apalis.workers where id = any ($1) or ($2 and last_seen + lease < now())
                           returning application_name)
             select pg_terminate_backend(session.pid)
             from dead, lateral (select pid from pg_stat_activity s
                                 where s.application_name = dead.application_name and pg_has_role(s.usesysid, 'member')
                                   and s.application_name <> current_setting('application_name') offset 0) session",
        )
        .bind(ended.map(|(id, _)| id).collect::<Vec<_>>())
        .bind(by_silence)
        .execute(&mut *connection)
        .await?;
        let orphans = sqlx::query_as(
            "select id, lock_at, attempts >= max_attempts as spent from apalis.jobs
             where status = 'Running' and lock_by not in (select id from apalis.workers) order by lock_at",
        );
        let orphans = orphans.fetch_all(&mut *connection).await?;
        self.put_back(connection, orphans).await
    }

    /// The lost attempt counts, or a job that kills its worker would kill them all.
    async fn put_back(&self, connection: &mut PgConnection, orphans: Vec<Orphan>) -> Result<()> {
        if orphans.is_empty() {
            return Ok(());
        }
        let settlement = |Orphan { lease, spent }| {
            let again = Verdict::Postponed { wait: Duration::ZERO, error: Some(LOST.into()) };
            let verdict = if spent { Verdict::Failed(LOST.into()) } else { again };
            Settlement { lease, verdict, result: None, has_followers: true }
        };
        let mut tx = sqlx::Connection::begin(connection).await?;
        let rescued = self.settle(&mut tx, &orphans.into_iter().map(settlement).collect::<Vec<_>>()).await?;
        tx.commit().await?;
        tracing::info!(jobs = rescued, "rescued the jobs of a lost worker");
        Ok(())
    }
}

/// Jobs that are ours but that we know nothing of: the connection was cut as their claim committed.
async fn release_strays(shared: &Shared) -> Result<()> {
    let mut connection = shared.quick.acquire().await?;
    let mut strays: Vec<Orphan> = sqlx::query_as(
        "select id, lock_at, attempts >= max_attempts as spent from apalis.jobs
         where status = 'Running' and lock_by = $1 and lock_at < now() - make_interval(secs => $2)",
    )
    .bind(shared.context.name())
    .bind(shared.options.lease.as_secs_f64())
    .fetch_all(&mut *connection)
    .await?;
    strays.retain(|stray| !shared.held().contains_key(&stray.lease));
    shared.queue.put_back(&mut connection, strays).await
}
