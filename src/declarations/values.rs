//! Kinds of value that many declarations share.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr, time::Duration};

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use serde::{Deserialize, Serialize};

const MAX_NAME_CHARS: usize = 64;
const MAX_SPAN: Duration = Duration::from_secs(10 * 366 * 86_400);

/// The name of an organization, feed, pipeline, step or job kind. It is safe in a URL, a header and a file name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
        if starts_well && name.len() <= MAX_NAME_CHARS && name.chars().all(allowed) {
            return Ok(Self(name));
        }
        Err(format!(
            "a name starts with a letter or digit, and has up to {MAX_NAME_CHARS} of a-z, A-Z, 0-9, `-`, `_` and `.`"
        ))
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        name.to_owned().try_into()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A duration as people write it: `500ms`, `30s`, `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "String")]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(text) {
            Ok(duration) if duration <= MAX_SPAN => Ok(Self(duration)),
            Ok(_) => Err(format!("`{text}` is too long; the most is 10 years")),
            Err(_) => Err(format!("`{text}` is not a duration; write it like 500ms, 30s or 2h")),
        }
    }
}

/// From any value, so that a bare `30` is told to add its unit.
impl TryFrom<serde_json::Value> for Span {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A point in time, as RFC 3339 or as a date, which begins at midnight UTC.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, example = "2026-03-01T09:00:00Z")]
pub struct Moment(pub DateTime<Utc>);

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A query string turns the `+` of an offset into a space.
        let midnight = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
        let moment = text.parse().or_else(|_| text.replace(' ', "+").parse()).ok().or_else(midnight);
        moment.map(Self).ok_or("write it like 2026-03-01 or 2026-03-01T09:00:00Z")
    }
}

impl TryFrom<String> for Moment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
