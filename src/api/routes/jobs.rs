use anyhow::Context;
use axum::response::IntoResponse;

use super::prelude::*;
use crate::{
    api::{caller::Caller, single_jobs, write::Write},
    app::requests::{self, JobRequest},
    problem::{ProblemKind, invalid, not_found},
    queue::{
        self, Enqueued, JobState, NewJob, control,
        inspect::{self, JobFilter, JobView, Selection},
        statistics::{self, KindStanding},
    },
};

const MAX_BATCH_JOBS: usize = 100_000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_jobs, enqueue_job))
        .routes(routes!(enqueue_batch))
        .routes(routes!(get_job))
        .routes(routes!(retry_job))
        .routes(routes!(cancel_job))
        .routes(routes!(retry_jobs))
        .routes(routes!(cancel_jobs))
        .routes(routes!(list_kinds))
        .routes(routes!(pause_kind))
        .routes(routes!(resume_kind))
}

/// Enqueue a job (member)
#[utoipa::path(post, path = "/api/v1/jobs", request_body = JobRequest, responses((status = 202, body = Enqueued)))]
async fn enqueue_job(caller: Member, JsonBody(request, write): JsonBody<JobRequest>) -> ApiResult {
    let job = request.check(&caller.api.project.kinds, &caller.origin().await?, caller.key.organization.as_deref())?;
    if job.placement.feed.is_none() && job.unique_key.is_none() {
        let request =
            single_jobs::Request { job, idempotency: write.request(&caller), vault: caller.api.project.vault.clone() };
        return Ok(caller.api.0.single_jobs.ask(request).await??.into_response());
    }
    enqueue(&caller, &write, &[job], |added| added[0]).await
}

/// Enqueue up to 100,000 jobs, all or none (member)
#[utoipa::path(post, path = "/api/v1/jobs/batch", request_body = Vec<JobRequest>, responses((status = 202, body = Page<Enqueued>)))]
async fn enqueue_batch(caller: Member, JsonBody(requests, write): JsonBody<Vec<JobRequest>>) -> ApiResult {
    if requests.len() > MAX_BATCH_JOBS {
        return Err(ProblemKind::TooLarge
            .error("TOO_MANY_JOBS", format!("a batch has up to {MAX_BATCH_JOBS} jobs"))
            .into());
    }
    let origin = caller.origin().await?;
    let check = |(index, request): (usize, JobRequest)| {
        request
            .check(&caller.api.project.kinds, &origin, caller.key.organization.as_deref())
            .with_context(|| format!("item {index}"))
    };
    let jobs = requests.into_iter().enumerate().map(check).collect::<anyhow::Result<Vec<_>>>()?;
    enqueue(&caller, &write, &jobs, Page::of).await
}

async fn enqueue<T: Serialize>(
    caller: &Caller,
    write: &Write,
    jobs: &[NewJob],
    answer: fn(Vec<Enqueued>) -> T,
) -> ApiResult {
    let mut tx = write.begin(caller).await?;
    requests::check_feeds(&mut tx, jobs).await?;
    let added = queue::enqueue(&mut tx, jobs).await?;
    tx.reply(StatusCode::ACCEPTED, answer(added)).await
}

/// Jobs, newest first
#[utoipa::path(get, path = "/api/v1/jobs", params(JobFilter, PageRequest), responses((status = 200, body = Page<JobView>)))]
async fn list_jobs(caller: Viewer, Listing(filter, page): Listing<JobFilter>) -> ApiResult<Json<Page<JobView>>> {
    Ok(Json(inspect::list(caller.pool(), &Selection::matching(caller.scope, filter), &page).await?))
}

