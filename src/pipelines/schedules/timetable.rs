//! When a cron expression fires in a time zone. Pure.

use chrono::{DateTime, NaiveDate, NaiveTime, SubsecRound, TimeDelta, Utc};
use chrono_tz::Tz;
use croner::parser::{CronParser, FixedTimeRule, Year};
use serde::{Deserialize, Serialize};

/// Five fields with their Unix meaning, six with seconds first, or a name such as `@daily`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cron {
    written: String,
    parsed: croner::Cron,
}

impl TryFrom<String> for Cron {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let parser = CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let parsed =
            parser.parse(&written).map_err(|error| format!("write it like \"0 9 * * 1-5\" or @daily. {error}"))?;
        match parsed.find_next_occurrence(&DateTime::UNIX_EPOCH, true) {
            Ok(_) => Ok(Self { written, parsed }),
            Err(_) => Err(format!("`{written}` names a day that never comes")),
        }
    }
}

impl From<Cron> for String {
    fn from(cron: Cron) -> Self {
        cron.written
    }
}

/// A fixed time that the clock skips fires when the gap ends, and one that it repeats fires the first time.
pub struct Timetable<'a> {
    pub cron: &'a Cron,
    pub zone: Tz,
}

impl Timetable<'_> {
    pub fn after(&self, moment: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
        let next = |after: &DateTime<Utc>| {
            Some(self.cron.parsed.find_next_occurrence(&after.with_timezone(&self.zone), false).ok()?.to_utc())
        };
        std::iter::successors(next(&moment.trunc_subsecs(0)), next)
    }

    /// The last slot from `first` up to `end`, found without walking through all of a long absence.
    pub fn last_between(&self, first: DateTime<Utc>, end: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let before_first = first - TimeDelta::seconds(1);
        (0..8)
            .map(|power| (end - TimeDelta::seconds(16_i64.pow(power + 1))).max(before_first))
            .find_map(|start| self.after(start).take_while(|&slot| slot < end).last())
    }

    /// The slots of these days, both included, by the zone's calendar.
    pub fn on_days(&self, from: NaiveDate, to: NaiveDate) -> impl Iterator<Item = DateTime<Utc>> {
        let day_of = |slot: &DateTime<Utc>| slot.with_timezone(&self.zone).date_naive();
        // No zone is a whole day ahead of UTC.
        let surely_before = from.and_time(NaiveTime::MIN).and_utc() - TimeDelta::days(1);
        self.after(surely_before).skip_while(move |slot| day_of(slot) < from).take_while(move |slot| day_of(slot) <= to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> DateTime<Utc> {
        format!("{text}:00Z").parse().unwrap()
    }

    fn in_santiago<T>(cron: &str, ask: impl FnOnce(Timetable<'_>) -> T) -> T {
        ask(Timetable { cron: &cron.to_owned().try_into().unwrap(), zone: Tz::America__Santiago })
    }

    #[track_caller]
    fn assert_slots(cron: &str, after: &str, expected: &[&str]) {
        let slots: Vec<_> = in_santiago(cron, |timetable| timetable.after(at(after)).take(expected.len()).collect());
        assert_eq!(slots, expected.iter().map(|slot| at(slot)).collect::<Vec<_>>(), "{cron}");
    }

    #[test]
    fn fields_have_their_unix_meaning() {
        // 1 March 2026 is a Sunday, and Santiago is at UTC-3.
        assert_slots("0 9 * * 1", "2026-03-01T00:00", &["2026-03-02T12:00", "2026-03-09T12:00"]);
        for sunday in ["0 0 * * 0", "0 0 * * 7", "0 0 * * sun", "@weekly", "0 0 0 * * 0"] {
            assert_slots(sunday, "2026-02-27T00:00", &["2026-03-01T03:00", "2026-03-08T03:00"]);
        }
        assert_slots("0 0 * * 6-7", "2026-02-27T00:00", &["2026-02-28T03:00", "2026-03-01T03:00", "2026-03-07T03:00"]);
        assert_slots("0 0 4 * 5", "2026-03-01T00:00", &["2026-03-04T03:00", "2026-03-06T03:00", "2026-03-13T03:00"]);
    }

    #[test]
    fn a_fixed_time_in_a_gap_fires_once_when_the_gap_ends() {
        // Santiago has no 00:00 on 6 September 2026.
        assert_slots("@daily", "2026-09-05T12:00", &["2026-09-06T04:00", "2026-09-07T03:00"]);
        assert_slots("0,30 0 * * *", "2026-09-05T12:00", &["2026-09-06T04:00", "2026-09-07T03:00"]);
        assert_slots("0 0,1 * * *", "2026-09-05T12:00", &["2026-09-06T04:00", "2026-09-07T03:00"]);
    }

    #[test]
    fn in_a_repeated_hour_a_fixed_time_fires_once_and_an_interval_goes_on() {
        // 23:30 comes twice on 4 April 2026.
        assert_slots("30 23 * * *", "2026-04-04T12:00", &["2026-04-05T02:30", "2026-04-06T03:30"]);
        assert_slots("30 23 * * *", "2026-04-05T03:10", &["2026-04-06T03:30"]);
        assert_slots("30 * * * *", "2026-04-05T02:00", &["2026-04-05T02:30", "2026-04-05T03:30", "2026-04-05T04:30"]);
    }

    #[test]
    fn ranges() {
        let last = in_santiago("* * * * * *", |timetable| {
            timetable.last_between(at("2020-01-01T00:00"), at("2026-03-01T00:00"))
        });
        assert_eq!(last, Some(at("2026-03-01T00:00") - TimeDelta::seconds(1)));
        let last =
            in_santiago("@yearly", |timetable| timetable.last_between(at("2026-01-01T03:00"), at("2026-11-01T00:00")));
        assert_eq!(last, Some(at("2026-01-01T03:00")));
        let days = ["2026-09-05", "2026-09-07"].map(|day| day.parse().unwrap());
        assert_eq!(in_santiago("@daily", |timetable| timetable.on_days(days[0], days[1]).count()), 3);
    }

    #[test]
    fn mistakes() {
        for cron in ["0 0 30 2 *", "61 * * * *", "* * * *", "0 0 0 1 1 * 2030", "@reboot", ""] {
            assert!(Cron::try_from(cron.to_owned()).is_err(), "{cron}");
        }
    }
}
