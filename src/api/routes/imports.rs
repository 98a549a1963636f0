use super::prelude::*;
use crate::{
    feeds::{
        aftermath::Aftermath,
        imports::ImportView,
        results::{ProcessorResult, SourceRow},
        submit::Submitted,
        undo::Undone,
    },
    operations::imports,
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
async fn list_imports(actor: Actor, Listing(which, page): Listing<Which>) -> ApiResult {
    let runs = which.run.as_ref().map(std::slice::from_ref);
    ok(imports::list(&actor, which.feed.as_deref(), runs, &page).await)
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
async fn get_import(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    let import = imports::get(&actor, id).await?;
    let aftermath = imports::aftermath(&actor, std::slice::from_ref(&import)).await;
    ok(aftermath.map(|aftermath| ImportInFull { import, aftermath }))
}

/// Each row as it came, and what became of it
#[utoipa::path(
    get, path = "/api/v1/imports/{id}/rows", params(("id" = Uuid, Path), PageRequest),
    responses((status = 200, body = Page<SourceRow>))
)]
async fn list_source_rows(actor: Actor, Path(id): Path<Uuid>, Listing(_, page): Listing) -> ApiResult {
    ok(imports::rows(&actor, &imports::get(&actor, id).await?, &page).await)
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
async fn get_processor_result(actor: Actor, Path(id): Path<Uuid>, Listing(_, page): Listing) -> ApiResult {
    let rows = imports::rows(&actor, &imports::get(&actor, id).await?, &page).await;
    ok(rows.map(|Page { items, next_cursor }| ProcessorPage { result: ProcessorResult::of(&items), next_cursor }))
}

/// Put its failed rows, or its refused file, through again (member)
#[utoipa::path(post, path = "/api/v1/imports/{id}/reprocess", params(("id" = Uuid, Path)), responses((status = 202, body = Submitted)))]
async fn reprocess_import(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    accepted(imports::reprocess(&actor, id).await)
}

/// Void the movements that no other import vouches for (member)
#[utoipa::path(post, path = "/api/v1/imports/{id}/undo", params(("id" = Uuid, Path)), responses((status = 200, body = Undone)))]
async fn undo_import(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(imports::undo(&actor, id).await)
}
