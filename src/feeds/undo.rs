//! Taking a whole import out of the books, with all that it taught.

use anyhow::{Result, ensure};
use rust_decimal::Decimal;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    BATCH_ROWS,
    books::Books,
    failures,
    imports::{self, Import, ImportState},
    inheritance, lessons, opening, rematch, replacements,
    review::{self, Answer, Decision},
    transfers, voiding,
};
use crate::{connectors::Registry, db, problem::conflict, queue::Origin};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Undone {
    pub import_id: Uuid,
    /// Movements taken out of the books.
    pub voided: usize,
    /// Movements that stay, because another import vouches for them.
    pub kept: usize,
    /// Rows of other imports that are in doubt without it, and now wait for a person.
    pub in_review: usize,
    /// By how much the account's opening balance changed.
    pub opening_change: Decimal,
}

/// An import is undone together with its reprocessings.
pub async fn undo(connection: &mut PgConnection, connectors: &Registry, origin: &Origin, id: Uuid) -> Result<Undone> {
    db::go_bulk(connection).await?;
    let mut books = Books::lock(connection, origin).await?;
    let import = Import::get(&mut *connection, id).await?;
    let feed = import.feed(&mut *connection).await?;
    feed.lock_account(connection).await?;
    let opened_with = opening::amount(connection, feed.account_id).await?;
    let undone = mark_undone(connection, origin, id).await?;
    lessons::unlearn(connection, connectors, &feed, &undone).await?;
    let vouched = sqlx::query_as(
        "select id, import_id <> all ($1) and (select undone_at is null from imports where id = m.import_id) and not unsourced or exists (
                    select from source_rows r where movement_id = m.id and status in ('duplicate', 'review')
                    and (select undone_at is null from imports where id = r.import_id))
         from (select distinct movement_id from source_rows where import_id = any ($1) and status <> 'corrected') own,
              lateral (select * from movements where id = movement_id and (voided_at is null or withdrawn) offset 0) m",
    );
    let vouched: Vec<(Uuid, bool)> = vouched.bind(&undone).fetch_all(&mut *connection).await?;
    let alone: Vec<Uuid> = vouched.iter().filter(|(_, has_other)| !has_other).map(|(id, _)| *id).collect();
    let kept = vouched.len() - alone.len();
    // Its stated balances said how far the account's data reach.
    books.touch(import.last_day);
    let far_sides = transfers::far_sides(connection, &alone).await?;
    let mut voided = 0;
    for ids in alone.chunks(BATCH_ROWS) {
        voided += voiding::void_movements(connection, &mut books, ids, "its import was undone").await?;
        std::mem::take(&mut books.events).publish(connection, feed.cause(origin)).await?;
    }
    if kept > 0 {
        hand_down(connection, &undone, feed.account_id).await?;
    }
    replacements::undo(connection, &mut books, connectors, feed.account_id, &undone).await?;
    free_reviews(connection, &mut books, connectors, &alone).await?;
    transfers::pair_again(connection, &mut books, &far_sides).await?;
    opening::settle(connection, &mut books, feed.account_id).await?;
    let in_review = if kept > 0 { rematch::after_undo(connection, connectors, &import).await? } else { 0 };
    if feed.has_failed_rows() {
        failures::mark(connection, &feed, &mut books.events).await?;
    }
    books.publish_as(connection, feed.cause(origin)).await?;
    inheritance::recount(connection, feed.organization_id, feed.account_id).await?;
    let opening_change = opening::amount(connection, feed.account_id).await? - opened_with;
    Ok(Undone { import_id: id, voided, kept, in_review, opening_change })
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

/// The imports that repeated its rows now stand for them, and are no longer joined through it.
async fn hand_down(connection: &mut PgConnection, undone: &[Uuid], account: Uuid) -> Result<()> {
    sqlx::query("select hand_down_wordings($1)").bind(undone).execute(&mut *connection).await?;
    let rejoin = sqlx::query(
        "select note_overlaps(array(select id from imports where account_id = $2 and connector = 'csv-v1' and overlaps_with && $1))",
    );
    Ok(rejoin.bind(undone).bind(account).execute(connection).await.map(drop)?)
}

/// These rows waited only because they might be a movement that is now gone.
async fn free_reviews(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    connectors: &Registry,
    gone: &[Uuid],
) -> Result<()> {
    let waiting =
        sqlx::query_scalar("select id from reviews where candidate_id = any ($1) and answer is null order by id");
    let waiting: Vec<Uuid> = waiting.bind(gone).fetch_all(&mut *connection).await?;
    for reviews in waiting.chunks(BATCH_ROWS) {
        let decisions = db::column(reviews, |&review| Decision { review, answer: Answer::Different, candidate: None });
        review::apply(connection, books, connectors, &decisions, None).await?;
    }
    Ok(())
}
