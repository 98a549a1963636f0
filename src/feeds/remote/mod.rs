//! Calling the API that a feed is pulled from.

mod oauth;
mod pace;
mod poll;
mod request;
pub(super) mod trouble;

use std::time::Duration;

use anyhow::Result;
use pace::Pace;
pub use poll::Poll;
use reqwest::{
    Request, StatusCode,
    header::{HeaderName, HeaderValue, LINK},
};
use serde_json::json;
use trouble::Trouble;
use url::Url;

use super::Feed;
use crate::{
    connectors::{
        Registry,
        credentials::{self, Credentials, Endpoint},
    },
    db::Pool,
    declarations::decode,
    outbound::{CallError, Outbound, Reach, Reply, parse_url},
    problem::invalid,
    secrets::Vault,
};

/// Under the 100 that Fintoc allows.
const DEFAULT_PER_SECOND: u32 = 90;
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 32 << 20;
/// A walk through many pages outlives a stray failure. Any longer wait is left to the queue.
const QUICK_RETRIES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const LONGEST_WAIT_IN_PLACE: Duration = Duration::from_secs(10);

/// What the jobs that call out are given.
#[derive(Clone)]
pub struct Gateway {
    pub connectors: Registry,
    pub outbound: Outbound,
    pub vault: Vault,
}

pub(super) struct Remote<'a> {
    gateway: &'a Gateway,
    pool: &'a Pool,
    base: Url,
    /// The organization, if it named the URL itself.
    named_by: Option<&'a str>,
    credentials: Credentials,
    pace: Pace,
}

impl Gateway {
    /// The feed's own, with those of its shared set.
    pub(super) fn credentials(&self, feed: &Feed) -> Result<(Endpoint, Credentials)> {
        let mut credentials: Credentials =
            feed.unseal(&self.vault, "", feed.sealed_credentials.as_deref())?.unwrap_or_default();
        let Some(name) = &feed.shared_credentials else {
            return Ok((decode(&feed.config).map_err(|fault| fault.into_problem("INVALID_FEED"))?, credentials));
        };
        let shared =
            self.connectors.shared(name, &feed.connector).map_err(|message| invalid("INVALID_FEED", message))?;
        credentials.extend(shared.values.clone());
        Ok((shared.endpoint.clone(), credentials))
    }

    pub(super) fn open<'a>(&'a self, pool: &'a Pool, feed: &'a Feed) -> Result<Remote<'a>> {
        let wrong = |message| invalid("INVALID_FEED", message);
        let connector = self.connectors.get(&feed.connector).map_err(wrong)?;
        let (endpoint, credentials) = self.credentials(feed)?;
        let base =
            parse_url(endpoint.base_url.as_deref().or(connector.base_url()).unwrap_or_default()).map_err(wrong)?;
        let is_operators = feed.declared || feed.shared_credentials.is_some() || endpoint.base_url.is_none();
        let key = credentials.get(credentials::main_field(&**connector)).or(credentials.get("clientId"));
        // Without a key, one organization's pace is no business of another's.
        let owner = key.map_or(&feed.organization, |key| &key.0);
        let pace = Pace {
            key: self.vault.fingerprint(json!([base.origin().ascii_serialization(), owner]).to_string().as_bytes()),
            per_second: endpoint.requests_per_second.map_or(DEFAULT_PER_SECOND, u32::from).into(),
        };
        Ok(Remote {
            gateway: self,
            pool,
            base,
            named_by: (!is_operators).then_some(&feed.organization),
            credentials,
            pace,
        })
    }
}

