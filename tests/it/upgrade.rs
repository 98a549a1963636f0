//! A database of the first release is migrated, and its work goes on.

use habilitalo::secrets::hmac_sha256;
use serde_json::{Map, Value, json};

use crate::support::{
    SECRET_KEY, Site, assert_has,
    fintoc::movement,
    pick,
    released::{Released, fixture, released},
    text,
};

const HOOK_SECRET: &str = "the hook secret of format 1";

#[tokio::test]
async fn migrating_leaves_the_books_as_they_were() {
    let Released { site, .. } = &Released::unmigrated().await;
    for command in ["ledger balances", "import statements/checking-1.csv --feed checking", "worker"] {
        assert_has(&site.refused(command).await, "run `habilitalo migrate`");
    }
    site.ok("migrate").await;

    let server = site.serve("--no-workers").await;
    let client = server.client(fixture("api-key.txt").trim());
    for (path, before) in serde_json::from_str::<Map<String, Value>>(&fixture("answers.json")).unwrap() {
        // A later version may say more.
        let as_before = |item: &Value| -> Value {
            before[0].as_object().unwrap().keys().map(|key| (key.clone(), item[key].clone())).collect()
        };
        assert_eq!(client.items(&path).await.iter().map(as_before).collect::<Value>(), before, "{path}");
    }
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn the_private_database_upgrades_by_itself_under_several_commands() {
    let mut site = Site::with_own_empty_server().await;
    site.env.push(("HABILITALO_SECRET_KEY", SECRET_KEY.into()));
    let Released { site, .. } = &Released::loaded(site, &fixture("database.sql")).await;
    let lines: i64 = site.sql("select count(*) from public.journal_lines").await;
    tokio::join!(site.ok("ledger verify"), site.ok("feeds list"), site.ok("ledger balances"));
    assert_eq!(site.sql::<i64>("select count(*) from habilitalo.journal_lines").await, lines);
}

#[tokio::test]
async fn work_that_was_under_way_ends_with_the_stored_secrets() {
    let Released { site, receiver, .. } = &released().await;
    let server = site.serve("").await;
    let checker = server.client(fixture("api-key.txt").trim());
    checker.post(&format!("{}/complete", checker.task().await), json!({})).await.is(200);
    let instance = text(&checker.items("process-instances").await[0]["id"]);
    checker.when(&format!("process-instances/{instance}"), "completed").await;
    let run: String = site.sql("select id::text from runs where pipeline = 'nightly'").await;
    checker.when(&format!("runs/{run}"), "succeeded").await;
    site.until_idle().await;
    assert_eq!(site.json("jobs list --state failed").await, json!([]));
    assert_eq!(site.balance("assets:bank:checking").await, "1022900");
    assert_eq!(site.balance("assets:bank:savings").await, "702500");

    let (deliveries, calls): (Vec<_>, Vec<_>) = receiver.received().into_iter().partition(|sent| sent.uri == "/hook");
    // The one that waited, and the three rows of the imports that did.
    assert_eq!((deliveries.len(), calls.len()), (4, 1));
    for delivery in deliveries {
        let signature = hex::encode(hmac_sha256(HOOK_SECRET.as_bytes(), &[&delivery.body]));
        assert_eq!(delivery.header("x-habilitalo-signature"), signature);
    }
    assert_eq!(calls[0].header("authorization"), "Bearer the-cores-own-token");
    assert_eq!(calls[0].json(), json!({ "amount": 64000 }));
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn the_same_sources_add_nothing_and_the_open_review_can_be_answered() {
    let Released { site, fintoc, .. } = &released().await;
    let _worker = site.spawn("worker");
    site.until_idle().await;
    let before = (site.json("ledger balances").await, site.list("review list").await);
    for (feed, files) in [("checking", "1 2 3 waiting"), ("savings", "1 waiting"), ("mapped", "1")] {
        for file in files.split(' ').map(|file| format!("statements/{feed}-{file}.csv")) {
            assert_eq!(site.list(&format!("import {file} --feed {feed}")).await[0]["staged"], 0, "{file}");
        }
    }
    assert_eq!(
        pick(&site.list("import statements/cash.json --feed cash").await[0], "staged duplicates"),
        json!([0, 2])
    );
    site.ok("feeds sync link").await;
    assert_eq!((site.json("ledger balances").await, site.list("review list").await), before);

    site.ok(&format!("review different {}", text(&before.1[0]["id"]))).await;
    site.ok("import statements/checking-3.csv --feed checking").await;
    assert_eq!(site.json("review list").await, json!([]));
    assert_eq!(site.balance("assets:bank:checking").await, "1010300");

    fintoc.bank().accounts[0].1.push(movement("mov_4", 0, -3000, "Comision"));
    site.ok("feeds sync link").await;
    assert_eq!(site.balance("assets:bank:link:100").await, "480000");
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn the_closed_period_holds() {
    let Released { site, .. } = &released().await;
    let january = site.json("ledger balances --as-of 2026-01-31").await;
    assert_has(&site.refused("ledger expense 900 Late --account assets:cash --date 2026-01-30").await, "closed");
    site.write("late.json", r#"[{ "transactionDate": "2026-01-30", "amount": "-900", "description": "Late" }]"#);
    assert_eq!(site.list("import late.json --feed cash").await[0]["posted"], 1);
    assert_eq!(site.json("ledger balances --as-of 2026-01-31").await, january);
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn one_command_finds_what_that_release_lost_or_doubled_and_changes_nothing_unasked() {
    let Released { site, .. } = &released().await;
    let (balances, open) = (site.json("ledger balances").await, site.list("review list").await);
    let found = site.list("review rematch").await;
    assert_eq!(site.json("ledger balances").await, balances);
    assert!(found.iter().all(|account| account["unread"] == json!([])), "{found:?}");
    let reviews = site.list("review list").await.split_off(open.len());
    let mut feeds: Vec<String> = reviews.iter().map(|review| text(&review["feed"])).collect();
    feeds.dedup();
    assert_eq!(feeds, ["wrong-1b", "wrong-2b", "wrong-6", "wrong-1a"]);
    let finds_nothing = async || site.list("review rematch").await.iter().all(|account| account["inReview"] == 0);
    assert!(finds_nothing().await);

    for review in reviews {
        let answer = if text(&review["feed"]).starts_with("wrong-1") { "different" } else { "same" };
        site.ok(&format!("review {answer} {}", text(&review["id"]))).await;
    }
    for (feed, movements) in [("wrong-1a", 6), ("wrong-1b", 6), ("wrong-2b", 3), ("wrong-6", 3)] {
        assert_eq!(site.movements(feed).await.len(), movements, "{feed}");
        assert_eq!(site.json(&format!("ledger reconcile --feed {feed}")).await["gaps"], json!([]), "{feed}");
    }
    assert!(finds_nothing().await);
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_request_that_is_repeated_across_the_upgrade_is_done_once() {
    let ask = async |site: &Site| {
        let server = site.serve("--no-workers").await;
        let client = server.client(fixture("api-key.txt").trim()).with("idempotency-key", "once");
        client.post("jobs", json!({ "kind": "noop" })).await.is(202)
    };
    // The fixture has no such reply, so another copy makes one. Their format is the same.
    let Released { site: other, .. } = &released().await;
    let first = ask(other).await;
    let row: String = other.sql("select to_json(reply)::text from idempotent_replies reply").await;

    let Released { site, .. } = &Released::unmigrated().await;
    let table = "public.idempotent_replies";
    site.execute(&format!("insert into {table} select * from json_populate_record(null::{table}, '{row}')"))
        .await
        .unwrap();
    site.ok("migrate").await;
    assert_eq!(ask(site).await, first);
    assert_eq!(site.json("jobs list --kind noop --state waiting").await, json!([]));
}
