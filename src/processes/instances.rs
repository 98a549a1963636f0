//! Looking at instances, and what people do to them.

use anyhow::{Result, bail};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor, Row};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{
    Remark,
    advance::{self, Snapshot, problem},
};
use crate::{
    access::OrganizationId,
    bpmn::{
        Variables,
        engine::{Incident, Phase, Refusal, Stimulus},
    },
    db::text_enum,
    declarations::Moment,
    page::{Page, PageRequest},
    problem::{conflict, invalid, not_found},
    queue::Origin,
};

text_enum!(InstanceState {
    Active = "active",
    /// A token has stopped, and needs a person
    Incident = "incident",
    Completed = "completed",
    Cancelled = "cancelled",
});

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceSummary {
    pub id: Uuid,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub organization: String,
    /// The definition's key.
    pub process: String,
    pub version: i32,
    pub definition_id: Uuid,
    pub state: InstanceState,
    pub business_key: Option<String>,
    /// Null if no person started it.
    pub initiator: Option<String>,
    pub created_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Instance {
    #[serde(flatten)]
    pub summary: InstanceSummary,
    #[schema(value_type = Object)]
    pub variables: Variables,
    pub tokens: Vec<TokenView>,
    pub incidents: Vec<IncidentView>,
}

text_enum!(Wait {
    Call = "call",
    Task = "task",
    Timer = "timer",
    Message = "message",
    /// The other tokens of a join
    Join = "join",
    /// What runs inside it, or the first of its events
    Inner = "inner",
    Retry = "retry",
});

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenView {
    pub element: String,
    pub waits_for: Wait,
    pub since: DateTime<Utc>,
    pub due: Option<DateTime<Utc>>,
    pub message: Option<String>,
    /// Of its call or timer.
    pub job_id: Option<Uuid>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct IncidentView {
    pub element: String,
    #[serde(flatten)]
    pub incident: Incident,
    pub job_id: Option<Uuid>,
}

#[derive(Clone, Default, Deserialize, IntoParams, clap::Args)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct InstanceFilter {
    /// Only instances of the process with this key
    #[arg(long)]
    pub process: Option<String>,
    #[arg(long)]
    #[param(inline)]
    pub state: Option<InstanceState>,
    #[arg(long)]
    pub business_key: Option<String>,
    #[arg(long)]
    pub initiator: Option<String>,
    /// Only those started at or after this time
    #[arg(long)]
    pub since: Option<Moment>,
    /// Only those started before this time
    #[arg(long)]
    pub until: Option<Moment>,
}

macro_rules! select_instances {
    ($columns:literal, $condition:literal) => {
        concat!(
            "select i.id, i.organization_id, (select name from organizations o where o.id = i.organization_id) as organization, key as process, version,
                    definition_id, state, business_key, initiator, i.created_at, ended_at",
            $columns,
            " from process_instances i join process_definitions d on d.id = definition_id
             where ($1::bigint is null or i.organization_id = $1) and ",
            $condition
        )
    };
}

/// Newest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    filter: &InstanceFilter,
    request: &PageRequest,
) -> Result<Page<InstanceSummary>> {
    let query = sqlx::query_as(select_instances!(
        "",
        "($2::text is null or key = $2) and ($3::text is null or state = $3) and ($4::text is null or business_key = $4)
         and ($5::text is null or initiator = lower($5)) and ($6::timestamptz is null or i.created_at >= $6)
         and ($7::timestamptz is null or i.created_at < $7) and ($8::uuid is null or i.id < $8) order by i.id desc limit $9"
    ));
    let query = query
        .bind(organization)
        .bind(&filter.process)
        .bind(filter.state)
        .bind(&filter.business_key)
        .bind(&filter.initiator);
    let query = query.bind(filter.since.map(|moment| moment.0)).bind(filter.until.map(|moment| moment.0));
    let query = query.bind(request.after::<Uuid>()?).bind(request.rows()?).persistent(false);
    Ok(request.page(query.fetch_all(db).await?, |instance: &InstanceSummary| instance.id))
}

