use habilitalo::bpmn::Process;

use crate::support::{
    Site, assert_has,
    bpmn::{all, call, event, model, timer},
};

fn refusal(xml: &str) -> String {
    Process::read(xml.as_bytes()).map(drop).expect_err(xml).to_string()
}

#[test]
fn whatever_runs_code_or_is_not_built_is_refused_by_name() {
    let with = |extension: &str| format!("<task id='a'><extensionElements>{extension}</extensionElements></task>");
    let cases = [
        ("<scriptTask id='a'/>".into(), "`scriptTask` runs code"),
        ("<callActivity id='a' calledElement='x'/>".into(), "`callActivity` runs code"),
        ("<serviceTask id='a' f:class='Evil'/>".into(), "`flowable:class` on `serviceTask`"),
        (
            "<serviceTask id='a' xmlns:c='http://camunda.org/schema/1.0/bpmn' c:expression='${x}'/>".into(),
            "`flowable:expression`",
        ),
        ("<serviceTask id='a' f:delegateExpression='${other}'/>".into(), "must have flowable:delegateExpression"),
        ("<serviceTask id='a' f:delegateExpression='${callDestination}' f:type='shell'/>".into(), "`flowable:type`"),
        ("<userTask id='a' f:skipExpression='${true}'/>".into(), "defeats a control"),
        ("<userTask id='a' fourEyes='true'/>".into(), "belongs to the namespace urn:habilitalo:bpmn"),
        ("<userTask id='a' xmlns:x='urn:habilitalo' x:fourEyes='true'/>".into(), "belongs to the namespace"),
        ("<userTask id='a' candidateGroups='x'/>".into(), "belongs to the namespace http://flowable.org/bpmn"),
        ("<userTask id='a' h:fourEyes='yes'/>".into(), "neither true nor false"),
        ("<userTask id='a' h:foureyes='true'/>".into(), "`habilitalo:foureyes` is not supported"),
        ("<userTask id='a' xmlns:x='urn:tool' x:four_eyes='true'/>".into(), "`fourEyes` belongs to the namespace"),
        ("<userTask id='a' xmlns:x='urn:habilitalo' x:forEyes='true'/>".into(), "and not to urn:habilitalo"),
        ("<userTask id='a' xmlns:x='http://flowable.org/bpmn/' x:dueDate='P1D'/>".into(), "and not to http"),
        ("<userTask id='a' f:candidateGroups=''/>".into(), "`candidateGroups` is empty"),
        ("<userTask id='a' f:assignee=' '/>".into(), "`assignee` is empty"),
        ("<userTask id='a' h:differentFrom=''/>".into(), "`differentFrom` is empty"),
        ("<userTask id='a' f:assignee='$INITIATOR'/>".into(), "`$INITIATOR` is not supported"),
        ("<userTask id='a' f:dueDate='tomorrow'/>".into(), "`dueDate`: `tomorrow` is not a date"),
        ("<userTask id='a' f:priority='high'/>".into(), "the priority `high` is no number"),
        (with("<f:formProperty id='x' writable='false'/>").replace("task", "userTask"), "writable=\"false\""),
        (
            "<task id='a'/><dataObject id='d'><extensionElements><f:value>1</f:value></extensionElements></dataObject>"
                .into(),
            "`flowable:value` is not supported in `dataObject`",
        ),
        (
            all("task", "a")
                + &event("boundary", "b", "attachedToRef='a' cancelActivity='false'", "<errorEventDefinition/>"),
            "an error always ends its activity",
        ),
        ("<userTask id='a' h:differentFrom='s'/>".into(), "which is no user task"),
        ("<userTask id='a' name='${x.getClass()}'/>".into(), "unknown method `getClass`"),
        (with("<f:executionListener class='Evil'/>"), "`executionListener` runs code"),
        (with("<x:meta xmlns:x='urn:tool'><x:taskListener/></x:meta>"), "`taskListener` runs code"),
        (with("<x:field xmlns:x='urn:tool' name='a'/>"), "field` is not supported"),
        (with("<z:ioMapping xmlns:z='http://camunda.org/schema/zeebe/1.0'/>"), "`zeebe:ioMapping` is not supported"),
        ("<task id='a' startQuantity='2'/>".into(), "startQuantity=\"2\""),
        ("<complexGateway id='a'/>".into(), "`complexGateway` is not supported"),
        (event("intermediateCatch", "a", "", "<signalEventDefinition/>"), "`signalEventDefinition` is not supported"),
        (event("intermediateCatch", "a", "", &timer("P1H")), "is not a duration"),
        (call("a", "path=/x/../y", ""), "`..` as a segment"),
        (call("a", "path=${url}", ""), "begins with one `/`"),
        (call("a", "path=//evil.example/", ""), "begins with one `/`"),
        (call("a", "pth=/x", ""), "did you mean `path`"),
        (call("a", "", "").replace("'core'", "'${where}'"), "`destination` cannot be an expression"),
        (call("a", "", "<f:failedJobRetryTimeCycle>5</f:failedJobRetryTimeCycle>"), "like R5/PT30S"),
        (all("task", "a lost"), "lost: no flow leads to it"),
        (all("task", "a a"), "another element has this id"),
    ];
    for (nodes, expected) in cases {
        assert_has(&refusal(&model(&nodes, "s>a a>e")), expected);
    }
}

