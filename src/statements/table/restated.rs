//! Rows that only restate the others: a balance or a total under a label that we do not know.
//!
//! Such a row closes the table, or a day of it. So the candidates are the last row and the last of the day before, at either end.

use rust_decimal::Decimal;

use super::{
    labels,
    rows::{Plan, Rows},
};
use crate::statements::{
    AccountKind, Refusal,
    proof::Kind,
    statement::{Entry, Fate},
    words,
};

/// Amounts that average fewer multiples of their common divisor than this, such as 100, 200 and 300, add up by chance.
const MIN_MEAN_MULTIPLES: u128 = 12;
const CUES: [&str; 10] = ["tot", "subt", "sum", "somm", "sald", "sdo", "solde", "balan", "resum", "acum"];

/// A row that equals a sum of the others, and may yet be a movement.
pub struct Suspect {
    pub row: u32,
    pub refusal: Refusal,
}

/// Skips the rows that surely are balances, and answers one that is in doubt.
pub fn set_aside(rows: &mut Rows, plan: &Plan<'_>) -> Option<Suspect> {
    let mut order: Vec<usize> = (0..rows.entries.len()).filter(|at| rows.entries[*at].fate == Fate::Posted).collect();
    let mut suspect = None;
    for _ in 0..2 {
        let day = |at: &usize| rows.entries[*at].date;
        let last = *order.last()?;
        let day_before = order.iter().rfind(|at| day(at) != day(&last)).copied();
        for candidate in [Some(last), day_before].into_iter().flatten() {
            let Some(series) = Series::of(candidate, &order, rows, plan) else { continue };
            if series.is_of_balances() {
                let first = series
                    .may_open_with(&order)
                    .and_then(|first| doubt(first, rows, plan, "may be the opening balance"));
                series.rows.iter().for_each(|at| to_balance(*at, rows, plan));
                return first;
            }
            if suspect.is_none() && (series.is_one_balance() || candidate == last && series.may_be_of_totals()) {
                suspect =
                    doubt(candidate, rows, plan, "equals a sum of the other rows, so it may be a total or a balance");
            }
        }
        order.reverse();
    }
    suspect
}

fn description<'a>(at: usize, rows: &'a Rows, plan: &Plan<'a>) -> &'a str {
    rows.texts.get(plan.grid, rows.entries[at].description)
}

fn doubt(at: usize, rows: &Rows, plan: &Plan<'_>, why: &str) -> Option<Suspect> {
    let (entry, text) = (rows.entries[at], description(at, rows, plan));
    let refusal = labels::doubt(text, why).at(entry.line(plan.grid));
    plan.options.settings.kind_of_row(text).is_none().then_some(Suspect { row: entry.row, refusal })
}

/// The proof then checks it. A card's may have either sign.
fn to_balance(at: usize, rows: &mut Rows, plan: &Plan<'_>) {
    let Entry { row, date, post_date, amount, .. } = rows.entries[at];
    let balance = (plan.options.kind == AccountKind::Account).then_some(amount);
    rows.entries[at] = Entry { date, post_date, balance, ..Entry::skipped(row, "balance row", &mut rows.texts) };
}

/// The rows that have a candidate's label, and how their amounts relate to those of the rest.
#[derive(Default)]
struct Series {
    rows: Vec<usize>,
    /// How many of them have a balance before them to follow from, and how many do follow from it.
    checks: usize,
    balances: usize,
    /// How many are the sum of the rows since the one before.
    subtotals: usize,
    is_last_a_total: bool,
    starts_from_zero: bool,
    /// The label reads like a total's, or else not like any movement's while the amounts leave little to chance.
    stands_out: bool,
    has_cue: bool,
}

impl Series {
    fn of(candidate: usize, order: &[usize], rows: &Rows, plan: &Plan<'_>) -> Option<Self> {
        let label = description(candidate, rows, plan);
        if rows.entries[candidate].balance.is_some() || plan.options.settings.kind_of_row(label).is_some() {
            return None;
        }
        let letters = |text| str::bytes(text).filter(|byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii());
        let has_its_label = |text| letters(text).eq(letters(label));
        let opening =
            rows.stated.figures.iter().find(|figure| figure.kind == Kind::Opening).map(|figure| figure.amount);
        let (mut series, mut others) = (Self::default(), Vec::new());
        let (mut balance, mut since) = (opening, 0);
        for &at in order {
            let amount = rows.entries[at].amount;
            if !has_its_label(description(at, rows, plan)) {
                others.push(amount);
                continue;
            }
            let sum: Decimal = others[since..].iter().sum();
            if let Some(before) = balance.filter(|_| !sum.is_zero()) {
                series.checks += 1;
                series.balances += usize::from(before + sum == amount);
            }
            series.starts_from_zero |= balance.is_none() && sum == amount;
            series.subtotals += usize::from(sum == amount);
            series.rows.push(at);
            (balance, since) = (Some(amount), others.len());
        }
        let last = rows.entries[candidate].amount;
        let is_total = |amounts: &mut dyn Iterator<Item = &Decimal>| {
            let (count, sum) = amounts.fold((0, Decimal::ZERO), |(count, sum), amount| (count + 1, sum + amount));
            count > 1 && sum == last
        };
        let mut same_side = others.iter().filter(|amount| amount.is_sign_negative() == last.is_sign_negative());
        series.is_last_a_total = series.rows.len() == 1
            && (is_total(&mut others.iter()) || is_total(&mut same_side) || series.balances == 1);
        if series.balances + series.subtotals > 0 || series.is_last_a_total {
            series.has_cue = words::fold(label).split(' ').any(|word| CUES.iter().any(|cue| word.starts_with(cue)));
            let mut texts = order.iter().map(|at| description(*at, rows, plan));
            let is_worded_alike = texts.any(|text| !has_its_label(text) && shares_an_end(label, text));
            series.stands_out =
                series.has_cue || !is_worded_alike && leave_little_to_chance(others.iter().chain(&opening));
        }
        Some(series)
    }

    fn is_of_balances(&self) -> bool {
        self.stands_out && self.balances > 1 && 2 * self.balances > self.checks
    }

    fn is_one_balance(&self) -> bool {
        self.has_cue && self.checks == 1 && self.balances == 1
    }

    fn may_be_of_totals(&self) -> bool {
        let are_subtotals = self.subtotals > 1 && 2 * self.subtotals > self.rows.len();
        self.stands_out && (self.is_last_a_total || are_subtotals)
    }

    /// Balances that start from nothing may count an opening balance as the first movement.
    fn may_open_with(&self, order: &[usize]) -> Option<usize> {
        order.first().copied().filter(|_| self.starts_from_zero)
    }
}

/// As in `COMPRA JUMBO` and `COMPRA COPEC`.
fn shares_an_end(one: &str, other: &str) -> bool {
    let ends = |text| (str::split(text, ' ').next(), str::rsplit(text, ' ').next());
    let (one, other) = (ends(one), ends(other));
    one.0 == other.0 || one.1 == other.1
}

fn leave_little_to_chance<'a>(amounts: impl Iterator<Item = &'a Decimal>) -> bool {
    let (mut count, mut sum, mut divisor) = (0, 0, 0);
    for mut units in amounts.map(|amount| amount.mantissa().unsigned_abs()) {
        (count, sum) = (count + 1, sum + units);
        while units > 0 {
            (divisor, units) = (units, divisor % units);
        }
    }
    sum >= MIN_MEAN_MULTIPLES * count * divisor
}
