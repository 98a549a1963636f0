//! Finding a sheet's table of movements: its header may be anywhere, span two rows or be missing.

use std::ops::Range;

use super::{
    chooser::{self, Choice},
    columns::Columns,
    labels,
    survey::Survey,
    vocabulary,
};
use crate::statements::{
    AccountKind, Column, Options, Profile, Refusal, Role, amounts, dates,
    grid::{Grid, GridRow},
    words,
};

/// The header is among this many rows that are not blank.
pub const MAX_PREAMBLE_ROWS: usize = 300;
const SAMPLE_ROWS: usize = 100;

#[derive(Clone)]
pub struct Table {
    /// The rows of the header. Empty where there is none.
    pub header: Range<usize>,
    pub names: Vec<String>,
    /// The likeliest reading.
    pub columns: Columns,
    /// Those that the balances may prefer.
    pub other_readings: Vec<Columns>,
    /// Why the likeliest is not to be taken unless they prove it.
    pub doubt: Option<Refusal>,
    pub merit: Merit,
}

/// Tables compare by these, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Merit {
    pub has_rows: bool,
    pub is_named: bool,
    pub is_not_summary: bool,
    pub has_description: bool,
    pub has_balance: bool,
    pub rows: usize,
}

/// The roles that a row's texts would have as column names.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Roles(u32);

impl Roles {
    pub fn of(names: &[String], kind: AccountKind) -> Self {
        let roles = names.iter().filter(|name| !name.is_empty()).filter_map(|name| vocabulary::role_of(name, kind));
        Self(roles.fold(0, |set, (role, _)| set | 1 << role as u32))
    }

    pub fn any(self, roles: &[Role]) -> bool {
        roles.iter().any(|role| self.0 & 1 << *role as u32 != 0)
    }

    pub fn has_date(self) -> bool {
        self.any(&[Role::Date, Role::PostDate])
    }

    pub fn has_money(self) -> bool {
        self.any(&[Role::Amount, Role::Debit, Role::Credit, Role::Direction, Role::InstalmentAmount, Role::Fee])
    }

    fn count(self) -> u32 {
        self.0.count_ones()
    }
}

/// The texts of a row that could be a header: several, and none of them a date or an amount.
pub fn names_in(row: GridRow<'_>) -> Option<Vec<String>> {
    let is_wording = row.filled().all(|(_, cell)| amounts::glance(cell).is_none() && !dates::is_date(cell.text));
    (is_wording && row.filled().nth(1).is_some()).then(|| row.raw().map(|name| words::clean(name).into()).collect())
}

pub fn looks_like_movement(row: GridRow<'_>) -> bool {
    let date = row.filled().find(|(_, cell)| dates::is_date(cell.text));
    date.is_some_and(|(at, _)| row.filled().any(|(column, cell)| column != at && amounts::glance(cell).is_some()))
}

/// The profile that names the most columns of one row.
pub fn recognize<'a>(grids: &[Grid], profiles: &'a [Profile]) -> Option<&'a Profile> {
    let headers: Vec<Vec<String>> = grids
        .iter()
        .flat_map(|grid| grid.rows().take(MAX_PREAMBLE_ROWS).filter_map(names_in))
        .map(|names| names.iter().map(|name| words::fold(name)).collect())
        .collect();
    let matches = |profile: &&Profile| {
        let wanted: Vec<_> = profile.recognize.header.iter().map(|name| words::fold(name)).collect();
        !wanted.is_empty() && headers.iter().any(|names| wanted.iter().all(|name| names.contains(name)))
    };
    profiles.iter().filter(matches).max_by_key(|profile| profile.recognize.header.len())
}

/// The best table of a sheet. `None` if nothing in it looks like one.
pub fn find(grid: &Grid, options: &Options<'_>) -> Option<Result<Table, Refusal>> {
    let mut headers = Vec::new();
    let mut index = 0;
    while index < grid.len().min(MAX_PREAMBLE_ROWS) {
        let header = header_at(grid, index, options);
        index = header.as_ref().map_or(index + 1, |(rows, _)| rows.end);
        headers.extend(header);
    }
    let ends: Vec<_> = headers.iter().skip(1).map(|(rows, _)| rows.start).chain([grid.len()]).collect();
    let tables = headers.into_iter().zip(ends).map(|((rows, names), end)| table(grid, rows, names, end, options));
    // `max_by_key` keeps the last of equals.
    let named = tables.rev().max_by_key(|(merit, _)| *merit);
    let has_names = options.settings.columns.values().any(|column| matches!(column, Column::Name(_)));
    let best = match named {
        Some((merit, _)) if merit.has_description || merit.rows > 1 || has_names => named,
        // A date and a figure in a preamble are not the table, if there is a longer one.
        _ => by_content(grid, options).filter(|(merit, _)| named.is_none() || merit.rows > 2).or(named),
    };
    best.map(|(_, table)| table)
}

