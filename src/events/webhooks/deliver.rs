//! `webhook.deliver`: sends one event to one endpoint.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError, atomic::AtomicU32},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bytes::Bytes;
use chrono::Utc;
use reqwest::{
    Method, Request, StatusCode,
    header::{CONTENT_TYPE, HeaderName, HeaderValue},
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::{FromRow, Row};
use tokio::{
    sync::{OnceCell, RwLock, Semaphore},
    time::timeout,
};
use url::Url;
use uuid::Uuid;

use super::{
    Dispatch, Format,
    deliveries::Answered,
    endpoints,
    health::{Health, Sign},
    missed,
    signing::Signer,
};
use crate::{
    access::OrganizationId,
    db::{self, Pool},
    events::{
        block::{Block, Stored},
        publish::Sequences,
    },
    outbound::{CallError, Outbound, Reach, Reply},
    queue::{Attempt, Job, Outcome, Placement, lanes},
    secrets::{Secret, Vault, redact},
};

const USUAL_BODY_BYTES: usize = 1024;
const MAX_REPLY_BYTES: usize = 4 << 10;
const MAX_CACHED_BLOCKS: usize = 96;
const MAX_CACHED_ENDPOINTS: usize = 10_000;
/// A delivery that finds no connection free for this long goes back to the queue, with no attempt spent.
const MAX_WAIT_FOR_CONNECTION: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deliver {
    pub(super) endpoint: Uuid,
    pub(super) organization: OrganizationId,
    pub(super) block: i64,
    pub(super) sequence: i64,
    pub(super) event_id: Uuid,
    pub(super) event_type: String,
    /// Fixed when it is queued, so that every attempt sends the same bytes.
    pub(super) format: Format,
}

/// What a worker's deliveries share.
pub struct Courier {
    outbound: Outbound,
    vault: Vault,
    blocks: Cache<(OrganizationId, i64), OnceCell<Block>>,
    routes: Cache<Uuid, Route>,
}

/// Forgets all that is unused when it is full, which is rare and costs only some reading again.
struct Cache<K, V>(Mutex<HashMap<K, Arc<V>>>, usize);

impl<K: Hash + Eq, V: Default> Cache<K, V> {
    fn get(&self, key: K) -> Arc<V> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= self.1 && !entries.contains_key(&key) {
            entries.retain(|_, value| Arc::strong_count(value) > 1);
        }
        entries.entry(key).or_default().clone()
    }
}

struct Route {
    /// With when it was read. `None` inside means that the endpoint was deleted.
    target: RwLock<Option<(Instant, Option<Arc<Target>>)>>,
    connections: Semaphore,
    failures_in_a_row: AtomicU32,
}

impl Default for Route {
    fn default() -> Self {
        Self {
            target: RwLock::default(),
            connections: Semaphore::new(lanes::NARROW),
            failures_in_a_row: AtomicU32::default(),
        }
    }
}

struct Target {
    url: Url,
    /// The organization's name, unless the endpoint is declared.
    made_by: Option<String>,
    enabled: bool,
    /// The newest first.
    signers: Vec<Signer>,
    /// What a reply may echo, and must not be kept.
    secrets: Vec<String>,
    health: Health,
}

impl Courier {
    pub fn new(outbound: Outbound, vault: Vault) -> Self {
        Self {
            outbound,
            vault,
            blocks: Cache(Mutex::default(), MAX_CACHED_BLOCKS),
            routes: Cache(Mutex::default(), MAX_CACHED_ENDPOINTS),
        }
    }

    /// Read once for all the deliveries of a claim, and never from before it.
    async fn target(&self, route: &Route, id: Uuid, attempt: &Attempt) -> Result<Option<Arc<Target>>> {
        let fresh = |cached: &Option<(Instant, _)>| {
            cached.as_ref().filter(|(at, _)| *at >= attempt.claimed_at).map(|(_, target)| Option::clone(target))
        };
        if let Some(target) = fresh(&*route.target.read().await) {
            return Ok(target);
        }
        let mut cached = route.target.write().await;
        if let Some(target) = fresh(&cached) {
            return Ok(target);
        }
        let read = (Instant::now(), Box::pin(self.read_target(attempt.pool(), id)).await?);
        Ok(cached.insert(read).1.clone())
    }

