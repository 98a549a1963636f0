//! Reading each row of a table, once its conventions are known.

mod figures;

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::{
    body::{Body, Item, Part},
    calendar::Calendar,
    columns::Columns,
    instalments,
    labels::{self, Label},
    notation::Notation,
    signs::{Money, Signs},
    statuses,
};
use crate::statements::{
    Options, Refusal, Role, RowKind, Status, account, amounts, dates,
    grid::{Cell, Grid, GridRow},
    proof::Stated,
    refusal::quote,
    statement::{Entry, Fate, Texts},
    words,
};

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
    /// Fees are written with a minus, and those without it are refunds.
    has_negative_fees: bool,
    /// Only rows of their own state the balance.
    has_balances_apart: bool,
    net: Decimal,
    /// How many balances the file states outside a balance column.
    labelled_balances: usize,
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
        has_negative_fees: has_negative_fees(plan),
        has_balances_apart: plan.columns.has(Role::Balance)
            && plan.body.movements(plan.grid).all(|row| {
                plan.columns.cell(row, Role::Balance).is_blank() || plan.columns.money(row).all(amounts::is_nothing)
            }),
        net: Decimal::ZERO,
        labelled_balances: figures::count_balances(plan),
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
    let is_split_number = |row: GridRow<'_>| {
        let goes_on = |column: usize| row.cell(column + 1).text.starts_with(|c: char| c.is_ascii_digit());
        plan.grid.delimiter == Some(b',') && plan.columns.money_columns().any(goes_on)
    };
    let rows = || plan.body.movements(plan.grid).take(100);
    let has_unnamed_column =
        rows().filter(|row| row.width() > width && !is_split_number(*row)).count() * 2 > rows().count();
    if plan.grid.delimiter.is_none() || plan.names.is_empty() || has_unnamed_column { usize::MAX } else { width }
}

fn has_negative_fees(plan: &Plan<'_>) -> bool {
    let rows = plan.body.movements(plan.grid).take_while(|_| plan.columns.has(Role::Fee));
    let fees = rows.filter_map(|row| amounts::glance(plan.columns.cell(row, Role::Fee)));
    fees.map(|fee| fee.value.cmp(&Decimal::ZERO) as i64).sum::<i64>() < 0
}

/// Whether blank dates are the bank's habit. A lone blank, or a few among repeated dates, is a mistake.
fn writes_each_date_once(plan: &Plan<'_>) -> bool {
    let undated = plan.body.items.iter().filter(|item| item.part == Part::Undated);
    let cells = undated.map(|item| plan.columns.date(plan.grid.row(item.row as usize))).filter(|date| date.is_blank());
    // A dash is put there on purpose.
    let blanks: usize = cells.map(|date| if date.text.is_empty() { 1 } else { 2 }).sum();
    let dates = || plan.body.movements(plan.grid).map(|row| plan.columns.date(row)).filter(|date| !date.is_blank());
    blanks > 1 && dates().zip(dates().skip(1)).filter(|(one, next)| one.text == next.text).count() <= 2 * blanks
}

impl<'a> Reader<'a> {
    fn entry(&mut self, item: Item, continuations: &[Item]) -> Result<Option<Entry>, Refusal> {
        let row = self.plan.grid.row(item.row as usize);
        let columns = self.plan.columns;
        let kind = || self.plan.options.settings.kind_of_row(columns.description(row).text);
        match item.part {
            Part::Continuation => Ok(None),
            _ if !self.plan.options.settings.rows.is_empty() && kind() == Some(RowKind::Skip) => {
                Ok(Some(self.skipped(item, labels::SKIPPED_AS_ASKED)))
            }
            Part::Day => {
                self.is_under_day = self.date(columns.date(row).text).is_ok();
                Ok(None)
            }
            Part::Outside => Ok(Some(self.skipped(item, "outside the table of movements"))),
            Part::InOtherTable => Err(Refusal::new(
                "SEVERAL_TABLES",
                "the row is in a second table, with other columns, which needs a file of its own",
            )),
            Part::Labelled(label) if !self.is_movement_despite(label, row)? => {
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
        let status = statuses::meaning(columns.cell(row, Role::Status).text, options.settings);
        if status == Some(Status::Skip) {
            return Ok(self.skipped(item, "declined or cancelled"));
        }
        let posting = columns.cell(row, Role::PostDate);
        let awaits_posting = !posting.is_blank() && !words::has_digit(posting.text) && says_pending(posting.text);
        let is_pending =
            item.is_pending || item.part == Part::Dateless || awaits_posting || status == Some(Status::Pending);
        let date = self.own_or_carried_date(Item { is_pending, ..item }, columns.date(row))?;
        let post_date = (!posting.is_blank() && !awaits_posting).then(|| self.plan.calendar.read(posting.text));
        let entry = Entry { row: item.row, date, post_date: post_date.transpose()?, ..Entry::default() };
        self.check_currency(row)?;

        let description = columns.description(row);
        let fee = self.fee(row)?;
        let money = match columns.money(row).next() {
            None if fee.is_zero() => return self.without_amount(item, entry, row),
            None => Some(Money::default()),
            Some(_) => self.plan.signs.read(row, columns, self.notation)?,
        };
        let Some(mut money) = money else { return Ok(self.skipped(item, "marked as not a movement")) };
        money.amount -= fee;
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
            balance,
            description,
            counterparty: texts.of(columns.cell(row, Role::Counterparty)),
            reference: texts.of_identifier(columns.cell(row, Role::Reference)),
            source_id: texts.of_identifier(columns.cell(row, Role::SourceId)),
            instalment: instalment.unwrap_or_default(),
            ..entry
        })
    }

    fn fee(&self, row: GridRow<'_>) -> Result<Decimal, Refusal> {
        let cell = self.plan.columns.cell(row, Role::Fee);
        let fee = if cell.is_blank() { Decimal::ZERO } else { self.notation.read(cell)?.value };
        Ok(if self.has_negative_fees { -fee } else { fee })
    }

    fn check_currency(&self, row: GridRow<'_>) -> Result<(), Refusal> {
        let (named, own) = (self.plan.columns.cell(row, Role::Currency).text, self.plan.options.currency);
        let is_in_question = self.checks_currency && !named.is_empty() && named != own.code();
        let Some(found) = is_in_question.then(|| account::other_in_cell(named, own)).flatten() else { return Ok(()) };
        let mut refusal = account::other_currency(&found, own);
        refusal.message += &format!(
            " (if that is only the currency of the purchase, set `columns.currency: 0` in the feed's config, and \
             `columns.amount` to the column that is in {own})"
        );
        Err(refusal)
    }

    /// A row with no amount is a remark only if it has no text, leaves the balance as it was, or is how the file states it.
    fn without_amount(&mut self, item: Item, entry: Entry, row: GridRow<'_>) -> Result<Entry, Refusal> {
        let (balance, description) = (self.balance(row)?, self.plan.columns.description(row).text);
        let is_unchanged = balance == self.rows.entries.last().and_then(|above| above.balance);
        let is_named = labels::of(description).is_some_and(|(label, _)| label.is_balance());
        if balance.is_none() || !(is_unchanged || description.is_empty() || is_named || self.has_balances_apart) {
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
}

fn says_pending(text: &str) -> bool {
    !text.is_empty() && labels::PENDING.has(&words::fold(text))
}
