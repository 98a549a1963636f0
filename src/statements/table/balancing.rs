//! Letting the bank's balances settle what a table leaves open: its signs, its order, and rows that may be totals.

use rust_decimal::Decimal;

use super::{
    leeway::Leeway,
    restated,
    rows::{Plan, Rows},
    signs::{self, Signs},
    statuses, unsigned,
};
use crate::statements::{
    AccountKind, Refusal,
    proof::{self, Disagreement, Kind, Proof},
    statement::{Entry, Fate},
};

/// Puts the rows oldest first and proves them, as far as the file allows.
pub fn settle(rows: &mut Rows, plan: &Plan<'_>) -> Result<Proof, Refusal> {
    let suspect = restated::set_aside(rows, plan);
    let is_unsigned = unsigned::are_all(rows, plan);
    let mut outcome = prove(rows, plan, is_unsigned)?;
    // A closing balance shows whether the row counts.
    if let Some(restated::Suspect { row, refusal }) = suspect {
        let has_closing = rows.stated.figures.iter().any(|figure| figure.kind == Kind::Closing && figure.is_binding);
        if has_closing && outcome.is_err() {
            let total = Entry::skipped(row, "total row", &mut rows.texts);
            rows.entries.iter_mut().filter(|entry| entry.row == row).for_each(|entry| *entry = total);
            outcome = prove(rows, plan, is_unsigned)?;
        }
        if !(has_closing && outcome.as_ref().is_ok_and(|proof| proof.balances_checked > 0)) {
            return Err(refusal);
        }
    }
    let proof = match outcome {
        Ok(proof) => proof,
        Err(_) if plan.options.ignore_balances => {
            proof::order_by_dates(&mut rows.entries);
            Proof::default()
        }
        Err(disagreement) => return Err(disagreement.refusal),
    };
    rows.entries.iter_mut().filter(|entry| entry.fate == Fate::Pending).for_each(|entry| entry.balance = None);
    if proof.balances_checked == 0 {
        unsigned::check(rows, plan)?;
        statuses::check(rows, plan)?;
    }
    // Unchecked, a card's balance may be a debt written as positive or as negative.
    if plan.options.ignore_balances || plan.options.kind == AccountKind::Card && proof.balances_checked == 0 {
        proof::forget_balances(&mut rows.entries);
        let proof = if plan.options.ignore_balances { Proof { is_complete: false, ..proof } } else { proof };
        return Ok(Proof { opening: None, ..proof });
    }
    Ok(proof)
}

/// Tries the balances as they are usually kept, with each sign that is open, and then with each leeway.
fn prove(rows: &mut Rows, plan: &Plan<'_>, is_unsigned: bool) -> Result<Result<Proof, Disagreement>, Refusal> {
    let is_assumed = matches!(plan.signs, Signs::Signed { is_assumed: true, .. });
    let mut disagreement: Option<Disagreement> = None;
    for leeway in std::iter::once(None).chain(Leeway::ALL.map(Some)) {
        let mut attempt = |rows: &mut Rows| match leeway {
            Some(leeway) => leeway.settle(rows, plan.grid),
            None => proof::settle(&mut rows.entries, &rows.stated, plan.grid)
                .map_err(|next| {
                    disagreement = Some(disagreement.take().into_iter().fold(next, |next, best| best.or_further(next)))
                })
                .ok(),
        };
        let proof = match plan.options.kind {
            AccountKind::Card => settle_card(rows, &mut attempt),
            AccountKind::Account => match attempt(rows) {
                None if is_assumed => with_other_signs(rows, plan, is_unsigned, &mut attempt)?,
                proof => proof,
            },
        };
        if let Some(proof) = proof {
            return Ok(Ok(proof));
        }
    }
    Ok(disagreement.map_or(Ok(Proof::default()), Err))
}

type Attempt<'a> = &'a mut dyn FnMut(&mut Rows) -> Option<Proof>;

/// Most cards write the debt as a positive balance.
fn settle_card(rows: &mut Rows, attempt: Attempt<'_>) -> Option<Proof> {
    let negate_balances = |rows: &mut Rows| {
        let figures =
            rows.stated.figures.iter_mut().filter(|figure| matches!(figure.kind, Kind::Opening | Kind::Closing));
        let balances = rows.entries.iter_mut().filter_map(|entry| entry.balance.as_mut());
        for amount in balances.chain(figures.map(|figure| &mut figure.amount)).filter(|amount| !amount.is_zero()) {
            *amount = -*amount;
        }
    };
    negate_balances(rows);
    attempt(rows).or_else(|| {
        negate_balances(rows);
        attempt(rows)
    })
}

/// Tries money out as positive, and then amounts that have no sign at all. On failure the amounts are as they were.
fn with_other_signs(
    rows: &mut Rows,
    plan: &Plan<'_>,
    is_unsigned: bool,
    attempt: Attempt<'_>,
) -> Result<Option<Proof>, Refusal> {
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
            let unknown =
                take_signs_from_balances(rows, newest_first).filter(|row| !unsigned::sign_by_flag(rows, plan, *row));
            if let Some(proof) = attempt(rows) {
                return unknown.map_or(Ok(Some(proof)), |row| leave_out(rows, plan, row, proof).map(Some));
            }
            rows.entries.iter_mut().for_each(|entry| entry.amount = entry.amount.abs());
        }
    } else if rows.entries.iter().any(is_negative_purchase) {
        return Ok(None);
    }
    negate(rows);
    let proof = attempt(rows);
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
    let fault = signs::ambiguous(
        "the amounts have no sign, and no balance before this row shows which way it went (a line such as \
         `Opening balance: 1000` above the header gives it)",
    );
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
