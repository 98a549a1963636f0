//! Tokens in URLs, and what declarations take from the environment, are used and never shown.

use axum::http::StatusCode;
use serde_json::json;

use crate::support::{Site, assert_has, http::Receiver, text, visitor::Visitor};

const SECRETS: [&str; 5] = ["Tk9qZ2xW7pLm", "in-the-query", "from the environment", "Dst7Hh2Kk9Qq", "in-the-arguments"];

async fn exported(site: &Site) -> String {
    site.ok("orgs export acme").await;
    let mut archive = zip::ZipArchive::new(std::fs::File::open(site.folder.join("acme.zip")).unwrap()).unwrap();
    (0..archive.len()).map(|index| std::io::read_to_string(archive.by_index(index).unwrap()).unwrap()).collect()
}

/// It refuses each request, and says what it was.
async fn echo() -> Receiver {
    Receiver::start(async |request: crate::support::http::Received| {
        (StatusCode::BAD_REQUEST, format!("{} {}", request.uri, String::from_utf8_lossy(&request.body)))
    })
    .await
}

#[tokio::test]
async fn no_door_and_no_export_shows_them_and_the_receiver_gets_them() {
    let echo = echo().await;
    let url = &echo.url;
    let mut site = Site::unmigrated(&format!(
        "network: {{ allow: [127.0.0.1], organizations: [acme] }}
pipelines: {{ pay: {{ steps: {{ only: {{ job: erp.pay, with: {{ auth: ['Bearer ${{ERP_TOKEN}}'], reason: nightly }} }} }} }} }}
organizations:
  acme:
    webhooks: {{ erp: {{ url: '{url}/hooks/Tk9qZ2xW7pLm?key=in-the-query', events: [job.failed], secret: s3 }} }}"
    ))
    .await;
    site.env.push(("ERP_TOKEN", SECRETS[2].into()));
    site.write("jobs/pay.yaml", format!("kind: erp.pay\nhttp: {{ url: '{url}/pay' }}"));
    let server = site.serve("").await;
    let admin = server.client(&site.key("admin", "").await);
    admin.post("destinations", json!({ "name": "core", "url": format!("{url}/v1/Dst7Hh2Kk9Qq") })).await.is(201);
    admin.enqueue(json!({ "kind": "noop", "args": { "callback": "https://a.invalid/done?t=in-the-arguments" } })).await;
    site.refused("run pay").await;
    site.until_idle().await;
    let job = text(&site.list("jobs list --kind erp.pay").await[0]["id"]);
    site.ok(&format!("jobs retry {job}")).await;
    site.until_idle().await;
    let paid: Vec<_> = echo.received().into_iter().filter(|one| one.uri == "/pay").map(|one| one.json()).collect();
    assert_eq!(paid, vec![json!({ "auth": ["Bearer from the environment"], "reason": "nightly" }); 2]);
    assert!(echo.received().iter().any(|one| one.uri == "/hooks/Tk9qZ2xW7pLm?key=in-the-query"));

    let key = site.key("viewer", "").await;
    let (viewer, visitor) = (server.client(&key), Visitor::sign_in(&server, &key).await);
    let endpoint = text(&viewer.items("/api/habilitalo/webhooks").await[0]["webhookEndpointId"]);
    let mut shown = server.process.log();
    for path in ["jobs", "runs", "destinations", "audit", "events", "/api/habilitalo/webhooks"] {
        shown += &viewer.get(path).await.to_string();
    }
    shown += &viewer.get(&format!("/api/habilitalo/webhooks/{endpoint}/deliveries")).await.to_string();
    for page in ["jobs", &format!("jobs/{job}"), "webhooks", &format!("webhooks/{endpoint}"), "destinations", "audit"] {
        shown += &text(&visitor.get(&format!("/console/acme/{page}")).await.is(200));
    }
    for command in ["jobs list", "webhooks list"] {
        shown += &site.json(command).await.to_string();
    }
    shown += &exported(&site).await;
    for secret in SECRETS {
        assert!(!shown.contains(secret) && !shown.contains(&hex::encode(secret)), "{secret}");
    }
    assert_has(&shown, "/hooks/[secret]?key=[secret]");
    assert_has(&shown, r#"{"auth":["[secret]"],"reason":"nightly"}"#);
    let stored = site.everything_stored().await;
    assert!(!stored.contains(SECRETS[2]) && !stored.contains(&hex::encode(SECRETS[2])));
}

#[tokio::test]
async fn a_variable_stays_hidden_in_another_environment_and_in_errors() {
    let echo = echo().await;
    let url = &echo.url;
    let mut site = Site::unmigrated(&format!(
        "network: {{ allow: [127.0.0.1] }}
pipelines:
  pay: {{ steps: {{ only: {{ job: erp.pay, with: {{ note: 'see https://a.invalid/?t=in-a-sentence now' }} }} }} }}
organizations:
  acme:
    feeds: {{ link: {{ connector: fintoc-v1, config: {{ base_url: '{url}/${{WORDS}}' }}, credentials: {{ secretKey: sk_test_key, linkToken: link_token }} }} }}
    webhooks: {{ erp: {{ url: '{url}/${{WORDS}}', events: [job.failed], secret: s3 }} }}"
    ))
    .await;
    site.write("jobs/pay.yaml", format!("kind: erp.pay\nhttp: {{ url: '{url}/pay' }}"));
    site.env.push(("WORDS", "first-words".into()));
    let server = site.serve("").await;
    site.env.push(("WORDS", "second-words".into()));
    site.ok("migrate").await;
    site.refused("run pay").await;
    site.until_idle().await;
    assert!(echo.received().iter().any(|one| one.uri == "/second-words"));

    let viewer = server.client(&site.key("viewer", "").await);
    let mut shown = server.process.log();
    for path in ["jobs", "events", "feeds", "/api/habilitalo/webhooks"] {
        shown += &viewer.get(path).await.to_string();
    }
    site.env.push(("WORDS", "third-words".into()));
    shown += &exported(&site).await;
    for secret in ["first-words", "second-words", "in-a-sentence"] {
        assert!(!shown.contains(secret), "{secret}: {shown}");
    }
    assert_has(&shown, "see https://a.invalid/?t=[secret] now");
}

#[tokio::test]
async fn what_is_sent_back_as_it_was_shown_keeps_its_tokens() {
    let site = Site::new("network: { allow: [127.0.0.1], organizations: [acme] }\norganizations: { acme: {} }").await;
    let server = site.serve("--no-workers").await;
    let admin = server.client(&site.key("admin", "").await);
    let (real, shown) = ("http://127.0.0.1:9/Tk9qZ2xW7pLm", "http://127.0.0.1:9/[secret]");

    let made = admin.post("/api/habilitalo/webhooks", json!({ "url": real, "events": ["*"] })).await.is(201);
    let hook = format!("/api/habilitalo/webhooks/{}", text(&made["webhookEndpointId"]));
    let patch = async |url: &str| admin.send("PATCH", &hook, json!({ "url": url }).to_string()).await;
    assert_eq!(patch(shown).await.is(200)["url"], shown);
    assert_has(&patch(&format!("{shown}/more")).await.problem(422, "INVALID_REQUEST"), "give its real value");
    assert_eq!(site.sql::<String>("select url from webhook_endpoints").await, real);

    let credentials = json!({ "secretKey": "sk_test_key", "linkToken": "link_token" });
    let feed = |url| json!({ "connector": "fintoc-v1", "config": { "base_url": url }, "credentials": credentials });
    assert_eq!(admin.put("feeds/link", feed(real)).await.is(200)["config"]["base_url"], shown);
    admin.put("feeds/link", feed(shown)).await.is(200);
    admin.put("feeds/other", feed(shown)).await.problem(422, "INVALID_REQUEST");
    assert_eq!(site.sql::<String>("select string_agg(config ->> 'base_url', ' ') from feeds").await, real);
    admin.post("destinations", json!({ "name": "core", "url": shown })).await.problem(422, "INVALID_REQUEST");
}
