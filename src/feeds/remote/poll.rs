//! `feed.poll`: walks the pages of a connector's API. Each batch of records commits with the place that it reached.

use std::{cmp::Ordering, collections::HashSet};

use anyhow::Result;
use chrono::DateTime;
use indexmap::IndexMap;
use reqwest::header::LINK;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use sha2::{Digest, Sha256};

use super::{Gateway, Remote, next_link, oauth::Tokens, request, trouble, trouble::Trouble};
use crate::{
    connectors::{
        Connector, ReadOptions,
        paging::{By, Page, Paging},
        script::records,
        transport::{self, Declaration, as_text, at},
    },
    db::Tx,
    events::Publication,
    feeds::{BATCH_ROWS, Feed, Source, feed, submit},
    outbound::Reply,
    problem::invalid,
    queue::{Attempt, Job, Outcome, Placement},
};

const PURPOSE: &str = " cursor";
const BATCH_BYTES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
pub struct Poll {
    pub feed: String,
    /// Read every record again, and not only those since the last sync.
    #[serde(default)]
    pub from_the_start: bool,
}

/// Sealed when stored, since a page's URL may hold a token.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Cursor {
    /// Of the settings that it is good for.
    fingerprint: [u8; 32],
    /// What this walk asks from.
    since: Option<Value>,
    /// What the next walk will ask from, once this one has ended.
    reached: Option<Value>,
    /// A URL, a page number or the API's cursor.
    next_page: Option<Value>,
}

struct Walk<'a> {
    attempt: &'a Attempt,
    feed: &'a Feed,
    remote: Remote<'a>,
    connector: &'a dyn Connector,
    declared: &'a Declaration,
    request: &'a transport::Request,
    tokens: Option<Tokens<'a>>,
    cursor: Cursor,
    records: Vec<Box<RawValue>>,
    /// The most records on a page that led on.
    full_size: Option<usize>,
    /// Of the pages' bodies: an API that ignores the paging would go round for ever.
    seen: HashSet<[u8; 32]>,
}

impl Job for Poll {
    const KIND: &str = "feed.poll";
    type Needs = Gateway;

    fn placement(&self) -> Placement {
        Feed::pull_placement(&self.feed)
    }

    async fn run(self, attempt: &Attempt, gateway: &Gateway) -> Result<Outcome> {
        let feed = feed::named(&mut *attempt.pool().acquire().await?, attempt.origin.organization, &self.feed).await?;
        trouble::settle(attempt, &feed, Walk::resume(attempt, gateway, &feed, self.from_the_start)?.run().await).await
    }
}

impl<'a> Walk<'a> {
    fn resume(attempt: &'a Attempt, gateway: &'a Gateway, feed: &'a Feed, from_the_start: bool) -> Result<Self> {
        let remote = gateway.open(attempt.pool(), feed)?;
        let connector = &**gateway.connectors.get(&feed.connector).map_err(anyhow::Error::msg)?;
        let polled = connector.transport().and_then(|declared| Some((declared, declared.request.as_ref()?)));
        let (declared, request) =
            polled.ok_or_else(|| invalid("NOT_PULLABLE", "the feed's connector is no longer polled"))?;
        let settings = serde_json::to_vec(&(&feed.connector, remote.base.as_str(), &feed.config, &remote.credentials))?;
        let fingerprint = gateway.vault.fingerprint(&settings);
        let cursor: Option<Cursor> = feed.unseal(&gateway.vault, PURPOSE, feed.sealed_cursor.as_deref())?;
        let mut cursor = cursor
            .filter(|cursor| cursor.fingerprint == fingerprint && !(from_the_start && attempt.number == 1))
            .unwrap_or(Cursor { fingerprint, ..Cursor::default() });
        // A page's place may have expired since an earlier job gave up.
        cursor.next_page.take_if(|_| attempt.number == 1);
        let tokens = declared.oauth2.as_ref().map(|oauth| Tokens::load(&remote, feed, oauth)).transpose()?;
        Ok(Self {
            attempt,
            feed,
            remote,
            connector,
            declared,
            request,
            tokens,
            cursor,
            records: Vec::new(),
            full_size: None,
            seen: HashSet::new(),
        })
    }

    async fn run(mut self) -> Result<Outcome> {
        let mut bytes = 0;
        loop {
            let fetched = self.fetch().await.and_then(|reply| self.take(&reply).map(|()| reply.body.len()));
            bytes += fetched.as_ref().unwrap_or(&0);
            if fetched.is_ok() && self.cursor.next_page.is_none() {
                self.cursor.since = self.cursor.reached.clone();
                let mut tx = self.store().await?;
                let mut events = Publication::default();
                trouble::mark_synced(&mut tx, self.feed, None, &mut events).await?;
                events.publish(&mut tx, self.feed.cause(&self.attempt.origin)).await?;
                self.attempt.dismiss_failures(&mut tx, &self.feed.name, |_: Poll| true).await?;
                return self.attempt.commit(tx, Outcome::Done).await;
            }
            if fetched.is_err() || self.records.len() >= BATCH_ROWS || bytes >= BATCH_BYTES {
                self.attempt.checkpoint(self.store().await?).await?;
                bytes = fetched.map(|_| 0)?;
            }
        }
    }

