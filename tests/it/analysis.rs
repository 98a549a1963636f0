//! Anomalies and recurring payments, on histories whose truth was planted.

use std::collections::BTreeSet;

use chrono::{Datelike, Days, Months, NaiveDate};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    ONE_FEED, Site, pick,
    statement::{self, sorted},
    text,
};

type Row = (NaiveDate, String, i64);

fn day(number: u64) -> NaiveDate {
    NaiveDate::from_yo_opt(2024, 1).unwrap() + Days::new(number)
}

fn csv(rows: &[Row]) -> String {
    rows.iter().fold("Fecha;Glosa;Monto\n".into(), |file: String, (date, text, amount)| {
        file + &format!("{date};{text};{amount}\n")
    })
}

struct Planted {
    rows: Vec<Row>,
    /// Each as its wording and frequency.
    patterns: BTreeSet<String>,
    /// Each as its date and amount.
    anomalies: BTreeSet<String>,
}

/// Two years of one account: frequent shops, rare ones, a fare, subscriptions, and things that should stand out.
fn planted(seed: u64) -> Planted {
    let random = &mut fastrand::Rng::with_seed(seed);
    let name = |random: &mut fastrand::Rng| (0..7).map(|_| random.lowercase()).collect::<String>();
    let (mut rows, mut patterns, mut anomalies) = (Vec::<Row>::new(), BTreeSet::new(), BTreeSet::new());
    for shop in 0..25 {
        let (name, usual, chance) = (name(random), random.i64(3000..40_000), if shop < 5 { 35 } else { 1 });
        for number in 0..730 {
            if random.u8(..100) < chance {
                let is_odd = shop < 5 && number > 100 && number % 120 == shop * 20 + 1;
                let amount = if is_odd { usual * 10 } else { usual * random.i64(500..1500) / 1000 };
                anomalies.extend(is_odd.then(|| format!("{} {amount}", day(number))));
                rows.push((day(number), format!("COMPRA {name} {}", random.u32(..9999)), -amount));
            }
        }
    }
    rows.extend(
        (0..730)
            .filter(|&number| day(number).weekday().number_from_monday() < 6)
            .map(|number| (day(number), "metro".into(), -800)),
    );
    patterns.insert("metro daily".into());
    for (frequency, months, days) in
        [("monthly", 1, 0); 6].into_iter().chain([("quarterly", 3, 0), ("weekly", 0, 7), ("biweekly", 0, 14)])
    {
        let (name, start, mut price) = (name(random), day(random.u64(..200)), random.i64(3000..60_000));
        let (rise, skipped, jitter) = (random.u32(2..12), random.u32(3..12), if months > 0 { 3 } else { 2 });
        for period in (0..110).filter(|&period| period != skipped) {
            price += if period == rise { price * random.i64(5..30) / 100 } else { 0 };
            let date =
                start + Months::new(months * period) + Days::new(u64::from(days * period) + random.u64(..jitter));
            let date = date + Days::new([0, 0, 0, 0, 0, 2, 1][date.weekday().num_days_from_monday() as usize]);
            rows.extend((date < day(730)).then(|| (date, format!("PAC {name} {}", date.format("%m/%Y")), -price)));
        }
        patterns.insert(format!("pac {name} {frequency}"));
    }
    for _ in 0..3 {
        let (date, amount) = (day(random.u64(60..730)), random.i64(500_000..3_000_000));
        rows.push((date, format!("TRANSF A {}", name(random)), -amount));
        anomalies.insert(format!("{date} {amount}"));
    }
    Planted { rows: sorted(rows), patterns, anomalies }
}

