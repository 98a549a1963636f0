use axum::response::IntoResponse;

use super::{
    prelude::*,
    replies::{File, RunStarted, start_run},
};
use crate::{
    api::body::{RawJson, Upload},
    connectors::{ReadOptions, manual::EntryInput},
    declarations::{Fault, Name},
    feeds::{
        self, FeedDeclaration, FeedView, Source, lessons, mappings,
        movements::{self, MovementView},
        preview::{Preview, preview},
        reconciliation::{self, Reconciliation},
        results::IngestResult,
        submit::{self, Submitted},
    },
    pipelines::Pipeline,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_feeds))
        .routes(routes!(get_feed, put_feed))
        .routes(routes!(list_movements))
        .routes(routes!(reconcile_feed))
        .routes(routes!(upload_file))
        .routes(routes!(forget_mapping))
        .routes(routes!(submit_entries))
        .routes(routes!(sync_feed))
        .routes(routes!(reprocess_feed))
}

/// Feeds, with their statistics
#[utoipa::path(get, path = "/api/v1/feeds", params(PageRequest), responses((status = 200, body = Page<FeedView>)))]
async fn list_feeds(caller: Viewer, Listing(_, page): Listing) -> ApiResult<Json<Page<FeedView>>> {
    Ok(Json(feeds::list(caller.pool(), caller.scope, None, &page).await?))
}

/// One feed
#[utoipa::path(get, path = "/api/v1/feeds/{name}", params(("name" = String, Path)), responses((status = 200, body = FeedView)))]
async fn get_feed(caller: Viewer, Path(name): Path<Name>) -> ApiResult<Json<FeedView>> {
    Ok(Json(feeds::view(caller.pool(), &caller.feed(&name).await?).await?))
}

/// Make or update a feed (admin)
#[utoipa::path(
    put, path = "/api/v1/feeds/{name}", params(("name" = String, Path)), request_body = FeedDeclaration,
    responses((status = 200, body = FeedView))
)]
async fn put_feed(
    caller: Admin,
    Path(name): Path<String>,
    JsonBody(settings, write): JsonBody<FeedDeclaration>,
) -> ApiResult {
    let (name, project) = (name.parse().map_err(|message| Fault::at("name", message))?, &caller.api.project);
    let authority = caller.authority();
    settings.check(&project.connectors, authority)?;
    let organization = caller.organization().await?;
    let mut tx = write.begin(&caller).await?;
    let feed = feeds::put(&mut tx, &project.gateway(), organization, &name, &settings, authority).await?;
    let view = feeds::view(&mut *tx, &feed).await?;
    tx.reply(StatusCode::OK, view).await
}

/// The feed's posted movements, oldest first
#[utoipa::path(
    get, path = "/api/v1/feeds/{name}/movements", params(("name" = String, Path), PageRequest),
    responses((status = 200, body = Page<MovementView>))
)]
async fn list_movements(
    caller: Viewer,
    Path(name): Path<Name>,
    Listing(_, page): Listing,
) -> ApiResult<Json<Page<MovementView>>> {
    Ok(Json(movements::list(caller.pool(), &caller.feed(&name).await?, &page).await?))
}

