use super::prelude::*;
use crate::{
    app::requests,
    console::drawing,
    pipelines::{
        self,
        runs::{self, RunFilter, RunState, RunView},
        schedules,
    },
    queue::inspect::{self, JobFilter, Selection},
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
    let page = runs::list(v.pool(), v.scope(), &filter, &v.paging()).await?;
    let declared = pipelines::names(&mut *v.pool().acquire().await?).await?;
    let advice = html! { (v.t("No run matches. ", "Ninguna ejecución coincide. ")) a href=(v.url("schedules")) { (v.t("Start a pipeline.", "Inicia un pipeline.")) } };
    let content = html! {
        (ui::live(3))
        (ui::filters(&v, html! {
            (ui::select_filter(&v, v.t("State", "Estado"), "state", ui::words(&v, RunState::value_variants())))
            (ui::select_filter(&v, "Pipeline", "pipeline", ui::names(declared.iter().map(String::as_str).chain(["import", "sync"]))))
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
    let run = runs::get(v.pool(), v.scope(), id).await?;
    let of_run = Selection::matching(v.scope(), JobFilter { run: Some(id), ..JobFilter::default() });
    let jobs = inspect::list(v.pool(), &of_run, &v.paging()).await?;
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
                RunState::Failed | RunState::Cancelled => (ui::button(&v, Role::Member, format!("runs/{id}/resume"), v.t("Resume", "Reanudar"))),
                RunState::Succeeded => {},
                _ => (ui::grave_button(&v, Role::Member, format!("runs/{id}/cancel"), v.t("Cancel", "Cancelar"), v.t("Cancel this run?", "¿Cancelar esta ejecución?"))),
            }
        }
        (drawing::run::draw(&v, &run.steps))
        h2 { (v.t("Its jobs", "Sus trabajos")) }
        (super::jobs::table(&v, &jobs, v.t("None has started, or they have been pruned.", "Ninguno ha empezado, o ya se depuraron.")))
    };
    v.page(&say!(v, "Run of {}", "Ejecución de {}", run.pipeline), content)
}

async fn start(v: Visit, _: Member, Form(form): Form) -> ApiResult {
    let (origin, caller) = (v.origin()?, &v.caller);
    let started = v.change(async |tx| {
        let pipeline = pipelines::named(tx, form.text("pipeline")).await?;
        requests::check_pipeline(&pipeline, &caller.api.project.kinds, caller.key.organization.as_deref())?;
        runs::start(tx, &pipeline, &origin).await
    });
    v.lead_to(&v.url(format!("runs/{}", started.await?)), "")
}

async fn resume(v: Visit, _: Member, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    v.change(async |tx| runs::resume(&v.caller.api.queue, tx, v.scope(), id).await).await?;
    v.back("")
}

async fn cancel(v: Visit, _: Member, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    v.change(async |tx| runs::cancel(&v.caller.api.queue, tx, v.scope(), id).await).await?;
    v.back("")
}

async fn schedules(v: Visit) -> ApiResult {
    let schedules = Page::of(schedules::list(v.pool(), v.scope()).await?);
    let pipelines = Page::of(pipelines::names(&mut *v.pool().acquire().await?).await?);
    let run_now = |pipeline: &str| match v.organization {
        Some(_) => ui::action(
            &v,
            Role::Member,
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
        (ui::listing(&v, &pipelines, "Pipeline|", v.t("None. Declare them under `pipelines` in pipelines.yaml.", "Ninguno. Decláralos bajo `pipelines` en pipelines.yaml."), |name| html! {
            td { a href=(v.url(format!("runs?pipeline={name}"))) { (name) } }
            td.number { (run_now(name)) }
        }))
    };
    v.page(v.t("Schedules", "Horarios"), content)
}
