//! OFX 1 (SGML, where a value's tag is never closed) and OFX 2 (XML).

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::{Balance, Collector, Record, Section, append, digits};
use crate::statements::{
    DecimalMark, Format, Options, Refusal, Sign, Statement, amounts,
    markup::{self, Tag},
    statement::Fate,
    words,
};

pub fn read(text: &str, options: &Options<'_>) -> Result<Statement, Refusal> {
    let mut reader = Reader {
        collector: Collector::new(options),
        section: None,
        record: None,
        open_tag: String::new(),
        aggregate: Aggregate::Other,
        debit_signs: (0, 0),
        is_closed: false,
    };
    markup::walk(text, |tag| reader.visit(tag))?;
    if !reader.is_closed || reader.section.is_some() {
        return Err(Refusal::truncated("its statement is never closed"));
    }
    if matches!(reader.debit_signs, (2.., 0)) && options.settings.sign.is_none() {
        let message = "every DEBIT has a positive amount, which in OFX is money in; set `sign: money_out_positive` in \
                       the feed's config if they are money out, or `sign: money_out_negative` if they are not";
        return Err(Refusal::new("AMBIGUOUS_SIGN", message));
    }
    reader.collector.finish(Format::Ofx)
}

#[derive(Clone, Copy, PartialEq)]
enum Aggregate {
    LedgerBalance,
    /// The amount is in this currency, whereas under `ORIGCURRENCY` it has been converted.
    Currency,
    Other,
}

struct Reader<'a> {
    collector: Collector<'a>,
    section: Option<Section>,
    record: Option<Record>,
    /// The tag whose value is the text before the next one.
    open_tag: String,
    aggregate: Aggregate,
    /// How many `DEBIT` movements are positive, and how many negative.
    debit_signs: (usize, usize),
    is_closed: bool,
}

impl Reader<'_> {
    fn visit(&mut self, tag: &Tag<'_>) -> Result<(), Refusal> {
        if !tag.text_before.is_empty() {
            self.take_value(tag.text_before, tag.line);
        }
        let mut name = std::mem::take(&mut self.open_tag);
        name.replace_range(.., tag.name);
        name.make_ascii_uppercase();
        match (name.as_str(), tag.opens()) {
            ("STMTRS" | "CCSTMTRS", opens) => {
                self.end_section()?;
                self.section = opens.then(Section::default);
            }
            ("STMTTRN" | "STMTTRNP", true) => {
                self.end_record()?;
                let fate = if name == "STMTTRN" { Fate::Posted } else { Fate::Pending };
                self.record = Some(Record { line: tag.line, fate, ..Record::default() });
            }
            ("STMTTRN" | "STMTTRNP" | "BANKTRANLIST", false) => self.end_record()?,
            ("LEDGERBAL", true) => self.aggregate = Aggregate::LedgerBalance,
            ("CURRENCY", true) => self.aggregate = Aggregate::Currency,
            ("LEDGERBAL" | "CURRENCY" | "AVAILBAL" | "ORIGCURRENCY", _) => self.aggregate = Aggregate::Other,
            ("OFX", opens) => self.is_closed = !opens,
            _ => {}
        }
        if tag.opens() {
            self.open_tag = name;
        }
        Ok(())
    }

    fn take_value(&mut self, value: &str, line: u32) {
        if self.open_tag == "DTSERVER" {
            self.collector.issued = date(value);
        }
        let Some(section) = &mut self.section else { return };
        match (&mut self.record, self.open_tag.as_str(), self.aggregate) {
            (Some(record), "DTPOSTED" | "DTTRAN", _) => {
                (record.written_date, record.date) = (value.into(), date(value))
            }
            (Some(record), "TRNAMT", _) => (record.written_amount, record.amount) = (value.into(), amount(value)),
            (Some(record), "TRNTYPE", _) => record.written_type = value.into(),
            (Some(record), "FITID", _) => record.id = value.into(),
            (Some(record), "NAME", _) => record.counterparty = value.into(),
            (Some(record), "MEMO", _) => record.description = value.into(),
            (Some(record), "CHECKNUM" | "REFNUM", _) if record.reference.trim_matches('0').is_empty() => {
                record.reference = value.into();
            }
            (Some(record), "CURSYM", Aggregate::Currency) => record.currency = value.into(),
            (None, "CURDEF", _) => section.currency = value.into(),
            (None, "ACCTID", _) => section.account = value.into(),
            (None, "DTSTART", _) => section.listed.0 = date(value),
            (None, "DTEND", _) => section.listed.1 = date(value),
            (None, "BALAMT", Aggregate::LedgerBalance) => {
                let closing = section.closing.get_or_insert_default();
                (closing.line, closing.amount) = (line, amount(value));
            }
            (None, "DTASOF", Aggregate::LedgerBalance) => section.closing.get_or_insert_default().date = date(value),
            _ => {}
        }
    }

    fn end_record(&mut self) -> Result<(), Refusal> {
        let (Some(mut record), Some(section)) = (self.record.take(), &mut self.section) else { return Ok(()) };
        // The memo often repeats a name that was cut at 32 characters.
        if !words::clean(&record.description).contains(&*words::clean(&record.counterparty)) {
            let memo = std::mem::replace(&mut record.description, record.counterparty.clone());
            append(&mut record.description, &memo);
        }
        if let Some(amount) = &mut record.amount {
            let is_type = |name| record.written_type.eq_ignore_ascii_case(name);
            if is_type("DEBIT") && !amount.is_zero() {
                *if amount.is_sign_positive() { &mut self.debit_signs.0 } else { &mut self.debit_signs.1 } += 1;
            }
            if self.collector.options.settings.sign == Some(Sign::MoneyOutPositive) {
                *amount = match (is_type("CREDIT"), is_type("DEBIT")) {
                    (true, _) => amount.abs(),
                    (_, true) => -amount.abs(),
                    _ => -*amount,
                };
            }
        }
        self.collector.add(section, &record)
    }

    fn end_section(&mut self) -> Result<(), Refusal> {
        self.end_record()?;
        let Some(mut section) = self.section.take() else { return Ok(()) };
        section.closing.take_if(|closing| closing.line == 0);
        let listed_until = section.listed.1;
        let last_day = section.entries.iter().filter_map(|entry| entry.posting_day()).max();
        let closes_the_list =
            |Balance { date, .. }: &Balance| *date >= last_day && listed_until.is_none_or(|end| *date <= Some(end));
        section.closes_later = !section.closing.as_ref().is_some_and(closes_the_list);
        self.collector.close(section)
    }
}

/// The day as written: converting its time to another zone would move it.
fn date(text: &str) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(digits(text, 0..4)?, digits(text, 4..6)?, digits(text, 6..8)?)
}

/// OFX allows either decimal mark, so the last one written is it.
fn amount(text: &str) -> Option<Decimal> {
    let mark = if text.rfind(',') > text.rfind('.') { DecimalMark::Comma } else { DecimalMark::Dot };
    amounts::parse(text, mark).map(|written| written.value)
}
