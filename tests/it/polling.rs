//! Users' own connectors that poll an API.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{Json, http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::{
    connectors::TO_MOVEMENT,
    support::{
        Site, assert_has,
        http::{Received, Receiver},
    },
};

fn query(request: &Received) -> HashMap<String, String> {
    serde_urlencoded::from_str(request.uri.query().unwrap_or("")).unwrap()
}

/// Records 1 to `count`, two to a page, by every way of paging at once.
fn page(request: &Received, count: usize) -> axum::response::Response {
    let number = |key: &str| query(request).get(key).map(|number| number.parse::<usize>().unwrap());
    let (since, page) = (number("since").unwrap_or(0), number("page").unwrap_or(1));
    let records: Vec<Value> =
        (since + 1..=count).skip((page - 1) * 2).take(2).map(|id| json!({ "id": id, "amount": id })).collect();
    let next = (since + page * 2 < count).then_some(page + 1);
    let link = next.map(|next| [("link", format!("<?since={since}&page={next}>; rel=\"next\""))]);
    (link, Json(json!({ "result": { "items": records }, "next": next }))).into_response()
}

fn declared(url: &str, more: Value) -> Value {
    let mut declared = json!({
        "base_url": url, "request": { "path": "/shops/{config.shop}/sales" }, "records": "result.items",
        "incremental": { "parameter": "since", "field": "id" },
    });
    declared.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    declared
}

async fn site(auth: &str, declared: &Value, credentials: Value) -> Site {
    let site = Site::new("").await;
    let feed = json!({ "config": { "shop": "a/b" }, "credentials": credentials });
    site.own_connector(["api_poll", auth], declared, &format!("return {TO_MOVEMENT}"), feed).await;
    site
}

#[tokio::test]
async fn each_way_of_paging_and_of_sending_a_key_reads_everything_once_and_then_only_what_is_new() {
    let ways = [
        ("api_key", json!({ "paging": { "by": "link" } }), "Bearer shh||"),
        ("api_key", json!({ "paging": { "by": "page", "parameter": "page" }, "auth": { "header": "X-Key" } }), "|shh|"),
        ("link_token", json!({ "paging": { "by": "cursor", "parameter": "page", "from": "next" } }), "||shh"),
        ("none", json!({ "paging": { "by": "link" } }), "||"),
    ];
    for (auth, more, sent) in ways {
        let count = Arc::new(AtomicUsize::new(11));
        let held = count.clone();
        let api = Receiver::start(move |request| std::future::ready(page(&request, held.load(SeqCst)))).await;
        let site = site(auth, &declared(&api.url, more), json!({ "apiKey": "shh", "linkToken": "shh" })).await;
        site.ok("feeds sync bank").await;
        count.store(12, SeqCst);
        site.ok("feeds sync bank").await;
        assert_eq!(
            (site.balance("assets:bank:bank").await, site.json("feeds show bank").await["duplicates"].clone()),
            ("78".into(), json!(0))
        );
        for request in api.received() {
            let token = query(&request).remove("link_token").unwrap_or_default();
            assert_eq!(format!("{}|{}|{token}", request.header("authorization"), request.header("x-key")), sent);
            assert_eq!(request.uri.path(), "/shops/a%2Fb/sales");
        }
    }
}

#[tokio::test]
async fn a_walk_that_breaks_keeps_its_pages_and_goes_on_from_them() {
    let api = Receiver::start(async |request| match request.number {
        2..5 => StatusCode::BAD_GATEWAY.into_response(),
        _ => page(&request, 7),
    });
    let api = api.await;
    let site = site("none", &declared(&api.url, json!({ "paging": { "by": "link" } })), Value::Null).await;
    site.ok("feeds sync bank").await;
    let pages: Vec<String> =
        api.received().iter().map(|request| query(request).remove("page").unwrap_or_default()).collect();
    assert_eq!((pages.join(","), site.balance("assets:bank:bank").await), (",2,3,3,3,3,4".into(), "28".into()));
}

