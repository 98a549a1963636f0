//! `anomalies` and `patterns`

use std::num::NonZeroUsize;

use anyhow::Result;
use chrono::NaiveDate;
use uuid::Uuid;

use super::{
    Session,
    attend::{Steps, attend_here},
    output::{self, Tabular, row, tell},
};
use crate::{
    analysis::{
        Analyze,
        anomalies::{Anomaly, AnomalyFilter, AnomalyStatus},
        patterns::{Pattern, PatternStatus},
    },
    ledger::entries::Side,
    operations::{Actor, analysis},
    page::PageRequest,
};

const SHOWN_AFTER_A_RUN: u32 = 20;

#[derive(clap::Subcommand)]
pub enum AnomaliesCommand {
    /// Newest first
    List {
        #[command(flatten)]
        filter: AnomalyFilter,
        /// Show no more than this many
        #[arg(long)]
        limit: Option<NonZeroUsize>,
    },
    /// Acknowledge or resolve one, or mark it a false positive
    Mark { id: Uuid, status: AnomalyStatus },
}

#[derive(clap::Subcommand)]
pub enum PatternsCommand {
    /// Recurring payments; with --json, their occurrences too
    List {
        #[arg(long)]
        status: Option<PatternStatus>,
    },
    /// Those that are due in the next 30 days
    Upcoming {
        /// Today by default
        #[arg(long, value_name = "DATE")]
        from: Option<NaiveDate>,
    },
    /// Pause or end one, or make it active again
    Mark { id: Uuid, status: PatternStatus },
}

/// With no worker running, a void or a new setting is still waiting to be analyzed.
async fn caught_up(session: &Session) -> Result<()> {
    if session.app.has_unstored_edits {
        tell(
            "pipelines.yaml has been edited. The analysis takes new settings after `habilitalo migrate`, or the next import.",
        );
    }
    if analysis::is_due(&session.actor).await? {
        let pass =
            async |actor: &Actor| Ok(vec![analysis::run(&actor.having_seen(None), &Analyze::default()).await?.run_id]);
        attend_here(session, Steps::Untold, pass).await?;
    }
    Ok(())
}

pub async fn anomalies(session: &Session, command: AnomaliesCommand) -> Result<()> {
    let Session { actor, output, .. } = session;
    caught_up(session).await?;
    match command {
        AnomaliesCommand::List { filter, limit } => {
            output.list(output.screenful(limit), async |page| analysis::anomalies(actor, filter, page).await).await
        }
        AnomaliesCommand::Mark { id, status } => output.table_of_one(&analysis::mark_anomaly(actor, id, status).await?),
    }
}

pub async fn patterns(session: &Session, command: PatternsCommand) -> Result<()> {
    let Session { actor, output, .. } = session;
    caught_up(session).await?;
    match command {
        PatternsCommand::List { status } => {
            output.list(None, async |page| analysis::patterns(actor, status, page).await).await
        }
        PatternsCommand::Upcoming { from } => output.table(&analysis::upcoming(actor, from).await?),
        PatternsCommand::Mark { id, status } => output.table_of_one(&analysis::mark_pattern(actor, id, status).await?),
    }
}

/// The newest anomalies that nobody has answered, and the active patterns.
pub async fn summary(session: &Session) -> Result<String> {
    let page = PageRequest { limit: Some(SHOWN_AFTER_A_RUN), cursor: None };
    let pending = AnomalyFilter { status: Some(AnomalyStatus::Pending), ..AnomalyFilter::default() };
    let anomalies = analysis::anomalies(&session.actor, pending, &page).await?.items;
    let patterns = analysis::patterns(&session.actor, Some(PatternStatus::Active), &page).await?.items;
    let (anomalies, patterns) = (output::table(&anomalies), output::table(&patterns));
    Ok(format!(
        "Anomalies (`habilitalo anomalies list`)\n{anomalies}\n\nRecurring payments (`habilitalo patterns list`)\n{patterns}"
    ))
}

impl Tabular for Anomaly {
    const COLUMNS: &[&str] = &["id", "date", "severity", "status", "what"];
    const WHEN_EMPTY: &str = "No anomalies.";

    fn rows(&self) -> Vec<Vec<String>> {
        let Self { data, status, .. } = self;
        let sentences = data.description.split_inclusive(". ").map(|sentence| row!["", "", "", "", sentence]);
        [row![data.anomaly_id, data.date, data.severity, status, data.title]].into_iter().chain(sentences).collect()
    }
}

impl Tabular for Pattern {
    const COLUMNS: &[&str] = &["id", "frequency", ">amount", "currency", "next", ">paid", ">missed", "status", "name"];
    const WHEN_EMPTY: &str = "No recurring payments.";

    fn rows(&self) -> Vec<Vec<String>> {
        let one = &self.data;
        let amount = if one.r#type == Side::Debit { -one.expected_amount } else { one.expected_amount };
        vec![row![
            one.pattern_id,
            one.frequency,
            amount,
            one.currency,
            one.next_expected,
            one.occurrence_count,
            one.missed_count,
            one.status,
            one.name
        ]]
    }
}