pub async fn get(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<Instance> {
    let row = sqlx::query(select_instances!(", snapshot", "i.id = $2"))
        .bind(organization)
        .bind(id)
        .fetch_optional(db)
        .await?;
    let row = row.ok_or_else(|| not_found(format!("there is no process instance {id}")))?;
    let Snapshot { state, jobs, .. } = row.try_get::<&str, _>("snapshot")?.try_into()?;
    let (mut tokens, mut incidents) = (Vec::new(), Vec::new());
    let variables = state.latest_variables().map(|(name, value)| (name.clone(), value.clone())).collect();
    for (id, token) in state.tokens {
        let (element, job_id) = (token.element, jobs.get(&id).copied());
        let (waits_for, due, message) = match token.phase {
            _ if token.incident.is_some() => (Wait::Retry, None, None),
            Phase::Arriving(_) | Phase::Starting | Phase::Leaving => (Wait::Retry, None, None),
            Phase::Joining(_) => (Wait::Join, None, None),
            Phase::Enclosing | Phase::Repeating(_) | Phase::Racing => (Wait::Inner, None, None),
            Phase::Calling(_) => (Wait::Call, None, None),
            Phase::Assigned(assignment) => (Wait::Task, assignment.due, None),
            Phase::Timer(alarm) => (Wait::Timer, Some(alarm.due), None),
            Phase::Message(name) => (Wait::Message, None, Some(name)),
        };
        incidents.extend(token.incident.map(|incident| IncidentView { element: element.clone(), incident, job_id }));
        tokens.push(TokenView { element, waits_for, since: token.since, due, message, job_id });
    }
    Ok(Instance { summary: InstanceSummary::from_row(&row)?, variables, tokens, incidents })
}

/// `otherwise` is the code and the words for an instance that cannot take the stimulus.
async fn act(
    connection: &mut PgConnection,
    origin: &Origin,
    id: Uuid,
    stimulus: Stimulus,
    otherwise: (&'static str, &str),
) -> Result<Instance> {
    match advance::by_person(connection, id, origin.user.as_ref(), stimulus).await? {
        Err(Refusal::NotWaiting) => Err(conflict(otherwise.0, format!("the instance {}", otherwise.1))),
        Err(refusal) => Err(problem(refusal)),
        Ok(()) => get(connection, None, id).await,
    }
}

/// A call is sent again with the same bytes and the same idempotency key.
pub async fn retry(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Instance> {
    act(connection, origin, id, Stimulus::Retry, ("NO_INCIDENT", "has no incident")).await
}

pub async fn cancel(connection: &mut PgConnection, origin: &Origin, id: Uuid, remark: Remark) -> Result<Instance> {
    act(connection, origin, id, Stimulus::Cancel { reason: remark.checked()? }, ("INSTANCE_ENDED", "has ended")).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Message {
    pub name: String,
    /// Give this or `instanceId`.
    pub business_key: Option<String>,
    pub instance_id: Option<Uuid>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub variables: Variables,
}

/// To the one instance that waits for it. A message is not kept for later, and starts nothing.
pub async fn deliver(connection: &mut PgConnection, origin: &Origin, message: Message) -> Result<Instance> {
    let Message { name, business_key, instance_id, variables } = message;
    if business_key.is_none() && instance_id.is_none() {
        bail!(invalid("INVALID_REQUEST", "give the `businessKey` or the `instanceId` of the instance that waits"));
    }
    let waiting = sqlx::query_scalar(
        "select id from process_instances where organization_id = $1 and $2 = any (messages)
           and ($3::text is null or business_key = $3) and ($4::uuid is null or id = $4) limit 2",
    );
    let waiting = waiting.bind(origin.organization).bind(&name).bind(business_key).bind(instance_id).persistent(false);
    match waiting.fetch_all(&mut *connection).await?[..] {
        [] => Err(not_found(format!("no such instance is waiting for the message `{name:.200}`"))),
        [id] => {
            act(connection, origin, id, Stimulus::Message { name, variables }, ("NOT_WAITING", "has stopped waiting"))
                .await
        }
        _ => Err(conflict(
            "AMBIGUOUS_MESSAGE",
            "several instances with that business key wait for it; give the `instanceId`",
        )),
    }
}
