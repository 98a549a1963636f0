//! The HTTP API. Handlers parse, authorize, call a subject and render; the OpenAPI document comes from them.

pub(crate) mod body;
pub(crate) mod caller;
pub(crate) mod error;
mod metrics;
mod openapi;
pub(crate) mod params;
mod routes;
mod single_jobs;
pub(crate) mod trace;
mod write;

use std::{ops::Deref, sync::Arc};

use axum::{Router, http::StatusCode, middleware};
use error::ApiError;
use sqlx::Connection;
use tokio::sync::Semaphore;
use write::Answer;

use crate::{
    access::{
        OrganizationId,
        keys::{self, ApiKey, Presented},
    },
    app::App,
    db::Batcher,
    processes::start::{self, NewInstance, Started},
};

/// What handlers share.
#[derive(Clone)]
pub struct Api(Arc<Shared>);

struct Shared {
    app: Arc<App>,
    openapi: String,
    /// Every request looks its key up, so that a revocation holds at once.
    keys: Batcher<Presented, Option<(ApiKey, Option<OrganizationId>)>>,
    single_jobs: Batcher<single_jobs::Request, anyhow::Result<Answer>>,
    starts: Batcher<NewInstance, anyhow::Result<Started>>,
    /// In KiB.
    body_memory: Arc<Semaphore>,
}

impl Deref for Api {
    type Target = App;

    fn deref(&self) -> &App {
        &self.0.app
    }
}

/// `pages` are served beside the API, and are not in its document.
pub fn router(app: Arc<App>, pages: impl FnOnce(&Api) -> Router<Api>) -> anyhow::Result<Router> {
    let (router, document) = routes::all().split_for_parts();
    let keys = Batcher::start(app.pool(), |connection, presented| Box::pin(keys::authenticate(connection, presented)));
    let single_jobs =
        Batcher::start(app.pool(), |connection, requests| Box::pin(single_jobs::enqueue(connection, requests)));
    let starts = Batcher::start(app.pool(), |connection, requests| {
        Box::pin(async move {
            let mut tx = connection.begin().await?;
            let started = start::start(&mut tx, requests).await?;
            Ok(tx.commit().await.map(|()| started)?)
        })
    });
    let openapi = serde_json::to_string(&openapi::complete(document)?)?;
    let body_memory = Arc::new(Semaphore::new(body::MAX_KIB_IN_MEMORY));
    let api = Api(Arc::new(Shared { app, openapi, keys, single_jobs, starts, body_memory }));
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
