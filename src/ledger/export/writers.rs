//! The journal as hledger, Beancount and spreadsheets read it. Pure. No text of a user's can end its own field.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io::Write,
};

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::FromRow;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use uuid::Uuid;

use super::Format;
use crate::ledger::accounts::{Account, Class};

/// A line, with what its entry says.
#[derive(FromRow)]
pub struct Posting {
    /// 0 for the balances brought forward.
    pub number: i64,
    pub date: NaiveDate,
    pub description: String,
    pub counterparty: Option<String>,
    pub account_id: Uuid,
    pub amount: Decimal,
    pub currency: String,
}

pub struct Writer {
    format: Format,
    names: HashMap<Uuid, String>,
    entry: Option<i64>,
    pub output: Vec<u8>,
}

impl Writer {
    pub fn start(format: Format, accounts: &[Account], currencies: &BTreeSet<&str>) -> Result<Self> {
        let (mut output, mut names, mut taken) = (Vec::new(), HashMap::new(), HashSet::new());
        match format {
            Format::Csv => writeln!(output, "\u{feff}entry,date,description,counterparty,account,amount,currency")?,
            Format::Hledger => {
                writeln!(output, "decimal-mark .")?;
                currencies.iter().try_for_each(|currency| writeln!(output, "commodity {currency}"))?;
            }
            Format::Beancount => {}
        }
        for Account { id, name, class, .. } in accounts {
            let root = match class {
                Class::Asset => ("Assets", 'A'),
                Class::Liability => ("Liabilities", 'L'),
                Class::Equity => ("Equity", 'E'),
                Class::Income => ("Income", 'R'),
                Class::Expense => ("Expenses", 'X'),
            };
            let mut written = name.clone();
            match format {
                Format::Csv => {}
                Format::Hledger => writeln!(output, "account {name}  ; type: {}", root.1)?,
                Format::Beancount => {
                    let plain = beancount_name(root.0, name);
                    let numbered = (2..).map(|number| format!("{plain}-{number}"));
                    written = std::iter::once(plain.clone())
                        .chain(numbered)
                        .find(|one| taken.insert(one.clone()))
                        .unwrap_or_default();
                    writeln!(output, "1900-01-01 open {written}\n  name: {}", quoted(name))?;
                }
            }
            names.insert(*id, written);
        }
        Ok(Self { format, names, entry: None, output })
    }

    pub fn add(
        &mut self,
        Posting { number, date, description, counterparty, account_id, amount, currency }: &Posting,
    ) -> Result<()> {
        let (output, account) = (&mut self.output, self.names.get(account_id).map_or("", String::as_str));
        let (begins, party) =
            (self.entry.replace(*number) != Some(*number), counterparty.as_deref().unwrap_or_default());
        match self.format {
            Format::Csv => {
                return Ok(writeln!(
                    output,
                    "{number},{date},{},{},{account},{amount},{currency}",
                    cell(description),
                    cell(party)
                )?);
            }
            // After a status and a code, nothing but `;` and `|` means anything to hledger.
            Format::Hledger if begins => {
                let texts = counterparty
                    .iter()
                    .chain([description])
                    .map(|text| one_line(text).replace(';', ",").replace('|', "/"));
                writeln!(output, "\n{date} * ({number}) {}", texts.collect::<Vec<_>>().join(" | "))?;
            }
            Format::Beancount if begins => {
                writeln!(output, "\n{date} * {} {}\n  entry: {number}", quoted(party), quoted(description))?
            }
            _ => {}
        }
        Ok(writeln!(output, "  {account}  {amount} {currency}")?)
    }
}

fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(text).replace('\\', "\\\\").replace('"', "\\\""))
}

/// The apostrophe keeps a spreadsheet from taking it for a formula.
fn cell(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}

/// Each part begins with a capital or a digit, and has only ASCII letters, digits and dashes.
fn beancount_name(root: &str, name: &str) -> String {
    let part = |part: &str| {
        let mut plain: String = part
            .nfd()
            .filter(|&c| !is_combining_mark(c))
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        if plain.is_empty() || plain.starts_with('-') {
            plain.insert(0, 'X');
        }
        plain[..1].make_ascii_uppercase();
        plain
    };
    let below = name.split_once(':').map_or("General", |(_, below)| below);
    format!("{root}:{}", below.split(':').map(part).collect::<Vec<_>>().join(":"))
}
