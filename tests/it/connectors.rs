//! Users' own connectors: files, manual entries and webhooks.

use habilitalo::secrets::hmac_sha256;
use serde_json::{Value, json};

use crate::support::{Site, assert_has, pick, text};

pub const TO_MOVEMENT: &str = "({ type: 'bank.movement.created', id: raw.id, payload: { transactionDate: '2026-03-14', amount: raw.amount, description: 'x' } })";

impl Site {
    /// Adds the connector `own-v1`, and the feed `bank` with these settings.
    pub async fn own_connector(&self, [transport, auth]: [&str; 2], declared: &Value, body: &str, mut feed: Value) {
        let manifest = json!({
            "id": "own-v1", "name": "Own", "version": "1.0.0", "category": "custom", "habilitalo": "0.1", "auth": { "type": auth },
            "inbound": { "transport": transport, "events": [] }, "outbound": { "events": ["bank.movement.created", "bank.movement.voided", "shop.visit"] },
        });
        self.write("connectors/own-v1/habilitalo.connector.json", manifest.to_string());
        self.write("connectors/own-v1/transport.yaml", declared.to_string());
        self.write("connectors/own-v1/transform.js", format!("export default (raw, context) => {{\n{body}\n}}"));
        (feed["connector"], feed["currency"]) = ("own-v1".into(), "CLP".into());
        let project = json!({ "organizations": { "acme": { "feeds": { "bank": feed } } }, "network": { "allow": ["127.0.0.1"] } });
        self.write("pipelines.yaml", project.to_string());
        self.ok("migrate").await;
    }
}

#[tokio::test]
async fn each_scaffold_passes_its_test_and_a_mistake_in_one_is_told_with_its_place() {
    let site = Site::bare();
    site.write("pipelines.yaml", "");
    for transport in ["file", "manual", "webhook", "api_poll"] {
        site.ok(&format!("connector new {transport}-v2 --transport {transport}")).await;
        assert_has(&site.ok(&format!("connector test {transport}-v2")).await, ": ok");
    }
    assert_has(&site.refused("connector new file-v2").await, "already");
    site.write("connectors/file-v2/transform.js", "export default () => null");
    assert_has(&site.run("connector test file-v2").await.stdout, "0 events, and 2 were expected");
    site.write("connectors/file-v2/transform.js", "\n\nexport default (");
    assert_has(&site.refused("check").await, "transform.js:3");
    site.write("connectors/file-v2/transform.js", "import os from 'os'; export default () => null");
    assert_has(&site.refused("check").await, "could not load module");
}

#[tokio::test]
async fn a_record_that_fails_is_kept_and_goes_in_after_a_fix_while_the_rest_go_on() {
    let site = Site::new("").await;
    let faults =
        "if (raw.id == 2) for (;;); if (raw.id == 3) for (const hog = [];;) hog.push('x'.repeat(1e6) + hog.length);
                  if (raw.id == 4) throw new Error('no'); if (raw.id == 5) return { type: 'shop.vist', payload: {} };";
    site.own_connector(
        ["file", "none"],
        &json!({ "format": "csv" }),
        &format!("{faults} return {TO_MOVEMENT}"),
        json!({}),
    )
    .await;
    let import = site.import("Ventas\n\nID;Amount\n1;1\n2;20\n3;300\n4;4000\n5;50000\n6;600000\n", "").await;
    assert_eq!(pick(&import, "posted errors"), json!([2, 4]));
    let shown = site.ok(&format!("imports show {}", text(&import["importId"]))).await;
    for cause in ["more than 250 ms", "more than 64 MiB", "transform.js:3", "did you mean `shop.visit`"] {
        assert_has(&shown, cause);
    }
    site.own_connector(["file", "none"], &json!({ "format": "csv" }), &format!("return {TO_MOVEMENT}"), json!({}))
        .await;
    assert_eq!(pick(&site.list("feeds reprocess bank").await[0], "posted duplicates errors"), json!([4, 0, 0]));
    assert_eq!(site.balance("assets:bank:bank").await, "654321");
    assert_eq!(site.import("id,amount\n1,2\n", "").await["errors"], 1, "a file may not change a movement");
}

