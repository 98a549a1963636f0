use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use serde_json::{Value, json};

use super::prelude::*;
use crate::{
    api::{Api, metrics},
    connectors::Manifest,
    operations::system,
    queue::statistics::WorkerView,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(health))
        .routes(routes!(readiness))
        .routes(routes!(openapi_document))
        .routes(routes!(scrape_metrics))
        .routes(routes!(list_workers))
        .routes(routes!(list_connectors))
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, body = Object)))]
async fn health() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

/// Whether it can reach its database
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200, body = Object)))]
async fn readiness(State(api): State<Api>) -> ApiResult<Json<Value>> {
    system::require_ready(&api.operations).await?;
    Ok(health().await)
}

/// This document
#[utoipa::path(get, path = "/openapi.json", security(()), responses((status = 200, body = Object)))]
async fn openapi_document(State(api): State<Api>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], api.openapi.to_string())
}

/// Prometheus metrics, for all workers (operator)
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String, content_type = "text/plain")))]
async fn scrape_metrics(actor: Actor) -> ApiResult {
    let kinds = system::queues_of_all(&actor).await?;
    let text = metrics::render(&kinds, &system::durations(&actor).await?, system::worker_count(&actor).await?);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response())
}

/// The live workers (operator)
#[utoipa::path(get, path = "/api/v1/workers", responses((status = 200, body = Page<WorkerView>)))]
async fn list_workers(actor: Actor) -> ApiResult {
    ok(system::workers(&actor).await.map(Page::of))
}

/// The connector registry
#[utoipa::path(get, path = "/api/v1/connectors", responses((status = 200, body = Page<Manifest>)))]
async fn list_connectors(actor: Actor) -> ApiResult {
    ok(Ok(Page::of(operations::feeds::connectors(&actor))))
}
