//! Fintoc, as it behaves and misbehaves.

mod accounts;

use habilitalo::secrets::hmac_sha256;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    Site, assert_has,
    fintoc::{Fintoc, KEY, TOKEN, day, movement},
    http::{Answer, Client},
    pick,
    statement::sorted,
    text,
};

async fn synced(site: &Site, fintoc: &Fintoc) {
    site.ok("feeds sync bank").await;
    assert_eq!(sorted(site.movements("bank").await), fintoc.booked());
}

/// Each as `type id amount`, from the `skip`th on.
async fn announced(site: &Site, skip: usize) -> Vec<String> {
    let told = |event: &Value| {
        let kind = text(&event["eventType"]).replace("bank.movement.", "");
        format!("{kind} {} {}", text(&event["data"]["rawFintocId"]), event["data"]["amount"])
    };
    sorted(site.events("bank.movement").await[skip..].iter().map(told).collect())
}

async fn notify(client: &Client, path: &str, secret: &str, event: &Value) -> Answer {
    let time = chrono::Utc::now().timestamp();
    let signature = hex::encode(hmac_sha256(secret.as_bytes(), &[format!("{time}.{event}").as_bytes()]));
    client.with("fintoc-signature", &format!("t={time},v1={signature}")).post(path, event.clone()).await
}

#[tokio::test]
async fn two_years_of_three_accounts_arrive_whole_through_a_misbehaving_api_and_killed_workers() {
    for states_total in [true, false] {
        let random = &mut fastrand::Rng::with_seed(states_total.into());
        let mut history = |name: &str, busy_day: usize| -> Vec<Value> {
            let days =
                (0..900).map(|_| random.i64(-2..725)).chain(std::iter::repeat_n(100, busy_day)).collect::<Vec<_>>();
            days.into_iter()
                .enumerate()
                .map(|(at, day)| movement(format!("{name}{at}"), day, random.i64(1..9) * 101 - 600, "PEAJE"))
                .collect()
        };
        let fintoc =
            Fintoc::start(vec![("CLP", history("a", 450)), ("CLP", history("b", 0)), ("USD", history("c", 0))]).await;
        {
            let mut bank = fintoc.bank();
            (bank.shuffles, bank.states_total, bank.failures) = (true, states_total, 4);
        }
        let mut site = Site::new(&fintoc.project()).await;
        site.env.push(("HABILITALO_LEASE", "1s".into()));
        site.ok("jobs enqueue feed.sync").await;
        let mut logs = String::new();
        for chunks in [1, 6, 14] {
            let worker = site.spawn("worker");
            site.until(&format!("select count(done_at) >= {chunks} from fintoc_chunks")).await;
            logs += &worker.end_by(Signal::SIGKILL).await.stderr;
        }
        let worker = site.spawn("worker");
        site.until_idle().await;
        assert_eq!(sorted(site.movements("bank").await), fintoc.booked());
        let created = site.events("bank.movement").await;
        assert_eq!(created.len(), fintoc.booked().len());
        assert!(
            created
                .iter()
                .all(|event| event["backfill"] == true && event["data"]["institutionId"] == "cl_banco_estado")
        );
        let accounts = site.json("feeds show bank").await["accounts"].clone();
        assert_eq!(
            pick(&accounts[2], "account currency balance chunksDone chunks"),
            json!(["assets:bank:bank:102", "USD", site.balance("assets:bank:bank:102").await, 8, 8])
        );
        let seen = logs + &worker.log() + &site.everything_stored().await;
        assert!(!seen.contains(TOKEN) && !seen.contains(KEY));
        site.ok("ledger verify").await;
    }
}

