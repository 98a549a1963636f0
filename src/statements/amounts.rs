//! The ways that people write an amount.

use std::borrow::Cow;

use rust_decimal::Decimal;
use unicode_normalization::UnicodeNormalization;

use super::{
    DecimalMark,
    grid::Cell,
    refusal::{Refusal, quote},
    words::Words,
};
use crate::money::Currency;

const MAX_AMOUNT_BYTES: usize = 96;

/// Something beside the number that says which way the money went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tag {
    #[default]
    None,
    Plus,
    Credit,
    Debit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Written {
    /// Negative if it has a minus or brackets.
    pub value: Decimal,
    pub tag: Tag,
    pub currency: Option<Currency>,
}

impl Written {
    /// The value with `CR` and `DR` taken as its sign.
    pub fn signed(self) -> Decimal {
        match self.tag {
            Tag::Credit => self.value.abs(),
            Tag::Debit => -self.value.abs(),
            Tag::None | Tag::Plus => self.value,
        }
    }
}

/// What one cell says about its file's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    Nothing,
    Shows(DecimalMark),
    /// It is a valid amount with either mark, and not the same one.
    ReadsBothWays,
}

pub fn evidence(cell: Cell<'_>, currency: Currency) -> Evidence {
    if cell.is_number || !cell.text.bytes().any(|byte| matches!(byte, b'.' | b',' | 0x80..)) {
        return Evidence::Nothing;
    }
    let under = |mark| parse(cell.text, mark).map(|written| written.value).filter(|v| currency.exact(*v).is_ok());
    match (under(DecimalMark::Dot), under(DecimalMark::Comma)) {
        (Some(_), None) => Evidence::Shows(DecimalMark::Dot),
        (None, Some(_)) => Evidence::Shows(DecimalMark::Comma),
        (dot, comma) if dot == comma => Evidence::Nothing,
        // Nobody gives three decimals to a currency that has none: `45.000` pesos is not 45.
        (Some(dot), Some(comma)) if currency.decimals() == 0 => {
            Evidence::Shows(if dot.abs() > comma.abs() { DecimalMark::Dot } else { DecimalMark::Comma })
        }
        _ => Evidence::ReadsBothWays,
    }
}

pub fn read(cell: Cell<'_>, mark: DecimalMark) -> Option<Written> {
    parse(cell.text, if cell.is_number { DecimalMark::Dot } else { mark })
}

/// The cell under whichever mark reads it: enough to tell that it is an amount, and its sign.
pub fn glance(cell: Cell<'_>) -> Option<Written> {
    parse(cell.text, DecimalMark::Dot).or_else(|| parse(cell.text, DecimalMark::Comma))
}

/// Blank or zero.
pub fn is_nothing(cell: Cell<'_>) -> bool {
    cell.is_blank() || glance(cell).is_some_and(|found| found.value.is_zero())
}

pub fn unreadable(text: &str) -> Refusal {
    Refusal::new("UNREADABLE_AMOUNT", format!("{} is not an amount", quote(text)))
}

pub fn exact(amount: Decimal, currency: Currency) -> Result<Decimal, Refusal> {
    currency.exact(amount).map_err(|error| Refusal::new("UNREADABLE_AMOUNT", error.to_string()))
}

pub fn parse(text: &str, mark: DecimalMark) -> Option<Written> {
    if text.len() > MAX_AMOUNT_BYTES {
        return None;
    }
    let text: Cow<'_, str> = if text.is_ascii() { text.into() } else { text.nfkc().filter_map(plain).collect() };
    let mut start = text.bytes().position(|byte| byte.is_ascii_digit())?;
    let end = text.bytes().rposition(|byte| byte.is_ascii_digit())? + 1;
    // The point belongs to the number in `.87`, and to the symbol in `Bs.87` and `S/.87`.
    if let Some(before) = text[..start].strip_suffix(['.', ','])
        && !before.ends_with(|c: char| c.is_alphabetic() || c == '/')
    {
        start -= 1;
    }
    let value = number(&text[start..end], mark)?;
    // `$45.000.-` closes the figure, and is not negative.
    let suffix = text[end..].strip_prefix(".-").or(text[end..].strip_prefix(",-")).unwrap_or(&text[end..]);
    with_affixes(value, &text[..start], suffix)
}

fn plain(c: char) -> Option<char> {
    match c {
        '−' | '–' | '‐' | '‒' => Some('-'),
        '’' => Some('\''),
        '\u{200b}'..='\u{200f}' | '\u{feff}' => None,
        _ => Some(c),
    }
}

