//! Working a run's jobs in this process until it ends, and finishing what an interrupted command left.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::{
    Exit, Session,
    output::{self, tell},
    worker::StopSignals,
};
use crate::{
    access::{OrganizationId, organizations},
    events::webhooks::deliveries,
    feeds::imports::ImportView,
    operations::{self, Actor, imports},
    pipelines::runs::{self, RunState, StepState},
    processes,
    queue::{Job, Worker, WorkerOptions, inspect},
};

const INTERRUPTED: Exit = Exit(130);
/// Receivers keep us waiting for as long as they take this many deliveries in this time.
const ENOUGH_DELIVERIES: i64 = 100;
const PATIENCE_WITH_RECEIVERS: Duration = Duration::from_secs(5);
const LAST_COURTESY: Duration = Duration::from_millis(200);
/// Over a second of them.
const IDLE_LOOKS_TO_TELL: u32 = 120;
const QUICKEST_POLL: Duration = Duration::from_millis(4);
const SLOWEST_POLL: Duration = Duration::from_millis(100);

/// Whether to say so as each step starts and ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Steps {
    Told,
    Untold,
}

/// The runs that this command waits for.
struct Attendance<'a> {
    session: &'a Session,
    own: Vec<Uuid>,
    /// Left by other commands. These are worked, but not waited for through a long pause.
    adopted: Vec<Uuid>,
    steps: Steps,
}

impl Attendance<'_> {
    /// Answers the traces of the runs.
    async fn wait(&self) -> Result<Vec<Uuid>> {
        let pool = self.session.app.pool();
        let bar = progress_bar()?;
        let (mut narrated, mut traces) = (HashMap::new(), HashSet::new());
        let (started, mut idle_looks) = (Instant::now(), 0);
        let mut unfinished: Vec<Uuid> = [&self.own[..], &self.adopted].concat().into_iter().rev().collect();
        while let Some(&run) = unfinished.last() {
            let look = async {
                let view = runs::get(pool, None, run).await?;
                traces.insert(view.trace_id.parse()?);
                for step in
                    view.steps.iter().filter(|step| self.steps == Steps::Told && step.state != StepState::Waiting)
                {
                    if narrated.insert((run, step.name.clone()), step.state) != Some(step.state) {
                        bar.suspend(|| tell(&format!("{:>9}  {} ({})", step.state.as_str(), step.name, step.job)));
                    }
                }
                self.show_progress(&bar).await?;
                if view.state != RunState::Running {
                    return anyhow::Ok(false);
                }
                let has_work = inspect::run_has_work_now(pool, run).await?;
                let is_own = self.own.contains(&run);
                idle_looks = if has_work { 0 } else { idle_looks + 1 };
                if is_own && idle_looks == IDLE_LOOKS_TO_TELL {
                    bar.suspend(|| tell("Waiting for a retry, or for a paused kind: see `habilitalo jobs kinds`."));
                }
                Ok(has_work || is_own)
            };
            // The worker rides out a database restart and reports it, so we do the same in silence.
            match look.await {
                Ok(false) => drop(unfinished.pop()),
                Ok(true) | Err(_) => sleep((started.elapsed() / 50).clamp(QUICKEST_POLL, SLOWEST_POLL)).await,
            }
        }
        bar.finish_and_clear();
        Ok(traces.into_iter().collect())
    }

    async fn show_progress(&self, bar: &ProgressBar) -> Result<()> {
        if !bar.is_hidden() {
            let imports = imports_of(self.session, &[&self.own[..], &self.adopted].concat()).await?;
            let rows: i64 = imports.iter().filter_map(|import| import.rows).map(i64::from).sum();
            bar.set_length(rows.max(1) as u64);
            bar.set_position(imports.iter().map(|import| import.progress).sum::<i64>() as u64 / 2);
            bar.set_message(if rows == 0 { "working".into() } else { format!("{} of {rows} rows", bar.position()) });
        }
        Ok(())
    }
}

fn progress_bar() -> Result<ProgressBar> {
    Ok(ProgressBar::new(1).with_style(ProgressStyle::with_template("{spinner} {wide_bar} {msg} {elapsed}")?))
}

