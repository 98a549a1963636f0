//! Schedules: pipelines that start by the clock.

mod declaration;
mod firing;
mod timetable;

use anyhow::Result;
use chrono::{DateTime, NaiveDate, Utc};
pub use declaration::{CatchUp, Schedule, store};
pub use firing::tick;
use serde::Serialize;
use sqlx::{FromRow, PgConnection, PgExecutor, types::Json};
pub use timetable::Timetable;
use utoipa::ToSchema;

use crate::{
    access::OrganizationId,
    declarations::unknown,
    problem::{invalid, not_found},
    queue::Origin,
};

const MAX_BACKFILL_RUNS: usize = 10_000;

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleView {
    pub name: String,
    pub pipeline: String,
    pub cron: String,
    pub timezone: String,
    pub catch_up: CatchUp,
    pub next_slot: Option<DateTime<Utc>>,
    pub last_slot: Option<DateTime<Utc>>,
    /// Runs that were not started because the one before was still going, in all organizations.
    pub overlaps_skipped: i64,
}

/// Those that start runs for the organization, or all.
pub async fn list(db: impl PgExecutor<'_>, organization: Option<OrganizationId>) -> Result<Vec<ScheduleView>> {
    let statement = "
        select name, d.pipeline, d.cron, d.timezone, d.catch_up, next_slot, last_slot, overlaps_skipped
        from schedules, jsonb_to_record(definition) as d (pipeline text, cron text, timezone text, catch_up text, organizations text[])
        where $1::bigint is null or d.organizations is null or (select name from organizations where id = $1) = any (d.organizations)
        order by name";
    Ok(sqlx::query_as(statement).bind(organization).fetch_all(db).await?)
}

pub async fn named(
    connection: &mut PgConnection,
    organization: Option<OrganizationId>,
    name: &str,
) -> Result<Schedule> {
    let known = list(&mut *connection, organization).await?;
    if known.iter().all(|schedule| schedule.name != name) {
        return Err(not_found(unknown("schedule", name, known.iter().map(|schedule| schedule.name.as_str()))));
    }
    let schedule = sqlx::query_scalar::<_, Json<Schedule>>("select definition from schedules where name = $1");
    Ok(schedule.bind(name).fetch_one(connection).await?.0)
}

/// Queues a run for each past slot of those days that has none, to go one after another. Answers how many each of
/// the origins' organizations got.
pub async fn backfill(
    connection: &mut PgConnection,
    (name, schedule): (&str, &Schedule),
    origins: &[Origin],
    [from, to]: [NaiveDate; 2],
) -> Result<Vec<u64>> {
    if from > to || from < NaiveDate::default() {
        return Err(invalid("INVALID_RANGE", "the first day must be from 1970 on, and not after the last"));
    }
    let most_slots = MAX_BACKFILL_RUNS / origins.len().max(1);
    let timetable = schedule.timetable();
    let slots: Vec<_> =
        timetable.on_days(from, to).take_while(|&slot| slot <= Utc::now()).take(most_slots + 1).collect();
    if slots.len() > most_slots {
        return Err(invalid(
            "TOO_MANY_SLOTS",
            format!("a backfill makes up to {MAX_BACKFILL_RUNS} runs; take fewer days"),
        ));
    }
    let mut made = Vec::new();
    for origin in origins {
        made.push(
            firing::queue_runs(connection, name, schedule, &[origin.organization], &slots, origin.user.as_deref())
                .await?,
        );
    }
    Ok(made)
}
