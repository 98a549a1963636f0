//! Imports, voids, undos and rule runs at once, against a simple model of what they should leave.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Site, text};

const FEEDS: [&str; 2] = ["bank", "savings"];
const ROWS: usize = 40;

/// Every fourth row is one side of a transfer, whose other side is that row of the other feed.
fn row(feed: usize, index: usize) -> (String, i64) {
    let size = 1000 + index as i64;
    match (index % 4, feed) {
        (0, _) => ("TRASPASO ENTRE CUENTAS".into(), [-size, size][feed]),
        (kind, _) => (format!("SHOP{kind} {index}"), -size - 500 * feed as i64),
    }
}

#[tokio::test]
async fn concurrent_changes_end_with_the_models_balances_and_no_gap() {
    for seed in 0..3 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let site =
            Site::new("organizations: { acme: { feeds: { bank: { currency: CLP }, savings: { currency: CLP } } } }")
                .await;
        let (server, _worker) = (site.serve("").await, site.spawn("worker"));
        let admin = &server.client(&site.key("admin", "").await);
        let (mut imports, mut expenses) =
            (Vec::<(String, usize, std::ops::Range<usize>)>::new(), Vec::<(String, i64)>::new());
        let mut ruled = 0;
        for _ in 0..6 {
            ruled = random.usize(1..4);
            let rules = json!([{ "match": { "description": format!("shop{ruled}") }, "account": "expenses:ruled" }]);
            let mut requests: Vec<(&str, String, String)> =
                vec![("PUT", "rules".into(), rules.to_string()), ("POST", "rules/run".into(), "{}".into())];
            for _ in 0..random.usize(..3).min(imports.len()) {
                requests.push((
                    "POST",
                    format!("imports/{}/undo", imports.swap_remove(random.usize(..imports.len())).0),
                    "{}".into(),
                ));
            }
            requests.extend(
                expenses
                    .pop_if(|_| random.bool())
                    .map(|(id, _)| ("POST", format!("ledger/entries/{id}/void"), r#"{"reason":"x"}"#.into())),
            );
            let spans: Vec<_> = (0..3)
                .map(|_| (random.usize(..2), random.usize(..ROWS - 15)))
                .map(|(feed, start)| (feed, start..start + 15))
                .collect();
            let uploads = spans.iter().map(|(feed, span)| {
                let line = |index| {
                    format!(
                        "{};{};{}\n",
                        chrono::NaiveDate::from_yo_opt(2026, 1 + index as u32).unwrap(),
                        row(*feed, index).0,
                        row(*feed, index).1
                    )
                };
                (
                    "POST",
                    format!("feeds/{}/imports", FEEDS[*feed]),
                    format!("Fecha;Glosa;Monto\n{}", span.clone().map(line).collect::<String>()),
                )
            });
            let spent = random.i64(1..99);
            let expense = json!({ "type": "expense", "transactionDate": "2026-02-01", "description": "x", "amount": spent, "account": "assets:bank:bank" });
            let requests =
                uploads.chain([("POST", "ledger/simple-entries".into(), expense.to_string())]).chain(requests);
            let answers: Vec<Value> = join_all(requests.map(async |(method, path, body)| {
                let answer = admin.send(method, &path, body).await;
                assert!(answer.status < 300, "seed {seed}, {path}: {answer:?}");
                answer.body
            }))
            .await;
            expenses.push((text(&answers[spans.len()]["id"]), spent));
            imports.extend(
                spans.into_iter().zip(answers).map(|((feed, span), answer)| (text(&answer["importId"]), feed, span)),
            );
            site.until_idle().await;
        }
        site.ok("rules run").await;

        let live: BTreeSet<(usize, usize)> =
            imports.iter().flat_map(|(_, feed, span)| span.clone().map(|index| (*feed, index))).collect();
        let mut model: BTreeMap<String, i64> = BTreeMap::new();
        let mut post = |feed: usize, category: &str, amount: i64| {
            *model.entry(format!("assets:bank:{}", FEEDS[feed])).or_default() += amount;
            *model.entry(category.into()).or_default() -= amount;
        };
        for &(feed, index) in &live {
            let category = match (index % 4, row(feed, index).1 > 0) {
                (0, _) if live.contains(&(1 - feed, index)) => "assets:transfers",
                (kind, _) if kind == ruled => "expenses:ruled",
                (_, true) => "income:uncategorized",
                (_, false) => "expenses:uncategorized",
            };
            post(feed, category, row(feed, index).1);
        }
        expenses.iter().for_each(|(_, spent)| post(0, "expenses:uncategorized", -spent));
        let net = |one: &Value| {
            text(&one["totalDebits"]).parse::<i64>().unwrap() - text(&one["totalCredits"]).parse::<i64>().unwrap()
        };
        let mut found: BTreeMap<String, i64> =
            site.list("ledger balances").await.iter().map(|one| (text(&one["accountName"]), net(one))).collect();
        [&mut model, &mut found].into_iter().for_each(|balances| balances.retain(|_, balance| *balance != 0));
        assert_eq!(found, model, "seed {seed}");
        assert!(site.sql::<bool>("select max(number) = count(*) from journal_entries").await);
        assert_eq!(
            site.sql::<i64>(
                "select count(*) from finished_jobs where error is not null or earlier_attempts is not null"
            )
            .await,
            0
        );
        site.ok("ledger verify").await;
    }
}
