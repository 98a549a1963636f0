//! Pairing the posted rows of one amount with its bought rows, as a group and in their order, so that as many are
//! paired as can be. Which fare is which does not matter.

use std::collections::{BTreeSet, HashSet};

use super::{
    MAX_COMPARISONS,
    lagged::{Cover, Presence},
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
}

/// Each of `wanted` that is paired, with the index of its bought line. All covers have one bought stretch, and
/// `free` are its lines that may be taken.
pub fn pair<'c, 's, 'a>(wanted: &[Wanted<'c, 's, 'a>], free: &[usize]) -> Vec<(Wanted<'c, 's, 'a>, usize)> {
    let Some(bought) = wanted.first().map(|one| one.cover.evidence.other) else { return Vec::new() };
    let mut free: BTreeSet<(Day, usize)> = free.iter().map(|&at| (bought.lines[at].day, at)).collect();
    // Each works inward from the end of the bought stretch that it has, so that no row is stranded there.
    let mut waiting = wanted.to_vec();
    waiting.sort_by_key(|one| match one.cover.begins_inside {
        _ if one.cover.has_both_dates => (-1, one.presence as Day, one.at as i64),
        true => (0, one.line().day, one.at as i64),
        false => (1, -one.line().day, -(one.at as i64)),
    });
    let mut pairs = Vec::new();
    for (is_likely, needs_words) in [(true, true), (false, true), (true, false), (false, false)] {
        waiting.retain(|one| {
            let (line, cover) = (one.line(), one.cover);
            // A habit that is only perhaps inside gets no more lag than is likely.
            if !is_likely && one.presence != Presence::Inside && wanted.len() > 1 {
                return true;
            }
            let days = if is_likely { cover.likely_days(line) } else { cover.possible_days(line) };
            let fits = |&&(_, at): &&(Day, usize)| {
                cover.evidence.may_be_one(line, &bought.lines[at])
                    && (!needs_words || line.shares_a_word_with(&bought.lines[at]))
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
    pub pairs: Vec<(Wanted<'c, 's, 'a>, usize)>,
    /// How many there would be if the rows that are perhaps inside were not.
    pub inside: usize,
    /// How many there must be.
    pub least: usize,
}

/// `enclosed` are the free lines that must be among the posted ones.
pub fn bounds<'c, 's, 'a>(wanted: &[Wanted<'c, 's, 'a>], free: &[usize], enclosed: &[usize]) -> Bounds<'c, 's, 'a> {
    let (sure, mut doubtful): (Vec<_>, Vec<_>) = wanted.iter().partition(|one| one.presence == Presence::Inside);
    let mut pairs = pair(&sure, free);
    let inside = pairs.len();
    if doubtful.is_empty() {
        return Bounds { inside, least: inside, pairs };
    }
    let stranded = enclosed.len() - pair(&sure, enclosed).len();
    let together = pair(wanted, free);
    let least = together.len().min(inside + stranded).max(inside);
    if least > inside {
        pairs = together;
        pairs.sort_by_key(|(one, _)| one.presence);
        return Bounds { inside, least: least.min(pairs.len()), pairs };
    }
    // The sure rows keep their nearest likes, so that the books are as they should be if the doubtful ones are others.
    let taken: HashSet<usize> = pairs.iter().map(|(_, at)| *at).collect();
    let paired: HashSet<(*const Cover<'_, '_>, usize)> =
        together.iter().map(|(one, _)| (one.cover as *const _, one.at)).collect();
    doubtful.sort_by_key(|one| !paired.contains(&(one.cover as *const _, one.at)));
    let mut left: Vec<usize> = free.iter().copied().filter(|at| !taken.contains(at)).collect();
    for one in doubtful.into_iter().take(together.len().saturating_sub(inside)) {
        let bought = &one.cover.evidence.other.lines;
        let day = *one.cover.likely_days(one.line()).end();
        let after = left.partition_point(|&at| bought[at].day <= day);
        let near = after.saturating_sub(MAX_COMPARISONS)..left.len().min(after + MAX_COMPARISONS);
        let distance = |&place: &usize| {
            (!one.line().shares_a_word_with(&bought[left[place]]), (bought[left[place]].day - day).abs())
        };
        pairs.extend(near.min_by_key(distance).map(|place| (one, left.remove(place))));
    }
    Bounds { inside, least, pairs }
}
