//! The openings that the dates allow.
//!
//! Two things are not known: the longest that a purchase waits for its posting, and on which side of the first
//! statement a download lies that shares no wall with it. Each **story** supposes both, and weighs as much as the rows fit it.

use std::{
    collections::{HashMap, HashSet},
    ops::{Range, RangeInclusive},
};

use indexmap::IndexMap;
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{
    Dates, Day, Download, Sighting,
    chances::{self, Chances, Placing},
    odds::Odds,
    stated::Stated,
};
use crate::matching::MAX_LAG_DAYS;

/// The logarithm of a weight that is too small to matter.
const NEGLIGIBLE: f64 = -16.0;
/// The weight of a count of equal rows that no dates explain, as after a wrong answer.
const UNEXPLAINED: f64 = 1e-4;

struct Story<'a> {
    log_weight: f64,
    movements: IndexMap<Uuid, (&'a Sighting, Chances)>,
}

pub fn openings(stated: &Stated<'_>) -> Odds {
    let lags = Lags::of(stated);
    let (reaches, speakers) = (reaches(stated, &lags), speakers(stated, &lags));
    let mut stories: Vec<Story<'_>> = Vec::new();
    let mut best = f64::MIN;
    for (days, log_weight) in lags.possible() {
        for reaches in &reaches {
            let placing = |(download, reach): (&&Download, &RangeInclusive<usize>)| Placing {
                reach: reach.clone(),
                speakers: &speakers,
                lags: lags.applies_to(download).then(|| days.clone()),
            };
            let story = Story::of(stated, stated.others.iter().zip(reaches).map(placing), log_weight);
            best = best.max(story.log_weight);
            stories.push(story);
            stories.retain(|story| story.log_weight - best > NEGLIGIBLE);
        }
    }
    Odds::of(stories.iter().flat_map(|story| story.openings(stated, (story.log_weight - best).exp())))
}

impl<'a> Story<'a> {
    /// `placings` are of the downloads with no balances, in their order.
    fn of<'p>(stated: &Stated<'a>, placings: impl Iterator<Item = Placing<'p>>, log_weight: f64) -> Self {
        let mut movements = IndexMap::new();
        for (download, placing) in stated.others.iter().zip(placings) {
            for (row, chances) in chances::of(stated, download, &placing) {
                // A telling row is within the narrowest of its downloads. A fare may have been paired with a stated one
                // in one download and not in another, so it keeps its best chance of being none of those.
                let rank =
                    |it: &Chances| (it.is_exact, if stated.is_telling(row) { -it.fit } else { it.before + it.later });
                let (_, kept) = movements.entry(row.movement).or_insert((row, chances));
                if rank(&chances) > rank(kept) {
                    *kept = chances;
                }
            }
        }
        Self { log_weight: log_weight + movements.values().map(|(_, it)| it.fit.ln()).sum::<f64>(), movements }
    }

    fn openings(&self, stated: &Stated<'_>, mut weight: f64) -> Vec<(Decimal, f64)> {
        let (telling, fares): (Vec<_>, Vec<_>) = self.movements.values().partition(|(row, _)| stated.is_telling(row));
        let mut odds = Odds::sum(telling.iter().map(|(row, it)| (-row.amount, it.before)));
        let mut by_amount: IndexMap<Decimal, Vec<(&Sighting, Chances)>> = IndexMap::new();
        fares.into_iter().for_each(|fare| by_amount.entry(fare.0.amount).or_default().push(fare));
        for (amount, equal) in by_amount {
            // Which of them a statement has is not known, but how many is. The rest are before it or later.
            let unshown = Decimal::from(equal.iter().filter(|(row, _)| !stated.has(row)).count());
            let before = Odds::sum(equal.iter().map(|(_, it)| (Decimal::ONE, it.before)));
            let later = Odds::sum(equal.iter().map(|(_, it)| (Decimal::ONE, it.later)));
            let weigh = |(count, chance): (Decimal, f64)| match count <= unshown {
                true => (-amount * count, chance * (later.chance(unshown - count) + UNEXPLAINED)),
                false => (-amount * unshown, chance * UNEXPLAINED * UNEXPLAINED),
            };
            weight = (weight * before.iter().map(|it| weigh(it).1).sum::<f64>()).max(f64::EPSILON.powi(8));
            odds = odds.plus(&Odds::of(before.iter().map(weigh)));
        }
        odds.iter().map(|(change, chance)| (stated.opening + change, chance * weight)).collect()
    }
}

/// The days from date to posting of the walls that downloads dated by purchase have.
struct Lags {
    seen: HashMap<usize, Day>,
    /// Downloads that do not say which date they have are seen to have the purchase's.
    is_unnamed_lagged: bool,
    is_any_lagged: bool,
}

