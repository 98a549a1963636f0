//! Looking at jobs, and steering them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::ensure;
use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::types::Json;

use super::{
    change::{Change, changed_meanwhile},
    prelude::*,
};
use crate::{
    access::{OrganizationId, organizations},
    events::webhooks,
    problem::{conflict, invalid, not_found},
    queue::{
        JobState::{self, Cancelled, Failed, Retrying, Running, Succeeded, Waiting},
        control::{self, LockedJob},
        failures::{self, FailureGroup},
        inspect::{self, JobFilter, JobView, Selection},
    },
};

const MAX_RECORDED_IDS: usize = 1000;
const MAX_TOLD_REASONS: usize = 20;

fn redacted(actor: &Actor, mut job: JobView) -> Result<JobView> {
    let redactor = &actor.project().redactor;
    job.args = Json(redactor.raw(&job.args)?);
    for attempt in &mut job.attempts {
        attempt.error = attempt.error.as_deref().map(|error| redactor.text(error));
    }
    Ok(job)
}

/// Which jobs, among those that the actor reaches.
#[derive(Default)]
pub struct Matching {
    pub filter: JobFilter,
    /// Only jobs of this one's kind, that ended with its error.
    pub failed_like: Option<Uuid>,
    /// When the person saw them. What has come or ended since is left out.
    pub seen_at: Option<DateTime<Utc>>,
}

impl From<JobFilter> for Matching {
    fn from(filter: JobFilter) -> Self {
        Self { filter, ..Self::default() }
    }
}

impl Matching {
    fn selection(&self, actor: &Actor) -> Selection {
        let filtered = Selection::matching(actor.scope(), self.filter.clone());
        Selection { failed_like: self.failed_like, unchanged_since: self.seen_at, ..filtered }
    }
}

pub async fn list(actor: &Actor, matching: &Matching, page: &PageRequest) -> Result<Page<JobView>> {
    inspect::list(actor.pool(), &matching.selection(actor), page).await?.try_map(|job| redacted(actor, job))
}

pub async fn get(actor: &Actor, id: Uuid) -> Result<JobView> {
    redacted(actor, inspect::get(actor.pool(), actor.scope(), id).await?)
}

pub async fn failures(actor: &Actor) -> Result<Vec<FailureGroup>> {
    let mut groups = failures::grouped(actor.pool(), actor.scope()).await?;
    for group in &mut groups {
        group.error = group.error.as_deref().map(|error| actor.project().redactor.text(error));
    }
    Ok(groups)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    /// A job that failed.
    Retry,
    /// One that succeeded or was cancelled.
    Rerun,
    /// One that waits for a later time.
    RunNow,
    /// One that is unfinished. One that failed is marked as dealt with.
    Cancel,
}

impl Verb {
    pub fn action(self) -> Action {
        match self {
            Self::Retry => Action::RetryJob,
            Self::Rerun => Action::RerunJob,
            Self::RunNow => Action::RunJobNow,
            Self::Cancel => Action::CancelJob,
        }
    }

    pub fn states(self) -> &'static [JobState] {
        match self {
            Self::Retry => &[Failed],
            Self::Rerun => &[Succeeded, Cancelled],
            Self::RunNow => &[Waiting, Retrying],
            Self::Cancel => &[Waiting, Retrying, Running, Failed],
        }
    }

    /// Why it is not for a job in this state, and what is.
    fn refusal(self, id: Uuid, state: JobState) -> anyhow::Error {
        let (code, standing) = match state {
            Succeeded if self == Self::Cancel => ("JOB_SUCCEEDED", "has already succeeded"),
            Succeeded => ("JOB_SUCCEEDED", "has succeeded; `rerun` does its work a second time"),
            Cancelled => ("JOB_CANCELLED", "was cancelled; `rerun` runs it after all"),
            Running => ("JOB_RUNNING", "is running"),
            Failed => ("JOB_FAILED", "has failed; `retry` runs it again"),
            Waiting | Retrying => ("JOB_WAITING", "is waiting for its time; `run-now` brings that forward"),
        };
        conflict(code, format!("job {id} {standing}"))
    }
}

/// Stands for a job as a page shows it. It changes whenever the job ends or is revived.
pub fn version(ended_at: Option<DateTime<Utc>>) -> String {
    ended_at.map_or("unfinished".into(), |at| format!("ended {}", at.timestamp_micros()))
}

