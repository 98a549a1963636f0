//! What apalis's worker runs: a backend that yields our claims, and the service that takes each to its outcome.

use std::{
    any::Any,
    convert::Infallible,
    panic::AssertUnwindSafe,
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use apalis::prelude::{Backend, Identity, ParallelizeExt, Task, WorkerBuilder, WorkerContext, WorkerError};
use apalis_core::backend::{BackendConfig, finalize::Ephemeral};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc::UnboundedReceiver},
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Attempt, Handler, Outcome, attempt::Lease, worker::Shared};
use crate::{access::OrganizationId, declarations::Span, problem::Problem};

/// A claimed job's place in the worker, held until its outcome is stored.
pub(super) struct Holding {
    pub shared: Arc<Shared>,
    pub organization: OrganizationId,
    lease: Lease,
    kind: Arc<str>,
    lane: Option<Uuid>,
    succeeded_in: Option<Duration>,
    _slot: OwnedSemaphorePermit,
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.shared.held().remove(&self.lease);
        let state = &self.shared.kinds[&self.kind];
        let was_at_its_bound = state.places.leave(self.organization);
        let lane_has_room = self.lane.is_some_and(|lane| state.lanes.leave(lane, self.succeeded_in));
        if was_at_its_bound || lane_has_room {
            state.waker.notify_one();
        }
    }
}

pub(super) struct Claimed {
    attempt: Attempt,
    handler: Arc<dyn Handler>,
    interrupted: CancellationToken,
    holding: Holding,
}

impl Claimed {
    pub fn new(
        shared: &Arc<Shared>,
        attempt: Attempt,
        handler: Arc<dyn Handler>,
        slot: OwnedSemaphorePermit,
        lane: Option<Uuid>,
    ) -> Self {
        let (kind, organization) = (attempt.kind.clone(), attempt.origin.organization);
        shared.kinds[&kind].places.enter(organization);
        lane.inspect(|&lane| shared.kinds[&kind].lanes.enter(lane));
        let interrupted = shared.abandoning.child_token();
        shared.held().insert(attempt.lease, interrupted.clone());
        let holding = Holding {
            shared: shared.clone(),
            organization,
            kind,
            lease: attempt.lease,
            lane,
            succeeded_in: None,
            _slot: slot,
        };
        Self { attempt, handler, interrupted, holding }
    }

    async fn work(self) {
        let Self { mut attempt, handler, interrupted, mut holding } = self;
        let (limit, started) = (attempt.policy.timeout, Instant::now());
        let handled = async {
            attempt.open_args()?;
            handler.run(&attempt).await
        };
        let running = timeout(limit, AssertUnwindSafe(handled).catch_unwind());
        let retry = |error| Outcome::Retry { error, not_before: None };
        let outcome = match interrupted.run_until_cancelled(running).await {
            // Handed back, unless the lease has ended already.
            None => Outcome::Snooze(Default::default()),
            Some(Err(_)) => retry(format!("timed out after {}", Span(limit))),
            Some(Ok(Err(panic))) => retry(format!("panicked: {}", panic_message(&*panic))),
            Some(Ok(Ok(Err(error)))) if error.is::<Problem>() => Outcome::Fail(format!("{error:#}")),
            Some(Ok(Ok(Err(error)))) => retry(format!("{error:#}")),
            Some(Ok(Ok(Ok(outcome)))) => outcome,
        };
        if !matches!(outcome, Outcome::Snooze(_)) {
            holding.shared.tally.add(
                &attempt.kind,
                attempt.origin.organization,
                outcome.is_failure(),
                started.elapsed(),
            );
            holding.succeeded_in = (!outcome.is_failure()).then(|| started.elapsed());
        }
        if let Some(settlement) = attempt.settlement(outcome) {
            attempt.log(&settlement.verdict);
            holding.shared.clone().settle_soon(settlement, holding);
        }
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}

/// Runs each claim on a task of its own, until the claims end and the last job has finished.
pub(super) fn run(
    context: &WorkerContext,
    claims: UnboundedReceiver<Claimed>,
) -> BoxFuture<'static, Result<(), WorkerError>> {
    WorkerBuilder::new(context).backend(Claims(claims)).parallelize(tokio::spawn).build(Claimed::work).run().boxed()
}

/// Claims, heartbeats and completions all run on tasks of their own, so nothing here can fail or fall behind.
struct Claims(UnboundedReceiver<Claimed>);

impl Backend for Claims {
    type Task = Task<Claimed>;
    type Error = Infallible;

    fn poll_ready(&mut self, _: &mut Context<'_>, _: &WorkerContext) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
        worker: &WorkerContext,
    ) -> Poll<Option<Result<Self::Task, Infallible>>> {
        self.0.poll_recv(cx).map(|claimed| {
            // The claimers have ended, so apalis now waits for the running jobs.
            if claimed.is_none() {
                let _ = worker.stop();
            }
            claimed.map(Task::new).map(Ok)
        })
    }

    fn poll_close(&mut self, _: &mut Context<'_>, _: &WorkerContext) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }
}

impl BackendConfig for Claims {
    type Args = Claimed;
    type Id = Uuid;
    type Kind = Ephemeral;
    type Config = ();
    type Layer = Identity;

    fn config(&self) -> &() {
        &()
    }

    fn middleware(&mut self, _: &mut WorkerContext) -> Identity {
        Identity::new()
    }
}
