//! The queue's promises, with workers in this process and handlers made for the occasion.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, bail};
use chrono::{TimeDelta, Utc};
use futures_util::{FutureExt, future::BoxFuture};
use habilitalo::{
    declarations::{Document, Fault},
    queue::{
        self, Attempt, Handler, JobState, Kinds, NewJob, Origin, Outcome, Placement, Policy, Queue, Worker,
        WorkerOptions,
        inspect::{self, JobView},
    },
};
use serde_json::Value;
use tokio::sync::Semaphore;
use uuid::Uuid;

use crate::support::{Site, assert_has, until};

const KIND: &str = "test";

struct Scripted<F>(F);

impl<F: for<'a> Fn(&'a Attempt) -> BoxFuture<'a, Result<Outcome>> + Send + Sync> Handler for Scripted<F> {
    fn accept(&self, _: &Value) -> Result<Placement, Fault> {
        Ok(Placement::default())
    }

    fn run<'a>(&'a self, attempt: &'a Attempt) -> BoxFuture<'a, Result<Outcome>> {
        self.0(attempt)
    }
}

pub struct Bench {
    pub site: Site,
    pub queue: Queue,
    pub origin: Origin,
}

impl Bench {
    pub async fn new() -> Self {
        let site = Site::new("organizations: { acme: {}, other: {} }").await;
        site.execute("create table effects (job uuid)").await.unwrap();
        Self { queue: Queue::new(site.pool().clone(), &[]), origin: site.origin("acme").await, site }
    }

    pub fn job(&self) -> NewJob {
        NewJob::named(KIND, b"{}".to_vec(), Placement::default(), &self.origin)
    }

    pub async fn add(&self, jobs: &[NewJob]) -> Uuid {
        queue::enqueue(&mut self.site.pool().acquire().await.unwrap(), jobs).await.unwrap()[0].id
    }

    /// `policy` is the inside of a YAML mapping.
    pub async fn worker<F>(&self, policy: &str, handler: F) -> Worker
    where
        F: for<'a> Fn(&'a Attempt) -> BoxFuture<'a, Result<Outcome>> + Send + Sync + 'static,
    {
        let mut kinds = Kinds::default();
        kinds.add(KIND, true, Arc::new(Scripted(handler)));
        let file = Document::new("test.yaml", format!("{{ kind: {KIND}, {policy} }}")).parse().unwrap();
        kinds.set_policy(KIND, Policy::default().amended(&file).unwrap());
        let options = WorkerOptions { lease: queue::DEFAULT_LEASE, only_for: None };
        Worker::start(&self.queue, kinds, options).await.unwrap()
    }

    pub async fn when(&self, id: Uuid, state: JobState) -> JobView {
        let view = async || inspect::get(self.site.pool(), None, id).await.unwrap();
        until(state, async || view().await.state == state).await;
        view().await
    }

    pub async fn effects(&self) -> i64 {
        self.site.sql("select count(*) from effects").await
    }
}

pub fn done() -> Result<Outcome> {
    Ok(Outcome::Done)
}

pub async fn write_effect(attempt: &Attempt) -> Result<habilitalo::db::Tx> {
    let mut tx = attempt.pool().begin().await?;
    sqlx::query("insert into effects values ($1)").bind(attempt.job_id()).execute(&mut *tx).await?;
    Ok(tx)
}

fn errors(job: &JobView) -> Vec<&str> {
    job.attempts.iter().map(|attempt| attempt.error.as_deref().unwrap_or("none")).collect()
}

fn pauses_ms(job: &JobView) -> Vec<i64> {
    job.attempts.windows(2).map(|pair| (pair[1].started_at - pair[0].ended_at.unwrap()).num_milliseconds()).collect()
}

#[tokio::test]
async fn a_job_exists_only_if_its_transaction_commits() {
    let bench = Bench::new().await;
    let mut tx = bench.site.pool().begin().await.unwrap();
    queue::enqueue(&mut tx, &[bench.job()]).await.unwrap();
    tx.rollback().await.unwrap();
    assert_eq!(bench.site.sql::<i64>("select count(*) from all_jobs").await, 0);
}

