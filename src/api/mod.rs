//! The HTTP API. Handlers parse, call one operation and render; the OpenAPI document comes from them.

pub(crate) mod body;
mod caller;
pub(crate) mod error;
mod metrics;
mod openapi;
pub(crate) mod params;
mod routes;
pub(crate) mod trace;
mod write;

use std::sync::Arc;

use axum::{Router, http::StatusCode, middleware};
use error::ApiError;

use crate::{operations::Operations, shares::Shares};

/// What handlers share.
#[derive(Clone)]
pub struct Api {
    pub(crate) operations: Arc<Operations>,
    openapi: Arc<str>,
    body_memory: Arc<Shares>,
}

/// `pages` are served beside the API, and are not in its document.
pub fn router(operations: Arc<Operations>, pages: impl FnOnce(&Api) -> Router<Api>) -> anyhow::Result<Router> {
    let (router, document) = routes::all().split_for_parts();
    let openapi = serde_json::to_string(&openapi::complete(document)?)?.into();
    let api = Api { operations, openapi, body_memory: Arc::new(body::shares()) };
    Ok(router
        .merge(pages(&api))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "NO_SUCH_ROUTE", "/openapi.json lists the routes"))
        .method_not_allowed_fallback(async || {
            ApiError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "METHOD_NOT_ALLOWED",
                "the Allow header lists this route's methods",
            )
        })
        .layer(middleware::from_fn(trace::traced))
        .with_state(api))
}
