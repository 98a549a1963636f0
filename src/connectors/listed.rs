//! The rows of a source that is a list of records: manual entries, an API's answer, a webhook's body.

use std::sync::Arc;

use chrono::{DateTime, Months, NaiveDate};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Aside, Records, Summary};
use crate::{
    declarations::check_nesting,
    statements::{Movement, Reading, Refusal},
};

pub(super) const MAX_TEXT_CHARS: usize = 1000;
pub(super) const MAX_SOURCE_ID_BYTES: usize = 255;

pub struct OwnedMovement {
    pub date: NaiveDate,
    pub post_date: Option<NaiveDate>,
    pub amount: Decimal,
    pub description: String,
    pub counterparty: Option<String>,
    pub reference: Option<String>,
    pub source_id: Option<String>,
    pub pending: bool,
}

pub enum Item {
    Movement(OwnedMovement),
    Withdrawal { source_id: String, why: &'static str },
    Event { r#type: String, key: [u8; 32], digest: i64, payload: Box<RawValue> },
    Skipped(&'static str),
    Unreadable(String),
}

pub(super) struct Row {
    /// The record's place in its source, from 1. A record may give several rows.
    pub line: u32,
    pub raw: Arc<RawValue>,
    pub item: Item,
}

pub(super) struct Listed {
    pub rows: Vec<Row>,
    pub described: String,
    pub form: String,
    pub corrects: bool,
}

impl OwnedMovement {
    pub fn borrowed(&self) -> Movement<'_> {
        Movement {
            date: Some(self.date),
            post_date: self.post_date,
            amount: self.amount,
            description: self.description.trim(),
            counterparty: present(&self.counterparty),
            reference: present(&self.reference),
            source_id: present(&self.source_id),
            instalment: None,
            balance: None,
            pending: self.pending,
        }
    }
}

fn present(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

pub(super) fn json_array(source: &[u8]) -> Result<Vec<Arc<RawValue>>, Refusal> {
    let text = encoding_rs::UTF_8.decode(source).0;
    let parse = |()| serde_json::from_str::<Vec<Box<RawValue>>>(&text).map_err(|error| error.to_string());
    let raws = check_nesting(text.as_bytes()).and_then(parse);
    let raws =
        raws.map_err(|cause| Refusal::new("NOT_ENTRIES", format!("expected a JSON array of entries: {cause}")))?;
    Ok(raws.into_iter().map(Arc::from).collect())
}

/// The quick way first: only a record that fails is read again for the path to its fault.
pub(super) fn decode_record<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Result<T, String> {
    let with_path = |_| crate::declarations::decode(&mut serde_json::Deserializer::from_str(raw.get()));
    serde_json::from_str(raw.get()).or_else(with_path).map_err(|fault| fault.to_string())
}

/// Of a timestamp, the date as written.
pub(super) fn date(key: &str, text: &str, today: NaiveDate) -> Result<NaiveDate, String> {
    let date = text.parse().or_else(|_| DateTime::parse_from_rfc3339(text).map(|moment| moment.date_naive()));
    let date = date.map_err(|_| format!("{key}: write a date that exists, like 2026-03-31"))?;
    match (DateTime::UNIX_EPOCH.date_naive()..=today + Months::new(12)).contains(&date) {
        true => Ok(date),
        false => Err(format!("{key}: {date} is not between 1970 and a year from now")),
    }
}

impl Records for Listed {
    fn count(&self) -> usize {
        self.rows.len()
    }

    fn record(&self, index: usize) -> (u32, Reading<'_>) {
        let reading = match &self.rows[index].item {
            Item::Movement(movement) => Reading::Movement(movement.borrowed()),
            Item::Withdrawal { why, .. } | Item::Skipped(why) => Reading::Skipped(why),
            Item::Event { r#type, .. } => Reading::Skipped(r#type),
            Item::Unreadable(cause) => Reading::Unreadable(cause),
        };
        (self.rows[index].line, reading)
    }

    fn aside(&self, index: usize) -> Option<Aside<'_>> {
        match &self.rows[index].item {
            Item::Withdrawal { source_id, why } => Some(Aside::Withdrawal { source_id, why }),
            Item::Event { r#type, key, digest, payload } => {
                Some(Aside::Event { r#type, key, digest: *digest, payload })
            }
            _ => None,
        }
    }

    fn write_raw(&self, index: usize, json: &mut Vec<u8>) -> serde_json::Result<()> {
        serde_json::to_writer(json, &*self.rows[index].raw)
    }

    fn summary(&self) -> Summary {
        Summary { described: self.described.clone(), form: self.form.clone(), ..Summary::default() }
    }

    fn ids_decide(&self) -> bool {
        true
    }

    fn corrects(&self) -> bool {
        self.corrects
    }
}
