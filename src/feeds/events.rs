//! The events of feeds.

use chrono::{DateTime, NaiveDate, Utc};
use rust_decimal::Decimal;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    connectors::{MOVEMENT_TYPE, WITHDRAWAL_TYPE},
    events::{Event, exact_number},
    ledger::entries::Side,
};

/// A movement was booked. Each is announced once.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MovementCreated<'a> {
    pub movement_id: Uuid,
    pub account_id: Uuid,
    /// Empty if unknown.
    pub institution_id: &'a str,
    /// Always positive.
    #[serde(serialize_with = "exact_number")]
    #[schema(value_type = f64)]
    pub amount: Decimal,
    pub currency: &'static str,
    pub date: NaiveDate,
    pub description: &'a str,
    pub counterparty: Option<&'a str>,
    /// `credit` is money in.
    pub r#type: Side,
    pub category: Option<&'a str>,
    pub category_id: Option<Uuid>,
    pub category_source: Option<&'a str>,
    /// Empty unless it came from Fintoc.
    pub raw_fintoc_id: &'a str,
    pub journal_entry_id: Uuid,
}

impl Event for MovementCreated<'_> {
    const TYPE: &'static str = MOVEMENT_TYPE;
}

/// A movement was corrected, or is back after being voided. This is all of it, as it is now.
#[derive(Serialize, ToSchema)]
pub struct MovementUpdated<'a> {
    #[serde(flatten)]
    #[schema(inline)]
    pub now: MovementCreated<'a>,
}

impl Event for MovementUpdated<'_> {
    const TYPE: &'static str = "bank.movement.updated";
}

/// A movement was taken out of the books.
#[derive(Serialize, ToSchema)]
pub struct MovementVoided<'a> {
    #[serde(flatten)]
    #[schema(inline)]
    pub was: MovementCreated<'a>,
    pub reason: &'a str,
}

impl Event for MovementVoided<'_> {
    const TYPE: &'static str = WITHDRAWAL_TYPE;
}

/// A feed cannot be pulled, or has rows that failed, until a person acts.
#[derive(Serialize, ToSchema)]
pub struct NeedsAttention<'a> {
    pub feed: &'a str,
    pub code: &'a str,
    /// What to do.
    pub message: &'a str,
}

impl Event for NeedsAttention<'_> {
    const TYPE: &'static str = "feed.needs_attention";
}

/// Fintoc answers, but has stopped refreshing an account from the bank.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stale<'a> {
    pub feed: &'a str,
    pub account_id: Uuid,
    pub account: &'a str,
    pub refreshed_at: DateTime<Utc>,
}

impl Event for Stale<'_> {
    const TYPE: &'static str = "feed.stale";
}

/// A file could not be read with certainty, and none of it went in.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportRefused<'a> {
    pub import_id: Uuid,
    pub feed: &'a str,
    /// The file's name.
    pub name: &'a str,
    pub code: &'a str,
    pub line: Option<u32>,
    pub message: &'a str,
}

impl Event for ImportRefused<'_> {
    const TYPE: &'static str = "import.refused";
}
