//! What a table's columns hold, and how they behave from row to row.

use std::collections::HashSet;

use rust_decimal::Decimal;

use super::{columns::Columns, labels};
use crate::{
    money::Currency,
    statements::{
        DecimalMark, Role,
        amounts::{self, Evidence},
        dates,
        grid::GridRow,
    },
};

/// Bounds the readings that are tried.
const MAX_FIGURE_COLUMNS: usize = 12;

pub struct Survey<'a> {
    /// The first rows that have a date, and then the first that uses each column that those leave unused.
    pub rows: Vec<GridRow<'a>>,
    pub contents: Vec<Content>,
    /// How many of the rows follow one another.
    consecutive: usize,
    /// By column and row. `None` where the cell is no amount.
    values: Vec<Vec<Option<Decimal>>>,
    /// By row: whether it is a labelled balance or total.
    is_labelled: Vec<bool>,
}

#[derive(Clone, Copy, Default)]
pub struct Content {
    pub filled: usize,
    pub dates: usize,
    pub amounts: usize,
    pub negatives: usize,
    pub letters: usize,
}

impl Content {
    fn of(sample: &[GridRow<'_>], column: usize) -> Self {
        let mut content = Self::default();
        for cell in sample.iter().map(|row| row.cell(column)).filter(|cell| !cell.is_blank()) {
            let amount = amounts::glance(cell);
            content.filled += 1;
            content.dates += usize::from(dates::is_date(cell.text));
            content.amounts += usize::from(amount.is_some());
            content.negatives += usize::from(amount.is_some_and(|amount| amount.signed().is_sign_negative()));
            content.letters += cell.text.chars().filter(|c| c.is_alphabetic()).count();
        }
        content
    }

    pub fn mostly(self, count: usize) -> bool {
        count * 2 > self.filled
    }
}

impl<'a> Survey<'a> {
    pub fn of(
        mut rows: Vec<GridRow<'a>>,
        all: impl Iterator<Item = GridRow<'a>>,
        names: usize,
        currency: Currency,
    ) -> Self {
        let consecutive = rows.len();
        let is_used = |row: &GridRow<'_>, column: usize| {
            !matches!(row.cell(column).text, "" | "0") && !amounts::is_nothing(row.cell(column))
        };
        let width = |rows: &[GridRow<'_>]| rows.iter().map(|row| row.width()).max().unwrap_or(0).max(names);
        let mut seen = width(&rows);
        let mut unused: Vec<usize> = (0..seen).filter(|column| !rows.iter().any(|row| is_used(row, *column))).collect();
        let last_line = rows.last().map_or(u32::MAX, |row| row.line);
        for row in all.skip_while(|row| row.line <= last_line) {
            unused.extend(seen..row.width());
            seen = seen.max(row.width());
            if unused.iter().any(|column| is_used(&row, *column))
                && row.filled().any(|(_, cell)| dates::is_date(cell.text))
            {
                unused.retain(|column| !is_used(&row, *column));
                rows.push(row);
            }
        }
        let shows = |mark| {
            let cells = rows.iter().flat_map(|row| row.filled());
            cells.filter(|(_, cell)| amounts::evidence(*cell, currency) == Evidence::Shows(mark)).count()
        };
        let mark =
            if shows(DecimalMark::Comma) > shows(DecimalMark::Dot) { DecimalMark::Comma } else { DecimalMark::Dot };
        let value = |row: &GridRow<'_>, column| amounts::read(row.cell(column), mark).map(amounts::Written::signed);
        let has_label =
            |row: &GridRow<'_>| row.filled().any(|(_, cell)| matches!(labels::of(cell.text), Some((_, true))));
        Self {
            contents: (0..width(&rows)).map(|column| Content::of(&rows, column)).collect(),
            values: (0..width(&rows)).map(|column| rows.iter().map(|row| value(row, column)).collect()).collect(),
            is_labelled: rows.iter().map(has_label).collect(),
            consecutive,
            rows,
        }
    }

    fn value(&self, row: usize, column: usize) -> Option<Decimal> {
        self.values.get(column)?[row]
    }