#[tokio::test]
async fn a_movement_reversed_before_it_is_posted_is_announced_only_if_it_comes_back() {
    let fintoc =
        Fintoc::start(vec![("CLP", ["kept", "fleeting"].map(|id| movement(id, 3, -100, "PEAJE")).into())]).await;
    let site = Site::new(&fintoc.project()).await;
    site.ok("jobs pause ledger.post").await;
    let server = site.serve("").await;
    let client = server.client(&site.key("member", "").await);
    client.post("feeds/bank/sync", json!({})).await.is(202);
    site.until("select count(*) = 2 from movements").await;
    fintoc.bank().row("fleeting")["status"] = "reversed".into();
    client.post("feeds/bank/sync", json!({})).await.is(202);
    site.until("exists (select from movements where voided_at is not null)").await;
    site.ok("jobs resume ledger.post").await;
    site.until_idle().await;
    assert_eq!(announced(&site, 0).await, ["created kept 100"]);

    fintoc.bank().row("fleeting")["status"] = "confirmed".into();
    synced(&site, &fintoc).await;
    assert_eq!(announced(&site, 1).await, ["created fleeting 100"]);
}

#[tokio::test]
async fn a_movement_that_changes_is_corrected_and_never_announced_as_new_twice() {
    let names = ["reworded", "repriced", "reversed", "original", "copy", "removed", "moved", "cheque", "flickers"];
    let fintoc = Fintoc::start(vec![("CLP", names.map(|id| movement(id, 3, -100, "PEAJE")).into())]).await;
    fintoc.bank().row("cheque")["pending"] = true.into();
    let site = Site::new(&fintoc.project()).await;
    synced(&site, &fintoc).await;
    assert_eq!(site.json("feeds show bank").await["pending"], 1);
    synced(&site, &fintoc).await;
    assert_eq!((site.list("imports list").await.len(), announced(&site, 0).await.len()), (1, 8));

    let gone = {
        let mut bank = fintoc.bank();
        bank.row("reworded")["description"] = "PEAJE RUTA 68".into();
        bank.row("repriced")["amount"] = (-150).into();
        bank.row("reversed")["status"] = "reversed".into();
        bank.row("copy")["status"] = "duplicated".into();
        bank.row("moved")["post_date"] = format!("{}T00:00:00Z", day(200)).into();
        bank.row("cheque")["pending"] = false.into();
        let rows = &mut bank.accounts[0].1;
        [rows.remove(8), rows.remove(5)]
    };
    site.ok("feeds sync bank").await;
    let expected = [
        "created cheque 100",
        "updated moved 100",
        "updated repriced 150",
        "updated reworded 100",
        "voided copy 100",
        "voided reversed 100",
    ];
    assert_eq!(announced(&site, 8).await, expected);
    let found = site.list("ledger entries --text ruta").await;
    assert_eq!(Vec::from_iter(found.iter().map(|entry| &entry["description"])), ["PEAJE"]);

    fintoc.bank().accounts[0].1.push(gone[0].clone());
    synced(&site, &fintoc).await;
    assert_eq!(announced(&site, 14).await, ["voided removed 100"]);

    fintoc.bank().accounts[0].1.push(gone[1].clone());
    fintoc.bank().row("reversed")["status"] = "confirmed".into();
    synced(&site, &fintoc).await;
    assert_eq!(announced(&site, 15).await, ["updated removed 100", "updated reversed 100"]);
    assert_eq!(site.balance("assets:bank:bank:100").await, "-850");
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_dead_link_says_what_to_do_once_and_a_new_one_keeps_the_history() {
    let rows = vec![
        movement(1, 400, 900, "VIEJO"),
        movement(2, 5, -7, "PAN"),
        movement(3, 5, -7, "PAN"),
        movement(4, 4, -9, "LUZ"),
    ];
    let fintoc = Fintoc::start(vec![("CLP", rows)]).await;
    let site = Site::new(&fintoc.project()).await;
    synced(&site, &fintoc).await;
    fintoc.bank().status = "login_required";
    for _ in 0..2 {
        assert_has(&site.refused("feeds sync bank").await, "needs a new login");
    }
    fintoc.bank().token = "link_token_second".into();
    assert!(!site.refused("feeds sync bank").await.contains(TOKEN));
    assert_has(&site.ok("feeds show bank").await, "give the feed the new linkToken");
    let codes: Value =
        site.events("feed.needs_attention").await.iter().map(|event| event["data"]["code"].clone()).collect();
    assert_eq!(codes, json!(["LOGIN_REQUIRED", "INVALID_LINK"]));

    {
        let mut bank = fintoc.bank();
        (bank.status, bank.id_prefix, bank.hours_since_refresh) = ("active", "new_", 100);
        bank.row("4")["description"] = "LUZ ENEL".into();
        bank.accounts[0].1.push(movement(5, 5, -7, "PAN"));
    }
    site.write("pipelines.yaml", fintoc.project());
    site.ok("migrate").await;
    for _ in 0..3 {
        synced(&site, &fintoc).await;
    }
    assert_eq!(site.events("bank.movement").await.len(), 5);
    assert_eq!(
        (site.events("feed.stale").await.len(), site.json("feeds show bank").await["attention"].clone()),
        (1, Value::Null)
    );
    assert_eq!(site.json("jobs list --state failed").await, json!([]));
}

#[tokio::test]
async fn sync_from_shortens_the_history_and_a_later_sync_clears_the_failures_that_it_covers() {
    let fintoc = Fintoc::start(vec![("CLP", vec![movement(1, 41, 1, "A"), movement(2, 40, 2, "B")])]).await;
    let from = |days_ago| {
        fintoc.project().replace("\"base_url\"", &format!("\"sync_from\":\"{}\",\"base_url\"", day(days_ago)))
    };
    let site = Site::new(&from(40)).await;
    site.write("jobs/chunk.yaml", "kind: fintoc.chunk\nretry: { attempts: 1 }");
    site.ok("jobs enqueue feed.sync").await;
    let planner = site.spawn("worker --only feed.sync,fintoc.link");
    site.until("exists (select from fintoc_chunks)").await;
    fintoc.bank().failures = 100;
    let reader = site.spawn("worker");
    site.until_idle().await;
    drop((planner, reader));
    assert_eq!(site.list("jobs list --state failed").await[0]["kind"], "fintoc.chunk");

    fintoc.bank().failures = 0;
    site.ok("feeds sync bank").await;
    assert_eq!((site.movements("bank").await.len(), site.json("jobs list --state failed").await), (1, json!([])));
    site.write("pipelines.yaml", from(41));
    site.ok("migrate").await;
    synced(&site, &fintoc).await;
}

#[tokio::test]
async fn one_key_and_one_receiver_serve_every_organization_at_one_pace() {
    let fintoc = Fintoc::start(vec![("CLP", vec![movement("old", 300, 5, "A")]), ("USD", Vec::new())]).await;
    let shared = json!({
        "connector": "fintoc-v1", "base_url": fintoc.server.url, "requests_per_second": 20, "secretKey": KEY, "webhookSecret": "whsec_hook",
    });
    let site =
        Site::new(&json!({ "credentials": { "main": shared }, "network": { "allow": ["127.0.0.1"] } }).to_string())
            .await;
    let (server, _second_worker) = (site.serve("").await, site.spawn("worker"));
    let backend = server.client(&site.key("service", "").await);
    let mut feed =
        json!({ "connector": "fintoc-v1", "sharedCredentials": "main", "credentials": { "linkToken": TOKEN } });
    let started = std::time::Instant::now();
    for name in ["one", "two"] {
        backend.put(&format!("organizations/{name}"), json!({ "feeds": { "bank": feed } })).await.is(200);
        backend.with("habilitalo-organization", name).post("feeds/bank/sync", json!({})).await.is(202);
    }
    site.until_idle().await;
    assert!(fintoc.server.received().len() as f64 <= started.elapsed().as_secs_f64() * 20.0 + 3.0);
    feed["config"] = json!({ "base_url": "https://elsewhere.invalid" });
    assert_eq!(backend.put("organizations/one", json!({ "feeds": { "bank": feed } })).await.status / 100, 4);

    fintoc.bank().row("old")["amount"] = 6.into();
    let changed = json!({ "account_id": "acc_0", "movements_changed": [fintoc.bank().row("old")] });
    let event = json!({ "id": "evt_1", "type": "account.refresh_intent.movements_modified", "data": changed });
    notify(&server.anonymous(), "hooks/main", "whsec_wrong", &event).await.problem(401, "UNAUTHORIZED");
    let asked_before = fintoc.server.received().len();
    for syncs in [2, 0] {
        assert_eq!(notify(&server.anonymous(), "hooks/main", "whsec_hook", &event).await.is(200)["syncs"], syncs);
    }
    site.until_idle().await;
    assert!(fintoc.server.received()[asked_before..].iter().all(|request| !request.uri.path().contains("acc_1")));
    assert_eq!(site.list("movements --feed bank --org two").await[0]["amount"], "6");
}

#[tokio::test]
async fn a_feeds_key_does_not_follow_it_to_another_address() {
    let site = Site::new("organizations: { acme: {} }").await;
    let server = site.serve("--no-workers").await;
    let admin = server.client(&site.key("admin", "").await);
    let credentials = json!({ "secretKey": KEY, "linkToken": TOKEN });
    admin.put("feeds/bank", json!({ "connector": "fintoc-v1", "credentials": credentials })).await.is(200);
    admin.put("feeds/bank", json!({ "connector": "fintoc-v1", "config": { "reread_days": 9 } })).await.is(200);
    let moved = admin
        .put("feeds/bank", json!({ "connector": "fintoc-v1", "config": { "base_url": "https://elsewhere.invalid" } }))
        .await;
    assert_has(&text(&moved.body["detail"]), "needs `secretKey`");
}

#[tokio::test]
#[ignore = "needs Python's fintoc"]
async fn fintocs_own_sdk_reads_the_stand_in() {
    let mut rows: Vec<Value> = (0..70).map(|id| movement(id, id, 100 + id, "ABONO")).collect();
    rows[69]["status"] = "reversed".into();
    let fintoc = Fintoc::start(vec![("CLP", rows)]).await;
    let script = format!(
        "import fintoc.core
fintoc.core.API_BASE_URL = '{}'
link = fintoc.core.Fintoc('{KEY}').links.get('{TOKEN}')
movements = next(iter(link.accounts.list())).movements
print(link.institution.id, [len(list(movements.list(**only))) for only in ({{}}, {{'confirmed_only': 'false'}}, {{'since': '{}', 'until': '{}'}})])
print(movements.get('7').amount, movements.get('7').post_date.date())",
        fintoc.server.url, day(9), day(0)
    );
    let ran = tokio::process::Command::new("python3")
        .env("NO_PROXY", "127.0.0.1")
        .args(["-c", &script])
        .output()
        .await
        .unwrap();
    let expected = format!("cl_banco_estado [69, 70, 9]\n107 {}\n", day(7));
    assert_eq!(String::from_utf8_lossy(&ran.stdout), expected, "{}", String::from_utf8_lossy(&ran.stderr));
}

#[tokio::test]
async fn what_changed_while_a_link_was_replaced_is_put_right() {
    let fintoc = Fintoc::start(vec![("CLP", [1, 2, 3].map(|id| movement(id, 4, -id, "PAN")).into())]).await;
    let site = Site::new(&fintoc.project()).await;
    synced(&site, &fintoc).await;
    fintoc.bank().id_prefix = "new_";
    fintoc.bank().row("1")["status"] = "reversed".into();
    fintoc.bank().row("2")["amount"] = (-20).into();
    site.ok("feeds sync bank").await;
    synced(&site, &fintoc).await;
    assert_eq!(announced(&site, 3).await, ["created new_2 20", "voided 1 1", "voided 2 2"]);
}
