//! A gap, and its words.

use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::Serialize;
use sqlx::FromRow;
use utoipa::ToSchema;
use uuid::Uuid;

use super::coverage::Between;
use crate::{db::text_enum, money::Currency, statements::Period};

const MAX_NAMED_ROWS: usize = 5;

text_enum!(GapCause {
    /// No statement covers some days.
    MissingPeriod = "missing_period",
    /// Rows wait for a person to say whether the account has them.
    InReview = "in_review",
    /// The books have what the statement of those days does not show.
    Surplus = "surplus",
    /// The bank shows rows that the books lack.
    Unbooked = "unbooked",
    /// The bank has the same movements on other days, so the difference passes.
    OtherDay = "other_day",
    /// A person's entries open the account with another balance than its first statement does.
    Opening = "opening",
    Unexplained = "unexplained",
});

text_enum!(RowKind {
    /// A movement that is in the books.
    Posted = "posted",
    /// A journal entry that a person wrote.
    OwnEntry = "own_entry",
    InReview = "in_review",
    /// A person voided its entry.
    Dismissed = "dismissed",
    /// It failed to post, or has yet to.
    Unposted = "unposted",
});

/// A stretch in which the books and the bank part for one cause, or of which no statement tells.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Gap {
    /// The stated balance before it, or the end of a stated period. Null if the very first balance disagrees.
    pub after: Option<NaiveDate>,
    pub by: NaiveDate,
    /// What this cause keeps the books from the bank's balance by. Null where no balance tells.
    pub missing: Option<Decimal>,
    #[schema(value_type = Option<String>)]
    pub currency: Option<Currency>,
    pub cause: GapCause,
    /// The days that are missing.
    pub period: Option<Period>,
    /// How many rows are the cause.
    pub count: usize,
    /// The first five of them, unless they could not be read.
    pub rows: Vec<GapRow>,
    /// With the cause and the way out.
    pub message: String,
}

#[derive(Clone, Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GapRow {
    pub kind: RowKind,
    /// Its posting day, if that is known.
    pub date: NaiveDate,
    pub amount: Decimal,
    pub description: String,
    pub entry_id: Option<Uuid>,
    pub entry_number: Option<i64>,
}

impl Gap {
    pub(super) fn new(Between { after, by }: Between, cause: GapCause, missing: Option<Decimal>) -> Self {
        let (rows, message) = Default::default();
        Self { after, by, missing, currency: None, cause, period: None, count: 0, rows, message }
    }

    pub(super) fn naming<'a>(mut self, rows: impl IntoIterator<Item = &'a GapRow>) -> Self {
        for row in rows {
            self.count += 1;
            self.rows.extend((self.count <= MAX_NAMED_ROWS).then(|| row.clone()));
        }
        self
    }

    pub(super) fn between(&self) -> Between {
        Between { after: self.after, by: self.by }
    }

    pub(super) fn put_in_words(&mut self, account: &str, currency: Currency) {
        self.currency = Some(currency);
        self.missing = self.missing.map(|missing| currency.padded(missing));
        let by = self.by;
        let when = self.after.map_or_else(|| format!("on {by}"), |after| format!("between {after} and {by}"));
        let what = match self.missing {
            Some(missing) if missing.is_zero() => format!("has a gap {when}, though its balances join"),
            Some(missing) => format!("parts from the bank's balance {when}, by {missing} {currency}"),
            None => format!("has a gap {when}"),
        };
        self.message = format!("{account} {what}: {}", self.why(currency));
    }

    fn why(&self, currency: Currency) -> String {
        let (count, named) = (self.count, self.named_rows(currency));
        let has = |kind| self.rows.iter().any(|row| row.kind == kind);
        let rows = if count == 1 { "1 row".into() } else { format!("{count} rows") };
        match (self.cause, self.period) {
            (GapCause::MissingPeriod, Some(Period { start, end })) => {
                let days = if start == end { start.to_string() } else { format!("{start} to {end}") };
                format!("a period is missing. Import the statement that covers {days}.")
            }
            (GapCause::InReview, _) => {
                let wait = if count == 1 { "waits" } else { "wait" };
                format!("{rows} {wait} in review. Answer what `habilitalo review list` shows.")
            }
            (GapCause::Surplus, _) => {
                format!(
                    "the books have a surplus of {rows} that the statement does not show: {named}. If the bank posted \
                     it later, import the next statement. If it is wrong or doubled, void it with `habilitalo ledger void`."
                )
            }
            (GapCause::Unbooked, _) if self.rows.is_empty() => format!(
                "the statement has {rows} that could not be read. Mend the feed's settings and run \
                 `habilitalo feeds reprocess`, or import a sound copy."
            ),
            (GapCause::Unbooked, _) => {
                let ways = [
                    (RowKind::Dismissed, " An entry that was voided by mistake must be entered again by hand."),
                    (RowKind::Unposted, " `habilitalo feeds reprocess` posts what failed, once the feed is mended."),
                ];
                let ways: String = ways.into_iter().filter(|(kind, _)| has(*kind)).map(|(_, way)| way).collect();
                format!("the bank shows {rows} that the books lack: {named}.{ways}")
            }
            (GapCause::Opening, _) => format!(
                "the first statement opens with another balance than these entries give: {named}. \
                 Void what is wrong, or import the statements since then."
            ),
            (GapCause::OtherDay, _) => "the bank posted some movements on another day. Nothing needs doing.".into(),
            _ => "no row accounts for it. Answer any open reviews, and then import one statement with balances that spans those days.".into(),
        }
    }

    fn named_rows(&self, currency: Currency) -> String {
        let name = |GapRow { kind, date, amount, description, entry_number, .. }: &GapRow| {
            let entry = match (kind, entry_number) {
                (RowKind::OwnEntry, Some(number)) => format!("entry {number}, written by hand"),
                (RowKind::Dismissed, Some(number)) => format!("entry {number}, voided"),
                (_, Some(number)) => format!("entry {number}"),
                (_, None) => "not posted".into(),
            };
            format!("{date}, {amount} {currency}, {description:?} ({entry})")
        };
        let more = (self.count > self.rows.len()).then(|| format!("and {} more", self.count - self.rows.len()));
        self.rows.iter().map(name).chain(more).collect::<Vec<_>>().join("; ")
    }
}
