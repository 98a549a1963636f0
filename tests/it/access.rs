//! Keys, roles, organizations and secrets, through the API.

use std::collections::HashMap;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{ONE_FEED, SECRET_KEY, Site, assert_has, bank::publish, bpmn::model, http::Client, pick, text};

const TWO_ORGANIZATIONS: &str = "
organizations:
  acme:
    feeds: { bank: { currency: CLP } }
  other: {}
pipelines:
  nightly: { steps: { only: { job: noop } } }
schedules:
  yearly: { pipeline: nightly, cron: '@yearly', organizations: [acme] }
";

/// What to put in each path's parameter so that it names something of acme's, by the segment before it.
async fn things_of_acme(admin: &Client, checker: &Client) -> HashMap<&'static str, String> {
    let import = admin.send("POST", "feeds/bank/imports", "Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n").await.is(202);
    admin.when(&format!("runs/{}", text(&import["runId"])), "succeeded").await;
    let doubtful = json!([{ "transactionDate": "2026-03-14", "amount": -900, "description": "BUS" }]);
    admin.post("feeds/bank/entries", doubtful).await.is(200);
    admin.put("feeds/savings", json!({ "currency": "CLP" })).await.is(200);
    let far_side = json!([{ "transactionDate": "2026-03-14", "amount": 900, "description": "ABONO" }]);
    admin
        .when(
            &format!("runs/{}", text(&admin.post("feeds/savings/entries", far_side).await.is(200)["runId"])),
            "succeeded",
        )
        .await;
    let paid = |date| json!({ "transactionDate": date, "amount": -5, "description": "LUZ" });
    let bills = ["2026-01-14", "2026-02-14", "2026-03-14", "2026-03-15", "2026-04-14"].map(paid);
    admin
        .when(
            &format!("runs/{}", text(&admin.post("feeds/savings/entries", json!(bills)).await.is(200)["runId"])),
            "succeeded",
        )
        .await;
    let export = admin.when(&admin.enqueue(json!({ "kind": "ledger.export" })).await, "succeeded").await;
    let movement = admin.items("feeds/bank/movements").await.remove(0);
    let hook = json!({ "url": "https://acme.invalid/hook", "events": ["job.failed"] });
    let destination =
        admin.post("destinations", json!({ "name": "core", "url": "https://acme.invalid" })).await.is(201);
    publish(admin, checker, &model("<userTask id='u'/>", "s>u")).await;
    let instance = admin.post("process-instances", json!({ "process": "p" })).await.is(201);
    HashMap::from([
        ("destinations", text(&destination["id"])),
        ("process-definitions", text(&admin.items("process-definitions").await[0]["id"])),
        ("process-instances", text(&instance["id"])),
        ("tasks", text(&admin.items("tasks").await[0]["id"])),
        ("webhooks", text(&admin.post("/api/habilitalo/webhooks", hook).await.is(201)["webhookEndpointId"])),
        ("organizations", "acme".into()),
        ("feeds", "bank".into()),
        ("imports", text(&import["importId"])),
        ("runs", text(&import["runId"])),
        ("jobs", text(&admin.items("jobs").await[0]["id"])),
        ("keys", text(&admin.get("me").await["id"])),
        ("reviews", text(&admin.items("reviews").await[0]["id"])),
        ("accounts", text(&movement["accountId"])),
        ("entries", text(&movement["journalEntryId"])),
        ("movements", text(&movement["id"])),
        ("transfers", text(&admin.items("transfers").await[0]["id"])),
        ("anomalies", text(&admin.items("analysis/anomalies").await[0]["anomalyId"])),
        ("patterns", text(&admin.items("analysis/patterns").await[0]["patternId"])),
        ("exports", text(&export["id"])),
        ("schedules", "yearly".into()),
        ("pipelines", "nightly".into()),
        ("job-kinds", "noop".into()),
    ])
}

