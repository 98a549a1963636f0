//! One date order for the whole file, and a year for the dates that lack it.

use std::collections::HashSet;

use chrono::{Datelike, Days, Months, NaiveDate};
use chrono_tz::Tz;

use super::notes::Notes;
use crate::statements::{
    AccountKind, DateOrder, Options, Period, Refusal,
    dates::{self, Written, Year},
    period::MAX_DAYS_AFTER_PERIOD,
    refusal::quote,
    statement::Entry,
    times::Time,
    words::{self, Words},
};

/// How long before the only date that a file states, such as that of its download, its rows may be.
const MAX_DAYS_BEFORE_ISSUE: Days = Days::new(180);
const FROM_1900_TO_1904: Days = Days::new(1462);

pub struct Calendar {
    /// `None` where no date depends on it.
    pub order: Option<DateOrder>,
    pub is_proven: bool,
    /// Where some dates have a time with an offset: the zone whose days they are given.
    pub zone: Option<Tz>,
    /// The heading gives the times their offset.
    is_utc: bool,
    counts_from_1904: bool,
    today: NaiveDate,
    /// That of the dates around the table.
    notes_order: DateOrder,
    window: Option<Window>,
}

/// The days in which to look for a date that has no year.
#[derive(Clone, Copy)]
struct Window {
    start: NaiveDate,
    end: NaiveDate,
    is_stated: bool,
}

#[derive(Default)]
struct Tally<'a> {
    day_first: usize,
    month_first: usize,
    depends_on_order: bool,
    /// The first date that reads both ways, with its line.
    open: Option<(&'a str, u32)>,
    /// The values seen in the first and last part of two-digit-year dates, as bits.
    short_firsts: u128,
    short_lasts: u128,
    refutes_year_first: bool,
}

impl<'a> Tally<'a> {
    fn add(&mut self, date: Written, text: &'a str, line: u32, today: NaiveDate) {
        if date.is_settled {
            return;
        }
        self.depends_on_order = true;
        let reading = |order| date.resolve(order, today, 2000);
        match (reading(DateOrder::DayFirst), reading(DateOrder::MonthFirst)) {
            (Some(_), None) => self.day_first += 1,
            (None, Some(_)) => self.month_first += 1,
            (one, other) if one != other => self.open = self.open.or(Some((text, line))),
            _ => {}
        }
        match date.year {
            Year::Short(last) if dates::checked(reading(DateOrder::YearFirst), "", today).is_ok() => {
                self.short_firsts |= 1 << date.first;
                self.short_lasts |= 1 << last;
            }
            _ => self.refutes_year_first = true,
        }
    }

    fn shown(&self) -> Option<DateOrder> {
        let order = if self.month_first > self.day_first { DateOrder::MonthFirst } else { DateOrder::DayFirst };
        (self.day_first + self.month_first > 0).then_some(order)
    }

    /// `26/03/01`, `26/03/02`: what changes from row to row is more likely the day than the year.
    fn may_be_year_first(&self) -> bool {
        !self.refutes_year_first && self.short_lasts.count_ones() > self.short_firsts.count_ones()
    }
}

impl Calendar {
    /// `cells` are the texts of the date columns with their lines, and `heading` is the name of the first.
    pub fn decide<'a>(
        cells: impl Iterator<Item = (&'a str, u32)>,
        heading: &str,
        notes: &Notes<'_>,
        counts_from_1904: bool,
        options: &Options<'_>,
    ) -> Result<Self, Refusal> {
        let today = options.today;
        let (mut table, mut around) = (Tally::default(), Tally::default());
        let (mut previous, mut first, mut has_offsets) = ("", None, false);
        let is_utc = Words("utc|gmt").has(words::fold(heading).rsplit(' ').next().unwrap_or_default());
        let mut yearless = Vec::new();
        for (text, line) in cells {
            if std::mem::replace(&mut previous, text) != text
                && let Some(date) = dates::parse_in_date_column(text)
            {
                table.add(date, text, line, today);
                has_offsets = has_offsets || time_of(text, is_utc).is_some();
                yearless.extend((date.year == Year::Missing).then_some(date));
                first = first.or(Some((text, line)));
            }
        }
        notes.dates.iter().for_each(|date| around.add(*date, "", 0, today));
        let shown = table.shown().or(around.shown());
        let declared = options.settings.date_order;
        let doubt = match (declared, options.remembered.date_order, shown) {
            (Some(_), ..) => None,
            (_, None, _) if table.may_be_year_first() => first.map(|date| (date, "year_first")),
            (_, None, None) if !is_day_first_by_default(heading, options) => {
                table.open.map(|date| (date, "month_first"))
            }
            _ => None,
        };
        if let Some(((text, line), other)) = doubt {
            let message = format!(
                "{} can be read in two ways, and no other date settles it; set `date_order: day_first` or \
                 `date_order: {other}` in the feed's config",
                quote(text)
            );
            return Err(Refusal::new("AMBIGUOUS_DATE_ORDER", message).at(line));
        }
        let order = declared.or(shown).or(options.remembered.date_order).unwrap_or(DateOrder::DayFirst);
        let notes_order = around.shown().unwrap_or(order);
        if options.settings.year.is_some() && notes.period().is_none() {
            refuse_new_year(yearless.iter().filter_map(|date| date.resolve(order, today, 2000)))?;
        }
        Ok(Self {
            order: table.depends_on_order.then_some(order),
            is_proven: table.shown() == Some(order) && table.day_first.min(table.month_first) == 0,
            zone: has_offsets.then_some(options.zone),
            is_utc,
            counts_from_1904,
            today,
            notes_order,
            window: window(notes, notes_order, options),
        })
    }

