//! Delimited text, split into cells.

use std::{
    borrow::Cow,
    io::{Cursor, Read, SeekFrom},
};

use csv::{ReaderBuilder, StringRecord};

use super::{
    Refusal, dates,
    grid::{self, Grid, MAX_COLUMNS, MAX_ROW_BYTES},
    source::LineCounter,
};

const DELIMITERS: [u8; 4] = [b',', b'|', b'\t', b';'];
const SAMPLE_BYTES: usize = 48 << 10;

pub fn split(text: &str) -> Result<Grid, Refusal> {
    let text = text.trim_end_matches(['\0', '\u{1a}']);
    let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let delimiter = DELIMITERS.into_iter().max_by_key(|delimiter| fit(sample, *delimiter)).unwrap_or(b',');
    let text = without_spaces_before_quotes(text, sample, delimiter);
    let count = |wanted: u8| text.bytes().filter(|byte| *byte == wanted).count();
    let rows = count(b'\n') + 1;
    let mut grid = Grid::with_capacity(text.len(), count(delimiter) + rows, rows);
    grid.delimiter = Some(delimiter);

    let mut lines = LineCounter::new(&text);
    // Each record is read under a limit, or one endless row would be held whole before it is refused.
    let limit = 2 * MAX_ROW_BYTES as u64;
    let mut reader = builder(delimiter).from_reader(text.as_bytes().take(limit));
    let mut line_unwrapper = builder(delimiter).from_reader(Cursor::new(Vec::new()));
    let mut record = StringRecord::new();
    let (mut start, mut previous_width) = (0, 0);
    while reader.read_record(&mut record).map_err(|error| Refusal::corrupt("text", error))? {
        reader.get_mut().set_limit(limit);
        let end = reader.position().byte() as usize;
        let raw = text.get(start..end).unwrap_or_default().trim_start_matches(['\r', '\n']);
        let line = lines.line_at(end - raw.len());
        if raw.len() > MAX_ROW_BYTES {
            return Err(grid::row_too_long().at(line));
        }
        start = end;
        if raw.contains('"') {
            check_quotes(raw, &record, delimiter).map_err(|refusal| refusal.at(line))?;
            if is_wrapped_line(&record, delimiter) {
                *line_unwrapper.get_mut().get_mut() = record[0].into();
                line_unwrapper
                    .seek_raw(SeekFrom::Start(0), csv::Position::new())
                    .and_then(|()| line_unwrapper.read_record(&mut record))
                    .map_err(|error| Refusal::corrupt("text", error).at(line))?;
            }
        }
        let is_unfinished = end == text.len() && !raw.ends_with(['\r', '\n']) && record.len() < previous_width;
        if is_unfinished && record.iter().any(|cell| is_or_begins_a_date(cell.trim())) {
            return Err(Refusal::truncated("its last row lacks columns that the row above has").at(line));
        }
        previous_width = record.len();
        grid.written_width = grid.written_width.max(record.len().min(MAX_COLUMNS));
        grid.push_row(line, record.iter().map(without_formula))?;
    }
    if !text.as_bytes()[start..].trim_ascii().is_empty() {
        return Err(grid::row_too_long().at(lines.line_at(start)));
    }
    Ok(grid)
}

fn builder(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

fn is_or_begins_a_date(cell: &str) -> bool {
    let is_numeric = cell.bytes().all(|byte| byte.is_ascii_digit() || b"/-".contains(&byte));
    dates::is_date(cell) || is_numeric && cell.trim_matches('-').contains(['/', '-'])
}

/// The right delimiter leaves a date alone in its cell. Failing that, it is the one that splits the most lines.
fn fit(sample: &str, delimiter: u8) -> (usize, usize) {
    let records = builder(delimiter).quoting(false).from_reader(sample.as_bytes()).into_records().flatten();
    records.filter(|record| record.len() > 1).fold((0, 0), |(dated, split), record| {
        let has_date = record.iter().any(|cell| dates::is_date(cell.trim_matches([' ', '"', '='])));
        (dated + usize::from(has_date), split + 1)
    })
}

/// In `a, "b, c"` the space would make the quote an ordinary character.
fn without_spaces_before_quotes<'a>(text: &'a str, sample: &str, delimiter: u8) -> Cow<'a, str> {
    let delimiter = char::from(delimiter);
    let (spaced, tight) = (format!("{delimiter} \""), format!("{delimiter}\""));
    let is_spaced = sample.contains(&format!("{delimiter} ")) && !sample.contains(&tight) && text.contains(&spaced);
    if is_spaced { text.replace(&spaced, &tight).into() } else { text.into() }
}

/// A quote left open swallows the rows below it, and they would vanish into one description.
fn check_quotes(raw: &str, record: &StringRecord, delimiter: u8) -> Result<(), Refusal> {
    let is_row = |line: &str| {
        let mut cells = line.split(char::from(delimiter));
        cells.clone().count() >= record.len().max(2) && cells.any(|cell| dates::is_date(cell.trim_matches([' ', '"'])))
    };
    if record.iter().any(|cell| cell.split(['\r', '\n']).skip(1).any(is_row)) {
        return Err(Refusal::new("OPEN_QUOTE", "a quote is left open and takes in the rows below; close or remove it"));
    }
    let last = record.iter().next_back().unwrap_or_default();
    let before_last = raw.strip_suffix(last).and_then(|rest| rest.strip_suffix('"'));
    if !last.is_empty() && before_last.is_some_and(|rest| rest.bytes().next_back().is_none_or(|b| b == delimiter)) {
        return Err(Refusal::truncated("it ends inside a quoted cell"));
    }
    Ok(())
}

/// Some banks put each whole line inside one pair of quotes.
fn is_wrapped_line(record: &StringRecord, delimiter: u8) -> bool {
    record.iter().skip(1).all(str::is_empty) && record[0].matches(char::from(delimiter)).count() >= 2
}

/// `="00123"` is how an export keeps a spreadsheet from dropping zeros.
fn without_formula(cell: &str) -> &str {
    cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Vec<String> {
        let grid = split(text).unwrap();
        grid.rows().map(|row| format!("{}:{}", row.line, row.raw().collect::<Vec<_>>().join("|"))).collect()
    }

    #[test]
    fn cells_and_lines_are_those_that_an_editor_shows() {
        for (text, expected) in [
            ("a;b\r\n\r\n1/2/2026;1,5\r\n", ["1:a|b", "3:1/2/2026|1,5"]),
            ("a\tb\r\r1/2/2026\tx, y, z", ["1:a|b", "3:1/2/2026|x, y, z"]),
            ("\"a\nb\",c\n1/2/2026,=\"007\"\n", ["1:a\nb|c", "3:1/2/2026|007"]),
            ("a;b;c\n\"1/2/2026;x;5\"\n", ["1:a|b|c", "2:1/2/2026|x|5"]),
            ("a, b\n1/2/2026, \"x, y\"\n", ["1:a| b", "2:1/2/2026|x, y"]),
        ] {
            assert_eq!(rows(text), expected);
        }
    }
}
