//! The bank's balances beside ours, day by day.

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::Serialize;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Account;

/// Both are at the end of the posting day, and signed from the holder's side.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Comparison {
    pub date: NaiveDate,
    pub stated: Decimal,
    pub ours: Decimal,
    /// The one that stated it.
    #[serde(skip)]
    pub(super) import: Uuid,
}

#[derive(Clone, Copy, FromRow)]
pub struct Stated {
    pub date: NaiveDate,
    pub amount: Decimal,
    /// Nil for a link's.
    pub import: Uuid,
}

/// A figure that several imports state comes once, as the newest's.
pub async fn stated(connection: &mut PgConnection, account: &Account) -> Result<Vec<Stated>> {
    let query = sqlx::query_as(
        "select distinct on (date, amount) date, amount, import_id as import from bank_balances
         where account_id = $1 order by date, amount, import_id desc",
    );
    Ok(query.bind(account.id).fetch_all(connection).await?)
}

/// What the books add to the account on each posting day, oldest first. A movement that a file dated by its purchase
/// counts on the day that a statement with balances gives it.
pub async fn ours_by_day(connection: &mut PgConnection, account: &Account) -> Result<Vec<(NaiveDate, Decimal)>> {
    let query = sqlx::query_as(
        "with moved as (
            select distinct on (same_as) coalesce(w.post_date, w.date) as posted, booked, m.amount
            from movements w, lateral (
                select coalesce(post_date, date) as booked, amount from movements
                where id = w.same_as and balance is null and entry_id is not null and voided_at is null and not dismissed offset 0) m
            where w.account_id = $2 and same_as is not null and balance is not null and not in_review and voided_at is null
              and coalesce(w.post_date, w.date) <> booked
            order by same_as, w.id)
         select date, sum(change) from (
            select date, posted as change from account_days where organization_id = $1 and account_id = $2
            union all select posted, amount from moved union all select booked, -amount from moved) days
         group by date order by date",
    );
    Ok(query.bind(account.organization).bind(account.id).fetch_all(connection).await?)
}

/// `stated` is sorted by date.
pub fn compare(stated: &[Stated], ours_by_day: &[(NaiveDate, Decimal)]) -> Vec<Comparison> {
    let (mut changes, mut ours) = (ours_by_day.iter().peekable(), Decimal::ZERO);
    let compare_day = |day: &[Stated]| {
        while let Some((_, change)) = changes.next_if(|(date, _)| *date <= day[0].date) {
            ours += change;
        }
        // A day may have been stated twice, by a download cut in mid-day or made before a late row. One must agree.
        let best = day.iter().max_by_key(|one| (one.amount == ours, one.import))?;
        Some(Comparison { date: best.date, stated: best.amount, ours, import: best.import })
    };
    stated.chunk_by(|one, other| one.date == other.date).filter_map(compare_day).collect()
}

/// The last day up to which all agree, and the first on which the two part.
pub fn agreement(balances: &[Comparison]) -> (Option<NaiveDate>, Option<NaiveDate>) {
    let agreeing = balances.iter().take_while(|day| day.stated == day.ours).count();
    (balances[..agreeing].last().map(|day| day.date), balances.get(agreeing).map(|day| day.date))
}
