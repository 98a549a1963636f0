//! How the queue and its workers are doing.

use std::time::Duration;

use super::{Operations, prelude::*};
use crate::{
    db,
    queue::statistics::{self, Bucket, KindStanding, Minute, WorkerView},
};

const READY_TIMEOUT: Duration = Duration::from_secs(2);

/// Anyone may ask.
pub async fn require_ready(operations: &Operations) -> Result<()> {
    db::ping(operations.app.pool(), READY_TIMEOUT).await
}

pub fn kind_names(actor: &Actor) -> impl Iterator<Item = &str> {
    actor.project().kinds.iter().map(|kind| &*kind.name)
}

/// Each kind's queue, within the actor's scope.
pub async fn queues(actor: &Actor) -> Result<Vec<KindStanding>> {
    statistics::kinds(actor.pool(), actor.scope(), &actor.project().kinds).await
}

pub async fn queues_of_all(actor: &Actor) -> Result<Vec<KindStanding>> {
    actor.authorize(Action::WatchSystem)?;
    statistics::kinds(actor.pool(), None, &actor.project().kinds).await
}

pub async fn throughput(actor: &Actor) -> Result<Vec<Minute>> {
    statistics::throughput(actor.pool(), actor.scope()).await
}

pub async fn durations(actor: &Actor) -> Result<Vec<Bucket>> {
    actor.authorize(Action::WatchSystem)?;
    statistics::attempts(actor.pool()).await
}

pub async fn worker_count(actor: &Actor) -> Result<usize> {
    Ok(statistics::workers(actor.pool()).await?.len())
}

pub async fn workers(actor: &Actor) -> Result<Vec<WorkerView>> {
    actor.authorize(Action::WatchSystem)?;
    statistics::workers(actor.pool()).await
}
