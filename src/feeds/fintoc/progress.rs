//! How far each account of a link has been read.

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LinkAccount {
    pub account_id: Uuid,
    pub account: String,
    /// At the bank.
    pub name: String,
    pub currency: String,
    /// As the bank stated it at `refreshedAt`.
    pub balance: Option<String>,
    pub refreshed_at: Option<DateTime<Utc>>,
    pub stale: bool,
    pub history_from: Option<NaiveDate>,
    pub chunks_done: i32,
    pub chunks: i32,
}

/// A JSON array of them, for the feed `f`.
macro_rules! link_accounts_of_feed {
    () => {
        r#"(select coalesce(json_agg(shown order by account), '[]') from (
            select account_id as "accountId", (select name from accounts where id = account_id) as account, name, currency,
                   balance::text, refreshed_at as "refreshedAt", is_stale as stale, read.*
            from link_accounts l, lateral (
                select min(since) as "historyFrom", count(done_at) as "chunksDone", count(*) as chunks from fintoc_chunks c
                where (c.feed_id, c.account_id) = (l.feed_id, l.account_id)) read
            where l.feed_id = f.id) shown)"#
    };
}
pub(in crate::feeds) use link_accounts_of_feed;
