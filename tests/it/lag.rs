//! Files that date a movement differently, one by its purchase and one by its posting.

use serde_json::{Value, json};

use crate::support::{ONE_FEED, Site, assert_has, pick, text};

const PLAIN: &str = "Fecha;Glosa;Monto";
const PROVEN: &str = "Fecha;Glosa;Monto;Saldo";
const BOUGHT: &str = "Fecha operación;Detalle;Monto";
const BOTH: &str = "Fecha transacción;Fecha contable;Glosa;Monto;Saldo";

/// Rows are separated by spaces, and `@7` is the 7th of May.
fn file(header: &str, rows: &str) -> String {
    let cell = |cell: &str| cell.strip_prefix('@').map_or(cell.into(), |day| format!("2026-05-{day:0>2}"));
    let row = |row: &str| Vec::from_iter(row.split(';').map(cell)).join(";");
    format!("{header}\n{}\n", Vec::from_iter(rows.split(' ').map(row)).join("\n"))
}

struct Case {
    name: &'static str,
    files: Vec<String>,
    may_ask: bool,
    movements: usize,
    balance: &'static str,
}

fn cases() -> Vec<Case> {
    let case = |name, files: &[(&str, &str)], may_ask, movements, balance| Case {
        name,
        files: files.iter().map(|(header, rows)| file(header, rows)).collect(),
        may_ask,
        movements,
        balance,
    };
    let (numbered, bought_numbered) = (&*format!("{PLAIN};Documento"), &*format!("{BOUGHT};Documento"));
    vec![
        case(
            "fares to both sides of a card's cut-off",
            &[(PLAIN, "@2;FERIA;-70 @19;BUS;-8 @20;BUS;-8"), (PLAIN, "@19;BUS;-8 @20;BUS;-8 @29;GRIFO;-30")],
            true,
            6,
            "-132",
        ),
        case(
            "other posting dates and balances",
            &[
                (BOTH, "@4;@4;FERIA;-50;950 @11;@12;BUS;-8;942 @12;@12;BUS;-8;934"),
                (BOTH, "@11;@13;BUS;-8;926 @12;@14;BUS;-8;918 @20;@20;GRIFO;-18;900"),
            ],
            false,
            6,
            "900",
        ),
        case(
            "another reference",
            &[(numbered, "@4;FERIA;-50;8101 @8;BUS;-8;8117"), (bought_numbered, "@6;Bus;-8;8123 @18;Grifo;-10;8124")],
            false,
            4,
            "-76",
        ),
        case(
            "equal amounts, each posted later",
            &[
                (PROVEN, "@12;CAFE;-35;965 @14;CAFE;-35;930 @16;CAFE;-35;895"),
                (BOUGHT, "@11;Cafe;-35 @12;Cafe;-35 @14;Cafe;-35"),
            ],
            true,
            3,
            "895",
        ),
        case(
            "balances that go on from a third file",
            &[
                (PROVEN, "@11;FERIA;-10;990 @12;GRIFO;-90;900"),
                (BOUGHT, "@12;Botica;-28"),
                (PROVEN, "@13;BOTICA;-28;872 @14;KIOSCO;-2;870"),
            ],
            true,
            4,
            "870",
        ),
        case(
            "a review that is open during the next import",
            &[(PLAIN, "@4;BUS;-8"), (BOUGHT, "@8;Bus;-8"), (BOUGHT, "@4;Bus;-8 @8;Bus;-8")],
            true,
            2,
            "-16",
        ),
        case(
            "an earlier row on the opening day",
            &[(PROVEN, "@14;GRIFO;-60;640 @15;KIOSCO;-40;600"), (PLAIN, "@14;FERIA;-300 @14;GRIFO;-60 @15;KIOSCO;-40")],
            true,
            3,
            "600",
        ),
        case(
            "a purchase before the opening day, posted after it",
            &[
                (BOUGHT, "@4;Feria;-700 @5;Cine;-50 @7;Grifo;-10"),
                (PROVEN, "@5;CINE;-50;950 @6;FERIA;-700;250 @7;GRIFO;-10;240"),
            ],
            true,
            3,
            "240",
        ),
        case(
            "a posting nineteen days later",
            &[
                (BOTH, "@1;@1;FERIA;-10;990 @2;@21;MOLINO;-500;490 @22;@22;GRIFO;-10;480"),
                (PROVEN, "@1;FERIA;-10;990 @21;MOLINO;-500;490 @22;GRIFO;-10;480"),
            ],
            false,
            3,
            "480",
        ),
    ]
}

