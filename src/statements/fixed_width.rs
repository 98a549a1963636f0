//! Text whose fields are told by their positions.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::{
    Profile, Refusal, Role,
    grid::{self, Grid, MAX_ROW_BYTES},
    source,
};

/// The profile whose line shape the first line has.
pub fn recognize<'a>(text: &str, profiles: &'a [Profile]) -> Option<&'a Profile> {
    let (_, line) = source::lines(text).find(|(_, line)| !line.trim().is_empty())?;
    let fits = |(shape, c): (char, char)| match shape {
        '9' => c.is_ascii_digit(),
        'A' => c.is_alphabetic(),
        _ => shape == '?' || shape == c,
    };
    profiles.iter().find(|profile| {
        let (starts, ends) = (&profile.recognize.line_starts, &profile.recognize.line_ends);
        (1..=line.len()).contains(&(starts.len() + ends.len()))
            && starts.chars().zip(line.chars()).all(fits)
            && ends.chars().rev().zip(line.trim_end().chars().rev()).all(fits)
    })
}

/// One column for each field, in the order of their roles.
pub fn split(text: &str, fields: &BTreeMap<Role, (i16, i16)>) -> Result<Grid, Refusal> {
    let mut grid = Grid::default();
    for (number, line) in source::lines(text) {
        if line.len() > MAX_ROW_BYTES {
            return Err(grid::row_too_long().at(number));
        }
        let chars: Vec<char> = line.trim_end().nfc().collect();
        let index = |position: i16| match usize::try_from(position) {
            Ok(position) => position,
            Err(_) => (chars.len() + 1).saturating_sub(position.unsigned_abs().into()),
        };
        let field = |&(first, last): &(i16, i16)| {
            chars.iter().take(index(last)).skip(index(first).saturating_sub(1)).collect::<String>()
        };
        let cells: Vec<_> = fields.values().map(field).collect();
        grid.push_row(number, cells.iter().map(String::as_str))?;
    }
    Ok(grid)
}
