use super::{
    prelude::*,
    replies::{File, keeping},
};
use crate::{
    connectors::{ReadOptions, manual::EntryInput},
    declarations::{Fault, Name},
    feeds::{
        FeedDeclaration, FeedView, movements::MovementView, preview::Preview, reconciliation::Reconciliation,
        submit::Submitted,
    },
    operations::{
        feeds::{self, IfItExists},
        imports::{self, Entered, Reading},
        runs::RunStarted,
    },
    statements::MAX_FILE_BYTES,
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
async fn list_feeds(actor: Actor, Listing(_, page): Listing) -> ApiResult {
    ok(feeds::list(&actor, &page).await)
}

/// One feed
#[utoipa::path(get, path = "/api/v1/feeds/{name}", params(("name" = String, Path)), responses((status = 200, body = FeedView)))]
async fn get_feed(actor: Actor, Path(name): Path<Name>) -> ApiResult {
    ok(feeds::get(&actor, &name).await)
}

/// Make or update a feed (admin)
#[utoipa::path(
    put, path = "/api/v1/feeds/{name}", params(("name" = String, Path)), request_body = FeedDeclaration,
    responses((status = 200, body = FeedView))
)]
async fn put_feed(Path(name): Path<String>, request: Unread) -> ApiResult {
    let (actor, settings) = request.json(Action::PutFeed).await?;
    let name = name.parse().map_err(|message| Fault::at("name", message))?;
    ok(feeds::put(&actor, &name, &settings, IfItExists::Update).await)
}

/// The feed's posted movements, oldest first
#[utoipa::path(
    get, path = "/api/v1/feeds/{name}/movements", params(("name" = String, Path), PageRequest),
    responses((status = 200, body = Page<MovementView>))
)]
async fn list_movements(actor: Actor, Path(name): Path<Name>, Listing(_, page): Listing) -> ApiResult {
    ok(feeds::movements(&actor, &name, &page).await)
}

/// The ledger's balances beside those that the bank stated
#[utoipa::path(
    get, path = "/api/v1/feeds/{name}/reconciliation", params(("name" = String, Path)),
    responses((status = 200, body = Reconciliation))
)]
async fn reconcile_feed(actor: Actor, Path(name): Path<Name>) -> ApiResult {
    ok(feeds::reconcile(&actor, &name).await)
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
async fn upload_file(Path(name): Path<Name>, Query(asked): Query<UploadOptions>, request: Unread) -> ApiResult {
    let (actor, mut source) = request.file(Action::Import, MAX_FILE_BYTES).await?;
    asked.name.inspect(|name| source.rename(name));
    let options =
        ReadOptions { partial: asked.partial, ignore_balances: asked.ignore_balances, ..ReadOptions::default() };
    let mapping = asked.mapping.as_deref().map(serde_json::from_str).transpose();
    let mapping = mapping.map_err(|error| Fault::at("mapping", format!("expected a JSON object: {error}")))?;
    let reading = Reading { options, mapping };
    if asked.dry_run {
        let preview = imports::preview(&actor, &name, vec![imports::File::Sent(source)], &reading).await?.remove(0);
        return keeping(preview.room.clone(), preview).await;
    }
    accepted(imports::submit(&actor, &name, source, &reading).await)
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
async fn forget_mapping(Path(name): Path<Name>, request: Unread) -> ApiResult {
    let (actor, Forgotten { shape }) = request.json(Action::ForgetMapping).await?;
    ok(feeds::forget_mapping(&actor, &name, &shape).await)
}

/// Stage up to 10,000 manual entries; a wrong one is kept as an error and does not stop the rest (member)
#[utoipa::path(
    post, path = "/api/v1/feeds/{name}/entries", params(("name" = String, Path)), request_body = Vec<EntryInput>,
    responses((status = 200, body = Entered))
)]
async fn submit_entries(Path(name): Path<Name>, request: Unread) -> ApiResult {
    let (actor, entries) = request.raw_json(Action::EnterRows).await?;
    ok(imports::enter(&actor, &name, entries).await)
}

/// Pull the feed now (member)
#[utoipa::path(post, path = "/api/v1/feeds/{name}/sync", params(("name" = String, Path)), responses((status = 202, body = RunStarted)))]
async fn sync_feed(Path(name): Path<Name>, Bodiless(actor): Bodiless) -> ApiResult {
    accepted(feeds::sync(&actor, &name, None).await)
}

/// Put the feed's failed rows through again, from the stored sources (member)
#[utoipa::path(
    post, path = "/api/v1/feeds/{name}/reprocess", params(("name" = String, Path)),
    responses((status = 202, body = Page<Submitted>))
)]
async fn reprocess_feed(Path(name): Path<Name>, Bodiless(actor): Bodiless) -> ApiResult {
    accepted(imports::reprocess_feed(&actor, &name).await)
}
