//! A new user's first minutes.

use serde_json::json;

use crate::support::{Site, assert_has, pick};

#[tokio::test]
async fn the_starter_project_runs_and_a_second_run_adds_nothing() {
    let site = Site::bare();
    assert_has(&site.refused("run demo").await, "`habilitalo init` writes one");
    site.ok("init").await;
    assert_has(&site.refused("init").await, "exists already");
    site.ok("check").await;

    let first = site.run("run demo").await;
    assert_eq!(first.status, Some(0), "{first:#?}");
    assert_has(&first.stderr, "succeeded  sync (feed.sync)");
    assert_has(&first.stdout, "Posted 224 new movements.");
    assert_has(&first.stdout, "assets:bank:checking");
    assert_has(&first.stdout, "Recurring payments");
    assert_has(&first.stdout, "SPOTIFY CHILE");
    let balances = site.json("ledger balances").await;

    assert_has(&site.ok("run demo").await, "Nothing new: 4 files already imported");
    assert_eq!(site.json("ledger balances").await, balances);
    let checking = site.list("feeds list").await.remove(0);
    assert_eq!(pick(&checking, "name imports totalEntries duplicates"), json!(["checking", 2, 158, 7]));
    assert_eq!(site.postmaster(), None);
}

#[tokio::test]
async fn a_first_import_needs_only_a_feed() {
    let site = Site::unmigrated("").await;
    assert_has(&site.refused("movements --feed bank").await, "feeds add NAME --currency CLP");
    site.ok("feeds add bank --currency USD").await;
    // Until it is used, a mistaken currency can be put right.
    site.ok("feeds add bank --currency clp").await;
    site.import("Fecha;Glosa;Monto\n14/03/2026;PAN;-1.500\n", "").await;
    assert_eq!(site.balance("assets:bank:bank").await, "-1500");
    assert_has(&site.refused("feeds add bank --currency USD").await, "holds CLP, not USD");
    assert_has(&site.refused("feeds add bank --currency CLP --account assets:other").await, "has movements in");
    assert_has(&site.refused("movements --feed bnak").await, "did you mean `bank`?");
}

#[tokio::test]
async fn wrong_usage_exits_with_2_and_other_errors_are_json_too() {
    let site = Site::bare();
    assert_eq!(site.run("import").await.status, Some(2));
    let ran = site.run("--json check").await;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["error"]["code"], "NO_PROJECT");
}

#[tokio::test]
async fn the_shipped_connectors_pass_their_examples_and_a_wrong_example_fails() {
    let site = Site::bare();
    let verdicts = site.list("connector test").await;
    assert!(verdicts.len() >= 2 && verdicts.iter().all(|verdict| verdict["failure"].is_null()));
    site.write("connectors/csv-v1/examples/cartola.input.csv", "Fecha;Glosa;Monto\n15/01/2026;OTRA;-1\n");
    let ran = site.run("connector test csv-v1").await;
    assert_eq!(ran.status, Some(1));
    assert_has(&ran.stdout, "event 1 is");
}
