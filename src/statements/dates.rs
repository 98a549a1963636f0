//! The ways that people write a date.

use chrono::{Datelike, Days, Months, NaiveDate};

use super::{
    DateOrder,
    refusal::{Refusal, quote},
    times,
    words::{self, Words},
};

const MAX_DATE_BYTES: usize = 64;
const MONTHS: [&str; 12] = [
    "enero janeiro january",
    "febrero fevereiro february",
    "marzo marco march",
    "abril april",
    "mayo maio",
    "junio junho june",
    "julio julho july",
    "agosto august",
    "septiembre setiembre setembro september",
    "octubre outubro october",
    "noviembre novembro november",
    "diciembre dezembro december",
];
const WEEKDAYS: &str = "lunes martes miercoles jueves viernes sabado domingo segunda terca quarta quinta sexta feira \
                        monday tuesday wednesday thursday friday saturday sunday";
const FILLERS: Words = Words("de|del|of|st|nd|rd|th");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Year {
    Full(u16),
    Short(u8),
    Missing,
}

/// A date before its file's date order is known. It may be an impossible one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub first: u8,
    pub second: u8,
    pub year: Year,
    /// `first` is the day whatever the date order: the month has a name, or the year came first.
    pub is_settled: bool,
}

#[derive(Clone, Copy)]
enum Part {
    Number { value: u16, digits: usize },
    Month(u8),
}

impl Written {
    fn settled(year: Year, month: u8, day: u8) -> Self {
        Self { first: day, second: month, year, is_settled: true }
    }

    /// The date in this order, and in `missing_year` if it has no year of its own.
    pub fn resolve(self, order: DateOrder, today: NaiveDate, missing_year: i32) -> Option<NaiveDate> {
        let (year, month, day) = match (order, self.year) {
            _ if self.is_settled => (self.year, self.second, self.first),
            (DateOrder::YearFirst, Year::Short(day)) => (Year::Short(self.first), self.second, day),
            (DateOrder::DayFirst, _) => (self.year, self.second, self.first),
            _ => (self.year, self.first, self.second),
        };
        let year = match year {
            Year::Full(year) => year.into(),
            Year::Short(year) => full_year(year, today),
            Year::Missing => missing_year,
        };
        NaiveDate::from_ymd_opt(year, month.into(), day.into())
    }
}

pub fn full_year(two_digits: u8, today: NaiveDate) -> i32 {
    let year = 2000 + i32::from(two_digits);
    if year > today.year() + 1 && two_digits >= 70 { year - 100 } else { year }
}

/// Holds a date to those that a statement can have. `text` is how the file wrote it.
pub fn checked(date: Option<NaiveDate>, text: &str, today: NaiveDate) -> Result<NaiveDate, Refusal> {
    let fault = |why| Refusal::new("IMPOSSIBLE_DATE", format!("{} is an impossible date{why}", quote(text)));
    match date {
        None => Err(fault("")),
        Some(date) if date.year() < 1970 => Err(fault(": it is before 1970")),
        Some(date) if date > today && today.checked_add_months(Months::new(12)).is_some_and(|last| date > last) => {
            Err(fault(": it is more than a year ahead"))
        }
        Some(date) => Ok(date),
    }
}

pub fn unreadable(text: &str) -> Refusal {
    let message = if text.is_empty() { "the row has no date".into() } else { format!("{} is not a date", quote(text)) };
    Refusal::new("UNREADABLE_DATE", message)
}

/// A cell of a column that is known to hold dates, where a bare number is one too.
pub fn parse_in_date_column(text: &str) -> Option<Written> {
    parse(text).or_else(|| {
        let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
        let number = whole.parse::<u32>().ok().filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()))?;
        match whole.len() {
            5 => {
                let date = NaiveDate::from_ymd_opt(1899, 12, 30)? + Days::new(number.into());
                Some(Written::settled(Year::Full(date.year() as u16), date.month() as u8, date.day() as u8))
            }
            // A spreadsheet drops the zero of `02032026`.
            7 | 8 => compact(number),
            _ => None,
        }
    })
}

