//! Starting instances, each at most once for its key, and the job `process.start`.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    advance::{Case, Identity, Snapshot, problem},
    changes::Changes,
    instances::InstanceState,
    model,
};
use crate::{
    access::{OrganizationId, organizations::Timezone},
    bpmn::{
        Context, Process, Variables,
        engine::{Entrance, Entry, State},
    },
    problem::{invalid, not_found},
    queue::{Attempt, Job, Origin, Outcome},
};

const MAX_KEY_CHARS: usize = 255;

/// Starts the current version of a process, at its plain start event.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct StartProcess {
    /// The definition's key.
    pub process: String,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub variables: Variables,
    /// Your name for the case, by which messages and searches find it.
    #[serde(alias = "business_key")]
    pub business_key: Option<String>,
}

/// What makes a start a repeat of another.
pub struct Once {
    pub key: String,
    pub request_sha256: Option<[u8; 32]>,
}

pub struct NewInstance {
    pub(super) request: StartProcess,
    /// Its user is the initiator.
    pub(super) origin: Origin,
    pub(super) entrance: Entrance,
    pub(super) once: Option<Once>,
    /// For one that an event starts. Its id is then its trace, by which its own events are known.
    pub(super) lineage: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Started {
    pub id: Uuid,
    pub state: InstanceState,
    /// `None` the first time. For a repeat, whether it asked for the same as the first.
    #[serde(skip)]
    pub repeats_same: Option<bool>,
}

impl NewInstance {
    pub fn plain(request: StartProcess, origin: Origin, once: Option<Once>) -> Self {
        Self { request, origin, entrance: Entrance::Plain, once, lineage: None }
    }
}

#[derive(FromRow)]
struct Current {
    id: Uuid,
    organization_id: OrganizationId,
    key: String,
    version: i32,
    #[sqlx(try_from = "String")]
    timezone: Timezone,
}

/// No request can fail the others.
pub async fn start(connection: &mut PgConnection, requests: &[&NewInstance]) -> Result<Vec<Result<Started>>> {
    let wanted: BTreeSet<_> =
        requests.iter().map(|new| (new.origin.organization, new.request.process.replace('\0', " "))).collect();
    let (organizations, keys): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
    let currents = sqlx::query_as::<_, Current>(
        "select id, organization_id, key, version, (select timezone from organizations o where o.id = organization_id)
         from unnest($1::bigint[], $2::text[]) as wanted (organization_id, key)
              join process_definitions using (organization_id, key) where status = 'CURRENT'",
    );
    let mut models = HashMap::new();
    for current in currents.bind(organizations).bind(keys).fetch_all(&mut *connection).await? {
        let model = model(&mut *connection, current.id).await?;
        models.insert((current.organization_id, current.key.clone()), (current, model));
    }
    let ids: Vec<Uuid> = requests.iter().map(|_| Uuid::now_v7()).collect();
    let mut changes = Changes::new();
    let begin = |(new, &id): (&&NewInstance, &Uuid)| {
        let found = models.get(&(new.origin.organization, new.request.process.clone()));
        let (current, model) = found.ok_or_else(|| nothing_to_start(new))?;
        let (identity, state, entries) = begin(new, id, current, model, &changes)?;
        let snapshot = Snapshot { state, ..Snapshot::default() };
        Ok((Case { identity, model: model.clone(), snapshot, history_length: 0 }, entries))
    };
    let begun: Vec<Result<_>> = requests.iter().zip(&ids).map(begin).collect();
    let firsts = claim(connection, requests, &ids, &begun).await?;

    let (mut cases, mut lineages, mut answers) = (Vec::<Case>::new(), Vec::new(), Vec::new());
    for ((new, id), begun) in requests.iter().zip(ids).zip(begun) {
        let first =
            new.once.as_ref().and_then(|once| Some((once, firsts.get(&(new.origin.organization, once.key.clone()))?)));
        answers.push(match first.filter(|(_, first)| first.instance_id != id) {
            Some((once, first)) => {
                let of_this_batch = || cases.iter().find(|case| case.identity.id == first.instance_id).map(Case::state);
                let state = first.state.or_else(of_this_batch).unwrap_or(InstanceState::Active);
                Ok(Started {
                    id: first.instance_id,
                    state,
                    repeats_same: Some(first.request_sha256 == once.request_sha256),
                })
            }
            None => begun.map(|(mut case, entries)| {
                changes.record(&mut case, new.origin.user.as_deref(), entries);
                lineages.push(new.lineage.clone().map(Json));
                let state = case.state();
                cases.push(case);
                Started { id, state, repeats_same: None }
            }),
        });
    }
    if !cases.is_empty() {
        changes.insert(connection, &mut cases, lineages).await?;
    }
    Ok(answers)
}

fn nothing_to_start(new: &NewInstance) -> anyhow::Error {
    match &new.entrance {
        Entrance::Message(name) => not_found(format!("no current process starts with the message `{name}`")),
        _ => not_found(format!("the process `{:.200}` has no current version", new.request.process)),
    }
}

fn begin(
    new: &NewInstance,
    id: Uuid,
    current: &Current,
    model: &Process,
    changes: &Changes,
) -> Result<(Identity, State, Vec<Entry>)> {
    let StartProcess { process, variables, business_key } = &new.request;
    let start = model.start_event(&new.entrance).ok_or_else(|| match new.entrance {
        Entrance::Plain => invalid("NO_PLAIN_START", format!("`{process}` is started only by its messages or timers")),
        _ => nothing_to_start(new),
    })?;
    let (text_id, initiator) = (id.to_string(), new.origin.user.as_deref());
    let context = Context { scopes: vec![variables], instance_id: &text_id, business_key: None };
    let derived = start.1.business_key.as_ref().filter(|_| business_key.is_none()).map(|key| key.text(&context));
    let derived = derived.transpose().map_err(|cause| invalid("INVALID_VARIABLES", cause))?;
    let business_key = business_key.clone().or(derived).filter(|key| !key.is_empty());
    ensure!(
        business_key.as_ref().is_none_or(|key| key.chars().count() <= MAX_KEY_CHARS && !key.contains(char::is_control)),
        invalid("INVALID_BUSINESS_KEY", format!("a business key has up to {MAX_KEY_CHARS} printable characters"))
    );
    let identity = Identity {
        id,
        organization_id: current.organization_id,
        definition_id: current.id,
        version: current.version,
        business_key,
        initiator: initiator.map(str::to_owned),
        trace_id: if new.lineage.is_some() { id } else { new.origin.trace_id },
        timezone: current.timezone,
    };
    let setting = identity.setting(model, &text_id, changes.now);
    let (state, entries) = State::start(setting, start, variables.clone(), initiator).map_err(problem)?;
    Ok((identity, state, entries))
}

#[derive(FromRow)]
struct First {
    organization_id: OrganizationId,
    key: String,
    instance_id: Uuid,
    request_sha256: Option<[u8; 32]>,
    state: Option<InstanceState>,
}

/// The holder of each key. A request that can start takes a key that is free, and waits for a twin that is under way.
async fn claim<T>(
    connection: &mut PgConnection,
    requests: &[&NewInstance],
    ids: &[Uuid],
    begun: &[Result<T>],
) -> Result<HashMap<(OrganizationId, String), First>> {
    let keyed = requests.iter().zip(ids).zip(begun).filter_map(|((new, id), begun)| {
        let once = new.once.as_ref()?;
        Some((new.origin.organization, &*once.key, begun.is_ok().then_some(*id), once.request_sha256))
    });
    let (organizations, keys, ids, digests): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = keyed.collect();
    if keys.is_empty() {
        return Ok(HashMap::new());
    }
    let take = sqlx::query(
        "insert into process_starts select * from unnest($1::bigint[], $2::text[], $3::uuid[], $4::bytea[]) as s (organization, key, id, digest)
         where id is not null order by organization, key, id on conflict do nothing",
    );
    take.bind(&organizations).bind(&keys).bind(ids).bind(digests).execute(&mut *connection).await?;
    let holders = sqlx::query_as::<_, First>(
        "select s.*, (select state from process_instances where id = instance_id)
         from unnest($1::bigint[], $2::text[]) as wanted (organization, name),
              lateral (select * from process_starts where organization_id = organization and key = name offset 0) s",
    );
    let holders = holders.bind(organizations).bind(keys).fetch_all(connection).await?;
    Ok(holders.into_iter().map(|first| ((first.organization_id, first.key.clone()), first)).collect())
}

pub async fn start_one(connection: &mut PgConnection, new: NewInstance) -> Result<Started> {
    start(connection, &[&new]).await?.remove(0)
}

impl Job for StartProcess {
    const KIND: &str = "process.start";
    const PUBLIC: bool = true;
    type Needs = ();

    async fn run(self, attempt: &Attempt, (): &()) -> Result<Outcome> {
        let once = Once { key: format!("job {}", attempt.job_id()), request_sha256: None };
        let mut tx = attempt.pool().begin().await?;
        let started = start_one(&mut tx, NewInstance::plain(self, attempt.origin.clone(), Some(once))).await?;
        attempt.report(&serde_json::json!({ "instanceId": started.id }))?;
        attempt.commit(tx, Outcome::Done).await
    }
}
