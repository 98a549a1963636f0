//! Turning movements into journal entries, and announcing them.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{
    Feed,
    events::{MovementCreated, MovementUpdated},
};
use crate::{
    events::Publication,
    ledger::{
        BalancedLines, Journal, NewEntry,
        accounts::{self, Account},
        entries::Side,
    },
    money::Currency,
};

#[derive(FromRow)]
pub struct Unposted {
    pub id: Uuid,
    pub entry_id: Uuid,
    import_id: Uuid,
    date: NaiveDate,
    post_date: Option<NaiveDate>,
    amount: Decimal,
    currency: Currency,
    description: String,
    counterparty: Option<String>,
    source_id: Option<String>,
    pub announced: bool,
    failed_before: bool,
}

/// The columns of [`Unposted`], from `movements m`.
macro_rules! unposted_columns {
    () => {
        "m.id, coalesce(entry_id, m.id) as entry_id, m.import_id, date, post_date, amount, currency, description, counterparty,
         source_id, announced,
         posting_error is not null as failed_before"
    };
}
pub(super) use unposted_columns;

/// One that cannot be posted keeps the reason, and does not stop the rest.
pub async fn book(
    connection: &mut PgConnection,
    journal: &mut Journal,
    feed: &Feed,
    source_type: &str,
    movements: &[Unposted],
    events: &mut Publication,
) -> Result<()> {
    let income = accounts::open(connection, feed.organization_id, &feed.income_account).await?;
    let expenses = accounts::open(connection, feed.organization_id, &feed.expense_account).await?;
    let mut entries = Vec::with_capacity(movements.len());
    let mut posted: BTreeMap<Uuid, i32> = BTreeMap::new();
    let (mut marked, mut errors) = (Vec::new(), Vec::new());
    for movement in movements {
        let other_side = if movement.amount.is_sign_positive() { &income } else { &expenses };
        let error = objection(feed, other_side, movement);
        if error.is_none() {
            if movement.announced {
                events.add(&MovementUpdated { now: announcement(feed, movement) })?;
            } else {
                *posted.entry(movement.import_id).or_default() += 1;
                events.add(&announcement(feed, movement))?;
            }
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
        sqlx::query(statement).bind(marked).bind(errors).execute(&mut *connection).await?;
    }
    let (imports, counts): (Vec<Uuid>, Vec<i32>) = posted.into_iter().unzip();
    let statement = "update imports set posted = posted + batch.count
                     from unnest($1::uuid[], $2::int[]) as batch (id, count) where imports.id = batch.id";
    sqlx::query(statement).bind(imports).bind(counts).execute(connection).await?;
    Ok(())
}

fn objection(feed: &Feed, other_side: &Account, movement: &Unposted) -> Option<String> {
    match other_side.id == feed.account_id {
        true => Some(format!("both lines would be in {}", feed.account)),
        false => other_side.objection_to(movement.currency),
    }
}

pub fn announcement<'a>(feed: &'a Feed, movement: &'a Unposted) -> MovementCreated<'a> {
    MovementCreated {
        movement_id: movement.id,
        account_id: feed.account_id,
        institution_id: feed.institution_id.as_deref().unwrap_or_default(),
        amount: movement.amount.abs(),
        currency: movement.currency.code(),
        date: movement.date,
        description: &movement.description,
        counterparty: movement.counterparty.as_deref(),
        r#type: if movement.amount.is_sign_positive() { Side::Credit } else { Side::Debit },
        category: None,
        category_id: None,
        category_source: None,
        raw_fintoc_id: feed.institution_id.as_ref().and(movement.source_id.as_deref()).unwrap_or_default(),
        journal_entry_id: movement.entry_id,
    }
}
