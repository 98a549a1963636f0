//! `ledger.post`: books the movements that an import's rows vouch for.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    BATCH_ROWS,
    booking::{self, Unposted, unposted_columns},
    books::Books,
    changes, failures,
    imports::{self, Import},
    opening,
};
use crate::{
    connectors::Registry,
    db,
    queue::{Attempt, Job, JobState, Outcome, Placement},
};

/// Posts from the import's cursor on, so entries are numbered in the rows' order whichever job runs first.
#[derive(Serialize, Deserialize)]
pub struct Post {
    pub import: Uuid,
    pub feed: String,
    /// How many of the import's rows must be done.
    pub through: i32,
}

impl Job for Post {
    const KIND: &str = "ledger.post";
    type Needs = Registry;

    fn placement(&self) -> Placement {
        Placement { feed: Some(self.feed.clone()), ..Placement::default() }
    }

    /// Another job of the import would book its rows all the same, or else they would stay half imported.
    async fn allow_cancelling(self, _: &mut PgConnection, state: JobState) -> Result<()> {
        if state == JobState::Failed { Ok(()) } else { Err(imports::under_way(self.import)) }
    }

    async fn run(self, attempt: &Attempt, connectors: &Registry) -> Result<Outcome> {
        loop {
            let mut tx = db::begin_for(attempt.pool(), self.through.try_into()?).await?;
            let mut books = Books::lock(&mut tx, &attempt.origin).await?;
            let import = Import::get(&mut *tx, self.import).await?;
            let end = self.through.min(import.posted_through + BATCH_ROWS as i32);
            let mut failure = None;
            // A source with no rows may still state a balance.
            if end > import.posted_through || self.through == 0 {
                let feed = import.feed(&mut *tx).await?;
                let is_first_or_last = import.posted_through == 0 || Some(end) == import.row_count;
                if is_first_or_last && opening::may_change(&mut tx, feed.account_id, import.first_day).await? {
                    opening::settle(&mut tx, &mut books, feed.account_id).await?;
                }
                if Some(end) == import.row_count && goes_further(&mut tx, &import).await? {
                    books.touch(import.last_day);
                }
                let movements = unposted(&mut tx, &import, end).await?;
                booking::book(&mut tx, &mut books, &feed, import.source_type(connectors)?, &movements).await?;
                let advance = sqlx::query("update imports set posted_through = $2 where id = $1");
                advance.bind(import.id).bind(end).execute(&mut *tx).await?;
                if Some(end) == import.row_count {
                    failure = failures::after_import(&mut tx, &feed, &import, &mut books.events).await?;
                }
                books.publish_part(&mut tx, import.cause(&attempt.origin, &feed)).await?;
            }
            if end >= self.through {
                if Some(end.max(import.posted_through)) == import.row_count {
                    changes::queue_analysis_unless_imports_wait(&mut tx, &attempt.origin).await?;
                }
                return attempt.commit(tx, failure.map_or(Outcome::Done, Outcome::Fail)).await;
            }
            attempt.checkpoint(tx).await?;
        }
    }
}

/// Whether the import takes the account's data further, with a row or a stated balance. Even if it posts nothing, it
/// may then show that a payment is missing.
async fn goes_further(connection: &mut PgConnection, import: &Import) -> Result<bool> {
    let goes_further = sqlx::query_scalar(
        "select exists (select from movements where account_id = i.account_id and date = i.last_day and voided_at is null and import_id = i.id)
             or (select bool_and(import_id = i.id) from stated_balances where account_id = i.account_id
                 and date = (select max(date) from stated_balances where account_id = i.account_id)) is true
         from imports i where id = $1",
    );
    Ok(goes_further.bind(import.id).fetch_one(connection).await?)
}

/// Duplicates too: the import that staged one may have stopped short of posting it.
async fn unposted(connection: &mut PgConnection, import: &Import, end: i32) -> Result<Vec<Unposted>> {
    let mut movements: Vec<Unposted> = sqlx::query_as(concat!(
        "select ",
        unposted_columns!(),
        "
         from source_rows r, lateral (select * from movements where id = r.movement_id offset 0) m
         where r.import_id = $1 and position >= $2 and position < $3 and voided_at is null and same_as is null
           and not exists (select from journal_entries where id = entry_id)
         order by position"
    ))
    .bind(import.id)
    .bind(import.posted_through)
    .bind(end)
    .fetch_all(connection)
    .await?;
    let mut seen = HashSet::with_capacity(movements.len());
    movements.retain(|movement| seen.insert(movement.id));
    Ok(movements)
}
