use super::{prelude::*, replies::created_or_repeated};
use crate::{
    access::idempotency,
    bpmn::Variables,
    processes::{
        Remark,
        history::{self, HistoryEntry},
        instances::{self, Instance, InstanceFilter, InstanceSummary, Message},
        start::{NewInstance, Once, StartProcess, Started},
        tasks::{self, Task, TaskFilter},
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_instance, list_instances))
        .routes(routes!(get_instance))
        .routes(routes!(list_history))
        .routes(routes!(retry_instance))
        .routes(routes!(cancel_instance))
        .routes(routes!(send_message))
        .routes(routes!(list_tasks))
        .routes(routes!(get_task))
        .routes(routes!(complete_task))
}

/// Start the current version of a process (member)
///
/// A repeated `Idempotency-Key` answers the same instance, however long ago it was started.
#[utoipa::path(
    post, path = "/api/v1/process-instances", request_body = StartProcess,
    responses((status = 201, body = Started), (status = 200, body = Started))
)]
async fn start_instance(caller: Member, JsonBody(request, write): JsonBody<StartProcess>) -> ApiResult {
    let once = write
        .request(&caller)
        .map(|request| Once { key: format!("request {}", request.key), request_sha256: Some(request.sha256) });
    let started = caller.api.0.starts.ask(NewInstance::plain(request, caller.origin().await?, once)).await??;
    if started.repeats_same == Some(false) { Err(idempotency::reused().into()) } else { created_or_repeated(started) }
}

/// Instances, newest first
#[utoipa::path(get, path = "/api/v1/process-instances", params(InstanceFilter, PageRequest), responses((status = 200, body = Page<InstanceSummary>)))]
async fn list_instances(
    caller: Viewer,
    Listing(filter, page): Listing<InstanceFilter>,
) -> ApiResult<Json<Page<InstanceSummary>>> {
    Ok(Json(instances::list(caller.pool(), caller.scope, &filter, &page).await?))
}

/// One instance, with its variables, tokens and incidents
#[utoipa::path(get, path = "/api/v1/process-instances/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Instance)))]
async fn get_instance(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<Instance>> {
    Ok(Json(instances::get(caller.pool(), caller.scope, id).await?))
}

/// Each step, variable change and person, oldest first
#[utoipa::path(
    get, path = "/api/v1/process-instances/{id}/history", params(("id" = Uuid, Path), PageRequest),
    responses((status = 200, body = Page<HistoryEntry>))
)]
async fn list_history(
    caller: Viewer,
    Path(id): Path<Uuid>,
    Listing(_, page): Listing,
) -> ApiResult<Json<Page<HistoryEntry>>> {
    Ok(Json(history::list(caller.pool(), caller.scope, id, &page).await?))
}

/// Try again whatever has an incident (member)
#[utoipa::path(post, path = "/api/v1/process-instances/{id}/retry", params(("id" = Uuid, Path)), responses((status = 200, body = Instance)))]
async fn retry_instance(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let instance = instances::retry(&mut tx, (caller.scope, &caller.key.user), id).await?;
    tx.reply(StatusCode::OK, instance).await
}

/// Withdraw all its tokens (member)
#[utoipa::path(
    post, path = "/api/v1/process-instances/{id}/cancel", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Instance))
)]
async fn cancel_instance(caller: Member, Path(id): Path<Uuid>, JsonBody(remark, write): JsonBody<Remark>) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let instance = instances::cancel(&mut tx, (caller.scope, &caller.key.user), id, remark).await?;
    tx.reply(StatusCode::OK, instance).await
}

/// Give a message to the instance that waits for it (member)
#[utoipa::path(post, path = "/api/v1/messages", request_body = Message, responses((status = 200, body = Instance)))]
async fn send_message(caller: Member, JsonBody(message, write): JsonBody<Message>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let instance = instances::deliver(&mut tx, origin.organization, &caller.key.user, message).await?;
    tx.reply(StatusCode::OK, instance).await
}

/// The caller's tasks, oldest first
#[utoipa::path(get, path = "/api/v1/tasks", params(TaskFilter, PageRequest), responses((status = 200, body = Page<Task>)))]
async fn list_tasks(caller: Viewer, Listing(filter, page): Listing<TaskFilter>) -> ApiResult<Json<Page<Task>>> {
    Ok(Json(tasks::list(&mut *caller.pool().acquire().await?, (caller.scope, &caller.key), &filter, &page).await?))
}

/// One of them
#[utoipa::path(get, path = "/api/v1/tasks/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Task)))]
async fn get_task(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<Task>> {
    Ok(Json(tasks::get(&mut *caller.pool().acquire().await?, (caller.scope, &caller.key), id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Completion {
    #[serde(default)]
    #[schema(value_type = Object)]
    variables: Variables,
}

/// Complete it (member)
#[utoipa::path(
    post, path = "/api/v1/tasks/{id}/complete", params(("id" = Uuid, Path)), request_body = Option<Completion>,
    responses((status = 200, body = Task))
)]
async fn complete_task(caller: Viewer, Path(id): Path<Uuid>, JsonBody(body, write): JsonBody<Completion>) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let task = tasks::complete(&mut tx, (caller.scope, &caller.key), id, body.variables).await?;
    tx.reply(StatusCode::OK, task).await
}
