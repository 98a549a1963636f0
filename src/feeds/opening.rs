//! An account's opening balance: what it held before the oldest movement that we know.

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::PgConnection;
use uuid::Uuid;

use super::Feed;
use crate::{
    events::Publication,
    ledger::{BalancedLines, Journal, NewEntry, Voiding, accounts},
};

const EQUITY_ACCOUNT: &str = "equity:opening-balances";

/// Brings the opening entry in line with the oldest statement, voiding the one before if it differs.
pub async fn settle(
    connection: &mut PgConnection,
    journal: &mut Journal,
    feed: &Feed,
    events: &mut Publication,
) -> Result<()> {
    let wanted = wanted(connection, feed.account_id).await?.filter(|(_, amount)| !amount.is_zero());
    let booked = sqlx::query_as("select entry_id, date, amount from opening_balances o where account_id = $1 and not exists (
            select from journal_entries e join journal_voids v on (v.organization_id, entry_number) = (e.organization_id, number)
            where e.id = entry_id)");
    let booked: Option<(Uuid, NaiveDate, Decimal)> =
        booked.bind(feed.account_id).fetch_optional(&mut *connection).await?;
    if wanted == booked.map(|(_, date, amount)| (date, amount)) {
        return Ok(());
    }
    if let Some((entry, ..)) = booked {
        let voiding = Voiding { reason: "the account's oldest statement is now another", user: None };
        journal.void(connection, &[entry], voiding, events).await?;
        sqlx::query("delete from opening_balances where account_id = $1")
            .bind(feed.account_id)
            .execute(&mut *connection)
            .await?;
    }
    let Some(((date, amount), currency)) = wanted.zip(feed.currency) else { return Ok(()) };
    let equity =
        accounts::open(connection, feed.organization_id, &EQUITY_ACCOUNT.parse().map_err(anyhow::Error::msg)?).await?;
    let lines = BalancedLines::between(feed.account_id, equity.id, currency.padded(amount), currency);
    let entry = NewEntry::of("opening_balance", date, "Opening balance", lines);
    let remember = sqlx::query(
        "insert into opening_balances values ($1, $2, $3, $4, $5)
         on conflict (account_id) do update set (entry_id, date, amount) = ($3, $4, $5)",
    );
    remember
        .bind(feed.account_id)
        .bind(feed.organization_id)
        .bind(entry.id)
        .bind(date)
        .bind(amount)
        .execute(&mut *connection)
        .await?;
    journal.post(connection, &[entry], events).await
}

/// Dated the day before the first movement. Older rows from sources that state no balance are already in the
/// statement's opening figure, so they come off it.
async fn wanted(connection: &mut PgConnection, account: Uuid) -> Result<Option<(NaiveDate, Decimal)>> {
    let statement = "
        with oldest as (
            select opening_day as day, opening from imports i
            where account_id = $1 and opening_day = (select min(opening_day) from imports where account_id = $1)
            -- Of two that begin on one day, not the one that takes up where the other's rows left off.
            order by exists (select from movements where account_id = $1 and date = opening_day and voided_at is null
                             and balance = i.opening and import_id <> i.id), id desc
            limit 1),
        older as (
            select min(date) as first_day, sum(amount) filter (
                where coalesce(post_date, date) < day and (select opening is null from imports where id = import_id)) as total
            from oldest, movements where account_id = $1 and date < day and voided_at is null and same_as is null and not dismissed)
        select least(day, first_day) - 1, opening - coalesce(total, 0) from oldest, older";
    Ok(sqlx::query_as(statement).bind(account).fetch_optional(connection).await?)
}
