use super::prelude::*;
use crate::{
    access::{Organization, organizations},
    app::{OrganizationDeclaration, departure},
    db::Download,
    declarations::Name,
};

/// Those in the actor's scope.
pub async fn list(actor: &Actor, page: &PageRequest) -> Result<Page<Organization>> {
    organizations::list(&mut *actor.as_declared().await?, actor.scope(), page).await
}

/// Those that it could choose.
pub async fn reachable(actor: &Actor, page: &PageRequest) -> Result<Page<Organization>> {
    let own = actor.key().and_then(|key| key.organization_id);
    organizations::list(&mut *actor.as_declared().await?, own, page).await
}

/// The one that it acts in.
pub async fn current(actor: &Actor) -> Result<Organization> {
    let id = actor.organization().await?;
    organizations::get(&mut *actor.as_declared().await?, id).await
}

pub async fn get(actor: &Actor, name: &str) -> Result<Organization> {
    if actor.key().and_then(|key| key.organization.as_ref()).is_some_and(|own| own != name) {
        return Err(organizations::missing(name));
    }
    organizations::named(&mut *actor.as_declared().await?, name).await
}

/// Makes or updates it with its feeds, all or nothing.
pub async fn put(actor: &Actor, name: &Name, declaration: &OrganizationDeclaration) -> Result<Organization> {
    let mut change = actor.begin(Action::PutOrganization).await?;
    if let Some(fault) = declaration.faults(&actor.project().connectors, actor.authority()).into_iter().next() {
        return Err(fault.into_problem("INVALID_REQUEST"));
    }
    let organization = declaration.store(&mut change, &actor.project().gateway(), name, actor.authority()).await?;
    change.enter(organization.id).await?;
    let feeds: Vec<&Name> = declaration.feeds.keys().collect();
    let details = json!({ "timezone": organization.timezone, "feeds": feeds, "rules": declaration.rules });
    change.commit(name, details, organization).await
}

pub async fn set_suspended(actor: &Actor, name: &str, suspended: bool) -> Result<Organization> {
    let action = if suspended { Action::SuspendOrganization } else { Action::ResumeOrganization };
    let mut change = actor.begin(action).await?;
    let organization = organizations::set_suspended(&mut change, name, suspended).await?;
    change.enter(organization.id).await?;
    change.commit(name, json!({}), organization).await
}

/// A zip file.
pub async fn export(actor: &Actor, name: &str) -> Result<Download> {
    actor.authorize(Action::ExportOrganization)?;
    let organization = organizations::named(actor.pool(), name).await?;
    Ok(departure::export(actor.pool(), actor.project().redactor.clone(), organization))
}

#[derive(Serialize, ToSchema)]
pub struct Erased {
    erased: String,
    #[serde(skip)]
    pub is_declared: bool,
}

/// `typed` must be its name.
pub async fn erase(actor: &Actor, name: &str, typed: &str) -> Result<Erased> {
    let mut change = actor.begin(Action::EraseOrganization).await?;
    let organization = organizations::named(&mut *change, name).await?;
    change.enter(organization.id).await?;
    departure::erase(&mut change, organization.id, typed).await?;
    // By its number, since its name may be a person's.
    let target = format!("organization {}", organization.id.0);
    change.commit(target, json!({}), Erased { erased: organization.name, is_declared: organization.declared }).await
}