/// A new route is covered as soon as it is in the document. One with a new kind of id needs a line above.
#[tokio::test]
async fn every_route_is_closed_to_no_key_to_a_viewers_writes_and_to_another_organization() {
    let site = Site::new(TWO_ORGANIZATIONS).await;
    let server = site.serve("").await;
    let checker = server.client(&site.key_of("checker", "admin --org acme").await);
    let things = things_of_acme(&server.client(&site.key("admin", "--org acme").await), &checker).await;
    let viewer = server.client(&site.key("viewer", "--org acme").await);
    let stranger = server.client(&site.key("admin", "--org other").await);
    let document = server.anonymous().get("/openapi.json").await;
    let mut open = Vec::new();
    for (template, item) in document["paths"].as_object().unwrap() {
        let segments: Vec<&str> = template.split('/').collect();
        let named = |index: usize| segments[index].starts_with('{').then(|| segments[index - 1]);
        if template.starts_with("/api/v1/hooks/") || template.starts_with("/api/v1/webhooks/") {
            // They take a signature, and no key stands in for it.
            let path = template.replace("{organization}", "acme").replace(['{', '}'], "");
            viewer.post(&path.replace("feed", "bank"), json!({})).await.problem(401, "UNAUTHORIZED");
            continue;
        }
        let filled = (0..segments.len()).map(|index| named(index).map_or(segments[index], |thing| &things[thing]));
        let path = filled.collect::<Vec<_>>().join("/");
        for (method, operation) in item.as_object().unwrap() {
            let call = async |client: &Client| {
                let body = match segments[segments.len() - 1] {
                    "backfill" => r#"{"from": "2026-01-01", "to": "2026-01-01"}"#,
                    "forget" => r#"{"shape": "4 columns"}"#,
                    "answer" => r#"{"answer": "same"}"#,
                    "void" => r#"{"reason": "none"}"#,
                    "review" => r#"{"status": "resolved"}"#,
                    "status" => r#"{"status": "ended"}"#,
                    _ => "{}",
                };
                client.send(method, &path, body).await
            };
            if operation["security"] == json!([]) {
                open.push(template.as_str());
                continue;
            }
            call(&server.anonymous()).await.problem(401, "UNAUTHORIZED");
            call(&server.client("hab_0000")).await.problem(401, "UNAUTHORIZED");

            let is_for_operators =
                ["(operator)", "(service)"].iter().any(|role| text(&operation["summary"]).ends_with(role));
            let allowed = method == "get" && !is_for_operators;
            assert_eq!(call(&viewer).await.status, if allowed { 200 } else { 403 }, "{method} {template}");

            let pretending = call(&stranger.with("habilitalo-organization", "acme")).await;
            assert!([403, 404].contains(&pretending.status), "{method} {template}: {pretending:?}");
            let answer = call(&stranger).await;
            // Pipelines are everyone's, and a PUT makes the caller's own.
            if (0..segments.len()).filter_map(named).any(|thing| thing != "pipelines") && method != "put" {
                assert!([403, 404].contains(&answer.status), "{method} {template}: {answer:?}");
            } else {
                let seen = answer.body.to_string();
                let leaks = ["acme", "PAN", "assets:bank", &things["imports"], &things["runs"], &things["jobs"]];
                assert!(!leaks.iter().any(|leak| seen.contains(leak)), "{method} {template}: {seen}");
            }
        }
    }
    open.sort();
    assert_eq!(open, ["/healthz", "/openapi.json", "/readyz"]);
}

#[tokio::test]
async fn each_role_may_do_its_own_and_no_more() {
    let site = Site::new(TWO_ORGANIZATIONS).await;
    let server = site.serve("--no-workers").await;
    let actions = [
        ("POST", "jobs", json!({ "kind": "noop" })),
        ("PUT", "feeds/new", json!({ "currency": "CLP" })),
        ("PUT", "organizations/new", json!({})),
        ("POST", "keys", json!({ "user": "twin", "role": "admin" })),
    ];
    for (role, may) in [("viewer", 0), ("member", 1), ("admin", 2), ("service", 3), ("operator", 4)] {
        let client = server.client(&site.key(role, "--org acme").await).with("habilitalo-organization", "acme");
        for (index, (method, path, body)) in actions.iter().enumerate() {
            let status = client.send(method, path, body.to_string()).await.status;
            assert!(if index < may { status < 300 } else { status == 403 }, "{role} {path}: {status}");
        }
    }
}

#[tokio::test]
async fn the_first_serve_says_how_to_get_a_key_which_is_stored_hashed_and_can_be_revoked() {
    let site = Site::new(ONE_FEED).await;
    let server = site.serve("--no-workers").await;
    assert_has(&server.process.log(), "habilitalo keys create --user NAME --role operator");
    let created = site.json("keys create --user Treasury --role member --group approvers --group audit").await;
    let (key, client) = (text(&created["key"]), server.client(&text(&created["key"])));
    assert_eq!(
        pick(&client.get("me").await, "user role organization groups"),
        json!(["treasury", "member", "acme", ["approvers", "audit"]])
    );
    assert!(!site.everything_stored().await.contains(&key));
    site.ok(&format!("keys revoke {}", text(&created["id"]))).await;
    client.send("GET", "me", "").await.problem(401, "UNAUTHORIZED");
}

