use chrono::NaiveDate;

use super::prelude::*;
use crate::{
    app::requests,
    declarations::Name,
    pipelines::{
        self,
        runs::{self, RunFilter, RunView},
        schedules::{self, ScheduleView},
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
async fn list_pipelines(caller: Viewer) -> ApiResult<Json<Page<PipelineName>>> {
    let names = pipelines::names(&mut *caller.pool().acquire().await?).await?;
    Ok(Json(Page::of(names.into_iter().map(|name| PipelineName { name }).collect())))
}

/// Start a run (member)
#[utoipa::path(post, path = "/api/v1/pipelines/{name}/runs", params(("name" = String, Path)), responses((status = 202, body = RunView)))]
async fn start_run(caller: Member, Path(name): Path<Name>, JsonBody(_, write): NoBody) -> ApiResult {
    let origin = caller.origin().await?;
    let mut tx = write.begin(&caller).await?;
    let pipeline = pipelines::named(&mut tx, &name).await?;
    requests::check_pipeline(&pipeline, &caller.api.project.kinds, caller.key.organization.as_deref())?;
    let id = runs::start(&mut tx, &pipeline, &origin).await?;
    let run = runs::get(&mut *tx, None, id).await?;
    tx.reply(StatusCode::ACCEPTED, run).await
}

/// Runs, newest first
#[utoipa::path(get, path = "/api/v1/runs", params(RunFilter, PageRequest), responses((status = 200, body = Page<RunView>)))]
async fn list_runs(caller: Viewer, Listing(filter, page): Listing<RunFilter>) -> ApiResult<Json<Page<RunView>>> {
    Ok(Json(runs::list(caller.pool(), caller.scope, &filter, &page).await?))
}

/// One run, with its steps
#[utoipa::path(get, path = "/api/v1/runs/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = RunView)))]
async fn get_run(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<RunView>> {
    Ok(Json(runs::get(caller.pool(), caller.scope, id).await?))
}

/// Go on from the steps that failed or were cancelled (member)
#[utoipa::path(post, path = "/api/v1/runs/{id}/resume", params(("id" = Uuid, Path)), responses((status = 200, body = RunView)))]
async fn resume_run(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let run = runs::resume(&caller.api.queue, &mut tx, caller.scope, id).await?;
    tx.reply(StatusCode::OK, run).await
}

/// Cancel a run's unfinished jobs (member)
#[utoipa::path(post, path = "/api/v1/runs/{id}/cancel", params(("id" = Uuid, Path)), responses((status = 200, body = RunView)))]
async fn cancel_run(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let run = runs::cancel(&caller.api.queue, &mut tx, caller.scope, id).await?;
    tx.reply(StatusCode::OK, run).await
}

/// Schedules, with their next and last slots
#[utoipa::path(get, path = "/api/v1/schedules", responses((status = 200, body = Page<ScheduleView>)))]
async fn list_schedules(caller: Viewer) -> ApiResult<Json<Page<ScheduleView>>> {
    Ok(Json(Page::of(schedules::list(caller.pool(), caller.scope).await?)))
}

/// Both included, by the schedule's calendar.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Days {
    from: NaiveDate,
    to: NaiveDate,
}

#[derive(Serialize, ToSchema)]
struct Backfilled {
    runs: u64,
}

/// Queue a run for each past slot of those days that has none (admin)
#[utoipa::path(
    post, path = "/api/v1/schedules/{name}/backfill", params(("name" = String, Path)), request_body = Days,
    responses((status = 202, body = Backfilled))
)]
async fn backfill_schedule(caller: Admin, Path(name): Path<Name>, JsonBody(days, write): JsonBody<Days>) -> ApiResult {
    let mut tx = write.begin(&caller).await?;
    let runs = schedules::backfill(&mut tx, &name, caller.scope, [days.from, days.to], &caller.key.user).await?;
    tx.reply(StatusCode::ACCEPTED, Backfilled { runs }).await
}
