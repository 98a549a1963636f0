//! Deliveries to real receivers.

use std::{
    collections::{BTreeSet, HashMap},
    future::pending,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU16, Ordering::Relaxed},
    },
};

use axum::http::StatusCode;
use habilitalo::secrets::hmac_sha256;
use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::{
    support::{
        Site, assert_has,
        http::{Client, Received, Receiver, Server},
        pick, statement, text, until,
    },
    workers::worker,
};

const HOOKS: &str = "/api/habilitalo/webhooks";
const ONE_ROW: &str = "Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n";
const MOVEMENTS: &str = "events: [bank.movement.created], secret: s3cret";

pub fn with_webhooks(webhooks: &str) -> String {
    format!(
        "network: {{ allow: [127.0.0.1], organizations: [acme] }}
organizations:
  acme:
    feeds: {{ bank: {{ currency: CLP }} }}
    webhooks: {{ {webhooks} }}
"
    )
}

fn rows(count: u64) -> String {
    statement::csv(&statement::history(count, count, 300), ..)
}

fn is_signed_with(request: &Received, secret: &str) -> bool {
    request.header("x-habilitalo-signature") == hex::encode(hmac_sha256(secret.as_bytes(), &[&request.body]))
}

fn distinct_events(requests: &[Received]) -> usize {
    requests.iter().map(|request| request.header("webhook-id")).collect::<BTreeSet<_>>().len()
}

/// Answers with whatever status it is set to. At 0, it hangs.
async fn switchable(status: u16) -> (Receiver, Arc<AtomicU16>) {
    let switch = Arc::new(AtomicU16::new(status));
    let shared = switch.clone();
    let answer = move |_| {
        let status = StatusCode::from_u16(shared.load(Relaxed));
        async move { if let Ok(status) = status { (status, "said the receiver") } else { pending().await } }
    };
    (Receiver::start(answer).await, switch)
}

/// A server, an admin, and the path of an endpoint for movements with these further settings.
async fn subscribe(site: &Site, receiver: &Receiver, mut settings: Value) -> (Server, Client, String) {
    let server = site.serve("").await;
    let admin = server.client(&site.key("admin", "--org acme").await);
    (settings["url"], settings["events"]) = (json!(receiver.url), json!(["bank.movement.created"]));
    let path = format!("{HOOKS}/{}", text(&admin.post(HOOKS, settings).await.is(201)["webhookEndpointId"]));
    (server, admin, path)
}

async fn import(site: &Site, client: &Client, content: &str) {
    let run = text(&client.send("POST", "feeds/bank/imports", content.to_owned()).await.is(202)["runId"]);
    client.when(&format!("runs/{run}"), "succeeded").await;
    site.until("not exists (select from apalis.jobs where job_type = 'webhook.dispatch')").await;
}

/// Written from the description of Compensalo, a real consumer of the protocol.
#[tokio::test]
async fn a_reconciler_registers_and_accepts_each_movement_once() {
    let positions = Arc::new(Mutex::new(HashMap::new()));
    let kept = positions.clone();
    let receiver = Receiver::start(move |request: Received| {
        let event = request.json();
        let is_movement = event["eventType"] == "bank.movement.created"
            && event["source"] == "habilitalo"
            && event["data"]["amount"].is_number();
        std::future::ready(match () {
            () if !is_signed_with(&request, "chosen by the caller") => StatusCode::UNAUTHORIZED,
            () if !is_movement => StatusCode::UNPROCESSABLE_ENTITY,
            () if kept.lock().unwrap().insert(text(&event["eventId"]), event["data"].clone()).is_some() => {
                StatusCode::CONFLICT
            }
            () => StatusCode::OK,
        })
    });
    let (site, receiver) = (Site::new(&with_webhooks("")).await, receiver.await);
    let (_server, admin, hook) =
        subscribe(&site, &receiver, json!({ "secret": "chosen by the caller", "description": "Pagos" })).await;
    admin
        .post(HOOKS, json!({ "url": format!("{}/", receiver.url), "events": ["*"] }))
        .await
        .problem(409, "URL_ALREADY_REGISTERED");
    import(&site, &admin, "Fecha;Glosa;Monto\n14/03/2026;TRANSFERENCIA;45.000\n").await;
    site.until_idle().await;
    let request = receiver.received().remove(0);
    let headers = [
        "x-habilitalo-event",
        "x-habilitalo-organization",
        "x-habilitalo-feed",
        "x-habilitalo-sequence",
        "content-type",
    ];
    assert_eq!(
        headers.map(|name| request.header(name)),
        ["bank.movement.created", "acme", "bank", "1", "application/json"]
    );
    assert_eq!(
        pick(&positions.lock().unwrap()[request.header("webhook-id")], "amount type date"),
        json!([45000, "credit", "2026-03-14"])
    );

    let id = admin.items(&format!("{hook}/deliveries")).await[0]["id"].clone();
    assert_eq!(admin.post(&format!("{hook}/replay"), json!({ "delivery": id })).await.is(202)["events"], 1);
    site.until_idle().await;
    let delivery = admin.items(&format!("{hook}/deliveries")).await.remove(0);
    assert_eq!(
        [&delivery["state"], &delivery["attempts"][0]["status"], &delivery["attempts"][1]["status"]],
        [&json!("succeeded"), &json!(200), &json!(409)]
    );
    assert!(
        !(Value::from(admin.items(HOOKS).await).to_string() + &site.everything_stored().await).contains("chosen by")
    );
}

