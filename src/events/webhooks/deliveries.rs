//! An endpoint's deliveries, which are its jobs: their history, replaying them, and the test ping.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Deliver, Dispatch, dispatch::Subscription, endpoints::Endpoint};
use crate::{
    access::OrganizationId,
    declarations::Moment,
    events::{
        Cause, Event, Publication,
        block::{Block, Stored},
        publish::Sequences,
    },
    page::{Page, PageRequest},
    problem::{conflict, invalid, not_found},
    queue::{
        self, Job, JobState, NewJob, Origin, Queue, control,
        inspect::{self, AttemptView, JobFilter, JobView, Selection},
        lanes,
    },
};

const MAX_REPLAYED_BLOCKS: i64 = 100_000;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    /// Also its job's id.
    pub id: Uuid,
    pub event_id: Uuid,
    pub event_type: String,
    pub sequence: i64,
    pub state: JobState,
    pub created_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    pub next_attempt_at: Option<DateTime<Utc>>,
    pub attempts: Vec<DeliveryAttempt>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeliveryAttempt {
    pub started_at: DateTime<Utc>,
    #[serde(flatten)]
    pub answered: Answered,
    pub error: Option<String>,
}

/// What an attempt reports.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Answered {
    /// Null if no reply came.
    pub status: Option<u16>,
    pub duration_ms: Option<u64>,
    /// The start of the reply.
    pub response: Option<String>,
}

impl Delivery {
    fn of(job: JobView) -> Result<Self> {
        let Deliver { event_id, event_type, sequence, .. } = serde_json::from_str(job.args.get())?;
        let attempt = |AttemptView { started_at, error, result, .. }| {
            let reported = result.and_then(|result| serde_json::from_value(result).ok());
            DeliveryAttempt { started_at, error, answered: reported.unwrap_or_default() }
        };
        let next_attempt_at = matches!(job.state, JobState::Waiting | JobState::Retrying).then_some(job.run_at);
        let attempts = job.attempts.into_iter().map(attempt).collect();
        Ok(Self {
            id: job.id,
            event_id,
            event_type,
            sequence,
            state: job.state,
            created_at: job.created_at,
            ended_at: job.ended_at,
            next_attempt_at,
            attempts,
        })
    }
}

fn jobs_of(endpoint: &Endpoint, state: Option<JobState>) -> Selection {
    let filter = JobFilter { kind: Some(Deliver::KIND.into()), state, ..JobFilter::default() };
    Selection { lane: Some(endpoint.id), ..Selection::matching(Some(endpoint.organization_id), filter) }
}

/// Newest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    endpoint: &Endpoint,
    state: Option<JobState>,
    request: &PageRequest,
) -> Result<Page<Delivery>> {
    let Page { items, next_cursor } = inspect::list(db, &jobs_of(endpoint, state), request).await?;
    Ok(Page { items: items.into_iter().map(Delivery::of).collect::<Result<_>>()?, next_cursor })
}

/// What to send again. Give one of `delivery`, `failed` and `since`.
#[derive(Default, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields, default)]
#[group(skip)]
pub struct Replay {
    /// This one delivery
    #[arg(long)]
    pub delivery: Option<Uuid>,
    /// All that failed or are waiting to be tried again, and all that it missed
    #[arg(long)]
    pub failed: bool,
    /// Every event from this time on that the endpoint wants, delivered or not
    #[arg(long)]
    pub since: Option<Moment>,
    /// With `since`: only those before this time
    #[arg(long)]
    pub until: Option<Moment>,
}

/// Answers how many events are on their way; of a time range, how many it has before the endpoint's filter.
pub async fn replay(
    queue: &Queue,
    connection: &mut PgConnection,
    origin: &Origin,
    endpoint: &Endpoint,
    replay: &Replay,
) -> Result<u64> {
    if !endpoint.enabled {
        return Err(conflict("ENDPOINT_DISABLED", "the endpoint is disabled; enable it first"));
    }
    let replayed = match *replay {
        Replay { delivery: Some(id), failed: false, since: None, until: None } => {
            let one = Selection { ids: Some(vec![id]), ..jobs_of(endpoint, None) };
            let found = inspect::list(&mut *connection, &one, &PageRequest::default()).await?;
            found.items.first().ok_or_else(|| not_found(format!("the endpoint has no delivery {id}")))?;
            let ended = [JobState::Succeeded, JobState::Failed, JobState::Cancelled];
            control::run_now(connection, &[id]).await? + queue.revive(connection, &[id], &ended).await?
        }
        Replay { delivery: None, failed: true, since: None, until: None } => {
            let missed = sqlx::query_as(
                "delete from missed_events where endpoint_id = $1 returning organization_id, first_sequence, last_sequence, count",
            );
            let missed = missed.bind(endpoint.id).fetch_all(&mut *connection).await?;
            let retrying = control::chosen(connection, &jobs_of(endpoint, Some(JobState::Retrying))).await?;
            let failed = control::chosen(connection, &jobs_of(endpoint, Some(JobState::Failed))).await?;
            dispatch(connection, origin, endpoint, missed).await?
                + control::run_now(connection, &retrying).await?
                + queue.revive(connection, &failed, &[JobState::Failed]).await?
        }
        Replay { delivery: None, failed: false, since: Some(since), until } => {
            let blocks =
                blocks_between(connection, endpoint.organization_id, since.0, until.map(|moment| moment.0)).await?;
            dispatch(connection, origin, endpoint, blocks).await?
        }
        _ => return Err(invalid("INVALID_REPLAY", "give one of delivery, failed and since")),
    };
    lanes::release(connection, Deliver::KIND, endpoint.id).await?;
    Ok(replayed)
}

