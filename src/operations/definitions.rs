//! Process definitions, from their upload to their retirement.

use std::sync::Arc;

use super::{change::Change, prelude::*};
use crate::{
    access::keys,
    bpmn::Process,
    processes::{
        self, Decision, Remark,
        definitions::{self, Definition, DefinitionFilter, DefinitionStatus, Upload},
    },
    queue::Origin,
};

pub async fn list(actor: &Actor, filter: &DefinitionFilter, page: &PageRequest) -> Result<Page<Definition>> {
    definitions::list(actor.pool(), actor.scope(), filter, page).await
}

pub async fn get(actor: &Actor, id: Uuid) -> Result<Definition> {
    definitions::get(actor.pool(), actor.scope(), id).await
}

/// As it was uploaded.
pub async fn xml(actor: &Actor, id: Uuid) -> Result<Vec<u8>> {
    definitions::xml(actor.pool(), actor.scope(), id).await
}

pub async fn model(actor: &Actor, id: Uuid) -> Result<Arc<Process>> {
    processes::model(actor.pool(), get(actor, id).await?.id).await
}

/// The version to compare it with.
pub async fn baseline(actor: &Actor, definition: &Definition) -> Result<Option<Definition>> {
    definitions::baseline(actor.pool(), definition).await
}

fn details(definition: &Definition) -> serde_json::Value {
    json!({ "key": definition.key, "version": definition.version })
}

async fn commit(change: Change<'_>, definition: Definition) -> Result<Definition> {
    change.commit(definition.id, details(&definition), definition).await
}

/// As the next version of its process, in draft.
pub async fn upload(actor: &Actor, xml: Vec<u8>) -> Result<Definition> {
    actor.authorize(Action::UploadDefinition)?;
    let upload = Upload::read(xml).await?;
    let (mut change, origin) = actor.begin_here(Action::UploadDefinition).await?;
    let definition = upload.store(&mut change, &origin).await?;
    commit(change, definition).await
}

/// Uploads those that have changed, all or none. `maker` answers for them, and so cannot approve them.
pub async fn upload_changed(actor: &Actor, files: Vec<Vec<u8>>, maker: &str, submits: bool) -> Result<Vec<Definition>> {
    let (mut change, origin) = actor.begin_here(Action::UploadDefinition).await?;
    let origin = Origin { user: Some(keys::user_name(maker)?), ..origin };
    let mut stored = Vec::new();
    for xml in files {
        let upload = Upload::read(xml).await?;
        let mut definition = match upload.stored(&mut *change, origin.organization).await? {
            Some(unchanged) => unchanged,
            None => {
                let new = upload.store(&mut change, &origin).await?;
                change.record(new.id, json!({ "key": new.key, "version": new.version, "for": origin.user }));
                new
            }
        };
        if submits && definition.status == DefinitionStatus::Draft {
            definition = definitions::submit(&mut change, &origin, definition.id).await?;
            change.record_as(Action::SubmitDefinition, definition.id, details(&definition));
        }
        stored.push(definition);
    }
    change.commit_recorded(stored).await
}

async fn begin(actor: &Actor, action: Action, id: Uuid) -> Result<(Change<'_>, Origin)> {
    let mut change = actor.begin(action).await?;
    let owner = definitions::get(&mut *change, actor.scope(), id).await?.organization_id;
    let origin = change.enter(owner).await?;
    Ok((change, origin))
}

pub async fn submit(actor: &Actor, id: Uuid) -> Result<Definition> {
    let (mut change, origin) = begin(actor, Action::SubmitDefinition, id).await?;
    let definition = definitions::submit(&mut change, &origin, id).await?;
    commit(change, definition).await
}

/// The role is judged after the person, so that a maker is told why with any of their keys.
pub async fn decide(actor: &Actor, id: Uuid, decision: Decision, remark: Remark) -> Result<Definition> {
    processes::refuse_maker(Some(actor.user()), &get(actor, id).await?.makers())?;
    let action = if decision == Decision::Approve { Action::ApproveDefinition } else { Action::RejectDefinition };
    let (mut change, origin) = begin(actor, action, id).await?;
    let definition = definitions::decide(&mut change, &origin, id, decision, remark).await?;
    commit(change, definition).await
}

pub async fn activate(actor: &Actor, id: Uuid) -> Result<Definition> {
    let (mut change, origin) = begin(actor, Action::ActivateDefinition, id).await?;
    let definition = definitions::activate(&mut change, &actor.project().connectors, &origin, id).await?;
    commit(change, definition).await
}

pub async fn retire(actor: &Actor, id: Uuid) -> Result<Definition> {
    let (mut change, origin) = begin(actor, Action::RetireDefinition, id).await?;
    let definition = definitions::retire(&mut change, &origin, id).await?;
    commit(change, definition).await
}
