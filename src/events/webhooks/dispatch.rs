//! `webhook.dispatch`: turns a stretch of events into one endpoint's deliveries.

use anyhow::Result;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{Deliver, Format, filter, missed};
use crate::{
    access::OrganizationId,
    db::OrderedIds,
    events::{
        Cause,
        block::{Block, Stored, select_blocks},
        publish::Sequences,
    },
    queue::{self, Attempt, Job, NewJob, Origin, Outcome, Overrides, Placement, RetryOverrides},
};

#[derive(Serialize, Deserialize)]
pub struct Dispatch {
    pub(super) endpoint: Uuid,
    /// Whose events they are. The job itself belongs to the endpoint's organization, which may be a back office.
    pub(super) organization: OrganizationId,
    #[serde(flatten)]
    pub(super) sequences: Sequences,
}

/// What deciding and queueing an endpoint's deliveries needs of it.
#[derive(FromRow)]
pub(super) struct Subscription {
    id: Uuid,
    organization_id: OrganizationId,
    events: Vec<String>,
    format: Format,
    #[sqlx(json(nullable))]
    retry: Option<RetryOverrides>,
    enabled: bool,
}

macro_rules! select_subscriptions {
    ($condition:literal) => {
        concat!("select id, organization_id, events, format, retry, disabled_at is null and removed_at is null as enabled from webhook_endpoints where ", $condition)
    };
}

impl Subscription {
    pub async fn find(connection: &mut PgConnection, id: Uuid) -> Result<Option<Self>> {
        Ok(sqlx::query_as(select_subscriptions!("id = $1")).bind(id).fetch_optional(connection).await?)
    }

    /// Outside any step, since deliveries hold up no run.
    fn origin(&self, trace_id: Uuid) -> Origin {
        Origin { organization: self.organization_id, step: None, trace_id, user: None }
    }

    pub fn delivery(&self, organization: OrganizationId, event: &Stored<'_>) -> Result<NewJob> {
        let job = Deliver {
            endpoint: self.id,
            organization,
            block: event.block.first_sequence,
            sequence: event.sequence,
            event_id: event.id,
            event_type: event.r#type.to_owned(),
            format: self.format,
        };
        let mut job = NewJob::of(&job, &self.origin(event.block.trace_id))?;
        job.placement.feed.clone_from(&event.block.feed);
        Ok(NewJob { overrides: Overrides { retry: self.retry, ..Overrides::default() }, ..job })
    }
}

pub(in crate::events) async fn fan_out(
    connection: &mut PgConnection,
    cause: Cause<'_>,
    sequences: Sequences,
    types: &[String],
) -> Result<()> {
    let organization = cause.origin.organization;
    let query = sqlx::query_as(select_subscriptions!(
        "organization_id = any (array(select id from organizations where sees_all_events) || $1::bigint)"
    ));
    let subscriptions: Vec<Subscription> = query.bind(organization).fetch_all(&mut *connection).await?;
    let interested = subscriptions.iter().filter(|one| types.iter().any(|r#type| filter::wants(&one.events, r#type)));
    let job = |one: &Subscription| {
        NewJob::of(&Dispatch { endpoint: one.id, organization, sequences }, &one.origin(cause.origin.trace_id))
    };
    queue::enqueue(connection, &interested.map(job).collect::<Result<Vec<_>>>()?).await.map(drop)
}

impl Job for Dispatch {
    const KIND: &str = "webhook.dispatch";
    type Needs = ();

    fn placement(&self) -> Placement {
        Placement { lane: Some(self.endpoint), ..Placement::default() }
    }

    async fn run(self, attempt: &Attempt, (): &()) -> Result<Outcome> {
        let mut tx = attempt.pool().begin().await?;
        let Some(subscription) = Subscription::find(&mut tx, self.endpoint).await? else {
            return Ok(Outcome::Cancel("the endpoint was deleted".into()));
        };
        let jobs = self.deliveries(&mut tx, &subscription).await?;
        match subscription.enabled {
            true => {
                missed::forget(&mut tx, &self).await?;
                queue::enqueue(&mut tx, &jobs).await?;
            }
            false => missed::note(&mut tx, &[(self, jobs.len())]).await?,
        }
        attempt.commit(tx, Outcome::Done).await
    }
}

impl Dispatch {
    pub(super) async fn deliveries(
        &self,
        connection: &mut PgConnection,
        subscription: &Subscription,
    ) -> Result<Vec<NewJob>> {
        let Sequences { first, last } = self.sequences;
        let blocks = sqlx::query_as(select_blocks!(
            "organization_id = $1 and first_sequence <= $3 and first_sequence >= (
                select max(first_sequence) from event_blocks where organization_id = $1 and first_sequence <= $2)
             order by first_sequence"
        ));
        let mut blocks = blocks.bind(self.organization).bind(first).bind(last).fetch(connection);
        let (mut jobs, mut ids) = (Vec::new(), OrderedIds::new());
        while let Some::<Block>(block) = blocks.try_next().await? {
            for event in block.events() {
                let event = event?;
                if (first..=last).contains(&event.sequence)
                    && event.is_for_subscribers()
                    && filter::wants(&subscription.events, event.r#type)
                {
                    jobs.push(NewJob { id: ids.next_id(), ..subscription.delivery(self.organization, &event)? });
                }
            }
        }
        Ok(jobs)
    }
}
