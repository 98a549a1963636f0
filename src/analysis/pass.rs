//! `analysis.run`: judges again every movement from the earliest that has changed.

use anyhow::Result;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgExecutor, types::Json};
use tokio::task::spawn_blocking;
use uuid::Uuid;

use super::{anomalies, history, outliers, patterns, recurrence, series, settings};
use crate::{
    access::OrganizationId,
    db::{self, Pool},
    events::{Cause, Publication},
    feeds::changes,
    queue::{Attempt, Job, Outcome, Placement},
};

#[derive(Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Analyze {
    /// Judge the whole history, and not only what has changed.
    pub full: bool,
}

/// The day to judge from, if any, and the changes that it covers.
async fn due_from(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    settings: &settings::Settings,
) -> Result<(Option<NaiveDate>, Vec<i64>)> {
    let due = sqlx::query_as(
        "select case when (select analyzed_with from analysis_settings where organization_id = $1) <> $2 then $3 else min(since) end,
                coalesce(array_agg(id), '{}')
         from movement_changes where organization_id = $1",
    );
    Ok(due.bind(organization).bind(Json(settings)).bind(NaiveDate::default()).fetch_one(db).await?)
}

pub async fn is_due(pool: &Pool, organization: OrganizationId) -> Result<bool> {
    Ok(due_from(pool, organization, &settings::get(pool, organization).await?).await?.0.is_some())
}

impl Job for Analyze {
    const KIND: &str = changes::ANALYSIS_KIND;
    const PUBLIC: bool = true;
    type Needs = ();

    fn placement(&self) -> Placement {
        changes::analysis_placement()
    }

    async fn run(self, attempt: &Attempt, (): &()) -> Result<Outcome> {
        let (organization, beginning) = (attempt.origin.organization, NaiveDate::default());
        let mut snapshot = db::begin_snapshot(attempt.pool()).await?;
        let settings = settings::get(&mut *snapshot, organization).await?;
        let (changed_from, changes) = due_from(&mut *snapshot, organization, &settings).await?;
        let Some(mut since) = self.full.then_some(beginning).or(changed_from) else { return Ok(Outcome::Done) };
        let reaches = history::reaches(&mut snapshot, organization).await?;
        let accounts: Vec<Uuid> = reaches.keys().copied().collect();
        let (items, new_from, series) = loop {
            let items =
                history::since(&mut snapshot, organization, &accounts, outliers::horizon(since, &settings)).await?;
            let new_from = items.partition_point(|item| item.date < since);
            match series::affected(&mut snapshot, organization, since, &items[new_from..], &reaches).await? {
                Some(series) => break (items, new_from, series),
                None => since = beginning,
            }
        };
        let first_days = series::new_parties(&mut snapshot, organization, since, &items[new_from..]).await?;
        let judged = spawn_blocking(move || {
            let outliers = outliers::find(&items, since, &first_days, &reaches, &settings);
            let mut found = Vec::new();
            for (&key, of_wording) in &series {
                for pattern in recurrence::find(of_wording.searched(), &settings) {
                    let reach = reaches.get(&of_wording.account).map_or(beginning, |reach| reach.last);
                    found.push(patterns::Found {
                        key,
                        outlook: pattern.outlook(reach, &settings),
                        recurrence: pattern,
                    });
                }
            }
            (outliers, found, items.len() - new_from, first_days, series, settings)
        });
        let (outliers, found, movements, first_days, series, settings) = judged.await?;
        let named =
            outliers.iter().map(|outlier| outlier.movement).chain(found.iter().map(|one| one.recurrence.last().id));
        let told = history::told(&mut snapshot, named.collect()).await?;
        snapshot.commit().await?;

        let (mut tx, mut events) = (db::begin_for(attempt.pool(), movements).await?, <[Publication; 2]>::default());
        anomalies::replace(&mut tx, organization, since, &outliers, &told, &mut events).await?;
        let [mut events, backfill] = events;
        patterns::replace(&mut tx, organization, series.keys().copied().collect(), found, &told, &mut events).await?;
        series::store(&mut tx, organization, &series).await?;
        series::store_parties(&mut tx, organization, since, &first_days).await?;
        let finish = sqlx::query(
            "with dealt_with as (delete from movement_changes where id = any ($2))
             insert into analysis_settings (organization_id, analyzed_with) values ($1, $3)
             on conflict (organization_id) do update set analyzed_with = $3",
        );
        finish.bind(organization).bind(changes).bind(Json(settings)).execute(&mut *tx).await?;
        backfill.publish(&mut tx, Cause { backfill: true, ..Cause::of(&attempt.origin) }).await?;
        events.publish(&mut tx, Cause::of(&attempt.origin)).await?;
        attempt.report(&json!({ "movements": movements, "anomalies": outliers.len() }))?;
        attempt.commit(tx, Outcome::Done).await
    }
}
