//! Which column plays which role: by declaration, then by name, then by what its cells hold.

use std::collections::BTreeMap;

use super::vocabulary;
use crate::statements::{
    Column, DateOrder, DecimalMark, Options, Refusal, Role, account, amounts, dates,
    grid::{Cell, GridRow},
    refusal::{quote, quote_all},
    words,
};

const MONEY: [Role; 4] = [Role::Amount, Role::Debit, Role::Credit, Role::InstalmentAmount];

#[derive(Clone, Debug, Default)]
pub struct Columns {
    by_role: [Option<usize>; Role::COUNT],
    /// Where to look, in order, when a row's description is blank.
    other_descriptions: Vec<usize>,
}

impl Columns {
    pub fn get(&self, role: Role) -> Option<usize> {
        self.by_role[role as usize]
    }

    pub fn has(&self, role: Role) -> bool {
        self.get(role).is_some()
    }

    pub fn set(&mut self, role: Role, column: Option<usize>) {
        self.by_role[role as usize] = column;
    }

    pub fn is_taken(&self, column: usize) -> bool {
        self.by_role.contains(&Some(column))
    }

    pub fn cell<'a>(&self, row: GridRow<'a>, role: Role) -> Cell<'a> {
        self.get(role).map(|column| row.cell(column)).unwrap_or_default()
    }

    /// The transaction date, or the posting date where that is blank.
    pub fn date<'a>(&self, row: GridRow<'a>) -> Cell<'a> {
        let date = self.cell(row, Role::Date);
        if date.is_blank() && self.has(Role::PostDate) { self.cell(row, Role::PostDate) } else { date }
    }

    pub fn description<'a>(&self, row: GridRow<'a>) -> Cell<'a> {
        let others = self.other_descriptions.iter().copied().chain(self.get(Role::Counterparty));
        let columns = self.get(Role::Description).into_iter().chain(others);
        columns.map(|column| row.cell(column)).find(|cell| !cell.text.is_empty()).unwrap_or_default()
    }

    /// The row's amount cells that are not blank.
    pub fn money<'a>(&self, row: GridRow<'a>) -> impl Iterator<Item = Cell<'a>> {
        MONEY.iter().filter_map(move |role| Some(row.cell(self.get(*role)?))).filter(|cell| !cell.is_blank())
    }

    pub fn money_columns(&self) -> impl Iterator<Item = usize> {
        MONEY.iter().filter_map(|role| self.get(*role))
    }

    pub fn named(&self, header: &[String]) -> BTreeMap<Role, String> {
        Role::ALL.into_iter().filter_map(|role| Some((role, header.get(self.get(role)?)?.clone()))).collect()
    }
}

/// What the first rows hold in one column.
#[derive(Clone, Copy, Default)]
struct Content {
    filled: usize,
    dates: usize,
    amounts: usize,
    negatives: usize,
    letters: usize,
}

impl Content {
    fn of(sample: &[GridRow<'_>], column: usize) -> Self {
        let mut content = Self::default();
        for cell in sample.iter().map(|row| row.cell(column)).filter(|cell| !cell.is_blank()) {
            let amount = amounts::glance(cell);
            content.filled += 1;
            content.dates += usize::from(dates::is_date(cell.text));
            content.amounts += usize::from(amount.is_some());
            content.negatives += usize::from(amount.is_some_and(|amount| amount.signed().is_sign_negative()));
            content.letters += cell.text.chars().filter(|c| c.is_alphabetic()).count();
        }
        content
    }

    fn mostly(self, count: usize) -> bool {
        count * 2 > self.filled
    }
}

struct Chooser<'a> {
    names: &'a [String],
    sample: &'a [GridRow<'a>],
    contents: Vec<Content>,
    suggested: Vec<Option<(Role, usize)>>,
    options: &'a Options<'a>,
    columns: Columns,
}

