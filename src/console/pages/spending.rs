use std::collections::{BTreeMap, BTreeSet};

use chrono::{Months, NaiveDate};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rust_decimal::Decimal;

use super::prelude::*;
use crate::{
    console::drawing::charts,
    ledger::{
        accounts::Class,
        reports::{CategoryMonth, Days},
    },
};

const CHARTED_MONTHS: usize = 24;

pub fn routes() -> Routes {
    Routes::new().route("/spending", get(show))
}

fn first_day(month: &str) -> NaiveDate {
    format!("{month}-01").parse().unwrap_or_default()
}

fn by_month(v: &Visit, currency: &str, rows: &[&CategoryMonth]) -> Markup {
    let mut totals: BTreeMap<NaiveDate, Decimal> = BTreeMap::new();
    rows.iter()
        .filter(|row| row.class == Class::Expense)
        .for_each(|row| *totals.entry(first_day(&row.month)).or_default() += row.amount);
    let Some(((&first, _), (&last, _))) = totals.first_key_value().zip(totals.last_key_value()) else {
        return html! {};
    };
    let backwards = std::iter::successors(Some(last), |month| month.checked_sub_months(Months::new(1)));
    let mut months: Vec<NaiveDate> = backwards
        .enumerate()
        .take_while(|&(back, month)| back < CHARTED_MONTHS && (month >= first || back < 12))
        .map(|(_, month)| month)
        .collect();
    months.reverse();
    let spent = |month: &NaiveDate| totals.get(month).copied().unwrap_or_default();
    let column = |month: &NaiveDate| {
        (
            format!("{}: {}", v.locale.month(*month), v.locale.money(spent(month), currency)),
            vec![(roughly(spent(month)), "")],
        )
    };
    let most = v.locale.money(months.iter().map(spent).max().unwrap_or_default(), currency);
    let top = say!(v, "Spending by month, up to {most}", "Gasto por mes, hasta {most}");
    html! { div.grid { div.panel { (charts::columns(&top, [&top, &v.locale.month(months[0]), &v.locale.month(last)], &months.iter().map(column).collect::<Vec<_>>())) } } }
}

fn by_category(v: &Visit, class: Class, mut rows: Vec<&CategoryMonth>) -> Markup {
    rows.retain(|row| row.class == class);
    rows.sort_by_key(|row| -row.amount);
    let Some(largest) = rows.first() else { return html! {} };
    let start = first_day(&largest.month);
    let days = format!(
        "?from={start}&to={}",
        start.checked_add_months(Months::new(1)).and_then(|next| next.pred_opt()).unwrap_or(start)
    );
    html! {
        h2 { (if class == Class::Expense { v.t("Spent: ", "Gastado: ") } else { v.t("Earned: ", "Ingresado: ") }) (ui::money(v, rows.iter().map(|row| row.amount).sum(), largest.currency)) }
        (ui::table(v.t("Category||>Amount", "Categoría||>Monto"), html! {
            @for row in &rows {
                tr {
                    td { a href=(v.url(format!("accounts/{}{days}", utf8_percent_encode(&row.category, NON_ALPHANUMERIC)))) { (row.category) } }
                    td width="45%" { (charts::bar(&[(roughly(row.amount), if class == Class::Income { "good" } else { "" })], roughly(largest.amount))) }
                    td.number { (ui::money(v, row.amount, row.currency)) }
                }
            }
        }))
    }
}

async fn show(v: Visit) -> ApiResult {
    let all = operations::ledger::by_category(v.in_one()?, Days::default()).await?;
    let currencies: BTreeSet<&str> = all.iter().map(|row| row.currency.code()).collect();
    let busiest =
        currencies.iter().copied().max_by_key(|code| all.iter().filter(|row| row.currency.code() == *code).count());
    let title = v.t("Spending by category", "Gasto por categoría");
    let Some(currency) = v.query.get("currency").filter(|code| currencies.contains(code)).or(busiest) else {
        return v.page(title, ui::empty(super::accounts::import_first(&v)));
    };
    let rows: Vec<&CategoryMonth> = all.iter().filter(|row| row.currency.code() == currency).collect();
    let months: BTreeSet<&str> = rows.iter().map(|row| &*row.month).collect();
    let month = v.query.get("month").filter(|month| months.contains(month)).or(months.last().copied());
    let of_month: Vec<&CategoryMonth> = rows.iter().copied().filter(|row| Some(&*row.month) == month).collect();
    let content = html! {
        (ui::filters(&v, html! {
            label { (v.t("Month", "Mes")) select name="month" { (ui::options(None, months.iter().rev().map(|month| (month.to_string(), v.locale.month(first_day(month)))), month)) } }
            label { (v.t("Currency", "Moneda")) select name="currency" { (ui::options(None, ui::names(&currencies), Some(currency))) } }
        }))
        (by_month(&v, currency, &rows))
        (by_category(&v, Class::Expense, of_month.clone()))
        (by_category(&v, Class::Income, of_month))
    };
    v.page(title, content)
}
