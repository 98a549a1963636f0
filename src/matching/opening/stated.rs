//! The rows whose balances the bank gave, in the order of posting, and where the other downloads lie among them.
//!
//! A **place** is the point before one of these rows, or after the last. A **wall** is a telling row: a download that
//! lacks it lies wholly to one side.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    ops::Range,
};

use chrono::Datelike;
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{Dates, Day, Download, Sighting};

/// Fewer references than these may rise by chance.
const MIN_RISING_NUMBERS: usize = 3;

pub struct Stated<'a> {
    pub opening: Decimal,
    pub first_day: Day,
    pub rows: Vec<Step>,
    /// The places at which movements that no statement shows may have been posted. Both ends are among them.
    pub gaps: Vec<usize>,
    /// The downloads with no balances, oldest first.
    pub others: Vec<&'a Download>,
    /// The first row's, if the bank numbers its rows as it posts them.
    pub first_number: Option<u64>,
    places: HashMap<Uuid, usize>,
    habits: HashSet<Decimal>,
}

pub struct Step {
    pub row: Sighting,
    pub before: Decimal,
}

impl Step {
    pub fn after(&self) -> Decimal {
        self.before + self.row.amount
    }
}

impl<'a> Stated<'a> {
    pub fn of(downloads: &'a [Download]) -> Option<Self> {
        let all = downloads.iter().filter(|it| it.dates != Dates::Loose);
        let statements = in_order(all.clone().filter(|it| it.opening.is_some()).collect());
        let first = statements.first()?;
        let mut seen = HashSet::new();
        let rows: Vec<Step> =
            statements.iter().flat_map(|it| steps(it)).filter(|step| seen.insert(step.row.movement)).collect();
        let is_gap = |&at: &usize| at == 0 || at == rows.len() || rows[at - 1].after() != rows[at].before;
        let numbers_rise = rows.len() >= MIN_RISING_NUMBERS && rows.is_sorted_by(|a, b| a.row.number < b.row.number);
        let mut others: Vec<&Download> = all.clone().filter(|it| it.opening.is_none() && !it.rows.is_empty()).collect();
        others.sort_by(|a, b| middle(a).total_cmp(&middle(b)));
        Some(Self {
            opening: first.opening?,
            first_day: first.first_day.num_days_from_ce(),
            gaps: (0..=rows.len()).filter(is_gap).collect(),
            others,
            first_number: rows.first().and_then(|step| step.row.number).filter(|_| numbers_rise),
            places: rows.iter().enumerate().map(|(at, step)| (step.row.movement, at)).collect(),
            habits: habits(all.flat_map(|it| &it.rows)),
            rows,
        })
    }

    /// Whether its movement is surely its own, and not an equal row's.
    pub fn is_telling(&self, row: &Sighting) -> bool {
        !self.habits.contains(&row.amount)
    }

    pub fn has(&self, row: &Sighting) -> bool {
        self.places.contains_key(&row.movement)
    }

    /// Of a telling row.
    pub fn place(&self, row: &Sighting) -> Option<usize> {
        self.places.get(&row.movement).copied().filter(|_| self.is_telling(row))
    }

    /// From the first wall that the download has to the last.
    pub fn shared(&self, download: &Download) -> Option<Range<usize>> {
        let places = || download.rows.iter().filter_map(|row| self.place(row));
        Some(places().min()?..places().max()? + 1)
    }

    pub fn back_to_a_wall(&self, place: usize) -> usize {
        self.rows[..place].iter().rposition(|step| self.is_telling(&step.row)).map_or(0, |at| at + 1)
    }

    pub fn on_to_a_wall(&self, place: usize) -> usize {
        place + self.rows[place..].iter().take_while(|step| !self.is_telling(&step.row)).count()
    }

    /// The days of the rows to either side of a place. `None` is an open end.
    pub fn days_around(&self, place: usize) -> (Option<Day>, Option<Day>) {
        let day = |at: usize| self.rows.get(at).map(|step| step.row.day());
        if place == 0 { (None, Some(self.first_day)) } else { (day(place - 1), day(place)) }
    }
}

fn steps(statement: &Download) -> impl Iterator<Item = Step> {
    statement.rows.iter().scan(statement.opening.unwrap_or_default(), |balance, &row| {
        let step = Step { row, before: *balance };
        *balance = step.after();
        Some(step)
    })
}

/// The mean of its days. Its first and last say less, since purchases wait for their posting.
fn middle(download: &Download) -> f64 {
    download.rows.iter().map(|row| f64::from(row.day())).sum::<f64>() / download.rows.len() as f64
}

/// Oldest first. Where nothing orders those that begin on one day, the longest is believed, and then the newest.
fn in_order(mut left: Vec<&Download>) -> Vec<&Download> {
    left.reverse();
    left.sort_by_key(|statement| (statement.first_day, Reverse(last_day(statement))));
    let mut ordered = Vec::new();
    while let Some(first) = left.first() {
        let rivals = &left[..left.partition_point(|it| it.first_day == first.first_day)];
        let is_first = |one: &&Download| !rivals.iter().any(|&it| !std::ptr::eq(*one, it) && comes_after(one, it));
        ordered.push(left.remove(rivals.iter().position(is_first).unwrap_or(0)));
    }
    ordered
}

fn last_day(statement: &Download) -> Option<Day> {
    statement.rows.last().map(Sighting::day)
}

/// Whether it opens with a balance that the other reached, or shares nothing with it and ends later.
fn comes_after(one: &Download, other: &Download) -> bool {
    let own: HashSet<Uuid> = one.rows.iter().map(|row| row.movement).collect();
    let lead: Vec<Step> = steps(other).take_while(|step| !own.contains(&step.row.movement)).collect();
    lead.last().is_some_and(|step| Some(step.after()) == one.opening)
        || lead.len() == other.rows.len() && last_day(other) < last_day(one)
}

/// The amounts of several movements, unless every download gives each of those a number of its own.
fn habits<'a>(rows: impl Iterator<Item = &'a Sighting> + Clone) -> HashSet<Decimal> {
    let mut firsts = HashMap::new();
    let repeats = rows.clone().filter(|row| *firsts.entry(row.amount).or_insert(row.movement) != row.movement);
    let repeated: HashSet<Decimal> = repeats.map(|row| row.amount).collect();
    let (mut numbers, mut movements) = (HashMap::new(), HashMap::new());
    let mut is_numbered = |row: &Sighting| {
        row.number.is_some()
            && *numbers.entry(row.movement).or_insert(row.number) == row.number
            && *movements.entry((row.amount, row.number)).or_insert(row.movement) == row.movement
    };
    rows.filter(|row| repeated.contains(&row.amount) && !is_numbered(row)).map(|row| row.amount).collect()
}
