use chrono::Utc;

use super::prelude::*;
use crate::{
    console::drawing::charts,
    operations::{definitions, destinations, feeds, imports, instances, ledger, reviews, system, webhooks},
    processes::{
        definitions::{DefinitionFilter, DefinitionStatus},
        destinations::{DestinationFilter, DestinationStatus},
        instances::{InstanceFilter, InstanceState},
        tasks::TaskFilter,
    },
    queue::statistics::{KindStanding, Minute},
};

pub fn routes() -> Routes {
    Routes::new().route("/", get(overview))
}

async fn overview(v: Visit) -> ApiResult {
    let actor = &v.actor;
    let first = first_page();
    let kinds = system::queues(actor).await?;
    let troubled = feeds::troubled(actor).await?;
    let disagreements = ledger::disagreements(actor).await?;
    let with_incident = InstanceFilter { state: Some(InstanceState::Incident), ..InstanceFilter::default() };
    let mut own_tasks = instances::tasks(actor, &TaskFilter::default(), &first).await?;
    own_tasks.items.retain(|task| !task.barred);
    let definitions = DefinitionFilter { key: None, status: Some(DefinitionStatus::PendingApproval) };
    let destinations = DestinationFilter { name: None, status: Some(DestinationStatus::PendingApproval) };
    let endpoints = webhooks::list(actor, &PageRequest::first()).await?.items;
    let unwell = endpoints.iter().filter(|endpoint| !endpoint.enabled || endpoint.failing_since.is_some()).count();
    let tiles = [
        (
            v.locale.number(kinds.iter().map(|kind| kind.failed).sum::<i64>()),
            "bad",
            "jobs?state=failed",
            v.t("Failed jobs", "Trabajos fallidos"),
        ),
        (troubled.len().to_string(), "warn", "feeds", v.t("Stale or stopped feeds", "Fuentes atrasadas")),
        (
            disagreements.len().to_string(),
            "bad",
            "reconciliation",
            v.t("Balances that disagree", "Saldos que no cuadran"),
        ),
        (
            ui::count(&reviews::list(actor, &first).await?),
            "warn",
            "reviews",
            v.t("Rows to review", "Filas por revisar"),
        ),
        (
            ui::count(&instances::list(actor, &with_incident, &first).await?),
            "bad",
            "instances?state=incident",
            v.t("Incidents", "Incidentes"),
        ),
        (ui::count(&own_tasks), "busy", "tasks", v.t("My tasks", "Mis tareas")),
        (
            ui::count(&definitions::list(actor, &definitions, &first).await?),
            "warn",
            "definitions?status=PENDING_APPROVAL",
            v.t("Models to approve", "Modelos por aprobar"),
        ),
        (
            ui::count(&destinations::list(actor, &destinations, &first).await?),
            "warn",
            "destinations",
            v.t("Destinations to approve", "Destinos por aprobar"),
        ),
        (unwell.to_string(), "bad", "webhooks", v.t("Webhooks down", "Webhooks caídos")),
    ];
    let has_imports =
        !imports::list(actor, None, None, &PageRequest { limit: Some(1), cursor: None }).await?.items.is_empty();
    let worker_count = system::worker_count(actor).await?;
    let workers = if v.may(Action::WatchSystem) { system::workers(actor).await? } else { Vec::new() };
    let content = html! {
        (ui::live(5))
        @if worker_count == 0 {
            p.notice.bad role="alert" { (v.t("No worker is running, so jobs wait. Start one with ", "No hay ningún worker, y los trabajos esperan. Inicia uno con ")) code { "habilitalo worker" } }
        }
        @if !has_imports {
            p.notice.busy { (v.t("Nothing has been imported yet. ", "Aún no se ha importado nada. ")) a href=(v.url("feeds")) { (v.t("Start with a bank statement.", "Empieza con una cartola.")) } }
        }
        div.tiles {
            @for (count, tone, path, label) in tiles {
                a class={ "panel tile " (if count == "0" { "calm" } else { tone }) } href=(v.url(path)) { strong { (count) } (label) }
            }
        }
        @for feed in troubled.iter().take(5) {
            p.notice.warn {
                a href=(url_in(&feed.organization, format!("feeds/{}", feed.name))) { (feed.name) } (ui::owner(&v, &feed.organization)) ": "
                @match &feed.attention {
                    Some(message) => span lang="en" { (message) },
                    None => { (v.t("its data are stale. Last read: ", "sus datos están atrasados. Última lectura: ")) (v.moment(feed.last_sync_at)) },
                }
            }
        }
        @for one in disagreements.iter().take(5) {
            @let ([stated, ours], date) = ([one.stated, one.ours].map(|amount| v.locale.money(amount, one.currency)), v.locale.date(one.date));
            p.notice.bad {
                a href=(super::reconciliation::url(&one.organization, &one.account)) { (one.account) } (ui::owner(&v, &one.organization)) ": "
                (say!(v, "on {date} the bank says {stated}, and the books {ours}.", "al {date} el banco dice {stated}, y los libros {ours}."))
            }
        }
        div.grid {
            section.panel { h2 { (v.t("Attempts in the last hour", "Intentos en la última hora")) } (throughput(&v, &system::throughput(actor).await?)) }
            section.panel { h2 { (v.t("In the queue now", "En cola ahora")) } (queue(&v, &kinds)) }
        }
        @if !workers.is_empty() {
            h2 { "Workers" }
            (ui::table(v.t("Worker|Up for|Last heard|>Running", "Worker|Activo hace|Último latido|>En curso"), html! {
                @for worker in &workers {
                    tr { td { code { (worker.id) } } td.tight { (v.locale.duration(Utc::now() - worker.started_at)) } td { (v.moment(worker.last_seen)) } td.number { (worker.running) } }
                }
            }))
        } @else {
            p.muted { (say!(v, "Workers running: {}", "Workers activos: {}", worker_count)) }
        }
    };
    v.page(v.t("Overview", "Resumen"), content)
}

