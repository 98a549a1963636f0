//! Schedules, fired by real workers.

use serde_json::json;

use crate::{
    support::{Site, assert_has, http::Receiver, text},
    workers::worker,
};

fn declaring(step: &str, schedules: &str) -> String {
    format!(
        "organizations: {{ acme: {{}}, other: {{}} }}
network: {{ allow: [127.0.0.1] }}
pipelines: {{ p: {{ steps: {{ only: {step} }} }} }}
schedules: {{ {schedules} }}"
    )
}

#[tokio::test]
async fn each_slot_fires_once_for_each_organization_however_many_workers_run() {
    let schedules = "all: { pipeline: p, cron: '* * * * * *', overlap: true }, one: { pipeline: p, cron: '* * * * * *', organizations: [other] }";
    let site = Site::new(&declaring("{ job: noop }", schedules)).await;
    let _workers = [worker(&site).await, worker(&site).await, worker(&site).await];
    let since: String = site.sql("select date_trunc('second', now() + '1s')::text").await;
    let within = format!("slot >= '{since}' and slot < '{since}'::timestamptz + '3s'");
    site.until(&format!("select count(*) = 6 from runs where schedule = 'all' and state = 'succeeded' and {within}"))
        .await;
    let jobs =
        format!("select count(*) from all_jobs j join runs r on r.id = run_id where schedule = 'all' and {within}");
    assert_eq!(site.sql::<i64>(&jobs).await, 6);
    assert_eq!(site.list("runs list --schedule one --org acme").await.len(), 0);
    assert!(!site.list("runs list --schedule one --org other").await.is_empty());
}

#[tokio::test]
async fn after_downtime_each_schedule_catches_up_as_it_says() {
    let each = ["none", "last", "all"].map(|how| {
        format!("{how}: {{ pipeline: p, cron: '@yearly', timezone: UTC, catch_up: {how}, organizations: [acme] }}")
    });
    let site = Site::new(&declaring("{ job: noop, with: { wait: 30ms } }", &each.join(", "))).await;
    site.execute("update schedules set next_slot = next_slot - interval '4 years'").await.unwrap();
    let _worker = worker(&site).await;
    site.until("select count(*) = 5 from runs where state = 'succeeded'").await;
    let years_ago = "select array_agg(schedule || ' ' || extract(year from age(now(), slot)) order by schedule, finished_at) from runs";
    assert_eq!(site.sql::<Vec<String>>(years_ago).await, ["all 3", "all 2", "all 1", "all 0", "last 0"]);
    assert!(site.sql::<bool>("select bool_and(next_slot > now()) from schedules").await);
    let overlapping = "select count(*) from runs a join runs b on a.schedule = b.schedule and a.slot < b.slot
                       join finished_jobs j on j.run_id = b.id where j.started_at < a.finished_at";
    assert_eq!(site.sql::<i64>(overlapping).await, 0);
}

#[tokio::test]
async fn a_slot_is_skipped_while_the_run_before_goes_on_unless_overlap_is_allowed() {
    let each = [false, true].map(|overlap| {
        format!("overlap-{overlap}: {{ pipeline: p, cron: '* * * * * *', overlap: {overlap}, organizations: [acme] }}")
    });
    let site = Site::new(&declaring("{ job: noop, with: { wait: 50m } }", &each.join(", "))).await;
    let _worker = worker(&site).await;
    site.until("select overlaps_skipped >= 2 from schedules where name = 'overlap-false'").await;
    site.until("select count(*) >= 3 from runs where schedule = 'overlap-true' and state = 'running'").await;
    assert_eq!(
        site.sql::<i64>("select count(*) from runs where schedule = 'overlap-false' and state = 'running'").await,
        1
    );
}

#[tokio::test]
async fn a_backfill_runs_each_slot_once_in_order_and_tells_the_job_which() {
    let receiver = Receiver::start(async |_| ()).await;
    let site = Site::unmigrated(&declaring("{ job: erp.notify }", "daily: { pipeline: p, cron: '@daily' }")).await;
    site.write(
        "jobs/erp.yaml",
        format!("{{ kind: erp.notify, organizations: [acme], http: {{ url: '{}' }} }}", receiver.url),
    );
    assert_eq!(site.json("schedules backfill daily --from 2026-09-05 --to 2026-09-06 --org acme").await["runs"], 2);
    let server = site.serve("").await;
    let admin = server.client(&site.key("admin", "--org acme").await);
    let days = json!({ "from": "2026-09-05", "to": "2026-09-07" });
    assert_eq!(admin.post("schedules/daily/backfill", days).await.is(202)["runs"], 1);
    let slots: Vec<String> =
        receiver.until_received(3).await.iter().map(|request| request.header("x-habilitalo-slot").into()).collect();
    assert_eq!(slots, ["2026-09-05T04:00:00Z", "2026-09-06T04:00:00Z", "2026-09-07T03:00:00Z"]);
    admin
        .post("schedules/daily/backfill", json!({ "from": "1980-01-01", "to": "2026-01-01" }))
        .await
        .problem(422, "TOO_MANY_SLOTS");
}

#[tokio::test]
async fn check_shows_the_next_times_and_the_mistakes() {
    let site = Site::bare();
    site.write("pipelines.yaml", declaring("{ job: noop }", "monday: { pipeline: p, cron: '0 9 * * 1' }"));
    let next =
        chrono::DateTime::parse_from_rfc3339(&text(&site.json("check").await["schedules"]["monday"][0])).unwrap();
    assert_eq!(next.format("%a %H:%M").to_string(), "Mon 09:00");
    assert_has(&site.ok("check").await, &next.to_rfc3339());
    for (schedule, fix) in
        [("pipeline: q, cron: '@daily'", "unknown pipeline `q`"), ("pipeline: p, cron: '0 25 * * *'", "write it like")]
    {
        site.write("pipelines.yaml", declaring("{ job: noop }", &format!("s: {{ {schedule} }}")));
        let said = site.refused("check").await;
        assert_has(&said, "pipelines.yaml:4:");
        assert_has(&said, fix);
    }
}
