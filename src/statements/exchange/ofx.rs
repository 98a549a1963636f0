//! OFX 1 (SGML, where a value's tag is never closed) and OFX 2 (XML).

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::{Balance, Collector, Record, Section, append, digits};
use crate::statements::{
    AccountKind, DecimalMark, Format, Options, Refusal, RowKind, Sign, Statement, amounts,
    markup::{self, Tag},
    table::labels::{self, Label},
    words::{self, Words},
};

const MONEY_OUT: Words = Words("debit|pos|atm|check|fee|srvchg|cash|directdebit|repeatpmt");
const MONEY_IN: Words = Words("credit|dep|directdep|div");

pub fn read(text: &str, options: &Options<'_>) -> Result<Statement, Refusal> {
    let mut reader = Reader {
        collector: Collector::new(options),
        section: None,
        record: None,
        open_tag: String::new(),
        aggregate: Aggregate::Other,
        signs: Signs::default(),
        has_balance_lines: false,
        is_closed: false,
    };
    markup::walk(text, |tag| reader.visit(tag))?;
    if !reader.is_closed || reader.section.is_some() {
        return Err(Refusal::truncated("its statement is never closed"));
    }
    if reader.signs.are_in_doubt() && options.settings.sign.is_none() {
        let message = "every debit, purchase and fee has a positive amount, which in OFX is money in; in the feed's config, \
                       set `sign: money_out_positive` if they are money out, or `sign: money_out_negative` if they are not";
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

/// How the amounts' signs agree with the types of their movements.
#[derive(Default)]
struct Signs {
    positive_out: usize,
    negative_out: usize,
    other_negative: usize,
}

impl Signs {
    /// One positive purchase among signed amounts is a refund.
    fn are_in_doubt(&self) -> bool {
        self.negative_out == 0 && self.positive_out > usize::from(self.other_negative > 0)
    }
}

struct Reader<'a> {
    collector: Collector<'a>,
    section: Option<Section>,
    record: Option<Record>,
    /// The tag whose value is the text before the next one.
    open_tag: String,
    aggregate: Aggregate,
    signs: Signs,
    has_balance_lines: bool,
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
            ("INVSTMTRS", false) if self.section.as_ref().is_some_and(|it| it.entries.is_empty()) => {
                self.section = None
            }
            ("STMTRS" | "CCSTMTRS" | "INVSTMTRS", opens) => {
                self.end_section()?;
                self.section = opens.then(Section::default);
            }
            ("STMTTRN" | "STMTTRNP", true) => {
                self.end_record()?;
                self.record = Some(Record { line: tag.line, is_pending: name == "STMTTRNP", ..Record::default() });
            }
            ("INVTRAN", true) => {
                self.end_record()?;
                let fault =
                    Refusal::new("UNSUPPORTED_ROW", "this is a trade in securities, and only cash movements are read");
                self.record = Some(Record { line: tag.line, fault: Some(fault), ..Record::default() });
            }
            ("STMTTRN" | "STMTTRNP" | "BANKTRANLIST" | "INVTRAN", false) => self.end_record()?,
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
            (Some(record), "CORRECTFITID", _) => record.corrects = value.into(),
            (Some(record), "CORRECTACTION", _) if value.eq_ignore_ascii_case("DELETE") => {
                record.skipped = Some("the bank deletes an earlier row with it");
            }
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
        let Some(mut record) = self.record.take() else { return Ok(()) };
        let balance_line = self.balance_line(&mut record);
        // The memo often repeats a name that was cut at 32 characters.
        if !words::clean(&record.description).contains(&*words::clean(&record.counterparty)) {
            let memo = std::mem::replace(&mut record.description, record.counterparty.clone());
            append(&mut record.description, &memo);
        }
        if record.skipped.is_none() {
            self.sign(&mut record);
        }
        let Some(section) = &mut self.section else { return Ok(()) };
        if balance_line == Some(Label::Opening) && section.entries.is_empty() {
            let (line, date, amount) = (record.line, record.date, record.amount);
            section.opening = amount.map(|_| Balance { line, date, amount, currency: String::new() });
        }
        // The balance has changed by rows that are not here.
        section.closes_later |= !record.corrects.is_empty();
        self.collector.add(section, &record)
    }

    /// Some banks list their balances among the movements, mostly with no id.
    fn balance_line(&mut self, record: &mut Record) -> Option<Label> {
        let text = if record.counterparty.is_empty() { &record.description } else { &record.counterparty };
        if let Some(kind) = self.collector.options.settings.kind_of_row(text) {
            record.skipped = record.skipped.or((kind == RowKind::Skip).then_some(labels::SKIPPED_AS_ASKED));
            return None;
        }
        let has_id = record.id.contains(|c| c != '0');
        let (label, _) = labels::of(text).filter(|(label, is_pure)| label.is_balance() && (*is_pure || !has_id))?;
        if has_id && labels::may_be_a_movement(text) && !self.has_balance_lines {
            record.fault = Some(labels::doubt(text, "may be a balance or a movement"));
            return None;
        }
        (record.skipped, self.has_balance_lines) = (Some("balance row"), true);
        Some(label)
    }

    fn sign(&mut self, record: &mut Record) {
        let Some(amount) = record.amount.as_mut().filter(|amount| !amount.is_zero()) else { return };
        let (options, kind) = (self.collector.options, record.written_type.to_ascii_lowercase());
        let is_card = options.kind == AccountKind::Card;
        let is_out = MONEY_OUT.has(&kind) || kind == "payment" && !is_card;
        let is_in = MONEY_IN.has(&kind) || !is_card && kind == "int" || is_card && kind == "payment";
        match (is_out, amount.is_sign_positive()) {
            (true, true) => self.signs.positive_out += 1,
            (true, false) => self.signs.negative_out += 1,
            (false, is_positive) => self.signs.other_negative += usize::from(!is_positive && !is_in),
        }
        if options.settings.sign == Some(Sign::MoneyOutPositive) {
            *amount = match () {
                _ if kind == "debit" => -amount.abs(),
                _ if is_in => amount.abs(),
                _ => -*amount,
            };
        }
    }

    fn end_section(&mut self) -> Result<(), Refusal> {
        self.end_record()?;
        let Some(mut section) = self.section.take() else { return Ok(()) };
        section.closing.take_if(|closing| closing.line == 0);
        let listed_until = section.listed.1;
        let last_day = section.entries.iter().filter_map(|entry| entry.posting_day()).max();
        let closes_the_list =
            |Balance { date, .. }: &Balance| *date >= last_day && listed_until.is_none_or(|end| *date <= Some(end));
        section.closes_later |= !section.closing.as_ref().is_some_and(closes_the_list);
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
