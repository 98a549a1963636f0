//! Runs of declared pipelines.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Site, assert_has, pick, statement, text};

const WITH_INBOX: &str = "
organizations:
  acme:
    feeds:
      bank: { currency: CLP, config: { inbox: inbox } }
      by-hand: { currency: CLP }
pipelines:
  nightly:
    steps:
      report: { job: noop, needs: [verify] }
      verify: { job: ledger.verify, needs: [sync] }
      sync: { job: feed.sync, retry: { attempts: 1 } }
      apart: { job: noop }
";
const ONE_ROW: &str = "Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n";

fn step<'a>(run: &'a Value, name: &str) -> &'a Value {
    run["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap()
}

fn states(run: &Value) -> Value {
    ["sync", "verify", "report", "apart"].into_iter().map(|name| step(run, name)["state"].clone()).collect()
}

fn time(value: &Value) -> chrono::DateTime<chrono::Utc> {
    text(value).parse().unwrap()
}

#[tokio::test]
async fn independent_steps_run_side_by_side_and_the_last_waits_for_both() {
    let site = Site::new(
        "
organizations: { acme: {} }
pipelines:
  diamond:
    steps:
      left: { job: noop, with: { wait: 400ms } }
      right: { job: noop, with: { wait: 600ms } }
      join: { job: noop, needs: [left, right] }",
    )
    .await;
    site.ok("run diamond").await;
    let jobs = site.list("jobs list").await;
    let attempt = |step: &str| &jobs.iter().find(|job| job["step"] == step).unwrap()["attempts"][0];
    assert!(time(&attempt("right")["startedAt"]) < time(&attempt("left")["endedAt"]));
    assert!(time(&attempt("join")["startedAt"]) >= time(&attempt("right")["endedAt"]));
    assert_eq!(jobs.len(), 3);
    assert_has(&site.refused("run daimond").await, "did you mean `diamond`?");
}

#[tokio::test]
async fn a_step_waits_for_the_work_that_it_spawned() {
    let site = Site::new(WITH_INBOX).await;
    site.write_old("inbox/year.csv", statement::csv(&statement::history(1, 11_000, 300), ..));
    let run = site.json("run nightly").await;
    assert_eq!(run["imports"][0]["posted"], 11_000);
    let last_posted: chrono::DateTime<chrono::Utc> =
        site.sql("select max(ended_at) from finished_jobs where kind = 'ledger.post'").await;
    assert!(time(&step(&run, "verify")["startedAt"]) >= last_posted);
    assert_eq!(site.sql::<i64>("select count(distinct trace_id) from finished_jobs").await, 1);
}

#[tokio::test]
async fn a_failure_skips_its_dependents_and_retrying_the_job_resumes_the_run() {
    let site = Site::new(WITH_INBOX).await;
    let ran = site.run("run nightly --json").await;
    assert_eq!(ran.status, Some(1));
    assert_has(&ran.stderr, "this worker cannot see the folder");
    let run: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(states(&run), json!(["failed", "skipped", "skipped", "succeeded"]));

    site.write_old("inbox/march.csv", ONE_ROW);
    site.ok(&format!("jobs retry --failed --run {}", text(&run["id"]))).await;
    let _worker = site.spawn("worker");
    site.until("select state = 'succeeded' from runs").await;
    assert_eq!(site.sql::<i64>("select count(*) from finished_jobs where kind = 'noop'").await, 2);
    assert_eq!(site.movements("bank").await.len(), 1);
}

#[tokio::test]
async fn a_step_has_its_own_timeout_and_retries() {
    let steps = "{ slow: { job: noop, with: { wait: 1h }, timeout: 20ms, retry: { first: 1ms, factor: 1 } } }";
    let site =
        Site::new(&format!("{{ organizations: {{ acme: {{}} }}, pipelines: {{ p: {{ steps: {steps} }} }} }}")).await;
    assert_has(&site.refused("run p").await, "timed out after 20ms");
    assert_eq!(site.json("jobs list").await[0]["attempts"].as_array().unwrap().len(), 5);
}

#[tokio::test]
async fn a_sync_knows_files_by_content_and_tells_of_a_refused_one() {
    let site = Site::new(WITH_INBOX).await;
    site.write("inbox/just-copied.csv", ONE_ROW);
    site.write_old("inbox/notes.txt", "call the bank");
    for ignored in [".DS_Store", "~$open.xlsx", "half.csv.crdownload", "archive/old.csv"] {
        site.write_old(&format!("inbox/{ignored}"), "ignored");
    }
    assert_has(&site.refused("run nightly").await, "notes.txt: ");
    assert_eq!(site.movements("bank").await.len(), 1);

    site.write_old("inbox/renamed.csv", ONE_ROW);
    let again = site.ok("run nightly").await;
    assert_has(&again, "Nothing new: 2 files already imported");
    assert_has(&again, "notes.txt was refused before");
    assert_eq!(site.list("imports list").await.len(), 2);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_that_is_still_being_written_waits_for_the_next_sync() {
    let site = Site::new(WITH_INBOX).await;
    site.write_old("inbox/slow.csv", ONE_ROW.trim_end_matches("00\n"));
    let mut writer = std::fs::File::options().append(true).open(site.folder.join("inbox/slow.csv")).unwrap();
    assert_has(&site.ok("run nightly").await, "slow.csv is still being written");
    writer.write_all(b"00\n").unwrap();
    drop(writer);
    assert_eq!(pick(&site.json("run nightly").await["imports"][0], "name posted"), json!(["slow.csv", 1]));
    assert_eq!(site.balance("assets:bank:bank").await, "-900");
}

#[tokio::test]
async fn a_run_gets_past_a_waiting_job_with_its_key_a_dead_link_and_an_import_that_was_given_up() {
    let site = Site::new(WITH_INBOX).await;
    site.write_old("inbox/march.csv", ONE_ROW);
    std::os::unix::fs::symlink("gone.csv", site.folder.join("inbox/latest.csv")).unwrap();
    site.ok(r#"jobs enqueue feed.sync --args {"feed":"bank"}"#).await;
    site.ok("jobs pause feed.ingest").await;
    let waiting = site.spawn("run nightly");
    site.until("exists (select from imports) and not exists (select from apalis.jobs where job_type = 'feed.sync')")
        .await;
    site.ok("jobs cancel --state waiting --kind feed.ingest").await;
    waiting.end().await;
    site.ok("jobs resume feed.ingest").await;
    assert_eq!(site.json("run nightly").await["imports"][0]["posted"], 1);
}
