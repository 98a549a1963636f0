//! Rows of cells in one buffer, since a `String` for each cell would triple the memory of a large file.

use std::ops::Range;

use super::{MAX_FILE_BYTES, Refusal};

pub const MAX_ROW_BYTES: usize = 64 << 10;
pub const MAX_COLUMNS: usize = 1024;
const MAX_ROWS: usize = 5_000_000;
pub const MAX_CELLS: usize = 50_000_000;
pub const MAX_TEXT_BYTES: usize = 2 * MAX_FILE_BYTES;

/// Marks the end offset of a cell that a workbook stored as a number.
const NUMBER: u32 = 1 << 31;
const _: () = assert!(MAX_TEXT_BYTES + MAX_ROW_BYTES < NUMBER as usize);

#[derive(Debug, Default)]
pub struct Grid {
    pub sheet: Option<String>,
    pub delimiter: Option<u8>,
    /// The most cells that a row was written with, counting blank ones at its end.
    pub written_width: usize,
    /// A workbook whose serial dates count from 1904, and not from 1900.
    pub counts_from_1904: bool,
    text: String,
    ends: Vec<u32>,
    rows: Vec<(u32, Range<u32>)>,
    /// The first cell of the row being written.
    open_row: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cell<'a> {
    /// Trimmed.
    pub text: &'a str,
    /// A workbook's own number, written with a decimal point whatever the text cells use.
    pub is_number: bool,
    /// Its position in the grid, for [`Grid::text`].
    pub id: u32,
}

#[derive(Clone, Copy)]
pub struct GridRow<'a> {
    grid: &'a Grid,
    pub line: u32,
    first: u32,
    end: u32,
}

pub fn row_too_long() -> Refusal {
    let message = format!(
        "the row is longer than {} KiB or {MAX_COLUMNS} columns; check that this is a statement, and that no quote is \
         left open",
        MAX_ROW_BYTES >> 10
    );
    Refusal::new("ROW_TOO_LONG", message)
}

impl Grid {
    pub fn with_capacity(bytes: usize, cells: usize, rows: usize) -> Self {
        Self {
            text: String::with_capacity(bytes),
            ends: Vec::with_capacity(cells.min(MAX_CELLS)),
            rows: Vec::with_capacity(rows.min(MAX_ROWS)),
            ..Self::default()
        }
    }

    /// Writes a cell to the right of those in the open row. Blank cells cost nothing until one follows them.
    pub fn put(&mut self, line: u32, column: usize, text: &str, is_number: bool) -> Result<(), Refusal> {
        if text.trim_start().is_empty() {
            return Ok(());
        }
        if column >= MAX_COLUMNS || self.text.len() - self.start_of(self.open_row) + text.len() > MAX_ROW_BYTES {
            return Err(row_too_long().at(line));
        }
        if self.open_row + column < self.ends.len() {
            return Err(Refusal::corrupt("file", "its cells are out of order").at(line));
        }
        self.ends.resize(self.open_row + column, self.text.len() as u32);
        if text.contains('\0') {
            self.text.extend(text.split('\0'));
        } else {
            self.text.push_str(text);
        }
        self.ends.push(self.text.len() as u32 | if is_number { NUMBER } else { 0 });
        Ok(())
    }

    /// Closes the open row. A blank row is not kept, and shows as a gap in the line numbers.
    pub fn end_row(&mut self, line: u32) -> Result<(), Refusal> {
        if self.ends.len() > self.open_row {
            self.rows.push((line, self.open_row as u32..self.ends.len() as u32));
            self.open_row = self.ends.len();
        }
        if self.rows.len() > MAX_ROWS || self.ends.len() > MAX_CELLS || self.text.len() > MAX_TEXT_BYTES {
            return Err(Refusal::too_large(format!(
                "the file has more than {MAX_ROWS} rows, {MAX_CELLS} cells or {} MiB of text",
                MAX_TEXT_BYTES >> 20
            )));
        }
        Ok(())
    }

    pub fn push_row<'a>(&mut self, line: u32, cells: impl IntoIterator<Item = &'a str>) -> Result<(), Refusal> {
        cells.into_iter().enumerate().try_for_each(|(column, text)| self.put(line, column, text, false))?;
        self.end_row(line)
    }

    pub fn retain_rows(&mut self, mut keep: impl FnMut(usize) -> bool) {
        let mut indices = 0..;
        self.rows.retain(|_| indices.next().is_some_and(&mut keep));
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The cells and bytes of text held.
    pub fn size(&self) -> (usize, usize) {
        (self.ends.len(), self.text.len())
    }

    pub fn row(&self, index: usize) -> GridRow<'_> {
        let (line, cells) = &self.rows[index];
        GridRow { grid: self, line: *line, first: cells.start, end: cells.end }
    }

    pub fn get(&self, index: usize) -> Option<GridRow<'_>> {
        (index < self.len()).then(|| self.row(index))
    }

    pub fn rows(&self) -> impl Iterator<Item = GridRow<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    pub fn text(&self, id: u32) -> &str {
        &self.text[self.start_of(id as usize)..self.start_of(id as usize + 1)]
    }

    fn start_of(&self, id: usize) -> usize {
        id.checked_sub(1).map_or(0, |previous| (self.ends[previous] & !NUMBER) as usize)
    }
}

impl<'a> GridRow<'a> {
    pub fn width(self) -> usize {
        (self.end - self.first) as usize
    }

    pub fn cell(self, column: usize) -> Cell<'a> {
        if column >= self.width() {
            return Cell::default();
        }
        let id = self.first + column as u32;
        Cell { text: self.grid.text(id).trim(), is_number: self.grid.ends[id as usize] & NUMBER != 0, id }
    }

    /// The cells that hold something, with their columns.
    pub fn filled(self) -> impl Iterator<Item = (usize, Cell<'a>)> {
        (0..self.width()).map(move |column| (column, self.cell(column))).filter(|(_, cell)| !cell.text.is_empty())
    }

    pub fn raw(self) -> impl Iterator<Item = &'a str> {
        (self.first..self.end).map(move |id| self.grid.text(id))
    }
}

impl Cell<'_> {
    /// Empty, or a dash that stands for nothing.
    pub fn is_blank(self) -> bool {
        matches!(self.text, "" | "-" | "--" | "–" | "—" | "$-" | "$ -")
    }
}
