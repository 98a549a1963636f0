//! What a feed or a bank profile declares about its files.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    refusal::{Refusal, quote, quote_all},
    words,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AccountKind {
    #[default]
    Account,
    Card,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    /// Only matters for two-digit years: `26/03/01`.
    YearFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    #[serde(alias = ".")]
    Dot,
    #[serde(alias = ",")]
    Comma,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conventions {
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
}

/// How a single amount column writes money out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    MoneyOutNegative,
    MoneyOutPositive,
}

/// What a value of the `direction` column means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    In,
    Out,
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Posted,
    Pending,
    /// The money never moved.
    Skip,
}

/// What a row is that might be a balance or a total.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowKind {
    Movement,
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

impl TryFrom<String> for Encoding {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self);
        known.ok_or_else(|| format!("{} is not an encoding; write one such as utf-8 or windows-1252", quote(&label)))
    }
}

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Date,
    PostDate,
    Amount,
    Debit,
    Credit,
    Direction,
    Balance,
    Description,
    Counterparty,
    Reference,
    SourceId,
    Instalment,
    InstalmentsLeft,
    /// This period's charge, where `Amount` is the whole purchase.
    InstalmentAmount,
    Status,
    Currency,
    Account,
    /// Charged on top of the amount.
    Fee,
}

impl Role {
    pub(super) const COUNT: usize = Self::Fee as usize + 1;
    pub const ALL: [Self; Self::COUNT] = [
        Self::Date,
        Self::PostDate,
        Self::Amount,
        Self::Debit,
        Self::Credit,
        Self::Direction,
        Self::Balance,
        Self::Description,
        Self::Counterparty,
        Self::Reference,
        Self::SourceId,
        Self::Instalment,
        Self::InstalmentsLeft,
        Self::InstalmentAmount,
        Self::Status,
        Self::Currency,
        Self::Account,
        Self::Fee,
    ];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a column's name, or its number from 1 (0 for none)")]
pub enum Column {
    /// Counted from 1. Zero says that the file has no such column.
    Number(u16),
    Name(String),
}

/// A feed's `config`. Whatever is left out is inferred from the file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// Applies this profile whether or not the file is recognized as its own.
    pub profile: Option<String>,
    pub encoding: Option<Encoding>,
    pub sheet: Option<String>,
    pub columns: BTreeMap<Role, Column>,
    /// First and last character of each field, from 1. Negative positions count from the end of the line.
    pub fixed_width: BTreeMap<Role, (i16, i16)>,
    pub date_order: Option<DateOrder>,
    /// For dates with no year, in a file that states no period.
    pub year: Option<u16>,
    /// Whether an empty date means the date of the row above.
    pub dates_carry_down: Option<bool>,
    pub decimal_mark: Option<DecimalMark>,
    pub sign: Option<Sign>,
    pub directions: BTreeMap<String, Direction>,
    /// Rows whose description starts with one of these are money in, whatever their sign.
    pub money_in: Vec<String>,
    /// Rows whose description ends with this are pending.
    pub pending_suffix: Option<String>,
    /// By how their descriptions begin.
    pub rows: BTreeMap<String, RowKind>,
    /// What each value of the status column means.
    pub statuses: BTreeMap<String, Status>,
    /// Picks one account in a file that holds several.
    pub account_number: Option<String>,
}

/// What a person has said of one layout. It holds only for files of that [`shape`](super::Sample::shape).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mapping {
    pub shape: String,
    /// The [`digest`](super::Sample::digest) of the file that its `year` was given for.
    #[serde(default, rename = "yearOf", skip_serializing_if = "Option::is_none")]
    pub year_of: Option<String>,
    /// The keys of [`Settings`].
    #[serde(flatten)]
    pub config: Map<String, Value>,
}

impl Mapping {
    /// The feed's config, with each key that this gives in place of its own.
    pub fn over(&self, config: &Value) -> Value {
        let given = self.config.iter().filter(|(_, value)| !value.is_null());
        config.as_object().into_iter().flatten().chain(given).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

/// The settings for one bank's export, and how to tell that export by its content.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub recognize: Recognize,
    pub config: Settings,
}

/// A profile that states nothing here applies only to feeds that name it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Recognize {
    /// Column names that one row must all have, in any case, accents or order.
    pub header: Vec<String>,
    /// The shape of the start of a fixed-width line: `9` is a digit, `A` a letter and `?` anything.
    pub line_starts: String,
    pub line_ends: String,
}

impl Settings {
    pub(super) fn named_profile<'a>(&self, profiles: &'a [Profile]) -> Result<Option<&'a Profile>, Refusal> {
        let Some(name) = &self.profile else { return Ok(None) };
        profiles.iter().find(|profile| profile.name == *name).map(Some).ok_or_else(|| {
            let known = quote_all(profiles.iter().map(|profile| profile.name.as_str()));
            Refusal::new("UNKNOWN_PROFILE", format!("there is no profile {}; `profile` is one of {known}", quote(name)))
        })
    }

    pub(super) fn kind_of_row(&self, description: &str) -> Option<RowKind> {
        let is_named = |start: &String| words::begins_with(&words::fold(description), &words::fold(start));
        self.rows.iter().rfind(|(start, _)| is_named(start)).map(|(_, kind)| *kind)
    }

    /// These settings, with the profile's wherever they are silent.
    pub(super) fn over(&self, profile: Option<&Profile>) -> Self {
        let own = self.clone();
        let Some(base) = profile.map(|profile| profile.config.clone()) else { return own };
        Self {
            profile: own.profile,
            encoding: own.encoding.or(base.encoding),
            sheet: own.sheet.or(base.sheet),
            columns: base.columns.into_iter().chain(own.columns).collect(),
            fixed_width: base.fixed_width.into_iter().chain(own.fixed_width).collect(),
            date_order: own.date_order.or(base.date_order),
            year: own.year.or(base.year),
            dates_carry_down: own.dates_carry_down.or(base.dates_carry_down),
            decimal_mark: own.decimal_mark.or(base.decimal_mark),
            sign: own.sign.or(base.sign),
            directions: base.directions.into_iter().chain(own.directions).collect(),
            money_in: [base.money_in, own.money_in].concat(),
            pending_suffix: own.pending_suffix.or(base.pending_suffix),
            rows: base.rows.into_iter().chain(own.rows).collect(),
            statuses: base.statuses.into_iter().chain(own.statuses).collect(),
            account_number: own.account_number.or(base.account_number),
        }
    }
}
