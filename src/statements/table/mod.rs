//! The general reader: from grids of cells to a statement, in a layout that it has never seen.
//!
//! It finds the table (`header`), and the readings that its columns allow (`survey`, `chooser`). For a reading it sorts
//! the rows (`body`, `notes`), makes each decision once for the whole file (`calendar`, `notation`, `signs`), reads the
//! rows (`rows`) and holds them to the balances (`balancing`). Of several readings, it takes the only one that adds up.

mod balancing;
mod body;
mod calendar;
mod chooser;
mod claims;
mod columns;
mod currency;
mod header;
mod instalments;
pub(super) mod labels;
mod leeway;
mod notation;
mod notes;
mod reading;
mod restated;
mod rows;
mod sample;
mod sheets;
mod signs;
mod statuses;
mod survey;
mod unsigned;
mod vocabulary;

use std::collections::HashSet;

use self::{body::Body, columns::Columns, header::Table, reading::Reading, rows::Rows};
pub use self::{sample::Sample, vocabulary::DateHeading};
use super::{
    Column, Conventions, Format, Layout, Options, Profile, Refusal, Role, Statement, grid::Grid, period, proof,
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
    let (table, body, account_number) = sheets::own_rows(&mut grid, table, &grids, options)?;
    let read = |table: &Table, body: &Body| reading::of(&grid, table, body, &grids, options);
    let read_other = |columns: &Columns| {
        let table = Table { columns: columns.clone(), other_readings: Vec::new(), ..table.clone() };
        read(&table, &body::sort(&grid, &table, options))
    };
    let Reading { columns, calendar, notation, rows: Rows { mut entries, texts, .. }, proof, period } =
        reading::the_one_that_adds_up(
            read(&table, &body),
            table.other_readings.iter().map(read_other),
            table.doubt.clone(),
        )?;
    let (opening, balances) = proof::conclude(&mut entries, proof);
    let closing = period::closing(&entries, opening.filter(|_| proof.is_proven()), &balances);

    let header =
        distinct_names(&table.names, grid.rows().map(|row| row.width()).skip(table.header.start).max(), options);
    Ok(Statement {
        layout: Layout {
            format,
            sheet: grid.sheet.clone(),
            header_line: table.header.clone().next().map(|first| grid.row(first).line),
            profile: profile.map(|profile| profile.name.clone()),
            columns: columns.named(&header),
            date_order: calendar.order,
            decimal_mark: notation.mark,
            time_zone: calendar.zone,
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
        corrections: Vec::new(),
        grid,
        texts,
        entries,
    })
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
