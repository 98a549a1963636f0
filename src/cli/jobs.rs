//! `jobs`

use std::{collections::HashMap, num::NonZeroUsize};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use clap::ArgGroup;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{
    FAILED, Session,
    output::{self, Tabular, count, moment, or_blank, row, tell},
};
use crate::{
    declarations::Span,
    operations::{
        enqueue::{self, JobRequest},
        jobs::{self, Verb},
        system,
    },
    queue::{
        JobState,
        inspect::{JobFilter, JobView},
        statistics::KindStanding,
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
    /// Give failed jobs a fresh set of attempts
    Retry(Chosen),
    /// Run again jobs that succeeded or were cancelled
    Rerun(Chosen),
    /// Run now jobs that wait for a later time
    RunNow(Chosen),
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
    #[arg(value_name = "ID", conflicts_with = "JobFilter")]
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
    async fn steer(mut self, session: &Session, verb: Verb) -> Result<()> {
        let steered = if self.ids.is_empty() {
            self.filter.state = self.filter.state.or(self.failed.then_some(JobState::Failed));
            jobs::steer_matching(&session.scoped(self.all_orgs).await?, verb, self.filter.into()).await?
        } else {
            jobs::steer_listed(&session.actor, verb, self.ids, HashMap::new()).await?
        };
        session.output.result(&steered, || match (verb, steered.done()) {
            (Verb::Cancel, done) => format!("Cancelled {}.", count(done, "job")),
            (_, 0) => "No job to run.".into(),
            (Verb::RunNow, done) => format!("Made {} due now, for a worker (`habilitalo worker`).", count(done, "job")),
            (_, done) => format!("Queued {} again, for a worker (`habilitalo worker`).", count(done, "job")),
        })?;
        if let Some(refused) = steered.refused {
            tell(&format!("error: {} left as before:", count(refused, "job")));
            steered.reasons.iter().for_each(|reason| tell(&format!("  {reason}")));
        }
        ensure!(steered.refused.is_none(), FAILED);
        Ok(())
    }
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let Session { actor, output, .. } = session;
    match command {
        Command::List { filter, all_orgs, limit } => {
            let (actor, matching) = (session.scoped(all_orgs).await?, filter.into());
            output.list(output.screenful(limit), async |page| jobs::list(&actor, &matching, page).await).await
        }
        Command::Show { id } => {
            let job = jobs::get(actor, id).await?;
            output.result(&job, || describe(&job))
        }
        Command::Retry(chosen) => chosen.steer(session, Verb::Retry).await,
        Command::Rerun(chosen) => chosen.steer(session, Verb::Rerun).await,
        Command::RunNow(chosen) => chosen.steer(session, Verb::RunNow).await,
        Command::Cancel(chosen) => chosen.steer(session, Verb::Cancel).await,
        Command::Enqueue { kind, args, run_at, delay, priority, key, unique_key } => {
            let job = enqueue::one(actor, JobRequest { kind, args, run_at, delay, priority, key, unique_key }).await?;
            output.result(&job, || format!("Job {} is {}.", job.id, job.state))
        }
        Command::Kinds => output.table(&system::queues_of_all(actor).await?),
        Command::Pause { kind } => {
            output.result(&jobs::set_paused(actor, &kind, true).await?, || format!("{kind} is paused."))
        }
        Command::Resume { kind } => {
            output.result(&jobs::set_paused(actor, &kind, false).await?, || format!("{kind} is no longer paused."))
        }
    }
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
    let matching = filter.into();
    output::all(async |page| jobs::list(&session.actor, &matching, page).await).await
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
