//! A trace id for each request, which its jobs and their events inherit, and one log line.

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use axum::{
    extract::{MatchedPath, Request},
    http::{HeaderMap, HeaderValue, request::Parts},
    middleware::Next,
    response::Response,
};
use tracing::Instrument;
use uuid::Uuid;

use crate::operations::Actor;

#[derive(Clone, Default)]
pub struct Trace {
    pub id: Uuid,
    caller: Arc<OnceLock<Caller>>,
}

struct Caller {
    user: String,
    organization: Option<String>,
}

impl Trace {
    pub fn of(parts: &Parts) -> Self {
        parts.extensions.get().cloned().unwrap_or_default()
    }

    /// For the log to name.
    pub fn is_of(&self, actor: &Actor) {
        let _ = self.caller.set(Caller { user: actor.user().into(), organization: actor.scope_name().map(Into::into) });
    }
}

/// From a W3C `traceparent`: version, trace id, parent id and flags.
fn inherited(headers: &HeaderMap) -> Option<Uuid> {
    let id = headers.get("traceparent")?.to_str().ok()?.split('-').nth(1)?;
    Uuid::try_parse(id).ok().filter(|id| !id.is_nil())
}

pub async fn traced(mut request: Request, next: Next) -> Response {
    let id = inherited(request.headers()).unwrap_or_else(Uuid::new_v4);
    let trace = Trace { id, caller: Arc::default() };
    request.extensions_mut().insert(trace.clone());
    let (method, started) = (request.method().clone(), Instant::now());
    // The route and not the path, which is the caller's text and may hold a token.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("none", MatchedPath::as_str);
    let trace_id = id.simple().to_string();
    let mut response = next.run(request).instrument(tracing::error_span!("request", trace_id)).await;
    if !matches!(route, "/healthz" | "/readyz" | "/metrics") {
        let (status, micros) = (response.status().as_u16(), started.elapsed().as_micros() as u64);
        let user = trace.caller.get().map(|caller| caller.user.as_str());
        let organization = trace.caller.get().and_then(|caller| caller.organization.as_deref());
        tracing::info!(%method, route, status, micros, user, organization, trace_id, "answered");
    }
    if let Ok(value) = HeaderValue::try_from(trace_id) {
        response.headers_mut().insert("habilitalo-trace-id", value);
    }
    response
}
