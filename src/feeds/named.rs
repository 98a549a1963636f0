//! What an API's ids name, and the events that a feed has taken.

use std::collections::HashMap;

use anyhow::Result;
use chrono::NaiveDate;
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

/// An event as the feed last gave it.
#[derive(Clone, Copy, FromRow)]
pub struct SeenEvent {
    /// `None` for one that was taken before digests were kept.
    pub digest: Option<i64>,
    pub import_id: Option<Uuid>,
}

/// Those of these events that the feed has taken before, by key.
pub async fn events(
    connection: &mut PgConnection,
    feed: &Feed,
    keys: &[[u8; 32]],
) -> Result<HashMap<[u8; 32], SeenEvent>> {
    let rows = sqlx::query("select key, digest, import_id from seen_events where feed_id = $1 and key = any ($2)");
    let rows = rows.bind(feed.id).bind(keys).fetch_all(connection).await?;
    rows.iter().map(|row| Ok((row.try_get("key")?, SeenEvent::from_row(row)?))).collect()
}

/// Keeps these digests, by key, as those of the import.
pub async fn note_events(
    connection: &mut PgConnection,
    feed: &Feed,
    import: Uuid,
    digests: HashMap<[u8; 32], i64>,
) -> Result<()> {
    if digests.is_empty() {
        return Ok(());
    }
    let (keys, digests): (Vec<_>, Vec<_>) = digests.into_iter().unzip();
    let upsert = sqlx::query(
        "insert into seen_events select $1, $2, key, digest, $5 from unnest($3::bytea[], $4::bigint[]) as seen (key, digest)
         on conflict (feed_id, key) do update set digest = excluded.digest, import_id = $5",
    );
    upsert.bind(feed.organization_id).bind(feed.id).bind(keys).bind(digests).bind(import).execute(connection).await?;
    Ok(())
}
