//! Fintoc's webhooks. They carry no movements, and are only a reason to read an account now.

use anyhow::Result;
use chrono::{DateTime, NaiveDate};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Link;
use crate::{
    access::OrganizationId,
    problem::invalid,
    queue::{self, NewJob, Origin},
};

#[derive(Deserialize)]
struct Notice {
    id: String,
    r#type: String,
    #[serde(default)]
    data: Value,
}

/// The feeds that a secret speaks for.
pub enum Audience<'a> {
    Feed(i64),
    Sharing(&'a str),
}

/// Answers how many syncs it queued: none for a repeat, or for what is not ours.
pub async fn take(connection: &mut PgConnection, audience: Audience<'_>, body: &[u8], trace_id: Uuid) -> Result<usize> {
    let notice: Notice =
        serde_json::from_slice(body).map_err(|_| invalid("NOT_AN_EVENT", "expected an event with `id` and `type`"))?;
    if !notice.r#type.starts_with("account.") && !notice.r#type.starts_with("link.") {
        return Ok(0);
    }
    let named = ["account_id", "refreshed_object_id", "id"].into_iter().find_map(|key| notice.data[key].as_str());
    let (feed, set) = match audience {
        Audience::Feed(id) => (Some(id), None),
        Audience::Sharing(name) => (None, Some(name)),
    };
    let feeds: Vec<(OrganizationId, String, Option<String>)> = sqlx::query_as(
        "with meant as (
            select f.id, f.organization_id, f.name, remote_id from feeds f
            left join link_accounts a on a.feed_id = f.id and remote_id = $3
            where (f.id = $1 or shared_credentials = $2 and (remote_id is not null or link_id = $3))
              and (select suspended_at is null from organizations where id = f.organization_id)),
         first as (insert into seen_events select organization_id, id, $4 from meant on conflict do nothing returning feed_id)
         select organization_id, name, remote_id from meant where id in (table first)",
    )
    .bind(feed)
    .bind(set)
    .bind(named)
    .bind(&Sha256::digest(&notice.id)[..])
    .fetch_all(&mut *connection)
    .await?;
    let job = |(organization, feed, account)| {
        NewJob::of(
            &Link { feed, account, since: notice.reaches_back_to() },
            &Origin { trace_id, ..Origin::new(organization) },
        )
    };
    Ok(queue::enqueue(connection, &feeds.into_iter().map(job).collect::<Result<Vec<_>>>()?).await?.len())
}

impl Notice {
    /// A change may be older than the trailing window. If it is not dated, the whole history is read.
    fn reaches_back_to(&self) -> Option<NaiveDate> {
        let dated = |movement: &Value| movement["post_date"].as_str()?.get(..10)?.parse().ok();
        let earliest = self.data["movements_changed"].as_array().and_then(|changed| changed.iter().map(dated).min()?);
        self.r#type.contains(".movements_").then(|| earliest.unwrap_or(DateTime::UNIX_EPOCH.date_naive()))
    }
}
