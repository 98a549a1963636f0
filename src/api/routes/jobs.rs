use super::prelude::*;
use crate::{
    operations::{
        enqueue::{self, JobRequest},
        jobs::{self, Paused, Steered, Verb},
    },
    queue::{
        Enqueued,
        inspect::{JobFilter, JobView},
        statistics::KindStanding,
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_jobs, enqueue_job))
        .routes(routes!(enqueue_batch))
        .routes(routes!(get_job))
        .routes(routes!(retry_job))
        .routes(routes!(rerun_job))
        .routes(routes!(run_job_now))
        .routes(routes!(cancel_job))
        .routes(routes!(retry_jobs))
        .routes(routes!(rerun_jobs))
        .routes(routes!(run_jobs_now))
        .routes(routes!(cancel_jobs))
        .routes(routes!(list_kinds))
        .routes(routes!(pause_kind))
        .routes(routes!(resume_kind))
}

/// Enqueue a job (member)
#[utoipa::path(post, path = "/api/v1/jobs", request_body = JobRequest, responses((status = 202, body = Enqueued)))]
async fn enqueue_job(request: Unread) -> ApiResult {
    let (actor, job) = request.json(Action::EnqueueJob).await?;
    accepted(enqueue::one(&actor, job).await)
}

/// Enqueue up to 100,000 jobs, all or none (member)
#[utoipa::path(post, path = "/api/v1/jobs/batch", request_body = Vec<JobRequest>, responses((status = 202, body = Page<Enqueued>)))]
async fn enqueue_batch(request: Unread) -> ApiResult {
    let (actor, jobs) = request.json(Action::EnqueueJob).await?;
    accepted(enqueue::batch(&actor, jobs).await)
}

/// Jobs, newest first
#[utoipa::path(get, path = "/api/v1/jobs", params(JobFilter, PageRequest), responses((status = 200, body = Page<JobView>)))]
async fn list_jobs(actor: Actor, Listing(filter, page): Listing<JobFilter>) -> ApiResult {
    ok(jobs::list(&actor, &filter.into(), &page).await)
}

/// One job, with every attempt
#[utoipa::path(get, path = "/api/v1/jobs/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = JobView)))]
async fn get_job(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(jobs::get(&actor, id).await)
}

/// Give a failed job a fresh set of attempts (member)
#[utoipa::path(post, path = "/api/v1/jobs/{id}/retry", params(("id" = Uuid, Path)), responses((status = 200, body = JobView)))]
async fn retry_job(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(jobs::steer_one(&actor, Verb::Retry, id).await)
}

/// Run again a job that succeeded or was cancelled (member)
#[utoipa::path(post, path = "/api/v1/jobs/{id}/rerun", params(("id" = Uuid, Path)), responses((status = 200, body = JobView)))]
async fn rerun_job(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(jobs::steer_one(&actor, Verb::Rerun, id).await)
}

/// Run now a job that waits for a later time (member)
#[utoipa::path(post, path = "/api/v1/jobs/{id}/run-now", params(("id" = Uuid, Path)), responses((status = 200, body = JobView)))]
async fn run_job_now(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(jobs::steer_one(&actor, Verb::RunNow, id).await)
}

/// Cancel a job, also while it runs, or mark a failed one as dealt with (member)
#[utoipa::path(post, path = "/api/v1/jobs/{id}/cancel", params(("id" = Uuid, Path)), responses((status = 200, body = JobView)))]
async fn cancel_job(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(jobs::steer_one(&actor, Verb::Cancel, id).await)
}

async fn steer_matching(verb: Verb, query: JobFilter, request: Unread) -> ApiResult {
    let (actor, body) = request.json::<JobFilter>(verb.action()).await?;
    ok(jobs::steer_matching(&actor, verb, body.or(query).into()).await)
}

/// Retry all failed jobs that match (member)
#[utoipa::path(post, path = "/api/v1/jobs/retry", request_body = JobFilter, responses((status = 200, body = Steered)))]
async fn retry_jobs(Query(query): Query<JobFilter>, request: Unread) -> ApiResult {
    steer_matching(Verb::Retry, query, request).await
}

/// Run again all jobs that match; the state must be `succeeded` or `cancelled` (member)
#[utoipa::path(post, path = "/api/v1/jobs/rerun", request_body = JobFilter, responses((status = 200, body = Steered)))]
async fn rerun_jobs(Query(query): Query<JobFilter>, request: Unread) -> ApiResult {
    steer_matching(Verb::Rerun, query, request).await
}

/// Run now all jobs that match; the state must be `waiting` or `retrying` (member)
#[utoipa::path(post, path = "/api/v1/jobs/run-now", request_body = JobFilter, responses((status = 200, body = Steered)))]
async fn run_jobs_now(Query(query): Query<JobFilter>, request: Unread) -> ApiResult {
    steer_matching(Verb::RunNow, query, request).await
}

/// Cancel all jobs that match; the state must be given (member)
#[utoipa::path(post, path = "/api/v1/jobs/cancel", request_body = JobFilter, responses((status = 200, body = Steered)))]
async fn cancel_jobs(Query(query): Query<JobFilter>, request: Unread) -> ApiResult {
    steer_matching(Verb::Cancel, query, request).await
}

/// Each job kind's queue, across all organizations (operator)
#[utoipa::path(get, path = "/api/v1/job-kinds", responses((status = 200, body = Page<KindStanding>)))]
async fn list_kinds(actor: Actor) -> ApiResult {
    ok(operations::system::queues_of_all(&actor).await.map(Page::of))
}

/// Start no more jobs of a kind; those running finish (operator)
#[utoipa::path(post, path = "/api/v1/job-kinds/{kind}/pause", params(("kind" = String, Path)), responses((status = 200, body = Paused)))]
async fn pause_kind(Path(kind): Path<String>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(jobs::set_paused(&actor, &kind, true).await)
}

/// Start them again (operator)
#[utoipa::path(post, path = "/api/v1/job-kinds/{kind}/resume", params(("kind" = String, Path)), responses((status = 200, body = Paused)))]
async fn resume_kind(Path(kind): Path<String>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(jobs::set_paused(&actor, &kind, false).await)
}
