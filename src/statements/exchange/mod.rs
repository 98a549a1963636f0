//! What OFX, CAMT and MT940 share: named fields, and one or more statements of one or more accounts.

pub mod camt;
pub mod mt940;
pub mod ofx;

use std::collections::HashMap;

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::{
    Conventions, Correction, Format, Layout, Options, Period, Refusal, StatedBalance, Statement, account, amounts,
    dates,
    grid::Grid,
    period,
    proof::{self, Proof},
    statement::{Entry, Fate, Texts},
    words,
};

const MAX_SECTIONS: usize = 100_000;
const HEADER: [&str; 7] = ["date", "amount", "type", "description", "counterparty", "reference", "id"];

/// One movement: its fields as the file wrote them, and what the format's reader made of the date and amount.
#[derive(Default)]
struct Record {
    line: u32,
    written_date: String,
    written_amount: String,
    written_type: String,
    description: String,
    counterparty: String,
    reference: String,
    id: String,
    date: Option<NaiveDate>,
    amount: Option<Decimal>,
    currency: String,
    is_pending: bool,
    /// Why it is not a movement.
    skipped: Option<&'static str>,
    fault: Option<Refusal>,
    /// The id of an earlier record that it replaces or deletes.
    corrects: String,
}

#[derive(Clone, Default)]
struct Balance {
    line: u32,
    date: Option<NaiveDate>,
    amount: Option<Decimal>,
    currency: String,
}

/// One statement of one account.
#[derive(Default)]
struct Section {
    account: String,
    currency: String,
    opening: Option<Balance>,
    closing: Option<Balance>,
    /// The closing balance was taken after the listed period, so other movements may lie between.
    closes_later: bool,
    /// The first and last day that it says it lists.
    listed: (Option<NaiveDate>, Option<NaiveDate>),
    entries: Vec<Entry>,
    /// It counts only if this section's account is the one read.
    first_fault: Option<Refusal>,
}

impl Section {
    /// The days that it says it lists, or else those of its two balances.
    fn period(&self) -> Option<Period> {
        let of_balances = || self.opening.as_ref()?.date.zip(self.closing.as_ref()?.date);
        let (start, end) = self.listed.0.zip(self.listed.1).or_else(of_balances)?;
        Some(Period { start, end })
    }
}

/// Sections make one period if no day lies between them, or if their balances join.
fn joined_period(sections: &[Section], is_proven: bool) -> Option<Period> {
    let (first, rest) = sections.split_first()?;
    rest.iter().try_fold(first.period()?, |whole, section| {
        let next = section.period().filter(|next| is_proven || next.start.pred_opt() <= Some(whole.end))?;
        Some(Period { start: whole.start.min(next.start), end: whole.end.max(next.end) })
    })
}

struct Collector<'a> {
    options: &'a Options<'a>,
    /// The day on which the bank made the file.
    issued: Option<NaiveDate>,
    grid: Grid,
    texts: Texts,
    sections: Vec<Section>,
    /// [`Record::corrects`], by the grid's row.
    corrections: HashMap<u32, String>,
}

impl<'a> Collector<'a> {
    fn new(options: &'a Options<'a>) -> Self {
        Self {
            options,
            issued: None,
            grid: Grid::default(),
            texts: Texts::default(),
            sections: Vec::new(),
            corrections: HashMap::new(),
        }
    }

    fn add(&mut self, section: &mut Section, record: &Record) -> Result<(), Refusal> {
        let row = self.grid.len() as u32;
        // A blank row would not be kept.
        let amount = if record.written_amount.trim().is_empty() { "-" } else { &record.written_amount };
        let Record { written_date, written_type, description, counterparty, reference, id, .. } = record;
        let cells: [&str; HEADER.len()] =
            [written_date, amount, written_type, description, counterparty, reference, id];
        self.grid.push_row(record.line, cells)?;
        if section.currency.is_empty() {
            section.currency.clone_from(&record.currency);
        }
        let entry = self.entry(row, record).unwrap_or_else(|fault| {
            let entry = Entry::unreadable(row, &fault, &mut self.texts);
            section.first_fault.get_or_insert(fault.at(record.line));
            entry
        });
        if !record.corrects.is_empty() && matches!(entry.fate, Fate::Posted | Fate::Skipped) {
            self.corrections.insert(row, words::clean(&record.corrects).into_owned());
        }
        section.entries.push(entry);
        Ok(())
    }

