//! A subset of JUEL over exact decimals. It sees an instance's variables and nothing else.

mod evaluate;
mod helpers;
mod parse;
mod reads;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use helpers::{Function, Method};

use super::{Value, Variables};

const MAX_SOURCE_BYTES: usize = 16 << 10;
const MAX_RENDERED_BYTES: usize = 2 << 20;

/// What an expression can see.
#[derive(Default)]
pub struct Context<'a> {
    /// The innermost first.
    pub scopes: Vec<&'a Variables>,
    pub instance_id: &'a str,
    pub business_key: Option<&'a str>,
}

#[derive(Clone, Debug)]
enum Expression {
    Literal(Value),
    Variable(String),
    InstanceId,
    BusinessKey,
    Member(Box<Expression>, Box<Expression>),
    Method(Box<Expression>, Method, Vec<Expression>),
    /// Of a variable that may not exist.
    Function(Function, String, Vec<Expression>),
    Negative(Box<Expression>),
    Not(Box<Expression>),
    Empty(Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    Choice(Box<[Expression; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Expression { source: String, parsed: Expression },
}

/// Text with any number of `${...}` in it.
#[derive(Clone, Debug)]
pub struct Template(Vec<Part>);

pub enum Piece<'a> {
    Text(&'a str),
    Value { source: &'a str, value: Cow<'a, Value> },
}

impl Template {
    pub fn literal(text: &str) -> Self {
        Self(vec![Part::Text(text.to_owned())])
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_SOURCE_BYTES {
            return Err(format!("an expression has up to {} KiB", MAX_SOURCE_BYTES >> 10));
        }
        let (mut parts, mut literal, mut rest) = (Vec::new(), String::new(), text.trim());
        let opens = |text: &str| text.starts_with("${") || text.starts_with("#{");
        while let Some(first) = rest.chars().next() {
            let length = if opens(rest) {
                let (parsed, length) = parse::up_to_brace(&rest[2..])?;
                parts.extend((!literal.is_empty()).then(|| Part::Text(std::mem::take(&mut literal))));
                parts.push(Part::Expression { source: rest[..2 + length].to_owned(), parsed });
                2 + length
            } else if first == '\\' && opens(&rest[1..]) {
                literal += &rest[1..3];
                3
            } else {
                literal.push(first);
                first.len_utf8()
            };
            rest = &rest[length..];
        }
        parts.extend((!literal.is_empty() || parts.is_empty()).then_some(Part::Text(literal)));
        Ok(Self(parts))
    }

    /// Exactly one `${...}`, which keeps its type.
    pub fn is_typed(&self) -> bool {
        matches!(self.0[..], [Part::Expression { .. }])
    }

    /// Its text, if it has no expression.
    pub fn constant(&self) -> Option<&str> {
        if let [Part::Text(text)] = &self.0[..] { Some(text) } else { None }
    }

    /// Its text, with `stand_in` for each expression, to judge its shape before any value is known.
    pub fn outline(&self, stand_in: &str) -> String {
        self.0.iter().map(|part| if let Part::Text(text) = part { text } else { stand_in }).collect()
    }

    /// Joins what `write` makes of each piece.
    pub fn render(
        &self,
        context: &Context<'_>,
        mut write: impl FnMut(Piece<'_>) -> Result<String, String>,
    ) -> Result<String, String> {
        let mut text = String::new();
        for part in &self.0 {
            text += &write(part.evaluate(context)?)?;
            if text.len() > MAX_RENDERED_BYTES {
                return Err(format!("a text has up to {} MiB", MAX_RENDERED_BYTES >> 20));
            }
        }
        Ok(text)
    }

    pub fn text(&self, context: &Context<'_>) -> Result<String, String> {
        self.render(context, |piece| match piece {
            Piece::Text(text) => Ok(text.to_owned()),
            Piece::Value { value, .. } => Ok(value.to_string()),
        })
    }

    pub fn value(&self, context: &Context<'_>) -> Result<Value, String> {
        if let [part] = &self.0[..]
            && let Piece::Value { value, .. } = part.evaluate(context)?
        {
            return Ok(value.into_owned());
        }
        self.text(context).map(Value::Text)
    }

    pub fn holds(&self, context: &Context<'_>) -> Result<bool, String> {
        match self.value(context)? {
            Value::Bool(holds) => Ok(holds),
            other => Err(format!("{self} gives {}, and a condition must give true or false", other.kind())),
        }
    }
}

impl Part {
    fn evaluate<'a>(&'a self, context: &Context<'a>) -> Result<Piece<'a>, String> {
        match self {
            Self::Text(text) => Ok(Piece::Text(text)),
            Self::Expression { source, parsed } => match parsed.evaluate(context) {
                Ok(value) => Ok(Piece::Value { source, value }),
                Err(cause) => Err(format!("{source}: {cause}")),
            },
        }
    }
}

impl std::fmt::Display for Template {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|(Part::Text(text) | Part::Expression { source: text, .. })| f.write_str(text))
    }
}