fn throughput(v: &Visit, minutes: &[Minute]) -> Markup {
    let clock = |minute: &Minute| v.local(minute.minute).format("%H:%M").to_string();
    let told = |succeeded, failed| {
        let [succeeded, failed] = [succeeded, failed].map(|count: i64| v.locale.number(count));
        say!(v, "{succeeded} succeeded, {failed} failed", "{succeeded} correctos, {failed} fallidos")
    };
    let column = |one: &Minute| {
        (
            format!("{}: {}", clock(one), told(one.succeeded, one.failed)),
            vec![(one.succeeded as f64, "good"), (one.failed as f64, "bad")],
        )
    };
    let total = told(minutes.iter().map(|one| one.succeeded).sum(), minutes.iter().map(|one| one.failed).sum());
    let [first, last] = [minutes.first(), minutes.last()].map(|minute| minute.map(clock).unwrap_or_default());
    charts::columns(&total, [&total, &first, &last], &minutes.iter().map(column).collect::<Vec<_>>())
}

fn queue(v: &Visit, kinds: &[KindStanding]) -> Markup {
    let depth = |kind: &KindStanding| kind.waiting + kind.running + kind.retrying;
    let deepest = kinds.iter().map(depth).max().unwrap_or(0);
    html! {
        @if deepest == 0 { p.muted { (v.t("Nothing is waiting.", "No hay nada en espera.")) } } @else {
            (ui::table(v.t("Kind||>Jobs", "Tipo||>Trabajos"), html! {
                @for kind in kinds.iter().filter(|kind| depth(kind) > 0) {
                    tr {
                        td.tight { a href=(v.url(format!("jobs?kind={}", kind.kind))) { (kind.kind) } @if kind.paused { " " (ui::badge(v, "paused")) } }
                        td { (charts::bar(&[(kind.running as f64, "busy"), (kind.retrying as f64, "warn"), (kind.waiting as f64, "calm")], deepest as f64)) }
                        td.number { (v.locale.number(depth(kind))) }
                    }
                }
            }))
            p.row { @for state in ["running", "retrying", "waiting"] { (ui::badge(v, state)) } }
        }
    }
}
