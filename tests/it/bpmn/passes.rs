//! What the passes of a multi-instance activity share, and what they do not.

use habilitalo::bpmn::{Process, engine::Refusal};

use super::case::{Case, boundary, error};
use crate::support::{
    assert_has,
    bpmn::{all, call, model, wires},
};

const ITEMS: &str = r#"{"xs": ["A", "B"]}"#;
const VETO: &str = "<completionCondition>${!approved}</completionCondition>";
const DECISION: &str = "<exclusiveGateway id='g' default='g-e'/>";

fn each(sequential: bool, until: &str) -> String {
    format!(
        "<multiInstanceLoopCharacteristics isSequential='{sequential}' f:collection='xs' f:elementVariable='x'>{until}</multiInstanceLoopCharacteristics>"
    )
}

fn subprocess(each: &str, nodes: &[&str], flows: &str) -> String {
    format!("<subProcess id='sub'>{each}<startEvent id='in'/>{}{}</subProcess>", nodes.concat(), wires(flows))
}

fn review(id: &str, inside: &str) -> String {
    format!(
        "<userTask id='{id}'><extensionElements><f:formProperty id='approved' type='boolean'/></extensionElements>{inside}</userTask>"
    )
}

#[test]
fn a_pass_reads_its_own_output_and_the_last_to_end_leaves_its_own_behind() {
    let nodes = [
        &*call("hold", "out.id=${response} out.sum=${vars:getOrDefault(sum,0)+response}", ""),
        &all("userTask", "wait"),
        &call("capture", "path=/${x}/${id}", ""),
    ];
    let sub = subprocess(&each(false, ""), &nodes, "in>hold hold>wait wait>capture");
    let mut case = Case::start(&[&sub, &call("after", "path=/${id}/${sum}", "")], "s>sub sub>after", ITEMS);
    case.answer("hold", "10").answer("hold", "20").pass("wait wait");
    assert_eq!([case.request("capture").0, case.request("~capture").0], ["/A/10", "/B/20"]);
    assert!(case.state.latest_variables().any(|(name, value)| name == "id" && value.to_json() == "20"));
    assert_eq!(case.pass("~capture capture").request("after").0, "/10/30");
}

