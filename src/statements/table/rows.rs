//! Reading each row of a table, once its conventions are known.

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::{
    body::{Body, Item, Part},
    calendar::Calendar,
    columns::Columns,
    instalments,
    labels::{self, Label},
    notation::Notation,
    signs::Signs,
};
use crate::statements::{
    AccountKind, Options, Refusal, Role, account, amounts, dates,
    grid::{Cell, Grid, GridRow},
    proof::{Figure, Kind, Stated},
    refusal::quote,
    statement::{Entry, Fate, Texts},
    words::{self, Words},
};

const VOID: Words = Words(
    "declined|failed|reverted|cancelled|canceled|rejected|rechazado|rechazada|anulado|anulada|fallido|fallida|recusado",
);

/// Everything that was decided about a table, except its decimal mark.
pub struct Plan<'a> {
    pub grid: &'a Grid,
    pub names: &'a [String],
    pub columns: &'a Columns,
    pub body: &'a Body,
    pub calendar: &'a Calendar,
    pub signs: &'a Signs,
    pub figures: &'a [(Label, Cell<'a>, u32)],
    pub options: &'a Options<'a>,
}

#[derive(Default)]
pub struct Rows {
    /// In the order of the file.
    pub entries: Vec<Entry>,
    pub texts: Texts,
    pub stated: Stated,
}

struct Reader<'a> {
    plan: &'a Plan<'a>,
    notation: Notation,
    rows: Rows,
    money_in: Vec<String>,
    numbers_instalments: bool,
    checks_currency: bool,
    /// No row may have cells beyond this.
    width: usize,
    carries_dates: bool,
    /// The last date read, with its text.
    last_date: Option<(&'a str, NaiveDate)>,
    /// The last date stands alone over its day's rows.
    is_under_day: bool,
    net: Decimal,
}

pub fn read(plan: &Plan<'_>, notation: Notation) -> Result<Rows, Refusal> {
    let name = |role| plan.columns.get(role).and_then(|column| plan.names.get(column)).map_or("", String::as_str);
    let mut reader = Reader {
        plan,
        notation,
        rows: Rows { entries: Vec::with_capacity(plan.body.items.len()), ..Rows::default() },
        money_in: plan.options.settings.money_in.iter().map(|phrase| words::fold(phrase)).collect(),
        numbers_instalments: !words::fold(name(Role::Instalment)).split(' ').any(|word| word.ends_with('s')),
        // Beside `Amount in EUR`, a currency column is that of the purchase.
        checks_currency: account::currency_in(name(Role::Amount)).is_none(),
        width: width(plan),
        carries_dates: plan.options.settings.dates_carry_down.unwrap_or_else(|| writes_each_date_once(plan)),
        last_date: None,
        is_under_day: false,
        net: Decimal::ZERO,
    };
    for (label, cell, line) in plan.figures {
        notation.read_figure(*cell).inspect(|amount| reader.state(*label, *amount, *line));
    }
    let mut first_fault = None;
    for run in plan.body.items.chunk_by(|_, next| next.part == Part::Continuation) {
        match reader.entry(run[0], &run[1..]) {
            Ok(entry) => reader.rows.entries.extend(entry),
            Err(fault) => {
                let fault = fault.at(plan.grid.row(run[0].row as usize).line);
                if !plan.options.partial {
                    return Err(fault.for_whole_file());
                }
                reader.rows.entries.push(Entry::unreadable(run[0].row, &fault, &mut reader.rows.texts));
                first_fault.get_or_insert(fault);
            }
        }
    }
    match first_fault {
        Some(fault) if !reader.rows.entries.iter().any(Entry::is_movement) => Err(fault),
        _ => Ok(reader.finish()),
    }
}

/// In text, a cell beyond the header is usually the second half of one that an unquoted delimiter split.
fn width(plan: &Plan<'_>) -> usize {
    let named = (0..=plan.names.len() + 8).rfind(|column| plan.columns.is_taken(*column)).map_or(0, |last| last + 1);
    let width = named.max(plan.names.len());
    let is_split_number = |row: GridRow<'_>| row.width() == width + 1 && row.cell(width).text.parse::<u8>().is_ok();
    let rows = || plan.body.movements(plan.grid).take(100);
    let has_unnamed_column =
        rows().filter(|row| row.width() > width && !is_split_number(*row)).count() * 2 > rows().count();
    if plan.grid.delimiter.is_none() || plan.names.is_empty() || has_unnamed_column { usize::MAX } else { width }
}