#[tokio::test]
async fn every_attempt_sends_the_same_bytes_and_is_recorded() {
    let receiver = Receiver::start(async |request: Received| {
        let status = StatusCode::from_u16([500, 302, 408, 429, 200][request.number]).unwrap();
        (
            status,
            [("retry-after", if request.number == 3 { "1" } else { "soon" })],
            format!("reply {} s3cret", request.number),
        )
    });
    let (site, receiver) = (Site::new(&with_webhooks("")).await, receiver.await);
    let (_server, admin, hook) =
        subscribe(&site, &receiver, json!({ "secret": "s3cret", "retry": { "first": "1ms", "factor": 1 } })).await;
    import(&site, &admin, ONE_ROW).await;
    receiver.until_received(1).await;
    admin.send("PATCH", &hook, r#"{"format": "canonical"}"#).await.is(200);
    site.until_idle().await;
    let requests = receiver.received();
    assert!(requests.iter().all(|request| request.body == requests[0].body) && distinct_events(&requests) == 1);
    let attempts = admin.items(&format!("{hook}/deliveries")).await[0]["attempts"].take();
    assert_eq!(
        attempts.as_array().unwrap().iter().map(|attempt| attempt["status"].clone()).collect::<Value>(),
        json!([500, 302, 408, 429, 200])
    );
    assert_eq!(pick(&attempts[0], "response error"), json!(["reply 0 [secret]", "HTTP 500 Internal Server Error"]));
    assert!(attempts[4]["durationMs"].is_u64());
    let started = |index: usize| text(&attempts[index]["startedAt"]).parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    assert!((started(4) - started(3)).num_milliseconds() >= 1000);
    assert!(admin.get(&hook).await["failingSince"].is_null());
}

#[tokio::test]
async fn import_makes_the_first_attempts_and_says_what_is_left() {
    let ((up, _), (down, _)) = (switchable(200).await, switchable(503).await);
    let hooks = format!(
        "up: {{ url: '{}', {MOVEMENTS} }}, down: {{ url: '{}', {MOVEMENTS}, retry: {{ first: 1h }} }}",
        up.url, down.url
    );
    let site = Site::new(&with_webhooks(&hooks)).await;
    site.write("three.csv", rows(3));
    let ran = site.run("import three.csv --feed bank").await;
    assert_eq!((ran.status, up.received().len(), down.received().len()), (Some(0), 3, 3));
    assert_has(&ran.stderr, "3 webhook jobs left for `habilitalo worker`");
    assert_has(&site.ok("webhooks list").await, "failing since");
    assert_eq!(site.list("webhooks deliveries down --state retrying").await.len(), 3);
}

#[tokio::test]
async fn a_final_refusal_is_told_once_and_that_telling_does_not_loop() {
    let (receiver, status) = switchable(422).await;
    let site = Site::new(&with_webhooks(&format!(
        "all: {{ url: '{}', events: [bank.*, job.failed], secret: s3cret }}",
        receiver.url
    )))
    .await;
    site.import(ONE_ROW, "").await;
    let _worker = worker(&site).await;
    site.until_idle().await;
    let types: Vec<String> =
        receiver.received().iter().map(|request| request.header("x-habilitalo-event").into()).collect();
    assert_eq!(types, ["bank.movement.created", "job.failed"]);
    status.store(200, Relaxed);
    assert_eq!(site.json("webhooks replay all --failed").await["events"], 2);
    site.until("select count(*) = 2 from finished_jobs where kind = 'webhook.deliver' and state = 'succeeded'").await;
}

#[tokio::test]
async fn a_gone_endpoint_is_disabled_in_sight_and_gets_what_it_missed_on_replay() {
    let (site, (receiver, status)) = (Site::new(&with_webhooks("")).await, switchable(410).await);
    let (_server, admin, hook) = subscribe(&site, &receiver, json!({})).await;
    import(&site, &admin, &rows(200)).await;
    import(&site, &admin, ONE_ROW).await;
    site.until_idle().await;
    let (endpoint, refused) = (admin.get(&hook).await, receiver.received().len());
    assert_eq!(pick(&endpoint, "enabled disabledReason missed"), json!([false, "it answered 410 Gone", 201 - refused]));
    assert!(refused <= 64, "{refused}");
    admin.post(&format!("{hook}/replay"), json!({ "failed": true })).await.problem(409, "ENDPOINT_DISABLED");

    status.store(200, Relaxed);
    let ping = text(&admin.post(&format!("{hook}/ping"), json!({})).await.is(202)["deliveryId"]);
    admin.when(&format!("jobs/{ping}"), "succeeded").await;
    admin.post(&format!("{hook}/enable"), json!({})).await.is(200);
    assert_eq!(admin.post(&format!("{hook}/replay"), json!({ "failed": true })).await.is(202)["events"], 201);
    site.until_idle().await;
    let replayed = &receiver.received()[refused + 1..];
    assert_eq!((replayed.len(), distinct_events(replayed), &admin.get(&hook).await["missed"]), (201, 201, &json!(0)));
}

#[tokio::test]
async fn days_of_nothing_but_failure_disable_an_endpoint() {
    let (site, (receiver, _)) = (Site::new(&with_webhooks("")).await, switchable(500).await);
    let (_server, admin, hook) =
        subscribe(&site, &receiver, json!({ "retry": { "attempts": 1000, "first": "20ms", "factor": 1 } })).await;
    import(&site, &admin, ONE_ROW).await;
    receiver.until_received(3).await;
    assert_eq!(admin.get(&hook).await["enabled"], true);
    site.execute("update webhook_endpoints set failing_since = now() - interval '73 hours'").await.unwrap();
    site.until_idle().await;
    assert_eq!(
        pick(&admin.get(&hook).await, "disabledReason missed"),
        json!(["it did nothing but fail for too long", 1])
    );
}

#[tokio::test]
async fn a_dead_endpoint_is_only_probed_and_a_hung_one_delays_no_other() {
    let ((healthy, _), (dead, status)) = (switchable(200).await, switchable(503).await);
    let hung = Receiver::start(|_| pending::<()>()).await;
    let hook = |name: &str, receiver: &Receiver| {
        format!("{name}: {{ url: '{}', {MOVEMENTS}, retry: {{ first: 20ms, factor: 1, max: 100ms }} }}", receiver.url)
    };
    let site =
        Site::new(&with_webhooks(&[hook("hung", &hung), hook("dead", &dead), hook("healthy", &healthy)].join(", ")))
            .await;
    site.write("jobs/deliver.yaml", "{ kind: webhook.deliver, timeout: 10m }");
    let server = site.serve("").await;
    import(&site, &server.client(&site.key("member", "").await), &rows(2000)).await;
    healthy.until_received(2000).await;
    assert_eq!(hung.received().len(), 32);
    site.until("select pause = '100ms' from held_lanes").await;
    assert!(dead.received().len() < 300, "{}", dead.received().len());
    assert!(
        site.sql::<bool>("select count(*) > 1900 from apalis.jobs j join held_lanes using (lane) where attempts = 0")
            .await
    );

    let failed_so_far = dead.received().len();
    status.store(200, Relaxed);
    site.until("select count(distinct lane) = 1 from apalis.jobs").await;
    site.ok("webhooks replay dead --failed").await;
    until("the backlog", async || distinct_events(&dead.received()[failed_so_far..]) == 2000).await;
}

#[tokio::test]
async fn a_probe_goes_alone_and_one_that_dies_with_its_worker_is_soon_followed_by_another() {
    let (receiver, status) = switchable(503).await;
    let hook =
        format!("hook: {{ url: '{}', {MOVEMENTS}, retry: {{ first: 20ms, factor: 1, attempts: 999 }} }}", receiver.url);
    let site = Site::new(&with_webhooks(&hook)).await;
    site.write("jobs/deliver.yaml", "{ kind: webhook.deliver, timeout: 10m }");
    let (server, first) = (site.serve("--no-workers").await, worker(&site).await);
    import(&site, &server.client(&site.key("member", "").await), &rows(100)).await;
    site.until("select pause > '100ms' from held_lanes").await;
    status.store(0, Relaxed);
    site.until(
        "select count(*) = 1 and bool_and(until > lock_at + 3 * pause)
         from held_lanes join apalis.jobs using (lane) where status = 'Running'",
    )
    .await;
    assert!(site.sql::<bool>("select until <= clock_timestamp() + pause from held_lanes").await);

    first.end_by(Signal::SIGKILL).await;
    status.store(200, Relaxed);
    let _second = worker(&site).await;
    site.until("select count(*) = 100 from finished_jobs where result ->> 'status' = '200'").await;
}

#[tokio::test]
async fn during_a_rotation_either_secret_will_do() {
    let receiver =
        Receiver::start(
            async |request: Received| {
                if is_signed_with(&request, "old") { StatusCode::OK } else { StatusCode::UNAUTHORIZED }
            },
        )
        .await;
    let site = Site::new(&with_webhooks("")).await;
    let (_server, admin, hook) = subscribe(&site, &receiver, json!({ "secret": "old" })).await;
    let ping = async |state: &str| {
        let id = text(&admin.post(&format!("{hook}/ping"), json!({})).await.is(202)["deliveryId"]);
        admin.when(&format!("jobs/{id}"), state).await;
        receiver.received().pop().unwrap()
    };
    let new = text(&admin.post(&format!("{hook}/rotate-secret"), json!({})).await.is(200)["secret"]);
    assert!(new.starts_with("whsec_"));
    assert_eq!(ping("succeeded").await.header("webhook-signature").split(' ').count(), 2);
    assert!(is_signed_with(&receiver.received()[0], &new));
    site.execute("update webhook_endpoints set previous_secret_until = now()").await.unwrap();
    assert_eq!(ping("failed").await.header("webhook-signature").split(' ').count(), 1);
}

#[tokio::test]
async fn a_back_office_gets_every_organizations_events_and_a_time_can_be_replayed() {
    let (receiver, _) = switchable(200).await;
    let office = format!(
        "  office: {{ sees_all_events: true, webhooks: {{ all: {{ url: '{}', {MOVEMENTS}, format: canonical }} }} }}\n",
        receiver.url
    );
    let site = Site::new(&(with_webhooks("") + &office + "  other: { feeds: { bank: { currency: CLP } } }")).await;
    site.import(ONE_ROW, "--org acme").await;
    let since = site.sql::<chrono::DateTime<chrono::Utc>>("select now()").await.format("%FT%T%.fZ");
    let server = site.serve("").await;
    let trace = "4bf92f3577b34da6a3ce929d0e0e4736";
    let other = server
        .client(&site.key("member", "--org other").await)
        .with("traceparent", &format!("00-{trace}-00f067aa0ba902b7-01"));
    import(&site, &other, ONE_ROW).await;
    let requests = receiver.until_received(2).await;
    assert_eq!([0, 1].map(|index| requests[index].header("x-habilitalo-organization")), ["acme", "other"]);
    let event = requests[1].json();
    assert_eq!(event["meta"], json!({ "connector": "csv-v1", "tenant": "other", "trace_id": trace }));
    assert_eq!(
        pick(&event, "id type version source"),
        json!([requests[1].header("webhook-id"), "bank.movement.created", "1.0.0", "habilitalo"])
    );
    assert_eq!(event["payload"]["amount"], 900);
    assert!(other.items("jobs?kind=webhook.deliver").await.is_empty());

    site.ok(&format!("webhooks replay all --since {since}")).await;
    assert_eq!(receiver.until_received(3).await[2].body, requests[1].body);
    site.until_idle().await;
    assert_eq!(receiver.received().len(), 3);
    let service = server.client(&site.key("service", "").await);
    service.put("organizations/spy", json!({ "sees_all_events": true })).await.problem(422, "INVALID_REQUEST");
}

#[tokio::test]
async fn endpoints_are_checked_changed_and_deleted() {
    let ((first, _), (second, _)) = (switchable(503).await, switchable(200).await);
    let site = Site::new(
        &(with_webhooks(&format!("fixed: {{ url: '{}/fixed', events: [job.failed], secret: s }}", second.url))
            + "  other: {}"),
    )
    .await;
    let (server, admin, hook) = subscribe(&site, &first, json!({ "retry": { "first": "1h" } })).await;
    for (settings, cause) in [
        (json!({ "url": "ftp://example.invalid", "events": ["*"] }), "starts with http"),
        (json!({ "url": "https://a:b@example.invalid", "events": ["*"] }), "user or a password"),
        (json!({ "url": "https://example.invalid" }), "missing key `events`"),
        (json!({ "url": "https://example.invalid", "events": ["bank.movement.create"] }), "did you mean"),
        (json!({ "url": "https://example.invalid", "events": ["*"], "secret": "whsec_?" }), "base64"),
    ] {
        assert_has(&admin.post(HOOKS, settings).await.problem(422, "INVALID_REQUEST"), cause);
    }
    let unlisted = server.client(&site.key("admin", "--org other").await);
    unlisted.post(HOOKS, json!({ "url": first.url, "events": ["*"] })).await.problem(422, "ADDRESS_NOT_ALLOWED");
    let declared = format!("{HOOKS}/{}", text(&admin.items(HOOKS).await[0]["webhookEndpointId"]));
    admin.send("DELETE", &declared, "").await.problem(409, "DECLARED");

    import(&site, &admin, &rows(2)).await;
    site.until("select count(*) = 2 from all_jobs where state = 'retrying'").await;
    assert_eq!(
        admin.send("PATCH", &hook, json!({ "url": second.url }).to_string()).await.is(200)["events"],
        json!(["bank.movement.created"])
    );
    let deliveries = admin.items(&format!("{hook}/deliveries")).await;
    admin.post(&format!("{hook}/replay"), json!({ "delivery": deliveries[0]["id"] })).await.is(202);
    second.until_received(1).await;
    admin.send("DELETE", &hook, "").await.is(204);
    admin.post(&format!("jobs/{}/run-now", text(&deliveries[1]["id"])), json!({})).await.is(200);
    admin.when(&format!("jobs/{}", text(&deliveries[1]["id"])), "cancelled").await;

    site.write("pipelines.yaml", with_webhooks(""));
    site.ok("migrate").await;
    assert_eq!(site.json("webhooks list").await, json!([]));
}

#[tokio::test]
async fn every_event_of_a_large_import_arrives_through_kills_a_crash_and_a_failing_receiver() {
    const ROWS: usize = 20_000;
    let (accepted, is_up) = (Arc::new(Mutex::new(BTreeSet::new())), Arc::new(AtomicU16::new(0)));
    let (kept, switch, random) = (accepted.clone(), is_up.clone(), Arc::new(Mutex::new(fastrand::Rng::with_seed(4))));
    let receiver = Receiver::start(move |request: Received| {
        let accepts = switch.load(Relaxed) == 1 && random.lock().unwrap().u8(..10) > 0;
        kept.lock().unwrap().extend(accepts.then(|| request.header("webhook-id").to_owned()));
        std::future::ready(if accepts { StatusCode::OK } else { StatusCode::BAD_GATEWAY })
    });
    let receiver = receiver.await;
    let hook = format!(
        "all: {{ url: '{}', events: ['bank.*', 'ledger.*'], secret: s3cret, retry: {{ attempts: 50, first: 50ms, factor: 2, max: 500ms }} }}",
        receiver.url
    );
    let site = Site::with_own_server(&with_webhooks(&hook)).await;
    let server = site.serve("--no-workers").await;
    server.client(&site.key("member", "").await).send("POST", "feeds/bank/imports", rows(ROWS as u64)).await.is(202);

    let posting =
        "exists (select from pg_locks where relation = 'journal_lines'::regclass and mode = 'RowExclusiveLock')";
    let first = worker(&site).await;
    site.until(&format!(
        "({posting} and exists (select from journal_entries)) or (select posted = {ROWS} from imports)"
    ))
    .await;
    first.end_by(Signal::SIGKILL).await;
    let (second, _third) = (worker(&site).await, worker(&site).await);
    site.until("exists (select from held_lanes)").await;
    is_up.store(1, Relaxed);
    until("some deliveries", async || accepted.lock().unwrap().len() > 3000).await;
    kill(site.postmaster().unwrap(), Signal::SIGKILL).unwrap();
    until("more deliveries", async || accepted.lock().unwrap().len() > 10_000).await;
    second.end_by(Signal::SIGKILL).await;
    until("every event", async || accepted.lock().unwrap().len() >= 2 * ROWS).await;

    let requests = receiver.received();
    let announced: BTreeSet<String> =
        requests.iter().map(|request| text(&request.json()["data"]["journalEntryId"])).collect();
    let booked: Vec<String> = site.sql("select array_agg(id::text) from journal_entries").await;
    assert!(booked.len() == ROWS && announced == booked.into_iter().collect());
    assert_eq!(distinct_events(&requests), 2 * ROWS);
}
