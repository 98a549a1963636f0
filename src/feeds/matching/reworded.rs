//! Rows that another layout or source writes in other words, or on a near day.
//!
//! An amount and a near date never merge two rows by themselves. They only send the row to review.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::RangeInclusive,
};

use chrono::{Days, NaiveDate};
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{Likeness, NEAR_DAYS, wording::Wording};
use crate::statements::Movement;

/// Bounds the work where thousands of rows share an amount and a day.
const MAX_COMPARISONS: usize = 200;

/// What is compared of a row or a movement.
pub struct Facts {
    date: NaiveDate,
    post_date: Option<NaiveDate>,
    amount: Decimal,
    balance: Option<Decimal>,
    instalment: Option<u16>,
    references: Vec<String>,
    wording: Wording,
    /// Of a row: the running balance puts it after the movements of earlier days, or before those of later days.
    pub follows_the_books: bool,
    pub leads_to_the_books: bool,
}

impl Facts {
    pub fn of(date: NaiveDate, movement: &Movement<'_>) -> Self {
        Self {
            date,
            post_date: movement.post_date,
            amount: movement.amount,
            balance: movement.balance,
            instalment: movement.instalment.map(|(number, _)| number),
            references: movement.reference.into_iter().chain(movement.source_id).map(str::to_owned).collect(),
            wording: Wording::of(movement.description, movement.counterparty),
            follows_the_books: false,
            leads_to_the_books: false,
        }
    }

    fn shares_a_day_with(&self, other: &Self) -> bool {
        self.date == other.date || self.post_date == Some(other.date) || other.post_date == Some(self.date)
    }
}

/// A movement that no row matched exactly.
pub struct Candidate {
    pub id: Uuid,
    pub facts: Facts,
    /// The source's own layout has shown it, and so would write it the same way again.
    pub seen_in_this_form: bool,
    /// The days of the source that brought it.
    pub source_days: RangeInclusive<NaiveDate>,
}

pub fn near(date: NaiveDate) -> RangeInclusive<NaiveDate> {
    date - Days::new(NEAR_DAYS)..=date + Days::new(NEAR_DAYS)
}

/// Every day that is near one of these, once and in order.
pub fn near_days(dates: impl Iterator<Item = NaiveDate>) -> Vec<NaiveDate> {
    let spans = dates.collect::<BTreeSet<_>>().into_iter().map(near);
    let days = spans.flat_map(|span| span.start().iter_days().take_while(move |day| span.contains(day)));
    Vec::from_iter(days.collect::<BTreeSet<_>>())
}

fn is_inside(days: &RangeInclusive<NaiveDate>, date: NaiveDate) -> bool {
    *days.start() < date && date < *days.end()
}

/// With its rank: lower is stronger.
fn likeness(row: &Facts, candidate: &Candidate, days: &RangeInclusive<NaiveDate>) -> Option<(u8, Likeness)> {
    let known = &candidate.facts;
    if row.instalment.zip(known.instalment).is_some_and(|(a, b)| a != b) {
        return None;
    }
    let same_day = row.shares_a_day_with(known);
    // One of the two sources covers the other's day, and has nothing there to match it.
    let is_missed = is_inside(days, known.date) || is_inside(&candidate.source_days, row.date);
    let same_balance = row.balance.is_some() && row.balance == known.balance;
    if candidate.seen_in_this_form {
        return match same_day && row.instalment == known.instalment {
            true if same_balance => Some((0, Likeness::SameBalance)),
            true if is_missed && row.wording.extends(&known.wording) => Some((3, Likeness::AmountAndDate)),
            true if is_inside(days, known.date) && row.wording.shares_a_word_with(&known.wording) => {
                Some((3, Likeness::AmountAndDate))
            }
            _ => None,
        };
    }
    // Later instalments repeat the first one's date and words, and only one side says which this is.
    let may_be_another_instalment = row.instalment != known.instalment && row.instalment.or(known.instalment) > Some(1);
    let same_reference = row.references.iter().any(|own| known.references.contains(own));
    let by_day = if same_day { 1 } else { 2 };
    match () {
        // Two layouts may date one movement to either side of where a source stops.
        () if !same_day && !is_missed => {
            let is_apart = if known.date < row.date { row.follows_the_books } else { row.leads_to_the_books };
            let is_like = same_balance || same_reference || row.wording.is_like(&known.wording);
            (same_balance || !is_apart).then_some((if is_like { 3 } else { 4 }, Likeness::AmountAndDate))
        }
        () if same_balance => Some((0, Likeness::SameBalance)),
        () if may_be_another_instalment => Some((3, Likeness::AmountAndDate)),
        () if same_reference => Some((by_day, Likeness::SameReference)),
        () if row.wording.is_like(&known.wording) => Some((by_day, Likeness::SameWords)),
        () => Some((2 + by_day, Likeness::AmountAndDate)),
    }
}

