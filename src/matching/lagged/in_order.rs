//! Pairing the posted rows of one amount with its bought rows, as a group and in their order, so that as many are
//! paired as can be. Which fare is which does not matter.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::{Cover, Presence};
use crate::matching::{
    MAX_COMPARISONS,
    stretch::{Day, Line},
};

/// A posted row that the bought stretch has, or may have.
#[derive(Clone, Copy)]
pub struct Wanted<'c, 's, 'a> {
    pub cover: &'c Cover<'s, 'a>,
    /// Among the posted lines.
    pub at: usize,
    pub presence: Presence,
}

impl<'s, 'a> Wanted<'_, 's, 'a> {
    pub fn line(&self) -> &'s Line<'a> {
        &self.cover.evidence.one.lines[self.at]
    }

    pub fn is_of_one_cover(&self, other: &Self) -> bool {
        std::ptr::eq(self.cover, other.cover)
    }
}

/// Each with the index of its bought line.
pub type Pairs<'c, 's, 'a> = Vec<(Wanted<'c, 's, 'a>, usize)>;

/// All covers have one bought stretch, and `free` are its lines that may be taken.
pub fn pair<'c, 's, 'a>(wanted: &[Wanted<'c, 's, 'a>], free: &[usize]) -> Pairs<'c, 's, 'a> {
    let Some(bought) = wanted.first().map(|one| &one.cover.evidence.other.lines) else { return Vec::new() };
    let mut free: BTreeSet<(Day, usize)> = free.iter().map(|&at| (bought[at].day, at)).collect();
    // A stated purchase date leaves no choice, so those go first. The others work inward from the end of the bought
    // stretch that they have, so that no row is stranded there.
    let mut waiting = wanted.to_vec();
    waiting.sort_by_key(|one| match (one.cover.has_both_dates, one.cover.begins_inside) {
        (true, _) => (0, one.presence as Day, one.at as i64),
        (false, true) => (1, one.line().day, one.at as i64),
        (false, false) => (2, -one.line().day, -(one.at as i64)),
    });
    let (mut pairs, is_a_habit) = (Vec::new(), wanted.len() > 1);
    for (is_likely, needs_words) in [(true, true), (false, true), (true, false), (false, false)] {
        waiting.retain(|one| {
            let (line, cover) = (one.line(), one.cover);
            if !is_likely && is_a_habit && one.presence != Presence::Inside {
                return true;
            }
            let days = if is_likely { cover.likely_days(line) } else { cover.possible_days(line) };
            let fits = |&&(_, at): &&(Day, usize)| {
                cover.evidence.may_be_one(line, &bought[at]) && (!needs_words || line.shares_a_word_with(&bought[at]))
            };
            let near = free.range((*days.start(), 0)..=(*days.end(), usize::MAX));
            let found = match cover.begins_inside {
                true => near.take(MAX_COMPARISONS).find(fits),
                false => near.rev().take(MAX_COMPARISONS).find(fits),
            };
            let Some(&key) = found else { return true };
            pairs.push((*one, key.1));
            !free.remove(&key)
        });
    }
    pairs
}

pub fn by_amount<'c, 's, 'a>(
    all: impl Iterator<Item = Wanted<'c, 's, 'a>>,
) -> IndexMap<Decimal, Vec<Wanted<'c, 's, 'a>>> {
    let mut groups: IndexMap<Decimal, Vec<_>> = IndexMap::new();
    all.for_each(|one| groups.entry(one.line().row.amount).or_default().push(one));
    groups
}
