//! Retrying, running again, running now and cancelling: who may, and what each leaves.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::http::StatusCode;
use serde_json::json;

use crate::support::{
    ONE_FEED, Site, assert_has,
    http::{Client, Receiver, Server},
    statement, text,
    visitor::Visitor,
};

/// The kind `erp.pay` calls a receiver, which refuses until it is mended.
struct Payments {
    site: Site,
    server: Server,
    erp: Receiver,
    is_mended: Arc<AtomicBool>,
    operator: Client,
}

impl Payments {
    async fn open(organizations: &str) -> Self {
        let is_mended = Arc::new(AtomicBool::new(false));
        let mended = is_mended.clone();
        let status = move || if mended.load(Ordering::SeqCst) { StatusCode::OK } else { StatusCode::BAD_REQUEST };
        let erp = Receiver::start(move |_| std::future::ready(status())).await;
        let site = Site::unmigrated(&format!(
            "{ONE_FEED}network: {{ allow: [127.0.0.1] }}
pipelines: {{ pay: {{ steps: {{ only: {{ job: erp.pay }} }} }} }}
schedules: {{ yearly: {{ pipeline: pay, cron: '@yearly' }} }}"
        ))
        .await;
        site.write("jobs/pay.yaml", format!("kind: erp.pay\nhttp: {{ url: '{}' }}\n{organizations}", erp.url));
        let server = site.serve("").await;
        let operator = server.client(&site.key("operator", "").await);
        Self { site, server, erp, is_mended, operator }
    }

    async fn job_that_has(&self, state: &str) -> String {
        let job = self.operator.enqueue(json!({ "kind": "erp.pay" })).await;
        self.operator.when(&job, state).await;
        job
    }

    async fn job_for_later(&self) -> String {
        self.operator.enqueue(json!({ "kind": "erp.pay", "delay": "30d" })).await
    }
}

#[tokio::test]
async fn whoever_may_not_enqueue_a_kind_may_not_steer_it_or_run_it_in_a_pipeline() {
    for closed in ["", "organizations: []", "organizations: [other]"] {
        let payments = Payments::open(closed).await;
        let admin = payments.server.client(&payments.site.key("admin", "").await);
        let (failed, later) = (payments.job_that_has("failed").await, payments.job_for_later().await);
        let run = format!("runs/{}", text(&payments.operator.act("pipelines/pay", "runs").await.is(202)["id"]));
        payments.operator.when(&run, "failed").await;
        for (path, action) in [
            (&*failed, "retry"),
            (&failed, "cancel"),
            (&later, "run-now"),
            (&later, "cancel"),
            (&run, "resume"),
            (&run, "cancel"),
            ("pipelines/pay", "runs"),
        ] {
            admin.act(path, action).await.problem(403, "KIND_NOT_ALLOWED");
        }
        let days = json!({ "from": "2026-01-01", "to": "2026-01-02" });
        admin.post("schedules/yearly/backfill", days).await.problem(403, "KIND_NOT_ALLOWED");
        admin.post("jobs/retry", json!({ "kind": "erp.pay" })).await.problem(403, "KIND_NOT_ALLOWED");
        let in_bulk = admin.post("jobs/retry", json!({})).await.is(200);
        assert_eq!([&in_bulk["retried"], &in_bulk["refused"]], [0, 2]);
        assert_eq!(payments.erp.count(), 2);
    }
}

#[tokio::test]
async fn each_verb_takes_only_jobs_in_its_own_states() {
    let payments = Payments::open("organizations: [acme]").await;
    let member = payments.server.client(&payments.site.key("member", "").await);
    let (failed, later) = (payments.job_that_has("failed").await, payments.job_for_later().await);
    let cancelled = payments.job_for_later().await;
    member.act(&cancelled, "cancel").await.is(200);
    payments.is_mended.store(true, Ordering::SeqCst);
    let succeeded = payments.job_that_has("succeeded").await;
    for (job, verbs, code) in [
        (&succeeded, ["retry", "run-now"], "JOB_SUCCEEDED"),
        (&cancelled, ["retry", "run-now"], "JOB_CANCELLED"),
        (&later, ["retry", "rerun"], "JOB_WAITING"),
        (&failed, ["rerun", "run-now"], "JOB_FAILED"),
    ] {
        for verb in verbs {
            member.act(job, verb).await.problem(409, code);
            payments.site.refused(&format!("jobs {verb} {}", &job["jobs/".len()..])).await;
        }
    }
    member.post("jobs/retry", json!({ "state": "succeeded" })).await.problem(422, "WRONG_STATE");
    member.post("jobs/rerun", json!({})).await.problem(422, "STATE_REQUIRED");
    assert_eq!(payments.erp.count(), 2);
    for (job, verb) in [(&succeeded, "rerun"), (&cancelled, "rerun"), (&later, "run-now"), (&failed, "retry")] {
        member.act(job, verb).await.is(200);
        member.when(job, "succeeded").await;
    }
    assert_eq!(payments.erp.count(), 6);
}

