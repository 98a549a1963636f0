//! Files that overlap, and the bank's balances as the judge of what came of them.

use habilitalo::money::Currency;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use crate::{
    layouts::{self, Layout},
    support::{ONE_FEED, Site, assert_has, pick, statement::sorted, text},
};

const COUNTS: &str = "staged duplicates inReview";
const PLAIN: &str = "Fecha;Glosa;Monto";
const JANUARY: &str = "Fecha;Glosa;Monto;Saldo\n15/01/2026;SUELDO;500;1.500\n20/01/2026;ARRIENDO;-300;1.200\n";
const FEBRUARY: &str = "Fecha;Glosa;Monto;Saldo\n14/02/2026;LUZ;-50;1.150\n";
const MARCH: &str = "Fecha;Glosa;Monto;Saldo\n16/03/2026;AGUA;-20;1.130\n";

/// Downloads that cover the ledger and overlap, in any order. Those with balances may be cut in mid-day.
fn downloads(random: &mut fastrand::Rng, lines: &[layouts::Line], in_mid_day: bool) -> Vec<std::ops::Range<usize>> {
    let is_cut = |&at: &usize| in_mid_day || at == 0 || at == lines.len() || lines[at - 1].date != lines[at].date;
    let cuts: Vec<usize> = (0..=lines.len()).filter(is_cut).collect();
    let (mut ranges, mut reached) = (Vec::new(), 0);
    while reached + 1 < cuts.len() {
        let start = reached.saturating_sub(random.usize(..4));
        reached = (reached + random.usize(4..12)).min(cuts.len() - 1);
        ranges.push(cuts[start]..cuts[reached]);
    }
    random.shuffle(&mut ranges);
    ranges
}

#[tokio::test]
async fn a_ledger_cut_into_overlapping_downloads_in_any_layouts_and_order_comes_back_whole() {
    let seeds = std::env::var("OVERLAP_SEEDS").map_or(24, |seeds| seeds.parse().unwrap());
    let feeds: Value = (0..seeds).map(|seed| (format!("f{seed}"), json!({ "currency": "CLP" }))).collect();
    let site = Site::new(&json!({ "organizations": { "acme": { "feeds": feeds } } }).to_string()).await;
    let mut reviews = 0;
    for seed in 0..seeds {
        let (random, in_mid_day) = (&mut fastrand::Rng::with_seed(seed), seed % 2 == 0);
        let lines = layouts::ledger(seed, 40, "CLP".parse::<Currency>().unwrap());
        let before = |at: usize| Decimal::from(7_000_000) + lines[..at].iter().map(|line| line.amount).sum::<Decimal>();
        let (mut names, mut any_balance, ranges) = (Vec::new(), false, downloads(random, &lines, in_mid_day));
        for range in &ranges {
            let layout = std::iter::repeat_with(|| Layout::random(random.u64(..)))
                .find(|layout| layout.has_balance || !in_mid_day)
                .unwrap();
            any_balance |= layout.has_balance;
            names.push(format!("{seed}-{}", names.len()));
            site.write(names.last().unwrap(), layout.write(&lines[range.clone()], before(range.start)));
        }
        site.ok(&format!("import --feed f{seed} {}", names.join(" "))).await;
        for review in site.list("review list").await {
            assert!(!in_mid_day, "seed {seed}: {review}");
            reviews += 1;
            site.ok(&format!("review same {}", text(&review["id"]))).await;
        }
        let expected = lines.iter().map(|line| (line.date.to_string(), line.amount.to_string()));
        assert_eq!(sorted(site.movements(&format!("f{seed}")).await), sorted(expected.collect()), "seed {seed}");
        if any_balance {
            assert_eq!(
                site.balance(&format!("assets:bank:f{seed}")).await,
                before(lines.len()).to_string(),
                "seed {seed}"
            );
        }
    }
    assert!(reviews <= seeds, "{reviews} reviews");
    site.ok("ledger verify").await;
}

/// Each row is a day of March, and the cells after the date.
fn march(header: &str, rows: &[(u32, &str)]) -> String {
    rows.iter().fold(format!("{header}\n"), |file, (day, cells)| format!("{file}2026-03-{day:02};{cells}\n"))
}

