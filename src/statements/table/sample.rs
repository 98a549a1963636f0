//! A table's first rows as they are written, for a person to say what each column holds.

use super::header::{MAX_PREAMBLE_ROWS, looks_like_movement, unnamed_header};
use crate::statements::{grid::Grid, words};

const SHOWN_ROWS: usize = 8;

pub struct Sample {
    /// Empty where there is none.
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub width: usize,
}

impl Sample {
    /// Of the sheet that begins with the most movements.
    pub(in crate::statements) fn of(grids: &[Grid]) -> Option<Self> {
        let movements = |grid: &Grid| -> Vec<usize> {
            (0..grid.len().min(2 * MAX_PREAMBLE_ROWS)).filter(|&index| looks_like_movement(grid.row(index))).collect()
        };
        let (grid, movements) =
            grids.iter().rev().map(|grid| (grid, movements(grid))).max_by_key(|(_, found)| found.len())?;
        let middle = *movements.get(movements.len() / 2)?;
        let header = unnamed_header(grid, middle);
        let below = movements.into_iter().filter(|&index| header.as_ref().is_none_or(|(at, _)| index > *at));
        let rows: Vec<Vec<String>> = below
            .take(SHOWN_ROWS)
            .map(|index| grid.row(index).raw().map(|cell| words::clean(cell).into()).collect())
            .collect();
        let header = header.map(|(_, names)| names).unwrap_or_default();
        Some(Self { width: rows.iter().chain([&header]).map(Vec::len).max()?, header, rows })
    }

    /// The same for every file of one layout.
    pub fn shape(&self) -> String {
        match self.header.is_empty() {
            true => format!("{} columns", self.width),
            false => self.header.iter().map(|name| words::fold(name)).collect::<Vec<_>>().join(" | "),
        }
    }
}
