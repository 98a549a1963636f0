//! Real worker processes that are stopped, killed or cut off from their database.

use std::time::Duration;

use habilitalo::{
    declarations::Span,
    queue::{self, NewJob, Noop},
};
use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{ONE_FEED, Process, Site, assert_has, text};

const RUNNING: &str = "exists (select from apalis.jobs where status = 'Running')";
const FOR_EVER: Duration = Duration::from_secs(3000);

/// With a short lease, so that a job can outlast it.
pub async fn impatient_site(noop_policy: &str) -> Site {
    let mut site = Site::new(ONE_FEED).await;
    site.env.push(("HABILITALO_LEASE", "2s".into()));
    site.write("jobs/noop.yaml", format!("{{ kind: noop, {noop_policy} }}"));
    site
}

pub async fn add_noop(site: &Site, wait: Duration) -> Uuid {
    let job = NewJob::of(&Noop { wait: Some(Span(wait)) }, &site.origin("acme").await).unwrap();
    queue::enqueue(&mut site.pool().acquire().await.unwrap(), &[job]).await.unwrap()[0].id
}

pub async fn worker(site: &Site) -> Process {
    let worker = site.spawn("worker");
    worker.until_logged("working").await;
    worker
}

pub fn held_by(worker: &Process) -> String {
    format!("exists (select from apalis.jobs j join apalis.workers w on w.id = lock_by where pid = {})", worker.pid())
}

async fn attempt_errors(site: &Site, id: Uuid) -> Value {
    let job = site.json(&format!("jobs show {id}")).await;
    job["attempts"].as_array().unwrap().iter().map(|attempt| attempt["error"].clone()).collect()
}

#[tokio::test]
async fn a_job_that_kills_its_workers_runs_out_of_attempts_and_can_be_retried() {
    let site = impatient_site("retry: { attempts: 2 }").await;
    let id = add_noop(&site, FOR_EVER).await;
    for _ in 0..2 {
        let victim = worker(&site).await;
        site.until(&held_by(&victim)).await;
        victim.end_by(Signal::SIGKILL).await;
    }
    let survivor = worker(&site).await;
    site.until("select state = 'failed' from finished_jobs").await;
    assert_has(&text(&attempt_errors(&site, id).await[1]), "the worker stopped answering");

    assert_eq!(site.json("jobs retry --failed --kind noop").await, json!({ "retried": 1 }));
    site.until(&held_by(&survivor)).await;
    assert_eq!(attempt_errors(&site, id).await.as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn sigterm_lets_a_job_finish_however_long_and_nobody_else_takes_it() {
    let site = impatient_site("").await;
    let leaving = worker(&site).await;
    let id = add_noop(&site, Duration::from_secs(4)).await;
    site.until(RUNNING).await;
    let _other = worker(&site).await;
    assert_eq!(leaving.end_by(Signal::SIGTERM).await.status, Some(0));
    assert_eq!(site.json(&format!("jobs show {id}")).await["state"], "succeeded");
    assert_eq!(attempt_errors(&site, id).await, json!([null]));
}

#[tokio::test]
async fn a_second_signal_hands_the_job_back_with_no_attempt_spent() {
    let site = impatient_site("").await;
    let leaving = worker(&site).await;
    let id = add_noop(&site, FOR_EVER).await;
    site.until(RUNNING).await;
    leaving.signal(Signal::SIGTERM);
    leaving.until_logged("finishing the running jobs").await;
    assert_eq!(leaving.end_by(Signal::SIGINT).await.status, Some(0));
    assert_eq!(site.json(&format!("jobs show {id}")).await["state"], "waiting");
    assert_eq!(attempt_errors(&site, id).await, json!([]));
}

#[tokio::test]
async fn jobs_longer_than_the_lease_run_once_on_busy_workers() {
    let site = impatient_site("concurrency: 1").await;
    let ids = [add_noop(&site, Duration::from_secs(3)).await, add_noop(&site, Duration::from_secs(3)).await];
    let _workers = [worker(&site).await, worker(&site).await];
    site.until_idle().await;
    for id in ids {
        assert_eq!(attempt_errors(&site, id).await, json!([null]));
    }
}

#[tokio::test]
async fn a_dead_worker_on_another_machine_loses_its_jobs_when_its_lease_ends() {
    let site = impatient_site("").await;
    let victim = worker(&site).await;
    add_noop(&site, FOR_EVER).await;
    site.until(RUNNING).await;
    site.execute("update apalis.workers set machine = 'elsewhere'").await.unwrap();
    let heir = worker(&site).await;
    victim.end_by(Signal::SIGKILL).await;
    site.until(&held_by(&heir)).await;
}

#[tokio::test]
async fn workers_ride_out_a_restart_of_the_database_and_keep_their_jobs() {
    let site = Site::with_own_server(ONE_FEED).await;
    let mut workers = [worker(&site).await, worker(&site).await];
    let running = add_noop(&site, Duration::from_millis(1500)).await;
    site.until(RUNNING).await;
    let crashed = site.postmaster();
    kill(crashed.unwrap(), Signal::SIGKILL).unwrap();
    site.until_idle().await;
    assert_ne!(site.postmaster(), crashed);
    assert_eq!(attempt_errors(&site, running).await, json!([null]));
    add_noop(&site, Duration::ZERO).await;
    site.until_idle().await;
    assert!(workers.iter_mut().all(Process::is_running));
}
