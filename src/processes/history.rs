//! Reading an instance's history.

use anyhow::Result;
use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use serde::Serialize;
use sqlx::PgPool;
use utoipa::ToSchema;
use uuid::Uuid;

use super::instances;
use crate::{
    access::OrganizationId,
    bpmn::engine::Entry,
    page::{Page, PageRequest},
};

#[derive(Serialize, ToSchema)]
pub struct HistoryEntry {
    /// Counts the instance's entries from 1.
    pub sequence: i64,
    pub at: DateTime<Utc>,
    /// The person whose act led to it.
    pub user: Option<String>,
    #[serde(flatten)]
    #[schema(inline)]
    pub entry: Entry,
}

/// Oldest first.
pub async fn list(
    pool: &PgPool,
    organization: Option<OrganizationId>,
    id: Uuid,
    request: &PageRequest,
) -> Result<Page<HistoryEntry>> {
    instances::get(pool, organization, id).await?;
    let (after, wanted) = (request.after::<i64>()?.unwrap_or(0), request.rows()?);
    let rows = sqlx::query_as::<_, (i64, DateTime<Utc>, Option<String>, String)>(
        "select last_sequence, at, username, entries from process_history
         where instance_id = $1 and last_sequence > $2 order by last_sequence limit $3",
    );
    let (mut rows, mut items) = (rows.bind(id).bind(after).bind(wanted).fetch(pool), Vec::new());
    while (items.len() as i64) < wanted
        && let Some((last, at, user, entries)) = rows.try_next().await?
    {
        let entries: Vec<Entry> = serde_json::from_str(&entries)?;
        let numbered = (last + 1 - entries.len() as i64..).zip(entries).filter(|(sequence, _)| *sequence > after);
        items.extend(numbered.map(|(sequence, entry)| HistoryEntry { sequence, at, user: user.clone(), entry }));
    }
    Ok(request.page(items, |item| item.sequence))
}
