//! Taking movements and entries out of the books.

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    books::Books,
    categories::{self, Booked},
    events::MovementVoided,
    feed, opening, own_entries, transfers,
};
use crate::{
    ledger::{
        self, Voiding,
        entries::{self, Entry, EntryKey, Status},
        manual,
    },
    problem::conflict,
    queue::Origin,
};

/// Voids what these movements have in the journal, with their reclassifications, and ends their transfers and clearings.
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
    own_entries::end(connection, books, ids, reason).await?;
    transfers::part(connection, books, ids).await?;
    let entries = sqlx::query_scalar(
        "with reset as (
            update movements set category_id = null, category_source = null, party = null
            where id = any ($1) and category_id is not null and category_source is distinct from 'manual'),
         moot as (delete from reviews where movement_id = any ($1) and answer is null and kind in ('unlisted', 'doubled'))
         select entry_id from movements where id = any ($1) and entry_id is not null
         union all select id from journal_entries where source_type = 'reclassification' and source_ref = any ($1)",
    );
    let entries: Vec<Uuid> = entries.bind(ids).persistent(false).fetch_all(&mut *connection).await?;
    let voiding = Voiding { reason, user: books.origin.user.as_deref() };
    books.journal.void(connection, &entries, voiding, &mut books.events).await
}

/// Answers how many had been announced.
pub(super) async fn withdraw(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    ids: &[Uuid],
    reason: &str,
) -> Result<usize> {
    let mut booked = Booked::load(connection, ids).await?;
    booked.retain(|one| one.entry_number.is_some() || one.movement.announced);
    booked.iter().try_for_each(|one| books.events.add(&MovementVoided { was: one.announcement(), reason }))?;
    unbook(connection, books, ids, reason).await.map(|()| booked.len())
}

/// As if they had never come: their identities and ids are freed. The account must be locked.
pub(super) async fn void_movements(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    ids: &[Uuid],
    reason: &str,
) -> Result<usize> {
    let count = withdraw(connection, books, ids, reason).await?;
    let statement = "with unnamed as (delete from source_ids where movement_id = any ($1)),
                     moot as (delete from reviews where movement_id = any ($1) and answer is null)
                     update movements set voided_at = coalesce(voided_at, now()), posting_error = null, withdrawn = false
                     where id = any ($1) or same_as = any ($1) and not in_review";
    sqlx::query(statement).bind(ids).persistent(false).execute(connection).await?;
    Ok(count)
}

/// Its source says that it did not happen. Its wordings stay, so that no file brings it back. The account must be locked.
pub(super) async fn take_back(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    id: Uuid,
    reason: &str,
) -> Result<()> {
    withdraw(connection, books, &[id], reason).await?;
    let statement = "with moot as (delete from reviews where movement_id = $1 and answer is null)
                     update movements set voided_at = case when id = $1 then now() end, posting_error = null, withdrawn = true
                     where (id = $1 or same_as = $1 and not in_review) and voided_at is null";
    Ok(sqlx::query(statement).bind(id).execute(connection).await.map(drop)?)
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
        (_, own_entries::SOURCE_TYPE, _) => {
            own_entries::let_go(connection, &mut books, entry.id, reason).await?;
            books.publish(connection).await?;
        }
        (.., Some(movement)) => {
            withdraw(connection, &mut books, &[movement], reason).await?;
            let dismiss =
                sqlx::query_as("update movements set dismissed = true where id = $1 returning feed_id, account_id");
            let (feed, account) = dismiss.bind(movement).fetch_one(&mut *connection).await?;
            let feed = feed::filling(&mut *connection, feed, account).await?;
            opening::settle(connection, &mut books, account).await?;
            books.publish_as(connection, feed.cause(origin)).await?;
        }
        (.., None) => {
            books
                .journal
                .void(connection, &[entry.id], Voiding { reason, user: origin.user.as_deref() }, &mut books.events)
                .await?;
            own_entries::let_go(connection, &mut books, entry.id, reason).await?;
            // A person's opening entry had stood in for ours.
            for line in entry.lines.iter().filter(|_| entry.source_type == manual::SOURCE_TYPE) {
                opening::settle(connection, &mut books, line.account_id).await?;
            }
            books.publish(connection).await?;
        }
    }
    entries::get(connection, origin.organization, key).await
}
