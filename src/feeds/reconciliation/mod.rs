//! Our balances beside those that the bank stated, and the gaps between them.
//!
//! `coverage` knows which days each source covers, and `balances` compares day by day. Where they show a difference,
//! `rows` fetches what is in those days, and `causes` says why. `account` runs them in that order.

mod account;
mod balances;
mod causes;
mod coverage;
mod draft;
mod gap;
mod rows;

use anyhow::Result;
use chrono::{Datelike, Months, NaiveDate, Utc};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use self::account::Account;
pub(super) use self::draft::Draft;
pub use self::{
    balances::Comparison,
    gap::{Gap, GapCause, GapRow, RowKind},
};
use super::Feed;
use crate::{
    access::OrganizationId,
    db::{self, Pool},
    ledger::accounts,
    money::Currency,
    page::{Page, PageRequest},
    problem::invalid,
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reconciliation {
    pub account: String,
    pub account_id: Uuid,
    #[schema(value_type = String)]
    pub currency: Currency,
    /// The last stated balance up to which all agree.
    pub reconciled_through: Option<NaiveDate>,
    /// The first day on which the two part.
    pub parts_on: Option<NaiveDate>,
    /// Files that are dated by purchase leave open which movements came before the oldest statement.
    pub opening_is_estimate: bool,
    pub gaps: Vec<Gap>,
    pub balances: Vec<Comparison>,
}

/// Whether an account is reconciled through a month.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub organization: String,
    pub account: String,
    #[serde(skip)]
    account_id: Uuid,
    /// The two agree on every stated balance up to one on or after the month's last day.
    pub reconciled: bool,
    pub reconciled_through: Option<NaiveDate>,
    pub parts_on: Option<NaiveDate>,
}

/// Every account that a feed fills, in one organization or in all. `month` is like `2026-03`, and by default the last that has ended.
pub async fn through_month(
    pool: &Pool,
    organization: Option<OrganizationId>,
    month: Option<&str>,
    request: &PageRequest,
) -> Result<Page<Standing>> {
    let after = |month: &str| format!("{month}-01").parse::<NaiveDate>().ok()?.checked_add_months(Months::new(1));
    let last_day = month.map_or(Utc::now().date_naive().with_day(1), after).and_then(|next| next.pred_opt());
    let last_day = last_day.ok_or_else(|| invalid("INVALID_MONTH", "write the month like 2026-03"))?;
    let filled = sqlx::query_as(
        "select o.id, o.name, a.id, a.name, a.currency from accounts a join organizations o on o.id = organization_id
         where o.id = coalesce($1, o.id) and a.currency is not null and a.id > $2
           and a.id in (select account_id from filled_accounts)
         order by a.id limit $3",
    );
    let filled = filled.bind(organization).bind(request.after::<Uuid>()?.unwrap_or_default()).bind(request.rows()?);
    let mut standings = Vec::new();
    for (owner, organization, id, name, currency) in filled.fetch_all(pool).await? {
        let account = Account { organization: owner, id, name, currency };
        let (_, balances) = account.compare(&mut *pool.acquire().await?).await?;
        let (reconciled_through, parts_on) = balances::agreement(&balances);
        standings.push(Standing {
            organization,
            account: account.name,
            account_id: id,
            reconciled: reconciled_through >= Some(last_day),
            reconciled_through,
            parts_on,
        });
    }
    let mut page = request.page(standings, |standing| standing.account_id);
    page.items.sort_by(|a, b| (&a.organization, &a.account).cmp(&(&b.organization, &b.account)));
    Ok(page)
}

pub async fn of_feed(pool: &Pool, feed: &Feed) -> Result<Reconciliation> {
    reconcile(pool, feed.organization_id, feed.account_id, feed.account.clone(), feed.currency).await
}

pub async fn of_account(pool: &Pool, organization: OrganizationId, name: &str) -> Result<Reconciliation> {
    let account = accounts::named(pool, organization, name).await?;
    reconcile(pool, organization, account.id, account.name, account.currency).await
}

async fn reconcile(
    pool: &Pool,
    organization: OrganizationId,
    id: Uuid,
    name: String,
    currency: Option<Currency>,
) -> Result<Reconciliation> {
    let currency = currency
        .ok_or_else(|| invalid("NOT_RECONCILABLE", format!("no statement fills {name}; name a bank's account")))?;
    let account = Account { organization, id, name, currency };
    let mut tx = db::begin_snapshot(pool).await?;
    let (coverage, balances) = account.compare(&mut tx).await?;
    let gaps = account.gaps(&mut tx, &coverage, &balances, None, &[]).await?;
    let (reconciled_through, parts_on) = balances::agreement(&balances);
    let estimated =
        sqlx::query_scalar("select exists (select from opening_balances where account_id = $1 and is_estimate)");
    let opening_is_estimate = estimated.bind(id).fetch_one(&mut *tx).await?;
    Ok(Reconciliation {
        account: account.name,
        account_id: id,
        currency,
        reconciled_through,
        parts_on,
        opening_is_estimate,
        gaps,
        balances,
    })
}

/// The gaps that these imports make or border.
pub(super) async fn of_imports(pool: &Pool, imports: &[Uuid]) -> Result<Vec<Gap>> {
    let mut gaps = Vec::new();
    for (account, days) in Account::reached_by(pool, imports).await? {
        let mut tx = db::begin_snapshot(pool).await?;
        let (coverage, balances) = account.compare(&mut tx).await?;
        gaps.extend(account.gaps(&mut tx, &coverage, &balances, Some(&days), &[]).await?);
    }
    gaps.retain(|gap| gap.cause != GapCause::OtherDay);
    Ok(gaps)
}

/// For each of these files, the missing periods that it would border once they are all imported.
pub(super) async fn of_drafts(pool: &Pool, feed: &Feed, drafts: &[Draft]) -> Result<Vec<Vec<Gap>>> {
    let days: Vec<_> = drafts.iter().filter_map(Draft::days).collect();
    let mut gaps = Vec::new();
    if let Some(currency) = feed.currency.filter(|_| !days.is_empty()) {
        let account =
            Account { organization: feed.organization_id, id: feed.account_id, name: feed.account.clone(), currency };
        let mut tx = db::begin_snapshot(pool).await?;
        let (coverage, _) = account.sources(&mut tx, drafts).await?;
        gaps = account.gaps(&mut tx, &coverage, &[], Some(&days), drafts).await?;
        gaps.retain(|gap| gap.cause == GapCause::MissingPeriod);
    }
    let bordered = |draft: &Draft| {
        gaps.iter().filter(|gap| draft.days().is_some_and(|days| gap.between().touches(days))).cloned().collect()
    };
    Ok(drafts.iter().map(bordered).collect())
}
