//! Asking for a source to be imported, or for an import's failed rows to be put through again.

use anyhow::Result;
use serde::Serialize;
use sqlx::{PgConnection, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    Feed, Ingest, Post, Source, feed,
    imports::{self, Import},
};
use crate::{
    access::OrganizationId,
    connectors::ReadOptions,
    pipelines::{Pipeline, runs},
    problem::conflict,
    queue::{self, Job, NewJob, Origin},
};

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Submitted {
    pub import_id: Uuid,
    pub run_id: Uuid,
}

/// Keeps the source and queues its ingestion.
pub async fn submit(
    connection: &mut PgConnection,
    origin: &Origin,
    feed: &Feed,
    source: &Source,
    options: ReadOptions,
) -> Result<Submitted> {
    source.store(connection, feed.organization_id).await?;
    let new = NewImport { name: &source.name, sha256: &source.sha256, options, reprocesses: None };
    new.queue(connection, origin, feed).await
}

struct NewImport<'a> {
    name: &'a str,
    sha256: &'a [u8; 32],
    options: ReadOptions,
    reprocesses: Option<Uuid>,
}

impl NewImport<'_> {
    async fn queue(self, connection: &mut PgConnection, origin: &Origin, feed: &Feed) -> Result<Submitted> {
        let import_id = Uuid::now_v7();
        let job = Ingest { import: import_id, feed: feed.name.clone(), account: feed.account_id };
        let run_id = in_a_run(connection, origin, "import", &job).await?;
        sqlx::query(
            "insert into imports (id, organization_id, feed_id, run_id, name, sha256, options, reprocesses)
             values ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(import_id)
        .bind(feed.organization_id)
        .bind(feed.id)
        .bind(run_id)
        .bind(self.name)
        .bind(self.sha256)
        .bind(Json(self.options))
        .bind(self.reprocesses)
        .execute(connection)
        .await?;
        Ok(Submitted { import_id, run_id })
    }
}

/// Queues the job in the step that asks for it, or else in a run of its own.
async fn in_a_run<J: Job>(connection: &mut PgConnection, origin: &Origin, pipeline: &str, job: &J) -> Result<Uuid> {
    match &origin.step {
        Some(step) => queue::enqueue(connection, &[NewJob::of(job, origin)?]).await.map(|_| step.run),
        None => runs::start(connection, &Pipeline::of_one(pipeline, job)?, origin).await,
    }
}

/// Rows that could not be posted are posted again. A source that was refused, or had unreadable rows, is read again
/// with the feed's present settings, as a new import in which the rows taken before are duplicates.
pub async fn reprocess(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Submitted> {
    let view = imports::view(&mut *connection, Some(origin.organization), id).await?;
    let refuse = |why: String| Err(conflict("NOTHING_TO_REPROCESS", format!("import {id} {why}")));
    if view.state == imports::ImportState::Running {
        return refuse("is still running".into());
    }
    if view.errors == 0 && view.state == imports::ImportState::Succeeded {
        return refuse("has no failed rows".into());
    }
    let import = Import::get(&mut *connection, id).await?;
    let feed = feed::get(&mut *connection, import.feed_id).await?;
    if import.is_staged() && (import.unreadable == 0 || view.reprocessed_by.is_some()) {
        if let Some(again) = view.reprocessed_by.filter(|_| view.errors == i64::from(import.unreadable)) {
            return refuse(format!("was reprocessed as {again}"));
        }
        let job = Post { import: id, feed: feed.name, through: import.staged_through };
        let run_id = in_a_run(connection, origin, "reprocess", &job).await?;
        let rewind = sqlx::query("update imports set posted_through = 0, run_id = $2 where id = $1");
        rewind.bind(id).bind(run_id).execute(connection).await?;
        return Ok(Submitted { import_id: id, run_id });
    }
    if let Some(again) = view.reprocessed_by {
        return refuse(format!("was reprocessed as {again}"));
    }
    let new = NewImport { name: &import.name, sha256: &import.sha256, options: import.options, reprocesses: Some(id) };
    new.queue(connection, origin, &feed).await
}

/// Reprocesses every import of the feed that has failed rows.
pub async fn reprocess_feed(connection: &mut PgConnection, origin: &Origin, feed: &Feed) -> Result<Vec<Submitted>> {
    let mut submitted = Vec::new();
    for import in with_failed_rows(connection, feed.organization_id, feed.id).await? {
        submitted.push(reprocess(connection, origin, import).await?);
    }
    Ok(submitted)
}

async fn with_failed_rows(connection: &mut PgConnection, organization: OrganizationId, feed: i64) -> Result<Vec<Uuid>> {
    let statement = "
        select id from imports i
        where organization_id = $1 and feed_id = $2 and posted_through = row_count
          and (unreadable > 0 and not exists (select from imports again where again.reprocesses = i.id)
               or exists (select from movements where import_id = i.id and posting_error is not null))
        order by id for no key update";
    Ok(sqlx::query_scalar(statement).bind(organization).bind(feed).fetch_all(connection).await?)
}
