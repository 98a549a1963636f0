//! Undoing an import leaves no trace in its feed, and keeps what people decided.

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{
    Site, assert_has,
    http::{Client, Server},
    pick,
    released::{Released, released},
    text,
};

const ACCOUNTS: &str = "
organizations:
  acme:
    feeds:
      bank: { currency: CLP }
      twin: { currency: CLP, account: 'assets:bank:bank' }
      savings: { currency: CLP }
      reserve: { currency: CLP }
";
const OUT: &str = "14/03/2026;TRASPASO A CUENTA DE AHORRO;-500\n";
const IN: &str = "15/03/2026;TRANSF. DESDE CTA. CORRIENTE;500\n";

/// Answers the import's id.
async fn file_into(site: &Site, feed: &str, file: &str) -> String {
    site.write("rows.csv", file);
    text(&site.list(&format!("import rows.csv --feed {feed}")).await[0]["importId"])
}

async fn into(site: &Site, feed: &str, rows: &str) -> String {
    file_into(site, feed, &format!("Fecha;Glosa;Monto\n{rows}")).await
}

async fn undo(site: &Site, import: &str) {
    site.ok(&format!("imports undo {import}")).await;
}

async fn refusal(site: &Site, feed: &str, file: &str) -> String {
    site.write("rows.csv", file);
    let ran = site.run(&format!("import rows.csv --feed {feed}")).await;
    assert_eq!(ran.status, Some(1), "{ran:#?}");
    ran.stdout + &ran.stderr
}

async fn movements(site: &Site, feed: &str, keys: &str) -> Value {
    site.list(&format!("movements --feed {feed}")).await.iter().map(|movement| pick(movement, keys)).collect()
}

async fn movement(site: &Site, feed: &str, index: usize) -> String {
    text(&movements(site, feed, "id").await[index][0])
}

async fn memory(site: &Site, feed: &str) -> Value {
    site.sql(&format!("select jsonb_strip_nulls(memory) from feeds where name = '{feed}'")).await
}

#[tokio::test]
async fn a_feed_remembers_what_its_other_files_show_whichever_is_undone() {
    let files = [
        "Fecha;Glosa;Monto\n25/01/2026;PAN;-1\n",
        "Cuenta: 11-22233-4\nFecha;Glosa;Monto\n02/25/2026;LUZ;-20\n",
        "Fecha;Glosa;Monto\n03/03/2026;GAS;-1.300.000\n",
    ];
    for undone in 0..files.len() {
        let site = Site::new(ACCOUNTS).await;
        let mut imports = Vec::new();
        for (index, file) in files.iter().enumerate() {
            imports.push(file_into(&site, "bank", file).await);
            if index != undone {
                file_into(&site, "savings", file).await;
            }
        }
        undo(&site, &imports[undone]).await;
        assert_eq!(memory(&site, "bank").await, memory(&site, "savings").await, "without file {undone}");
    }
}

#[tokio::test]
async fn the_next_file_is_read_as_if_the_undone_one_had_never_come_and_one_read_meanwhile_is_not_doubled() {
    let site = Site::new(ACCOUNTS).await;
    into(&site, "bank", "25/01/2026;PAN;-1\n").await;
    let wrong = file_into(&site, "bank", "Cuenta: 11-22233-4\nFecha;Glosa;Monto\n02/25/2026;LUZ;-20\n").await;
    let meanwhile = "Fecha;Glosa;Monto\n05/06/2026;AGUA;-4000\n";
    let misread = file_into(&site, "bank", meanwhile).await;
    undo(&site, &wrong).await;
    file_into(&site, "bank", "Cuenta: 99-88877-6\nFecha;Glosa;Monto\n03/04/2026;GAS;-300\n").await;
    assert_has(&refusal(&site, "bank", meanwhile).await, &format!("undo the import {misread}"));
    undo(&site, &misread).await;
    file_into(&site, "bank", meanwhile).await;
    assert_eq!(movements(&site, "bank", "date").await, json!([["2026-01-25"], ["2026-04-03"], ["2026-06-05"]]));
}

