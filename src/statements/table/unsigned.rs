//! A single column of amounts with no signs. They all go one way, unless something in the table says otherwise.

use std::collections::{BTreeSet, HashMap};

use super::{
    labels,
    rows::{Plan, Rows},
    signs::{self, Signs},
    statuses,
    vocabulary::DEBIT,
};
use crate::statements::{
    AccountKind, Refusal, Role, amounts, dates,
    grid::GridRow,
    refusal::{quote, quote_all},
    statement::Entry,
    words::{self, Words},
};

const SAMPLE_ROWS: usize = 5000;
const MAX_COLUMNS: usize = 64;
const MAX_FLAGS: usize = 8;
const KIND: Words = Words("tipo|type|typ|art|clase|kind|naturaleza|natureza|sentido|indicador|indicator|flag");
const RECIPIENT: Words = Words("destinatario|destino|recipient|favorecido");
const SENDER: Words = Words("origen|origem|remitente|ordenante|emisor|sender|remetente");
/// Columns that say nothing of the way that money went, however few their values.
const HARMLESS: Words = Words(
    "sucursal|oficina|agencia|branch|canal|channel|ciudad|city|comuna|lugar|pais|country|categoria|category|titular|\
     tarjeta|card|banco|bank|rut|nombre|name|cliente|customer|hora|time|nota|notas|notes|memo",
);

/// Whether the account's amounts have no sign, and nothing declares one.
pub fn are_all(rows: &Rows, plan: &Plan<'_>) -> bool {
    matches!(plan.signs, Signs::Signed { is_assumed: true, .. })
        && rows.entries.iter().all(|it| it.amount.is_sign_positive())
}

/// A minus that only reversals have is no sign of the way that the others went.
fn are_all_but_reversals(rows: &Rows, plan: &Plan<'_>) -> bool {
    let negative = || movements(rows, plan).filter(|(entry, _)| entry.amount.is_sign_negative());
    matches!(plan.signs, Signs::Signed { is_assumed: true, .. })
        && negative().all(|(entry, _)| signs::is_reversal(rows.texts.get(plan.grid, entry.description)))
        && negative().next().is_some()
        && 2 * negative().count() < movements(rows, plan).count()
}

fn movements<'a>(rows: &'a Rows, plan: &'a Plan<'_>) -> impl Iterator<Item = (&'a Entry, GridRow<'a>)> {
    let movements = rows.entries.iter().filter(|entry| entry.is_movement()).take(SAMPLE_ROWS);
    movements.map(|entry| (entry, plan.grid.row(entry.row as usize)))
}

/// For a file whose balances prove nothing.
pub fn check(rows: &Rows, plan: &Plan<'_>) -> Result<(), Refusal> {
    let is_plain = |(_, row): (&Entry, GridRow<'_>)| {
        plan.columns
            .money(row)
            .filter_map(amounts::glance)
            .all(|it| it.value.is_sign_positive() && it.tag == amounts::Tag::None)
    };
    let is_undeclared = matches!(plan.signs, Signs::Signed { .. }) && plan.options.settings.sign.is_none();
    let is_unsigned = match plan.options.kind {
        AccountKind::Account => are_all(rows, plan) || are_all_but_reversals(rows, plan),
        AccountKind::Card => {
            is_undeclared && plan.options.settings.money_in.is_empty() && movements(rows, plan).all(is_plain)
        }
    };
    if !is_unsigned {
        return Ok(());
    }
    if let Some((column, values)) = flag_columns(rows, plan).next() {
        let name = plan.names.get(column).filter(|name| !name.is_empty());
        let example = values.iter().map(|value| format!("{:?}: ?", words::clean(value)));
        let one_way = if plan.options.kind == AccountKind::Card {
            "positive` if all are purchases"
        } else {
            "negative` if all are money in"
        };
        return Err(signs::ambiguous(&format!(
            "the amounts have no signs, and {} ({}) may say which way each went; in the feed's config, set \
             `directions: {{ {} }}` with `in`, `out` or `skip` for each `?`, or set `sign: money_out_{one_way}",
            name.map_or_else(|| format!("column {}", column + 1), |name| quote(name)),
            quote_all(values.iter().copied()),
            example.collect::<Vec<_>>().join(", "),
        )));
    }
    if plan.options.kind == AccountKind::Card { Ok(()) } else { refuse_purchases(rows, plan) }
}

