use chrono::NaiveDate;

use super::prelude::*;
use crate::{
    analysis::{
        Analyze,
        anomalies::{Anomaly, AnomalyFilter, AnomalyStatus},
        patterns::{Pattern, PatternStatus},
        settings::Settings,
    },
    operations::{analysis, runs::RunStarted},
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
async fn run_analysis(request: Unread) -> ApiResult {
    let (actor, pass) = request.json(Action::RunAnalysis).await?;
    accepted(analysis::run(&actor, &pass).await)
}

/// The settings of the analysis
#[utoipa::path(get, path = "/api/v1/analysis/settings", responses((status = 200, body = Settings)))]
async fn get_analysis_settings(actor: Actor) -> ApiResult {
    ok(analysis::settings(&actor).await)
}

/// Replace them, and judge the history again (admin)
#[utoipa::path(put, path = "/api/v1/analysis/settings", request_body = Settings, responses((status = 200, body = Settings)))]
async fn put_analysis_settings(request: Unread) -> ApiResult {
    let (actor, wanted) = request.json(Action::ConfigureAnalysis).await?;
    ok(analysis::configure(&actor, wanted).await)
}

/// Anomalies, newest first
#[utoipa::path(get, path = "/api/v1/analysis/anomalies", params(AnomalyFilter, PageRequest), responses((status = 200, body = Page<Anomaly>)))]
async fn list_anomalies(actor: Actor, Listing(filter, page): Listing<AnomalyFilter>) -> ApiResult {
    ok(analysis::anomalies(&actor, filter, &page).await)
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
async fn review_anomaly(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, AnomalyReview { status }) = request.json(Action::MarkAnomaly).await?;
    ok(analysis::mark_anomaly(&actor, id, status).await)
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
async fn list_patterns(actor: Actor, Listing(Which { status }, page): Listing<Which>) -> ApiResult {
    ok(analysis::patterns(&actor, status, &page).await)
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
async fn list_upcoming(actor: Actor, Listing(Start { from }, _): Listing<Start>) -> ApiResult {
    ok(analysis::upcoming(&actor, from).await.map(Page::of))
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
async fn hold_pattern(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, PatternHold { status }) = request.json(Action::MarkPattern).await?;
    ok(analysis::mark_pattern(&actor, id, status).await)
}
