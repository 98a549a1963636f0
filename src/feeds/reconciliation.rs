//! Our balances beside those that the bank stated.

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::Serialize;
use sqlx::{FromRow, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Feed;
use crate::{money::Currency, problem::invalid};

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

pub async fn of_feed(db: impl PgExecutor<'_>, feed: &Feed) -> Result<Reconciliation> {
    let currency =
        feed.currency.ok_or_else(|| invalid("NO_CURRENCY", "the feed has no account of its own to reconcile"))?;
    // A day may have been stated twice, by a download cut in mid-day or made before a late row. One must agree.
    let balances = sqlx::query_as(
        "select distinct on (date) date, stated, ours from (
            select date, import_id, stated, sum(change) over (order by date) as ours from (
                select date, null::uuid as import_id, null as stated, posted as change from account_days
                where organization_id = $1 and account_id = $2
                union all select date, import_id, amount, 0 from stated_balances where account_id = $2) days) compared
         where stated is not null order by date, stated = ours desc, import_id desc",
    );
    let mut balances: Vec<Comparison> = balances.bind(feed.organization_id).bind(feed.account_id).fetch_all(db).await?;
    balances.iter_mut().for_each(|day| day.ours = currency.padded(day.ours));
    let agreeing = balances.iter().take_while(|day| day.stated == day.ours).count();
    Ok(Reconciliation {
        account: feed.account.clone(),
        account_id: feed.account_id,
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
