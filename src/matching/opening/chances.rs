//! When a download's rows were posted: before the first statement, in a later gap, or on the statements' own days.

use std::{collections::HashMap, ops::RangeInclusive};

use super::{
    Day, Download, MID_DAY, Sighting,
    stated::{Stated, Step},
};

/// The weight of a row that was posted where neither its date nor its number allows.
const MISFIT: f64 = 1e-4;
/// Bounds the work of lining up two days.
const MAX_ROWS_OF_A_DAY: usize = 1000;

#[derive(Clone, Copy)]
pub struct Chances {
    pub before: f64,
    pub later: f64,
    /// The share of its possible posting days that lie within its download's reach.
    pub fit: f64,
    pub is_exact: bool,
}

/// What is supposed of a download.
pub struct Placing<'a> {
    /// The places among the stated rows that it may cover.
    pub reach: RangeInclusive<usize>,
    /// The days from a row's date to its posting, all equally likely. `None` if that is its posting date.
    pub lags: Option<RangeInclusive<Day>>,
    /// The download whose fares count on a day. Another's may have been taken for other movements, and would count twice.
    pub speakers: &'a HashMap<Day, &'a Download>,
}

/// For each row, but those that a statement surely has.
pub fn of<'d>(
    stated: &Stated<'_>,
    download: &'d Download,
    placing: &Placing<'_>,
) -> impl Iterator<Item = (&'d Sighting, Chances)> {
    let starts = if placing.lags.is_none() { starts(stated, download) } else { Vec::new() };
    let unplaced = download.rows.iter().zip(0..).filter(|(row, _)| stated.place(row).is_none());
    unplaced.map(move |(row, at)| {
        let chances = by_its_date(stated, placing, row);
        let speaker = placing.speakers.get(&row.day()).filter(|_| placing.lags.is_none() && !stated.is_telling(row));
        if speaker.is_some_and(|speaker| !std::ptr::eq(*speaker, download)) {
            return (row, Chances { before: 0.0, later: 0.0, ..chances });
        }
        if row.day() != stated.first_day || starts.is_empty() {
            return (row, chances);
        }
        let share = |count: usize| count as f64 / starts.len() as f64;
        let before = share(starts.iter().filter(|&&start| at < start).count());
        let later = share(starts.iter().filter(|&&start| at >= start + stated.gaps[1] as i64).count());
        (row, Chances { before, later, ..chances })
    })
}

fn by_its_date(stated: &Stated<'_>, Placing { reach, lags, .. }: &Placing<'_>, row: &Sighting) -> Chances {
    let days = lags.as_ref().map_or(row.day()..=row.day(), |lags| row.day() + lags.start()..=row.day() + lags.end());
    // A row that is dated on a statement's first or last day, and is not in it, is to one side of it.
    let edge_day = match (lags, stated.has(row)) {
        (Some(_), _) => MID_DAY,
        (None, true) => 0.0,
        (None, false) => 0.5,
    };
    let days_in = |gap: usize| count_between(&days, stated.days_around(gap), edge_day);
    let gaps = || stated.gaps.iter().copied().filter(|gap| reach.contains(gap));
    let (mut before, mut later) = (0.0, 0.0);
    gaps().for_each(|gap| *(if gap == 0 { &mut before } else { &mut later }) += days_in(gap));

    let mut shown = 0.0;
    if !stated.is_telling(row) {
        let ends = (stated.days_around(*reach.start()).0, stated.days_around(*reach.end()).1);
        shown = (count_between(&days, ends, 1.0) - before - later).max(0.0);
    } else if let Some((number, first)) = row.number.zip(stated.first_number) {
        *(if number < first { &mut later } else { &mut before }) *= MISFIT;
    }
    let all = before + later + shown;
    if all == 0.0 {
        let before = f64::from(*reach.start() == 0 && row.day() < stated.first_day);
        return Chances { before, later: 1.0 - before, fit: MISFIT, is_exact: false };
    }
    let fit = all / f64::from(days.end() - days.start() + 1);
    Chances { before: before / all, later: later / all, fit, is_exact: days.start() == days.end() }
}

/// How many of the days lie between two others, each of which counts as `edge_day`.
fn count_between(days: &RangeInclusive<Day>, (from, to): (Option<Day>, Option<Day>), edge_day: f64) -> f64 {
    let first = from.map_or(*days.start(), |from| (from + 1).max(*days.start()));
    let last = to.map_or(*days.end(), |to| (to - 1).min(*days.end()));
    let edges = [from, to.filter(|_| to != from)].into_iter().flatten().filter(|day| days.contains(day));
    f64::from((last - first + 1).max(0)) + edge_day * edges.count() as f64
}

/// For a download in the order of posting: where among its rows the first statement may begin, by the amounts of that
/// day. A place is negative if the statement begins first. There is none if the two order the day differently.
fn starts(stated: &Stated<'_>, download: &Download) -> Vec<i64> {
    let (day, rows) = (stated.first_day, &download.rows);
    let run = &stated.rows[..stated.gaps.get(1).copied().unwrap_or(0)];
    let (first_day, next_days) = run.split_at(run.partition_point(|step| step.row.day() <= day));
    let own = rows.partition_point(|row| row.day() < day)..rows.partition_point(|row| row.day() <= day);
    if first_day.is_empty() || own.len().max(first_day.len()) > MAX_ROWS_OF_A_DAY {
        return Vec::new();
    }
    let (own_start, own_end, count) = (own.start as i64, own.end as i64, first_day.len() as i64);
    let row_at = |at: i64| rows.get(usize::try_from(at).ok()?);
    let shares_a_wall = rows[own].iter().any(|row| stated.place(row).is_some_and(|at| at < run.len()));
    let fits = |&start: &i64| {
        let is_alike = |(step, at): (&Step, i64)| {
            row_at(at).is_none_or(|row| (row.date, row.amount) == (step.row.date, step.row.amount))
        };
        let ends_the_day = next_days.is_empty() || start + count >= own_end;
        let overlaps = start + count > own_start && start < own_end;
        first_day.iter().zip(start..).all(is_alike) && ends_the_day && (overlaps || !shares_a_wall)
    };
    (own_start - count..=own_end).filter(fits).collect()
}
