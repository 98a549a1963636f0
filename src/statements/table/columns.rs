//! Which column plays which role, in one reading of a table.

use std::collections::BTreeMap;

use super::labels::Label;
use crate::statements::{
    Role, amounts,
    grid::{Cell, GridRow},
};

pub const MONEY: [Role; 4] = [Role::Amount, Role::Debit, Role::Credit, Role::InstalmentAmount];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns {
    by_role: [Option<usize>; Role::COUNT],
    /// Where to look, in order, when a row's description is blank.
    pub other_descriptions: Vec<usize>,
    /// Further columns of debits or credits, such as `Cheques` beside `Otros cargos`.
    pub more_sides: Vec<(Role, usize)>,
    /// Columns that repeat a figure of the whole statement on each row.
    pub repeated: Vec<(Label, usize)>,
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
            || self.more_sides.iter().any(|(_, taken)| *taken == column)
            || self.repeated.iter().any(|(_, taken)| *taken == column)
    }

    pub fn cell<'a>(&self, row: GridRow<'a>, role: Role) -> Cell<'a> {
        let first = self.get(role).map(|column| row.cell(column)).unwrap_or_default();
        self.further_cells(row, role).next().unwrap_or(first)
    }

    /// Those of [`Self::more_sides`] that hold an amount.
    fn further_cells<'a>(&self, row: GridRow<'a>, role: Role) -> impl Iterator<Item = Cell<'a>> {
        let further = self.more_sides.iter().filter(move |(side, _)| *side == role);
        further.map(move |(_, column)| row.cell(*column)).filter(|cell| !amounts::is_nothing(*cell))
    }

    /// Whether the row has two debits or two credits.
    pub fn has_two_of_a_side(&self, row: GridRow<'_>) -> bool {
        self.more_sides.iter().any(|(side, _)| {
            let first = self.get(*side).filter(|column| !amounts::is_nothing(row.cell(*column)));
            first.iter().count() + self.further_cells(row, *side).count() > 1
        })
    }

    /// The same, with these in place of its columns of money.
    pub fn with_money(&self, money: &[(Role, usize)]) -> Self {
        let mut columns = Self { more_sides: Vec::new(), ..self.clone() };
        MONEY.iter().chain(&[Role::Fee]).for_each(|role| columns.set(*role, None));
        money.iter().fold(columns, |columns, (role, column)| columns.with(*role, Some(*column)))
    }

    pub fn with(mut self, role: Role, column: Option<usize>) -> Self {
        self.set(role, column);
        self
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
        self.money_columns().map(move |column| row.cell(column)).filter(|cell| !cell.is_blank())
    }

    pub fn money_columns(&self) -> impl Iterator<Item = usize> {
        MONEY.iter().filter_map(|role| self.get(*role)).chain(self.more_sides.iter().map(|(_, column)| *column))
    }

    pub fn named(&self, header: &[String]) -> BTreeMap<Role, String> {
        Role::ALL.into_iter().filter_map(|role| Some((role, header.get(self.get(role)?)?.clone()))).collect()
    }
}
