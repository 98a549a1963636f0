//! Enqueueing, inspecting and reprocessing over HTTP.

use axum::http::StatusCode;
use futures_util::future::join_all;
use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::support::{
    ONE_FEED, Site, assert_has,
    http::{Client, Received, Receiver, Server},
    pick, statement, text, until,
};

const ONE_ROW: &str = "Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n";

async fn serving(site: &Site, flags: &str) -> (Server, Client) {
    let server = site.serve(flags).await;
    let member = server.client(&site.key("member", "--org acme").await);
    (server, member)
}

/// The kind `erp.notify` calls the receiver, and a pipeline has it between two other steps.
async fn site_calling(receiver: &Receiver, policy: &str) -> Site {
    let site = Site::new(
        "
organizations: { acme: {}, other: {} }
network: { allow: [127.0.0.1] }",
    )
    .await;
    let http = format!(
        "{{ url: '{}/sync?token=in_the_query', headers: {{ Authorization: Bearer in_a_header }} }}",
        receiver.url
    );
    site.write("jobs/erp.yaml", format!("{{ kind: erp.notify, http: {http}, organizations: [acme], {policy} }}"));
    site
}

#[tokio::test]
async fn a_job_is_checked_at_the_door() {
    let site = Site::new(ONE_FEED).await;
    let (_server, member) = serving(&site, "--no-workers").await;
    for (job, status, code, cause) in [
        (json!({ "kind": "nop" }), 422, "UNKNOWN_KIND", "did you mean `noop`?"),
        (json!({ "kind": "ledger.post" }), 422, "UNKNOWN_KIND", "is internal"),
        (json!({ "kind": "noop", "args": [1] }), 422, "INVALID_JOB", "must be an object"),
        (json!({ "kind": "noop", "args": { "big": "x".repeat(300_000) } }), 422, "INVALID_JOB", "256 KiB"),
        (json!({ "kind": "feed.sync", "args": { "fed": "bank" } }), 422, "INVALID_JOB", "did you mean `feed`?"),
        (json!({ "kind": "feed.sync", "args": { "feed": "none" } }), 404, "NOT_FOUND", "unknown feed"),
        (json!({ "kind": "feed.sync", "args": { "feed": "bank" } }), 422, "NOT_PULLABLE", "nothing to pull"),
        (json!({ "kind": "noop", "runat": "x" }), 422, "INVALID_REQUEST", "did you mean `runAt`?"),
        (json!({ "kind": "noop", "key": "a\u{0}" }), 422, "INVALID_JOB", "no NUL"),
    ] {
        assert_has(&member.post("jobs", job.clone()).await.problem(status, code), cause);
        member.post("jobs/batch", json!([{ "kind": "noop" }, job])).await.problem(status, code);
    }
    assert_eq!(site.sql::<i64>("select count(*) from all_jobs").await, 0);
}