/// `yyyymmdd` or `ddmmyyyy`. No number is both, because no month is 19 or 20.
fn compact(number: u32) -> Option<Written> {
    let pair = |at: u32| (number / at % 100) as u8;
    if matches!(pair(100), 19 | 20) {
        let year = Year::Full((number % 10_000) as u16);
        return Some(Written { first: pair(1_000_000), second: pair(10_000), year, is_settled: false });
    }
    matches!(pair(1_000_000), 19 | 20)
        .then(|| Written::settled(Year::Full((number / 10_000) as u16), pair(100), pair(1)))
}

/// Whether a cell of a date column is a spreadsheet's count of days.
pub fn is_serial(text: &str) -> bool {
    text.bytes().take_while(u8::is_ascii_digit).count() == 5 && parse(text).is_none()
}

/// The date as written, whatever time of day follows it.
pub fn parse(text: &str) -> Option<Written> {
    use Part::{Month, Number};
    if let Some(date) = times::compact_date(text) {
        return compact(date).filter(|date| date.is_settled && date.second <= 12 && date.first <= 31);
    }
    let year = |part| match part {
        Number { value, digits: 4 } => Some(Year::Full(value)),
        Number { value, digits: 2 } => Some(Year::Short(value as u8)),
        _ => None,
    };
    let (parts, count) = parts(without_time(text)?)?;
    let last_year = if count == 3 { year(parts[2]) } else { Some(Year::Missing) };
    match parts[..count] {
        [Number { value, digits: 4 }, month, Number { value: day, digits: 1 | 2 }] => {
            let month = match month {
                Month(month) => month,
                Number { value, digits } => (digits <= 2).then_some(value as u8)?,
            };
            Some(Written::settled(Year::Full(value), month, day as u8))
        }
        [Number { value: day, digits: 1 | 2 }, Month(month), ..]
        | [Month(month), Number { value: day, digits: 1 | 2 }, ..] => {
            Some(Written::settled(last_year?, month, day as u8))
        }
        [Number { value: first, digits: 1 | 2 }, Number { value: second, digits: 1 | 2 }, ..] => {
            Some(Written { first: first as u8, second: second as u8, year: last_year?, is_settled: false })
        }
        _ => None,
    }
}

/// Whether the text is a date wherever it stands. `12.05` is one only in a date column.
pub fn is_date(text: &str) -> bool {
    let real = |date: Written| date.first.min(date.second) <= 12 && date.first.max(date.second) <= 31;
    match parse(text) {
        Some(date) => date.year != Year::Missing || (real(date) && (date.is_settled || text.contains('/'))),
        None => text.len() == 8 && text.parse().ok().and_then(compact).is_some_and(real),
    }
}

fn without_time(text: &str) -> Option<&str> {
    if text.len() > MAX_DATE_BYTES {
        return None;
    }
    let Some(colon) = text.bytes().position(|byte| byte == b':') else { return Some(text) };
    let is_time =
        text[colon..].chars().all(|c| c.is_ascii_alphanumeric() || c.is_whitespace() || ":.+-[]()".contains(c));
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let date = date.strip_suffix('T').unwrap_or(date).trim_end();
    is_time.then(|| date.strip_suffix(',').unwrap_or(date))
}

