//! A table's first rows as they are written, for a person to say what each column holds.

use sha2::{Digest, Sha256};

use super::header::{MAX_PREAMBLE_ROWS, looks_like_movement, unnamed_header};
use crate::statements::{grid::Grid, words};

const SHOWN_ROWS: usize = 8;

pub struct Sample {
    /// Empty where there is none.
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub width: usize,
    /// Of the first rows, without the blank cells at their ends.
    least_width: usize,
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
        let least_width = rows.iter().chain([&header]).map(Vec::len).max()?;
        let later_width = grid.rows().skip(middle).map(|row| row.width()).max()?;
        let width = if header.is_empty() { least_width.max(later_width).max(grid.written_width) } else { least_width };
        Some(Self { width, least_width, header, rows })
    }

    /// The shapes that a mapping of its layout may have, the likeliest first. With no header, the last columns may
    /// have been empty in the file that the mapping was made from.
    pub fn shapes(&self) -> impl Iterator<Item = String> {
        let narrower = (self.least_width..self.width).rev().filter(|_| self.header.is_empty());
        std::iter::once(self.shape()).chain(narrower.map(|width| format!("{width} columns")))
    }

    /// Tells this file from the others of its layout.
    pub fn digest(&self) -> String {
        hex::encode(&Sha256::digest(self.rows.concat().join("|"))[..8])
    }

    /// The same for every file of one layout.
    pub fn shape(&self) -> String {
        match self.header.is_empty() {
            true => format!("{} columns", self.width),
            false => self.header.iter().map(|name| words::fold(name)).collect::<Vec<_>>().join(" | "),
        }
    }
}
