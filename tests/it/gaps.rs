//! Where the books part from the bank, and why.

use chrono::NaiveDate;
use regex::Regex;
use serde_json::{Value, json};

use crate::support::{
    ONE_FEED, Site, assert_has,
    fintoc::{Fintoc, day, movement},
    pick, text,
};

const JANUARY: (&str, &str) = ("01/01 31/01", "15/01;SUELDO;500;1500 20/01;ARRIENDO;-300;1200");
const FEBRUARY: (&str, &str) = ("01/02 28/02", "10/02;GAS;-30;1170 14/02;LUZ;-20;1150");
const MARCH: (&str, &str) = ("01/03 31/03", "16/03;AGUA;-40;1110 27/03;PAN;-10;1100");

/// A statement of 2026 from its period, if any, and its rows, with or without their balances.
fn file((period, rows): (&str, &str)) -> String {
    let title = period.split_once(' ').map(|(start, end)| format!("Desde;{start}/2026;Hasta;{end}/2026\n\n"));
    let has_balances = rows.split(' ').all(|row| row.matches(';').count() == 3);
    let header = if has_balances { "Fecha;Glosa;Monto;Saldo" } else { "Fecha;Detalle;Importe" };
    let rows: String = rows.split(' ').map(|row| row.replacen(';', "/2026;", 1) + "\n").collect();
    format!("{}{header}\n{rows}", title.unwrap_or_default())
}

fn without_balances((period, rows): (&str, &str)) -> String {
    file((period, &rows.split(' ').map(|row| row.rsplit_once(';').unwrap().0).collect::<Vec<_>>().join(" ")))
}

/// What the import warns of.
async fn warnings(site: &Site, content: String, flags: &str) -> String {
    site.write("statement", content);
    let ran = site.run(&format!("import statement --feed bank {flags}")).await;
    assert_eq!(ran.status, Some(0), "{ran:#?}");
    ran.stderr.lines().filter(|line| line.starts_with("warning")).collect::<Vec<_>>().join("\n")
}

async fn quietly(site: &Site, files: impl IntoIterator<Item = String>) {
    for content in files {
        for flags in ["--dry-run", ""] {
            assert_eq!(warnings(site, content.clone(), flags).await, "", "{flags} {content}");
        }
    }
}

/// Each as its cause, amount and count of rows.
async fn gaps(site: &Site) -> Value {
    let found = site.json("ledger reconcile --feed bank").await;
    found["gaps"].as_array().unwrap().iter().map(|gap| pick(gap, "cause missing count")).collect()
}

async fn reconciled_through(site: &Site) -> Value {
    site.json("ledger reconcile --feed bank").await["reconciledThrough"].clone()
}

#[tokio::test]
async fn a_proven_statement_reconciles_through_the_end_of_its_period() {
    let site = Site::new(ONE_FEED).await;
    let is_reconciled = async || site.list("ledger reconcile --month 2026-03").await[0]["reconciled"].clone();
    site.import(file(("", MARCH.1)), "").await;
    assert_eq!(is_reconciled().await, false);
    let stated = site.import(file(MARCH), "").await;
    assert_eq!((is_reconciled().await, reconciled_through(&site).await), (json!(true), json!("2026-03-31")));
    site.ok(&format!("imports undo {}", text(&stated["importId"]))).await;
    assert_eq!(is_reconciled().await, false);
}

#[tokio::test]
async fn a_month_downloaded_half_way_holds_no_further_than_the_next_file_allows() {
    let site = Site::new(ONE_FEED).await;
    quietly(&site, [file((MARCH.0, "02/03;SAL;-5;1155 05/03;TE;-5;1150"))]).await;
    let april = file(("01/04 30/04", "06/04;SOL;-7;1093 14/04;RIO;-3;1090"));
    assert_has(&warnings(&site, april, "").await, "covers 2026-03-06 to 2026-03-31");
    assert_eq!(reconciled_through(&site).await, "2026-03-05");
    quietly(&site, [file(("", MARCH.1))]).await;
    assert_eq!((gaps(&site).await, reconciled_through(&site).await), (json!([]), json!("2026-04-30")));
}

