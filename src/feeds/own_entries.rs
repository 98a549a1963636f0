//! A person's own entry on a feed's account, and the bank's row of the same payment.
//!
//! Both stay as they were written. A clearing entry moves the person's line to the transit account, and the movement's
//! other line goes there too. So the payment counts once, with the person's accounts and date, and the bank's account
//! follows the bank.

use std::collections::HashSet;

use anyhow::Result;
use chrono::{NaiveDate, TimeDelta};
use rust_decimal::Decimal;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{
    booking::Unposted,
    books::Books,
    categories::{Booked, CategorySource, Choice},
    days, opening,
    review::{
        ReviewKind,
        raise::{Candidate, Doubt, NewReviews},
    },
    transfers,
    wordings::Said,
};
use crate::{
    db::{OrderedIds, column},
    ledger::{
        BalancedLines, NewEntry, Voiding,
        entries::{Entry, Status},
        manual::{self, EntryRequest},
    },
    matching::{self, Account, Arrival, Dates, Known, Layout, MAX_WAIT_DAYS, Row, Source, State},
    money::Currency,
    problem::conflict,
    queue::Origin,
};

pub const SOURCE_TYPE: &str = "clearing";
const MAY_BE: &str = "a person's own entry has this amount on a near day. Until you say, the two count once";
const MAY_HAVE_BEEN: &str = "a person's own entry has this amount on a near day, and the books count both";

#[derive(FromRow)]
struct OwnLine {
    entry_id: Uuid,
    number: i64,
    position: i16,
    account_id: Uuid,
    date: NaiveDate,
    post_date: NaiveDate,
    amount: Decimal,
    currency: Currency,
    description: String,
    counterparty: Option<String>,
}

#[derive(FromRow)]
struct Posted {
    id: Uuid,
    #[sqlx(flatten)]
    said: Said,
}

/// Which of an account's lines to load.
#[derive(Clone, Copy)]
enum Lines {
    Between(NaiveDate, NaiveDate),
    Of(Uuid),
}

/// For movements of one account that were just posted.
pub(super) async fn seek(connection: &mut PgConnection, books: &mut Books<'_>, movements: &[Unposted]) -> Result<()> {
    let dates = || movements.iter().map(|movement| movement.date);
    let Some((first, last)) = dates().min().zip(dates().max()) else { return Ok(()) };
    let wait = TimeDelta::days(MAX_WAIT_DAYS.into());
    let mut lines =
        uncleared(connection, books, movements[0].account_id, Lines::Between(first - wait, last + wait)).await?;
    if !lines.is_empty() {
        let amounts: HashSet<Decimal> = movements.iter().map(|movement| movement.amount).collect();
        lines.retain(|line| amounts.contains(&line.amount));
    }
    if lines.is_empty() {
        return Ok(());
    }
    clear_what_matches(connection, books, &lines).await?;
    // An entry that seemed to open the account may have turned out to be a movement.
    opening::settle(connection, books, movements[0].account_id).await
}

/// A person's entry, and whether a movement is or may be the same payment.
#[derive(serde::Serialize)]
#[serde(transparent)]
pub struct Entered {
    pub entry: Entry,
    #[serde(skip)]
    pub has_met: bool,
}

pub async fn create(connection: &mut PgConnection, origin: &Origin, request: EntryRequest) -> Result<Entered> {
    let entry = manual::create(connection, origin, request).await?;
    take_in(connection, origin, entry).await
}

