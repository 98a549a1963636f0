//! What a person enters on a feed's account, beside the bank's statement of it.

use serde_json::{Value, json};

use crate::support::{ONE_FEED, Site, assert_has, pick, text};

const BANK: &str = "assets:bank:bank";
const OCTOBER: &str = "Fecha;Glosa;Monto;Saldo\n02/10/2026;COMISION;-5000;4995000\n\
                       05/10/2026;CHEQUE 118 MADERAS DEL SUR;-1190000;3805000\n20/10/2026;ABONO;95000;3900000\n";

async fn enter(site: &Site, date: &str, description: &str, lines: &[(&str, i64)]) -> Value {
    let line = |&(account, amount): &(&str, i64)| {
        let side = if amount > 0 { "debit" } else { "credit" };
        json!({ "account": account, "entryType": side, "amount": amount.abs().to_string(), "currency": "CLP" })
    };
    let lines = Value::from_iter(lines.iter().map(line));
    site.write(
        "entry.json",
        json!({ "transactionDate": date, "description": description, "lines": lines }).to_string(),
    );
    site.json("ledger add entry.json").await
}

async fn pay(site: &Site, date: &str, description: &str) -> Value {
    let lines = [("expenses:timber", 1_000_000), ("assets:vat", 190_000), (BANK, -1_190_000)];
    enter(site, date, description, &lines).await
}

async fn balances(site: &Site) -> [String; 3] {
    [site.balance(BANK).await, site.balance("equity:opening-balances").await, site.total("expenses").await]
}

async fn assert_counts_once(site: &Site) {
    assert_eq!(balances(site).await, ["3900000", "5000000", "1005000"]);
    assert_eq!(
        pick(&site.json("ledger reconcile --feed bank").await, "reconciledThrough gaps"),
        json!(["2026-10-20", []])
    );
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_payment_with_its_vat_counts_once_in_either_order() {
    for is_entered_first in [true, false] {
        let site = Site::new(ONE_FEED).await;
        if !is_entered_first {
            site.import(OCTOBER, "").await;
        }
        pay(&site, "2026-10-03", "Maderas del Sur").await;
        site.import(OCTOBER, "").await;
        assert_eq!(site.list("review list").await, [] as [Value; 0]);
        assert_counts_once(&site).await;
        assert_eq!(site.balance("assets:vat").await, "190000");
    }
}

#[tokio::test]
async fn an_entry_in_other_words_is_asked_about_and_never_changes_the_opening() {
    for answer in ["same", "different"] {
        let site = Site::new(ONE_FEED).await;
        pay(&site, "2026-09-29", "Factura 77").await;
        site.write("october.csv", OCTOBER);
        assert_has(&site.run("import october.csv --feed bank").await.stderr, "1 row may be what a person has entered");
        assert_has(&site.ok("review list").await, "`same` counts the two once, and `different` counts both.");
        let review = &site.list("review list").await[0];
        assert_eq!(review["kind"], "own_entry");
        site.ok(&format!("review {answer} {}", text(&review["id"]))).await;
        if answer == "same" {
            assert_counts_once(&site).await;
        } else {
            assert_eq!(balances(&site).await, ["2710000", "5000000", "2195000"]);
            assert_eq!(site.json("ledger reconcile --feed bank").await["gaps"][0]["cause"], "surplus");
        }
    }
}

#[tokio::test]
async fn voiding_the_entry_or_undoing_the_statement_leaves_the_other_whole() {
    let site = Site::new(ONE_FEED).await;
    let entry = pay(&site, "2026-10-03", "Maderas del Sur").await;
    let import = site.import(OCTOBER, "").await;
    site.ok(&format!("imports undo {}", text(&import["importId"]))).await;
    assert_eq!([site.balance(BANK).await, site.total("expenses").await], ["-1190000", "1000000"]);
    site.import(OCTOBER, "").await;
    assert_counts_once(&site).await;
    site.ok(&format!("ledger void {} --reason mistake", text(&entry["id"]))).await;
    assert_eq!(balances(&site).await, ["3900000", "5000000", "1195000"]);
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_cheque_sent_to_a_manual_feed_is_not_absorbed_by_the_opening() {
    for answer in ["same", "different"] {
        let site = Site::new(ONE_FEED).await;
        site.ok(&format!("feeds add hand --connector manual-v1 --currency CLP --account {BANK}")).await;
        site.write(
            "hand.json",
            r#"[{ "transactionDate": "2026-09-29", "amount": "-1190000", "description": "Factura 77" }]"#,
        );
        site.ok("import hand.json --feed hand").await;
        site.import(OCTOBER, "").await;
        site.ok(&format!("review {answer} {}", text(&site.list("review list").await[0]["id"]))).await;
        assert_eq!(site.balance("equity:opening-balances").await, "5000000");
        let reconciled = site.json("ledger reconcile --feed bank").await;
        if answer == "same" {
            assert_eq!((site.balance(BANK).await, &reconciled["gaps"]), ("3900000".into(), &json!([])));
        } else {
            assert_eq!(pick(&reconciled["gaps"][0], "cause missing"), json!(["surplus", "1190000"]));
        }
    }
}

#[tokio::test]
async fn a_persons_opening_entry_stands_in_for_ours_and_a_wrong_one_is_told() {
    for (is_entered_first, amount) in [(true, 5_000_000), (false, 5_000_000), (true, 4_000_000)] {
        let site = Site::new(ONE_FEED).await;
        if !is_entered_first {
            site.import(OCTOBER, "").await;
        }
        enter(&site, "2026-09-30", "Apertura", &[(BANK, amount), ("equity:capital", -amount)]).await;
        site.import(OCTOBER, "").await;
        assert_eq!(site.balance(BANK).await, (amount - 1_100_000).to_string());
        let said = site.ok("ledger reconcile --feed bank").await;
        assert_has(
            &said,
            if amount == 5_000_000 {
                "agrees with the bank through 2026-10-20"
            } else {
                "by 1000000 CLP: the first statement opens with another balance"
            },
        );
    }
}

#[tokio::test]
async fn a_contribution_that_the_statement_shows_is_no_opening_entry() {
    let site = Site::new(ONE_FEED).await;
    enter(&site, "2026-10-01", "Aporte", &[(BANK, 95_000), ("equity:capital", -95_000)]).await;
    site.import(OCTOBER, "").await;
    assert_eq!([site.balance(BANK).await, site.balance("equity:opening-balances").await], ["3900000", "5000000"]);
}
