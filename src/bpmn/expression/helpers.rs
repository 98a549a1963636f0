//! The only methods and functions that an expression can call. All are pure.

use std::borrow::Cow;

use super::{
    Operator,
    evaluate::{Evaluated, NULL, is_empty, member, number, truth},
};
use crate::{bpmn::Value, declarations::unknown};

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Get,
    Has,
    Size,
    IsEmpty,
    Contains,
    Equals,
    EqualsIgnoreCase,
    StartsWith,
    EndsWith,
    ToLowerCase,
    ToUpperCase,
    Trim,
    AsText,
    AsNumber,
    AsWhole,
    AsBoolean,
    Abs,
}

/// Each with its spellings, and how many arguments it takes.
const METHODS: &[(&[&str], usize, Method)] = &[
    (&["get", "path"], 1, Method::Get),
    (&["has", "containsKey"], 1, Method::Has),
    (&["size", "length"], 0, Method::Size),
    (&["isEmpty"], 0, Method::IsEmpty),
    (&["contains"], 1, Method::Contains),
    (&["equals"], 1, Method::Equals),
    (&["equalsIgnoreCase"], 1, Method::EqualsIgnoreCase),
    (&["startsWith"], 1, Method::StartsWith),
    (&["endsWith"], 1, Method::EndsWith),
    (&["toLowerCase"], 0, Method::ToLowerCase),
    (&["toUpperCase"], 0, Method::ToUpperCase),
    (&["trim"], 0, Method::Trim),
    (&["asText", "toString"], 0, Method::AsText),
    (&["asDouble", "decimalValue"], 0, Method::AsNumber),
    (&["asInt", "asLong"], 0, Method::AsWhole),
    (&["asBoolean"], 0, Method::AsBoolean),
    (&["abs"], 0, Method::Abs),
];

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Get,
    GetOrDefault,
    Has,
    Exists,
    IsEmpty(bool),
    Compare(Operator),
    ContainsAll,
    ContainsAny,
}

const ONE_OR_MORE: usize = usize::MAX;

/// The count leaves out the variable's name.
const FUNCTIONS: &[(&[&str], usize, Function)] = &[
    (&["get"], 0, Function::Get),
    (&["getOrDefault"], 1, Function::GetOrDefault),
    (&["has"], 0, Function::Has),
    (&["exists"], 0, Function::Exists),
    (&["isEmpty", "empty"], 0, Function::IsEmpty(true)),
    (&["isNotEmpty", "notEmpty"], 0, Function::IsEmpty(false)),
    (&["equals", "eq"], 1, Function::Compare(Operator::Equal)),
    (&["notEquals", "ne"], 1, Function::Compare(Operator::Unequal)),
    (&["lowerThan", "lessThan", "lt"], 1, Function::Compare(Operator::Less)),
    (&["lte"], 1, Function::Compare(Operator::AtMost)),
    (&["greaterThan", "gt"], 1, Function::Compare(Operator::Greater)),
    (&["gte"], 1, Function::Compare(Operator::AtLeast)),
    (&["contains"], ONE_OR_MORE, Function::ContainsAll),
    (&["containsAny"], ONE_OR_MORE, Function::ContainsAny),
];

fn look_up<T: Copy>(table: &[(&[&str], usize, T)], what: &str, name: &str, given: usize) -> Result<T, String> {
    match table.iter().find(|(names, ..)| names.contains(&name)) {
        Some(&(_, taken, found)) if taken == given || taken == ONE_OR_MORE && given > 0 => Ok(found),
        Some(_) => Err(format!("`{name}` is given the wrong number of arguments")),
        None => Err(unknown(what, name, table.iter().flat_map(|(names, ..)| names.iter().copied()))),
    }
}

impl Method {
    pub fn named(name: &str, arguments: usize) -> Result<Self, String> {
        look_up(METHODS, "method", name, arguments)
    }

    pub fn call<'a>(self, of: Cow<'a, Value>, arguments: &[Cow<'_, Value>]) -> Evaluated<'a> {
        let argument = arguments.first().map_or(&NULL, |argument| &**argument);
        Ok(Cow::Owned(match (self, &*of, argument) {
            (_, Value::Null, _) => Value::Null,
            (Self::Get, ..) => return member(of, argument),
            (Self::Has, Value::Map(members), _) => Value::Bool(members.contains_key(&argument.to_string())),
            (Self::Size, Value::Text(text), _) => text.chars().count().into(),
            (Self::Size, Value::List(items), _) => items.len().into(),
            (Self::Size, Value::Map(members), _) => members.len().into(),
            (Self::IsEmpty, of, _) => Value::Bool(is_empty(of)),
            (Self::Contains, Value::Text(text), Value::Text(part)) => Value::Bool(text.contains(part)),
            (Self::Contains, Value::List(items), _) => Value::Bool(items.contains(argument)),
            (Self::Equals, of, _) => Value::Bool(of == argument),
            (Self::EqualsIgnoreCase, Value::Text(a), Value::Text(b)) => {
                Value::Bool(a.to_lowercase() == b.to_lowercase())
            }
            (Self::StartsWith, Value::Text(text), Value::Text(start)) => Value::Bool(text.starts_with(start)),
            (Self::EndsWith, Value::Text(text), Value::Text(end)) => Value::Bool(text.ends_with(end)),
            (Self::ToLowerCase, Value::Text(text), _) => Value::Text(text.to_lowercase()),
            (Self::ToUpperCase, Value::Text(text), _) => Value::Text(text.to_uppercase()),
            (Self::Trim, Value::Text(text), _) => text.trim().into(),
            (Self::AsText, of, _) => Value::Text(of.to_string()),
            (Self::AsNumber, of, _) => number(of)?.into(),
            (Self::AsWhole, of, _) => number(of)?.trunc().into(),
            (Self::AsBoolean, of, _) => Value::Bool(truth(of)?),
            (Self::Abs, of, _) => number(of)?.abs().into(),
            (_, of, _) if arguments.is_empty() => return Err(format!("{} has no such method", of.kind())),
            (_, of, _) => return Err(format!("{} has no such method that takes {}", of.kind(), argument.kind())),
        }))
    }
}

impl Function {
    pub fn named(name: &str, arguments: usize) -> Result<Self, String> {
        look_up(FUNCTIONS, "function", name, arguments)
    }

    pub fn call<'a>(self, variable: Option<&'a Value>, mut arguments: Vec<Cow<'a, Value>>) -> Evaluated<'a> {
        let (value, argument) = (variable.unwrap_or(&NULL), arguments.pop().unwrap_or_default());
        Ok(Cow::Owned(match self {
            Self::GetOrDefault if value == &NULL => return Ok(argument),
            Self::Get | Self::GetOrDefault => return Ok(Cow::Borrowed(value)),
            Self::Has => Value::Bool(variable.is_some()),
            Self::Exists => Value::Bool(value != &NULL),
            Self::IsEmpty(wanted) => Value::Bool(is_empty(value) == wanted),
            Self::Compare(operator) => operator.apply(value, &argument)?,
            Self::ContainsAll | Self::ContainsAny => {
                let contains = |one| truth(&*Method::Contains.call(Cow::Borrowed(value), &[one])?);
                let found = arguments.into_iter().chain([argument]).map(contains).collect::<Result<Vec<_>, _>>()?;
                Value::Bool(if matches!(self, Self::ContainsAny) {
                    found.contains(&true)
                } else {
                    !found.contains(&false)
                })
            }
        }))
    }
}
