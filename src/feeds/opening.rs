//! An account's opening entry: what it held before the oldest movement that we know.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use chrono::{Days, NaiveDate, TimeDelta};
use rust_decimal::Decimal;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{
    books::Books,
    known::{self, Loaded, Origin},
};
use crate::{
    connectors::manual,
    ledger::{BalancedLines, NewEntry, Voiding, accounts},
    matching::{
        Account, Dates, Known, MAX_WAIT_DAYS, State,
        opening::{self, Download, Opening, Sighting},
    },
    money::Currency,
};

const EQUITY_ACCOUNT: &str = "equity:opening-balances";
/// The downloads within so many days of the oldest statement tell what came before it.
const DAYS_BEFORE: Days = Days::new(60);
const DAYS_AFTER: Days = Days::new(120);

#[derive(Clone, Copy, PartialEq, FromRow)]
struct Figures {
    date: NaiveDate,
    amount: Decimal,
    is_estimate: bool,
}

#[derive(FromRow)]
struct Posted {
    entry_id: Uuid,
    #[sqlx(flatten)]
    figures: Figures,
    /// Another amount that a person is being asked about, or has declined.
    declined: Option<Decimal>,
}

#[derive(FromRow)]
struct Oldest {
    day: NaiveDate,
    opening: Decimal,
    /// Of the account's oldest movement.
    first_day: Option<NaiveDate>,
    /// No other source has to be counted: none begins as early, but for statements with this very opening.
    is_alone: bool,
}

/// Brings the opening entry in line with the sources, voiding the one before if it differs.
pub(super) async fn settle(connection: &mut PgConnection, books: &mut Books<'_>, account: Uuid) -> Result<()> {
    let (posted, wanted) = (posted(connection, account).await?, wanted(connection, account).await?);
    let is_declined =
        posted.as_ref().is_some_and(|posted| posted.declined == Some(wanted.map_or(Decimal::ZERO, |it| it.amount)));
    if is_declined || wanted == posted.as_ref().map(|posted| posted.figures) {
        return Ok(());
    }
    let currency = sqlx::query_scalar(
        "with gone as (delete from opening_balances where account_id = $1 returning entry_id),
         moot as (delete from reviews where entry_id in (table gone) and answer is null)
         select currency from accounts where id = $1",
    );
    let currency: Option<Currency> = currency.bind(account).fetch_one(&mut *connection).await?;
    let is_the_same_entry = |posted: &&Posted| {
        wanted.is_some_and(|it| (it.date, it.amount) == (posted.figures.date, posted.figures.amount))
    };
    let kept = posted.as_ref().filter(is_the_same_entry).map(|posted| posted.entry_id);
    if let Some(posted) = posted.filter(|_| kept.is_none()) {
        let voiding = Voiding { reason: "the account's sources now give another opening balance", user: None };
        books.journal.void(connection, &[posted.entry_id], voiding, &mut books.events).await?;
    }
    let Some((Figures { date, amount, is_estimate }, currency)) = wanted.zip(currency) else { return Ok(()) };
    let organization = books.origin.organization;
    let equity = accounts::open(connection, organization, &EQUITY_ACCOUNT.parse().map_err(anyhow::Error::msg)?).await?;
    let lines = BalancedLines::between(account, equity.id, currency.padded(amount), currency);
    let entry = NewEntry::of("opening_balance", date, "Opening balance", lines);
    sqlx::query("insert into opening_balances (account_id, organization_id, entry_id, date, amount, is_estimate) values ($1, $2, $3, $4, $5, $6)")
        .bind(account)
        .bind(organization)
        .bind(kept.unwrap_or(entry.id))
        .bind(date)
        .bind(amount)
        .bind(is_estimate)
        .execute(&mut *connection)
        .await?;
    if kept.is_some() { Ok(()) } else { books.journal.post(connection, &[entry], &mut books.events).await }
}

/// Whether a source that begins on this day could change an opening entry, or bring the first.
pub(super) async fn may_change(
    connection: &mut PgConnection,
    account: Uuid,
    first_day: Option<NaiveDate>,
) -> Result<bool> {
    let oldest = sqlx::query_scalar(
        "select coalesce(min(opening_day), (select min(opening_day) from link_accounts where account_id = $1)) from imports where account_id = $1",
    );
    let oldest: Option<NaiveDate> = oldest.bind(account).fetch_one(&mut *connection).await?;
    let Some(oldest) = oldest else { return Ok(false) };
    Ok(first_day <= Some(oldest + DAYS_AFTER) || posted(connection, account).await?.is_none())
}

