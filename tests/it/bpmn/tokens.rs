use habilitalo::bpmn::engine::{EntryType, Refusal, Stimulus};

use super::case::{Case, boundary, error};
use crate::support::{
    assert_has,
    bpmn::{all, call, event, message, timer, wires},
};

#[test]
fn two_tokens_from_one_branch_do_not_open_a_parallel_join() {
    let nodes =
        [&*all("parallelGateway", "fork join"), &all("userTask", "a b c after"), &all("exclusiveGateway", "merge")];
    let mut case =
        Case::start(&nodes, "s>fork fork>a fork>b fork>c a>merge b>merge merge>join c>join join>after", "{}");
    case.pass("a b").is_at("c join join").pass("c").is_at("after join").pass("after").is_at("join!STRANDED");
}

#[test]
fn an_inclusive_join_opens_when_the_other_branch_leaves_by_an_error_boundary() {
    let nodes = [
        &*all("inclusiveGateway", "fork join"),
        &all("userTask", "a after"),
        &call("b", "", ""),
        &boundary("caught", "b", "", &error("")),
    ];
    let mut case = Case::start(&nodes, "s>fork fork>a fork>b a>join b>join caught>e join>after", "{}");
    case.pass("a").is_at("b join").refuse("b", "NO_FUNDS").is_at("after");
}

#[test]
fn one_flow_taken_twice_opens_an_inclusive_join_twice() {
    let nodes = [
        &*all("parallelGateway", "fork"),
        &all("inclusiveGateway", "join"),
        &all("userTask", "a b c"),
        &all("task", "merge after"),
    ];
    for order in ["a b c", "c a b", "a c b"] {
        let mut case =
            Case::start(&nodes, "s>fork fork>a fork>b fork>c a>merge b>merge merge>join c>join join>after", "{}");
        assert_eq!(case.pass(order).is_at("").count(EntryType::Completed, "after"), 2, "{order}");
    }
}

#[test]
fn an_inclusive_join_waits_for_a_token_in_a_subprocess_or_beyond_a_link_and_for_no_branch_left_untaken() {
    let inner = format!("<subProcess id='sub'><startEvent id='in'/><userTask id='b'/>{}</subProcess>", wires("in>b"));
    let link = |tag, id| event(tag, id, "", "<linkEventDefinition name='L'/>");
    let nodes = [
        &*all("inclusiveGateway", "fork join"),
        &all("userTask", "a c after"),
        &inner,
        &link("intermediateThrow", "out"),
        &link("intermediateCatch", "back"),
    ];
    let mut case = Case::start(
        &nodes,
        "s>fork fork>a fork>sub?n>1 fork>c?n>2 a>join sub>out back>join c>join join>after",
        r#"{"n": 2}"#,
    );
    case.pass("a").is_at("b join sub").pass("b").is_at("after");
}

