//! Public BPMN models: betsy's cases, the MIWG's files, and Flowable's own tests.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use habilitalo::bpmn::{
    Process,
    engine::{Entrance, Phase, Setting, State, Stimulus},
};
use regex::{Captures, Regex};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::support::{bank::Bank, http::Received, text, until};

/// Where the manual says that we choose otherwise, with the trace that we give.
const OUR_CHOICES: [(&str, &str); 1] = [("events/Timer_IntermediateTimeCycleEvent.bpmn", "SCRIPT_task1")];

fn folder() -> PathBuf {
    super::samples().join("bpmn")
}

fn models(folder: &Path) -> Vec<PathBuf> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flat_map(|entry| models(&entry.unwrap().path())).collect(),
        Err(_) => {
            Vec::from_iter(folder.extension().filter(|one| *one == "bpmn" || *one == "xml").map(|_| folder.into()))
        }
    }
}

fn replace(xml: &str, pattern: &str, with: impl Fn(&Captures<'_>) -> String) -> String {
    Regex::new(pattern).unwrap().replace_all(xml, with).into_owned()
}

/// Each script task calls the core with its word. Long waits are a tenth as long.
fn rewritten(xml: &str, key: &str) -> String {
    let call = "serviceTask xmlns:f='http://flowable.org/bpmn' f:delegateExpression='${callDestination}' ";
    let xml = xml.replace(":scriptTask ", &format!(":{call}")).replace(":scriptTask>", ":serviceTask>");
    let xml = replace(&xml, r"<!\[CDATA\[(.*?)\]\]>", |found| found[1].replace('<', "&lt;"));
    let xml = replace(&xml, r"<(\w+):script>\s*(\w+)\s*</\w+:script>", |found| {
        let fields = [
            ("destination", "core"),
            ("method", "POST"),
            ("path", &format!("/{}?${{execution.processInstanceId}}", &found[2])),
            ("in.data", "${vars:get(data)}"),
            ("out.data", if &found[2] == "SET_STRING_DATA" { "String" } else { "${vars:get(data)}" }),
            (
                "out.integerVariable",
                if found[2].starts_with("INCREMENT") { "${integerVariable + 1}" } else { "${integerVariable}" },
            ),
        ];
        let fields = fields.map(|(name, text)| format!("<f:field name='{name}' expression='{text}'/>")).concat();
        format!("<{0}:extensionElements xmlns:f='http://flowable.org/bpmn'>{fields}</{0}:extensionElements>", &found[1])
    });
    let xml = replace(&xml, r"(<\w+:(?:conditionExpression|loopCondition)(?: [^>]*[^/])?>)([^<$]+)<", |found| {
        format!("{}${{{}}}<", &found[1], &found[2])
    });
    let xml = replace(&xml.replace(">PT1M<", ">PT60S<"), r"PT(\d)0S", |found| format!("PT{}S", &found[1]));
    replace(&xml, r#"(<\w+:process [^>]*\bid=")[^"]*"#, |found| {
        format!("{}{key}{}", &found[1], found.get(0).unwrap().start())
    })
}

fn trace(requests: &[Received], instance: &Value) -> Vec<String> {
    let own: Vec<&Received> =
        requests.iter().filter(|request| request.uri.query() == instance["id"].as_str()).collect();
    let word = |request: &&Received| match request.uri.path().trim_start_matches("/v1/") {
        word if word.starts_with("SCRIPT_") => Some(word.to_owned()),
        "INCREMENT_INTEGER_VARIABLE_AND_LOG" => Some("INCREMENT_correct".into()),
        "LOG_DATA" => Some(if request.json()["data"] == "String" { "DATA_correct" } else { "DATA_incorrect" }.into()),
        // It is answered only while its twin waits too.
        "CREATE_TIMESTAMP_LOG_1" => Some("EXECUTION_parallel".into()),
        _ => None,
    };
    let errors =
        instance["incidents"].as_array().unwrap().iter().filter_map(|incident| match incident["code"].as_str()? {
            "STRANDED" => None,
            "UNCAUGHT_ERROR" => Some("ERROR_thrownErrorEvent".to_owned()),
            _ => Some("ERROR_runtime".to_owned()),
        });
    let mut trace: Vec<String> = own.iter().filter_map(word).chain(errors).collect();
    trace.sort();
    trace
}

