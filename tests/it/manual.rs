//! The manual's examples work as they are written, once their placeholders are filled.

use serde_json::json;

use crate::support::{Site, assert_has, bank::Bank, bpmn::model, manual::examples, pick, text};

const CARTOLA: &str = "examples/checking/cartola-2026-01-a-03.csv";
const WORKBOOK: &str = "examples/checking/movimientos-2026-03-a-06.xlsx";

/// With the starter's files.
async fn site(pipelines: Option<&str>) -> Site {
    let site = Site::unmigrated("").await;
    site.shell("rm pipelines.yaml; habilitalo init").await;
    pipelines.inspect(|pipelines| site.write("pipelines.yaml", pipelines));
    site
}

/// What the shell makes of it is the id of the first thing that the command lists.
fn first_of(command: &str) -> String {
    format!("$(habilitalo --json {command} | jq -r '.[0] | .id // .anomalyId // .patternId')")
}

#[tokio::test]
async fn every_declaration_passes_check() {
    let mut site = Site::bare();
    site.env.extend(
        ["FINTOC_SECRET_KEY", "FINTOC_LINK_TOKEN", "FINTOC_WEBHOOK_SECRET", "HOOK_SECRET", "ERP_TOKEN"]
            .map(|name| (name, "set".into())),
    );
    for page in ["declarations", "books", "fintoc", "webhooks", "processes"] {
        for example in examples(&format!("docs/{page}.md"), "yaml") {
            if example.starts_with("kind:") {
                site.write("pipelines.yaml", "organizations: { acme: {} }");
                site.write("jobs/example.yaml", example);
            } else {
                site.write("jobs/example.yaml", "kind: noop");
                let acme = if example.starts_with("network:") { "organizations: { acme: {} }" } else { "" };
                site.write("pipelines.yaml", example + acme);
            }
            site.ok("check").await;
        }
    }
}

#[tokio::test]
async fn the_readers_settings_and_profile_read_a_file() {
    let [config, profile] = <[String; 2]>::try_from(examples("docs/statements.md", "yaml")).unwrap();
    let feed = format!("currency: CLP\n{config}").replace('\n', "\n        ");
    let site = Site::new(&format!(
        "organizations:\n  acme:\n    feeds:\n      card: {{ currency: CLP }}\n      bank:\n        {feed}"
    ))
    .await;
    site.import("A;Detalle;B;C\n03/04/2026;PAN;900;\n", "").await;
    assert_eq!(site.movements("bank").await, [("2026-04-03".into(), "-900".into())]);

    site.write("connectors/csv-v1/profiles/cmr-falabella.yaml", profile);
    let header = "Fecha;Descripcion;Titular/Adicional;Monto;Cuotas Pendientes;Valor Cuota";
    site.write("card.csv", format!("{header}\n14/03/2026;PAN;Titular;700;0;700\n15/03/2026;BUS*;Titular;800;0;800\n"));
    site.ok("import card.csv --feed card").await;
    assert_eq!(site.movements("card").await, [("2026-03-14".into(), "-700".into())]);
}

