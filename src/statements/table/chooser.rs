//! Giving the columns their roles: by declaration, then by name, then by what their cells hold.

mod figures;

use super::{
    columns::{Columns, MONEY},
    survey::{Content, Survey},
    vocabulary,
};
use crate::statements::{
    Column, DateOrder, Options, Refusal, Role, account, dates,
    grid::GridRow,
    refusal::{quote, quote_all},
    words,
};

#[derive(Default)]
pub struct Choice {
    pub columns: Columns,
    pub others: Vec<Columns>,
    pub doubt: Option<Refusal>,
}

/// The lowest is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_unfit: bool,
    /// Its name has the feed's currency (0), none (1) or another (2).
    currency: u8,
    of_name: usize,
    is_unused: bool,
}

struct Chooser<'a> {
    names: &'a [String],
    survey: &'a Survey<'a>,
    contents: &'a [Content],
    suggested: Vec<Option<(Role, usize)>>,
    options: &'a Options<'a>,
    columns: Columns,
}

/// `names` is empty for a file with no header.
pub fn choose(names: &[String], survey: &Survey<'_>, options: &Options<'_>) -> Result<Choice, Refusal> {
    let contents = &survey.contents;
    let suggest = |(column, found)| match found {
        // `Cargo/Abono` may head the signed amounts themselves.
        Some((Role::Direction, _)) if holds_signed_amounts(survey, column) => Some((Role::Amount, 3)),
        Some((Role::Amount, _)) if !survey.is_used(column) && !vocabulary::is_plain_amount(&names[column]) => {
            Some((Role::Amount, vocabulary::NOT_ITS_OWN))
        }
        found => found,
    };
    let suggested = vocabulary::roles_of(names, options.kind).into_iter().enumerate().map(suggest).collect();
    let mut chooser = Chooser { names, survey, contents, suggested, options, columns: Columns::default() };
    chooser.take_declared()?;
    chooser.take_named();
    chooser.take_by_content();
    let mut choice = chooser.account_for_figures();
    chooser.columns = choice.columns.clone();
    if chooser.is_of_other_parties() {
        choice.others.iter_mut().chain([&mut choice.columns]).for_each(|reading| reading.set(Role::Account, None));
    }
    // The codes may be those of the purchases, if the amounts add up in spite of them.
    if let Some(column) = chooser.unnamed_currencies() {
        choice.others.extend((survey.distinct(column).len() > 1).then(|| choice.columns.clone()));
        choice.columns.set(Role::Currency, Some(column));
    }
    match (choice.columns.has(Role::Date), choice.columns.money_columns().count()) {
        (true, 1..) => Ok(choice),
        (false, _) => Err(unknown_columns("the dates", names)),
        (_, 0) => Err(unknown_columns(WHICH_AMOUNTS, names)),
    }
}

const WHICH_AMOUNTS: &str = "the amounts, or which way they go";

fn unknown_columns(lacking: &str, names: &[String]) -> Refusal {
    let among = if names.is_empty() { "there is no header".into() } else { format!("the header is {}", listed(names)) };
    let message = format!(
        "nothing says which column holds {lacking} ({among}); declare `columns` in the feed's config with this file's \
         numbers, such as `columns: {{ date: 1, description: 2, debit: 3, credit: 4 }}`, and `fee` if a column has fees \
         that the amounts leave out"
    );
    Refusal::new("UNKNOWN_COLUMNS", message)
}