#[tokio::test]
async fn statistics_are_those_of_the_imports_that_remain() {
    let site = Site::new(ACCOUNTS).await;
    let show = async |feed, keys| pick(&site.json(&format!("feeds show {feed}")).await, keys);
    let counts = async |feed| show(feed, "imports totalEntries duplicates").await;
    let shared = "14/03/2026;PAN;-1\n15/03/2026;LUZ;-20\n16/03/2026;GAS;-300\n";
    let first = into(&site, "bank", &format!("13/03/2026;AGUA;-4000\n{shared}")).await;
    let second = into(&site, "bank", &format!("{shared}17/03/2026;CINE;-7\n")).await;
    let last_sync = show("bank", "lastSyncAt").await;
    let third = into(&site, "bank", shared).await;
    into(&site, "twin", shared).await;

    undo(&site, &first).await;
    assert_eq!((counts("bank").await, counts("twin").await), (json!([2, 4, 3]), json!([1, 0, 3])));
    undo(&site, &third).await;
    assert_eq!((counts("bank").await, show("bank", "lastSyncAt").await), (json!([1, 4, 0]), last_sync));
    undo(&site, &second).await;
    assert_eq!((counts("bank").await, counts("twin").await), (json!([0, 0, 0]), json!([1, 3, 0])));
    assert_eq!(show("bank", "lastSyncAt").await, json!([null]));
}

/// An admin in the console, without a browser.
struct Console(Client);

impl Console {
    async fn open(site: &Site, server: &Server) -> Self {
        let answer = server.anonymous().send("POST", "/console", format!("key={}", site.key("admin", "").await)).await;
        let cookie = answer.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        Self(server.anonymous().with("cookie", cookie))
    }

