//! Moving stored instances on, many in one transaction.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, OnceLock},
};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{changes::Changes, instances::InstanceState, model};
use crate::{
    access::{OrganizationId, organizations::Timezone},
    bpmn::{
        Process,
        engine::{Phase, Refusal, Setting, State, Stimulus, TokenId},
    },
    db::{Batcher, Pool},
    problem::{conflict, forbidden, invalid},
};

/// The engine's state, with the jobs and tasks that stand for its waits.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub state: State,
    pub jobs: BTreeMap<TokenId, Uuid>,
    pub tasks: BTreeSet<TokenId>,
}

impl TryFrom<&str> for Snapshot {
    type Error = serde_json::Error;

    fn try_from(stored: &str) -> serde_json::Result<Self> {
        serde_json::from_str(stored)
    }
}

/// What never changes in an instance.
#[derive(FromRow)]
pub(super) struct Identity {
    pub id: Uuid,
    pub organization_id: OrganizationId,
    pub definition_id: Uuid,
    pub version: i32,
    pub business_key: Option<String>,
    pub initiator: Option<String>,
    pub trace_id: Uuid,
    #[sqlx(try_from = "String")]
    pub timezone: Timezone,
}

pub(super) struct Case {
    pub identity: Identity,
    pub model: Arc<Process>,
    pub snapshot: Snapshot,
    pub history_length: i64,
}

impl Identity {
    /// `id` is its own, as text.
    pub fn setting<'a>(&'a self, process: &'a Process, id: &'a str, now: DateTime<Utc>) -> Setting<'a> {
        Setting { process, instance_id: id, business_key: self.business_key.as_deref(), zone: self.timezone.0, now }
    }
}

impl Case {
    pub fn state(&self) -> InstanceState {
        let state = &self.snapshot.state;
        match (state.cancelled, state.tokens.is_empty(), state.incidents().next()) {
            (true, ..) => InstanceState::Cancelled,
            (_, true, _) => InstanceState::Completed,
            (.., Some(_)) => InstanceState::Incident,
            _ => InstanceState::Active,
        }
    }
}

pub(super) struct Push {
    pub instance: Uuid,
    pub stimulus: Stimulus,
    pub user: Option<String>,
    /// For a failure: the job that failed, which must still be its token's.
    pub job: Option<Uuid>,
}

impl Push {
    pub fn new(instance: Uuid, stimulus: Stimulus) -> Self {
        Self { instance, stimulus, user: None, job: None }
    }
}

pub(super) fn problem(refusal: Refusal) -> anyhow::Error {
    match refusal {
        Refusal::NotWaiting => conflict("NOT_WAITING", refusal.to_string()),
        Refusal::Protected(..) => forbidden("PROTECTED_VARIABLE", refusal.to_string()),
        Refusal::Variables(message) => invalid("INVALID_VARIABLES", message),
    }
}

/// They are locked in the order of their ids, so two batches cannot deadlock.
async fn lock(connection: &mut PgConnection, ids: Vec<Uuid>) -> Result<HashMap<Uuid, Case>> {
    #[derive(FromRow)]
    struct Row {
        #[sqlx(flatten)]
        identity: Identity,
        snapshot: String,
        history_length: i64,
    }
    let rows = sqlx::query_as::<_, Row>(
        "select id, organization_id, definition_id, business_key, initiator, trace_id, snapshot, history_length,
                (select version from process_definitions d where d.id = definition_id),
                (select timezone from organizations o where o.id = organization_id)
         from process_instances where id = any ($1) order by id for no key update",
    );
    let mut cases = HashMap::new();
    for Row { identity, snapshot, history_length } in rows.bind(ids).fetch_all(&mut *connection).await? {
        let model = model(&mut *connection, identity.definition_id).await?;
        cases.insert(identity.id, Case { identity, model, snapshot: snapshot.as_str().try_into()?, history_length });
    }
    Ok(cases)
}

/// Answers, for each push, why it changed nothing if it did not.
pub(super) async fn advance(connection: &mut PgConnection, pushes: &[Push]) -> Result<Vec<Result<(), Refusal>>> {
    let mut cases = lock(connection, pushes.iter().map(|push| push.instance).collect()).await?;
    let (mut changes, mut moved) = (Changes::new(), BTreeSet::new());
    let mut apply = |push: &Push| {
        let case = cases.get_mut(&push.instance).ok_or(Refusal::NotWaiting)?;
        let Snapshot { state, jobs, .. } = &mut case.snapshot;
        match push.stimulus {
            Stimulus::Failed(token, _) if jobs.get(&token) != push.job.as_ref() => return Err(Refusal::NotWaiting),
            Stimulus::Retry => changes.withdraw(state.incidents().filter_map(|(token, ..)| jobs.remove(&token))),
            _ => {}
        }
        let id = push.instance.to_string();
        let entries = state.advance(case.identity.setting(&case.model, &id, changes.now), push.stimulus.clone())?;
        // Its job is ending by itself, and needs no withdrawing.
        if let Stimulus::Answered(token, _) | Stimulus::Rang(token) = push.stimulus
            && !state.phase(token).is_some_and(Phase::needs_job)
        {
            jobs.remove(&token);
        }
        changes.record(case, push.user.as_deref(), entries);
        moved.insert(push.instance);
        Ok(())
    };
    let outcomes = pushes.iter().map(&mut apply).collect();
    let mut moved: Vec<Case> = moved.iter().filter_map(|id| cases.remove(id)).collect();
    changes.update(connection, &mut moved).await?;
    Ok(outcomes)
}

/// For what a person does, in the transaction of their request.
pub(super) async fn by_person(
    connection: &mut PgConnection,
    instance: Uuid,
    user: Option<&String>,
    stimulus: Stimulus,
) -> Result<Result<(), Refusal>> {
    Ok(advance(connection, &[Push { user: user.cloned(), ..Push::new(instance, stimulus) }]).await?.remove(0))
}

/// Lets a worker's jobs share their commits. A push that comes twice takes effect once, so it needs no lease.
#[derive(Default)]
pub struct Mover(OnceLock<Batcher<Push, Result<(), Refusal>>>);

impl Mover {
    pub(super) async fn push(&self, pool: &Pool, push: Push) -> Result<()> {
        let start = || Batcher::writing_much(pool, |connection, pushes| Box::pin(advance(connection, pushes)));
        // A refusal only says that the instance has moved on without this job.
        self.0.get_or_init(start).ask(pool, push).await.map(drop)
    }
}
