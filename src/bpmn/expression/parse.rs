//! From the text after `${` to a tree.

use super::{Expression, Function, Method, Operator};
use crate::bpmn::Value;

/// Evaluating and dropping a tree both recurse, and a chain such as `a.b.c` is as deep as it is long.
const MAX_TERMS: usize = 200;
const MAX_NESTING: usize = 32;

/// Loosest first. A symbol comes before any that begins it.
const LEVELS: [&[(&str, &str, Operator)]; 6] = [
    &[("||", "or", Operator::Or)],
    &[("&&", "and", Operator::And)],
    &[("==", "eq", Operator::Equal), ("!=", "ne", Operator::Unequal)],
    &[
        ("<=", "le", Operator::AtMost),
        (">=", "ge", Operator::AtLeast),
        ("<", "lt", Operator::Less),
        (">", "gt", Operator::Greater),
    ],
    &[("+", "+", Operator::Add), ("-", "-", Operator::Subtract)],
    &[("*", "*", Operator::Multiply), ("/", "div", Operator::Divide), ("%", "mod", Operator::Remainder)],
];
/// Flowable gives these a meaning, so reading them as variables would be a silent change.
const SERVER_NAMES: [&str; 4] = ["task", "variableContainer", "authenticatedUserId", "currentTenantId"];

type Parsed<T = Expression> = Result<T, String>;

/// Also answers how many bytes it took, with the closing brace.
pub fn up_to_brace(text: &str) -> Parsed<(Expression, usize)> {
    let mut parser = Parser { rest: text, terms: 0, nesting: 0 };
    let expression = parser.choice()?;
    parser.expect("}")?;
    Ok((expression, text.len() - parser.rest.len()))
}