/// Whether blank dates are the bank's habit. One blank among repeated dates is a mistake.
fn writes_each_date_once(plan: &Plan<'_>) -> bool {
    let dates = || plan.body.movements(plan.grid).map(|row| plan.columns.date(row));
    let blanks = plan.body.items.iter().filter(|item| item.part == Part::Undated).count();
    let written = || dates().filter(|date| !date.is_blank()).map(|date| date.text);
    (blanks > 1 || blanks == 1 && plan.columns.has(Role::Balance))
        && written().zip(written().skip(1)).all(|(one, next)| one != next)
}

impl<'a> Reader<'a> {
    fn entry(&mut self, item: Item, continuations: &[Item]) -> Result<Option<Entry>, Refusal> {
        let row = self.plan.grid.row(item.row as usize);
        let columns = self.plan.columns;
        match item.part {
            Part::Continuation => Ok(None),
            Part::Day => {
                self.is_under_day = self.date(columns.date(row).text).is_ok();
                Ok(None)
            }
            Part::Outside => Ok(Some(self.skipped(item, "outside the table of movements"))),
            Part::InOtherTable => Err(Refusal::new(
                "SEVERAL_TABLES",
                "the row is in a second table, with other columns, which needs a file of its own",
            )),
            Part::Labelled(label) if !self.is_purchase_at_total(row, label) => {
                Ok(Some(self.labelled(item, row, label)))
            }
            _ => self.movement(item, row, continuations).map(Some),
        }
    }

    fn skipped(&mut self, item: Item, reason: &str) -> Entry {
        Entry::skipped(item.row, reason, &mut self.rows.texts)
    }

    fn date(&mut self, text: &'a str) -> Result<NaiveDate, Refusal> {
        let known = self.last_date.take().filter(|(last, _)| *last == text);
        let date = known.map_or_else(|| self.plan.calendar.read(text), |(_, date)| Ok(date))?;
        self.last_date = Some((text, date));
        Ok(date)
    }

    fn own_or_carried_date(&mut self, item: Item, cell: Cell<'a>) -> Result<Option<NaiveDate>, Refusal> {
        if item.part == Part::Dateless || cell.is_blank() && item.is_pending {
            return Ok(None);
        }
        if !cell.is_blank() {
            self.is_under_day = false;
            return self.date(cell.text).map(Some);
        }
        let carried = self.last_date.filter(|_| self.is_under_day || self.carries_dates);
        carried.map(|(_, date)| Some(date)).ok_or_else(|| {
            let mut fault = dates::unreadable("");
            fault.message.push_str(" (`dates_carry_down: true` in the feed's config gives it that of the row above)");
            fault
        })
    }

