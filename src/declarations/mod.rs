//! Reading what users declare, so that a mistake is told with its place and its likely fix.

mod document;
mod environment;
mod locate;
mod overlay;
mod values;

use std::fmt;

pub use document::{Document, Mistake, Mistakes};
pub use environment::Replacement;
pub use overlay::Overlay;
use serde::{Deserialize, Deserializer};
use serde_path_to_error::Segment;
pub use values::{Moment, Name, Span};

use crate::problem::invalid;

/// A wrong value, and the keys that lead to it.
#[derive(Debug)]
pub struct Fault {
    pub path: Vec<String>,
    pub message: String,
}

impl Fault {
    pub fn at(key: impl ToString, message: impl ToString) -> Self {
        Self { path: vec![key.to_string()], message: message.to_string() }
    }

    /// The same fault, seen from further out.
    pub fn within(mut self, keys: &[&str]) -> Self {
        self.path.splice(0..0, keys.iter().map(ToString::to_string));
        self
    }

    pub fn into_problem(self, code: &'static str) -> anyhow::Error {
        invalid(code, self.to_string())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.is_empty() {
            true => f.write_str(&self.message),
            false => write!(f, "{}: {}", self.path.join("."), self.message),
        }
    }
}

/// Deserializes from YAML or JSON, naming the wrong key and the nearest right one.
pub fn decode<'de, T: Deserialize<'de>>(source: impl Deserializer<'de>) -> Result<T, Fault> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let path = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Unknown => None,
        });
        Fault { path: path.collect(), message: reworded(&error.inner().to_string()) }
    })
}

/// Bounds JSON before it is parsed or stored: values that are kept raw escape the parser's own limit.
pub fn check_nesting(json: &[u8]) -> Result<(), String> {
    const MAX_DEPTH: i32 = 64;
    let (mut depth, mut in_string) = (0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) if depth == MAX_DEPTH => {
                return Err(format!("it is nested more than {MAX_DEPTH} deep"));
            }
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth -= 1,
            _ => {}
        }
    }
    Ok(())
}

/// Serde says: unknown field `a`, expected one of `b`, `c`.
fn reworded(message: &str) -> String {
    let what = match message {
        _ if message.starts_with("unknown field") => "key",
        _ if message.starts_with("unknown variant") => "value",
        _ if message.starts_with("invalid type") => return without_value(message),
        _ => return message.replace("missing field", "missing key"),
    };
    let mut quoted = message.split('`').skip(1).step_by(2);
    unknown(what, quoted.next().unwrap_or_default(), quoted)
}

/// Serde says: invalid type: string "a", expected a map. The value may be a secret.
fn without_value(message: &str) -> String {
    let (found, expected) = message.rsplit_once(", expected").unwrap_or((message, " something else"));
    let found = found.split(['"', '`']).next().unwrap_or_default().trim_end();
    format!("{}, expected{expected}", found.replace("invalid type: unit value", "it is empty"))
}

/// Says that `given` is not one of `known`, and which was probably meant.
pub fn unknown<'a>(what: &str, given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED: usize = 20;
    const MAX_QUOTED_CHARS: usize = 100;
    let known: Vec<&str> = known.into_iter().collect();
    let given: String = given.chars().take(MAX_QUOTED_CHARS).collect();
    let likeness = |name: &&str| strsim::jaro_winkler(&given.to_lowercase(), &name.to_lowercase());
    let nearest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        Some(nearest) if likeness(&nearest) > 0.8 => format!("unknown {what} `{given}`; did you mean `{nearest}`?"),
        Some(_) if known.len() <= MAX_LISTED => format!("unknown {what} `{given}`; use one of: {}", known.join(", ")),
        _ => format!("unknown {what} `{given}`"),
    }
}
