//! Letting the bank's balances settle the signs that a table leaves open.

use rust_decimal::Decimal;

use super::{
    labels,
    rows::{Plan, Rows},
    signs::{self, Signs},
    vocabulary::DEBIT,
};
use crate::statements::{
    AccountKind, Refusal,
    proof::{self, Disagreement, Kind, Proof},
    refusal::quote,
    statement::{Entry, Fate},
};

/// Puts the rows oldest first and proves them, as far as the file allows.
pub fn settle(rows: &mut Rows, plan: &Plan<'_>) -> Result<Proof, Refusal> {
    let is_assumed = matches!(plan.signs, Signs::Signed { is_assumed: true, .. });
    let is_unsigned = is_assumed && rows.entries.iter().all(|entry| entry.amount.is_sign_positive());
    let outcome = match plan.options.kind {
        AccountKind::Card => settle_card(rows, plan),
        AccountKind::Account => match attempt(rows, plan) {
            Err(first) if is_assumed => with_other_signs(rows, plan, is_unsigned)?.ok_or(first),
            outcome => outcome,
        },
    };
    let proof = match outcome {
        Ok(proof) => proof,
        Err(_) if plan.options.ignore_balances => {
            proof::order_by_dates(&mut rows.entries);
            Proof::default()
        }
        Err(disagreement) => return Err(disagreement.refusal),
    };
    if is_unsigned && proof.balances_checked == 0 {
        refuse_unsigned_purchases(rows, plan)?;
    }
    // Unchecked, a card's balance may be a debt written as positive or as negative.
    if plan.options.ignore_balances || plan.options.kind == AccountKind::Card && proof.balances_checked == 0 {
        proof::forget_balances(&mut rows.entries);
        return Ok(if plan.options.ignore_balances { Proof::default() } else { Proof { opening: None, ..proof } });
    }
    Ok(proof)
}

fn attempt(rows: &mut Rows, plan: &Plan<'_>) -> Result<Proof, Disagreement> {
    proof::settle(&mut rows.entries, &rows.stated, plan.grid)
}

/// Most cards write the debt as a positive balance.
fn settle_card(rows: &mut Rows, plan: &Plan<'_>) -> Result<Proof, Disagreement> {
    let negate_balances = |rows: &mut Rows| {
        let figures =
            rows.stated.figures.iter_mut().filter(|figure| matches!(figure.kind, Kind::Opening | Kind::Closing));
        let balances = rows.entries.iter_mut().filter_map(|entry| entry.balance.as_mut());
        for amount in balances.chain(figures.map(|figure| &mut figure.amount)).filter(|amount| !amount.is_zero()) {
            *amount = -*amount;
        }
    };
    negate_balances(rows);
    attempt(rows, plan).or_else(|first| {
        negate_balances(rows);
        attempt(rows, plan).map_err(|second| first.or_further(second))
    })
}

/// Tries money out as positive, and then amounts that have no sign at all. On failure the amounts are as they were.
fn with_other_signs(rows: &mut Rows, plan: &Plan<'_>, is_unsigned: bool) -> Result<Option<Proof>, Refusal> {
    let negate = |rows: &mut Rows| {
        rows.entries.iter_mut().filter(|entry| entry.is_movement()).for_each(|entry| entry.amount = -entry.amount);
    };
    let is_negative_purchase = |entry: &Entry| {
        entry.amount.is_sign_negative() && signs::is_purchase(rows.texts.get(plan.grid, entry.description))
    };
    if is_unsigned && rows.entries.iter().any(|entry| entry.fate == Fate::Pending) {
        return Ok(None);
    }
    if is_unsigned {
        for &newest_first in proof::possible_orders(&rows.entries) {
            let unknown = take_signs_from_balances(rows, newest_first);
            if let Ok(proof) = attempt(rows, plan) {
                return unknown.map_or(Ok(Some(proof)), |row| leave_out(rows, plan, row, proof).map(Some));
            }
            rows.entries.iter_mut().for_each(|entry| entry.amount = entry.amount.abs());
        }
    } else if rows.entries.iter().any(is_negative_purchase) {
        return Ok(None);
    }
    negate(rows);
    let proof = attempt(rows, plan).ok();
    if proof.is_none() {
        negate(rows);
    }
    Ok(proof)
}

/// Signs each amount by the change in the balance. Returns the first row if no balance precedes it.
fn take_signs_from_balances(rows: &mut Rows, newest_first: bool) -> Option<u32> {
    let opening = rows.stated.figures.iter().find(|figure| figure.kind == Kind::Opening);
    let mut before: Option<Decimal> = opening.map(|figure| figure.amount);
    let (count, mut unknown) = (rows.entries.len(), None);
    for step in 0..count {
        let entry = &mut rows.entries[if newest_first { count - 1 - step } else { step }];
        if entry.fate == Fate::Posted {
            match before.zip(entry.balance) {
                Some((before, after)) if after < before => entry.amount = -entry.amount,
                None if before.is_none() => unknown = unknown.or(Some(entry.row)),
                _ => {}
            }
        }
        before = entry.balance.or(before);
    }
    unknown
}

fn leave_out(rows: &mut Rows, plan: &Plan<'_>, row: u32, proof: Proof) -> Result<Proof, Refusal> {
    let fault = signs::ambiguous("the amounts have no sign, and no balance before this row shows which way it went");
    let is_only_one =
        rows.entries.iter().find(|entry| entry.is_movement()).is_some_and(|entry| entry.balance.is_some());
    if !plan.options.partial || !is_only_one {
        return Err(fault.at(plan.grid.row(row as usize).line).for_whole_file());
    }
    for entry in rows.entries.iter_mut().filter(|entry| entry.row == row) {
        *entry = Entry::unreadable(row, &fault, &mut rows.texts);
    }
    Ok(Proof { is_complete: false, opening: None, ..proof })
}

/// Amounts that are all positive are all money in, unless some row plainly is not.
fn refuse_unsigned_purchases(rows: &Rows, plan: &Plan<'_>) -> Result<(), Refusal> {
    const SAMPLE_ROWS: usize = 5000;
    let mut movements = rows.entries.iter().filter(|entry| entry.is_movement()).take(SAMPLE_ROWS);
    let in_a_row = movements.find_map(|entry| {
        let (row, description) = (plan.grid.row(entry.row as usize), rows.texts.get(plan.grid, entry.description));
        let is_out = signs::is_purchase(description) || row.filled().any(|(_, cell)| signs::says_money_out(cell.text));
        is_out.then(|| (quote(description), row.line))
    });
    let in_a_title = || {
        let mut notes = plan.body.notes.iter().map(|index| plan.grid.row(*index));
        notes.find_map(|row| {
            labels::title(row).filter(|title| DEBIT.begin(title)).map(|title| (quote(&title), row.line))
        })
    };
    let Some((text, line)) = in_a_row.or_else(in_a_title) else { return Ok(()) };
    let message = format!(
        "no amount has a sign, yet {text} looks like money out; in the feed's config, set `sign` to \
         `money_out_positive` or `money_out_negative`, or `columns.direction` to the column that tells"
    );
    Err(signs::ambiguous(&message).at(line))
}
