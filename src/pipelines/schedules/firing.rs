//! Firing the slots that are due. Any worker may: a slot's runs and the move to the next slot commit together.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use sqlx::{PgConnection, types::Json};
use uuid::Uuid;

use super::{CatchUp, Schedule};
use crate::{
    access::OrganizationId,
    db::Pool,
    pipelines::{self, runs},
    queue::{Origin, statistics},
};

/// Later than this, a slot was missed even though a worker was up: it could not reach the database.
const GRACE: TimeDelta = TimeDelta::seconds(60);
const MAX_SLOTS_AT_ONCE: usize = 100;
const LONGEST_REST: Duration = Duration::from_secs(1);
/// While runs wait for those before them.
const QUEUE_REST: Duration = Duration::from_millis(50);

/// Answers how long to rest.
pub async fn tick(pool: &Pool) -> Result<Duration> {
    let (seconds_to_next, any_waiting): (Option<f64>, bool) = sqlx::query_as(
        "select (select extract(epoch from min(next_slot) - clock_timestamp())::float8 from schedules),
                exists (select from runs where state = 'waiting')",
    )
    .fetch_one(pool)
    .await?;
    let to_next = Duration::from_secs_f64(seconds_to_next.unwrap_or(f64::from(u32::MAX)).max(0.0));
    if !to_next.is_zero() && !any_waiting {
        return Ok(to_next.min(LONGEST_REST));
    }
    let mut tx = pool.begin().await?;
    let our_turn = sqlx::query_scalar("select pg_try_advisory_xact_lock(hashtext('habilitalo schedules'))");
    if !our_turn.fetch_one(&mut *tx).await? {
        return Ok(QUEUE_REST);
    }
    let due: Vec<Due> = sqlx::query_as(
        "select name, definition, next_slot, now() from schedules where next_slot <= now() for update skip locked",
    )
    .fetch_all(&mut *tx)
    .await?;
    for schedule in &due {
        fire(&mut tx, schedule).await?;
    }
    start_waiting(&mut tx).await?;
    tx.commit().await?;
    Ok(if due.is_empty() { QUEUE_REST } else { Duration::ZERO })
}

#[derive(sqlx::FromRow)]
struct Due {
    name: String,
    definition: Json<Schedule>,
    next_slot: DateTime<Utc>,
    now: DateTime<Utc>,
}

async fn fire(connection: &mut PgConnection, due: &Due) -> Result<()> {
    let &Due { ref name, definition: Json(ref schedule), next_slot: first, now } = due;
    let up_since = statistics::workers(&mut *connection).await?.first().map_or(now, |oldest| oldest.started_at);
    let slots = slots_to_fire(schedule, first, up_since.max(now - GRACE), now);
    let mut organizations = schedule.organizations(connection).await?;
    let mut skipped = 0;
    // With `all`, no slot may be dropped, so its runs queue up instead.
    if !schedule.overlap && schedule.catch_up != CatchUp::All && !slots.is_empty() {
        // A backfill, which someone requested, only delays the slot.
        let unfinished = "select organization_id from runs
                          where schedule = $1 and (state = 'running' or state = 'waiting') and requested_by is null";
        let busy: Vec<OrganizationId> = sqlx::query_scalar(unfinished).bind(name).fetch_all(&mut *connection).await?;
        skipped = organizations.extract_if(.., |organization| busy.contains(organization)).count() * slots.len();
    }
    if skipped > 0 {
        tracing::warn!(schedule = name, runs = skipped, "skipped a slot, because the run before is still going");
    }
    queue_runs(connection, name, schedule, &organizations, &slots, None).await?;
    let done_through = slots.last().copied().filter(|_| slots.len() >= MAX_SLOTS_AT_ONCE).unwrap_or(now);
    sqlx::query(
        "update schedules set next_slot = $2, last_slot = coalesce($3, last_slot), overlaps_skipped = overlaps_skipped + $4
         where name = $1",
    )
    .bind(name)
    .bind(schedule.timetable().after(done_through).next())
    .bind(slots.last())
    .bind(skipped as i64)
    .execute(connection)
    .await?;
    Ok(())
}

/// Of the slots from `first` to `now`, those before `on_time_since` were missed.
fn slots_to_fire(
    schedule: &Schedule,
    first: DateTime<Utc>,
    on_time_since: DateTime<Utc>,
    now: DateTime<Utc>,
) -> Vec<DateTime<Utc>> {
    let timetable = schedule.timetable();
    let start = match schedule.catch_up {
        CatchUp::All => first,
        CatchUp::Last => timetable.last_between(first, on_time_since).unwrap_or(first),
        CatchUp::None => on_time_since.max(first),
    };
    let from_start = timetable.after(start - TimeDelta::nanoseconds(1));
    from_start.take_while(|&slot| slot <= now).take(MAX_SLOTS_AT_ONCE).collect()
}

/// Answers how many runs were made. A slot that has one already gets no other.
pub(super) async fn queue_runs(
    connection: &mut PgConnection,
    name: &str,
    schedule: &Schedule,
    organizations: &[OrganizationId],
    slots: &[DateTime<Utc>],
    user: Option<&str>,
) -> Result<u64> {
    let pipeline = pipelines::named(connection, &schedule.pipeline).await?;
    let each_organization = |&slot| {
        let origin = move |&organization| Origin { user: user.map(str::to_owned), ..Origin::new(organization) };
        organizations.iter().map(move |organization| (origin(organization), Some(slot)))
    };
    let wanted: Vec<_> = slots.iter().flat_map(each_organization).collect();
    Ok(runs::create(connection, &pipeline, Some(name), &wanted).await?.len() as u64)
}

/// Each organization's runs of a schedule start in the order of their slots, one at a time unless they may overlap.
async fn start_waiting(connection: &mut PgConnection) -> Result<()> {
    let free: Vec<Uuid> = sqlx::query_scalar(
        "select id from (
            select distinct on (schedule, organization_id) id, schedule, organization_id from runs
            where state = 'waiting' and organization_id not in (select id from organizations where suspended_at is not null)
            order by schedule, organization_id, slot) first
         where (select (definition -> 'overlap')::boolean from schedules where name = schedule)
            or not exists (select from runs r where state = 'running' and r.schedule = first.schedule
                           and r.organization_id = first.organization_id)
         order by id",
    )
    .fetch_all(&mut *connection)
    .await?;
    for run in free {
        runs::begin(connection, run).await?;
    }
    Ok(())
}