struct Parser<'a> {
    rest: &'a str,
    terms: usize,
    nesting: usize,
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl<'a> Parser<'a> {
    fn take(&mut self, wanted: &str) -> bool {
        self.rest = self.rest.trim_start();
        let after = self.rest.strip_prefix(wanted);
        let after = after.filter(|after| !(wanted.ends_with(is_in_name) && after.starts_with(is_in_name)));
        after.map(|after| self.rest = after).is_some()
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.rest.trim_start().chars().take(20).collect::<String>() {
            found if found.is_empty() => format!("the expression ends where {wanted} should be"),
            found => format!("expected {wanted} at `{found}`"),
        }
    }

    fn expect(&mut self, wanted: &str) -> Parsed<()> {
        if self.take(wanted) { Ok(()) } else { Err(self.unexpected(&format!("`{wanted}`"))) }
    }

    fn name(&mut self) -> Parsed<&'a str> {
        self.rest = self.rest.trim_start();
        let (name, after) = self.rest.split_at(self.rest.find(|c| !is_in_name(c)).unwrap_or(self.rest.len()));
        if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(self.unexpected("a name or a value"));
        }
        self.rest = after;
        Ok(name)
    }

    fn count_term(&mut self) -> Parsed<()> {
        self.terms += 1;
        if self.terms > MAX_TERMS { Err(format!("an expression has up to {MAX_TERMS} terms")) } else { Ok(()) }
    }

    fn choice(&mut self) -> Parsed {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("an expression nests up to {MAX_NESTING} deep"));
        }
        let mut expression = self.binary(0)?;
        if self.take("?") {
            let chosen = self.choice()?;
            self.expect(":")?;
            expression = Expression::Choice(Box::new([expression, chosen, self.choice()?]));
        }
        self.nesting -= 1;
        Ok(expression)
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(&(.., operator)) = operators.iter().find(|(sign, word, _)| self.take(sign) || self.take(word)) {
            left = Expression::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        self.count_term()?;
        let wrap = match () {
            () if self.take("-") => Expression::Negative,
            () if self.take("!") || self.take("not") => Expression::Not,
            () if self.take("empty") => Expression::Empty,
            () => return self.access(),
        };
        Ok(wrap(Box::new(self.unary()?)))
    }

    fn access(&mut self) -> Parsed {
        let mut expression = self.primary()?;
        loop {
            expression = if self.take(".") {
                let name = self.name()?;
                if self.take("(") {
                    let arguments = self.arguments()?;
                    Expression::Method(expression.into(), Method::named(name, arguments.len())?, arguments)
                } else {
                    Expression::Member(expression.into(), Expression::Literal(name.into()).into())
                }
            } else if self.take("[") {
                let key = self.choice()?;
                self.expect("]")?;
                Expression::Member(expression.into(), key.into())
            } else {
                return Ok(expression);
            };
            self.count_term()?;
        }
    }

    /// From after the opening bracket.
    fn arguments(&mut self) -> Parsed<Vec<Expression>> {
        let mut arguments = Vec::new();
        while !self.take(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.choice()?);
        }
        Ok(arguments)
    }

    fn primary(&mut self) -> Parsed {
        if self.take("(") {
            let inner = self.choice()?;
            return self.expect(")").map(|()| inner);
        }
        match self.rest.chars().next() {
            Some(quote @ ('\'' | '"')) => return self.text(quote),
            Some('0'..='9' | '.') => return self.number(),
            _ => {}
        }
        Ok(match self.name()? {
            "null" => Expression::Literal(Value::Null),
            word @ ("true" | "false") => Expression::Literal(Value::Bool(word == "true")),
            "execution" => self.of_execution()?,
            "variables" | "vars" | "var" if self.rest.starts_with(':') && self.take(":") => {
                let name = self.name()?;
                self.expect("(")?;
                self.function(name)?
            }
            name if SERVER_NAMES.contains(&name) || name == "instanceof" => {
                return Err(format!("`{name}` is not available: an expression sees only the variables"));
            }
            name if self.take("(") => return Err(format!("there is no function `{name}`")),
            name => Expression::Variable(name.to_owned()),
        })
    }

    fn of_execution(&mut self) -> Parsed {
        let name = if self.take(".") { self.name()? } else { "" };
        let is_call = self.take("(");
        match name {
            "getVariable" if is_call => self.function("get"),
            "hasVariable" if is_call => self.function("has"),
            "processInstanceId" if !is_call => Ok(Expression::InstanceId),
            "processInstanceBusinessKey" if !is_call => Ok(Expression::BusinessKey),
            "getProcessInstanceId" if is_call && self.take(")") => Ok(Expression::InstanceId),
            "getProcessInstanceBusinessKey" if is_call && self.take(")") => Ok(Expression::BusinessKey),
            _ => Err("`execution` offers only getVariable('name'), hasVariable('name'), processInstanceId and \
                      processInstanceBusinessKey"
                .into()),
        }
    }

    fn function(&mut self, name: &str) -> Parsed {
        let mut arguments = self.arguments()?.into_iter();
        let Some(Expression::Variable(variable) | Expression::Literal(Value::Text(variable))) = arguments.next() else {
            return Err(format!("`{name}` takes the name of a variable first"));
        };
        Ok(Expression::Function(Function::named(name, arguments.len())?, variable, arguments.collect()))
    }

    fn text(&mut self, quote: char) -> Parsed {
        let (mut text, mut chars) = (String::new(), self.rest[1..].chars());
        loop {
            match chars.next().ok_or("a text has no closing quote")? {
                '\\' => text.push(
                    chars.next().filter(|c| "\\'\"".contains(*c)).ok_or("only a quote or `\\` may follow a `\\`")?,
                ),
                c if c == quote => break,
                c => text.push(c),
            }
        }
        self.rest = chars.as_str();
        Ok(Expression::Literal(Value::Text(text)))
    }

    fn number(&mut self) -> Parsed {
        let mut before = ' ';
        let is_past = |c: char| {
            let after_exponent = matches!(std::mem::replace(&mut before, c), 'e' | 'E');
            !(c.is_ascii_alphanumeric() || c == '.' || after_exponent && "+-".contains(c))
        };
        let (digits, after) = self.rest.split_at(self.rest.find(is_past).unwrap_or(self.rest.len()));
        self.rest = after;
        let number = Value::from(digits).decimal().ok_or(format!("`{digits}` is not a number of up to 28 digits"))?;
        Ok(Expression::Literal(number.into()))
    }
}
