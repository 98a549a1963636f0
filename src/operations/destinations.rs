//! The places that processes may call.

use super::{change::Change, prelude::*};
use crate::{
    processes::{
        self, Decision, Remark,
        destinations::{self, Destination, DestinationFilter, Proposal},
    },
    secrets::redact,
};

fn redacted(actor: &Actor, destination: Destination) -> Destination {
    Destination { url: actor.project().redactor.text(&destination.url), ..destination }
}

pub async fn list(actor: &Actor, filter: &DestinationFilter, page: &PageRequest) -> Result<Page<Destination>> {
    destinations::list(actor.pool(), actor.scope(), filter, page).await?.try_map(|one| Ok(redacted(actor, one)))
}

pub async fn get(actor: &Actor, id: Uuid) -> Result<Destination> {
    Ok(redacted(actor, destinations::get(actor.pool(), actor.scope(), id).await?))
}

async fn commit(actor: &Actor, change: Change<'_>, destination: Destination) -> Result<Destination> {
    let destination = redacted(actor, destination);
    change.commit(destination.id, json!({ "name": destination.name, "url": destination.url }), destination).await
}

pub async fn propose(actor: &Actor, proposal: Proposal) -> Result<Destination> {
    let (mut change, origin) = actor.begin_here(Action::ProposeDestination).await?;
    redact::refuse_hidden("url", &proposal.url)?;
    let destination = destinations::propose(&mut change, &actor.project().gateway(), &origin, proposal).await?;
    commit(actor, change, destination).await
}

/// The role is judged after the person, so that a maker is told why with any of their keys.
pub async fn decide(actor: &Actor, id: Uuid, decision: Decision, remark: Remark) -> Result<Destination> {
    let proposed = get(actor, id).await?;
    processes::refuse_maker(Some(actor.user()), &[&proposed.created_by])?;
    let action = if decision == Decision::Approve { Action::ApproveDestination } else { Action::RejectDestination };
    let mut change = actor.begin(action).await?;
    let origin = change.enter(proposed.organization_id).await?;
    let destination = destinations::decide(&mut change, &origin, id, decision, remark).await?;
    commit(actor, change, destination).await
}

pub async fn retire(actor: &Actor, id: Uuid) -> Result<Destination> {
    let mut change = actor.begin(Action::RetireDestination).await?;
    let owner = destinations::get(&mut *change, actor.scope(), id).await?.organization_id;
    let origin = change.enter(owner).await?;
    let destination = destinations::retire(&mut change, &origin, id).await?;
    commit(actor, change, destination).await
}