    async fn field(&self, path: &str, name: &str) -> String {
        let page = text(&self.0.get(path).await);
        Regex::new(&format!(r#"name="{name}" value="([^"]+)""#)).unwrap().captures(&page).unwrap()[1].to_owned()
    }

    /// Answers where it leads.
    async fn post(client: &Client, path: &str, body: String) -> String {
        let answer = client.send("POST", path, body).await;
        assert_eq!(answer.status, 303, "{answer:?}");
        answer.headers["location"].to_str().unwrap().to_owned()
    }

    async fn submit(&self, path: &str, fields: &str) -> String {
        Self::post(&self.0, path, format!("csrf={}&{fields}", self.field("/console/acme", "csrf").await)).await
    }

    /// Imports a file and keeps its mapping. Answers the import's id.
    async fn teach(&self, site: &Site, file: &str, columns: &str) -> String {
        let (part, csrf) = ("--B\r\nContent-Disposition: form-data; name", self.field("/console/acme", "csrf").await);
        let form =
            format!("{part}=\"csrf\"\r\n\r\n{csrf}\r\n{part}=\"file\"; filename=\"a.csv\"\r\n\r\n{file}\r\n--B--\r\n");
        let client = self.0.with("content-type", "multipart/form-data; boundary=B");
        let held = Self::post(&client, "/console/acme/feeds/bank/files", form).await;
        let preview = format!("{held}?{columns}&mapped=yes");
        let shown = self.field(&preview, "shown").await;
        let import = self.submit(&preview, &format!("{columns}&verb=confirm&shown={shown}")).await;
        site.until_idle().await;
        import.rsplit('/').next().unwrap().to_owned()
    }
}

fn unknown_layout(day: u32) -> String {
    format!("Kuupäev;Selgitus;Välja;Sisse\n{day}/03/2026;LEIB;{day};\n")
}

#[tokio::test]
async fn a_mapping_goes_with_its_import_and_the_one_that_it_replaced_comes_back_unless_forgotten() {
    let site = Site::new(ACCOUNTS).await;
    let server = site.serve("").await;
    let console = Console::open(&site, &server).await;
    let [right, swapped] =
        ["c3=debit&c4=credit", "c3=credit&c4=debit"].map(|money| format!("c1=date&c2=description&{money}"));
    console.teach(&site, &unknown_layout(13), &right).await;
    undo(&site, &console.teach(&site, &unknown_layout(17), &swapped).await).await;
    file_into(&site, "bank", &unknown_layout(21)).await;
    assert_eq!(movements(&site, "bank", "amount").await, json!([["-13"], ["-21"]]));

    let shape = console.field("/console/acme/feeds/bank", "shape").await;
    console.submit("/console/acme/feeds/bank/forget", &serde_urlencoded::to_string([("shape", shape)]).unwrap()).await;
    undo(&site, &console.teach(&site, &unknown_layout(25), &swapped).await).await;
    refusal(&site, "bank", &unknown_layout(29)).await;
}

#[tokio::test]
async fn a_movement_that_loses_its_far_side_is_paired_with_another_then_or_later() {
    let site = Site::new(ACCOUNTS).await;
    let transfers = async || -> Value {
        site.list("transfers list").await.iter().map(|one| json!([one["state"], one["to"]["account"]])).collect()
    };
    into(&site, "bank", &format!("{OUT}14/03/2026;GIRO;-70\n")).await;
    let far_sides = format!("{IN}15/03/2026;DEPOSITO;70\n");
    let (wrong, other) = (into(&site, "reserve", &far_sides).await, into(&site, "savings", &far_sides).await);
    let both_to = |account| json!([["paired", account], ["suggested", account]]);
    assert_eq!(transfers().await, both_to("assets:bank:reserve"));
    undo(&site, &wrong).await;
    assert_eq!(transfers().await, both_to("assets:bank:savings"));
    undo(&site, &other).await;
    assert_eq!(transfers().await, json!([]));
    into(&site, "savings", &far_sides).await;
    assert_eq!(transfers().await, both_to("assets:bank:savings"));
    assert_eq!(site.balance("assets:transfers").await, "0");
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn the_far_side_of_a_parted_transfer_gets_a_persons_category_back() {
    let site = Site::new(ACCOUNTS).await;
    into(&site, "bank", &format!("{OUT}15/03/2026;GIRO;-70\n16/03/2026;CHEQUE;-9\n")).await;
    for (index, account) in ["assets:transfers", "expenses:gifts", "expenses:gifts"].iter().enumerate() {
        site.ok(&format!("categorize {} {account} --counterparty Ana", movement(&site, "bank", index).await)).await;
    }
    site.ok(&format!("categorize {} --by-rules", movement(&site, "bank", 2).await)).await;
    let keys = "category categorySource counterparty";
    let before = movements(&site, "bank", keys).await;
    let savings = into(&site, "savings", &format!("{IN}16/03/2026;DEPOSITO;70\n17/03/2026;DEPOSITO;9\n")).await;
    for index in [1, 2] {
        let (out, into) = (movement(&site, "bank", index).await, movement(&site, "savings", index).await);
        site.ok(&format!("transfers pair {out} {into}")).await;
    }
    assert_eq!(site.list("transfers list --state paired").await.len(), 3);
    undo(&site, &savings).await;
    assert_eq!(movements(&site, "bank", keys).await, before);
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_persons_category_returns_with_its_row() {
    let site = Site::new(ACCOUNTS).await;
    let rows = "03/04/2026;PEAJE;-800\n03/04/2026;PEAJE;-800\n";
    let month_first = into(&site, "bank", "02/25/2026;LUZ;-20\n").await;
    let misread = into(&site, "bank", rows).await;
    site.ok(&format!("categorize {} expenses:travel --counterparty Ruta", movement(&site, "bank", 2).await)).await;
    undo(&site, &month_first).await;
    undo(&site, &misread).await;

    let keys = "date category categorySource counterparty";
    let expected = json!([
        ["2026-04-03", "expenses:uncategorized", null, null],
        ["2026-04-03", "expenses:travel", "manual", "Ruta"]
    ]);
    // The same file, now read with the day first; and then another that has the rows on other lines.
    let again = into(&site, "bank", rows).await;
    assert_eq!(movements(&site, "bank", keys).await, expected);
    undo(&site, &again).await;
    into(&site, "bank", &format!("01/04/2026;PAN;-1\n{rows}")).await;
    assert_eq!(movements(&site, "bank", keys).await.as_array().unwrap()[1..], expected.as_array().unwrap()[..]);
    assert_eq!(site.balance("expenses:travel").await, "800");
    let announced = site.events("bank.movement.created").await.pop().unwrap();
    assert_eq!(pick(&announced["data"], "category counterparty"), json!(["expenses:travel", "Ruta"]));
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn the_first_releases_imports_are_undone_as_cleanly() {
    let Released { site, .. } = &released().await;
    let undo_file = async |name: &str| {
        undo(site, &site.sql::<String>(&format!("select id::text from imports where name = '{name}'")).await).await;
    };
    let taught = memory(site, "abroad").await;
    undo_file("abroad-1.csv").await;
    assert_eq!(memory(site, "abroad").await, taught);
    undo_file("abroad-2.csv").await;
    file_into(site, "abroad", "Cuenta: 99-88877-6\nFecha;Glosa;Monto\n05/06/2026;GAS;-300\n").await;
    assert_eq!(movements(site, "abroad", "date").await, json!([["2026-04-04"], ["2026-06-05"]]));

    undo_file("mapped-1.csv").await;
    refusal(site, "mapped", &unknown_layout(29)).await;

    undo_file("checking-1.csv").await;
    site.ok("import statements/checking-1.csv --feed checking").await;
    let chosen = json!(["-18000", "expenses:tools", "Ferreteria Sur"]);
    assert!(movements(site, "checking", "amount category counterparty").await.as_array().unwrap().contains(&chosen));
    site.ok("ledger verify").await;
}
