use super::prelude::*;
use crate::{
    events::webhooks::{deliveries::Replay, endpoints::Endpoint},
    operations::{jobs, webhooks},
    queue::JobState,
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/webhooks", get(list))
        .route("/webhooks/{id}", get(show).post(configure))
        .route("/webhooks/{id}/replay", post(replay))
}

fn health(v: &Visit, endpoint: &Endpoint) -> Markup {
    ui::badge(
        v,
        if !endpoint.enabled {
            "disabled"
        } else if endpoint.failing_since.is_some() {
            "failing"
        } else {
            "healthy"
        },
    )
}

async fn list(v: Visit) -> ApiResult {
    let page = webhooks::list(&v.actor, &v.paging()).await?;
    let advice = v.t(
        "No endpoints. Declare one under `webhooks` in pipelines.yaml, or POST it to /api/habilitalo/webhooks.",
        "No hay endpoints. Declara uno bajo `webhooks` en pipelines.yaml, o envíalo por POST a /api/habilitalo/webhooks.",
    );
    let content = ui::listing(
        &v,
        &page,
        v.t("Endpoint|Health|Events|Failing since|>Missed", "Endpoint|Salud|Eventos|Falla desde|>Perdidos"),
        advice,
        |endpoint| {
            html! {
                td.text { a href=(v.url(format!("webhooks/{}", endpoint.id))) { (endpoint.url) } " " small { (ui::text(endpoint.name.as_ref())) } (ui::owner(&v, &endpoint.organization)) }
                td { (health(&v, endpoint)) }
                td { code { (endpoint.events.join(", ")) } }
                td { (v.moment(endpoint.failing_since)) }
                td.number { (v.locale.number(endpoint.missed)) }
            }
        },
    );
    v.page("Webhooks", content)
}

async fn show(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let endpoint = webhooks::get(&v.actor, id).await?;
    let page = webhooks::deliveries(&v.actor, id, v.query.optional("state")?, &v.paging()).await?;
    let replay = |content| html! { @if endpoint.enabled { (ui::action(&v, Action::ReplayDeliveries, v.url(format!("webhooks/{id}/replay")), content)) } };
    let content = html! {
        (ui::live(3))
        @if let Some(reason) = &endpoint.disabled_reason { p.notice.warn lang="en" { (reason) } }
        (ui::facts([
            (v.t("Health", "Salud"), health(&v, &endpoint)),
            ("URL", html! { (endpoint.url) }),
            (v.t("Events", "Eventos"), html! { code { (endpoint.events.join(", ")) } }),
            (v.t("Failing since", "Falla desde"), html! { @if let Some(since) = endpoint.failing_since { (v.moment(since)) } }),
            (v.t("Next probe", "Próximo sondeo"), html! { @if let Some(next) = endpoint.next_probe_at { (v.moment(next)) } }),
            (v.t("Missed", "Perdidos"), ui::text((endpoint.missed > 0).then_some(endpoint.missed))),
        ]))
        div.actions {
            (replay(html! { button { (v.t("Replay failed and missed", "Reenviar fallidos y perdidos")) } }))
            (ui::action(&v, Action::DisableEndpoint, v.url(&v.section), html! { div.row {
                @if endpoint.enabled {
                    button name="verb" value="ping" { (v.t("Send a test", "Enviar una prueba")) }
                    button.danger name="verb" value="disable" { (v.t("Disable", "Desactivar")) }
                } @else { button.primary name="verb" value="enable" { (v.t("Enable", "Activar")) } }
            } }))
        }
        h2 { (v.t("Deliveries", "Entregas")) }
        (ui::filters(&v, ui::select_filter(&v, v.t("State", "Estado"), "state", ui::words(&v, JobState::value_variants()))))
        @let columns = v.t("Event|State|Created|Attempts, the last first|", "Evento|Estado|Creada|Intentos, del último al primero|");
        (ui::listing(&v, &page, columns, v.t("None. Send a test to see one.", "Ninguna. Envía una prueba para ver una."), |delivery| html! {
            td.tight { a href=(v.url(format!("jobs/{}", delivery.id))) { (delivery.event_type) } " " small { "#" (delivery.sequence) } }
            td { (ui::badge(&v, delivery.state)) }
            td { (v.moment(delivery.created_at)) }
            td.text {
                @for attempt in delivery.attempts.iter().rev().take(3) {
                    div {
                        small { (v.local(attempt.started_at).format("%H:%M:%S")) } " "
                        @match &attempt.error { Some(error) => (ui::excerpt(error)), None => (ui::text(attempt.answered.status)) }
                        @if let Some(took) = attempt.answered.duration_ms { small { " " (took) " ms" } }
                    }
                }
                @if delivery.attempts.len() > 3 { small { (say!(v, "{} in all", "{} en total", delivery.attempts.len())) } }
            }
            td.number { (replay(html! { (ui::seen(jobs::version(delivery.ended_at))) button name="delivery" value=(delivery.id) { (v.t("Replay", "Reenviar")) } })) }
        }))
    };
    v.page(endpoint.name.as_ref().or(endpoint.description.as_ref()).map_or("Endpoint", String::as_str), content)
}

async fn configure(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    match form.text("verb") {
        "enable" => webhooks::enable(&v.actor, id).await.map(drop)?,
        "disable" => webhooks::disable(&v.actor, id).await.map(drop)?,
        _ => webhooks::ping(&v.actor, id).await.map(drop)?,
    }
    v.back("")
}

async fn replay(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let delivery = form.optional("delivery")?;
    let wanted = Replay { delivery, failed: delivery.is_none(), ..Replay::default() };
    let events = webhooks::replay(&v.sender(&form), id, &wanted).await?.events;
    v.back(say!(v, "On their way again: {events}.", "De nuevo en camino: {events}."))
}
