//! What holds across many worker processes.

use std::time::Duration;

use habilitalo::queue::{self, NewJob, Noop};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    support::{ONE_FEED, Site, statement},
    workers::{add_noop, held_by, impatient_site, worker},
};

async fn add_noops(site: &Site, organization: &str, count: usize, wait: &str, key: Option<&str>) {
    let mut job = NewJob::of(&Noop { wait: wait.parse().ok() }, &site.origin(organization).await).unwrap();
    job.placement.key = key.map(str::to_owned);
    let jobs: Vec<NewJob> = (0..count).map(|_| NewJob { id: uuid::Uuid::now_v7(), ..job.clone() }).collect();
    queue::enqueue(&mut site.pool().acquire().await.unwrap(), &jobs).await.unwrap();
}

#[tokio::test]
async fn a_frozen_worker_loses_its_locks_and_cannot_commit_when_it_wakes() {
    let (site, history) = (impatient_site("").await, statement::history(8, 400, 300));
    let mut blocker = site.pool().begin().await.unwrap();
    sqlx::query("lock journal_lines").execute(&mut *blocker).await.unwrap();
    let mut frozen = site.serve("").await;
    let member = frozen.client(&site.key("member", "").await);
    member.send("POST", "feeds/bank/imports", statement::csv(&history, ..)).await.is(202);
    site.until("exists (select from pg_locks where relation = 'journal_lines'::regclass and not granted)").await;
    // It now holds the organization's ledger, in the middle of posting.
    frozen.process.signal(Signal::SIGSTOP);
    blocker.rollback().await.unwrap();

    let heir = worker(&site).await;
    site.until("select state = 'succeeded' from runs").await;
    heir.end_by(Signal::SIGTERM).await;
    frozen.process.signal(Signal::SIGCONT);
    frozen.process.until_logged("given up for dead").await;
    add_noop(&site, Duration::ZERO).await;
    site.until_idle().await;
    assert!(frozen.process.is_running());
    assert_eq!(site.sql::<i64>("select count(*) from journal_entries").await, 400);
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_woken_worker_drops_the_job_that_it_lost() {
    let site = impatient_site("concurrency: 1").await;
    let frozen = worker(&site).await;
    add_noop(&site, Duration::from_secs(3000)).await;
    site.until(&held_by(&frozen)).await;
    frozen.signal(Signal::SIGSTOP);
    let heir = worker(&site).await;
    site.until(&held_by(&heir)).await;
    frozen.signal(Signal::SIGCONT);
    // Only the woken worker has a place for this one.
    add_noop(&site, Duration::ZERO).await;
    site.until("select count(*) = 1 from finished_jobs").await;
    site.until(&held_by(&heir)).await;
}

#[tokio::test]
async fn jobs_that_share_a_key_run_one_at_a_time_in_order() {
    let site = Site::new(ONE_FEED).await;
    let _workers = [worker(&site).await, worker(&site).await];
    add_noops(&site, "acme", 12, "30ms", Some("a")).await;
    add_noops(&site, "acme", 12, "30ms", Some("b")).await;
    site.until_idle().await;
    let early = |relation| {
        format!(
            "select count(*) from finished_jobs x join finished_jobs y on x.id < y.id and y.started_at < x.ended_at and x.serial_key {relation} y.serial_key"
        )
    };
    assert_eq!(site.sql::<i64>(&early("=")).await, 0);
    assert!(site.sql::<i64>(&early("<>")).await > 0);
}

#[tokio::test]
async fn a_rate_limit_holds_across_workers() {
    let site = impatient_site("rate_limit: { jobs: 5, per: 300ms }").await;
    let _workers = [worker(&site).await, worker(&site).await, worker(&site).await];
    add_noops(&site, "acme", 23, "", None).await;
    site.until_idle().await;
    let busiest = "select max((select count(*) from finished_jobs y where y.started_at >= x.started_at
                               and y.started_at < x.started_at + interval '300ms')) from finished_jobs x";
    assert_eq!(site.sql::<i64>(busiest).await, 5);
}

