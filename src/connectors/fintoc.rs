//! `fintoc-v1`: what Fintoc's movement objects mean. Fetching them is `feeds::fintoc`.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, NaiveDate, NaiveTime};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use super::{
    Connector, Context, Manifest, Records,
    listed::{self, Item, Listed, MAX_SOURCE_ID_BYTES, MAX_TEXT_CHARS, OwnedMovement, Row},
};
use crate::{
    declarations::{Fault, Span, decode},
    ledger::accounts::AccountName,
    money::Currency,
    statements::Refusal,
};

pub const ID: &str = "fintoc-v1";
pub const SOURCE_TYPE: &str = "fintoc";
/// A record of our own making, for a movement that Fintoc no longer has.
pub const REMOVED: &str = "removed";
/// Why such a movement is taken back. Fintoc's silence says less than a reversal does.
pub const NO_LONGER_LISTED: &str = "the bank removed it";

pub(super) struct Fintoc {
    pub manifest: Manifest,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    pub sync_from: Option<NaiveDate>,
    pub reread_days: Option<u16>,
    pub stale_after: Option<Span>,
    /// Ledger accounts, by the bank's account number.
    pub accounts: BTreeMap<String, AccountName>,
    #[serde(rename = "base_url")]
    _base_url: Option<IgnoredAny>,
    #[serde(rename = "requests_per_second")]
    _requests_per_second: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Standing {
    id: String,
    status: Option<String>,
}

#[derive(Deserialize)]
struct Remote {
    id: String,
    status: Option<String>,
    /// In minor units.
    amount: i64,
    currency: Currency,
    description: Option<String>,
    comment: Option<String>,
    post_date: String,
    transaction_date: Option<String>,
    /// A cheque that has yet to clear.
    pending: Option<bool>,
    reference_id: Option<Value>,
    sender_account: Option<Party>,
    recipient_account: Option<Party>,
}

#[derive(Deserialize)]
struct Party {
    holder_name: Option<String>,
}

impl Connector for Fintoc {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn source_type(&self) -> &str {
        SOURCE_TYPE
    }

    fn check_config(&self, config: &Value) -> Result<(), Fault> {
        decode::<Settings>(config).map(drop)
    }

    fn needs_currency(&self) -> bool {
        false
    }

    fn base_url(&self) -> Option<&str> {
        Some("https://api.fintoc.com")
    }

    fn read(&self, source: &[u8], context: &Context) -> Result<Box<dyn Records>, Refusal> {
        let no_account =
            || Refusal::new("NOT_UPLOADABLE", "a Fintoc feed takes no files; give them a feed of their own");
        let currency = context.currency.filter(|_| context.is_fetched).ok_or_else(no_account)?;
        let records = (1..).zip(listed::json_array(source)?).filter(|(line, _)| context.wants(*line));
        let row = |(line, raw): (u32, Arc<RawValue>)| Row { line, item: item(&raw, currency, context), raw };
        let rows = records.map(row).collect();
        Ok(Box::new(Listed { rows, described: "Fintoc's movements".into(), form: ID.into(), corrects: true }))
    }
}

pub fn item(raw: &RawValue, currency: Currency, context: &Context) -> Item {
    let read = match listed::decode_record::<Remote>(raw) {
        Ok(remote) => {
            withdrawal(&remote.id, remote.status.as_deref()).map_or_else(|| movement(remote, currency, context), Ok)
        }
        Err(cause) => {
            let standing = listed::decode_record::<Standing>(raw).ok();
            standing.and_then(|Standing { id, status }| withdrawal(&id, status.as_deref())).ok_or(cause)
        }
    };
    read.unwrap_or_else(Item::Unreadable)
}

fn withdrawal(id: &str, status: Option<&str>) -> Option<Item> {
    let why = match status? {
        "reversed" => "the bank reversed it",
        "duplicated" => "Fintoc marked it as a copy of another",
        REMOVED => NO_LONGER_LISTED,
        _ => return None,
    };
    Some(Item::Withdrawal { source_id: id.replace('\0', ""), why })
}

fn movement(remote: Remote, currency: Currency, context: &Context) -> Result<Item, String> {
    let pending = match remote.status.as_deref() {
        None | Some("confirmed") => remote.pending == Some(true),
        Some("processing" | "pending") => true,
        Some(other) => {
            return Err(format!("status: `{}` is not one that we know, so the movement is held", cleaned(other)));
        }
    };
    if remote.currency != currency {
        return Err(format!("currency: the account is in {currency}, not {}", remote.currency));
    }
    if !(1..=MAX_SOURCE_ID_BYTES).contains(&remote.id.trim().len()) || remote.id.contains('\0') {
        return Err(format!("id: must have from 1 to {MAX_SOURCE_ID_BYTES} bytes"));
    }
    if remote.amount == 0 {
        return Ok(Item::Withdrawal { source_id: remote.id, why: "its amount is zero" });
    }
    // A posting date is a day in the form of a timestamp: in Santiago's time it would be the day before.
    let date = |key, text: &str| listed::date(key, text.get(..10).unwrap_or(text), context.today);
    let post_date = date("post_date", &remote.post_date)?;
    let texts = [remote.description, remote.comment].into_iter().flatten().filter(|text| !text.trim().is_empty());
    let party = if remote.amount > 0 { remote.sender_account } else { remote.recipient_account };
    let reference = remote.reference_id.map(|id| id.as_str().map_or_else(|| id.to_string(), cleaned));
    Ok(Item::Movement(OwnedMovement {
        date: remote
            .transaction_date
            .map_or(Ok(post_date), |text| date("transaction_date", &text).map(|day| in_zone(&text, day, context)))?,
        post_date: Some(post_date),
        amount: currency.minor_units(remote.amount).map_err(|error| format!("amount: {error}"))?,
        description: cleaned(&texts.collect::<Vec<_>>().join(" - ")),
        counterparty: party.and_then(|party| party.holder_name).as_deref().map(cleaned),
        reference,
        source_id: Some(remote.id),
        pending,
    }))
}

/// A transaction's date is an instant, unless it is the bare midnight that stands for a day.
fn in_zone(text: &str, written: NaiveDate, context: &Context) -> NaiveDate {
    let instant = DateTime::parse_from_rfc3339(text).ok().filter(|instant| instant.time() != NaiveTime::MIN);
    instant.map_or(written, |instant| instant.with_timezone(&context.zone.0).date_naive())
}

/// Nobody can mend the bank's text, so it is made to fit.
fn cleaned(text: &str) -> String {
    match text.len() <= MAX_TEXT_CHARS && !text.contains('\0') {
        true => text.to_owned(),
        false => text.chars().filter(|&c| c != '\0').take(MAX_TEXT_CHARS).collect(),
    }
}
