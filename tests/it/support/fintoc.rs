//! A stand-in for Fintoc's `/v1`, with a switch for each way in which the real one is known to misbehave.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use chrono::{NaiveDate, TimeDelta, Utc};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{
    http::{Received, Receiver},
    statement::sorted,
    text,
};

pub const KEY: &str = "sk_test_very_secret";
pub const TOKEN: &str = "link_token_very_secret";

pub struct Bank {
    pub token: String,
    /// Begins every id, as a new link may change them all.
    pub id_prefix: &'static str,
    /// Begins the ids of movements alone.
    pub movement_prefix: &'static str,
    /// What each account held before its movements.
    pub opening: i64,
    /// Members that replace the usual ones: of the link, and of the first accounts.
    pub link: Value,
    pub account_members: Vec<Value>,
    pub status: &'static str,
    pub hours_since_refresh: i64,
    /// Each account's currency and movements.
    pub accounts: Vec<(&'static str, Vec<Value>)>,
    pub shuffles: bool,
    pub states_total: bool,
    /// Of a hundred requests, half of them 429 and half 500.
    pub failures: u8,
    random: fastrand::Rng,
}

pub struct Fintoc {
    pub server: Receiver,
    bank: Arc<Mutex<Bank>>,
}

pub fn day(days_ago: i64) -> NaiveDate {
    Utc::now().date_naive() - TimeDelta::days(days_ago)
}

pub fn movement(id: impl ToString, days_ago: i64, amount: i64, description: &str) -> Value {
    let time = if amount % 2 == 0 { "T00:00:00Z" } else { "T00:00:00.000Z" };
    json!({
        "id": id.to_string(), "object": "movement", "amount": amount, "description": description, "type": "other",
        "post_date": format!("{}{time}", day(days_ago)), "transaction_date": null, "status": "confirmed", "pending": false,
        "reference_id": null, "comment": null, "sender_account": null, "recipient_account": null, "a_new_field": [1],
    })
}

impl Fintoc {
    pub async fn start(accounts: Vec<(&'static str, Vec<Value>)>) -> Self {
        let bank = Arc::new(Mutex::new(Bank {
            token: TOKEN.into(),
            id_prefix: "",
            movement_prefix: "",
            opening: 0,
            link: json!({}),
            account_members: Vec::new(),
            status: "active",
            hours_since_refresh: 1,
            accounts,
            shuffles: false,
            states_total: true,
            failures: 0,
            random: fastrand::Rng::with_seed(1),
        }));
        let shared = bank.clone();
        let server = Receiver::start(move |request| std::future::ready(shared.lock().unwrap().answer(&request))).await;
        Self { server, bank }
    }

    pub fn bank(&self) -> MutexGuard<'_, Bank> {
        self.bank.lock().unwrap()
    }

    /// A project whose feed `bank` is this link.
    pub fn project(&self) -> String {
        let credentials = json!({ "secretKey": KEY, "linkToken": self.bank().token, "webhookSecret": "whsec_hook" });
        let feed =
            json!({ "connector": "fintoc-v1", "config": { "base_url": self.server.url }, "credentials": credentials });
        json!({ "organizations": { "acme": { "feeds": { "bank": feed } } }, "network": { "allow": ["127.0.0.1"] } })
            .to_string()
    }

    /// Date and amount of what belongs in the books.
    pub fn booked(&self) -> Vec<(String, String)> {
        let mut booked = Vec::new();
        for (currency, rows) in &self.bank().accounts {
            for row in rows.iter().filter(|row| row["status"] == "confirmed" && row["pending"] == false) {
                let amount = Decimal::new(row["amount"].as_i64().unwrap(), if *currency == "CLP" { 0 } else { 2 });
                booked.push((text(&row["post_date"])[..10].to_owned(), amount.to_string()));
            }
        }
        sorted(booked)
    }
}

fn with_members(members: Option<&Value>, mut object: Value) -> Value {
    object.as_object_mut().unwrap().extend(members.and_then(Value::as_object).cloned().unwrap_or_default());
    object
}

fn error(status: u16, code: &str, request: &Received) -> Response {
    let error = json!({ "type": "api_error", "code": code, "message": format!("at {}", request.uri) });
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "error": error }))).into_response()
}

impl Bank {
    pub fn row(&mut self, id: &str) -> &mut Value {
        self.accounts.iter_mut().flat_map(|(_, rows)| rows).find(|row| row["id"] == id).unwrap()
    }

