//! SWIFT MT940 statements.

use chrono::{Datelike, NaiveDate};
use rust_decimal::Decimal;

use super::{Balance, Collector, Record, Section, append, digits};
use crate::statements::{DecimalMark, Format, Options, Refusal, Statement, amounts, dates, source};

/// A longer text is wrapped at this width, in the middle of a word if need be.
const LINE_CHARS: usize = 65;

struct Field<'a> {
    line: u32,
    tag: &'a str,
    lines: Vec<&'a str>,
}

pub fn read(text: &str, options: &Options<'_>) -> Result<Statement, Refusal> {
    let has = |tags: &[&str]| tags.iter().any(|tag| text.contains(tag));
    if !has(&[":60F:", ":60M:"]) && has(&[":34F:", ":13D:", ":90D:", ":90C:"]) {
        return Err(Refusal::unsupported("UNSUPPORTED_FORMAT", "an MT942, an interim report, which is not read"));
    }
    let mut collector = Collector::new(options);
    let mut section = Section::default();
    let mut fields = fields(text).peekable();
    let unclosed = || Refusal::truncated("a statement has no closing balance (:62F:)");
    let is_open = |section: &Section| section.opening.is_some() || !section.entries.is_empty();
    while let Some(field) = fields.next() {
        let value = field.lines[0].trim();
        match field.tag {
            "20" | "60F" | "60M" if is_open(&section) => return Err(unclosed().at(field.line)),
            "25" => section.account = value.into(),
            "60F" | "60M" => {
                let opening = balance(field.line, value, options.today);
                section.currency.clone_from(&opening.currency);
                section.opening = Some(opening);
            }
            "61" => {
                let mut record = movement(field.line, value, options.today);
                while let Some(details) = fields.next_if(|next| next.tag == "86") {
                    describe(&mut record, &details.lines);
                }
                if record.description.is_empty() {
                    record.description = field.lines[1..].join(" ");
                }
                collector.add(&mut section, &record)?;
            }
            "62F" | "62M" => {
                section.closing = Some(balance(field.line, value, options.today));
                let next = Section { account: section.account.clone(), ..Section::default() };
                collector.close(std::mem::replace(&mut section, next))?;
            }
            _ => {}
        }
    }
    if is_open(&section) || collector.sections.is_empty() {
        return Err(unclosed());
    }
    collector.finish(Format::Mt940)
}

fn fields(text: &str) -> impl Iterator<Item = Field<'_>> {
    fn tagged(line: &str) -> Option<(&str, &str)> {
        let (tag, value) = line.trim_start_matches("{4:").strip_prefix(':')?.split_once(':')?;
        // A wrapped time of day, as in `:12:30`, is not a tag.
        let is_known = matches!(digits(tag, 0..2), Some(20 | 21 | 25 | 28 | 34 | 60..=65 | 86 | 90_u8)) || tag == "NS";
        (is_known && tag.len() <= 3).then_some((tag, value))
    }
    let mut lines = source::lines(text).peekable();
    std::iter::from_fn(move || {
        let (line, (tag, first)) = lines.find_map(|(number, line)| Some((number, tagged(line)?)))?;
        let continues = |(_, line): &(u32, &str)| tagged(line).is_none() && !matches!(line.trim_end(), "-" | "-}");
        let rest = std::iter::from_fn(|| lines.next_if(continues)).map(|(_, line)| line);
        Some(Field { line, tag, lines: std::iter::once(first).chain(rest).collect() })
    })
}

fn date(text: &str, today: NaiveDate) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(dates::full_year(digits(text, 0..2)?, today), digits(text, 2..4)?, digits(text, 4..6)?)
}

/// `C` is a credit, and `RC` the reversal of one.
fn signed(side: &str, amount: &str) -> Option<Decimal> {
    let amount = amounts::parse(amount.strip_suffix(',').unwrap_or(amount), DecimalMark::Comma)
        .filter(|_| !amount.contains('.'))?
        .value;
    match side {
        "C" | "RD" => Some(amount),
        "D" | "RC" => Some(-amount),
        _ => None,
    }
}

/// `C160229EUR1200,00`
fn balance(line: u32, value: &str, today: NaiveDate) -> Balance {
    let part = |range| value.get(range).unwrap_or_default();
    let amount = signed(part(0..1), part(10..value.len()));
    Balance { line, date: date(part(1..7), today), amount, currency: part(7..10).into() }
}

/// `1602300301DR6,00N024REF//BANKREF`: value date, booking day, side, funds code, amount, type and references.
fn movement(line: u32, value: &str, today: NaiveDate) -> Record {
    let split_while = |text, keep: fn(char) -> bool| str::split_at(text, text.find(|c| !keep(c)).unwrap_or(text.len()));
    let (written_date, rest) = split_while(value, |c| c.is_ascii_digit() || c == ' ');
    let (letters, rest) = split_while(rest, |c| c.is_ascii_alphabetic());
    let (written_amount, rest) = split_while(rest, |c| c.is_ascii_digit() || c == ',' || c == '.');
    let side = letters.get(..if letters.starts_with('R') { 2 } else { 1 }).unwrap_or_default();
    let references = rest.get(4..).unwrap_or_default();
    let (reference, id) = references.split_once("//").unwrap_or((references, ""));
    Record {
        line,
        date: booking_date(written_date.trim(), today),
        amount: signed(side, written_amount),
        written_date: written_date.into(),
        written_amount: written_amount.into(),
        written_type: side.into(),
        reference: if matches!(reference.trim(), "NONREF" | "EREF") { "" } else { reference }.into(),
        id: id.into(),
        ..Record::default()
    }
}

/// The booking day has no year, and may be across New Year from the value date, which may be 30 February.
fn booking_date(text: &str, today: NaiveDate) -> Option<NaiveDate> {
    match text.len() {
        6 => date(text, today),
        10 => {
            let value_month = date(&format!("{}01", text.get(..4)?), today)?;
            let month: u32 = digits(text, 6..8)?;
            let years_apart = (value_month.month() as i32 - month as i32) / 7;
            NaiveDate::from_ymd_opt(value_month.year() + years_apart, month, digits(text, 8..10)?)
        }
        _ => None,
    }
}

/// Field 86 is free text, German `?20` subfields or Dutch `/NAME/` codes.
fn describe(record: &mut Record, lines: &[&str]) {
    let joined = lines.concat();
    if joined.get(3..4) == Some("?") {
        // The bank cuts the payer's text into subfields of 27 characters, in the middle of a word if need be.
        let mut purpose = String::new();
        for subfield in joined.split('?').skip(1) {
            match (digits::<u8>(subfield, 0..2), subfield.get(2..)) {
                (Some(0), Some(text)) => append(&mut record.description, text),
                (Some(20..=29 | 60..=63), Some(text)) => purpose.push_str(text),
                (Some(32 | 33), Some(text)) => record.counterparty.push_str(text),
                _ => {}
            }
        }
        append(&mut record.description, &purpose);
    } else if joined.starts_with('/') {
        let coded = |code, part| joined.split_once(code).and_then(|(_, rest)| rest.split('/').nth(part));
        // `/CNTP/account/BIC/name/town/`
        record.counterparty = coded("/NAME/", 0).or(coded("/CNTP/", 2)).unwrap_or_default().into();
        append(&mut record.description, &joined);
    } else {
        for line in lines {
            record.description.extend([*line, if line.chars().count() == LINE_CHARS { "" } else { " " }]);
        }
    }
}
