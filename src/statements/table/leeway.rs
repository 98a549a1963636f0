//! Other ways in which a bank may keep its running balance. They are tried only where the usual one fails.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::rows::Rows;
use crate::statements::{
    grid::Grid,
    proof::{self, Proof},
    statement::{Entry, Fate},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Leeway {
    /// It counts the rows that are marked as pending.
    PendingCounted,
    /// Someone has sorted the rows by another column.
    Unordered,
    /// Each row has the balance from before it.
    BalanceBefore,
}

impl Leeway {
    pub const ALL: [Self; 3] = [Self::PendingCounted, Self::Unordered, Self::BalanceBefore];

    /// The rows change only if they add up in this way.
    pub fn settle(self, rows: &mut Rows, grid: &Grid) -> Option<Proof> {
        let mut entries = rows.entries.clone();
        let pending: HashSet<u32> = entries.iter().filter(|it| it.fate == Fate::Pending).map(|it| it.row).collect();
        let mark_pending = |entries: &mut [Entry], fate| {
            entries.iter_mut().filter(|entry| pending.contains(&entry.row)).for_each(|entry| entry.fate = fate);
        };
        match self {
            Self::PendingCounted if pending.is_empty() => return None,
            Self::PendingCounted => mark_pending(&mut entries, Fate::Posted),
            Self::Unordered => put_in_order(&mut entries),
            Self::BalanceBefore => {
                entries.iter_mut().for_each(|it| it.balance = it.balance.map(|before| before + it.amount))
            }
        }
        // One step is too little to show so rare a custom.
        let needed = if self == Self::BalanceBefore { 2 } else { 1 };
        let mut proof =
            proof::settle(&mut entries, &rows.stated, grid).ok().filter(|it| it.balances_checked >= needed)?;
        // Such balances are not those of the books, which leave pending rows out.
        if self == Self::PendingCounted {
            mark_pending(&mut entries, Fate::Pending);
            proof::forget_balances(&mut entries);
            proof.opening = None;
        }
        rows.entries = entries;
        Some(proof)
    }
}

fn put_in_order(entries: &mut [Entry]) {
    entries.sort_by_key(|entry| entry.posting_day().unwrap_or(NaiveDate::MAX));
    let mut reached = None;
    for day in entries.chunk_by_mut(proof::same_day) {
        chain(day, reached);
        reached = day.iter().rev().find_map(|entry| entry.balance);
    }
}

/// Orders a day's rows so that each starts from the balance that the one before it left, if they all can. A balance
/// may come twice, after a refund, so this is a walk that uses each row once (Hierholzer's).
fn chain(day: &mut [Entry], reached: Option<Decimal>) -> Option<()> {
    let before = |entry: &Entry| Some(entry.balance? - entry.amount);
    let (mut leaving, mut surplus) = (HashMap::<_, Vec<Entry>>::new(), HashMap::<_, i32>::new());
    for entry in day.iter().rev() {
        leaving.entry(before(entry)?).or_default().push(*entry);
        *surplus.entry(before(entry)?).or_default() += 1;
        *surplus.entry(entry.balance?).or_default() -= 1;
    }
    let mut at = day.iter().filter_map(before).find(|start| surplus[start] > 0).or(reached).or(before(&day[0]))?;
    let (mut path, mut backwards) = (Vec::new(), Vec::new());
    loop {
        if let Some(next) = leaving.get_mut(&at).and_then(Vec::pop) {
            at = next.balance?;
            path.push(next);
        } else if let Some(last) = path.pop() {
            at = before(&last)?;
            backwards.push(last);
        } else {
            backwards.reverse();
            return (backwards.len() == day.len()).then(|| day.copy_from_slice(&backwards));
        }
    }
}
