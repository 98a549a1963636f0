//! `jobs`

use std::num::NonZeroUsize;

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::ArgGroup;
use serde_json::{json, value::RawValue};
use uuid::Uuid;

use super::{
    Session,
    output::{self, Tabular, count, moment, or_blank, row, tell},
};
use crate::{
    app::requests::{self, JobRequest},
    declarations::Span,
    problem::not_found,
    queue::{
        self, JobState, Origin, control,
        inspect::{self, JobFilter, JobView, Selection},
        statistics::{self, KindStanding},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Jobs, newest first
    List {
        #[command(flatten)]
        filter: JobFilter,
        /// Of every organization
        #[arg(long)]
        all_orgs: bool,
        /// Show no more than this many; 50 by default, or all with --json
        #[arg(long)]
        limit: Option<NonZeroUsize>,
    },
    /// One job, with every attempt
    Show { id: Uuid },
    /// Queue jobs again, with a fresh set of attempts
    Retry(Chosen),
    /// Cancel jobs, also while they run, or mark failed ones as dealt with
    Cancel(Chosen),
    /// Add a job for the workers
    Enqueue {
        kind: String,
        /// A JSON object
        #[arg(long, value_name = "JSON", value_parser = |json: &str| serde_json::from_str::<Box<RawValue>>(json))]
        args: Option<Box<RawValue>>,
        /// Not before this time, such as 2026-03-01T09:00:00Z
        #[arg(long, value_name = "TIME")]
        run_at: Option<DateTime<Utc>>,
        /// Not before this much has passed, such as 30s
        #[arg(long)]
        delay: Option<Span>,
        /// Within the organization, higher goes first
        #[arg(long, allow_negative_numbers = true)]
        priority: Option<i32>,
        /// Jobs that share a key run one at a time
        #[arg(long)]
        key: Option<String>,
        /// Add nothing while a job of this kind with this key is unfinished
        #[arg(long)]
        unique_key: Option<String>,
    },
    /// Each kind's queue, across all organizations
    Kinds,
    /// Start no more jobs of a kind; those running finish
    Pause { kind: String },
    /// Start them again
    Resume { kind: String },
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("which").required(true).args(["ids", "failed", "state"]))]
pub struct Chosen {
    #[arg(value_name = "ID")]
    ids: Vec<Uuid>,
    /// All failed jobs that match the filters
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    filter: JobFilter,
    /// Of every organization
    #[arg(long)]
    all_orgs: bool,
}

impl Chosen {
    async fn selection(mut self, session: &Session) -> Result<Selection> {
        if self.ids.is_empty() {
            self.filter.state = self.filter.state.or(self.failed.then_some(JobState::Failed));
            return Ok(Selection::matching(session.scope(self.all_orgs).await?, self.filter));
        }
        let organization = session.reach().await?;
        for &id in &self.ids {
            inspect::get(session.pool(), organization, id).await?;
        }
        Ok(Selection { ids: Some(self.ids), ..Selection::matching(organization, self.filter) })
    }
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let (pool, output) = (session.pool(), session.output);
    match command {
        Command::List { filter, all_orgs, limit } => {
            let selection = Selection::matching(session.scope(all_orgs).await?, filter);
            output.list(output.screenful(limit), async |page| inspect::list(pool, &selection, page).await).await
        }
        Command::Show { id } => {
            let job = inspect::get(pool, session.reach().await?, id).await?;
            output.result(&job, || describe(&job))
        }
        Command::Retry(chosen) => {
            let selection = chosen.selection(session).await?;
            let retried = session.change(async |tx| session.app.queue.retry(tx, &selection).await).await?;
            output.result(&json!({ "retried": retried }), || match retried {
                0 => "No job to retry.".into(),
                _ => format!("Queued {} again, for a worker (`habilitalo worker`).", count(retried, "job")),
            })
        }
        Command::Cancel(chosen) => {
            let selection = chosen.selection(session).await?;
            let cancelled = session.change(async |tx| session.app.queue.cancel(tx, &selection).await).await?;
            output.result(&json!({ "cancelled": cancelled }), || format!("Cancelled {}.", count(cancelled, "job")))
        }
        Command::Enqueue { kind, args, run_at, delay, priority, key, unique_key } => {
            let origin = Origin::new(session.organization().await?.id);
            let request = JobRequest { kind, args, run_at, delay, priority, key, unique_key };
            let jobs = [request.check(&session.app.project.kinds, &origin, None)?];
            let mut connection = pool.acquire().await?;
            requests::check_feeds(&mut connection, &jobs).await?;
            let job = queue::enqueue(&mut connection, &jobs).await?[0];
            output.result(&job, || format!("Job {} is {}.", job.id, job.state))
        }
        Command::Kinds => output.table(&statistics::kinds(pool, None, &session.app.project.kinds).await?),
        Command::Pause { kind } => set_paused(session, &kind, true).await,
        Command::Resume { kind } => set_paused(session, &kind, false).await,
    }
}

