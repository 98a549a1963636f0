use super::prelude::*;
use crate::{
    analysis::patterns::{Pattern, PatternStatus, RecurrenceDetected},
    ledger::entries::Side,
    operations::analysis,
};

const SHOWN_AT_THE_TOP: usize = 15;

pub fn routes() -> Routes {
    Routes::new().route("/patterns", get(list)).route("/patterns/{id}", post(hold))
}

fn amount(v: &Visit, pattern: &RecurrenceDetected) -> Markup {
    ui::money(
        v,
        if pattern.r#type == Side::Debit { -pattern.expected_amount } else { pattern.expected_amount },
        &pattern.currency,
    )
}

fn name(v: &Visit, pattern: &Pattern) -> Markup {
    let last = pattern.occurrences.iter().rev().find_map(|occurrence| occurrence.movement_id);
    html! { a href=[last.map(|movement| v.url(format!("movements/{movement}")))] { (pattern.data.name) } }
}

fn dated(
    v: &Visit,
    patterns: &[Pattern],
    when_empty: &str,
    day: impl Fn(&Pattern) -> Option<chrono::NaiveDate>,
) -> Markup {
    let shown = Page::of(patterns.iter().take(SHOWN_AT_THE_TOP).collect());
    ui::listing(v, &shown, v.t("Due|Payment|>Amount", "Vence|Pago|>Monto"), when_empty, |pattern| {
        html! {
            td { @if let Some(day) = day(pattern) { (v.date(day)) } }
            td { (name(v, pattern)) }
            td.number { (amount(v, &pattern.data)) }
        }
    })
}

async fn list(v: Visit) -> ApiResult {
    let page = analysis::patterns(v.in_one()?, v.query.optional("status")?, &v.paging()).await?;
    let columns = v.t(
        "Payment|Frequency|>Amount|>Times|Last|Next|Status|",
        "Pago|Frecuencia|>Monto|>Veces|Último|Próximo|Estado|",
    );
    let advice = v.t("None found. It takes three like payments at a steady interval, so import some months.", "No se encontró ninguno. Hacen falta tres pagos parecidos a intervalos regulares, así que importa algunos meses.");
    let content = html! {
        @if v.query.get("cursor").is_none() {
            div.grid {
                section {
                    h2 { (v.t("In the next 30 days", "En los próximos 30 días")) }
                    (dated(&v, &analysis::upcoming(&v.actor, None).await?, v.t("None is due.", "No vence ninguno."), |pattern| Some(pattern.data.next_expected)))
                }
                section {
                    h2 { (v.t("Missed", "No llegaron")) }
                    (dated(&v, &analysis::overdue(&v.actor).await?, v.t("None is missing.", "No falta ninguno."), |pattern| pattern.missed().last()))
                }
            }
        }
        h2 { (v.t("All", "Todos")) }
        (ui::filters(&v, ui::select_filter(&v, v.t("Status", "Estado"), "status", ui::words(&v, PatternStatus::value_variants()))))
        (ui::listing(&v, &page, columns, advice, |pattern| html! {
            @let data = &pattern.data;
            td.text { (name(&v, pattern)) }
            td { (v.locale.word(data.frequency)) }
            td.number { (amount(&v, data)) }
            td.number { (data.occurrence_count) }
            td { (v.date(data.last_occurrence)) }
            td { @if data.status != PatternStatus::Ended { (v.date(data.next_expected)) } }
            td { (ui::badge(&v, data.status)) }
            td { (ui::action(&v, Action::MarkPattern, v.url(format!("patterns/{}", data.pattern_id)), html! { (ui::seen(data.status)) div.row {
                @if data.status == PatternStatus::Active { button name="status" value=(PatternStatus::Paused) { (v.t("Pause", "Pausar")) } }
                @else { button name="status" value=(PatternStatus::Active) { (v.t("Follow", "Seguir")) } }
                @if data.status != PatternStatus::Ended { button name="status" value=(PatternStatus::Ended) { (v.t("End", "Terminar")) } }
            } })) }
        }))
    };
    v.page(v.t("Recurring payments", "Pagos recurrentes"), content)
}

async fn hold(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    analysis::mark_pattern(&v.sender(&form), id, form.required("status")?).await?;
    v.back("")
}
