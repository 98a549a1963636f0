//! ISO 20022 CAMT.053 statements, and the 052 reports and 054 notices that share their entries.

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::{Balance, Collector, Record, Section, append, digits};
use crate::statements::{
    DecimalMark, Format, Options, Refusal, Statement, amounts,
    markup::{self, Tag},
};

const MAX_PATH_BYTES: usize = 1024;

pub fn read(text: &str, options: &Options<'_>) -> Result<Statement, Refusal> {
    let mut reader = Reader {
        collector: Collector::new(options),
        path: String::new(),
        section_path_len: None,
        section: Section::default(),
        owner: String::new(),
        between_pages: Vec::new(),
        item: Item::default(),
    };
    markup::walk(text, |tag| if tag.opens() { reader.open(tag) } else { reader.close(tag) })?;
    if !reader.path.is_empty() {
        return Err(Refusal::truncated("its document is never closed"));
    }
    reader.collector.finish(Format::Camt)
}

/// An entry or a balance. Both have an amount, a side and a date.
#[derive(Default)]
struct Item {
    record: Record,
    balance_type: String,
    value_date: String,
    debtor: Party,
    creditor: Party,
    is_return: bool,
    /// What the bank adds to the whole entry, and to its first transaction.
    entry_text: String,
    transaction_text: String,
    /// A batch is one movement, and no single party or reference speaks for it.
    transactions: usize,
    batch_size: usize,
}

#[derive(Default)]
struct Party {
    name: String,
    account: String,
}

struct Reader<'a> {
    collector: Collector<'a>,
    /// The open elements, as `/Document/BkToCstmrStmt/Stmt`.
    path: String,
    section_path_len: Option<usize>,
    section: Section,
    /// The name of the account's holder.
    owner: String,
    between_pages: Vec<Balance>,
    item: Item,
}

impl Reader<'_> {
    fn open(&mut self, tag: &Tag<'_>) -> Result<(), Refusal> {
        self.path.extend(["/", tag.name]);
        if self.path.len() > MAX_PATH_BYTES {
            return Err(Refusal::corrupt("XML", "its elements nest too deeply").at(tag.line));
        }
        match self.section_path_len.map(|len| &self.path[len..]) {
            None if matches!(tag.name, "Stmt" | "Rpt" | "Ntfctn") => self.section_path_len = Some(self.path.len()),
            Some("/Ntry" | "/Bal") => {
                self.item = Item { record: Record { line: tag.line, ..Record::default() }, ..Item::default() };
            }
            Some("/Ntry/Amt" | "/Bal/Amt") => self.item.record.currency = tag.attribute("Ccy").unwrap_or_default(),
            Some("/Ntry/NtryDtls/TxDtls/RtrInf") => self.item.is_return = true,
            Some("/Ntry/NtryDtls/TxDtls") => self.item.transactions += 1,
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, tag: &Tag<'_>) -> Result<(), Refusal> {
        let parent = self.path.strip_suffix(tag.name).and_then(|path| path.strip_suffix('/'));
        let parent_len = parent.ok_or_else(|| Refusal::corrupt("XML", "its tags do not match").at(tag.line))?.len();
        match self.section_path_len.map(|len| self.path.get(len..).unwrap_or_default()) {
            Some("") => {
                self.end_section()?;
                self.section_path_len = None;
            }
            Some("/Acct/Id/IBAN" | "/Acct/Id/Othr/Id") => self.section.account = tag.text_before.into(),
            Some("/Acct/Ownr/Nm") => self.owner = tag.text_before.into(),
            Some("/Acct/Ccy") => self.section.currency = tag.text_before.into(),
            Some("/FrToDt/FrDtTm") => self.section.listed.0 = date(tag.text_before),
            Some("/FrToDt/ToDtTm") => self.section.listed.1 = date(tag.text_before),
            Some("/CreDtTm") | None if tag.name == "CreDtTm" => {
                self.collector.issued = self.collector.issued.max(date(tag.text_before));
            }
            Some("/Bal") => self.end_balance(),
            Some("/Ntry") => self.end_entry()?,
            Some(path) => {
                if let Some(field) = path.strip_prefix("/Ntry/").or(path.strip_prefix("/Bal/")) {
                    self.item.take_value(field, tag.text_before);
                }
            }
            None => {}
        }
        self.path.truncate(parent_len);
        Ok(())
    }

    /// A day of several pages has an interim balance at the end of each but the last, and at the start of the next.
    fn end_section(&mut self) -> Result<(), Refusal> {
        let (mut section, mut interim) = (std::mem::take(&mut self.section), std::mem::take(&mut self.between_pages));
        if interim.len() == 2 - usize::from(section.opening.is_some()) - usize::from(section.closing.is_some()) {
            section.closing = section.closing.or_else(|| interim.pop());
            section.opening = section.opening.or_else(|| interim.pop());
        }
        self.collector.close(section)
    }

    fn end_balance(&mut self) {
        let record = &self.item.record;
        let (line, currency) = (record.line, record.currency.clone());
        let balance = Some(Balance { line, date: date(&record.written_date), amount: amount(record), currency });
        match self.item.balance_type.as_str() {
            "OPBD" => self.section.opening = balance,
            "PRCD" if self.section.opening.is_none() => self.section.opening = balance,
            "CLBD" => self.section.closing = balance,
            // In a report it is the balance of some moment, which the entries need not reach.
            "ITBD" if self.path.ends_with("/Stmt/Bal") => self.between_pages.extend(balance),
            _ => {}
        }
    }

    fn end_entry(&mut self) -> Result<(), Refusal> {
        let item = std::mem::take(&mut self.item);
        let (counterparty, payments) = (self.other_party(&item).name.clone(), item.transactions.max(item.batch_size));
        let Item { mut record, value_date, entry_text, mut transaction_text, .. } = item;
        if record.written_date.is_empty() {
            record.written_date = value_date;
        }
        (record.date, record.amount) = (date(&record.written_date), amount(&record));
        if payments > 1 {
            record.reference.clear();
            record.description =
                if entry_text.is_empty() { format!("Batch of {payments} payments") } else { entry_text };
        } else {
            append(&mut transaction_text, &entry_text);
            if record.description.is_empty() {
                record.description = if transaction_text.is_empty() { counterparty.clone() } else { transaction_text };
            }
            record.counterparty = counterparty;
        }
        self.collector.add(&mut self.section, &record)
    }

    /// A return names the parties of the payment that it undoes, though some banks swap them.
    fn other_party<'i>(&self, item: &'i Item) -> &'i Party {
        let is_debtor = (item.record.written_type == "CRDT") != item.is_return;
        let (usual, other) = if is_debtor { (&item.debtor, &item.creditor) } else { (&item.creditor, &item.debtor) };
        let is = |stated: &str, own: &str| !stated.is_empty() && stated == own;
        let is_holder = is(&usual.account, &self.section.account) || is(&usual.name, &self.owner);
        if item.is_return && (is_holder || usual.name.is_empty()) { other } else { usual }
    }
}