    fn close(&mut self, section: Section) -> Result<(), Refusal> {
        if self.sections.len() == MAX_SECTIONS {
            return Err(Refusal::too_large(format!("the file holds more than {MAX_SECTIONS} statements")));
        }
        self.sections.push(section);
        Ok(())
    }

    fn entry(&mut self, row: u32, record: &Record) -> Result<Entry, Refusal> {
        if let Some(reason) = record.skipped {
            return Ok(Entry::skipped(row, reason, &mut self.texts));
        }
        record.fault.clone().map_or(Ok(()), Err)?;
        let fate = if record.is_pending { Fate::Pending } else { Fate::Posted };
        if self.is_foreign(&record.currency) {
            return Err(account::other_currency(&shown(&record.currency), self.options.currency));
        }
        let amount = record.amount.ok_or_else(|| amounts::unreadable(&record.written_amount))?;
        let amount = amounts::exact(amount, self.options.currency)?;
        let date = match (record.written_date.as_str(), fate) {
            ("", Fate::Pending) => None,
            ("", _) => return Err(dates::unreadable("")),
            (written, _) => Some(dates::checked(record.date, written, self.options.today)?),
        };
        if amount.is_zero() {
            return Ok(Entry::skipped(row, "zero amount", &mut self.texts));
        }
        let cells = self.grid.row(row as usize);
        let [description, counterparty, reference, source_id] = [3, 4, 5, 6].map(|at| self.texts.of(cells.cell(at)));
        let post_date = date.filter(|_| fate == Fate::Posted);
        Ok(Entry {
            row,
            fate,
            date,
            post_date,
            amount,
            description,
            counterparty,
            reference,
            source_id,
            ..Entry::default()
        })
    }

    fn is_foreign(&self, code: &str) -> bool {
        !code.is_empty() && code != self.options.currency.code() && code.parse() != Ok(self.options.currency)
    }

    /// The sections of the feed's account and currency, oldest first, and that account's number.
    fn own_sections(&mut self) -> Result<(Vec<Section>, Option<String>), Refusal> {
        let mut sections = std::mem::take(&mut self.sections);
        let stated = sections.iter().map(|section| section.account.as_str()).filter(|number| !number.is_empty());
        let number = account::choose(stated, self.options)?.map(str::to_owned);
        sections.retain(|section| section.account.is_empty() || Some(&section.account) == number.as_ref());
        let Some(first_currency) = sections.first().map(|section| shown(&section.currency)) else {
            return Err(Refusal::new("NO_TABLE", "the file holds no statement of a bank, card or cash account"));
        };
        // One number may hold several currencies, each of them an account of its own.
        sections.retain(|section| !self.is_foreign(&section.currency));
        if sections.is_empty() {
            return Err(account::file_in_other_currency(&first_currency, self.options.currency));
        }
        let date = |balance: &Option<Balance>| balance.as_ref().and_then(|balance| balance.date);
        sections.sort_by_key(|section| (date(&section.closing), date(&section.opening)));
        Ok((sections, number.map(|number| words::clean(&number).into_owned())))
    }

    fn amount_of(&self, balance: &Balance) -> Result<Decimal, Refusal> {
        let currency = self.options.currency;
        let fault = |what: String| {
            let message = format!("{what}, so the rows cannot be checked; use --ignore-balances to import them anyway");
            Refusal::new("BALANCE_MISMATCH", message).at(balance.line)
        };
        if self.is_foreign(&balance.currency) {
            return Err(fault(format!("the balance is in {}, not {currency}", shown(&balance.currency))));
        }
        let exact = balance.amount.and_then(|amount| currency.exact(amount).ok());
        exact.ok_or_else(|| fault(format!("the balance is not an amount in {currency}")))
    }

