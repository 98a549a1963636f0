use chrono::NaiveDate;

use super::{
    prelude::*,
    replies::{RunStarted, start_run},
};
use crate::{
    access::organizations,
    analysis::{
        Analyze,
        anomalies::{self, Anomaly, AnomalyFilter, AnomalyStatus},
        patterns::{self, Pattern, PatternStatus},
        settings::{self, Settings},
    },
    feeds::changes,
    pipelines::Pipeline,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(run_analysis))
        .routes(routes!(get_analysis_settings, put_analysis_settings))
        .routes(routes!(list_anomalies))
        .routes(routes!(review_anomaly))
        .routes(routes!(list_patterns))
        .routes(routes!(list_upcoming))
        .routes(routes!(hold_pattern))
}

/// Analyze what has changed, or with `full` everything (member)
#[utoipa::path(post, path = "/api/v1/analysis/run", request_body = Analyze, responses((status = 202, body = RunStarted)))]
async fn run_analysis(caller: Member, JsonBody(pass, write): JsonBody<Analyze>) -> ApiResult {
    let (origin, tx) = write.begin_in_organization(&caller).await?;
    start_run(tx, &Pipeline::of_one("analysis", &pass)?, &origin).await
}

/// The settings of the analysis
#[utoipa::path(get, path = "/api/v1/analysis/settings", responses((status = 200, body = Settings)))]
async fn get_analysis_settings(caller: Viewer) -> ApiResult<Json<Settings>> {
    Ok(Json(settings::get(caller.pool(), caller.organization().await?).await?))
}

/// Replace them, and judge the history again (admin)
#[utoipa::path(put, path = "/api/v1/analysis/settings", request_body = Settings, responses((status = 200, body = Settings)))]
async fn put_analysis_settings(caller: Admin, JsonBody(wanted, write): JsonBody<Settings>) -> ApiResult {
    wanted.check()?;
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    settings::store(&mut tx, origin.organization, &wanted, false).await?;
    changes::queue_analysis(&mut tx, &origin).await?;
    tx.reply(StatusCode::OK, wanted).await
}

/// Anomalies, newest first
#[utoipa::path(get, path = "/api/v1/analysis/anomalies", params(AnomalyFilter, PageRequest), responses((status = 200, body = Page<Anomaly>)))]
async fn list_anomalies(
    caller: Viewer,
    Listing(filter, page): Listing<AnomalyFilter>,
) -> ApiResult<Json<Page<Anomaly>>> {
    Ok(Json(anomalies::list(caller.pool(), caller.organization().await?, filter, &page).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AnomalyReview {
    status: AnomalyStatus,
}

/// Acknowledge or resolve an anomaly, or mark it a false positive (member)
#[utoipa::path(
    post, path = "/api/v1/analysis/anomalies/{id}/review", params(("id" = Uuid, Path)), request_body = AnomalyReview,
    responses((status = 200, body = Anomaly))
)]
async fn review_anomaly(
    caller: Member,
    Path(id): Path<Uuid>,
    JsonBody(body, write): JsonBody<AnomalyReview>,
) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let anomaly = anomalies::review(&mut tx, &origin, id, body.status).await?;
    tx.reply(StatusCode::OK, anomaly).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Which {
    #[param(inline)]
    status: Option<PatternStatus>,
}

/// Recurring payments, with their occurrences
#[utoipa::path(get, path = "/api/v1/analysis/patterns", params(Which, PageRequest), responses((status = 200, body = Page<Pattern>)))]
async fn list_patterns(
    caller: Viewer,
    Listing(Which { status }, page): Listing<Which>,
) -> ApiResult<Json<Page<Pattern>>> {
    Ok(Json(patterns::list(caller.pool(), caller.organization().await?, status, &page).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Start {
    /// Today by default.
    from: Option<NaiveDate>,
}

/// Those that are due in the next 30 days
#[utoipa::path(get, path = "/api/v1/analysis/upcoming", params(Start), responses((status = 200, body = Page<Pattern>)))]
async fn list_upcoming(caller: Viewer, Listing(Start { from }, _): Listing<Start>) -> ApiResult<Json<Page<Pattern>>> {
    let organization = organizations::get(caller.pool(), caller.organization().await?).await?;
    Ok(Json(Page::of(patterns::upcoming(caller.pool(), &organization, from).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PatternHold {
    status: PatternStatus,
}

/// Pause or end a pattern, or make it active again (member)
#[utoipa::path(
    post, path = "/api/v1/analysis/patterns/{id}/status", params(("id" = Uuid, Path)), request_body = PatternHold,
    responses((status = 200, body = Pattern))
)]
async fn hold_pattern(caller: Member, Path(id): Path<Uuid>, JsonBody(body, write): JsonBody<PatternHold>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let pattern = patterns::hold(&mut tx, &origin, id, body.status).await?;
    tx.reply(StatusCode::OK, pattern).await
}
