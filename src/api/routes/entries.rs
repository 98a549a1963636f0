use super::prelude::*;
use crate::{
    feeds::{own_entries, voiding},
    ledger::{
        entries::{self, Entry, EntryFilter},
        manual::{EntryRequest, SimpleEntry},
    },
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
async fn list_entries(caller: Viewer, Listing(filter, page): Listing<EntryFilter>) -> ApiResult<Json<Page<Entry>>> {
    Ok(Json(entries::list(caller.pool(), caller.organization().await?, &filter, &page).await?))
}

/// One entry
#[utoipa::path(get, path = "/api/v1/ledger/entries/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Entry)))]
async fn get_entry(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<Entry>> {
    let organization = caller.organization().await?;
    Ok(Json(entries::get(&mut *caller.pool().acquire().await?, organization, id.into()).await?))
}

/// Post an entry, or keep it as a draft (member)
#[utoipa::path(post, path = "/api/v1/ledger/entries", request_body = EntryRequest, responses((status = 201, body = Entry)))]
async fn create_entry(caller: Member, JsonBody(request, write): JsonBody<EntryRequest>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let entry = own_entries::create(&mut tx, &origin, request).await?.entry;
    tx.reply(StatusCode::CREATED, entry).await
}

/// Post an income, an expense or a transfer (member)
#[utoipa::path(post, path = "/api/v1/ledger/simple-entries", request_body = SimpleEntry, responses((status = 201, body = Entry)))]
async fn create_simple_entry(caller: Member, JsonBody(simple, write): JsonBody<SimpleEntry>) -> ApiResult {
    create_entry(caller, JsonBody(simple.in_full()?, write)).await
}

/// Post a draft (member)
#[utoipa::path(post, path = "/api/v1/ledger/entries/{id}/post", params(("id" = Uuid, Path)), responses((status = 200, body = Entry)))]
async fn post_draft(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let entry = own_entries::post_draft(&mut tx, &origin, id).await?.entry;
    tx.reply(StatusCode::OK, entry).await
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
async fn void_entry(caller: Member, Path(id): Path<Uuid>, JsonBody(body, write): JsonBody<VoidRequest>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let entry = voiding::void_entry(&mut tx, &origin, id.into(), &body.reason).await?;
    tx.reply(StatusCode::OK, entry).await
}
