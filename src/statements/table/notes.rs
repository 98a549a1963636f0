//! What the rows around a table state: the account, the currency, the period, balances and totals.

use super::{
    claims::{Claims, Said, month_in},
    labels::{self, Label},
    vocabulary::{self, CREDIT, DEBIT},
};
use crate::statements::{
    amounts,
    dates::{self, Written},
    grid::{Cell, Grid},
    words::{self, Words},
};

const MAX_NOTE_BYTES: usize = 200;
const MAX_CELLS_IN_A_NOTE: usize = 32;
const MIN_ACCOUNT_DIGITS: usize = 4;

const START: Words = Words("desde|fecha desde|fecha inicio|fecha de inicio|fecha inicial|from|start date|data inicial");
const END: Words =
    Words("hasta|fecha hasta|fecha final|fecha fin|fecha termino|fecha de termino|to|end date|data final");
const CURRENCY: Words = Words("moneda|currency|moeda|divisa|tipo de moneda");

#[derive(Default)]
pub struct Notes<'a> {
    pub figures: Vec<(Label, Cell<'a>, u32)>,
    /// Each with its row.
    pub accounts: Vec<(&'a str, usize)>,
    pub currency: Option<(&'a str, u32)>,
    pub dates: Vec<Written>,
    pub claims: Claims,
    start: Option<Written>,
    end: Option<Written>,
    /// Any two dates in one row, or a month: enough to give a date its year.
    range: Option<(Written, Written)>,
}

impl<'a> Notes<'a> {
    pub fn gather(&mut self, grid: &'a Grid, rows: impl IntoIterator<Item = usize>) {
        for index in rows {
            let row = grid.row(index);
            let is_short = |(_, cell): &(usize, Cell<'_>)| cell.text.len() <= MAX_NOTE_BYTES;
            let cells: Vec<_> = row.filled().filter(is_short).take(MAX_CELLS_IN_A_NOTE).collect();
            let dates_before = self.dates.len();
            let mut said = Vec::new();
            for (position, &(column, cell)) in cells.iter().enumerate() {
                let dates = dates::within(&words::clean(cell.text));
                self.dates.extend(&dates);
                self.range = self.range.or_else(|| month_in(cell.text));
                // A label's value follows it in the same cell, stands to its right, or stands below it.
                let (label, inline) = split_label(cell.text);
                let mut beside = cells[position + 1..].iter().map(|(_, cell)| *cell);
                let right = beside.find(|cell| !matches!(cell.text, ":" | "$"));
                let below = grid.get(index + 1).filter(|next| next.line == row.line + 1).map(|next| next.cell(column));
                let values = [Some(Cell { text: inline, ..Cell::default() }), right, below];
                self.take(label, values.into_iter().flatten(), index, row.line);
                said.push(Said { text: cell.text, dates, below: below.map_or("", |cell| cell.text) });
            }
            self.claims.take(&said);
            if let [start, end] = self.dates[dates_before..]
                && self.range.is_none_or(|(_, end)| end.first == 0)
            {
                self.range = Some((start, end));
            }
        }
    }

    fn take(&mut self, label: &str, mut values: impl Iterator<Item = Cell<'a>>, row: usize, line: u32) {
        let folded = words::fold(label);
        let date = |cell: Cell<'_>| dates::within(cell.text).first().copied();
        let bare_total = match () {
            _ if DEBIT.has(&folded) => Some(Label::Debits { is_whole: false }),
            _ => CREDIT.has(&folded).then_some(Label::Credits { is_whole: false }),
        };
        // Outside the amount column, a bare "Total" may be that of anything.
        let loosened =
            |(label, _)| if matches!(label, Label::Total { .. }) { Label::Total { is_whole: false } } else { label };
        if let Some(label) = labels::of(label).map(loosened).or(bare_total) {
            self.figures.extend(values.find(|cell| amounts::glance(*cell).is_some()).map(|cell| (label, cell, line)));
        } else if vocabulary::names_an_account(&folded) || folded.ends_with(" cta") {
            self.accounts.extend(values.find_map(|cell| account_number(cell.text)).map(|number| (number, row)));
        } else if START.has(&folded) {
            self.start = self.start.or(values.find_map(date));
        } else if END.has(&folded) {
            self.end = self.end.or(values.find_map(date));
        } else if CURRENCY.has(&folded) {
            self.currency = self.currency.or(values.find(|cell| !cell.is_blank()).map(|cell| (cell.text, line)));
        }
    }

    /// The first and last day of the statement. A day of 0 stands for the end of its month.
    pub fn period(&self) -> Option<(Written, Written)> {
        self.start.zip(self.end).or(self.range)
    }

    /// Only those that are labelled or written as a range, the likeliest first.
    pub fn stated_periods(&self) -> impl Iterator<Item = (Written, Written)> {
        self.start.zip(self.end).into_iter().chain(self.claims.ranges.iter().copied())
    }
}

fn split_label(text: &str) -> (&str, &str) {
    text.split_once(':').map(|(label, value)| (label, value.trim())).unwrap_or_else(|| {
        text.split_at(text.find(|c: char| c.is_ascii_digit() || "$-(*".contains(c)).unwrap_or(text.len()))
    })
}

/// The number in `Corriente 00-123-45 (CLP)`.
pub fn account_number(text: &str) -> Option<&str> {
    let is_figure = |word: &&str| words::has_digit(word) || word.contains('*');
    let start = text.find(text.split(' ').find(is_figure)?)?;
    let length: usize = text[start..].split(' ').take_while(is_figure).map(|word| word.len() + 1).sum();
    let number = text[start..].get(..length.checked_sub(1)?)?;
    let is_date = number.contains('/') && dates::is_date(number);
    (number.bytes().filter(u8::is_ascii_digit).count() >= MIN_ACCOUNT_DIGITS && !is_date).then_some(number)
}
