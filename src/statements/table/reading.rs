//! One reading of a table, and the choice among several.

use super::{
    balancing,
    body::{Body, Part},
    calendar::Calendar,
    columns::Columns,
    currency,
    header::{self, Table},
    notation::{Decision, Notation},
    notes::Notes,
    rows::{self, Plan, Rows},
    signs::Signs,
    vocabulary,
};
use crate::statements::{
    DecimalMark, Options, Period, Refusal, Role, grid::Grid, proof::Proof, refusal::quote, statement::Entry,
};

pub struct Reading {
    pub columns: Columns,
    pub calendar: Calendar,
    pub notation: Notation,
    pub rows: Rows,
    pub proof: Proof,
    pub period: Option<Period>,
}

impl Reading {
    fn adds_up(&self) -> bool {
        self.proof.balances_checked > 0
    }

    fn amounts(&self) -> Vec<(u32, rust_decimal::Decimal)> {
        let movements = self.rows.entries.iter().filter(|entry| entry.is_movement());
        let mut amounts: Vec<_> = movements.map(|Entry { row, amount, .. }| (*row, *amount)).collect();
        amounts.sort_unstable();
        amounts
    }
}

/// If none does, the likeliest stands or falls, unless there is a `doubt` about it.
pub fn the_one_that_adds_up(
    likeliest: Result<Reading, Refusal>,
    others: impl Iterator<Item = Result<Reading, Refusal>>,
    doubt: Option<Refusal>,
) -> Result<Reading, Refusal> {
    let (mut found, otherwise) = match likeliest {
        Ok(reading) if reading.adds_up() && doubt.is_none() => return Ok(reading),
        Ok(reading) if reading.adds_up() => (Some(reading), None),
        unproven => (None, Some(unproven)),
    };
    let two_ways =
        || Refusal::new("UNKNOWN_COLUMNS", "the balances add up in two ways; declare `columns` in the feed's config");
    for other in others.flatten().filter(Reading::adds_up) {
        match &found {
            Some(first) if first.amounts() != other.amounts() => return Err(doubt.unwrap_or_else(two_ways)),
            Some(_) => {}
            None => found = Some(other),
        }
    }
    match (found.map(Ok).or(otherwise).unwrap_or_else(|| Err(two_ways())), doubt) {
        (Ok(reading), _) if reading.adds_up() => Ok(reading),
        (Err(refusal), _) if refusal.code == "BALANCE_MISMATCH" => Err(refusal),
        (outcome, doubt) => doubt.map_or(outcome, Err),
    }
}

pub fn of(
    grid: &Grid,
    table: &Table,
    body: &Body,
    other_sheets: &[Grid],
    options: &Options<'_>,
) -> Result<Reading, Refusal> {
    let mut notes = Notes::default();
    notes.gather(grid, body.notes.iter().copied());
    other_sheets.iter().for_each(|other| notes.gather(other, 0..other.len().min(header::MAX_PREAMBLE_ROWS)));
    for row in [body.movements(grid).next(), body.movements(grid).last()].into_iter().flatten() {
        notes
            .figures
            .extend(table.columns.repeated.iter().map(|(label, column)| (*label, row.cell(*column), row.line)));
    }
    currency::check(grid, table, body, &notes, options.currency)?;

    let (names, mut columns) = (&table.names, table.columns.clone());
    let signs = Signs::decide(body.movements(grid), names, &mut columns, options)?;
    let dated = body.items.iter().filter(|item| matches!(item.part, Part::Dated | Part::Day | Part::Labelled(_)));
    let date_columns = [Role::Date, Role::PostDate].map(|role| columns.get(role));
    let dates = dated
        .map(|item| grid.row(item.row as usize))
        .flat_map(|row| date_columns.into_iter().flatten().map(move |column| (row.cell(column).text, row.line)));
    let heading = columns.get(Role::Date).and_then(|column| names.get(column)).map_or("", String::as_str);
    let calendar = Calendar::decide(dates, heading, &notes, grid.counts_from_1904, options)?;
    let figures = &notes.figures;
    let plan = Plan { grid, names, columns: &columns, body, calendar: &calendar, signs: &signs, figures, options };
    let (notation, rows, proof) = read_and_prove(&plan).map_err(|refusal| doubting_the_balance(refusal, &plan))?;
    let period = calendar.period(&notes, &rows.entries, options.kind);
    Ok(Reading { columns, calendar, notation, rows, proof, period })
}

/// A column that only behaved as a balance may be none.
fn doubting_the_balance(mut refusal: Refusal, plan: &Plan<'_>) -> Refusal {
    let name = plan.columns.get(Role::Balance).and_then(|column| plan.names.get(column));
    let is_unnamed = |name: &&String| !matches!(vocabulary::role_of(name, plan.options.kind), Some((Role::Balance, _)));
    if let Some(name) = name.filter(is_unnamed).filter(|_| refusal.code == "BALANCE_MISMATCH") {
        refusal.message +=
            &format!(" (if {} is no balance, set `columns.balance: 0` in the feed's config)", quote(name));
    }
    refusal
}

fn read_and_prove(plan: &Plan<'_>) -> Result<(Notation, Rows, Proof), Refusal> {
    let with = |notation| {
        let mut rows = rows::read(plan, notation)?;
        let proof = balancing::settle(&mut rows, plan)?;
        Ok((notation, rows, proof))
    };
    let cells = plan.body.movements(plan.grid).flat_map(|row| {
        plan.columns
            .money(row)
            .chain([Role::Balance, Role::Fee].map(|role| plan.columns.cell(row, role)))
            .map(move |cell| (cell, row.line))
    });
    let doubt = match Notation::decide(cells, plan.figures.iter().map(|(_, cell, _)| *cell), plan.options) {
        Decision::Made(notation) => return with(notation),
        Decision::Open(doubt) => doubt,
    };
    let assuming = |mark| Notation::assumed(mark, plan.options.currency);
    let holds = |mark| with(assuming(mark)).is_ok_and(|(_, _, proof): (_, _, Proof)| proof.is_proven());
    match (holds(DecimalMark::Dot), holds(DecimalMark::Comma)) {
        (true, false) => with(assuming(DecimalMark::Dot).proven()),
        (false, true) => with(assuming(DecimalMark::Comma).proven()),
        _ => with(assuming(plan.options.remembered.decimal_mark.ok_or(doubt)?)),
    }
}
