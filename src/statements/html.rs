//! Web pages: a table saved as `.xls`, or the error page that a bank sent instead of the statement.

use std::collections::BTreeMap;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use super::{
    Format, Options, Profile, Refusal, Statement, amounts, dates,
    grid::{self, Grid, MAX_COLUMNS},
    table,
};

const MAX_NESTED_TABLES: usize = 64;

pub fn read(page: &str, profile: Option<&Profile>, options: &Options<'_>) -> Result<Statement, Refusal> {
    let not_a_statement = || {
        let message = "this is a web page with no table of movements, such as a bank's sign-in or error page; sign \
                       in and download the statement again";
        Refusal::new("WEB_PAGE", message)
    };
    let (grid, is_complete) = cells(page)?;
    match table::read(vec![grid], Format::Html, profile, options) {
        Err(refusal) if matches!(refusal.code, "NO_TABLE" | "EMPTY_FILE") => Err(not_a_statement()),
        _ if !is_complete => Err(Refusal::truncated("its table is never closed")),
        read => read,
    }
}

/// The rows of every table, numbered as a spreadsheet would, and whether every table is closed.
pub fn cells(page: &str) -> Result<(Grid, bool), Refusal> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut tables, mut is_code) = (Tables::default(), false);
    for Ok(token) in Tokenizer::new_with_emitter(page, emitter) {
        match token {
            Token::StartTag(tag) => {
                is_code = matches!(&tag.name[..], b"script" | b"style");
                tables.end(&tag.name)?;
                tables.begin(&tag)?;
            }
            Token::EndTag(tag) => {
                is_code = false;
                tables.end(&tag.name)?;
                if &tag.name[..] == b"table" {
                    tables.from_above = tables.outer.pop().unwrap_or_default();
                }
            }
            Token::String(text) if !is_code => tables.write(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    tables.end(b"table")?;
    Ok((tables.grid, tables.outer.is_empty()))
}

struct Cell {
    text: String,
    columns: usize,
    /// The rows that it has yet to cover.
    rows: usize,
}

/// By their first column.
type Cells = BTreeMap<usize, Cell>;

#[derive(Default)]
struct Tables {
    grid: Grid,
    line: u32,
    row: Cells,
    is_in_cell: bool,
    /// The cells of earlier rows that reach down into this one.
    from_above: Cells,
    /// The same for each table that this one lies in.
    outer: Vec<Cells>,
}

impl Tables {
    fn write(&mut self, text: &str) {
        if let Some(mut cell) = self.row.last_entry().filter(|_| self.is_in_cell) {
            cell.get_mut().text.push_str(text);
        }
    }

    fn begin(&mut self, tag: &StartTag<()>) -> Result<(), Refusal> {
        let span = |name: &[u8]| str::from_utf8(tag.attributes.get(name)?).ok()?.trim().parse::<u16>().ok();
        match &tag.name[..] {
            b"table" if self.outer.len() == MAX_NESTED_TABLES => {
                return Err(Refusal::corrupt("page", "its tables nest too deeply"));
            }
            b"table" => self.outer.push(std::mem::take(&mut self.from_above)),
            b"tr" => self.line += 1,
            b"td" | b"th" => {
                let mut column = self.row.last_key_value().map_or(0, |(column, cell)| column + cell.columns);
                while let Some(taken) = self.from_above.get(&column) {
                    column += taken.columns;
                }
                if self.row.len() + self.from_above.len() > MAX_COLUMNS {
                    return Err(grid::row_too_long().at(self.line));
                }
                let columns = span(b"colspan").unwrap_or(1).clamp(1, u8::MAX.into()).into();
                // A span of 0 reaches to the end of its section.
                let rows = span(b"rowspan").map_or(1, |rows| if rows == 0 { usize::MAX } else { rows.into() });
                self.row.insert(column, Cell { text: String::new(), columns, rows });
                self.is_in_cell = true;
            }
            _ => {}
        }
        Ok(())
    }

    /// Ends what a tag of this name ends, whether it opens or closes. Closing tags are optional.
    fn end(&mut self, name: &[u8]) -> Result<(), Refusal> {
        match name {
            b"td" | b"th" => self.is_in_cell = false,
            b"tr" | b"table" => self.end_row()?,
            b"thead" | b"tbody" | b"tfoot" => {
                self.end_row()?;
                self.from_above.clear();
            }
            _ => self.write(" "),
        }
        Ok(())
    }

    /// A date or a text that spans several movements is that of each. An amount counts once.
    fn end_row(&mut self) -> Result<(), Refusal> {
        self.is_in_cell = false;
        if self.row.is_empty() {
            return Ok(());
        }
        let is_amount = |text: &str| {
            let text = text.trim();
            amounts::glance(grid::Cell { text, ..grid::Cell::default() }).is_some() && !dates::is_date(text)
        };
        let repeats_texts = !self.from_above.is_empty() && self.row.values().any(|cell| is_amount(&cell.text));
        let above = self.from_above.iter().filter(|(_, cell)| repeats_texts && !is_amount(&cell.text));
        for (column, cell) in above.chain(&self.row).collect::<BTreeMap<_, _>>() {
            self.grid.put(self.line, *column, cell.text.trim(), false)?;
        }
        self.from_above.append(&mut self.row);
        self.from_above.retain(|_, cell| {
            cell.rows -= 1;
            cell.rows > 0
        });
        self.grid.end_row(self.line)
    }
}
