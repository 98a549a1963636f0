use super::prelude::*;
use crate::operations::ledger;

const SHOWN_BALANCES: usize = 100;

pub fn routes() -> Routes {
    Routes::new().route("/reconciliation", get(list)).route("/reconciliation/account", get(show))
}

pub fn url(organization: &str, account: &str) -> String {
    url_in(organization, format!("reconciliation/account{}", Fields::default().with("name", Some(account))))
}

async fn list(v: Visit) -> ApiResult {
    let page = ledger::reconcile_month(&v.actor, None, &v.paging()).await?;
    let columns = v.t("Account||Agrees through|Parts on", "Cuenta||Cuadra hasta|Se separa el");
    let content = ui::listing(&v, &page, columns, super::accounts::import_first(&v), |one| {
        html! {
            td { a href=(url(&one.organization, &one.account)) { (one.account) } (ui::owner(&v, &one.organization)) }
            td {
                @match (one.parts_on, one.reconciled_through) {
                    (Some(_), _) => (ui::badge(&v, "disagrees")),
                    (_, Some(_)) => (ui::badge(&v, "agrees")),
                    _ => small { (v.t("the bank has stated no balance", "el banco no ha informado saldos")) },
                }
            }
            @for day in [one.reconciled_through, one.parts_on] { td { @if let Some(day) = day { (v.date(day)) } } }
        }
    });
    v.page(v.t("Reconciliation", "Conciliación"), content)
}

async fn show(v: Visit) -> ApiResult {
    let chosen = v.chosen()?;
    let found = ledger::reconcile_account(&v.actor, v.query.text("name")).await?;
    let content = html! {
        (super::gaps::notices(&v, &chosen.name, &found.gaps))
        @if found.opening_is_estimate { (super::gaps::estimated_opening(&v)) }
        @if found.balances.is_empty() {
            (ui::empty(v.t("The bank has stated no balance. Import a statement that has them.", "El banco no ha informado saldos. Importa una cartola que los traiga.")))
        } @else {
            @if found.gaps.is_empty() { p.notice.good { (v.t("The books agree with every balance that the bank stated.", "Los libros cuadran con cada saldo que informó el banco.")) } }
            p.muted { (v.t("What is owed, as on a card, is negative here.", "Lo adeudado, como en una tarjeta, aquí es negativo.")) }
            (ui::table(v.t("Day|>The bank|>The books|>Difference", "Día|>El banco|>Los libros|>Diferencia"), html! {
                @for day in found.balances.iter().rev().take(SHOWN_BALANCES) {
                    tr {
                        td { a href=(v.url(format!("accounts/{}?from={}", found.account_id, day.date))) { (v.date(day.date)) } }
                        @for amount in [day.stated, day.ours] { td.number { (ui::money(&v, amount, found.currency)) } }
                        td.number { @if day.stated != day.ours { del { (v.locale.amount(day.stated - day.ours, found.currency)) } } }
                    }
                }
            }))
        }
    };
    v.page(&found.account, content)
}
