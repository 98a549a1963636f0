//! Pipelines, their runs, and schedules.

use chrono::NaiveDate;

use super::{change::Change, prelude::*};
use crate::{
    pipelines::{
        self, Pipeline,
        runs::{self, RunFilter, RunView},
        schedules::{self, ScheduleView},
    },
    queue::Origin,
};

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStarted {
    pub run_id: Uuid,
}

fn admit_to(actor: &Actor, pipeline: &Pipeline) -> Result<()> {
    pipeline.steps.iter().try_for_each(|step| actor.admit_to(&step.job))
}

pub(super) async fn start_in(
    actor: &Actor,
    change: &mut Change<'_>,
    origin: &Origin,
    pipeline: &Pipeline,
) -> Result<RunStarted> {
    admit_to(actor, pipeline)?;
    let run_id = runs::start(change, pipeline, origin).await?;
    change.has_started(run_id).await?;
    Ok(RunStarted { run_id })
}

pub struct PipelineView {
    pub name: String,
    /// Whether the actor may use the kinds of all its steps.
    pub is_open: bool,
}

pub async fn pipelines(actor: &Actor) -> Result<Vec<PipelineView>> {
    let all = pipelines::all(&mut *actor.as_declared().await?).await?;
    Ok(all.into_iter().map(|one| PipelineView { is_open: admit_to(actor, &one).is_ok(), name: one.name }).collect())
}

pub async fn list(actor: &Actor, filter: &RunFilter, page: &PageRequest) -> Result<Page<RunView>> {
    runs::list(actor.pool(), actor.scope(), filter, page).await
}

pub async fn get(actor: &Actor, id: Uuid) -> Result<RunView> {
    runs::get(actor.pool(), actor.scope(), id).await
}

pub async fn start(actor: &Actor, name: &str) -> Result<RunView> {
    let (mut change, origin) = actor.begin_here(Action::StartRun).await?;
    let pipeline = pipelines::named(&mut change, name).await?;
    let id = start_in(actor, &mut change, &origin, &pipeline).await?.run_id;
    let run = runs::get(&mut *change, None, id).await?;
    change.commit(id, json!({ "pipeline": name }), run).await
}

async fn begin(actor: &Actor, action: Action, id: Uuid) -> Result<(Change<'_>, RunView)> {
    let mut change = actor.begin(action).await?;
    let run = runs::get(&mut *change, actor.scope(), id).await?;
    change.enter(run.organization_id).await?;
    run.steps.iter().try_for_each(|step| actor.admit_to(&step.job))?;
    change.require_seen(run.state.as_str())?;
    Ok((change, run))
}

/// Goes on from the steps that failed or were cancelled.
pub async fn resume(actor: &Actor, id: Uuid) -> Result<RunView> {
    let (mut change, run) = begin(actor, Action::ResumeRun, id).await?;
    let run = runs::resume(&actor.app().queue, &mut change, &run).await?;
    change.commit(id, json!({ "pipeline": run.pipeline }), run).await
}

pub async fn cancel(actor: &Actor, id: Uuid) -> Result<RunView> {
    let (mut change, _) = begin(actor, Action::CancelRun, id).await?;
    let run = runs::cancel(&actor.app().queue, &mut change, &actor.project().kinds, id).await?;
    change.commit(id, json!({ "pipeline": run.pipeline }), run).await
}

pub async fn schedules(actor: &Actor) -> Result<Vec<ScheduleView>> {
    schedules::list(&mut *actor.as_declared().await?, actor.scope()).await
}

#[derive(Serialize, ToSchema)]
pub struct Backfilled {
    pub runs: u64,
}

/// In each organization of the schedule that is in the actor's scope.
pub async fn backfill(actor: &Actor, name: &str, [from, to]: [NaiveDate; 2]) -> Result<Backfilled> {
    let mut change = actor.begin(Action::Backfill).await?;
    let schedule = schedules::named(&mut change, actor.scope(), name).await?;
    admit_to(actor, &pipelines::named(&mut change, &schedule.pipeline).await?)?;
    let organizations = match actor.scope() {
        Some(only) => vec![only],
        None => schedule.organizations(&mut change).await?,
    };
    let origins: Vec<Origin> = organizations.into_iter().map(|organization| actor.origin_in(organization)).collect();
    let made = schedules::backfill(&mut change, (name, &schedule), &origins, [from, to]).await?;
    for (origin, runs) in origins.iter().zip(&made) {
        change.enter(origin.organization).await?;
        change.record(name, json!({ "from": from, "to": to, "runs": runs }));
    }
    change.commit_recorded(Backfilled { runs: made.iter().sum() }).await
}
