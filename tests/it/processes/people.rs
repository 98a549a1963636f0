use serde_json::json;

use crate::support::{
    assert_has,
    bank::Bank,
    bpmn::{all, call, event, message, model, timer, wires},
    http::Received,
    pick, text,
};

#[tokio::test]
async fn the_initiator_cannot_complete_a_four_eyes_task_however_they_started_the_case() {
    let bank = Bank::plain().await;
    bank.publish(&model(
        "<userTask id='review' name='Review ${rate}' f:candidateGroups='Risk' h:fourEyes='true'/>",
        "s>review",
    ))
    .await;
    let outsider = bank.person("outsider", "admin --group sales").await;
    let request = json!({ "process": "p", "variables": { "rate": 0.1 } });
    let job = json!({ "kind": "process.start", "args": request });
    for (route, body) in [("process-instances", request), ("jobs", job), ("pipelines/open/runs", json!({}))] {
        assert!(bank.maker.post(route, body).await.status < 300);
        let task = bank.checker.task().await;
        assert_eq!(pick(&bank.maker.get(&task).await, "name barred"), json!(["Review 0.1", true]));
        bank.maker.act(&task, "complete").await.problem(403, "CUATRO_OJOS");
        assert_has(
            &bank.site.execute("update process_tasks set completed_by = 'maker'").await.unwrap_err(),
            "four_eyes",
        );
        assert!(outsider.items("tasks").await.is_empty());
        outsider.send("GET", &task, "").await.is(404);
        outsider.act(&task, "complete").await.is(404);
        bank.checker
            .post(&format!("{task}/complete"), json!({ "variables": { "rate": 9 } }))
            .await
            .problem(403, "PROTECTED_VARIABLE");
        let done = bank.checker.post(&format!("{task}/complete"), json!({ "variables": { "ok": true } })).await.is(200);
        bank.checker.act(&task, "complete").await.problem(409, "TASK_CLOSED");
        let history = bank.maker.items(&format!("process-instances/{}/history", text(&done["instanceId"]))).await;
        let set =
            history.iter().filter(|entry| entry["type"] == "variableSet").map(|entry| pick(entry, "user name value"));
        assert_eq!(set.collect::<Vec<_>>(), [json!(["maker", "rate", 0.1]), json!(["checker", "ok", true])]);
    }
    assert_eq!(bank.maker.items("process-instances?initiator=maker&state=completed&process=p").await.len(), 3);
}

#[tokio::test]
async fn one_person_cannot_complete_two_tasks_that_must_differ_even_at_once() {
    let bank = Bank::plain().await;
    bank.publish(&model("<userTask id='a'/><userTask id='b' h:differentFrom='a'/>", "s>a s>b")).await;
    for _ in 0..5 {
        let instance = bank.start(json!({})).await;
        let tasks: Vec<String> =
            bank.checker.items("tasks").await.iter().map(|task| format!("tasks/{}", text(&task["id"]))).collect();
        bank.person("robot", "service").await.act(&tasks[0], "complete").await.problem(403, "FORBIDDEN");
        let (a, b) = tokio::join!(bank.checker.act(&tasks[1], "complete"), bank.checker.act(&tasks[0], "complete"));
        if a.status == 200 { b } else { a }.problem(403, "CUATRO_OJOS");
        bank.maker.act(&bank.maker.task().await, "complete").await.is(200);
        assert_eq!(bank.maker.get(&instance).await["state"], "completed");
    }
}

#[tokio::test]
async fn a_reviewer_is_shown_the_variables_of_their_own_pass() {
    let bank = Bank::open("", async |request: Received| request.body).await;
    let each = "<multiInstanceLoopCharacteristics f:collection='${bills}' f:elementVariable='bill'/>";
    let quote = call("quote", "path=/quotes in.price=${bill*100} out.price=${response.price}", "");
    let pass = format!(
        "<startEvent id='in'/>{quote}<userTask id='review' name='${{bill}}'/>{}",
        wires("in>quote quote>review")
    );
    bank.publish(&model(&format!("<subProcess id='pay'>{each}{pass}</subProcess>"), "s>pay")).await;
    bank.start(json!({ "bills": [1, 2, 3] })).await;
    bank.site.until("select count(*) = 3 from process_tasks").await;
    for task in bank.checker.items("tasks").await {
        let bill: i64 = text(&task["name"]).parse().unwrap();
        let seen = &bank.checker.get(&format!("tasks/{}", text(&task["id"]))).await["variables"];
        assert_eq!(pick(seen, "bills bill price"), json!([[1, 2, 3], bill, bill * 100]));
    }
}

#[tokio::test]
async fn a_message_reaches_the_instance_that_waits_and_a_timer_takes_a_task_away() {
    let bank = Bank::plain().await;
    let nodes = [
        event("intermediateCatch", "wait", "", &message("Paid")),
        all("userTask", "u"),
        event("boundary", "late", "attachedToRef='u'", &timer("${patience}")),
    ];
    bank.publish(&model(&nodes.concat(), "s>wait wait>u late>e")).await;
    for key in ["one", "twin", "twin"] {
        bank.maker
            .post("process-instances", json!({ "process": "p", "businessKey": key, "variables": { "amount": 1 } }))
            .await
            .is(201);
    }
    let send = async |key: &str, variables| {
        bank.maker.post("messages", json!({ "name": "Paid", "businessKey": key, "variables": variables })).await
    };
    send("twin", json!({})).await.problem(409, "AMBIGUOUS_MESSAGE");
    send("one", json!({ "amount": 2 })).await.problem(403, "PROTECTED_VARIABLE");
    let moved = send("one", json!({ "patience": "PT0.2S" })).await.is(200);
    send("one", json!({})).await.is(404);
    bank.maker.when(&format!("process-instances/{}", text(&moved["id"])), "completed").await;
    let task = format!("tasks/{}", text(&bank.maker.items("tasks?state=withdrawn").await[0]["id"]));
    bank.maker.act(&task, "complete").await.problem(409, "TASK_CLOSED");
    assert_eq!(bank.site.list("process instances --business-key twin --state active").await.len(), 2);
}
