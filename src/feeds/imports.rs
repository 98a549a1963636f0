//! Stored imports: one source, read for one feed.

use anyhow::Result;
use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{FromRow, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Feed, feed};
use crate::{
    access::OrganizationId,
    connectors::{ReadOptions, Registry, Summary},
    db::text_enum,
    events::Cause,
    page::{Page, PageRequest},
    problem::not_found,
    queue::Origin,
    statements::Refusal,
};

#[derive(FromRow)]
pub(super) struct Import {
    pub id: Uuid,
    pub feed_id: i64,
    pub account_id: Uuid,
    pub connector: String,
    pub name: String,
    pub sha256: [u8; 32],
    #[sqlx(json)]
    pub options: ReadOptions,
    pub reprocesses: Option<Uuid>,
    #[sqlx(json(nullable))]
    pub summary: Option<Summary>,
    pub row_count: Option<i32>,
    pub staged_through: i32,
    pub posted_through: i32,
    pub unreadable: i32,
    pub skipped: i32,
    pub first_day: Option<NaiveDate>,
    pub last_day: Option<NaiveDate>,
    pub undone_at: Option<DateTime<Utc>>,
}

impl Import {
    pub async fn get(db: impl PgExecutor<'_>, id: Uuid) -> Result<Self> {
        Ok(sqlx::query_as("select * from imports where id = $1").bind(id).fetch_one(db).await?)
    }

    pub fn cause<'a>(&'a self, origin: &'a Origin, feed: &'a Feed) -> Cause<'a> {
        Cause { connector: Some(&self.connector), backfill: self.options.backfill, ..feed.cause(origin) }
    }

    pub async fn feed(&self, db: impl PgExecutor<'_>) -> Result<Feed> {
        feed::filling(db, self.feed_id, self.account_id).await
    }

    pub fn source_type<'a>(&self, connectors: &'a Registry) -> Result<&'a str> {
        Ok(connectors.get(&self.connector).map_err(anyhow::Error::msg)?.source_type())
    }

    pub fn is_staged(&self) -> bool {
        self.row_count == Some(self.staged_through)
    }
}

text_enum!(ImportState {
    Running = "running",
    Succeeded = "succeeded",
    /// The source could not be read with certainty, and nothing was staged.
    Refused = "refused",
    /// One of its jobs failed or was cancelled. Retrying that job continues it.
    Failed = "failed",
    Undone = "undone",
});

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RefusalView {
    pub code: String,
    pub line: Option<u32>,
    /// With the line, the cause and the way out.
    pub message: String,
}

impl From<&Refusal> for RefusalView {
    fn from(refusal: &Refusal) -> Self {
        Self { code: refusal.code.into(), line: refusal.line, message: refusal.to_string().replace('\0', "") }
    }
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportView {
    pub import_id: Uuid,
    /// Null once the run has been pruned.
    pub run_id: Option<Uuid>,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub organization: String,
    pub feed: String,
    /// The file's name.
    pub name: String,
    pub state: ImportState,
    pub created_at: DateTime<Utc>,
    /// Null until the source has been read.
    pub rows: Option<i32>,
    /// New movements.
    pub staged: i32,
    pub duplicates: i32,
    /// Rows that could not be read or posted. A refusal counts as one.
    pub errors: i64,
    /// How many of the new movements are in the journal.
    pub posted: i32,
    /// Rows that the bank has yet to confirm, kept out of the books.
    pub pending: i32,
    /// Rows that may be movements that the account has, and wait for a person to say.
    pub in_review: i32,
    /// Rows that changed or took back a movement that the account had.
    pub corrected: i32,
    /// Zero amounts, totals and balance rows.
    pub skipped: i32,
    /// The bank's own balances or totals agree with the rows.
    pub proven: bool,
    /// How the source was read.
    pub described: Option<String>,
    pub layout: Option<Value>,
    /// The names of its columns, if it is a table.
    #[serde(skip)]
    #[sqlx(json)]
    pub header: Vec<String>,
    #[sqlx(json(nullable))]
    pub refusal: Option<RefusalView>,
    pub reprocessed_by: Option<Uuid>,
    pub undone_at: Option<DateTime<Utc>>,
    pub undone_by: Option<String>,
    /// Out of twice `rows`: each row is staged, then posted.
    #[serde(skip)]
    pub progress: i64,
}

/// Which imports to list.
#[derive(Clone, Copy, Default)]
pub struct ImportFilter<'a> {
    pub organization: Option<OrganizationId>,
    pub feed: Option<&'a str>,
    pub runs: Option<&'a [Uuid]>,
    pub id: Option<Uuid>,
}

/// Newest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    filter: ImportFilter<'_>,
    request: &PageRequest,
) -> Result<Page<ImportView>> {
    let imports = sqlx::query_as(
        "select i.id as import_id, run_id, i.organization_id, o.name as organization, f.name as feed, i.name, i.created_at, row_count as rows,
                staged, duplicates, posted, pending, in_review, corrected, skipped, refusal, staged_through::bigint + posted_through as progress,
                undone_at, undone_by, case when undone_at is not null then 'undone' when refusal is not null then 'refused' when posted_through = row_count then 'succeeded'
                     when (select state from runs where id = run_id) = 'running' then 'running' else 'failed' end as state,
                unreadable + (refusal is not null)::int
                    + (select count(*) from movements where import_id = i.id and posting_error is not null) as errors,
                coalesce((summary -> 'proven')::boolean, false) as proven, summary ->> 'described' as described,
                nullif(summary -> 'layout', 'null') as layout, coalesce(summary -> 'header', '[]') as header,
                (select id from imports again where again.reprocesses = i.id) as reprocessed_by
         from imports i join feeds f on f.id = feed_id join organizations o on o.id = i.organization_id
         where ($1::bigint is null or i.organization_id = $1) and ($2::text is null or f.name = $2)
           and ($3::uuid[] is null or run_id = any ($3)) and ($4::uuid is null or i.id = $4) and ($5::uuid is null or i.id < $5)
         order by i.id desc limit $6",
    )
    .bind(filter.organization)
    .bind(filter.feed)
    .bind(filter.runs)
    .bind(filter.id)
    .bind(request.after::<Uuid>()?)
    .bind(request.rows()?)
    .persistent(false)
    .fetch_all(db)
    .await?;
    Ok(request.page(imports, |import: &ImportView| import.import_id))
}

pub async fn view(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<ImportView> {
    let filter = ImportFilter { organization, id: Some(id), ..ImportFilter::default() };
    list(db, filter, &PageRequest::default())
        .await?
        .items
        .pop()
        .ok_or_else(|| not_found(format!("there is no import {id}")))
}

/// Why the jobs of an import that has begun cannot be cancelled.
pub(super) fn under_way(id: Uuid) -> anyhow::Error {
    let message = format!("import {id} is under way, and would be left half done; let it finish, and then undo it");
    crate::problem::conflict("IMPORT_UNDER_WAY", message)
}
