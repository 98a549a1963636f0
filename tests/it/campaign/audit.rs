//! Holds what happened against what was asked for.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::{
    fleet::Fleet,
    remotes::{HOOK_SECRET, Remotes},
    work::Work,
};
use crate::support::{
    Site, bank, fintoc,
    http::{Client, Received},
    statement::{self, sorted},
    text,
};

/// Answers how much there was to audit.
pub async fn everything(site: &Site, fleet: &Fleet, remotes: &Remotes, work: &Work<'_>) -> String {
    let end = Utc::now();
    site.until(&format!("select next_slot > '{end}' and not exists (select from apalis.jobs) from schedules")).await;
    assert_eq!(site.list("jobs list --state failed").await, [] as [Value; 0]);

    let movements = books(site, remotes, work).await;
    let events = events(&Client::of(&fleet.url(0)).bearing(&work.key), remotes).await;
    let slots = slots(site, remotes, end).await;
    for (path, asked) in [("/holds", &work.instances), ("/entries", &work.instances), ("/erp", &work.notices)] {
        assert_eq!(writes(remotes, path, |request| request.json()["n"].as_u64()), *asked, "{path}");
    }
    let completed = "select count(*) from process_instances where state = 'completed'";
    assert_eq!(site.sql::<i64>(completed).await as usize, work.instances.len());
    let repeated: i64 = site.sql("select count(earlier_attempts) from finished_jobs").await;
    let instances = work.instances.len();
    format!("{movements} movements, {events} events, {slots} slots, {instances} instances, {repeated} jobs tried again")
}

async fn books(site: &Site, remotes: &Remotes, work: &Work<'_>) -> usize {
    let expected = [
        ("bank", "assets:bank:bank", statement::movements(work.statement_rows())),
        ("cash", "assets:bank:cash", work.cash.clone()),
        ("link", "assets:bank:link:100", remotes.fintoc.booked()),
    ];
    for (feed, account, movements) in &expected {
        assert_eq!(sorted(site.movements(feed).await), sorted(movements.clone()), "{feed}");
        let total: i64 = movements.iter().map(|(_, amount)| amount.parse::<i64>().unwrap()).sum();
        assert_eq!(site.balance(account).await, total.to_string(), "{feed}");
    }
    let gapless = "select count(distinct number) = count(*) and max(number) = count(*) from journal_entries";
    assert!(site.sql::<bool>(gapless).await);
    site.ok("ledger verify").await;
    // One that Fintoc took back before it was posted has no entry, and nobody is told of it.
    let booked =
        "select array_agg(id::text order by id) from movements where entry_id in (select id from journal_entries)";
    let booked: Vec<String> = site.sql(booked).await;
    let created = site.events("bank.movement.created").await;
    assert_eq!(sorted(created.iter().map(|event| text(&event["data"]["movementId"])).collect()), booked);
    booked.len()
}

async fn events(client: &Client, remotes: &Remotes) -> usize {
    let mut logged = Vec::new();
    client.with("habilitalo-organization", "acme").follow("events?limit=1000", "0".into(), &mut logged).await;
    assert!(logged.iter().zip(1..).all(|(event, sequence)| event["sequence"] == sequence));
    let ids: BTreeSet<String> = logged.iter().map(|event| text(&event["eventId"])).collect();
    let bodies: BTreeSet<_> = remotes.applied("/hook").into_iter().map(|request| request.body).collect();
    let delivered = bodies.iter().map(|body| text(&serde_json::from_slice::<Value>(body).unwrap()["eventId"]));
    assert_eq!(sorted(delivered.collect()), Vec::from_iter(ids), "each event is delivered, always with the same body");
    logged.len()
}

async fn slots(site: &Site, remotes: &Remotes, end: DateTime<Utc>) -> usize {
    let first: i64 = site.sql("select extract(epoch from min(slot))::bigint from runs").await;
    let slot = |request: &Received| {
        let slot = request.header("x-habilitalo-slot").parse::<DateTime<Utc>>().ok()?;
        (slot <= end).then_some(slot.timestamp())
    };
    let fired = writes(remotes, "/erp", slot);
    assert_eq!(fired, Vec::from_iter(first..=end.timestamp()));
    fired.len()
}

/// What a remote system that honours idempotency keys has done, in order.
fn writes<T: Ord>(remotes: &Remotes, path: &str, what: impl Fn(&Received) -> Option<T>) -> Vec<T> {
    let keyed = |request: &Received| Some((request.header("idempotency-key").to_owned(), what(request)?));
    sorted(remotes.applied(path).iter().filter_map(keyed).collect::<BTreeMap<_, _>>().into_values().collect())
}

pub fn secrets(logs_and_tables: &str, work: &Work) {
    assert!(!logs_and_tables.contains("panicked"));
    for secret in [fintoc::KEY, fintoc::TOKEN, bank::TOKEN, HOOK_SECRET, &work.key] {
        assert!(!logs_and_tables.contains(secret) && !logs_and_tables.contains(&hex::encode(secret)), "{secret}");
    }
}
