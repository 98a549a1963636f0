//! What an import would do, with nothing written.

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    Feed, Source,
    fate::RowStatus,
    imports::RefusalView,
    plan::{self, Plan, PlannedRow},
    reconciliation::{self, Draft, Gap},
    rereading,
    room::{self, Room},
    stage::Counts,
};
use crate::{
    connectors::{ReadOptions, Registry},
    db::{self, Pool},
    statements::{Period, Reading},
};

/// Has the counts of an import, of which `posted` is always 0 and `importId` null.
#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub import_id: Option<Uuid>,
    pub name: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub posted: i32,
    pub proven: bool,
    /// The bank's balance before the first row, and the last that it states.
    pub opening: Option<Decimal>,
    pub closing: Option<Decimal>,
    /// The days that the file says it covers.
    pub period: Option<Period>,
    /// The missing periods that the file would border.
    pub gaps: Vec<Gap>,
    pub described: Option<String>,
    pub layout: Option<Value>,
    pub refusal: Option<RefusalView>,
    pub entries: Vec<PreviewRow>,
    /// To be kept for as long as its rows are, in any form.
    #[serde(skip)]
    pub room: Option<Room>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewRow {
    pub line: u32,
    pub status: RowStatus,
    pub reason: Option<String>,
    /// The movement that the account already has.
    pub duplicate_of: Option<Uuid>,
    pub date: Option<NaiveDate>,
    pub amount: Option<Decimal>,
    pub description: Option<String>,
}

/// Each file's rows are matched against the books alone, but its gaps are those left once all the files are in.
pub async fn previews(
    pool: &Pool,
    connectors: &Registry,
    feed: &Feed,
    sources: impl IntoIterator<Item = Result<Source>>,
    options: ReadOptions,
) -> Result<Vec<Preview>> {
    let (mut previews, mut drafts) = (Vec::<Preview>::new(), Vec::new());
    for source in sources {
        // Only a command has several, and it must not wait for itself.
        if let Some(last) = previews.last_mut() {
            last.room = None;
        }
        let (preview, draft) = of_rows(pool, connectors, feed, source?, options).await?;
        previews.push(preview);
        drafts.push(draft);
    }
    for (preview, gaps) in previews.iter_mut().zip(reconciliation::of_drafts(pool, feed, &drafts).await?) {
        preview.gaps = gaps;
    }
    Ok(previews)
}

async fn of_rows(
    pool: &Pool,
    connectors: &Registry,
    feed: &Feed,
    source: Source,
    options: ReadOptions,
) -> Result<(Preview, Draft)> {
    let room = Some(room::take(connectors, feed, &source.bytes).await?);
    let mut preview = Preview { name: source.name, room: room.clone(), ..Preview::default() };
    let mut draft = Draft::default();
    let planned =
        match plan::read(connectors, &feed.connector, feed.context(pool, options).await?, source.bytes, room).await? {
            Ok(plan) => {
                let mut tx = db::begin_bulk(pool).await?;
                let plan = plan
                    .decide(
                        &mut tx,
                        feed,
                        plan::Occasion { connector: &feed.connector, sha256: &source.sha256, import: None },
                    )
                    .await?;
                rereading::refusal(&mut tx, &plan, feed, &source.sha256, &[]).await?.map_or(Ok(plan), Err)
            }
            refused => refused,
        };
    match planned {
        Err(refusal) => {
            preview.refusal = Some((&refusal).into());
            preview.counts.errors = 1;
        }
        Ok(plan) => {
            let summary = plan.records.summary();
            preview.opening = summary.opening.map(|opening| opening.amount);
            preview.closing = summary.balances.iter().max_by_key(|stated| stated.date).map(|stated| stated.amount);
            preview.period = summary.period;
            preview.entries = plan.rows.iter().map(|row| show(&plan, row)).collect();
            preview.entries.iter().for_each(|row| preview.counts.add(row.status));
            draft = Draft::of(&summary, plan.days.clone(), &preview.entries);
            (preview.proven, preview.described, preview.layout) =
                (summary.proven, Some(summary.described), summary.layout);
        }
    }
    Ok((preview, draft))
}

fn show(plan: &Plan, row: &PlannedRow) -> PreviewRow {
    let (line, reading) = plan.records.record(row.index as usize);
    let (status, reason) = row.fate.status(&reading);
    let movement = if let Reading::Movement(movement) = &reading { Some(movement) } else { None };
    PreviewRow {
        line,
        status,
        reason: reason.map(str::to_owned),
        duplicate_of: row.fate.movement().filter(|_| status == RowStatus::Duplicate),
        date: movement.and_then(|movement| movement.date),
        amount: movement.map(|movement| movement.amount),
        description: movement.map(|movement| movement.description.to_owned()),
    }
}
