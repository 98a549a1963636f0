//! A long-running worker, which also fires schedules and tidies up.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use tokio::{task::JoinHandle, time::sleep};

use super::App;
use crate::{
    access::idempotency,
    db::{self, Pool},
    events::webhooks::endpoints,
    feeds::held,
    pipelines::{runs, schedules},
    queue::{Kinds, Worker, WorkerOptions, statistics},
};

const TIDY_EVERY: Duration = Duration::from_secs(600);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

pub struct Service {
    pub worker: Worker,
    duties: JoinHandle<()>,
}

impl Service {
    /// With no kinds it fires no schedules either, and only shows that its process is alive.
    pub async fn start(app: &App, kinds: Kinds) -> Result<Self> {
        let fires_schedules = kinds.iter().next().is_some();
        let worker = Worker::start(&app.queue, kinds, WorkerOptions { lease: app.lease, only_for: None }).await?;
        // A slot must not wait for a connection behind busy jobs.
        let (clock_pool, pool) = (app.pool().quick(), app.pool().clone());
        let duties = tokio::spawn(async move {
            if fires_schedules {
                tokio::join!(fire_schedules(&clock_pool), tidy(&pool));
            }
        });
        Ok(Self { worker, duties })
    }

    /// As [`Worker::stop`].
    pub async fn stop(self, impatience: impl Future) -> Result<()> {
        self.duties.abort();
        self.worker.stop(impatience).await
    }
}

async fn fire_schedules(pool: &Pool) -> Infallible {
    loop {
        let rest = schedules::tick(pool).await.unwrap_or_else(|error| {
            db::log_failure("fire schedules", &error);
            PAUSE_AFTER_ERROR
        });
        sleep(rest).await;
    }
}

async fn tidy(pool: &Pool) -> Infallible {
    loop {
        if let Err(error) = idempotency::prune(pool)
            .await
            .and(runs::prune(pool).await)
            .and(held::prune(pool).await)
            .and(endpoints::prune(pool).await)
            .and(statistics::prune(pool).await)
        {
            db::log_failure("prune", &error);
        }
        sleep(TIDY_EVERY).await;
    }
}
