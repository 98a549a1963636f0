//! A statement that has been read.

use std::{borrow::Cow, ops::Range};

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::{
    Conventions, DecimalMark, Layout, Period, Refusal, amounts,
    grid::{Cell, Grid},
    words,
};

#[derive(Debug)]
pub struct Statement {
    pub layout: Layout,
    /// A distinct name for each of [`Row::cells`].
    pub header: Vec<String>,
    /// The bank's own balances or totals were checked, and hold.
    pub proven: bool,
    /// Only those that this file proved.
    pub conventions: Conventions,
    pub account_number: Option<String>,
    /// Only where the file states one that fits its rows, and no further than the day of its issue.
    pub period: Option<Period>,
    /// The balance before the first row, dated with the first posting day that it precedes.
    pub opening: Option<StatedBalance>,
    /// The balance after the last row, dated with that row's posting day unless the file gives it a later one.
    pub closing: Option<StatedBalance>,
    /// The bank's balance at the end of a posting day, as far as the file goes. Oldest first, at most one a day.
    pub balances: Vec<StatedBalance>,
    /// The earlier rows that it replaces or deletes.
    pub corrections: Vec<Correction>,
    pub(super) grid: Grid,
    pub(super) texts: Texts,
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StatedBalance {
    pub date: NaiveDate,
    /// Signed from the holder's side.
    pub amount: Decimal,
}

#[derive(Clone, Debug)]
pub struct Correction {
    /// The index of the row that says so.
    pub row: usize,
    /// The `source_id` of the row that no longer holds.
    pub replaced: String,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// From 1, as an editor or a spreadsheet shows it.
    pub line: u32,
    pub reading: Reading<'a>,
    statement: &'a Statement,
    grid_row: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading<'a> {
    Movement(Movement<'a>),
    /// Not a movement, and why.
    Skipped(&'a str),
    /// Only with `Options::partial`: the cause.
    Unreadable(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Movement<'a> {
    /// The transaction date. `None` only on a pending row.
    pub date: Option<NaiveDate>,
    pub post_date: Option<NaiveDate>,
    /// Money out is negative. Never zero, and with exactly the currency's decimals.
    pub amount: Decimal,
    /// May be empty.
    pub description: &'a str,
    pub counterparty: Option<&'a str>,
    /// A number loses its leading zeros, as it does in a spreadsheet.
    pub reference: Option<&'a str>,
    pub source_id: Option<&'a str>,
    /// The number, and out of how many (0 where unknown). `None` for a single payment.
    pub instalment: Option<(u16, u16)>,
    /// The balance after this row, where the file gives it or it follows from proven balances.
    pub balance: Option<Decimal>,
    pub pending: bool,
}

impl Statement {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn row(&self, index: usize) -> Row<'_> {
        let entry = &self.entries[index];
        let text = |id| self.texts.get(&self.grid, id);
        let present = |id| Some(text(id)).filter(|text| !text.is_empty());
        let reading = match entry.fate {
            Fate::Skipped => Reading::Skipped(text(entry.description)),
            Fate::Unreadable => Reading::Unreadable(text(entry.description)),
            Fate::Posted | Fate::Pending => Reading::Movement(Movement {
                date: entry.date,
                post_date: entry.post_date,
                amount: entry.amount,
                description: text(entry.description),
                counterparty: present(entry.counterparty),
                reference: present(entry.reference).map(without_leading_zeros).filter(is_significant),
                source_id: present(entry.source_id).filter(is_significant),
                instalment: Some(entry.instalment).filter(|(number, _)| *number > 0),
                balance: entry.balance,
                pending: entry.fate == Fate::Pending,
            }),
        };
        Row { line: entry.line(&self.grid), reading, statement: self, grid_row: entry.row as usize }
    }

    /// Oldest first: a newest-first file is reversed.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }
}

impl<'a> Row<'a> {
    /// The cells as the file has them, one for each name of [`Statement::header`].
    pub fn cells(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.statement.grid.row(self.grid_row).raw().chain(std::iter::repeat("")).take(self.statement.header.len())
    }
}

fn without_leading_zeros(reference: &str) -> &str {
    if reference.bytes().all(|byte| byte.is_ascii_digit()) { reference.trim_start_matches('0') } else { reference }
}

/// Banks fill an unused reference with zeros or dashes.
fn is_significant(reference: &&str) -> bool {
    reference.contains(|c| !matches!(c, '0' | '-' | '.' | ' '))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Fate {
    #[default]
    Posted,
    Pending,
    Skipped,
    Unreadable,
}

/// A row as it is stored. There may be millions, so its texts are ids.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Entry {
    pub row: u32,
    pub fate: Fate,
    pub date: Option<NaiveDate>,
    pub post_date: Option<NaiveDate>,
    pub amount: Decimal,
    pub balance: Option<Decimal>,
    /// On a row that is not a movement, the reason.
    pub description: TextId,
    pub counterparty: TextId,
    pub reference: TextId,
    pub source_id: TextId,
    pub instalment: (u16, u16),
}

impl Entry {
    pub fn skipped(row: u32, reason: &str, texts: &mut Texts) -> Self {
        Self { row, fate: Fate::Skipped, description: texts.add(reason), ..Self::default() }
    }

    pub fn unreadable(row: u32, fault: &Refusal, texts: &mut Texts) -> Self {
        Self { fate: Fate::Unreadable, ..Self::skipped(row, &fault.message, texts) }
    }

    pub fn is_movement(&self) -> bool {
        matches!(self.fate, Fate::Posted | Fate::Pending)
    }

    /// The day on which it reached the bank's balance.
    pub fn posting_day(&self) -> Option<NaiveDate> {
        self.post_date.or(self.date).filter(|_| self.fate != Fate::Pending)
    }

    pub fn line(&self, grid: &Grid) -> u32 {
        grid.row(self.row as usize).line
    }
}

/// Nothing (0), a cell of the grid (its id plus one), or one of [`Texts`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TextId(u32);

/// Texts that are not simply a cell's: cleaned descriptions, and reasons.
#[derive(Debug, Default)]
pub(super) struct Texts {
    buffer: String,
    spans: Vec<Range<usize>>,
}

impl Texts {
    const OWN: u32 = 1 << 31;

    pub fn add(&mut self, text: &str) -> TextId {
        // Reasons come in runs.
        if self.spans.last().is_none_or(|last| self.buffer[last.clone()] != *text) {
            self.spans.push(self.buffer.len()..self.buffer.len() + text.len());
            self.buffer.push_str(text);
        }
        TextId(Self::OWN | (self.spans.len() - 1) as u32)
    }

    /// The cell's text, cleaned. It is copied only if cleaning changes it.
    pub fn of(&mut self, cell: Cell<'_>) -> TextId {
        match words::clean(cell.text) {
            Cow::Borrowed("") => TextId::default(),
            Cow::Borrowed(_) => TextId(cell.id + 1),
            Cow::Owned(text) => self.add(&text),
        }
    }

    /// As [`Self::of`], except that a number which a spreadsheet has formatted (`3.526.336`, `120.0`) is its digits.
    pub fn of_identifier(&mut self, cell: Cell<'_>) -> TextId {
        let is_formatted = cell.text.starts_with(char::is_numeric)
            && cell.text.ends_with(char::is_numeric)
            && !cell.text.bytes().all(|byte| byte.is_ascii_digit());
        let under = |mark| amounts::parse(cell.text, mark).map(|found| found.value).filter(Decimal::is_integer);
        match is_formatted.then(|| under(DecimalMark::Dot).max(under(DecimalMark::Comma))).flatten() {
            Some(number) => self.add(&number.normalize().to_string()),
            None => self.of(cell),
        }
    }

    pub fn get<'a>(&'a self, grid: &'a Grid, TextId(id): TextId) -> &'a str {
        match id {
            0 => "",
            Self::OWN.. => &self.buffer[self.spans[(id - Self::OWN) as usize].clone()],
            _ => grid.text(id - 1).trim(),
        }
    }
}
