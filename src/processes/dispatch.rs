//! `process.dispatch`: starts a process once for each of our own events that has its message's name.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::start::{self, NewInstance, Once, StartProcess};
use crate::{
    bpmn::{Variables, engine::Entrance},
    db,
    events::{Event, JobFailed, listeners::Heard, log::LoggedEvent},
    problem::conflict,
    problem::{Problem, ProblemKind},
    queue::{Attempt, Job, JobState, Outcome},
};

#[derive(Serialize, Deserialize)]
pub struct Dispatch(Heard);

/// Of the instances in whose traces these events happened.
async fn lineages(connection: &mut PgConnection, events: &[LoggedEvent]) -> Result<HashMap<String, Vec<String>>> {
    let traces = events.iter().map(|event| event.trace_id.parse()).collect::<Result<Vec<Uuid>, _>>()?;
    let query = sqlx::query_as(
        "select replace(id::text, '-', ''), lineage from process_instances where id = any ($1) and lineage is not null",
    );
    Ok(query.bind(traces).fetch_all(connection).await?.into_iter().collect())
}

impl Dispatch {
    fn instance(&self, event: &LoggedEvent, mut lineage: Vec<String>, attempt: &Attempt) -> Result<NewInstance> {
        let (process, id) = (&self.0.listener, event.envelope.event_id.to_string());
        let variables = [
            ("evento", serde_json::from_str(&serde_json::to_string(&event.envelope)?)?),
            ("eventType", event.envelope.event_type.as_str().into()),
            ("webhookId", id.as_str().into()),
            ("source", event.envelope.source.into()),
            ("organization", event.organization.as_str().into()),
            ("feed", event.feed.as_deref().into()),
        ];
        let variables: Variables = variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        lineage.push(process.clone());
        Ok(NewInstance {
            request: StartProcess { process: process.clone(), variables, business_key: None },
            origin: attempt.origin.clone(),
            entrance: Entrance::Message(self.0.r#type.clone()),
            once: Some(Once { key: format!("event {id} {process}"), request_sha256: None }),
            lineage: Some(lineage),
        })
    }
}

impl Job for Dispatch {
    const KIND: &str = "process.dispatch";
    type Needs = ();

    /// One that has failed was in plain sight, and may be dismissed.
    async fn allow_cancelling(self, _: &mut PgConnection, state: JobState) -> Result<()> {
        let message = "its events would start no instance, and nothing would say so; retire the process instead";
        anyhow::ensure!(state == JobState::Failed, conflict("NOT_CANCELLABLE", message));
        Ok(())
    }

    async fn run(mut self, attempt: &Attempt, (): &()) -> Result<Outcome> {
        let mut refusals = Vec::new();
        while let events = self.0.take(attempt.pool()).await?
            && !events.is_empty()
        {
            let mut tx = db::begin_bulk(attempt.pool()).await?;
            let lineages = lineages(&mut tx, &events).await?;
            let with_lineage =
                events.iter().map(|event| (event, lineages.get(&event.trace_id).cloned().unwrap_or_default()));
            // Or a process that hears of its own end would never stop.
            let fresh = with_lineage.filter(|(_, lineage)| !lineage.contains(&self.0.listener));
            let wanted =
                fresh.map(|(event, lineage)| self.instance(event, lineage, attempt)).collect::<Result<Vec<_>>>()?;
            refusals.extend(start::start(&mut tx, &Vec::from_iter(&wanted)).await?.into_iter().filter_map(Result::err));
            attempt.checkpoint(tx).await?;
        }
        let is_retired = |refusal: &anyhow::Error| {
            refusal.downcast_ref().is_some_and(|found: &Problem| found.kind == ProblemKind::NotFound)
        };
        Ok(match refusals.first() {
            None => Outcome::Done,
            Some(first) if is_retired(first) => Outcome::Cancel(first.to_string()),
            // Its own failure is an event too, which would fail in the same way.
            Some(first) if self.0.r#type == JobFailed::TYPE => Outcome::Cancel(first.to_string()),
            Some(first) => Outcome::Fail(format!(
                "{} events started no instance of `{}`: {first}",
                refusals.len(),
                self.0.listener
            )),
        })
    }
}
