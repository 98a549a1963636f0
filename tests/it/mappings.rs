//! Settings that a person gives for one layout, through the command line and the API.

use chrono::{Datelike, Months, NaiveDate, Utc};
use serde_json::json;

use crate::support::{Site, assert_has, text};

const PIPELINES: &str = "organizations: { acme: { feeds: { bank: { currency: CLP } } } }";
const FLAGGED: &str = "Día;Qué;Monto;Sentido\n02/03;Kiosco;4500;Sale\n16/03;Venta;9000;Entra\n";

#[tokio::test]
async fn a_mapping_is_tried_kept_and_forgotten_on_the_command_line() {
    let site = Site::new(PIPELINES).await;
    site.write("march.csv", FLAGGED);
    let map = |more: &[&str]| {
        let mut command = site.command("import march.csv --feed bank --map year=2024");
        command.args(more);
        crate::support::Process::spawn(command).end()
    };
    assert_has(&map(&[]).await.stderr, "`Sentido` (`Entra`, `Sale`)");
    assert_has(&map(&["--map", "yaer=1"]).await.stderr, "did you mean `year`");
    let directions = ["--map", "directions={Sale: out, Entra: in}"];
    assert_has(&map(&[&directions[..], &["--dry-run"]].concat()).await.stdout, "-4500");
    assert_eq!(site.json("feeds show bank").await["mappings"], json!([]));

    assert_eq!(map(&directions).await.status, Some(0));
    // One that is refused leaves the mapping as it was.
    assert_has(
        &map(&["--map", "directions.Sale=in", "--map", "directions.Entra=out"]).await.stderr,
        "already in the books",
    );
    let of_day = |day: NaiveDate| {
        format!("Día;Qué;Monto;Sentido\n{0};Bazar;4000;Sale\n{0};Cobro;8500;Entra\n", day.format("%d/%m"))
    };
    let today = Utc::now().date_naive();
    site.import(of_day(today.with_day(9).unwrap() - Months::new(6)), "").await;
    // Its year does not date what may be a later year's file.
    site.write("recent.csv", of_day(today.with_day(1).unwrap()));
    assert_has(&site.refused("import recent.csv --feed bank").await, "given for another file");
    // Another layout is read as ever.
    site.import("Fecha;Glosa;Monto\n2026-06-01;Interés;7\n", "").await;
    assert_eq!(site.balance("assets:bank:bank").await, "9007");

    let mut forget = site.command("feeds forget-mapping bank");
    forget.arg(text(&site.json("feeds show bank").await["mappings"][0]["shape"]));
    assert_eq!(crate::support::Process::spawn(forget).end().await.status, Some(0));
    assert_has(&site.refused("import march.csv --feed bank").await, "has no year");
}

#[tokio::test]
async fn an_admin_keeps_a_mapping_through_the_api_and_it_holds_where_the_last_column_begins_empty() {
    let site = Site::new(PIPELINES).await;
    let server = site.serve("").await;
    let [admin, member] = [server.client(&site.key("admin", "").await), server.client(&site.key("member", "").await)];
    let mapping = json!({ "columns": { "date": 1, "description": 2, "debit": 3, "credit": 4 } }).to_string();
    let path = format!("/api/v1/feeds/bank/imports?{}", serde_urlencoded::to_string([("mapping", mapping)]).unwrap());
    let first = "02/03/2026;Kiosco;4500;\n16/03/2026;Venta;;9000\n";
    member.send("POST", &path, first).await.problem(403, "FORBIDDEN");
    assert_eq!(member.send("POST", &format!("{path}&dryRun=true"), first).await.is(200)["staged"], 2);
    admin.send("POST", &path, "02/03/2026;Kiosco;4500;1\n").await.problem(422, "AMBIGUOUS_SIGN");
    admin.send("POST", &path, first).await.is(202);
    site.until_idle().await;

    let purchases = |month: u8, end: &str| {
        (1..=12).map(|day| format!("{day}/{month}/2026;Pan {month};100{end}\n")).collect::<String>()
    };
    site.import(purchases(5, ";"), "").await;
    site.import(purchases(7, "") + "20/07/2026;Venta;;1000\n", "").await;
    assert_eq!(site.balance("assets:bank:bank").await, "3100");
    let forgotten = admin.post("/api/v1/feeds/bank/mappings/forget", json!({ "shape": "4 columns" })).await.is(200);
    assert_eq!(forgotten["mappings"], json!([]));
}
