//! Imports that race, are interrupted or are killed end as one clean import would.

use nix::sys::signal::Signal;

use crate::support::{
    ONE_FEED, Site, assert_has,
    statement::{self, Row, sorted},
    until,
};

const DAYS: u64 = 300;

async fn assert_books_are(site: &Site, history: &[Row]) {
    assert_eq!(sorted(site.movements("bank").await), sorted(statement::movements(history)));
    assert_eq!(site.balance("assets:bank:bank").await, history.last().unwrap().balance.to_string());
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn overlapping_files_from_several_processes_at_once() {
    let (site, history) = (Site::unmigrated(ONE_FEED).await, statement::history(1, 16_000, DAYS));
    for (name, days) in [("a", 0..200), ("b", 100..DAYS), ("c", 50..250)] {
        site.write(name, statement::csv(&history, days));
    }
    let imports = tokio::join!(
        site.list("import a --feed bank"),
        site.list("import b c --feed bank"),
        site.list("import c a --feed bank")
    );
    let imports = [imports.0, imports.1, imports.2].concat();
    assert_eq!(imports.iter().map(|import| import["posted"].as_u64().unwrap()).sum::<u64>(), 16_000);
    assert_books_are(&site, &history).await;
}

#[tokio::test]
async fn killed_at_each_stage_and_run_again() {
    let history = statement::history(2, 16_000, DAYS);
    let stages = [
        "exists (select from apalis.workers)",
        "exists (select from imports)",
        "exists (select from imports where staged_through > 0)",
        "exists (select from imports where posted_through > 0)",
        "exists (select from imports where staged_through = row_count)",
    ];
    for stage in stages {
        let site = Site::new(ONE_FEED).await;
        site.write("all.csv", statement::csv(&history, ..));
        let mut import = site.spawn("import all.csv --feed bank");
        until(stage, async || site.sql(&format!("select {stage}")).await || !import.is_running()).await;
        if import.is_running() {
            import.end_by(Signal::SIGKILL).await;
        }
        site.ok("import all.csv --feed bank").await;
        // Even the entry numbers follow the file.
        let numbered: Vec<i64> = site
            .sql("select array_agg(amount::bigint order by number) from movements join journal_entries e on e.id = entry_id")
            .await;
        assert_eq!(numbered, history.iter().map(|row| row.amount).collect::<Vec<_>>(), "killed when {stage}");
        site.ok("ledger verify").await;
    }
}

/// Starts an import whose posting cannot go on, and lets it go on once the import has been stopped by `signal`.
async fn stop_an_import_midway(site: &Site, history: &[Row], signal: Signal) -> crate::support::Ran {
    site.write("all.csv", statement::csv(history, ..));
    let mut blocker = site.pool().begin().await.unwrap();
    sqlx::query("lock journal_lines").execute(&mut *blocker).await.unwrap();
    let import = site.spawn("import all.csv --feed bank");
    site.until("exists (select from apalis.jobs where job_type = 'ledger.post' and status = 'Running')").await;
    let ran = import.end_by(signal).await;
    blocker.rollback().await.unwrap();
    ran
}

#[tokio::test]
async fn after_ctrl_c_the_next_command_finishes_the_run() {
    let (site, history) = (Site::new(ONE_FEED).await, statement::history(3, 11_000, DAYS));
    let interrupted = stop_an_import_midway(&site, &history, Signal::SIGINT).await;
    assert_eq!(interrupted.status, Some(130));
    assert_has(&interrupted.stderr, "Nothing is lost");
    assert_eq!(site.json("imports list").await[0]["state"], "running");
    assert_has(&site.run("ledger balances").await.stderr, "Finishing 1 interrupted run.");
    assert_books_are(&site, &history).await;
    assert_eq!(site.sql::<i64>("select count(earlier_attempts) from finished_jobs").await, 0);
}

#[tokio::test]
async fn after_a_kill_a_worker_finishes_the_run() {
    let (site, history) = (Site::new(ONE_FEED).await, statement::history(4, 11_000, DAYS));
    stop_an_import_midway(&site, &history, Signal::SIGKILL).await;
    let _worker = site.spawn("worker");
    site.until("select state = 'succeeded' from runs").await;
    assert_books_are(&site, &history).await;
}

#[tokio::test]
async fn rows_staged_by_an_import_that_was_given_up_are_posted_by_the_next() {
    let (site, history) = (Site::new(ONE_FEED).await, statement::history(5, 500, DAYS));
    site.write("jobs/post.yaml", "{ kind: ledger.post, retry: { attempts: 1 } }");
    stop_an_import_midway(&site, &history, Signal::SIGKILL).await;
    assert_eq!(site.list("import all.csv --feed bank").await[0]["duplicates"], 500);
    assert_eq!(site.list("jobs list --state failed").await.len(), 1);
    assert_books_are(&site, &history).await;
}

#[tokio::test]
async fn an_import_rides_out_a_crash_of_the_database() {
    let (site, history) = (Site::with_own_server(ONE_FEED).await, statement::history(6, 16_000, DAYS));
    site.write("all.csv", statement::csv(&history, ..));
    let import = site.spawn("import all.csv --feed bank");
    site.until("exists (select from imports where staged_through > 0)").await;
    nix::sys::signal::kill(site.postmaster().unwrap(), Signal::SIGKILL).unwrap();
    let ran = import.end().await;
    assert_eq!(ran.status, Some(0), "{ran:#?}");
    assert_books_are(&site, &history).await;
}

#[tokio::test]
async fn a_connection_left_in_mid_copy_by_a_timeout_is_not_used_again() {
    let (site, history) = (Site::new(ONE_FEED).await, statement::history(3, 60, 30));
    site.write("jobs/post.yaml", "{ kind: ledger.post, timeout: 2s, retry: { first: 10ms, factor: 1, attempts: 30 } }");
    let server = site.serve("").await;
    let member = server.client(&site.key("member", "").await);
    // A trigger of the last `COPY` of a posting writes here.
    let mut blocker = site.pool().begin().await.unwrap();
    sqlx::query("lock account_months in share mode").execute(&mut *blocker).await.unwrap();
    member.send("POST", "feeds/bank/imports", statement::csv(&history, ..)).await.is(202);
    let blocked =
        "from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock' and query like 'copy %'";
    site.until(&format!("exists (select {blocked})")).await;
    let copier: i32 = site.sql(&format!("select pid {blocked}")).await;
    let attempts = "select attempts from apalis.jobs where job_type = 'ledger.post'";
    site.until(&format!("({attempts}) > {}", site.sql::<i32>(attempts).await)).await;
    blocker.rollback().await.unwrap();
    site.until(&format!("not exists (select from pg_stat_activity where pid = {copier})")).await;
    site.until_idle().await;
    assert_books_are(&site, &history).await;
}