/// An organization, its first and last sequence numbers, and a count of events.
type Stretch = (OrganizationId, i64, i64, i32);

async fn blocks_between(
    connection: &mut PgConnection,
    reader: OrganizationId,
    since: DateTime<Utc>,
    until: Option<DateTime<Utc>>,
) -> Result<Vec<Stretch>> {
    let blocks = sqlx::query_as(
        "select organization_id, first_sequence, first_sequence + count - 1, count from event_blocks
         where (organization_id = $1 or (select sees_all_events from organizations where id = $1))
           and created_at >= $2 and created_at < coalesce($3, 'infinity') order by created_at, first_sequence limit $4",
    );
    let blocks =
        blocks.bind(reader).bind(since).bind(until).bind(MAX_REPLAYED_BLOCKS + 1).fetch_all(connection).await?;
    if blocks.len() as i64 > MAX_REPLAYED_BLOCKS {
        return Err(invalid("TOO_MANY_EVENTS", "that time has too many events; replay it in parts"));
    }
    Ok(blocks)
}

async fn dispatch(
    connection: &mut PgConnection,
    origin: &Origin,
    endpoint: &Endpoint,
    stretches: Vec<Stretch>,
) -> Result<u64> {
    let job = |&(organization, first, last, _): &Stretch| {
        NewJob::of(&Dispatch { endpoint: endpoint.id, organization, sequences: Sequences { first, last } }, origin)
    };
    queue::enqueue(connection, &stretches.iter().map(job).collect::<Result<Vec<_>>>()?).await?;
    Ok(stretches.iter().map(|stretch| u64::from(stretch.3.unsigned_abs())).sum())
}

/// A test, sent only to the endpoint that asked for it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ping {
    webhook_endpoint_id: Uuid,
}

impl Event for Ping {
    const TYPE: &'static str = "webhook.ping";
}

impl Stored<'_> {
    pub(super) fn is_for_subscribers(&self) -> bool {
        self.r#type != Ping::TYPE
    }
}

/// Goes ahead of the backlog, once, and even to a disabled endpoint. Answers the delivery's id.
pub async fn ping(connection: &mut PgConnection, origin: &Origin, endpoint: &Endpoint) -> Result<Uuid> {
    let logged =
        Publication::of(&Ping { webhook_endpoint_id: endpoint.id })?.append(connection, Cause::of(origin)).await?;
    let sequence = logged.context("the ping was not logged")?.first;
    let block = Block::get(&mut *connection, origin.organization, sequence).await?;
    let subscription = Subscription::find(connection, endpoint.id).await?.context("the endpoint was deleted")?;
    let mut job = subscription.delivery(origin.organization, &block.event(sequence)?)?;
    job.priority = i32::MAX;
    job.overrides.retry.get_or_insert_default().attempts = Some(std::num::NonZeroU16::MIN);
    lanes::release(connection, Deliver::KIND, endpoint.id).await?;
    Ok(queue::enqueue(connection, &[job]).await?[0].id)
}

/// How the webhooks of some traces stand.
#[derive(Clone, Copy, Debug, Default, sqlx::FromRow)]
pub struct Backlog {
    /// Dispatches and first attempts that are under way, or could be now.
    pub ready: i64,
    /// Every delivery or dispatch that is unfinished.
    pub unfinished: i64,
}

pub async fn backlog(db: impl PgExecutor<'_>, traces: &[Uuid]) -> Result<Backlog> {
    let statement = "
        select count(*) filter (where state <> 'retrying' and kind not in (select kind from paused_kinds)
                                  and (kind, lane) not in (select kind, lane from held_lanes)) as ready, count(*) as unfinished
        from all_jobs where state in ('waiting', 'retrying', 'running') and kind = any ($1) and trace_id = any ($2)";
    Ok(sqlx::query_as(statement).bind([Deliver::KIND, Dispatch::KIND]).bind(traces).fetch_one(db).await?)
}
