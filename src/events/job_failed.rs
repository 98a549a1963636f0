//! `job.failed`, so that someone can be woken.

use anyhow::Result;
use futures_util::future::BoxFuture;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Cause, Event, Publication, webhooks};
use crate::queue::{Change, JobState, Origin};

/// A job has run out of attempts, or met an error that no attempt would mend.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobFailed<'a> {
    job_id: Uuid,
    kind: &'a str,
    /// Of its last attempt.
    error: &'a str,
    feed: Option<&'a str>,
    run_id: Option<Uuid>,
    step: Option<&'a str>,
}

impl Event for JobFailed<'_> {
    const TYPE: &'static str = "job.failed";
}

pub fn on_jobs_changed<'a>(connection: &'a mut PgConnection, changes: &'a [Change]) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let is_news = |change: &&Change| change.state == JobState::Failed && !webhooks::would_loop(change);
        let mut failed: Vec<&Change> = changes.iter().filter(is_news).collect();
        // By organization first, which is the order in which streams must be locked.
        failed.sort_by_key(|job| (job.organization_id, job.trace_id, &job.feed));
        for alike in
            failed.chunk_by(|a, b| (a.organization_id, a.trace_id, &a.feed) == (b.organization_id, b.trace_id, &b.feed))
        {
            let mut publication = Publication::default();
            for Change { id, kind, error, feed, run_id, step, .. } in alike {
                let (error, feed, step) = (error.as_deref().unwrap_or_default(), feed.as_deref(), step.as_deref());
                publication.add(&JobFailed { job_id: *id, kind, error, feed, run_id: *run_id, step })?;
            }
            let origin = Origin { trace_id: alike[0].trace_id, ..Origin::new(alike[0].organization_id) };
            publication.publish(connection, Cause { feed: alike[0].feed.as_deref(), ..Cause::of(&origin) }).await?;
        }
        Ok(())
    })
}
