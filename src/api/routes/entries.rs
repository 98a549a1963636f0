use super::prelude::*;
use crate::{
    ledger::{
        entries::{Entry, EntryFilter},
        manual::{EntryRequest, SimpleEntry},
    },
    operations::entries,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_entries, create_entry))
        .routes(routes!(create_simple_entry))
        .routes(routes!(get_entry))
        .routes(routes!(post_draft))
        .routes(routes!(void_entry))
}

/// Journal entries with their lines, by number; or with status=draft, every draft
#[utoipa::path(get, path = "/api/v1/ledger/entries", params(EntryFilter, PageRequest), responses((status = 200, body = Page<Entry>)))]
async fn list_entries(actor: Actor, Listing(filter, page): Listing<EntryFilter>) -> ApiResult {
    ok(entries::list(&actor, &filter, &page).await)
}

/// One entry
#[utoipa::path(get, path = "/api/v1/ledger/entries/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Entry)))]
async fn get_entry(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(entries::get(&actor, id.into()).await)
}

/// Post an entry, or keep it as a draft (member)
#[utoipa::path(post, path = "/api/v1/ledger/entries", request_body = EntryRequest, responses((status = 201, body = Entry)))]
async fn create_entry(request: Unread) -> ApiResult {
    let (actor, entry) = request.json(Action::CreateEntry).await?;
    created(entries::create(&actor, entry).await)
}

/// Post an income, an expense or a transfer (member)
#[utoipa::path(post, path = "/api/v1/ledger/simple-entries", request_body = SimpleEntry, responses((status = 201, body = Entry)))]
async fn create_simple_entry(request: Unread) -> ApiResult {
    let (actor, simple) = request.json::<SimpleEntry>(Action::CreateEntry).await?;
    created(entries::create(&actor, simple.in_full()?).await)
}

/// Post a draft (member)
#[utoipa::path(post, path = "/api/v1/ledger/entries/{id}/post", params(("id" = Uuid, Path)), responses((status = 200, body = Entry)))]
async fn post_draft(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(entries::post_draft(&actor, id).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct VoidRequest {
    reason: String,
}

/// Void an entry; a movement that it books is not imported again (member)
#[utoipa::path(
    post, path = "/api/v1/ledger/entries/{id}/void", params(("id" = Uuid, Path)), request_body = VoidRequest,
    responses((status = 200, body = Entry))
)]
async fn void_entry(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, VoidRequest { reason }) = request.json(Action::VoidEntry).await?;
    ok(entries::void(&actor, id.into(), &reason).await)
}
