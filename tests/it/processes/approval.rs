use futures_util::future::join_all;
use serde_json::json;

use crate::support::{
    assert_has,
    bank::{Bank, TOKEN, approved},
    bpmn::{all, call, model},
    pick, text,
};

#[tokio::test]
async fn whoever_uploaded_or_submitted_cannot_decide_with_any_key_and_the_database_agrees() {
    let bank = Bank::plain().await;
    let refused = bank
        .maker
        .send("POST", "process-definitions", model("<scriptTask id='a'/><sendTask id='b'/>", "s>a a>b"))
        .await;
    assert_eq!(
        refused.body["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| pick(one, "element line rule"))
            .collect::<Vec<_>>(),
        [json!(["a", 3, "no-code"]), json!(["b", 3, "call-destination"])]
    );
    refused.problem(422, "INVALID_PROCESS");

    let draft = bank.maker.send("POST", "process-definitions", model("", "s>e")).await.is(201);
    assert_eq!(pick(&draft, "key version status"), json!(["p", 1, "DRAFT"]));
    let (path, submitter) =
        (format!("process-definitions/{}", text(&draft["id"])), bank.person("third", "admin").await);
    bank.checker.act(&path, "approve").await.problem(409, "WRONG_STATUS");
    submitter.act(&path, "submit").await.is(200);
    bank.checker.act(&path, "activate").await.problem(409, "WRONG_STATUS");
    for maker in
        [&bank.maker, &submitter, &bank.person("MAKER", "member").await, &bank.person("maker", "operator").await]
    {
        for decision in ["approve", "reject"] {
            maker.act(&path, decision).await.problem(403, "MAKER_CHECKER");
        }
    }
    for role in ["member", "service", "operator"] {
        bank.person("other", role).await.act(&path, "approve").await.problem(403, "FORBIDDEN");
    }
    for (change, refusal) in [
        ("status = 'APPROVED', decided_by = 'third'", "maker_is_not_checker"),
        ("status = 'CURRENT'", "check constraint"),
        ("xml = ''", "permanent"),
    ] {
        assert_has(&bank.site.execute(&format!("update process_definitions set {change}")).await.unwrap_err(), refusal);
    }
    let rejected = bank.checker.post(&format!("{path}/reject"), json!({ "comment": "no review step" })).await.is(200);
    assert_eq!(pick(&rejected, "status decidedBy comment"), json!(["REJECTED", "checker", "no review step"]));
    bank.maker.post("process-instances", json!({ "process": "p" })).await.problem(404, "NOT_FOUND");
}

#[tokio::test]
async fn one_version_is_current_also_under_a_race_and_instances_finish_on_theirs() {
    let bank = Bank::plain().await;
    bank.publish(&model(&all("userTask", "old"), "s>old")).await;
    let instance = bank.start(json!({})).await;
    let xml = model("", "s>e");
    let versions = join_all((0..6).map(|_| approved(&bank.maker, &bank.checker, &xml))).await;
    join_all(versions.iter().map(async |path| bank.checker.act(path, "activate").await.is(200))).await;
    let current = bank.maker.items("process-definitions?status=CURRENT").await;
    assert_eq!((current.len(), bank.maker.items("process-definitions?status=RETIRED").await.len()), (1, 6));
    assert_has(
        &bank.site.execute("update process_definitions set status = 'CURRENT'").await.unwrap_err(),
        "one_current_version",
    );

    assert_eq!(bank.maker.get(&bank.start(json!({})).await).await["version"], current[0]["version"]);
    bank.checker.act(&format!("process-definitions/{}", text(&current[0]["id"])), "retire").await.is(200);
    bank.maker.post("process-instances", json!({ "process": "p" })).await.is(404);
    bank.checker.act(&bank.checker.task().await, "complete").await.is(200);
    assert_eq!(pick(&bank.maker.get(&instance).await, "state version"), json!(["completed", 1]));
}

#[tokio::test]
async fn the_command_uploads_what_has_changed_under_a_name_and_approves_nothing() {
    let bank = Bank::plain().await;
    bank.site.write("processes/p.bpmn", model("", "s>e"));
    let first = bank.site.list("process upload --user Maker").await;
    assert_eq!(pick(&first[0], "key version status createdBy"), json!(["p", 1, "PENDING_APPROVAL", "maker"]));
    assert_eq!(bank.site.list("process upload --user other").await, first);
    bank.maker
        .act(&format!("process-definitions/{}", text(&first[0]["id"])), "approve")
        .await
        .problem(403, "MAKER_CHECKER");
    bank.site.write("processes/p.bpmn", model("<task id='a'/>", "s>a"));
    bank.site.write("processes/q.bpmn", model("<scriptTask id='a'/>", "s>a"));
    assert_has(&bank.site.refused("process upload --user maker").await, "processes/q.bpmn: line 3");
    assert_eq!(bank.site.list("process list").await.len(), 1);
}

#[tokio::test]
async fn a_changed_destination_waits_while_the_approved_one_serves_and_no_credential_is_shown() {
    let bank = Bank::open("", async |request| json!({ "echo": request.header("authorization") }).to_string()).await;
    bank.publish(&model(&call("c", "path=/x out.echo=${response.echo}", ""), "s>c")).await;
    let run = async || {
        let instance = bank.maker.when(&bank.start(json!({})).await, "completed").await;
        (bank.core.received().pop().unwrap(), instance)
    };
    let propose = async |url: String| bank.maker.post("destinations", json!({ "name": "core", "url": url })).await;
    let [replaced, change] =
        [propose(format!("{}/v2", bank.core.url)).await, propose(format!("{}/v3/", bank.core.url)).await]
            .map(|answer| format!("destinations/{}", text(&answer.is(201)["id"])));
    let (request, instance) = run().await;
    assert_eq!((request.uri.path(), request.header("authorization")), ("/v1/x", &*format!("Bearer {TOKEN}")));
    assert_eq!(instance["variables"]["echo"], "[secret]");

    bank.checker.act(&replaced, "approve").await.problem(409, "WRONG_STATUS");
    bank.maker.act(&change, "approve").await.problem(403, "MAKER_CHECKER");
    assert_has(
        &bank.site.execute("update destinations set decided_by = created_by").await.unwrap_err(),
        "maker_is_not_checker",
    );
    bank.checker.act(&change, "approve").await.is(200);
    let (request, _) = run().await;
    assert_eq!((request.uri.path(), request.header("authorization")), ("/v3/x", &*format!("Bearer {TOKEN}")));
    assert_eq!(propose("https://elsewhere.invalid".into()).await.is(201)["hasCredentials"], false);
    propose("http://10.0.0.1".into()).await.problem(422, "ADDRESS_REFUSED");

    let listed = json!(bank.maker.items("destinations").await).to_string();
    let in_sight = [listed, bank.site.everything_stored().await, bank.server.process.log()].concat();
    assert!(!in_sight.contains(TOKEN) && !in_sight.contains(&hex::encode(TOKEN)));
    bank.checker.act(&change, "retire").await.is(200);
    let stopped = bank.maker.when(&bank.start(json!({})).await, "incident").await;
    assert_eq!(stopped["incidents"][0]["message"], "the destination `core` has no approved version");
}
