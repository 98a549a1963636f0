//! The openings that whole downloads add up to.
//!
//! A download holds all that was posted between two moments. Where the first ones end among the stated rows, the
//! balance there less their sum is the opening, whichever fare is which. The last ones give the closing in the same way.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use rust_decimal::Decimal;
use uuid::Uuid;

use super::{MID_DAY, Sighting, stated::Stated};

/// How many times likelier an opening is made by a count to a place where the downloads must end.
const FIRM: f64 = 10_000.0;
/// The same where they may as well end in a gap.
const WEAK: f64 = 20.0;

/// How many times likelier the counts make an opening.
pub fn support(stated: &Stated<'_>) -> impl Fn(Decimal) -> f64 {
    let counts = [from_the_start(stated), from_the_end(stated)];
    move |opening| {
        let [forward, backward] = counts.each_ref().map(|count| 1.0 + count.0.get(&opening).unwrap_or(&0.0));
        // Two weak counts are often one guess, that the downloads meet at the statement's edge.
        if forward.max(backward) > 1.0 + WEAK { forward * backward } else { forward.max(backward) }
    }
}

#[derive(Default)]
struct Count(HashMap<Decimal, f64>);

impl Count {
    /// `sum` was posted before one of these places.
    fn note(&mut self, stated: &Stated<'_>, places: RangeInclusive<usize>, sum: Decimal, is_checked: bool) {
        let is_firm = is_checked || !stated.gaps.iter().any(|gap| places.contains(gap));
        for place in places {
            let (last, next) = (place.checked_sub(1).map(|at| &stated.rows[at]), stated.rows.get(place));
            let is_mid_day = last.zip(next).is_some_and(|(last, next)| last.row.date == next.row.date);
            let support = if is_firm { FIRM } else { WEAK } * if is_mid_day { MID_DAY } else { 1.0 };
            for balance in last.map(|step| step.after()).into_iter().chain(next.map(|step| step.before)) {
                let best = self.0.entry(balance - sum).or_default();
                *best = best.max(support);
            }
        }
    }
}

/// Through none of the downloads, then the oldest, then the oldest two, and so on.
fn from_the_start(stated: &Stated<'_>) -> Count {
    let (mut count, mut before, mut end) = (Count::default(), Movements::default(), 0);
    count.note(stated, 0..=0, Decimal::ZERO, false);
    for download in &stated.others {
        before.add(&download.rows);
        end = stated.shared(download).map_or(end, |shared| shared.end.max(end));
        count.note(stated, end..=stated.on_to_a_wall(end), before.sum, false);
    }
    count
}

fn from_the_end(stated: &Stated<'_>) -> Count {
    let mut all = Movements::default();
    all.add(stated.rows.iter().map(|step| &step.row).chain(stated.others.iter().flat_map(|it| &it.rows)));
    // A count across a gap between statements gives a possible opening only if the gap's movements add up.
    let is_checked = stated.gaps.len() > 2;
    let (mut count, mut after, mut start) = (Count::default(), Movements::default(), stated.rows.len());
    count.note(stated, start..=start, all.sum, is_checked);
    for download in stated.others.iter().rev() {
        after.add(&download.rows);
        start = stated.shared(download).map_or(start, |shared| shared.start.min(start));
        count.note(stated, stated.back_to_a_wall(start)..=start, all.sum - after.sum, is_checked);
    }
    count
}

/// Each counts once.
#[derive(Default)]
struct Movements {
    seen: HashSet<Uuid>,
    sum: Decimal,
}

impl Movements {
    fn add<'a>(&mut self, rows: impl IntoIterator<Item = &'a Sighting>) {
        self.sum +=
            rows.into_iter().filter(|row| self.seen.insert(row.movement)).map(|row| row.amount).sum::<Decimal>();
    }
}