fn number(text: &str, mark: DecimalMark) -> Option<Decimal> {
    let (point, other) = if mark == DecimalMark::Dot { (b'.', b',') } else { (b',', b'.') };
    let (mut digits, mut run, mut separator, mut decimals) = (0_i128, 0_u32, None, None);
    let mut exponent = 0;
    for (at, byte) in text.bytes().enumerate() {
        let ends_group = if separator.is_some() { run == 3 } else { (1..=3).contains(&run) && digits > 0 };
        match (byte, &mut decimals) {
            (b'0'..=b'9', _) if digits < 10_i128.pow(27) => {
                digits = digits * 10 + i128::from(byte - b'0');
                *decimals.as_mut().unwrap_or(&mut run) += 1;
            }
            (_, None) if byte == point => decimals = Some(0),
            (_, None) if [other, b' ', b'\''].contains(&byte) && ends_group && separator.is_none_or(|s| s == byte) => {
                (separator, run) = (Some(byte), 0);
            }
            (b'e' | b'E', _) if run == 1 && separator.is_none() => {
                exponent = i32::from(text[at + 1..].parse::<i8>().ok()?);
                break;
            }
            _ => return None,
        }
    }
    // A negative scale is a figure whose last digits a spreadsheet dropped: `1.23457E+11`.
    let scale = u32::try_from(decimals.unwrap_or(0) as i32 - exponent).ok()?;
    (separator.is_none() || run == 3).then(|| Decimal::try_from_i128_with_scale(digits, scale).ok())?
}

fn with_affixes(value: Decimal, prefix: &str, suffix: &str) -> Option<Written> {
    let mut written = Written { value, ..Written::default() };
    match (prefix, suffix) {
        ("", "") => return Some(written),
        ("-", "") => return Some(Written { value: -value, ..written }),
        _ => {}
    }
    let count = |text: &str, sign: char| text.matches(sign).count();
    let brackets = count(prefix, '(');
    let minuses = count(prefix, '-') + count(suffix, '-') + brackets;
    let pluses = count(prefix, '+') + count(suffix, '+');
    if minuses + pluses > 1 || count(suffix, ')') != brackets || prefix.contains(')') || suffix.contains('(') {
        return None;
    }
    if minuses == 1 {
        written.value = -value;
    } else if pluses == 1 {
        written.tag = Tag::Plus;
    }
    for (affix, follows) in [(prefix, false), (suffix, true)] {
        for word in affix.split([' ', '-', '+', '(', ')', '\'']).filter(|word| !matches!(*word, "" | "$")) {
            match word.trim_end_matches('.').to_lowercase().as_str() {
                "cr" => written.tag = Tag::Credit,
                "dr" | "db" => written.tag = Tag::Debit,
                "c" if follows => written.tag = Tag::Credit,
                "d" if follows => written.tag = Tag::Debit,
                "¥" | "kr" | "bs" | "pesos" => {}
                word => written.currency = Some(currency_named(word)?),
            }
        }
    }
    Some(written)
}

/// The currency that a lower-case symbol, name or code stands for, if it stands for only one.
pub fn currency_named(word: &str) -> Option<Currency> {
    const NAMES: [(&str, Words); 7] = [
        ("USD", Words("us$|u$s|u$d|dolar|dolares")),
        ("EUR", Words("€|euro|euros")),
        ("GBP", Words("£")),
        ("BRL", Words("r$|reais")),
        ("PEN", Words("s/|soles")),
        ("CLP", Words("ch$|chilenos")),
        ("MXN", Words("mx$|mexicanos")),
    ];
    let code = NAMES.iter().find(|(_, names)| names.has(word)).map_or(word.trim_matches('$'), |(code, _)| code);
    (code.len() <= 3).then(|| code.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::{DecimalMark::*, *};

    #[test]
    fn amounts_are_read_as_people_write_them() {
        for (text, mark, value) in [
            ("1.234.567,89", Comma, "1234567.89"),
            ("-1,234.50", Dot, "-1234.50"),
            ("1\u{a0}234,5", Comma, "1234.5"),
            ("1'234.50", Dot, "1234.50"),
            ("+0000004500", Comma, "4500"),
            ("$ -45.000", Comma, "-45000"),
            ("$45.000.-", Comma, "45000"),
            ("32.610-", Comma, "-32610"),
            ("−15.090", Comma, "-15090"),
            ("($48.91)", Dot, "-48.91"),
            ("-.87", Dot, "-0.87"),
            ("S/.87", Dot, "87"),
            ("R$ 12,00 D", Comma, "-12.00"),
            ("396.856\u{a0}CLP", Comma, "396856"),
            ("１２．５", Dot, "12.5"),
            ("1.2005E+03", Dot, "1200.5"),
        ] {
            assert_eq!(parse(text, mark).map(|written| written.signed().to_string()).as_deref(), Some(value), "{text}");
        }
    }

    #[test]
    fn anything_else_is_not_an_amount() {
        for text in
            ["12.5O0", "1.23.456", "--5", "(5", "(-5)", "about 5", "5%", "1 / 0", "NaN", "1.23457E+11", "12 5", "5k"]
        {
            assert_eq!((parse(text, Dot), parse(text, Comma)), (None, None), "{text}");
        }
    }

    #[test]
    fn the_currency_is_evidence_of_the_decimal_mark() {
        for (text, currency, expected) in [
            ("45.000", "CLP", Evidence::Shows(Comma)),
            ("45,000", "CLP", Evidence::Shows(Dot)),
            ("45.5", "CLP", Evidence::Nothing),
            ("1,230", "USD", Evidence::ReadsBothWays),
            ("1,234", "USD", Evidence::Shows(Dot)),
            ("0,500", "USD", Evidence::Shows(Comma)),
            ("1,234", "CLF", Evidence::ReadsBothWays),
        ] {
            assert_eq!(evidence(Cell { text, ..Cell::default() }, currency.parse().unwrap()), expected, "{text}");
        }
    }
}
