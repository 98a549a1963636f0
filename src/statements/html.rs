//! Web pages: a table saved as `.xls`, or the error page that a bank sent instead of the statement.

use super::{Format, Options, Profile, Refusal, Statement, grid::Grid, markup, table};

pub fn read(page: &str, profile: Option<&Profile>, options: &Options<'_>) -> Result<Statement, Refusal> {
    let not_a_statement = || {
        let message = "this is a web page with no table of movements, such as a bank's sign-in or error page; sign \
                       in and download the statement again";
        Refusal::new("WEB_PAGE", message)
    };
    let (grid, is_complete) = cells(page).map_err(|_| not_a_statement())?;
    match table::read(vec![grid], Format::Html, profile, options) {
        Err(refusal) if matches!(refusal.code, "NO_TABLE" | "EMPTY_FILE") => Err(not_a_statement()),
        _ if !is_complete => Err(Refusal::truncated("its table is never closed")),
        read => read,
    }
}

/// The rows of every table, numbered as a spreadsheet would, and whether every table is closed.
pub fn cells(page: &str) -> Result<(Grid, bool), Refusal> {
    let mut grid = Grid::default();
    let (mut line, mut column, mut open_tables) = (0, 0, 0);
    // The text so far and the columns that it spans.
    let mut cell: Option<(String, usize)> = None;
    markup::walk(page, |tag| {
        let name = tag.name.to_ascii_lowercase();
        if let Some((text, _)) = &mut cell {
            text.extend([tag.text_before, " "]);
        }
        if matches!(name.as_str(), "td" | "th" | "tr" | "table")
            && let Some((text, span)) = cell.take()
        {
            grid.put(line, column, text.trim(), false)?;
            column += span;
        }
        match (name.as_str(), tag.opens()) {
            ("td" | "th", true) => {
                let span = tag.attribute("colspan").and_then(|span| span.parse::<u8>().ok());
                cell = Some((String::new(), span.unwrap_or(1).max(1).into()));
            }
            ("tr", true) => {
                grid.end_row(line)?;
                (line, column) = (line + 1, 0);
            }
            ("table", opens) => open_tables += if opens { 1 } else { -1 },
            _ => {}
        }
        Ok(())
    })?;
    grid.end_row(line)?;
    Ok((grid, open_tables <= 0))
}
