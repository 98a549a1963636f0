//! Reading an instance's history.

use std::collections::HashSet;

use anyhow::Result;
use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::instances;
use crate::{
    access::OrganizationId,
    bpmn::engine::{Entry, EntryType},
    db::Pool,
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
    pool: &Pool,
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

/// The nodes that an instance has completed and the flows that it has taken. Of a very long history, only its end.
pub async fn passed(pool: &Pool, id: Uuid) -> Result<HashSet<String>> {
    const LOOKED_BACK_ENTRIES: i64 = 20_000;
    let rows = sqlx::query_scalar::<_, String>(
        "select entries from process_history
         where instance_id = $1 and last_sequence > (select history_length from process_instances where id = $1) - $2",
    );
    let mut passed = HashSet::new();
    for entries in rows.bind(id).bind(LOOKED_BACK_ENTRIES).fetch_all(pool).await? {
        let entries = serde_json::from_str::<Vec<Entry>>(&entries)?.into_iter();
        passed.extend(
            entries
                .filter(|entry| matches!(entry.r#type, EntryType::Completed | EntryType::FlowTaken))
                .filter_map(|entry| entry.element),
        );
    }
    Ok(passed)
}