#[tokio::test]
async fn the_models_parts_call_a_core_and_hold_a_vote() {
    let bank = Bank::open("", async |_| r#"{"id": "E-1"}"#).await;
    let parts = examples("docs/bpmn.md", "xml").concat().replace("finora-core", "core").replace('"', "'");
    bank.publish(&model(&parts.replace("flowable:", "f:").replace("habilitalo:", "h:"), "s>post post>vote vote>e"))
        .await;
    let instance = bank.start(json!({ "evento": { "accountId": "a 1", "amount": 900 } })).await;
    bank.site.until("select count(*) = 2 from process_tasks").await;
    let call = bank.core.received().remove(0);
    assert_eq!((call.uri.path(), call.json()), ("/v1/v1/accounts/a%201/entries", json!({ "amount": 900 })));

    let member = bank.person("member", "member --group board").await;
    let task = text(&member.get("tasks").await["items"][0]["id"]);
    member.post(&format!("tasks/{task}/complete"), json!({ "variables": { "approved": false } })).await.is(200);
    let ended = bank.maker.get(&instance).await;
    assert_eq!(ended["state"], "completed");
    assert_eq!(pick(&ended["variables"], "entryId approved"), json!(["E-1", false]));
}

#[tokio::test]
async fn the_readme_takes_a_statement_to_balances() {
    let script = examples("README.md", "sh").into_iter().find(|script| script.contains("habilitalo init")).unwrap();
    let site = Site::unmigrated("").await;
    let installed = script.split_once('\n').unwrap().1.replace("~/Downloads/cartola.xlsx", WORKBOOK);
    assert_has(&site.shell(&installed).await, "assets:bank:mine");
}

#[tokio::test]
#[ignore = "needs jq"]
async fn importing_and_reviewing() {
    let (site, scripts) = (site(Some("")).await, examples("docs/importing.md", "sh"));
    site.shell(&format!("cp {CARTOLA} enero.xlsx; cp {WORKBOOK} febrero.xlsx\n{}", scripts[0])).await;
    site.ok("feeds add bank --currency CLP").await;
    site.import("Fecha;Glosa;Monto\n20/03/2026;TRASPASO;-900\n20/03/2026;PAGO;-700\n20/03/2026;GIRO;-5\n", "").await;
    site.import("Fecha;Detalle;Monto\n20/03/2026;BUS;-900\n20/03/2026;PAN;-700\n20/03/2026;SAL;-5\n", "").await;
    let answers = examples("docs/matching.md", "sh").concat().replace("ID...", "ID");
    site.shell(&answers.replace("ID", &first_of("review list"))).await;
    assert_eq!((site.movements("bank").await.len(), site.list("review list").await), (4, vec![]));
    site.ok("feeds add cash --currency CLP --connector manual-v1").await;
    site.write("entries.json", examples("docs/importing.md", "json").remove(0));
    assert_eq!(site.list("import entries.json --feed cash").await[0]["posted"], 1);
}

#[tokio::test]
#[ignore = "needs jq"]
async fn keeping_the_books_and_leaving() {
    let site = site(Some("")).await;
    site.shell(&format!(
        "habilitalo orgs add acme; habilitalo feeds add bank --currency CLP; habilitalo import {CARTOLA} --feed bank"
    ))
    .await;
    site.write("entry.json", examples("docs/books.md", "json").remove(0));
    let scripts = examples("docs/books.md", "sh");
    site.shell(&scripts[0].replace(" ID", &format!(" {}", first_of("ledger entries --status draft")))).await;
    assert_eq!(site.balance("assets:cash").await, "-62500");
    site.shell(&scripts[1]).await;
    assert!(site.folder.join("acme.zip").exists() && site.list("orgs list").await.is_empty());
}

#[tokio::test]
#[ignore = "needs jq"]
async fn acting_on_the_analysis() {
    let (site, mut script) = (site(None).await, examples("docs/analysis.md", "sh").remove(0));
    site.ok("run demo").await;
    for subject in ["anomalies", "patterns"] {
        script = script.replace(
            &format!("{subject} mark ID"),
            &format!("{subject} mark {}", first_of(&format!("{subject} list"))),
        );
    }
    site.shell(&script).await;
    assert_eq!(site.list("anomalies list --status acknowledged").await.len(), 1);
}

#[tokio::test]
#[ignore = "needs curl and openssl"]
async fn calling_the_api_and_rotating_the_secret_key() {
    let site = site(None).await;
    let server = site.serve("").await;
    let scripts = examples("docs/api.md", "sh").into_iter().map(|script| script.replace("localhost:8080", &server.url));
    let [upload, onboard] = <[String; 2]>::try_from(Vec::from_iter(scripts)).unwrap();
    site.shell(&upload.replace("habilitalo serve &", &format!("cp {WORKBOOK} cartola.xlsx"))).await;
    site.until("exists (select from journal_entries)").await;
    site.shell(&format!("KEY={}\n{onboard}", site.key("service", "").await)).await;
    assert_eq!(text(&site.json("feeds list --org customer-17").await[0]["name"]), "checking");
    site.shell(&examples("docs/operations.md", "sh").into_iter().find(|script| script.contains("rotate")).unwrap())
        .await;
    assert_has(&site.refused("serve --listen 127.0.0.1:0").await, "HABILITALO_SECRET_KEY");
}

#[tokio::test]
async fn writing_a_connector() {
    let mut site = site(Some("")).await;
    site.env.push(("SHOP_KEY", "a key".into()));
    site.shell(&examples("docs/connectors.md", "sh").remove(0)).await;
    site.ok("connector new till-v1 --transport manual").await;
    site.write("connectors/till-v1/transform.js", examples("docs/connectors.md", "js").remove(0));
    site.ok("feeds add till --connector till-v1 --currency CLP").await;
    site.write("sales.json", r#"[{ "folio": "7", "fecha": "14/03/2026", "monto": "12.500", "glosa": "Venta" }]"#);
    site.ok("import sales.json --feed till").await;
    assert_eq!(site.movements("till").await, [("2026-03-14".into(), "12500".into())]);
}
