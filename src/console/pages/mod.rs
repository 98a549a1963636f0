//! The pages, one file for each subject. Every path begins `/console/{org}`.

mod accounts;
mod anomalies;
mod audit;
mod definitions;
mod destinations;
mod entries;
mod feeds;
mod gaps;
mod imports;
mod instances;
mod jobs;
mod organizations;
mod overview;
mod patterns;
mod preview;
mod reconciliation;
mod reviews;
mod rules;
mod runs;
mod spending;
mod tasks;
mod webhooks;

/// What nearly every file of pages uses.
mod prelude {
    pub(super) use axum::routing::{get, post};
    pub(super) use clap::ValueEnum;
    pub(super) use maud::{Markup, html};
    pub(super) use uuid::Uuid;

    pub(super) use crate::{
        api::{error::ApiResult, params::Path},
        console::{
            form::{Fields, Form},
            ui,
            visit::{Visit, first_page, say, url_in},
        },
        operations::{self, Action},
        page::{Page, PageRequest},
    };

    pub(super) type Routes = axum::Router<crate::api::Api>;

    #[derive(serde::Deserialize)]
    pub(super) struct Id {
        pub id: Uuid,
    }

    #[derive(serde::Deserialize)]
    pub(super) struct Named {
        pub name: String,
    }

    /// For a chart, where nothing is added up.
    pub(super) fn roughly(amount: rust_decimal::Decimal) -> f64 {
        amount.try_into().unwrap_or_default()
    }
}

pub fn routes() -> prelude::Routes {
    let subjects = [
        overview::routes(),
        organizations::routes(),
        jobs::routes(),
        runs::routes(),
        feeds::routes(),
        preview::routes(),
        imports::routes(),
        accounts::routes(),
        entries::routes(),
        spending::routes(),
        reviews::routes(),
        reconciliation::routes(),
        rules::routes(),
        anomalies::routes(),
        patterns::routes(),
        webhooks::routes(),
        definitions::routes(),
        destinations::routes(),
        instances::routes(),
        tasks::routes(),
        audit::routes(),
    ];
    prelude::Routes::new()
        .nest("/console/{org}", subjects.into_iter().fold(prelude::Routes::new(), prelude::Routes::merge))
}
