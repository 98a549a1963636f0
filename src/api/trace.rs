//! A trace id for each request, which its jobs and their events inherit, and one log line.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request},
    http::{HeaderMap, HeaderValue},
    middleware::Next,
    response::Response,
};
use tracing::Instrument;
use uuid::Uuid;

#[derive(Clone, Copy)]
pub struct TraceId(pub Uuid);

/// From a W3C `traceparent`: version, trace id, parent id and flags.
fn inherited(headers: &HeaderMap) -> Option<Uuid> {
    let id = headers.get("traceparent")?.to_str().ok()?.split('-').nth(1)?;
    Uuid::try_parse(id).ok().filter(|id| !id.is_nil())
}

pub async fn traced(mut request: Request, next: Next) -> Response {
    let id = inherited(request.headers()).unwrap_or_else(Uuid::new_v4);
    request.extensions_mut().insert(TraceId(id));
    let (method, started) = (request.method().clone(), Instant::now());
    // The route and not the path, which is the caller's text and may hold a token.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("none", MatchedPath::as_str);
    let trace_id = id.simple().to_string();
    let mut response = next.run(request).instrument(tracing::error_span!("request", trace_id)).await;
    if !matches!(route, "/healthz" | "/readyz" | "/metrics") {
        let (status, micros) = (response.status().as_u16(), started.elapsed().as_micros() as u64);
        tracing::info!(%method, route, status, micros, trace_id, "answered");
    }
    if let Ok(value) = HeaderValue::try_from(trace_id) {
        response.headers_mut().insert("habilitalo-trace-id", value);
    }
    response
}
