//! What an answer does to the books.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{Answer, Review, ReviewKind, get};
use crate::{
    connectors::Registry,
    db::{self, OrderedIds, column},
    feeds::{
        booking,
        books::Books,
        corrections,
        fate::RowStatus,
        imports::Import,
        inheritance, opening, own_entries,
        restate::{self, Vouching},
        voiding,
    },
    problem::conflict,
    queue::Origin,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Row,
    /// Every review of its doubt that waits.
    Doubt,
}

/// Answers how many reviews that was, and this one.
pub async fn answer(
    connection: &mut PgConnection,
    connectors: &Registry,
    origin: &Origin,
    id: Uuid,
    answer: Answer,
    reach: Reach,
) -> Result<(usize, Review)> {
    db::go_bulk(connection).await?;
    let mut books = Books::lock(connection, origin).await?;
    let import = sqlx::query_scalar(
        "select import_id from movements where id = (select movement_id from reviews where id = $1)",
    );
    let import: Uuid = import.bind(id).fetch_one(&mut *connection).await?;
    let import = Import::get(&mut *connection, import).await?;
    let feed = import.feed(&mut *connection).await?;
    feed.lock_account(connection).await?;
    let open = sqlx::query_scalar(
        "select id from reviews where answer is null and (id = $1 or $2)
           and doubt_id = (select doubt_id from reviews where id = $1 and answer is null)",
    );
    let open: Vec<Uuid> = open.bind(id).bind(reach == Reach::Doubt).fetch_all(&mut *connection).await?;
    if open.is_empty() {
        return Err(conflict("ALREADY_ANSWERED", closed(&get(connection, None, id).await?)));
    }
    let decisions: Vec<_> = open.iter().map(|&review| Decision { review, answer, candidate: None }).collect();
    apply(connection, &mut books, connectors, &decisions, origin.user.as_deref()).await?;
    opening::settle(connection, &mut books, feed.account_id).await?;
    inheritance::recount(connection, feed.organization_id, feed.account_id).await?;
    books.publish_as(connection, import.cause(origin, &feed)).await?;
    Ok((open.len(), get(connection, None, id).await?))
}

fn closed(Review { id, answer, answered_by, .. }: &Review) -> String {
    let (answer, by) =
        (answer.map_or("", Answer::as_str), answered_by.as_deref().unwrap_or("a later import or an undo"));
    format!(
        "review {id} is no longer open: {by} answered `{answer}`. If that was wrong, void the entry that is too many, \
         or enter the missing movement by hand"
    )
}

#[derive(Clone, Copy)]
pub struct Decision {
    pub review: Uuid,
    pub answer: Answer,
    /// In place of the one that was asked about.
    pub candidate: Option<Uuid>,
}

#[derive(FromRow)]
struct Answered {
    movement_id: Uuid,
    candidate_id: Option<Uuid>,
    entry_id: Option<Uuid>,
    kind: ReviewKind,
    answer: Answer,
}

/// For reviews of one account, which must be locked. `by` is a person, or `None` where the sources have decided.
pub async fn apply(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    connectors: &Registry,
    decisions: &[Decision],
    by: Option<&str>,
) -> Result<()> {
    let answered = sqlx::query_as(
        "update reviews r set answer = new.answer, candidate_id = coalesce(new.candidate, candidate_id), answered_by = $4, answered_at = now()
         from unnest($1::uuid[], $2::text[], $3::uuid[]) as new (id, answer, candidate) where r.id = new.id and r.answer is null
         returning r.*",
    );
    let answered = answered.bind(column(decisions, |it| it.review)).bind(column(decisions, |it| it.answer.as_str()));
    let answered: Vec<Answered> = answered
        .bind(column(decisions, |it| it.candidate))
        .bind(by)
        .persistent(false)
        .fetch_all(&mut *connection)
        .await?;
    let (mut new, mut merged, mut unbooked) = (Vec::new(), HashMap::new(), Vec::new());
    for Answered { movement_id: movement, candidate_id, entry_id, kind, answer } in answered {
        use {Answer::*, ReviewKind::*};
        match (kind, answer, candidate_id, entry_id) {
            (Repeat | Changed | Withdrawn, Different, ..) => new.push(movement),
            (Repeat | Changed | Withdrawn | Doubled, Same, Some(candidate), _) => {
                if kind == Changed {
                    corrections::take_figures_of(connection, books, connectors, candidate, movement).await?;
                }
                unbooked.extend(Some(movement).filter(|_| kind == Doubled));
                merged.insert(movement, candidate);
            }
            (Unlisted, Different, ..) => {
                voiding::take_back(connection, books, movement, "its source no longer lists it").await?
            }
            (OwnEntry, Same, _, Some(entry)) => own_entries::confirm(connection, books, movement, entry).await?,
            (OwnEntry, Different, _, Some(entry)) => own_entries::part(connection, books, movement, entry).await?,
            _ => {}
        }
    }
    let note = if by.is_some() { "a person reviewed it" } else { "a later import or an undo decided it" };
    post(connection, books, connectors, &new, note).await?;
    merge(connection, books, &merged, &unbooked, note).await
}

