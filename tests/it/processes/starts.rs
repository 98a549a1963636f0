use std::collections::BTreeSet;

use chrono::Utc;
use futures_util::future::join_all;
use habilitalo::{
    events::{Cause, Publication},
    secrets::hmac_sha256,
};
use serde_json::json;

use crate::support::{
    assert_has,
    bank::{Bank, SOURCE_SECRET, approved},
    bpmn::{event, message, model, timer},
    http::Answer,
    pick, text,
};

fn started_by(definition: &str, attributes: &str, key: &str) -> String {
    model(&event("start", "s", attributes, definition), "s>e").replace("id='p'", &format!("id='{key}'"))
}

#[track_caller]
fn assert_one_instance(answers: &[Answer]) {
    assert_eq!(answers.iter().filter(|answer| answer.status == 201).count(), 1, "{answers:?}");
    assert_eq!(answers.iter().map(|answer| text(&answer.body["id"])).collect::<BTreeSet<_>>().len(), 1);
}

#[tokio::test]
async fn the_same_idempotency_key_gives_the_same_instance_and_the_api_starts_plain_starts_only() {
    let bank = Bank::plain().await;
    let definition = bank.publish(&model("", "s>e")).await;
    let (keyed, request) = (bank.maker.with("idempotency-key", "case-1"), json!({ "process": "p" }));
    let mut answers = join_all((0..12).map(|_| keyed.post("process-instances", request.clone()))).await;
    bank.checker.act(&definition, "retire").await.is(200);
    answers.push(keyed.post("process-instances", request.clone()).await);
    assert_one_instance(&answers);
    keyed.post("process-instances", json!({ "process": "other" })).await.problem(422, "IDEMPOTENCY_KEY_REUSED");
    bank.publish(&started_by(&message("Posted"), "", "p")).await;
    bank.maker.post("process-instances", request).await.problem(422, "NO_PLAIN_START");
}

