use chrono::NaiveDate;

use super::{
    organizations,
    prelude::*,
    runs::{self, RunStarted},
};
use crate::{
    analysis::{
        self, Analyze,
        anomalies::{self, Anomaly, AnomalyFilter, AnomalyStatus},
        patterns::{self, Pattern, PatternStatus},
        settings::{self, Settings},
    },
    feeds::changes,
    pipelines::Pipeline,
};

/// Whether a change is waiting to be analyzed, and may be.
pub async fn is_due(actor: &Actor) -> Result<bool> {
    let scope = actor.one_scope().await?;
    Ok(!scope.is_suspended && analysis::is_due(actor.pool(), scope.id).await?)
}

pub async fn run(actor: &Actor, pass: &Analyze) -> Result<RunStarted> {
    let (mut change, origin) = actor.begin_here(Action::RunAnalysis).await?;
    let started = runs::start_in(actor, &mut change, &origin, &Pipeline::of_one("analysis", pass)?).await?;
    change.commit(started.run_id, json!(pass), started).await
}

pub async fn settings(actor: &Actor) -> Result<Settings> {
    settings::get(actor.pool(), actor.organization().await?).await
}

/// Replaces the settings, and has the history judged again.
pub async fn configure(actor: &Actor, wanted: Settings) -> Result<Settings> {
    let (mut change, origin) = actor.begin_here(Action::ConfigureAnalysis).await?;
    wanted.check().map_err(|fault| fault.into_problem("INVALID_REQUEST"))?;
    settings::store(&mut change, origin.organization, &wanted, false).await?;
    changes::queue_analysis(&mut change, &origin).await?;
    change.commit("settings", json!(wanted), wanted).await
}

pub async fn anomalies(actor: &Actor, filter: AnomalyFilter, page: &PageRequest) -> Result<Page<Anomaly>> {
    anomalies::list(actor.pool(), actor.organization().await?, filter, page).await
}

pub async fn mark_anomaly(actor: &Actor, id: Uuid, status: AnomalyStatus) -> Result<Anomaly> {
    let (mut change, origin) = actor.begin_here(Action::MarkAnomaly).await?;
    let before = anomalies::lock_status(&mut change, origin.organization, id).await?;
    change.require_seen(before.as_str())?;
    let anomaly = anomalies::review(&mut change, &origin, id, status).await?;
    change.commit(id, json!({ "from": before, "to": status }), anomaly).await
}

pub async fn patterns(actor: &Actor, status: Option<PatternStatus>, page: &PageRequest) -> Result<Page<Pattern>> {
    patterns::list(actor.pool(), actor.organization().await?, status, page).await
}

/// Those that are due in the 30 days from `from`, or from today.
pub async fn upcoming(actor: &Actor, from: Option<NaiveDate>) -> Result<Vec<Pattern>> {
    patterns::upcoming(actor.pool(), &organizations::current(actor).await?, from).await
}

pub async fn overdue(actor: &Actor) -> Result<Vec<Pattern>> {
    patterns::overdue(actor.pool(), actor.organization().await?).await
}

pub async fn mark_pattern(actor: &Actor, id: Uuid, status: PatternStatus) -> Result<Pattern> {
    let (mut change, origin) = actor.begin_here(Action::MarkPattern).await?;
    let pattern = patterns::locked(&mut change, origin.organization, id).await?;
    let before = pattern.data.status;
    change.require_seen(before.as_str())?;
    let pattern = patterns::hold(&mut change, &origin, pattern, status).await?;
    change.commit(id, json!({ "from": before, "to": status }), pattern).await
}
