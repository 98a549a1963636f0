//! Where a source's running balance joins that of the books.

use std::{collections::HashSet, ops::Range};

use rust_decimal::Decimal;

use super::exact::{Known, Step, step};

/// The positions of a source's rows that its balances put past the books.
pub struct Joints {
    /// From the row that starts at a balance on which the books end.
    pub after: Range<usize>,
    /// Up to the row that leaves a balance on which the books begin.
    pub before: Range<usize>,
}

impl Joints {
    pub fn of(rows: &[Option<Step>], known: &[Known]) -> Self {
        let (starts, ends): (HashSet<Decimal>, HashSet<Decimal>) =
            known.iter().filter_map(|one| step(one.amount, one.balance)).unzip();
        let follows = |row: &Option<Step>| row.is_some_and(|(from, _)| ends.contains(&from) && !starts.contains(&from));
        let leads = |row: &Option<Step>| row.is_some_and(|(_, to)| starts.contains(&to) && !ends.contains(&to));
        Self {
            after: rows.iter().position(follows).map_or(0..0, |first| first..rows.len()),
            before: rows.iter().rposition(leads).map_or(0..0, |last| 0..last + 1),
        }
    }
}