    async fn read_target(&self, pool: &Pool, id: Uuid) -> Result<Option<Arc<Target>>> {
        let query = sqlx::query(
            "select id, url, disabled_at is null and removed_at is null as enabled,
                    case when name is null then (select name from organizations o where o.id = organization_id) end as made_by,
                    array_remove(array[sealed_secret, case when previous_secret_until > now() then sealed_previous_secret end], null) as secrets,
                    failing_since is not null as is_failing, coalesce(failing_since + disable_after < now(), false) as has_failed_too_long,
                    exists (select from held_lanes where kind = $2 and lane = id) as is_held,
                    array(select unnest(plain_variables) from declarations) as plain_variables
             from webhook_endpoints where id = $1",
        );
        let Some(row) = query.bind(id).bind(Deliver::KIND).fetch_optional(pool).await? else { return Ok(None) };
        let signer = |sealed: &Vec<u8>| {
            let secret = String::from_utf8(self.vault.open(&endpoints::secret_purpose(id), sealed)?)?;
            Signer::new(Secret(secret)).map_err(anyhow::Error::msg)
        };
        let url: Url = row.try_get::<&str, _>("url")?.parse()?;
        let signers = row.try_get::<Vec<Vec<u8>>, _>("secrets")?.iter().map(signer).collect::<Result<Vec<_>>>()?;
        let in_url = [redact::tokens_of(&url), row.try_get("plain_variables")?].concat();
        Ok(Some(Arc::new(Target {
            secrets: signers.iter().map(|signer| signer.secret.0.clone()).chain(in_url).collect(),
            url,
            made_by: row.try_get("made_by")?,
            enabled: row.try_get("enabled")?,
            signers,
            health: Health::from_row(&row)?,
        })))
    }

    async fn send(
        &self,
        target: &Target,
        event: &Stored<'_>,
        body: &Bytes,
        patience: Duration,
    ) -> Result<Result<Reply, CallError>> {
        let (reach, started) = (target.made_by.as_deref().map_or(Reach::Declared, Reach::Of), Instant::now());
        let mut called = None;
        // The protocol's header has room for one signature. During a rotation, a receiver may still have the older secret.
        for signer in &target.signers {
            let request = request(target, signer, event, body)?;
            let reply = called.insert(
                self.outbound.call(request, reach, patience.saturating_sub(started.elapsed()), MAX_REPLY_BYTES).await,
            );
            if !reply
                .as_ref()
                .is_ok_and(|reply| matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))
            {
                break;
            }
        }
        called.context("the endpoint has no secret")
    }
}