#[tokio::test]
async fn small_histories_end_right_in_both_orders() {
    for Case { name, mut files, may_ask, movements, balance } in cases() {
        for _ in 0..2 {
            let site = Site::new(ONE_FEED).await;
            for file in &files {
                site.import(file, "").await;
            }
            while let Some(review) = site.list("review list").await.first() {
                assert!(may_ask, "{name}: {review}");
                let answer = if site.movements("bank").await.len() < movements { "different" } else { "same" };
                site.ok(&format!("review {answer} {}", text(&review["id"]))).await;
            }
            let books = (site.movements("bank").await.len(), site.balance("assets:bank:bank").await);
            assert_eq!(books, (movements, balance.into()), "{name}");
            assert_eq!(site.list("review rematch").await[0]["inReview"], 0, "{name}");
            site.ok("ledger verify").await;
            files.reverse();
        }
    }
}

/// Two card statements that have only the fares in common.
async fn two_cycles() -> (Site, Vec<Value>) {
    let site = Site::new(ONE_FEED).await;
    site.import(file(BOUGHT, "@2;FERIA;-70 @18;BUS;-8 @19;BUS;-8 @20;BUS;-8"), "").await;
    site.import(file(BOUGHT, "@18;BUS;-8 @19;BUS;-8 @20;BUS;-8 @31;GRIFO;-30"), "").await;
    let reviews = site.list("review list").await;
    assert_eq!(Value::from_iter(reviews.iter().map(|review| review["doubtSize"].clone())), json!([3, 3, 3]));
    (site, reviews)
}

#[tokio::test]
async fn one_answer_settles_the_rest_of_a_doubt() {
    let (site, reviews) = two_cycles().await;
    assert_has(&site.ok("review list").await, "--all");
    site.ok(&format!("review same {}", text(&reviews[0]["id"]))).await;
    site.ok(&format!("review different --all {}", text(&reviews[2]["id"]))).await;
    assert_eq!((site.list("review list").await, site.balance("assets:bank:bank").await), (vec![], "-140".into()));

    let (site, reviews) = two_cycles().await;
    let server = site.serve("").await;
    let (member, path) =
        (server.client(&site.key("admin", "").await), format!("reviews/{}/answer", text(&reviews[1]["id"])));
    let answered = member.post(&path, json!({ "answer": "same", "all": true })).await.is(200);
    assert_eq!(pick(&answered, "answer doubtSize"), json!(["same", 0]));
    member.post(&path, json!({ "answer": "same", "all": true })).await.problem(409, "ALREADY_ANSWERED");
    assert_eq!((member.items("reviews").await, site.balance("assets:bank:bank").await), (vec![], "-124".into()));
}

#[tokio::test]
async fn a_later_file_that_settles_a_doubt_closes_it() {
    let once = "@18;BUS;-8 @19;BUS;-8 @20;BUS;-8";
    let twice = "@18;BUS;-8 @18;BUS;-8 @19;BUS;-8 @19;BUS;-8 @20;BUS;-8 @20;BUS;-8";
    for (fares, balance) in [(once, "-124"), (twice, "-148")] {
        let (site, _) = two_cycles().await;
        let whole = site.import(file(BOUGHT, &format!("@2;FERIA;-70 {fares} @31;GRIFO;-30")), "").await;
        assert_eq!(pick(&whole, "staged inReview"), json!([0, 0]));
        assert_eq!((site.list("review list").await, site.balance("assets:bank:bank").await), (vec![], balance.into()));
        site.ok("ledger verify").await;
    }
}

