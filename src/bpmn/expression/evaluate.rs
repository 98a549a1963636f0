//! The operators. Where JUEL would guess about an amount, these fail.

use std::{borrow::Cow, cmp::Ordering};

use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::{Context, Expression, Operator};
use crate::bpmn::Value;

pub type Evaluated<'a> = Result<Cow<'a, Value>, String>;

pub static NULL: Value = Value::Null;

impl<'a> Context<'a> {
    pub fn variable(&self, name: &str) -> Option<&'a Value> {
        self.scopes.iter().find_map(|scope| scope.get(name))
    }
}

impl Expression {
    pub(super) fn evaluate<'a>(&'a self, context: &Context<'a>) -> Evaluated<'a> {
        let all =
            |arguments: &'a [Self]| arguments.iter().map(|one| one.evaluate(context)).collect::<Result<Vec<_>, _>>();
        let holds = |operand: &'a Self| truth(&*operand.evaluate(context)?);
        Ok(Cow::Owned(match self {
            Self::Literal(value) => return Ok(Cow::Borrowed(value)),
            Self::Variable(name) => {
                return context
                    .variable(name)
                    .map(Cow::Borrowed)
                    .ok_or_else(|| format!("there is no variable `{name}`"));
            }
            Self::InstanceId => context.instance_id.into(),
            Self::BusinessKey => context.business_key.into(),
            Self::Member(of, key) => return member(of.evaluate(context)?, &*key.evaluate(context)?),
            Self::Method(of, method, arguments) => return method.call(of.evaluate(context)?, &all(arguments)?),
            Self::Function(function, name, arguments) => return function.call(context.variable(name), all(arguments)?),
            Self::Negative(operand) => (Decimal::ZERO - number(&*operand.evaluate(context)?)?).into(),
            Self::Not(operand) => Value::Bool(!holds(operand)?),
            Self::Empty(operand) => Value::Bool(is_empty(&*operand.evaluate(context)?)),
            Self::Choice(parts) => return parts[if holds(&parts[0])? { 1 } else { 2 }].evaluate(context),
            Self::Binary(operator, sides) => {
                let left = sides[0].evaluate(context)?;
                match operator {
                    Operator::Or if truth(&left)? => Value::Bool(true),
                    Operator::And if !truth(&left)? => Value::Bool(false),
                    _ => operator.apply(&left, &*sides[1].evaluate(context)?)?,
                }
            }
        }))
    }
}

impl Operator {
    pub(super) fn apply(self, left: &Value, right: &Value) -> Result<Value, String> {
        let compute = |operation: fn(Decimal, Decimal) -> Option<Decimal>| {
            let (left, right) = (number(left)?, number(right)?);
            let cause = if right.is_zero() { "it divides by zero" } else { "the result has too many digits" };
            operation(left, right).map(Value::from).ok_or_else(|| cause.to_owned())
        };
        Ok(Value::Bool(match self {
            Self::Or => truth(left)? || truth(right)?,
            Self::And => truth(left)? && truth(right)?,
            Self::Equal => equal(left, right)?,
            Self::Unequal => !equal(left, right)?,
            Self::Less => order(left, right)?.is_lt(),
            Self::AtMost => order(left, right)?.is_le(),
            Self::Greater => order(left, right)?.is_gt(),
            Self::AtLeast => order(left, right)?.is_ge(),
            Self::Add => return compute(Decimal::checked_add),
            Self::Subtract => return compute(Decimal::checked_sub),
            Self::Multiply => return compute(product),
            Self::Divide => return compute(|a, b| Some(a.checked_div(b)?.normalize())),
            Self::Remainder => return compute(Decimal::checked_rem),
        }))
    }
}

/// `Decimal` would round a product that is too small for it to zero.
fn product(a: Decimal, b: Decimal) -> Option<Decimal> {
    a.checked_mul(b).filter(|product| !product.is_zero() || a.is_zero() || b.is_zero())
}

pub fn number(value: &Value) -> Result<Decimal, String> {
    value.decimal().ok_or_else(|| match value {
        Value::Null => "a value is missing where a number is needed".into(),
        Value::Number(_) => "a number has more than 28 digits".into(),
        Value::Text(text) => format!("`{}` is not a number", text.chars().take(40).collect::<String>()),
        other => format!("{} is not a number", other.kind()),
    })
}

pub fn truth(value: &Value) -> Result<bool, String> {
    match value {
        Value::Null => Ok(false),
        Value::Bool(flag) => Ok(*flag),
        Value::Text(text) => Ok(text.eq_ignore_ascii_case("true")),
        other => Err(format!("{} is neither true nor false", other.kind())),
    }
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Text(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn equal(left: &Value, right: &Value) -> Result<bool, String> {
    Ok(match (left, right) {
        (Value::Null, _) | (_, Value::Null) => left == right,
        _ if left == right => true,
        (Value::Number(_), _) | (_, Value::Number(_)) => number(left)? == number(right)?,
        (Value::Bool(_), _) | (_, Value::Bool(_)) => truth(left)? == truth(right)?,
        _ => false,
    })
}

/// Such as `1.500,00` or `$ 900`, but not a date or a time in ISO's form.
fn looks_like_amount(text: &str) -> bool {
    let digits = text.trim_matches(|c: char| !c.is_alphanumeric());
    !digits.is_empty() && digits.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ".,'".contains(c))
}

/// Amounts often come as texts, so two texts compare as text only if they cannot be amounts.
fn order(left: &Value, right: &Value) -> Result<Ordering, String> {
    match (left, right) {
        (Value::Null, _) | (_, Value::Null) => Err("one side is missing, so the two cannot be put in order".into()),
        (Value::Text(a), Value::Text(b))
            if left.decimal().or(right.decimal()).is_none() && !(looks_like_amount(a) && looks_like_amount(b)) =>
        {
            Ok(a.cmp(b))
        }
        _ => Ok(number(left)?.cmp(&number(right)?)),
    }
}

/// What is absent is null, and so is any member of null.
pub fn member<'a>(of: Cow<'a, Value>, key: &Value) -> Evaluated<'a> {
    fn find<'v>(of: &'v Value, key: &Value) -> Result<&'v Value, String> {
        let found = match (of, key) {
            (Value::Null, _) | (_, Value::Null) => None,
            (Value::Map(members), _) => members.get(&key.to_string()),
            (Value::List(items), _) => {
                let index = number(key)?;
                let index = if index < Decimal::ZERO { index + Decimal::from(items.len()) } else { index };
                index.to_usize().and_then(|index| items.get(index))
            }
            _ => return Err(format!("{} has no member `{key}`", of.kind())),
        };
        Ok(found.unwrap_or(&NULL))
    }
    match of {
        Cow::Borrowed(of) => find(of, key).map(Cow::Borrowed),
        Cow::Owned(of) => find(&of, key).cloned().map(Cow::Owned),
    }
}
