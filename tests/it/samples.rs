//! Statements that are not ours to ship. `HABILITALO_SAMPLES` names their folder.

use std::{fs, path::PathBuf};

use rust_decimal::Decimal;
use serde_json::Value;

use crate::support::{Site, statement::sorted, text};

fn folder() -> PathBuf {
    let samples = std::env::var_os("HABILITALO_SAMPLES").expect("HABILITALO_SAMPLES names the folder of samples");
    PathBuf::from(samples).join("statements").canonicalize().unwrap()
}

fn cases(file: &str) -> Vec<Value> {
    serde_json::from_slice(&fs::read(folder().join(file)).unwrap()).unwrap()
}

fn exact(movements: impl IntoIterator<Item = (String, String)>) -> Vec<(String, Decimal)> {
    sorted(movements.into_iter().map(|(date, amount)| (date, amount.parse().unwrap())).collect())
}

#[tokio::test]
#[ignore = "needs HABILITALO_SAMPLES"]
async fn each_case_gives_its_ledger_or_its_refusal() {
    let site = Site::new("").await;
    let mut cases = cases("expected.json");
    cases.retain(|case| {
        let file = text(&case["files"][0]);
        file.starts_with("forms/") || file.ends_with("banco_chile_cartola_sample.xls")
    });
    assert!(cases.len() > 20);
    for (number, case) in cases.iter().enumerate() {
        let feed = format!("case{number}");
        site.ok(&format!("feeds add {feed} --currency {} --kind {}", text(&case["currency"]), text(&case["kind"])))
            .await;
        let mut import = site.command(&format!("import --feed {feed}"));
        import.args(case["files"].as_array().unwrap().iter().map(|file| folder().join(text(file))));
        let ran = crate::support::Process::spawn(import).end().await;
        assert_eq!(ran.status, Some(case["refused"].is_string().into()), "{}: {ran:#?}", case["files"]);
        let expected = case["movements"].as_array().into_iter().flatten().map(|row| (text(&row[0]), text(&row[1])));
        assert_eq!(exact(site.movements(&feed).await), exact(expected), "{}", case["files"]);
    }
    site.ok("ledger verify").await;
}

/// The PKDD'99 financial data set, by Petr Berka and Marta Sochorová.
#[tokio::test]
#[ignore = "needs HABILITALO_SAMPLES"]
async fn real_histories_end_on_their_closing_balances() {
    let site = Site::new("").await;
    let accounts = cases("berka/truth.json");
    assert_eq!(accounts.len(), 20);
    for account in accounts {
        let file = text(&account["file"]);
        site.ok(&format!("feeds add {file} --currency CZK")).await;
        site.write(&file, fs::read(folder().join("berka").join(&file)).unwrap());
        let import = site.list(&format!("import {file} --feed {file}")).await.remove(0);
        assert_eq!((&import["posted"], &import["proven"]), (&account["movements"], &Value::Bool(true)), "{file}");
        assert_eq!(site.balance(&format!("assets:bank:{file}")).await, account["closing_balance"], "{file}");
    }
    site.ok("ledger verify").await;
}