async fn answer_all(site: &Site, answer: &str) {
    for review in site.list("review list").await {
        site.ok(&format!("review {answer} {}", text(&review["id"]))).await;
    }
}

#[tokio::test]
async fn an_equal_row_on_the_day_where_two_downloads_meet_waits_for_a_person_who_is_asked_once() {
    let until_noon = march(PLAIN, &[(13, "PAN;-1"), (16, "PEAJE;-100")]);
    let from_noon = [(16, "PEAJE;-100"), (18, "LUZ;-20")];
    let longer = march(PLAIN, &[from_noon[0], from_noon[1], (19, "GAS;-3")]);
    let from_noon = march(PLAIN, &from_noon);
    for (files, answer, balance) in [
        ([&until_noon, &from_noon], "different", "-224"),
        ([&from_noon, &until_noon], "different", "-224"),
        ([&until_noon, &from_noon], "same", "-124"),
    ] {
        let site = Site::new(ONE_FEED).await;
        site.import(files[0], "").await;
        assert_has(&site.import(files[1], "--dry-run").await["entries"].to_string(), "where the two sources meet");
        assert_eq!(pick(&site.import(files[1], "").await, COUNTS), json!([1, 0, 1]));
        assert_eq!(pick(&site.import(files[1], "").await, COUNTS), json!([0, 1, 1]));
        assert_eq!(pick(&site.import(files[0], "").await, COUNTS), json!([0, 2, 0]));
        assert_eq!(site.list("review list").await.len(), 1);
        answer_all(&site, answer).await;
        for file in files {
            assert_eq!(pick(&site.import(file, "").await, COUNTS), json!([0, 2, 0]));
        }
        assert_eq!(pick(&site.import(&longer, "").await, COUNTS), json!([1, 2, 0]));
        assert_eq!(site.balance("assets:bank:bank").await, balance);
        site.ok("ledger verify").await;
    }
}

#[tokio::test]
async fn where_two_downloads_meet_only_evidence_makes_equal_rows_one() {
    const NUMBERED: &str = "Fecha;Glosa;Monto;Referencia";
    const WITH_IDS: &str = "Fecha;Glosa;Monto;Id";
    const WITH_BALANCES: &str = "Fecha;Glosa;Monto;Saldo";
    let (bread, toll, coffee, light) = ((13, "PAN;-1"), (16, "PEAJE;-100"), (16, "CAFE;-7"), (18, "LUZ;-20"));
    let plain = |rows: &[(u32, &str)]| march(PLAIN, rows);
    let one_toll = |header, cell: &str| march(header, &[(16, &format!("PEAJE;-100;{cell}"))]);
    let and_light = |header, toll: &str, light: &str| {
        march(header, &[(16, &format!("PEAJE;-100;{toll}")), (18, &format!("LUZ;-20;{light}"))])
    };
    let cases = [
        ("the same file", plain(&[toll]), plain(&[toll]), [0, 1, 0]),
        ("two shared days", plain(&[bread, toll]), plain(&[bread, toll, light]), [1, 2, 0]),
        ("a day inside the other file", plain(&[bread, toll, light]), plain(&[toll]), [0, 1, 0]),
        ("two rows in order", plain(&[bread, toll, coffee]), plain(&[toll, coffee, light]), [1, 2, 0]),
        ("a reference", one_toll(NUMBERED, "771"), and_light(NUMBERED, "771", "772"), [1, 1, 0]),
        ("an id", one_toll(WITH_IDS, "a1"), and_light(WITH_IDS, "a1", "a2"), [1, 1, 0]),
        ("a balance", one_toll(WITH_BALANCES, "900"), and_light(WITH_BALANCES, "900", "880"), [1, 1, 0]),
        ("a reference of many rows", one_toll(NUMBERED, "771"), and_light(NUMBERED, "771", "771"), [1, 0, 1]),
        ("another id", one_toll(WITH_IDS, "a1"), and_light(WITH_IDS, "a2", "a3"), [1, 0, 1]),
        ("another balance", one_toll(WITH_BALANCES, "900"), and_light(WITH_BALANCES, "500", "480"), [1, 0, 1]),
        ("a balance on one side", plain(&[bread, toll]), and_light(WITH_BALANCES, "900", "880"), [1, 0, 1]),
        ("one row more", plain(&[bread, toll]), plain(&[toll, toll, light]), [2, 0, 1]),
        ("files of one day", plain(&[toll]), plain(&[coffee, toll]), [1, 0, 1]),
        ("an old row in the later file", plain(&[bread, toll]), plain(&[(2, "TV;-50"), toll, light]), [2, 0, 1]),
        ("the same, later file first", plain(&[(2, "TV;-50"), toll, light]), plain(&[bread, toll]), [1, 0, 1]),
        ("other words", plain(&[bread, toll]), march("Fecha;Detalle;Monto", &[(16, "PEAJE SUR;-100")]), [0, 0, 1]),
    ];
    assert_second_files_give(&cases).await;
}

