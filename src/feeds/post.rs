//! `ledger.post`: books the movements that an import's rows vouch for.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{BATCH_ROWS, Feed, events::MovementCreated, feed, imports::Import};
use crate::{
    connectors::Registry,
    db,
    events::Publication,
    ledger::{
        BalancedLines, Journal, NewEntry,
        accounts::{self, Account},
        entries::Side,
    },
    money::Currency,
    queue::{Attempt, Job, Outcome, Placement},
};

/// Posts from the import's cursor on, so entries are numbered in the rows' order whichever job runs first.
#[derive(Serialize, Deserialize)]
pub struct Post {
    pub import: Uuid,
    pub feed: String,
    /// How many of the import's rows must be done.
    pub through: i32,
}

#[derive(FromRow)]
struct Unposted {
    id: Uuid,
    entry_id: Uuid,
    import_id: Uuid,
    date: NaiveDate,
    post_date: Option<NaiveDate>,
    amount: Decimal,
    currency: Currency,
    description: String,
    counterparty: Option<String>,
    failed_before: bool,
}

impl Job for Post {
    const KIND: &str = "ledger.post";
    type Needs = Registry;

    fn placement(&self) -> Placement {
        Placement { feed: Some(self.feed.clone()), ..Placement::default() }
    }

    async fn run(self, attempt: &Attempt, connectors: &Registry) -> Result<Outcome> {
        loop {
            let mut tx = db::begin_bulk(attempt.pool()).await?;
            let mut journal = Journal::lock(&mut tx, attempt.origin.organization).await?;
            let import = Import::get(&mut *tx, self.import).await?;
            let end = self.through.min(import.posted_through + BATCH_ROWS as i32);
            if end > import.posted_through {
                let feed = feed::get(&mut *tx, import.feed_id).await?;
                let source_type = connectors.get(&import.connector).map_err(anyhow::Error::msg)?.source_type();
                let movements = unposted(&mut tx, &import, end).await?;
                let mut events = Publication::default();
                let posted = book(&mut tx, &mut journal, &feed, source_type, &movements, &mut events).await?;
                events.publish(&mut tx, import.cause(&attempt.origin, &feed)).await?;
                record_progress(&mut tx, import.id, end, posted).await?;
            }
            if end >= self.through {
                return attempt.commit(tx, Outcome::Done).await;
            }
            attempt.checkpoint(tx).await?;
        }
    }
}

/// Duplicates too: the import that staged one may have stopped short of posting it.
async fn unposted(connection: &mut PgConnection, import: &Import, end: i32) -> Result<Vec<Unposted>> {
    let mut movements: Vec<Unposted> = sqlx::query_as(
        "select m.id, entry_id, m.import_id, date, post_date, amount, currency, description, counterparty,
                posting_error is not null as failed_before
         from source_rows r, lateral (select * from movements where id = r.movement_id offset 0) m
         where r.import_id = $1 and position >= $2 and position < $3 and voided_at is null
           and not exists (select from journal_entries where id = entry_id)
         order by position",
    )
    .bind(import.id)
    .bind(import.posted_through)
    .bind(end)
    .fetch_all(connection)
    .await?;
    let mut seen = HashSet::with_capacity(movements.len());
    movements.retain(|movement| seen.insert(movement.id));
    Ok(movements)
}

/// Answers how many were posted, by the import that staged them. One that cannot be posted keeps the reason.
async fn book(
    connection: &mut PgConnection,
    journal: &mut Journal,
    feed: &Feed,
    source_type: &str,
    movements: &[Unposted],
    events: &mut Publication,
) -> Result<BTreeMap<Uuid, i32>> {
    let income = accounts::open(connection, feed.organization_id, &feed.income_account).await?;
    let expenses = accounts::open(connection, feed.organization_id, &feed.expense_account).await?;
    let mut entries = Vec::with_capacity(movements.len());
    let mut posted = BTreeMap::new();
    let (mut marked, mut errors) = (Vec::new(), Vec::new());
    for movement in movements {
        let other_side = if movement.amount.is_sign_positive() { &income } else { &expenses };
        let error = objection(feed, other_side, movement);
        if error.is_none() {
            *posted.entry(movement.import_id).or_default() += 1;
            events.add(&MovementCreated {
                movement_id: movement.id,
                account_id: feed.account_id,
                institution_id: "",
                amount: movement.amount.abs(),
                currency: movement.currency.code(),
                date: movement.date,
                description: &movement.description,
                counterparty: movement.counterparty.as_deref(),
                r#type: if movement.amount.is_sign_positive() { Side::Credit } else { Side::Debit },
                category: None,
                category_id: None,
                category_source: None,
                raw_fintoc_id: "",
                journal_entry_id: movement.entry_id,
            })?;
            entries.push(NewEntry {
                id: movement.entry_id,
                date: movement.date,
                post_date: movement.post_date.unwrap_or(movement.date),
                description: &movement.description,
                counterparty: movement.counterparty.as_deref(),
                source_type,
                source_ref: Some(movement.id),
                lines: BalancedLines::between(feed.account_id, other_side.id, movement.amount, movement.currency),
            });
        }
        if error.is_some() || movement.failed_before {
            marked.push(movement.id);
            errors.push(error);
        }
    }
    journal.post(connection, &entries, events).await?;
    if !marked.is_empty() {
        let statement = "update movements set posting_error = mark.error
                         from unnest($1::uuid[], $2::text[]) as mark (id, error) where movements.id = mark.id";
        sqlx::query(statement).bind(marked).bind(errors).execute(connection).await?;
    }
    Ok(posted)
}

fn objection(feed: &Feed, other_side: &Account, movement: &Unposted) -> Option<String> {
    match other_side.id == feed.account_id {
        true => Some(format!("both lines would be in {}", feed.account)),
        false => other_side.objection_to(movement.currency),
    }
}

async fn record_progress(
    connection: &mut PgConnection,
    import: Uuid,
    end: i32,
    mut posted: BTreeMap<Uuid, i32>,
) -> Result<()> {
    posted.entry(import).or_default();
    let (imports, counts): (Vec<Uuid>, Vec<i32>) = posted.into_iter().unzip();
    sqlx::query(
        "update imports set posted = posted + batch.count,
            posted_through = case when imports.id = $1 then $2 else posted_through end
         from unnest($3::uuid[], $4::int[]) as batch (id, count) where imports.id = batch.id",
    )
    .bind(import)
    .bind(end)
    .bind(imports)
    .bind(counts)
    .execute(connection)
    .await?;
    Ok(())
}