#[tokio::test]
async fn undoing_the_file_that_rows_wait_on_posts_them() {
    let (site, _) = two_cycles().await;
    site.ok(&format!("imports undo {}", text(&site.list("imports list").await[1]["importId"]))).await;
    assert_eq!((site.list("review list").await, site.balance("assets:bank:bank").await), (vec![], "-54".into()));
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_weekly_payment_is_asked_about_beside_the_row_of_its_own_day() {
    let site = Site::new(ONE_FEED).await;
    let earlier = "@6;LUZ;-51 @6;AGUA;-42 @6;GAS;-43 @6;RED;-44 @6;FONO;-45";
    let shared = "@7;SUELDO;845 @8;PAN;-2 @12;PIZZA;-31 @14;SUELDO;845 @15;GRIFO;-72 @20;CINE;-9 @22;TAXI;-3";
    site.import(file(PLAIN, &format!("{earlier} {shared}")), "").await;
    let shared = "@3;PAN;-2 @7;SUELDO;845 @10;PIZZA;-31 @13;GRIFO;-72 @14;SUELDO;845 @18;CINE;-9 @20;TAXI;-3";
    site.import(file(BOUGHT, &format!("{shared} @25;BOTICA;-37 @28;SUELDO;845")), "").await;
    let days = |review: &Value| json!([review["row"]["date"], review["candidate"]["date"]]);
    assert_eq!(
        Value::from_iter(site.list("review list").await.iter().map(days)),
        json!([["2026-05-07", "2026-05-07"]])
    );
}

#[tokio::test]
async fn a_review_names_a_file_that_still_has_the_movement() {
    let site = Site::new(ONE_FEED).await;
    site.write("first.csv", file(PLAIN, "@2;FERIA;-70 @4;GRIFO;-30 @9;CINE;-9"));
    site.write("second.csv", file(BOUGHT, "@2;Feria;-70 @4;Grifo;-30 @9;Cine;-9"));
    let imports = site.list("import first.csv second.csv --feed bank").await;
    site.ok(&format!("imports undo {}", text(&imports[0]["importId"]))).await;
    site.import(file("Fecha;Concepto;Importe", "@4;CARGO;-30"), "").await;
    assert_eq!(site.list("review list").await[0]["candidate"]["source"], "second.csv");
}

#[tokio::test]
async fn an_opening_that_the_files_leave_open_is_an_estimate_until_an_older_statement_comes() {
    let site = Site::new(ONE_FEED).await;
    let around = "@6;FERIA;-11 @9;BUS;-8 @9;BUS;-8 @10;BUS;-8 @10;GRIFO;-22 @14;CINE;-33";
    site.import(file(BOUGHT, around), "").await;
    let inside = site.import(file(PROVEN, "@10;FERIA;-11;481 @11;BUS;-8;473 @12;GRIFO;-22;451"), "").await;
    let server = site.serve("").await;
    let (api, path) = (server.client(&site.key("admin", "").await), format!("imports/{}", text(&inside["importId"])));
    assert_eq!(api.get(&path).await["estimatedOpenings"], json!(["assets:bank:bank"]));
    assert_has(&site.ok("ledger reconcile --feed bank").await, "is an estimate");

    let older = "@3;ABONO;100;500 @9;BUS;-8;492 @10;FERIA;-11;481 @11;BUS;-8;473";
    let older = site.import(file(PROVEN, older), "").await;
    assert_eq!(api.get(&path).await["estimatedOpenings"], json!([]));
    assert_eq!(site.balance("equity:opening-balances").await, "400");
    assert_has(&site.ok(&format!("imports undo {}", text(&older["importId"]))).await, "The opening balance changed by");
}
