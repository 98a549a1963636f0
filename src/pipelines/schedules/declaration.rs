//! The `schedules` section of `pipelines.yaml`.

use anyhow::Result;
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, types::Json};

use super::timetable::{Cron, Timetable};
use crate::{
    access::{OrganizationId, organizations::Timezone},
    db::text_enum,
    declarations::{Fault, Name, unknown},
};

text_enum!(
    /// Which of the slots that passed while no worker ran are fired afterwards.
    #[derive(Default)]
    CatchUp { None = "none", #[default] Last = "last", All = "all" }
);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub pipeline: String,
    cron: Cron,
    #[serde(default)]
    pub timezone: Timezone,
    #[serde(default)]
    pub catch_up: CatchUp,
    /// Start a run even if the one before is still going.
    #[serde(default)]
    pub overlap: bool,
    /// By default all, those made later too.
    organizations: Option<Vec<Name>>,
}

impl Schedule {
    pub fn check<'a>(&self, pipelines: impl Iterator<Item = &'a str> + Clone) -> Result<(), Fault> {
        match pipelines.clone().any(|name| name == self.pipeline) {
            true => Ok(()),
            false => Err(Fault::at("pipeline", unknown("pipeline", &self.pipeline, pipelines))),
        }
    }

    pub fn timetable(&self) -> Timetable<'_> {
        Timetable { cron: &self.cron, zone: self.timezone.0 }
    }

    /// Those that it starts runs for, which no suspended one is.
    pub async fn organizations(&self, connection: &mut PgConnection) -> Result<Vec<OrganizationId>> {
        let names: Option<Vec<&str>> =
            self.organizations.as_ref().map(|names| names.iter().map(|name| &**name).collect());
        let statement = "select id from organizations where ($1::text[] is null or name = any ($1)) and suspended_at is null order by id";
        Ok(sqlx::query_scalar(statement).bind(names).fetch_all(connection).await?)
    }
}

/// Replaces the stored schedules. One whose times are unchanged keeps its place, and any slots that it has missed.
pub async fn store(connection: &mut PgConnection, schedules: &IndexMap<Name, Schedule>) -> Result<()> {
    let names: Vec<&str> = schedules.keys().map(|name| &**name).collect();
    let now: DateTime<Utc> =
        sqlx::query_scalar("with gone as (delete from schedules where name <> all ($1)) select now()")
            .bind(names)
            .fetch_one(&mut *connection)
            .await?;
    for (name, schedule) in schedules {
        sqlx::query(
            "insert into schedules as old (name, definition, next_slot) values ($1, $2, $3)
             on conflict (name) do update set definition = $2, next_slot =
                case when (old.definition -> 'cron', old.definition -> 'timezone') = ($2 -> 'cron', $2 -> 'timezone')
                     then old.next_slot else $3 end",
        )
        .bind(&**name)
        .bind(Json(schedule))
        .bind(schedule.timetable().after(now).next())
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
}
