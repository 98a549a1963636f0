//! Rows that fail with nobody looking. The feed is marked for as long as it has some, and a sync with no others fails its step.

use anyhow::Result;
use sqlx::PgConnection;

use super::{Feed, events::NeedsAttention, imports::Import};
use crate::{connectors::fintoc, events::Publication};

pub const CODE: &str = "ROWS_FAILED";

impl Feed {
    pub(super) fn has_failed_rows(&self) -> bool {
        self.attention_code.as_deref() == Some(CODE)
    }
}

/// Sets or clears the mark, unless the feed has worse trouble. Rows that a person let fail with `--partial` do not
/// count. Fintoc's are read anew by each sync, so its chunks have the count.
pub(super) async fn mark(connection: &mut PgConnection, feed: &Feed, events: &mut Publication) -> Result<()> {
    let before = sqlx::query_as("select attention_code, attention from feeds where id = $1 for no key update");
    let (code, before): (Option<String>, Option<String>) = before.bind(feed.id).fetch_one(&mut *connection).await?;
    if code.is_some_and(|code| code != CODE) {
        return Ok(());
    }
    let failed = sqlx::query_scalar(
        "select (coalesce(sum(unreadable) filter (where connector <> $2 and not exists (select from imports again where again.reprocesses = i.id)), 0)
                 + coalesce(sum((select count(*) from movements where import_id = i.id and posting_error is not null)), 0)
                 + (select coalesce(sum(failed), 0) from fintoc_chunks where feed_id = $1))::bigint
         from imports i where feed_id = $1 and undone_at is null and options -> 'partial' is distinct from 'true'",
    );
    let failed: i64 = failed.bind(feed.id).bind(fintoc::ID).fetch_one(&mut *connection).await?;
    let message = (failed > 0).then(|| {
        format!(
            "rows that failed, and so changed nothing in the books: {failed}. `habilitalo imports list` shows where, and `imports show ID` \
             why; once that is mended, run `habilitalo feeds {} {}`",
            if feed.connector == fintoc::ID { "sync" } else { "reprocess" },
            feed.name
        )
    });
    if message != before {
        let update = sqlx::query("update feeds set attention_code = $2, attention = $3 where id = $1");
        update.bind(feed.id).bind(message.as_ref().map(|_| CODE)).bind(&message).execute(connection).await?;
        message.iter().try_for_each(|message| events.add(&NeedsAttention { feed: &feed.name, code: CODE, message }))?;
    }
    Ok(())
}

/// For an import whose last row has been posted. Answers the first error if it is of a sync that had
/// nothing but errors.
pub(super) async fn after_import(
    connection: &mut PgConnection,
    feed: &Feed,
    import: &Import,
    events: &mut Publication,
) -> Result<Option<String>> {
    let failed =
        sqlx::query_scalar("select $2 + count(*) from movements where import_id = $1 and posting_error is not null");
    let failed: i64 = failed.bind(import.id).bind(i64::from(import.unreadable)).fetch_one(&mut *connection).await?;
    let is_news = failed > 0 && !import.options.partial;
    if is_news || feed.has_failed_rows() {
        mark(connection, feed, events).await?;
    }
    if !is_news || !import.options.synced || import.row_count.map(i64::from) > Some(failed + i64::from(import.skipped))
    {
        return Ok(None);
    }
    let first = sqlx::query_scalar(
        "select coalesce((select note from source_rows where import_id = $1 and status = 'error' order by position limit 1),
                         (select posting_error from movements where import_id = $1 and posting_error is not null limit 1))
         from imports own where id = $1 and not exists (
            select from imports where feed_id = own.feed_id and id <> $1 and refusal is null and undone_at is null
              and (run_id = own.run_id or sha256 = own.sha256 and $2) and coalesce(row_count > unreadable + skipped, true))",
    );
    let first = first.bind(import.id).bind(import.reprocesses.is_some()).fetch_optional(connection).await?;
    Ok(first.map(|first: String| format!("{}: every row failed, the first with: {first}", import.name)))
}
