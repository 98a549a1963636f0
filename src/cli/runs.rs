//! `runs` and `schedules`

use std::num::NonZeroUsize;

use anyhow::Result;
use chrono::NaiveDate;
use uuid::Uuid;

use super::{
    Session,
    output::{self, Tabular, count, moment, or_blank, row},
};
use crate::{
    operations::runs,
    pipelines::{
        runs::{RunFilter, RunView, StepView},
        schedules::ScheduleView,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Runs, newest first
    List {
        #[command(flatten)]
        filter: RunFilter,
        /// Of every organization
        #[arg(long)]
        all_orgs: bool,
        /// Show no more than this many; 50 by default, or all with --json
        #[arg(long)]
        limit: Option<NonZeroUsize>,
    },
    /// One run, with its steps
    Show { id: Uuid },
    /// Queue its failed and cancelled jobs again; the steps that succeeded are not repeated
    Resume { id: Uuid },
    /// Cancel its unfinished jobs
    Cancel { id: Uuid },
}

#[derive(clap::Subcommand)]
pub enum SchedulesCommand {
    /// Schedules, with their next and last slots
    List,
    /// Queue a run for each past slot of these days that has none, in every organization unless --org names one
    Backfill {
        name: String,
        #[arg(long, value_name = "DATE")]
        from: NaiveDate,
        #[arg(long, value_name = "DATE")]
        to: NaiveDate,
    },
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let Session { actor, output, .. } = session;
    let run = match command {
        Command::List { filter, all_orgs, limit } => {
            let actor = session.scoped(all_orgs).await?;
            return output.list(output.screenful(limit), async |page| runs::list(&actor, &filter, page).await).await;
        }
        Command::Show { id } => runs::get(actor, id).await?,
        Command::Resume { id } => runs::resume(actor, id).await?,
        Command::Cancel { id } => runs::cancel(actor, id).await?,
    };
    session.output.result(&run, || {
        format!(
            "Run {} of {}, for {}: {}\n\n{}",
            run.id,
            run.pipeline,
            run.organization,
            run.state,
            output::table(&run.steps)
        )
    })
}

pub async fn run_schedules(Session { actor, output, .. }: &Session, command: SchedulesCommand) -> Result<()> {
    match command {
        SchedulesCommand::List => output.table(&runs::schedules(actor).await?),
        SchedulesCommand::Backfill { name, from, to } => {
            let made = runs::backfill(actor, &name, [from, to]).await?;
            output.result(&made, || format!("Queued {} for the workers.", count(made.runs, "run")))
        }
    }
}

impl Tabular for RunView {
    const COLUMNS: &[&str] = &["id", "created", "organization", "pipeline", "state", "schedule", "slot"];
    const WHEN_EMPTY: &str = "No runs.";

    fn rows(&self) -> Vec<Vec<String>> {
        let (schedule, slot) = (or_blank(self.schedule.as_ref()), or_blank(self.slot.map(moment)));
        vec![row![self.id, moment(self.created_at), self.organization, self.pipeline, self.state, schedule, slot]]
    }
}

impl Tabular for StepView {
    const COLUMNS: &[&str] = &["step", "job", "needs", "state", ">ms"];
    const WHEN_EMPTY: &str = "";

    fn rows(&self) -> Vec<Vec<String>> {
        let took = self.started_at.zip(self.finished_at).map(|(start, end)| (end - start).num_milliseconds());
        vec![row![self.name, self.job, self.needs.join(","), self.state, or_blank(took)]]
    }
}

impl Tabular for ScheduleView {
    const COLUMNS: &[&str] = &["schedule", "pipeline", "cron", "time zone", "catch up", "next", "last", ">skipped"];
    const WHEN_EMPTY: &str = "No schedules.";

    fn rows(&self) -> Vec<Vec<String>> {
        let (next, last) = (or_blank(self.next_slot.map(moment)), or_blank(self.last_slot.map(moment)));
        vec![row![self.name, self.pipeline, self.cron, self.timezone, self.catch_up, next, last, self.overlaps_skipped]]
    }
}
