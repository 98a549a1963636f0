//! What Fintoc's accounts are, and what its dates, ids and balances mean.

use serde_json::json;

use super::synced;
use crate::support::{
    Site, assert_has,
    fintoc::{Fintoc, day, movement},
    pick, text,
};

const CHECKING: &str = "assets:bank:bank:100";

async fn link() -> (Fintoc, Site) {
    let rows = vec![
        movement(1, 200, 5000, "VENTA"),
        movement(2, 9, -800, "BUS"),
        movement(3, 9, -800, "BUS"),
        movement(4, 0, -100, "PAN"),
    ];
    let fintoc = Fintoc::start(vec![("CLP", rows)]).await;
    let site = Site::new(&fintoc.project()).await;
    (fintoc, site)
}

async fn attention(site: &Site) -> String {
    site.json("feeds show bank").await["attentionCode"].as_str().unwrap_or_default().into()
}

#[tokio::test]
async fn cards_and_credit_lines_are_debts_and_unused_credit_is_no_balance() {
    let used = |id| vec![movement(id, 3, -30_000, "GIRO")];
    let fintoc = Fintoc::start(vec![("CLP", used(1)), ("CLP", Vec::new()), ("CLP", used(2))]).await;
    let credit = |kind, available| json!({ "type": kind, "number": "77", "balance": { "available": available, "current": available, "limit": 500_000 } });
    fintoc.bank().account_members =
        vec![credit("line_of_credit", 470_000), credit("credit_card", 500_000), json!({ "number": "77" })];
    let site =
        Site::new(&fintoc.project().replace(r#""config":{"#, r#""config":{"accounts":{"77":"assets:bank:main"},"#))
            .await;
    for _ in 0..2 {
        synced(&site, &fintoc).await;
    }
    let accounts = site.json("feeds show bank").await["accounts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| pick(it, "account balance"))
        .collect::<Vec<_>>();
    let expected = [
        ["assets:bank:main", "-30000"],
        ["liabilities:card:bank:77", "0"],
        ["liabilities:credit-line:bank:77", "-30000"],
    ];
    assert_eq!(json!(accounts), json!(expected));
    assert_eq!(site.balance("liabilities:credit-line:bank:77").await, "30000");
}

#[tokio::test]
async fn a_transaction_is_dated_in_the_organizations_zone_unless_it_is_a_bare_day() {
    let (fintoc, site) = link().await;
    for (id, time) in [("1", "T01:30:00.000Z"), ("2", "T00:00:00.000Z"), ("3", "T15:00:00Z")] {
        let posted = text(&fintoc.bank().row(id)["post_date"]);
        fintoc.bank().row(id)["transaction_date"] = format!("{}{time}", &posted[..10]).into();
    }
    site.ok("feeds sync bank").await;
    let days: Vec<String> = site.movements("bank").await.into_iter().map(|(day, _)| day).collect();
    assert!(fintoc.server.received().iter().all(|request| request.header("fintoc-version") == "2026-02-01"));
    assert_eq!(days, [201, 9, 9, 0].map(|ago| day(ago).to_string()));
}

#[tokio::test]
async fn an_interrupted_refresh_and_an_inactive_link_need_attention() {
    let (fintoc, site) = link().await;
    fintoc.bank().link = json!({ "refresh_status": "interrupted" });
    for _ in 0..2 {
        synced(&site, &fintoc).await;
    }
    assert_eq!(attention(&site).await, "REFRESH_INTERRUPTED");
    fintoc.bank().link = json!({ "active": false });
    assert_has(&site.refused("feeds sync bank").await, "inactive");
    assert_eq!((attention(&site).await, site.events("feed.needs_attention").await.len()), ("LINK_INACTIVE".into(), 2));
    fintoc.bank().link = json!({});
    synced(&site, &fintoc).await;
    assert_eq!(attention(&site).await, "");
}

#[tokio::test]
async fn ids_that_change_their_form_name_the_same_movements() {
    let (fintoc, site) = link().await;
    synced(&site, &fintoc).await;
    // With a stem in common, and with none.
    for (nth, prefix) in ["mov_", "x9"].into_iter().enumerate() {
        fintoc.bank().movement_prefix = prefix;
        fintoc.bank().row("4")["description"] = format!("PAN {prefix}").into();
        fintoc.bank().accounts[0].1.push(movement(5 + nth, 9, -800, "BUS"));
        for command in ["feeds sync bank", "feeds sync bank --since 2000-01-01", "feeds sync bank"] {
            site.ok(command).await;
            assert_eq!(site.movements("bank").await.len(), 5 + nth, "{prefix}: {command}");
        }
    }
    assert_eq!((site.events("bank.movement.voided").await.len(), site.list("review list").await.len()), (0, 0));
    fintoc.bank().row("2")["status"] = "reversed".into();
    synced(&site, &fintoc).await;
}

#[tokio::test]
async fn the_first_sound_balance_opens_the_account_and_later_ones_check_it() {
    let (fintoc, site) = link().await;
    fintoc.bank().opening = 70_000;
    let reconciled = async || {
        pick(
            &site.run(&format!("ledger reconcile --account {CHECKING} --json")).await.stdout.parse().unwrap(),
            "reconciledThrough partsOn",
        )
    };
    // Nobody knows whether the bank's balance counts a pending cheque, or a refresh that is under way.
    fintoc.bank().row("4")["pending"] = true.into();
    synced(&site, &fintoc).await;
    assert_eq!(site.balance(CHECKING).await, "3400");
    fintoc.bank().row("4")["pending"] = false.into();
    fintoc.bank().link = json!({ "refresh_status": "refreshing" });
    synced(&site, &fintoc).await;
    assert_eq!(site.balance(CHECKING).await, "3300");

    fintoc.bank().link = json!({});
    fintoc.bank().row("2")["status"] = "reversed".into();
    synced(&site, &fintoc).await;
    assert_eq!(
        (site.balance(CHECKING).await, site.balance("equity:opening-balances").await),
        ("74100".into(), "70000".into())
    );
    let agreed = reconciled().await;
    assert!(agreed[0].is_string() && agreed[1].is_null(), "{agreed}");

    // An older file with no balances moves the opening back, and not the balance.
    site.ok(&format!("feeds add files --currency CLP --account {CHECKING}")).await;
    site.write("old.csv", format!("Fecha;Glosa;Monto\n{};ARRIENDO;-9000\n", day(800)));
    site.ok("import old.csv --feed files").await;
    assert_eq!(site.balance(CHECKING).await, "74100");

    fintoc.bank().opening = 71_000;
    site.ok("feeds sync bank").await;
    assert_eq!(site.balance(CHECKING).await, "74100");
    assert!(reconciled().await[1].is_string());
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn rows_that_fail_mark_the_link_until_a_sync_reads_them_and_fail_it_if_all_do() {
    let (fintoc, site) = link().await;
    let set = |ids: &[&str], status: &str| ids.iter().for_each(|id| fintoc.bank().row(id)["status"] = status.into());
    set(&["1", "2", "3", "4"], "novel");
    assert_has(&site.refused("feeds sync bank").await, "all 4 of Fintoc's movements failed");
    set(&["2", "3", "4"], "confirmed");
    synced(&site, &fintoc).await;
    assert_eq!(attention(&site).await, "ROWS_FAILED");
    set(&["1"], "confirmed");
    synced(&site, &fintoc).await;
    assert_eq!(attention(&site).await, "");
}

#[tokio::test]
async fn a_movement_that_comes_late_and_is_dated_before_all_others_leaves_the_opening_balance() {
    let fintoc = Fintoc::start(vec![("CLP", vec![movement(1, 3, 5000, "VENTA")])]).await;
    fintoc.bank().opening = 70_000;
    let site = Site::new(&fintoc.project()).await;
    synced(&site, &fintoc).await;
    fintoc.bank().accounts[0].1.push(movement(2, 9, -800, "BUS"));
    synced(&site, &fintoc).await;
    assert_eq!(site.balance(CHECKING).await, "74200");
}

#[tokio::test]
async fn a_reversal_that_is_read_before_its_movement_is_imported_is_not_taken_for_an_opening_balance() {
    let (fintoc, site) = link().await;
    let _worker = site.spawn("worker");
    let read = async || {
        site.ok(r#"jobs enqueue feed.sync --args {"feed":"bank"}"#).await;
        site.until(
            "not exists (select from apalis.jobs where job_type in ('feed.sync', 'fintoc.link', 'fintoc.chunk'))",
        )
        .await;
    };
    site.ok("jobs pause feed.ingest").await;
    read().await;
    fintoc.bank().row("2")["status"] = "reversed".into();
    read().await;
    site.ok("jobs resume feed.ingest").await;
    site.until("not exists (select from apalis.jobs)").await;
    assert_eq!(site.balance(CHECKING).await, "4100");
    synced(&site, &fintoc).await;
    assert_eq!(site.balance(CHECKING).await, "4100");
}
