//! The equal rows at the ends of a run: how many of them both stretches have, and which are the likeliest.
//!
//! The count makes the books right. Which rows are asked about matters too, since a person answers for each one.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Cover, Presence,
    in_order::{Pairs, Wanted, pair},
};
use crate::matching::{
    MAX_COMPARISONS, NEAR_DAYS,
    stretch::{Day, Stretch},
};

/// How many rows of one amount can be paired.
pub struct Bounds {
    /// If the rows that are perhaps inside are not.
    pub inside: usize,
    pub least: usize,
    pub most: usize,
}

/// `enclosed` are the free lines that must be among the posted ones.
pub fn bounds(wanted: &[Wanted<'_, '_, '_>], free: &[usize], enclosed: &[usize]) -> Bounds {
    let sure = inside(wanted);
    let (inside, most) = (pair(&sure, free).len(), pair(wanted, free).len());
    let stranded = enclosed.len() - pair(&sure, enclosed).len();
    Bounds { inside, least: most.min(inside + stranded), most }
}

fn inside<'c, 's, 'a>(wanted: &[Wanted<'c, 's, 'a>]) -> Vec<Wanted<'c, 's, 'a>> {
    wanted.iter().copied().filter(|one| one.presence == Presence::Inside).collect()
}

/// By how many half days a moment lies outside a stretch's days. It is negative inside them.
/// Answers too whether the nearer end is the first day.
fn distance(half_days: Day, stretch: &Stretch<'_>) -> (Day, bool) {
    let (before, after) = (2 * stretch.first_day() - half_days, half_days - 2 * stretch.last_day());
    (before.max(after), before > after)
}

/// Those that the bought stretch is likeliest to have come first.
pub fn likeliest_first<'c, 's, 'a>(wanted: &[Wanted<'c, 's, 'a>]) -> Vec<Wanted<'c, 's, 'a>> {
    let mut ranked = wanted.to_vec();
    ranked.sort_by_key(|one| {
        let (days, is_early) = distance(2 * one.line().day - one.cover.lag_seen, one.cover.evidence.other);
        (one.presence, days, if is_early { -(one.at as i64) } else { one.at as i64 })
    });
    ranked
}

/// The shortest start of a list for which something holds. It holds for all longer ones.
pub fn shortest<T>(list: &[T], holds: impl Fn(&[T]) -> bool) -> &[T] {
    let lengths: Vec<usize> = (0..list.len()).collect();
    &list[..lengths.partition_point(|&length| !holds(&list[..length]))]
}

/// For an arrival that is dated by purchase: its sure pairs, and then those in doubt.
pub fn of_bought<'c, 's, 'a>(
    wanted: &[Wanted<'c, 's, 'a>],
    mut free: Vec<usize>,
    covers: &[Cover<'s, 'a>],
) -> (Pairs<'c, 's, 'a>, Pairs<'c, 's, 'a>) {
    let sure_rows = inside(wanted);
    if sure_rows.len() == wanted.len() {
        return (pair(wanted, &free), Vec::new());
    }
    let bought = &covers[0].evidence.other.lines;
    let is_enclosed = |at: &usize| covers.iter().any(|cover| cover.is_enclosed[*at]);
    let Bounds { inside, least, most } =
        bounds(wanted, &free, &Vec::from_iter(free.iter().copied().filter(is_enclosed)));
    let own_covers: Vec<&Cover<'_, '_>> =
        covers.iter().filter(|&it| wanted.iter().any(|one| std::ptr::eq(one.cover, it))).collect();
    free.sort_by_cached_key(|at| {
        let distances =
            own_covers.iter().map(|cover| distance(2 * bought[*at].day + cover.lag_seen, cover.evidence.one).0);
        (!is_enclosed(at), distances.min())
    });
    let wanted = likeliest_first(wanted);
    let likeliest = |count: usize| {
        let free = shortest(&free, |free| pair(&wanted, free).len() >= count && pair(&sure_rows, free).len() >= inside);
        pair(shortest(&wanted, |wanted| pair(wanted, free).len() >= count), free)
    };
    let mut all = likeliest(most);
    let rank: HashMap<usize, usize> = free.iter().copied().zip(0..).collect();
    all.sort_by_key(|(_, at)| rank[at]);
    let is_usual =
        |(one, at): &(Wanted<'_, '_, '_>, usize)| one.line().day - bought[*at].day <= one.cover.lag_seen.max(NEAR_DAYS);
    // The count may be sure of a row that could as well be one of those asked about.
    let is_clear = |(one, at): &(Wanted<'_, '_, '_>, usize)| {
        let (day, posted) = (bought[*at].day, one.cover.evidence.one);
        least == most || is_enclosed(at) || posted.first_day() <= day && day + one.cover.lag_seen <= posted.last_day()
    };
    let split = |sure: Pairs<'c, 's, 'a>, doubtful| {
        let (clear, unclear): (Vec<_>, Vec<_>) = sure.into_iter().partition(is_clear);
        (clear, [unclear, doubtful].concat())
    };
    if all.iter().all(is_usual) {
        let doubtful = all.split_off(least.min(all.len()));
        return split(all, doubtful);
    }
    // Shifted so far, the sure rows would lose their own likes if the doubtful ones turn out to be others.
    let sure = likeliest(least);
    let taken: HashSet<usize> = sure.iter().flat_map(|(one, at)| [one.line().key(), bought[*at].key()]).collect();
    let left = wanted.iter().copied().filter(|one| !taken.contains(&one.line().key())).collect();
    let asked = all.iter().map(|(_, at)| *at).filter(|at| !taken.contains(&bought[*at].key()));
    let doubtful = with_nearest(asked.take(most.saturating_sub(sure.len())), left);
    split(sure, doubtful)
}

/// Gives each of these bought lines the nearest of the posted rows that are left.
fn with_nearest<'c, 's, 'a>(asked: impl Iterator<Item = usize>, posted: Vec<Wanted<'c, 's, 'a>>) -> Pairs<'c, 's, 'a> {
    let Some(bought) = posted.first().map(|one| &one.cover.evidence.other.lines) else { return Vec::new() };
    let mut left: BTreeSet<(Day, usize)> = posted.iter().enumerate().map(|(nth, one)| (one.line().day, nth)).collect();
    let nearest = |at: usize| {
        let line = &bought[at];
        let (before, after) = (left.range(..(line.day, 0)).rev(), left.range((line.day, 0)..));
        let near = before.take(MAX_COMPARISONS).chain(after.take(MAX_COMPARISONS));
        let key =
            *near.min_by_key(|&&(day, nth)| (!posted[nth].line().shares_a_word_with(line), (day - line.day).abs()))?;
        left.remove(&key);
        Some((posted[key.1], at))
    };
    asked.filter_map(nearest).collect()
}
