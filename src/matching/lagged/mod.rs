//! A stretch that is dated by purchase, beside one that is in the order of posting.
//!
//! A download holds the rows that were posted between two moments, so the bought stretch has an unbroken run of the
//! posted rows. `run` finds it, `in_order` pairs equal rows, `edges` says which of them are in doubt, and `taking`
//! gives the rows their movements.

mod edges;
mod in_order;
mod lags;
mod run;
mod taking;

use std::ops::{Range, RangeInclusive};

use in_order::Wanted;
pub use lags::KnownLags;
use lags::Lags;
use rust_decimal::Decimal;
pub use taking::Runs;

use super::{
    MAX_LAG_DAYS,
    evidence::{Evidence, Pair},
    stretch::{Day, Line},
};

/// A lag that would have gone unseen less often than once in so many times is taken not to occur.
const ODDS_FOR_HABITS: f64 = 300.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Presence {
    Inside,
    Perhaps,
    Outside,
}

pub struct Cover<'s, 'a> {
    /// `one` is the posted stretch, and `other` the bought one.
    evidence: Evidence<'s, 'a>,
    /// For each posted line, whether the bought stretch has it.
    posted: Vec<Presence>,
    /// For each bought line, whether the posted stretch must have it.
    is_enclosed: Vec<bool>,
    /// For each line, whether a proof has paired it.
    is_posted_proven: Vec<bool>,
    is_bought_proven: Vec<bool>,
    /// The bought stretch begins after the posted one does.
    begins_inside: bool,
    /// From the first landmark's posting day to the last one's.
    shared_days: Range<Day>,
    /// The longest that a purchase is taken to wait for its posting.
    lag: Day,
    /// The longest that a distinctive one was seen to wait.
    lag_seen: Day,
    /// The posted lines state the very date that the bought ones have.
    has_both_dates: bool,
}

impl<'s, 'a> Cover<'s, 'a> {
    pub fn of(evidence: Evidence<'s, 'a>, lags: &KnownLags<'a>) -> Self {
        let is_as_stated = |pair: Pair| {
            let (posted, bought) = evidence.lines(pair);
            posted.bought().unwrap_or(posted.day) == bought.day
        };
        let lags = lags.between(evidence.one.layout, evidence.other.layout);
        let (is_posted_proven, is_bought_proven) = evidence.proven_lines();
        let mut cover = Self {
            has_both_dates: evidence.one.lines.iter().any(|line| line.bought().is_some())
                && evidence.landmarks().all(is_as_stated),
            is_posted_proven,
            is_bought_proven,
            evidence,
            posted: Vec::new(),
            is_enclosed: Vec::new(),
            begins_inside: false,
            shared_days: 0..0,
            lag: MAX_LAG_DAYS,
            lag_seen: 0,
        };
        run::Search::of(&cover, lags).fill_in(&mut cover);
        cover
    }

    /// The days on which a posted row was likely bought.
    fn likely_days(&self, posted: &Line<'_>) -> RangeInclusive<Day> {
        self.days_within(posted, self.lag)
    }

    fn possible_days(&self, posted: &Line<'_>) -> RangeInclusive<Day> {
        self.days_within(posted, MAX_LAG_DAYS)
    }

    fn days_within(&self, posted: &Line<'_>, lag: Day) -> RangeInclusive<Day> {
        let stated = posted.bought().unwrap_or(posted.day);
        if self.has_both_dates { stated..=stated } else { posted.day - lag..=posted.day }
    }

    /// The posted rows that the bought stretch has or may have, but for those that are proven.
    fn wanted(&self) -> impl Iterator<Item = Wanted<'_, 's, 'a>> {
        let all = self.posted.iter().enumerate().map(|(at, &presence)| Wanted { cover: self, at, presence });
        all.filter(|one| one.presence != Presence::Outside && !self.is_posted_proven[one.at])
    }

    /// Whether every row that one of the stretches must have has a row there to be.
    fn can_be_paired(&self) -> bool {
        let groups = in_order::by_amount(self.wanted());
        self.evidence.other.by_amount().keys().all(|amount| {
            let posted = groups.get(amount).map_or(&[][..], Vec::as_slice);
            let inside: Vec<_> = posted.iter().copied().filter(|one| one.presence == Presence::Inside).collect();
            let bought: Vec<usize> = self.unproven(*amount).collect();
            let enclosed: Vec<usize> = bought.iter().copied().filter(|&at| self.is_enclosed[at]).collect();
            in_order::pair(&inside, &bought).len() == inside.len()
                && in_order::pair(posted, &enclosed).len() == enclosed.len()
        })
    }

    /// The bought lines of this amount that no proof has paired.
    fn unproven(&self, amount: Decimal) -> impl Iterator<Item = usize> {
        self.evidence
            .other
            .with_amount(amount, Day::MIN..=Day::MAX)
            .iter()
            .copied()
            .filter(|&at| !self.is_bought_proven[at])
    }
}
