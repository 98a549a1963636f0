//! Telling workers that there is work: at once by `NOTIFY`, and within a second by polling if that is lost.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use sqlx::PgConnection;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::worker::{PAUSE_AFTER_ERROR, Shared};
use crate::db;

const CHANNEL: &str = "habilitalo_jobs";
const POLL_EVERY: Duration = Duration::from_secs(1);
/// Keeps a storm of retries from making every worker promote all the time.
const MIN_PROMOTION_GAP: Duration = Duration::from_millis(1);
const MAX_PROMOTION_GAP: Duration = Duration::from_millis(25);

/// `enqueue` and `promote_jobs` write the first two in SQL.
pub(super) enum Signal<'a> {
    Queued(&'a str),
    Pending,
    Cancelled(Uuid),
}

impl<'a> Signal<'a> {
    fn payload(&self) -> String {
        match self {
            Self::Queued(kind) => format!("queued {kind}"),
            Self::Pending => "pending".into(),
            Self::Cancelled(id) => format!("cancelled {id}"),
        }
    }

    fn parse(payload: &'a str) -> Option<Self> {
        match payload.split_once(' ') {
            Some(("queued", kind)) => Some(Self::Queued(kind)),
            Some(("cancelled", id)) => id.parse().ok().map(Self::Cancelled),
            _ => Some(Self::Pending),
        }
    }
}

/// Sent when the transaction commits.
pub(super) async fn send(connection: &mut PgConnection, signals: &[Signal<'_>]) -> Result<()> {
    let payloads: Vec<String> = signals.iter().map(Signal::payload).collect();
    let statement = "select pg_notify($1, payload) from unnest($2::text[]) as payload";
    sqlx::query(statement).bind(CHANNEL).bind(payloads).execute(connection).await?;
    Ok(())
}

pub(super) async fn listen(shared: &Shared) -> Infallible {
    if shared.kinds.is_empty() {
        return std::future::pending().await;
    }
    loop {
        if let Err(error) = receive(shared).await {
            db::log_failure("listen for jobs", &error);
        }
        sleep(PAUSE_AFTER_ERROR).await;
    }
}

async fn receive(shared: &Shared) -> Result<()> {
    let mut listener = shared.quick.listener().await?;
    listener.eager_reconnect(false);
    listener.listen(CHANNEL).await?;
    // Only now, so that a job is either found here or announced later.
    shared.promotion.notify_one();
    poll(shared).await?;
    while let Some(notification) = listener.try_recv().await? {
        match Signal::parse(notification.payload()) {
            Some(Signal::Queued(kind)) => shared.wake(kind),
            Some(Signal::Pending) => shared.promotion.notify_one(),
            Some(Signal::Cancelled(id)) => shared.interrupt(|lease| lease.id == id),
            None => {}
        }
    }
    Ok(())
}

/// Frees jobs as their time comes or their key is released.
pub(super) async fn promote(shared: &Shared) -> Infallible {
    let mut polled_at = Instant::now();
    loop {
        let started = Instant::now();
        let pass = async {
            let next: Option<f64> = sqlx::query_scalar("select promote_jobs()").fetch_one(&shared.quick).await?;
            if polled_at.elapsed() >= POLL_EVERY {
                poll(shared).await?;
                polled_at = Instant::now();
            }
            anyhow::Ok(next.map_or(POLL_EVERY, |seconds| Duration::from_secs_f64(seconds.max(0.0)).min(POLL_EVERY)))
        };
        let wait = pass.await.unwrap_or_else(|error| {
            db::log_failure("promote jobs", &error);
            PAUSE_AFTER_ERROR
        });
        // A pass looks at every key that waits, so with many of them it rests longer and frees more at once.
        let gap = (4 * started.elapsed().saturating_sub(MIN_PROMOTION_GAP)).clamp(MIN_PROMOTION_GAP, MAX_PROMOTION_GAP);
        sleep(gap).await;
        let _ = timeout(wait.saturating_sub(gap), shared.promotion.notified()).await;
    }
}

async fn poll(shared: &Shared) -> Result<()> {
    let kinds: Vec<&str> = shared.kinds.keys().map(|kind| &**kind).collect();
    let with_work: Vec<String> = sqlx::query_scalar(
        "select kind from unnest($1::text[]) as kind, lateral (
            select from apalis.jobs where status = 'Queued' and job_type = kind order by organization_id limit 1) job",
    )
    .bind(kinds)
    .fetch_all(&shared.quick)
    .await?;
    with_work.iter().for_each(|kind| shared.wake(kind));
    Ok(())
}
