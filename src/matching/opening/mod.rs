//! What an account held before its first movement: the oldest stated balance, less the movements posted before it.
//!
//! Posting dates tell which those are. A download that is dated by purchase does not, so the amounts are weighed:
//!
//! 1. `stated` lines up the rows whose balances the bank gave, and finds each other download's place among them.
//! 2. `by_dates` lists the openings that the dates allow, each with its odds, from each row's `chances`.
//! 3. `by_ends` counts from each end of the history to where a download ends among the stated rows.
//!
//! The counts only choose among what the dates allow, so a missing period or a surplus row is never taken into the opening.

mod by_dates;
mod by_ends;
mod chances;
mod odds;
mod stated;
#[cfg(test)]
mod tests;

use chrono::{Datelike, NaiveDate};
use odds::Odds;
use rust_decimal::Decimal;
use stated::Stated;
use uuid::Uuid;

use super::{Dates, Row, stretch::Day};

/// An amount that is less likely than this is an estimate.
const SURE: f64 = 0.98;
/// How much less often a download ends in the middle of a day than between two.
const MID_DAY: f64 = 0.1;

/// The movements that one download shows, in its order.
pub struct Download {
    pub dates: Dates,
    /// The balance that it states before its first row.
    pub opening: Option<Decimal>,
    pub first_day: NaiveDate,
    pub rows: Vec<Sighting>,
}

#[derive(Clone, Copy)]
pub struct Sighting {
    pub movement: Uuid,
    /// The posting date if the download states it, and else its date.
    pub date: NaiveDate,
    pub amount: Decimal,
    /// Its reference, if that is a number.
    pub number: Option<u64>,
}

impl Sighting {
    pub fn of(movement: Uuid, row: &Row<'_>) -> Self {
        let date = row.posted.or(row.instalment_due()).unwrap_or(row.date);
        Self { movement, date, amount: row.amount, number: row.reference.and_then(|text| text.parse().ok()) }
    }

    fn day(&self) -> Day {
        self.date.num_days_from_ce()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Opening {
    pub amount: Decimal,
    /// The downloads allow another amount, and this is the likeliest.
    pub is_estimate: bool,
}

/// `None` if no download states a balance.
pub fn of(mut downloads: Vec<Download>) -> Option<Opening> {
    downloads.iter_mut().filter(|it| it.opening.is_none()).for_each(|it| it.rows.sort_by_key(|row| row.date));
    let stated = Stated::of(&downloads)?;
    let support = by_ends::support(&stated);
    let odds = Odds::of(by_dates::openings(&stated).iter().map(|(amount, chance)| (amount, chance * support(amount))));
    let (amount, chance) = odds.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(Opening { amount, is_estimate: chance < SURE })
}
