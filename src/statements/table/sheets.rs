//! Choosing what to read in a file that holds more: one sheet of several, one account of several.

use super::{
    body::{self, Body},
    header::{self, Table},
    notes::{self, Notes},
    vocabulary,
};
use crate::statements::{
    Options, Refusal, Role, account,
    grid::Grid,
    refusal::{quote, quote_all},
    words,
};

fn no_table() -> Refusal {
    let message = format!(
        "no table of movements was found: in the first {} rows no header names a date and an amount, and no row holds \
         both; check that this is a statement, or declare `columns` in the feed's config",
        header::MAX_PREAMBLE_ROWS
    );
    Refusal::new("NO_TABLE", message)
}

/// Takes out the sheet with the movements. Those left in `grids` hold no table, and may hold notes.
pub fn take_table(grids: &mut [Grid], options: &Options<'_>) -> Result<(Grid, Table), Refusal> {
    if grids.iter().all(|grid| grid.len() == 0) {
        return Err(Refusal::new("EMPTY_FILE", "the file has no rows; download it again"));
    }
    let is_register = |grid: &Grid| {
        grid.rows()
            .take(header::MAX_PREAMBLE_ROWS)
            .filter_map(header::names_in)
            .any(|names| vocabulary::is_a_tax_register(&names))
    };
    if grids.iter().any(is_register) {
        let message = "this is an SII register of tax documents, not a bank statement: it lists what is owed, not what was \
                       paid; import the statement of the account that pays or collects them";
        return Err(Refusal::new("SII_REGISTER", message));
    }
    let wanted = options.settings.sheet.as_deref();
    let is_wanted =
        |grid: &Grid| grid.sheet.as_deref().zip(wanted).is_none_or(|(a, b)| words::fold(a) == words::fold(b));
    let names =
        |indices: &mut dyn Iterator<Item = usize>| quote_all(indices.filter_map(|at| grids[at].sheet.as_deref()));
    if let Some(wanted) = wanted.filter(|_| !grids.iter().any(is_wanted)) {
        let (wanted, names) = (quote(wanted), names(&mut (0..grids.len())));
        return Err(Refusal::new(
            "NO_TABLE",
            format!("`sheet` in the feed's config is {wanted}, but the sheets are {names}"),
        ));
    }
    let (mut tables, mut first_refusal) = (Vec::new(), None);
    for (index, grid) in grids.iter().enumerate() {
        match header::find(grid, options) {
            Some(Ok(table)) => tables.push((index, table)),
            Some(Err(refusal)) if is_wanted(grid) => first_refusal = first_refusal.or(Some(refusal)),
            _ => {}
        }
    }
    let candidates = tables.iter().enumerate().filter(|(_, (index, _))| is_wanted(&grids[*index]));
    let best = candidates.rev().max_by_key(|(_, (_, table))| table.merit).map(|(position, _)| position);
    let (chosen, table) = tables.remove(best.ok_or_else(|| first_refusal.unwrap_or_else(no_table))?);
    let is_rival = |other: &Table| {
        let (own, other) = (table.merit, other.merit);
        other.has_rows
            && other.is_named >= own.is_named
            && other.is_not_summary >= own.is_not_summary
            && other.has_description >= own.has_description
    };
    let rivals: Vec<_> = tables.iter().filter(|(_, other)| is_rival(other)).map(|(index, _)| *index).collect();
    if wanted.is_none() && !rivals.is_empty() {
        let names = names(&mut std::iter::once(chosen).chain(rivals));
        let message = format!("several sheets hold movements ({names}); set `sheet` in the feed's config");
        return Err(Refusal::new("SEVERAL_SHEETS", message));
    }
    let grid = std::mem::take(&mut grids[chosen]);
    rivals.into_iter().for_each(|index| grids[index] = Grid::default());
    Ok((grid, table))
}

