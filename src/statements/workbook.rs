//! Excel workbooks, as one grid for each visible sheet.

use std::{
    fmt::Write,
    io::{self, Cursor, Read},
    panic::{self, UnwindSafe},
};

use calamine::{Data, DataRef, Reader, Sheet, SheetType, SheetVisible, Xls, XlsError, XlsOptions, Xlsx, XlsxError};

use super::{
    MAX_FILE_BYTES, Refusal,
    grid::{Grid, MAX_CELLS, MAX_TEXT_BYTES},
    words,
};

const MAX_SHEETS: usize = 256;
/// An xls sheet is loaded as a full rectangle, so two far corners would be enough to exhaust memory.
const MAX_XLS_CELLS: usize = 4_000_000;

pub fn read_xlsx(bytes: &[u8]) -> Result<Vec<Grid>, Refusal> {
    contained(|| {
        check_archive(bytes)?;
        let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
        let mut sheets = Sheets { counts_from_1904: workbook.has_1904_epoch(), ..Sheets::default() };
        for name in visible(workbook.sheets_metadata())? {
            // Cell by cell, so that the dimensions that a sheet declares allocate nothing.
            let mut cells = workbook.worksheet_cells_reader(&name).map_err(damaged)?;
            while let Some(cell) = cells.next_cell().map_err(damaged)? {
                sheets.put(cell.get_position(), cell.get_value())?;
            }
            sheets.end_sheet(&name)?;
        }
        Ok(sheets.done)
    })
}

pub fn read_xls(bytes: &[u8]) -> Result<Vec<Grid>, Refusal> {
    contained(|| {
        let mut options = XlsOptions::default();
        options.max_cells = MAX_XLS_CELLS;
        let mut workbook = Xls::new_with_options(Cursor::new(bytes), options).map_err(|error| match error {
            XlsError::CellLimitExceeded { .. } => {
                Refusal::too_large(format!("the workbook spans more than {MAX_XLS_CELLS} cells"))
            }
            // An encrypted xlsx travels in the container of an xls.
            _ if matches!(error, XlsError::Password) || is_encrypted_xlsx(bytes) => Refusal::new(
                "PASSWORD_PROTECTED",
                "the workbook is protected by a password; open it and save a copy without one",
            ),
            _ => damaged(error),
        })?;
        let mut sheets = Sheets { counts_from_1904: workbook.has_1904_epoch(), ..Sheets::default() };
        for name in visible(workbook.sheets_metadata())? {
            let range = workbook.worksheet_range(&name).map_err(damaged)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells() {
                sheets.put((top + row as u32, left + column as u32), &borrowed(value))?;
            }
            sheets.end_sheet(&name)?;
        }
        Ok(sheets.done)
    })
}

fn is_encrypted_xlsx(bytes: &[u8]) -> bool {
    matches!(Xlsx::new(Cursor::new(bytes)), Err(XlsxError::Password))
}

/// The workbook library may panic on a corrupt file, and that must not take the process with it.
fn contained<T>(read: impl FnOnce() -> Result<T, Refusal> + UnwindSafe) -> Result<T, Refusal> {
    panic::catch_unwind(read).unwrap_or_else(|_| Err(damaged("its records contradict each other")))
}

fn damaged(cause: impl std::fmt::Display) -> Refusal {
    Refusal::corrupt("workbook", cause)
}

fn check_archive(bytes: &[u8]) -> Result<(), Refusal> {
    let too_large = || Refusal::too_large(format!("the workbook unzips to more than {} MiB", MAX_FILE_BYTES >> 20));
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    if archive.decompressed_size().is_some_and(|declared| declared > MAX_FILE_BYTES as u128) {
        return Err(too_large());
    }
    if archive.index_for_name("[Content_Types].xml").is_none() || archive.index_for_name("xl/workbook.bin").is_some() {
        return Err(Refusal::unsupported("UNSUPPORTED_FORMAT", "a zip archive that is not an xlsx workbook"));
    }
    // The declared sizes may lie.
    let mut allowed = MAX_FILE_BYTES as u64;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let size = io::copy(&mut part.take(allowed + 1), &mut io::sink()).map_err(damaged)?;
        allowed = allowed.checked_sub(size).ok_or_else(too_large)?;
    }
    Ok(())
}