#[tokio::test]
async fn planted_patterns_and_anomalies_are_found_with_few_others() {
    // Found, planted, and both.
    let mut counts = [[0; 3]; 2];
    for seed in 0..std::env::var("ANALYSIS_SEEDS").map_or(5, |seeds| seeds.parse().unwrap()) {
        let (site, truth) = (Site::new(ONE_FEED).await, planted(seed));
        site.import(csv(&truth.rows), "").await;
        let patterns = site
            .list("patterns list")
            .await
            .into_iter()
            .map(|one| format!("{} {}", text(&one["matchPattern"]), text(&one["frequency"])));
        let serious = site
            .list("anomalies list")
            .await
            .into_iter()
            .filter(|one| one["severity"] == "high" || one["severity"] == "critical");
        let anomalies = serious.map(|one| format!("{} {}", text(&one["date"]), one["detectedValue"]));
        for (count, (found, planted)) in counts
            .iter_mut()
            .zip([(patterns.collect::<Vec<_>>(), truth.patterns), (anomalies.collect(), truth.anomalies)])
        {
            found.iter().filter(|one| !planted.contains(*one)).for_each(|one| println!("not planted: {one}"));
            *count = [
                count[0] + found.len(),
                count[1] + planted.len(),
                count[2] + planted.iter().filter(|one| found.contains(one)).count(),
            ];
        }
    }
    println!("patterns, then anomalies, each as found, planted and both: {counts:?}");
    assert!(counts.iter().all(|[found, planted, both]| both * 10 >= *found.max(planted) * 9), "{counts:?}");
}

#[tokio::test]
async fn findings_are_the_same_from_one_file_or_from_many_in_any_order_and_a_further_pass_adds_nothing() {
    let rows = planted(99).rows;
    let findings = async |site: &Site| {
        let anomalies = site
            .list("anomalies list")
            .await
            .into_iter()
            .map(|one| pick(&one, "date type severity detectedValue context"));
        let patterns = site.list("patterns list").await.into_iter().map(|one| {
            pick(&one, "name frequency expectedAmount confidence occurrenceCount nextExpected status missedCount")
        });
        sorted(anomalies.chain(patterns).map(|finding| finding.to_string()).collect())
    };
    let (whole, pieces) = (Site::new(ONE_FEED).await, Site::new(ONE_FEED).await);
    whole.import(csv(&rows), "").await;
    let quarters: Vec<&[Row]> = rows.chunk_by(|a, b| a.0.quarter() == b.0.quarter()).collect();
    for quarter in [1, 2, 5, 0, 3, 4, 6, 7] {
        pieces.import(csv(quarters[quarter]), "").await;
    }
    let mistaken = pieces.import(csv(&[(day(900), "TRANSF A NADIE".into(), -900_000)]), "").await;
    pieces.ok(&format!("imports undo {}", text(&mistaken["importId"]))).await;
    assert_eq!(findings(&pieces).await, findings(&whole).await);

    let (told, server) = (pieces.events("analysis").await.len(), pieces.serve("").await);
    let member = server.client(&pieces.key("member", "").await);
    futures_util::future::join_all([0, 1].map(|_| member.post("analysis/run", json!({ "full": true })))).await;
    pieces.until_idle().await;
    assert_eq!(pieces.events("analysis").await.len(), told);
}

#[tokio::test]
async fn the_protocols_scores_give_its_severities_at_each_sensitivity() {
    let site = Site::new(&format!("{ONE_FEED}\nrules: [{{ match: {{}}, account: expenses:groceries }}]")).await;
    // A mean of 38,000 and a deviation of 8,000, as in its worked example.
    let mut rows: Vec<Row> =
        (0..10).map(|number| (day(number * 2), "LIDER".into(), [-30_000, -46_000][number as usize % 2])).collect();
    rows.extend([45_000, 54_000, 58_000, 62_000, 70_000].map(|amount| (day(25), "JUMBO".into(), -amount)));
    site.import(csv(&rows), "").await;
    let server = site.serve("").await;
    let admin = server.client(&site.key("admin", "").await);
    for (sensitivity, expected) in
        [("medium", "critical high medium low"), ("low", "high low"), ("high", "critical critical high medium")]
    {
        admin.put("analysis/settings", json!({ "sensitivity": sensitivity })).await.is(200);
        site.until_idle().await;
        let found = admin.items("analysis/anomalies?type=unusual_amount").await;
        assert_eq!(found.iter().map(|one| text(&one["severity"])).collect::<Vec<_>>().join(" "), expected);
        assert_eq!(pick(&found[0], "detectedValue expectedValue deviation"), json!([70_000, 38_000.0, 4.0]));
    }
    assert_eq!(
        site.events("analysis.anomaly").await.iter().filter(|event| event["data"]["type"] == "unusual_amount").count(),
        4
    );
    assert_eq!(admin.items("analysis/anomalies?type=unusual_frequency").await[0]["detectedValue"], 5);
}