/// Sorts the rows, after leaving out those of other accounts, and gives the account's number.
pub fn own_rows(
    grid: &mut Grid,
    table: Table,
    other_sheets: &[Grid],
    options: &Options<'_>,
) -> Result<(Table, Body, Option<String>), Refusal> {
    let body = body::sort(grid, &table, options);
    let spans = account_spans(grid, &table, &body, other_sheets);
    let chosen = match table.columns.get(Role::Account).filter(|_| spans.first().is_some_and(|span| span.is_by_column))
    {
        Some(column) => choose_in_column(&spans, column, options)?,
        None => account::choose(spans.iter().map(|span| span.number), options)?,
    };
    let number = chosen.map(|number| words::clean(number).into_owned());
    if spans.iter().all(|span| Some(span.number) == chosen) {
        return Ok((table, body, number));
    }
    let mut keep = vec![true; grid.len()];
    for span in spans.iter().filter(|span| Some(span.number) != chosen) {
        keep[span.rows.clone()].fill(false);
    }
    table.header.clone().for_each(|index| keep[index] = true);
    grid.retain_rows(|index| keep[index]);
    let table = header::find(grid, options).ok_or_else(no_table)??;
    let body = body::sort(grid, &table, options);
    Ok((table, body, number))
}

/// The column may yet be the other parties', so no row is left out on the strength of a number that was only learned.
fn choose_in_column<'a>(spans: &[Span<'a>], column: usize, options: &Options<'_>) -> Result<Option<&'a str>, Refusal> {
    let is_one = spans.iter().all(|span| span.number == spans[0].number);
    let options = Options { known_account_number: options.known_account_number.filter(|_| is_one), ..*options };
    account::choose(spans.iter().map(|span| span.number), &options).map_err(|mut refusal| {
        refusal.message +=
            &format!("; but if column {} holds the other parties' accounts, set `columns.account: 0`", column + 1);
        refusal
    })
}

struct Span<'a> {
    is_by_column: bool,
    number: &'a str,
    rows: std::ops::Range<usize>,
}

/// The rows of each account: by a column, or from each note that names one to the next.
fn account_spans<'a>(grid: &'a Grid, table: &Table, body: &Body, other_sheets: &'a [Grid]) -> Vec<Span<'a>> {
    let number_in =
        |index: u32| notes::account_number(table.columns.cell(grid.row(index as usize), Role::Account).text);
    let movements = || body.items.iter().filter(|item| item.is_movement()).map(|item| item.row);
    // A column with gaps is that of the other party's account.
    if table.columns.has(Role::Account)
        && movements().next().is_some()
        && movements().all(|row| number_in(row).is_some())
    {
        let span =
            |row: u32| Some(Span { is_by_column: true, number: number_in(row)?, rows: row as usize..row as usize + 1 });
        return movements().filter_map(span).collect();
    }
    let mut notes = Notes::default();
    notes.gather(grid, body.notes.iter().copied());
    let mut spans: Vec<Span<'a>> = Vec::new();
    let last_movement = movements().next_back().unwrap_or(0) as usize;
    let mut below = movements().peekable();
    for (number, row) in notes.accounts {
        // A second number with no movement since the first is another name for the same account.
        let follows_movements = std::iter::from_fn(|| below.next_if(|index| (*index as usize) < row)).count() > 0;
        match spans.last_mut() {
            None => spans.push(Span { is_by_column: false, number, rows: 0..grid.len() }),
            Some(last) if follows_movements && row < last_movement => {
                last.rows.end = row;
                spans.push(Span { is_by_column: false, number, rows: row..grid.len() });
            }
            Some(_) => {}
        }
    }
    if spans.is_empty() {
        let mut notes = Notes::default();
        other_sheets.iter().for_each(|other| notes.gather(other, 0..other.len().min(header::MAX_PREAMBLE_ROWS)));
        spans.extend(notes.accounts.first().map(|(number, _)| Span {
            is_by_column: false,
            number,
            rows: 0..grid.len(),
        }));
    }
    spans
}