#[tokio::test]
async fn organizations_take_turns() {
    let site = Site::new("organizations: { early: {}, busy: {}, late: {} }").await;
    site.write("jobs/noop.yaml", "{ kind: noop, concurrency: 2 }");
    add_noops(&site, "busy", 100_000, "20ms", None).await;
    let _worker = worker(&site).await;
    site.until("exists (select from finished_jobs)").await;
    for organization in ["early", "late"] {
        add_noops(&site, organization, 1, "", None).await;
        let own = format!(
            "select * from finished_jobs where organization_id = (select id from organizations where name = '{organization}')"
        );
        site.until(&format!("exists ({own})")).await;
        // The moment of the commit is not recorded, so this counts a few that went ahead before it.
        let ahead = format!(
            "select count(*) from all_jobs j, ({own}) own where j.started_at between own.created_at and own.started_at"
        );
        assert!(site.sql::<i64>(&ahead).await < 50);
    }
}

#[tokio::test]
async fn a_worker_leaves_alone_the_kinds_that_it_does_not_know_or_was_not_given() {
    let site = Site::new(ONE_FEED).await;
    site.write_old("old/pipelines.yaml", ONE_FEED);
    site.write("jobs/erp.yaml", "{ kind: erp.notify, http: { url: 'http://127.0.0.1:1' } }");
    for kind in ["erp.notify", "ledger.verify", "noop"] {
        site.ok(&format!("jobs enqueue {kind}")).await;
    }
    let only = site.spawn("worker --only noop,feed.sync");
    site.until("select count(*) = 1 from finished_jobs").await;
    only.end_by(Signal::SIGTERM).await;
    assert_eq!(site.list("jobs list --state waiting").await.len(), 2);
    let old = site.spawn("--project old worker");
    site.until("select count(*) = 2 from finished_jobs").await;
    old.end_by(Signal::SIGTERM).await;
    assert_eq!(site.json("jobs list --state waiting").await[0]["kind"], "erp.notify");
}

#[tokio::test]
async fn succeeded_jobs_are_pruned_and_failed_ones_stay_until_dealt_with() {
    let site = impatient_site("retention: 1ms, timeout: 10ms, retry: { attempts: 1 }").await;
    add_noop(&site, Duration::from_secs(60)).await;
    add_noop(&site, Duration::ZERO).await;
    site.ok("jobs enqueue ledger.verify").await;
    let _worker = worker(&site).await;
    site.until_idle().await;
    site.until(
        "select array_agg(kind || ' ' || state order by id) = '{noop failed, ledger.verify succeeded}' from all_jobs",
    )
    .await;
    assert_eq!(site.json("jobs cancel --failed").await, json!({ "cancelled": 1 }));
    site.until("select count(*) = 1 from all_jobs").await;
}

#[tokio::test]
async fn a_frozen_server_with_no_worker_loses_its_locks_too() {
    let site = impatient_site("").await;
    let (frozen, healthy) = (site.serve("--no-workers").await, site.serve("--no-workers").await);
    let key = site.key("member", "").await;
    let entry = json!([{ "transactionDate": "2026-03-15", "amount": -100, "description": "BUS" }]);
    let mut blocker = site.pool().begin().await.unwrap();
    sqlx::query("lock source_rows").execute(&mut *blocker).await.unwrap();
    let (client, first) = (frozen.client(&key), entry.clone());
    let _stuck = tokio::spawn(async move { client.post("feeds/bank/entries", first).await });
    site.until("exists (select from pg_locks where relation = 'source_rows'::regclass and not granted)").await;
    frozen.process.signal(Signal::SIGSTOP);
    blocker.rollback().await.unwrap();
    assert_eq!(healthy.client(&key).post("feeds/bank/entries", entry).await.is(200)["staged"], 1);
}

#[tokio::test]
async fn a_retried_job_takes_its_unique_key_back() {
    let site = Site::new(ONE_FEED).await;
    let first = site.json("jobs enqueue noop --unique-key u").await;
    site.ok("jobs cancel --state waiting").await;
    site.ok("jobs rerun --state cancelled").await;
    assert_eq!(site.json("jobs enqueue noop --unique-key u").await, first);
}
