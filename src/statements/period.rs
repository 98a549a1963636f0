//! The days that a statement says it covers, and the balance that it ends on.

use chrono::{Days, NaiveDate};
use rust_decimal::Decimal;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    StatedBalance,
    statement::{Entry, Fate},
};

/// Banks list rows a few days past the end of the period.
pub(super) const MAX_DAYS_AFTER_PERIOD: Days = Days::new(10);
/// A purchase is listed in the period in which it was posted.
const MAX_DAYS_BEFORE_PERIOD: Days = Days::new(31);
/// What is done on the eve of a long weekend is dated with the next working day.
const MAX_DAYS_AFTER_ISSUE: Days = Days::new(4);

/// Both days are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = StatementPeriod)]
pub struct Period {
    pub start: NaiveDate,
    pub end: NaiveDate,
}

impl Period {
    pub fn contains(self, day: NaiveDate) -> bool {
        (self.start..=self.end).contains(&day)
    }

    /// Whether these may be its rows: at least half are inside, and none is far outside.
    pub(super) fn fits(self, entries: &[Entry]) -> bool {
        let near = Self { start: self.start - MAX_DAYS_BEFORE_PERIOD, end: self.end + MAX_DAYS_AFTER_PERIOD };
        self.start <= self.end
            && days(entries).all(|day| near.contains(day))
            && 2 * days(entries).filter(|day| self.contains(*day)).count() >= days(entries).count()
    }

    pub(super) fn holds_all(self, entries: &[Entry]) -> bool {
        days(entries).all(|day| self.contains(day))
    }

    /// The part that had passed when the file was made: a month may be downloaded half-way.
    pub(super) fn elapsed(
        self,
        entries: &[Entry],
        issued: impl IntoIterator<Item = NaiveDate>,
        today: NaiveDate,
    ) -> Option<Self> {
        // A date well before the last row is not that of this file.
        let earliest = days(entries).max().map_or(self.start, |last| self.start.max(last - MAX_DAYS_AFTER_ISSUE));
        let end = issued.into_iter().filter(|day| *day >= earliest).fold(self.end.min(today), NaiveDate::min);
        (self.start <= end).then_some(Self { end, ..self })
    }
}

/// An instalment may carry the date of its purchase, months before.
fn days(entries: &[Entry]) -> impl Iterator<Item = NaiveDate> {
    entries.iter().filter(|entry| entry.fate == Fate::Posted && entry.instalment.0 == 0).filter_map(Entry::posting_day)
}

/// The balance after every row. Rows that are not in the order of their days close no day, and yet add up to it.
pub(super) fn closing(
    entries: &[Entry],
    proven_opening: Option<StatedBalance>,
    balances: &[StatedBalance],
) -> Option<StatedBalance> {
    let posted = || entries.iter().filter(|entry| entry.fate == Fate::Posted);
    let last_day = posted().filter_map(Entry::posting_day).max();
    balances.last().copied().filter(|last| Some(last.date) >= last_day).or_else(|| {
        let amount = proven_opening?.amount + posted().map(|entry| entry.amount).sum::<Decimal>();
        Some(StatedBalance { date: last_day?, amount })
    })
}
