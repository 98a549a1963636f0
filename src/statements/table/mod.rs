//! The general reader: from grids of cells to a statement, in a layout that it has never seen.
//!
//! It finds the table (`header`, `columns`), sorts the rows (`body`, `notes`), makes each decision once for the whole
//! file (`calendar`, `notation`, `signs`), reads the rows (`rows`) and holds them to the balances (`balancing`).

mod balancing;
mod body;
mod calendar;
mod claims;
mod columns;
mod header;
mod instalments;
mod labels;
mod notation;
mod notes;
mod rows;
mod sample;
mod sheets;
mod signs;
mod vocabulary;

use std::collections::HashSet;

use self::{
    body::Part,
    calendar::Calendar,
    notation::{Decision, Notation},
    notes::Notes,
    rows::{Plan, Rows},
    signs::Signs,
};
pub use self::{sample::Sample, vocabulary::DateHeading};
use super::{
    Column, Conventions, DecimalMark, Format, Layout, Options, Profile, Refusal, Role, Statement, account,
    grid::Grid,
    period,
    proof::{self, Proof},
};

pub fn read(
    mut grids: Vec<Grid>,
    format: Format,
    profile: Option<&Profile>,
    options: &Options<'_>,
) -> Result<Statement, Refusal> {
    let profile = profile.or_else(|| header::recognize(&grids, options.profiles));
    let mut settings = options.settings.over(profile);
    if format == Format::FixedWidth {
        settings.columns = settings.fixed_width.keys().copied().zip((1..).map(Column::Number)).collect();
    }
    let options = &Options { settings: &settings, ..*options };

    let (mut grid, table) = sheets::take_table(&mut grids, options)?;
    let (mut table, body, account_number) = sheets::own_rows(&mut grid, table, &grids, options)?;
    let mut notes = Notes::default();
    notes.gather(&grid, body.notes.iter().copied());
    grids.iter().for_each(|other| notes.gather(other, 0..other.len().min(header::MAX_PREAMBLE_ROWS)));
    check_currency(&table, &notes, options)?;

    let signs = Signs::decide(body.movements(&grid), &table.names, &mut table.columns, options)?;
    let (names, columns) = (&table.names, &table.columns);
    let dated = body.items.iter().filter(|item| matches!(item.part, Part::Dated | Part::Day));
    let dates = dated.map(|item| grid.row(item.row as usize)).flat_map(|row| {
        [Role::Date, Role::PostDate]
            .into_iter()
            .filter_map(move |role| Some((row.cell(columns.get(role)?).text, row.line)))
    });
    let heading = columns.get(Role::Date).and_then(|column| names.get(column)).map_or("", String::as_str);
    let calendar = Calendar::decide(dates, heading, &notes, options)?;
    let figures = &notes.figures;
    let plan = Plan { grid: &grid, names, columns, body: &body, calendar: &calendar, signs: &signs, figures, options };
    let (notation, Rows { mut entries, texts, .. }, proof) = read_and_prove(&plan)?;
    let (opening, balances) = proof::conclude(&mut entries, proof);
    let closing = period::closing(&entries, opening.filter(|_| proof.is_proven()), &balances);
    let period = calendar.period(&notes, &entries, options.kind);

    let header = distinct_names(names, grid.rows().map(|row| row.width()).skip(table.header.start).max(), options);
    Ok(Statement {
        layout: Layout {
            format,
            sheet: grid.sheet.clone(),
            header_line: table.header.clone().next().map(|first| grid.row(first).line),
            profile: profile.map(|profile| profile.name.clone()),
            columns: columns.named(&header),
            date_order: calendar.order,
            decimal_mark: notation.mark,
        },
        header,
        proven: proof.is_proven(),
        conventions: Conventions {
            date_order: calendar.order.filter(|_| calendar.is_proven),
            decimal_mark: notation.mark.filter(|_| notation.is_proven),
        },
        account_number,
        period,
        opening,
        closing,
        balances,
        grid,
        texts,
        entries,
    })
}

fn check_currency(table: &header::Table, notes: &Notes<'_>, options: &Options<'_>) -> Result<(), Refusal> {
    let mut headings = table.columns.money_columns().filter_map(|column| table.names.get(column));
    headings.try_for_each(|name| account::check_heading(name, options.currency))?;
    let Some((stated, line)) = notes.currency else { return Ok(()) };
    account::check_heading(stated, options.currency).map_err(|refusal| refusal.at(line))
}

fn read_and_prove(plan: &Plan<'_>) -> Result<(Notation, Rows, Proof), Refusal> {
    let with = |notation| {
        let mut rows = rows::read(plan, notation)?;
        let proof = balancing::settle(&mut rows, plan)?;
        Ok((notation, rows, proof))
    };
    let cells = plan.body.movements(plan.grid).flat_map(|row| {
        plan.columns.money(row).chain([plan.columns.cell(row, Role::Balance)]).map(move |cell| (cell, row.line))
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

/// A name for every column, and no two alike, so that a row can be kept as an object.
fn distinct_names(names: &[String], width: Option<usize>, options: &Options<'_>) -> Vec<String> {
    let fields: Vec<_> = options.settings.fixed_width.keys().map(Role::to_string).collect();
    let mut seen = HashSet::new();
    let name = |column: usize| match names.get(column).or(fields.get(column)).filter(|name| !name.is_empty()) {
        Some(name) if seen.insert(name) => name.clone(),
        Some(name) => format!("{name} (column {})", column + 1),
        None => format!("column {}", column + 1),
    };
    (0..width.unwrap_or(0).max(names.len())).map(name).collect()
}