    fn movement(&mut self, item: Item, row: GridRow<'a>, continuations: &[Item]) -> Result<Entry, Refusal> {
        let Plan { columns, options, .. } = *self.plan;
        if row.width() > self.width {
            let extra = quote(row.cell(row.width() - 1).text);
            let message = format!("the row has more cells than the header, up to {extra}: a cell may lack its quotes");
            return Err(Refusal::new("EXTRA_CELLS", message));
        }
        let status = words::fold(columns.cell(row, Role::Status).text);
        if !status.is_empty() && VOID.has(&status) {
            return Ok(self.skipped(item, "declined or cancelled"));
        }
        let posting = columns.cell(row, Role::PostDate);
        let awaits_posting = !posting.is_blank() && !words::has_digit(posting.text) && says_pending(posting.text);
        let is_pending = item.is_pending || item.part == Part::Dateless || awaits_posting || says_pending(&status);
        let date = self.own_or_carried_date(Item { is_pending, ..item }, columns.date(row))?;
        let post_date = (!posting.is_blank() && !awaits_posting).then(|| self.plan.calendar.read(posting.text));
        let entry = Entry { row: item.row, date, post_date: post_date.transpose()?, ..Entry::default() };
        self.check_currency(row)?;

        let description = columns.description(row);
        if columns.money(row).next().is_none() {
            return self.without_amount(item, entry, row);
        }
        let Some(money) = self.plan.signs.read(row, columns, self.notation)? else {
            return Ok(self.skipped(item, "marked as not a movement"));
        };
        let balance = self.balance(row)?;
        if money.amount.is_zero() {
            // With one side unknown, a zero may stand beside an amount in a column that was not recognized.
            if columns.has(Role::Debit) != columns.has(Role::Credit) && balance.is_none() {
                let message = "the row's amount is zero, and only one of `columns.debit` and `columns.credit` is known";
                return Err(Refusal::new("UNREADABLE_AMOUNT", message));
            }
            let skipped = self.skipped(item, "zero amount");
            return Ok(Entry { fate: skipped.fate, description: skipped.description, balance, ..entry });
        }
        let is_money_in = !self.money_in.is_empty() && {
            let folded = words::fold(description.text);
            self.money_in.iter().any(|phrase| words::begins_with(&folded, phrase))
        };
        let amount = if is_money_in { money.amount.abs() } else { money.amount };
        let unmarked = options.settings.pending_suffix.as_deref().and_then(|mark| description.text.strip_suffix(mark));
        let instalment = self.instalment(row, description.text, amount)?;
        self.net += amount;
        self.rows.stated.reversals += money.reversed;

        let texts = &mut self.rows.texts;
        let description = if unmarked.is_some() || !continuations.is_empty() {
            let more = continuations.iter().map(|more| columns.description(self.plan.grid.row(more.row as usize)).text);
            let lines: Vec<_> = std::iter::once(unmarked.unwrap_or(description.text)).chain(more).take(32).collect();
            texts.add(&words::clean(&lines.join(" ")))
        } else {
            texts.of(description)
        };
        let is_pending = is_pending || unmarked.is_some();
        Ok(Entry {
            fate: if is_pending { Fate::Pending } else { Fate::Posted },
            amount,
            balance: balance.filter(|_| !is_pending),
            description,
            counterparty: texts.of(columns.cell(row, Role::Counterparty)),
            reference: texts.of(columns.cell(row, Role::Reference)),
            source_id: texts.of(columns.cell(row, Role::SourceId)),
            instalment: instalment.unwrap_or_default(),
            ..entry
        })
    }

    fn check_currency(&self, row: GridRow<'_>) -> Result<(), Refusal> {
        let (named, own) = (self.plan.columns.cell(row, Role::Currency).text, self.plan.options.currency);
        let found =
            (self.checks_currency && !named.is_empty() && named != own.code()).then(|| account::currency_in(named));
        found
            .flatten()
            .filter(|found| *found != own)
            .map_or(Ok(()), |found| Err(account::other_currency(found.code(), own)))
    }

    /// A row with no amount is a remark only if it has no text or leaves the balance as it was.
    fn without_amount(&mut self, item: Item, entry: Entry, row: GridRow<'_>) -> Result<Entry, Refusal> {
        let balance = self.balance(row)?;
        let is_unchanged = balance == self.rows.entries.last().and_then(|above| above.balance);
        if balance.is_none() || !is_unchanged && !self.plan.columns.description(row).text.is_empty() {
            return Err(Refusal::new("UNREADABLE_AMOUNT", "the row has no amount"));
        }
        Ok(Entry { date: entry.date, post_date: entry.post_date, balance, ..self.skipped(item, "balance row") })
    }

    fn balance(&self, row: GridRow<'_>) -> Result<Option<Decimal>, Refusal> {
        let cell = self.plan.columns.cell(row, Role::Balance);
        match (!cell.is_blank()).then(|| self.notation.read(cell)) {
            Some(Ok(written)) => Ok(Some(written.signed())),
            Some(Err(fault)) if !self.plan.options.ignore_balances => {
                let message = format!("in the balance column, which --ignore-balances passes over, {}", fault.message);
                Err(Refusal { message, ..fault })
            }
            _ => Ok(None),
        }
    }

    fn instalment(&self, row: GridRow<'_>, description: &str, amount: Decimal) -> Result<Option<(u16, u16)>, Refusal> {
        let cell = |role| self.plan.columns.cell(row, role);
        let counter = cell(Role::Instalment).text;
        if counter.len() > 7 && dates::parse(counter).is_some_and(|date| date.year != dates::Year::Missing) {
            let message = format!("the instalment {} has been turned into a date by a spreadsheet", quote(counter));
            return Err(Refusal::new("UNREADABLE_INSTALMENT", message));
        }
        let from_remaining = || {
            let left = amounts::glance(cell(Role::InstalmentsLeft))?.value.try_into().ok()?;
            let whole = self.notation.read(cell(Role::Amount)).ok().map(|whole| whole.value);
            instalments::from_remaining(left, whole, amount)
        };
        let counted = instalments::in_cell(counter, self.numbers_instalments).or_else(from_remaining);
        Ok(counted.or_else(|| instalments::in_description(description)))
    }

