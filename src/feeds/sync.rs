//! `feed.sync`: pulls whatever is new for a feed.

use std::{path::PathBuf, time::SystemTime};

use anyhow::Result;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::{
    Feed, Poll, Source, feed,
    fintoc::Link,
    inbox::{self, Readiness},
    submit::submit,
};
use crate::{
    connectors::{ReadOptions, fintoc},
    db::Pool,
    declarations::Name,
    problem::invalid,
    queue::{self, Attempt, Job, NewJob, Outcome, Placement},
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sync {
    /// Left out, every feed that can be pulled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feed: Option<Name>,
    /// Fintoc is read again from this day, if it is before the trailing window. Any other API is read from its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<NaiveDate>,
}

/// The result of one feed's sync.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SyncReport {
    pub taken: Vec<String>,
    pub already_imported: usize,
    /// Left for the next sync.
    pub being_written: Vec<String>,
    /// Refused before, with the settings that the feed still has.
    pub still_refused: Vec<String>,
}

impl Job for Sync {
    const KIND: &str = "feed.sync";
    const PUBLIC: bool = true;
    /// The project's folder.
    type Needs = PathBuf;

    fn placement(&self) -> Placement {
        let feed = self.feed.as_deref().map(str::to_owned);
        Placement { key: Some(format!("sync {}", feed.as_deref().unwrap_or("*"))), feed, lane: None }
    }

    async fn run(self, attempt: &Attempt, project: &PathBuf) -> Result<Outcome> {
        let Some(name) = self.feed else { return sync_each(attempt, self.since).await };
        let feed = feed::named(&mut *attempt.pool().acquire().await?, attempt.origin.organization, &name).await?;
        feed.pullable()?;
        let pull = match feed.inbox() {
            Some(folder) => return take_files(attempt, &feed, project.join(folder)).await,
            None if feed.connector == fintoc::ID => {
                NewJob::of(&Link { feed: feed.name, account: None, since: self.since }, &attempt.origin)?
            }
            None => NewJob::of(&Poll { feed: feed.name, from_the_start: self.since.is_some() }, &attempt.origin)?,
        };
        // A job of its own, which waits for an API far longer than this one does for a folder.
        let mut tx = attempt.pool().begin().await?;
        queue::enqueue(&mut tx, &[NewJob { overrides: attempt.overrides.clone(), ..pull }]).await?;
        attempt.commit(tx, Outcome::Done).await
    }
}

impl Feed {
    /// Says why, if this feed cannot be synced.
    pub fn pullable(&self) -> Result<()> {
        let message =
            || format!("the feed `{}` has nothing to pull from; give it `config: {{ inbox: FOLDER }}`", self.name);
        if self.remote || self.inbox().is_some() { Ok(()) } else { Err(invalid("NOT_PULLABLE", message())) }
    }
}

async fn sync_each(attempt: &Attempt, since: Option<NaiveDate>) -> Result<Outcome> {
    let mut tx = attempt.pool().begin().await?;
    let mut jobs = Vec::new();
    for feed in feed::all(&mut *tx, attempt.origin.organization).await?.iter().filter(|feed| feed.pullable().is_ok()) {
        let sync = Sync { feed: Some(feed.name.parse().map_err(anyhow::Error::msg)?), since };
        jobs.push(NewJob { overrides: attempt.overrides.clone(), ..NewJob::of(&sync, &attempt.origin)? });
    }
    queue::enqueue(&mut tx, &jobs).await?;
    attempt.commit(tx, Outcome::Done).await
}

/// Files stay where they are. The feed knows them by their content.
async fn take_files(attempt: &Attempt, feed: &Feed, folder: PathBuf) -> Result<Outcome> {
    let files = spawn_blocking(move || inbox::list(&folder)).await??;
    let mut report = SyncReport::default();
    let mut ready = Vec::new();
    for file in files {
        match file.readiness(attempt.created_at.into(), SystemTime::now()) {
            Readiness::Ready => ready.push(file),
            Readiness::Soon(wait) => return Ok(Outcome::Snooze(wait)),
            Readiness::BeingWritten => report.being_written.push(file.name),
        }
    }
    let mut unreadable = Vec::new();
    for file in ready {
        let (source, file) = spawn_blocking(move || (Source::read(&file.path), file)).await?;
        match source {
            _ if file.has_changed() => report.being_written.push(file.name),
            Err(error) => unreadable.push(error.to_string()),
            Ok(source) => match was_refused(attempt.pool(), feed, &source).await? {
                Some(true) => report.still_refused.push(file.name),
                Some(false) => report.already_imported += 1,
                None => {
                    let mut tx = attempt.pool().begin().await?;
                    submit(
                        &mut tx,
                        &attempt.origin,
                        feed,
                        &source,
                        ReadOptions { synced: true, ..ReadOptions::default() },
                    )
                    .await?;
                    attempt.checkpoint(tx).await?;
                    report.taken.push(file.name);
                }
            },
        }
    }
    if !unreadable.is_empty() {
        return Ok(Outcome::Fail(unreadable.join("; ")));
    }
    let mut tx = attempt.pool().begin().await?;
    sqlx::query("update feeds set last_sync_at = now(), last_pull_at = now() where id = $1")
        .bind(feed.id)
        .execute(&mut *tx)
        .await?;
    attempt.report(&report)?;
    attempt.commit(tx, Outcome::Done).await
}

/// `None` for a file to take: a new one, one whose import was given up, or one refused under other settings.
async fn was_refused(pool: &Pool, feed: &Feed, source: &Source) -> Result<Option<bool>> {
    let statement = "select bool_and(refusal is not null) from imports
                     where feed_id = $1 and sha256 = $2 and case when refusal is not null then feed_settings = $3
                        else undone_at is not null or posted_through = row_count or (select state from runs where id = run_id) = 'running' end";
    Ok(sqlx::query_scalar(statement)
        .bind(feed.id)
        .bind(source.sha256)
        .bind(feed.reading_settings())
        .fetch_one(pool)
        .await?)
}