#[tokio::test]
async fn a_row_that_two_layouts_date_to_either_side_of_an_edge_is_not_posted_twice() {
    let bought = |rows: &[(u32, &str)]| march("Fecha operación;Glosa;Monto", rows);
    let posted = |rows: &[(u32, &str)]| march("Fecha contable;Glosa;Monto", rows);
    let (bread, friday, monday, light) =
        ((2, "PAN;-1"), (13, "FARMACIA SUR;-9"), (16, "FARMACIA SUR;-9"), (25, "LUZ;-2"));
    let fare = |header, day, balance| march(header, &[(day, &format!("BUS;-10;{balance}"))]);
    let (one, other) = ("Fecha;Glosa;Monto;Saldo", "Fecha;Detalle;Monto;Saldo");
    let cases = [
        ("posted after the edge", bought(&[bread, friday]), posted(&[monday, light]), [1, 0, 1]),
        ("bought before the edge", posted(&[monday, light]), bought(&[bread, friday]), [1, 0, 1]),
        ("in other words", bought(&[bread, friday]), posted(&[(16, "CARGO 4471;-9"), light]), [1, 0, 1]),
        ("files that share a day", bought(&[friday, (14, "GAS;-5")]), posted(&[(14, "AGUA;-4"), monday]), [1, 0, 1]),
        ("inside the other file", bought(&[bread, friday, light]), posted(&[monday, light]), [0, 2, 0]),
        ("one layout", bought(&[bread, friday]), bought(&[monday, light]), [2, 0, 0]),
        ("the same balance", fare(one, 13, 90), fare(other, 16, 90), [0, 1, 0]),
        ("balances that do not join", fare(one, 13, 90), fare(other, 16, 70), [1, 0, 0]),
        ("balances that go on", fare(one, 13, 90), fare(other, 16, 80), [1, 0, 0]),
        ("balances that lead up", fare(other, 16, 80), fare(one, 13, 90), [1, 0, 0]),
    ];
    assert_second_files_give(&cases).await;

    let (site, (_, first, second, _)) = (Site::new(ONE_FEED).await, &cases[0]);
    site.import(first, "").await;
    site.import(second, "").await;
    answer_all(&site, "same").await;
    assert_eq!(pick(&site.import(second, "").await, COUNTS), json!([0, 2, 0]));
    assert_eq!(site.balance("assets:bank:bank").await, "-12");
}