impl Item {
    fn take_value(&mut self, field: &str, value: &str) {
        let record = &mut self.record;
        let target = match field.strip_prefix("NtryDtls/TxDtls/") {
            None => match field {
                "Amt" => &mut record.written_amount,
                "CdtDbtInd" => &mut record.written_type,
                "BookgDt/Dt" | "BookgDt/DtTm" | "Dt/Dt" | "Dt/DtTm" => &mut record.written_date,
                "ValDt/Dt" | "ValDt/DtTm" => &mut self.value_date,
                "AcctSvcrRef" => &mut record.id,
                "AddtlNtryInf" => &mut self.entry_text,
                "RvslInd" => return self.is_return |= matches!(value, "true" | "1"),
                "NtryDtls/Btch/NbOfTxs" => return self.batch_size = value.parse().unwrap_or_default(),
                "Tp/CdOrPrtry/Cd" => &mut self.balance_type,
                "Sts" | "Sts/Cd" => {
                    match value {
                        "PDNG" | "FUTR" => record.is_pending = true,
                        "INFO" => record.skipped = Some("for information only, not booked"),
                        _ => {}
                    }
                    return;
                }
                _ => return,
            },
            Some(_) if self.transactions > 1 => return,
            Some("RmtInf/Ustrd") => &mut record.description,
            Some("AddtlTxInf") => &mut self.transaction_text,
            Some("RltdPties/Dbtr/Nm" | "RltdPties/Dbtr/Pty/Nm") => &mut self.debtor.name,
            Some("RltdPties/DbtrAcct/Id/IBAN" | "RltdPties/DbtrAcct/Id/Othr/Id") => &mut self.debtor.account,
            Some("RltdPties/Cdtr/Nm" | "RltdPties/Cdtr/Pty/Nm") => &mut self.creditor.name,
            Some("RltdPties/CdtrAcct/Id/IBAN" | "RltdPties/CdtrAcct/Id/Othr/Id") => &mut self.creditor.account,
            Some("Refs/EndToEndId" | "RmtInf/Strd/CdtrRefInf/Ref")
                if value != "NOTPROVIDED" && record.reference.is_empty() =>
            {
                &mut record.reference
            }
            Some(_) => return,
        };
        append(target, value);
    }
}

fn date(text: &str) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(digits(text, 0..4)?, digits(text, 5..7)?, digits(text, 8..10)?)
}

/// The side is the real one on a reversal too.
fn amount(record: &Record) -> Option<Decimal> {
    let is_plain = record.written_amount.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let amount = amounts::parse(&record.written_amount, DecimalMark::Dot).filter(|_| is_plain)?.value;
    match record.written_type.as_str() {
        "CRDT" => Some(amount),
        "DBIT" => Some(-amount),
        _ => None,
    }
}
