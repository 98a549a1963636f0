use chrono::{TimeDelta, Utc};

use super::prelude::*;
use crate::{
    operations::{
        jobs::{self, Matching, Verb},
        system,
    },
    problem::invalid,
    queue::{
        JobState,
        failures::FailureGroup,
        inspect::{JobFilter, JobView},
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/jobs", get(list).post(act))
        .route("/jobs/{id}", get(show))
        .route("/kinds", get(kinds).post(pause))
}

fn matching(fields: &Fields) -> ApiResult<Matching> {
    let filter = JobFilter {
        state: fields.optional("state")?,
        kind: fields.owned("kind"),
        run: fields.optional("run")?,
        ..JobFilter::default()
    };
    Ok(Matching { filter, failed_like: fields.optional("like")?, seen_at: fields.optional("seen_at")? })
}

const VERBS: [(&str, Verb); 4] =
    [("retry", Verb::Retry), ("rerun", Verb::Rerun), ("run-now", Verb::RunNow), ("cancel", Verb::Cancel)];

/// Each verb that the visitor may use on jobs in any of these states, with what they are after its name.
fn verbs(v: &Visit, states: &[JobState], which: &str) -> Markup {
    let only_failed = states.iter().all(|state| *state == JobState::Failed);
    let wording = |verb| match verb {
        Verb::Retry => (v.t("Retry", "Reintentar"), None),
        Verb::RunNow => (v.t("Run now", "Ejecutar ahora"), None),
        Verb::Rerun => (
            v.t("Run again", "Volver a ejecutar"),
            Some(v.t(
                "What has been done will be done a second time. Go on?",
                "Lo ya hecho se hará por segunda vez. ¿Continuar?",
            )),
        ),
        Verb::Cancel => (
            if only_failed { v.t("Dismiss", "Descartar") } else { v.t("Cancel", "Cancelar") },
            Some(v.t(
                "Cancel? A failed job is marked as dealt with.",
                "¿Cancelar? Un trabajo fallido queda como atendido.",
            )),
        ),
    };
    html! {
        @for (name, verb) in VERBS {
            @if v.may(verb.action()) && states.iter().any(|state| verb.states().contains(state)) {
                @let (label, question) = wording(verb);
                button.danger[question.is_some()] name="verb" value=(name) data-confirm=[question] { (label) (which) }
            }
        }
    }
}

fn may_steer(v: &Visit, kind: &str) -> bool {
    v.may(Action::CancelJob) && v.actor.may_use(kind)
}

fn seen_field(job: Uuid) -> String {
    format!("seen.{job}")
}

fn seen(job: &JobView) -> Markup {
    ui::hidden(&seen_field(job.id), jobs::version(job.ended_at))
}

pub fn table(v: &Visit, page: &Page<JobView>, when_empty: &str) -> Markup {
    let took = |job: &JobView| {
        job.attempts.last().map(|last| v.locale.duration(last.ended_at.unwrap_or_else(Utc::now) - last.started_at))
    };
    let columns = v.t("|Job|State|Created|>Attempts|>Took|Error", "|Trabajo|Estado|Creado|>Intentos|>Duró|Error");
    // What has succeeded is run again only from its own page.
    let is_selectable = |job: &JobView| may_steer(v, &job.kind) && job.state != JobState::Succeeded;
    let states: Vec<JobState> = page.items.iter().filter(|job| is_selectable(job)).map(|job| job.state).collect();
    let listing = ui::listing(v, page, columns, when_empty, |job| {
        html! {
            td { @if is_selectable(job) { (seen(job)) input type="checkbox" name="id" value=(job.id) aria-label={ (job.kind) " " (ui::short(job.id)) }; } }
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
            @if !states.is_empty() {
                div.actions {
                    label.check { input type="checkbox" data-all; (v.t("All on this page", "Todos en esta página")) }
                    (verbs(v, &states, v.t(" selected", " marcados")))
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
                    td {
                        @if may_steer(v, &group.kind) { (ui::form(v, v.url("jobs"), html! {
                            (ui::hidden("state", JobState::Failed)) (ui::hidden("like", group.example))
                            (ui::hidden("seen_at", group.last_failed_at.to_rfc3339()))
                            div.row { (verbs(v, &[JobState::Failed], "")) }
                        })) }
                    }
                }
            }
        },
    )
}

async fn list(v: Visit) -> ApiResult {
    let chosen = matching(&v.query)?;
    let page = jobs::list(&v.actor, &chosen, &v.paging()).await?;
    let in_bulk =
        chosen.filter.state.filter(|state| [JobState::Failed, JobState::Retrying, JobState::Waiting].contains(state));
    let shows_failures =
        v.query.pairs().iter().all(|(name, value)| value.is_empty() || (&**name, &**value) == ("state", "failed"));
    let groups = if shows_failures { jobs::failures(&v.actor).await? } else { Vec::new() };
    let content = html! {
        (ui::live(3))
        @if !groups.is_empty() { h2 { (v.t("Failures, by error", "Fallos, por error")) } (failure_groups(&v, &groups)) h2 { (v.t("Each job", "Cada trabajo")) } }
        (ui::filters(&v, html! {
            (ui::select_filter(&v, v.t("State", "Estado"), "state", ui::words(&v, JobState::value_variants())))
            (ui::select_filter(&v, v.t("Kind", "Tipo"), "kind", ui::names(system::kind_names(&v.actor))))
            @if let Some(run) = chosen.filter.run { (ui::hidden("run", run)) }
        }))
        (table(&v, &page, v.t("No job matches. Imports, pipelines and the API make them.", "Ningún trabajo coincide. Los crean las importaciones, los pipelines y la API.")))
        @if let Some(state) = in_bulk.filter(|_| page.next_cursor.is_some()) {
            (ui::action(&v, Action::CancelJob, v.url("jobs"), html! {
                @for (name, value) in v.query.clone().with("cursor", None).pairs().iter().filter(|(name, _)| ["state", "kind", "run", "like"].contains(&&**name)) { (ui::hidden(name, value)) }
                (ui::hidden("seen_at", Utc::now().to_rfc3339()))
                div.actions { (verbs(&v, &[state], v.t(" all that match", " todos los que coinciden"))) }
            }))
        }
    };
    v.page(v.t("Jobs", "Trabajos"), content)
}

async fn act(v: Visit, Form(form): Form) -> ApiResult {
    let verb = VERBS.iter().find(|(name, _)| *name == form.text("verb")).map(|&(_, verb)| verb);
    let verb = verb.ok_or_else(|| invalid("INVALID_REQUEST", "say what to do to the jobs"))?;
    let chosen = matching(&form)?;
    let steered = if chosen.filter.state.is_some() {
        jobs::steer_matching(&v.actor, verb, chosen).await?
    } else {
        let ids: Vec<Uuid> = form.all("id").filter_map(|id| id.parse().ok()).collect();
        let seen = ids.iter().filter_map(|&id| Some((id, form.owned(&seen_field(id))?))).collect();
        jobs::steer_listed(&v.actor, verb, ids, seen).await?
    };
    let done = steered.done();
    let mut notice = match verb {
        Verb::Retry => say!(v, "Retried: {done}.", "Reintentados: {done}."),
        Verb::Rerun => say!(v, "To run again: {done}.", "Por ejecutar de nuevo: {done}."),
        Verb::RunNow => say!(v, "To run now: {done}.", "Por ejecutar ahora: {done}."),
        Verb::Cancel => say!(v, "Cancelled: {done}.", "Cancelados: {done}."),
    };
    if let Some((refused, reason)) = steered.refused.zip(steered.reasons.first()) {
        notice += &say!(v, " Left as they are: {refused} ({reason}).", " Sin tocar: {refused} ({reason}).");
    }
    v.back(notice)
}

async fn show(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let job = jobs::get(&v.actor, id).await?;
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
        @if may_steer(&v, &job.kind) {
            (ui::form(&v, v.url("jobs"), html! { (ui::hidden("id", job.id)) (seen(&job)) div.actions { (verbs(&v, &[job.state], "")) } }))
        }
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
    let kinds = system::queues(&v.actor).await?;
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
                    td.number { (ui::action(&v, Action::PauseKind, v.url("kinds"), html! {
                        (ui::hidden("kind", &kind.kind))
                        @if kind.paused { button { (v.t("Resume", "Reanudar")) } } @else { button name="pause" value="yes" { (v.t("Pause", "Pausar")) } }
                    })) }
                }
            }
        }))
    };
    v.page(v.t("Queues", "Colas"), content)
}

async fn pause(v: Visit, Form(form): Form) -> ApiResult {
    let pauses = form.get("pause").is_some();
    jobs::set_paused(&v.actor, form.text("kind"), pauses).await?;
    v.back(if pauses { v.t("Paused for every organization.", "En pausa para todas las organizaciones.") } else { "" })
}
