//! The balance proof: the rows must add up to the figures that the bank states.

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::{
    Refusal, StatedBalance,
    grid::Grid,
    statement::{Entry, Fate},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Opening,
    Closing,
    MoneyOut,
    MoneyIn,
    /// The total of a single amount column.
    Net,
}

/// A figure stated for the whole file.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    pub kind: Kind,
    pub amount: Decimal,
    pub line: u32,
    /// Whether it must hold. One that may cover other rows (a subtotal, today's balance) counts only if it does.
    pub is_binding: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Stated {
    /// In the order of the file.
    pub figures: Vec<Figure>,
    /// Reversals written as negative debits or credits, which the bank's totals take off both sides.
    pub reversals: Decimal,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Proof {
    pub balances_checked: usize,
    pub totals_checked: usize,
    /// No row was unreadable.
    pub is_complete: bool,
    pub opening: Option<Decimal>,
}

#[derive(Debug)]
pub struct Disagreement {
    /// Of several failed readings, the one that got furthest names the row at fault.
    pub checks_passed: usize,
    pub refusal: Refusal,
}

impl Proof {
    pub fn is_proven(self) -> bool {
        self.is_complete && self.balances_checked + self.totals_checked > 0
    }
}

impl Disagreement {
    pub fn or_further(self, other: Self) -> Self {
        if other.checks_passed > self.checks_passed { other } else { self }
    }
}

pub fn mismatch(line: u32, what: &str) -> Refusal {
    let way_out = "a row may be missing or altered; download the statement again, or use --ignore-balances";
    Refusal::new("BALANCE_MISMATCH", format!("{what}: {way_out}")).at(line)
}

/// The orders in which the file may run, as "is newest first", the likelier one first.
pub fn possible_orders(entries: &[Entry]) -> &'static [bool] {
    let days = || entries.iter().filter(|entry| entry.fate == Fate::Posted).filter_map(Entry::posting_day);
    let steps = days().zip(days().skip(1));
    match steps.fold((0, 0), |(up, down), (one, next)| (up + usize::from(one < next), down + usize::from(one > next))) {
        (1.., 0) => &[false],
        (0, 1..) => &[true],
        (up, down) if down > up => &[true, false],
        _ => &[false, true],
    }
}

/// Puts the entries oldest first, in an order in which the stated figures hold. On failure they stay as they were.
pub fn settle(entries: &mut [Entry], stated: &Stated, grid: &Grid) -> Result<Proof, Disagreement> {
    let arrange = |entries: &mut [Entry], newest_first: bool, days_reversed: bool| {
        if newest_first {
            entries.reverse();
        }
        if days_reversed {
            entries.chunk_by_mut(same_day).for_each(<[Entry]>::reverse);
        }
    };
    let mut failure: Option<Disagreement> = None;
    let orders = possible_orders(entries);
    // Some banks list a day's rows against the order of the days, and some give each row its day's closing balance.
    for (days_reversed, daily) in [(false, false), (true, false), (false, true)] {
        for &newest_first in orders {
            arrange(entries, newest_first, days_reversed);
            match check(entries, stated, grid, newest_first, daily) {
                Ok(proof) if failure.is_none() || proof.balances_checked > 0 => {
                    if daily {
                        keep_day_end_balances(entries);
                    }
                    return Ok(proof);
                }
                Ok(_) => {}
                Err(next) => failure = Some(failure.into_iter().fold(next, |next, best| best.or_further(next))),
            }
            arrange(entries, newest_first, days_reversed);
        }
    }
    failure.map_or(Ok(Proof::default()), Err)
}

pub fn same_day(one: &Entry, other: &Entry) -> bool {
    one.posting_day() == other.posting_day()
}

fn keep_day_end_balances(entries: &mut [Entry]) {
    for day in entries.chunk_by_mut(same_day) {
        let closing = day.iter_mut().fold(None, |found, entry| entry.balance.take().or(found));
        day[day.len() - 1].balance = closing;
    }
}

#[derive(Default)]
struct Sums {
    money_in: Decimal,
    money_out: Decimal,
}

impl Sums {
    fn add(&mut self, amount: Decimal) {
        *if amount.is_sign_negative() { &mut self.money_out } else { &mut self.money_in } += amount.abs();
    }

    fn net(&self) -> Decimal {
        self.money_in - self.money_out
    }
}

