//! The balance and total rows of a table, as figures for the proof.

use rust_decimal::Decimal;

use super::{Plan, Reader, Rows};
use crate::statements::{
    AccountKind, Refusal, Role, dates,
    grid::GridRow,
    proof::{Figure, Kind},
    statement::Entry,
    table::{
        body::{Item, Part},
        labels::{self, Label},
    },
};

pub fn count_balances(plan: &Plan<'_>) -> usize {
    let in_table =
        plan.body.items.iter().filter(|item| matches!(item.part, Part::Labelled(label) if label.is_balance()));
    in_table.count() + plan.figures.iter().filter(|(label, ..)| label.is_balance()).count()
}

impl<'a> Reader<'a> {
    /// Of a label that a movement may have too, only the figures tell.
    pub(super) fn is_movement_despite(&self, label: Label, row: GridRow<'_>) -> Result<bool, Refusal> {
        let columns = self.plan.columns;
        let money = self.plan.signs.read(row, columns, self.notation).ok().flatten();
        let is_dated = dates::parse_in_date_column(columns.date(row).text).is_some();
        let is_money_in = money.as_ref().is_some_and(|money| money.amount.is_sign_positive());
        let Some(amount) = money.map(|money| money.amount.abs()).filter(|amount| is_dated && !amount.is_zero()) else {
            return Ok(false);
        };
        let description = columns.description(row).text;
        let is_bare = labels::may_be_a_movement(description);
        if !label.is_balance() {
            let is_movement = is_bare && (amount != self.net.abs() || self.rows.entries.len() < 2);
            let is_last =
                self.plan.body.items.last().is_some_and(|last| self.plan.grid.row(last.row as usize).line == row.line);
            let is_unchecked = self.labelled_balances < 2 && !columns.has(Role::Balance);
            if is_movement && is_money_in && is_last && is_unchecked {
                return Err(labels::doubt(description, "may be a total that the rows do not add up to"));
            }
            return Ok(is_movement);
        }
        match self.notation.read_figure(columns.cell(row, Role::Balance)) {
            Some(balance) => Ok(balance.abs() != amount),
            None if is_bare && self.labelled_balances == 1 && !columns.has(Role::Balance) => {
                Err(labels::doubt(description, "may be a balance or a movement, and no other figure tells"))
            }
            None => Ok(false),
        }
    }

    pub(super) fn labelled(&mut self, item: Item, row: GridRow<'a>, label: Label) -> Entry {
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

    pub(super) fn state(&mut self, label: Label, amount: Decimal, line: u32) {
        // A card's totals each cover some kinds of row, and its balance may include instalments yet to be billed.
        let is_account = self.plan.options.kind == AccountKind::Account;
        let (kind, is_binding) = match label {
            Label::Opening => (Kind::Opening, true),
            Label::Closing => (Kind::Closing, true),
            Label::Current => (Kind::Closing, false),
            Label::Debits { is_whole } => (Kind::MoneyOut, is_whole && is_account),
            Label::Credits { is_whole } => (Kind::MoneyIn, is_whole && is_account),
            // The total of the amounts leaves out a column of fees.
            Label::Total { is_whole } => (Kind::Net, is_whole && is_account && !self.plan.columns.has(Role::Fee)),
            Label::Interim | Label::OtherBalance => return,
        };
        self.rows.stated.figures.push(Figure { kind, amount, line, is_binding });
    }

    pub(super) fn finish(mut self) -> Rows {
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