#[tokio::test]
#[ignore = "needs the samples"]
async fn betsys_cases_pass_or_are_refused_by_name() {
    let twins = Arc::new(Barrier::new(2));
    let bank = Bank::open("", move |request| {
        let twins = twins.clone();
        async move {
            match request.uri.path().trim_start_matches("/v1/") {
                "THROW_ERROR" => return (StatusCode::CONFLICT, r#"{"code": "ERR_CODE"}"#),
                "WAIT_TEN_SECONDS" => std::future::pending().await,
                word if word.starts_with("CREATE_TIMESTAMP_LOG") => _ = twins.wait().await,
                _ => {}
            }
            (StatusCode::OK, "")
        }
    })
    .await;
    let table = fs::read_to_string(folder().join("betsy-expected.tsv")).unwrap();
    let rows = table.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
    let rows = rows.filter_map(|row| Some((fs::read_to_string(folder().join("betsy").join(row[0])).ok()?, row)));
    let run = async |(number, (xml, row)): (usize, (String, Vec<&str>))| {
        let (xml, kind) = (rewritten(&xml, &format!("case{number}-")), if row[7] == "yes" { "core" } else { "other" });
        let key = match Process::read(xml.as_bytes()) {
            Ok(process) => process.key,
            Err(_) if ["ERROR", "ERROR_deployment"].contains(&row[2]) => return format!("{kind} passed"),
            Err(findings)
                if kind == "other"
                    && ["[unsupported]", "[no-code]", "[one-process]", "[start-event]"]
                        .iter()
                        .any(|rule| findings.to_string().contains(rule)) =>
            {
                return "other refused".into();
            }
            Err(findings) => return format!("WRONG {}: {findings}", row[0]),
        };
        bank.publish(&xml).await;
        let variables = json!({ "test": row[1], "integerVariable": row[4].parse::<i64>().unwrap() });
        let started =
            bank.maker.post("process-instances", json!({ "process": key, "variables": variables })).await.is(201);
        let path = format!("process-instances/{}", text(&started["id"]));
        let moves = |token: &Value| token["waitsFor"] == "call" || token["waitsFor"] == "timer";
        until(row[0], async || !bank.maker.get(&path).await["tokens"].as_array().unwrap().iter().any(moves)).await;
        let instance = bank.maker.get(&path).await;
        let ours = Some(trace(&bank.core.received(), &instance).join(" "))
            .filter(|trace| !trace.is_empty())
            .unwrap_or("-".into());
        let deadlocks = row[0].ends_with("Diverging_ParallelConverging.bpmn") && !ours.contains("task3");
        match () {
            () if instance["state"] != "completed" && !deadlocks && !ours.contains("ERROR") => {
                format!("WRONG {}: {instance}", row[0])
            }
            () if ours == row[2] || (row[2], &*ours) == ("ERROR", "ERROR_runtime") => format!("{kind} passed"),
            () if OUR_CHOICES.contains(&(row[0], &ours)) => format!("{kind} chosen otherwise"),
            () => format!("WRONG {} {}: {ours}, and not {}", row[0], row[1], row[2]),
        }
    };
    let mut tally = BTreeMap::new();
    for verdict in stream::iter(rows.enumerate()).map(run).buffer_unordered(6).collect::<Vec<_>>().await {
        *tally.entry(verdict).or_insert(0) += 1;
    }
    assert!(tally.keys().all(|verdict| !verdict.starts_with("WRONG")) && tally["core passed"] > 80, "{tally:#?}");
    println!("{tally:#?}");
}

/// Completes tasks and rings timers, oldest first, to show that no accepted model can make the engine panic.
fn drive(process: &Process) {
    let Some(start) = process.start_event(&Entrance::Plain) else { return };
    let setting =
        Setting { process, instance_id: "i", business_key: None, zone: chrono_tz::UTC, now: chrono::Utc::now() };
    let variables = r#"{"input": 1, "nrOfLoops": 3, "assigneeList": ["a", "b"]}"#;
    let (mut state, _) = State::start(setting, start, serde_json::from_str(variables).unwrap(), None).unwrap();
    for _ in 0..50 {
        let next = state.tokens.iter().find_map(|(&token, waiting)| match &waiting.phase {
            Phase::Assigned(_) => Some(Stimulus::Completed { token, user: "a".into(), variables: Default::default() }),
            Phase::Timer(_) => Some(Stimulus::Rang(token)),
            Phase::Message(name) => Some(Stimulus::Message { name: name.clone(), variables: Default::default() }),
            _ => None,
        });
        let _ = state.advance(setting, next.unwrap_or(Stimulus::Retry));
    }
    assert!(state.tokens.is_empty() || state.advance(setting, Stimulus::Cancel { reason: None }).is_ok());
}

#[test]
#[ignore = "needs the samples"]
fn every_model_is_accepted_or_refused_with_a_place_and_every_tools_export_gives_one_graph() {
    let (mut accepted, mut graphs) = (0, BTreeSet::new());
    for path in models(&folder()) {
        let bytes = fs::read(&path).unwrap();
        let xml = habilitalo::statements::text(&bytes);
        let is_reference = path.file_name().unwrap().to_str().unwrap().starts_with("A.2.0");
        let executable = xml.replace("isExecutable=\"false\"", "isExecutable=\"true\"");
        match Process::read(if is_reference { executable.as_bytes() } else { &bytes }) {
            Ok(process) => {
                accepted += 1;
                drive(&process);
                let mut degrees: Vec<_> =
                    process.nodes.iter().map(|node| (node.incoming.len(), node.outgoing.len())).collect();
                degrees.sort();
                graphs.extend(is_reference.then_some(degrees));
            }
            Err(findings) => {
                let is_placed =
                    |one: &habilitalo::bpmn::Finding| (1..=xml.lines().count()).contains(&(one.line as usize));
                assert!(findings.0.iter().all(is_placed), "{}: {findings}", path.display());
            }
        }
    }
    println!("{accepted} accepted");
    assert!(accepted > 200);
    assert_eq!(graphs.len(), 1, "{graphs:?}");
}