    /// `TOTAL` is also a chain of filling stations. With a date, it is a total only if it is the sum so far.
    fn is_purchase_at_total(&self, row: GridRow<'_>, label: Label) -> bool {
        let columns = self.plan.columns;
        matches!(label, Label::Total { .. })
            && dates::parse_in_date_column(columns.date(row).text).is_some()
            && words::fold(columns.description(row).text) == "total"
            && matches!(self.plan.signs.read(row, columns, self.notation), Ok(Some(money))
                if money.amount.abs() != self.net.abs() || self.rows.entries.len() < 2)
    }

    fn labelled(&mut self, item: Item, row: GridRow<'a>, label: Label) -> Entry {
        let (columns, notation) = (self.plan.columns, self.notation);
        let figure = |role| notation.read_figure(columns.cell(row, role));
        let [single, debit, credit] = [Role::Amount, Role::Debit, Role::Credit].map(figure);
        let single = single.filter(|_| !columns.has(Role::InstalmentAmount));
        if !label.is_balance() {
            let stated = match label {
                Label::Total { is_whole } => {
                    [(label, single), (Label::Debits { is_whole }, debit), (Label::Credits { is_whole }, credit)]
                }
                _ => [
                    (label, single.or(debit.filter(|debit| !debit.is_zero())).or(credit)),
                    (label, None),
                    (label, None),
                ],
            };
            // A lone figure under the debits or credits may be the net of both.
            let is_lone = matches!(label, Label::Total { .. }) && debit.is_some() != credit.is_some();
            for (label, amount) in stated {
                amount.inspect(|amount| {
                    self.state(if is_lone { Label::Total { is_whole: false } } else { label }, *amount, row.line)
                });
            }
            return self.skipped(item, "total row");
        }
        let is_card = self.plan.options.kind == AccountKind::Card;
        let is_flagged = columns.has(Role::Direction) && !columns.cell(row, Role::Direction).is_blank();
        let sided =
            (single.is_none() || is_flagged).then(|| self.plan.signs.read(row, columns, notation).ok()).flatten();
        let sided = sided.flatten().filter(|_| single.or(debit).or(credit).is_some());
        let amount =
            figure(Role::Balance).or(sided.map(|money| if is_card { -money.amount } else { money.amount })).or(single);
        let date = self.date(columns.date(row).text).ok();
        let entry = self.skipped(item, "balance row");
        if label == Label::Interim && date.is_some() {
            return Entry { date, balance: amount, ..entry };
        }
        amount.inspect(|amount| self.state(label, *amount, row.line));
        entry
    }

    fn state(&mut self, label: Label, amount: Decimal, line: u32) {
        // A card's totals each cover some kinds of row, and its balance may include instalments yet to be billed.
        let is_account = self.plan.options.kind == AccountKind::Account;
        let (kind, is_binding) = match label {
            Label::Opening => (Kind::Opening, true),
            Label::Closing => (Kind::Closing, true),
            Label::Current => (Kind::Closing, false),
            Label::Debits { is_whole } => (Kind::MoneyOut, is_whole && is_account),
            Label::Credits { is_whole } => (Kind::MoneyIn, is_whole && is_account),
            Label::Total { is_whole } => (Kind::Net, is_whole && is_account),
            Label::Interim | Label::OtherBalance => return,
        };
        self.rows.stated.figures.push(Figure { kind, amount, line, is_binding });
    }

    fn finish(mut self) -> Rows {
        let figures = &mut self.rows.stated.figures;
        // Beside an opening balance, and for want of a closing one, the current balance is the period's.
        let has = |kind| figures.iter().any(|figure| figure.kind == kind && figure.is_binding);
        if has(Kind::Opening) && !has(Kind::Closing) && !self.plan.columns.has(Role::Balance) {
            figures
                .iter_mut()
                .filter(|figure| figure.kind == Kind::Closing)
                .for_each(|figure| figure.is_binding = true);
        }
        self.rows
    }
}

fn says_pending(text: &str) -> bool {
    !text.is_empty() && labels::PENDING.has(&words::fold(text))
}
