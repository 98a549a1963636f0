//! `ledger`

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use serde_json::json;

use super::{
    FAILED, Session,
    attend::finish_interrupted,
    output::{Tabular, or_blank, row},
    reconcile,
};
use crate::{
    feeds,
    ledger::{
        balances::{self, Balance},
        entries::{self, Entry, EntryFilter, Side},
        verify::Finding,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Each account's balance, per currency
    Balances {
        /// Count only entries dated up to this day
        #[arg(long, value_name = "DATE")]
        as_of: Option<NaiveDate>,
    },
    /// Journal entries with their lines, by number
    Entries {
        #[command(flatten)]
        filter: EntryFilter,
        /// Show no more than this many
        #[arg(long)]
        limit: Option<NonZeroUsize>,
    },
    /// Compare a feed's account with the balances that the bank stated
    Reconcile {
        #[arg(long)]
        feed: String,
    },
    /// Check every invariant from scratch; exits 1 if one is broken
    Verify,
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let (pool, organization) = (session.pool(), session.organization().await?.id);
    finish_interrupted(session).await?;
    match command {
        Command::Balances { as_of } => session.output.table(&balances::list(pool, organization, as_of).await?),
        Command::Entries { filter, limit } => {
            let page = async |page: &_| entries::list(pool, organization, &filter, page).await;
            session.output.list(limit.map(NonZeroUsize::get), page).await
        }
        Command::Reconcile { feed } => reconcile::run(session, &feed).await,
        Command::Verify => {
            let findings = feeds::verify::verify(pool, organization).await?;
            let ok = findings.iter().all(|finding| finding.violations == 0);
            let lines = || findings.iter().map(describe).collect::<Vec<_>>().join("\n");
            session.output.result(&json!({ "ok": ok, "invariants": findings }), lines)?;
            ensure!(ok, FAILED);
            Ok(())
        }
    }
}

fn describe(Finding { invariant, violations, examples }: &Finding) -> String {
    match violations {
        0 => format!("ok      {invariant}"),
        _ => format!("BROKEN  {invariant} ({violations})\n          {}", examples.join("\n          ")),
    }
}

impl Tabular for Balance {
    const COLUMNS: &[&str] = &["account", ">debits", ">credits", ">balance", "currency"];
    const WHEN_EMPTY: &str = "The ledger is empty.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.account_name, self.total_debits, self.total_credits, self.balance, self.currency]]
    }
}

impl Tabular for Entry {
    const COLUMNS: &[&str] = &[">entry", "date", "account", ">debit", ">credit", "currency", "description"];
    const WHEN_EMPTY: &str = "No entries.";

    fn rows(&self) -> Vec<Vec<String>> {
        let rows = self.lines.iter().enumerate().map(|(index, line)| {
            let once = |value: &dyn ToString| if index == 0 { value.to_string() } else { String::new() };
            let on = |side| or_blank((line.entry_type == side).then_some(line.amount));
            let (number, date, description) =
                (once(&self.entry_number), once(&self.transaction_date), once(&self.description));
            row![number, date, line.account_name, on(Side::Debit), on(Side::Credit), line.currency, description]
        });
        rows.collect()
    }
}