/// Asks a person if the sources give another amount than the opening entry has. Answers whether it did.
pub(super) async fn ask_if_wrong(connection: &mut PgConnection, account: Uuid) -> Result<bool> {
    let Some(posted) = posted(connection, account).await?.filter(|posted| posted.declined.is_none()) else {
        return Ok(false);
    };
    let amount = wanted(connection, account).await?.map_or(Decimal::ZERO, |wanted| wanted.amount);
    let ask = sqlx::query(
        "insert into reviews (id, doubt_id, organization_id, movement_id, entry_id, amount, kind, reason)
         select $1, $1, organization_id, id, $3, $4, 'opening',
                'the statements give another opening balance than the books have'
         from movements where account_id = $2 and voided_at is null and same_as is null and $4 <> $5 order by date limit 1",
    );
    let ask = ask.bind(Uuid::now_v7()).bind(account).bind(posted.entry_id).bind(amount).bind(posted.figures.amount);
    Ok(ask.execute(connection).await?.rows_affected() > 0)
}

/// Of the opening entry, or zero.
pub(super) async fn amount(connection: &mut PgConnection, account: Uuid) -> Result<Decimal> {
    Ok(posted(connection, account).await?.map_or(Decimal::ZERO, |posted| posted.figures.amount))
}

async fn posted(connection: &mut PgConnection, account: Uuid) -> Result<Option<Posted>> {
    let posted = sqlx::query_as(
        "select *, (select max(amount) from reviews r where r.entry_id = o.entry_id and answer is distinct from 'different') as declined
         from opening_balances o where account_id = $1 and not exists (
            select from journal_entries e join journal_voids v on (v.organization_id, entry_number) = (e.organization_id, number)
            where e.id = entry_id)",
    );
    Ok(posted.bind(account).fetch_optional(connection).await?)
}

/// Dated the day before the first movement. `None` if it is zero, or if a person has opened the account.
async fn wanted(connection: &mut PgConnection, account: Uuid) -> Result<Option<Figures>> {
    let oldest = sqlx::query_as(
        "select opening_day as day, opening,
                (select min(date) from movements where account_id = $1 and voided_at is null and date < opening_day
                                                   and same_as is null and not dismissed) as first_day,
                not exists (select from imports other where account_id = $1 and connector = 'csv-v1' and undone_at is null
                            and first_day <= i.opening_day and (opening_day, opening) is distinct from (i.opening_day, i.opening))
                and not exists (select from movements where account_id = $1 and voided_at is null and date <= i.opening_day
                                and (select connector from imports where id = import_id) <> 'csv-v1') as is_alone
         from imports i where account_id = $1 and opening_day is not null order by opening_day, id desc limit 1",
    );
    let oldest: Option<Oldest> = oldest.bind(account).fetch_optional(&mut *connection).await?;
    let oldest = if oldest.is_some() { oldest } else { of_link(connection, account).await? };
    let Some(oldest) = oldest else { return Ok(None) };
    let Opening { amount, is_estimate } = match oldest.is_alone {
        true => Opening { amount: oldest.opening, is_estimate: false },
        false => count_back(connection, account, &oldest).await?,
    };
    let first_day = oldest.first_day.unwrap_or(oldest.day);
    let is_opened = sqlx::query_scalar(
        "select exists (
            select from accounts a join journal_entries e on e.organization_id = a.organization_id and source_type = 'manual' and source_ref is null,
                 lateral (select * from journal_lines where (organization_id, entry_number) = (a.organization_id, number) offset 0) l
            where a.id = $1 and l.account_id = $1 and e.post_date <= $2 + $4
              and not exists (select from journal_voids v where (v.organization_id, v.entry_number) = (a.organization_id, number))
              and not exists (select from clearings c where (c.entry_id, c.position) = (e.id, l.position))
              and (e.post_date <= $2)::int + (l.amount = $3)::int + exists (
                    select from journal_lines other where (other.organization_id, other.entry_number) = (a.organization_id, number)
                    and (select class from accounts where id = other.account_id) = 'equity')::int >= 2)",
    );
    // Two of three signs make an entry the opening: it comes first, it has the bank's amount, and it is against equity.
    let is_opened: bool =
        is_opened.bind(account).bind(oldest.day).bind(amount).bind(MAX_WAIT_DAYS).fetch_one(connection).await?;
    Ok((!is_opened && !amount.is_zero()).then(|| Figures { date: first_day - Days::new(1), amount, is_estimate }))
}

/// With no statement: from the balance that a link began with, through what was posted before its history. As beside a
/// statement, a recent entry by hand is left in sight. What the link lists late is new to its balance too, whatever its date.
async fn of_link(connection: &mut PgConnection, account: Uuid) -> Result<Option<Oldest>> {
    let oldest = sqlx::query_as(
        "select opening_day as day, opening - coalesce(earlier, 0) as opening, first_day, true as is_alone from link_accounts l, lateral (
            select min(date) as first_day, sum(amount) filter (where coalesce(named.post_date, m.post_date, date) < opening_day
                       and (date < opening_day - $2 or (select connector from imports where id = import_id) <> $3)) as earlier
            from movements m, lateral (select max(post_date) as post_date from source_ids where movement_id = m.id) named
            where account_id = $1 and date < opening_day and voided_at is null and same_as is null and not dismissed
              and not (select feed_id = l.feed_id and options -> 'backfill' is distinct from 'true' from imports where id = import_id)) before
         where l.account_id = $1 and opening is not null order by opening_day limit 1",
    );
    Ok(oldest.bind(account).bind(MAX_WAIT_DAYS).bind(manual::ID).fetch_optional(connection).await?)
}

