//! Taking things out of the books: movements, one entry, or a whole import.

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    BATCH_ROWS,
    books::Books,
    categories::{self, Booked},
    events::MovementVoided,
    feed,
    imports::{self, Import, ImportState},
    inheritance, lessons, opening,
    review::{self, Answer},
    transfers,
};
use crate::{
    connectors::Registry,
    db,
    ledger::{
        self, Voiding,
        entries::{self, Entry, EntryKey, Status},
        manual,
    },
    problem::conflict,
    queue::Origin,
};

/// Voids what these movements have in the journal, with their reclassifications, and ends their transfers.
pub(super) async fn unbook(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    ids: &[Uuid],
    reason: &str,
) -> Result<()> {
    let earliest = sqlx::query_scalar::<_, Option<NaiveDate>>("select min(date) from movements where id = any ($1)")
        .bind(ids)
        .persistent(false);
    books.touch(earliest.fetch_one(&mut *connection).await?);
    transfers::part(connection, books, ids).await?;
    let entries = sqlx::query_scalar(
        "with reset as (
            update movements set category_id = null, category_source = null, party = null
            where id = any ($1) and category_id is not null and category_source is distinct from 'manual')
         select entry_id from movements where id = any ($1) and entry_id is not null
         union all select id from journal_entries where source_type = 'reclassification' and source_ref = any ($1)",
    );
    let entries: Vec<Uuid> = entries.bind(ids).persistent(false).fetch_all(&mut *connection).await?;
    let voiding = Voiding { reason, user: books.origin.user.as_deref() };
    books.journal.void(connection, &entries, voiding, &mut books.events).await
}

/// Answers how many had been announced.
async fn withdraw(connection: &mut PgConnection, books: &mut Books<'_>, ids: &[Uuid], reason: &str) -> Result<usize> {
    let mut booked = Booked::load(connection, ids).await?;
    booked.retain(|one| one.entry_number.is_some() || one.movement.announced);
    booked.iter().try_for_each(|one| books.events.add(&MovementVoided { was: one.announcement(), reason }))?;
    unbook(connection, books, ids, reason).await.map(|()| booked.len())
}

/// Their identities are freed, with those of their other wordings. The account must be locked.
pub(super) async fn void_movements(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    ids: &[Uuid],
    reason: &str,
) -> Result<usize> {
    let count = withdraw(connection, books, ids, reason).await?;
    let statement = "update movements set voided_at = now(), posting_error = null
                     where (id = any ($1) or same_as = any ($1) and not in_review) and voided_at is null";
    sqlx::query(statement).bind(ids).persistent(false).execute(connection).await?;
    Ok(count)
}

