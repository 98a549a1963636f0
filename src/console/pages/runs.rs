use super::prelude::*;
use crate::{
    console::drawing,
    operations::{jobs, runs},
    pipelines::runs::{RunFilter, RunState, RunView},
    queue::inspect::JobFilter,
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/runs", get(list).post(start))
        .route("/runs/{id}", get(show))
        .route("/runs/{id}/resume", post(resume))
        .route("/runs/{id}/cancel", post(cancel))
        .route("/schedules", get(schedules))
}

fn took(v: &Visit, run: &RunView) -> Markup {
    ui::text(run.finished_at.map(|end| v.locale.duration(end - run.created_at)))
}

async fn list(v: Visit) -> ApiResult {
    let filter = RunFilter {
        state: v.query.optional("state")?,
        pipeline: v.query.owned("pipeline"),
        schedule: v.query.owned("schedule"),
    };
    let page = runs::list(&v.actor, &filter, &v.paging()).await?;
    let declared = runs::pipelines(&v.actor).await?;
    let advice = html! { (v.t("No run matches. ", "Ninguna ejecución coincide. ")) a href=(v.url("schedules")) { (v.t("Start a pipeline.", "Inicia un pipeline.")) } };
    let content = html! {
        (ui::live(3))
        (ui::filters(&v, html! {
            (ui::select_filter(&v, v.t("State", "Estado"), "state", ui::words(&v, RunState::value_variants())))
            (ui::select_filter(&v, "Pipeline", "pipeline", ui::names(declared.iter().map(|one| one.name.as_str()).chain(["import", "sync"]))))
        }))
        (ui::listing(&v, &page, v.t("Pipeline|State|Started|>Took|By", "Pipeline|Estado|Inicio|>Duró|Por"), advice, |run| html! {
            td { a href=(v.url(format!("runs/{}", run.id))) { (run.pipeline) } (ui::owner(&v, &run.organization)) }
            td { (ui::badge(&v, run.state)) }
            td { (v.moment(run.created_at)) }
            td.number { (took(&v, run)) }
            td { (ui::text(run.requested_by.as_ref().or(run.schedule.as_ref()))) }
        }))
    };
    v.page(v.t("Runs", "Ejecuciones"), content)
}

async fn show(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let run = runs::get(&v.actor, id).await?;
    let of_run = JobFilter { run: Some(id), ..JobFilter::default() };
    let jobs = jobs::list(&v.actor, &of_run.into(), &v.paging()).await?;
    let content = html! {
        @if run.finished_at.is_none() { (ui::live(1)) }
        (ui::facts([
            (v.t("State", "Estado"), ui::badge(&v, run.state)),
            (v.t("Organization", "Organización"), ui::owner(&v, &run.organization)),
            (v.t("Started", "Inicio"), v.moment(run.created_at)),
            (v.t("Took", "Duró"), took(&v, &run)),
            (v.t("Asked for by", "Pedida por"), ui::text(run.requested_by.as_ref())),
            (v.t("Schedule", "Horario"), html! { @if let Some(schedule) = &run.schedule { (schedule) ", " (v.moment(run.slot)) } }),
        ]))
        div.actions {
            @match run.state {
                _ if !run.steps.iter().all(|step| v.actor.may_use(&step.job)) => {},
                RunState::Failed | RunState::Cancelled => (ui::action(&v, Action::ResumeRun, v.url(format!("runs/{id}/resume")), html! {
                    (ui::seen(run.state)) button { (v.t("Resume", "Reanudar")) }
                })),
                RunState::Succeeded => {},
                _ => (ui::grave_button(&v, Action::CancelRun, format!("runs/{id}/cancel"), v.t("Cancel", "Cancelar"), v.t("Cancel this run?", "¿Cancelar esta ejecución?"))),
            }
        }
        (drawing::run::draw(&v, &run.steps))
        h2 { (v.t("Its jobs", "Sus trabajos")) }
        (super::jobs::table(&v, &jobs, v.t("None has started, or they have been pruned.", "Ninguno ha empezado, o ya se depuraron.")))
    };
    v.page(&say!(v, "Run of {}", "Ejecución de {}", run.pipeline), content)
}

async fn start(v: Visit, Form(form): Form) -> ApiResult {
    let run = runs::start(v.in_one()?, form.text("pipeline")).await?;
    v.lead_to(&v.url(format!("runs/{}", run.id)), "")
}

async fn resume(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    runs::resume(&v.sender(&form), id).await?;
    v.back("")
}

async fn cancel(v: Visit, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    runs::cancel(&v.actor, id).await?;
    v.back("")
}

async fn schedules(v: Visit) -> ApiResult {
    let schedules = Page::of(runs::schedules(&v.actor).await?);
    let pipelines = Page::of(runs::pipelines(&v.actor).await?);
    let run_now = |pipeline: &str| match v.organization {
        _ if !pipelines.items.iter().any(|one| one.name == pipeline && one.is_open) => html! {},
        Some(_) => ui::action(
            &v,
            Action::StartRun,
            v.url("runs"),
            html! { button name="pipeline" value=(pipeline) { (v.t("Run now", "Ejecutar ahora")) } },
        ),
        None => html! { a href=(v.url("organizations?then=schedules")) { (v.t("Run for…", "Ejecutar para…")) } },
    };
    let columns =
        v.t("Schedule|Pipeline|When|Next|Last|>Skipped|", "Horario|Pipeline|Cuándo|Próxima|Última|>Omitidas|");
    let content = html! {
        (ui::listing(&v, &schedules, columns, v.t("None. Declare them under `schedules` in pipelines.yaml.", "Ninguno. Decláralos bajo `schedules` en pipelines.yaml."), |one| html! {
            td { a href=(v.url(format!("runs?schedule={}", one.name))) { (one.name) } }
            td { (one.pipeline) }
            td.tight { code { (one.cron) } " " small { (one.timezone) } }
            td { (v.moment(one.next_slot)) }
            td { (v.moment(one.last_slot)) }
            td.number { (one.overlaps_skipped) }
            td.number { (run_now(&one.pipeline)) }
        }))
        h2 { "Pipelines" }
        (ui::listing(&v, &pipelines, "Pipeline|", v.t("None. Declare them under `pipelines` in pipelines.yaml.", "Ninguno. Decláralos bajo `pipelines` en pipelines.yaml."), |runs::PipelineView { name, .. }| html! {
            td { a href=(v.url(format!("runs?pipeline={name}"))) { (name) } }
            td.number { (run_now(name)) }
        }))
    };
    v.page(v.t("Schedules", "Horarios"), content)
}
