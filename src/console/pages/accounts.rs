use std::collections::HashMap;

use chrono::{Datelike, NaiveDate};
use rust_decimal::Decimal;

use super::prelude::*;
use crate::{
    console::drawing::charts,
    ledger::{accounts::Class, balances::BalanceFilter, reports::Days},
    money::Currency,
    operations::ledger,
};

pub fn routes() -> Routes {
    Routes::new().route("/accounts", get(list)).route("/accounts/{name}", get(show))
}

pub fn import_first(v: &Visit) -> Markup {
    html! { (v.t("Nothing is posted yet. ", "Aún no hay nada contabilizado. ")) a href=(v.url("feeds")) { (v.t("Import a statement.", "Importa una cartola.")) } }
}

async fn list(v: Visit) -> ApiResult {
    let filter = BalanceFilter { as_of: v.query.optional("as_of")?, ..BalanceFilter::default() };
    let balances = ledger::balances(v.in_one()?, &filter).await?;
    let classes: HashMap<Uuid, Class> =
        ledger::accounts(&v.actor).await?.iter().map(|account| (account.id, account.class)).collect();
    let content = html! {
        (ui::filters(&v, ui::input_filter(&v, v.t("As of", "Al día"), "as_of", "date")))
        @if balances.is_empty() { (ui::empty(import_first(&v))) } @else {
            (ui::table(v.t("Account|>Debits|>Credits|>Balance", "Cuenta|>Debe|>Haber|>Saldo"), html! {
                @for class in Class::value_variants() {
                    @for (index, one) in balances.iter().filter(|one| classes.get(&one.account_id) == Some(class)).enumerate() {
                        @if index == 0 { tr.group { td colspan="4" { (v.locale.word(class)) } } }
                        tr {
                            td.text { a href=(v.url(format!("accounts/{}", one.account_id))) { (one.account_name) } }
                            @for total in [one.total_debits, one.total_credits] { td.number.muted { (v.locale.number(total)) } }
                            td.number { (ui::money(&v, one.balance, one.currency)) }
                        }
                    }
                }
            }))
        }
    };
    v.page(v.t("Accounts", "Cuentas"), content)
}

fn balance_chart(v: &Visit, days: &[(Currency, NaiveDate, Decimal)]) -> Markup {
    let ((currency, first, _), (_, last, balance)) = (days[0], days[days.len() - 1]);
    let figures = days.iter().map(|day| day.2);
    let [low, high] =
        [figures.clone().min(), figures.max()].map(|amount| v.locale.amount(amount.unwrap_or_default(), currency));
    let range = say!(v, "Lowest {low}, highest {high}", "Mínimo {low}, máximo {high}");
    let points: Vec<_> = days.iter().map(|&(_, day, balance)| (day, roughly(balance))).collect();
    html! {
        section.panel {
            h2 { (v.t("Balance: ", "Saldo: ")) (ui::money(v, balance, currency)) }
            (charts::steps(&range, [&range, &v.locale.date(first), &v.locale.date(last)], &points))
        }
    }
}

async fn show(v: Visit, Path(Named { name }): Path<Named>) -> ApiResult {
    let account = ledger::account(v.in_one()?, &name).await?;
    let days = ledger::daily_balances(&v.actor, &account).await?;
    let from = v.query.optional("from")?.or(days.iter().map(|day| day.1).max().and_then(|last| last.with_day(1)));
    let period = Days { from, to: v.query.optional("to")? };
    let lines = ledger::statement(&v.actor, &account, period, &v.paging()).await?;
    let content = html! {
        div.grid { @for of_currency in days.chunk_by(|a, b| a.0 == b.0) { (balance_chart(&v, of_currency)) } }
        (ui::filters(&v, html! {
            label { (v.t("From", "Desde")) input type="date" name="from" value=[from]; }
            (ui::input_filter(&v, v.t("To", "Hasta"), "to", "date"))
        }))
        (ui::listing(&v, &lines, v.t("Date|Description|>Amount|>Balance", "Fecha|Descripción|>Monto|>Saldo"), v.t("Nothing in these days. Try an earlier start.", "Nada en estos días. Prueba con un inicio anterior."), |line| html! {
            td { (v.date(line.date)) }
            td.text { (super::entries::link(&v, line.entry_id, &line.description)) }
            td.number { (v.locale.number(line.amount)) }
            td.number { (ui::money(&v, line.balance, line.currency)) }
        }))
    };
    v.page(&account.name, content)
}
