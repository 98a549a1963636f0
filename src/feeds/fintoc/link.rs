//! `fintoc.link`: checks a link, gives each of its accounts one in the ledger, and queues their chunks.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{
    accounts,
    api::{Api, RECONNECT},
    planning::{self, Occasion},
};
use crate::{
    access::organizations,
    connectors::fintoc::Settings,
    declarations::decode,
    events::Publication,
    feeds::{
        Feed,
        events::{NeedsAttention, Stale},
        feed,
        remote::{Gateway, trouble, trouble::Trouble},
    },
    queue::{self, Attempt, Job, NewJob, Outcome, Placement},
};

const DEFAULT_STALE_AFTER: Duration = Duration::from_secs(3 * 24 * 3600);

#[derive(Serialize, Deserialize)]
pub struct Link {
    pub feed: String,
    /// Fintoc's id of the only account to read.
    pub account: Option<String>,
    pub since: Option<NaiveDate>,
}

#[derive(Deserialize)]
struct RemoteLink {
    id: String,
    status: Option<String>,
    active: Option<bool>,
    refresh_status: Option<String>,
    institution: Option<Institution>,
    last_time_refreshed: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct Institution {
    id: String,
}

impl RemoteLink {
    fn check(&self) -> Result<(), Trouble> {
        match (self.status.as_deref(), self.active) {
            (Some("login_required"), _) => Err(Trouble::attention(
                "LOGIN_REQUIRED",
                format!("the link needs a new login at the bank; {RECONNECT}"),
            )),
            (Some("inactive"), _) | (_, Some(false)) => Err(Trouble::attention(
                "LINK_INACTIVE",
                "the link is inactive, so Fintoc no longer goes to the bank; activate it in Fintoc's dashboard",
            )),
            _ => Ok(()),
        }
    }
}

impl Job for Link {
    const KIND: &str = "fintoc.link";
    type Needs = Gateway;

    fn placement(&self) -> Placement {
        Feed::pull_placement(&self.feed)
    }

    async fn run(self, attempt: &Attempt, gateway: &Gateway) -> Result<Outcome> {
        let feed = feed::named(&mut *attempt.pool().acquire().await?, attempt.origin.organization, &self.feed).await?;
        let api = Api(gateway.open(attempt.pool(), &feed)?);
        trouble::settle(attempt, &feed, self.sync(attempt, &api, &feed).await).await
    }
}

impl Link {
    async fn sync(&self, attempt: &Attempt, api: &Api<'_>, feed: &Feed) -> Result<Outcome> {
        let settings: Settings = decode(&feed.config).map_err(|fault| fault.into_problem("INVALID_FEED"))?;
        let link: RemoteLink = api.link().await?;
        link.check()?;
        let remotes = accounts::list(api).await?;
        let institution = link.institution.as_ref().map_or("", |institution| &institution.id);
        let today = organizations::get(attempt.pool(), feed.organization_id).await?.today();
        let (mut tx, mut events, mut jobs) = (attempt.pool().begin().await?, Publication::default(), Vec::new());
        adopt_link(&mut tx, feed, &link.id).await?;
        for remote in remotes.iter().filter(|remote| self.account.as_ref().is_none_or(|only| *only == remote.id)) {
            let (before, account) =
                accounts::find_or_open(&mut tx, feed, &settings, institution, remote, &remotes).await?;
            let refreshed_at = remote.refreshed_at.or(link.last_time_refreshed);
            let stale_since = refreshed_at
                .filter(|&at| at + settings.stale_after.map_or(DEFAULT_STALE_AFTER, |span| span.0) < Utc::now());
            let was_stale: bool = sqlx::query_scalar(
                "update link_accounts a set remote_id = $3, balance = $4, refreshed_at = coalesce($5, a.refreshed_at), is_stale = $6
                 from link_accounts old where (a.feed_id, a.account_id, old.feed_id, old.account_id) = ($1, $2, $1, $2)
                 returning old.is_stale",
            )
            .bind(feed.id)
            .bind(before.account_id)
            .bind(&remote.id)
            .bind(remote.balance())
            .bind(remote.refreshed_at)
            .bind(stale_since.is_some())
            .fetch_one(&mut *tx)
            .await?;
            if let Some(refreshed_at) = stale_since.filter(|_| !was_stale) {
                events.add(&Stale {
                    feed: &feed.name,
                    account_id: before.account_id,
                    account: &account,
                    refreshed_at,
                })?;
            }
            let occasion =
                Occasion { settings: &settings, today, since: self.since, is_refreshed: remote.refreshed_at.is_some() };
            for chunk in planning::plan(&mut tx, feed, &before, &occasion).await? {
                let (unique_key, overrides) = (Some(chunk.id.to_string()), attempt.overrides.clone());
                jobs.push(NewJob { unique_key, overrides, ..NewJob::of(&chunk, &attempt.origin)? });
            }
        }
        queue::enqueue(&mut tx, &jobs).await?;
        let is_interrupted = |status: &Option<String>| status.as_deref() == Some("interrupted");
        let mut statuses = remotes.iter().map(|remote| &remote.refresh_status).chain([&link.refresh_status]);
        let message = "Fintoc's last visit to the bank was interrupted, so movements may be missing; check the link in its dashboard";
        let interrupted = NeedsAttention { feed: &feed.name, code: "REFRESH_INTERRUPTED", message };
        let lasting = statuses.any(is_interrupted).then_some(&interrupted);
        trouble::mark_synced(&mut tx, feed, lasting, &mut events).await?;
        events.publish(&mut tx, feed.cause(&attempt.origin)).await?;
        attempt.dismiss_failures(&mut tx, &self.feed, |failed: Self| self.covers(&failed)).await?;
        attempt.commit(tx, Outcome::Done).await
    }

    fn covers(&self, other: &Self) -> bool {
        (self.account.is_none() || self.account == other.account)
            && other.since.is_none_or(|theirs| self.since.is_some_and(|ours| ours <= theirs))
    }
}

/// A new link may give the same movements other ids, so the old ids stop telling rows apart.
async fn adopt_link(connection: &mut PgConnection, feed: &Feed, link_id: &str) -> Result<()> {
    let statement = "with changed as (update feeds set link_id = $2 where id = $1 and link_id is distinct from $2 returning id)
                     update source_ids set retired = true, missed = false where feed_id = $1 and exists (table changed)";
    sqlx::query(statement).bind(feed.id).bind(link_id).execute(connection).await?;
    Ok(())
}
