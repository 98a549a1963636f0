//! Process instances, and their tasks.

use std::collections::HashSet;

use sqlx::PgConnection;

use super::{change::Change, prelude::*};
use crate::{
    access::{
        audit::{self, NewRecord},
        idempotency,
    },
    bpmn::Variables,
    processes::{
        Remark,
        history::{self, HistoryEntry},
        instances::{self, Instance, InstanceFilter, InstanceSummary, Message},
        start::{self, NewInstance, Once, StartProcess, Started},
        tasks::{self, Task, TaskFilter},
    },
    queue::Origin,
};

pub async fn list(actor: &Actor, filter: &InstanceFilter, page: &PageRequest) -> Result<Page<InstanceSummary>> {
    instances::list(actor.pool(), actor.scope(), filter, page).await
}

pub async fn get(actor: &Actor, id: Uuid) -> Result<Instance> {
    instances::get(actor.pool(), actor.scope(), id).await
}

pub async fn history(actor: &Actor, id: Uuid, page: &PageRequest) -> Result<Page<HistoryEntry>> {
    history::list(actor.pool(), actor.scope(), id, page).await
}

/// The elements that it has been through.
pub async fn passed(actor: &Actor, instance: &Instance) -> Result<HashSet<String>> {
    history::passed(actor.pool(), instance.summary.id).await
}

/// It shares its commit with other people's. The record gets its target once the instance has an id.
pub(super) struct Start {
    new: NewInstance,
    record: NewRecord,
}

/// A repeated `Idempotency-Key` answers the same instance, however long ago it was started.
pub async fn start(actor: &Actor, request: StartProcess) -> Result<Started> {
    let origin = actor.origin_of_shared_change(Action::StartInstance).await?;
    let once = actor.request.as_ref().map(|request| Once {
        key: format!("request {}\n{}", request.user, request.key),
        request_sha256: Some(request.sha256),
    });
    let details = json!({ "process": request.process });
    let record = actor.record(Action::StartInstance, Some(origin.organization), String::new(), details);
    let started = actor
        .operations
        .starts
        .ask(actor.pool(), Start { new: NewInstance::plain(request, origin, once), record })
        .await??;
    if started.repeats_same == Some(false) { Err(idempotency::reused()) } else { Ok(started) }
}

pub(super) async fn start_together(connection: &mut PgConnection, starts: &[Start]) -> Result<Vec<Result<Started>>> {
    let answers = start::start(connection, &starts.iter().map(|start| &start.new).collect::<Vec<_>>()).await?;
    let records = starts.iter().zip(&answers).filter_map(|(start, answer)| {
        let started = answer.as_ref().ok().filter(|started| started.repeats_same.is_none())?;
        Some(NewRecord { target: started.id.to_string(), ..start.record.clone() })
    });
    let records: Vec<NewRecord> = records.collect();
    audit::write(connection, &records).await?;
    Ok(answers)
}

async fn begin(actor: &Actor, action: Action, id: Uuid) -> Result<(Change<'_>, Origin)> {
    let mut change = actor.begin(action).await?;
    let before = instances::get(&mut *change, actor.scope(), id).await?.summary;
    change.require_seen(before.state.as_str())?;
    let origin = change.enter(before.organization_id).await?;
    Ok((change, origin))
}

/// Whatever has an incident.
pub async fn retry(actor: &Actor, id: Uuid) -> Result<Instance> {
    let (mut change, origin) = begin(actor, Action::RetryInstance, id).await?;
    let instance = instances::retry(&mut change, &origin, id).await?;
    change.commit(id, json!({ "process": instance.summary.process }), instance).await
}

pub async fn cancel(actor: &Actor, id: Uuid, remark: Remark) -> Result<Instance> {
    let (mut change, origin) = begin(actor, Action::CancelInstance, id).await?;
    let reason = remark.comment.clone();
    let instance = instances::cancel(&mut change, &origin, id, remark).await?;
    change.commit(id, json!({ "process": instance.summary.process, "reason": reason }), instance).await
}

pub async fn send_message(actor: &Actor, message: Message) -> Result<Instance> {
    let (mut change, origin) = actor.begin_here(Action::SendMessage).await?;
    let details = json!({ "message": message.name });
    let instance = instances::deliver(&mut change, &origin, message).await?;
    change.commit(instance.summary.id, details, instance).await
}

/// The actor's own.
pub async fn tasks(actor: &Actor, filter: &TaskFilter, page: &PageRequest) -> Result<Page<Task>> {
    tasks::list(&mut *actor.pool().acquire().await?, (actor.scope(), &actor.person), filter, page).await
}

pub async fn task(actor: &Actor, id: Uuid) -> Result<Task> {
    tasks::get(&mut *actor.pool().acquire().await?, (actor.scope(), &actor.person), id).await
}

/// The role is judged after the person, so that one who is barred is told why with any of their keys.
pub async fn complete_task(actor: &Actor, id: Uuid, variables: Variables) -> Result<Task> {
    let asker = (actor.scope(), &actor.person);
    let task = tasks::find(&mut *actor.pool().acquire().await?, asker, id).await?;
    task.refuse_barred(actor.user())?;
    let mut change = actor.begin(Action::CompleteTask).await?;
    change.enter(task.organization_id).await?;
    let task = tasks::complete(&mut change, asker, id, variables).await?;
    change.commit(id, json!({ "task": task.name, "ids": [task.instance_id] }), task).await
}