/// The ledger's balances beside those that the bank stated
#[utoipa::path(
    get, path = "/api/v1/feeds/{name}/reconciliation", params(("name" = String, Path)),
    responses((status = 200, body = Reconciliation))
)]
async fn reconcile_feed(caller: Viewer, Path(name): Path<Name>) -> ApiResult<Json<Reconciliation>> {
    Ok(Json(reconciliation::of_feed(caller.pool(), &caller.feed(&name).await?).await?))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct UploadOptions {
    /// What to call the file.
    name: Option<String>,
    /// Answer what each row would become, and write nothing.
    dry_run: bool,
    /// Take the readable rows and keep the others as errors, instead of refusing the file.
    partial: bool,
    /// Take the rows even if the bank's balances disagree with them.
    ignore_balances: bool,
    /// Keys of a feed's `config`, as a JSON object. The feed keeps them for files with this header (admin).
    mapping: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes a body")]
struct FileForm {
    file: File,
}

/// Import a file of up to 256 MiB (member)
#[utoipa::path(
    post, path = "/api/v1/feeds/{name}/imports", params(("name" = String, Path), UploadOptions),
    request_body(content((File = "application/octet-stream"), (FileForm = "multipart/form-data"))),
    responses((status = 202, body = Submitted), (status = 200, description = "With dryRun", body = Preview))
)]
async fn upload_file(
    caller: Member,
    Path(name): Path<Name>,
    Query(asked): Query<UploadOptions>,
    Upload(mut source, write): Upload,
) -> ApiResult {
    let feed = caller.feed(&name).await?;
    let options =
        ReadOptions { partial: asked.partial, ignore_balances: asked.ignore_balances, ..ReadOptions::default() };
    asked.name.inspect(|name| source.rename(name));
    let (connectors, mut mapping) = (&caller.api.project.connectors, None);
    if let Some(text) = &asked.mapping {
        let config = serde_json::from_str(text)
            .map_err(|error| Fault::at("mapping", format!("expected a JSON object: {error}")))?;
        mapping = Some(mappings::of_source(connectors, &feed, &source, config).await?);
    }
    if asked.dry_run {
        return Ok(
            Json(preview(caller.pool(), connectors, &feed.trying(mapping), source, options).await?).into_response()
        );
    }
    if let Some(mapping) = &mapping {
        Admin::of((*caller).clone())?;
        mappings::check(caller.pool(), connectors, &feed, &source, mapping, options).await?;
    }
    let mut tx = write.begin(&caller).await?;
    let submitted = submit::submit(&mut tx, &caller.origin_in(feed.organization_id), &feed, &source, options).await?;
    if let Some(mapping) = &mapping {
        lessons::keep_mapping(&mut tx, &feed, submitted.import_id, mapping).await?;
    }
    tx.reply(StatusCode::ACCEPTED, submitted).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Forgotten {
    /// That of one of the feed's `mappings`.
    shape: String,
}

/// Drop one of the feed's mappings (admin)
#[utoipa::path(
    post, path = "/api/v1/feeds/{name}/mappings/forget", params(("name" = String, Path)), request_body = Forgotten,
    responses((status = 200, body = FeedView))
)]
async fn forget_mapping(
    caller: Admin,
    Path(name): Path<Name>,
    JsonBody(asked, write): JsonBody<Forgotten>,
) -> ApiResult {
    let feed = caller.feed(&name).await?;
    let mut tx = write.begin(&caller).await?;
    lessons::forget_mapping(&mut tx, &feed, &asked.shape).await?;
    let view = feeds::view(&mut *tx, &feed).await?;
    tx.reply(StatusCode::OK, view).await
}

#[derive(Serialize, ToSchema)]
struct Entered {
    #[serde(flatten)]
    result: IngestResult,
    #[serde(flatten)]
    submitted: Submitted,
}

/// Stage up to 10,000 manual entries; a wrong one is kept as an error and does not stop the rest (member)
#[utoipa::path(
    post, path = "/api/v1/feeds/{name}/entries", params(("name" = String, Path)), request_body = Vec<EntryInput>,
    responses((status = 200, body = Entered))
)]
async fn submit_entries(caller: Member, Path(name): Path<Name>, RawJson(entries, write): RawJson) -> ApiResult {
    let feed = caller.feed(&name).await?;
    let (origin, source) = (caller.origin_in(feed.organization_id), Source::new("entries", entries));
    let mut tx = write.begin(&caller).await?;
    let (submitted, result) = submit::enter(&mut tx, &caller.api.project.connectors, &origin, &feed, source).await?;
    tx.reply(StatusCode::OK, Entered { result, submitted }).await
}

/// Pull the feed now (member)
#[utoipa::path(post, path = "/api/v1/feeds/{name}/sync", params(("name" = String, Path)), responses((status = 202, body = RunStarted)))]
async fn sync_feed(caller: Member, Path(name): Path<Name>, JsonBody(_, write): NoBody) -> ApiResult {
    let feed = caller.feed(&name).await?;
    feed.pullable()?;
    let pipeline = Pipeline::of_one("sync", &feeds::Sync { feed: Some(name), since: None })?;
    start_run(write.begin(&caller).await?, &pipeline, &caller.origin_in(feed.organization_id)).await
}

/// Put the feed's failed rows through again, from the stored sources (member)
#[utoipa::path(
    post, path = "/api/v1/feeds/{name}/reprocess", params(("name" = String, Path)),
    responses((status = 202, body = Page<Submitted>))
)]
async fn reprocess_feed(caller: Member, Path(name): Path<Name>, JsonBody(_, write): NoBody) -> ApiResult {
    let feed = caller.feed(&name).await?;
    let mut tx = write.begin(&caller).await?;
    let submitted = submit::reprocess_feed(&mut tx, &caller.origin_in(feed.organization_id), &feed).await?;
    tx.reply(StatusCode::ACCEPTED, Page::of(submitted)).await
}
