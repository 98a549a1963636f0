//! Tables for people, JSON for scripts.

use std::{
    io::{BufWriter, Write, stderr, stdout},
    num::NonZeroUsize,
};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::{
    db::Download,
    page::{MAX_PAGE_ITEMS, Page, PageRequest},
};

const MAX_CELL_CHARS: usize = 100;
const SCREENFUL: usize = 50;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

/// Something that is listed as a table's rows.
pub trait Tabular: Serialize {
    /// A leading `>` aligns that column to the right.
    const COLUMNS: &[&str];
    /// Said in place of an empty table.
    const WHEN_EMPTY: &str;

    fn rows(&self) -> Vec<Vec<String>>;
}

impl Output {
    pub fn result(self, value: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<()> {
        let text = match self.json {
            true => serde_json::to_string(value)?,
            false => for_people().lines().map(printable).collect::<Vec<_>>().join("\n"),
        };
        if !text.is_empty() {
            writeln!(stdout(), "{text}")?;
        }
        Ok(())
    }

    pub fn table<T: Tabular>(self, items: &[T]) -> Result<()> {
        self.result(&items, || table(items))
    }

    pub fn table_of_one<T: Tabular>(self, item: &T) -> Result<()> {
        self.result(item, || table(std::slice::from_ref(item)))
    }

    /// For lists with no end: people get the newest few unless they ask for more, and scripts get all.
    pub fn screenful(self, limit: Option<NonZeroUsize>) -> Option<usize> {
        limit.map(NonZeroUsize::get).or((!self.json).then_some(SCREENFUL))
    }

    /// Prints page after page, in constant memory, up to `limit` items.
    pub async fn list<T: Tabular>(
        self,
        limit: Option<usize>,
        mut page: impl AsyncFnMut(&PageRequest) -> Result<Page<T>>,
    ) -> Result<()> {
        let mut out = BufWriter::new(stdout());
        let (mut printed, mut cursor, mut widths) = (0, None, Vec::new());
        loop {
            let wanted = limit.map_or(usize::MAX, |limit| limit - printed).min(MAX_PAGE_ITEMS as usize);
            let Page { items, next_cursor } = page(&PageRequest { limit: Some(wanted as u32), cursor }).await?;
            if self.json {
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{}", if printed + index == 0 { "[" } else { ",\n" }, serde_json::to_string(item)?)?;
                }
            } else {
                writeln!(out, "{}", lines(&items, printed == 0, &mut widths))?;
            }
            printed += items.len();
            cursor = next_cursor;
            if cursor.is_none() || Some(printed) == limit {
                break;
            }
        }
        if self.json {
            writeln!(out, "{}]", if printed == 0 { "[" } else { "" })?;
        }
        out.flush()?;
        if cursor.is_some() {
            tell(&format!("There are more than these {printed}; raise --limit to see them."));
        }
        Ok(())
    }
}

pub async fn save(mut download: Download, mut file: impl Write) -> Result<()> {
    while let Some(chunk) = download.next().await? {
        file.write_all(&chunk)?;
    }
    Ok(file.flush()?)
}

/// Every item of a list.
pub async fn all<T>(mut page: impl AsyncFnMut(&PageRequest) -> Result<Page<T>>) -> Result<Vec<T>> {
    let (mut all, mut request) = (Vec::new(), Some(PageRequest::first()));
    while let Some(this) = request {
        request = page(&this).await?.drain_into(&mut all);
    }
    Ok(all)
}

pub fn table<T: Tabular>(items: &[T]) -> String {
    lines(items, true, &mut Vec::new())
}

/// `widths` only grow, so the pages of a long list stay in line with each other.
fn lines<T: Tabular>(items: &[T], with_header: bool, widths: &mut Vec<usize>) -> String {
    if items.is_empty() && with_header {
        return T::WHEN_EMPTY.to_owned();
    }
    let header =
        with_header.then(|| T::COLUMNS.iter().map(|name| name.trim_start_matches('>').to_uppercase()).collect());
    let cells = items.iter().flat_map(Tabular::rows).map(|row| row.iter().map(|cell| shortened(cell)).collect());
    let rows: Vec<Vec<String>> = header.into_iter().chain(cells).collect();
    widths.resize(T::COLUMNS.len(), 0);
    for row in &rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
    }
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&*widths).zip(T::COLUMNS).map(|((cell, width), name)| {
            let padding = " ".repeat(width - cell.width());
            if name.starts_with('>') { padding + cell } else { format!("{cell}{padding}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn shortened(cell: &str) -> String {
    match cell.char_indices().nth(MAX_CELL_CHARS) {
        Some((end, _)) => printable(&cell[..end]) + "…",
        None => printable(cell),
    }
}

/// Text from a statement must not be able to steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), " ")
}

/// A line for the person at the terminal, apart from the result.
pub fn tell(line: &str) {
    let _ = writeln!(stderr(), "{}", printable(line));
}

pub fn moment(at: DateTime<Utc>) -> String {
    at.format("%Y-%m-%d %H:%M:%SZ").to_string()
}

pub fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// "1 file", "2 files".
pub fn count(number: impl TryInto<u8> + ToString + Copy, noun: &str) -> String {
    format!("{} {noun}{}", number.to_string(), if number.try_into().is_ok_and(|n| n == 1) { "" } else { "s" })
}

/// A table row from values of any printable types.
macro_rules! row {
    ($($cell:expr),+ $(,)?) => { vec![$($cell.to_string()),+] };
}
pub(super) use row;
