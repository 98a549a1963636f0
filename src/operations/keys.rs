use serde::Deserialize;

use super::prelude::*;
use crate::{
    access::{
        keys::{self, ApiKey, CreatedKey, Role},
        organizations,
    },
    declarations::Name,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    pub user: String,
    pub role: Role,
    /// By default the one in the header.
    pub organization: Option<String>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub groups: Vec<Name>,
}

pub async fn list(actor: &Actor, page: &PageRequest) -> Result<Page<ApiKey>> {
    actor.authorize(Action::ListKeys)?;
    keys::list(actor.pool(), actor.scope(), page).await
}

pub async fn create(actor: &Actor, request: KeyRequest) -> Result<CreatedKey> {
    actor.authorize(Action::CreateKey)?;
    let organization = match &request.organization {
        _ if request.role.spans_organizations() => None,
        Some(name) => Some(organizations::named(actor.pool(), name).await?.id),
        None => Some(actor.organization().await?),
    };
    let mut change = actor.begin(Action::CreateKey).await?;
    if let Some(organization) = organization {
        change.enter(organization).await?;
    }
    let created = keys::create(&mut change, &request.user, request.role, organization, &request.groups).await?;
    let ApiKey { id, user, role, groups, .. } = created.details.clone();
    change.commit(id, json!({ "user": user, "role": role, "groups": groups }), created).await
}

pub async fn revoke(actor: &Actor, id: Uuid) -> Result<ApiKey> {
    let mut change = actor.begin(Action::RevokeKey).await?;
    let key = keys::revoke(&mut *change, id).await?;
    if let Some(organization) = key.organization_id {
        change.enter(organization).await?;
    }
    change.commit(id, json!({ "user": key.user, "role": key.role }), key).await
}

/// The key that encrypts stored secrets.
pub async fn rotate_secret_key(actor: &Actor) -> Result<()> {
    let mut change = actor.begin(Action::RotateSecretKey).await?;
    let rotation = actor.app().secret_key.rotate(&mut change).await?;
    change.commit("HABILITALO_SECRET_KEY", json!({}), ()).await?;
    rotation.finish()
}