#[tokio::test]
async fn manual_entries_go_through_the_feeds_own_transform_with_its_context() {
    let site = Site::new("").await;
    let body = format!(
        "return [{TO_MOVEMENT}, {{ type: 'shop.visit', payload: {{ of: context.tenantId, at: context.config.shop }} }}]"
    );
    site.own_connector(["manual", "none"], &json!({}), &body, json!({ "config": { "shop": "centro" } })).await;
    let server = site.serve("").await;
    let member = server.client(&site.key("member", "").await);
    for expected in [json!([4, 0]), json!([0, 4])] {
        let entered = member.post("feeds/bank/entries", json!([{ "amount": "5" }, { "amount": "5" }])).await.is(200);
        assert_eq!(pick(&entered, "staged duplicates"), expected);
    }
    site.until_idle().await;
    assert_eq!(site.balance("assets:bank:bank").await, "10");
    assert_eq!(site.events("shop.visit").await[1]["data"], json!({ "of": "acme", "at": "centro" }));
}

#[tokio::test]
async fn a_signed_webhook_is_stored_before_its_answer_and_its_event_is_delivered_once() {
    let receiver = crate::support::http::Receiver::start(async |_| ()).await;
    let project = json!({
        "organizations": { "acme": {
            "feeds": { "shop": { "connector": "example-orders-v1", "credentials": { "webhookSecret": "shh" } } },
            "webhooks": { "erp": { "url": receiver.url, "events": ["commerce.*"], "secret": "a secret of enough characters" } },
        } },
        "network": { "allow": ["127.0.0.1"] },
    });
    let site = Site::new(&project.to_string()).await;
    let server = site.serve("--no-workers").await;
    let send = async |path: &str, secret: &str, attempt: u8| {
        let body = json!({ "id": "e1", "attempt": attempt, "event": "order.shipped", "order": { "number": "7", "items": [] } });
        let signature = hex::encode(hmac_sha256(secret.as_bytes(), &[body.to_string().as_bytes()]));
        server.anonymous().with("x-shop-signature", &format!("sha256={signature}")).post(path, body).await
    };
    send("hooks/acme/shop", "wrong", 1).await.problem(401, "UNAUTHORIZED");
    send("hooks/acme/nothing", "shh", 1).await.problem(401, "UNAUTHORIZED");
    for attempt in [1, 1, 2] {
        send("hooks/acme/shop", "shh", attempt).await.is(200);
    }
    drop(server);
    let _worker = site.spawn("worker");
    site.until_idle().await;
    let delivered: Value = receiver.received().iter().map(|request| pick(&request.json(), "eventType data")).collect();
    assert_eq!(delivered, json!([["commerce.order.shipped", { "order": "7", "units": 0 }]]));
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_pushed_movement_needs_an_id_and_is_corrected_by_it_but_not_by_an_older_record() {
    let site = Site::new("").await;
    let feed = json!({ "credentials": { "webhookSecret": "shh" } });
    let declare = async |body: &str| {
        site.own_connector(["webhook", "api_key"], &json!({ "verify": { "by": "token" } }), body, feed.clone()).await
    };
    declare(&format!(
        "if (!raw.amount) return {{ type: 'bank.movement.voided', id: raw.id, payload: {{}} }};
                     if (raw.amount == 2) throw 'not yet'; return {TO_MOVEMENT}"
    ))
    .await;
    let server = site.serve("").await;
    server.anonymous().post("hooks/acme/bank?token=sh", json!({})).await.problem(401, "UNAUTHORIZED");
    for record in [
        json!({ "id": 1, "amount": 1 }),
        json!({ "id": 1, "amount": 2 }),
        json!({ "id": 1, "amount": 3 }),
        json!({ "amount": 9 }),
        json!({ "id": 1, "amount": 1 }),
        json!({ "id": 2, "amount": 50 }),
        json!({ "id": 2 }),
    ] {
        server.anonymous().post("hooks/acme/bank?token=shh", record).await.is(200);
    }
    site.until_idle().await;
    drop(server);
    declare(&format!("return {TO_MOVEMENT}")).await;
    site.ok("feeds reprocess bank").await;
    assert_eq!(
        (site.balance("assets:bank:bank").await, site.json("feeds show bank").await["errors"].clone()),
        ("3".into(), json!(1))
    );
}
