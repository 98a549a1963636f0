//! What became of each row of an import, also as the protocol's `IngestResult` and `ProcessorResult`.

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::{FromRow, PgConnection, PgExecutor, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

pub use super::fate::RowStatus;
use super::{
    identity::{self, Hash},
    imports::ImportView,
};
use crate::{
    db::text_enum,
    page::{Page, PageRequest},
};

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceRow {
    /// The protocol's raw entry id.
    pub id: String,
    #[serde(skip)]
    pub import_id: Uuid,
    #[serde(skip)]
    position: i32,
    pub line: i32,
    pub status: RowStatus,
    /// Why it was skipped, or could not be read or posted.
    pub reason: Option<String>,
    pub movement_id: Option<Uuid>,
    /// The import that first brought the movement.
    pub first_import_id: Option<Uuid>,
    /// Null until the movement is posted.
    pub journal_entry_id: Option<Uuid>,
    pub date: Option<NaiveDate>,
    pub amount: Option<Decimal>,
    pub description: Option<String>,
    #[serde(skip)]
    hash: Option<Hash>,
    #[serde(skip)]
    sequence: Option<i32>,
    /// As the source had it: an object, or the row's cells.
    #[schema(value_type = Value)]
    pub raw: Json<Box<RawValue>>,
}

macro_rules! select_rows {
    ($rows:literal, $rest:literal) => {
        concat!(
            "select r.import_id || ':' || position as id, r.import_id, position, line, status, coalesce(posting_error, note) as reason,
                    movement_id, m.import_id as first_import_id, coalesce(own.date, m.date) as date, amount,
                    coalesce(own.description, m.description) as description, hash, sequence, raw,
                    (select id from journal_entries where id = entry_id) as journal_entry_id from ",
            $rows,
            " r left join lateral (select * from movements where id = movement_id offset 0) m on true
              left join lateral (select date, description from movements where same_as = r.movement_id and r.note is not null
                                 and (import_id, source_position) = (r.import_id, r.position) limit 1) own on true ",
            $rest
        )
    };
}

/// In the order in which they were staged. The caller has checked who may see the import.
pub async fn rows(db: impl PgExecutor<'_>, import: &ImportView, request: &PageRequest) -> Result<Page<SourceRow>> {
    page(
        db,
        select_rows!("source_rows", "where r.import_id = $1 and position > $2 order by position limit $3"),
        import,
        request,
    )
    .await
}

/// Only those that could not be read or posted.
pub async fn failed_rows(
    db: impl PgExecutor<'_>,
    import: &ImportView,
    request: &PageRequest,
) -> Result<Page<SourceRow>> {
    let statement = select_rows!(
        "(select * from source_rows where import_id = $1 and status = 'error'
          union all select * from source_rows where import_id = $1 and position = any (array(
              select source_position from movements where import_id = $1 and posting_error is not null)))",
        "where position > $2 order by position limit $3"
    );
    page(db, statement, import, request).await
}

async fn page(
    db: impl PgExecutor<'_>,
    statement: &'static str,
    import: &ImportView,
    request: &PageRequest,
) -> Result<Page<SourceRow>> {
    let query = sqlx::query_as(statement).bind(import.import_id).bind(request.after::<i32>()?.unwrap_or(-1));
    Ok(request.page(query.bind(request.rows()?).persistent(false).fetch_all(db).await?, |row: &SourceRow| row.position))
}

/// The row that first brought a movement, then some of those that vouch for it. The caller has checked who may see it.
pub async fn of_movement(db: impl PgExecutor<'_>, movement: Uuid) -> Result<Vec<SourceRow>> {
    let statement = select_rows!(
        "(select s.* from movements first, lateral (
              select * from source_rows where (import_id, position) = (first.import_id, first.source_position) offset 0) s
          where first.id = $1 or first.same_as = $1 and not first.in_review
          union all (select * from source_rows where movement_id = $1 and status = 'duplicate' limit 10))",
        "order by r.import_id, position"
    );
    Ok(sqlx::query_as(statement).bind(movement).persistent(false).fetch_all(db).await?)
}

pub async fn all_rows(connection: &mut PgConnection, import: &ImportView) -> Result<Vec<SourceRow>> {
    let (mut all, mut request) = (Vec::new(), Some(PageRequest::first()));
    while let Some(this) = request {
        request = rows(&mut *connection, import, &this).await?.drain_into(&mut all);
    }
    Ok(all)
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct IngestResult {
    pub staged: usize,
    pub duplicates: usize,
    pub errors: usize,
    /// In the order of the source.
    pub entries: Vec<IngestEntry>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct IngestEntry {
    pub id: String,
    pub status: RowStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

text_enum!(ProcessorStatus { Processed = "processed", Duplicate = "duplicate", Error = "error" });

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct ProcessorResult {
    pub processed: usize,
    pub duplicates: usize,
    pub errors: usize,
    pub details: Vec<ProcessorDetail>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProcessorDetail {
    pub raw_entry_id: String,
    pub status: ProcessorStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub journal_entry_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl IngestResult {
    pub fn of(rows: &[SourceRow]) -> Self {
        let mut in_source_order: Vec<&SourceRow> = rows.iter().collect();
        in_source_order.sort_by_key(|row| row.line);
        let mut result = Self::default();
        for row in in_source_order {
            *match row.status {
                RowStatus::Staged => &mut result.staged,
                RowStatus::Duplicate => &mut result.duplicates,
                RowStatus::Error => &mut result.errors,
                _ => continue,
            } += 1;
            let hash = row.hash.zip(row.sequence).map(|(hash, sequence)| identity::entry_hash(&hash, sequence));
            let error = row.reason.clone().filter(|_| row.status == RowStatus::Error);
            result.entries.push(IngestEntry { id: row.id.clone(), status: row.status, hash, error });
        }
        result
    }
}

impl ProcessorResult {
    /// Rows that are staged and still wait for their turn are left out.
    pub fn of(rows: &[SourceRow]) -> Self {
        let mut result = Self::default();
        for row in rows {
            let (status, count) = match (row.status, row.journal_entry_id, &row.reason) {
                (RowStatus::Duplicate, ..) => (ProcessorStatus::Duplicate, &mut result.duplicates),
                (RowStatus::Staged, Some(_), _) => (ProcessorStatus::Processed, &mut result.processed),
                (RowStatus::Staged | RowStatus::Error, None, Some(_)) => (ProcessorStatus::Error, &mut result.errors),
                _ => continue,
            };
            *count += 1;
            let error = row.reason.clone().filter(|_| status == ProcessorStatus::Error);
            let (raw_entry_id, journal_entry_id) = (row.id.clone(), row.journal_entry_id);
            result.details.push(ProcessorDetail { raw_entry_id, status, journal_entry_id, error });
        }
        result
    }
}