#[test]
fn what_is_harmless_is_accepted() {
    let nodes = "<startEvent id='s' f:formKey='k'/>
        <userTask id='a' f:category='c' f:assignee='' f:candidateGroups='risk' f:dueDate='2027-03-01T09:00Z' f:priority='7'>
        <extensionElements><f:formProperty id='x' readable='true' writable='true'/></extensionElements></userTask>";
    let xml = model(nodes, "s>a a>e").replace("id='s-a'", "").replace("id='a-e'", "");
    let flows = Process::read(xml.as_bytes()).unwrap().flows;
    assert_eq!([&*flows[0].id, &*flows[1].id], ["flow 1", "flow 2"]);
}

#[test]
fn the_document_as_a_whole() {
    let good = model("<task id='a'/>", "s>a a>e?x");
    let pool = |content: &str| good.replace("</definitions>", &format!("{content}</definitions>"));
    let drawn = pool("<process id='q' isExecutable='false'><sendTask id='t'/></process>");
    assert!(Process::read(drawn.as_bytes()).is_ok());
    let cases = [
        (format!("<!DOCTYPE x [<!ENTITY e SYSTEM 'file:///nothing'>]>{good}"), "DOCTYPE"),
        (pool("<process id='q'/>"), "exactly one executable process, and this has 2"),
        (drawn.replace("<sendTask id='t'/>", "<sendTask id='t' f:class='Evil'/>"), "t: `flowable:class`"),
        (good.replace("${x}", "= x > 1"), "FEEL is not supported"),
        (good.replace("<conditionExpression>${x}", "<conditionExpression language='groovy'>${x}"), "`language`"),
        (
            good.replace("<startEvent id='s'/>", &event("start", "s", "", "<conditionalEventDefinition/>")),
            "[start-event]",
        ),
        (good.replace("targetRef='e'", "targetRef='nowhere'"), "names `nowhere`"),
        (pool(&"<a>".repeat(100_000)), "nest up to 64 deep"),
        (pool(&" ".repeat(5 << 20)), "up to 4 MiB"),
        ("{}".into(), "not well-formed"),
    ];
    for (xml, expected) in cases {
        assert_has(&refusal(&xml), expected);
    }
    let latin1 = format!("<?xml version='1.0' encoding='ISO-8859-1'?>{}", good.replace("id='p'", "id='p' name='Año'"));
    let bytes: Vec<u8> = latin1.chars().map(|c| c as u8).collect();
    assert_eq!(Process::read(&bytes).unwrap().name.as_deref(), Some("Año"));
}

#[tokio::test]
async fn process_check_gives_every_finding_with_its_place_and_needs_no_project() {
    let site = Site::bare();
    assert_has(&site.ok("process check").await, "processes/anomaly-review.bpmn: `anomaly-review` is accepted");
    site.write("bad.bpmn", model("<scriptTask id='a'/>\n<userTask id='b' f:assignee='${1 +}'/>", "s>a a>b"));
    let ran = site.run("--json process check bad.bpmn").await;
    assert_eq!(ran.status, Some(1));
    assert_has(&ran.stderr, "bad.bpmn: line 3, a: `scriptTask` runs code or reaches outside the model [no-code]");
    assert_has(&ran.stdout, r#"{"line":4,"element":"b","rule":"expression","message":"#);
}
