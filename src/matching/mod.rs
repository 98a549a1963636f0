//! Which rows of a source are movements that the account already has. Nothing here does I/O or reads the clock.
//!
//! A download is a **stretch** of the account's history: every row that was posted between two moments. So the question
//! is where two stretches overlap, and how many rows of each amount lie there.
//!
//! 1. `evidence` compares the arriving stretch with each known one. The same id, reference or balance proves that two
//!    rows are one, and another stated date or reference that they are two. Distinctive rows that both have are
//!    witnesses of an overlap. A habit, such as a daily fare, is witness to nothing.
//! 2. A layout's date may be that of the purchase or of the posting. `datings` lists the readings that the witnesses allow.
//! 3. Under each reading, `explanation` finds the rows that are surely known and those that may be. Stretches that are
//!    dated alike are compared day by day (`same_dates`). Otherwise one has a run of the other's rows, and equal amounts
//!    are paired as a group (`lagged`). What stands in no stretch is matched row by row (`loose`).
//! 4. What every reading agrees on is decided. The rest is a question for a person.
//!
//! `opening` counts back from a stated balance, and `audit` holds stored books against a `replay` of their sources.

pub mod audit;
mod claims;
mod datings;
mod evidence;
mod explanation;
#[cfg(test)]
mod histories;
mod lagged;
mod loose;
pub mod opening;
pub mod replay;
mod rows;
mod same_dates;
mod stretch;
pub mod wording;

use std::collections::HashSet;

use evidence::Evidence;
pub use rows::{Account, Arrival, Dates, Known, Layout, Likeness, Match, Outcome, Row, Settled, Source, State};
use rust_decimal::Decimal;
use stretch::Stretch;

/// The longest from a purchase to its posting.
pub const MAX_LAG_DAYS: i32 = 21;
/// The longest from an entry by hand, such as that of a cheque, to the bank's row.
pub const MAX_WAIT_DAYS: i32 = 31;
/// A long weekend.
pub const NEAR_DAYS: i32 = 4;
/// Bounds the work where thousands of rows share an amount and a day.
const MAX_COMPARISONS: usize = 64;

/// All that holds under any reading of the dates.
struct Scene<'s, 'a> {
    arrival: &'a Arrival<'a>,
    account: &'a Account<'a>,
    own: &'s Stretch<'a>,
    /// Of `own` and each known stretch.
    evidence: Vec<Evidence<'s, 'a>>,
    habits: HashSet<Decimal>,
    lags: lagged::KnownLags<'a>,
}

pub fn decide(arrival: &Arrival<'_>, account: &Account<'_>) -> Outcome {
    if account.rows.iter().all(|known| Some(known.source) == arrival.continues) {
        return Outcome { matches: vec![None; arrival.rows.len()], settled: Vec::new() };
    }
    let (own, others) = (Stretch::of_arrival(arrival, account), Stretch::of_account(arrival, account));
    let habits = evidence::habits(others.iter().chain([&own]));
    let evidence: Vec<_> =
        others.iter().filter(|_| !own.lines.is_empty()).map(|other| Evidence::of(&own, other, &habits)).collect();
    let lags = lagged::KnownLags::of(&others, &evidence, &habits);
    let scene = Scene { arrival, account, own: &own, evidence, habits, lags };
    let outcomes = datings::plausible(&scene).iter().map(|dating| explanation::explain(&scene, dating)).collect();
    let mut outcome = datings::agreed(outcomes, arrival.rows);
    for found in outcome.matches.iter_mut().flatten() {
        if account.rows[found.known].state == State::Withdrawn && found.why != Likeness::Repeated {
            found.why = Likeness::Withdrawn;
        }
    }
    outcome
}