    /// Follows the balance through every section. Returns the proof and the last balance stated.
    fn prove(&self, sections: &[Section]) -> Result<(Proof, Option<StatedBalance>), Refusal> {
        let mut proof = Proof { is_complete: true, ..Proof::default() };
        let (mut balance, mut net, mut last) = (None, Decimal::ZERO, None);
        for section in sections {
            for (name, stated, entries) in
                [("opening", &section.opening, &[][..]), ("closing", &section.closing, &section.entries)]
            {
                let sum: Decimal = entries.iter().filter(|e| e.fate == Fate::Posted).map(|entry| entry.amount).sum();
                let is_readable = entries.iter().all(|entry| entry.fate != Fate::Unreadable);
                net += sum;
                balance = balance.filter(|_| is_readable).map(|balance| balance + sum);
                proof.is_complete &= is_readable;
                let Some(stated) = stated else { continue };
                let amount = self.amount_of(stated)?;
                let date = stated.date.filter(|date| dates::checked(Some(*date), "", self.options.today).is_ok());
                last = date.filter(|_| name == "closing").map(|date| StatedBalance { date, amount });
                if section.closes_later {
                    continue;
                }
                match balance.replace(amount) {
                    Some(expected) if expected == amount => proof.balances_checked += 1,
                    Some(expected) => {
                        let what = format!("the {name} balance is {amount}, but what precedes it gives {expected}");
                        return Err(proof::mismatch(stated.line, &what));
                    }
                    None if proof.is_complete => proof.opening = Some(amount - net),
                    None => {}
                }
            }
        }
        Ok((proof, last))
    }

    fn finish(mut self, format: Format) -> Result<Statement, Refusal> {
        let (mut sections, account_number) = self.own_sections()?;
        let has_movements = sections.iter().flat_map(|section| &section.entries).any(Entry::is_movement);
        if let Some(fault) = sections.iter_mut().find_map(|section| section.first_fault.take()) {
            match (self.options.partial, has_movements) {
                (true, true) => {}
                (false, true) => return Err(fault.for_whole_file()),
                (_, false) => return Err(fault),
            }
        }
        let (proof, closing) = if self.options.ignore_balances { Default::default() } else { self.prove(&sections)? };
        sections.iter_mut().for_each(|section| proof::order_by_dates(&mut section.entries));
        let period = joined_period(&sections, proof.is_proven());
        let mut entries: Vec<_> = sections.into_iter().flat_map(|section| section.entries).collect();
        entries.sort_by_key(|entry| entry.posting_day().unwrap_or(NaiveDate::MAX));
        let (mut opening, mut balances) = proof::conclude(&mut entries, proof);
        let last_day = entries.iter().filter_map(Entry::posting_day).max();
        if let Some(closing) = closing.filter(|closing| Some(closing.date) >= last_day) {
            balances.pop_if(|balance| balance.date == closing.date);
            balances.push(closing);
            opening = opening.or(proof.opening.map(|amount| StatedBalance { amount, ..closing }));
        }
        let period = period.filter(|period| period.fits(&entries));
        let correction =
            |(row, entry): (usize, &Entry)| Some(Correction { row, replaced: self.corrections.remove(&entry.row)? });
        Ok(Statement {
            corrections: entries.iter().enumerate().filter_map(correction).collect(),
            layout: Layout::of(format),
            header: HEADER.map(str::to_owned).into(),
            proven: proof.is_proven(),
            conventions: Conventions::default(),
            account_number,
            period: period.and_then(|period| period.elapsed(&entries, self.issued, self.options.today)),
            opening,
            closing: period::closing(&entries, None, &balances),
            balances,
            grid: self.grid,
            texts: self.texts,
            entries,
        })
    }
}

/// A currency code from the file, made safe for a message.
fn shown(code: &str) -> String {
    code.chars().filter(char::is_ascii_alphanumeric).take(8).collect()
}

/// The digits in this range of a field.
fn digits<T: std::str::FromStr>(text: &str, range: std::ops::Range<usize>) -> Option<T> {
    text.get(range).filter(|part| part.bytes().all(|byte| byte.is_ascii_digit()))?.parse().ok()
}

fn append(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push(' ');
    }
    text.push_str(more);
}
