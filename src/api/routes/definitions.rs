use axum::{
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::IntoResponse,
};

use super::prelude::*;
use crate::{
    bpmn::MAX_FILE_BYTES,
    operations::definitions,
    processes::{
        Decision, Remark,
        definitions::{Definition, DefinitionFilter},
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(upload_definition, list_definitions))
        .routes(routes!(get_definition))
        .routes(routes!(get_definition_xml))
        .routes(routes!(submit_definition))
        .routes(routes!(approve_definition))
        .routes(routes!(reject_definition))
        .routes(routes!(activate_definition))
        .routes(routes!(retire_definition))
}

/// Upload BPMN as the next version of its process, in draft (member)
///
/// A model that the policy refuses is answered with 422 `INVALID_PROCESS`, and all its `findings`.
#[utoipa::path(
    post, path = "/api/v1/process-definitions", request_body(content = String, content_type = "application/xml"),
    responses((status = 201, body = Definition))
)]
async fn upload_definition(request: Unread) -> ApiResult {
    let (actor, file) = request.file(Action::UploadDefinition, MAX_FILE_BYTES).await?;
    created(definitions::upload(&actor, file.bytes).await)
}

/// Every version of every process, newest first
#[utoipa::path(get, path = "/api/v1/process-definitions", params(DefinitionFilter, PageRequest), responses((status = 200, body = Page<Definition>)))]
async fn list_definitions(actor: Actor, Listing(filter, page): Listing<DefinitionFilter>) -> ApiResult {
    ok(definitions::list(&actor, &filter, &page).await)
}

/// One version
#[utoipa::path(get, path = "/api/v1/process-definitions/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Definition)))]
async fn get_definition(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(definitions::get(&actor, id).await)
}

/// Its file, as it was uploaded
#[utoipa::path(
    get, path = "/api/v1/process-definitions/{id}/xml", params(("id" = Uuid, Path)),
    responses((status = 200, body = String, content_type = "application/xml"))
)]
async fn get_definition_xml(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    let headers = [(CONTENT_TYPE, "application/xml"), (CONTENT_DISPOSITION, "attachment")];
    Ok((headers, definitions::xml(&actor, id).await?).into_response())
}

/// Send a draft for approval (member)
#[utoipa::path(post, path = "/api/v1/process-definitions/{id}/submit", params(("id" = Uuid, Path)), responses((status = 200, body = Definition)))]
async fn submit_definition(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(definitions::submit(&actor, id).await)
}

/// Approve what another person uploaded and submitted (admin)
#[utoipa::path(
    post, path = "/api/v1/process-definitions/{id}/approve", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Definition))
)]
async fn approve_definition(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, remark) = request.json_of_any_role().await?;
    ok(definitions::decide(&actor, id, Decision::Approve, remark).await)
}

/// Reject it (admin)
#[utoipa::path(
    post, path = "/api/v1/process-definitions/{id}/reject", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Definition))
)]
async fn reject_definition(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, remark) = request.json_of_any_role().await?;
    ok(definitions::decide(&actor, id, Decision::Reject, remark).await)
}

/// Make an approved version the current one (admin)
#[utoipa::path(post, path = "/api/v1/process-definitions/{id}/activate", params(("id" = Uuid, Path)), responses((status = 200, body = Definition)))]
async fn activate_definition(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(definitions::activate(&actor, id).await)
}

/// Start no more instances of the current version (admin)
#[utoipa::path(post, path = "/api/v1/process-definitions/{id}/retire", params(("id" = Uuid, Path)), responses((status = 200, body = Definition)))]
async fn retire_definition(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(definitions::retire(&actor, id).await)
}