impl Lags {
    fn of(stated: &Stated<'_>) -> Self {
        let seen_in = |dates: Dates| {
            let rows = stated.others.iter().filter(move |it| it.dates == dates).flat_map(|it| &it.rows);
            rows.filter_map(|row| stated.place(row).map(|at| (at, stated.rows[at].row.day() - row.day())))
        };
        let is_unnamed_lagged = seen_in(Dates::Unnamed).any(|(_, lag)| lag != 0);
        let seen = seen_in(Dates::Purchase).chain(seen_in(Dates::Unnamed).filter(|_| is_unnamed_lagged)).collect();
        let is_any_lagged = is_unnamed_lagged || stated.others.iter().any(|it| it.dates == Dates::Purchase);
        Self { seen, is_unnamed_lagged, is_any_lagged }
    }

    fn applies_to(&self, download: &Download) -> bool {
        download.dates == Dates::Purchase || download.dates == Dates::Unnamed && self.is_unnamed_lagged
    }

    /// Each range with the logarithm of its weight. The more lags were seen, the less likely is a longer one.
    fn possible(&self) -> impl Iterator<Item = (RangeInclusive<Day>, f64)> {
        let (least, most) = self.seen.values().fold((0, 0), |(least, most), &lag| (lag.min(least), lag.max(most)));
        let narrowness = move |longest: Day| f64::from(most - least + 1) / f64::from(longest - least + 1);
        let all = most..=most.max(if self.is_any_lagged { MAX_LAG_DAYS } else { 0 });
        all.map(move |longest| (least..=longest, (self.seen.len() + 1) as f64 * narrowness(longest).ln()))
            .take_while(|(_, log_weight)| *log_weight > NEGLIGIBLE)
    }
}

/// For each day that a download dated by posting has whole, the one with the most rows of it.
fn speakers<'a>(stated: &Stated<'a>, lags: &Lags) -> HashMap<Day, &'a Download> {
    let (mut whole, mut fullest) = (HashSet::new(), HashMap::new());
    for &download in stated.others.iter().filter(|it| !lags.applies_to(it)) {
        let days: Vec<&[Sighting]> = download.rows.chunk_by(|a, b| a.date == b.date).collect();
        for (nth, rows) in days.iter().enumerate() {
            whole.extend((0 < nth && nth + 1 < days.len()).then_some(rows[0].day()));
            let best = fullest.entry(rows[0].day()).or_insert((0, download));
            *best = if rows.len() > best.0 { (rows.len(), download) } else { *best };
        }
    }
    whole.into_iter().map(|day| (day, fullest[&day].1)).collect()
}

/// The ways in which the downloads may lie: of those that could be to either side of the first wall, the oldest few are before it.
fn reaches(stated: &Stated<'_>, lags: &Lags) -> Vec<Vec<RangeInclusive<usize>>> {
    let known: Vec<_> = stated.others.iter().map(|download| reach(stated, download)).collect();
    let is_free = |&at: &usize| {
        *known[at].start() == 0 && lags.applies_to(stated.others[at]) && stated.shared(stated.others[at]).is_none()
    };
    let free: Vec<usize> = (0..known.len()).filter(is_free).collect();
    let telling = |downloads: &[usize]| -> HashSet<Uuid> {
        let rows = downloads.iter().flat_map(|&at| &stated.others[at].rows);
        rows.filter(|row| stated.is_telling(row)).map(|row| row.movement).collect()
    };
    let (wall, end) = (stated.on_to_a_wall(0), stated.rows.len());
    let with_sides = |(before, after): (&[usize], &[usize])| {
        let mut reaches = known.clone();
        before.iter().for_each(|&at| reaches[at] = 0..=wall);
        after.iter().for_each(|&at| reaches[at] = end.min(wall + 1)..=end);
        reaches
    };
    let sides = (0..=free.len()).map(|count| free.split_at(count));
    sides.filter(|(before, after)| telling(before).is_disjoint(&telling(after))).map(with_sides).collect()
}

/// A download that shares no wall lies past those that were posted before its last purchase.
fn reach(stated: &Stated<'_>, download: &Download) -> RangeInclusive<usize> {
    if let Some(Range { start, end }) = stated.shared(download) {
        return stated.back_to_a_wall(start)..=stated.on_to_a_wall(end);
    }
    let last_day = download.rows.iter().map(Sighting::day).max();
    stated.back_to_a_wall(stated.rows.partition_point(|step| Some(step.row.day()) < last_day))..=stated.rows.len()
}
