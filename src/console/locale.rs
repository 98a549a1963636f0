//! The browser's language, and how it writes numbers and dates.

use std::fmt::Display;

use axum::http::{HeaderMap, header::ACCEPT_LANGUAGE};
use chrono::{Datelike, NaiveDate, TimeDelta};
use rust_decimal::Decimal;

use crate::{money::Currency, statements::DecimalMark};

const SPANISH_WITH_DECIMAL_POINT: [&str; 11] = ["mx", "us", "pr", "gt", "hn", "ni", "pa", "do", "sv", "pe", "419"];

#[derive(Clone, Copy)]
pub struct Locale {
    pub is_spanish: bool,
    pub decimal_mark: DecimalMark,
    month_first: bool,
}

impl Locale {
    /// The one of ours that the browser ranks highest.
    pub fn of(headers: &HeaderMap) -> Self {
        let accepted =
            headers.get(ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase();
        let ranked = accepted.split(',').rev().filter_map(|item| {
            let (tag, weight) = item.split_once(";").map_or((item, ""), |(tag, weight)| (tag, weight.trim()));
            let (language, region) = tag.trim().split_once('-').unwrap_or((tag.trim(), ""));
            let weight: f32 = weight.trim_start_matches("q=").parse().unwrap_or(1.0);
            (["es", "en"].contains(&language) && weight > 0.0).then_some((weight, language, region))
        });
        let (_, language, region) = ranked.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((1.0, "en", ""));
        let is_spanish = language == "es";
        let has_comma = is_spanish && !SPANISH_WITH_DECIMAL_POINT.contains(&region);
        let decimal_mark = if has_comma { DecimalMark::Comma } else { DecimalMark::Dot };
        Self { is_spanish, decimal_mark, month_first: (language, region) == ("en", "us") }
    }

    pub fn t(self, english: &'static str, spanish: &'static str) -> &'static str {
        if self.is_spanish { spanish } else { english }
    }

    /// Anything that displays as plain digits, with or without a sign and a point.
    pub fn number(self, number: impl Display) -> String {
        let (group, mark) = if self.decimal_mark == DecimalMark::Comma { (".", ",") } else { (",", ".") };
        let plain = number.to_string();
        let (sign, digits) = plain.split_at(usize::from(plain.starts_with('-')));
        let (whole, fraction) =
            digits.split_once('.').map_or((digits, String::new()), |(whole, rest)| (whole, format!("{mark}{rest}")));
        let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        format!("{sign}{}{fraction}", groups.join(group))
    }

    /// With at least the currency's decimals. Nothing is rounded.
    pub fn amount(self, amount: Decimal, currency: impl Display) -> String {
        self.number(currency.to_string().parse().map_or(amount, |currency: Currency| currency.padded(amount)))
    }

    pub fn money(self, amount: Decimal, currency: impl Display) -> String {
        format!("{}\u{a0}{currency}", self.amount(amount, &currency))
    }

    fn month_name(self, date: NaiveDate) -> &'static str {
        let names = self
            .t("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec", "ene feb mar abr may jun jul ago sep oct nov dic");
        names.split(' ').nth(date.month0() as usize).unwrap_or_default()
    }

    pub fn month(self, date: NaiveDate) -> String {
        format!("{} {}", self.month_name(date), date.year())
    }

    pub fn date(self, date: NaiveDate) -> String {
        let (day, month, year) = (date.day(), self.month_name(date), date.year());
        if self.month_first { format!("{month} {day}, {year}") } else { format!("{day} {month} {year}") }
    }

    pub fn duration(self, span: TimeDelta) -> String {
        match span.num_seconds() {
            ..1 => format!("{} ms", span.num_milliseconds().max(0)),
            1..60 => format!("{} s", self.number(format!("{:.1}", span.as_seconds_f64()))),
            seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
            seconds @ 3600..86_400 => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
            _ => format!("{} d {} h", span.num_days(), span.num_hours() % 24),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_and_dates_follow_the_browsers_best_language() {
        let cases = [
            ("es-CL,es;q=0.9,en;q=0.8", "-1.234.567,50\u{a0}USD 4 ene 2027"),
            ("fr, en-US;q=0.7, es-MX;q=0.8", "-1,234,567.50\u{a0}USD 4 ene 2027"),
            ("en-US,es", "-1,234,567.50\u{a0}USD Jan 4, 2027"),
            ("de, es;q=0", "-1,234,567.50\u{a0}USD 4 Jan 2027"),
        ];
        for (accepted, expected) in cases {
            let locale = Locale::of(&[(ACCEPT_LANGUAGE, accepted.parse().unwrap())].into_iter().collect());
            let (money, date) =
                (locale.money("-1234567.5".parse().unwrap(), "USD"), locale.date("2027-01-04".parse().unwrap()));
            assert_eq!(format!("{money} {date}"), expected);
        }
    }
}
