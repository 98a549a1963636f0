//! Tokens in URLs, and what declarations take from the environment, are used and never shown.

use axum::http::StatusCode;
use serde_json::json;

use crate::support::{Site, assert_has, http::Receiver, text, visitor::Visitor};

const SECRETS: [&str; 5] = ["Tk9qZ2xW7pLm", "in-the-query", "from the environment", "Dst7Hh2Kk9Qq", "in-the-arguments"];

#[tokio::test]
async fn no_door_and_no_export_shows_them_and_the_receiver_gets_them() {
    let echo = Receiver::start(async |request: crate::support::http::Received| {
        (StatusCode::BAD_REQUEST, format!("{} {}", request.uri, String::from_utf8_lossy(&request.body)))
    })
    .await;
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
    site.ok("orgs export acme").await;
    let mut archive = zip::ZipArchive::new(std::fs::File::open(site.folder.join("acme.zip")).unwrap()).unwrap();
    for index in 0..archive.len() {
        shown += &std::io::read_to_string(archive.by_index(index).unwrap()).unwrap();
    }
    for secret in SECRETS {
        assert!(!shown.contains(secret) && !shown.contains(&hex::encode(secret)), "{secret}");
    }
    assert_has(&shown, "/hooks/[secret]?key=[secret]");
    assert_has(&shown, r#"{"auth":["[secret]"],"reason":"nightly"}"#);
    let stored = site.everything_stored().await;
    assert!(!stored.contains(SECRETS[2]) && !stored.contains(&hex::encode(SECRETS[2])));
}
