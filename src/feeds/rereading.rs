//! Reading a source again: a row that was taken before must not come out as another movement.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    Feed,
    fate::{Fate, RowStatus},
    imports::Import,
    plan::{self, Plan},
    sources,
};
use crate::{
    connectors::{Context, Registry},
    db::Pool,
    statements::Refusal,
};

/// The imports that this one reprocesses, newest first, and the lines that the last of them to read the source failed on.
pub async fn earlier_readings(pool: &Pool, import: &Import) -> Result<(Vec<Uuid>, Option<HashSet<u32>>)> {
    let (mut earlier, mut failed, mut next) = (Vec::new(), None, import.reprocesses);
    while let Some(id) = next {
        let before = Import::get(pool, id).await?;
        if failed.is_none() && before.is_staged() {
            let lines = sqlx::query_scalar("select line from source_rows where import_id = $1 and status = 'error'");
            failed = Some(lines.bind(id).fetch_all(pool).await?.into_iter().map(i32::cast_unsigned).collect());
        }
        earlier.push(id);
        next = before.reprocesses;
    }
    Ok((earlier, failed))
}

/// Reads an import's source with the settings and notation of then. `None` if it is now refused.
pub async fn as_then(connection: &mut PgConnection, connectors: &Registry, import: &Import) -> Result<Option<Plan>> {
    let feed = import.feed(&mut *connection).await?;
    let then = sqlx::query_as("select created_at::date + 1, feed_settings from imports where id = $1");
    let (today, settings): (NaiveDate, Value) = then.bind(import.id).fetch_one(&mut *connection).await?;
    let (_connector, currency, kind, config, mappings): (String, _, _, _, _) = Deserialize::deserialize(&settings)?;
    let layout = import.summary.as_ref().and_then(|summary| summary.layout.clone()).unwrap_or_default();
    let memory = json!({ "conventions": { "date_order": layout["dateOrder"], "decimal_mark": layout["decimalMark"] } });
    let context = Context {
        currency,
        kind,
        config,
        mappings,
        today,
        memory,
        ..feed.context(&mut *connection, import.options).await?
    };
    let source = sources::load(connection, feed.organization_id, &import.sha256).await?;
    Ok(plan::read(connectors, &import.connector, context, source, None).await?.ok())
}

/// Holds the plan against the imports that it reprocesses, and those that read the same bytes with other settings, or
/// in a notation that the feed no longer remembers.
pub async fn refusal(
    connection: &mut PgConnection,
    plan: &Plan,
    feed: &Feed,
    sha256: &[u8; 32],
    reprocessed: &[Uuid],
) -> Result<Option<Refusal>> {
    let earlier: Vec<Uuid> = sqlx::query_scalar(
        "select id from imports where feed_id = $1 and sha256 = $2 and account_id = $3 and staged_through > 0
           and (id = any ($4) or (undone_at is null and (feed_settings <> $5 or summary -> 'layout' -> 'dateOrder' <> $6 -> 'dateOrder'
                                                      or summary -> 'layout' -> 'decimalMark' <> $6 -> 'decimalMark')))",
    )
    .bind(feed.id)
    .bind(sha256)
    .bind(feed.account_id)
    .bind(reprocessed)
    .bind(feed.reading_settings())
    .bind(plan.records.summary().layout)
    .fetch_all(&mut *connection)
    .await?;
    if earlier.is_empty() {
        return Ok(None);
    }
    let taken = sqlx::query_as(
        "select line, import_id from source_rows where import_id = any ($1) and movement_id is not null order by import_id desc",
    );
    let taken: HashMap<i32, Uuid> = taken.bind(earlier).fetch_all(connection).await?.into_iter().collect();
    let new_rows = plan.rows.iter().filter(|row| matches!(row.fate, Fate::New { .. }));
    let mut doubled = new_rows.filter_map(|row| {
        let (line, reading) = plan.records.record(row.index as usize);
        let import = taken.get(&line.cast_signed()).filter(|_| row.fate.status(&reading).0 != RowStatus::Duplicate)?;
        let message = format!(
            "this row is already in the books, and with the feed's present settings it would go in again as another \
             movement; if it was misread before, undo the import {import} first"
        );
        Some(Refusal { code: "READING_CHANGED", line: Some(line), message })
    });
    Ok(doubled.next())
}