#[tokio::test]
async fn failures_back_off_and_every_error_is_kept() {
    let bench = Bench::new().await;
    let id = bench.add(&[bench.job()]).await;
    let policy = "retry: { attempts: 4, first: 40ms, factor: 3 }";
    let _worker = bench.worker(policy, |attempt| async { bail!("fault {}\0", attempt.number) }.boxed()).await;
    let job = bench.when(id, JobState::Failed).await;
    assert_eq!(errors(&job), ["fault 1", "fault 2", "fault 3", "fault 4"]);
    assert!(pauses_ms(&job).iter().zip([40, 120, 360]).all(|(pause, least)| *pause >= least), "{job:#?}");
}

#[tokio::test]
async fn waits_are_stored_and_jittered() {
    let bench = Bench::new().await;
    bench.add(&[(); 20].map(|()| bench.job())).await;
    let _worker = bench.worker("retry: { first: 10m }", |_| async { bail!("no") }.boxed()).await;
    bench.site.until("select count(*) = 20 from all_jobs where state = 'retrying'").await;
    let waits = "select array_agg(distinct extract(epoch from run_at - (earlier_attempts -> 0 ->> 'endedAt')::timestamptz)::int)
                 from apalis.jobs";
    let waits: Vec<i32> = bench.site.sql(waits).await;
    assert!(waits.len() > 5 && waits.iter().all(|wait| (600..=720).contains(wait)), "{waits:?}");
}

#[tokio::test]
async fn a_requested_delay_is_honoured_and_counts_as_an_attempt() {
    let bench = Bench::new().await;
    let id = bench.add(&[bench.job()]).await;
    let later = || Ok(Outcome::Retry { error: "busy".into(), not_before: Some(Duration::from_millis(200)) });
    let _worker = bench.worker("retry: { attempts: 3, first: 1ms }", move |_| async move { later() }.boxed()).await;
    let job = bench.when(id, JobState::Failed).await;
    assert_eq!(errors(&job), ["busy"; 3]);
    assert!(pauses_ms(&job).iter().all(|pause| *pause >= 200), "{job:#?}");
}

#[tokio::test]
async fn timeouts_and_panics_are_failed_attempts_and_a_snooze_is_none() {
    let bench = Bench::new().await;
    let id = bench.add(&[bench.job()]).await;
    let calls = Mutex::new(0);
    let worker = bench.worker("timeout: 50ms, retry: { attempts: 3, first: 1ms }", move |_| {
        *calls.lock().unwrap() += 1;
        let call = *calls.lock().unwrap();
        Box::pin(async move {
            match call {
                1 => pending().await,
                2 => panic!("on purpose"),
                3 | 4 => Ok(Outcome::Snooze(Duration::from_millis(1))),
                _ => done(),
            }
        })
    });
    let _worker = worker.await;
    assert_eq!(
        errors(&bench.when(id, JobState::Succeeded).await),
        ["timed out after 50ms", "panicked: on purpose", "none"]
    );
}

#[tokio::test]
async fn writes_and_completion_commit_together_and_only_under_the_lease() {
    let bench = Bench::new().await;
    let id = bench.add(&[bench.job()]).await;
    let said = Arc::new(Mutex::new(Vec::new()));
    let log = said.clone();
    let worker = bench.worker("", move |attempt| {
        let log = log.clone();
        Box::pin(async move {
            let (part, rest) = (write_effect(attempt).await?, write_effect(attempt).await?);
            if attempt.number == 1 {
                // As a rescue would.
                let take_back = "update apalis.jobs set status = 'Queued', lock_by = null, lock_at = null";
                sqlx::query(take_back).execute(attempt.pool()).await?;
            }
            let (part, rest) = (attempt.checkpoint(part).await, attempt.commit(rest, Outcome::Done).await);
            log.lock()
                .unwrap()
                .extend([part.as_ref().err(), rest.as_ref().err()].into_iter().flatten().map(ToString::to_string));
            rest
        })
    });
    let worker = worker.await;
    bench.when(id, JobState::Succeeded).await;
    worker.stop(pending::<()>()).await.unwrap();
    assert_eq!(bench.effects().await, 2);
    assert_eq!(said.lock().unwrap().len(), 2);
    assert_has(&said.lock().unwrap()[1], "given to another worker");
}

