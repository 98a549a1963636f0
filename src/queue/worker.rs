//! A worker: claimers, apalis running the claims, and the tasks that keep both honest.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use apalis::prelude::WorkerContext;
use futures_util::FutureExt;
use tokio::{
    sync::{Notify, mpsc, watch},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use uuid::Uuid;

use super::{
    Kind, Kinds, Queue,
    attempt::Lease,
    backend::{self, Holding},
    claim::Claimer,
    lanes::Lanes,
    liveness,
    places::Places,
    prune,
    settle::Settlement,
    statistics::Tally,
    wake,
};
use crate::{access::OrganizationId, db::Pool};

/// How long a worker may be silent before its jobs go to others.
pub const DEFAULT_LEASE: Duration = Duration::from_secs(16);
pub(super) const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(250);
const MAX_SETTLE_JOBS: usize = 1000;
/// A worker with hundreds of jobs in hand lets a batch grow this long, since each costs as much as fifty jobs.
const LINGER: Duration = Duration::from_millis(4);
const BUSY_BATCH_JOBS: usize = 16;
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct WorkerOptions {
    pub lease: Duration,
    /// For a command that waits for its own work: take only these organizations' jobs that are in a run or a lane, or
    /// hold a key that such a job may need.
    pub only_for: Option<Vec<OrganizationId>>,
}

type Settling = (Settlement, Holding);

pub(super) struct KindState {
    pub waker: Notify,
    pub lanes: Lanes,
    pub places: Places,
}

impl KindState {
    fn of(kind: &Kind) -> Self {
        Self { waker: Notify::new(), lanes: Lanes::default(), places: Places::new(kind.policy.concurrency) }
    }
}

pub(super) struct Shared {
    pub context: WorkerContext,
    pub options: WorkerOptions,
    pub queue: Queue,
    /// For heartbeats, claims and completions, which then wait behind no handler.
    pub quick: Pool,
    pub kinds: HashMap<Arc<str>, KindState>,
    pub promotion: Notify,
    /// Sent at each heartbeat: whether we have been in touch long enough to call others dead.
    pub may_judge: watch::Sender<bool>,
    /// Claim no more.
    pub draining: CancellationToken,
    /// Hand the running jobs back too.
    pub abandoning: CancellationToken,
    pub tally: Tally,
    held: Mutex<HashMap<Lease, CancellationToken>>,
    to_settle: mpsc::UnboundedSender<Option<Settling>>,
}

impl Shared {
    pub fn held(&self) -> MutexGuard<'_, HashMap<Lease, CancellationToken>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wake(&self, kind: &str) {
        self.kinds.get(kind).inspect(|state| state.waker.notify_one());
    }

    pub fn interrupt(&self, chosen: impl Fn(&Lease) -> bool) {
        self.held().iter().filter(|(lease, _)| chosen(lease)).for_each(|(_, interrupted)| interrupted.cancel());
    }

    pub fn settle_soon(&self, settlement: Settlement, holding: Holding) {
        // The receiver outlives every job.
        let _ = self.to_settle.send(Some((settlement, holding)));
    }
}

pub struct Worker {
    shared: Arc<Shared>,
    task: JoinHandle<Result<()>>,
}

impl Worker {
    pub async fn start(queue: &Queue, kinds: Kinds, options: WorkerOptions) -> Result<Self> {
        let id = format!("{}:{}:{}", liveness::host_name(), std::process::id(), &Uuid::new_v4().to_string()[..8]);
        let (to_settle, settling) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            context: WorkerContext::new(&id),
            options,
            queue: queue.clone(),
            quick: queue.pool.quick(),
            kinds: kinds.iter().map(|kind| (kind.name.clone(), KindState::of(kind))).collect(),
            promotion: Notify::new(),
            may_judge: watch::Sender::new(false),
            draining: CancellationToken::new(),
            abandoning: CancellationToken::new(),
            tally: Tally::default(),
            held: Mutex::default(),
            to_settle,
        });
        liveness::register(&shared).await?;
        queue.rescue_from_dead_processes().await?;
        Ok(Self { task: tokio::spawn(run(shared.clone(), kinds, settling)), shared })
    }

    pub fn id(&self) -> &str {
        self.shared.context.name()
    }

    /// Claims no more and lets the running jobs finish. If `impatience` comes first, they are handed back instead.
    pub async fn stop(mut self, impatience: impl Future) -> Result<()> {
        self.shared.draining.cancel();
        tokio::select! {
            stopped = &mut self.task => return stopped?,
            _ = impatience => self.shared.abandoning.cancel(),
        }
        self.task.await?
    }
}

