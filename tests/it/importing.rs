//! From a file to the journal, through the command line.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{ONE_FEED, Site, assert_has, pick, text};

const COUNTS: &str = "staged duplicates errors posted pending";
const MARCH: &str = "Fecha;Glosa;Monto
16/03/2026;PEAJE;-1.150
16/03/2026;PEAJE;-1.150
16/03/2026;PEAJE;1.150
17/03/2026;SUELDO;900.000
";
const WITH_A_BAD_ROW: &str = "Fecha;Glosa;Monto\n16/03/2026;PAN;-900\n17/03/2026;CAFE;-12.5O0\n18/03/2026;BUS;-800\n";

#[tokio::test]
async fn equal_rows_are_kept_and_the_same_file_again_adds_none() {
    let site = Site::new(ONE_FEED).await;
    assert_eq!(pick(&site.import(MARCH, "").await, COUNTS), json!([4, 0, 0, 4, 0]));
    assert_eq!(pick(&site.import(MARCH, "").await, COUNTS), json!([0, 4, 0, 0, 0]));
    assert_has(&site.ok("import statement --feed bank").await, "Nothing new");
    let later = "Fecha,Glosa,Monto\n2026-03-16,peaje,-1150\n2026-03-16,Peaje,-1150\n2026-03-16,PEAJE.,-1150\n2026-03-17,Sueldo,900000\n";
    assert_eq!(pick(&site.import(later, "").await, COUNTS), json!([1, 3, 0, 1, 0]));
    assert_eq!(site.balance("assets:bank:bank").await, "897700");
    assert_eq!(site.balance("expenses:uncategorized").await, "3450");
    assert_eq!(site.balance("income:uncategorized").await, "901150");
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn entries_are_numbered_by_date_and_have_both_sides() {
    let site = Site::new(ONE_FEED).await;
    site.import("Fecha;Glosa;Monto\n20/03/2026;B;-5\n14/03/2026;A;7\n25/03/2026;C;-1\n", "").await;
    let entries = site.list("ledger entries").await;
    let heads: Value = entries.iter().map(|entry| pick(entry, "entryNumber description")).collect();
    assert_eq!(heads, json!([[1, "A"], [2, "B"], [3, "C"]]));
    let lines: Value = (0..2).map(|line| pick(&entries[1]["lines"][line], "accountName entryType amount")).collect();
    assert_eq!(lines, json!([["expenses:uncategorized", "debit", "5"], ["assets:bank:bank", "credit", "5"]]));
    assert_eq!(site.list("ledger entries --account expenses:uncategorized --to 2026-03-21").await.len(), 1);
    assert_eq!(site.json("ledger balances --as-of 2026-03-20").await[0]["balance"], "2");
}

#[tokio::test]
async fn an_import_shows_the_protocols_results_and_keeps_what_it_saw() {
    let site = Site::new(ONE_FEED).await;
    let id = text(&site.import(MARCH, "").await["importId"]);
    let shown = site.json(&format!("imports show {id} --rows")).await;
    let account = text(&site.json("feeds list").await[0]["accountId"]);
    let hash = |input: String| hex::encode(Sha256::digest(input));
    let toll = hash(format!("2026-03-16|1150.00|{account}|peaje"));
    let hashes: Vec<String> = (0..3).map(|row| text(&shown["ingestResult"]["entries"][row]["hash"])).collect();
    assert_eq!(hashes, [toll.clone(), hash(format!("{toll}|seq:1")), toll]);
    assert_eq!(pick(&shown["processorResult"], "processed duplicates errors"), json!([4, 0, 0]));
    assert_eq!(shown["processorResult"]["details"][0]["journalEntryId"], site.json("ledger entries").await[0]["id"]);
    assert_eq!(shown["sourceRows"][3]["raw"], json!(["17/03/2026", "SUELDO", "900.000"]));
    assert_eq!(site.sql::<Vec<u8>>("select bytes from source_chunks").await, MARCH.as_bytes());
}

#[tokio::test]
async fn an_unreadable_row_refuses_its_file_whole_and_no_other() {
    let site = Site::new(ONE_FEED).await;
    site.write("bad.csv", WITH_A_BAD_ROW);
    site.write("good.csv", MARCH);
    let ran = site.run("import bad.csv good.csv --feed bank --json").await;
    assert_eq!(ran.status, Some(1));
    assert_has(&ran.stderr, "bad.csv: line 3: ");
    assert_has(&ran.stderr, "12.5O0");
    let imports: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(pick(&imports[0], "state staged posted"), json!(["refused", 0, 0]));
    assert_eq!(pick(&imports[1], "state posted"), json!(["succeeded", 4]));
    assert_eq!(site.sql::<i64>("select count(*) from source_rows").await, 4);
    assert_has(&site.refused("import good.csv absent.csv --feed bank").await, "absent.csv is not a file");
}

#[tokio::test]
async fn partial_stages_the_rest_and_keeps_the_bad_rows() {
    let site = Site::new(ONE_FEED).await;
    let import = site.import(WITH_A_BAD_ROW, "--partial").await;
    assert_eq!(pick(&import, COUNTS), json!([2, 0, 1, 2, 0]));
    let shown = site.json(&format!("imports show {}", text(&import["importId"]))).await;
    assert_eq!(shown["ingestResult"]["entries"][1]["status"], "error");
    assert_has(&text(&shown["ingestResult"]["entries"][1]["error"]), "12.5O0");
    let mended = site.import(WITH_A_BAD_ROW.replace("5O0", "500"), "").await;
    assert_eq!(pick(&mended, COUNTS), json!([1, 2, 0, 1, 0]));
}

#[tokio::test]
async fn a_dry_run_tells_each_rows_fate_and_writes_nothing() {
    let site = Site::new(ONE_FEED).await;
    site.import("Fecha;Glosa;Monto\n16/03/2026;PEAJE;-1.150\n17/03/2026;SUELDO;900.000\n", "").await;
    let preview = site.import(format!("{MARCH}18/03/2026;NADA;0\n"), "--dry-run").await;
    let fates: Value = preview["entries"].as_array().unwrap().iter().map(|row| row["status"].clone()).collect();
    assert_eq!(fates, json!(["staged", "duplicate", "staged", "duplicate", "skipped"]));
    assert_eq!(site.sql::<i64>("select count(*) from imports").await, 1);
    let import = site.list("import statement --feed bank").await.remove(0);
    assert_eq!(pick(&import, "staged duplicates skipped"), pick(&preview, "staged duplicates skipped"));
}

#[tokio::test]
async fn a_row_that_cannot_be_posted_waits_with_its_error_until_reprocessed() {
    let feeds = |income: &str| {
        format!(
            "organizations: {{ acme: {{ feeds: {{ dollars: {{ currency: USD }}, bank: {{ currency: CLP, income_account: '{income}' }} }} }} }}"
        )
    };
    let site = Site::new(&feeds("assets:bank:dollars")).await;
    site.write("march.csv", MARCH);
    assert_eq!(site.run("import march.csv --feed bank").await.status, Some(1));
    let import = site.list("imports list").await.remove(0);
    assert_eq!(pick(&import, COUNTS), json!([4, 0, 2, 2, 0]));
    let show = format!("imports show {}", text(&import["importId"]));
    let processed = site.json(&show).await["processorResult"].take();
    assert_eq!(pick(&processed, "processed errors"), json!([2, 2]));
    assert_eq!(processed["details"][3]["error"], "the account assets:bank:dollars holds USD, not CLP");
    site.ok("ledger verify").await;

    site.write("pipelines.yaml", feeds("income:sales"));
    site.ok("migrate").await;
    assert_eq!(pick(&site.json("feeds reprocess bank").await[0], COUNTS), json!([4, 0, 0, 4, 0]));
    assert_eq!(site.balance("income:sales").await, "901150");
    assert_eq!(site.json("feeds reprocess bank").await, json!([]));
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_refused_file_is_read_again_from_the_database_once_the_feed_is_mended() {
    let site = Site::unmigrated("").await;
    site.ok("feeds add bank --currency USD").await;
    site.write("unclear.csv", "Date;Description;Amount\n2026-03-04;Nails;-1,230\n2026-03-16;Refund;4,500\n");
    assert_has(&site.refused("import unclear.csv --feed bank").await, "decimal_mark");
    std::fs::remove_file(site.folder.join("unclear.csv")).unwrap();
    site.ok("feeds add bank --currency USD --set decimal_mark=.").await;
    let id = text(&site.json("imports list").await[0]["importId"]);
    site.ok(&format!("imports reprocess {id}")).await;
    assert_eq!(site.balance("assets:bank:bank").await, "3270.00");
    assert_has(&site.refused(&format!("imports reprocess {id}")).await, "was reprocessed as");
}

#[tokio::test]
async fn reprocessing_never_books_a_row_twice_under_new_settings() {
    let site = Site::unmigrated("").await;
    site.ok("feeds add bank --currency CLP --set date_order=day_first").await;
    site.import("Fecha;Glosa;Monto\n02/03/2026;PAN;-900\n03/25/2026;BUS;-800\n", "--partial").await;
    site.ok("feeds add bank --currency CLP --set date_order=month_first").await;
    assert_has(&site.refused("feeds reprocess bank").await, "line 2: this row is already in the books");
    // Nor does importing the same file again double it, until the first reading is undone.
    for flags in ["--dry-run", ""] {
        let ran = site.run(&format!("import statement --feed bank {flags}")).await;
        assert_has(&(ran.stdout + &ran.stderr), "undo the import");
    }
    assert_eq!(site.movements("bank").await.len(), 1);
    site.ok(&format!("imports undo {}", site.sql::<String>("select id::text from imports where posted > 0").await))
        .await;
    site.ok("import statement --feed bank").await;
    assert_eq!(
        site.movements("bank").await,
        [("2026-02-03".into(), "-900".into()), ("2026-03-25".into(), "-800".into())]
    );
}

#[tokio::test]
async fn manual_entries_are_validated_and_their_ids_decide() {
    let site = Site::new("organizations: { acme: { feeds: { bank: { connector: manual-v1, currency: USD } } } }").await;
    let taxi = |id: &str| json!({ "transactionDate": "2026-03-02", "amount": "-12.50", "description": "Taxi", "sourceId": id });
    let with = |key: &str, value: Value| {
        let mut entry = taxi("c");
        entry[key] = value;
        entry
    };
    let first = site.import(json!([taxi("a"), taxi("b"), taxi("a")]).to_string(), "").await;
    assert_eq!(pick(&first, COUNTS), json!([2, 1, 0, 2, 0]));
    let reworded = json!({ "transactionDate": "2026-03-02T23:30:00-03:00", "amount": -12.5, "description": "Cab", "sourceId": "b" });
    assert_eq!(pick(&site.import(json!([taxi("c"), reworded]).to_string(), "").await, COUNTS), json!([1, 1, 0, 1, 0]));

    let wrong = [
        (with("amount", json!("-13.00")), "already used"),
        (with("amount", json!(0)), "must not be zero"),
        (with("amount", json!("45.000")), "ambiguous"),
        (with("amount", json!("1e400")), "write it like"),
        (with("amount", json!("0.00001")), "more decimals"),
        (with("description", json!(" ")), "must not be empty"),
        (with("description", json!("a\u{0}b")), "NUL"),
        (with("transactionDate", json!("2026-02-31")), "a date that exists"),
        (with("transactionDate", json!("0102-01-01")), "not between 1970"),
        (with("currency", json!("CLP")), "the feed is in USD"),
        (with("ammount", json!(1)), "did you mean `amount`?"),
    ];
    let import =
        site.import(Value::from_iter(wrong.iter().map(|(entry, _)| entry.clone())).to_string(), "--partial").await;
    let shown = site.json(&format!("imports show {}", text(&import["importId"]))).await;
    for (index, (_, cause)) in wrong.iter().enumerate() {
        assert_has(&text(&shown["ingestResult"]["entries"][index]["error"]), cause);
    }
    assert_has(&site.refused("import statement --feed bank").await, "entry 2: amount");
    assert_eq!(site.balance("assets:bank:bank").await, "-37.50");
}

#[tokio::test]
async fn a_large_number_stays_exact() {
    let site = Site::new("organizations: { acme: { feeds: { bank: { connector: manual-v1, currency: CLF } } } }").await;
    site.import(r#"[{"transactionDate": "2026-03-02", "amount": 999999999999999.9999, "description": "x"}]"#, "").await;
    assert_eq!(site.balance("assets:bank:bank").await, "999999999999999.9999");
}

#[tokio::test]
async fn organizations_keep_separate_books() {
    let site = Site::new("organizations: { a: &same { feeds: { bank: { currency: CLP } } }, b: *same }").await;
    assert_has(&site.refused("ledger balances").await, "--org: a, b");
    for organization in ["a", "b"] {
        assert_eq!(site.import(MARCH, &format!("--org {organization}")).await["posted"], 4);
        assert_eq!(site.json(&format!("ledger entries --org {organization}")).await[3]["entryNumber"], 4);
    }
    let of_a = text(&site.json("imports list --org a").await[0]["importId"]);
    assert_has(&site.refused(&format!("imports show {of_a} --org b")).await, "there is no import");
}

#[tokio::test]
async fn text_from_a_statement_stays_text() {
    let site = Site::new(ONE_FEED).await;
    let description = "'); drop table movements; -- \u{1b}[2J \\N";
    site.import(format!("Fecha\tGlosa\tMonto\n16/03/2026\t{description}\t-5\n"), "").await;
    assert!(
        text(&site.json("movements --feed bank").await[0]["description"]).starts_with("'); drop table movements; --")
    );
    assert!(!site.ok("movements --feed bank").await.contains('\u{1b}'));
}
