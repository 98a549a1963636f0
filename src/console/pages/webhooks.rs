use super::prelude::*;
use crate::{
    events::webhooks::{
        deliveries::{self, Replay},
        endpoints::{self, Endpoint},
    },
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
    let page = endpoints::list(v.pool(), v.scope(), &v.paging()).await?;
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
    let endpoint = endpoints::get(v.pool(), v.scope(), id).await?;
    let page = deliveries::list(v.pool(), &endpoint, v.query.optional("state")?, &v.paging()).await?;
    let replay = |content| html! { @if endpoint.enabled { (ui::action(&v, Role::Member, v.url(format!("webhooks/{id}/replay")), content)) } };
    let content = html! {
        (ui::live(3))
        @if let Some(reason) = &endpoint.disabled_reason { p.notice.warn lang="en" { (reason) } }
        (ui::facts([
            (v.t("Health", "Salud"), health(&v, &endpoint)),
            ("URL", html! { (endpoint.url) }),
            (v.t("Events", "Eventos"), html! { code { (endpoint.events.join(", ")) } }),
            (v.t("Failing since", "Falla desde"), html! { @if let Some(since) = endpoint.failing_since { (v.moment(since)) } }),
            (v.t("Next probe", "Próximo sondeo"), html! { @if let Some(next) = endpoint.next_probe_at { (v.moment(next)) } }),
            (v.t("Missed while disabled", "Perdidos mientras estuvo desactivado"), ui::text((endpoint.missed > 0).then_some(endpoint.missed))),
        ]))
        div.actions {
            (replay(html! { button { (v.t("Replay failed and missed", "Reenviar fallidos y perdidos")) } }))
            (ui::action(&v, Role::Admin, v.url(&v.section), html! { div.row {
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
            td.number { (replay(html! { button name="delivery" value=(delivery.id) { (v.t("Replay", "Reenviar")) } })) }
        }))
    };
    v.page(endpoint.name.as_ref().or(endpoint.description.as_ref()).map_or("Endpoint", String::as_str), content)
}

async fn configure(v: Visit, _: Admin, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let endpoint = endpoints::get(v.pool(), v.scope(), id).await?;
    let changed = v.change(async |tx| match form.text("verb") {
        "enable" => endpoints::enable(tx, id).await,
        "disable" => endpoints::disable(tx, id, &format!("{} disabled it", v.user())).await.map(drop),
        _ => deliveries::ping(tx, &v.caller.origin_in(endpoint.organization_id), &endpoint).await.map(drop),
    });
    changed.await.and_then(|()| v.back(""))
}

async fn replay(v: Visit, _: Member, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let (endpoint, delivery) = (endpoints::get(v.pool(), v.scope(), id).await?, form.optional("delivery")?);
    let (origin, wanted) = (
        v.caller.origin_in(endpoint.organization_id),
        Replay { delivery, failed: delivery.is_none(), ..Replay::default() },
    );
    let events =
        v.change(async |tx| deliveries::replay(&v.caller.api.queue, tx, &origin, &endpoint, &wanted).await).await?;
    v.back(say!(v, "On their way again: {events}.", "De nuevo en camino: {events}."))
}