#[test]
fn a_misspelt_field_is_an_incident_and_a_retry_that_mends_nothing_raises_it_again() {
    let nodes = ["<exclusiveGateway id='large' default='large-e'/><userTask id='review'/>"];
    let mut case =
        Case::start(&nodes, "s>large large>review?evento.amuont>10 large>e", r#"{"evento": {"amount": 99}}"#);
    case.is_at("large!EXPRESSION").push(Stimulus::Retry).unwrap().is_at("large!EXPRESSION");
    assert_eq!(case.count(EntryType::IncidentRaised, "large"), 2);
    Case::start(&[&all("exclusiveGateway", "g")], "s>g g>e?false", "{}").is_at("g!NO_FLOW");
}

#[test]
fn a_tight_loop_spends_its_budget_and_a_retry_gives_it_another() {
    let mut case = Case::start(&[&all("task", "a b")], "s>a a>b b>a", "{}");
    let first = case.history.len();
    assert!(
        case.state.incidents().all(|(.., incident)| incident.code.as_str() == "STEP_BUDGET")
            && case.state.incidents().count() == 1
    );
    assert!(case.push(Stimulus::Retry).unwrap().history.len() > first * 3 / 2);

    let mut calls = Case::start(&[&call("a", "", ""), &all("task", "b")], "s>a a>b b>a", "{}");
    while calls.state.incidents().next().is_none() {
        calls.pass("a").history.clear();
    }
    let doubling = Case::start(&[&all("task", "a b c")], "s>a a>b a>c b>a c>a", "{}");
    assert!(doubling.state.tokens.len() <= 5000 && doubling.state.incidents().next().is_some());
}

#[test]
fn boundary_timers_and_messages() {
    let nudge = boundary("nudge", "a", "cancelActivity='false'", &timer("R2/PT1H"));
    let nodes = [&*all("userTask", "a remind late"), &nudge, &boundary("stop", "a", "", &message("Stop"))];
    let flows = "s>a nudge>remind stop>late";
    Case::start(&nodes, flows, "{}").pass("nudge nudge").is_at("a remind remind stop").pass("a").is_at("remind remind");
    let stop = || Stimulus::Message { name: "Stop".into(), variables: Default::default() };
    let mut case = Case::start(&nodes, flows, "{}");
    let rung = case.at("nudge");
    assert_eq!(case.pass("nudge").push(Stimulus::Rang(rung)).err(), Some(Refusal::NotWaiting));
    assert_eq!(case.push(stop()).unwrap().is_at("late remind").push(stop()).err(), Some(Refusal::NotWaiting));
}

#[test]
fn the_first_event_after_an_event_based_gateway_wins_and_a_cycle_in_the_flow_fires_once() {
    let catches =
        [event("intermediateCatch", "t", "", &timer("R4/PT1H")), event("intermediateCatch", "m", "", &message("Paid"))];
    let nodes = [&*all("eventBasedGateway", "g"), &catches.concat(), &all("userTask", "late paid")];
    Case::start(&nodes, "s>g g>t g>m t>late m>paid", "{}").is_at("g m t").pass("t").is_at("late");
    Case::start(&[&catches[0], &all("userTask", "a")], "s>t t>a", "{}").pass("t").is_at("a");
}

#[test]
fn errors_go_outwards_and_a_code_beats_a_catcher_of_all() {
    let inner = format!(
        "<subProcess id='sub'><startEvent id='in'/>{}<userTask id='u'/>{}</subProcess>",
        call("c", "", ""),
        wires("in>c in>u")
    );
    let catchers = [boundary("any", "sub", "", &error("")), boundary("funds", "sub", "", &error("NO_FUNDS"))];
    let start = |catchers: &str, flows| Case::start(&[&inner, catchers, &all("userTask", "a b")], flows, "{}");
    let mut case = start(&catchers.concat(), "s>sub any>a funds>b");
    assert_eq!(case.refuse("c", "NO_FUNDS").is_at("b").state.variables["why"], "NO_FUNDS".into());
    start(&catchers.concat(), "s>sub any>a funds>b").refuse("c", "HTTP_404").is_at("a");
    start(&catchers[1], "s>sub sub>a funds>b").refuse("c", "HTTP_404").is_at("c!UNCAUGHT_ERROR sub u");
}

#[test]
fn terminate_ends_its_own_scope_unless_told_to_end_more() {
    for (attribute, expected) in
        [("", "beside sub sub u w"), ("f:terminateMultiInstance='true'", "after beside"), ("f:terminateAll='true'", "")]
    {
        let end = event("end", "t", "", &format!("<terminateEventDefinition {attribute}/>"));
        let twice =
            "<multiInstanceLoopCharacteristics><loopCardinality>2</loopCardinality></multiInstanceLoopCharacteristics>";
        let inner = format!(
            "<subProcess id='sub'>{twice}<startEvent id='in'/>{}{end}{}</subProcess>",
            all("userTask", "u w"),
            wires("in>u in>w u>t")
        );
        Case::start(&[&inner, &all("userTask", "beside after")], "s>sub s>beside sub>after", "{}")
            .pass("u")
            .is_at(expected);
    }
}

#[test]
fn multi_instance_reads_its_collection_and_stops_at_its_condition() {
    let each = |sequential| {
        let until = "<completionCondition>${nrOfCompletedInstances / nrOfInstances >= 0.5}</completionCondition>";
        let each = format!(
            "<multiInstanceLoopCharacteristics isSequential='{sequential}' f:collection='xs' f:elementVariable='x'>{until}</multiInstanceLoopCharacteristics>"
        );
        call("c", "path=/${x}/${loopCounter}", &each) + &all("userTask", "after")
    };
    let mut case = Case::start(&[&each(true)], "s>c c>after", r#"{"xs": ["a", "b", "c"]}"#);
    assert_eq!(case.is_at("c c").pass("c").request("c").0, "/b/1");
    case.pass("c").is_at("after");
    let mut case = Case::start(&[&each(false)], "s>c c>after", r#"{"xs": ["a", "b", "c"]}"#);
    assert_eq!(case.is_at("c c c c").pass("c c").is_at("after").count(EntryType::Withdrawn, "c"), 1);
    Case::start(&[&each(false)], "s>c c>after", r#"{"xs": []}"#).is_at("after");
    Case::start(&[&each(false)], "s>c c>after", r#"{"xs": null}"#).is_at("c!EXPRESSION");
    Case::start(&[&each(false)], "s>c c>after", &format!(r#"{{"xs": {:?}}}"#, [0; 1001])).is_at("c!LIMIT");
}

#[test]
fn values_stay_values_in_a_path_and_in_a_body() {
    let nodes = [&*call("c", r#"path=/a/${id}?q=${id} body={"note":"to\"${id}","n":${n},"raw":${id}}"#, "")];
    let with = |id: &str| Case::start(&nodes, "s>c", &format!(r#"{{"id": {id}, "n": 0.10}}"#));
    let sent = with(r#""x/y?z#\"&""#).request("c");
    assert_eq!(sent.0, "/a/x%2Fy%3Fz%23%22%26?q=x%2Fy%3Fz%23%22%26");
    assert_eq!(sent.1, r#"{"note":"to\"x/y?z#\"&","n":0.10,"raw":"x/y?z#\"&"}"#);
    for id in [r#""..""#, r#""../admin""#, r#""a\\..\\b""#, r#""..;x""#, r#"".""#, r#""""#, "null"] {
        with(id).is_at("c!EXPRESSION");
    }
}

#[test]
fn a_person_sets_only_what_is_theirs_to_set() {
    let form = "<userTask id='review'><extensionElements><f:formProperty id='approved' type='boolean' required='true'/></extensionElements></userTask>";
    let nodes = [
        "<startEvent id='s' f:initiator='starter'/>",
        form,
        &all("userTask", "first"),
        &call("c", "out.risk=${response}", ""),
    ];
    let start = |variables| Case::try_start(&nodes, "s>first first>review review>c", variables);
    assert_has(&start(r#"{"approved": true}"#).err().unwrap().to_string(), "`approved` is set by a user task");
    let mut case = start(r#"{"amount": 5, "starter": "somebody else"}"#).unwrap();
    assert_eq!(case.state.variables["starter"], "maker".into());
    for name in ["amount", "starter", "initiator", "risk", "approved"] {
        let refusal = case.try_complete("first", &format!(r#"{{"{name}": 1}}"#)).err();
        assert!(matches!(refusal, Some(Refusal::Protected(..))), "{name}");
    }
    case.try_complete("first", r#"{"amount": 5.0, "note": "seen"}"#).unwrap();
    for wrong in ["{}", r#"{"approved": "false"}"#] {
        assert_has(&case.try_complete("review", wrong).err().unwrap().to_string(), "`approved` must be");
    }
    case.try_complete("review", r#"{"approved": false}"#).unwrap().is_at("c");
    Case::start(&["<userTask id='u' f:candidateGroups='${group}'/>"], "s>u", r#"{"group": ""}"#).is_at("u!EXPRESSION");
}

#[test]
fn whoever_starts_a_case_cannot_preset_what_a_call_an_error_or_the_engine_sets() {
    let nodes = [
        &*call("c", "out.cleared=${response} out.n=${n+1} out.sum=${vars:getOrDefault(sum,0)+1}", ""),
        &boundary("b", "c", "", &error("")),
    ];
    for name in ["cleared", "sum", "why", "initiator"] {
        let refusal = Case::try_start(&nodes, "s>c", &format!(r#"{{"{name}": 1}}"#)).err();
        assert!(matches!(refusal, Some(Refusal::Protected(refused, _)) if refused == name), "{name}");
    }
    assert_eq!(Case::start(&nodes, "s>c", r#"{"n": 1}"#).pass("c").state.variables["n"].to_json(), "2");
}

#[test]
fn an_inclusive_join_waits_for_a_branch_that_may_loop_back() {
    let nodes = [
        &*all("inclusiveGateway", "fork join"),
        &all("userTask", "a b pay"),
        "<exclusiveGateway id='merge'/><exclusiveGateway id='g' default='g-join'/>",
    ];
    let flows = "s>merge merge>fork fork>a fork>b a>join b>g g>merge?redo g>join join>pay";
    Case::start(&nodes, flows, r#"{"redo": false}"#).pass("a").is_at("b join").pass("b").is_at("pay");
}

#[test]
fn nested_inclusive_joins_in_a_loop_do_not_wait_for_each_other() {
    let nodes = [
        &*all("inclusiveGateway", "fork join split inner"),
        &all("userTask", "a b c d after"),
        &all("exclusiveGateway", "merge"),
    ];
    let flows = "s>merge merge>fork fork>a fork>split split>b split>c?false b>inner c>inner inner>d a>join d>join \
                 join>after after>merge";
    for order in ["a b", "b a"] {
        Case::start(&nodes, flows, "{}").pass(order).is_at("d join").pass("d").is_at("after");
    }
}

#[test]
fn a_dead_join_in_a_subprocess_is_an_incident_whatever_waits_outside_it() {
    let inner = format!(
        "<subProcess id='sub'><startEvent id='in'/><exclusiveGateway id='x'/><task id='t'/><parallelGateway id='j'/><task id='z'/>{}</subProcess>",
        wires("in>x x>j x>t t>j j>z")
    );
    let mut case = Case::start(&[&inner, &boundary("stop", "sub", "", &message("Stop"))], "s>sub stop>e", "{}");
    case.is_at("j!STRANDED stop sub");
    case.push(Stimulus::Message { name: "Stop".into(), variables: Default::default() }).unwrap().is_at("");
}

#[test]
fn a_task_whose_users_are_all_barred_is_an_incident() {
    let task = |people: &str| format!("<userTask id='t' h:fourEyes='true' {people}/>");
    Case::start(&[&task("f:assignee='Maker'")], "s>t", "{}").push(Stimulus::Retry).unwrap().is_at("t!BARRED");
    Case::start(&[&task("f:candidateUsers='maker' f:candidateGroups='risk'")], "s>t", "{}").is_at("t");
    let nodes = ["<userTask id='a' h:differentFrom='t'/>", &task("f:candidateUsers='maker,checker'")];
    Case::start(&nodes, "s>a s>t", "{}").is_at("a t").pass("a").is_at("t!BARRED");
}
