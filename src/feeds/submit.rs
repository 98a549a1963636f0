//! Asking for a source to be imported, or for an import's failed rows to be put through again.

use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use sqlx::{PgConnection, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    Feed, Ingest, Post, Source,
    imports::{self, Import},
    plan,
    results::{self, IngestResult},
    stage,
};
use crate::{
    access::OrganizationId,
    connectors::{Connector, ReadOptions, Registry, manifest::Transport, manual},
    db,
    events::Publication,
    pipelines::{Pipeline, runs},
    problem::{ProblemKind, conflict, invalid},
    queue::{self, Job, NewJob, Origin},
};

const MAX_ENTRIES: usize = 10_000;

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
    NewImport::of(source, &feed.connector, options).queue(connection, origin, feed).await
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    /// What we fetch is as of now, even if it was so once before.
    OfTheLast,
    /// A sender may try an old body again after a newer one.
    OfAny,
}

/// The same, unless these very bytes are those of an import that has not failed. Rows that failed in what we fetch are tried again.
pub(super) async fn unless_repeated(
    connection: &mut PgConnection,
    origin: &Origin,
    feed: &Feed,
    source: &Source,
    options: ReadOptions,
    repeat: Repeat,
) -> Result<Option<Submitted>> {
    let repeated = sqlx::query_as(
        "select id, unreadable > 0 and posted_through = row_count and not exists (select from imports where reprocesses = i.id)
         from imports i where feed_id = $1 and sha256 = $3 and account_id = $2 and refusal is null and undone_at is null
           and (posted_through = row_count or (select state from runs where id = run_id) = 'running')
           and ($4 or not exists (select from imports where feed_id = $1 and account_id = $2 and id > i.id))
         order by id desc limit 1",
    );
    let repeated = repeated.bind(feed.id).bind(feed.account_id).bind(source.sha256).bind(repeat == Repeat::OfAny);
    match repeated.fetch_optional(&mut *connection).await? {
        None => submit(connection, origin, feed, source, options).await.map(Some),
        Some((failed, true)) if repeat == Repeat::OfTheLast => reprocess(connection, origin, failed).await.map(Some),
        Some(_) => Ok(None),
    }
}

/// Stages manual entries in this very transaction, so that the caller learns each one's fate. Posting is queued.
pub async fn enter(
    connection: &mut PgConnection,
    connectors: &Registry,
    origin: &Origin,
    feed: &Feed,
    source: Source,
) -> Result<(Submitted, IngestResult)> {
    let options = ReadOptions { partial: true, ..ReadOptions::default() };
    let context = feed.context(&mut *connection, options).await?;
    let is_manual = |own: &&Arc<dyn Connector>| own.manifest().inbound.transport == Transport::Manual;
    let connector = connectors.get(&feed.connector).ok().filter(is_manual).map_or(manual::ID, |_| &feed.connector);
    let plan = plan::read(connectors, connector, context, source.bytes.clone(), None).await?;
    let plan = plan.map_err(|refusal| invalid(refusal.code, refusal.to_string()))?;
    if plan.rows.len() > MAX_ENTRIES {
        return Err(
            ProblemKind::TooLarge.error("TOO_MANY_ENTRIES", format!("a request has up to {MAX_ENTRIES} entries"))
        );
    }
    db::go_bulk(connection).await?;
    source.store(connection, feed.organization_id).await?;
    feed.lock_account(connection).await?;
    let plan =
        plan.decide(connection, feed, plan::Occasion { connector, sha256: &source.sha256, import: None }).await?;
    let new = NewImport::of(&source, connector, options);
    let post = Post { import: new.id, feed: feed.name.clone(), through: plan.rows.len().try_into()? };
    let submitted = new.insert(connection, origin, feed, &post).await?;
    let mut events = Publication::default();
    stage::write(connection, &plan, 0..plan.rows.len(), feed, submitted.import_id, &mut events).await?;
    events.publish(connection, feed.cause(origin)).await?;
    let import = imports::view(&mut *connection, None, submitted.import_id).await?;
    Ok((submitted, IngestResult::of(&results::all_rows(connection, &import).await?)))
}

struct NewImport<'a> {
    id: Uuid,
    connector: &'a str,
    name: &'a str,
    sha256: &'a [u8; 32],
    options: ReadOptions,
    reprocesses: Option<Uuid>,
}

impl<'a> NewImport<'a> {
    fn of(source: &'a Source, connector: &'a str, options: ReadOptions) -> Self {
        Self { id: Uuid::now_v7(), connector, name: &source.name, sha256: &source.sha256, options, reprocesses: None }
    }

    async fn queue(self, connection: &mut PgConnection, origin: &Origin, feed: &Feed) -> Result<Submitted> {
        let job = Ingest { import: self.id, feed: feed.name.clone(), account: feed.account_id };
        self.insert(connection, origin, feed, &job).await
    }

    async fn insert(
        self,
        connection: &mut PgConnection,
        origin: &Origin,
        feed: &Feed,
        first: &impl Job,
    ) -> Result<Submitted> {
        let run_id = in_a_run(connection, origin, "import", first).await?;
        sqlx::query(
            "insert into imports (id, organization_id, feed_id, run_id, connector, name, sha256, options, reprocesses, account_id)
             values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        )
        .bind(self.id)
        .bind(feed.organization_id)
        .bind(feed.id)
        .bind(run_id)
        .bind(self.connector)
        .bind(self.name)
        .bind(self.sha256)
        .bind(Json(self.options))
        .bind(self.reprocesses)
        .bind(feed.account_id)
        .execute(connection)
        .await?;
        Ok(Submitted { import_id: self.id, run_id })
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
    sqlx::query("select from imports where id = $1 for no key update").bind(id).execute(&mut *connection).await?;
    let view = imports::view(&mut *connection, Some(origin.organization), id).await?;
    let refuse = |why: String| Err(conflict("NOTHING_TO_REPROCESS", format!("import {id} {why}")));
    if matches!(view.state, imports::ImportState::Running | imports::ImportState::Undone) {
        return refuse(format!("is {}", view.state));
    }
    if view.errors == 0 && view.state == imports::ImportState::Succeeded {
        return refuse("has no failed rows".into());
    }
    let import = Import::get(&mut *connection, id).await?;
    let feed = import.feed(&mut *connection).await?;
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
    let Import { connector, name, sha256, options, .. } = &import;
    let new = NewImport { id: Uuid::now_v7(), connector, name, sha256, options: *options, reprocesses: Some(id) };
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
        where organization_id = $1 and feed_id = $2 and posted_through = row_count and undone_at is null
          and (unreadable > 0 and not exists (select from imports again where again.reprocesses = i.id)
               or exists (select from movements where import_id = i.id and posting_error is not null))
        order by id for no key update";
    Ok(sqlx::query_scalar(statement).bind(organization).bind(feed).fetch_all(connection).await?)
}