/// One job, with every attempt
#[utoipa::path(get, path = "/api/v1/jobs/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = JobView)))]
async fn get_job(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<JobView>> {
    Ok(Json(inspect::get(caller.pool(), caller.scope, id).await?))
}

/// Run an ended job again, or a waiting one now (member)
#[utoipa::path(post, path = "/api/v1/jobs/{id}/retry", params(("id" = Uuid, Path)), responses((status = 200, body = JobView)))]
async fn retry_job(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let job = caller.api.queue.retry_one(&mut tx, caller.scope, id).await?;
    tx.reply(StatusCode::OK, job).await
}

/// Cancel a job, also while it runs, or mark a failed one as dealt with (member)
#[utoipa::path(post, path = "/api/v1/jobs/{id}/cancel", params(("id" = Uuid, Path)), responses((status = 200, body = JobView)))]
async fn cancel_job(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let job = caller.api.queue.cancel_one(&mut tx, caller.scope, id).await?;
    tx.reply(StatusCode::OK, job).await
}

#[derive(Serialize, ToSchema)]
struct Retried {
    retried: u64,
}

/// Retry all jobs that match; the state is `failed` unless given (member)
#[utoipa::path(post, path = "/api/v1/jobs/retry", request_body = JobFilter, responses((status = 200, body = Retried)))]
async fn retry_jobs(
    caller: Member,
    Query(query): Query<JobFilter>,
    JsonBody(body, write): JsonBody<JobFilter>,
) -> ApiResult {
    let mut filter = body.or(query);
    filter.state.get_or_insert(JobState::Failed);
    let mut tx = write.begin(&caller).await?;
    let retried = caller.api.queue.retry(&mut tx, &Selection::matching(caller.scope, filter)).await?;
    tx.reply(StatusCode::OK, Retried { retried }).await
}

#[derive(Serialize, ToSchema)]
struct Cancelled {
    cancelled: u64,
}

/// Cancel all jobs that match; the state must be given (member)
#[utoipa::path(post, path = "/api/v1/jobs/cancel", request_body = JobFilter, responses((status = 200, body = Cancelled)))]
async fn cancel_jobs(
    caller: Member,
    Query(query): Query<JobFilter>,
    JsonBody(body, write): JsonBody<JobFilter>,
) -> ApiResult {
    let filter = body.or(query);
    filter.state.ok_or_else(|| invalid("STATE_REQUIRED", "say the state of the jobs to cancel"))?;
    let mut tx = write.begin(&caller).await?;
    let cancelled = caller.api.queue.cancel(&mut tx, &Selection::matching(caller.scope, filter)).await?;
    tx.reply(StatusCode::OK, Cancelled { cancelled }).await
}

/// Each job kind's queue, across all organizations (operator)
#[utoipa::path(get, path = "/api/v1/job-kinds", responses((status = 200, body = Page<KindStanding>)))]
async fn list_kinds(caller: Operator) -> ApiResult<Json<Page<KindStanding>>> {
    Ok(Json(Page::of(statistics::kinds(caller.pool(), None, &caller.api.project.kinds).await?)))
}

#[derive(Serialize, ToSchema)]
struct Paused {
    kind: String,
    paused: bool,
}

/// Start no more jobs of a kind; those running finish (operator)
#[utoipa::path(post, path = "/api/v1/job-kinds/{kind}/pause", params(("kind" = String, Path)), responses((status = 200, body = Paused)))]
async fn pause_kind(caller: Operator, Path(kind): Path<String>, JsonBody(_, write): NoBody) -> ApiResult {
    set_paused(&caller, &write, Paused { kind, paused: true }).await
}

/// Start them again (operator)
#[utoipa::path(post, path = "/api/v1/job-kinds/{kind}/resume", params(("kind" = String, Path)), responses((status = 200, body = Paused)))]
async fn resume_kind(caller: Operator, Path(kind): Path<String>, JsonBody(_, write): NoBody) -> ApiResult {
    set_paused(&caller, &write, Paused { kind, paused: false }).await
}

async fn set_paused(caller: &Caller, write: &Write, asked: Paused) -> ApiResult {
    let kind = caller.api.project.kinds.get(&asked.kind).map_err(not_found)?;
    let mut tx = write.begin(caller).await?;
    control::set_paused(&mut tx, kind, asked.paused).await?;
    tx.reply(StatusCode::OK, asked).await
}