/// Oldest first.
pub async fn imports_of(session: &Session, runs: &[Uuid]) -> Result<Vec<ImportView>> {
    let mut found = output::all(async |page| imports::list(&session.actor, None, Some(runs), page).await).await?;
    found.reverse();
    Ok(found)
}

/// Lets `start` begin runs of one organization, and works until they end. Answers their ids.
pub async fn attend(
    session: &Session,
    organization: Option<OrganizationId>,
    steps: Steps,
    start: impl AsyncFnOnce(&Actor) -> Result<Vec<Uuid>>,
) -> Result<Vec<Uuid>> {
    let app = &session.app;
    app.queue.rescue_from_dead_processes().await?;
    // They were begun with other declarations, and perhaps other job kinds and connectors.
    let abandoned = if app.folder_differs { Vec::new() } else { runs::abandoned(app.pool()).await? };
    let (adopted, mut organizations): (Vec<Uuid>, Vec<OrganizationId>) = abandoned.into_iter().unzip();
    organizations.extend(organization);
    if organizations.is_empty() {
        return Ok(Vec::new());
    }
    app.end_trial().await?;
    organizations.extend(organizations::back_offices(app.pool()).await?);
    let mut signals = StopSignals::listen()?;
    let options = WorkerOptions { lease: app.lease, only_for: Some(organizations) };
    // A command ends when it likes, and should not cut a process's call short.
    let worker = Worker::start(&app.queue, app.project.kinds.clone().without(processes::Call::KIND), options).await?;
    let mut attendance = Attendance { session, own: Vec::new(), adopted, steps };
    let work = async {
        if !attendance.adopted.is_empty() {
            tell(&format!("Finishing {}.", output::count(attendance.adopted.len(), "interrupted run")));
        }
        attendance.own = start(&session.actor.working_as(worker.id())).await?;
        let traces = attendance.wait().await?;
        first_attempts(session, &traces).await.map(|()| traces)
    };
    let ended = tokio::select! {
        ended = work => ended,
        () = signals.next() => Err(INTERRUPTED.into()),
    };
    let own = attendance.own;
    // What still runs is not ours to wait for: a slow receiver, or another command's job.
    worker.stop(timeout(LAST_COURTESY, signals.next())).await?;
    if ended.as_ref().is_err_and(anyhow::Error::is::<Exit>) {
        tell("Interrupted. Nothing is lost: the next command or worker finishes this run.");
    }
    let waiting = deliveries::backlog(app.pool(), &ended?).await?.unfinished;
    if waiting > 0 {
        tell(&format!(
            "{} for `habilitalo worker`; see `habilitalo webhooks list`.",
            output::count(waiting, "webhook job") + " left"
        ));
    }
    Ok(own)
}

/// The same, in the command's one organization.
pub async fn attend_here(
    session: &Session,
    steps: Steps,
    start: impl AsyncFnOnce(&Actor) -> Result<Vec<Uuid>>,
) -> Result<Vec<Uuid>> {
    let organization = operations::organizations::current(&session.actor).await?;
    attend(session, Some(organization.id), steps, start).await
}

/// Waits for the first attempt of each webhook of these traces, unless the receivers are too slow for a person to wait.
async fn first_attempts(session: &Session, traces: &[Uuid]) -> Result<()> {
    let mut mark = (Instant::now(), 0);
    loop {
        let ready = deliveries::backlog(session.app.pool(), traces).await?.ready;
        if ready > mark.1 || mark.1 - ready >= ENOUGH_DELIVERIES {
            mark = (Instant::now(), ready);
        }
        if ready == 0 || mark.0.elapsed() > PATIENCE_WITH_RECEIVERS {
            return Ok(());
        }
        // Counting a long backlog is itself work.
        sleep(Duration::from_micros(ready.unsigned_abs() * 10).clamp(2 * QUICKEST_POLL, Duration::from_secs(1))).await;
    }
}

/// So that figures are never shown from half an import.
pub async fn finish_interrupted(session: &Session) -> Result<()> {
    attend(session, None, Steps::Untold, async |_| Ok(Vec::new())).await.map(drop)
}