pub async fn post_draft(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Entered> {
    let entry = manual::post_draft(connection, origin, id).await?;
    take_in(connection, origin, entry).await
}

/// A draft waits until it is posted.
async fn take_in(connection: &mut PgConnection, origin: &Origin, entry: Entry) -> Result<Entered> {
    let mut accounts = transfers::own_accounts(&mut *connection, origin.organization).await?;
    accounts
        .retain(|account| entry.status == Status::Posted && entry.lines.iter().any(|line| line.account_id == *account));
    for account in accounts {
        let mut books = Books::lock(connection, origin).await?;
        let lines = uncleared(connection, &books, account, Lines::Of(entry.id)).await?;
        clear_what_matches(connection, &mut books, &lines).await?;
        opening::settle(connection, &mut books, account).await?;
        books.publish(connection).await?;
    }
    let has_met = sqlx::query_scalar("select exists (select from clearings where entry_id = $1)");
    Ok(Entered { has_met: has_met.bind(entry.id).fetch_one(connection).await?, entry })
}

/// Asks about every entry that may double a movement, and changes nothing. Answers how many.
pub(super) async fn ask_about_all(connection: &mut PgConnection, books: &Books<'_>, account: Uuid) -> Result<usize> {
    let (first, last) = days::ever().into_inner();
    let lines = uncleared(connection, books, account, Lines::Between(first, last)).await?;
    let (mut reviews, mut ids) = (NewReviews::of(books.origin.organization), OrderedIds::new());
    let (pairs, doubt) = (matches(connection, &lines).await?, Doubt::new(ReviewKind::OwnEntry, MAY_HAVE_BEEN));
    pairs
        .iter()
        .for_each(|&(line, movement, _)| reviews.add(ids.next_id(), movement, Candidate::Entry(line.entry_id), doubt));
    reviews.send(connection).await.map(|()| pairs.len())
}

pub(super) async fn confirm(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    movement: Uuid,
    entry: Uuid,
) -> Result<()> {
    let Some(Booked { movement, .. }) = Booked::load(connection, &[movement]).await?.pop() else { return Ok(()) };
    if entry_of(connection, movement.id).await?.is_some() {
        return Ok(());
    }
    let lines = uncleared(connection, books, movement.account_id, Lines::Of(entry)).await?;
    let line = lines.iter().find(|line| line.amount == movement.amount);
    clear(connection, books, &Vec::from_iter(line.map(|line| (line, movement.id)))).await
}

/// The two are different payments, so the entry may be another movement's.
pub(super) async fn part(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    movement: Uuid,
    entry: Uuid,
) -> Result<()> {
    let parted = end(connection, books, &[movement], "the two are different payments").await?;
    release(connection, books, &parted).await?;
    let account = sqlx::query_scalar("select account_id from movements where id = $1").bind(movement);
    let account = account.fetch_one(&mut *connection).await?;
    let lines = uncleared(connection, books, account, Lines::Of(entry)).await?;
    clear_what_matches(connection, books, &lines).await
}

/// For a person's entry, or a clearing entry, that is being voided.
pub(super) async fn let_go(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    entry: Uuid,
    reason: &str,
) -> Result<()> {
    let movements = sqlx::query_scalar(
        "with moot as (delete from reviews where organization_id = $2 and answer is null and entry_id = $1)
         select movement_id from clearings where entry_id = $1 or clearing_id = $1",
    );
    let movements: Vec<Uuid> =
        movements.bind(entry).bind(books.origin.organization).fetch_all(&mut *connection).await?;
    let parted = end(connection, books, &movements, reason).await?;
    release(connection, books, &parted).await
}

/// Voids the clearing entries of these movements. Answers those that had one.
pub(super) async fn end(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    movements: &[Uuid],
    reason: &str,
) -> Result<Vec<Uuid>> {
    let ended = sqlx::query_as(
        "with moot as (delete from reviews where movement_id = any ($1) and kind = 'own_entry' and answer is null)
         delete from clearings where movement_id = any ($1) returning movement_id, clearing_id",
    );
    let ended: Vec<(Uuid, Uuid)> = ended.bind(movements).persistent(false).fetch_all(&mut *connection).await?;
    if !ended.is_empty() {
        let voiding = Voiding { reason, user: books.origin.user.as_deref() };
        books.journal.void(connection, &column(&ended, |it| it.1), voiding, &mut books.events).await?;
    }
    Ok(column(&ended, |it| it.0))
}

/// The number of the person's entry that books this movement, if one does.
pub(super) async fn entry_of(connection: &mut PgConnection, movement: Uuid) -> Result<Option<i64>> {
    let number = sqlx::query_scalar(
        "select number from journal_entries where id = (select entry_id from clearings where movement_id = $1)",
    );
    Ok(number.bind(movement).fetch_optional(connection).await?)
}

async fn release(connection: &mut PgConnection, books: &mut Books<'_>, movements: &[Uuid]) -> Result<()> {
    let unpaired = sqlx::query_scalar(
        "select id from unnest($1::uuid[]) id where not exists (select from transfers where state = 'paired' and (out_id = id.id or in_id = id.id))",
    );
    let unpaired: Vec<Uuid> = unpaired.bind(movements).fetch_all(&mut *connection).await?;
    books.release(connection, &unpaired).await
}

async fn uncleared(
    connection: &mut PgConnection,
    books: &Books<'_>,
    account: Uuid,
    which: Lines,
) -> Result<Vec<OwnLine>> {
    let (from, to, entry) = match which {
        Lines::Between(from, to) => (Some(from), Some(to), None),
        Lines::Of(entry) => (None, None, Some(entry)),
    };
    let lines = sqlx::query_as(
        "select e.id as entry_id, number, position, account_id, e.date, e.post_date, amount, currency,
                coalesce(details ->> 'description', e.description) as description, counterparty
         from (select * from journal_entries where organization_id = $1 and source_type = 'manual' and post_date between $3 and $4
               union all select * from journal_entries where id = $5) e,
              lateral (select * from journal_lines where (organization_id, entry_number) = ($1, e.number) offset 0) l
         where account_id = $2 and source_ref is null
           and not exists (select from journal_voids v where (v.organization_id, v.entry_number) = ($1, number))
           and not exists (select from clearings c where (c.entry_id, c.position) = (e.id, l.position))
         order by e.post_date, number, position",
    );
    Ok(lines
        .bind(books.origin.organization)
        .bind(account)
        .bind(from)
        .bind(to)
        .bind(entry)
        .fetch_all(connection)
        .await?)
}

/// Each line that is or may be a movement, and whether surely. The lines are of one account.
async fn matches<'a>(connection: &mut PgConnection, lines: &'a [OwnLine]) -> Result<Vec<(&'a OwnLine, Uuid, bool)>> {
    let Some(first) = lines.first() else { return Ok(Vec::new()) };
    let posted = sqlx::query_as(
        "select * from movements m
         where account_id = $1 and date = any ($2) and voided_at is null and same_as is null and not dismissed
           and (amount in (select unnest($3::numeric[]))) is true and exists (select from journal_entries where id = m.entry_id)
           and not exists (select from clearings where movement_id = m.id)
           and not exists (select from reviews r where movement_id = m.id and r.entry_id = any ($4))
         order by date, id",
    );
    let posted = posted.bind(first.account_id).bind(days::near(lines.iter().map(|line| line.post_date), MAX_WAIT_DAYS));
    let posted = posted.bind(column(lines, |line| line.amount)).bind(column(lines, |line| line.entry_id));
    let posted: Vec<Posted> = posted.fetch_all(connection).await?;

    let layout = |name: &str, dates| Layout { name: name.into(), dates, reference_column: None };
    let account = Account {
        sources: vec![Source { layout: layout("bank", Dates::Posting), names_movements: false, overlaps: Vec::new() }],
        rows: column(&posted, |one| Known { row: one.said.row(), source: 0, movement: one.id, state: State::Decided }),
    };
    let rows = column(lines, |line| Row {
        date: line.post_date,
        amount: line.amount,
        description: &line.description,
        counterparty: line.counterparty.as_deref(),
        ..Row::default()
    });
    let arrival = Arrival { layout: &layout("entries", Dates::Loose), rows: &rows, continues: None, repeats: None };
    let found = lines.iter().zip(matching::decide(&arrival, &account).matches);
    Ok(found
        .filter_map(|(line, found)| found.map(|found| (line, posted[found.known].id, found.why.is_sure())))
        .collect())
}

