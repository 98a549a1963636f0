//! How a higher subject hears of events: a job of its kind is queued with each publication that has some for it.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{
    Cause,
    log::{self, LoggedEvent},
    publish::Sequences,
};
use crate::{
    access::OrganizationId,
    db::Pool,
    page::{MAX_PAGE_ITEMS, PageRequest},
    queue::{self, NewJob, Origin, Placement},
};

/// The arguments of a listener's job.
#[derive(Serialize, Deserialize)]
pub struct Heard {
    pub listener: String,
    pub r#type: String,
    /// Whose events they are. The job belongs to the listener's organization, which may be a back office.
    organization: OrganizationId,
    sequences: Sequences,
}

/// Replaces what a listener hears. Each type says whether backfill is wanted too.
pub async fn listen(
    connection: &mut PgConnection,
    organization: OrganizationId,
    [job_kind, listener]: [&str; 2],
    types: impl Iterator<Item = (&str, bool)>,
) -> Result<()> {
    let (types, backfill): (Vec<_>, Vec<_>) = types.collect();
    for statement in [
        "delete from event_listeners where (organization_id, job_kind, listener) = ($1, $2, $3)",
        "insert into event_listeners select $1, type, $2, $3, backfill from unnest($4::text[], $5::boolean[]) as t (type, backfill)",
    ] {
        let query = sqlx::query(statement).bind(organization).bind(job_kind).bind(listener);
        query.bind(&types).bind(&backfill).execute(&mut *connection).await?;
    }
    Ok(())
}

pub(super) async fn tell(
    connection: &mut PgConnection,
    cause: Cause<'_>,
    sequences: Sequences,
    types: &[String],
) -> Result<()> {
    let organization = cause.origin.organization;
    let listening = sqlx::query_as::<_, (OrganizationId, String, String, String)>(
        "select organization_id, job_kind, listener, type from event_listeners
         where organization_id = any (array(select id from organizations where sees_all_events) || $1::bigint)
           and type = any ($2) and (wants_backfill or not $3)",
    );
    let mut jobs = Vec::new();
    for (owner, kind, listener, r#type) in
        listening.bind(organization).bind(types).bind(cause.backfill).fetch_all(&mut *connection).await?
    {
        let args = serde_json::to_vec(&Heard { listener, r#type, organization, sequences })?;
        let origin = Origin { trace_id: cause.origin.trace_id, ..Origin::new(owner) };
        jobs.push(NewJob::named(&kind, args, Placement::default(), &origin));
    }
    queue::enqueue(connection, &jobs).await.map(drop)
}

impl Heard {
    /// Its next events, in order. None are left when it answers none.
    pub async fn take(&mut self, pool: &Pool) -> Result<Vec<LoggedEvent>> {
        let Sequences { first, last } = self.sequences;
        if first > last {
            return Ok(Vec::new());
        }
        let limit = (last - first + 1).min(MAX_PAGE_ITEMS.into()) as u32;
        let request = PageRequest { limit: Some(limit), cursor: Some((first - 1).to_string()) };
        let mut events = log::read(pool, Some(self.organization), Some(&self.r#type), &request).await?.items;
        self.sequences.first = events.last().map_or(last, |event| event.sequence) + 1;
        events.retain(|event| event.sequence <= last);
        Ok(events)
    }
}