async fn run(shared: Arc<Shared>, kinds: Kinds, settling: mpsc::UnboundedReceiver<Option<Settling>>) -> Result<()> {
    let upkeep = {
        let (shared, kinds) = (shared.clone(), kinds.clone());
        tokio::spawn(async move {
            tokio::join!(
                liveness::beat(&shared),
                liveness::watch_others(&shared),
                wake::listen(&shared),
                wake::promote(&shared),
                prune::keep_pruning(&shared, &kinds),
            );
        })
    };
    let settler = tokio::spawn(settle_in_batches(shared.clone(), settling));
    let (to_run, claims) = mpsc::unbounded_channel();
    for kind in kinds.iter().cloned() {
        tokio::spawn(
            Claimer { shared: shared.clone(), kind, served_last: (OrganizationId(0), Uuid::nil()) }.run(to_run.clone()),
        );
    }
    // Even with no kinds, the worker lasts until it is stopped.
    tokio::spawn(shared.draining.clone().cancelled_owned().map(|()| drop(to_run)));
    let worked = backend::run(&shared.context, claims).await;
    let _ = shared.to_settle.send(None);
    settler.await?;
    upkeep.abort();
    let _ = upkeep.await;
    // If the database is away, the lease says goodbye for us.
    let _ = timeout(GOODBYE_TIMEOUT, async {
        let _ = shared.tally.flush(&shared.quick).await;
        let _ = liveness::deregister(&shared).await;
    })
    .await;
    Ok(worked?)
}

/// Whatever ends while one batch is being stored forms the next. `None` ends the stream.
async fn settle_in_batches(shared: Arc<Shared>, mut settling: mpsc::UnboundedReceiver<Option<Settling>>) {
    let retries = TaskTracker::new();
    let all_settled = async {
        let mut received = Vec::new();
        while !received.last().is_some_and(Option::is_none) {
            received.clear();
            settling.recv_many(&mut received, MAX_SETTLE_JOBS).await;
            let count = received.iter().flatten().count();
            // Rows are locked in the order of their ids, here as in a bulk cancel.
            received[..count].sort_unstable_by_key(|one| one.as_ref().map(|(settlement, _)| settlement.lease.id));
            let (settlements, holdings): (Vec<_>, Vec<_>) = received.drain(..count).flatten().unzip();
            if count > 0 && shared.queue.settle_now(&shared.quick, &settlements).await.is_err() {
                // Apart, since it may be one organization's lock that the batch met.
                let mut by_organization: HashMap<_, (Vec<_>, Vec<_>)> = HashMap::new();
                for (settlement, holding) in settlements.into_iter().zip(holdings) {
                    by_organization.entry(holding.organization).or_default().extend([(settlement, holding)]);
                }
                for (organization, (settlements, holdings)) in by_organization {
                    retries.spawn(settle_stubbornly(shared.clone(), organization, settlements, holdings));
                }
            } else if count >= BUSY_BATCH_JOBS {
                drop(holdings);
                if settling.len() < MAX_SETTLE_JOBS / 4 && shared.held().len() > MAX_SETTLE_JOBS / 2 {
                    sleep(LINGER).await;
                }
            }
        }
        retries.close();
        retries.wait().await;
    };
    let out_of_patience = async {
        shared.abandoning.cancelled().await;
        sleep(GOODBYE_TIMEOUT).await;
    };
    tokio::select! {
        () = all_settled => {}
        () = out_of_patience => tracing::warn!("left with outcomes unstored; those jobs will run again"),
    }
}

/// The jobs keep their places meanwhile, which bounds how many can wait here.
async fn settle_stubbornly(
    shared: Arc<Shared>,
    organization: OrganizationId,
    settlements: Vec<Settlement>,
    _holdings: Vec<Holding>,
) {
    let mut pause = PAUSE_AFTER_ERROR;
    while let Err(error) = shared.queue.settle_now(&shared.queue.pool.of(organization), &settlements).await {
        tracing::warn!(jobs = settlements.len(), "cannot store outcomes yet: {error:#}");
        sleep(pause).await;
        pause = (pause * 2).min(shared.options.lease / 4);
    }
}