    fn size(&self, row: usize, column: usize) -> Decimal {
        self.value(row, column).unwrap_or_default().abs()
    }

    fn movements(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(|row| !self.is_labelled[*row])
    }

    /// Whether some movement has an amount there that is not zero.
    pub fn is_used(&self, column: usize) -> bool {
        self.movements().any(|row| !self.size(row, column).is_zero())
    }

    /// Those of these columns that hold amounts.
    pub fn figures(&self, columns: impl Iterator<Item = usize>) -> Vec<usize> {
        let holds_amounts = |content: Content| content.mostly(content.amounts) && !content.mostly(content.dates);
        columns.filter(|column| holds_amounts(self.contents[*column])).take(MAX_FIGURE_COLUMNS).collect()
    }

    pub fn differ(&self, one: usize, other: usize) -> bool {
        self.movements().any(|row| self.size(row, one) != self.size(row, other))
    }

    /// Whether most of the column's amounts are those of one of the others, as refunded or withheld ones are.
    pub fn restates(&self, column: usize, others: &[usize]) -> bool {
        let used = || self.movements().filter(|row| !self.size(*row, column).is_zero());
        let is_among = |row: &usize| others.iter().any(|other| self.size(*row, *other) == self.size(*row, column));
        2 * used().filter(is_among).count() > used().count()
    }

    /// Whether the column has amounts, and only where the others have none.
    pub fn complements(&self, column: usize, others: &[usize]) -> bool {
        let is_alone = |row: usize| others.iter().all(|other| self.size(row, *other).is_zero());
        self.is_used(column) && self.movements().all(|row| self.size(row, column).is_zero() || is_alone(row))
    }

    pub fn distinct(&self, column: usize) -> HashSet<&'a str> {
        self.movements().map(|row| self.rows[row].cell(column).text).filter(|text| !text.is_empty()).collect()
    }

    /// Whether the column mostly keeps its amount from one row to the next, where `dates` has another day.
    pub fn repeats(&self, column: usize, dates: Option<usize>) -> bool {
        let day = |row: usize| dates.map(|dates| self.rows[row].cell(dates).text.split([' ', 'T']).next());
        let steps = || (1..self.consecutive).filter(|row| dates.is_none() || day(row - 1) != day(*row));
        let is_kept =
            |row: &usize| self.value(*row, column).is_some() && self.value(row - 1, column) == self.value(*row, column);
        4 * steps().filter(is_kept).count() > 3 * steps().count()
    }

    /// Of the steps from one figure of the column to the next: how many are the money between them, and how many there are.
    /// The figure may be from before its row or after it, and the signs may be any.
    pub fn steps_explained(&self, reading: &Columns, column: usize) -> (usize, usize) {
        let change = |row: usize| {
            let size = |role| reading.get(role).map_or(Decimal::ZERO, |column| self.size(row, column));
            let amount = reading.get(Role::Amount).and_then(|column| self.value(row, column)).unwrap_or_default();
            amount.saturating_add(size(Role::Credit)).saturating_sub(size(Role::Debit)).saturating_sub(size(Role::Fee))
        };
        let stated: Vec<_> = (0..self.consecutive).filter_map(|row| Some((row, self.value(row, column)?))).collect();
        let steps = || stated.iter().zip(stated.iter().skip(1)).filter(|(one, next)| one.1 != next.1);
        let explained = |shift: usize| {
            let holds = |((from, before), (to, after)): &(&(usize, Decimal), &(usize, Decimal))| {
                let between = (from + shift..to + shift).map(change).fold(Decimal::ZERO, Decimal::saturating_add);
                between.abs() == after.saturating_sub(*before).abs()
            };
            steps().filter(holds).count()
        };
        (explained(0).max(explained(1)), steps().count())
    }

    /// Whether the column behaves as the running balance of this reading, though a row may be missing.
    pub fn runs(&self, reading: &Columns, column: usize) -> bool {
        let (explained, steps) = self.steps_explained(reading, column);
        let is_a_copy = self.restates(column, &Vec::from_iter(reading.money_columns()));
        explained > 0 && 2 * explained >= steps && !is_a_copy && reading.money_columns().all(|money| money != column)
    }
}