#[tokio::test]
async fn an_import_that_adds_nothing_queues_no_pass() {
    let site = Site::new(ONE_FEED).await;
    let rows = "Fecha;Glosa;Monto;Saldo\n14/03/2026;PAN;-10;90\n16/03/2026;LUZ;-5;85\n";
    for (file, passes) in [(rows.to_owned(), 1), (rows.to_owned(), 1), (format!("{rows}17/03/2026;GAS;-1;84\n"), 2)] {
        site.import(file, "").await;
        assert_eq!(site.list("jobs list --kind analysis.run").await.len(), passes);
    }
}

#[tokio::test]
async fn a_fare_is_quiet_a_double_charge_is_not_and_a_miss_is_told_once() {
    let site = Site::new(ONE_FEED).await;
    let mut rows: Vec<Row> =
        (0..70).map(|number| (day(number), "BUS".into(), if number == 50 { -8000 } else { -800 })).collect();
    rows.extend([4, 35, 64, 65].map(|number| (day(number), "ARRIENDO".into(), -900_000)));
    site.import(csv(&sorted(rows)), "").await;
    let anomalies =
        async || site.list("anomalies list").await.iter().map(|one| pick(one, "date type status")).collect::<Value>();
    let expected = [
        ["2024-03-06", "duplicate_suspect", "pending"],
        ["2024-02-20", "unusual_amount", "pending"],
        ["2024-01-02", "duplicate_suspect", "pending"],
    ];
    assert_eq!(anomalies().await, json!(expected));
    site.ok(&format!("anomalies mark {} false_positive", text(&site.list("anomalies list").await[2]["anomalyId"])))
        .await;
    site.ok(&format!(
        "ledger void {} --reason refunded",
        site.list("ledger entries --text arriendo").await[3]["entryNumber"]
    ))
    .await;
    assert_eq!(anomalies().await, json!([expected[1], ["2024-01-02", "duplicate_suspect", "false_positive"]]));

    assert_eq!(
        pick(&site.list("patterns upcoming --from 2024-03-20").await[0], "name nextExpected"),
        json!(["ARRIENDO", "2024-04-05"])
    );
    for (number, missed) in [(94, 0), (110, 1), (111, 1)] {
        site.import(csv(&[(day(number), format!("PAN {number}"), -1)]), "").await;
        assert_eq!(site.events("analysis.recurrence.missed").await.len(), missed);
    }
}

#[tokio::test]
async fn imports_that_wait_in_line_share_a_pass_even_if_the_last_adds_nothing() {
    let (site, history) = (Site::new(ONE_FEED).await, statement::history(1, 240, 120));
    site.write("jobs/post.yaml", "{ kind: ledger.post, concurrency: 1 }");
    let server = site.serve("--no-workers").await;
    let member = server.client(&site.key("member", "").await);
    for days in [0..40, 40..80, 80..120, 20..30] {
        member.send("POST", "feeds/bank/imports", statement::csv(&history, days)).await.is(202);
    }
    let _reader = site.spawn("worker --only feed.ingest");
    site.until("select count(*) = 4 from finished_jobs").await;
    let _worker = site.spawn("worker");
    site.until_idle().await;
    assert_eq!(site.list("jobs list --kind analysis.run").await.len(), 1);
    assert_eq!(site.sql::<i64>("select count(*) from movement_changes").await, 0);
}

#[tokio::test]
async fn the_shared_pass_follows_though_the_last_import_is_cancelled() {
    let (site, history) = (Site::new(ONE_FEED).await, statement::history(1, 240, 120));
    let server = site.serve("--no-workers").await;
    let member = server.client(&site.key("member", "").await);
    member.send("POST", "feeds/bank/imports", statement::csv(&history, ..60)).await.is(202);
    let reader = site.spawn("worker --only feed.ingest");
    site.until("exists (select from finished_jobs)").await;
    reader.end_by(Signal::SIGTERM).await;
    member.send("POST", "feeds/bank/imports", statement::csv(&history, 60..)).await.is(202);
    let _worker = site.spawn("worker --only ledger.post,analysis.run");
    site.until("select count(*) = 2 from finished_jobs").await;
    assert_eq!(site.list("jobs list --kind analysis.run").await.len(), 0);
    site.ok("jobs cancel --kind feed.ingest --state waiting").await;
    site.until("not exists (select from movement_changes)").await;
}
