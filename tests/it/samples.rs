//! Files that are not ours to ship. `HABILITALO_SAMPLES` names their folder.

mod bpmn;

use std::{fs, path::PathBuf};

use rust_decimal::Decimal;
use serde_json::{Value, json};

use crate::support::{Site, pick, statement::sorted, text};

fn samples() -> PathBuf {
    std::env::var_os("HABILITALO_SAMPLES").expect("HABILITALO_SAMPLES names the folder of samples").into()
}

fn folder() -> PathBuf {
    samples().join("statements").canonicalize().unwrap()
}

fn cases(file: &str) -> Vec<Value> {
    serde_json::from_slice(&fs::read(folder().join(file)).unwrap()).unwrap()
}

fn exact(movements: impl IntoIterator<Item = (String, String)>) -> Vec<(String, Decimal)> {
    sorted(movements.into_iter().map(|(date, amount)| (date, amount.parse().unwrap())).collect())
}

/// For the files that say too little to be read without one.
fn mapping(file: &str) -> Value {
    match file.rsplit('/').next().unwrap() {
        "bancochile-fixed-width.txt" => json!({ "profile": "banco-de-chile-fixed-width" }),
        "20180226_12345678.csv" => json!({ "date_order": "day_first" }),
        "statement_1.csv" => {
            json!({ "columns": { "date": 1, "description": 2, "amount": 7 }, "sign": "money_out_positive" })
        }
        _ => json!({ "columns": { "date": 1, "debit": 3, "credit": 4, "description": 5 } }),
    }
}

#[tokio::test]
#[ignore = "needs HABILITALO_SAMPLES"]
async fn each_case_gives_its_ledger_or_its_refusal_in_either_order() {
    let mut cases = cases("expected.json");
    assert!(cases.len() >= 100);
    for mut case in cases.clone().into_iter().filter(|case| case["files"][1].is_string()) {
        case["files"].as_array_mut().unwrap().reverse();
        cases.push(case);
    }
    let declared = |(number, case): (usize, &Value)| {
        let config = if case["needs_mapping"] == true { mapping(&text(&case["files"][0])) } else { json!({}) };
        (format!("case{number}"), json!({ "currency": case["currency"], "kind": case["kind"], "config": config }))
    };
    let feeds: Value = cases.iter().enumerate().map(declared).collect();
    let site = Site::new(&json!({ "organizations": { "acme": { "feeds": feeds } } }).to_string()).await;
    for (number, case) in cases.iter().enumerate() {
        let (feed, files) = (format!("case{number}"), &case["files"]);
        let import = async |options: &str| {
            let mut import = site.command(&format!("import --feed {feed} {options}"));
            import.args(files.as_array().unwrap().iter().map(|file| folder().join(text(file))));
            crate::support::Process::spawn(import).end().await
        };
        let ran = import("").await;
        let is_refused = ["refused", "balances_disagree", "accounts"].iter().any(|key| !case[key].is_null());
        assert_eq!(ran.status, Some(is_refused.into()), "{files}: {ran:#?}");
        if case["balances_disagree"] == true {
            assert_eq!(import("--ignore-balances").await.status, Some(0), "{files}");
        }
        let expected = case["movements"].as_array().into_iter().flatten().map(|row| (text(&row[0]), text(&row[1])));
        assert_eq!(exact(site.movements(&feed).await), exact(expected), "{files}");
    }
    for view in site.list("feeds list").await {
        let case = &cases[text(&view["name"])["case".len()..].parse::<usize>().unwrap()];
        assert_eq!(
            pick(&view, "pending inReview"),
            json!([case["pending"].as_i64().unwrap_or(0), 0]),
            "{}",
            case["files"]
        );
    }
    site.ok("ledger verify").await;
}

#[tokio::test]
#[ignore = "needs HABILITALO_SAMPLES"]
async fn each_file_that_is_easy_to_misread_gives_its_ledger_or_a_refusal_where_that_is_right() {
    let (site, folder) = (Site::new("").await, "../faults/statements");
    for (number, case) in cases(&format!("{folder}/expected.json")).iter().enumerate() {
        site.ok(&format!(
            "feeds add case{number} --currency {} --kind {}",
            text(&case["currency"]),
            text(&case["kind"])
        ))
        .await;
        let mut import = site.command(&format!("import --feed case{number}"));
        import.args(case["files"].as_array().unwrap().iter().map(|file| self::folder().join(folder).join(text(file))));
        let is_refused = crate::support::Process::spawn(import).end().await.status != Some(0);
        let expected = case["movements"].as_array().into_iter().flatten().map(|row| (text(&row[0]), text(&row[1])));
        if !(is_refused && case["may_refuse"] == true) {
            assert_eq!(is_refused, case["refused"].is_string(), "{case}");
            assert_eq!(exact(site.movements(&format!("case{number}")).await), exact(expected), "{case}");
        }
    }
}

/// The PKDD'99 financial data set, by Petr Berka and Marta Sochorová.
#[tokio::test]
#[ignore = "needs HABILITALO_SAMPLES"]
async fn real_histories_end_on_their_closing_balances() {
    let site = Site::new("").await;
    let accounts = cases("berka/truth.json");
    assert_eq!(accounts.len(), 20);
    for account in &accounts {
        let file = text(&account["file"]);
        site.ok(&format!("feeds add {file} --currency CZK")).await;
        site.write(&file, fs::read(folder().join("berka").join(&file)).unwrap());
        let import = site.list(&format!("import {file} --feed {file}")).await.remove(0);
        assert_eq!((&import["posted"], &import["proven"]), (&account["movements"], &Value::Bool(true)), "{file}");
        assert_eq!(site.balance(&format!("assets:bank:{file}")).await, account["closing_balance"], "{file}");
    }
    let (patterns, feeds, mut orders) = (site.list("patterns list").await, site.list("feeds list").await, Vec::new());
    for (account, feed) in accounts.iter().zip(feeds) {
        for order in account["standing_orders"].as_array().unwrap().iter().filter(|order| order["dates"][2].is_string())
        {
            let amount = -text(&order["amount"]).parse::<f64>().unwrap();
            let is_it = |one: &Value| {
                pick(one, "accountId frequency") == json!([feed["accountId"], "monthly"])
                    && one["expectedAmount"].as_f64() == Some(amount)
            };
            orders.push(patterns.iter().any(is_it));
        }
    }
    let (found, anomalies) = (orders.iter().filter(|found| **found).count(), site.list("anomalies list").await);
    let serious = anomalies.iter().filter(|one| one["severity"] == "high" || one["severity"] == "critical").count();
    let movements: i64 = site.sql("select count(*) from movements").await;
    println!(
        "{found} of {} standing orders; {} alerts, {serious} high or critical, in {movements} movements",
        orders.len(),
        anomalies.len()
    );
    assert!(found * 100 >= orders.len() * 95 && found > 0);
    crate::export::assert_peers_agree(&site, "1990-01-01", "2026-12-31").await;
    site.ok("ledger verify").await;
}