    fn answer(&mut self, request: &Received) -> Response {
        let query: HashMap<String, String> = serde_urlencoded::from_str(request.uri.query().unwrap_or("")).unwrap();
        let path: Vec<&str> = request.uri.path().split('/').skip(2).collect();
        let token = if path[0] == "links" { path[1] } else { query.get("link_token").map_or("", String::as_str) };
        match self.random.u8(..100) {
            _ if request.header("authorization") != KEY => return error(401, "invalid_api_key", request),
            _ if token != self.token => return error(400, "invalid_link_token", request),
            luck if luck < self.failures / 2 => return error(429, "rate_limit_exceeded", request),
            luck if luck < self.failures => return error(500, "internal_server_error", request),
            _ => {}
        }
        let accounts: Vec<Value> = (0..self.accounts.len()).map(|index| self.account(index)).collect();
        let index = accounts.iter().position(|account| path.get(1).is_some_and(|id| account["id"] == *id));
        let found = match (&path[..], index) {
            (["links", _], _) => Some(with_members(
                Some(&self.link),
                json!({
                    "id": format!("{}link_1", self.id_prefix), "object": "link", "status": self.status, "link_token": null,
                    "institution": { "id": "cl_banco_estado", "name": "Banco Estado", "country": "cl" }, "accounts": accounts,
                }),
            )),
            (["accounts"], _) => return self.page(request, &query, accounts),
            (["accounts", _, "movements", id], Some(index)) => {
                self.movements(index, |_| true).into_iter().find(|row| row["id"] == *id)
            }
            (["accounts", _, "movements"], Some(index)) => {
                let mut rows = self.movements(index, |row| {
                    let date = &row["post_date"].as_str().unwrap()[..10];
                    query.get("since").is_none_or(|since| date >= since.as_str())
                        && query.get("until").is_none_or(|until| date < until.as_str())
                        && (row["status"] == "confirmed"
                            || query.get("confirmed_only").is_some_and(|only| only == "false"))
                });
                if self.shuffles {
                    self.random.shuffle(&mut rows);
                }
                rows.sort_by_cached_key(|row| std::cmp::Reverse(text(&row["post_date"])[..10].to_owned()));
                return self.page(request, &query, rows);
            }
            _ => None,
        };
        found.map_or_else(|| error(404, "missing_resource", request), |found| Json(found).into_response())
    }

    fn account(&self, index: usize) -> Value {
        let confirmed = self.accounts[index].1.iter().filter(|row| row["status"] == "confirmed");
        let current = self.opening + confirmed.filter_map(|row| row["amount"].as_i64()).sum::<i64>();
        with_members(
            self.account_members.get(index),
            json!({
                "id": format!("{}acc_{index}", self.id_prefix), "object": "account", "name": "Cuenta", "number": format!("10{index}"),
                "type": "checking_account", "currency": self.accounts[index].0, "balance": { "current": current },
                "refreshed_at": Utc::now() - TimeDelta::hours(self.hours_since_refresh),
            }),
        )
    }

    fn movements(&self, index: usize, is_wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        let (currency, rows) = &self.accounts[index];
        let shown = |mut row: Value| {
            (row["id"], row["currency"]) =
                (format!("{}{}{}", self.id_prefix, self.movement_prefix, text(&row["id"])).into(), (*currency).into());
            row
        };
        rows.iter().filter(|row| is_wanted(row)).cloned().map(shown).collect()
    }

    fn page(&self, request: &Received, query: &HashMap<String, String>, rows: Vec<Value>) -> Response {
        let number = |key: &str, usual: usize| query.get(key).map_or(usual, |number| number.parse().unwrap());
        let (size, page) = (number("per_page", 30).min(300), number("page", 1));
        let link = |page: usize, relation: &str| {
            let mut query = query.clone();
            query.insert("page".into(), page.to_string());
            let (host, query) = (request.header("host"), serde_urlencoded::to_string(query).unwrap());
            format!("<http://{host}{}?{query}>; rel=\"{relation}\"", request.uri.path())
        };
        let last = rows.len().div_ceil(size).max(1);
        let links = [Some(link(1, "first")), (page < last).then(|| link(page + 1, "next")), Some(link(last, "last"))];
        let mut headers = HeaderMap::new();
        headers.insert("link", links.into_iter().flatten().collect::<Vec<_>>().join(", ").parse().unwrap());
        if self.states_total {
            headers.insert("x-total-count", rows.len().into());
        }
        (headers, Json(rows.into_iter().skip((page - 1) * size).take(size).collect::<Value>())).into_response()
    }
}