    async fn fetch(&mut self) -> Result<Reply> {
        let mut was_refused = false;
        loop {
            let token = match &mut self.tokens {
                Some(tokens) => Some(tokens.access(&self.remote, was_refused).await?),
                None => None,
            };
            let mut request = self.next_request()?;
            let token = token.as_ref().map(|token| token.0.as_str());
            request::authenticate(&mut request, &self.remote, self.connector, &self.declared.auth, token)?;
            let reply = self.remote.send(request).await?;
            let told = || self.remote.describe(&reply).replace(token.unwrap_or("[secret]"), "[secret]");
            match reply.status.as_u16() {
                200..300 => return Ok(reply),
                401 if token.is_some() && !was_refused => was_refused = true,
                401 | 403 => {
                    let message = format!("the API refused the feed's credentials; renew them ({})", told());
                    return Err(Trouble::attention("INVALID_CREDENTIALS", message).into());
                }
                _ => return Err(invalid("REQUEST_REFUSED", told())),
            }
        }
    }

    fn next_request(&self) -> Result<reqwest::Request> {
        let Cursor { since, next_page, .. } = &self.cursor;
        let mut parameters = IndexMap::new();
        if let Some(incremental) = &self.declared.incremental {
            parameters.extend(
                since.clone().or(incremental.start.clone()).map(|since| (incremental.parameter.clone(), since)),
            );
        }
        let paging = self.declared.paging.as_ref();
        parameters.extend(paging.and_then(|paging| paging.parameter.clone().zip(next_page.clone().or(paging.start()))));
        let mut request = request::build(&self.remote, self.feed, self.request, parameters)?;
        if let Some(link) = next_page.as_ref().filter(|_| paging.is_some_and(|paging| paging.by == By::Link)) {
            *request.url_mut() = request.url().join(&as_text(link))?;
        }
        Ok(request)
    }

    /// Keeps a page's records, and moves the cursor past it.
    fn take(&mut self, reply: &Reply) -> Result<()> {
        let unreadable = |cause: String| Trouble::later(format!("the reply cannot be read: {cause}"));
        let records = records::of_json(&reply.body, self.declared.records.as_deref()).map_err(unreadable)?;
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let found = |path: &str| at(&body, path).filter(|value| *value != "" && *value != false).cloned();
        if !self.seen.insert(Sha256::digest(&reply.body).into()) && !records.is_empty() {
            return Err(invalid("PAGING_LOOP", "the API gave the same page twice; check `paging` in transport.yaml"));
        }
        let (count, undeclared) = (records.len(), Paging::default());
        self.records.extend(records);
        let page = Page {
            place: self.cursor.next_page.as_ref(),
            body: &body,
            records: count,
            link: reply.headers.contains_key(LINK).then(|| next_link(reply).into()),
            full_size: self.full_size.into_iter().chain(request::page_size(self.feed, self.request)).min(),
            bookmark: self.declared.incremental.as_ref().and_then(|incremental| incremental.from.as_deref()),
        };
        self.cursor.next_page = self.declared.paging.as_ref().unwrap_or(&undeclared).after(&page).map_err(|cause| {
            let way_out = "check `paging` in transport.yaml, where `has_more`, `size` or `ends_when_missing` can say how the last page looks";
            Trouble::attention("PAGING_STOPPED", format!("records may be left unread: {cause}; {way_out}"))
        })?;
        self.full_size = self.full_size.max(Some(count).filter(|count| *count > 0));
        if let Some(incremental) = &self.declared.incremental {
            let reached = self.cursor.reached.take();
            self.cursor.reached = match &incremental.field {
                None => incremental.from.as_deref().and_then(found).or(reached),
                Some(field) => {
                    let list = self.declared.records.as_deref().and_then(|path| at(&body, path)).unwrap_or(&body);
                    let values = list.as_array().into_iter().flatten().filter_map(|record| at(record, field));
                    values.chain(&reached).max_by(|a, b| compare(a, b)).cloned()
                }
            };
        }
        Ok(())
    }

    async fn store(&mut self) -> Result<Tx> {
        let mut tx = self.attempt.pool().begin().await?;
        let records = std::mem::take(&mut self.records);
        if !records.is_empty() {
            let source = Source::new("poll", serde_json::to_vec(&records)?);
            submit::unless_repeated(
                &mut tx,
                &self.attempt.origin,
                self.feed,
                &source,
                ReadOptions { synced: true, ..ReadOptions::default() },
                submit::Repeat::OfTheLast,
            )
            .await?;
        }
        let sealed = self.feed.seal(&self.remote.gateway.vault, PURPOSE, &self.cursor)?;
        sqlx::query("update feeds set sealed_cursor = $2 where id = $1")
            .bind(self.feed.id)
            .bind(sealed)
            .execute(&mut *tx)
            .await?;
        Ok(tx)
    }
}

/// As numbers, as moments, or else as text.
fn compare(a: &Value, b: &Value) -> Ordering {
    let key = |value: &Value| {
        let text = as_text(value);
        (text.parse::<Decimal>().ok(), DateTime::parse_from_rfc3339(&text).ok(), text)
    };
    key(a).cmp(&key(b))
}