fn request(target: &Target, signer: &Signer, event: &Stored<'_>, body: &Bytes) -> Result<Request> {
    // Checked when compiled, and not for each delivery.
    macro_rules! name {
        ($name:literal) => {
            const { HeaderName::from_static($name) }
        };
    }
    let (id, timestamp) = (event.id.to_string(), Utc::now().timestamp().to_string());
    let standard: Vec<String> = target.signers.iter().map(|signer| signer.standard(&id, &timestamp, body)).collect();
    let mut request = Request::new(Method::POST, target.url.clone());
    let headers = request.headers_mut();
    headers.reserve(16);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(name!("x-habilitalo-event"), event.r#type.try_into()?);
    headers.insert(name!("x-habilitalo-signature"), signer.of_body(body).try_into()?);
    headers.insert(name!("x-habilitalo-organization"), event.block.organization.as_str().try_into()?);
    headers.insert(name!("x-habilitalo-feed"), event.block.feed.as_deref().unwrap_or_default().try_into()?);
    headers.insert(name!("x-habilitalo-sequence"), event.sequence.into());
    if event.block.backfill {
        headers.insert(name!("x-habilitalo-backfill"), HeaderValue::from_static("true"));
    }
    headers.insert(name!("webhook-id"), id.try_into()?);
    headers.insert(name!("webhook-timestamp"), timestamp.try_into()?);
    headers.insert(name!("webhook-signature"), standard.join(" ").try_into()?);
    *request.body_mut() = Some(body.clone().into());
    Ok(request)
}

fn judge(called: &Result<Reply, CallError>) -> (Outcome, Sign) {
    match called {
        // 409 says that the receiver has it already.
        Ok(reply) if reply.status.is_success() || reply.status == StatusCode::CONFLICT => {
            (Outcome::Done, Sign::Accepted)
        }
        Ok(reply) if reply.status.is_client_error() && !reply.is_transient() => (
            Outcome::Fail(format!("HTTP {}", reply.status)),
            if reply.status == StatusCode::GONE { Sign::Gone } else { Sign::Rejected },
        ),
        Ok(reply) => (
            Outcome::Retry { error: format!("HTTP {}", reply.status), not_before: reply.retry_after() },
            Sign::Down(reply.retry_after()),
        ),
        Err(refusal @ CallError::Refused(_)) => (Outcome::Fail(refusal.to_string()), Sign::Rejected),
        Err(failure) => (Outcome::Retry { error: failure.to_string(), not_before: None }, Sign::Down(None)),
    }
}

impl Job for Deliver {
    const KIND: &str = "webhook.deliver";
    type Needs = Courier;

    fn placement(&self) -> Placement {
        Placement { lane: Some(self.endpoint), ..Placement::default() }
    }

    async fn run(self, attempt: &Attempt, courier: &Courier) -> Result<Outcome> {
        let route = courier.routes.get(self.endpoint);
        let Some(target) = courier.target(&route, self.endpoint, attempt).await? else {
            return Ok(Outcome::Cancel("the endpoint was deleted".into()));
        };
        let block = courier.blocks.get((self.organization, self.block));
        let event = block
            .get_or_try_init(|| Box::pin(Block::get(attempt.pool(), self.organization, self.block)))
            .await?
            .event(self.sequence)?;
        if !target.enabled && event.is_for_subscribers() {
            return Box::pin(self.miss(attempt)).await;
        }
        let connection = timeout(MAX_WAIT_FOR_CONNECTION, route.connections.acquire()).await;
        if connection.is_err() || target.health.hold_has_begun() {
            return Ok(Outcome::Snooze(Duration::ZERO));
        }
        let mut body = Vec::with_capacity(USUAL_BODY_BYTES);
        match self.format {
            Format::Envelope => serde_json::to_writer(&mut body, &event.envelope::<&RawValue>()?)?,
            Format::Canonical => serde_json::to_writer(&mut body, &event.canonical()?)?,
        }
        let started = Instant::now();
        let called = courier.send(&target, &event, &body.into(), attempt.patience()).await?;
        drop(connection);
        let reply = called.as_ref().ok();
        attempt.report(&Answered {
            status: reply.map(|reply| reply.status.as_u16()),
            duration_ms: Some(started.elapsed().as_millis() as u64),
            response: reply.map(|reply| reply.excerpt(target.secrets.iter().map(String::as_str))),
        })?;
        let (outcome, sign) = judge(&called);
        // Rare paths are boxed, or their kilobytes would be in each of thousands of deliveries.
        if target.health.is_news(sign, &route.failures_in_a_row)
            && let Err(error) = Box::pin(target.health.note(attempt, sign, &route.failures_in_a_row)).await
        {
            db::log_failure("note an endpoint's health", &error);
        }
        Ok(outcome)
    }
}

impl Deliver {
    /// Its one event.
    pub(super) fn stretch(&self) -> Dispatch {
        let sequences = Sequences { first: self.sequence, last: self.sequence };
        Dispatch { endpoint: self.endpoint, organization: self.organization, sequences }
    }

    async fn miss(&self, attempt: &Attempt) -> Result<Outcome> {
        let mut tx = attempt.pool().begin().await?;
        missed::note(&mut tx, &[(self.stretch(), 1)]).await?;
        attempt.commit(tx, Outcome::Cancel("the endpoint is disabled; the event is noted as missed".into())).await
    }
}
