//! `ledger reconcile`, and the warning after an import that leaves a gap.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Session, output::tell};
use crate::{
    access::organizations,
    feeds::{
        self,
        imports::ImportView,
        reconciliation::{self, Gap, Reconciliation},
    },
};

pub async fn run(session: &Session, feed: &str) -> Result<()> {
    let found = reconciliation::of_feed(session.pool(), &session.feed(feed).await?).await?;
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
        imports.iter().map(|import| (&import.organization, &import.feed)).collect::<BTreeSet<_>>()
    {
        let organization = organizations::named(&mut *connection, organization).await?.id;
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