/// `seen` is its [`version`] or its state.
pub(super) fn require_unchanged(seen: &str, state: JobState, ended_at: Option<DateTime<Utc>>) -> Result<()> {
    ensure!(seen == state.as_str() || seen == version(ended_at), changed_meanwhile(state.as_str()));
    Ok(())
}

/// The target and the details of an audit record.
pub(super) fn summary<'a>(jobs: impl IntoIterator<Item = (Uuid, &'a str)>) -> (String, Value) {
    let (ids, kinds): (Vec<Uuid>, BTreeSet<&str>) = jobs.into_iter().unzip();
    match ids[..] {
        [id] => (id.to_string(), json!({ "kinds": kinds })),
        _ => (format!("{} jobs", ids.len()), json!({ "kinds": kinds, "ids": ids[..ids.len().min(MAX_RECORDED_IDS)] })),
    }
}

/// One of the four counts is given.
#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Steered {
    #[serde(skip_serializing_if = "Option::is_none")]
    retried: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rerun: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_now: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cancelled: Option<usize>,
    /// How many were left as they are, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<usize>,
    /// Why, for the first few.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub reasons: Vec<String>,
}

impl Steered {
    pub fn done(&self) -> usize {
        self.retried.or(self.rerun).or(self.run_now).or(self.cancelled).unwrap_or(0)
    }
}

/// One verb at work on some jobs. Each is judged by itself, and one that is refused does not stop the others.
struct Steering<'a> {
    actor: &'a Actor,
    verb: Verb,
    change: Change<'a>,
    done: usize,
    refusals: Vec<anyhow::Error>,
}

impl<'a> Steering<'a> {
    async fn begin(actor: &'a Actor, verb: Verb) -> Result<Self> {
        Ok(Self { actor, verb, change: actor.begin(verb.action()).await?, done: 0, refusals: Vec::new() })
    }

    async fn lock(&mut self, selection: &Selection) -> Result<Vec<LockedJob>> {
        control::lock(&mut self.change, &self.actor.project().kinds, selection).await
    }

    /// All of them must exist.
    async fn lock_listed(&mut self, ids: Vec<Uuid>) -> Result<Vec<LockedJob>> {
        let listed = Selection { organization: self.actor.scope(), ids: Some(ids.clone()), ..Selection::default() };
        let jobs = self.lock(&listed).await?;
        match ids.iter().find(|id| jobs.binary_search_by_key(*id, |job| job.id).is_err()) {
            Some(id) => Err(not_found(format!("there is no job {id}"))),
            None => Ok(jobs),
        }
    }

    async fn refusal(&mut self, job: &LockedJob, seen: Option<&String>) -> Result<Option<anyhow::Error>> {
        if let Err(refusal) = self.actor.admit_to(&job.kind) {
            return Ok(Some(refusal));
        }
        if !self.verb.states().contains(&job.state) {
            return Ok(Some(self.verb.refusal(job.id, job.state)));
        }
        if let Some(Err(refusal)) = seen.map(|seen| require_unchanged(seen, job.state, job.ended_at)) {
            return Ok(Some(refusal.context(format!("job {}", job.id))));
        }
        match self.verb {
            Verb::Cancel => job.objection(&mut self.change, &self.actor.project().kinds).await,
            _ => Ok(None),
        }
    }

    async fn steer(&mut self, jobs: Vec<LockedJob>, seen: &HashMap<Uuid, String>) -> Result<()> {
        let mut by_organization: BTreeMap<OrganizationId, Vec<LockedJob>> = BTreeMap::new();
        for job in jobs {
            match self.refusal(&job, seen.get(&job.id)).await? {
                Some(refusal) => self.refusals.push(refusal),
                None => by_organization.entry(job.organization_id).or_default().push(job),
            }
        }
        for (organization, jobs) in by_organization {
            self.change.enter(organization).await?;
            let (queue, ids) = (&self.actor.app().queue, control::ids(&jobs));
            match self.verb {
                Verb::Retry | Verb::Rerun => queue.revive(&mut self.change, &ids, self.verb.states()).await?,
                Verb::RunNow => control::run_now(&mut self.change, &ids).await?,
                Verb::Cancel => {
                    webhooks::note_cancelled(&mut self.change, &jobs).await?;
                    queue.cancel(&mut self.change, &ids).await?
                }
            };
            let (target, details) = summary(jobs.iter().map(|job| (job.id, job.kind.as_str())));
            self.change.record(target, details);
            self.done += jobs.len();
        }
        Ok(())
    }

