//! Following a source that changes or takes back a movement. The movement keeps its id, and its entries never change.

use anyhow::Result;
use sqlx::{FromRow, PgConnection, Row};
use uuid::Uuid;

use super::{
    Feed, booking,
    books::Books,
    categories::Booked,
    disputes,
    events::MovementUpdated,
    fate::{Change, Fate},
    identity::{self, Hasher},
    imports::Import,
    plan::{Plan, PlannedRow},
    review, voiding,
    wordings::{self, Said},
};
use crate::{
    connectors::{Aside, Registry},
    statements::{Movement, Reading},
};

/// The account is locked too.
pub struct Corrector<'a> {
    pub books: Books<'a>,
    pub feed: &'a Feed,
    pub source_type: &'a str,
}

impl Corrector<'_> {
    pub async fn apply(&mut self, connection: &mut PgConnection, plan: &Plan, row: &PlannedRow) -> Result<()> {
        let Fate::Corrected { movement: id, change } = row.fate else { return Ok(()) };
        let (source_id, now) = match (plan.records.record(row.index as usize).1, plan.records.aside(row.index as usize))
        {
            (_, Some(Aside::Withdrawal { source_id, why })) => {
                disputes::take_back(connection, &mut self.books, self.feed, id, why).await?;
                (Some(source_id), None)
            }
            (Reading::Movement(movement), _) => {
                if change != Change::None {
                    revise(connection, &mut self.books, self.feed, self.source_type, id, &movement, change).await?;
                }
                if change == Change::Figures {
                    disputes::ask_of_amount(connection, self.feed, id, movement.amount).await?;
                }
                (movement.source_id, Some(movement))
            }
            _ => return Ok(()),
        };
        sqlx::query(
            "update source_ids set digest = $4, date = coalesce($5, date), post_date = coalesce($6, $5, post_date),
                amount = coalesce($7, amount), import_id = $8, retired = false, missed = false
             where feed_id = $1 and account_id = $2 and source_id = $3",
        )
        .bind(self.feed.id)
        .bind(self.feed.account_id)
        .bind(source_id)
        .bind(now.as_ref().map(identity::digest))
        .bind(now.and_then(|now| now.date))
        .bind(now.and_then(|now| now.post_date))
        .bind(now.map(|now| now.amount))
        .bind(plan.first_import)
        .execute(connection)
        .await?;
        Ok(())
    }
}

/// A person has said that the row `changed`, which has the movement's id, is that movement. The file that reaches
/// further is taken to be the newer.
pub async fn take_figures_of(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    connectors: &Registry,
    movement: Uuid,
    changed: Uuid,
) -> Result<()> {
    let newer = sqlx::query_scalar(
        "select i.id from movements m join imports i on i.id = import_id
         where m.id = $2 and coalesce(closing_day, last_day) >= all (
            select coalesce(closing_day, last_day) from wordings_of($1) w join imports on imports.id = w.import_id where undone_at is null)",
    );
    let Some(import) = newer.bind(movement).bind(changed).fetch_optional(&mut *connection).await? else {
        return Ok(());
    };
    let import = Import::get(&mut *connection, import).await?;
    let said: Said =
        sqlx::query_as("select * from movements where id = $1").bind(changed).fetch_one(&mut *connection).await?;
    let feed = import.feed(&mut *connection).await?;
    revise(connection, books, &feed, import.source_type(connectors)?, movement, &said.movement(), Change::Figures).await
}

/// For a movement that was taken back, as it was.
pub async fn bring_back(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    connectors: &Registry,
    id: Uuid,
) -> Result<()> {
    let row = sqlx::query("select * from movements where id = $1").bind(id).fetch_one(&mut *connection).await?;
    let (said, import) = (Said::from_row(&row)?, Import::get(&mut *connection, row.try_get("import_id")?).await?);
    let feed = import.feed(&mut *connection).await?;
    refigure(connection, books, &feed, id, &said.movement()).await?;
    booking::book_by_id(connection, books, &feed, import.source_type(connectors)?, &[id]).await
}

async fn revise(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    feed: &Feed,
    source_type: &str,
    id: Uuid,
    now: &Movement<'_>,
    change: Change,
) -> Result<()> {
    wordings::keep_former(connection, id, change == Change::Figures).await?;
    let reword = sqlx::query_scalar(
        "update movements set description = $2, counterparty = $3, reference = $4, revised = true,
            party = case when counterparty is distinct from $3 then $3 else party end
         where id = $1 returning dismissed",
    );
    let reword = reword.bind(id).bind(now.description).bind(now.counterparty).bind(now.reference);
    let is_dismissed: bool = reword.fetch_one(&mut *connection).await?;
    if change == Change::Figures && !is_dismissed {
        refigure(connection, books, feed, id, now).await?;
    }
    match Booked::load(connection, &[id]).await?.pop() {
        None => Ok(()),
        Some(booked) if booked.entry_number.is_some() => {
            books.touch([booked.movement.date]);
            books.events.add(&MovementUpdated { now: booked.announcement() })
        }
        Some(_) => booking::book_by_id(connection, books, feed, source_type, &[id]).await,
    }
}

/// Voids its entry and gives it the id of another. One that was taken back is back, and a statement's row that waited
/// to be told so is that movement again.
async fn refigure(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    feed: &Feed,
    id: Uuid,
    now: &Movement<'_>,
) -> Result<()> {
    let hash = Hasher::new(feed.account_id).hash(now.date.unwrap_or_default(), now);
    voiding::unbook(connection, books, &[id], "the source corrected the movement").await?;
    let waiting = sqlx::query_scalar(
        "with changed as (
            update movements m set date = $2, post_date = $3, amount = $4, hash = $5, balance = null, voided_at = null, withdrawn = false,
                entry_id = case when same_as is null then $6 end,
                announced = announced or exists (select from journal_entries where id = m.entry_id),
                sequence = (select coalesce(max(sequence) + 1, 0) from movements
                            where (account_id, date, hash, amount) = (m.account_id, $2, $5, $4) and voided_at is null and id <> $1)
            where id = $1),
         back as (update movements set withdrawn = false where same_as = $1 and withdrawn and source_position is not null)
         update reviews r set answer = 'same', answered_at = now()
         where candidate_id = $1 and kind = 'withdrawn' and answer is null and (select amount from movements where id = movement_id) = $4
         returning movement_id",
    );
    let waiting = waiting.bind(id).bind(now.date).bind(now.post_date).bind(now.amount).bind(hash).bind(Uuid::now_v7());
    let waiting: Vec<Uuid> = waiting.fetch_all(&mut *connection).await?;
    review::merge(connection, books, &waiting.into_iter().map(|row| (row, id)).collect(), &[], "its API has it again")
        .await
}