#[tokio::test]
async fn a_missing_month_is_told_by_the_import_that_leaves_it_out_until_it_is_imported() {
    for (write, missing) in [(file as fn((&str, &str)) -> String, json!("-50")), (without_balances, Value::Null)] {
        for [first, second] in [[JANUARY, MARCH], [MARCH, JANUARY]] {
            let site = Site::new(ONE_FEED).await;
            quietly(&site, [write(first)]).await;
            let foreseen = warnings(&site, write(second), "--dry-run").await;
            assert_has(&foreseen, "a period is missing. Import the statement that covers 2026-02-01 to 2026-02-28.");
            assert_eq!(warnings(&site, write(second), "").await, foreseen);
            assert_eq!(gaps(&site).await, json!([["missing_period", missing, 0]]));
            assert_has(&site.ok("ledger reconcile --feed bank").await, &foreseen["warning: ".len()..]);

            quietly(&site, [write(("01/04 30/04", "06/04;SOL;-7;1093 14/04;RIO;-3;1090")), write(FEBRUARY)]).await;
            assert_eq!(gaps(&site).await, json!([]));
            site.ok(&format!("imports undo {}", text(&site.list("imports list").await[0]["importId"]))).await;
            assert_eq!(gaps(&site).await, json!([["missing_period", missing, 0]]));
        }
    }
}

#[tokio::test]
async fn files_that_are_previewed_together_fill_one_anothers_gaps() {
    let site = Site::new(ONE_FEED).await;
    for (name, month) in [("1", JANUARY), ("2", FEBRUARY), ("3", MARCH)] {
        site.write(name, file(month));
    }
    let warned = async |names: &str| {
        site.run(&format!("import {names} --feed bank --dry-run")).await.stderr.matches("a period is missing").count()
    };
    assert_eq!([warned("1 3").await, warned("1 3 2").await], [1, 0]);
}

#[tokio::test]
async fn files_that_follow_or_overlap_one_another_raise_no_alarm() {
    let weekdays = [("02/01 30/01", JANUARY.1), ("02/02 27/02", FEBRUARY.1), ("02/03 31/03", MARCH.1)];
    let overlapping = ("18/01 12/02", "20/01;ARRIENDO;-300;1200 10/02;GAS;-30;1170");
    for files in [
        weekdays.map(file).to_vec(),
        [JANUARY, overlapping, FEBRUARY, MARCH].map(file).to_vec(),
        [JANUARY, FEBRUARY, MARCH].map(|(_, rows)| file(("", rows))).to_vec(),
        [JANUARY, ("", FEBRUARY.1), MARCH].map(without_balances).to_vec(),
        vec![file(weekdays[0]), without_balances(FEBRUARY), file(weekdays[2])],
    ] {
        let site = Site::new(ONE_FEED).await;
        let (last, others) = files.split_last().unwrap();
        for content in others {
            site.import(content, "").await;
        }
        quietly(&site, [last.clone()]).await;
        assert_eq!(gaps(&site).await, json!([]), "{files:?}");
    }
}

#[tokio::test]
async fn a_file_with_no_balances_narrows_a_missing_period_or_ends_it() {
    let site = Site::new(ONE_FEED).await;
    site.import(file(JANUARY), "").await;
    site.import(file(MARCH), "").await;
    for flags in ["--dry-run", ""] {
        let said = warnings(&site, file(("01/02 12/02", "10/02;GAS;-30")), flags).await;
        assert_has(&said, "by -20 CLP: a period is missing. Import the statement that covers 2026-02-13 to 2026-02-28");
    }
    quietly(&site, [file(("", "14/02;LUZ;-20"))]).await;
}

#[tokio::test]
async fn a_month_left_out_is_told_even_if_the_balances_join() {
    let site = Site::new(ONE_FEED).await;
    site.import(file(JANUARY), "").await;
    let said = warnings(&site, file((MARCH.0, "16/03;AGUA;-40;1160 27/03;PAN;-10;1150")), "").await;
    assert_has(&said, "though its balances join: a period is missing");
}

#[tokio::test]
async fn days_that_fintoc_has_read_are_not_missing() {
    let fintoc = Fintoc::start(vec![("CLP", vec![movement("a", 5, -70, "PEAJE")])]).await;
    let site = Site::new(&fintoc.project()).await;
    site.ok("feeds sync bank").await;
    let account: String = site.sql("select a.name from link_accounts join accounts a on a.id = account_id").await;
    site.ok(&format!("feeds add files --currency CLP --account {account}")).await;
    for (start, end) in [(day(120), day(90)), (day(60), day(30))] {
        let [start, end] = [start, end].map(|day: NaiveDate| day.to_string());
        site.write("statement", format!("Desde;{start};Hasta;{end}\n\nFecha;Glosa;Monto\n{start};PAN;-10\n"));
        site.ok("import statement --feed files").await;
    }
    assert_eq!(site.json("ledger reconcile --feed files").await["gaps"], json!([]));
}

