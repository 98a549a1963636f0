//! Webhook endpoints, their deliveries, and the event log.

use std::time::Duration;

use url::Url;

use super::{change::Change, jobs, prelude::*};
use crate::{
    access::organizations,
    declarations::Fault,
    events::{
        log::{self, LoggedEvent},
        webhooks::{
            Settings,
            deliveries::{self, Delivery, Replay},
            endpoints::{self, Endpoint},
        },
    },
    outbound::Reach,
    problem::invalid,
    queue::{JobState, Origin, inspect},
    secrets::{Secret, redact},
};

/// A back office reads every organization's.
pub async fn events(actor: &Actor, only_type: Option<&str>, page: &PageRequest) -> Result<Page<LoggedEvent>> {
    let of = match actor.scope() {
        Some(id) if organizations::get(actor.pool(), id).await?.sees_all_events => None,
        scope => scope,
    };
    log::read(actor.pool(), of, only_type, page).await
}

fn redacted(actor: &Actor, endpoint: Endpoint) -> Endpoint {
    Endpoint { url: actor.project().redactor.and(&endpoint.plain_variables).text(&endpoint.url), ..endpoint }
}

pub async fn list(actor: &Actor, page: &PageRequest) -> Result<Page<Endpoint>> {
    let found = endpoints::list(&mut *actor.as_declared().await?, actor.scope(), page).await?;
    found.try_map(|endpoint| Ok(redacted(actor, endpoint)))
}

pub async fn get(actor: &Actor, id: Uuid) -> Result<Endpoint> {
    Ok(redacted(actor, endpoints::get(&mut *actor.as_declared().await?, actor.scope(), id).await?))
}

pub async fn deliveries(
    actor: &Actor,
    id: Uuid,
    state: Option<JobState>,
    page: &PageRequest,
) -> Result<Page<Delivery>> {
    deliveries::list(actor.pool(), &get(actor, id).await?, state, page).await
}

#[derive(Serialize, ToSchema)]
pub struct WithSecret {
    /// Shown this once.
    #[schema(value_type = String)]
    secret: Secret,
    #[serde(flatten)]
    endpoint: Endpoint,
}

fn check_address(actor: &Actor, organization: &str, url: Result<Option<Url>, Fault>) -> Result<()> {
    let Some(url) = url.map_err(|fault| fault.into_problem("INVALID_REQUEST"))? else { return Ok(()) };
    redact::refuse_hidden("url", url.as_str())?;
    let checked = actor.project().outbound.check(&url, Reach::Of(organization));
    checked.map_err(|refusal| invalid("ADDRESS_NOT_ALLOWED", refusal.to_string()))
}

pub async fn create(actor: &Actor, settings: &Settings) -> Result<WithSecret> {
    let (mut change, origin) = actor.begin_here(Action::CreateEndpoint).await?;
    let owner = organizations::get(&mut *change, origin.organization).await?;
    check_address(actor, &owner.name, settings.check_complete(false))?;
    let (id, secret) = endpoints::create(&mut change, &actor.project().vault, owner.id, None, settings).await?;
    let endpoint = endpoints::get(&mut *change, None, id).await?;
    let details = json!({ "url": actor.project().redactor.text(&endpoint.url), "events": endpoint.events });
    change.commit(id, details, WithSecret { secret, endpoint }).await
}

async fn begin(actor: &Actor, action: Action, id: Uuid) -> Result<(Change<'_>, Origin, Endpoint)> {
    let mut change = actor.begin(action).await?;
    let endpoint = endpoints::get(&mut *change, actor.scope(), id).await?;
    let origin = change.enter(endpoint.organization_id).await?;
    Ok((change, origin, redacted(actor, endpoint)))
}

/// Answers the endpoint as it is now.
async fn commit(actor: &Actor, mut change: Change<'_>, id: Uuid) -> Result<Endpoint> {
    let endpoint = redacted(actor, endpoints::get(&mut *change, None, id).await?);
    change.commit(id, json!({ "name": endpoint.name, "url": endpoint.url, "events": endpoint.events }), endpoint).await
}

