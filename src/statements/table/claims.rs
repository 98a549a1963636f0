//! What the rows around a table say of its period, and of the day on which it was issued.

use crate::statements::{
    dates::{self, Written, Year},
    words::{self, Words},
};

/// Any more are those of another table.
const MAX_CLAIMS: usize = 16;

const PERIOD: Words = Words("periodo|period|rango|intervalo|date range");
const UNTIL: Words = Words("a|al|hasta|ate|to|through|until|y|and");
const FILLERS: Words = Words("de|del|el|desde|entre|from|of");
const TITLE: Words = Words("cartola|estado de cuenta|movimientos|extracto|extrato|statement|periodo|period|mes|month");
const ISSUED: Words = Words(
    "emitido|emitida|emision|emissao|generado|generada|generacion|gerado|impreso|impresion|descargado|descarga|\
     fecha de consulta|fecha consulta|consultado|issued|issue date|generated|printed|downloaded|as of|\
     saldo actual al|saldo disponible al|movimientos al",
);
const NOW: Words = Words("fecha|date|data|fecha y hora");

#[derive(Default)]
pub struct Claims {
    /// Two dates that are written as a range.
    pub ranges: Vec<(Written, Written)>,
    /// A month in a title, as [`month_in`] gives it.
    pub month: Option<(Written, Written)>,
    pub issued: Vec<Written>,
}

/// A cell of a note.
pub struct Said<'a> {
    pub text: &'a str,
    pub dates: Vec<Written>,
    pub below: &'a str,
}

impl Claims {
    pub fn take(&mut self, row: &[Said<'_>]) {
        for (at, cell) in row.iter().enumerate() {
            let (folded, rest) = (words::fold(cell.text), &row[at + 1..]);
            let before = at.checked_sub(1).map(|at| words::fold(row[at].text)).unwrap_or_default();
            let range = match (&cell.dates[..], rest) {
                (&[start, end], _) if is_only_dates(&folded) => Some((start, end)),
                (&[start], [next, ..]) if PERIOD.occur_in(&before) && is_bare_date(next) => {
                    Some((start, next.dates[0]))
                }
                (&[start], [until, next, ..]) if UNTIL.has(&words::fold(until.text)) && is_bare_date(next) => {
                    Some((start, next.dates[0]))
                }
                _ => None,
            };
            self.ranges.extend(range.filter(|_| self.ranges.len() < MAX_CLAIMS));
            self.issued.extend(issue_day(cell, &folded, rest.first()).filter(|_| self.issued.len() < MAX_CLAIMS));
            if self.month.is_none() && cell.dates.is_empty() && is_month_title(&folded) {
                self.month = month_in(cell.text);
            }
        }
    }
}

fn is_bare_date(cell: &Said<'_>) -> bool {
    cell.dates.len() == 1 && dates::is_date(cell.text)
}

/// `Del 1 de marzo de 2026 al 31/03/2026`, but not `Emitido 01/03/2026, vence 10/04/2026`.
fn is_only_dates(folded: &str) -> bool {
    let from_first_figure = folded.split(' ').skip_while(|word| !words::has_digit(word)).collect::<Vec<_>>();
    let between = &from_first_figure[..from_first_figure.iter().rposition(|word| words::has_digit(word)).unwrap_or(0)];
    between.iter().all(|word| {
        words::has_digit(word)
            || [UNTIL, FILLERS, PERIOD].iter().any(|set| set.has(word))
            || dates::month_named(word).is_some()
    })
}

/// It names one month, and is a title or nothing else.
fn is_month_title(folded: &str) -> bool {
    let words = || folded.split(' ').filter(|word| !FILLERS.has(word));
    words().filter(|word| dates::month_named(word).is_some()).count() == 1
        && (TITLE.occur_in(folded) || words().count() == 2)
}

fn issue_day(cell: &Said<'_>, folded: &str, right: Option<&Said<'_>>) -> Option<Written> {
    let label = folded.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default().trim_end();
    let is_named = ISSUED.occur_in(label);
    match (&cell.dates[..], right.map(|right| &right.dates[..])) {
        (&[day], _) | ([], Some(&[day])) if is_named || NOW.has(label) => Some(day),
        // Under a bare `Fecha` stands the first row of some table.
        ([], _) if is_named => dates::within(cell.below).first().copied(),
        _ => None,
    }
}

/// `Cartola de marzo de 2026`, as its first day and its end.
pub fn month_in(text: &str) -> Option<(Written, Written)> {
    let folded = words::fold(text).replace(" de ", " ");
    let words: Vec<_> = std::iter::once("").chain(folded.split(' ')).collect();
    words.windows(3).find_map(|window| {
        let year = window[2].parse().ok().filter(|year| (1970..2200).contains(year) && !words::has_digit(window[0]))?;
        let day =
            Written { first: 1, second: dates::month_named(window[1])?, year: Year::Full(year), is_settled: true };
        Some((day, Written { first: 0, ..day }))
    })
}
