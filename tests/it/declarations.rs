//! `check`, and how declarations reach the database.

use crate::support::{ONE_FEED, Site, assert_has};

#[tokio::test]
async fn check_gives_file_line_and_fix() {
    let feed = |settings: &str| {
        format!("organizations:\n  acme:\n    feeds:\n      bank:\n        currency: CLP\n        {settings}\n")
    };
    let steps = |steps: &str| format!("pipelines:\n  nightly:\n    steps:\n      a: {{ job: noop }}\n      {steps}\n");
    for (pipelines, place, fix) in [
        ("organisations: {}".to_owned(), ":1:", "did you mean `organizations`?"),
        (feed("acount: assets:bank"), ":6:", "did you mean `account`?"),
        (feed("account: asets:bank"), ":6:", "did you mean `assets`?"),
        (feed("connector: csv"), ":6:", "did you mean `csv-v1`?"),
        (feed("kind: cards"), ":6:", "did you mean `card`?"),
        (feed("config: { inbx: here }"), ":6:", "did you mean `inbox`?"),
        (feed("config: { date_ordr: dmy }"), ":6:", "did you mean `date_order`?"),
        (feed("config: { inbox: \"${NO_SUCH_VARIABLE}\" }"), ":6:", "NO_SUCH_VARIABLE is not set"),
        (feed("currency: USD"), ":5:", "duplicate entry"),
        ("organizations:\n  acme:\n    timezone: America/Santigo".into(), ":3:", "did you mean `America/Santiago`?"),
        (steps("b: { job: feed.synk }"), ":5:", "did you mean `feed.sync`?"),
        (steps("b: { job: ledger.post }"), ":5:", "is internal"),
        (steps("b: { job: noop, needs: [c] }"), ":5:", "unknown step `c`"),
        (steps("b: { job: feed.sync, with: { fed: bank } }"), ":5:", "did you mean `feed`?"),
        (steps("b: { job: noop, timeout: 30 }"), ":5:", "write it like 500ms, 30s or 2h"),
        (steps("b: { job: noop, needs: [a, c] }\n      c: { job: noop, needs: [b] }"), ":5:", "cycle: b -> c -> b"),
    ] {
        let site = Site::bare();
        site.write("pipelines.yaml", &pipelines);
        let said = site.refused("check").await;
        assert_has(&said, &format!("pipelines.yaml{place}"));
        assert_has(&said, fix);
        assert!(!site.folder.join(".habilitalo").exists());
    }
}

#[tokio::test]
async fn check_reports_the_mistakes_of_every_file_at_once() {
    let site = Site::bare();
    site.write("pipelines.yaml", "pipelines:\n  a:\n    steps: { x: { job: nop } }\n  b:\n    steps: {}\n");
    site.write("jobs/post.yaml", "kind: ledger.post\nretry:\n  attemps: 3\n");
    site.write("jobs/other.yml", "\nkind: feed.injest\n");
    let said = site.refused("check").await;
    for expected in
        ["pipelines.yaml:3:", "pipelines.yaml:5:", "jobs/post.yaml:3:", "jobs/other.yml:2:", "`feed.ingest`?"]
    {
        assert_has(&said, expected);
    }
}

#[tokio::test]
async fn a_file_saved_on_windows_reads_the_same() {
    let site = Site::bare();
    let windows = format!("\u{feff}{}", ONE_FEED.replace('\n', "\r\n"));
    for bytes in [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        site.write("pipelines.yaml", bytes);
        assert_eq!(site.json("check").await["feeds"], 1);
    }
}

#[tokio::test]
async fn variables_reach_the_stored_feed() {
    let mut site = Site::unmigrated("organizations: { acme: { feeds: { bank: { currency: '${CURRENCY}' } } } }").await;
    for currency in ["USD", "EUR"] {
        site.env.push(("CURRENCY", currency.into()));
        site.ok("migrate").await;
        assert_eq!(site.json("feeds list").await[0]["currency"], currency);
    }
}

#[tokio::test]
async fn a_declared_feed_is_read_only_and_keeps_its_data_when_undeclared() {
    let site = Site::new(ONE_FEED).await;
    site.import("Fecha;Glosa;Monto\n14/03/2026;PAN;-1.500\n", "").await;
    assert_has(&site.refused("feeds add bank --currency CLP").await, "is declared in pipelines.yaml");
    site.write("pipelines.yaml", ONE_FEED.replace("CLP", "USD"));
    assert_has(&site.refused("migrate").await, "pipelines.yaml:5: organizations.acme.feeds.bank: ");
    site.write("pipelines.yaml", "");
    site.ok("migrate").await;
    assert_eq!(site.movements("bank").await.len(), 1);
    site.ok("feeds add bank --currency CLP --set decimal_mark=,").await;
}

#[tokio::test]
async fn commands_set_up_an_empty_database_together_but_leave_upgrades_to_migrate() {
    let site = Site::unmigrated(ONE_FEED).await;
    tokio::join!(site.ok("feeds list"), site.ok("jobs list"), site.ok("ledger balances"));
    site.execute("delete from _sqlx_migrations where version = (select max(version) from _sqlx_migrations)")
        .await
        .unwrap();
    assert_has(&site.refused("feeds list").await, "run `habilitalo migrate`");
    site.execute("update _sqlx_migrations set version = 9999 where version = 1").await.unwrap();
    assert_has(&site.refused("migrate").await, "belongs to a newer version");
}

#[tokio::test]
async fn the_procfile_refuses_to_start_without_a_database_url() {
    let site = Site::bare();
    site.write("pipelines.yaml", ONE_FEED);
    for line in include_str!("../../Procfile").lines() {
        let arguments = line.split_once("habilitalo ").unwrap().1;
        assert_has(&site.refused(arguments).await, "DATABASE_URL is not set");
    }
}