#[tokio::test]
async fn rows_in_review_are_the_cause_until_they_are_answered() {
    let site = Site::new(ONE_FEED).await;
    site.import(file(("", "13/03;KIOSCO;-7 17/03;CARGO;-40 28/03;FIN;-10")), "").await;
    let said =
        warnings(&site, file((MARCH.0, "13/03;KIOSCO;-7;1150 16/03;AGUA;-40;1110 28/03;FIN;-10;1100")), "").await;
    assert_has(&said, "by -40 CLP: 1 row waits in review");
    assert_eq!(gaps(&site).await, json!([["in_review", "-40", 1], ["in_review", "40", 1]]));

    site.ok(&format!("review different {}", text(&site.list("review list").await[0]["id"]))).await;
    assert_eq!(gaps(&site).await, json!([["surplus", "40", 1]]));
}

#[tokio::test]
async fn a_waiting_row_that_no_statement_shows_is_not_blamed_for_a_wrong_answer() {
    let site = Site::new(ONE_FEED).await;
    site.import(file((MARCH.0, "13/03;KIOSCO;-7;1150 16/03;AGUA;-40;1110 17/03;GAS;-40;1070 28/03;FIN;-10;1060")), "")
        .await;
    site.import(file(("", "13/03;KIOSCO;-7 16/03;CARGO;-40 17/03;PAGO;-40 28/03;FIN;-10")), "").await;
    let reviews = site.list("review list").await;
    assert_eq!(reviews.len(), 2);
    site.ok(&format!("review different {}", text(&reviews[0]["id"]))).await;
    assert_eq!(gaps(&site).await, json!([["surplus", "40", 1]]));
}

#[tokio::test]
async fn rows_of_a_closed_period_are_told_of() {
    let site = Site::new(ONE_FEED).await;
    quietly(&site, [file(JANUARY)]).await;
    site.ok("ledger close --through 2026-02-12").await;
    assert_has(&warnings(&site, file(FEBRUARY), "").await, "1 movement of a closed period went into the books");
    quietly(&site, [file(FEBRUARY), file(MARCH)]).await;
}

#[tokio::test]
async fn a_surplus_is_named_whether_a_file_or_a_person_brought_it() {
    let site = Site::new(ONE_FEED).await;
    quietly(&site, [FEBRUARY, MARCH].map(file)).await;
    let said = warnings(&site, file(("", "20/03;FANTASMA;-77")), "").await;
    assert_has(
        &said,
        "a surplus of 1 row that the statement does not show: 2026-03-20, -77 CLP, \"FANTASMA\" (entry 6)",
    );

    site.ok("ledger expense 33 Taxi --account assets:bank:bank --date 2026-03-30").await;
    assert_has(
        &site.ok("ledger reconcile --feed bank").await,
        "2026-03-30, -33 CLP, \"Taxi\" (entry 7, written by hand)",
    );
    assert_eq!(gaps(&site).await, json!([["surplus", "77", 1], ["surplus", "33", 1]]));
    for entry in [6, 7] {
        site.ok(&format!("ledger void {entry} --reason mistake")).await;
    }
    assert_eq!(gaps(&site).await, json!([]));
}

#[tokio::test]
async fn a_persons_entry_between_statements_that_join_is_a_surplus() {
    let site = Site::new(ONE_FEED).await;
    quietly(&site, [JANUARY, FEBRUARY].map(|(_, rows)| file(("", rows)))).await;
    site.ok("ledger expense 33 Taxi --account assets:bank:bank --date 2026-02-01").await;
    assert_eq!(gaps(&site).await, json!([["surplus", "33", 1]]));
}

#[tokio::test]
async fn a_persons_entry_that_has_been_cleared_is_no_surplus() {
    let site = Site::new(ONE_FEED).await;
    site.import(file(MARCH), "").await;
    site.ok("ledger expense 10 Pan --account assets:bank:bank --date 2026-03-25").await;
    site.ok("ledger expense 33 Taxi --account assets:bank:bank --date 2026-03-26").await;
    assert_eq!(gaps(&site).await, json!([["surplus", "33", 1]]));
}

#[tokio::test]
async fn a_row_that_failed_to_post_is_named() {
    let feeds = "dollars: { currency: USD }, bank: { currency: CLP, income_account: 'assets:bank:dollars' }";
    let site = Site::new(&format!("organizations: {{ acme: {{ feeds: {{ {feeds} }} }} }}")).await;
    site.write("statement", file(JANUARY));
    let said = site.refused("import statement --feed bank").await;
    assert_has(&said, "the books lack: 2026-01-15, 500 CLP, \"SUELDO\" (not posted)");
    assert_eq!(gaps(&site).await, json!([["unbooked", "500", 1]]));
}

