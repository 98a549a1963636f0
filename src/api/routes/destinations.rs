use super::prelude::*;
use crate::processes::{
    Decision, Remark,
    destinations::{self, Destination, DestinationFilter, Proposal},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(propose_destination, list_destinations))
        .routes(routes!(get_destination))
        .routes(routes!(approve_destination))
        .routes(routes!(reject_destination))
        .routes(routes!(retire_destination))
}

/// Propose a destination, or a change to one (member)
#[utoipa::path(post, path = "/api/v1/destinations", request_body = Proposal, responses((status = 201, body = Destination)))]
async fn propose_destination(caller: Member, JsonBody(proposal, write): JsonBody<Proposal>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let (gateway, by) = (caller.api.project.gateway(), (origin.organization, &*caller.key.user));
    let destination = destinations::propose(&mut tx, &gateway, by, proposal).await?;
    tx.reply(StatusCode::CREATED, destination).await
}

/// Every version of every destination, newest first
#[utoipa::path(get, path = "/api/v1/destinations", params(DestinationFilter, PageRequest), responses((status = 200, body = Page<Destination>)))]
async fn list_destinations(
    caller: Viewer,
    Listing(filter, page): Listing<DestinationFilter>,
) -> ApiResult<Json<Page<Destination>>> {
    Ok(Json(destinations::list(caller.pool(), caller.scope, &filter, &page).await?))
}

/// One version
#[utoipa::path(get, path = "/api/v1/destinations/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Destination)))]
async fn get_destination(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<Destination>> {
    Ok(Json(destinations::get(caller.pool(), caller.scope, id).await?))
}

async fn decide(caller: Viewer, id: Uuid, decision: Decision, JsonBody(remark, write): JsonBody<Remark>) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let destination = destinations::decide(&mut tx, (caller.scope, &caller.key), id, decision, remark).await?;
    tx.reply(StatusCode::OK, destination).await
}

/// Put in use what another person proposed (admin)
#[utoipa::path(
    post, path = "/api/v1/destinations/{id}/approve", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Destination))
)]
async fn approve_destination(caller: Viewer, Path(id): Path<Uuid>, body: JsonBody<Remark>) -> ApiResult {
    decide(caller, id, Decision::Approve, body).await
}

/// Reject it (admin)
#[utoipa::path(
    post, path = "/api/v1/destinations/{id}/reject", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Destination))
)]
async fn reject_destination(caller: Viewer, Path(id): Path<Uuid>, body: JsonBody<Remark>) -> ApiResult {
    decide(caller, id, Decision::Reject, body).await
}

/// Take a version out of use, and forget its credentials (admin)
#[utoipa::path(post, path = "/api/v1/destinations/{id}/retire", params(("id" = Uuid, Path)), responses((status = 200, body = Destination)))]
async fn retire_destination(caller: Admin, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let destination = destinations::retire(&mut tx, caller.scope, id, &caller.key.user).await?;
    tx.reply(StatusCode::OK, destination).await
}