/// And not flags such as 1 and 2.
fn holds_signed_amounts(survey: &Survey<'_>, column: usize) -> bool {
    let content = survey.contents[column];
    content.mostly(content.amounts) && survey.distinct(column).iter().any(|text| text.trim_start_matches('-').len() > 1)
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

    fn take_named(&mut self) {
        for role in Role::ALL.into_iter().filter(|role| *role != Role::Fee) {
            if !self.is_open(role) {
                continue;
            }
            let mut found = self.ranked(role).into_iter().map(|(_, column)| column);
            self.columns.set(role, found.next().map(|column| self.with_its_cells(role, column)));
            if role == Role::Description {
                self.columns.other_descriptions = found.collect();
            }
        }
        self.drop_rivals();
    }

    /// The columns whose names suggest the role, the best first.
    fn ranked(&self, role: Role) -> Vec<(Rank, usize)> {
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
            let is_unused = MONEY.contains(&role) && !self.survey.is_used(self.with_its_cells(role, column));
            (!(is_unfit && is_wordy && is_optional))
                .then_some((Rank { is_unfit, currency, of_name: rank, is_unused }, column))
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
        if self.is_open(Role::Date) {
            let dated = self.unnamed(|content| content.dates * 2 > self.survey.rows.len());
            // Of two unnamed dates, a movement is made before it is posted.
            let earliest = dated.iter().copied().min_by_key(|column| self.times_later(*column, &dated));
            self.columns.set(Role::Date, earliest);
        }
        if self.is_open(Role::Description) {
            let wordy = self.unnamed(|content| content.letters > 3 * content.filled && content.dates == 0);
            let wordiest = wordy.into_iter().max_by_key(|column| self.contents[*column].letters);
            self.columns.set(Role::Description, self.columns.get(Role::Counterparty).or(wordiest));
        }
    }

    fn suggestion(&self, column: usize) -> Option<(Role, usize)> {
        self.suggested.get(column).copied().flatten()
    }

    fn name(&self, column: usize) -> &str {
        self.names.get(column).map_or("", String::as_str)
    }

    /// The columns that have no role, and no name that suggests one.
    fn unnamed(&self, fits: impl Fn(Content) -> bool) -> Vec<usize> {
        let is_free = |column: &usize| self.suggestion(*column).is_none() && !self.columns.is_taken(*column);
        (0..self.contents.len()).filter(is_free).filter(|column| fits(self.contents[*column])).collect()
    }

    /// Whether the column of accounts is not the holder's: one balance runs through them all, or it follows the
    /// description and hardly repeats.
    fn is_of_other_parties(&self) -> bool {
        let is_inferred = !self.options.settings.columns.contains_key(&Role::Account);
        let Some(column) = self.columns.get(Role::Account).filter(|_| is_inferred) else { return false };
        let accounts = self.survey.distinct(column).len();
        let steps = self.columns.get(Role::Balance).map(|balance| self.survey.steps_explained(&self.columns, balance));
        let follows_description = self.columns.get(Role::Description).is_some_and(|description| description < column);
        accounts > 1 && steps.is_some_and(|(explained, steps)| explained == steps && steps > 0)
            || follows_description && accounts > 2 && 3 * accounts > 2 * self.survey.rows.len()
    }

    /// A column of currency codes that are not all the feed's, unless another column or the amounts' name says that they are.
    fn unnamed_currencies(&self) -> Option<usize> {
        let own = self.options.currency;
        let is_code = |text: &&str| text.len() <= 4 && text.bytes().all(|byte| byte.is_ascii_uppercase());
        let of_codes = |column: &usize| {
            let codes = self.survey.distinct(*column);
            let known = codes.iter().filter(|code| account::currency_in(code).is_some()).count();
            codes.iter().all(is_code) && known > 0 && (2 * known > codes.len() || codes.contains(own.code()))
        };
        let mut columns = self.unnamed(|content| content.filled == self.survey.rows.len());
        columns.retain(|column| of_codes(column) && !vocabulary::names_another_figure(self.name(*column)));
        let is_all_own = |column: &usize| self.survey.distinct(*column).iter().all(|code| code.parse() == Ok(own));
        columns.first().copied().filter(|_| self.is_open(Role::Currency) && !columns.iter().any(is_all_own))
    }

    /// In how many rows this column's date is after that of another.
    fn times_later(&self, column: usize, others: &[usize]) -> usize {
        let day = |row: &GridRow<'_>, column: usize| {
            let order = self.options.settings.date_order.unwrap_or(DateOrder::DayFirst);
            dates::parse_in_date_column(row.cell(column).text)?.resolve(order, self.options.today, 2000)
        };
        let is_later = |row: &&GridRow<'_>| others.iter().take(4).any(|other| day(row, *other) < day(row, column));
        self.survey.rows.iter().filter(is_later).count()
    }
}