#[tokio::test]
async fn causes_in_the_same_days_each_have_their_share() {
    let site = Site::new(ONE_FEED).await;
    site.import(file(JANUARY), "").await;
    site.import(file(MARCH), "").await;
    site.ok("ledger expense 33 Taxi --account assets:bank:bank --date 2026-03-02").await;
    site.ok("ledger void 4 --reason mistake").await;
    assert_eq!(gaps(&site).await, json!([["missing_period", "-50", 0], ["surplus", "33", 1], ["unbooked", "-40", 1]]));
    let said = site.ok("ledger reconcile --feed bank").await;
    assert_has(&said, "the bank shows 1 row that the books lack: 2026-03-16, -40 CLP, \"AGUA\" (entry 4, voided)");
}

#[tokio::test]
async fn a_row_that_could_not_be_read_is_no_missing_period() {
    let site = Site::new(ONE_FEED).await;
    site.write("statement", file((MARCH.0, "16/03;AGUA;-40;1110 20/03;TE;x;1105 27/03;PAN;-5;1100 28/03;SAL;-5;1095")));
    assert_has(&site.run("import statement --feed bank --partial").await.stderr, "1 row that could not be read");
    assert_eq!(gaps(&site).await, json!([["unbooked", "-5", 1]]));
}

#[tokio::test]
async fn a_purchase_that_the_bank_posts_days_later_is_neither_missing_nor_a_surplus() {
    let site = Site::new(ONE_FEED).await;
    site.import(file(("", "09/02;FERRETERIA;-30 27/02;FARMACIA;-40 10/03;PANADERIA;-10")), "").await;
    site.import(file((FEBRUARY.0, "02/02;SAL;-5;1195 09/02;TE;-6;1189 11/02;FERRETERIA;-30;1159")), "").await;
    let march = file((MARCH.0, "02/03;FARMACIA;-40;1119 10/03;PANADERIA;-10;1109"));
    assert_eq!(warnings(&site, march.clone(), "--dry-run").await, "");
    site.import(&march, "").await;
    for review in site.list("review list").await {
        site.ok(&format!("review same {}", text(&review["id"]))).await;
    }
    assert_eq!(site.balance("assets:bank:bank").await, "1109");
    let found = gaps(&site).await;
    assert!(found.as_array().unwrap().iter().all(|gap| gap[0] == "other_day"), "{found}");
    quietly(&site, [march]).await;
}

#[tokio::test]
async fn the_api_and_the_console_show_a_gap_before_and_after_the_import() {
    let site = Site::new(ONE_FEED).await;
    site.import(file(JANUARY), "").await;
    let (server, key) = (site.serve("").await, site.key_of("ana", "admin").await);
    let api = server.client(&key);
    let preview = api.send("POST", "feeds/bank/imports?dryRun=true", file(MARCH)).await.is(200);
    assert_eq!(
        pick(&preview["gaps"][0], "cause after by missing period"),
        json!(["missing_period", "2026-01-31", "2026-03-16", "-50", { "start": "2026-02-01", "end": "2026-02-28" }])
    );

    let signed_in = server.anonymous().send("POST", "/console", format!("key={key}")).await;
    let cookie = signed_in.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let console = server.anonymous().with("cookie", cookie);
    let page =
        async |path: &str, language| text(&console.with("accept-language", language).send("GET", path, "").await.body);
    let form = page("/console/acme/feeds/bank", "en").await;
    let token = &Regex::new(r#"name="csrf" value="(\w+)""#).unwrap().captures(&form).unwrap()[1];
    let part =
        |name: &str, content: &str| format!("--cut\r\nContent-Disposition: form-data; {name}\r\n\r\n{content}\r\n");
    let upload =
        part("name=\"csrf\"", token) + &part("name=\"file\"; filename=\"march\"", &file(MARCH)) + "--cut--\r\n";
    let uploader = console.with("content-type", "multipart/form-data; boundary=cut");
    let held = uploader.send("POST", "/console/acme/feeds/bank/files", upload).await;
    let missing = "A period is missing: import the statement from 1 Feb 2026 to 28 Feb 2026.";
    assert_has(&page(held.headers["location"].to_str().unwrap(), "en").await, missing);

    let import = format!("imports/{}", text(&site.import(file(MARCH), "").await["importId"]));
    assert_eq!(api.get(&import).await["gaps"], preview["gaps"]);
    site.ok("ledger expense 33 Taxi --account assets:bank:bank --date 2026-03-30").await;
    for path in [&import, "reconciliation/account?name=assets:bank:bank"].map(|path| format!("/console/acme/{path}")) {
        assert_has(&page(&path, "en").await, missing);
        let spanish = page(&path, "es").await;
        for words in ["Falta un período", "1 fila de más", "Taxi", "asiento 6"] {
            assert_has(&spanish, words);
        }
    }
}
