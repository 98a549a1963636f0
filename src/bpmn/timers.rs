//! When a timer fires: ISO 8601 dates, durations and cycles, and Quartz cron.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveDateTime, SubsecRound, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use croner::parser::{CronParser, FixedTimeRule, Seconds};
use regex::Regex;
use serde::{Deserialize, Serialize};

type Moment = DateTime<Utc>;

const LAST_YEAR: i32 = 9999;
const SHORTEST_MONTH_DAYS: i64 = 28;
const SHORTEST_CYCLE: TimeDelta = TimeDelta::seconds(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimerKind {
    Date,
    Duration,
    Cycle,
}

/// A timer that has been set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub due: Moment,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cycle: Option<Cycle>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Cycle {
    rhythm: Rhythm,
    /// Counting the one that is due.
    firings_left: Option<u32>,
    until: Option<Moment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Rhythm {
    /// Each time is counted from the anchor, so a month that begins on the 31st never slips to the 28th.
    Every {
        period: Period,
        anchor: Moment,
    },
    Cron(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Period {
    months: u32,
    days: u32,
    milliseconds: i64,
}

impl Alarm {
    /// `None` is a cycle whose times have all passed.
    pub fn set(kind: TimerKind, text: &str, now: Moment, zone: Tz) -> Result<Option<Self>, String> {
        let text = text.trim();
        let due = match kind {
            TimerKind::Date => date(text, zone)?,
            TimerKind::Duration => Period::parse(text)?.times_after(1, now, zone).ok_or("it is too far ahead")?,
            TimerKind::Cycle if text.starts_with('R') => return Self::repeating(text, now, zone),
            TimerKind::Cycle => {
                quartz(text)?;
                return Ok(
                    Cycle { rhythm: Rhythm::Cron(text.into()), firings_left: None, until: None }.after(now, zone)
                );
            }
        };
        Ok(Some(Self { due, cycle: None }))
    }

    fn repeating(text: &str, now: Moment, zone: Tz) -> Result<Option<Self>, String> {
        let malformed = || format!("`{text}` is not a cycle such as R3/PT10H or R/2027-01-01T08:00:00Z/P1D");
        let parts: Vec<&str> = text[1..].split('/').collect();
        let (count, start, period, until) = match parts[..] {
            [count, period] => (count, None, period, None),
            [count, period, until] if period.starts_with('P') => (count, None, period, Some(until)),
            [count, start, period] => (count, Some(start), period, None),
            _ => return Err(malformed()),
        };
        let count: Option<u32> = (!count.is_empty()).then(|| count.parse()).transpose().map_err(|_| malformed())?;
        let period = Period::parse(period)?;
        if period.roughly() < SHORTEST_CYCLE {
            return Err("a cycle's period is a second or more".into());
        }
        let [start, until] = [start, until].map(|text| text.map(|text| date(text, zone)).transpose());
        let (start, until) = (start?, until?);
        let anchor = start.unwrap_or(now);
        let passed = start.map_or(0, |start| period.count_through(start, now, zone));
        let firings_left = count.map(|count| count.saturating_sub(passed));
        Ok(Cycle { rhythm: Rhythm::Every { period, anchor }, firings_left, until }.after(now, zone))
    }

    /// What follows this firing. Times that have passed meanwhile are skipped, so downtime causes no burst.
    pub fn next(&self, now: Moment, zone: Tz) -> Option<Self> {
        let cycle = self.cycle.clone()?;
        Cycle { firings_left: cycle.firings_left.map(|left| left - 1), ..cycle }.after(now.max(self.due), zone)
    }

    pub fn at(due: Moment) -> Self {
        Self { due, cycle: None }
    }
}

impl Cycle {
    fn after(self, moment: Moment, zone: Tz) -> Option<Alarm> {
        let due = match &self.rhythm {
            Rhythm::Every { period, anchor } => {
                period.times_after(period.count_through(*anchor, moment, zone), *anchor, zone)?
            }
            Rhythm::Cron(text) => next_by_cron(text, moment, zone)?,
        };
        let is_wanted = self.firings_left != Some(0) && self.until.is_none_or(|until| due <= until);
        is_wanted.then_some(Alarm { due, cycle: Some(self) })
    }
}

impl Period {
    pub fn parse(text: &str) -> Result<Self, String> {
        static ISO: LazyLock<Regex> = LazyLock::new(|| {
            let part = |unit| format!("(?:([0-9]{{1,8}}){unit})?");
            let (date, time) = (["Y", "M", "W", "D"].map(part).concat(), ["H", "M"].map(part).concat());
            Regex::new(&format!("^P{date}(?:T{time}(?:([0-9]{{1,9}})(?:[.,]([0-9]+))?S)?)?$")).expect("a valid pattern")
        });
        let found = ISO.captures(text).filter(|_| !text.ends_with(['P', 'T']));
        let found = found.ok_or_else(|| format!("`{text}` is not a duration such as PT15M, P1DT12H or P1M"))?;
        let part = |index: usize| found.get(index).map_or(0, |digits| digits.as_str().parse::<u32>().unwrap_or(0));
        let fraction = found.get(8).map_or(Ok(0), |digits| format!("{:0<3.3}", digits.as_str()).parse()).unwrap_or(0);
        let seconds = i64::from(part(5)) * 3600 + i64::from(part(6)) * 60 + i64::from(part(7));
        Ok(Self {
            months: part(1) * 12 + part(2),
            days: part(3) * 7 + part(4),
            milliseconds: seconds * 1000 + fraction,
        })
    }

    pub fn roughly(self) -> TimeDelta {
        TimeDelta::days(i64::from(self.months) * 30 + i64::from(self.days)) + TimeDelta::milliseconds(self.milliseconds)
    }

    /// Months and days go by the zone's calendar, and the rest by the clock.
    fn times_after(self, times: u32, from: Moment, zone: Tz) -> Option<Moment> {
        let mut moment = from;
        if times > 0 && (self.months, self.days) != (0, 0) {
            let local = from.with_timezone(&zone).naive_local();
            let local = local.checked_add_months(Months::new(self.months.checked_mul(times)?))?;
            moment = in_zone(local.checked_add_days(Days::new(u64::from(self.days) * u64::from(times)))?, zone)?;
        }
        let elapsed = TimeDelta::try_milliseconds(self.milliseconds.checked_mul(times.into())?)?;
        moment.checked_add_signed(elapsed).filter(|moment| moment.year() <= LAST_YEAR)
    }

    /// How many of the times `anchor`, `anchor` + 1 period, ... are not after `moment`.
    fn count_through(self, anchor: Moment, moment: Moment, zone: Tz) -> u32 {
        let (mut low, mut high) = (0, u32::MAX);
        while low < high {
            let middle = low + (high - low) / 2;
            match self.times_after(middle, anchor, zone).is_some_and(|time| time <= moment) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low
    }
}

/// A time that the clock skips is taken an hour later, and one that it repeats the first time.
fn in_zone(local: NaiveDateTime, zone: Tz) -> Option<Moment> {
    let at = |local| zone.from_local_datetime(&local).earliest();
    at(local).or_else(|| at(local.checked_add_signed(TimeDelta::hours(1))?)).map(|moment| moment.to_utc())
}

fn date(text: &str, zone: Tz) -> Result<Moment, String> {
    let local = || {
        let to_the_minute = || NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M").ok();
        text.parse().ok().or_else(to_the_minute).or_else(|| Some(text.parse::<NaiveDate>().ok()?.into()))
    };
    let to_the_minute = || Some(DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M%#z").ok()?.to_utc());
    let moment = text.parse().ok().or_else(to_the_minute).or_else(|| in_zone(local()?, zone));
    moment
        .filter(|moment: &Moment| (1970..=LAST_YEAR).contains(&moment.year()))
        .ok_or_else(|| format!("`{text}` is not a date such as 2027-03-01T09:00:00-03:00"))
}

fn next_by_cron(text: &str, moment: Moment, zone: Tz) -> Option<Moment> {
    let ((cron, early), from) = (quartz(text).ok()?, moment.trunc_subsecs(0).with_timezone(&zone));
    if early.is_zero() {
        return Some(cron.find_next_occurrence(&from, false).ok()?.to_utc());
    }
    let next = |wall_clock: &Moment| cron.find_next_occurrence(wall_clock, false).ok();
    let on_last_days = std::iter::successors(next(&(from.naive_local() + early).and_utc()), next);
    on_last_days.filter_map(|time| in_zone(time.naive_utc() - early, zone)).find(|&due| due > moment)
}

/// croner has no `L-2`, so that is answered as `L`, with how much earlier it fires.
fn quartz(text: &str) -> Result<(croner::Cron, TimeDelta), String> {
    let mut fields: Vec<&str> = text.split_whitespace().collect();
    let days_early = fields.get(3).and_then(|day| day.strip_prefix("L-")?.parse().ok());
    let early = days_early.filter(|days| (0..SHORTEST_MONTH_DAYS).contains(days)).map(TimeDelta::days);
    if early.is_some() {
        fields[3] = "L";
    }
    let parser = CronParser::builder().seconds(Seconds::Required).alternative_weekdays(true).sloppy_ranges(true);
    let parsed = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(&fields.join(" "));
    let advice = format!("`{text}` is neither a cycle such as R3/PT10H nor a Quartz cron such as `0 30 7 ? * MON-FRI`");
    // A Unix cron with seconds would be read with its weekdays off by one.
    match fields[..] {
        [_, _, _, day, _, weekday, ..] if (day == "?") != (weekday == "?") => {
            parsed.map(|cron| (cron, early.unwrap_or_default())).map_err(|error| format!("{advice}. {error}"))
        }
        _ => Err(format!("{advice}, with `?` in one of its two fields for days")),
    }
}

#[cfg(test)]
mod tests {
    use super::{TimerKind::*, *};

    const SANTIAGO: Tz = Tz::America__Santiago;

    fn at(text: &str) -> Moment {
        format!("{text}:00Z").parse().unwrap()
    }

    /// Up to four, each handled on time.
    fn firings(kind: TimerKind, text: &str, now: &str) -> String {
        let first = Alarm::set(kind, text, at(now), SANTIAGO).unwrap();
        let alarms = std::iter::successors(first, |alarm| alarm.next(alarm.due, SANTIAGO)).take(4);
        alarms.map(|alarm| alarm.due.format("%m-%dT%H:%M").to_string()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn times() {
        // 1 January 2027 is a Friday, and Santiago is at UTC-3 until 4 April.
        let cases = [
            (Date, "2027-03-01T09:00:00-06:00", "03-01T15:00"),
            (Date, "2027-03-01T09:00", "03-01T12:00"),
            (Date, "2027-03-01T09:00Z", "03-01T09:00"),
            (Date, "2027-03-01T09:00-06:00", "03-01T15:00"),
            (Cycle, "0 0 9 L-2 * ?", "01-29T12:00 02-26T12:00 03-29T12:00 04-28T13:00"),
            (Date, "2027-03-01", "03-01T03:00"),
            (Date, "2027-09-05", "09-05T04:00"),
            (Duration, "P1DT12H", "01-03T00:00"),
            (Duration, "P2W", "01-15T12:00"),
            (Duration, "P4M", "05-01T13:00"),
            (Cycle, "R2/PT10H", "01-01T22:00 01-02T08:00"),
            (Cycle, "R0/PT1H", ""),
            (Cycle, "R/2027-01-31T12:00:00Z/P1M", "01-31T12:00 02-28T12:00 03-31T12:00 04-30T13:00"),
            (Cycle, "R5/PT1H/2027-01-01T14:30:00Z", "01-01T13:00 01-01T14:00"),
            (Cycle, "0 30 7 ? * MON-FRI", "01-04T10:30 01-05T10:30 01-06T10:30 01-07T10:30"),
            (Cycle, "0 0 9 ? * 2#1", "01-04T12:00 02-01T12:00 03-01T12:00 04-05T13:00"),
            (Cycle, "0 0 9 L 1,2 ? 2027", "01-31T12:00 02-28T12:00"),
            (Cycle, "0 0/20 10 * * ?", "01-01T13:00 01-01T13:20 01-01T13:40 01-02T13:00"),
        ];
        for (kind, text, expected) in cases {
            assert_eq!(firings(kind, text, "2027-01-01T12:00"), expected, "{text}");
        }
    }

    #[test]
    fn a_cycle_with_a_past_start_counts_from_that_start() {
        assert_eq!(firings(Cycle, "R5/2027-01-01T08:00:00Z/P1D", "2027-01-03T12:00"), "01-04T08:00 01-05T08:00");
        assert_eq!(firings(Cycle, "R2/2020-01-01T08:00:00Z/P1D", "2027-01-03T12:00"), "");
    }

    #[test]
    fn after_downtime_a_cycle_goes_on_from_its_next_future_time() {
        for text in ["R/PT1H", "0 0 * * * ?"] {
            let alarm = Alarm::set(Cycle, text, at("2027-01-01T12:00"), SANTIAGO).unwrap().unwrap();
            assert_eq!(alarm.next(at("2027-01-09T17:20"), SANTIAGO).unwrap().due, at("2027-01-09T18:00"));
        }
    }

    #[test]
    fn mistakes() {
        let durations = ["P", "PT", "15M", "P1H", "-PT1S", "P99999999Y"].map(|text| (Duration, text));
        let cycles = ["R/PT0.5S", "Rx/PT1H", "R", "0 9 * * 1", "0 0 9 * * 1", "PT1H"].map(|text| (Cycle, text));
        for (kind, text) in [&durations[..], &cycles, &[(Date, "01/03/2027"), (Date, "")]].concat() {
            assert!(Alarm::set(kind, text, at("2027-01-01T12:00"), SANTIAGO).is_err(), "{text}");
        }
    }
}
