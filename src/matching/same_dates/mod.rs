//! Two stretches that date a movement alike. Equal rows of a day are paired one to one, `overlap` says which of the
//! pairs are sure, and `offers` takes them.

mod offers;
mod overlap;

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
};

pub use offers::Offers;
use overlap::Overlap;

use super::{Likeness, MAX_COMPARISONS, evidence::Evidence, stretch::Line};

/// A line of the arrival, by its index, and the known line that it is or may be.
pub struct Paired<'s, 'a> {
    pub own: usize,
    pub known: &'s Line<'a>,
    pub why: Likeness,
}

/// `by_posting`: the dates are taken for posting dates. `has_no_lag`: other layouts have shown them to be. An open row
/// that the arrival covers is paired even if its equal rows are all taken.
pub fn pair<'s, 'a>(evidence: &Evidence<'s, 'a>, by_posting: bool, has_no_lag: bool) -> Vec<Paired<'s, 'a>> {
    let mut pairing = Pairing::new(evidence);
    // The rows that an API named before keep their movements.
    pairing.pair_by(Line::movement, |_, _| true);
    pairing.pair_by(|line| (line.row.date, line.row.description), |_, _| true);
    pairing.pair_by(|line| line.wording().telling().to_owned(), |a, b| a.is_worded_like(b));
    pairing.pair_by(|_| (), |a, b| a.is_worded_like(b));
    pairing.pair_by(|_| (), |a, b| evidence.are_worded_alike(a, b));
    let worded_alike = pairing.pairs.len();
    pairing.pair_by(|_| (), |a, b| !evidence.is_one_layout || a.wording().shares_a_word_with(b.wording()));

    let overlap = Overlap::of(evidence, &pairing.pairs, by_posting, has_no_lag);
    let sure = if evidence.is_one_layout { Likeness::Repeated } else { Likeness::SameWords };
    let judge = |(at, &(own, known)): (usize, &(usize, &'s Line<'a>))| {
        let why = match (overlap.shows_one(own, known)?, at < worded_alike) {
            (true, true) => sure,
            (false, true) if !overlap.has_witnesses() => Likeness::PastAnEdge,
            (false, true) => Likeness::AtAnEdge,
            (false, false) if evidence.is_one_layout => return None,
            (_, false) => Likeness::AmountAndDate,
        };
        Some(Paired { own, known, why })
    };
    let mut paired: Vec<_> = pairing.pairs.iter().enumerate().filter_map(judge).collect();
    for &known in pairing.free_known.iter().filter(|line| line.is_open() && overlap.covers(line.day)) {
        let equals = evidence.one.with_amount(known.row.amount, known.day..=known.day).iter().take(MAX_COMPARISONS);
        let own = equals.copied().find(|&own| evidence.one.lines[own].is_worded_like(known));
        paired.extend(own.map(|own| Paired { own, known, why: sure }));
    }
    paired
}

struct Pairing<'e, 's, 'a> {
    evidence: &'e Evidence<'s, 'a>,
    pairs: Vec<(usize, &'s Line<'a>)>,
    /// Of the days that both have.
    free_own: Vec<usize>,
    free_known: Vec<&'s Line<'a>>,
}

impl<'e, 's, 'a> Pairing<'e, 's, 'a> {
    fn new(evidence: &'e Evidence<'s, 'a>) -> Self {
        let (own, other, (proven_own, proven_known)) = (evidence.one, evidence.other, evidence.proven_lines());
        let days = evidence.common_days();
        let mut free_own: Vec<usize> = own.on(days.clone()).filter(|&at| !proven_own[at]).collect();
        // Where the other begins, it has the last rows of a day.
        let middle = other.first_day().midpoint(other.last_day() + 1);
        let early = free_own.partition_point(|&at| own.lines[at].day < middle);
        free_own[..early].reverse();
        let lines = other.on(days).filter(|&at| !proven_known[at]).map(|at| &other.lines[at]);
        let mut free_known: Vec<&Line<'_>> = lines.chain(&other.echoes).collect();
        free_known.sort_by_key(|line| line.state());
        Self { evidence, pairs: Vec::new(), free_own, free_known }
    }

    /// Pairs free rows of one day and amount that have the same key.
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&Line<'a>) -> K, fits: impl Fn(&Line<'a>, &Line<'a>) -> bool) {
        if self.free_own.is_empty() || self.free_known.is_empty() {
            return;
        }
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (at, line) in self.free_known.iter().enumerate() {
            waiting.entry((line.day, line.row.amount, key(line))).or_default().push_back(at);
        }
        let mut is_taken = vec![false; self.free_known.len()];
        self.free_own.retain(|&own| {
            let line = &self.evidence.one.lines[own];
            let Some(equals) = waiting.get_mut(&(line.day, line.row.amount, key(line))) else { return true };
            let is_it =
                |&at: &usize| self.evidence.may_be_one(line, self.free_known[at]) && fits(line, self.free_known[at]);
            let found = equals.iter().take(MAX_COMPARISONS).position(is_it).and_then(|place| equals.remove(place));
            found
                .inspect(|&at| {
                    is_taken[at] = true;
                    self.pairs.push((own, self.free_known[at]));
                })
                .is_none()
        });
        let mut is_taken = is_taken.into_iter();
        self.free_known.retain(|_| is_taken.next() == Some(false));
    }
}
