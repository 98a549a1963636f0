//! `fintoc.link`: checks a link, gives each of its accounts one in the ledger, and queues their chunks.

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{
    api::{Api, RECONNECT},
    planning::{self, Before, Occasion},
};
use crate::{
    access::organizations,
    connectors::fintoc::Settings,
    declarations::decode,
    events::Publication,
    feeds::{
        Feed,
        events::Stale,
        feed,
        remote::{Gateway, trouble, trouble::Trouble},
    },
    ledger::accounts::{self, AccountName},
    money::Currency,
    problem::{conflict, invalid},
    queue::{self, Attempt, Job, NewJob, Outcome, Placement},
};

const DEFAULT_STALE_AFTER: Duration = Duration::from_secs(3 * 24 * 3600);
const MAX_ACCOUNT_PAGES: u32 = 10;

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
    institution: Option<Institution>,
    last_time_refreshed: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct Institution {
    id: String,
}

#[derive(Deserialize)]
struct RemoteAccount {
    id: String,
    name: Option<String>,
    number: Option<String>,
    r#type: Option<String>,
    currency: Currency,
    balance: Option<Balance>,
    refreshed_at: Option<DateTime<Utc>>,
    removed_from_link: Option<bool>,
}

#[derive(Deserialize)]
struct Balance {
    current: Option<i64>,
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
        if link.status.as_deref() == Some("login_required") {
            return Err(Trouble::attention(
                "LOGIN_REQUIRED",
                format!("the link needs a new login at the bank; {RECONNECT}"),
            )
            .into());
        }
        let remotes = list_accounts(api).await?;
        let today = organizations::get(attempt.pool(), feed.organization_id).await?.today();
        let (mut tx, mut events, mut jobs) = (attempt.pool().begin().await?, Publication::default(), Vec::new());
        adopt_link(&mut tx, feed, &link.id).await?;
        for remote in remotes.iter().filter(|remote| self.account.as_ref().is_none_or(|only| *only == remote.id)) {
            let (before, account) = find_or_open(&mut tx, feed, &settings, &link, remote).await?;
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
            .bind(remote.balance.as_ref().and_then(|balance| remote.currency.minor_units(balance.current?).ok()))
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
        trouble::mark_synced(&mut tx, feed).await?;
        events.publish(&mut tx, feed.cause(&attempt.origin)).await?;
        attempt.dismiss_failures(&mut tx, &self.feed, |failed: Self| self.covers(&failed)).await?;
        attempt.commit(tx, Outcome::Done).await
    }

    fn covers(&self, other: &Self) -> bool {
        (self.account.is_none() || self.account == other.account)
            && other.since.is_none_or(|theirs| self.since.is_some_and(|ours| ours <= theirs))
    }
}

async fn list_accounts(api: &Api<'_>) -> Result<Vec<RemoteAccount>> {
    let mut accounts = Vec::new();
    for number in 1..=MAX_ACCOUNT_PAGES {
        let page = api.page::<RemoteAccount>(&["accounts"], &[], number).await?;
        accounts.extend(page.rows.into_iter().filter(|account| account.removed_from_link != Some(true)));
        if !page.has_next {
            return Ok(accounts);
        }
    }
    Err(invalid("TOO_MANY_ACCOUNTS", "a link has up to 3,000 accounts"))
}

/// A new link may give the same movements other ids, so the old ids stop telling rows apart.
async fn adopt_link(connection: &mut PgConnection, feed: &Feed, link_id: &str) -> Result<()> {
    let statement = "with changed as (update feeds set link_id = $2 where id = $1 and link_id is distinct from $2 returning id)
                     update source_ids set retired = true, missed = false where feed_id = $1 and exists (table changed)";
    sqlx::query(statement).bind(feed.id).bind(link_id).execute(connection).await?;
    Ok(())
}

/// Answers the ledger account's name too.
async fn find_or_open(
    connection: &mut PgConnection,
    feed: &Feed,
    settings: &Settings,
    link: &RemoteLink,
    remote: &RemoteAccount,
) -> Result<(Before, String)> {
    let institution = link.institution.as_ref().map_or("", |institution| &institution.id);
    let (number, r#type) =
        (remote.number.as_ref().unwrap_or(&remote.id), remote.r#type.as_deref().unwrap_or("account"));
    let identity = format!("{institution} {number} {type} {}", remote.currency);
    let mapped = settings.accounts.get(&remote.id).or(settings.accounts.get(number));
    let found = sqlx::query_as(
        "select account_id, refreshed_at, planned_on, (select name from accounts where id = account_id) from link_accounts
         where feed_id = $1 and (remote_id = $2 or identity = $3) order by remote_id = $2 desc limit 1",
    );
    if let Some((account_id, refreshed_at, planned_on, name)) =
        found.bind(feed.id).bind(&remote.id).bind(&identity).fetch_optional(&mut *connection).await?
    {
        let moved = || {
            conflict("ACCOUNT_IN_USE", format!("the account {number} already fills {name}; keep that in `accounts`"))
        };
        ensure!(mapped.is_none_or(|mapped| mapped.as_str() == name), moved());
        return Ok((Before { account_id, refreshed_at, planned_on }, name));
    }
    // A credit line, or an account in another currency, may have the number of its checking account.
    let below =
        |part: String| format!("{}:{}", feed.account, part.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"));
    let own = [number.clone(), format!("{number}-{type}-{}", remote.currency), remote.id.clone()].map(below);
    let names = mapped.cloned().into_iter().chain(own.into_iter().filter_map(|name| name.parse::<AccountName>().ok()));
    for name in names {
        let account = accounts::open(connection, feed.organization_id, &name).await?;
        if account.objection_to(remote.currency).is_some() {
            continue;
        }
        let insert = sqlx::query(
            "insert into link_accounts values ($1, $2, $3, $4, $5, $6, $7, $8) on conflict (feed_id, account_id) do nothing",
        );
        let insert = insert.bind(feed.organization_id).bind(feed.id).bind(account.id).bind(&remote.id).bind(&identity);
        let insert = insert.bind(remote.name.as_ref().unwrap_or(number)).bind(institution).bind(remote.currency);
        if insert.execute(&mut *connection).await?.rows_affected() == 1 {
            accounts::set_currency(connection, &account, remote.currency).await?;
            return Ok((Before { account_id: account.id, refreshed_at: None, planned_on: None }, account.name));
        }
    }
    Err(conflict("ACCOUNT_IN_USE", format!("name a ledger account for {number} in the feed's `accounts`")))
}
