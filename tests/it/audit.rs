//! The audit log, and what else every operation has in common.

use serde_json::{Value, json};

use crate::support::{ONE_FEED, Site, assert_has, pick, text, visitor::Visitor};

const ROW: &str = "Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n";

fn actions(newest_first: &[Value]) -> Vec<String> {
    newest_first.iter().rev().map(|record| text(&record["action"])).collect()
}

#[tokio::test]
async fn each_change_is_recorded_with_its_author_by_every_door_and_no_read_or_refusal_is() {
    let site = Site::new(&format!("{ONE_FEED}  other: {{}}")).await;
    let key = site.key_of("treasury", "admin --org acme").await;
    let import = text(&site.import(ROW, "--org acme").await["importId"]);
    let job = text(&site.json("jobs enqueue noop --delay 1h --org acme").await["id"]);
    for command in [
        &format!("imports undo {import}"),
        &format!("jobs cancel {job}"),
        "rules add --description luz --account expenses:power",
        "rules remove 1",
        "feeds add card --currency CLP",
        "ledger close --through 2026-01-31",
        "ledger balances",
        "orgs suspend acme",
        "orgs resume acme",
    ] {
        site.ok(&format!("{command} --org acme")).await;
    }
    site.refused("ledger close --through 2020-01-01 --org acme").await;
    let by_command = site.list("audit --org acme").await;
    let expected = "declarations.store key.create import.submit job.enqueue import.undo job.cancel rule.add rule.remove \
                    feed.put ledger.close organization.suspend organization.resume";
    assert_eq!(actions(&by_command).join(" "), expected);
    assert!(by_command.iter().all(|record| record["door"] == "cli" && text(&record["user"]).starts_with("cli:")));

    let server = site.serve("--no-workers").await;
    let admin = server.client(&key).with("idempotency-key", "one");
    let hook = json!({ "url": "https://erp.invalid", "events": ["*"], "secret": "not for the log" });
    for _ in 0..2 {
        admin.post("/api/habilitalo/webhooks", hook.clone()).await.is(201);
    }
    let visitor = Visitor::sign_in(&server, &key).await;
    visitor.form(&format!("/console/acme/jobs/{job}"), "rerun").await.send("verb=rerun").await.is(303);
    let own = admin.items("audit?user=treasury").await;
    assert_eq!(actions(&own), ["webhook.create", "job.rerun"]);
    assert_eq!(pick(&own[0], "door target organization"), json!(["console", job, "acme"]));
    assert_eq!(pick(&own[1], "door keyId"), json!(["api", admin.get("me").await["id"]]));
    assert!(!site.everything_stored().await.contains("not for the log"));
    assert_eq!(actions(&admin.items(&format!("audit?action=job&target={job}")).await).len(), 3);
    assert_eq!(admin.items(&format!("audit?action=job&target={}", &job[28..])).await.len(), 3);
    assert_has(
        &admin.send("GET", "audit?action=job.retyr", "").await.problem(422, "INVALID_REQUEST"),
        "mean `job.retry`",
    );
    assert!(admin.items("audit?until=2026-01-01").await.is_empty());
    let page = text(&visitor.get("/console/acme/audit?action=webhook").await.body);
    assert!(page.contains("webhook.create") && !page.contains("job.rerun"));

    let stranger = server.client(&site.key("viewer", "--org other").await);
    assert_eq!(actions(&stranger.items("audit").await), ["declarations.store", "key.create"]);
    server.process.until_logged(r#""user":"viewer-user","organization":"other""#).await;
    assert_has(&server.process.log(), r#""user":"treasury","organization":"acme""#);
}

#[tokio::test]
async fn the_log_cannot_be_changed_and_outlives_an_erasure_without_personal_data() {
    let site = Site::new("").await;
    site.ok("orgs add ana-perez").await;
    site.ok("feeds add sueldo --currency CLP").await;
    site.key_of("ana", "member").await;
    for change in ["update audit_log set username = 'x'", "delete from audit_log", "truncate audit_log"] {
        assert_has(&site.execute(change).await.unwrap_err(), "permanent");
        let while_erasing = format!("select set_config('habilitalo.erasing', 'on', true); {change}");
        assert_has(&site.execute(&while_erasing).await.unwrap_err(), "permanent");
    }
    site.ok("orgs export ana-perez").await;
    let mut archive = zip::ZipArchive::new(std::fs::File::open(site.folder.join("ana-perez.zip")).unwrap()).unwrap();
    assert_has(&std::io::read_to_string(archive.by_name("tables/audit_log.jsonl").unwrap()).unwrap(), "key.create");

    site.ok("orgs suspend ana-perez").await;
    site.ok("orgs erase ana-perez --confirm ana-perez").await;
    let left = site.list("audit").await;
    assert_eq!(
        actions(&left).join(" "),
        "organization.put feed.put key.create organization.suspend organization.erase"
    );
    assert!(left[0]["user"].is_string() && left.iter().all(|record| record["erasedOrganization"].is_number()));
    assert!(left[1..].iter().all(|record| pick(record, "user target details") == json!([null, null, {}])));
    let stored = site.everything_stored().await;
    assert!(["perez", "sueldo", "\"ana\""].iter().all(|personal| !stored.contains(personal)), "{stored}");
}

#[tokio::test]
async fn an_idempotency_key_belongs_to_its_user() {
    let bank = crate::support::bank::Bank::plain().await;
    bank.publish(&crate::support::bpmn::model("<userTask id='u'/>", "s>u")).await;
    let again = bank.person("maker", "admin").await;
    for (path, body) in [
        ("jobs", json!({ "kind": "noop" })),
        ("jobs", json!({ "kind": "feed.sync" })),
        ("pipelines/open/runs", json!({})),
        ("process-instances", json!({ "process": "p" })),
    ] {
        let mut ids = Vec::new();
        for client in [&bank.maker, &bank.checker, &again] {
            let answer = client.with("idempotency-key", &format!("{path}{body}")).post(path, body.clone()).await;
            ids.push(text(&answer.body["id"]));
        }
        assert!(ids[0] != ids[1] && ids[0] == ids[2], "{path}: {ids:?}");
    }
}

#[tokio::test]
async fn a_suspended_organization_starts_no_work_by_any_door() {
    let site =
        Site::new(&format!("{ONE_FEED}pipelines: {{ nightly: {{ steps: {{ only: {{ job: noop }} }} }} }}")).await;
    site.write("statement", ROW);
    site.write("bad", "nothing");
    site.refused("import bad --feed bank").await;
    let failed = text(&site.list("jobs list --state failed").await[0]["id"]);
    let waiting = text(&site.json("jobs enqueue noop --delay 1h").await["id"]);
    site.ok("orgs suspend acme").await;
    let jobs = site.list("jobs list").await;
    for command in [
        "import statement --feed bank",
        "run nightly",
        "jobs enqueue noop",
        "rules run",
        &format!("jobs retry {failed}"),
        &format!("jobs run-now {waiting}"),
        "jobs retry --failed",
        "ledger expense 5 PAN --account assets:bank:bank",
    ] {
        assert_has(&site.refused(command).await, "is suspended");
    }
    assert_eq!(site.json("jobs retry --failed --all-orgs").await["retried"], 0);

    let (server, key) = (site.serve("--no-workers").await, site.key("service", "").await);
    for service in [server.client(&key), server.client(&key).with("habilitalo-organization", "acme")] {
        service.post("jobs", json!({ "kind": "noop" })).await.problem(409, "SUSPENDED");
        service.post("process-instances", json!({ "process": "p" })).await.problem(409, "SUSPENDED");
        service.send("POST", "feeds/bank/imports", ROW).await.problem(409, "SUSPENDED");
        service.act(&format!("jobs/{failed}"), "retry").await.problem(409, "SUSPENDED");
    }
    let form = Visitor::sign_in(&server, &key).await.form("/console/acme/schedules", "nightly").await;
    assert_has(&text(&form.send("pipeline=nightly").await.is(409)), "The organization is suspended");
    assert_eq!(site.list("jobs list").await, jobs);
    site.ok(&format!("jobs cancel {waiting}")).await;
}