fn check(entries: &[Entry], stated: &Stated, grid: &Grid, reversed: bool, daily: bool) -> Result<Proof, Disagreement> {
    // A statement of several pages states an opening and a closing balance on each.
    let outermost = |kind, last: bool| {
        let mut figures = stated.figures.iter().filter(|figure| figure.kind == kind && figure.is_binding);
        if last { figures.next_back() } else { figures.next() }
    };
    let opening = outermost(Kind::Opening, reversed).map(|figure| figure.amount);
    let mut proof = Proof { is_complete: true, opening, ..Proof::default() };
    let disagreement = |proof: &Proof, line, what: String| Disagreement {
        checks_passed: proof.balances_checked + proof.totals_checked,
        refusal: mismatch(line, &what),
    };
    let (mut posted, mut pending) = (Sums::default(), Sums::default());
    let mut balance = opening;
    for group in entries.chunk_by(|one, other| daily && same_day(one, other)) {
        for entry in group {
            match entry.fate {
                Fate::Posted => {
                    posted.add(entry.amount);
                    balance = balance.map(|balance| balance + entry.amount);
                }
                Fate::Pending => pending.add(entry.amount),
                Fate::Unreadable => (balance, proof.is_complete) = (None, false),
                Fate::Skipped => {}
            }
        }
        let mut is_checked = balance.is_some();
        for (entry, written) in
            group.iter().filter(|entry| entry.fate != Fate::Pending).filter_map(|entry| Some((entry, entry.balance?)))
        {
            match balance.replace(written) {
                Some(expected) if expected != written => {
                    let what = format!("the running balance is {written}, but the rows give {expected}");
                    return Err(disagreement(&proof, entry.line(grid), what));
                }
                None if proof.is_complete => proof.opening = Some(written - posted.net()),
                _ => proof.balances_checked += usize::from(std::mem::take(&mut is_checked)),
            }
        }
    }
    if !proof.is_complete {
        return Ok(proof);
    }

    match (outermost(Kind::Closing, !reversed), balance) {
        (Some(closing), Some(expected)) if [expected, expected + pending.net()].contains(&closing.amount) => {
            proof.balances_checked += 1;
        }
        (Some(closing), Some(expected)) => {
            let what = format!("the closing balance is {}, but the rows give {expected}", closing.amount);
            return Err(disagreement(&proof, closing.line, what));
        }
        (Some(closing), None) => proof.opening = Some(closing.amount - posted.net()),
        (None, _) => {}
    }
    let (money_in, money_out, reversals) = (posted.money_in, posted.money_out, stated.reversals);
    for (kind, name, sums) in [
        (Kind::MoneyOut, "total of debits", [money_out, money_out - reversals, money_out + pending.money_out]),
        (Kind::MoneyIn, "total of credits", [money_in, money_in - reversals, money_in + pending.money_in]),
        (Kind::Net, "total", [posted.net(), posted.net() + pending.net(), money_in + money_out]),
    ] {
        let figures = || stated.figures.iter().filter(|figure| figure.kind == kind);
        let holds = |amount: Decimal| sums.iter().any(|sum| sum.abs() == amount.abs());
        // One figure may be the total, or they may be its parts.
        if figures().any(|figure| holds(figure.amount)) || holds(figures().map(|figure| figure.amount.abs()).sum()) {
            proof.totals_checked += usize::from(figures().any(|figure| !figure.amount.is_zero()));
        } else if let Some(figure) = figures().find(|figure| figure.is_binding) {
            let what = format!("the {name} is {}, but the rows add up to {}", figure.amount, sums[0]);
            return Err(disagreement(&proof, figure.line, what));
        }
    }
    Ok(proof)
}

/// Gives each row the balance that follows from the proof, and returns the opening and end-of-day balances.
pub fn conclude(entries: &mut [Entry], proof: Proof) -> (Option<StatedBalance>, Vec<StatedBalance>) {
    if let Some(mut balance) = proof.opening.filter(|_| proof.is_complete && proof.balances_checked > 0) {
        for entry in entries.iter_mut().filter(|entry| entry.fate == Fate::Posted) {
            balance += entry.amount;
            entry.balance = Some(balance);
        }
    }
    // A row's balance closes its day only if every row after it is later, and none before it is.
    let counted = || entries.iter().filter(|entry| entry.fate != Fate::Skipped || entry.balance.is_some());
    let mut earliest_after = NaiveDate::MAX;
    let mut balances = Vec::new();
    for entry in counted().rev() {
        let Some(date) = entry.posting_day() else { continue };
        if let Some(amount) = entry.balance.filter(|_| date < earliest_after) {
            balances.push((entry.row, StatedBalance { date, amount }));
        }
        earliest_after = earliest_after.min(date);
    }
    let mut latest_before = NaiveDate::MIN;
    let mut day_ends = Vec::new();
    for entry in counted() {
        latest_before = latest_before.max(entry.posting_day().unwrap_or(NaiveDate::MIN));
        let closed = balances.pop_if(|(row, _)| *row == entry.row);
        day_ends.extend(closed.map(|(_, balance)| balance).filter(|balance| balance.date == latest_before));
    }
    let opening = proof.opening.filter(|_| earliest_after < NaiveDate::MAX);
    (opening.map(|amount| StatedBalance { date: earliest_after, amount }), day_ends)
}

/// Puts the entries oldest first by their dates alone.
pub fn order_by_dates(entries: &mut [Entry]) {
    if possible_orders(entries)[0] {
        entries.reverse();
    }
}

pub fn forget_balances(entries: &mut [Entry]) {
    entries.iter_mut().for_each(|entry| entry.balance = None);
}
