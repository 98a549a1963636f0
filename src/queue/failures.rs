//! Failed jobs, grouped by what went wrong.

use anyhow::Result;
use chrono::{DateTime, Utc};
use sqlx::{FromRow, PgExecutor};
use uuid::Uuid;

use crate::access::OrganizationId;

const MAX_GROUPS: i64 = 20;

#[derive(FromRow)]
pub struct FailureGroup {
    pub kind: String,
    pub error: Option<String>,
    pub jobs: i64,
    pub last_failed_at: DateTime<Utc>,
    /// One of them, by which a [`Selection`](super::inspect::Selection) names them all.
    pub example: Uuid,
}

/// The largest first.
pub async fn grouped(db: impl PgExecutor<'_>, organization: Option<OrganizationId>) -> Result<Vec<FailureGroup>> {
    let query = sqlx::query_as(
        "select kind, error, count(*) as jobs, max(ended_at) as last_failed_at, min(id::text collate \"C\")::uuid as example
         from finished_jobs where state = 'failed' and organization_id = coalesce($1, organization_id)
         group by kind, error order by jobs desc, last_failed_at desc limit $2",
    );
    Ok(query.bind(organization).bind(MAX_GROUPS).fetch_all(db).await?)
}
