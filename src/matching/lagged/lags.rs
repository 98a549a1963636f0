//! How long purchases wait for their posting, as the movements that two layouts both show tell it.

use std::collections::{HashMap, HashSet};

use rust_decimal::Decimal;
use uuid::Uuid;

use super::ODDS_FOR_HABITS;
use crate::matching::{
    Dates, Layout, MAX_LAG_DAYS, Source,
    evidence::{Evidence, WITNESSES_PAST_CHANCE},
    stretch::{Day, Line, Stretch},
};

/// The lag of each distinctive movement.
#[derive(Clone, Default)]
pub(super) struct Lags(HashMap<Uuid, Day>);

impl Lags {
    pub fn note(&mut self, a: &Line<'_>, b: &Line<'_>) {
        if let Some(known) = a.known.or(b.known) {
            self.0.insert(known.movement, (a.day - b.day).abs());
        }
    }

    pub fn longest_seen(&self) -> Day {
        self.0.values().copied().max().unwrap_or(0)
    }

    /// The longest lag that would have gone unseen once in `odds` times, were all lags up to it equally likely.
    /// `at_least` is known to occur.
    pub fn longest(&self, at_least: Day, odds: f64) -> Day {
        let seen = self.longest_seen().max(at_least);
        let longest = f64::from(seen + 1) * odds.powf(1.0 / self.0.len() as f64) - 1.0;
        MAX_LAG_DAYS.min(longest as Day)
    }
}

/// By the names of two layouts, in order.
#[derive(Default)]
pub struct KnownLags<'a>(HashMap<[&'a str; 2], Lags>);

impl<'a> KnownLags<'a> {
    pub fn of(stretches: &[Stretch<'a>], evidence: &[Evidence<'_, 'a>], habits: &HashSet<Decimal>) -> Self {
        let (mut lags, mut firsts) = (Self::default(), HashMap::new());
        for evidence in
            evidence.iter().filter(|it| !it.is_one_layout && it.landmarks().nth(WITNESSES_PAST_CHANCE - 1).is_some())
        {
            let between = lags.0.entry(key(evidence.one.layout, evidence.other.layout)).or_default();
            evidence.landmarks().map(|pair| evidence.lines(pair)).for_each(|(own, known)| between.note(known, own));
        }
        if stretches.iter().all(|stretch| stretch.layout.name == stretches[0].layout.name) {
            return lags;
        }
        for stretch in stretches {
            for line in stretch.lines.iter().filter(|line| !habits.contains(&line.row.amount)) {
                let Some(known) = line.known else { continue };
                let (layout, first) = *firsts.entry(known.movement).or_insert((stretch.layout, line));
                if layout.name != stretch.layout.name {
                    lags.0.entry(key(layout, stretch.layout)).or_default().note(first, line);
                }
            }
        }
        lags
    }

    /// Whether a layout that is not dated by purchase has dated many movements just as this one does.
    pub fn has_none(&self, layout: &'a Layout, sources: &'a [Source]) -> bool {
        let posted = sources.iter().filter(|source| source.layout.dates != Dates::Purchase);
        posted
            .filter_map(|source| self.0.get(&key(layout, &source.layout)))
            .any(|lags| lags.longest(0, ODDS_FOR_HABITS) <= 1)
    }

    pub(super) fn between(&self, a: &'a Layout, b: &'a Layout) -> Lags {
        self.0.get(&key(a, b)).cloned().unwrap_or_default()
    }
}

fn key<'a>(a: &'a Layout, b: &'a Layout) -> [&'a str; 2] {
    [a.name.as_str().min(&b.name), a.name.as_str().max(&b.name)]
}