async fn set_paused(session: &Session, name: &str, paused: bool) -> Result<()> {
    let kind = session.app.project.kinds.get(name).map_err(not_found)?;
    control::set_paused(&mut *session.pool().acquire().await?, kind, paused).await?;
    let said = || format!("{name} is {}.", if paused { "paused" } else { "no longer paused" });
    session.output.result(&json!({ "kind": name, "paused": paused }), said)
}

fn describe(job: &JobView) -> String {
    let facts = [
        ("organization", Some(job.organization.clone())),
        ("arguments", Some(job.args.get().to_owned())),
        ("feed", job.feed.clone()),
        ("run", job.run_id.zip(job.step.as_ref()).map(|(run, step)| format!("{run}, step {step}"))),
        ("requested by", job.requested_by.clone()),
        ("trace", Some(job.trace_id.clone())),
        ("created", Some(moment(job.created_at))),
        ("due", matches!(job.state, JobState::Waiting | JobState::Retrying).then(|| moment(job.run_at))),
        ("result", job.result.as_ref().map(ToString::to_string)),
    ];
    let mut text = format!("Job {} ({}): {}\n", job.id, job.kind, job.state);
    text.extend(facts.into_iter().filter_map(|(name, value)| Some(format!("  {name:<13} {}\n", value?))));
    for (number, attempt) in (1..).zip(&job.attempts) {
        let took = attempt.ended_at.map(|ended| format!(", {} ms", (ended - attempt.started_at).num_milliseconds()));
        let outcome = attempt.error.as_deref().unwrap_or(if took.is_some() { "succeeded" } else { "running" });
        let (started, worker) = (moment(attempt.started_at), or_blank(attempt.worker.as_ref()));
        text += &format!("\nAttempt {number}, {started}{}, on {worker}\n  {outcome}", or_blank(took));
    }
    text
}

pub async fn of_run(session: &Session, run: Uuid, kind: Option<&str>, state: Option<JobState>) -> Result<Vec<JobView>> {
    let filter = JobFilter { run: Some(run), kind: kind.map(str::to_owned), state, ..JobFilter::default() };
    let selection = Selection { filter, ..Selection::default() };
    output::all(async |page| inspect::list(session.pool(), &selection, page).await).await
}

/// Says why each failed job of these runs failed. Answers whether any did.
pub async fn tell_failures(session: &Session, runs: &[Uuid]) -> Result<bool> {
    let mut any = false;
    for &run in runs {
        for job in of_run(session, run, None, Some(JobState::Failed)).await?.iter().rev() {
            tell(&format!("error: {}", job.last_error().unwrap_or_default()));
            tell(&format!("       ({} job {})", job.kind, job.id));
            any = true;
        }
    }
    Ok(any)
}

impl Tabular for JobView {
    const COLUMNS: &[&str] = &["id", "created", "organization", "kind", "feed", "state", ">attempts", "last error"];
    const WHEN_EMPTY: &str = "No jobs.";

    fn rows(&self) -> Vec<Vec<String>> {
        let (created, feed, error) =
            (moment(self.created_at), or_blank(self.feed.as_ref()), or_blank(self.last_error()));
        vec![row![self.id, created, self.organization, self.kind, feed, self.state, self.attempts.len(), error]]
    }
}

impl Tabular for KindStanding {
    const COLUMNS: &[&str] = &["kind", ">waiting", ">running", ">retrying", ">failed", ">oldest", ""];
    const WHEN_EMPTY: &str = "";

    fn rows(&self) -> Vec<Vec<String>> {
        let (oldest, note) = (format!("{:.0}s", self.oldest_seconds), if self.paused { "paused" } else { "" });
        vec![row![self.kind, self.waiting, self.running, self.retrying, self.failed, oldest, note]]
    }
}