    /// The period that the file states, if these are its rows.
    pub fn period(&self, notes: &Notes<'_>, entries: &[Entry], kind: AccountKind) -> Option<Period> {
        let day = |date| resolve(date, self.notes_order, self.today);
        let period = |(start, end)| Some(Period { start: day(start)?, end: day(end)? });
        let mut stated = notes.stated_periods().filter_map(period).peekable();
        let found = match stated.peek() {
            Some(_) => stated.find(|period| period.fits(entries)),
            // A card's month is that of its bill, which closes on any day.
            None if kind == AccountKind::Card => None,
            None => notes.claims.month.and_then(period).filter(|month| month.holds_all(entries)),
        };
        found?.elapsed(entries, notes.claims.issued.iter().copied().filter_map(day), self.today)
    }

    pub fn read(&self, text: &str) -> Result<NaiveDate, Refusal> {
        let written = self.as_written(text)?;
        if self.counts_from_1904 && dates::is_serial(text) {
            return dates::checked(written.checked_add_days(FROM_1900_TO_1904), text, self.today);
        }
        let in_zone = self.zone.and_then(|zone| Some(time_of(text, self.is_utc)?.day_in(zone, written)));
        Ok(in_zone.unwrap_or(written))
    }

    fn as_written(&self, text: &str) -> Result<NaiveDate, Refusal> {
        let date = dates::parse_in_date_column(text).ok_or_else(|| dates::unreadable(text))?;
        let in_year = |year| date.resolve(self.order.unwrap_or(DateOrder::DayFirst), self.today, year);
        // 2000 is a leap year, so a date that it lacks is impossible in any.
        if date.year != Year::Missing || in_year(2000).is_none() {
            return dates::checked(in_year(2000), text, self.today);
        }
        let no_year = |why| {
            let message = format!("{} has no year, and {why}; set `year` in the feed's config", quote(text));
            Refusal::new("MISSING_YEAR", message)
        };
        let Window { start, end, is_stated } = self.window.ok_or_else(|| no_year("the file states no period"))?;
        let mut latest_first = (end.year() - 2..=end.year() + 1).rev().filter_map(in_year);
        let mut inside = latest_first.clone().filter(|date| (start..=end).contains(date));
        let found = match (inside.next(), inside.next()) {
            (Some(_), Some(_)) => return Err(no_year("the period is longer than a year")),
            (Some(only), None) => Some(only),
            _ if !is_stated => return Err(no_year("the file states no period that includes it")),
            _ => latest_first.find(|date| *date <= end + MAX_DAYS_AFTER_PERIOD && date.year() >= start.year() - 1),
        };
        dates::checked(found, text, self.today)
    }
}

fn time_of(text: &str, is_utc: bool) -> Option<Time> {
    Time::after_date(text).or_else(|| is_utc.then(|| Time::after_date(&format!("{text}Z"))).flatten())
}

/// One `year` cannot be right for a December and the January after it.
fn refuse_new_year(dates: impl Iterator<Item = NaiveDate>) -> Result<(), Refusal> {
    let months: HashSet<u32> = dates.map(|date| date.month()).collect();
    if months.contains(&12) && months.contains(&1) && !(5..=8).any(|month| months.contains(&month)) {
        let message = "the dates have no year and cross New Year, so `year` does not settle them; add a line such as \
                       `Period: 01/12/2025 - 31/01/2026` above the header";
        return Err(Refusal::new("MISSING_YEAR", message));
    }
    Ok(())
}

/// Day first is the rule, but English is written both ways, except by banks in Latin America.
fn is_day_first_by_default(heading: &str, options: &Options<'_>) -> bool {
    const LATIN_AMERICAN: Words = Words("CLP|CLF|ARS|BOB|BRL|COP|CRC|DOP|GTQ|HNL|MXN|NIO|PEN|PYG|UYU|VES");
    let is_english =
        Words("date|transactiondate|created|day|posted|timestamp|datetime").occur_in(&words::fold(heading));
    LATIN_AMERICAN.has(options.currency.code()) || !(is_english || heading.is_empty())
}

/// A day of 0 is the last of its month.
fn resolve(date: Written, order: DateOrder, today: NaiveDate) -> Option<NaiveDate> {
    match date.first {
        0 => Written { first: 1, ..date }.resolve(order, today, 0)?.checked_add_months(Months::new(1))?.pred_opt(),
        _ => date.resolve(order, today, 0),
    }
}

fn window(notes: &Notes<'_>, order: DateOrder, options: &Options<'_>) -> Option<Window> {
    let resolve = |date| resolve(date, order, options.today);
    let stated = notes.period().and_then(|(start, end)| resolve(start).zip(resolve(end)));
    let declared = options
        .settings
        .year
        .and_then(|year| NaiveDate::from_ymd_opt(year.into(), 1, 1).zip(NaiveDate::from_ymd_opt(year.into(), 12, 31)));
    if let Some((start, end)) = stated.filter(|(start, end)| start <= end).or(declared) {
        return Some(Window { start, end, is_stated: true });
    }
    let issued = notes.dates.iter().filter_map(|date| resolve(*date)).max()?;
    Some(Window { start: issued - MAX_DAYS_BEFORE_ISSUE, end: issued + MAX_DAYS_AFTER_PERIOD, is_stated: false })
}
