use super::{
    prelude::*,
    replies::{File, downloaded},
};
use crate::{
    access::Organization,
    app::OrganizationDeclaration,
    declarations::{Fault, Name},
    operations::organizations::{self, Erased},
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
async fn list_organizations(actor: Actor, Listing(_, page): Listing) -> ApiResult {
    ok(organizations::list(&actor, &page).await)
}

/// One organization
#[utoipa::path(get, path = "/api/v1/organizations/{name}", params(("name" = String, Path)), responses((status = 200, body = Organization)))]
async fn get_organization(actor: Actor, Path(name): Path<Name>) -> ApiResult {
    ok(organizations::get(&actor, &name).await)
}

/// Make or update an organization and its feeds, all or nothing (service)
#[utoipa::path(
    put, path = "/api/v1/organizations/{name}", params(("name" = String, Path)), request_body = OrganizationDeclaration,
    responses((status = 200, body = Organization))
)]
async fn put_organization(Path(name): Path<String>, request: Unread) -> ApiResult {
    let (actor, declaration) = request.json(Action::PutOrganization).await?;
    let name = name.parse().map_err(|message| Fault::at("name", message))?;
    ok(organizations::put(&actor, &name, &declaration).await)
}

/// Refuse its keys, and start no more work for it (service)
#[utoipa::path(post, path = "/api/v1/organizations/{name}/suspend", params(("name" = String, Path)), responses((status = 200, body = Organization)))]
async fn suspend_organization(Path(name): Path<Name>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(organizations::set_suspended(&actor, &name, true).await)
}

/// End a suspension (service)
#[utoipa::path(post, path = "/api/v1/organizations/{name}/resume", params(("name" = String, Path)), responses((status = 200, body = Organization)))]
async fn resume_organization(Path(name): Path<Name>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(organizations::set_suspended(&actor, &name, false).await)
}

/// All its data, with its source files and no secrets, as a zip file (service)
#[utoipa::path(
    get, path = "/api/v1/organizations/{name}/export", params(("name" = String, Path)),
    responses((status = 200, body = File, content_type = "application/zip"))
)]
async fn export_organization(actor: Actor, Path(name): Path<Name>) -> ApiResult {
    downloaded(organizations::export(&actor, &name).await?, "application/zip").await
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
    responses((status = 200, body = Erased))
)]
async fn erase_organization(Path(name): Path<Name>, request: Unread) -> ApiResult {
    let (actor, Erasure { confirm }) = request.json(Action::EraseOrganization).await?;
    ok(organizations::erase(&actor, &name, &confirm).await)
}
