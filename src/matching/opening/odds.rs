//! The amounts that a sum may come to, each with its chance.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

/// Only the likeliest are kept, which bounds the work where many rows are in doubt.
const MAX_AMOUNTS: usize = 512;

pub struct Odds(BTreeMap<Decimal, f64>);

impl Odds {
    /// The weights need not add up to one, and an amount may come twice.
    pub fn of(weights: impl IntoIterator<Item = (Decimal, f64)>) -> Self {
        let mut all = BTreeMap::new();
        for (amount, weight) in weights.into_iter().filter(|(_, weight)| *weight > 0.0) {
            *all.entry(amount).or_insert(0.0) += weight;
        }
        let total: f64 = all.values().sum();
        let mut all: Vec<(Decimal, f64)> = all.into_iter().map(|(amount, weight)| (amount, weight / total)).collect();
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        Self(all.into_iter().take(MAX_AMOUNTS).collect())
    }

    /// Of amounts that each count with some chance.
    pub fn sum(parts: impl Iterator<Item = (Decimal, f64)>) -> Self {
        let (sure, doubtful): (Vec<_>, Vec<_>) = parts.filter(|it| it.1 > 0.0).partition(|it| it.1 >= 1.0);
        let sure = Self::of([(sure.iter().map(|(amount, _)| amount).sum(), 1.0)]);
        let perhaps = |(amount, chance)| Self::of([(amount, chance), (Decimal::ZERO, 1.0 - chance)]);
        doubtful.into_iter().map(perhaps).fold(sure, |sum, part| sum.plus(&part))
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::of(self.iter().flat_map(|(a, chance)| other.iter().map(move |(b, its)| (a + b, chance * its))))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Decimal, f64)> {
        self.0.iter().map(|(&amount, &chance)| (amount, chance))
    }

    pub fn chance(&self, amount: Decimal) -> f64 {
        self.0.get(&amount).copied().unwrap_or(0.0)
    }
}
