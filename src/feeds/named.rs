//! What an API's ids name, and the events that a feed has taken.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use chrono::NaiveDate;
use futures_util::TryStreamExt;
use rust_decimal::Decimal;
use sqlx::{FromRow, PgConnection, Row};
use uuid::Uuid;

use super::Feed;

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
