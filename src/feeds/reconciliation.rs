//! Our balances beside those that the bank stated.

use anyhow::Result;
use chrono::{Datelike, Months, NaiveDate, Utc};
use rust_decimal::Decimal;
use serde::Serialize;
use sqlx::{FromRow, PgExecutor, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Feed;
use crate::{
    access::OrganizationId,
    ledger::accounts,
    money::Currency,
    page::{Page, PageRequest},
    problem::invalid,
};

/// Both are at the end of the posting day, and signed from the holder's side.
#[derive(Clone, Debug, Serialize, FromRow, ToSchema)]
pub struct Comparison {
    pub date: NaiveDate,
    pub stated: Decimal,
    pub ours: Decimal,
}

/// A stretch in which the bank's balance moved by more or less than our movements.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct Gap {
    /// The stated balance before it. Null if the very first one disagrees.
    pub after: Option<NaiveDate>,
    pub by: NaiveDate,
    /// The sum of the movements that we lack.
    pub missing: Decimal,
}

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
    pool: &PgPool,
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
        let Reconciliation { account, account_id, reconciled_through, parts_on, .. } =
            compare(pool, owner, id, name, currency).await?;
        standings.push(Standing {
            organization,
            account,
            account_id,
            reconciled: reconciled_through >= Some(last_day),
            reconciled_through,
            parts_on,
        });
    }
    let mut page = request.page(standings, |standing| standing.account_id);
    page.items.sort_by(|a, b| (&a.organization, &a.account).cmp(&(&b.organization, &b.account)));
    Ok(page)
}

pub async fn of_feed(db: impl PgExecutor<'_>, feed: &Feed) -> Result<Reconciliation> {
    compare(db, feed.organization_id, feed.account_id, feed.account.clone(), feed.currency).await
}

pub async fn of_account(pool: &PgPool, organization: OrganizationId, name: &str) -> Result<Reconciliation> {
    let account = accounts::named(pool, organization, name).await?;
    compare(pool, organization, account.id, account.name, account.currency).await
}

async fn compare(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    account_id: Uuid,
    account: String,
    currency: Option<Currency>,
) -> Result<Reconciliation> {
    let currency = currency
        .ok_or_else(|| invalid("NOT_RECONCILABLE", format!("no statement fills {account}; name a bank's account")))?;
    // A day may have been stated twice, by a download cut in mid-day or made before a late row. One must agree.
    let balances = sqlx::query_as(
        "select distinct on (date) date, stated, ours from (
            select date, import_id, stated, sum(change) over (order by date) as ours from (
                select date, null::uuid as import_id, null as stated, posted as change from account_days
                where organization_id = $1 and account_id = $2
                union all select date, import_id, amount, 0 from stated_balances where account_id = $2) days) compared
         where stated is not null order by date, stated = ours desc, import_id desc",
    );
    let mut balances: Vec<Comparison> = balances.bind(organization).bind(account_id).fetch_all(db).await?;
    balances.iter_mut().for_each(|day| day.ours = currency.padded(day.ours));
    let agreeing = balances.iter().take_while(|day| day.stated == day.ours).count();
    Ok(Reconciliation {
        account,
        account_id,
        currency,
        reconciled_through: balances[..agreeing].last().map(|day| day.date),
        parts_on: balances.get(agreeing).map(|day| day.date),
        gaps: gaps(&balances),
        balances,
    })
}

fn gaps(balances: &[Comparison]) -> Vec<Gap> {
    let mut before = (None, Decimal::ZERO);
    let gap = |day: &Comparison| {
        let (after, difference) = std::mem::replace(&mut before, (Some(day.date), day.stated - day.ours));
        (before.1 != difference).then(|| Gap { after, by: day.date, missing: before.1 - difference })
    };
    balances.iter().filter_map(gap).collect()
}
