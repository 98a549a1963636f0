use super::{prelude::*, replies::created_or_repeated};
use crate::{
    bpmn::Variables,
    operations::instances,
    processes::{
        Remark,
        history::HistoryEntry,
        instances::{Instance, InstanceFilter, InstanceSummary, Message},
        start::{StartProcess, Started},
        tasks::{Task, TaskFilter},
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
async fn start_instance(request: Unread) -> ApiResult {
    let (actor, start) = request.json(Action::StartInstance).await?;
    created_or_repeated(instances::start(&actor, start).await?)
}

/// Instances, newest first
#[utoipa::path(get, path = "/api/v1/process-instances", params(InstanceFilter, PageRequest), responses((status = 200, body = Page<InstanceSummary>)))]
async fn list_instances(actor: Actor, Listing(filter, page): Listing<InstanceFilter>) -> ApiResult {
    ok(instances::list(&actor, &filter, &page).await)
}

/// One instance, with its variables, tokens and incidents
#[utoipa::path(get, path = "/api/v1/process-instances/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Instance)))]
async fn get_instance(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(instances::get(&actor, id).await)
}

/// Each step, variable change and person, oldest first
#[utoipa::path(
    get, path = "/api/v1/process-instances/{id}/history", params(("id" = Uuid, Path), PageRequest),
    responses((status = 200, body = Page<HistoryEntry>))
)]
async fn list_history(actor: Actor, Path(id): Path<Uuid>, Listing(_, page): Listing) -> ApiResult {
    ok(instances::history(&actor, id, &page).await)
}

/// Try again whatever has an incident (member)
#[utoipa::path(post, path = "/api/v1/process-instances/{id}/retry", params(("id" = Uuid, Path)), responses((status = 200, body = Instance)))]
async fn retry_instance(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(instances::retry(&actor, id).await)
}

/// Withdraw all its tokens (member)
#[utoipa::path(
    post, path = "/api/v1/process-instances/{id}/cancel", params(("id" = Uuid, Path)), request_body = Option<Remark>,
    responses((status = 200, body = Instance))
)]
async fn cancel_instance(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, remark) = request.json(Action::CancelInstance).await?;
    ok(instances::cancel(&actor, id, remark).await)
}

/// Give a message to the instance that waits for it (member)
#[utoipa::path(post, path = "/api/v1/messages", request_body = Message, responses((status = 200, body = Instance)))]
async fn send_message(request: Unread) -> ApiResult {
    let (actor, message) = request.json(Action::SendMessage).await?;
    ok(instances::send_message(&actor, message).await)
}

/// The caller's tasks, oldest first
#[utoipa::path(get, path = "/api/v1/tasks", params(TaskFilter, PageRequest), responses((status = 200, body = Page<Task>)))]
async fn list_tasks(actor: Actor, Listing(filter, page): Listing<TaskFilter>) -> ApiResult {
    ok(instances::tasks(&actor, &filter, &page).await)
}

/// One of them
#[utoipa::path(get, path = "/api/v1/tasks/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = Task)))]
async fn get_task(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(instances::task(&actor, id).await)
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
async fn complete_task(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, Completion { variables }) = request.json_of_any_role().await?;
    ok(instances::complete_task(&actor, id, variables).await)
}