#[tokio::test]
async fn a_signed_request_starts_one_instance_whatever_id_or_message_it_is_sent_under() {
    let bank = Bank::plain().await;
    bank.publish(&started_by(&message("Posted"), "h:businessKey='${evento.account}'", "p")).await;
    bank.publish(&started_by(&message("Changed"), "", "q")).await;
    let rival = approved(&bank.maker, &bank.checker, &started_by(&message("Posted"), "", "r")).await;
    bank.checker.act(&rival, "activate").await.problem(409, "MESSAGE_TAKEN");
    let now = Utc::now().timestamp();
    let send = async |path: &str, id: &str, (time, signed): (i64, &str), body: &str| {
        let signature = hex::encode(hmac_sha256(SOURCE_SECRET.as_bytes(), &[format!("{time}.{signed}").as_bytes()]));
        let client = bank.server.anonymous().with("x-finora-signature", &format!("t={time},v1={signature}"));
        client
            .with("x-finora-webhook-id", id)
            .with("x-finora-event-type", "T")
            .send("POST", &format!("webhooks/{path}"), body.to_owned())
            .await
    };
    let (body, other) = (r#"{ "account": "A-1" }"#, r#"{"account": "B-2"}"#);
    for (path, time, sent) in [
        ("core/Posted", now - 310, body),
        ("core/Posted", now + 400, body),
        ("core/Posted", now, other),
        ("nobody/Posted", now, body),
    ] {
        send(path, "1", (time, body), sent).await.problem(401, "UNAUTHORIZED");
    }
    send("core/bank.movement.created", "1", (now, body), body).await.problem(403, "RESERVED_MESSAGE");
    send("core/Unknown", "1", (now, body), body).await.is(404);

    let mut answers = join_all((0..10).map(|n| send("core/Posted", "1", (now - n % 3, body), body))).await;
    answers.extend(
        join_all([("core/Posted", "2"), ("core/Changed", "3")].map(|(path, id)| send(path, id, (now - 2, body), body)))
            .await,
    );
    answers.push(send("core/Posted", "1", (now, other), other).await);
    assert_one_instance(&answers);
    let instance = bank.maker.get(&format!("process-instances/{}", text(&answers[0].body["id"]))).await;
    let variables = json!({ "evento": { "account": "A-1" }, "eventType": "T", "webhookId": "1", "source": "core" });
    assert_eq!(pick(&instance, "variables businessKey initiator"), json!([variables, "A-1", null]));
    // Neither the id that a replay took, nor the body that came under a used id, is spent.
    let ids: Vec<String> = (2..10).map(|id| id.to_string()).collect();
    assert_one_instance(&join_all(ids.iter().map(|id| send("core/Posted", id, (now, other), other))).await);
}

#[tokio::test]
async fn our_events_start_each_process_once_and_backfill_only_where_it_is_asked_for() {
    let bank = Bank::plain().await;
    bank.publish(&started_by(&message("bank.movement.created"), "", "p")).await;
    bank.publish(&started_by(&message("bank.movement.created"), "h:backfill='true'", "history")).await;
    bank.publish(&started_by(&message("process.instance.ended"), "", "echo")).await;
    bank.site.import("Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n15/03/2026;BUS;-700\n", "").await;
    let (origin, mut old) = (bank.site.origin("acme").await, Publication::default());
    old.add_named("bank.movement.created", &json!({})).unwrap();
    old.publish(&mut bank.site.pool().acquire().await.unwrap(), Cause { backfill: true, ..Cause::of(&origin) })
        .await
        .unwrap();
    bank.site.until_idle().await;
    bank.maker.post("jobs/rerun", json!({ "kind": "process.dispatch", "state": "succeeded" })).await.is(200);
    bank.site.until_idle().await;
    for (process, instances) in [("p", 2), ("history", 3), ("echo", 5)] {
        assert_eq!(
            bank.maker.items(&format!("process-instances?process={process}")).await.len(),
            instances,
            "{process}"
        );
    }
    let newest = bank.maker.items("process-instances?process=p").await.remove(0);
    let variables = bank.maker.get(&format!("process-instances/{}", text(&newest["id"]))).await["variables"].take();
    assert_eq!(pick(&variables, "eventType source feed"), json!(["bank.movement.created", "habilitalo", "bank"]));
    assert_eq!(variables["evento"]["data"]["description"], "BUS");
}

#[tokio::test]
async fn the_shipped_anomaly_review_needs_two_people_for_a_suspicious_one() {
    let bank = Bank::plain().await;
    bank.publish(include_str!("../../../processes/anomaly-review.bpmn")).await;
    bank.site.import("Fecha;Glosa;Monto\n14/03/2026;LUZ;-90000\n14/03/2026;LUZ;-90000\n", "").await;
    let first = bank.person("first", "member --group oficial-cumplimiento").await;
    let second = bank.person("second", "member --group oficial-cumplimiento").await;
    first
        .post(&format!("{}/complete", first.task().await), json!({ "variables": { "suspicious": true } }))
        .await
        .is(200);
    let (confirm, answer) = (format!("{}/complete", first.task().await), json!({ "variables": { "confirmed": true } }));
    assert_eq!(first.items("tasks").await[0]["barred"], true);
    let refused = first.post(&confirm, answer.clone()).await;
    assert_has(&refused.body.to_string(), "first completed `review` (differentFrom)");
    refused.problem(403, "CUATRO_OJOS");
    let done = second.post(&confirm, answer).await.is(200);
    assert_eq!(done["businessKey"], bank.site.list("anomalies list").await[0]["anomalyId"]);
}

#[tokio::test]
async fn a_start_timer_fires_once_for_all_that_it_missed_and_stops_with_its_version() {
    let bank = Bank::open("--no-workers", async |_| ()).await;
    let definition = bank.publish(&started_by(&timer("R/2020-01-01T00:00:00Z/PT1S"), "", "p")).await;
    let job = format!("jobs/{}", text(&bank.maker.items("jobs?kind=process.schedule").await[0]["id"]));
    bank.maker.act(&job, "cancel").await.problem(409, "PROCESS_SCHEDULE");
    bank.site.until("select now() > run_at + '2 s' from apalis.jobs").await;
    let _workers = [bank.site.spawn("worker"), bank.site.spawn("worker")];
    bank.site.until("select count(*) >= 2 from process_instances").await;
    bank.checker.act(&definition, "retire").await.is(200);
    bank.site.until_idle().await;
    let slots: Vec<i64> =
        bank.site.sql("select array_agg(split_part(key, ' ', 4)::bigint order by key) from process_starts").await;
    assert!(slots[1] - slots[0] >= 3000 && slots.iter().all(|slot| slot % 1000 == 0), "{slots:?}");
}

#[tokio::test]
async fn a_sources_name_is_unique_in_the_installation() {
    let site = crate::support::Site::bare();
    site.write(
        "pipelines.yaml",
        "organizations:\n  a: { sources: { core: { secret: x } } }\n  b: { sources: { core: { secret: y } } }",
    );
    assert_has(&site.refused("check").await, "`a` has a source of this name too");
}
