use rust_decimal::{Decimal, prelude::FromPrimitive};

use super::prelude::*;
use crate::{
    analysis::{
        AnomalyType,
        anomalies::{Anomaly, AnomalyFilter, AnomalyStatus},
    },
    console::drawing::charts,
    feeds::movements::MovementView,
    operations::analysis,
};

pub fn routes() -> Routes {
    Routes::new().route("/anomalies", get(list)).route("/anomalies/{id}", post(review))
}

/// From its figures, since its stored description is in English.
fn against_the_usual(v: &Visit, Anomaly { data, .. }: &Anomaly, movement: &MovementView) -> Markup {
    let figure = |name: &str| data.context.get(name).copied().unwrap_or_default();
    let counts = data.r#type == AnomalyType::UnusualFrequency;
    let shown = |figure: f64| {
        let figure = Decimal::from_f64(figure.max(0.0)).unwrap_or_default();
        if counts {
            v.locale.number(figure.round_dp(1))
        } else {
            v.locale.money(figure.round_dp(movement.amount.scale()), &data.currency)
        }
    };
    let (value, mean, reach) = (roughly(data.detected_value), figure("mean"), figure("threshold") * figure("stdDev"));
    let ([least, usual, most], samples) =
        ([mean - reach, mean, mean + reach].map(shown), figure("similarTransactionsCount"));
    html! {
        @match data.r#type {
            AnomalyType::UnusualAmount | AnomalyType::UnusualFrequency => {
                (charts::against_range(value, [mean - reach, mean + reach], Some(mean)))
                @if counts { (say!(v, "{value} on that day. A day usually has {usual}, and up to {most}.", "{value} ese día. Un día suele tener {usual}, y hasta {most}.")) }
                @else { (say!(v, "The {samples} before it averaged {usual}. The usual is from {least} to {most}.", "Los {samples} anteriores promediaron {usual}. Lo habitual va de {least} a {most}.")) }
            },
            AnomalyType::NewCounterparty => {
                (charts::against_range(value, [0.0, figure("threshold")], None))
                (say!(v, "The first with this counterparty, and {} or more.", "El primero con esta contraparte, y de {} o más.", shown(figure("threshold"))))
            },
            AnomalyType::DuplicateSuspect => {
                (v.t("It has the amount and the text of one just before it. ", "Tiene el monto y el texto de otro inmediatamente anterior. "))
                @let alike = Fields::default().with("text", Some(&movement.description)).with("amount", Some(&v.locale.number(data.detected_value)));
                a href=(v.url(format!("entries{alike}"))) { (v.t("Compare them.", "Compáralos.")) }
            },
        }
    }
}

async fn list(v: Visit) -> ApiResult {
    let status = v.query.optional("status")?.unwrap_or(AnomalyStatus::Pending);
    let filter = AnomalyFilter { status: Some(status), severity: None, r#type: v.query.optional("type")? };
    let page = analysis::anomalies(v.in_one()?, filter, &PageRequest { limit: Some(24), ..v.paging() }).await?;
    let ids: Vec<Uuid> = page.items.iter().map(|anomaly| anomaly.data.movement_id).collect();
    let movements = operations::categories::movements_among(&v.actor, &ids).await?;
    let verdicts = [
        (AnomalyStatus::Acknowledged, v.t("Acknowledge", "Marcar visto")),
        (AnomalyStatus::Resolved, v.t("Resolve", "Resolver")),
        (AnomalyStatus::FalsePositive, v.t("False positive", "Falso positivo")),
        (AnomalyStatus::Pending, v.t("Reopen", "Reabrir")),
    ];
    let content = html! {
        (ui::filters(&v, html! {
            label { (v.t("Status", "Estado")) select name="status" { (ui::options(None, ui::words(&v, AnomalyStatus::value_variants()), Some(status.as_str()))) } }
            (ui::select_filter(&v, v.t("Type", "Tipo"), "type", ui::words(&v, AnomalyType::value_variants())))
        }))
        @if page.items.is_empty() { (ui::empty(v.t("None. Each import is analyzed, and what stands out appears here.", "Ninguna. Cada importación se analiza, y lo que destaca aparece aquí."))) }
        div.grid.cards {
            @for anomaly in &page.items {
                @if let Some(movement) = movements.iter().find(|movement| movement.id == anomaly.data.movement_id) {
                    article.panel {
                        div.row.spread { span { (ui::badge(&v, anomaly.data.severity)) " " (v.locale.word(anomaly.data.r#type)) } strong { (ui::money(&v, movement.amount, &movement.currency)) } }
                        p { (super::entries::link(&v, movement.journal_entry_id, &movement.description)) br; small { (v.date(movement.date)) " · " (movement.category) } }
                        p.muted { (against_the_usual(&v, anomaly, movement)) }
                        (ui::action(&v, Action::MarkAnomaly, v.url(format!("anomalies/{}", anomaly.data.anomaly_id)), html! { (ui::seen(anomaly.status)) div.row {
                            @for (verdict, label) in verdicts.iter().filter(|(verdict, _)| *verdict != anomaly.status) { button name="status" value=(verdict) { (label) } }
                            small { (ui::text(anomaly.reviewed_by.as_ref())) }
                        } }))
                    }
                }
            }
        }
        (ui::pager(&v, &page))
    };
    v.page(v.t("Anomalies", "Anomalías"), content)
}

async fn review(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    analysis::mark_anomaly(&v.sender(&form), id, form.required("status")?).await?;
    v.back("")
}
