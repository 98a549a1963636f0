//! Telling the analysis, which is a higher subject, that movements have changed.

use anyhow::Result;
use chrono::NaiveDate;
use sqlx::PgConnection;

use crate::queue::{self, NewJob, Origin, Placement};

pub const ANALYSIS_KIND: &str = "analysis.run";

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
