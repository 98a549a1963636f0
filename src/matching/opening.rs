//! What an account held before its first movement: a balance that the bank stated, less the movements before it.
//!
//! Which those are is plain from posting dates. A download that is dated by purchase does not tell which of its fares
//! were posted before a statement in its middle, so its own end is then the better place to count up to.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{Dates, MAX_LAG_DAYS, NEAR_DAYS, Row, evidence::WITNESSES_PAST_CHANCE};

/// The movements that one download shows, in its order.
pub struct Download {
    pub dates: Dates,
    /// The balance that it states before its first row.
    pub opening: Option<Decimal>,
    pub first_day: NaiveDate,
    pub rows: Vec<Sighting>,
}

#[derive(Clone, Copy)]
pub struct Sighting {
    pub movement: Uuid,
    /// The posting date if the download states it, and else its date.
    pub day: NaiveDate,
    pub amount: Decimal,
}

impl Sighting {
    pub fn of(movement: Uuid, row: &Row<'_>) -> Self {
        Self { movement, day: row.posted.or(row.instalment_due()).unwrap_or(row.date), amount: row.amount }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Opening {
    pub amount: Decimal,
    /// The downloads allow another amount, and this is the likeliest.
    pub is_estimate: bool,
}

/// `None` if no download states a balance.
pub fn of(downloads: &[Download]) -> Option<Opening> {
    let all = Downloads::of(downloads);
    let statements = all.statements();
    let by_dates = all.before(statements.first()?)?;
    // Past a hole between downloads, a statement would hide the missing days in the opening balance.
    let reached = all.reach_from(statements[0].download.first_day);
    let statements = || statements.iter().take_while(|it| it.download.first_day <= reached);
    let junctions =
        statements().flat_map(|statement| all.lagged().filter_map(|bought| all.junction(bought, statement)));
    let counted = statements().filter_map(|statement| all.before(statement)).find(|opening| !opening.is_estimate);
    Some(match (by_dates.is_estimate, counted) {
        (false, _) => by_dates,
        (true, Some(counted)) => counted,
        (true, None) => junctions.min_by_key(|(doubts, _)| *doubts).map_or(by_dates, |(_, opening)| opening),
    })
}

struct View<'a> {
    download: &'a Download,
    movements: HashSet<Uuid>,
    last_day: NaiveDate,
    is_lagged: bool,
}

impl View<'_> {
    fn has(&self, row: &Sighting) -> bool {
        self.movements.contains(&row.movement)
    }

    fn rows(&self) -> impl DoubleEndedIterator<Item = &Sighting> {
        self.download.rows.iter()
    }

    fn meets(&self, other: &Self) -> bool {
        self.rows().any(|row| other.has(row))
    }
}

struct Downloads<'a> {
    views: Vec<View<'a>>,
    /// Amounts that a download has several of. One such row may have been taken for another.
    habits: HashSet<Decimal>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
    Around,
}