/// Up to three numbers and month names.
fn parts(text: &str) -> Option<([Part; 3], usize)> {
    let folded;
    let mut rest = text;
    if !text.bytes().all(|byte| byte.is_ascii_digit() || b"/-. ".contains(&byte)) {
        if !text.contains(char::is_alphabetic) && text.is_ascii()
            || !text.chars().all(|c| !c.is_ascii() || c.is_alphanumeric() || "/-., ".contains(c))
        {
            return None;
        }
        folded = words::fold(&text.replace(['º', '°'], ""));
        rest = &folded;
    } else if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let (mut parts, mut count) = ([Part::Month(0); 3], 0);
    loop {
        rest = rest.trim_start_matches(['/', '-', '.', ' ']);
        let Some(is_number) = rest.bytes().next().map(|byte| byte.is_ascii_digit()) else {
            return Some((parts, count));
        };
        let length = rest.bytes().take_while(|b| b.is_ascii_digit() == is_number && !b"/-. ".contains(b)).count();
        let (token, after) = rest.split_at(length);
        rest = after;
        let part = if is_number {
            Part::Number { value: token.parse().ok()?, digits: length }
        } else if let Some(month) = month_named(token) {
            Part::Month(month)
        } else if (count > 0 && FILLERS.has(token)) || (count == 0 && abbreviates(token, WEEKDAYS)) {
            continue;
        } else {
            return None;
        };
        // `mar` is also Tuesday.
        if count == 3 && matches!(parts[0], Part::Month(3)) && rest.is_empty() {
            return Some(([parts[1], parts[2], part], 3));
        }
        *parts.get_mut(count)? = part;
        count += 1;
    }
}

fn abbreviates(word: &str, names: &str) -> bool {
    word.len() >= 3 && names.split(' ').any(|name| name.starts_with(word))
}

pub fn month_named(folded: &str) -> Option<u8> {
    MONTHS.iter().position(|names| abbreviates(folded, names)).map(|index| index as u8 + 1)
}

/// The dates with a year inside a sentence such as `Del 1 de marzo de 2026 al 31/03/2026`.
pub fn within(sentence: &str) -> Vec<Written> {
    let words: Vec<_> = sentence.split([' ', ':', '(', ')']).filter(|word| !word.is_empty()).take(40).collect();
    let dated = |text: &str| parse(text.trim_end_matches(',')).filter(|date| date.year != Year::Missing);
    let (mut found, mut at) = (Vec::new(), 0);
    while at < words.len() {
        // Only a date with a month's name is written as several words.
        let mut spans = (1..=5.min(words.len() - at)).map(|length| (length, words[at..at + length].join(" ")));
        let date = spans.find_map(|(length, text)| {
            Some((
                length,
                dated(&text).filter(|date| length == 1 || matches!(date.year, Year::Full(_)) && date.is_settled)?,
            ))
        });
        match date {
            Some((_, date)) => found.push(date),
            None => found.extend(words[at].split('-').filter_map(dated)),
        }
        at += date.map_or(1, |(length, _)| length);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(date: Written, order: DateOrder) -> String {
        date.resolve(order, "2026-06-01".parse().unwrap(), 2026).unwrap().to_string()
    }

    #[test]
    fn dates_are_read_as_people_write_them() {
        for text in [
            "2026-03-02",
            "2026.03.02.",
            "2026-03-02T23:30:00-03:00",
            "02/03/2026 11:05 PM",
            "2-3-26",
            "02/03",
            "20260302",
            "02032026",
            "2032026",
            "46083",
            "02-mar-2026",
            "02MAR26",
            "lunes, 2 de marzo de 2026",
            "2 de março de 2026",
            "March 2nd, 2026",
        ] {
            let date = parse_in_date_column(text).unwrap_or_else(|| panic!("{text}"));
            assert_eq!(resolved(date, DateOrder::DayFirst), "2026-03-02", "{text}");
        }
        assert_eq!(resolved(parse("3/2/26").unwrap(), DateOrder::MonthFirst), "2026-03-02");
        assert_eq!(resolved(parse("26/03/02").unwrap(), DateOrder::YearFirst), "2026-03-02");
    }

    #[test]
    fn amounts_and_words_are_not_dates() {
        for text in ["", "1.234.567", "12.50", "-1.50", "12,50", "45000", "Total", "02/03/2026;Pago", "35.032.965-K"] {
            assert!(!is_date(text), "{text}");
        }
    }

    #[test]
    fn a_period_is_found_inside_a_sentence() {
        for text in ["Del 1 de marzo de 2026 al 31/03/2026", "Período: 01/03/2026 - 31/03/2026", "1/3/26-31/3/26"] {
            let found: Vec<_> = within(text).into_iter().map(|date| resolved(date, DateOrder::DayFirst)).collect();
            assert_eq!(found, ["2026-03-01", "2026-03-31"], "{text}");
        }
    }
}