#[tokio::test]
async fn the_key_is_not_sent_where_a_link_to_another_origin_leads() {
    let other = Receiver::start(async |_| ()).await;
    let link = format!("<{}/steal>; rel=next", other.url);
    let api = Receiver::start(move |_| std::future::ready(([("link", link.clone())], "[]"))).await;
    let site =
        site("api_key", &declared(&api.url, json!({ "paging": { "by": "link" } })), json!({ "apiKey": "shh" })).await;
    assert_has(&site.refused("feeds sync bank").await, "another origin");
    assert!(other.received().is_empty());
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused_whole_though_its_start_could_be_read() {
    let api = Receiver::start(async |_| {
        [1, 2].map(|id| json!({ "id": id, "amount": id }).to_string()).join(&"\n".repeat(32 << 20))
    })
    .await;
    let declared = json!({ "base_url": api.url, "request": { "path": "/sales" } });
    let site = site("none", &declared, json!({})).await;
    assert_has(&site.refused("feeds sync bank").await, "larger than 32 MiB");
    assert_eq!(site.movements("bank").await, []);
}

#[tokio::test]
async fn oauth2_tokens_are_kept_renewed_when_refused_and_follow_a_rotating_refresh_token() {
    for refresh in [None, Some("refresh-0")] {
        let valid = Arc::new(AtomicUsize::new(0));
        let issued = valid.clone();
        let api = Receiver::start(move |request| {
            std::future::ready(match request.uri.path() {
                "/token" if request.header("authorization") == "Basic aWQ6c2ho" => {
                    let number = issued.fetch_add(1, SeqCst) + 1;
                    let (access, refresh) = (format!("access-{number}"), format!("refresh-{number}"));
                    Json(json!({ "access_token": access, "expires_in": 3600, "refresh_token": refresh }))
                        .into_response()
                }
                _ if request.header("authorization") == format!("Bearer access-{}", issued.load(SeqCst)) => {
                    page(&request, 2)
                }
                _ => StatusCode::UNAUTHORIZED.into_response(),
            })
        });
        let api = api.await;
        let mut credentials = json!({ "clientId": "id", "clientSecret": "shh" });
        refresh.inspect(|token| credentials["refreshToken"] = (*token).into());
        let site =
            site("oauth2", &declared(&api.url, json!({ "oauth2": { "token_url": "/token" } })), credentials).await;
        for revoked in [0, 0, 1] {
            valid.fetch_add(revoked, SeqCst);
            site.ok("feeds sync bank").await;
        }
        let grants: Vec<_> =
            api.received().into_iter().filter(|request| request.uri == "/token").map(|request| request.body).collect();
        let expected = [0, 1].map(|number| match refresh {
            Some(_) => format!("grant_type=refresh_token&refresh_token=refresh-{number}"),
            None => "grant_type=client_credentials".into(),
        });
        assert_eq!(grants, expected);
        assert!(!site.everything_stored().await.contains("access-"));
    }
}

/// 250 payments, newest first and 100 to a page, after an id or an offset.
fn payments(request: &Received) -> axum::response::Response {
    let number = |key: &str| query(request).get(key).map(|number| number.parse::<usize>().unwrap());
    let left =
        (number("since").unwrap_or(0) + 1..number("after").unwrap_or(251)).rev().skip(number("offset").unwrap_or(0));
    let page: Vec<Value> = left.clone().take(100).map(|id| json!({ "id": id, "amount": 1 })).collect();
    Json(json!({ "result": { "items": page }, "has_more": left.count() > 100 })).into_response()
}

#[tokio::test]
async fn a_walk_with_no_way_on_fails_and_moves_no_watermark() {
    let api = Receiver::start(async |request| payments(&request)).await;
    let by_last_id = |from: &str| json!({ "by": "cursor", "parameter": "after", "from": from });
    for mended in
        [by_last_id("result.items.-1.id"), json!({ "by": "offset", "parameter": "offset", "has_more": "has_more" })]
    {
        let site =
            site("none", &declared(&api.url, json!({ "paging": by_last_id("result.last_id") })), Value::Null).await;
        assert_has(&site.refused("feeds sync bank").await, "no new value at `result.last_id`");
        assert_eq!(site.json("feeds show bank").await["attentionCode"], "PAGING_STOPPED");
        site.write("connectors/own-v1/transport.yaml", declared(&api.url, json!({ "paging": mended })).to_string());
        site.ok("feeds sync bank").await;
        assert_eq!(site.balance("assets:bank:bank").await, "250");
        assert!(site.json("feeds show bank").await["attention"].is_null());

        let asked = api.count();
        site.ok("feeds sync bank").await;
        assert_eq!(query(&api.received()[asked])["since"], "250");
        site.ok("feeds sync bank --since 2026-01-01").await;
        assert!(!query(&api.received()[asked + 1]).contains_key("since"));
    }
}

#[tokio::test]
async fn rows_that_fail_mark_the_feed_and_fail_the_sync_if_all_do() {
    let api =
        Receiver::start(async |_| Json((1..=20).map(|id| json!({ "id": id, "amount": 1 })).collect::<Value>())).await;
    let site = Site::new("").await;
    let failing_above = async |id: u8| {
        let transform = format!("if (raw.id > {id}) throw new Error('no amount'); return {TO_MOVEMENT}");
        site.own_connector(
            ["api_poll", "none"],
            &json!({ "base_url": api.url, "request": { "path": "/" } }),
            &transform,
            json!({}),
        )
        .await;
    };
    let state = async || crate::support::pick(&site.json("feeds show bank").await, "totalEntries errors attentionCode");
    failing_above(0).await;
    for _ in 0..2 {
        assert_has(&site.refused("feeds sync bank").await, "every row failed");
        assert_eq!(state().await, json!([0, 20, "ROWS_FAILED"]));
    }
    failing_above(17).await;
    for _ in 0..2 {
        site.ok("feeds sync bank").await;
        assert_eq!(state().await, json!([17, 3, "ROWS_FAILED"]));
    }
    assert_eq!(site.events("feed.needs_attention").await.len(), 2);
    failing_above(20).await;
    site.ok("feeds reprocess bank").await;
    assert_eq!(state().await, json!([20, 0, null]));
}

#[tokio::test]
async fn a_record_with_no_money_that_changes_under_its_id_is_delivered_again() {
    let states = ["new", "new", "paid", "paid", "new"];
    let api = Receiver::start(move |request| {
        std::future::ready(Json(json!([{ "state": states[request.number], "at": request.number }])))
    })
    .await;
    let site = Site::new("").await;
    let transform = "return { type: 'shop.visit', id: 'a', payload: { state: raw.state } }";
    site.own_connector(
        ["api_poll", "none"],
        &json!({ "base_url": api.url, "request": { "path": "/" } }),
        transform,
        json!({}),
    )
    .await;
    for _ in states {
        site.ok("feeds sync bank").await;
    }
    let told: Vec<Value> = site.events("shop.visit").await.iter().map(|event| event["data"]["state"].clone()).collect();
    assert_eq!(told, ["new", "paid", "new"]);
}

#[tokio::test]
async fn a_new_client_secret_keeps_the_live_refresh_token_and_a_new_grant_replaces_it() {
    let api = Receiver::start(async |request| match request.uri.path() {
        "/token" => {
            Json(json!({ "access_token": "a", "refresh_token": format!("live-{}", request.number) })).into_response()
        }
        _ => page(&request, 0),
    });
    let api = api.await;
    let (site, declared) = (Site::new("").await, declared(&api.url, json!({ "oauth2": { "token_url": "/token" } })));
    for (secret, token) in [("old", "first"), ("new", "first"), ("new", "second")] {
        let credentials = json!({ "clientId": "id", "clientSecret": secret, "refreshToken": token });
        site.own_connector(
            ["api_poll", "oauth2"],
            &declared,
            "return null",
            json!({ "config": { "shop": "a" }, "credentials": credentials }),
        )
        .await;
        site.ok("feeds sync bank").await;
    }
    let sent: Vec<_> =
        api.received().into_iter().filter(|request| request.uri == "/token").map(|request| request.body).collect();
    assert_eq!(
        sent,
        ["first", "live-0", "second"].map(|token| format!("grant_type=refresh_token&refresh_token={token}"))
    );
}
