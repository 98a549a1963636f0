//! `anomalies` and `patterns`

use std::num::NonZeroUsize;

use anyhow::Result;
use chrono::NaiveDate;
use uuid::Uuid;

use super::{
    Session,
    attend::{Steps, attend},
    output::{self, Tabular, row},
};
use crate::{
    analysis::{
        self, Analyze,
        anomalies::{self, Anomaly, AnomalyFilter, AnomalyStatus},
        patterns::{self, Pattern, PatternStatus},
    },
    ledger::entries::Side,
    page::PageRequest,
    pipelines::{Pipeline, runs},
    queue::Origin,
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
async fn caught_up(session: &Session) -> Result<Origin> {
    let origin = session.origin().await?;
    if analysis::is_due(session.pool(), origin.organization).await? {
        attend(session, Some(origin.organization), Steps::Untold, async |tx| {
            Ok(vec![runs::start(tx, &Pipeline::of_one("analysis", &Analyze::default())?, &origin).await?])
        })
        .await?;
    }
    Ok(origin)
}

pub async fn anomalies(session: &Session, command: AnomaliesCommand) -> Result<()> {
    let origin = caught_up(session).await?;
    match command {
        AnomaliesCommand::List { filter, limit } => {
            let page = async |page: &_| anomalies::list(session.pool(), origin.organization, filter, page).await;
            session.output.list(session.output.screenful(limit), page).await
        }
        AnomaliesCommand::Mark { id, status } => {
            session.write(async |tx| anomalies::review(tx, &origin, id, status).await).await
        }
    }
}

pub async fn patterns(session: &Session, command: PatternsCommand) -> Result<()> {
    let (origin, pool) = (caught_up(session).await?, session.pool());
    match command {
        PatternsCommand::List { status } => {
            session.output.list(None, async |page| patterns::list(pool, origin.organization, status, page).await).await
        }
        PatternsCommand::Upcoming { from } => {
            session.output.table(&patterns::upcoming(pool, &session.organization().await?, from).await?)
        }
        PatternsCommand::Mark { id, status } => {
            session.write(async |tx| patterns::hold(tx, &origin, id, status).await).await
        }
    }
}

/// The newest anomalies that nobody has answered, and the active patterns.
pub async fn summary(session: &Session) -> Result<String> {
    let (organization, page) =
        (session.organization().await?.id, PageRequest { limit: Some(SHOWN_AFTER_A_RUN), cursor: None });
    let pending = AnomalyFilter { status: Some(AnomalyStatus::Pending), ..AnomalyFilter::default() };
    let anomalies = anomalies::list(session.pool(), organization, pending, &page).await?.items;
    let patterns = patterns::list(session.pool(), organization, Some(PatternStatus::Active), &page).await?.items;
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