#[tokio::test]
async fn a_backend_onboards_a_customer_with_one_key_and_no_secret_is_left_in_sight() {
    let site = Site::new(TWO_ORGANIZATIONS).await;
    let server = site.serve("").await;
    let backend = server.client(&site.key("service", "").await);
    let feed = json!({ "currency": "CLP", "credentials": { "linkToken": "link_very_secret" } });
    backend
        .put("organizations/customer", json!({ "timezone": "America/Lima", "feeds": { "bank": feed } }))
        .await
        .is(200);
    backend.post("jobs", json!({ "kind": "noop" })).await.problem(400, "ORGANIZATION_REQUIRED");
    backend.put("organizations/acme", json!({})).await.problem(409, "DECLARED");

    assert_eq!(backend.put("organizations/customer", json!({})).await.is(200)["timezone"], "America/Lima");
    let misplaced = json!({ "feeds": { "bank": { "currency": "CLP", "credentials": "link_very_secret" } } });
    assert!(
        !backend.put("organizations/customer", misplaced).await.problem(422, "INVALID_REQUEST").contains("link_very")
    );

    let customer = backend.with("habilitalo-organization", "customer");
    let updated = customer.put("feeds/bank", json!({ "currency": "CLP", "account": "assets:main" })).await.is(200);
    assert_eq!(pick(&updated, "organization account hasCredentials"), json!(["customer", "assets:main", true]));
    let inbox = json!({ "currency": "CLP", "config": { "inbox": "/etc" } });
    assert_has(
        &customer.put("feeds/files", inbox.clone()).await.problem(422, "INVALID_REQUEST"),
        "only be named in pipelines.yaml",
    );
    backend.put("organizations/half", json!({ "feeds": { "a": { "currency": "CLP" }, "b": inbox } })).await.is(422);
    assert_eq!(backend.items("organizations").await.len(), 3);
    // A reference to a variable is just text here.
    let named =
        customer.put("feeds/x", json!({ "currency": "CLP", "config": { "sheet": "${HABILITALO_SECRET_KEY}" } })).await;
    assert_eq!(named.is(200)["config"]["sheet"], "${HABILITALO_SECRET_KEY}");

    let operator = server.client(&site.key("operator", "").await).with("idempotency-key", "first-key");
    let minted =
        operator.post("keys", json!({ "user": "auditor", "role": "viewer", "organization": "customer" })).await.is(201);
    let in_sight =
        [site.everything_stored().await, server.process.log(), Value::from(backend.items("feeds").await).to_string()]
            .concat();
    for secret in ["link_very_secret", &text(&minted["key"]), SECRET_KEY] {
        assert!(!in_sight.contains(secret) && !in_sight.contains(&hex::encode(secret)), "{secret}");
    }
}

#[tokio::test]
async fn another_secret_key_is_refused_until_it_is_rotated_in() {
    let mut site = Site::new(ONE_FEED).await;
    let key = site.key("operator", "").await;
    let mint = async |site: &Site| {
        let server = site.serve("--no-workers").await;
        let client = server.client(&key).with("idempotency-key", "once");
        let minted = client.post("keys", json!({ "user": "auditor", "role": "viewer" })).await.is(201);
        server.process.end_by(Signal::SIGTERM).await;
        minted
    };
    let first = mint(&site).await;
    let new_key = "another key that is long enough to do";
    for (given, refusal) in [(new_key, "is not the key"), ("short", "32 characters or more"), ("", "is not set")] {
        site.env.push(("HABILITALO_SECRET_KEY", given.into()));
        assert_has(&site.refused("worker").await, refusal);
        site.env.pop();
    }
    site.env.push(("HABILITALO_NEW_SECRET_KEY", new_key.into()));
    site.ok("secret-key rotate").await;
    assert_has(&site.refused("feeds list").await, "is not the key");
    site.env.push(("HABILITALO_SECRET_KEY", new_key.into()));
    assert_eq!(mint(&site).await, first);
}

#[tokio::test]
async fn the_private_database_makes_and_rotates_its_own_key() {
    let site = Site::with_own_server(ONE_FEED).await;
    let path = site.folder.join(".habilitalo/secret.key");
    let first = std::fs::read(&path).unwrap();
    site.ok("secret-key rotate").await;
    assert_ne!(std::fs::read(&path).unwrap(), first);
    // As if it had been killed between its commit and its rename.
    std::fs::rename(&path, path.with_extension("next")).unwrap();
    std::fs::write(&path, &first).unwrap();
    site.ok("feeds list").await;
    std::fs::write(&path, &first).unwrap();
    assert_has(&site.refused("feeds list").await, "is not the key");
}

#[tokio::test]
async fn it_runs_as_a_plain_role_with_one_connection() {
    let mut site = Site::unmigrated(ONE_FEED).await;
    let database: String = site.sql("select current_database()::text").await;
    let role = format!("owner_of_{database}");
    site.execute(&format!("create role {role} login password 'pass'; alter database {database} owner to {role}"))
        .await
        .unwrap();
    site.env[0].1 = site.env[0].1.replace("//habilitalo@", &format!("//{role}:pass@"));
    site.env.push(("HABILITALO_POOL_SIZE", "1".into()));
    site.import("Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n", "").await;
    let server = site.serve("").await;
    let operator = server.client(&site.key("operator", "").await);
    let entry = json!([{ "transactionDate": "2026-03-15", "amount": -100, "description": "BUS" }]);
    let run = operator.with("idempotency-key", "a").post("feeds/bank/entries", entry).await.is(200)["runId"].take();
    operator.when(&format!("runs/{}", text(&run)), "succeeded").await;
    assert_eq!(site.balance("assets:bank:bank").await, "-1000");
    assert_eq!(site.sql::<String>("select tableowner::text from pg_tables where tablename = 'movements'").await, role);
}