/// `names` is empty for a file with no header. `sample` is the first rows that have a date.
pub fn choose(names: &[String], sample: &[GridRow<'_>], options: &Options<'_>) -> Result<Columns, Refusal> {
    let width = sample.iter().map(|row| row.width()).max().unwrap_or(0).max(names.len());
    let contents: Vec<_> = (0..width).map(|column| Content::of(sample, column)).collect();
    let suggest = |(name, content): (&String, &Content)| match vocabulary::role_of(name, options.kind)? {
        // `Cargo/Abono` may head the signed amounts themselves.
        (Role::Direction, _) if content.mostly(content.amounts) => Some((Role::Amount, 3)),
        found => Some(found),
    };
    let suggested = names.iter().zip(&contents).map(suggest).collect();
    let mut chooser = Chooser { names, sample, contents, suggested, options, columns: Columns::default() };
    chooser.take_declared()?;
    chooser.take_named()?;
    chooser.take_by_content();
    let columns = chooser.columns;
    let lacking = match (columns.has(Role::Date), columns.money_columns().count()) {
        (true, 1..) => return Ok(columns),
        (false, _) => "the dates",
        (_, 0) => "the amounts, or which way they go",
    };
    let among = if names.is_empty() { "there is no header".into() } else { format!("the header is {}", listed(names)) };
    let message = format!(
        "nothing says which column holds {lacking} ({among}); declare `columns` in the feed's config, such as \
         `columns: {{ date: 1, description: 2, debit: 3, credit: 4 }}`"
    );
    Err(Refusal::new("UNKNOWN_COLUMNS", message))
}

fn listed(names: &[String]) -> String {
    quote_all(names.iter().map(String::as_str).filter(|name| !name.is_empty()))
}

impl Chooser<'_> {
    fn take_declared(&mut self) -> Result<(), Refusal> {
        for (role, column) in &self.options.settings.columns {
            let column = match column {
                Column::Number(number) => usize::from(*number).checked_sub(1),
                Column::Name(wanted) => {
                    let folded = words::fold(wanted);
                    let exact = self.names.iter().position(|name| name == wanted);
                    let found = exact.or_else(|| self.names.iter().position(|name| words::fold(name) == folded));
                    Some(found.ok_or_else(|| {
                        let message = format!(
                            "`columns.{role}` in the feed's config is {}, but the file's columns are {}",
                            quote(wanted),
                            listed(self.names)
                        );
                        Refusal::new("UNKNOWN_COLUMNS", message)
                    })?)
                }
            };
            self.columns.set(*role, column);
        }
        Ok(())
    }

    /// Whether the role is left to inference. Declared amounts are never mixed with inferred ones.
    fn is_open(&self, role: Role) -> bool {
        let declared = &self.options.settings.columns;
        let is_mapped = |role: &Role| declared.get(role).is_some_and(|column| *column != Column::Number(0));
        let is_other_side = matches!(role, Role::Debit | Role::Credit) && !is_mapped(&Role::Amount);
        let has_rival = MONEY.contains(&role) && MONEY[..3].iter().any(is_mapped) && !is_other_side;
        !declared.contains_key(&role) && !has_rival && !self.columns.has(role)
    }

    fn take_named(&mut self) -> Result<(), Refusal> {
        for role in Role::ALL {
            if !self.is_open(role) {
                continue;
            }
            let ranked = self.ranked(role);
            if let [(rank, one), (next_rank, other), ..] = ranked[..]
                && MONEY.contains(&role)
                && rank == next_rank
                && self.sample.iter().any(|row| row.cell(one).text != row.cell(other).text)
            {
                let (one, other) = (quote(&self.names[one]), quote(&self.names[other]));
                let message =
                    format!("both {one} and {other} may be the {role}; set `columns.{role}` in the feed's config");
                return Err(Refusal::new("UNKNOWN_COLUMNS", message));
            }
            let mut found = ranked.into_iter().map(|(_, column)| column);
            self.columns.set(role, found.next().map(|column| self.with_its_cells(role, column)));
            if role == Role::Description {
                self.columns.other_descriptions = found.collect();
            }
        }
        self.drop_rivals();
        Ok(())
    }

    /// The columns whose names suggest the role, the best first.
    fn ranked(&self, role: Role) -> Vec<((bool, u8, usize), usize)> {
        let is_figure = MONEY.contains(&role) || role == Role::Balance;
        let rank = |(column, suggested): (usize, &Option<(Role, usize)>)| {
            let (_, rank) = suggested.filter(|(found, _)| *found == role && !self.columns.is_taken(column))?;
            let content = self.contents[self.with_its_cells(role, column)];
            let is_unfit = match role {
                Role::Date | Role::PostDate => content.dates == 0,
                _ => is_figure && content.filled > 0 && !content.mostly(content.amounts),
            };
            let currency = match account::currency_in(&self.names[column]).filter(|_| is_figure) {
                Some(named) => 2 * u8::from(named != self.options.currency),
                None => 1,
            };
            // A wordy column is not the balance or a posting date, whatever its name. Required ones fail row by row.
            let is_wordy = content.letters > 0 && content.amounts == 0;
            let is_optional = matches!(role, Role::Balance | Role::PostDate | Role::InstalmentAmount);
            (!(is_unfit && is_wordy && is_optional)).then_some(((is_unfit, currency, rank), column))
        };
        let mut ranked: Vec<_> = self.suggested.iter().enumerate().filter_map(rank).collect();
        ranked.sort_unstable();
        ranked
    }

    /// A name in a merged cell may stand to the left of its values.
    fn with_its_cells(&self, role: Role, column: usize) -> usize {
        let holds = |column: &usize| match role {
            Role::Amount | Role::Debit | Role::Credit | Role::Balance => self.contents[*column].amounts > 0,
            Role::Description => self.contents[*column].letters > 0,
            _ => true,
        };
        let is_unnamed = |column: &usize| self.names.get(*column).is_none_or(String::is_empty);
        std::iter::once(column)
            .chain((column + 1..self.contents.len()).take_while(is_unnamed))
            .find(holds)
            .unwrap_or(column)
    }

    fn drop_rivals(&mut self) {
        let declared = &self.options.settings.columns;
        let is_side = |role| {
            let content = self.columns.get(role).map(|column| self.contents.get(column).copied().unwrap_or_default());
            content.is_some_and(|content| content.filled == 0 || content.amounts > 0)
        };
        let losers: &[Role] = if is_side(Role::Debit) && is_side(Role::Credit) {
            &[Role::Amount, Role::InstalmentAmount, Role::Direction]
        } else if self.columns.has(Role::Amount) {
            &[Role::Debit, Role::Credit]
        } else {
            &[]
        };
        losers.iter().filter(|role| !declared.contains_key(role)).for_each(|role| self.columns.set(*role, None));
        for (role, stand_in) in [(Role::Date, Role::PostDate), (Role::Amount, Role::InstalmentAmount)] {
            let is_missing = self.columns.get(role).is_none_or(|column| {
                role == Role::Date
                    && self.suggested.get(column).is_some_and(|found| *found == Some((role, vocabulary::VALUE_DATE)))
            });
            if is_missing && self.columns.has(stand_in) {
                self.columns.set(role, self.columns.get(stand_in));
                self.columns.set(stand_in, None);
            }
        }
    }

    fn take_by_content(&mut self) {
        let is_unknown = |column: &usize| self.suggested.get(*column).is_none_or(Option::is_none);
        let unknown: Vec<_> = (0..self.contents.len()).filter(is_unknown).collect();
        let free = |columns: &Columns, fits: &dyn Fn(Content) -> bool| -> Vec<usize> {
            unknown
                .iter()
                .copied()
                .filter(|column| !columns.is_taken(*column) && fits(self.contents[*column]))
                .collect()
        };
        if self.is_open(Role::Date) {
            let dated = free(&self.columns, &|content| content.dates * 2 > self.sample.len());
            // Of two unnamed dates, a movement is made before it is posted.
            let earliest = dated.iter().copied().min_by_key(|column| self.times_later(*column, &dated));
            self.columns.set(Role::Date, earliest);
        }
        if self.is_open(Role::Amount) && self.columns.money_columns().next().is_none() {
            let numeric = free(&self.columns, &|content| content.amounts * 2 > self.sample.len());
            let pairs =
                numeric.iter().take(16).flat_map(|one| numeric.iter().take(16).map(move |other| (*one, *other)));
            let running = pairs.filter(|_| self.is_open(Role::Balance)).find(|(one, other)| self.runs(*one, *other));
            // With no name to go by, only a minus sign shows that a column is signed.
            let signed: Vec<_> = numeric.iter().filter(|column| self.contents[**column].negatives > 0).collect();
            if let Some((amount, balance)) = running {
                self.columns.set(Role::Amount, Some(amount));
                self.columns.set(Role::Balance, Some(balance));
            } else if let [only] = signed[..] {
                self.columns.set(Role::Amount, Some(*only));
            }
        }
        if self.is_open(Role::Description) {
            let wordy = free(&self.columns, &|content| content.letters > 3 * content.filled && content.dates == 0);
            let wordiest = wordy.into_iter().max_by_key(|column| self.contents[*column].letters);
            self.columns.set(Role::Description, self.columns.get(Role::Counterparty).or(wordiest));
        }
    }

    /// In how many rows this column's date is after that of another.
    fn times_later(&self, column: usize, others: &[usize]) -> usize {
        let day = |row: &GridRow<'_>, column: usize| {
            let order = self.options.settings.date_order.unwrap_or(DateOrder::DayFirst);
            dates::parse_in_date_column(row.cell(column).text)?.resolve(order, self.options.today, 2000)
        };
        let is_later = |row: &&GridRow<'_>| others.iter().take(4).any(|other| day(row, *other) < day(row, column));
        self.sample.iter().filter(is_later).count()
    }

    /// Whether one column changes by the other from row to row, downwards or upwards.
    fn runs(&self, amount: usize, balance: usize) -> bool {
        let holds = |mark, (earlier, later): (&GridRow<'_>, &GridRow<'_>)| {
            let value = |row: &GridRow<'_>, column| amounts::read(row.cell(column), mark).map(|found| found.value);
            let change = value(later, balance).zip(value(earlier, balance)).and_then(|(to, from)| to.checked_sub(from));
            change
                .is_some_and(|change| !change.is_zero() && Some(change.abs()) == value(later, amount).map(|v| v.abs()))
        };
        let steps = || self.sample.iter().zip(self.sample.iter().skip(1)).take(3);
        let follows = |mark| steps().all(|step| holds(mark, step)) || steps().all(|(a, b)| holds(mark, (b, a)));
        amount != balance && self.sample.len() > 2 && (follows(DecimalMark::Dot) || follows(DecimalMark::Comma))
    }
}