#[tokio::test]
async fn a_stale_page_sends_nothing_again_and_retry_selected_takes_only_what_failed() {
    let payments = Payments::open("organizations: [acme]").await;
    let visitor = Visitor::sign_in(&payments.server, &payments.site.key("member", "").await).await;
    let (failed, later) = (payments.job_that_has("failed").await, payments.job_for_later().await);
    let cancelled = payments.job_for_later().await;
    payments.operator.act(&cancelled, "cancel").await.is(200);
    let list = visitor.form("/console/acme/jobs", "data-all").await;
    let group = visitor.form("/console/acme/jobs", "name=\"like\"").await;
    let own_page = visitor.form(&format!("/console/acme/{failed}"), "retry").await;

    payments.is_mended.store(true, Ordering::SeqCst);
    list.send("verb=retry").await.is(303);
    payments.operator.when(&failed, "succeeded").await;
    assert_eq!(payments.operator.get(&later).await["state"], "waiting");
    assert_eq!(payments.operator.get(&cancelled).await["state"], "cancelled");
    for (stale, verb) in [(&list, "retry"), (&own_page, "retry"), (&own_page, "rerun")] {
        stale.send(&format!("verb={verb}")).await.is(409);
    }
    group.send("verb=retry").await.is(303);

    let again = visitor.form(&format!("/console/acme/{failed}"), "rerun").await;
    again.send("verb=rerun").await.is(303);
    payments.operator.when(&failed, "succeeded").await;
    assert_has(&text(&again.send("verb=rerun").await.is(409)), "It has changed meanwhile");
    assert_eq!(payments.erp.count(), 3);
}

#[tokio::test]
async fn an_answer_to_something_that_has_changed_is_refused() {
    let site = Site::new(&format!("{ONE_FEED}      savings: {{ currency: CLP }}")).await;
    site.import("Fecha;Glosa;Monto\n14/03/2026;CARGO;-900\n", "").await;
    site.write("far", "Fecha;Glosa;Monto\n14/03/2026;ABONO;900\n");
    site.ok("import far --feed savings").await;
    let (server, key) = (site.serve("--no-workers").await, site.key("member", "").await);
    let (member, visitor) = (server.client(&key), Visitor::sign_in(&server, &key).await);
    let movement = site.list("movements --feed bank").await.remove(0);
    let category =
        visitor.form(&format!("/console/acme/entries/{}", text(&movement["journalEntryId"])), "/movements/").await;
    let suggestion = visitor.form("/console/acme/reviews", "No transfer").await;
    let transfer = text(&site.list("transfers list --state suggested").await[0]["id"]);
    site.ok(&format!("transfers confirm {transfer} --if-state suggested")).await;

    suggestion.send("").await.is(409);
    category.send("account=expenses:bread").await.is(409);
    assert_has(&site.refused(&format!("transfers reject {transfer} --if-state suggested")).await, "is now paired");
    let stale = member.with("habilitalo-if-state", "suggested");
    stale.act(&format!("transfers/{transfer}"), "reject").await.problem(409, "CHANGED_MEANWHILE");
    stale.post("ledger/accounts", json!({ "name": "assets:cash" })).await.problem(422, "INVALID_REQUEST");
    assert_eq!(site.list("transfers list --state paired").await.len(), 1);
}

#[tokio::test]
async fn the_events_of_a_cancelled_dispatch_or_delivery_count_as_missed() {
    let receiver = Receiver::start(async |_| "").await;
    let hook = format!("erp: {{ url: '{}', events: [bank.movement.created], secret: s }}", receiver.url);
    let site = Site::new(&format!("{ONE_FEED}    webhooks: {{ {hook} }}\nnetwork: {{ allow: [127.0.0.1] }}")).await;
    for (kind, day, missed) in [("webhook.dispatch", 14, 2), ("webhook.deliver", 15, 4)] {
        site.ok(&format!("jobs pause {kind}")).await;
        site.import(format!("Fecha;Glosa;Monto\n{day}/03/2026;PAN;-{day}\n{day}/03/2026;LUZ;-{day}0\n"), "").await;
        site.ok(&format!("jobs cancel --state waiting --kind {kind}")).await;
        site.ok(&format!("jobs resume {kind}")).await;
        assert_eq!(site.list("webhooks list").await[0]["missed"], missed);
    }
    assert_eq!((site.json("webhooks replay erp --failed").await["events"].clone(), receiver.count()), (json!(4), 0));
    let _worker = site.spawn("worker");
    site.until_idle().await;
    assert_eq!(receiver.count(), 4);
}

#[tokio::test]
async fn an_import_is_cancelled_whole_before_it_begins_and_not_at_all_afterwards() {
    let site = Site::new(ONE_FEED).await;
    let server = site.serve("").await;
    let member = server.client(&site.key("member", "").await);
    let file = statement::csv(&statement::history(1, 6000, 300), ..);
    site.ok("jobs pause feed.ingest").await;
    site.ok("jobs pause ledger.post").await;
    let run = format!("runs/{}", text(&member.send("POST", "feeds/bank/imports", file).await.is(202)["runId"]));
    member.act(&run, "cancel").await.is(200);
    assert_eq!(site.sql::<i64>("select count(*) from movements").await, 0);

    member.act(&run, "resume").await.is(200);
    site.ok("jobs resume feed.ingest").await;
    site.until("select count(*) = 2 from all_jobs where kind = 'ledger.post'").await;
    let post = format!("jobs/{}", text(&member.items("jobs?kind=ledger.post").await[1]["id"]));
    for path in [&post, &run] {
        member.act(path, "cancel").await.problem(409, "IMPORT_UNDER_WAY");
    }
    assert_has(&site.refused("jobs cancel --state waiting").await, "let it finish, and then undo it");
    site.ok("jobs resume ledger.post").await;
    member.when(&run, "succeeded").await;
    assert_eq!(site.movements("bank").await.len(), 6000);
}
