//! What a variable holds: JSON whose numbers keep their digits.

use std::fmt;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

pub type Variables = IndexMap<String, Value>;

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// As it was written, so that one too long to compute with still passes through unchanged.
    Number(Box<RawValue>),
    Text(String),
    List(Vec<Value>),
    Map(Variables),
}

impl Value {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "a text",
            Self::List(_) => "a list",
            Self::Map(_) => "an object",
        }
    }

    /// A number, or a text that spells one.
    pub fn decimal(&self) -> Option<Decimal> {
        let text = match self {
            Self::Number(number) => number.get(),
            Self::Text(text) if text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte)) => text,
            _ => return None,
        };
        if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { Decimal::from_str_exact(text) }.ok()
    }

    /// About its size as JSON.
    pub fn bytes(&self) -> usize {
        3 + match self {
            Self::Null | Self::Bool(_) => 2,
            Self::Number(number) => number.get().len(),
            Self::Text(text) => text.len(),
            Self::List(items) => items.iter().map(Self::bytes).sum(),
            Self::Map(members) => members.iter().map(|(name, value)| name.len() + value.bytes()).sum(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every value is JSON")
    }

    /// Each level reads those inside it again, so callers bound the nesting of what comes from outside.
    fn parse(raw: &RawValue) -> serde_json::Result<Self> {
        let text = raw.get();
        Ok(match text.as_bytes()[0] {
            b'n' => Self::Null,
            b't' | b'f' => Self::Bool(text == "true"),
            b'"' => Self::Text(serde_json::from_str(text)?),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::List(items.into_iter().map(Self::parse).collect::<Result<_, _>>()?)
            }
            b'{' => {
                let members: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
                let parsed = members.into_iter().map(|(name, raw)| Ok((name, Self::parse(raw)?)));
                Self::Map(parsed.collect::<serde_json::Result<_>>()?)
            }
            _ => Self::Number(raw.to_owned()),
        })
    }
}

/// With no conversion, but `1.0` equals `1`.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => {
                a.get() == b.get() || self.decimal().is_some_and(|a| Some(a) == other.decimal())
            }
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            _ => false,
        }
    }
}

/// As a template writes it.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Text(text) => f.write_str(text),
            _ => f.write_str(&self.to_json()),
        }
    }
}

impl From<Decimal> for Value {
    fn from(number: Decimal) -> Self {
        Self::Number(RawValue::from_string(number.to_string()).expect("a decimal is a JSON number"))
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Decimal::from(count).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<Option<&str>> for Value {
    fn from(text: Option<&str>) -> Self {
        text.map_or(Self::Null, Self::from)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Map(members) => members.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&Box::<RawValue>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits_whatever_their_length() {
        let json = r#"{"a":[0.10,123456789012345678901234567890123,1e400],"b":{"c":null,"d":"\u0000"}}"#;
        assert_eq!(serde_json::from_str::<Value>(json).unwrap().to_json(), json);
    }
}
