//! One function for each thing that a person can do, whichever door they come by.
//!
//! Each takes an [`Actor`], asks whether its role allows the [`Action`], keeps to the organizations that it reaches,
//! and acts. One that changes something does so in a [`Change`](change::Change), which commits with its audit record.

mod action;
mod actor;
pub mod analysis;
pub mod audit;
pub mod categories;
mod change;
pub mod definitions;
pub mod destinations;
pub mod enqueue;
pub mod entries;
pub mod feeds;
pub mod hooks;
pub mod imports;
pub mod instances;
mod job_request;
pub mod jobs;
pub mod keys;
pub mod ledger;
pub mod organizations;
pub mod reviews;
pub mod runs;
pub mod sessions;
pub mod system;
pub mod webhooks;

use std::sync::Arc;

pub use action::Action;
pub use actor::{Actor, Unknown};
use anyhow::Result;

use crate::{
    access::keys::{Authenticated, Presented},
    app::App,
    db::Batcher,
    processes::start::Started,
};

/// What the operations of one process share.
pub struct Operations {
    app: Arc<App>,
    /// Every request looks its key up, so that a revocation holds at once.
    keys: Batcher<Presented, Option<Authenticated>>,
    single_jobs: Batcher<enqueue::Single, Result<()>>,
    starts: Batcher<instances::Start, Result<Started>>,
}

impl Operations {
    pub fn new(app: Arc<App>) -> Arc<Self> {
        let pool = app.pool();
        Arc::new(Self {
            keys: Batcher::reading(pool, |connection, keys| {
                Box::pin(crate::access::keys::authenticate(connection, keys))
            }),
            single_jobs: Batcher::writing(pool, |connection, jobs| Box::pin(enqueue::together(connection, jobs))),
            starts: Batcher::writing_much(pool, |connection, starts| {
                Box::pin(instances::start_together(connection, starts))
            }),
            app,
        })
    }
}

/// What nearly every file of operations uses.
mod prelude {
    pub(super) use anyhow::Result;
    pub(super) use serde::Serialize;
    pub(super) use serde_json::json;
    pub(super) use utoipa::ToSchema;
    pub(super) use uuid::Uuid;

    pub(super) use super::{Action, Actor};
    pub(super) use crate::page::{Page, PageRequest};
}
