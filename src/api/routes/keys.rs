use super::prelude::*;
use crate::{
    access::{
        keys::{self, ApiKey, CreatedKey, Role},
        organizations,
    },
    declarations::Name,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(own_key)).routes(routes!(list_keys, create_key)).routes(routes!(revoke_key))
}

/// The key that is calling
#[utoipa::path(get, path = "/api/v1/me", responses((status = 200, body = ApiKey)))]
async fn own_key(caller: Viewer) -> Json<ApiKey> {
    Json(caller.key.clone())
}

/// Keys, the revoked ones too (operator)
#[utoipa::path(get, path = "/api/v1/keys", params(PageRequest), responses((status = 200, body = Page<ApiKey>)))]
async fn list_keys(caller: Operator, Listing(_, page): Listing) -> ApiResult<Json<Page<ApiKey>>> {
    Ok(Json(keys::list(caller.pool(), caller.scope, &page).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct KeyRequest {
    user: String,
    role: Role,
    /// By default the one in the header.
    organization: Option<String>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    groups: Vec<Name>,
}

/// Make a key (operator)
#[utoipa::path(post, path = "/api/v1/keys", request_body = KeyRequest, responses((status = 201, body = CreatedKey)))]
async fn create_key(caller: Operator, JsonBody(request, write): JsonBody<KeyRequest>) -> ApiResult {
    let organization = match &request.organization {
        _ if request.role.spans_organizations() => None,
        Some(name) => Some(organizations::named(caller.pool(), name).await?.id),
        None => Some(caller.organization().await?),
    };
    let mut tx = write.begin(&caller).await?;
    let created = keys::create(&mut tx, &request.user, request.role, organization, &request.groups).await?;
    tx.reply(StatusCode::CREATED, created).await
}

/// Revoke a key (operator)
#[utoipa::path(delete, path = "/api/v1/keys/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = ApiKey)))]
async fn revoke_key(caller: Operator, Path(id): Path<Uuid>) -> ApiResult<Json<ApiKey>> {
    Ok(Json(keys::revoke(caller.pool(), id).await?))
}
