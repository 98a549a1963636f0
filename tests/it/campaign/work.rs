//! A customer's backend. It repeats each request until it is acknowledged, and remembers what it asked for.

use std::time::Duration;

use serde_json::json;

use super::{fleet::Fleet, remotes::Remotes};
use crate::support::{
    Site,
    bank::{TOKEN, publish},
    bpmn::{call, event, model, timer},
    fintoc::{day, movement},
    http::Client,
    statement::{self, Row},
    text, until,
};

const DAYS: u64 = 700;

pub struct Work<'a> {
    remotes: &'a Remotes,
    random: fastrand::Rng,
    requests: usize,
    history: Vec<Row>,
    days_sent: u64,
    pub key: String,
    /// Date and amount.
    pub cash: Vec<(String, String)>,
    pub instances: Vec<u64>,
    pub notices: Vec<u64>,
}

impl<'a> Work<'a> {
    pub async fn prepare(site: &Site, fleet: &Fleet, remotes: &'a Remotes, seed: u64) -> Self {
        let key = site.key_of("maker", "operator").await;
        let client = |key: &str| Client::of(&fleet.url(0)).bearing(key);
        let (maker, checker) = (client(&key), client(&site.key_of("checker", "admin").await));
        let core = json!({ "name": "core", "url": remotes.server.url, "credentials": { "token": TOKEN } });
        let core = format!("destinations/{}", text(&maker.post("destinations", core).await.is(201)["id"]));
        checker.act(&core, "approve").await.is(200);
        let steps = [
            call("hold", "path=/holds in.n=${n}", ""),
            event("intermediateCatch", "pause", "", &timer("PT0.2S")),
            call("book", "path=/entries in.n=${n}", ""),
        ];
        publish(&maker, &checker, &model(&steps.concat(), "s>hold hold>pause pause>book")).await;
        Self {
            remotes,
            random: fastrand::Rng::with_seed(seed),
            requests: 0,
            history: statement::history(seed, 12 * DAYS, DAYS),
            days_sent: 0,
            key,
            cash: Vec::new(),
            instances: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub fn statement_rows(&self) -> &[Row] {
        &self.history[..self.history.partition_point(|row| row.day < self.days_sent)]
    }

    pub async fn ask_for_one_thing(&mut self, fleet: &Fleet) {
        self.requests += 1;
        let n = self.requests as u64;
        let (path, body) = match self.requests % 5 {
            0 => {
                let from = self.days_sent.saturating_sub(self.random.u64(..6));
                self.days_sent = DAYS.min(self.days_sent + 1);
                ("feeds/bank/imports", statement::csv(&self.history, from.min(DAYS - 1)..self.days_sent))
            }
            1 => {
                let (date, amount) = (day(self.random.i64(1..9)), -7 * n as i64);
                self.cash.push((date.to_string(), amount.to_string()));
                let entry = json!({ "transactionDate": date, "amount": amount, "description": "TAXI" });
                ("feeds/cash/entries", json!([entry]).to_string())
            }
            2 => {
                let rows = &mut self.remotes.fintoc.bank().accounts[0].1;
                rows.push(movement(n, self.random.i64(1..15), -11 * n as i64, "PEAJE"));
                if self.random.u8(..4) == 0 {
                    let reversed = self.random.usize(..rows.len());
                    rows[reversed]["status"] = "reversed".into();
                }
                ("feeds/link/sync", String::new())
            }
            3 => {
                self.instances.push(n);
                ("process-instances", json!({ "process": "p", "variables": { "n": n } }).to_string())
            }
            _ => {
                self.notices.push(n);
                ("jobs", json!({ "kind": "erp.notify", "args": { "n": n } }).to_string())
            }
        };
        let mut server = self.random.usize(..8);
        let is_acknowledged = async || {
            server += 1;
            let client = Client::of(&fleet.url(server)).bearing(&self.key).with("idempotency-key", &n.to_string());
            match tokio::time::timeout(Duration::from_secs(1), client.try_send("POST", path, body.clone())).await {
                Ok(Ok(answer)) if answer.status != 503 => {
                    assert!(answer.status < 300, "{path}: {answer:?}");
                    true
                }
                _ => false,
            }
        };
        until(path, is_acknowledged).await;
    }
}
