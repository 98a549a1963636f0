use axum::{
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::IntoResponse,
};

use super::prelude::*;
use crate::{
    api::body::Upload,
    bpmn::MAX_FILE_BYTES,
    processes::{
        Decision, Remark,
        definitions::{self, Definition, DefinitionFilter},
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
async fn upload_definition(caller: Member, Upload(file, write): Upload<MAX_FILE_BYTES>) -> ApiResult {
    let upload = definitions::Upload::read(file.bytes).await?;
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let definition = upload.store(&mut tx, origin.organization, &caller.key.user).await?;
    tx.reply(StatusCode::CREATED, definition).await
}

/// Every version of every process, newest first
#[utoipa::path(get, path = "/api/v1/process-definitions", params(DefinitionFilter, PageRequest), responses((status = 200, body = Page<Definition>)))]
async fn list_definitions(
    caller: Viewer,
    Listing(filter, page): Listing<DefinitionFilter>,
) -> ApiResult<Json<Page<Definition>>> {
    Ok(Json(definitions::list(caller.pool(), caller.scope, &filter, &page).await?))
}

/// One version
#[utoipa::path(get, path = "/api/v1/process-definitions/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Definition)))]
async fn get_definition(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<Definition>> {
    Ok(Json(definitions::get(caller.pool(), caller.scope, id).await?))
}

/// Its file, as it was uploaded
#[utoipa::path(
    get, path = "/api/v1/process-definitions/{id}/xml", params(("id" = Uuid, Path)),
    responses((status = 200, body = String, content_type = "application/xml"))
)]
async fn get_definition_xml(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult {
    let headers = [(CONTENT_TYPE, "application/xml"), (CONTENT_DISPOSITION, "attachment")];
    Ok((headers, definitions::xml(caller.pool(), caller.scope, id).await?).into_response())
}

/// Send a draft for approval (member)
#[utoipa::path(post, path = "/api/v1/process-definitions/{id}/submit", params(("id" = Uuid, Path)), responses((status = 200, body = Definition)))]
async fn submit_definition(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let definition = definitions::submit(&mut tx, caller.scope, id, &caller.key.user).await?;
    tx.reply(StatusCode::OK, definition).await
}

/// The role is judged after the person, so that a maker is told why with any of their keys.
async fn decide(caller: Viewer, id: Uuid, decision: Decision, JsonBody(remark, write): JsonBody<Remark>) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let definition = definitions::decide(&mut tx, (caller.scope, &caller.key), id, decision, remark).await?;
    tx.reply(StatusCode::OK, definition).await
}

/// Approve what another person uploaded and submitted (admin)
#[utoipa::path(
    post, path = "/api/v1/process-definitions/{id}/approve", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Definition))
)]
async fn approve_definition(caller: Viewer, Path(id): Path<Uuid>, body: JsonBody<Remark>) -> ApiResult {
    decide(caller, id, Decision::Approve, body).await
}

/// Reject it (admin)
#[utoipa::path(
    post, path = "/api/v1/process-definitions/{id}/reject", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Definition))
)]
async fn reject_definition(caller: Viewer, Path(id): Path<Uuid>, body: JsonBody<Remark>) -> ApiResult {
    decide(caller, id, Decision::Reject, body).await
}

/// Make an approved version the current one (admin)
#[utoipa::path(post, path = "/api/v1/process-definitions/{id}/activate", params(("id" = Uuid, Path)), responses((status = 200, body = Definition)))]
async fn activate_definition(caller: Admin, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let definition =
        definitions::activate(&mut tx, &caller.api.project.connectors, caller.scope, id, &caller.key.user).await?;
    tx.reply(StatusCode::OK, definition).await
}

/// Start no more instances of the current version (admin)
#[utoipa::path(post, path = "/api/v1/process-definitions/{id}/retire", params(("id" = Uuid, Path)), responses((status = 200, body = Definition)))]
async fn retire_definition(caller: Admin, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let definition = definitions::retire(&mut tx, caller.scope, id, &caller.key.user).await?;
    tx.reply(StatusCode::OK, definition).await
}
