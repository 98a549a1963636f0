//! The routes, one file for each subject.

mod analysis;
mod audit;
mod categories;
mod definitions;
mod destinations;
mod entries;
mod events;
mod feeds;
mod hooks;
mod imports;
mod instances;
mod jobs;
mod keys;
mod ledger;
mod organizations;
mod pipelines;
mod replies;
mod reviews;
mod system;
mod webhooks;

use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use super::{Api, openapi};

/// What nearly every file of routes uses.
mod prelude {
    pub(super) use axum::{Json, http::StatusCode};
    pub(super) use serde::{Deserialize, Serialize};
    pub(super) use utoipa::{IntoParams, ToSchema};
    pub(super) use utoipa_axum::routes;
    pub(super) use uuid::Uuid;

    pub(super) use super::replies::{accepted, created, ok};
    pub(super) use crate::{
        api::{
            error::ApiResult,
            params::{Listing, Path, Query},
            write::{Bodiless, Unread},
        },
        operations::{self, Action, Actor},
        page::{Page, PageRequest},
    };

    pub(super) type Routes = utoipa_axum::router::OpenApiRouter<crate::api::Api>;
}

pub fn all() -> OpenApiRouter<Api> {
    let subjects = [
        system::routes(),
        organizations::routes(),
        keys::routes(),
        audit::routes(),
        feeds::routes(),
        hooks::routes(),
        imports::routes(),
        reviews::routes(),
        ledger::routes(),
        entries::routes(),
        categories::routes(),
        analysis::routes(),
        events::routes(),
        webhooks::routes(),
        jobs::routes(),
        pipelines::routes(),
        definitions::routes(),
        destinations::routes(),
        instances::routes(),
    ];
    subjects.into_iter().fold(OpenApiRouter::with_openapi(openapi::Base::openapi()), OpenApiRouter::merge)
}