/// The unread columns that may be flags, each with its values: those with two or three, or with more under a name such as `Tipo`.
fn flag_columns<'a>(rows: &'a Rows, plan: &'a Plan<'_>) -> impl Iterator<Item = (usize, BTreeSet<&'a str>)> {
    let width = movements(rows, plan).map(|(_, row)| row.width()).max().unwrap_or(0).min(MAX_COLUMNS);
    let is_unread = |column: &usize| {
        // A column called `Transacción` may have been taken for the description, with the real one beside it.
        let is_one_of_two_texts =
            plan.columns.get(Role::Description) == Some(*column) && !plan.columns.other_descriptions.is_empty();
        let is_text = is_one_of_two_texts || plan.columns.other_descriptions.contains(column);
        let is_unknown = |(_, row): (&Entry, GridRow<'_>)| {
            statuses::meaning(row.cell(*column).text, plan.options.settings).is_none()
        };
        match () {
            _ if is_text || plan.columns.get(Role::Reference) == Some(*column) => movements(rows, plan).count() > 3,
            _ if plan.columns.get(Role::Status) == Some(*column) => movements(rows, plan).all(is_unknown),
            _ => !plan.columns.is_taken(*column),
        }
    };
    (0..width).filter(is_unread).filter_map(|column| {
        let values: BTreeSet<&str> = movements(rows, plan).map(|(_, row)| row.cell(column).text).collect();
        let name = words::fold(plan.names.get(column).map_or("", String::as_str));
        let is_figure = |text: &&str| text.len() > 2 && (dates::is_date(text) || !text.contains(char::is_alphabetic));
        let filled = movements(rows, plan).filter(|(_, row)| !row.cell(column).text.is_empty()).count();
        let are_short = values.iter().all(|text| text.len() <= 2);
        let is_telling = match plan.options.kind {
            _ if KIND.occur_in(&name) => (2..=MAX_FLAGS).contains(&values.len()),
            _ if HARMLESS.occur_in(&name) => false,
            AccountKind::Account if values.len() == 3 => filled > 3 && 2 * filled > movements(rows, plan).count(),
            _ if values.len() != 2 => false,
            AccountKind::Account => are_short || !values.contains(""),
            AccountKind::Card => are_short || values.iter().any(|text| signs::may_be_money_in(text)),
        };
        (is_telling && !values.iter().any(is_figure)).then_some((column, values))
    })
}

/// The balances have signed every row but this one. A flag that agrees with them on all the others signs it too.
pub fn sign_by_flag(rows: &mut Rows, plan: &Plan<'_>, unknown: u32) -> bool {
    let by_column = |(column, _)| {
        let mut ways = HashMap::new();
        let mut signed = movements(rows, plan).filter(|(entry, _)| entry.row != unknown);
        let agrees = signed.all(|(entry, row)| {
            let is_out = entry.amount.is_sign_negative();
            *ways.entry(row.cell(column).text).or_insert(is_out) == is_out
        });
        let tells_them_apart = ways.values().any(|is_out| *is_out) && ways.values().any(|is_out| !is_out);
        ways.get(plan.grid.row(unknown as usize).cell(column).text).copied().filter(|_| agrees && tells_them_apart)
    };
    let Some(is_out) = flag_columns(rows, plan).find_map(by_column) else { return false };
    rows.entries
        .iter_mut()
        .filter(|entry| entry.row == unknown)
        .for_each(|entry| entry.amount.set_sign_negative(is_out));
    true
}

/// Amounts that are all positive are all money in, unless some row plainly is not.
fn refuse_purchases(rows: &Rows, plan: &Plan<'_>) -> Result<(), Refusal> {
    let in_a_row = movements(rows, plan).find_map(|(entry, row)| {
        let description = rows.texts.get(plan.grid, entry.description);
        let in_a_cell = || row.filled().map(|(_, cell)| cell.text).find(|text| signs::says_money_out(text));
        let clue = Some(description).filter(|text| signs::is_purchase(text)).or_else(in_a_cell);
        clue.filter(|_| entry.amount.is_sign_positive()).map(|text| (quote(text), row.line))
    });
    let in_a_title = || {
        let mut notes = plan.body.notes.iter().map(|index| plan.grid.row(*index));
        notes.find_map(|row| {
            labels::title(row).filter(|title| DEBIT.begin(title)).map(|title| (quote(&title), row.line))
        })
    };
    let in_the_header = || {
        let says = |words: Words| plan.names.iter().find(|name| words.occur_in(&words::fold(name)));
        let (_, first) = movements(rows, plan).next()?;
        says(RECIPIENT).filter(|_| says(SENDER).is_none()).map(|name| (quote(name), first.line))
    };
    let Some((text, line)) = in_a_row.or_else(in_a_title).or_else(in_the_header) else { return Ok(()) };
    let message = format!(
        "the amounts have no signs, yet {text} looks like money out; in the feed's config, set `columns.direction` if a \
         column tells, or else `sign: money_out_positive` if all are money out, or `money_out_negative` if all are money in"
    );
    Err(signs::ambiguous(&message).at(line))
}
