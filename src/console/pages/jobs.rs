use chrono::{TimeDelta, Utc};

use super::prelude::*;
use crate::{
    problem::{invalid, not_found},
    queue::{
        JobState, control,
        failures::{self, FailureGroup},
        inspect::{self, JobFilter, JobView, Selection},
        statistics,
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/jobs", get(list).post(act))
        .route("/jobs/{id}", get(show))
        .route("/kinds", get(kinds).post(pause))
}

fn selection(v: &Visit, fields: &Fields) -> ApiResult<Selection> {
    let (state, kind, run) = (fields.optional("state")?, fields.owned("kind"), fields.optional("run")?);
    let filter = JobFilter { state, kind, run, ..JobFilter::default() };
    Ok(Selection { failed_like: fields.optional("like")?, ..Selection::matching(v.scope(), filter) })
}

fn verbs(v: &Visit, retry: &str, cancel: &str) -> Markup {
    let question =
        v.t("Cancel them? A failed job is marked as dealt with.", "¿Cancelar? Un trabajo fallido queda como atendido.");
    html! { button name="verb" value="retry" { (retry) } button.danger name="verb" value="cancel" data-confirm=(question) { (cancel) } }
}

pub fn table(v: &Visit, page: &Page<JobView>, when_empty: &str) -> Markup {
    let took = |job: &JobView| {
        job.attempts.last().map(|last| v.locale.duration(last.ended_at.unwrap_or_else(Utc::now) - last.started_at))
    };
    let columns = v.t("|Job|State|Created|>Attempts|>Took|Error", "|Trabajo|Estado|Creado|>Intentos|>Duró|Error");
    let listing = ui::listing(v, page, columns, when_empty, |job| {
        html! {
            td { @if v.may(Role::Member) && job.state != JobState::Succeeded { input type="checkbox" name="id" value=(job.id) aria-label={ (job.kind) " " (ui::short(job.id)) }; } }
            td.tight { a href=(v.url(format!("jobs/{}", job.id))) { (job.kind) } " " small { (ui::text(job.feed.as_ref())) } (ui::owner(v, &job.organization)) }
            td { (ui::badge(v, job.state)) }
            td { (v.moment(job.created_at)) }
            td.number { (job.attempts.len()) }
            td.number { (ui::text(took(job))) }
            td.text { (ui::text(job.last_error().map(ui::excerpt))) }
        }
    });
    ui::form(
        v,
        v.url("jobs"),
        html! {
            @if v.may(Role::Member) && !page.items.is_empty() {
                div.actions {
                    label.check { input type="checkbox" data-all; (v.t("All on this page", "Todos en esta página")) }
                    (verbs(v, v.t("Retry selected", "Reintentar marcados"), v.t("Cancel selected", "Cancelar marcados")))
                }
            }
            (listing)
        },
    )
}

fn failure_groups(v: &Visit, groups: &[FailureGroup]) -> Markup {
    ui::table(
        v.t(">Jobs|Kind|Error|Last|", ">Trabajos|Tipo|Error|Último|"),
        html! {
            @for group in groups {
                tr {
                    td.number { a href=(v.url(format!("jobs?state=failed&like={}", group.example))) { (v.locale.number(group.jobs)) } }
                    td { (group.kind) }
                    td.text { (ui::text(group.error.as_deref().map(ui::excerpt))) }
                    td { (v.moment(group.last_failed_at)) }
                    td { (ui::action(v, Role::Member, v.url("jobs"), html! {
                        (ui::hidden("state", JobState::Failed)) (ui::hidden("like", group.example))
                        div.row { (verbs(v, v.t("Retry", "Reintentar"), v.t("Dismiss", "Descartar"))) }
                    })) }
                }
            }
        },
    )
}

async fn list(v: Visit) -> ApiResult {
    let chosen = selection(&v, &v.query)?;
    let (page, state) = (inspect::list(v.pool(), &chosen, &v.paging()).await?, chosen.filter.state);
    let shows_failures =
        v.query.pairs().iter().all(|(name, value)| value.is_empty() || (&**name, &**value) == ("state", "failed"));
    let groups = if shows_failures { failures::grouped(v.pool(), v.scope()).await? } else { Vec::new() };
    let content = html! {
        (ui::live(3))
        @if !groups.is_empty() { h2 { (v.t("Failures, by error", "Fallos, por error")) } (failure_groups(&v, &groups)) h2 { (v.t("Each job", "Cada trabajo")) } }
        (ui::filters(&v, html! {
            (ui::select_filter(&v, v.t("State", "Estado"), "state", ui::words(&v, JobState::value_variants())))
            (ui::select_filter(&v, v.t("Kind", "Tipo"), "kind", ui::names(v.caller.api.project.kinds.iter().map(|kind| &kind.name))))
            @if let Some(run) = chosen.filter.run { (ui::hidden("run", run)) }
        }))
        (table(&v, &page, v.t("No job matches. Imports, pipelines and the API make them.", "Ningún trabajo coincide. Los crean las importaciones, los pipelines y la API.")))
        @if page.next_cursor.is_some() && matches!(state, Some(JobState::Failed | JobState::Retrying | JobState::Waiting)) {
            (ui::action(&v, Role::Member, v.url("jobs"), html! {
                @for (name, value) in v.query.clone().with("cursor", None).pairs().iter().filter(|(name, _)| ["state", "kind", "run", "like"].contains(&&**name)) { (ui::hidden(name, value)) }
                div.actions { (verbs(&v, v.t("Retry all that match", "Reintentar todos los que coinciden"), v.t("Cancel all that match", "Cancelar todos los que coinciden"))) }
            }))
        }
    };
    v.page(v.t("Jobs", "Trabajos"), content)
}

async fn act(v: Visit, _: Member, Form(form): Form) -> ApiResult {
    let mut chosen = selection(&v, &form)?;
    if chosen.filter.state.is_none() {
        chosen.ids = Some(form.all("id").filter_map(|id| id.parse().ok()).collect());
    }
    let queue = &v.caller.api.queue;
    v.back(match form.text("verb") {
        "retry" => {
            say!(v, "Retried: {}.", "Reintentados: {}.", v.change(async |tx| queue.retry(tx, &chosen).await).await?)
        }
        "cancel" => {
            say!(v, "Cancelled: {}.", "Cancelados: {}.", v.change(async |tx| queue.cancel(tx, &chosen).await).await?)
        }
        _ => return Err(invalid("INVALID_REQUEST", "say whether to retry or to cancel").into()),
    })
}

async fn show(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let job = inspect::get(v.pool(), v.scope(), id).await?;
    let instance = job.kind.starts_with("process.").then(|| {
        let args: serde_json::Value = serde_json::from_str(job.args.get()).ok()?;
        args["instance"].as_str().or_else(|| job.result.as_ref()?["instanceId"].as_str())?.parse::<Uuid>().ok()
    });
    let content = html! {
        @if job.ended_at.is_none() { (ui::live(1)) }
        (ui::facts([
            (v.t("State", "Estado"), ui::badge(&v, job.state)),
            (v.t("Organization", "Organización"), ui::owner(&v, &job.organization)),
            (v.t("Created", "Creado"), v.moment(job.created_at)),
            (v.t("Due", "Programado"), v.moment(job.run_at)),
            (v.t("Asked for by", "Pedido por"), ui::text(job.requested_by.as_ref())),
            (v.t("Feed", "Fuente"), html! { @if let Some(feed) = &job.feed { a href=(url_in(&job.organization, format!("feeds/{feed}"))) { (feed) } } }),
            (v.t("Run", "Ejecución"), html! { @if let Some(run) = job.run_id { a href=(v.url(format!("runs/{run}"))) { (ui::text(job.step.as_ref())) } } }),
            (v.t("Instance", "Caso"), html! { @if let Some(id) = instance.flatten() { a href=(v.url(format!("instances/{id}"))) { (ui::short(id)) } } }),
            ("Id", html! { code { (job.id) } }),
            (v.t("Trace", "Traza"), html! { code { (job.trace_id) } }),
        ]))
        (ui::action(&v, Role::Member, v.url("jobs"), html! {
            (ui::hidden("id", job.id))
            div.actions {
                @if job.state != JobState::Running {
                    button.primary[job.state == JobState::Failed] name="verb" value="retry" { @if job.ended_at.is_some() { (v.t("Retry", "Reintentar")) } @else { (v.t("Run now", "Ejecutar ahora")) } }
                }
                @if job.state == JobState::Failed { button name="verb" value="cancel" { (v.t("Dismiss", "Descartar")) } }
                @if job.ended_at.is_none() { button.danger name="verb" value="cancel" { (v.t("Cancel", "Cancelar")) } }
            }
        }))
        h2 { (v.t("Attempts", "Intentos")) }
        @if job.attempts.is_empty() { (ui::empty(v.t("It has not started.", "No ha empezado."))) } @else {
            (ui::table(v.t(">#|Started|>Took|Worker|Outcome", ">#|Inicio|>Duró|Worker|Resultado"), html! {
                @for (number, attempt) in (1..).zip(&job.attempts) {
                    tr {
                        td.number { (number) }
                        td { (v.moment(attempt.started_at)) }
                        td.number { (v.locale.duration(attempt.ended_at.unwrap_or_else(Utc::now) - attempt.started_at)) }
                        td { code { (ui::text(attempt.worker.as_ref())) } }
                        td.text {
                            @match (&attempt.error, attempt.ended_at) {
                                (Some(error), _) => (error),
                                (_, None) => (ui::badge(&v, JobState::Running)),
                                _ => { (ui::badge(&v, JobState::Succeeded)) " " code { (ui::text(attempt.result.as_ref())) } },
                            }
                        }
                    }
                }
            }))
        }
        h2 { (v.t("Arguments", "Argumentos")) }
        pre { (job.args.get()) }
    };
    v.page(&job.kind, content)
}

async fn kinds(v: Visit) -> ApiResult {
    let kinds = statistics::kinds(v.pool(), v.scope(), &v.caller.api.project.kinds).await?;
    let columns = v.t(
        "Kind|>Waiting|>Running|>Retrying|>Failed|>Longest overdue|",
        "Tipo|>En espera|>En curso|>Reintentando|>Fallidos|>Mayor atraso|",
    );
    let content = html! {
        (ui::live(3))
        (ui::table(columns, html! {
            @for kind in &kinds {
                tr {
                    td.tight { a href=(v.url(format!("jobs?kind={}", kind.kind))) { (kind.kind) } @if kind.paused { " " (ui::badge(&v, "paused")) } }
                    @for (state, count) in [("waiting", kind.waiting), ("running", kind.running), ("retrying", kind.retrying), ("failed", kind.failed)] {
                        td.number { @if count == 0 { span.muted { "0" } } @else { a href=(v.url(format!("jobs?kind={}&state={state}", kind.kind))) { (v.locale.number(count)) } } }
                    }
                    td.number { @if kind.oldest_seconds >= 1.0 { (v.locale.duration(TimeDelta::seconds(kind.oldest_seconds as i64))) } }
                    td.number { (ui::action(&v, Role::Operator, v.url("kinds"), html! {
                        (ui::hidden("kind", &kind.kind))
                        @if kind.paused { button { (v.t("Resume", "Reanudar")) } } @else { button name="pause" value="yes" { (v.t("Pause", "Pausar")) } }
                    })) }
                }
            }
        }))
    };
    v.page(v.t("Queues", "Colas"), content)
}

async fn pause(v: Visit, _: Operator, Form(form): Form) -> ApiResult {
    let (kind, pauses) =
        (v.caller.api.project.kinds.get(form.text("kind")).map_err(not_found)?, form.get("pause").is_some());
    v.change(async |tx| control::set_paused(tx, kind, pauses).await).await?;
    v.back(if pauses { v.t("Paused for every organization.", "En pausa para todas las organizaciones.") } else { "" })
}