/// From the oldest statement, through the movements that other sources have before it.
async fn count_back(connection: &mut PgConnection, account: Uuid, oldest: &Oldest) -> Result<Opening> {
    let (from, to) = (oldest.day - DAYS_BEFORE, oldest.day + DAYS_AFTER);
    let loaded =
        known::load(connection, account, &from.iter_days().take_while(|day| *day <= to).collect::<Vec<_>>()).await?;
    let known = loaded.account(None);
    let dismissed = sqlx::query_scalar(
        "select id from movements where account_id = $1 and date between $2 and $3 and voided_at is null and dismissed",
    );
    let dismissed: Vec<Uuid> = dismissed.bind(account).bind(from).bind(to).fetch_all(&mut *connection).await?;
    let counts = |row: &&Known<'_>| row.state != State::Withdrawn && !dismissed.contains(&row.movement);
    let rows: Vec<&Known<'_>> = known.rows.iter().filter(counts).collect();

    let downloads = downloads(connection, &loaded, &known, &rows).await?;
    let mut seen: HashSet<Uuid> = downloads.iter().flat_map(|it| &it.rows).map(|row| row.movement).collect();
    let mut opening = opening::of(downloads).unwrap_or(Opening { amount: oldest.opening, is_estimate: false });
    let older = sqlx::query_scalar(
        "select coalesce(sum(amount), 0) from movements where account_id = $1 and date < $2 and voided_at is null
           and same_as is null and not dismissed and (id in (select unnest($3::uuid[]))) is false",
    );
    let loaded_ids: Vec<Uuid> = rows.iter().map(|row| as_booked(row)).collect();
    let older = older.bind(account).bind(from).bind(loaded_ids).persistent(false);
    opening.amount -= older.fetch_one(connection).await.map(|sum: Decimal| sum)?;

    // A recent entry by hand may be a payment that the bank has yet to show, or a mistake. It is left in sight,
    // unless such entries are what opens the account.
    let mut recent = Decimal::ZERO;
    for row in rows
        .iter()
        .filter(|it| !matches!(it.state, State::Open { .. }) && it.row.posted.unwrap_or(it.row.date) < oldest.day)
    {
        let layout = &known.sources[row.source].layout;
        if layout.dates == Dates::Loose && seen.insert(row.movement) {
            match layout.name == manual::ID && oldest.day - row.row.date <= TimeDelta::days(MAX_WAIT_DAYS.into()) {
                true => recent += row.row.amount,
                false => opening.amount -= row.row.amount,
            }
        }
    }
    Ok(if recent == opening.amount { Opening { amount: Decimal::ZERO, ..opening } } else { opening })
}

/// A row in review counts as its candidate, since only that is in the books.
fn as_booked(row: &Known<'_>) -> Uuid {
    if let State::Open { candidate } = row.state { candidate } else { row.movement }
}

async fn downloads(
    connection: &mut PgConnection,
    loaded: &Loaded,
    known: &Account<'_>,
    rows: &[&Known<'_>],
) -> Result<Vec<Download>> {
    let sighting = |row: &Known<'_>| Sighting::of(as_booked(row), &row.row);
    let in_layout: HashMap<(&str, Uuid), Sighting> = rows
        .iter()
        .map(|row| ((known.sources[row.source].layout.name.as_str(), row.movement), sighting(row)))
        .collect();
    let mut downloads = Vec::new();
    for (index, (origin, source)) in
        loaded.origins.iter().zip(&known.sources).enumerate().filter(|(_, it)| it.1.layout.dates != Dates::Loose)
    {
        let (stated, rows): (Option<(NaiveDate, Decimal)>, Vec<Sighting>) = match origin {
            Origin::Named { .. } => {
                (None, rows.iter().filter(|row| row.source == index).map(|row| sighting(row)).collect())
            }
            Origin::Import(id) => {
                let shown = sqlx::query_as(
                    "select opening_day, opening, array(select movement_id from source_rows where import_id = $1 and movement_id is not null order by position)
                     from imports where id = $1 and undone_at is null",
                );
                let shown: Option<(Option<NaiveDate>, Option<Decimal>, Vec<Uuid>)> =
                    shown.bind(id).fetch_optional(&mut *connection).await?;
                let Some((day, opening, movements)) = shown else { continue };
                let rows = movements
                    .into_iter()
                    .filter_map(|movement| in_layout.get(&(source.layout.name.as_str(), movement)));
                (day.zip(opening), rows.copied().collect())
            }
        };
        let Some(first_day) = stated.map(|(day, _)| day).or(rows.iter().map(|row| row.date).min()) else { continue };
        downloads.push(Download {
            dates: source.layout.dates,
            opening: stated.map(|(_, amount)| amount),
            first_day,
            rows,
        });
    }
    Ok(downloads)
}