/// Each case has a feed of its own, and the counts of its second file.
async fn assert_second_files_give(cases: &[(&str, String, String, [i32; 3])]) {
    let feeds: Value = (0..cases.len()).map(|number| (format!("f{number}"), json!({ "currency": "CLP" }))).collect();
    let site = Site::new(&json!({ "organizations": { "acme": { "feeds": feeds } } }).to_string()).await;
    for (number, (case, first, second, counts)) in cases.iter().enumerate() {
        site.write("first.csv", first);
        site.write("second.csv", second);
        let imports = site.list(&format!("import first.csv second.csv --feed f{number}")).await;
        assert_eq!(pick(&imports[1], COUNTS), json!(counts), "{case}");
    }
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn the_first_statement_opens_the_account_an_older_one_moves_that_back_and_a_missing_month_is_told() {
    let site = Site::new(ONE_FEED).await;
    let openings = async || {
        let entries = site.list("ledger entries --account equity:opening-balances").await;
        entries
            .iter()
            .map(|entry| json!([entry["transactionDate"], entry["lines"][0]["amount"], entry["status"]]))
            .collect::<Value>()
    };
    assert_eq!(site.import(MARCH, "").await["proven"], false);
    assert_eq!(site.balance("assets:bank:bank").await, "1130");

    site.write("january.csv", JANUARY);
    let said = site.run("import january.csv --feed bank").await.stderr;
    assert_has(&said, "parts from the bank's balance between 2026-01-20 and 2026-03-16, by -50 CLP");
    assert_eq!(openings().await, json!([["2026-03-15", "1150", "voided"], ["2026-01-14", "1000", "posted"]]));
    assert_eq!(
        pick(&site.json("ledger reconcile --feed bank").await, "reconciledThrough partsOn"),
        json!(["2026-01-20", "2026-03-16"])
    );

    site.import(FEBRUARY, "").await;
    // Older still, and with no balances: the statement's opening figure already holds it.
    site.import("Fecha;Glosa;Monto\n20/12/2025;AGUINALDO;400\n", "").await;
    assert_has(&site.ok("ledger reconcile --feed bank").await, "agrees with the bank through 2026-03-16");
    assert_eq!(openings().await[2], json!(["2025-12-19", "600", "posted"]));
    assert_eq!((site.balance("assets:bank:bank").await, site.movements("bank").await.len()), ("1130".into(), 5));
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn the_banks_balances_follow_the_posting_date() {
    let site = Site::new(ONE_FEED).await;
    site.import("Fecha Transacción;Fecha Contable;Glosa;Monto;Saldo\n13/03/2026;13/03/2026;A;-10;90\n12/03/2026;16/03/2026;B;-5;85\n", "").await;
    let reconciled = site.json("ledger reconcile --feed bank").await;
    assert_eq!(pick(&reconciled, "reconciledThrough gaps"), json!(["2026-03-16", []]));
}

#[tokio::test]
async fn another_layout_is_matched_by_evidence_and_an_amount_alone_waits_for_a_person() {
    let site = Site::new(ONE_FEED).await;
    let first = "Fecha;Glosa;Monto\n13/03/2026;FERRETERIA SUR COMPRAS;-100\n16/03/2026;CARGO 4471;-200\n17/03/2026;KIOSCO;-300\n20/03/2026;FIN;-1\n";
    let second = "Fecha;Detalle;Cargo;Abono\n13/03/2026;Ferretería Sur Maipú;100;\n17/03/2026;SEGURO;200;\n17/03/2026;FARMACIA;300;\n20/03/2026;FIN;1;\n";
    site.import(first, "").await;
    let preview = site.import(second, "--dry-run").await;
    assert_has(&text(&preview["entries"][0]["reason"]), "worded alike");
    assert_eq!(pick(&preview, COUNTS), json!([0, 2, 2]));
    for _ in 0..2 {
        assert_eq!(pick(&site.import(second, "").await, COUNTS), json!([0, 2, 2]));
    }
    let reviews = site.list("review list").await;
    let pairs: Value = reviews
        .iter()
        .map(|review| json!([review["row"]["description"], review["candidate"]["description"]]))
        .collect();
    assert_eq!(pairs, json!([["SEGURO", "CARGO 4471"], ["FARMACIA", "KIOSCO"]]));
    assert_eq!(site.balance("assets:bank:bank").await, "-601");

    site.ok(&format!("review same {}", text(&reviews[0]["id"]))).await;
    site.ok(&format!("review different {}", text(&reviews[1]["id"]))).await;
    assert_has(
        &site.refused(&format!("review same {}", text(&reviews[1]["id"]))).await,
        "answered `different`. If that was wrong",
    );
    let counts: Value = site
        .list("imports list --limit 2")
        .await
        .iter()
        .map(|import| pick(import, "staged duplicates inReview posted"))
        .collect();
    assert_eq!(counts, json!([[0, 4, 0, 0], [1, 3, 0, 1]]));
    for file in [second, first] {
        assert_eq!(pick(&site.import(file, "").await, COUNTS), json!([0, 4, 0]));
    }
    assert_eq!(site.balance("assets:bank:bank").await, "-901");
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn two_layouts_that_share_only_a_daily_fare_are_not_shown_to_overlap() {
    let site = Site::new(ONE_FEED).await;
    let fares = |text, days: std::ops::Range<u32>| days.map(|day| (day, text)).collect::<Vec<_>>();
    site.import(march(PLAIN, &fares("BUS;-800", 8..15)), "").await;
    let later = site.import(march("Fecha;Detalle;Cargo;Abono", &fares("BUS RED;800;", 10..17)), "").await;
    assert_eq!(pick(&later, COUNTS), json!([0, 0, 7]));
    for review in site.list("review list").await {
        let answer = if text(&review["row"]["date"]).as_str() < "2026-03-15" { "same" } else { "different" };
        site.ok(&format!("review {answer} {}", text(&review["id"]))).await;
    }
    assert_eq!(site.balance("assets:bank:bank").await, "-7200");
}

#[tokio::test]
async fn a_feed_remembers_what_its_files_proved_and_whose_account_it_is() {
    let site = Site::new(&ONE_FEED.replace("CLP", "USD")).await;
    let statement = |account: &str, rows: &str| format!("Account number;{account}\n\nDate;Description;Amount\n{rows}");
    let unclear = statement("00112233", "04/05/2026;Nails;-1,230\n");
    site.write("unclear.csv", &unclear);
    site.refused("import unclear.csv --feed bank").await;
    site.import(statement("00112233", "03/25/2026;Fuel;-38.50\n"), "").await;
    site.import(unclear, "").await;
    assert_eq!(site.movements("bank").await[1], ("2026-04-05".into(), "-1230.00".into()));
    site.write("other.csv", statement("99887766", "03/26/2026;Fuel;-1.50\n"));
    assert_has(&site.refused("import other.csv --feed bank").await, "99887766");
}

#[tokio::test]
async fn a_project_adds_its_own_bank_profile() {
    let site = Site::new(ONE_FEED).await;
    let profile =
        "name: coop\nrecognize: { header: [Fecha, Glosa, Monto, Socio] }\nconfig: { sign: money_out_positive }\n";
    site.write("connectors/csv-v1/profiles/coop.yaml", profile);
    assert_eq!(site.import("Fecha;Glosa;Monto;Socio\n14/03/2026;CUOTA;900;7\n", "").await["layout"]["profile"], "coop");
    assert_eq!(site.balance("assets:bank:bank").await, "-900");
    site.write("connectors/csv-v1/profiles/coop.yaml", profile.replace("sign:", "sing:"));
    assert_has(&site.refused("check").await, "connectors/csv-v1/profiles/coop.yaml:3:");
}

#[tokio::test]
async fn a_first_name_in_common_and_a_feeds_edge_both_wait_for_a_person() {
    let cases = [
        (
            "10/03/2026;TRANSF A MARIA PEREZ;-9\n",
            "bank",
            "Detalle",
            "09/03/2026;Y;1\n13/03/2026;TRANSF A MARIA SOTO;-9\n20/03/2026;Z;2\n",
        ),
        ("31/03/2026;PROVEEDOR SUR;-9\n", "other", "Detalle", "01/04/2026;PROVEEDOR SUR;-9\n"),
    ];
    for (first, feed, header, second) in cases {
        let site = Site::new(ONE_FEED).await;
        site.ok("feeds add other --currency CLP --account assets:bank:bank").await;
        site.import(format!("Fecha;Glosa;Monto\n{first}"), "").await;
        site.write("second.csv", format!("Fecha;{header};Monto\n{second}"));
        assert_eq!(site.list(&format!("import second.csv --feed {feed}")).await[0]["inReview"], 1, "{first}");
    }
}
