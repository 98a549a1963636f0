//! The accounts of a link, and the ledger account of each.

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::Value;
use sqlx::PgConnection;

use super::{api::Api, planning::Before};
use crate::{
    connectors::fintoc::Settings,
    feeds::Feed,
    ledger::accounts::{self, AccountName},
    money::Currency,
    problem::{conflict, invalid},
};

const MAX_ACCOUNT_PAGES: u32 = 10;

#[derive(Deserialize)]
pub struct RemoteAccount {
    pub id: String,
    name: Option<String>,
    number: Option<String>,
    r#type: Option<String>,
    currency: Currency,
    balance: Option<Figures>,
    pub refreshed_at: Option<DateTime<Utc>>,
    pub refresh_status: Option<String>,
    removed_from_link: Option<bool>,
}

#[derive(Deserialize)]
struct Figures {
    available: Option<i64>,
    current: Option<i64>,
    limit: Option<i64>,
}

impl RemoteAccount {
    /// Where its ledger account goes, if it is a debt.
    fn liabilities(&self) -> Option<&'static str> {
        match self.r#type.as_deref()? {
            "credit_card" => Some("liabilities:card"),
            "line_of_credit" => Some("liabilities:credit-line"),
            _ => None,
        }
    }

    /// From the holder's side. A debt is the part of the limit that is not available.
    pub fn balance(&self) -> Option<Decimal> {
        let Figures { available, current, limit } = self.balance.as_ref()?;
        let units = if self.liabilities().is_some() {
            available.zip(*limit).and_then(|(left, all)| left.checked_sub(all))
        } else {
            *current
        };
        self.currency.minor_units(units?).ok()
    }

    /// The balance, if it is the sum of the movements that Fintoc lists. A debt's counts holds and unbilled instalments too.
    pub fn settled_balance(&self) -> Option<Decimal> {
        let is_at_rest = self.refreshed_at.is_some() && !is_unsettled(self.refresh_status.as_deref());
        self.balance().filter(|_| is_at_rest && self.liabilities().is_none())
    }
}

/// None while Fintoc is at the bank, or if its last visit broke off.
pub async fn at_rest(api: &Api<'_>) -> Result<Vec<RemoteAccount>> {
    let link: Value = api.link().await?;
    if is_unsettled(link["refresh_status"].as_str()) { Ok(Vec::new()) } else { list(api).await }
}

fn is_unsettled(refresh_status: Option<&str>) -> bool {
    matches!(refresh_status, Some("refreshing" | "partially_refreshing" | "interrupted"))
}

pub async fn list(api: &Api<'_>) -> Result<Vec<RemoteAccount>> {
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

/// Of the accounts that share a number, as a checking account and its credit line may, one gets the name that is given for it.
fn mapped<'a>(settings: &'a Settings, remote: &RemoteAccount, all: &[RemoteAccount]) -> Option<&'a AccountName> {
    let by_number = || {
        let name = settings.accounts.get(remote.number.as_ref()?)?;
        let sharing =
            all.iter().filter(|other| other.number == remote.number && !settings.accounts.contains_key(&other.id));
        let meant =
            sharing.min_by_key(|other| other.liabilities().is_some() != name.as_str().starts_with("liabilities"))?;
        (meant.id == remote.id).then_some(name)
    };
    settings.accounts.get(&remote.id).or_else(by_number)
}

/// Answers the ledger account's name too.
pub async fn find_or_open(
    connection: &mut PgConnection,
    feed: &Feed,
    settings: &Settings,
    institution: &str,
    remote: &RemoteAccount,
    all: &[RemoteAccount],
) -> Result<(Before, String)> {
    let (number, r#type) =
        (remote.number.as_ref().unwrap_or(&remote.id), remote.r#type.as_deref().unwrap_or("account"));
    let identity = format!("{institution} {number} {type} {}", remote.currency);
    let mapped = mapped(settings, remote, all);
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
    let parent = remote.liabilities().filter(|_| !feed.account.starts_with("liabilities"));
    let parent = parent.map_or_else(|| feed.account.clone(), |parent| format!("{parent}:{}", feed.name));
    let below = |part: String| format!("{parent}:{}", part.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"));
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
