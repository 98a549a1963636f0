//! Accounting for each column of figures: it is the amount, a second amount, a fee, a balance or none of ours.
//!
//! Where names do not settle that, every reading is passed on, for the balances to choose from.

use super::{Choice, Chooser, WHICH_AMOUNTS, unknown_columns};
use crate::statements::{
    Refusal, Role, account,
    refusal::quote,
    table::{
        columns::{Columns, MONEY},
        labels::{self, Label},
        vocabulary::{self, NOT_ITS_OWN},
    },
};

impl Chooser<'_> {
    pub(super) fn account_for_figures(&mut self) -> Choice {
        self.take_repeated_balances();
        let is_declared =
            MONEY.iter().any(|role| self.options.settings.columns.contains_key(role) && self.columns.has(*role));
        let mut choice = match self.columns.money_columns().count() {
            _ if is_declared => Choice { columns: self.columns.clone(), ..Choice::default() },
            0 if self.is_open(Role::Amount) => self.by_behaviour(),
            _ => self.by_names(),
        };
        for reading in choice.others.iter_mut().chain([&mut choice.columns]) {
            *reading = self.with_its_balance(reading).unwrap_or_else(|| reading.clone());
        }
        if !is_declared && choice.doubt.is_none() {
            choice.doubt = self.second_amounts(&choice.columns);
        }
        if !is_declared {
            choice.others.extend(self.that_run());
        }
        choice.others.retain(|other| *other != choice.columns);
        choice
    }

    /// The columns of figures that have no role, and are not named as numbers of some other kind.
    fn free_figures(&self) -> Vec<usize> {
        let may_be_money = |role| MONEY.contains(&role) || matches!(role, Role::Fee | Role::Balance);
        let is_free = |column: &usize| {
            !self.columns.is_taken(*column) && self.suggestion(*column).is_none_or(|(role, _)| may_be_money(role))
        };
        self.survey.figures((0..self.contents.len()).filter(is_free))
    }

    fn is_named_as(&self, column: usize, role: Role) -> bool {
        self.suggestion(column).is_some_and(|(suggested, _)| suggested == role)
    }

    fn shown(&self, column: usize) -> String {
        if self.name(column).is_empty() { format!("column {}", column + 1) } else { quote(self.name(column)) }
    }

    /// Some exports put the statement's opening and closing balances on every row.
    fn take_repeated_balances(&mut self) {
        let named =
            self.columns.get(Role::Balance).filter(|_| !self.options.settings.columns.contains_key(&Role::Balance));
        let label = |column: usize| labels::of(self.name(column)).map(|(label, _)| label).filter(|it| it.is_balance());
        let opening = |column: &usize| label(*column) == Some(Label::Opening) && self.survey.repeats(*column, None);
        let Some(closing) = named else { return };
        let opening = self.free_figures().into_iter().find(opening);
        // Within one day, it may be that day's balance.
        if self.survey.repeats(closing, self.columns.get(Role::Date).filter(|_| opening.is_none())) {
            let closing = (if opening.is_some() { Label::Closing } else { Label::Current }, closing);
            self.columns.repeated =
                opening.map(|column| (Label::Opening, column)).into_iter().chain([closing]).collect();
            self.columns.set(Role::Balance, None);
        }
    }

    /// The reading with the column that behaves as its running balance, whatever that is called.
    fn with_its_balance(&self, reading: &Columns) -> Option<Columns> {
        let mut candidates = Vec::from_iter(reading.get(Role::Balance));
        if self.is_open(Role::Balance) {
            candidates = self.free_figures();
            candidates.retain(|column| !reading.is_taken(*column) && !self.is_named_as(*column, Role::Fee));
        }
        let balance = candidates.into_iter().find(|column| self.survey.runs(reading, *column))?;
        Some(reading.clone().with(Role::Balance, Some(balance)))
    }

    /// Each way of taking the money from the columns of figures: two sides, one amount, or an amount less a fee.
    fn ways(&self) -> Vec<Columns> {
        let figures: Vec<usize> = self.columns.money_columns().chain(self.free_figures()).collect();
        let pairs = || {
            figures.iter().flat_map(|one| figures.iter().filter(move |other| *other != one).map(|other| (*one, *other)))
        };
        let sides =
            pairs().filter(|(one, other)| self.survey.complements(*one, &[*other]) && self.survey.is_used(*other));
        let sides = sides.map(|(debit, credit)| vec![(Role::Debit, debit), (Role::Credit, credit)]);
        let with_fee = pairs().filter(|(_, fee)| {
            self.is_open(Role::Fee)
                && self.survey.is_used(*fee)
                && ![Role::Amount, Role::Credit].iter().any(|role| self.is_named_as(*fee, *role))
        });
        let with_fee = with_fee.map(|(amount, fee)| vec![(Role::Amount, amount), (Role::Fee, fee)]);
        let alone = figures.iter().map(|amount| vec![(Role::Amount, *amount)]);
        sides.chain(alone).chain(with_fee).map(|money| self.columns.with_money(&money)).collect()
    }

    /// The ways that some column follows as their balance. Units or points may have a balance too, so a way leaves
    /// the named amounts only for a named balance.
    fn that_run(&self) -> Vec<Columns> {
        let is_named = |column: usize| self.columns.money_columns().any(|named| named == column);
        let is_free_to_guess = self.columns.has(Role::Balance) || self.columns.money_columns().next().is_none();
        let may_be_money = |way: &Columns| is_free_to_guess || way.money_columns().any(is_named);
        let mut ways: Vec<Columns> =
            self.ways().into_iter().filter(may_be_money).filter_map(|way| self.with_its_balance(&way)).collect();
        // A fee that only a few rows have is needed only if the amount alone does not add up.
        let adds_up_alone = |way: &Columns| {
            let steps =
                way.get(Role::Balance).map(|it| self.survey.steps_explained(&way.clone().with(Role::Fee, None), it));
            steps.is_some_and(|(explained, steps)| explained == steps)
        };
        ways.retain(|way| !way.has(Role::Fee) || !adds_up_alone(way));
        ways
    }

    /// With no name to go by, only a balance or a minus sign shows which way the money went.
    fn by_behaviour(&self) -> Choice {
        let is_signed = |role, way: &Columns| way.get(role).is_some_and(|column| self.contents[column].negatives > 0);
        let has_signed_sides = |way: &Columns| is_signed(Role::Debit, way) && !is_signed(Role::Credit, way);
        let ways = self.ways();
        let signed: Vec<&Columns> =
            ways.iter().filter(|way| is_signed(Role::Amount, way) && !way.has(Role::Fee)).collect();
        let by_signs =
            ways.iter().find(|way| has_signed_sides(way)).or(signed.first().copied().filter(|_| signed.len() == 1));
        match (self.that_run().into_iter().next(), by_signs) {
            (Some(columns), _) => {
                let doubt = (columns.has(Role::Debit) && !has_signed_sides(&columns))
                    .then(|| unknown_columns(WHICH_AMOUNTS, self.names));
                Choice { columns, doubt, others: Vec::new() }
            }
            (None, way) => Choice { columns: way.unwrap_or(&self.columns).clone(), ..Choice::default() },
        }
    }

    fn by_names(&mut self) -> Choice {
        let mut choice = Choice::default();
        for role in MONEY {
            let Some(best) = self.columns.get(role) else { continue };
            let mut taken = vec![best];
            for (rank, rival) in self.ranked(role).into_iter().filter(|(rank, _)| !rank.is_unfit && !rank.is_unused) {
                let best_rank = self.suggestion(best).map_or(0, |(_, rank)| rank);
                let is_of_one_currency =
                    account::currency_in(self.name(best)) == account::currency_in(self.name(rival));
                let is_second_hand = best_rank >= NOT_ITS_OWN && account::currency_in(self.name(best)).is_none();
                if !is_of_one_currency && !is_second_hand
                    || rank.of_name >= NOT_ITS_OWN && best_rank < NOT_ITS_OWN
                    || !self.survey.differ(best, rival)
                {
                    continue;
                }
                let is_vague = role == Role::Amount && best_rank == 1 && !vocabulary::is_plain_amount(self.name(best));
                if matches!(role, Role::Debit | Role::Credit) && self.survey.complements(rival, &taken) {
                    self.columns.more_sides.push((role, rival));
                    taken.push(rival);
                } else if rank.of_name == best_rank || is_second_hand || is_vague || role != Role::Amount {
                    let (one, other) = (self.shown(best), self.shown(rival));
                    let message =
                        format!("both {one} and {other} may be the {role}; set `columns.{role}` in the feed's config");
                    choice.doubt.get_or_insert(Refusal::new("UNKNOWN_COLUMNS", message));
                    choice.others.push(self.columns.clone().with(role, Some(rival)));
                }
            }
        }
        choice.columns = self.columns.clone();
        self.account_for_fee(&mut choice);
        choice
    }

    /// A column of fees may be charged on top of the amount, or be a part of it.
    fn account_for_fee(&self, choice: &mut Choice) {
        let is_net =
            self.columns.get(Role::Amount).is_some_and(|column| self.suggestion(column) == Some((Role::Amount, 0)));
        // Alone, `Charges` are the debits.
        let is_charges = |column: usize| {
            let amount = self.columns.get(Role::Amount);
            self.name(column).eq_ignore_ascii_case("charges")
                && amount.is_some_and(|amount| !self.survey.restates(column, &[amount]))
        };
        let is_fee = |column: &usize| {
            (self.is_named_as(*column, Role::Fee) || is_charges(*column)) && self.survey.is_used(*column)
        };
        let Some(fee) = self.free_figures().into_iter().find(is_fee).filter(|_| self.is_open(Role::Fee) && !is_net)
        else {
            return;
        };
        let with_fee = self.columns.clone().with(Role::Fee, Some(fee));
        if self.survey.complements(fee, &self.columns.money_columns().collect::<Vec<_>>()) {
            choice.columns = with_fee;
            return;
        }
        let message = format!(
            "no balance shows whether the amounts include the fees in {}; in the feed's config, set `columns.amount` to \
             the column of what the account gained or lost, if there is one; or else `columns.fee` to {} if they are \
             charged on top, or to 0 if they are included",
            self.shown(fee),
            fee + 1
        );
        choice.doubt.get_or_insert(Refusal::new("UNKNOWN_COLUMNS", message));
        choice.others.push(with_fee);
    }

    /// A column with figures only in the rows that would have no amount.
    fn second_amounts(&self, reading: &Columns) -> Option<Refusal> {
        let money: Vec<usize> = reading.money_columns().collect();
        let is_second = |column: &usize| !reading.is_taken(*column) && self.survey.complements(*column, &money);
        let (first, second) = (*money.first()?, self.free_figures().into_iter().find(is_second)?);
        let message = format!(
            "some rows have their figure in {} and not in {}; in the feed's config, set `columns.debit` and \
             `columns.credit` if both hold money, or `columns.amount` to the only one that does",
            self.shown(second),
            self.shown(first)
        );
        Some(Refusal::new("UNKNOWN_COLUMNS", message))
    }
}