/// For each row, the candidate that it is or may be. One to one, the strongest likenesses first.
/// The rows are in order of date, and `days` are those of their source.
pub fn pair(
    rows: &[Facts],
    candidates: &[Candidate],
    days: &RangeInclusive<NaiveDate>,
) -> Vec<Option<(Uuid, Likeness)>> {
    let mut free: HashMap<Decimal, BTreeMap<(NaiveDate, usize), &Candidate>> = HashMap::new();
    for (index, candidate) in candidates.iter().enumerate() {
        free.entry(candidate.facts.amount).or_default().insert((candidate.facts.date, index), candidate);
    }
    let mut paired = vec![None; rows.len()];
    for rank in 0..=4 {
        for (row, pair) in rows.iter().zip(&mut paired).filter(|(_, pair)| pair.is_none()) {
            let Some(of_amount) = free.get_mut(&row.amount) else { continue };
            let (first, last) = near(row.date).into_inner();
            let own_day = of_amount.range((row.date, 0)..=(row.date, usize::MAX));
            let nearby = own_day.chain(of_amount.range((first, 0)..=(last, usize::MAX))).take(MAX_COMPARISONS);
            let mut found =
                nearby.filter_map(|(key, candidate)| Some((*key, candidate.id, likeness(row, candidate, days)?)));
            if let Some((key, id, (_, likeness))) = found.find(|(.., (its_rank, _))| *its_rank == rank) {
                of_amount.remove(&key);
                *pair = Some((id, likeness));
            }
        }
    }
    paired
}

#[cfg(test)]
mod tests {
    use super::{Likeness::*, *};

    fn day(number: u32) -> NaiveDate {
        NaiveDate::from_ymd_opt(2026, 3, number).unwrap()
    }

    fn facts(on: u32, text: &str) -> Facts {
        let (date, amount, wording) = (day(on), Decimal::from(-900), Wording::of(text, None));
        Facts {
            date,
            post_date: None,
            amount,
            balance: None,
            instalment: None,
            references: Vec::new(),
            wording,
            follows_the_books: false,
            leads_to_the_books: false,
        }
    }

    /// The known movement came in a source of the 1st to the 15th, and the rows in one of the 10th to the 20th.
    fn paired(rows: &[Facts], known: Facts, seen_in_this_form: bool) -> Vec<Option<Likeness>> {
        let candidate = Candidate { id: Uuid::nil(), facts: known, seen_in_this_form, source_days: day(1)..=day(15) };
        pair(rows, &[candidate], &(day(10)..=day(20))).into_iter().map(|pair| Some(pair?.1)).collect()
    }

    #[test]
    fn across_layouts_evidence_merges_and_an_amount_alone_asks() {
        let with_balance = |facts| Facts { balance: Some(Decimal::TEN), ..facts };
        let with_reference = |facts| Facts { references: vec!["77".into()], ..facts };
        let instalment = |number, facts| Facts { instalment: number, ..facts };
        for (row, known, expected) in [
            (facts(12, "BUS NORTE MAIPU"), facts(12, "BUS NORTE COMPRAS"), Some(SameWords)),
            (facts(14, "BUS NORTE"), facts(12, "BUS NORTE"), Some(SameWords)),
            (with_balance(facts(12, "A")), with_balance(facts(12, "B")), Some(SameBalance)),
            (with_reference(facts(13, "A")), with_reference(facts(12, "B")), Some(SameReference)),
            (facts(12, "KIOSCO"), facts(12, "FARMACIA"), Some(AmountAndDate)),
            (facts(18, "BUS NORTE"), facts(12, "BUS NORTE"), None),
            (instalment(Some(2), facts(12, "TV")), instalment(Some(1), facts(12, "TV")), None),
            (instalment(Some(2), facts(12, "TV")), instalment(None, facts(12, "TV")), Some(AmountAndDate)),
        ] {
            assert_eq!(paired(&[row], known, false), [expected]);
        }
    }

    #[test]
    fn within_one_layout_another_day_or_text_is_another_movement() {
        assert_eq!(paired(&[facts(13, "INTERESES"), facts(12, "KIOSCO")], facts(12, "INTERESES"), true), [None, None]);
    }

    #[test]
    fn the_likest_row_gets_the_movement_and_the_others_are_new() {
        let rows = [facts(11, "BUS NORTE"), facts(12, "KIOSCO"), facts(12, "BUS NORTE SPA")];
        assert_eq!(paired(&rows, facts(12, "BUS NORTE"), false), [None, None, Some(SameWords)]);
    }
}
