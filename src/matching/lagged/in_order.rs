//! Pairing the posted rows of one amount with its bought rows, as a group and in their order, so that as many are
//! paired as can be. Which fare is which does not matter.

use indexmap::IndexMap;
use rust_decimal::Decimal;

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Cover, Presence};
use crate::matching::{
    MAX_COMPARISONS, NEAR_DAYS,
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
type Pairs<'c, 's, 'a> = Vec<(Wanted<'c, 's, 'a>, usize)>;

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

pub struct Bounds<'c, 's, 'a> {
    /// As many as there can be, with the rows that are inside first.
    pub pairs: Pairs<'c, 's, 'a>,
    /// How many there would be if the rows that are perhaps inside were not.
    pub inside: usize,
    /// How many there must be.
    pub least: usize,
}

/// `enclosed` are the free lines that must be among the posted ones.
pub fn bounds<'c, 's, 'a>(wanted: &[Wanted<'c, 's, 'a>], free: &[usize], enclosed: &[usize]) -> Bounds<'c, 's, 'a> {
    let (sure, doubtful): (Vec<_>, Vec<_>) = wanted.iter().partition(|one| one.presence == Presence::Inside);
    let pairs = pair(&sure, free);
    let inside = pairs.len();
    if doubtful.is_empty() {
        return Bounds { inside, least: inside, pairs };
    }
    let mut together = pair(wanted, free);
    let stranded = enclosed.len() - pair(&sure, enclosed).len();
    let least = together.len().min(inside + stranded);
    if least > inside || is_a_period_nearer(&together, &pairs) {
        together.sort_by_key(|(one, _)| one.presence);
        return Bounds { inside, least, pairs: together };
    }
    Bounds { inside, least: inside, pairs: with_leftovers(pairs, doubtful, &together, free) }
}

/// Whether all the sure rows are paired in `together`, and some with a much nearer row than they have alone. A weekly
/// payment alone would take last week's row, and leave its own to be asked about.
fn is_a_period_nearer(together: &Pairs<'_, '_, '_>, alone: &Pairs<'_, '_, '_>) -> bool {
    let day = |one: &Wanted<'_, '_, '_>, at: usize| one.cover.evidence.other.lines[at].day;
    let days: HashMap<usize, Day> = together.iter().map(|(one, at)| (one.line().key(), day(one, *at))).collect();
    let gain = |(one, at): &(Wanted<'_, '_, '_>, usize)| Some(days.get(&one.line().key())? - day(one, *at));
    let gains: Option<Vec<Day>> = alone.iter().map(gain).collect();
    gains.is_some_and(|gains| gains.iter().any(|gain| *gain > NEAR_DAYS))
}

/// Gives doubtful rows the nearest of the bought rows that are left, up to as many pairs as `together` has. The sure rows
/// keep their own likes, so the books are as they should be if the doubtful ones turn out to be others.
fn with_leftovers<'c, 's, 'a>(
    mut pairs: Pairs<'c, 's, 'a>,
    mut doubtful: Vec<Wanted<'c, 's, 'a>>,
    together: &Pairs<'c, 's, 'a>,
    free: &[usize],
) -> Pairs<'c, 's, 'a> {
    let bought = &doubtful[0].cover.evidence.other.lines;
    let mut left: BTreeSet<(Day, usize)> = free.iter().map(|&at| (bought[at].day, at)).collect();
    pairs.iter().for_each(|&(_, at)| _ = left.remove(&(bought[at].day, at)));
    let paired: HashSet<usize> = together.iter().map(|(one, _)| one.line().key()).collect();
    doubtful.sort_by_key(|one| !paired.contains(&one.line().key()));
    doubtful.truncate(together.len().saturating_sub(pairs.len()));
    for one in doubtful {
        let day = *one.cover.likely_days(one.line()).end();
        let (before, after) = (left.range(..(day + 1, 0)).rev(), left.range((day + 1, 0)..));
        let near = before.take(MAX_COMPARISONS).chain(after.take(MAX_COMPARISONS));
        let nearest =
            near.min_by_key(|&&(its_day, at)| (!one.line().shares_a_word_with(&bought[at]), (its_day - day).abs()));
        if let Some(&key) = nearest {
            left.remove(&key);
            pairs.push((one, key.1));
        }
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
