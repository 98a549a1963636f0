//! Every page and form that links lead to, without a browser.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::SCRIPT;
use crate::support::{
    ONE_FEED, Site, assert_has,
    bank::{Bank, approved},
    bpmn::{all, call, model},
    http::Answer,
    text,
    visitor::{Visitor, found},
};

impl Visitor {
    /// Each page by its path, for a few of each kind.
    async fn crawl(&self, start: &str) -> BTreeMap<String, String> {
        let (mut pages, mut to_visit, mut kinds) = (BTreeMap::new(), vec![start.to_owned()], BTreeMap::new());
        while let Some(path) = to_visit.pop() {
            let visits = kinds.entry(kind_of(&path)).or_insert(0);
            if pages.contains_key(&path) || *visits >= 12 {
                continue;
            }
            *visits += 1;
            let answer = self.get(&path).await;
            assert!([200, 303].contains(&answer.status), "{path}: {answer:?}");
            assert_has(
                answer.headers["content-security-policy"].to_str().unwrap(),
                "default-src 'none'; script-src 'self'",
            );
            to_visit.extend(answer.headers.get("location").map(|to| to.to_str().unwrap().to_owned()));
            to_visit.extend(found(r#"href="(/console[^"]*)""#, &text(&answer.body)));
            pages.insert(path, text(&answer.body));
        }
        pages
    }
}

/// A path without its ids and its query.
fn kind_of(path: &str) -> String {
    path.split('?')
        .next()
        .unwrap()
        .split('/')
        .map(|part| if part.len() == 36 { "ID" } else { part })
        .collect::<Vec<_>>()
        .join("/")
}

/// Something for every page to show, with a script tag wherever a user's or a remote text can be.
async fn furnished() -> Bank {
    let bank = Bank::open("", async |_| (axum::http::StatusCode::BAD_REQUEST, SCRIPT)).await;
    let (site, admin) = (&bank.site, &bank.maker);
    let hook = json!({ "url": bank.core.url, "events": ["import.refused"], "description": SCRIPT, "retry": { "attempts": 1 } });
    admin.post("/api/habilitalo/webhooks", hook).await.is(201);
    let bills = [1, 2, 3, 3].map(|month| format!("14/0{month}/2026;{SCRIPT};-5000\n")).concat();
    site.write("partly.csv", format!("Fecha;Glosa;Monto\n{bills}20/03/2026;TRASPASO;-900\n21/03/2026;{SCRIPT};x\n"));
    site.run("import partly.csv --feed bank --partial").await;
    site.import("Fecha;Detalle;Monto\n20/03/2026;BUS;-900\n", "").await;
    site.refused("import pipelines.yaml --feed bank").await;
    site.ok("rules add --description luz --account expenses:power").await;
    let named = format!("<userTask id='u' name=\"{}\"/>", SCRIPT.replace('<', "&lt;"));
    bank.publish(&model(&(named + &call("c", "", "")), "s>u s>c")).await;
    bank.start(json!({ SCRIPT: SCRIPT })).await;
    approved(admin, &bank.checker, &model(&all("userTask", "u"), "s>u")).await;
    for submits in [false, true] {
        let draft = admin.send("POST", "process-definitions", model("", "s>e")).await.is(201);
        if submits {
            admin.act(&format!("process-definitions/{}", text(&draft["id"])), "submit").await.is(200);
        }
    }
    admin.post("destinations", json!({ "name": "core", "url": "https://core.invalid" })).await.is(201);
    site.until_idle().await;
    bank
}

#[tokio::test]
async fn every_page_opens_in_both_languages_and_every_form_needs_its_token_its_role_and_its_organization() {
    let bank = furnished().await;
    bank.site.ok("orgs add other").await;
    let visitor =
        async |user: &str, role: &str| Visitor::sign_in(&bank.server, &bank.site.key_of(user, role).await).await;
    let (admin, viewer) = (visitor("checker", "admin --org acme").await, visitor("viewer", "viewer --org acme").await);
    let (stranger, operator) = (visitor("stranger", "admin --org other").await, visitor("operator", "operator").await);
    let pages = admin.crawl("/console").await;
    let kinds: BTreeSet<String> = pages.keys().map(|path| kind_of(path).replace("/console/acme/", "")).collect();
    let expected = "accounts/ID anomalies definitions/ID destinations entries/ID feeds/bank imports/ID instances/ID jobs/ID kinds patterns \
                    reconciliation/account reviews rules runs/ID schedules spending tasks/ID webhooks/ID";
    assert!(expected.split_whitespace().all(|kind| kinds.contains(kind)), "{kinds:?}");
    let in_spanish = Visitor { client: viewer.client.with("accept-language", "es") }.crawl("/console").await;
    assert_has(&in_spanish["/console/acme/jobs"], "<h1>Trabajos</h1>");
    let of_all = operator.crawl("/console").await;
    assert_has(&of_all["/console/_/feeds"], "/console/acme/feeds/bank");
    for (path, html) in pages.iter().chain(&in_spanish).chain(&of_all) {
        assert!(!html.contains("<script>") && !html.contains(" style="), "{path}");
    }
    assert!(pages.values().filter(|html| html.contains("&lt;script&gt;")).count() > 15);
    assert!(
        stranger.crawl("/console").await.values().all(|html| !html.contains("acme") && !html.contains("&lt;script"))
    );

    let tokens = [viewer.token("acme").await, stranger.token("other").await];
    let forms: BTreeSet<String> = pages
        .values()
        .chain(of_all.values())
        .flat_map(|html| found(r#"method="post" action="([^"]+)""#, html))
        .collect();
    assert!(forms.iter().map(|action| kind_of(action)).collect::<BTreeSet<_>>().len() > 25, "{forms:#?}");
    let before = bank.site.sql::<i64>("select count(*) from all_jobs").await;
    for action in forms.iter().filter(|action| action.starts_with("/console/acme/")) {
        for wrong in ["", &tokens[0]] {
            assert_eq!(admin.client.send("POST", action, format!("csrf={wrong}")).await.status, 403, "{action}");
        }
        if !action.ends_with("sign-out") {
            assert_eq!(viewer.client.send("POST", action, format!("csrf={}", tokens[0])).await.status, 403, "{action}");
        }
    }
    for path in pages.keys().chain(&forms).filter(|path| path.starts_with("/console/acme")) {
        let status = if path.contains("anomalies") { "resolved" } else { "ended" };
        let (method, body) = (
            if forms.contains(path) { "POST" } else { "GET" },
            format!("csrf={}&status={status}&answer=same", tokens[1]),
        );
        assert_eq!(stranger.client.send(method, path, body.clone()).await.status, 404, "{path}");
        if kind_of(path).contains("ID") {
            assert_eq!(stranger.client.send(method, &path.replace("acme", "other"), body).await.status, 404, "{path}");
        }
    }
    assert_eq!(bank.site.sql::<i64>("select count(*) from all_jobs").await, before);
}

#[tokio::test]
async fn a_session_ends_with_its_key_and_no_other_site_can_begin_one() {
    let site = Site::new(ONE_FEED).await;
    let server = site.serve("--no-workers").await;
    let made = site.json("keys create --user someone --role admin").await;
    let (key, anonymous) = (text(&made["key"]), server.anonymous());
    let leads_to = |answer: Answer| answer.headers["location"].to_str().unwrap().to_owned();
    assert_eq!(
        leads_to(anonymous.send("GET", "/console/acme/jobs?state=failed", "").await),
        "/console?next=%2Fconsole%2Facme%2Fjobs%3Fstate%3Dfailed"
    );
    assert_eq!(
        leads_to(anonymous.send("POST", "/console", format!("key={key}&next=//elsewhere.invalid/console/")).await),
        "/console"
    );
    assert_eq!(anonymous.send("POST", "/console", "key=hab_0000").await.status, 401);
    for (header, value) in [("origin", "https://elsewhere.invalid"), ("sec-fetch-site", "same-site")] {
        assert_eq!(anonymous.with(header, value).send("POST", "/console", format!("key={key}")).await.status, 403);
    }

    let (leaving, staying) = (Visitor::sign_in(&server, &key).await, Visitor::sign_in(&server, &key).await);
    assert_has(&text(&staying.get("/console/acme").await.body), "No worker is running");
    staying.client.send("GET", "jobs", "").await.problem(401, "UNAUTHORIZED");
    leaving.client.send("POST", "/console/acme/sign-out", format!("csrf={}", leaving.token("acme").await)).await;
    assert_eq!([leaving.get("/console/acme").await.status, staying.get("/console/acme").await.status], [303, 200]);
    site.ok(&format!("keys revoke {}", text(&made["id"]))).await;
    assert_eq!(staying.get("/console/acme").await.status, 303);
}

#[tokio::test]
async fn an_approver_is_shown_what_changed_and_never_a_drawing_that_misleads() {
    let bank = Bank::plain().await;
    let shipped = include_str!("../../../processes/threshold-review.bpmn");
    bank.publish(shipped).await;
    let checker = Visitor::sign_in(&bank.server, &bank.site.key_of("checker", "admin").await).await;
    let page_of = async |xml: String| {
        let id = text(&bank.maker.send("POST", "process-definitions", xml).await.is(201)["id"]);
        text(&checker.get(&format!("/console/acme/definitions/{id}")).await.body)
    };
    let moved = page_of(shipped.replace("<dc:Bounds x=\"62\" y=\"82\"", "<dc:Bounds x=\"60\" y=\"82\"")).await;
    assert_has(&moved, "Nothing but the drawing.");
    assert_has(&moved, r#"cx="78" cy="100""#);
    let disguised = page_of(shipped.replace(" required=", " xmlns:x='urn:x' x:required=")).await;
    assert_has(&disguised, "{urn:x}required = true</ins>");
    let weakened = page_of(shipped.replace("habilitalo:fourEyes=\"true\"", "").replace(
        r#"id="asked" sourceRef="byHand" targetRef="query""#,
        r#"id="asked" sourceRef="byHand" targetRef="post""#,
    ))
    .await;
    for shown in ["<del>− habilitalo:fourEyes = true</del>", "<ins>+ targetRef = post</ins>"] {
        assert_has(&weakened, shown);
    }
    assert!(!weakened.contains(r#"cx="80" cy="100""#));
}
