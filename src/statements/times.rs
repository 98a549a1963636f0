//! The time of day after a date. It matters only where an offset puts the moment on another day in the books' zone.

use std::sync::LazyLock;

use chrono::{FixedOffset, NaiveDate, NaiveTime};
use chrono_tz::Tz;
use regex::Regex;

#[derive(Clone, Copy)]
pub struct Time(NaiveTime, FixedOffset);

/// The end of `20260824120000.000[-3:BRT]`, `2026-08-24T12:00Z` or `24/08/2026 9:05 PM UTC-03`.
static WITH_OFFSET: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"(?:^[0-9]{8}T?([0-9]{2})([0-9]{2})([0-9]{2})|([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?)(?:\.[0-9]+)?";
    let offset = r"(?:z|utc|gmt|(?:utc|gmt)?(?:\[|\[?([+-]))([0-9]{1,2}?)(?::?([0-9]{2}))?(?:[: ]\(?[a-z]+\)?)?\]?)";
    Regex::new(&format!(r"(?i){time} ?(?:([ap])\.? ?m\.?)? ?{offset}$")).expect("the pattern is valid")
});

/// The first eight digits of `20260824120000`.
pub fn compact_date(text: &str) -> Option<u32> {
    let (date, rest) = text.split_at_checked(8).filter(|(date, _)| date.bytes().all(|byte| byte.is_ascii_digit()))?;
    let (time, after) = rest.strip_prefix('T').unwrap_or(rest).split_at_checked(6)?;
    let is_whole = after.is_empty() || after.starts_with(['.', '[', 'Z', '+', '-']);
    NaiveTime::parse_from_str(time, "%H%M%S").ok().filter(|_| is_whole)?;
    date.parse().ok()
}

impl Time {
    /// `None` without an offset, and for the midnight that stands for a whole day.
    pub fn after_date(text: &str) -> Option<Self> {
        let found =
            (text.len() > "2026-03-02".len() && WITH_OFFSET.is_match(text)).then(|| WITH_OFFSET.captures(text))??;
        let text_of = |group: usize| found.get(group).map(|part| part.as_str());
        let clock = |group: usize| text_of(group).or(text_of(group + 3)).map_or(Ok(0), str::parse::<u32>).ok();
        let hour = match text_of(7) {
            Some(half) => clock(1)? % 12 + if half.eq_ignore_ascii_case("p") { 12 } else { 0 },
            None => clock(1)?,
        };
        let time = NaiveTime::from_hms_opt(hour, clock(2)?, clock(3)?).filter(|time| *time != NaiveTime::MIN)?;
        let (hours, minutes) = (text_of(9).unwrap_or("0"), text_of(10).unwrap_or("0"));
        let seconds = 3600 * hours.parse::<i32>().ok()? + 60 * minutes.parse::<i32>().ok()?;
        Some(Self(time, FixedOffset::east_opt(if text_of(8) == Some("-") { -seconds } else { seconds })?))
    }

    pub fn day_in(self, zone: Tz, written: NaiveDate) -> NaiveDate {
        let moment = written.and_time(self.0).and_local_timezone(self.1).single();
        moment.map_or(written, |moment| moment.with_timezone(&zone).date_naive())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_time_with_an_offset_moves_the_day() {
        for (text, day) in [
            ("2026-03-02T01:30:00Z", 1),
            ("2026-03-02 01:30:00.250 +0000", 1),
            ("02/03/2026 1:30 AM UTC", 1),
            ("02/03/2026 1:30 PM GMT+1", 2),
            ("20260302013000[0:GMT]", 1),
            ("20260302T080000+0530", 1),
            ("2026-03-02T23:30:00-08:00", 3),
            ("2026-03-02T23:30:00-03:00", 2),
            ("2026-03-02T00:00:00Z", 2),
            ("2026-03-02 01:30:00", 2),
            ("02/03/2026 1:30", 2),
            ("20260302013000", 2),
        ] {
            let [written, expected] = [2, day].map(|day| NaiveDate::from_ymd_opt(2026, 3, day).unwrap());
            let found = Time::after_date(text).map_or(written, |time| time.day_in(Tz::America__Santiago, written));
            assert_eq!(found, expected, "{text}");
        }
    }
}