impl<'a> Downloads<'a> {
    fn of(downloads: &'a [Download]) -> Self {
        let mut habits = HashSet::new();
        for download in downloads {
            let mut seen = HashSet::new();
            habits.extend(download.rows.iter().map(|row| row.amount).filter(|amount| !seen.insert(*amount)));
        }
        let is_by_posting = |download: &Download| matches!(download.dates, Dates::Stated | Dates::Posting);
        let posted = downloads.iter().filter(|it| is_by_posting(it)).flat_map(|it| &it.rows);
        let posted: HashMap<Uuid, NaiveDate> = posted.map(|row| (row.movement, row.day)).collect();
        let is_lagged = |dates: Dates| {
            let rows = downloads.iter().filter(|it| it.dates == dates).flat_map(|it| &it.rows);
            let on_time = rows
                .filter(|row| !habits.contains(&row.amount))
                .filter_map(|row| Some((row.movement, *posted.get(&row.movement)? == row.day)));
            let on_time: HashMap<Uuid, bool> = on_time.collect();
            on_time.values().any(|is| !is) || dates == Dates::Purchase && on_time.len() < 2 * WITNESSES_PAST_CHANCE
        };
        let lagged: Vec<Dates> =
            [Dates::Unnamed, Dates::Purchase].into_iter().filter(|&dates| is_lagged(dates)).collect();
        let view = |download: &'a Download| View {
            download,
            movements: download.rows.iter().map(|row| row.movement).collect(),
            last_day: download.rows.iter().map(|row| row.day).fold(download.first_day, NaiveDate::max),
            is_lagged: lagged.contains(&download.dates),
        };
        Self { views: downloads.iter().filter(|it| it.dates != Dates::Loose).map(view).collect(), habits }
    }

    fn lagged(&self) -> impl Iterator<Item = &View<'a>> {
        self.views.iter().filter(|view| view.is_lagged && !view.download.rows.is_empty())
    }

    /// Oldest first. Of those that begin on one day, the longest, and not one that takes up where another left off.
    fn statements(&self) -> Vec<&View<'a>> {
        let mut statements: Vec<&View<'_>> = self.views.iter().filter(|view| view.download.opening.is_some()).collect();
        let goes_on_from = |view: &View<'_>, other: &View<'_>| {
            let mut balance = other.download.opening.unwrap_or_default();
            other.download.first_day == view.download.first_day
                && other.rows().any(|row| {
                    balance += row.amount;
                    Some(balance) == view.download.opening && !view.has(row)
                })
        };
        let all = statements.clone();
        statements.reverse();
        statements.sort_by_cached_key(|view| {
            (
                view.download.first_day,
                std::cmp::Reverse(view.last_day),
                all.iter().any(|other| goes_on_from(view, other)),
            )
        });
        statements
    }

    /// The last day on which a download could begin and leave no hole after this one.
    fn reach_from(&self, day: NaiveDate) -> NaiveDate {
        let mut views: Vec<&View<'_>> = self.views.iter().collect();
        views.sort_by_key(|view| view.download.first_day);
        let extend = |reached: NaiveDate, view: &&View<'_>| match view.download.first_day <= reached {
            true => {
                reached.max(view.last_day + chrono::Days::new(NEAR_DAYS as u64 * if view.is_lagged { 2 } else { 1 }))
            }
            false => reached,
        };
        views.iter().fold(day, extend)
    }

    /// By where each download lies from the statement.
    fn before(&self, statement: &View<'_>) -> Option<Opening> {
        let first_day = statement.download.first_day;
        let (mut sides, mut is_estimate) = (HashMap::<Uuid, (Decimal, bool)>::new(), false);
        let mut others: Vec<(&View<'_>, Side)> =
            self.views.iter().map(|view| (view, self.side(view, statement))).collect();
        others.sort_by_key(|(view, side)| (view.is_lagged, *side == Side::Around));
        for &(view, side) in &others {
            let precedes =
                |row: &Sighting| row.day <= first_day && !self.habits.contains(&row.amount) && !statement.has(row);
            let side = if side == Side::Around && view.is_lagged && !view.rows().any(precedes) {
                is_estimate |= view.rows().any(|row| row.day <= first_day && !statement.has(row));
                Side::After
            } else {
                side
            };
            for row in view.rows().filter(|row| !statement.has(row) || !view.is_lagged && row.day < first_day) {
                let is_plain = !view.is_lagged && (row.day != first_day || statement.last_day > first_day);
                let is_before =
                    row.day <= first_day && (is_plain || side != Side::After) || view.is_lagged && side == Side::Before;
                let is_far = (statement.last_day - row.day).num_days() > MAX_LAG_DAYS.into();
                let is_new = !sides.contains_key(&row.movement);
                is_estimate |= is_before && !is_plain && !is_far && side == Side::Around && is_new;
                sides.entry(row.movement).or_insert((row.amount, is_before));
            }
        }
        // Fares were paired with all of a layout's downloads at once, and so not as any one of them has them.
        let is_near = |view: &&View<'_>| view.download.first_day <= first_day && view.meets(statement);
        is_estimate |= self.lagged().filter(is_near).any(|one| {
            self.side(one, statement) == Side::Around
                || self
                    .lagged()
                    .any(|other| !std::ptr::eq(one, other) && other.download.first_day <= first_day && one.meets(other))
        }) && self
            .lagged()
            .any(|view| view.download.first_day <= first_day && self.side(view, statement) != Side::After);
        let earlier: Decimal = sides.into_values().filter(|(_, is_before)| *is_before).map(|(amount, _)| amount).sum();
        Some(Opening { amount: statement.download.opening? - earlier, is_estimate })
    }

    /// Where the rows lie that a download has and the statement lacks.
    fn side(&self, view: &View<'_>, statement: &View<'_>) -> Side {
        let is_telling = |row: &&Sighting| !self.habits.contains(&row.amount);
        let mut shared: Vec<bool> = statement.rows().filter(is_telling).map(|row| view.has(row)).collect();
        if shared.is_empty() {
            shared = statement.rows().map(|row| view.has(row)).collect();
        }
        let goes_on = view.rows().any(|row| row.day > statement.download.first_day && !statement.has(row));
        match (shared.first(), shared.last()) {
            (Some(true), Some(true)) => Side::Around,
            (Some(true), _) => Side::Before,
            _ if goes_on || shared.contains(&true) => Side::After,
            // Of the statements that begin on one day, this one was the first.
            _ if view.download.opening.is_some() && view.download.first_day == statement.download.first_day => {
                Side::After
            }
            _ => Side::Before,
        }
    }

    /// By the end of a bought download that ends within the statement, or where it begins. With how many of the
    /// statement's rows may be to either side of that end.
    fn junction(&self, bought: &View<'_>, statement: &View<'_>) -> Option<((usize, NaiveDate), Opening)> {
        let rows = &statement.download.rows;
        if self.side(bought, statement) != Side::Before {
            return None;
        }
        let is_telling = |row: &Sighting| !self.habits.contains(&row.amount);
        let least = rows.iter().rposition(|row| is_telling(row) && bought.has(row)).map_or(0, |at| at + 1);
        let most = least + rows[least..].iter().take_while(|row| !is_telling(row)).count();
        let middle = bought.download.rows[bought.download.rows.len() / 2].day;
        let is_later = |view: &&View<'_>| {
            view.download.first_day >= statement.download.first_day
                || view.is_lagged && self.side(view, statement) == Side::After
        };
        let later: Vec<&View<'_>> = self.views.iter().filter(is_later).collect();
        let mut others = self
            .views
            .iter()
            .flat_map(View::rows)
            .filter(|row| !bought.has(row) && !later.iter().any(|view| view.has(row)));
        if least == 0 && others.any(|row| is_telling(row) && (middle..=statement.download.first_day).contains(&row.day))
        {
            return None;
        }
        // A download ends with a day, unless a person's answers say otherwise.
        let is_alone =
            !self.lagged().any(|other| !std::ptr::eq(other, bought) && other.meets(bought) && other.meets(statement));
        let last_day = rows[..least].last().map(|row| row.day.max(bought.last_day));
        let has = |row: &Sighting| if is_alone { bought.has(row) } else { Some(row.day) <= last_day };
        let shared = rows[..least].iter().chain(rows[least..most].iter().filter(|row| has(row)));
        let balance = statement.download.opening? + shared.map(|row| row.amount).sum::<Decimal>();

        let earlier = self.lagged().filter(|view| {
            view.download.first_day <= bought.download.first_day && !later.iter().any(|it| std::ptr::eq(*it, *view))
        });
        let earlier = earlier.flat_map(|view| {
            view.rows().filter(move |row| {
                row.day < middle && !statement.has(row)
                    || view.last_day <= bought.last_day && self.side(view, statement) == Side::Before
            })
        });
        let movements: HashMap<Uuid, Decimal> =
            earlier.chain(bought.rows()).map(|row| (row.movement, row.amount)).collect();
        let doubts = if is_alone || least == 0 { 0 } else { 1 + most - least };
        Some((
            (doubts, bought.download.first_day),
            Opening { amount: balance - movements.values().sum::<Decimal>(), is_estimate: true },
        ))
    }
}
