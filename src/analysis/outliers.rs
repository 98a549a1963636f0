//! Judging each movement against the days before it. Pure.

use std::collections::{HashMap, VecDeque};

use chrono::{Days, NaiveDate};
use uuid::Uuid;

use super::{
    history::{Item, Reach, minor_units},
    settings::Settings,
};
use crate::db::text_enum;

const DUPLICATE_DAYS: i64 = 3;
/// A repeat is a habit, such as a fare, if there was another within these days.
const HABIT_DAYS: u16 = 30;
/// Long enough for each monthly counterparty to have appeared.
const WARM_UP: Days = Days::new(35);
/// Of the mean, in place of no deviation at all: a price rise passes, and twice the amount is critical.
const FLAT_DEVIATION: f64 = 0.25;

text_enum!(AnomalyType {
    UnusualAmount = "unusual_amount",
    UnusualFrequency = "unusual_frequency",
    NewCounterparty = "new_counterparty",
    DuplicateSuspect = "duplicate_suspect",
});
text_enum!(Severity { Low = "low", Medium = "medium", High = "high", Critical = "critical" });

const SEVERITIES: [Severity; 4] = [Severity::Low, Severity::Medium, Severity::High, Severity::Critical];

/// Amounts are in minor units.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Amount(Score),
    /// Of the movements on its day, against the other days that had any.
    Frequency(Score, usize),
    NewCounterparty {
        threshold: i64,
    },
    Duplicate {
        of: NaiveDate,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Score {
    pub mean: f64,
    pub deviation: f64,
    pub z: f64,
    pub threshold: f64,
    pub samples: usize,
}

pub struct Outlier {
    pub movement: Uuid,
    pub severity: Severity,
    pub cause: Cause,
}

/// Values of the last days. The sums are exact, so they do not depend on where the reading began.
#[derive(Default)]
struct Window {
    values: VecDeque<(NaiveDate, i64)>,
    sum: i128,
    squares: i128,
}

impl Window {
    fn push(&mut self, date: NaiveDate, value: i64) {
        self.values.push_back((date, value));
        self.sum += i128::from(value);
        self.squares += i128::from(value).pow(2);
    }

    fn forget_before(&mut self, day: NaiveDate) {
        while let Some((_, value)) = self.values.pop_front_if(|(date, _)| *date < day) {
            self.sum -= i128::from(value);
            self.squares -= i128::from(value).pow(2);
        }
    }

    /// `adjust` is given the mean and the standard deviation, and answers the deviation to use.
    fn score(&self, value: i64, thresholds: [f64; 4], adjust: impl Fn(f64, f64) -> f64) -> Option<(Severity, Score)> {
        let samples = self.values.len();
        let spread = self.squares.saturating_mul(samples as i128) - self.sum.saturating_mul(self.sum);
        let mean = self.sum as f64 / samples as f64;
        let deviation = adjust(mean, (spread as f64).sqrt() / samples as f64);
        let z = (value as f64 - mean).abs() / deviation;
        let level = thresholds.iter().rposition(|&threshold| z >= threshold - 1e-9)?;
        Some((SEVERITIES[level], Score { mean, deviation, z, threshold: thresholds[level], samples }))
    }
}

/// The first day whose movements bear on those of `day`.
pub fn horizon(day: NaiveDate, settings: &Settings) -> NaiveDate {
    day - Days::new(settings.lookback_days.max(HABIT_DAYS).into())
}

fn grouped<K: Ord>(items: &[Item], key: impl Fn(&Item) -> K, mut judge: impl FnMut(&[&Item])) {
    let mut order: Vec<(K, &Item)> = items.iter().map(|item| (key(item), item)).collect();
    order.sort_by(|a, b| a.0.cmp(&b.0));
    let mut group = Vec::new();
    for same in order.chunk_by(|a, b| a.0 == b.0) {
        group.clear();
        group.extend(same.iter().map(|(_, item)| *item));
        judge(&group);
    }
}

/// Of the movements from `since` on. `items` are by date, and begin at its [`horizon`].
pub fn find(
    items: &[Item],
    since: NaiveDate,
    first_days: &HashMap<i64, NaiveDate>,
    reaches: &HashMap<Uuid, Reach>,
    settings: &Settings,
) -> Vec<Outlier> {
    let mut found = Vec::new();
    let mut flag = |item: &Item, severity, cause| {
        found.extend((item.date >= since).then_some(Outlier { movement: item.id, severity, cause }))
    };
    grouped(items, |item| item.peers, |peers| against_peers(peers, settings, &mut flag));
    grouped(items, |item| (item.text, item.size), |equal| repeats(equal, &mut flag));
    // Of a party's first day, its largest movement.
    let firsts: HashMap<i64, &Item> = items
        .iter()
        .filter(|item| first_days.get(&item.party) == Some(&item.date))
        .map(|item| (item.party, item))
        .collect();
    for item in firsts
        .into_values()
        .filter(|item| reaches.get(&item.account).is_some_and(|reach| item.date >= reach.first + WARM_UP))
    {
        let Some(threshold) =
            settings.counterparty_threshold(item.currency).map(|amount| minor_units(amount, item.currency))
        else {
            continue;
        };
        if let Some(level) = [1, 2, 5].iter().rposition(|times| item.size >= threshold * times) {
            flag(item, SEVERITIES[level], Cause::NewCounterparty { threshold });
        }
    }
    found
}

fn against_peers(peers: &[&Item], settings: &Settings, flag: &mut impl FnMut(&Item, Severity, Cause)) {
    let (mut sizes, mut counts, thresholds) = (Window::default(), Window::default(), settings.thresholds());
    for day in peers.chunk_by(|a, b| a.date == b.date) {
        let (date, count) = (day[0].date, day.len());
        [&mut sizes, &mut counts]
            .into_iter()
            .for_each(|window| window.forget_before(date - Days::new(settings.lookback_days.into())));
        if sizes.values.len() >= settings.min_sample_size.into() {
            // The same as last time is a new price, and was judged then.
            for item in day.iter().filter(|item| sizes.values.back().is_none_or(|(_, last)| *last != item.size)) {
                let or_flat = |mean, deviation| if deviation > 0.0 { deviation } else { mean * FLAT_DEVIATION };
                sizes
                    .score(item.size, thresholds, or_flat)
                    .into_iter()
                    .for_each(|(severity, score)| flag(item, severity, Cause::Amount(score)));
            }
            // Counts vary by chance at least as much as the root of their mean.
            let burst = counts.score(count as i64, thresholds, |mean, deviation| deviation.max(mean.sqrt()));
            let first = day.iter().min_by_key(|item| item.id);
            if let Some(((severity, score), first)) =
                burst.filter(|(_, score)| count as f64 >= 2.0 * score.mean + 3.0).zip(first)
            {
                flag(first, severity, Cause::Frequency(score, count));
            }
        }
        day.iter().for_each(|item| sizes.push(date, item.size));
        counts.push(date, count as i64);
    }
}

fn repeats(equal: &[&Item], flag: &mut impl FnMut(&Item, Severity, Cause)) {
    let mut last_repeated: Option<NaiveDate> = None;
    for pair in equal.windows(2).filter(|pair| (pair[1].date - pair[0].date).num_days() <= DUPLICATE_DAYS) {
        if last_repeated.replace(pair[0].date).is_none_or(|last| (pair[1].date - last).num_days() > HABIT_DAYS.into()) {
            flag(pair[1], Severity::Medium, Cause::Duplicate { of: pair[0].date });
        }
    }
}
