use super::prelude::*;
use crate::{
    access::{OrganizationId, organizations},
    api::{caller::Caller, write::Writing},
    declarations::Span,
    events::webhooks::{
        Settings,
        deliveries::{self, Delivery, Replay},
        endpoints::{self, Endpoint},
    },
    outbound::Reach,
    problem::invalid,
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

async fn endpoint(caller: &Caller, id: Uuid) -> ApiResult<Endpoint> {
    Ok(endpoints::get(caller.pool(), caller.scope, id).await?)
}

async fn reply_with_endpoint(mut tx: Writing, id: Uuid) -> ApiResult {
    let endpoint = endpoints::get(&mut *tx, None, id).await?;
    tx.reply(StatusCode::OK, endpoint).await
}

async fn check_address(caller: &Caller, organization: OrganizationId, url: Option<url::Url>) -> ApiResult<()> {
    let name = organizations::get(caller.pool(), organization).await?.name;
    let checked = url.map_or(Ok(()), |url| caller.api.project.outbound.check(&url, Reach::Of(&name)));
    Ok(checked.map_err(|refusal| invalid("ADDRESS_NOT_ALLOWED", refusal.to_string()))?)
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
async fn list_endpoints(caller: Viewer, Listing(whose, page): Listing<Whose>) -> ApiResult<Json<Page<Endpoint>>> {
    let mut scope = caller.scope;
    if let Some(name) = whose.organization_id {
        let named = organizations::named(caller.pool(), &name).await?.id;
        if scope.replace(named).is_some_and(|own| own != named) {
            return Err(organizations::missing(&name).into());
        }
    }
    Ok(Json(endpoints::list(caller.pool(), scope, &page).await?))
}

#[derive(Serialize, ToSchema)]
struct WithSecret {
    /// Shown this once.
    #[schema(value_type = String)]
    secret: Secret,
    #[serde(flatten)]
    endpoint: Endpoint,
}

/// Make an endpoint; 409 if the organization has one with that URL (admin)
#[utoipa::path(post, path = "/api/habilitalo/webhooks", request_body = Settings, responses((status = 201, body = WithSecret)))]
async fn create_endpoint(caller: Admin, JsonBody(settings, write): JsonBody<Settings>) -> ApiResult {
    let organization = caller.organization().await?;
    check_address(&caller, organization, settings.check_complete(false)?).await?;
    let mut tx = write.begin(&caller).await?;
    let (id, secret) = endpoints::create(&mut tx, &caller.api.project.vault, organization, None, &settings).await?;
    let endpoint = endpoints::get(&mut *tx, None, id).await?;
    tx.reply(StatusCode::CREATED, WithSecret { secret, endpoint }).await
}

/// One endpoint
#[utoipa::path(get, path = "/api/habilitalo/webhooks/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Endpoint)))]
async fn get_endpoint(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<Endpoint>> {
    endpoint(&caller, id).await.map(Json)
}

/// Change the settings that are given (admin)
#[utoipa::path(
    patch, path = "/api/habilitalo/webhooks/{id}", params(("id" = Uuid, Path)), request_body = Settings,
    responses((status = 200, body = Endpoint))
)]
async fn update_endpoint(
    caller: Admin,
    Path(id): Path<Uuid>,
    JsonBody(settings, write): JsonBody<Settings>,
) -> ApiResult {
    let endpoint = endpoint(&caller, id).await?;
    endpoint.require_undeclared()?;
    check_address(&caller, endpoint.organization_id, settings.check()?).await?;
    let mut tx = write.begin(&caller).await?;
    endpoints::update(&mut tx, &caller.api.project.vault, id, &settings).await?;
    reply_with_endpoint(tx, id).await
}

/// Delete an endpoint, and cancel what waits for it (admin)
#[utoipa::path(delete, path = "/api/habilitalo/webhooks/{id}", params(("id" = Uuid, Path)), responses((status = 204)))]
async fn delete_endpoint(caller: Admin, Path(id): Path<Uuid>) -> ApiResult<StatusCode> {
    endpoint(&caller, id).await?.require_undeclared()?;
    endpoints::delete(&mut *caller.pool().acquire().await?, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send it nothing, and note what it misses (admin)
#[utoipa::path(post, path = "/api/habilitalo/webhooks/{id}/disable", params(("id" = Uuid, Path)), responses((status = 200, body = Endpoint)))]
async fn disable_endpoint(caller: Admin, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    endpoint(&caller, id).await?;
    let mut tx = write.begin(&caller).await?;
    endpoints::disable(&mut tx, id, &format!("{} disabled it", caller.key.user)).await?;
    reply_with_endpoint(tx, id).await
}

/// Send it new events again; those that it missed wait for a replay (admin)
#[utoipa::path(post, path = "/api/habilitalo/webhooks/{id}/enable", params(("id" = Uuid, Path)), responses((status = 200, body = Endpoint)))]
async fn enable_endpoint(caller: Admin, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    endpoint(&caller, id).await?;
    let mut tx = write.begin(&caller).await?;
    endpoints::enable(&mut tx, id).await?;
    reply_with_endpoint(tx, id).await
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
async fn rotate_secret(
    caller: Admin,
    Path(id): Path<Uuid>,
    JsonBody(rotation, write): JsonBody<Rotation>,
) -> ApiResult {
    endpoint(&caller, id).await?.require_undeclared()?;
    let overlap = rotation.overlap.map_or(endpoints::DEFAULT_OVERLAP, |span| span.0);
    let mut tx = write.begin(&caller).await?;
    let secret = endpoints::rotate_secret(&mut tx, &caller.api.project.vault, id, rotation.secret, overlap).await?;
    let endpoint = endpoints::get(&mut *tx, None, id).await?;
    tx.reply(StatusCode::OK, WithSecret { secret, endpoint }).await
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Pinged {
    delivery_id: Uuid,
}

/// Send it a `webhook.ping` (admin)
#[utoipa::path(post, path = "/api/habilitalo/webhooks/{id}/ping", params(("id" = Uuid, Path)), responses((status = 202, body = Pinged)))]
async fn ping_endpoint(caller: Admin, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let endpoint = endpoint(&caller, id).await?;
    let mut tx = write.begin(&caller).await?;
    let delivery_id = deliveries::ping(&mut tx, &caller.origin_in(endpoint.organization_id), &endpoint).await?;
    tx.reply(StatusCode::ACCEPTED, Pinged { delivery_id }).await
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
async fn list_deliveries(
    caller: Viewer,
    Path(id): Path<Uuid>,
    Listing(filter, page): Listing<InState>,
) -> ApiResult<Json<Page<Delivery>>> {
    Ok(Json(deliveries::list(caller.pool(), &endpoint(&caller, id).await?, filter.state, &page).await?))
}

#[derive(Serialize, ToSchema)]
struct Replayed {
    events: u64,
}

/// Send one delivery again, or all that failed or were missed, or a time's events (member)
#[utoipa::path(
    post, path = "/api/habilitalo/webhooks/{id}/replay", params(("id" = Uuid, Path)), request_body = Replay,
    responses((status = 202, body = Replayed))
)]
async fn replay_deliveries(
    caller: Member,
    Path(id): Path<Uuid>,
    JsonBody(replay, write): JsonBody<Replay>,
) -> ApiResult {
    let endpoint = endpoint(&caller, id).await?;
    let mut tx = write.begin(&caller).await?;
    let events =
        deliveries::replay(&caller.api.queue, &mut tx, &caller.origin_in(endpoint.organization_id), &endpoint, &replay)
            .await?;
    tx.reply(StatusCode::ACCEPTED, Replayed { events }).await
}
