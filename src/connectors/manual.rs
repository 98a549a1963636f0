//! `manual-v1`: entries that arrive already structured, as a JSON array.

use chrono::{DateTime, Months, NaiveDate};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use utoipa::ToSchema;

use super::{Connector, Context, Manifest, Records, Summary};
use crate::{
    declarations::{Fault, check_nesting, decode},
    money::Currency,
    statements::{Movement, Reading, Refusal},
};

pub const ID: &str = "manual-v1";
const MAX_TEXT_CHARS: usize = 1000;
const MAX_SOURCE_ID_BYTES: usize = 255;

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

struct Valid {
    date: NaiveDate,
    post_date: Option<NaiveDate>,
    amount: Decimal,
    input: EntryInput,
}

struct Entries(Vec<(Result<Valid, String>, Box<RawValue>)>);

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
        let text = encoding_rs::UTF_8.decode(source).0;
        let parsed = check_nesting(text.as_bytes())
            .and_then(|()| serde_json::from_str(&text).map_err(|error| error.to_string()));
        let raws: Vec<Box<RawValue>> = parsed.map_err(|cause| Refusal {
            code: "NOT_ENTRIES",
            line: None,
            message: format!("expected a JSON array of entries: {cause}"),
        })?;
        let entries: Vec<_> = raws.into_iter().map(|raw| (validate(&raw, context), raw)).collect();
        let first_error = (1..).zip(&entries).find_map(|(number, (valid, _))| Some((number, valid.as_ref().err()?)));
        match first_error {
            Some((number, cause)) if !context.options.partial => Err(Refusal {
                code: "INVALID_ENTRY",
                line: None,
                message: format!("entry {number}: {cause}. Mend it, or take the others with --partial"),
            }),
            _ => Ok(Box::new(Entries(entries))),
        }
    }
}

fn validate(raw: &RawValue, context: &Context) -> Result<Valid, String> {
    let input: EntryInput =
        decode(&mut serde_json::Deserializer::from_str(raw.get())).map_err(|fault| fault.to_string())?;
    if let Some(other) = input.currency.filter(|&currency| currency != context.currency) {
        return Err(format!("currency: the feed is in {}, not {other}", context.currency));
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
    let date_of = |key: &str, text: &str| date(text, context.today).map_err(|cause| format!("{key}: {cause}"));
    Ok(Valid {
        date: date_of("transactionDate", &input.transaction_date)?,
        post_date: input.post_date.as_deref().map(|text| date_of("postDate", text)).transpose()?,
        amount: amount(&input.amount, context.currency).map_err(|cause| format!("amount: {cause}"))?,
        input,
    })
}

fn date(text: &str, today: NaiveDate) -> Result<NaiveDate, String> {
    let date = text.parse().or_else(|_| DateTime::parse_from_rfc3339(text).map(|moment| moment.date_naive()));
    let date = date.map_err(|_| "write a date that exists, like 2026-03-31".to_owned())?;
    let earliest = DateTime::UNIX_EPOCH.date_naive();
    match (earliest..=today + Months::new(12)).contains(&date) {
        true => Ok(date),
        false => Err(format!("{date} is not between 1970 and a year from now")),
    }
}

/// Read from the JSON text itself, so that a number never passes through a float.
fn amount(raw: &RawValue, currency: Currency) -> Result<Decimal, String> {
    let text = raw.get().trim_matches('"');
    let is_plain = !text.contains(|c: char| !c.is_ascii_digit() && !"+-.".contains(c));
    let amount = Decimal::from_str_exact(text).ok().filter(|_| is_plain).ok_or("write it like -45000 or \"12.50\"")?;
    // In "45.000" the dot may well be meant to group thousands.
    if amount.scale() == 3 && currency.decimals() < 3 {
        return Err(format!(
            "{amount} is ambiguous; write it with no thousands separator, and the decimals of {currency}"
        ));
    }
    if amount.is_zero() {
        return Err("must not be zero".into());
    }
    currency.exact(amount).map_err(|error| error.to_string())
}

fn present(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Records for Entries {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn record(&self, index: usize) -> (u32, Reading<'_>) {
        let reading = match &self.0[index].0 {
            Err(cause) => Reading::Unreadable(cause),
            Ok(Valid { date, post_date, amount, input }) => Reading::Movement(Movement {
                date: Some(*date),
                post_date: *post_date,
                amount: *amount,
                description: input.description.trim(),
                counterparty: present(&input.counterparty),
                reference: present(&input.reference),
                source_id: present(&input.source_id),
                instalment: None,
                balance: None,
                pending: false,
            }),
        };
        (index as u32 + 1, reading)
    }

    fn write_raw(&self, index: usize, json: &mut Vec<u8>) -> serde_json::Result<()> {
        serde_json::to_writer(json, &self.0[index].1)
    }

    fn summary(&self) -> Summary {
        Summary { described: "a JSON array of entries".into(), form: ID.into(), ..Summary::default() }
    }

    fn ids_decide(&self) -> bool {
        true
    }
}