/// Changes the settings that are given.
pub async fn update(actor: &Actor, id: Uuid, settings: &Settings) -> Result<Endpoint> {
    let (mut change, _, endpoint) = begin(actor, Action::UpdateEndpoint, id).await?;
    endpoint.require_undeclared()?;
    // A URL that comes back as it was shown stays as it is stored.
    let settings = &Settings { url: settings.url.clone().filter(|url| *url != endpoint.url), ..settings.clone() };
    check_address(actor, &endpoint.organization, settings.check())?;
    endpoints::update(&mut change, &actor.project().vault, id, settings).await?;
    if settings.secret.is_some() {
        change.record_as(Action::RotateEndpointSecret, id, json!({}));
    }
    commit(actor, change, id).await
}

pub async fn delete(actor: &Actor, id: Uuid) -> Result<()> {
    let (mut change, _, endpoint) = begin(actor, Action::DeleteEndpoint, id).await?;
    endpoint.require_undeclared()?;
    endpoints::delete(&mut change, id).await?;
    change.commit(id, json!({ "url": endpoint.url }), ()).await
}

pub async fn disable(actor: &Actor, id: Uuid) -> Result<Endpoint> {
    let (mut change, ..) = begin(actor, Action::DisableEndpoint, id).await?;
    endpoints::disable(&mut change, id, &format!("{} disabled it", actor.user())).await?;
    commit(actor, change, id).await
}

pub async fn enable(actor: &Actor, id: Uuid) -> Result<Endpoint> {
    let (mut change, ..) = begin(actor, Action::EnableEndpoint, id).await?;
    endpoints::enable(&mut change, id).await?;
    commit(actor, change, id).await
}

/// A secret is generated if none is given. The old one signs too for as long as `overlap`.
pub async fn rotate_secret(
    actor: &Actor,
    id: Uuid,
    secret: Option<Secret>,
    overlap: Option<Duration>,
) -> Result<WithSecret> {
    let (mut change, _, endpoint) = begin(actor, Action::RotateEndpointSecret, id).await?;
    endpoint.require_undeclared()?;
    let overlap = overlap.unwrap_or(endpoints::DEFAULT_OVERLAP);
    let secret = endpoints::rotate_secret(&mut change, &actor.project().vault, id, secret, overlap).await?;
    let endpoint = redacted(actor, endpoints::get(&mut *change, None, id).await?);
    change.commit(id, json!({ "overlapSeconds": overlap.as_secs() }), WithSecret { secret, endpoint }).await
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pinged {
    pub delivery_id: Uuid,
}

pub async fn ping(actor: &Actor, id: Uuid) -> Result<Pinged> {
    let (mut change, origin, endpoint) = begin(actor, Action::PingEndpoint, id).await?;
    let delivery_id = deliveries::ping(&mut change, &origin, &endpoint).await?;
    change.commit(id, json!({ "deliveryId": delivery_id }), Pinged { delivery_id }).await
}

#[derive(Serialize, ToSchema)]
pub struct Replayed {
    /// Of a time range, all that it has: those that the endpoint does not take are not sent.
    pub events: u64,
}

pub async fn replay(actor: &Actor, id: Uuid, replay: &Replay) -> Result<Replayed> {
    let (mut change, origin, endpoint) = begin(actor, Action::ReplayDeliveries, id).await?;
    if let Some(delivery) = replay.delivery
        && let Some(seen) = change.seen()
    {
        let job = inspect::get(&mut *change, Some(origin.organization), delivery).await?;
        jobs::require_unchanged(&seen, job.state, job.ended_at)?;
    }
    let events = deliveries::replay(&actor.app().queue, &mut change, &origin, &endpoint, replay).await?;
    let since = replay.since.map(|moment| moment.0);
    let details = json!({ "events": events, "delivery": replay.delivery, "failed": replay.failed, "since": since });
    change.commit(id, details, Replayed { events }).await
}
