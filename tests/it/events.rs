//! The event log, and what goes into it.

use habilitalo::events::{Cause, Publication};
use serde_json::{Value, json};

use crate::support::{ONE_FEED, Site, assert_has, pick, statement, text};

const THREE: &str = "
organizations:
  acme: { feeds: { bank: { currency: USD } } }
  other: { feeds: { bank: { currency: CLP } } }
  office: { sees_all_events: true }";

fn keys(object: &Value) -> String {
    object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn a_movement_and_its_entry_are_announced_once_with_appendix_bs_fields() {
    let site = Site::new(THREE).await;
    for _ in 0..2 {
        site.import(
            "Date,Description,Merchant,Amount\n2026-03-14,Nails,Ironworks,-12.50\n2026-03-15,Sale,,1000.10\n",
            "--org acme",
        )
        .await;
    }
    let server = site.serve("--no-workers").await;
    let viewer = server.client(&site.key("viewer", "--org acme").await);
    assert_eq!(
        viewer.items("events").await.iter().map(|event| event["sequence"].clone()).collect::<Value>(),
        json!([1, 2, 3, 4])
    );
    let (moved, entered) = (
        viewer.items("events?type=bank.movement.created").await,
        viewer.items("events?type=ledger.entry.created").await,
    );
    let (movement, entry) = (&moved[0]["data"], &entered[0]["data"]);
    assert_eq!(
        keys(movement),
        "movementId accountId institutionId amount currency date description counterparty type category categoryId \
         categorySource rawFintocId journalEntryId"
    );
    let facts = "amount type currency date description counterparty institutionId rawFintocId category";
    assert_eq!(pick(movement, facts), json!([12.5, "debit", "USD", "2026-03-14", "Nails", "Ironworks", "", "", null]));
    assert_eq!(pick(&moved[1]["data"], "amount type counterparty"), json!([1000.1, "credit", null]));
    assert_eq!(movement["movementId"], viewer.items("feeds/bank/movements").await[0]["id"]);

    assert_eq!(
        keys(entry),
        "journalEntryId entryNumber description transactionDate postDate status sourceType sourceRef lines"
    );
    assert_eq!(
        keys(&entry["lines"][0]),
        "lineId accountId entryType amount currency description counterparty categoryId"
    );
    assert_eq!(pick(entry, "journalEntryId entryNumber status"), json!([movement["journalEntryId"], 1, "posted"]));
    assert_eq!(pick(&entry["lines"][1], "accountId entryType amount"), json!([movement["accountId"], "credit", 12.5]));
    assert_ne!(entry["lines"][0]["lineId"], entry["lines"][1]["lineId"]);
    assert_eq!(text(&moved[0]["eventId"]).parse::<uuid::Uuid>().unwrap().get_version_num(), 4);
    assert_has(&site.sql::<String>("select lines from event_blocks").await, r#""amount":1000.10,"#);
}

#[tokio::test]
async fn a_refused_file_and_a_failed_job_are_events() {
    let site = Site::new(ONE_FEED).await;
    site.write("bad.csv", "Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n31/02/2026;PAN;-900\n");
    site.refused("import bad.csv --feed bank").await;
    let server = site.serve("--no-workers").await;
    let events = server.client(&site.key("viewer", "").await).items("events").await;
    assert_eq!(
        events.iter().map(|event| pick(event, "eventType feed")).collect::<Value>(),
        json!([["import.refused", "bank"], ["job.failed", "bank"]])
    );
    assert_eq!(pick(&events[0]["data"], "name line"), json!(["bad.csv", 3]));
    assert_eq!(events[1]["data"]["jobId"], site.json("jobs list --state failed").await[0]["id"]);
}

#[tokio::test]
async fn the_cursor_gives_every_event_once_at_any_page_size() {
    let site = Site::new(THREE).await;
    site.import(statement::csv(&statement::history(1, 1300, 30), ..), "--org other").await;
    let (server, all) = (site.serve("--no-workers").await, 2600 + site.events("analysis").await.len() as i64);
    for organization in ["other", "office"] {
        let viewer = server.client(&site.key("viewer", &format!("--org {organization}")).await);
        for (query, expected) in
            [("limit=250", 1..=all), ("limit=333", 1..=all), ("limit=1000&type=ledger.entry.created", 1301..=2600)]
        {
            let mut seen = Vec::new();
            viewer.follow(&format!("events?{query}"), String::new(), &mut seen).await;
            assert!(
                seen.iter().map(|event| event["sequence"].as_i64().unwrap()).eq(expected),
                "{organization} {query}"
            );
        }
    }
    assert!(server.client(&site.key("viewer", "--org acme").await).items("events").await.is_empty());
}

#[tokio::test]
async fn the_cursor_skips_nothing_when_transactions_commit_out_of_order() {
    let site = Site::new(THREE).await;
    let server = site.serve("--no-workers").await;
    let office = server.client(&site.key("viewer", "--org office").await);
    let publish = async |organization: &str, name: &str| {
        let (mut tx, mut publication) = (site.pool().begin().await.unwrap(), Publication::default());
        publication.add_named("test", &name).unwrap();
        publication.publish(&mut tx, Cause::of(&site.origin(organization).await)).await.unwrap();
        tx
    };
    let mut seen = Vec::new();
    let slow = publish("acme", "began first").await;
    publish("other", "rolled back").await.rollback().await.unwrap();
    publish("other", "committed first").await.commit().await.unwrap();
    let cursor = office.follow("events?", String::new(), &mut seen).await;
    slow.commit().await.unwrap();
    office.follow("events?", cursor.clone(), &mut seen).await;
    let seen: Value = seen.iter().map(|event| pick(event, "organization sequence data")).collect();
    assert_eq!(seen, json!([["other", 1, "committed first"], ["acme", 1, "began first"]]));
    let acme = server.client(&site.key("viewer", "--org acme").await);
    acme.send("GET", &format!("events?cursor={cursor}"), "").await.problem(422, "INVALID_CURSOR");
}