fn visible(sheets: &[Sheet]) -> Result<Vec<String>, Refusal> {
    if sheets.len() > MAX_SHEETS {
        return Err(Refusal::too_large(format!("the workbook has more than {MAX_SHEETS} sheets")));
    }
    let is_shown = |sheet: &&Sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
    Ok(sheets.iter().filter(is_shown).map(|sheet| sheet.name.clone()).collect())
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => DataRef::SharedString(text),
        Data::Bool(value) => DataRef::Bool(*value),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}

#[derive(Default)]
struct Sheets {
    done: Vec<Grid>,
    current: Grid,
    line: u32,
    scratch: String,
    counts_from_1904: bool,
}

impl Sheets {
    fn put(&mut self, (row, column): (u32, u32), value: &DataRef<'_>) -> Result<(), Refusal> {
        let line = row.saturating_add(1);
        if line != self.line {
            self.current.end_row(self.line)?;
            self.line = line;
        }
        let text = &mut self.scratch;
        text.clear();
        match value {
            DataRef::SharedString(shared) => text.write_str(shared),
            DataRef::String(own) | DataRef::DateTimeIso(own) | DataRef::DurationIso(own) => text.write_str(own),
            DataRef::Int(number) => write!(text, "{number}"),
            DataRef::Float(number) => write_number(text, *number),
            DataRef::DateTime(moment) => match moment.as_datetime().filter(|_| moment.as_f64() >= 1.0) {
                Some(written) if moment.as_f64().fract() == 0.0 => write!(text, "{}", written.date()),
                Some(written) => write!(text, "{written}"),
                None => write_number(text, moment.as_f64()),
            },
            DataRef::Bool(value) => write!(text, "{value}"),
            DataRef::Error(error) => write!(text, "{error}"),
            DataRef::Empty => Ok(()),
        }
        .map_err(damaged)?;
        self.current.put(line, column as usize, text, matches!(value, DataRef::Int(_) | DataRef::Float(_)))
    }

    fn end_sheet(&mut self, name: &str) -> Result<(), Refusal> {
        self.current.end_row(self.line)?;
        self.current.sheet = Some(words::clean(name).into_owned());
        self.current.counts_from_1904 = self.counts_from_1904;
        self.done.push(std::mem::take(&mut self.current));
        let (cells, bytes) =
            self.done.iter().map(Grid::size).fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1));
        if cells > MAX_CELLS || bytes > MAX_TEXT_BYTES {
            return Err(Refusal::too_large("the workbook's sheets together hold too many cells or too much text"));
        }
        Ok(())
    }
}

/// The number that the sheet shows, without the binary noise of a formula's `0.30000000000000004`.
fn write_number(text: &mut String, number: f64) -> std::fmt::Result {
    const SIGNIFICANT_DIGITS: usize = 15;
    const MAX_DECIMALS: usize = 6;
    if number.fract() == 0.0 || !number.is_finite() {
        return write!(text, "{number}");
    }
    let whole_digits = number.abs().log10().max(0.0) as usize + 1;
    write!(text, "{number:.*}", SIGNIFICANT_DIGITS.saturating_sub(whole_digits).clamp(2, MAX_DECIMALS))?;
    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_those_that_the_sheet_shows() {
        for (number, shown) in
            [(0.1 + 0.2, "0.3"), (-4500.0, "-4500"), (1.2345, "1.2345"), (1e12 + 0.01, "1000000000000.01")]
        {
            let mut text = String::new();
            write_number(&mut text, number).unwrap();
            assert_eq!(text, shown);
        }
    }

    #[test]
    fn a_panic_in_the_library_is_a_refusal() {
        assert_eq!(contained::<()>(|| panic!("index out of bounds")).unwrap_err().code, "CORRUPT_FILE");
    }
}