fn header_at(grid: &Grid, index: usize, options: &Options<'_>) -> Option<(Range<usize>, Vec<String>)> {
    let upper = names_in(grid.row(index))?;
    let roles = |names: &[String]| Roles::of(names, options.kind);
    let is_header = |names: &[String]| {
        let mut declared = options.settings.columns.values().filter_map(|column| match column {
            Column::Name(wanted) => Some(names.iter().any(|name| words::fold(name) == words::fold(wanted))),
            Column::Number(_) => None,
        });
        let has_declared = declared.next().is_some_and(|first| first && declared.all(|found| found));
        has_declared || Some(roles(names)).is_some_and(|roles| roles.has_date() && roles.has_money())
    };
    let lower = grid.get(index + 1).filter(|row| row.line == grid.row(index).line + 1).and_then(names_in);
    if let Some(lower) = lower {
        let part = |names: &[String], column: usize| names.get(column).cloned().unwrap_or_default();
        let join = |column| format!("{} {}", part(&upper, column), part(&lower, column)).trim().to_owned();
        let joined: Vec<_> = (0..upper.len().max(lower.len())).map(join).collect();
        let (above, both, below) = (roles(&upper).count(), roles(&joined).count(), roles(&lower).count());
        if is_header(&lower) && below >= above {
            return None;
        }
        if is_header(&joined) && (both > above || !is_header(&upper)) {
            return Some((index..index + 2, joined));
        }
    }
    is_header(&upper).then_some((index..index + 1, upper))
}

/// For a header in unknown words, or none: the table is where the rows that look like movements are.
fn by_content(grid: &Grid, options: &Options<'_>) -> Option<(Merit, Result<Table, Refusal>)> {
    let rows = 0..grid.len().min(MAX_PREAMBLE_ROWS + SAMPLE_ROWS);
    let movements: Vec<_> = rows.filter(|index| looks_like_movement(grid.row(*index))).collect();
    let middle = *movements.get(movements.len() / 2)?;
    let (rows, names) =
        unnamed_header(grid, middle).map_or((0..0, Vec::new()), |(index, names)| (index..index + 1, names));
    Some(table(grid, rows, names, grid.len(), options))
}

/// The nearest row of words above a movement that is about as wide as it.
pub fn unnamed_header(grid: &Grid, movement: usize) -> Option<(usize, Vec<String>)> {
    let filled = |index: usize| grid.row(index).filled().count();
    let is_wide_enough = |index: &usize| filled(*index) + 1 >= filled(movement);
    (0..movement).rev().filter(is_wide_enough).find_map(|index| Some((index, names_in(grid.row(index))?)))
}

fn table(
    grid: &Grid,
    header: Range<usize>,
    names: Vec<String>,
    end: usize,
    options: &Options<'_>,
) -> (Merit, Result<Table, Refusal>) {
    let is_dated = |row: &GridRow<'_>| row.filled().any(|(_, cell)| dates::is_date(cell.text));
    let below = || (header.end..end).take(3 * SAMPLE_ROWS).map(|index| grid.row(index));
    let mut sample: Vec<_> = below().filter(is_dated).take(SAMPLE_ROWS).collect();
    if sample.is_empty() {
        // Serial numbers are dates only once the column is known.
        let is_dated = |row: &GridRow<'_>| row.filled().any(|(_, c)| dates::parse_in_date_column(c.text).is_some());
        sample = below().filter(is_dated).take(SAMPLE_ROWS).collect();
    }
    let roles = Roles::of(&names, options.kind);
    let title = header.start.checked_sub(1).and_then(|above| labels::title(grid.row(above)));
    let merit = Merit {
        has_rows: !sample.is_empty(),
        is_named: roles.has_date() && roles.has_money(),
        is_not_summary: ![title, grid.sheet.as_deref().map(words::fold)]
            .iter()
            .flatten()
            .any(|t| labels::is_summary(t)),
        has_description: roles.any(&[Role::Description, Role::Counterparty]),
        has_balance: roles.any(&[Role::Balance]),
        rows: sample.len(),
    };
    let line = grid.row(header.start).line;
    let survey = Survey::of(sample, (header.end..end).map(|index| grid.row(index)), names.len(), options.currency);
    let choice = chooser::choose(&names, &survey, options).map_err(|refusal| refusal.at(line));
    let table = |Choice { columns, others, doubt }| Table {
        header,
        names,
        columns,
        other_readings: others,
        doubt: doubt.map(|it: Refusal| it.at(line)),
        merit,
    };
    (merit, choice.map(table))
}