impl Remote<'_> {
    pub fn credential(&self, name: &str) -> Result<&str, Trouble> {
        let missing = || {
            Trouble::attention("MISSING_CREDENTIALS", format!("the feed has no `{name}`; add it to its credentials"))
        };
        self.credentials.get(name).map(|secret| secret.0.as_str()).ok_or_else(missing)
    }

    /// Below the base URL. Each segment is escaped.
    pub fn url<'s>(&self, segments: impl IntoIterator<Item = &'s str>) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// Answers any reply that trying again would not change.
    pub async fn send(&self, request: Request) -> Result<Reply> {
        if request.url().origin() != self.base.origin() {
            return Err(invalid(
                "OTHER_ORIGIN",
                "the API led to another origin, and credentials go only to the configured one",
            ));
        }
        self.send_as(request, self.named_by.map_or(Reach::Declared, Reach::Of)).await
    }

    async fn send_as(&self, request: Request, reach: Reach<'_>) -> Result<Reply> {
        let mut pauses = QUICK_RETRIES.into_iter();
        loop {
            match self.pace.reserve(self.pool).await? {
                wait if wait > LONGEST_WAIT_IN_PLACE => return Err(Trouble::Queued(wait).into()),
                wait if !wait.is_zero() => tokio::time::sleep(wait).await,
                _ => {}
            }
            let copy = request.try_clone().ok_or_else(|| anyhow::anyhow!("the request cannot be repeated"))?;
            let pause = pauses.next();
            let (error, not_before) = match self.gateway.outbound.call(copy, reach, TIMEOUT, MAX_REPLY_BYTES).await {
                Ok(reply) if reply.is_cut && reply.status.is_success() => {
                    let message =
                        format!("the reply is larger than {} MiB; ask for smaller pages", MAX_REPLY_BYTES >> 20);
                    return Err(invalid("REPLY_TOO_LARGE", message));
                }
                Ok(reply) if !reply.is_transient() => return Ok(reply),
                Ok(reply) => {
                    if reply.status == StatusCode::TOO_MANY_REQUESTS {
                        self.pace.slow_down(self.pool, reply.retry_after().or(pause).unwrap_or_default()).await?;
                    }
                    (self.describe(&reply), reply.retry_after())
                }
                Err(refused @ CallError::Refused(_)) => return Err(invalid("ADDRESS_REFUSED", refused.to_string())),
                Err(CallError::Failed(error)) => (error, None),
            };
            match pause.map(|pause| pause.max(not_before.unwrap_or_default())) {
                Some(pause) if pause <= LONGEST_WAIT_IN_PLACE => tokio::time::sleep(pause).await,
                _ => return Err(Trouble::Later { error, not_before }.into()),
            }
        }
    }

    /// With the credentials blotted out, also as they are written in a URL.
    pub fn describe(&self, reply: &Reply) -> String {
        let plain = self.credentials.values().map(|secret| secret.0.clone());
        let in_url = |secret: &str| {
            let in_path = self.url([secret]).path_segments().and_then(Iterator::last).map(str::to_owned);
            [url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(), in_path.unwrap_or_default()]
        };
        let secrets: Vec<String> = plain.clone().chain(plain.flat_map(|secret| in_url(&secret))).collect();
        format!("HTTP {}: {}", reply.status.as_u16(), reply.excerpt(secrets.iter().map(String::as_str)))
    }
}

pub(super) fn set_header(request: &mut Request, name: &str, value: &str) -> Result<()> {
    let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    let unfit =
        || Trouble::attention("INVALID_CREDENTIALS", format!("the header {name} cannot hold what the feed gives it"));
    let (name, value) = header.ok_or_else(unfit)?;
    request.headers_mut().insert(name, value);
    Ok(())
}

/// The target of `rel="next"` in the `Link` headers (RFC 8288).
pub(super) fn next_link(reply: &Reply) -> Option<&str> {
    let links =
        reply.headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split('<'));
    let is_next = |parameter: &str| {
        let relations = parameter.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("rel"));
        relations.is_some_and(|(_, names)| names.split(['"', ' ', ',']).any(|name| name.eq_ignore_ascii_case("next")))
    };
    links
        .filter_map(|link| link.split_once('>'))
        .find(|(_, parameters)| parameters.split(';').any(is_next))
        .map(|link| link.0)
}