    /// If every job was refused, that is the answer.
    fn require_any_done(&mut self) -> Result<()> {
        if self.done == 0 && !self.refusals.is_empty() { Err(self.refusals.remove(0)) } else { Ok(()) }
    }

    async fn commit(self) -> Result<Steered> {
        let count = |verb| (self.verb == verb).then_some(self.done);
        let steered = Steered {
            retried: count(Verb::Retry),
            rerun: count(Verb::Rerun),
            run_now: count(Verb::RunNow),
            cancelled: count(Verb::Cancel),
            refused: Some(self.refusals.len()).filter(|refused| *refused > 0),
            reasons: self.refusals.iter().take(MAX_TOLD_REASONS).map(|refusal| format!("{refusal:#}")).collect(),
        };
        self.change.commit_recorded(steered).await
    }
}

/// Answers the job as it is now.
pub async fn steer_one(actor: &Actor, verb: Verb, id: Uuid) -> Result<JobView> {
    let mut steering = Steering::begin(actor, verb).await?;
    let seen = steering.change.seen().map(|seen| (id, seen)).into_iter().collect();
    let jobs = steering.lock_listed(vec![id]).await?;
    let is_cancelled_again = verb == Verb::Cancel && jobs[0].state == Cancelled;
    if !is_cancelled_again {
        steering.steer(jobs, &seen).await?;
        steering.require_any_done()?;
    }
    let job = redacted(actor, inspect::get(&mut *steering.change, None, id).await?)?;
    steering.change.commit_recorded(job).await
}

/// `seen` has the [`version`] of those that the person was shown.
pub async fn steer_listed(
    actor: &Actor,
    verb: Verb,
    ids: Vec<Uuid>,
    mut seen: HashMap<Uuid, String>,
) -> Result<Steered> {
    let mut steering = Steering::begin(actor, verb).await?;
    if let Some(state) = steering.change.seen() {
        seen.extend(ids.iter().map(|id| (*id, state.clone())));
    }
    let jobs = steering.lock_listed(ids).await?;
    steering.steer(jobs, &seen).await?;
    steering.require_any_done()?;
    steering.commit().await
}

/// Only a retry may leave the state out. Suspended organizations are passed over, unless the actor is in one.
pub async fn steer_matching(actor: &Actor, verb: Verb, mut matching: Matching) -> Result<Steered> {
    let mut steering = Steering::begin(actor, verb).await?;
    let states = verb.states().iter().map(|state| state.as_str()).collect::<Vec<_>>().join(" or ");
    let state = matching.filter.state.or((verb == Verb::Retry).then_some(Failed));
    let state = state.ok_or_else(|| invalid("STATE_REQUIRED", format!("say the state of the jobs: {states}")))?;
    ensure!(verb.states().contains(&state), invalid("WRONG_STATE", format!("this is only for jobs that are {states}")));
    matching.filter.state = Some(state);
    if let Some(kind) = matching.filter.kind.as_ref().filter(|kind| actor.project().kinds.get(kind).is_ok()) {
        actor.admit_to(kind)?;
    }
    let mut jobs = steering.lock(&matching.selection(actor)).await?;
    if verb.action().starts_work() && actor.scope().is_none() {
        let suspended = organizations::suspended(&mut *steering.change).await?;
        jobs.retain(|job| !suspended.contains(&job.organization_id));
    }
    steering.steer(jobs, &HashMap::new()).await?;
    steering.commit().await
}

#[derive(Serialize, ToSchema)]
pub struct Paused {
    kind: String,
    paused: bool,
}

/// For every organization.
pub async fn set_paused(actor: &Actor, kind: &str, paused: bool) -> Result<Paused> {
    let mut change = actor.begin(if paused { Action::PauseKind } else { Action::ResumeKind }).await?;
    control::set_paused(&mut change, actor.project().kinds.get(kind).map_err(not_found)?, paused).await?;
    change.commit(kind, json!({}), Paused { kind: kind.to_owned(), paused }).await
}
