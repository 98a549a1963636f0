use chrono::NaiveDate;

use super::prelude::*;
use crate::{
    declarations::Name,
    operations::runs::{self, Backfilled},
    pipelines::{
        runs::{RunFilter, RunView},
        schedules::ScheduleView,
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_pipelines))
        .routes(routes!(start_run))
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(resume_run))
        .routes(routes!(cancel_run))
        .routes(routes!(list_schedules))
        .routes(routes!(backfill_schedule))
}

#[derive(Serialize, ToSchema)]
struct PipelineName {
    name: String,
}

/// The declared pipelines
#[utoipa::path(get, path = "/api/v1/pipelines", responses((status = 200, body = Page<PipelineName>)))]
async fn list_pipelines(actor: Actor) -> ApiResult {
    let names = runs::pipelines(&actor).await?.into_iter().map(|pipeline| PipelineName { name: pipeline.name });
    ok(Ok(Page::of(names.collect())))
}

/// Start a run (member)
#[utoipa::path(post, path = "/api/v1/pipelines/{name}/runs", params(("name" = String, Path)), responses((status = 202, body = RunView)))]
async fn start_run(Path(name): Path<Name>, Bodiless(actor): Bodiless) -> ApiResult {
    accepted(runs::start(&actor, &name).await)
}

/// Runs, newest first
#[utoipa::path(get, path = "/api/v1/runs", params(RunFilter, PageRequest), responses((status = 200, body = Page<RunView>)))]
async fn list_runs(actor: Actor, Listing(filter, page): Listing<RunFilter>) -> ApiResult {
    ok(runs::list(&actor, &filter, &page).await)
}

/// One run, with its steps
#[utoipa::path(get, path = "/api/v1/runs/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = RunView)))]
async fn get_run(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(runs::get(&actor, id).await)
}

/// Go on from the steps that failed or were cancelled (member)
#[utoipa::path(post, path = "/api/v1/runs/{id}/resume", params(("id" = Uuid, Path)), responses((status = 200, body = RunView)))]
async fn resume_run(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(runs::resume(&actor, id).await)
}

/// Cancel a run's unfinished jobs (member)
#[utoipa::path(post, path = "/api/v1/runs/{id}/cancel", params(("id" = Uuid, Path)), responses((status = 200, body = RunView)))]
async fn cancel_run(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(runs::cancel(&actor, id).await)
}

/// Schedules, with their next and last slots
#[utoipa::path(get, path = "/api/v1/schedules", responses((status = 200, body = Page<ScheduleView>)))]
async fn list_schedules(actor: Actor) -> ApiResult {
    ok(runs::schedules(&actor).await.map(Page::of))
}

/// Both included, by the schedule's calendar.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Days {
    from: NaiveDate,
    to: NaiveDate,
}

/// Queue a run for each past slot of those days that has none (admin)
#[utoipa::path(
    post, path = "/api/v1/schedules/{name}/backfill", params(("name" = String, Path)), request_body = Days,
    responses((status = 202, body = Backfilled))
)]
async fn backfill_schedule(Path(name): Path<Name>, request: Unread) -> ApiResult {
    let (actor, Days { from, to }) = request.json(Action::Backfill).await?;
    accepted(runs::backfill(&actor, &name, [from, to]).await)
}
