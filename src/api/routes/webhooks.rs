use super::prelude::*;
use crate::{
    declarations::Span,
    events::webhooks::{
        Settings,
        deliveries::{Delivery, Replay},
        endpoints::Endpoint,
    },
    operations::webhooks::{self, Pinged, Replayed, WithSecret},
    queue::JobState,
    secrets::Secret,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_endpoints, create_endpoint))
        .routes(routes!(get_endpoint, update_endpoint, delete_endpoint))
        .routes(routes!(disable_endpoint))
        .routes(routes!(enable_endpoint))
        .routes(routes!(rotate_secret))
        .routes(routes!(ping_endpoint))
        .routes(routes!(list_deliveries))
        .routes(routes!(replay_deliveries))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Whose {
    /// The protocol's way to name the organization.
    organization_id: Option<String>,
}

/// Webhook endpoints, with their health
#[utoipa::path(get, path = "/api/habilitalo/webhooks", params(Whose, PageRequest), responses((status = 200, body = Page<Endpoint>)))]
async fn list_endpoints(actor: Actor, Listing(whose, page): Listing<Whose>) -> ApiResult {
    let actor = match whose.organization_id {
        Some(name) => actor.within(&name).await?,
        None => actor,
    };
    ok(webhooks::list(&actor, &page).await)
}

/// Make an endpoint; 409 if the organization has one with that URL (admin)
#[utoipa::path(post, path = "/api/habilitalo/webhooks", request_body = Settings, responses((status = 201, body = WithSecret)))]
async fn create_endpoint(request: Unread) -> ApiResult {
    let (actor, settings) = request.json(Action::CreateEndpoint).await?;
    created(webhooks::create(&actor, &settings).await)
}

/// One endpoint
#[utoipa::path(get, path = "/api/habilitalo/webhooks/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Endpoint)))]
async fn get_endpoint(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(webhooks::get(&actor, id).await)
}

/// Change the settings that are given (admin)
#[utoipa::path(
    patch, path = "/api/habilitalo/webhooks/{id}", params(("id" = Uuid, Path)), request_body = Settings,
    responses((status = 200, body = Endpoint))
)]
async fn update_endpoint(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, settings) = request.json(Action::UpdateEndpoint).await?;
    ok(webhooks::update(&actor, id, &settings).await)
}

/// Delete an endpoint, and cancel what waits for it (admin)
#[utoipa::path(delete, path = "/api/habilitalo/webhooks/{id}", params(("id" = Uuid, Path)), responses((status = 204)))]
async fn delete_endpoint(actor: Actor, Path(id): Path<Uuid>) -> ApiResult<StatusCode> {
    webhooks::delete(&actor, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send it nothing, and note what it misses (admin)
#[utoipa::path(post, path = "/api/habilitalo/webhooks/{id}/disable", params(("id" = Uuid, Path)), responses((status = 200, body = Endpoint)))]
async fn disable_endpoint(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(webhooks::disable(&actor, id).await)
}

/// Send it new events again; those that it missed wait for a replay (admin)
#[utoipa::path(post, path = "/api/habilitalo/webhooks/{id}/enable", params(("id" = Uuid, Path)), responses((status = 200, body = Endpoint)))]
async fn enable_endpoint(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(webhooks::enable(&actor, id).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rotation {
    /// Generated if left out.
    #[schema(value_type = Option<String>)]
    secret: Option<Secret>,
    /// How long the old secret signs too. `24h` by default.
    #[schema(value_type = Option<String>)]
    overlap: Option<Span>,
}

/// Give it a new secret (admin)
#[utoipa::path(
    post, path = "/api/habilitalo/webhooks/{id}/rotate-secret", params(("id" = Uuid, Path)), request_body = Rotation,
    responses((status = 200, body = WithSecret))
)]
async fn rotate_secret(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, Rotation { secret, overlap }) = request.json(Action::RotateEndpointSecret).await?;
    ok(webhooks::rotate_secret(&actor, id, secret, overlap.map(|span| span.0)).await)
}

/// Send it a `webhook.ping` (admin)
#[utoipa::path(post, path = "/api/habilitalo/webhooks/{id}/ping", params(("id" = Uuid, Path)), responses((status = 202, body = Pinged)))]
async fn ping_endpoint(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    accepted(webhooks::ping(&actor, id).await)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct InState {
    state: Option<JobState>,
}

/// Its deliveries with their attempts, newest first
#[utoipa::path(
    get, path = "/api/habilitalo/webhooks/{id}/deliveries", params(("id" = Uuid, Path), InState, PageRequest),
    responses((status = 200, body = Page<Delivery>))
)]
async fn list_deliveries(actor: Actor, Path(id): Path<Uuid>, Listing(filter, page): Listing<InState>) -> ApiResult {
    ok(webhooks::deliveries(&actor, id, filter.state, &page).await)
}

/// Send one delivery again, or all that failed or were missed, or a time's events (member)
#[utoipa::path(
    post, path = "/api/habilitalo/webhooks/{id}/replay", params(("id" = Uuid, Path)), request_body = Replay,
    responses((status = 202, body = Replayed))
)]
async fn replay_deliveries(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, replay) = request.json(Action::ReplayDeliveries).await?;
    accepted(webhooks::replay(&actor, id, &replay).await)
}
