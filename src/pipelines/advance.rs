//! Moving a run forward, in the transaction that ends or revives one of its jobs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures_util::future::BoxFuture;
use sqlx::{FromRow, PgConnection, types::Json};
use uuid::Uuid;

use super::{
    Step,
    runs::{RunState, StepState},
};
use crate::queue::{self, Change, JobState, NewJob, Origin, StepRef};

#[derive(FromRow)]
struct Standing {
    definition: Json<Step>,
    state: StepState,
}

pub fn on_jobs_changed<'a>(connection: &'a mut PgConnection, changes: &'a [Change]) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        // In order, so that two batches cannot lock the same runs the other way round.
        let mut runs: BTreeMap<Uuid, BTreeSet<&str>> = BTreeMap::new();
        for (run, step) in changes.iter().filter_map(|change| change.run_id.zip(change.step.as_deref())) {
            runs.entry(run).or_default().insert(step);
        }
        for (run, steps) in runs {
            advance(connection, run, &steps).await?;
        }
        Ok(())
    })
}

/// Looks again at the steps whose jobs changed, then starts or skips those that were waiting for them.
pub(super) async fn advance(connection: &mut PgConnection, run: Uuid, changed: &BTreeSet<&str>) -> Result<()> {
    // Two jobs of a step may end together. The second to get this lock sees that the first has ended.
    let (organization, trace_id, user) =
        sqlx::query_as("select organization_id, trace_id, requested_by from runs where id = $1 for no key update")
            .bind(run)
            .fetch_one(&mut *connection)
            .await?;
    let steps: Vec<Standing> =
        sqlx::query_as("select definition, state from run_steps where run_id = $1 order by position")
            .bind(run)
            .fetch_all(&mut *connection)
            .await?;
    let mut states: BTreeMap<&str, StepState> = BTreeMap::new();
    let (mut moved, mut jobs) = (Vec::new(), Vec::new());
    for Standing { definition: Json(step), state: before } in &steps {
        let state = match before {
            StepState::Waiting | StepState::Skipped => {
                let state = state_after(step.needs.iter().map(|need| states[need.as_str()]));
                if state == StepState::Running {
                    let step_ref = StepRef { run, name: step.name.clone() };
                    let origin = Origin { organization, step: Some(step_ref), trace_id, user: Option::clone(&user) };
                    let job =
                        NewJob::named(&step.job, serde_json::to_vec(&step.args)?, step.placement.clone(), &origin);
                    jobs.push(NewJob { overrides: step.overrides.clone(), ..job });
                }
                state
            }
            _ if changed.contains(step.name.as_str()) => {
                match queue::inspect::step_standing(&mut *connection, run, &step.name).await? {
                    JobState::Succeeded => StepState::Succeeded,
                    JobState::Failed => StepState::Failed,
                    JobState::Cancelled => StepState::Cancelled,
                    _ => StepState::Running,
                }
            }
            _ => *before,
        };
        states.insert(&step.name, state);
        if state != *before {
            moved.push((step.name.as_str(), state.as_str()));
        }
    }
    if moved.is_empty() {
        return Ok(());
    }
    queue::enqueue(connection, &jobs).await?;
    let (names, new_states): (Vec<&str>, Vec<&str>) = moved.into_iter().unzip();
    sqlx::query(
        "with steps as (
            update run_steps set state = moved.state,
                started_at = case when moved.state = 'running' then coalesce(started_at, statement_timestamp()) else started_at end,
                finished_at = case when moved.state not in ('waiting', 'running') then statement_timestamp() end
            from unnest($2::text[], $3::text[]) as moved (name, state) where run_id = $1 and run_steps.name = moved.name)
         update runs set state = $4, finished_at = case when $4 <> 'running' then statement_timestamp() end,
                         attended_by = case when $4 = 'running' then attended_by end
         where id = $1 and state <> $4",
    )
    .bind(run)
    .bind(names)
    .bind(new_states)
    .bind(run_state(&states.into_values().collect::<Vec<_>>()))
    .execute(connection)
    .await?;
    Ok(())
}

/// The state of a step that has not started, from those of the steps that it needs.
fn state_after(needs: impl Iterator<Item = StepState>) -> StepState {
    needs.fold(StepState::Running, |state, need| match (state, need) {
        (StepState::Skipped, _) | (_, StepState::Failed | StepState::Cancelled | StepState::Skipped) => {
            StepState::Skipped
        }
        (_, StepState::Waiting | StepState::Running) => StepState::Waiting,
        (_, StepState::Succeeded) => state,
    })
}

fn run_state(steps: &[StepState]) -> RunState {
    let worst_first = [
        (StepState::Running, RunState::Running),
        (StepState::Failed, RunState::Failed),
        (StepState::Cancelled, RunState::Cancelled),
    ];
    worst_first.into_iter().find(|(step, _)| steps.contains(step)).map_or(RunState::Succeeded, |(_, run)| run)
}
