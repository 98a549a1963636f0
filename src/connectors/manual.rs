//! `manual-v1`: entries that arrive already structured, as a JSON array.

use std::sync::Arc;

use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use utoipa::ToSchema;

use super::{
    Connector, Context, Manifest, Records,
    listed::{self, Item, Listed, MAX_SOURCE_ID_BYTES, MAX_TEXT_CHARS, OwnedMovement, Row},
};
use crate::{declarations::Fault, money::Currency, statements::Refusal};

pub const ID: &str = "manual-v1";

pub(super) struct Manual {
    pub manifest: Manifest,
}

/// The protocol's `RawEntryInput`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EntryInput {
    /// ISO 8601. Of a timestamp, the date as written.
    #[schema(format = Date)]
    transaction_date: String,
    #[schema(format = Date)]
    post_date: Option<String>,
    /// A decimal string or a number, in major units. Money out is negative.
    #[schema(value_type = Value, example = "-45000")]
    amount: Box<RawValue>,
    /// Must be the feed's, which is the default.
    #[schema(value_type = Option<String>)]
    currency: Option<Currency>,
    description: String,
    counterparty: Option<String>,
    reference: Option<String>,
    /// Your id for the movement. It tells equal entries apart, and makes a repeat harmless.
    source_id: Option<String>,
    /// Kept with the row, and not read.
    #[serde(rename = "rawData")]
    #[schema(value_type = Option<Value>)]
    _raw_data: Option<serde::de::IgnoredAny>,
}

impl Connector for Manual {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn source_type(&self) -> &str {
        "manual"
    }

    fn check_config(&self, config: &Value) -> Result<(), Fault> {
        let first_key = config.as_object().and_then(|config| config.keys().next());
        first_key.map_or(Ok(()), |key| Err(Fault::at(key, format!("{ID} has no settings"))))
    }

    fn read(&self, source: &[u8], context: &Context) -> Result<Box<dyn Records>, Refusal> {
        let currency = context.currency()?;
        let row = |(line, raw): (u32, Arc<RawValue>)| {
            let item = match validate(&raw, None, currency, context.today) {
                Ok(movement) => Item::Movement(movement),
                Err(cause) if context.options.partial => Item::Unreadable(cause),
                Err(cause) => {
                    return Err(Refusal::new(
                        "INVALID_ENTRY",
                        format!("entry {line}: {cause}. Mend it, or take the others with --partial"),
                    ));
                }
            };
            Ok(Row { line, raw, item })
        };
        let rows = (1..).zip(listed::json_array(source)?).map(row).collect::<Result<_, _>>()?;
        Ok(Box::new(Listed { rows, described: "a JSON array of entries".into(), form: ID.into(), corrects: false }))
    }
}

/// `id` stands in for a missing `sourceId`.
pub(super) fn validate(
    raw: &RawValue,
    id: Option<String>,
    currency: Currency,
    today: NaiveDate,
) -> Result<OwnedMovement, String> {
    let mut input: EntryInput = listed::decode_record(raw)?;
    input.source_id = input.source_id.or(id);
    if let Some(other) = input.currency.filter(|&other| other != currency) {
        return Err(format!("currency: the feed is in {currency}, not {other}"));
    }
    if input.description.trim().is_empty() {
        return Err("description: must not be empty".into());
    }
    let texts =
        [Some(&input.description), input.counterparty.as_ref(), input.reference.as_ref(), input.source_id.as_ref()];
    if texts.into_iter().flatten().any(|text| text.contains('\0') || text.chars().count() > MAX_TEXT_CHARS) {
        return Err(format!("a text has at most {MAX_TEXT_CHARS} characters, and none of them is NUL"));
    }
    if input.source_id.as_ref().is_some_and(|id| id.len() > MAX_SOURCE_ID_BYTES) {
        return Err(format!("sourceId: has at most {MAX_SOURCE_ID_BYTES} bytes"));
    }
    Ok(OwnedMovement {
        date: listed::date("transactionDate", &input.transaction_date, today)?,
        post_date: input.post_date.as_deref().map(|text| listed::date("postDate", text, today)).transpose()?,
        amount: currency
            .parse_plain(input.amount.get().trim_matches('"'))
            .map_err(|cause| format!("amount: {cause}"))?,
        description: input.description,
        counterparty: input.counterparty,
        reference: input.reference,
        source_id: input.source_id,
        pending: false,
    })
}
