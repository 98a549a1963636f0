//! Telling the analysis, which is a higher subject, that movements have changed.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::NaiveDate;
use futures_util::future::BoxFuture;
use sqlx::PgConnection;

use super::{Ingest, Post};
use crate::queue::{self, Change, Job, JobState, NewJob, Origin, Placement};

pub const ANALYSIS_KIND: &str = "analysis.run";
const MAX_UNANALYZED_CHANGES: i64 = 50;

/// An organization's passes run one at a time.
pub fn analysis_placement() -> Placement {
    Placement { key: Some("analysis".into()), ..Placement::default() }
}

pub(super) async fn record(connection: &mut PgConnection, origin: &Origin, since: NaiveDate) -> Result<()> {
    let insert = sqlx::query("insert into movement_changes (organization_id, since) values ($1, $2)");
    insert.bind(origin.organization).bind(since).execute(connection).await?;
    Ok(())
}

pub async fn queue_analysis(connection: &mut PgConnection, origin: &Origin) -> Result<()> {
    queue::enqueue(connection, &[NewJob::named(ANALYSIS_KIND, b"{}".into(), analysis_placement(), origin)])
        .await
        .map(drop)
}

/// Imports that wait in line share one pass, which the last of them queues.
pub(super) async fn queue_analysis_unless_imports_wait(connection: &mut PgConnection, origin: &Origin) -> Result<()> {
    let is_time = sqlx::query_scalar(
        "select count(*) >= $4 or count(*) > 0
                and not exists (select from apalis.jobs where status = 'Pending' and serial_key is not null
                                and organization_id = $1 and job_type = $2 and attempts = 0)
                and not exists (select from apalis.jobs where status = 'Queued' and organization_id = $1 and job_type in ($2, $3))
         from movement_changes where organization_id = $1",
    );
    let is_time = is_time.bind(origin.organization).bind(Ingest::KIND).bind(Post::KIND).bind(MAX_UNANALYZED_CHANGES);
    if is_time.fetch_one(&mut *connection).await? { queue_analysis(connection, origin).await } else { Ok(()) }
}

/// The import that fails or is cancelled may be the one to which others left their pass.
pub fn on_jobs_changed<'a>(connection: &'a mut PgConnection, changes: &'a [Change]) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let given_up = changes.iter().filter(|job| {
            matches!(job.state, JobState::Failed | JobState::Cancelled)
                && [Ingest::KIND, Post::KIND].contains(&&*job.kind)
        });
        for organization in given_up.map(|job| job.organization_id).collect::<BTreeSet<_>>() {
            queue_analysis_unless_imports_wait(connection, &Origin::new(organization)).await?;
        }
        Ok(())
    })
}
