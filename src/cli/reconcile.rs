//! `ledger reconcile`, and the warning after an import that leaves a gap.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{
    Session,
    output::{Tabular, or_blank, row, tell},
};
use crate::feeds::{
    self,
    imports::ImportView,
    reconciliation::{self, Gap, Reconciliation, Standing},
};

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
    let pool = session.pool();
    let found = match (feed, account) {
        (Some(feed), _) => reconciliation::of_feed(pool, &session.feed(feed).await?).await?,
        (_, Some(account)) => reconciliation::of_account(pool, session.organization().await?.id, account).await?,
        _ => {
            let scope = session.scope(*all_orgs).await?;
            return session
                .output
                .list(None, async |page| reconciliation::through_month(pool, scope, month.as_deref(), page).await)
                .await;
        }
    };
    session.output.result(&found, || {
        let agreement =
            found.reconciled_through.map(|day| format!("{} agrees with the bank through {day}.", found.account));
        let lines: Vec<String> =
            agreement.into_iter().chain(found.gaps.iter().map(|gap| describe(&found, gap))).collect();
        if lines.is_empty() {
            format!("No source of {} has stated a balance yet.", found.account)
        } else {
            lines.join("\n")
        }
    })
}

pub async fn warn_of_gaps(session: &Session, imports: &[ImportView]) -> Result<()> {
    let mut connection = session.pool().acquire().await?;
    for (organization, feed) in
        imports.iter().map(|import| (import.organization_id, &import.feed)).collect::<BTreeSet<_>>()
    {
        let feed = feeds::named(&mut connection, organization, feed).await?;
        if feed.remote || feed.currency.is_none() {
            continue;
        }
        let found = reconciliation::of_feed(&mut *connection, &feed).await?;
        if let Some((first, others)) = found.gaps.split_first() {
            let more = format!(" For {} more, see `habilitalo ledger reconcile --feed {}`.", others.len(), feed.name);
            tell(&format!("warning: {}{}", describe(&found, first), if others.is_empty() { "" } else { &more }));
        }
    }
    Ok(())
}

fn describe(Reconciliation { account, currency, .. }: &Reconciliation, Gap { after, by, missing }: &Gap) -> String {
    let when = after.map_or_else(|| format!("on {by}"), |after| format!("between {after} and {by}"));
    format!("{account} parts from the bank's balance {when}, by {missing} {currency}: a period may be missing.")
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