#[tokio::test]
async fn a_repeated_unique_key_gives_the_first_job_and_spares_the_transaction() {
    let bench = Bench::new().await;
    let unique = |key: &str| NewJob { unique_key: Some(key.into()), ..bench.job() };
    let first = bench.add(&[unique("a")]).await;
    let mut tx = bench.site.pool().begin().await.unwrap();
    let added = queue::enqueue(&mut tx, &[unique("a"), unique("b"), bench.job(), unique("b")]).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!((added[0].id, added[1].id), (first, added[3].id));
    assert_eq!(bench.site.sql::<i64>("select count(*) from all_jobs").await, 3);
}

#[tokio::test]
async fn a_due_time_keeps_its_fraction_of_a_second() {
    let bench = Bench::new().await;
    let _worker = bench.worker("", |_| async { done() }.boxed()).await;
    let due = Utc::now() + TimeDelta::milliseconds(450);
    let job = bench.when(bench.add(&[NewJob { run_at: Some(due), ..bench.job() }]).await, JobState::Succeeded).await;
    assert_eq!(job.run_at.timestamp_micros(), due.timestamp_micros());
    assert!(job.attempts[0].started_at >= job.run_at);
}

#[tokio::test]
async fn a_batch_sends_one_notification() {
    let bench = Bench::new().await;
    let mut listener = bench.site.pool().listener().await.unwrap();
    listener.listen("habilitalo_jobs").await.unwrap();
    bench.add(&[(); 500].map(|()| bench.job())).await;
    bench.site.execute("notify habilitalo_jobs, 'the end'").await.unwrap();
    assert_eq!(listener.recv().await.unwrap().payload(), "queued test");
    assert_eq!(listener.recv().await.unwrap().payload(), "the end");
}

#[tokio::test]
async fn a_worker_claims_no_more_than_it_can_start() {
    let bench = Bench::new().await;
    // Alone, an organization may have every place.
    bench.site.ok("orgs suspend other").await;
    bench.site.ok("orgs erase other --confirm other").await;
    bench.add(&[(); 10].map(|()| bench.job())).await;
    let gate = Arc::new(Semaphore::new(0));
    let turnstile = gate.clone();
    let worker = bench.worker("concurrency: 3", move |_| {
        let turnstile = turnstile.clone();
        Box::pin(async move {
            turnstile.acquire().await?.forget();
            done()
        })
    });
    let _worker = worker.await;
    gate.add_permits(2);
    bench.site.until("select count(*) = 2 from finished_jobs").await;
    bench.site.until("select count(*) >= 3 from apalis.jobs where status = 'Running'").await;
    assert_eq!(bench.site.sql::<i64>("select count(*) from apalis.jobs where status = 'Queued'").await, 5);
}

#[tokio::test]
async fn a_claim_whose_reply_was_lost_is_put_back() {
    let bench = Bench::new().await;
    let worker = bench.worker("", |_| async { done() }.boxed()).await;
    let id = bench.add(&[NewJob { run_at: Some(Utc::now() + TimeDelta::days(1)), ..bench.job() }]).await;
    let claim =
        "update apalis.jobs set status = 'Running', attempts = 1, run_at = now(), lock_at = now() - interval '1 hour'";
    bench.site.execute(&format!("{claim}, lock_by = '{}'", worker.id())).await.unwrap();
    assert_eq!(bench.when(id, JobState::Succeeded).await.attempts.len(), 2);
}

#[tokio::test]
async fn many_workers_run_each_job_once() {
    let bench = Bench::new().await;
    let mut workers = Vec::new();
    for _ in 0..3 {
        let handler = bench.worker("concurrency: 2", |attempt| {
            async { attempt.commit(write_effect(attempt).await?, Outcome::Done).await }.boxed()
        });
        workers.push(handler.await);
    }
    bench.add(&[(); 300].map(|()| bench.job())).await;
    bench.site.until_idle().await;
    assert_eq!(bench.site.sql::<i64>("select count(distinct job) from effects").await, 300);
    assert_eq!(bench.effects().await, 300);
}
