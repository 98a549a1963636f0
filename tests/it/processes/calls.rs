use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::sync::{Barrier, watch};

use crate::support::{
    assert_has,
    bank::Bank,
    bpmn::{all, call, event, model, timer},
    http::Received,
    pick, text, until,
};

const THREE_ATTEMPTS: &str = "<f:failedJobRetryTimeCycle>R3/PT0.01S</f:failedJobRetryTimeCycle>";

async fn history(bank: &Bank, instance: &str, r#type: &str) -> Vec<Value> {
    let mut entries = Vec::new();
    bank.maker.follow(&format!("{instance}/history?limit=7"), String::new(), &mut entries).await;
    assert!(entries.iter().zip(1..).all(|(entry, sequence)| entry["sequence"] == sequence));
    entries.into_iter().filter(|entry| entry["type"] == r#type).collect()
}

#[tokio::test]
async fn spent_attempts_are_an_incident_and_a_retry_sends_the_same_key_and_bytes() {
    let core = async |request: Received| match request.number {
        0..6 => (StatusCode::SERVICE_UNAVAILABLE, "closed"),
        _ => (StatusCode::OK, r#"{"id": 12345678901234567890.10}"#),
    };
    let bank = Bank::open("", core).await;
    bank.publish(&model(
        &call("post", "path=/e in.amount=${amount*3} out.entry=${response.id}", THREE_ATTEMPTS),
        "s>post",
    ))
    .await;
    let instance = bank.start(json!({ "amount": "0.10" })).await;
    for attempts in [3, 6] {
        let incident = bank.maker.when(&instance, "incident").await["incidents"][0].take();
        assert_eq!(
            pick(&incident, "element code message"),
            json!(["post", "CALL_FAILED", "HTTP 503 Service Unavailable: closed"])
        );
        assert_eq!(bank.core.received().len(), attempts);
        assert_eq!(bank.checker.act(&instance, "retry").await.is(200)["state"], "active");
    }
    bank.maker.when(&instance, "completed").await;
    assert_has(&bank.site.ok(&format!("process show {}", &instance[18..])).await, "entry = 12345678901234567890.10");
    let sent: BTreeSet<_> =
        bank.core.received().iter().map(|one| (one.header("idempotency-key").to_owned(), one.body.clone())).collect();
    assert_eq!(Vec::from_iter(sent.iter().map(|(_, body)| &body[..])), [br#"{"amount":0.30}"#]);
    assert_eq!(history(&bank, &instance, "retried").await[1]["user"], "checker");
    assert!(bank.maker.items("jobs?state=failed").await.is_empty());
    let events: Vec<Value> =
        bank.site.events("process.").await.iter().map(|event| pick(&event["data"], "code state")).collect();
    assert_eq!(events, [json!(["CALL_FAILED", null]), json!(["CALL_FAILED", null]), json!([null, "completed"])]);
    bank.checker.act(&instance, "retry").await.problem(409, "NO_INCIDENT");
    assert_has(&bank.site.execute("delete from process_history").await.unwrap_err(), "permanent");
}

#[tokio::test]
async fn a_refusal_is_a_business_error_and_each_pass_of_a_loop_has_its_own_key() {
    let core = async |request: Received| match request.number {
        0 | 1 => (StatusCode::CONFLICT, r#"{"code": "BUSY"}"#),
        _ => (StatusCode::NOT_FOUND, "no such account"),
    };
    let bank = Bank::open("", core).await;
    let caught = event("boundary", "busy", "attachedToRef='c'", "<errorEventDefinition errorRef='BUSY'/>");
    bank.publish(&model(&(call("c", "", "") + &caught), "s>c busy>c")).await;
    let incident = bank.maker.when(&bank.start(json!({})).await, "incident").await["incidents"][0].take();
    assert_eq!(incident["message"], "nothing catches the error HTTP_404: HTTP 404 Not Found: no such account");
    assert_eq!(bank.core.received().iter().map(|one| one.header("idempotency-key")).collect::<BTreeSet<_>>().len(), 3);
}

#[tokio::test]
async fn a_withdrawn_call_is_never_sent_and_the_answer_to_one_under_way_is_noted() {
    let (release, released) = watch::channel(false);
    let bank = Bank::open("", move |_| {
        let mut released = released.clone();
        async move { drop(released.wait_for(|&released| released).await) }
    })
    .await;
    let deadline = event("boundary", "late", "attachedToRef='c'", &timer("PT1H"));
    bank.publish(&model(&(call("c", "", "") + &deadline), "s>c late>e")).await;
    let under_way = bank.start(json!({})).await;
    bank.core.until_received(1).await;
    // Hurrying its job must not ring a timer early.
    let timer_job = format!("jobs/{}", text(&bank.maker.items("jobs?kind=process.timer").await[0]["id"]));
    bank.maker.act(&timer_job, "run-now").await.is(200);
    bank.site.until("select run_at > now() + '50 min' from apalis.jobs where job_type = 'process.timer'").await;
    assert_eq!(
        bank.maker.post(&format!("{under_way}/cancel"), json!({ "comment": "a mistake" })).await.is(200)["state"],
        "cancelled"
    );

    let operator = bank.person("operator", "operator").await;
    operator.act("job-kinds/process.call", "pause").await.is(200);
    let unsent = bank.start(json!({})).await;
    let job = format!("jobs/{}", text(&bank.maker.items("jobs?kind=process.call").await[0]["id"]));
    bank.site.ok(&format!("process cancel {}", &unsent[18..])).await;
    operator.act("job-kinds/process.call", "resume").await.is(200);
    bank.maker.act(&job, "rerun").await.is(200);
    release.send(true).unwrap();
    bank.site.until_idle().await;
    assert_eq!(bank.core.received().len(), 1);
    assert_eq!(history(&bank, &under_way, "lateAnswer").await[0]["detail"], "the call succeeded");
    assert_eq!(bank.site.events("process.instance.ended").await.len(), 2);
    bank.maker.act(&unsent, "cancel").await.problem(409, "INSTANCE_ENDED");
}

#[tokio::test]
async fn parallel_passes_that_finish_together_on_two_workers_all_count() {
    let together = Arc::new(Barrier::new(30));
    let bank = Bank::open("", move |_| {
        let together = together.clone();
        async move {
            _ = together.wait().await;
        }
    })
    .await;
    let _second = bank.site.spawn("worker");
    let thirty =
        "<multiInstanceLoopCharacteristics><loopCardinality>30</loopCardinality></multiInstanceLoopCharacteristics>";
    bank.publish(&model(&(call("c", "", thirty) + &all("task", "after")), "s>c c>after")).await;
    let instance = bank.start(json!({})).await;
    bank.maker.when(&instance, "completed").await;
    assert_eq!(
        history(&bank, &instance, "completed").await.iter().filter(|entry| entry["element"] == "after").count(),
        1
    );
}

#[tokio::test]
async fn a_call_that_outlasts_the_lease_runs_once_while_its_worker_lives_and_a_lost_attempt_counts() {
    let bank = Bank::open("--no-workers", async |_| std::future::pending::<()>().await).await;
    bank.publish(&model(&call("c", "", "<f:failedJobRetryTimeCycle>R2/PT0S</f:failedJobRetryTimeCycle>"), "s>c")).await;
    let (first, instance) = (bank.site.spawn("worker"), bank.start(json!({})).await);
    bank.core.until_received(1).await;
    let second = bank.site.spawn("worker");
    bank.site.until("select now() > lock_at + '3 s' from apalis.jobs").await;
    assert_eq!(bank.core.received().len(), 1);

    first.end_by(Signal::SIGKILL).await;
    bank.core.until_received(2).await;
    second.end_by(Signal::SIGKILL).await;
    let _third = bank.site.spawn("worker");
    assert_has(
        &text(&bank.maker.when(&instance, "incident").await["incidents"][0]["message"]),
        "the worker stopped answering",
    );
    assert_eq!(bank.core.received().len(), 2);
}

#[tokio::test]
async fn with_workers_killed_during_2000_instances_each_entry_is_booked_once() {
    const INSTANCES: usize = 2000;
    let booked = Arc::new(Mutex::new(BTreeMap::new()));
    let books = booked.clone();
    let bank = Bank::open("--no-workers", move |request| {
        if request.uri.path() == "/v1/entries" {
            books
                .lock()
                .unwrap()
                .entry(request.header("idempotency-key").to_owned())
                .or_insert(request.json()["n"].as_u64().unwrap());
        }
        async { "{}" }
    })
    .await;
    bank.publish(&model(
        &(call("ask", "path=/limits", "") + &call("post", "path=/entries in.n=${n}", "")),
        "s>ask ask>post",
    ))
    .await;
    stream::iter(0..INSTANCES).for_each_concurrent(32, async |n| drop(bank.start(json!({ "n": n })).await)).await;
    for calls in (1..8).map(|kill| kill * INSTANCES / 4) {
        let workers = [bank.site.spawn("worker"), bank.site.spawn("worker")];
        until(calls, async || bank.core.count() >= calls).await;
        for worker in workers {
            worker.end_by(Signal::SIGKILL).await;
        }
    }
    let _last = bank.site.spawn("worker");
    bank.site.until(&format!("select count(*) = {INSTANCES} from process_instances where state = 'completed'")).await;
    let mut entries: Vec<u64> = booked.lock().unwrap().values().copied().collect();
    entries.sort();
    assert_eq!(entries, Vec::from_iter(0..INSTANCES as u64));
    assert!(bank.core.count() > 2 * INSTANCES, "no kill cut a call short");
    assert_eq!(bank.site.events("process.instance.ended").await.len(), INSTANCES);
}