#[tokio::test]
async fn bad_bodies_and_queries_are_refused_by_cause() {
    let site = Site::new(ONE_FEED).await;
    let (_server, member) = serving(&site, "--no-workers").await;
    let deep = format!(r#"{{"kind": "noop", "args": {{"a": {}}}}}"#, "[".repeat(100_000));
    member.send("POST", "jobs", deep).await.problem(400, "TOO_DEEP");
    member.send("POST", "jobs", r#"{"kind": "noop"} trailing"#).await.problem(400, "MALFORMED_JSON");
    member.send("POST", "jobs", vec![0xff, 0xfe]).await.problem(400, "MALFORMED_JSON");
    member.send("POST", "jobs", vec![b' '; 17 << 20]).await.problem(413, "TOO_LARGE");
    member.send("POST", "feeds/bank/imports", "").await.problem(400, "EMPTY_FILE");
    member.send("GET", "jobs?state=lost", "").await.problem(400, "INVALID_QUERY");
    member.send("GET", "jobs?limit=5000", "").await.problem(422, "INVALID_LIMIT");
    member.send("GET", "jobs?cursor=x", "").await.problem(422, "INVALID_CURSOR");
    member.send("GET", "jobs?kind=%00", "").await.problem(422, "INVALID_TEXT");
    member.send("GET", "jobs/7", "").await.problem(404, "NOT_FOUND");
    member.send("GET", "nothing", "").await.problem(404, "NO_SUCH_ROUTE");
    member.send("DELETE", "jobs", "").await.problem(405, "METHOD_NOT_ALLOWED");
    member.post("jobs/retry", json!({ "knd": "noop" })).await.problem(422, "INVALID_REQUEST");
    assert_eq!(member.get("jobs?state=&kind=").await, json!({ "items": [], "nextCursor": null }));
}

#[tokio::test]
async fn the_same_idempotency_key_gives_the_first_answer_even_in_a_race() {
    let site = Site::new("organizations: { acme: {}, other: {} }").await;
    let (server, member) = serving(&site, "--no-workers").await;
    let (once, job) = (member.with("idempotency-key", "order-7"), json!({ "kind": "noop" }));
    // A refused request does not use its key up.
    once.post("jobs", json!({ "kind": "feed.sync", "args": { "feed": "none" } })).await.is(404);
    let answers = join_all((0..12).map(|_| once.post("jobs", job.clone()))).await;
    assert_eq!(answers.iter().filter(|answer| !answer.headers.contains_key("idempotent-replayed")).count(), 1);
    assert!(answers.iter().all(|answer| (answer.status, &answer.body) == (202, &answers[0].body)));
    once.post("jobs", json!({ "kind": "noop", "priority": 1 })).await.problem(422, "IDEMPOTENCY_KEY_REUSED");
    once.post("jobs/retry", json!({})).await.problem(422, "IDEMPOTENCY_KEY_REUSED");
    let other = server.client(&site.key("member", "--org other").await).with("idempotency-key", "order-7");
    assert_ne!(other.post("jobs", job).await.is(202), answers[0].body);
    assert_eq!(site.sql::<i64>("select count(*) from all_jobs").await, 2);
    let batch = member.with("idempotency-key", "batch-1");
    let answers =
        join_all((0..6).map(|_| batch.post("jobs/batch", json!([{ "kind": "noop" }, { "kind": "noop" }])))).await;
    assert!(answers.iter().all(|answer| (answer.status, &answer.body) == (202, &answers[0].body)));
    assert_eq!(site.sql::<i64>("select count(*) from all_jobs").await, 4);
}

#[tokio::test]
async fn priority_goes_first_and_a_delayed_job_can_be_hurried() {
    let site = Site::new(ONE_FEED).await;
    site.write("jobs/noop.yaml", "{ kind: noop, concurrency: 1 }");
    let (_server, member) = serving(&site, "--no-workers").await;
    let jobs: Value = [0, 5, -3, 5]
        .into_iter()
        .enumerate()
        .map(|(n, priority)| json!({ "kind": "noop", "priority": priority, "args": { "n": n } }))
        .collect();
    member.post("jobs/batch", jobs).await.is(202);
    let delayed = member.enqueue(json!({ "kind": "noop", "delay": "1h", "priority": 9, "args": { "n": 4 } })).await;
    let _worker = site.spawn("worker");
    site.until("select count(*) = 4 from finished_jobs").await;
    member.post(&format!("{delayed}/run-now"), json!({})).await.is(200);
    member.when(&delayed, "succeeded").await;
    let order =
        "select array_agg((convert_from(args, 'utf8')::json ->> 'n')::int order by started_at) from finished_jobs";
    assert_eq!(site.sql::<Vec<i32>>(order).await, [1, 3, 0, 2, 4]);
}

#[tokio::test]
async fn lists_page_and_filter() {
    let site = Site::new(ONE_FEED).await;
    let (_server, member) = serving(&site, "").await;
    member.post("jobs/batch", vec![json!({ "kind": "noop" }); 25].into()).await.is(202);
    let between = site.sql::<chrono::DateTime<chrono::Utc>>("select now()").await.format("%FT%T%.fZ");
    let run = text(&member.send("POST", "feeds/bank/imports", ONE_ROW).await.is(202)["runId"]);
    site.until_idle().await;
    let mut seen = Vec::new();
    member.follow("jobs?kind=noop&limit=10", String::new(), &mut seen).await;
    assert!(seen.len() == 25 && seen.windows(2).all(|pair| text(&pair[0]["id"]) > text(&pair[1]["id"])));
    for (filter, count) in [
        ("feed=bank".to_owned(), 2),
        (format!("run={run}&kind=ledger.post"), 1),
        (format!("since={between}"), 3),
        (format!("until={between}&state=succeeded"), 25),
        ("until=2020-01-01".to_owned(), 0),
        ("state=failed".to_owned(), 0),
    ] {
        assert_eq!(member.items(&format!("jobs?{filter}")).await.len(), count, "{filter}");
    }
}

#[tokio::test]
async fn a_file_comes_as_a_body_or_a_form_and_its_trace_reaches_every_job() {
    let site = Site::new(ONE_FEED).await;
    let (server, member) = serving(&site, "").await;
    assert_eq!(member.send("POST", "feeds/bank/imports?dryRun=true", ONE_ROW).await.is(200)["staged"], 1);
    let trace = "4bf92f3577b34da6a3ce929d0e0e4736";
    let traced = member.with("traceparent", &format!("00-{trace}-00f067aa0ba902b7-01"));
    let sent = traced.send("POST", "feeds/bank/imports?name=marzo.csv", ONE_ROW).await;
    assert_eq!(sent.headers["habilitalo-trace-id"], trace);
    let import = member.when(&format!("imports/{}", text(&sent.is(202)["importId"])), "succeeded").await;
    assert_eq!(pick(&import, "name staged posted"), json!(["marzo.csv", 1, 1]));
    assert!(
        member.items("jobs").await.iter().all(|job| pick(job, "traceId requestedBy") == json!([trace, "member-user"]))
    );
    let logged: Vec<Value> = server.process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(logged.iter().any(|line| line["trace_id"] == trace && line["status"] == 202));

    let form = async |boundary: &str| {
        let body = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"otra.csv\"\r\n\r\n{ONE_ROW}\r\n--{boundary}--\r\n"
        );
        let client = member.with("content-type", &format!("multipart/form-data; boundary={boundary}"));
        client.with("idempotency-key", "upload").send("POST", "feeds/bank/imports", body).await.is(202)
    };
    let sent = form("one").await;
    assert_eq!(form("two").await, sent);
    let import = member.when(&format!("imports/{}", text(&sent["importId"])), "succeeded").await;
    assert_eq!(pick(&import, "name duplicates"), json!(["otra.csv", 1]));
    assert_eq!(member.items("feeds/bank/movements").await.len(), 1);
}

#[tokio::test]
async fn manual_entries_are_answered_one_by_one_with_no_worker() {
    let site = Site::new(ONE_FEED).await;
    let (_server, member) = serving(&site, "--no-workers").await;
    let entries = json!([
        { "transactionDate": "2026-03-15", "amount": "-100", "description": "BUS" },
        { "transactionDate": "2026-02-30", "amount": "-100", "description": "BUS" },
        { "transactionDate": "2026-03-01", "amount": 250, "description": "VUELTO" },
    ]);
    let answers = join_all((0..4).map(|_| member.post("feeds/bank/entries", entries.clone()))).await;
    let mut counts: Vec<String> =
        answers.iter().map(|answer| pick(&answer.body, "staged duplicates errors").to_string()).collect();
    counts.sort();
    assert_eq!(counts, ["[0,2,1]", "[0,2,1]", "[0,2,1]", "[2,0,1]"]);
    assert_has(&text(&answers[0].body["entries"][1]["error"]), "transactionDate");
    member.post("feeds/bank/entries", json!({ "amount": 1 })).await.problem(422, "NOT_ENTRIES");
    let _worker = site.spawn("worker");
    site.until_idle().await;
    assert_eq!(member.items("ledger/balances").await[0]["balance"], "150");
    assert_eq!(member.items("ledger/entries").await[0]["sourceType"], "manual");
}

#[tokio::test]
async fn entries_that_arrive_during_an_import_of_the_same_rows_are_not_doubled() {
    let (site, history) = (Site::new(ONE_FEED).await, statement::history(7, 21_000, 300));
    let (_server, member) = serving(&site, "").await;
    member.send("POST", "feeds/bank/imports", statement::csv(&history, ..)).await.is(202);
    site.until("exists (select from imports where staged_through > 0)").await;
    let last_day = history.iter().filter(|row| row.day == 299);
    let entries =
        last_day.map(|row| json!({ "transactionDate": row.date, "amount": row.amount, "description": row.text }));
    member.post("feeds/bank/entries", entries.collect()).await.is(200);
    site.until_idle().await;
    assert_eq!(site.sql::<i64>("select count(entry_id) from movements").await, 21_000);
    assert_eq!(site.sql::<i64>("select count(earlier_attempts) from finished_jobs").await, 0);
}

#[tokio::test]
async fn a_declared_kind_posts_its_arguments_under_one_key_until_it_succeeds() {
    let statuses = [503, 429, 408, 204];
    let receiver =
        Receiver::start(
            move |request: Received| async move { StatusCode::from_u16(statuses[request.number]).unwrap() },
        )
        .await;
    let site = site_calling(&receiver, "retry: { first: 1ms, factor: 1 }").await;
    let (server, member) = serving(&site, "").await;
    let sent = member.send("POST", "jobs", r#"{"kind": "erp.notify", "args": {"amount":12345678901234567.10}}"#).await;
    let job = member.when(&format!("jobs/{}", text(&sent.is(202)["id"])), "succeeded").await;
    assert_eq!(job["attempts"][1]["error"], "HTTP 429 Too Many Requests");
    for request in receiver.until_received(4).await {
        assert_eq!((request.method.as_str(), request.uri.path()), ("POST", "/sync"));
        assert_eq!(request.body, r#"{"amount":12345678901234567.10}"#);
        assert_eq!(request.header("idempotency-key"), job["id"]);
        assert_eq!(
            [request.header("authorization"), request.header("x-habilitalo-organization")],
            ["Bearer in_a_header", "acme"]
        );
        assert_has(request.header("traceparent"), &text(&job["traceId"]));
    }
    let stranger = server.client(&site.key("admin", "--org other").await);
    stranger.post("jobs", json!({ "kind": "erp.notify" })).await.problem(403, "KIND_NOT_ALLOWED");
}

#[tokio::test]
async fn other_replies_fail_at_once_with_no_redirect_followed_and_no_secret_kept() {
    let receiver = Receiver::start(async |request: Received| {
        let echo = format!("{} {} {}", request.uri, request.header("authorization"), "x".repeat(1 << 20));
        (
            StatusCode::from_u16(request.json()["status"].as_u64().unwrap() as u16).unwrap(),
            [("location", "/elsewhere")],
            echo,
        )
    });
    let receiver = receiver.await;
    let site = site_calling(&receiver, "").await;
    let (server, member) = serving(&site, "").await;
    for status in [400, 307] {
        let job = member
            .when(&member.enqueue(json!({ "kind": "erp.notify", "args": { "status": status } })).await, "failed")
            .await;
        assert_has(&text(&job["attempts"][0]["error"]), "/sync?token=[secret] Bearer [secret] xxx");
    }
    assert_eq!(receiver.received().len(), 2);
    let in_sight = site.everything_stored().await + &server.process.log();
    assert!(!in_sight.contains("in_the_query") && !in_sight.contains("in_a_header"));
}

#[tokio::test]
async fn an_address_that_is_not_allowed_is_never_called() {
    let receiver = Receiver::start(async |_| ()).await;
    let site = site_calling(&receiver, "").await;
    site.write("pipelines.yaml", "organizations: { acme: {} }");
    site.write(
        "jobs/by-name.yaml",
        format!("{{ kind: by.name, http: {{ url: '{}' }} }}", receiver.url.replace("127.0.0.1", "localhost")),
    );
    let server = site.serve("").await;
    let operator = server.client(&site.key("operator", "").await).with("habilitalo-organization", "acme");
    for kind in ["erp.notify", "by.name"] {
        let job = operator.when(&operator.enqueue(json!({ "kind": kind })).await, "failed").await;
        assert_has(&text(&job["attempts"][0]["error"]), "is not a public address");
    }
    assert!(receiver.received().is_empty());
}

#[tokio::test]
async fn an_operator_sees_and_retries_the_failures_of_all_organizations() {
    let receiver =
        Receiver::start(async |request: Received| if request.number < 3 { StatusCode::GONE } else { StatusCode::OK })
            .await;
    let site = site_calling(&receiver, "").await;
    let (server, member) = serving(&site, "").await;
    let operator = server.client(&site.key("operator", "").await);
    for organization in ["acme", "other", "other"] {
        operator.with("habilitalo-organization", organization).enqueue(json!({ "kind": "erp.notify" })).await;
    }
    site.until_idle().await;
    assert_eq!(
        [member.items("jobs?state=failed").await.len(), operator.items("jobs?state=failed").await.len()],
        [1, 3]
    );
    let failures = "habilitalo_job_failures_total{kind=\"erp.notify\"} 3\n";
    until(failures, async || text(&operator.get("/metrics").await).contains(failures)).await;
    let metrics = text(&operator.get("/metrics").await);
    assert_has(&metrics, "habilitalo_queue_depth{kind=\"erp.notify\",state=\"failed\"} 3\n");
    assert_has(&metrics, "habilitalo_job_duration_seconds_bucket{kind=\"erp.notify\",le=\"+Inf\"} 3\n");

    assert_eq!(member.post("jobs/retry", json!({ "kind": "noop" })).await.is(200)["retried"], 0);
    assert_eq!(member.post("jobs/retry", json!({})).await.is(200)["retried"], 1);
    assert_eq!(operator.post("jobs/retry", json!({ "state": "failed" })).await.is(200)["retried"], 2);
    site.until_idle().await;
    assert!(
        operator
            .items("jobs")
            .await
            .iter()
            .all(|job| job["state"] == "succeeded" && job["attempts"][0]["error"] == "HTTP 410 Gone")
    );
}

#[tokio::test]
async fn a_running_job_is_cancelled_and_a_paused_kind_waits() {
    let site = Site::new(ONE_FEED).await;
    site.write("jobs/noop.yaml", "{ kind: noop, concurrency: 1 }");
    let server = site.serve("").await;
    let operator = server.client(&site.key("operator", "").await);
    let stuck = operator.enqueue(json!({ "kind": "noop", "args": { "wait": "50m" } })).await;
    operator.when(&stuck, "running").await;
    operator.post(&format!("{stuck}/retry"), json!({})).await.problem(409, "JOB_RUNNING");
    operator.post("job-kinds/noop/pause", json!({})).await.is(200);
    let next = operator.enqueue(json!({ "kind": "noop", "runAt": "2026-01-01T00:00:00Z" })).await;
    let cancelled = operator.post(&format!("{stuck}/cancel"), json!({})).await.is(200);
    assert_eq!(
        (&cancelled["state"], &cancelled["attempts"][0]["error"]),
        (&json!("cancelled"), &json!("cancelled while running"))
    );

    operator.when(&operator.enqueue(json!({ "kind": "ledger.verify" })).await, "succeeded").await;
    let noop = site.list("jobs kinds").await.into_iter().find(|kind| kind["kind"] == "noop").unwrap();
    assert_eq!(pick(&noop, "paused waiting"), json!([true, 1]));
    assert!(noop["oldestSeconds"].as_f64().unwrap() > 86_400.0);
    site.ok("jobs resume noop").await;
    operator.when(&next, "succeeded").await;
    operator.post(&format!("{next}/cancel"), json!({})).await.problem(409, "JOB_SUCCEEDED");
}

#[tokio::test]
async fn a_run_resumes_from_its_failed_step_and_can_be_cancelled() {
    let receiver = Receiver::start(
        async |request: Received| if request.number == 0 { StatusCode::BAD_REQUEST } else { StatusCode::OK },
    )
    .await;
    let site = site_calling(&receiver, "").await;
    site.write(
        "pipelines.yaml",
        "
organizations: { acme: {} }
network: { allow: [127.0.0.1] }
pipelines:
  nightly:
    steps:
      first: { job: noop }
      notify: { job: erp.notify, needs: [first], with: { reason: nightly } }
      slow: { job: noop, needs: [notify], with: { wait: 50m } }
      last: { job: noop, needs: [slow] }",
    );
    site.ok("migrate").await;
    let (server, member) = serving(&site, "").await;
    let stranger = server.client(&site.key("admin", "--org other").await);
    stranger.post("pipelines/nightly/runs", json!({})).await.problem(403, "KIND_NOT_ALLOWED");
    let states =
        |run: Value| run["steps"].as_array().unwrap().iter().map(|step| step["state"].clone()).collect::<Value>();
    let run = format!("runs/{}", text(&member.post("pipelines/nightly/runs", json!({})).await.is(202)["id"]));
    assert_eq!(states(member.when(&run, "failed").await), json!(["succeeded", "failed", "skipped", "skipped"]));
    assert_eq!(
        states(member.post(&format!("{run}/resume"), json!({})).await.is(200)),
        json!(["succeeded", "running", "waiting", "waiting"])
    );
    site.until("exists (select from apalis.jobs where step = 'slow')").await;
    let cancelled = site.json(&run.replace("runs/", "runs cancel ")).await;
    assert_eq!(cancelled["state"], "cancelled");
    assert_eq!(states(cancelled), json!(["succeeded", "succeeded", "cancelled", "skipped"]));
    assert_eq!(receiver.received()[1].json(), json!({ "reason": "nightly" }));
    assert_eq!(member.items("jobs").await.len(), 3);
}

#[tokio::test]
async fn it_stays_alive_through_a_database_crash_and_drains_on_sigterm() {
    let site = Site::with_own_server(ONE_FEED).await;
    let (server, member) = serving(&site, "").await;
    // The keeper would start the database again before we could look.
    let (postmaster, keeper) = (site.postmaster().unwrap(), site.keeper());
    kill(keeper, Signal::SIGSTOP).unwrap();
    kill(postmaster, Signal::SIGKILL).unwrap();
    until("not ready", async || member.send("GET", "/readyz", "").await.status == 503).await;
    member.get("/healthz").await;
    kill(keeper, Signal::SIGCONT).unwrap();
    until("ready", async || member.send("GET", "/readyz", "").await.status == 200).await;
    until("keys to work", async || member.send("GET", "jobs", "").await.status == 200).await;
    member.when(&member.enqueue(json!({ "kind": "noop", "args": { "wait": "700ms" } })).await, "running").await;
    assert_eq!(server.process.end_by(Signal::SIGTERM).await.status, Some(0));
    site.until("select state = 'succeeded' and earlier_attempts is null from finished_jobs").await;
}
