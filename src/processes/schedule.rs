//! `process.schedule`: the next firing of a current definition's start timer.

use anyhow::{Result, ensure};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    definitions::{self, Definition, DefinitionStatus, take_turn},
    start::{NewInstance, Once, StartProcess, start_one},
    timer::too_early,
};
use crate::{
    access::organizations,
    bpmn::{Process, Variables, engine::Entrance, model::Trigger, timers::Alarm},
    problem::conflict,
    queue::{self, Attempt, Job, JobState, NewJob, Origin, Outcome, Placement, control, inspect::Selection},
};

#[derive(Serialize, Deserialize)]
pub struct StartOnTime {
    definition: Uuid,
    element: String,
    alarm: Alarm,
}

impl StartOnTime {
    async fn queue(self, connection: &mut PgConnection, of: &Definition) -> Result<()> {
        let job = NewJob::of(&self, &Origin::new(of.organization_id))?;
        queue::enqueue(connection, &[NewJob { run_at: Some(self.alarm.due), ..job }]).await.map(drop)
    }
}

pub(super) async fn set_timers(
    connection: &mut PgConnection,
    definition: &Definition,
    process: &Process,
) -> Result<()> {
    let zone = organizations::get(&mut *connection, definition.organization_id).await?.timezone.0;
    for (node, start) in process.starts() {
        if let Some(Trigger::Timer(kind, text)) = &start.trigger
            && let Some(alarm) = Alarm::set(*kind, &text.to_string(), Utc::now(), zone).map_err(anyhow::Error::msg)?
        {
            StartOnTime { definition: definition.id, element: node.id.clone(), alarm }
                .queue(connection, definition)
                .await?;
        }
    }
    Ok(())
}

pub(super) async fn clear_timers(connection: &mut PgConnection, definition: Uuid) -> Result<()> {
    let timers = Selection { lane: Some(definition), only_unfinished: true, ..Selection::default() };
    let jobs = control::chosen(connection, &timers).await?;
    control::withdraw(connection, &jobs).await
}

impl Job for StartOnTime {
    const KIND: &str = "process.schedule";
    type Needs = ();

    fn placement(&self) -> Placement {
        Placement { lane: Some(self.definition), ..Placement::default() }
    }

    /// Each firing queues the next, so cancelling one would stop an approved process for good, and in silence.
    async fn allow_cancelling(self, connection: &mut PgConnection, _: JobState) -> Result<()> {
        let Definition { key, status, .. } = definitions::get(connection, None, self.definition).await?;
        let message =
            format!("the timer of the process `{key}` cannot be cancelled: an admin stops it by retiring the process");
        ensure!(status != DefinitionStatus::Current, conflict("PROCESS_SCHEDULE", message));
        Ok(())
    }

    async fn run(self, attempt: &Attempt, (): &()) -> Result<Outcome> {
        if let Some(snooze) = too_early(self.alarm.due) {
            return Ok(snooze);
        }
        let mut tx = attempt.pool().begin().await?;
        take_turn(&mut tx, attempt.origin.organization).await?;
        let definition = definitions::get(&mut *tx, None, self.definition).await?;
        if definition.status != DefinitionStatus::Current {
            return Ok(Outcome::Cancel("the definition is no longer current".into()));
        }
        let organization = organizations::get(&mut *tx, definition.organization_id).await?;
        let mut is_first = true;
        if organization.suspended_at.is_none() {
            let request =
                StartProcess { process: definition.key.clone(), variables: Variables::new(), business_key: None };
            // Not by version, so that a date that has fired does not fire again for the next one.
            let key = format!("timer {} {} {}", definition.key, self.element, self.alarm.due.timestamp_millis());
            let new = NewInstance::plain(request, attempt.origin.clone(), Some(Once { key, request_sha256: None }));
            let started =
                start_one(&mut tx, NewInstance { entrance: Entrance::Timer(self.element.clone()), ..new }).await?;
            attempt.report(&serde_json::json!({ "instanceId": started.id }))?;
            is_first = started.repeats_same.is_none();
        }
        // A firing that is run again must not begin a second series.
        if let Some(alarm) = self.alarm.next(Utc::now(), organization.timezone.0).filter(|_| is_first) {
            Self { alarm, ..self }.queue(&mut tx, &definition).await?;
        }
        attempt.commit(tx, Outcome::Done).await
    }
}
