use super::{
    prelude::*,
    replies::{File, downloaded},
};
use crate::{
    access::{Organization, organizations},
    app::{OrganizationDeclaration, departure},
    declarations::{Fault, Name},
    feeds::Authority,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_organizations))
        .routes(routes!(get_organization, put_organization))
        .routes(routes!(suspend_organization))
        .routes(routes!(resume_organization))
        .routes(routes!(export_organization))
        .routes(routes!(erase_organization))
}

/// The organizations that the key reaches
#[utoipa::path(get, path = "/api/v1/organizations", params(PageRequest), responses((status = 200, body = Page<Organization>)))]
async fn list_organizations(caller: Viewer, Listing(_, page): Listing) -> ApiResult<Json<Page<Organization>>> {
    Ok(Json(organizations::list(caller.pool(), caller.scope, &page).await?))
}

/// One organization
#[utoipa::path(get, path = "/api/v1/organizations/{name}", params(("name" = String, Path)), responses((status = 200, body = Organization)))]
async fn get_organization(caller: Viewer, Path(name): Path<Name>) -> ApiResult<Json<Organization>> {
    if caller.key.organization.as_ref().is_some_and(|own| **own != *name) {
        return Err(organizations::missing(&name).into());
    }
    Ok(Json(organizations::named(caller.pool(), &name).await?))
}

/// Make or update an organization and its feeds, all or nothing (service)
#[utoipa::path(
    put, path = "/api/v1/organizations/{name}", params(("name" = String, Path)), request_body = OrganizationDeclaration,
    responses((status = 200, body = Organization))
)]
async fn put_organization(
    caller: Service,
    Path(name): Path<String>,
    JsonBody(declaration, write): JsonBody<OrganizationDeclaration>,
) -> ApiResult {
    let (name, project) = (name.parse().map_err(|message| Fault::at("name", message))?, &caller.api.project);
    declaration.faults(&project.connectors, Authority::Service).into_iter().next().map_or(Ok(()), Err)?;
    let mut tx = write.begin(&caller).await?;
    let organization = declaration.store(&mut tx, &project.gateway(), &name, Authority::Service).await?;
    tx.reply(StatusCode::OK, organization).await
}

async fn set_suspended(caller: Service, name: Name, JsonBody(_, write): NoBody, suspended: bool) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let organization = organizations::set_suspended(&mut tx, &name, suspended).await?;
    tx.reply(StatusCode::OK, organization).await
}

/// Stop its keys, schedules and incoming webhooks (service)
#[utoipa::path(post, path = "/api/v1/organizations/{name}/suspend", params(("name" = String, Path)), responses((status = 200, body = Organization)))]
async fn suspend_organization(caller: Service, Path(name): Path<Name>, body: NoBody) -> ApiResult {
    set_suspended(caller, name, body, true).await
}

/// End a suspension (service)
#[utoipa::path(post, path = "/api/v1/organizations/{name}/resume", params(("name" = String, Path)), responses((status = 200, body = Organization)))]
async fn resume_organization(caller: Service, Path(name): Path<Name>, body: NoBody) -> ApiResult {
    set_suspended(caller, name, body, false).await
}

/// All its data, with its source files and no secrets, as a zip file (service)
#[utoipa::path(
    get, path = "/api/v1/organizations/{name}/export", params(("name" = String, Path)),
    responses((status = 200, body = File, content_type = "application/zip"))
)]
async fn export_organization(caller: Service, Path(name): Path<Name>) -> ApiResult {
    downloaded(departure::export(caller.pool(), organizations::named(caller.pool(), &name).await?), "application/zip")
        .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Erasure {
    /// The organization's name, again.
    confirm: String,
}

/// Remove every row of a suspended organization, for good (operator)
#[utoipa::path(
    post, path = "/api/v1/organizations/{name}/erase", params(("name" = String, Path)), request_body = Erasure,
    responses((status = 200, body = Object))
)]
async fn erase_organization(
    caller: Operator,
    Path(name): Path<Name>,
    JsonBody(erasure, write): JsonBody<Erasure>,
) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let organization = organizations::named(&mut *tx, &name).await?;
    departure::erase(&mut tx, organization.id, &erasure.confirm).await?;
    tx.reply(StatusCode::OK, serde_json::json!({ "erased": name })).await
}
