//! `feed.ingest`: reads one source whole, then stages its rows in batches.
//!
//! Each batch commits with the job that will post it, so posting runs alongside, and a later attempt carries on from
//! the last batch that committed.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, types::Json};
use uuid::Uuid;

use super::{
    BATCH_ROWS, Feed, Post,
    books::Books,
    changes,
    corrections::Corrector,
    events::ImportRefused,
    imports::{self, Import, RefusalView},
    lessons,
    plan::{self, Occasion, Plan},
    replacements, rereading, review, room, sources, stage,
};
use crate::{
    connectors::{Context, Registry, fintoc},
    db::{self, Tx},
    events::Publication,
    problem::conflict,
    queue::{self, Attempt, Job, JobState, NewJob, Outcome, Placement},
    statements::Refusal,
};

#[derive(Serialize, Deserialize)]
pub struct Ingest {
    pub import: Uuid,
    pub feed: String,
    pub account: Uuid,
}

impl Job for Ingest {
    const KIND: &str = "feed.ingest";
    type Needs = Registry;

    fn placement(&self) -> Placement {
        Feed::ingest_placement(&self.feed, self.account)
    }

    /// Before its first rows are in, the whole import is given up: it shows as failed, and can be reprocessed. But
    /// Fintoc's would be taken as read, and an opening balance would absorb its movements.
    async fn allow_cancelling(self, connection: &mut PgConnection, state: JobState) -> Result<()> {
        let import = Import::get(connection, self.import).await?;
        let is_whole = import.staged_through == 0 && import.connector != fintoc::ID;
        if is_whole || state == JobState::Failed { Ok(()) } else { Err(imports::under_way(self.import)) }
    }

    async fn run(self, attempt: &Attempt, connectors: &Registry) -> Result<Outcome> {
        let pool = attempt.pool();
        let import = Import::get(pool, self.import).await?;
        if import.is_staged() {
            return Ok(Outcome::Done);
        }
        let feed = import.feed(pool).await?;
        let source = sources::load(pool, feed.organization_id, &import.sha256).await?;
        let (earlier, failed_lines) = rereading::earlier_readings(pool, &import).await?;
        let context = Context {
            failed_lines,
            trace_id: attempt.origin.trace_id.simple().to_string(),
            ..feed.context(pool, import.options).await?
        };
        let room = room::take(connectors, &feed, &source).await?;
        let planned = plan::read(connectors, &import.connector, context, source, Some(room.clone())).await?;
        let reads_as_before = |plan: &Plan| {
            import.row_count == Some(plan.rows.len() as i32)
                && import.summary.as_ref().is_some_and(|before| before.layout == plan.records.summary().layout)
        };
        if import.staged_through > 0 && !planned.as_ref().is_ok_and(reads_as_before) {
            let message =
                "the feed's settings changed during this import; put them back and retry, or import the file again";
            return Err(conflict("FEED_CHANGED", message));
        }
        let mut plan = match planned {
            Ok(plan) => plan,
            Err(refusal) => return refuse(attempt, pool.begin().await?, &import, &feed, &refusal).await,
        };
        plan.first_import = earlier.last().copied().unwrap_or(import.id);
        let mut start = usize::try_from(import.staged_through)?;
        let mut planned_for = None;
        loop {
            let mut tx = db::begin_for(pool, plan.rows.len()).await?;
            // The journal's lock comes before the account's, and is taken only if it is needed.
            let books =
                if plan.changes_the_books() { Some(Books::lock(&mut tx, &attempt.origin).await?) } else { None };
            let revision = feed.lock_account(&mut tx).await?;
            if planned_for.replace(revision + 1) != Some(revision) {
                if Import::get(&mut *tx, import.id).await?.undone_at.is_some() {
                    return Ok(Outcome::Cancel("the import was undone".into()));
                }
                plan = plan
                    .decide(
                        &mut tx,
                        &feed,
                        Occasion { connector: &import.connector, sha256: &import.sha256, import: Some(import.id) },
                    )
                    .await?;
                if books.is_none() && plan.changes_the_books() {
                    tx.commit().await?;
                    continue;
                }
            }
            if start == 0
                && let Some(refusal) = rereading::refusal(&mut tx, &plan, &feed, &import.sha256, &earlier).await?
            {
                return refuse(attempt, tx, &import, &feed, &refusal).await;
            }
            let (end, mut events) = (plan.rows.len().min(start + BATCH_ROWS), Publication::default());
            stage::write(&mut tx, &plan, start..end, &feed, import.id, &mut events).await?;
            if let Some(books) = books {
                let mut corrector = Corrector { books, feed: &feed, source_type: import.source_type(connectors)? };
                for row in &plan.rows[start..end] {
                    corrector.apply(&mut tx, &plan, row).await?;
                }
                if end == plan.rows.len() {
                    replacements::apply(&mut tx, &mut corrector.books, &feed, import.id, &plan).await?;
                    review::apply(&mut tx, &mut corrector.books, connectors, &plan.settled, None).await?;
                }
                corrector.books.publish_as(&mut tx, import.cause(&attempt.origin, &feed)).await?;
                // A correction may have taken a sequence number that the plan gives to a later row.
                planned_for = planned_for.filter(|_| !plan.records.corrects());
            }
            events.publish(&mut tx, import.cause(&attempt.origin, &feed)).await?;
            let post = Post { import: import.id, feed: feed.name.clone(), through: end.try_into()? };
            queue::enqueue(&mut tx, &[NewJob::of(&post, &attempt.origin)?]).await?;
            if end == plan.rows.len() {
                return attempt.commit(tx, Outcome::Done).await;
            }
            attempt.checkpoint(tx).await?;
            start = end;
        }
    }
}

/// The job fails with it, so that it stays in sight. Retrying the job reads the source again.
async fn refuse(attempt: &Attempt, mut tx: Tx, import: &Import, feed: &Feed, refusal: &Refusal) -> Result<Outcome> {
    let view = RefusalView::from(refusal);
    let (name, code, line, message) = (&import.name, refusal.code, refusal.line, &view.message);
    let refused = ImportRefused { import_id: import.id, feed: &feed.name, name, code, line, message };
    Publication::of(&refused)?.publish(&mut tx, import.cause(&attempt.origin, feed)).await?;
    let update = sqlx::query("update imports set feed_settings = $2, refusal = $3 where id = $1");
    update.bind(import.id).bind(feed.reading_settings()).bind(Json(view)).execute(&mut *tx).await?;
    changes::queue_analysis_unless_imports_wait(&mut tx, &attempt.origin).await?;
    lessons::take_back_mappings(&mut tx, feed, &[import.id]).await?;
    attempt.commit(tx, Outcome::Fail(format!("{}: {refusal}", import.name))).await
}
