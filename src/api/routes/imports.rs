use super::prelude::*;
use crate::feeds::{
    aftermath::{self, Aftermath},
    imports::{self, ImportFilter, ImportView},
    results::{self, ProcessorResult, SourceRow},
    submit::{self, Submitted},
    undo::{self, Undone},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_imports))
        .routes(routes!(get_import))
        .routes(routes!(list_source_rows))
        .routes(routes!(get_processor_result))
        .routes(routes!(reprocess_import))
        .routes(routes!(undo_import))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Which {
    feed: Option<String>,
    run: Option<Uuid>,
}

/// Imports, newest first
#[utoipa::path(get, path = "/api/v1/imports", params(Which, PageRequest), responses((status = 200, body = Page<ImportView>)))]
async fn list_imports(caller: Viewer, Listing(which, page): Listing<Which>) -> ApiResult<Json<Page<ImportView>>> {
    let runs = which.run.as_ref().map(std::slice::from_ref);
    let filter = ImportFilter { organization: caller.scope, feed: which.feed.as_deref(), runs, id: None };
    Ok(Json(imports::list(caller.pool(), filter, &page).await?))
}

#[derive(Serialize, ToSchema)]
struct ImportInFull {
    #[serde(flatten)]
    import: ImportView,
    #[serde(flatten)]
    aftermath: Aftermath,
}

/// One import, with its counts so far
#[utoipa::path(get, path = "/api/v1/imports/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = ImportInFull)))]
async fn get_import(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<ImportInFull>> {
    let import = imports::view(caller.pool(), caller.scope, id).await?;
    Ok(Json(ImportInFull { import, aftermath: aftermath::of(caller.pool(), &[id]).await? }))
}

/// Each row as it came, and what became of it
#[utoipa::path(
    get, path = "/api/v1/imports/{id}/rows", params(("id" = Uuid, Path), PageRequest),
    responses((status = 200, body = Page<SourceRow>))
)]
async fn list_source_rows(
    caller: Viewer,
    Path(id): Path<Uuid>,
    Listing(_, page): Listing,
) -> ApiResult<Json<Page<SourceRow>>> {
    let import = imports::view(caller.pool(), caller.scope, id).await?;
    Ok(Json(results::rows(caller.pool(), &import, &page).await?))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ProcessorPage {
    #[serde(flatten)]
    result: ProcessorResult,
    next_cursor: Option<String>,
}

/// The protocol's ProcessorResult, for a page of the import's rows
#[utoipa::path(
    get, path = "/api/v1/imports/{id}/result", params(("id" = Uuid, Path), PageRequest),
    responses((status = 200, body = ProcessorPage))
)]
async fn get_processor_result(caller: Viewer, id: Path<Uuid>, listing: Listing) -> ApiResult<Json<ProcessorPage>> {
    let Json(Page { items, next_cursor }) = list_source_rows(caller, id, listing).await?;
    Ok(Json(ProcessorPage { result: ProcessorResult::of(&items), next_cursor }))
}

/// Put its failed rows, or its refused file, through again (member)
#[utoipa::path(post, path = "/api/v1/imports/{id}/reprocess", params(("id" = Uuid, Path)), responses((status = 202, body = Submitted)))]
async fn reprocess_import(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let origin = caller.origin_in(imports::view(caller.pool(), caller.scope, id).await?.organization_id);
    let mut tx = write.begin(&caller).await?;
    let submitted = submit::reprocess(&mut tx, &origin, id).await?;
    tx.reply(StatusCode::ACCEPTED, submitted).await
}

/// Void the movements that no other import vouches for (member)
#[utoipa::path(post, path = "/api/v1/imports/{id}/undo", params(("id" = Uuid, Path)), responses((status = 200, body = Undone)))]
async fn undo_import(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let origin = caller.origin_in(imports::view(caller.pool(), caller.scope, id).await?.organization_id);
    let mut tx = write.begin(&caller).await?;
    let undone = undo::undo(&mut tx, &caller.api.project.connectors, &origin, id).await?;
    tx.reply(StatusCode::OK, undone).await
}
