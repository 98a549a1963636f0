use super::prelude::*;
use crate::{
    operations::destinations,
    processes::{
        Decision, Remark,
        destinations::{Destination, DestinationFilter, Proposal},
    },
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
async fn propose_destination(request: Unread) -> ApiResult {
    let (actor, proposal) = request.json(Action::ProposeDestination).await?;
    created(destinations::propose(&actor, proposal).await)
}

/// Every version of every destination, newest first
#[utoipa::path(get, path = "/api/v1/destinations", params(DestinationFilter, PageRequest), responses((status = 200, body = Page<Destination>)))]
async fn list_destinations(actor: Actor, Listing(filter, page): Listing<DestinationFilter>) -> ApiResult {
    ok(destinations::list(&actor, &filter, &page).await)
}

/// One version
#[utoipa::path(get, path = "/api/v1/destinations/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Destination)))]
async fn get_destination(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(destinations::get(&actor, id).await)
}

/// Put in use what another person proposed (admin)
#[utoipa::path(
    post, path = "/api/v1/destinations/{id}/approve", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Destination))
)]
async fn approve_destination(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, remark) = request.json_of_any_role().await?;
    ok(destinations::decide(&actor, id, Decision::Approve, remark).await)
}

/// Reject it (admin)
#[utoipa::path(
    post, path = "/api/v1/destinations/{id}/reject", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Destination))
)]
async fn reject_destination(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, remark) = request.json_of_any_role().await?;
    ok(destinations::decide(&actor, id, Decision::Reject, remark).await)
}

/// Take a version out of use, and forget its credentials (admin)
#[utoipa::path(post, path = "/api/v1/destinations/{id}/retire", params(("id" = Uuid, Path)), responses((status = 200, body = Destination)))]
async fn retire_destination(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(destinations::retire(&actor, id).await)
}