/// A movement whose entry is voided is dismissed: it keeps its identity, so no later import brings it back.
pub async fn void_entry(connection: &mut PgConnection, origin: &Origin, key: EntryKey, reason: &str) -> Result<Entry> {
    let mut books = Books::lock(connection, origin).await?;
    let entry = entries::get(connection, origin.organization, key).await?;
    manual::check_text("reason", reason)?;
    ensure!(entry.void.is_none(), conflict("ALREADY_VOIDED", "the entry is voided already"));
    match (entry.status, entry.source_type.as_str(), entry.source_ref) {
        (Status::Draft, ..) => return manual::void_draft(connection, origin, entry, reason).await,
        (_, categories::SOURCE_TYPE, _) => {
            return Err(conflict("NOT_VOIDABLE", "categorize the movement again instead"));
        }
        (_, ledger::REVERSAL, _) => {
            return Err(conflict("NOT_VOIDABLE", "a reversal stays; post the entry anew instead"));
        }
        (.., Some(movement)) => {
            withdraw(connection, &mut books, &[movement], reason).await?;
            let dismiss =
                sqlx::query_as("update movements set dismissed = true where id = $1 returning feed_id, account_id");
            let (feed, account) = dismiss.bind(movement).fetch_one(&mut *connection).await?;
            let feed = feed::filling(&mut *connection, feed, account).await?;
            opening::settle(connection, &mut books.journal, &feed, &mut books.events).await?;
            books.publish_as(connection, feed.cause(origin)).await?;
        }
        (.., None) => {
            books
                .journal
                .void(connection, &[entry.id], Voiding { reason, user: origin.user.as_deref() }, &mut books.events)
                .await?;
            books.publish(connection).await?;
        }
    }
    entries::get(connection, origin.organization, key).await
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Undone {
    pub import_id: Uuid,
    /// Movements taken out of the books.
    pub voided: usize,
    /// Movements that stay, because another import vouches for them.
    pub kept: usize,
}

/// An import is undone together with its reprocessings.
pub async fn undo(connection: &mut PgConnection, connectors: &Registry, origin: &Origin, id: Uuid) -> Result<Undone> {
    db::go_bulk(connection).await?;
    let mut books = Books::lock(connection, origin).await?;
    let import = Import::get(&mut *connection, id).await?;
    let feed = import.feed(&mut *connection).await?;
    feed.lock_account(connection).await?;
    let undone = mark_undone(connection, origin, id).await?;
    lessons::unlearn(connection, connectors, &feed, &undone).await?;
    let vouched = sqlx::query_as(
        "select id, import_id <> all ($1) and (select undone_at is null from imports where id = m.import_id) or exists (
                    select from source_rows r where movement_id = m.id and status in ('duplicate', 'review')
                    and (select undone_at is null from imports where id = r.import_id))
         from (select distinct movement_id from source_rows where import_id = any ($1) and status <> 'corrected') own,
              lateral (select id, import_id from movements where id = movement_id and voided_at is null offset 0) m",
    );
    let vouched: Vec<(Uuid, bool)> = vouched.bind(&undone).fetch_all(&mut *connection).await?;
    let alone: Vec<Uuid> = vouched.iter().filter(|(_, has_other)| !has_other).map(|(id, _)| *id).collect();
    // Its stated balances said how far the account's data reach.
    books.touch(import.last_day);
    let far_sides = transfers::far_sides(connection, &alone).await?;
    let (mut voided, mut freed) = (0, Vec::<Uuid>::new());
    for ids in alone.chunks(BATCH_ROWS) {
        voided += void_movements(connection, &mut books, ids, "its import was undone").await?;
        let waiting = sqlx::query_scalar::<_, Uuid>(
            "with forgotten as (delete from source_ids where movement_id = any ($1))
             select id from reviews where candidate_id = any ($1) and answer is null",
        );
        freed.extend(waiting.bind(ids).fetch_all(&mut *connection).await?);
        std::mem::take(&mut books.events).publish(connection, feed.cause(origin)).await?;
    }
    transfers::pair_again(connection, &mut books, &far_sides).await?;
    opening::settle(connection, &mut books.journal, &feed, &mut books.events).await?;
    books.publish_as(connection, feed.cause(origin)).await?;
    // These rows waited only because they might be a movement that is now gone.
    let live = sqlx::query_scalar("select id from movements where id = any ($1) and voided_at is null order by id");
    for review in live.bind(freed).fetch_all(&mut *connection).await? {
        review::answer(connection, connectors, origin, review, Answer::Different).await?;
    }
    inheritance::recount(connection, feed.organization_id, feed.account_id).await?;
    Ok(Undone { import_id: id, voided, kept: vouched.len() - alone.len() })
}

/// Answers the import and those that it is linked to by reprocessing.
async fn mark_undone(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Vec<Uuid>> {
    let linked = sqlx::query_scalar(
        "with recursive linked (id, reprocesses) as (
            select id, reprocesses from imports where id = $1
            union select i.id, i.reprocesses from imports i join linked l on i.id = l.reprocesses or i.reprocesses = l.id)
         select id from linked",
    );
    let linked: Vec<Uuid> = linked.bind(id).fetch_all(&mut *connection).await?;
    for &id in &linked {
        let state = imports::view(&mut *connection, Some(origin.organization), id).await?.state;
        ensure!(state != ImportState::Undone, conflict("ALREADY_UNDONE", format!("import {id} is undone already")));
        ensure!(state != ImportState::Running, conflict("IMPORT_RUNNING", format!("import {id} is still running")));
    }
    sqlx::query(
        "with undone as (
            update imports set undone_at = now(), undone_by = $2, opening = null, opening_day = null where id = any ($1) returning *)
         delete from stated_balances where account_id = (select account_id from undone limit 1) and import_id = any ($1)",
    )
    .bind(&linked)
    .bind(&origin.user)
    .execute(connection)
    .await?;
    Ok(linked)
}