/// A doubtful pair is cleared too while it waits, as a doubtful row stays out of the books.
async fn clear_what_matches(connection: &mut PgConnection, books: &mut Books<'_>, lines: &[OwnLine]) -> Result<()> {
    let pairs = matches(connection, lines).await?;
    let (mut reviews, mut ids) = (NewReviews::of(books.origin.organization), OrderedIds::new());
    let doubt = Doubt::new(ReviewKind::OwnEntry, MAY_BE);
    for &(line, movement, _) in pairs.iter().filter(|(.., is_sure)| !is_sure) {
        reviews.add(ids.next_id(), movement, Candidate::Entry(line.entry_id), doubt);
    }
    reviews.send(connection).await?;
    clear(connection, books, &column(&pairs, |&(line, movement, _)| (line, movement))).await
}

async fn clear(connection: &mut PgConnection, books: &mut Books<'_>, pairs: &[(&OwnLine, Uuid)]) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    let transit = transfers::transit_account()?;
    let transit_id = books.chart.open(connection, &transit).await?.id;
    let texts = column(pairs, |(line, _)| format!("Entry {} is on the bank's statement", line.number));
    let entry = |((line, _), text): (&(&OwnLine, Uuid), _)| NewEntry {
        post_date: line.post_date,
        source_ref: Some(line.entry_id),
        ..NewEntry::of(
            SOURCE_TYPE,
            line.date,
            text,
            BalancedLines::between(transit_id, line.account_id, line.amount, line.currency),
        )
    };
    let entries: Vec<NewEntry<'_>> = pairs.iter().zip(texts.iter().map(String::as_str)).map(entry).collect();
    books.journal.post(connection, &entries, &mut books.events).await?;
    let movements = column(pairs, |(_, movement)| *movement);
    sqlx::query(
        "with outdone as (delete from transfers where state = 'suggested' and (out_id = any ($2) or in_id = any ($2)))
         insert into clearings (organization_id, movement_id, entry_id, position, clearing_id)
         select $1, * from unnest($2::uuid[], $3::uuid[], $4::smallint[], $5::uuid[])",
    )
    .bind(books.origin.organization)
    .bind(&movements)
    .bind(column(pairs, |(line, _)| line.entry_id))
    .bind(column(pairs, |(line, _)| line.position))
    .bind(column(&entries, |entry| entry.id))
    .execute(&mut *connection)
    .await?;
    let choice = |booked: Booked| {
        let party = booked.party.clone();
        (booked, Choice { account: transit.clone(), source: Some(CategorySource::Transfer), party })
    };
    let choices = Booked::load(connection, &movements).await?.into_iter().map(choice).collect();
    books
        .reclassify(connection, choices)
        .await?
        .pop()
        .map_or(Ok(()), |objection| Err(conflict("TRANSIT_ACCOUNT", objection)))
}
