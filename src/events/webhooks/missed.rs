//! Events that an endpoint was not sent, because it was disabled or their job was cancelled. A replay sends them.

use anyhow::Result;
use sqlx::PgConnection;

use super::{Deliver, Dispatch, Ping, dispatch::Subscription};
use crate::{
    db::column,
    events::Event,
    queue::{Job, JobState, control::LockedJob},
};

/// Each stretch with how many of its events the endpoint wants.
pub(super) async fn note(connection: &mut PgConnection, stretches: &[(Dispatch, usize)]) -> Result<()> {
    sqlx::query(
        "insert into missed_events (endpoint_id, organization_id, first_sequence, last_sequence, count)
         select * from unnest($1::uuid[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[])
                       as stretch (endpoint, organization, first, last, count)
         where count > 0 and endpoint in (select id from webhook_endpoints) on conflict do nothing",
    )
    .bind(column(stretches, |(stretch, _)| stretch.endpoint))
    .bind(column(stretches, |(stretch, _)| stretch.organization))
    .bind(column(stretches, |(stretch, _)| stretch.sequences.first))
    .bind(column(stretches, |(stretch, _)| stretch.sequences.last))
    .bind(column(stretches, |(_, count)| *count as i64))
    .execute(connection)
    .await?;
    Ok(())
}

/// For a cancelled dispatch that is run after all.
pub(super) async fn forget(connection: &mut PgConnection, stretch: &Dispatch) -> Result<()> {
    sqlx::query(
        "delete from missed_events where (endpoint_id, organization_id, first_sequence, last_sequence) = ($1, $2, $3, $4)",
    )
    .bind(stretch.endpoint)
    .bind(stretch.organization)
    .bind(stretch.sequences.first)
    .bind(stretch.sequences.last)
    .execute(connection)
    .await?;
    Ok(())
}

/// Of the jobs that a person cancels. A delivery that has failed was in plain sight, and is only being dismissed.
pub async fn note_cancelled(connection: &mut PgConnection, jobs: &[LockedJob]) -> Result<()> {
    let mut stretches = Vec::new();
    for job in jobs {
        let args = job.args.as_deref().unwrap_or_default();
        if job.kind == Dispatch::KIND {
            let dispatch: Dispatch = serde_json::from_slice(args)?;
            if let Some(subscription) = Subscription::find(connection, dispatch.endpoint).await? {
                let count = dispatch.deliveries(connection, &subscription).await?.len();
                stretches.push((dispatch, count));
            }
        } else if job.kind == Deliver::KIND && job.state != JobState::Failed {
            let delivery: Deliver = serde_json::from_slice(args)?;
            stretches.extend((delivery.event_type != Ping::TYPE).then(|| (delivery.stretch(), 1)));
        }
    }
    if stretches.is_empty() { Ok(()) } else { note(connection, &stretches).await }
}
