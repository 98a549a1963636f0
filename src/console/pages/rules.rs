use super::prelude::*;
use crate::{
    feeds::rules::Rule,
    ledger::reports::Days,
    operations::categories::{self, WhichRule, fingerprint},
};

pub fn routes() -> Routes {
    Routes::new().route("/rules", get(list)).route("/rules/remove", post(remove)).route("/rules/run", post(run))
}

fn conditions(v: &Visit, rule: &Rule) -> Markup {
    let all = serde_json::to_value(&rule.r#match).unwrap_or_default();
    html! {
        @for (name, value) in all.as_object().into_iter().flatten() {
            @match (name.as_str(), value.as_str()) {
                (_, None) => {},
                ("direction", Some(way)) => { small { (v.locale.word(if way == "in" { "credit" } else { "debit" })) } " " },
                (_, Some(value)) => { small { (v.locale.word(name)) } " " code { (value) } " " },
            }
        }
    }
}

async fn list(v: Visit) -> ApiResult {
    let lists = categories::rules(v.in_one()?).await?;
    let in_order = [(&lists.declared, true), (&lists.rules, false), (&lists.shared, true)];
    let all = Page::of(
        in_order.iter().flat_map(|&(list, is_declared)| list.iter().map(move |rule| (rule, is_declared))).collect(),
    );
    let advice = v.t(
        "No rules yet. Open an entry, recategorize it, and make a rule from it.",
        "Aún no hay reglas. Abre un asiento, recategorízalo y crea una regla desde ahí.",
    );
    let content = html! {
        p.muted { (v.t("The first rule that matches gives the category. What a person chose is never changed.", "La primera regla que coincide da la categoría. Lo que eligió una persona nunca se cambia.")) }
        @if !all.items.is_empty() {
            @let question = v.t("Recategorize past movements by these rules?", "¿Recategorizar los movimientos pasados con estas reglas?");
            div.actions { (ui::action(&v, Action::RunRules, v.url("rules/run"), html! {
                (ui::seen(fingerprint(&lists)))
                button.danger data-confirm=(question) { (v.t("Apply to past movements", "Aplicar a movimientos pasados")) }
            })) }
        }
        (ui::listing(&v, &all, v.t("When|Category|", "Cuándo|Categoría|"), advice, |&(rule, is_declared)| html! {
            td.text { (conditions(&v, rule)) }
            td.tight { (ui::text(rule.account.as_ref())) " " small { (ui::text(rule.counterparty.as_ref())) } }
            td.number {
                @if is_declared { small { "pipelines.yaml" } } @else {
                    (ui::action(&v, Action::RemoveRule, v.url("rules/remove"), html! { button.danger name="rule" value=(fingerprint(rule)) { (v.t("Remove", "Quitar")) } }))
                }
            }
        }))
    };
    v.page(v.t("Rules", "Reglas"), content)
}

async fn remove(v: Visit, Form(form): Form) -> ApiResult {
    categories::remove_rule(v.in_one()?, WhichRule::Fingerprint(form.text("rule"))).await?;
    v.back("")
}

async fn run(v: Visit, Form(form): Form) -> ApiResult {
    let started = categories::run_rules(&v.sender(&form), Days::default()).await?;
    v.lead_to(&v.url(format!("runs/{}", started.run_id)), "")
}
