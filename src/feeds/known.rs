//! Loading what an account already has, for matching.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use anyhow::Result;
use chrono::NaiveDate;
use futures_util::TryStreamExt;
use rust_decimal::Decimal;
use sqlx::{FromRow, PgConnection, Row};
use uuid::Uuid;

use super::{
    Feed,
    matching::{
        exact::Known,
        reworded::{Candidate, Facts},
        seam::Neighbour,
    },
};
use crate::{connectors::manual, statements::Movement};

/// Every wording of the live movements of those days, by date and sequence.
pub async fn on_days(
    connection: &mut PgConnection,
    feed: &Feed,
    days: &[NaiveDate],
    ids_decide: bool,
) -> Result<Vec<Known>> {
    let known = sqlx::query_as(
        "select id, date, amount, balance, hash, sequence, same_as, in_review,
                $4 and exists (select from source_ids where feed_id = $3 and not retired
                               and movement_id = case when in_review then m.id else coalesce(same_as, m.id) end) as has_id
         from movements m where account_id = $1 and date = any ($2) and voided_at is null",
    );
    let mut known: Vec<Known> =
        known.bind(feed.account_id).bind(days).bind(feed.id).bind(ids_decide).fetch(connection).try_collect().await?;
    known.sort_unstable_by_key(|one| (one.date, one.sequence, one.id));
    Ok(known)
}

/// A source, as far as it tells where it meets other downloads.
pub struct Download {
    pub sha256: [u8; 32],
    pub days: RangeInclusive<NaiveDate>,
}

/// Of these movements of `day`, those that only downloads on its far side have shown, oldest first.
/// Manual entries and an API's rows are not cut by the hour, and are no one's neighbours.
///
/// An instalment or a late row stretches a file's dates past its cut. So if `day` is the only one with shared rows,
/// files whose dates overlap further may meet there too.
pub async fn neighbours(
    connection: &mut PgConnection,
    source: &Download,
    day: NaiveDate,
    movements: &[Uuid],
    is_only_shared_day: bool,
) -> Result<Vec<Neighbour>> {
    let found = sqlx::query_as(
        "select m.id, hash, amount, balance, reference, source_id, is_before, is_after
         from (select distinct unnest($1::uuid[]) as id) wanted, lateral (select * from movements where id = wanted.id offset 0) m,
         lateral (
            select bool_and($2 = $3 and last_day <= $2 or is_stretched) as is_before,
                   bool_and($2 = $4 and first_day >= $2 or is_stretched) as is_after,
                   bool_and(sha256 <> $5 and connector <> $6) as are_other_downloads
            from (select m.import_id union all
                  select import_id from source_rows where movement_id = m.id and status in ('duplicate', 'review')) shown,
                 lateral (select *, $7 and greatest(first_day, $3) < least(last_day, $4) as is_stretched
                          from imports where id = shown.import_id offset 0) i
            where undone_at is null) sides
         where (is_before or is_after) and are_other_downloads and not exists (select from source_ids where movement_id = m.id)
         order by m.id",
    );
    let found = found.bind(movements).bind(day).bind(source.days.start()).bind(source.days.end()).bind(source.sha256);
    Ok(found.bind(manual::ID).bind(is_only_shared_day).fetch_all(connection).await?)
}

/// The movement that a source id names.
#[derive(Clone, Copy, FromRow)]
pub struct Named {
    pub id: Uuid,
    pub in_review: bool,
    /// As the feed last gave them.
    pub date: NaiveDate,
    pub post_date: NaiveDate,
    pub amount: Decimal,
    /// `None` once the feed has taken it back.
    pub digest: Option<i64>,
    pub import_id: Uuid,
    pub retired: bool,
}

pub async fn by_source_id(
    connection: &mut PgConnection,
    feed: &Feed,
    source_ids: &[&str],
) -> Result<HashMap<String, Named>> {
    let rows = sqlx::query(
        "select s.source_id, id, in_review, s.date, s.post_date, s.amount, digest, s.import_id, retired
         from source_ids s join movements on id = movement_id
         where s.feed_id = $1 and s.account_id = $2 and s.source_id = any ($3)",
    );
    let rows = rows.bind(feed.id).bind(feed.account_id).bind(source_ids).fetch_all(connection).await?;
    rows.iter().map(|row| Ok((row.try_get("source_id")?, Named::from_row(row)?))).collect()
}

/// Those of these events' keys that the feed has taken before.
pub async fn events(connection: &mut PgConnection, feed: &Feed, keys: &[[u8; 32]]) -> Result<HashSet<[u8; 32]>> {
    let seen = sqlx::query_scalar::<_, [u8; 32]>("select key from seen_events where feed_id = $1 and key = any ($2)");
    Ok(seen.bind(feed.id).bind(keys).fetch(connection).try_collect().await?)
}

#[derive(FromRow)]
struct Described {
    id: Uuid,
    date: NaiveDate,
    post_date: Option<NaiveDate>,
    amount: Decimal,
    balance: Option<Decimal>,
    instalment: Option<i32>,
    description: String,
    counterparty: Option<String>,
    reference: Option<String>,
    source_id: Option<String>,
    first_day: NaiveDate,
    last_day: NaiveDate,
    seen_in_this_form: bool,
}

/// These movements, in the detail that telling a rewording needs. `form` names the source's layout.
pub async fn candidates(connection: &mut PgConnection, ids: &[Uuid], form: &str) -> Result<Vec<Candidate>> {
    let found = sqlx::query_as(
        "select m.*, first_day, last_day, not exists (select from source_ids where movement_id = m.id and retired) and (i.form = $2 or exists (
                    select from movements other join imports on imports.id = other.import_id
                    where other.same_as = m.id and not other.in_review and other.voided_at is null and imports.form = $2
                )) as seen_in_this_form
         from movements m join imports i on i.id = m.import_id where m.id = any ($1) order by m.id",
    );
    let candidate = |one: Described| {
        let movement = Movement {
            date: Some(one.date),
            post_date: one.post_date,
            amount: one.amount,
            description: &one.description,
            counterparty: one.counterparty.as_deref(),
            reference: one.reference.as_deref(),
            source_id: one.source_id.as_deref(),
            instalment: one.instalment.map(|number| (number as u16, 0)),
            balance: one.balance,
            pending: false,
        };
        let (facts, source_days) = (Facts::of(one.date, &movement), one.first_day..=one.last_day);
        Candidate { id: one.id, facts, seen_in_this_form: one.seen_in_this_form, source_days }
    };
    Ok(found.bind(ids).bind(form).fetch(connection).map_ok(candidate).try_collect().await?)
}
