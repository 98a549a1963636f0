//! The ledger's events.

use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{NewEntry, entries::Side};
use crate::events::{Event, exact_number};

/// An entry was posted to the journal.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntryCreated<'a> {
    journal_entry_id: Uuid,
    entry_number: i64,
    description: &'a str,
    transaction_date: NaiveDate,
    post_date: NaiveDate,
    status: &'static str,
    source_type: Option<&'a str>,
    /// The movement that it books.
    source_ref: Option<Uuid>,
    lines: Vec<CreatedLine<'a>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CreatedLine<'a> {
    line_id: Uuid,
    account_id: Uuid,
    entry_type: Side,
    #[serde(serialize_with = "exact_number")]
    #[schema(value_type = f64)]
    amount: Decimal,
    currency: &'static str,
    description: Option<&'a str>,
    counterparty: Option<&'a str>,
    category_id: Option<Uuid>,
}

impl Event for EntryCreated<'_> {
    const TYPE: &'static str = "ledger.entry.created";
}

/// An entry was voided, and no longer counts in any balance.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntryVoided<'a> {
    pub journal_entry_id: Uuid,
    pub entry_number: i64,
    pub reason: &'a str,
    pub voided_by: Option<&'a str>,
}

impl Event for EntryVoided<'_> {
    const TYPE: &'static str = "ledger.entry.voided";
}

/// Derived, which spares the largest table a column and an index.
pub fn line_id(entry: Uuid, position: i16) -> Uuid {
    Uuid::from_u128(entry.as_u128() ^ (u128::from(position.unsigned_abs()) << 44))
}

impl<'a> EntryCreated<'a> {
    pub(super) fn of(entry: &'a NewEntry<'a>, number: i64, date: NaiveDate) -> Self {
        let lines = entry.lines.numbered().map(|(position, line)| CreatedLine {
            line_id: line_id(entry.id, position),
            account_id: line.account,
            entry_type: if line.amount.is_sign_positive() { Side::Debit } else { Side::Credit },
            amount: line.amount.abs(),
            currency: line.currency.code(),
            description: line.details.as_ref().and_then(|details| details.description.as_deref()),
            counterparty: line
                .details
                .as_ref()
                .and_then(|details| details.counterparty.as_deref())
                .or(entry.counterparty),
            category_id: line.details.as_ref().and_then(|details| details.category_id).or(entry.category_id),
        });
        Self {
            journal_entry_id: entry.id,
            entry_number: number,
            description: entry.description,
            transaction_date: date,
            post_date: entry.post_date,
            status: "posted",
            source_type: Some(entry.source_type),
            source_ref: entry.source_ref,
            lines: lines.collect(),
        }
    }
}
