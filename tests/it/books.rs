//! Entries that people write, reports, undoing, and closed periods.

use serde_json::{Value, json};

use crate::support::{ONE_FEED, Site, assert_has, pick, text};

const MARCH: &str = "Fecha;Glosa;Monto;Saldo\n14/03/2026;SUELDO;500;1.500\n20/03/2026;CAFÉ ÑUÑOA;-30;1.470\n";

fn rows(items: &[Value], keys: &str) -> Value {
    items.iter().map(|item| pick(item, keys)).collect()
}

#[tokio::test]
async fn an_entry_of_many_lines_and_currencies_is_drafted_posted_and_voided_and_must_balance() {
    let site = Site::new(ONE_FEED).await;
    let server = site.serve("--no-workers").await;
    let member = server.client(&site.key("member", "").await);
    let line = |account, side, amount, currency| json!({ "account": account, "entryType": side, "amount": amount, "currency": currency });
    let mut entry = json!({ "transactionDate": "2026-03-14", "description": "Dólares", "status": "draft", "lines": [
        line("assets:usd", "debit", "10.00", "USD"), line("equity:exchange", "credit", "9.99", "USD"),
        line("equity:exchange", "debit", "9500", "CLP"), line("assets:bank:bank", "credit", "9500", "CLP"),
    ] });
    assert_has(
        &member.post("ledger/entries", entry.clone()).await.problem(422, "UNBALANCED"),
        "in USD, debits exceed credits by 0.01",
    );
    (entry["lines"][1]["amount"], entry["lines"][0]["owner"]) = (10.into(), "treasury".into());
    let path = format!("ledger/entries/{}", text(&member.post("ledger/entries", entry).await.is(201)["id"]));
    assert_eq!(
        (member.items("ledger/balances").await.len(), member.items("ledger/entries?status=draft").await.len()),
        (0, 1)
    );

    let posted = member.post(&format!("{path}/post"), json!({})).await.is(200);
    assert_eq!(
        (pick(&posted, "entryNumber status"), &posted["lines"][0]["owner"]),
        (json!([1, "posted"]), &json!("treasury"))
    );
    member.post(&format!("{path}/post"), json!({})).await.problem(409, "NOT_A_DRAFT");
    assert_eq!(
        rows(&member.items("ledger/trial-balance").await, "currency totalDebit totalCredit"),
        json!([["CLP", "9500", "9500"], ["USD", "10.00", "10.00"]])
    );

    let voided = member.post(&format!("{path}/void"), json!({ "reason": "typo" })).await.is(200);
    assert_eq!(
        (&voided["status"], pick(&voided["void"], "reason voidedBy")),
        (&json!("voided"), json!(["typo", "member-user"]))
    );
    member.post(&format!("{path}/void"), json!({ "reason": "again" })).await.problem(409, "ALREADY_VOIDED");
    assert_eq!(member.items("ledger/balances").await.len(), 0);
    assert_eq!(
        rows(&member.items("ledger/balances?includeVoided=true&account=assets").await, "balance"),
        json!([["-9500"], ["10.00"]])
    );
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn shortcuts_reports_and_search_agree_with_one_another() {
    let site = Site::new(ONE_FEED).await;
    site.import(MARCH, "").await;
    site.ok("ledger expense 70 Taxi --account assets:bank:bank --category expenses:transport --date 2026-04-02").await;
    site.ok("ledger income 5 Interés --account assets:bank:bank --date 2026-03-14").await;
    site.ok("ledger transfer 100 Giro --from assets:bank:bank --to assets:cash --date 2026-04-02").await;
    assert_has(&site.refused("ledger expense 1 X --account assets:cash").await, "give its currency");
    for (day, balance) in
        [("2026-03-13", "1000"), ("2026-03-19", "1505"), ("2026-04-01", "1475"), ("2026-05-01", "1305")]
    {
        assert_eq!(
            site.list(&format!("ledger balances --as-of {day} --account assets:bank")).await[0]["balance"],
            balance
        );
    }
    let by_month = json!([
        ["2026-03", "income:uncategorized", "505"],
        ["2026-03", "expenses:uncategorized", "30"],
        ["2026-04", "expenses:transport", "70"]
    ]);
    assert_eq!(rows(&site.list("ledger categories").await, "month category amount"), by_month);
    for (search, numbers) in [
        ("--text cafe", json!([[3]])),
        ("--amount 70", json!([[4]])),
        ("--account expenses --to 2026-03-31", json!([[3]])),
        ("--text %", json!([])),
    ] {
        assert_eq!(rows(&site.list(&format!("ledger entries {search}")).await, "entryNumber"), numbers, "{search}");
    }
    site.ok("ledger void 4 --reason personal").await;
    let (server, mut lines) = (site.serve("--no-workers").await, Vec::new());
    let viewer = server.client(&site.key("viewer", "").await);
    viewer
        .follow("ledger/accounts/assets:bank:bank/statement?from=2026-03-14&limit=1", String::new(), &mut lines)
        .await;
    assert_eq!(
        rows(&lines, "amount balance"),
        json!([["500", "1500"], ["5", "1505"], ["-30", "1475"], ["-100", "1375"]])
    );
}

#[tokio::test]
async fn an_undone_import_can_go_in_again_and_leaves_what_another_vouches_for() {
    let site = Site::new(ONE_FEED).await;
    let wrong = site.import(MARCH, "").await;
    let other = site.import("Fecha;Detalle;Monto\n14/03/2026;SUELDO;500\n20/03/2026;KIOSCO;-30\n", "").await;
    assert_eq!(pick(&other, "duplicates inReview"), json!([1, 1]));
    let undo = format!("imports undo {}", text(&wrong["importId"]));
    assert_eq!(pick(&site.json(&undo).await, "voided kept"), json!([1, 1]));
    assert_has(&site.refused(&undo).await, "undone already");
    assert_eq!(rows(&site.list("movements --feed bank").await, "description"), json!([["SUELDO"], ["KIOSCO"]]));
    assert_eq!(site.balance("assets:bank:bank").await, "470");

    site.ok(&format!("imports undo {}", text(&other["importId"]))).await;
    assert_eq!(site.json("ledger balances").await, json!([]));
    assert_eq!(site.import(MARCH, "").await["posted"], 2);
    let mut told: Vec<String> = site
        .events("bank.movement")
        .await
        .iter()
        .map(|event| format!("{}{}", event["eventType"], event["data"]["movementId"]))
        .collect();
    told.sort();
    told.dedup();
    assert_eq!((told.len(), site.events("bank.movement").await.len()), (8, 8));
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_row_whose_entry_a_person_voided_stays_out() {
    let site = Site::new(ONE_FEED).await;
    site.import(MARCH, "").await;
    site.ok("ledger void 3 --reason mistaken").await;
    assert_eq!(pick(&site.import(MARCH, "").await, "staged duplicates"), json!([0, 2]));
    assert_eq!((site.movements("bank").await.len(), site.events("bank.movement.voided").await.len()), (1, 1));
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn nothing_changes_the_figures_of_a_closed_period_until_it_is_reopened() {
    let site = Site::new(ONE_FEED).await;
    let march = site.import(MARCH, "").await;
    site.ok("ledger close --through 2026-03-31").await;
    let figures = async || {
        (site.json("ledger balances --as-of 2026-03-31").await, site.ok("ledger categories --to 2026-03-31").await)
    };
    let closed = figures().await;

    site.import("Fecha;Glosa;Monto;Saldo\n15/02/2026;ANTES;-9;1.000\n", "").await;
    let late = site.list("ledger entries --text antes").await.remove(0);
    assert_eq!(pick(&late, "transactionDate originalDate"), json!(["2026-04-01", "2026-02-15"]));
    assert_eq!(site.json("ledger reconcile --account assets:bank:bank").await["reconciledThrough"], "2026-03-20");
    let standing = async |month: &str| {
        site.list(&format!("ledger reconcile --all-orgs --month {month}")).await[0]["reconciled"].clone()
    };
    assert_eq!([standing("2026-02").await, standing("2026-03").await], [true, false]);
    site.ok("rules add --description cafe --account expenses:coffee").await;
    site.ok("rules run").await;
    site.ok(&format!("imports undo {}", text(&march["importId"]))).await;
    assert_has(&site.refused("ledger income 1 X --account assets:bank:bank --date 2026-03-31").await, "closed through");
    assert_eq!(figures().await, closed);
    assert_eq!(
        (site.balance("assets:bank:bank").await, site.balance("expenses:uncategorized").await),
        ("1000".into(), "9".into())
    );
    let backdated = "insert into journal_entries (organization_id, number, id, date, post_date, source_type, description)
                     select 1, last_entry + 1, gen_random_uuid(), '2026-03-31', '2026-03-31', 'manual', 'x' from ledgers";
    assert_has(&site.execute(backdated).await.unwrap_err(), "closed period");

    assert_has(&site.refused("ledger close --through 2026-02-28").await, "reopen them");
    site.ok("ledger reopen --from 2026-03-01 --reason audit").await;
    site.ok("ledger income 1 X --account assets:bank:bank --date 2026-03-31").await;
    assert_eq!(
        rows(&site.list("ledger closings").await, "closedThrough reason"),
        json!([["2026-02-28", "audit"], ["2026-03-31", null]])
    );
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_late_row_is_recategorized_where_it_was_posted_and_a_voided_opening_comes_back() {
    let site = Site::new(ONE_FEED).await;
    site.ok("ledger close --through 2026-03-31").await;
    site.import(MARCH, "").await;
    site.ok("ledger reopen --reason audit").await;
    site.ok(&format!("categorize {} expenses:coffee", text(&site.list("movements --feed bank").await[1]["id"]))).await;
    assert_eq!(site.json("ledger categories --to 2026-03-31").await, json!([]));
    site.ok("ledger void 1 --reason mistaken").await;
    site.import(MARCH, "").await;
    assert_eq!(site.balance("assets:bank:bank").await, "1470");
}