#[test]
fn a_pass_never_reads_anothers_output_answer_or_error() {
    let nodes = [
        &*call("hold", "out.id=${response}", ""),
        &boundary("failed", "hold", "", &error("")),
        &review("review", ""),
        &call("tell", "path=/${x}?${vars:exists(id)},${vars:exists(approved)},${vars:exists(why)}", ""),
    ];
    for sequential in [false, true] {
        let sub = subprocess(&each(sequential, ""), &nodes, "in>hold hold>review review>tell failed>tell");
        let mut case = Case::start(&[&sub], "s>sub", r#"{"xs": ["A", "B", "C"]}"#);
        case.answer("hold", "1").try_complete("review", r#"{"approved": true}"#).unwrap();
        assert_eq!(case.request("tell").0, "/A?true,true,false");
        assert_eq!(case.pass("tell").refuse("hold", "NO").request("tell").0, "/B?false,false,true");
        assert_eq!(case.pass("tell").answer("hold", "3").pass("review").request("tell").0, "/C?true,false,false");
    }
}

#[test]
fn sequential_passes_hand_on_a_cursor() {
    let page = call("page", "path=/${vars:getOrDefault(cursor,0)} out.cursor=${response}", &each(true, ""));
    assert_eq!(Case::start(&[&page], "s>page", ITEMS).answer("page", "7").request("page").0, "/7");
    let nodes = [&*call("read", "path=/${cursor}", ""), &call("move", "out.cursor=${response}", "")];
    let nodes =
        [&*call("open", "out.cursor=${response}", ""), &subprocess(&each(true, ""), &nodes, "in>read read>move")];
    let mut case = Case::start(&nodes, "s>open open>sub", ITEMS);
    assert_eq!(case.answer("open", "1").pass("read").answer("move", "2").request("read").0, "/2");
}

#[test]
fn an_error_out_of_a_pass_leaves_that_passs_values() {
    let nodes = [&*call("hold", "out.id=${response}", ""), &call("capture", "", "")];
    let sub = subprocess(&each(false, ""), &nodes, "in>hold hold>capture");
    let nodes = [&*sub, &boundary("failed", "sub", "", &error("")), &call("release", "path=/${id}", "")];
    let mut case = Case::start(&nodes, "s>sub failed>release", ITEMS);
    assert_eq!(case.answer("hold", "1").answer("hold", "2").refuse("capture", "NO").request("release").0, "/1");
}

#[test]
fn a_veto_stands_though_another_pass_answers_after_it() {
    let sub =
        subprocess(&each(false, VETO), &[&review("review", ""), &call("audit", "", "")], "in>review review>audit");
    for (second, order, expected) in [(false, "audit", ""), (false, "~audit audit", ""), (true, "audit audit", "pay")] {
        let mut case = Case::start(&[&sub, DECISION, &all("userTask", "pay")], "s>sub sub>g g>pay?approved g>e", ITEMS);
        case.try_complete("review", &format!(r#"{{"approved": {second}}}"#)).unwrap();
        case.try_complete("review", r#"{"approved": true}"#).unwrap().pass(order).is_at(expected);
    }
    let nodes = [&*review("v", &each(false, VETO)), DECISION, &all("userTask", "pay")];
    Case::start(&nodes, "s>v v>g g>pay?approved g>e", ITEMS)
        .try_complete("v", r#"{"approved": false}"#)
        .unwrap()
        .is_at("");
}

#[test]
fn a_vote_that_its_last_answer_would_decide_is_refused() {
    let read = |nodes: &str, flows: &str| {
        let xml =
            model(&format!("{nodes}{DECISION}<task id='pay'/>"), &format!("s>{flows}>g g>pay?vars:get(approved) g>e"));
        Process::read(xml.as_bytes()).map(drop).map_err(|findings| findings.to_string())
    };
    let (vote, sub) = (review("v", &each(true, "")), subprocess(&each(false, ""), &[&review("v", "")], "in>v"));
    for (nodes, flows) in [(&vote, "v v"), (&sub, "sub sub")] {
        assert_has(&read(nodes, flows).unwrap_err(), "`completionCondition` such as ${!approved}");
    }
    assert_eq!(read(&(vote + &review("boss", "")), "v v>boss boss"), Ok(()));
}

#[test]
fn different_from_bars_within_a_pass_unless_a_task_names_itself() {
    for (named, is_barred_in_second) in [("confirm", false), ("confirm review", true)] {
        let review = format!("<userTask id='review' h:differentFrom='{named}'/>");
        let sub = subprocess(&each(false, ""), &[&review, &all("userTask", "confirm")], "in>review in>confirm");
        let mut case = Case::start(&[&sub], "s>sub", ITEMS);
        case.complete_as("ana", case.at("review"), "{}").unwrap();
        let bar = |element| case.state.barring_task(&case.process, case.at(element), "ana");
        assert_eq!([bar("confirm"), bar("~confirm")], [Some("review"), None]);
        assert_eq!(bar("review").is_some(), is_barred_in_second);
    }
}

#[test]
fn a_reviewer_cannot_change_the_item_of_their_pass() {
    let sub =
        subprocess(&each(false, ""), &[&review("review", ""), &call("pay", "path=/${x}", "")], "in>review review>pay");
    let mut case = Case::start(&[&sub], "s>sub", ITEMS);
    for changed in [r#"{"x": "Z"}"#, r#"{"loopCounter": 7}"#, r#"{"nrOfInstances": 1}"#] {
        assert!(matches!(case.try_complete("review", changed).err(), Some(Refusal::Protected(..))), "{changed}");
    }
    assert_eq!(case.try_complete("review", r#"{"x": "A"}"#).unwrap().request("pay").0, "/A");
}
