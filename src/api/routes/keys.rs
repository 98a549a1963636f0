use super::prelude::*;
use crate::{
    access::keys::{ApiKey, CreatedKey},
    operations::keys::{self, KeyRequest},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(own_key)).routes(routes!(list_keys, create_key)).routes(routes!(revoke_key))
}

/// The key that is calling
#[utoipa::path(get, path = "/api/v1/me", responses((status = 200, body = ApiKey)))]
async fn own_key(actor: Actor) -> ApiResult {
    ok(Ok(actor.key()))
}

/// Keys, the revoked ones too (operator)
#[utoipa::path(get, path = "/api/v1/keys", params(PageRequest), responses((status = 200, body = Page<ApiKey>)))]
async fn list_keys(actor: Actor, Listing(_, page): Listing) -> ApiResult {
    ok(keys::list(&actor, &page).await)
}

/// Make a key (operator)
#[utoipa::path(post, path = "/api/v1/keys", request_body = KeyRequest, responses((status = 201, body = CreatedKey)))]
async fn create_key(request: Unread) -> ApiResult {
    let (actor, wanted) = request.json(Action::CreateKey).await?;
    created(keys::create(&actor, wanted).await)
}

/// Revoke a key (operator)
#[utoipa::path(delete, path = "/api/v1/keys/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = ApiKey)))]
async fn revoke_key(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(keys::revoke(&actor, id).await)
}
