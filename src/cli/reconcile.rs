//! `ledger reconcile`, and the warnings after an import.

use std::collections::HashSet;

use anyhow::Result;

use super::{
    Session,
    output::{Tabular, count, or_blank, row, tell},
};
use crate::{
    feeds::{
        imports::ImportView,
        reconciliation::{Gap, Standing},
    },
    operations::{feeds, imports, ledger},
};

const MAX_WARNINGS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// One feed's account, in detail
    #[arg(long, conflicts_with_all = ["account", "month"])]
    feed: Option<String>,
    /// One account, in detail
    #[arg(long, conflicts_with = "month")]
    account: Option<String>,
    /// List which accounts are reconciled through this month, such as 2026-03; by default the last one
    #[arg(long)]
    month: Option<String>,
    /// List those of every organization
    #[arg(long)]
    all_orgs: bool,
}

pub async fn run(session: &Session, Args { feed, account, month, all_orgs }: &Args) -> Result<()> {
    let found = match (feed, account) {
        (Some(feed), _) => feeds::reconcile(&session.actor, feed).await?,
        (_, Some(account)) => ledger::reconcile_account(&session.actor, account).await?,
        _ => {
            let actor = session.scoped(*all_orgs).await?;
            return session
                .output
                .list(None, async |page| ledger::reconcile_month(&actor, month.as_deref(), page).await)
                .await;
        }
    };
    session.output.result(&found, || {
        let agreement =
            found.reconciled_through.map(|day| format!("{} agrees with the bank through {day}.", found.account));
        let lines: Vec<String> = agreement
            .into_iter()
            .chain(found.gaps.iter().map(|gap| gap.message.clone()))
            .chain(found.opening_is_estimate.then(|| estimate(&found.account)))
            .collect();
        if lines.is_empty() {
            format!("No source of {} has stated a balance yet.", found.account)
        } else {
            lines.join("\n")
        }
    })
}

pub async fn warn_after(session: &Session, imports: &[ImportView]) -> Result<()> {
    let after = imports::aftermath(&session.actor, imports).await?;
    warn(&after.gaps);
    for account in &after.estimated_openings {
        tell(&format!("warning: {}", estimate(account)));
    }
    if after.may_be_own_entries > 0 {
        let rows = count(after.may_be_own_entries, "row");
        tell(&format!("warning: {rows} may be what a person has entered already: habilitalo review list"));
    }
    if after.posted_after_closing > 0 {
        let movements = count(after.posted_after_closing, "movement");
        tell(&format!("warning: {movements} of a closed period went into the books on the first open day."));
    }
    Ok(())
}

fn estimate(account: &str) -> String {
    format!(
        "the opening balance of {account} is an estimate, since its files do not tell which movements were posted before \
         its oldest statement. Import a statement with balances from its first day, or enter the opening yourself."
    )
}

/// A gap between two of the files is told once.
pub fn warn<'a>(gaps: impl IntoIterator<Item = &'a Gap>) {
    let mut told = HashSet::new();
    for gap in gaps {
        if told.insert(&gap.message) && told.len() <= MAX_WARNINGS {
            tell(&format!("warning: {}", gap.message));
        }
    }
    if let more @ 1.. = told.len().saturating_sub(MAX_WARNINGS) {
        tell(&format!("warning: for {}, see `habilitalo ledger reconcile --account NAME`.", count(more, "more gap")));
    }
}

impl Tabular for Standing {
    const COLUMNS: &[&str] = &["organization", "account", "reconciled", "agrees through", "parts on"];
    const WHEN_EMPTY: &str = "No feed fills an account.";

    fn rows(&self) -> Vec<Vec<String>> {
        let reconciled = if self.reconciled { "yes" } else { "no" };
        vec![row![
            self.organization,
            self.account,
            reconciled,
            or_blank(self.reconciled_through),
            or_blank(self.parts_on)
        ]]
    }
}