/// Makes these rows in review movements of their own.
async fn post(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    connectors: &Registry,
    ids: &[Uuid],
    note: &str,
) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let mut entry_ids = OrderedIds::new();
    let freed = sqlx::query_as(
        "update movements m set in_review = false, same_as = null, entry_id = new.entry
         from unnest($1::uuid[], $2::uuid[]) as new (id, entry) where m.id = new.id and in_review returning import_id, m.id",
    );
    let freed = freed.bind(ids).bind(Vec::from_iter(ids.iter().map(|_| entry_ids.next_id()))).persistent(false);
    let mut by_import: BTreeMap<Uuid, Vec<Uuid>> = BTreeMap::new();
    for (import, id) in freed.fetch_all(&mut *connection).await? {
        by_import.entry(import).or_default().push(id);
    }
    let mut rows = restate::rows_of(connection, ids).await?;
    rows.iter_mut().for_each(|row| row.status = if row.is_first { RowStatus::Staged } else { RowStatus::Duplicate });
    restate::restate(connection, &rows, note).await?;
    for (import, ids) in by_import {
        let import = Import::get(&mut *connection, import).await?;
        let feed = import.feed(&mut *connection).await?;
        booking::book_by_id(connection, books, &feed, import.source_type(connectors)?, &ids).await?;
    }
    Ok(())
}

/// Makes each movement a wording of another. Those that are `booked` leave the books first.
pub async fn merge(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    into: &HashMap<Uuid, Uuid>,
    booked: &[Uuid],
    note: &str,
) -> Result<()> {
    // A candidate may itself be merged by the same answer.
    let last =
        |id: &Uuid| *std::iter::successors(Some(id), |id| into.get(id)).take(into.len() + 1).last().unwrap_or(id);
    let pairs: HashMap<Uuid, Uuid> = into.keys().map(|id| (*id, last(id))).filter(|(id, other)| id != other).collect();
    let (ids, others): (Vec<Uuid>, Vec<Uuid>) = pairs.iter().unzip();
    if ids.is_empty() {
        return Ok(());
    }
    let booked: Vec<Uuid> = booked.iter().copied().filter(|id| pairs.contains_key(id)).collect();
    if !booked.is_empty() {
        voiding::withdraw(connection, books, &booked, "it was another movement over again").await?;
    }
    let rows = restate::rows_of(connection, &ids).await?;
    let waiting = sqlx::query_scalar(
        "with pairs as materialized (
            select pair.id, other, in_review as waits, withdrawn as is_gone
            from unnest($1::uuid[], $2::uuid[]) as pair (id, other), lateral (select * from movements where id = other offset 0) o),
         own as (
            update movements m set same_as = other, in_review = false, entry_id = null, merged = true, withdrawn = is_gone, dismissed = false,
                                   category_id = null, category_source = null, posting_error = null
            from pairs where m.id = pairs.id),
         wordings as (
            update movements m set same_as = other, withdrawn = withdrawn or is_gone and not in_review
            from pairs where same_as = pairs.id and (m.id in (select id from pairs)) is false),
         named as (update source_ids set movement_id = other from pairs where movement_id = pairs.id),
         moot as (delete from reviews using pairs where movement_id = pairs.id and answer is null returning reviews.id),
         asked as (
            update reviews r set candidate_id = other from pairs
            where candidate_id = pairs.id and answer is null and (r.id in (table moot)) is false)
         select other from pairs where waits",
    );
    let waiting: std::collections::HashSet<Uuid> =
        waiting.bind(&ids).bind(&others).persistent(false).fetch_all(&mut *connection).await?.into_iter().collect();
    let moved = |row: Vouching| {
        let movement_id = pairs[&row.movement_id];
        Vouching {
            movement_id,
            status: if waiting.contains(&movement_id) { RowStatus::Review } else { RowStatus::Duplicate },
            ..row
        }
    };
    restate::restate(connection, &rows.into_iter().map(moved).collect::<Vec<_>>(), note).await
}
