//! Which days of an account a sync reads, as chunks of three months.

use anyhow::Result;
use chrono::{DateTime, Days, Months, NaiveDate, Utc};
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::Chunk;
use crate::{connectors::fintoc::Settings, feeds::Feed};

const HISTORY: Months = Months::new(24);
const LONGEST_HISTORY: Months = Months::new(120);
const CHUNK: Months = Months::new(3);
const DEFAULT_REREAD_DAYS: u16 = 35;

/// An account as the sync before left it.
#[derive(FromRow)]
pub struct Before {
    pub account_id: Uuid,
    pub refreshed_at: Option<DateTime<Utc>>,
    pub planned_on: Option<NaiveDate>,
}

pub struct Occasion<'a> {
    pub settings: &'a Settings,
    pub today: NaiveDate,
    /// Someone asks to read again from here.
    pub since: Option<NaiveDate>,
    /// Fintoc has been to the bank at least once.
    pub is_refreshed: bool,
}

/// Answers every chunk that is still to be read, those of earlier syncs first.
pub async fn plan(
    connection: &mut PgConnection,
    feed: &Feed,
    before: &Before,
    occasion: &Occasion<'_>,
) -> Result<Vec<Chunk>> {
    let Occasion { settings, today, .. } = *occasion;
    let (begun_at, unsettled): (Option<NaiveDate>, Option<NaiveDate>) = sqlx::query_as(
        "with tidied as (delete from fintoc_chunks where feed_id = $1 and account_id = $2 and not backfill and done_at is not null),
         handed_on as (update fintoc_chunks set pending = 0, first_pending = null, failed = 0, row_count = 0 where feed_id = $1 and account_id = $2 and backfill),
         planned as (update link_accounts set planned_on = $3 where feed_id = $1 and account_id = $2)
         select min(since) filter (where backfill),
                least(min(first_pending), (select min(post_date) from source_ids where feed_id = $1 and account_id = $2 and missed))
         from fintoc_chunks where feed_id = $1 and account_id = $2",
    )
    .bind(feed.id)
    .bind(before.account_id)
    .bind(today)
    .fetch_one(&mut *connection)
    .await?;
    let start = settings.sync_from.map_or(today - HISTORY, |start| start.max(today - LONGEST_HISTORY));
    // Until its first refresh ends, Fintoc shows only a part of the history.
    let begun_at = begun_at.filter(|_| before.refreshed_at.is_some() || !occasion.is_refreshed);
    let mut spans: Vec<_> = chunks(start, begun_at, today).map(|span| (span, true)).collect();
    if let Some(begun_at) = begun_at {
        let complete_until = before.planned_on.into_iter().chain(before.refreshed_at.map(|at| at.date_naive())).min();
        let window =
            complete_until.unwrap_or(today) - Days::new(settings.reread_days.unwrap_or(DEFAULT_REREAD_DAYS).into());
        let since = unsettled.into_iter().chain(occasion.since).fold(window, NaiveDate::min);
        spans.extend(
            chunks(since.max(settings.sync_from.unwrap_or(begun_at)).max(begun_at), None, today)
                .map(|span| (span, false)),
        );
    }
    for ((since, until), backfill) in spans {
        let insert = sqlx::query("insert into fintoc_chunks values ($1, $2, $3, $4, $5, $6, $7)");
        let insert = insert.bind(Uuid::now_v7()).bind(feed.organization_id).bind(feed.id).bind(before.account_id);
        insert.bind(since).bind(until).bind(backfill).execute(&mut *connection).await?;
    }
    let unread = sqlx::query_as(
        "select id, $3 as feed, account_id as account, since, until, backfill from fintoc_chunks
         where feed_id = $1 and account_id = $2 and done_at is null order by id",
    );
    Ok(unread.bind(feed.id).bind(before.account_id).bind(&feed.name).fetch_all(connection).await?)
}

/// With no `end`, the last one is open, since a posting date may lie in the future.
fn chunks(
    start: NaiveDate,
    end: Option<NaiveDate>,
    today: NaiveDate,
) -> impl Iterator<Item = (NaiveDate, Option<NaiveDate>)> {
    let boundary =
        move |since: &NaiveDate| Some(*since + CHUNK).filter(|until| *until + Days::new(3) < end.unwrap_or(today));
    let first = Some(start).filter(|start| end.is_none_or(|end| *start < end));
    std::iter::successors(first, boundary).map(move |since| (since, boundary(&since).or(end)))
}
