use std::time::Duration;

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use serde_json::{Value, json};

use super::prelude::*;
use crate::{
    api::{Api, metrics},
    connectors::Manifest,
    db,
    queue::statistics::{self, WorkerView},
};

const READY_TIMEOUT: Duration = Duration::from_secs(2);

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
    db::ping(api.pool(), READY_TIMEOUT).await?;
    Ok(health().await)
}

/// This document
#[utoipa::path(get, path = "/openapi.json", security(()), responses((status = 200, body = Object)))]
async fn openapi_document(State(api): State<Api>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], api.0.openapi.clone())
}

/// Prometheus metrics, for all workers (operator)
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String, content_type = "text/plain")))]
async fn scrape_metrics(caller: Operator) -> ApiResult<impl IntoResponse> {
    let pool = caller.pool();
    let kinds = statistics::kinds(pool, None, &caller.api.project.kinds).await?;
    let text = metrics::render(&kinds, &statistics::attempts(pool).await?, statistics::workers(pool).await?.len());
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}

/// The live workers (operator)
#[utoipa::path(get, path = "/api/v1/workers", responses((status = 200, body = Page<WorkerView>)))]
async fn list_workers(caller: Operator) -> ApiResult<Json<Page<WorkerView>>> {
    Ok(Json(Page::of(statistics::workers(caller.pool()).await?)))
}

/// The connector registry
#[utoipa::path(get, path = "/api/v1/connectors", responses((status = 200, body = Page<Manifest>)))]
async fn list_connectors(caller: Viewer) -> Json<Page<Manifest>> {
    Json(Page::of(caller.api.project.connectors.manifests().cloned().collect()))
}
