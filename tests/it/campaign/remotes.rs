//! What the product calls: Fintoc, and one server that stands for a webhook receiver, a core and an ERP.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::support::{
    Site,
    fintoc::{Fintoc, day},
    http::{Received, Receiver},
};

pub const HOOK_SECRET: &str = "the-webhooks-own-secret";

pub struct Remotes {
    pub fintoc: Fintoc,
    pub server: Receiver,
    is_failing: Arc<AtomicBool>,
    applied: Arc<Mutex<Vec<Received>>>,
}

impl Remotes {
    pub async fn start() -> Self {
        let (is_failing, applied) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
        let (failing, log) = (is_failing.clone(), applied.clone());
        let server = Receiver::start(move |request| {
            // While it fails, it refuses a third, and does a third but says that it did not.
            let fate = if failing.load(Relaxed) { request.number % 3 } else { 2 };
            if fate > 0 {
                log.lock().unwrap().push(request);
            }
            std::future::ready(([StatusCode::SERVICE_UNAVAILABLE, StatusCode::BAD_GATEWAY, StatusCode::OK][fate], "{}"))
        })
        .await;
        Self { fintoc: Fintoc::start(vec![("CLP", Vec::new())]).await, server, is_failing, applied }
    }

    /// Every kind of job retries soon and for long, since a lost attempt counts.
    pub async fn site(&self) -> Site {
        let mut fintoc =
            self.fintoc.project().parse::<Value>().unwrap()["organizations"]["acme"]["feeds"]["bank"].take();
        fintoc["config"]["sync_from"] = json!(day(20));
        let project = json!({
            "network": { "allow": ["127.0.0.1"], "organizations": ["acme"] },
            "organizations": { "acme": {
                "feeds": { "bank": { "currency": "CLP" }, "cash": { "currency": "CLP" }, "link": fintoc },
                "webhooks": { "all": { "url": format!("{}/hook", self.server.url), "events": ["*"], "secret": HOOK_SECRET } },
            } },
            "pipelines": { "tick": { "steps": { "tell": { "job": "erp.notify" } } } },
            "schedules": { "tick": { "pipeline": "tick", "cron": "* * * * * *", "catch_up": "all", "overlap": true } },
        });
        let mut site = Site::with_own_server("{}").await;
        site.env.push(("HABILITALO_LEASE", "2s".into()));
        site.write("pipelines.yaml", project.to_string());
        let shipped = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/jobs")).unwrap();
        let shipped = shipped.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned());
        let own = json!({ "kind": "erp.notify", "http": { "url": format!("{}/erp", self.server.url) } });
        for mut kind in shipped.map(|kind| json!({ "kind": kind })).chain([own]) {
            kind["retry"] = json!({ "first": "100ms", "factor": 1, "attempts": 100 });
            site.write(&format!("jobs/{}.yaml", kind["kind"].as_str().unwrap()), kind.to_string());
        }
        site.ok("migrate").await;
        site
    }

    pub fn fail(&self) {
        self.is_failing.store(true, Relaxed);
        self.fintoc.bank().failures = 20;
    }

    pub fn recover_if(&self, should: bool) {
        if should {
            self.is_failing.store(false, Relaxed);
            self.fintoc.bank().failures = 0;
        }
    }

    /// The requests to this path that took effect, repeats too.
    pub fn applied(&self, path: &str) -> Vec<Received> {
        self.applied.lock().unwrap().iter().filter(|request| request.uri.path() == path).cloned().collect()
    }
}
