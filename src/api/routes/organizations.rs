use super::prelude::*;
use crate::{
    access::{Organization, organizations},
    app::OrganizationDeclaration,
    declarations::{Fault, Name},
    feeds::Authority,
    problem::not_found,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_organizations)).routes(routes!(get_organization, put_organization))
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
        return Err(not_found(format!("there is no organization `{name}`")).into());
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
