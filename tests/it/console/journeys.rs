//! What people do, in a real browser.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;
use serde_json::json;

use super::SCRIPT;
use crate::support::{
    ONE_FEED, Site,
    bank::Bank,
    browser::{Browser, ENTER},
    http::Receiver,
    statement,
};

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_statement_goes_from_upload_to_the_ledger_and_is_undone() {
    let site = Site::new(ONE_FEED).await;
    let server = site.serve("").await;
    site.write(
        "marzo.csv",
        format!(
            "Fecha;Glosa;Monto;Saldo\n13/03/2026;ABONO;2.000.000;2.500.000\n14/03/2026;{SCRIPT};-1.250.900;1.249.100\n"
        ),
    );
    let browser = Browser::open(&server.url, "es-CL").await;
    browser.sign_in(&site.key("admin", "").await).await;
    browser.click("Empieza con una cartola.").await;
    browser.click("bank").await;
    browser.choose_file(&site.folder.join("marzo.csv")).await;
    browser.click("Vista previa").await;
    for shown in ["Comprobado: las filas cuadran", "500.000 CLP", "-1.250.900 CLP", "14 mar 2026", SCRIPT] {
        browser.sees(shown).await;
    }
    assert_eq!(site.movements("bank").await, []);
    browser.click("Confirmar la importación").await;
    browser.sees("correcto").await;
    let import = browser.script("return location.pathname").await;

    browser.click("Ver los asientos").await;
    browser.r#type("amount", &format!("1.250.900{ENTER}")).await;
    browser.script("document.querySelector('#found a[href*=entries]').click()").await;
    for shown in ["marzo.csv, línea 3", "1.249.100", SCRIPT] {
        browser.sees(shown).await;
    }
    browser.script("document.querySelector('[name=account]').value = ''").await;
    browser.r#type("account", "expenses:rent").await;
    browser.click("Crear también una regla, para las descripciones que contengan:").await;
    browser.click("Recategorizar").await;
    browser.sees("La regla rige").await;
    assert_eq!(site.balance("expenses:rent").await, "1250900");
    assert_eq!(browser.script("return [document.title, document.cookie]").await, json!(["Reglas · Habilitalo", ""]));

    browser.go(import.as_str().unwrap()).await;
    browser.click("Deshacer").await;
    browser.agree().await;
    browser.sees("Anulados: 2.").await;
    assert_eq!((site.movements("bank").await, browser.complaints().await), (vec![], vec![]));
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn unknown_columns_are_mapped_once_and_a_search_goes_through_the_whole_journal() {
    let site = Site::new(ONE_FEED).await;
    let server = site.serve("").await;
    let file = |day| format!("Kuupäev;Selgitus;Välja;Sisse\n{day}/03/2020;ÕLU;900;\n{day}/03/2020;PALK;;5000\n");
    site.write("first.csv", file(14));
    let browser = Browser::open(&server.url, "en-US").await;
    browser.sign_in(&site.key("admin", "").await).await;
    browser.go("/console/acme/feeds/bank").await;
    browser.choose_file(&site.folder.join("first.csv")).await;
    browser.click("Preview").await;
    browser.sees("The columns were not recognized").await;
    for (column, role) in [("c1", "date"), ("c2", "description"), ("c3", "money in"), ("c4", "money out")] {
        browser.r#type(column, role).await;
    }
    browser.click("Try this mapping").await;
    browser.sees("-5,000").await;
    browser.r#type("c3", "money out").await;
    browser.r#type("c4", "money in").await;
    browser.click("Import, and keep this mapping").await;
    browser.sees("The settings changed").await;
    browser.click("Import, and keep this mapping").await;
    browser.sees("succeeded").await;

    // The mapping serves every door, and leaves other layouts alone.
    assert_eq!(site.import(file(20), "").await["posted"], 2);
    assert_eq!(site.balance("assets:bank:bank").await, "8200");
    assert_eq!(site.import(statement::csv(&statement::history(1, 26_000, 300), ..), "").await["posted"], 26_000);
    browser.go("/console/acme/entries?text=olu").await;
    browser.sees("Mar 14, 2020").await;
    assert_eq!(browser.script("return document.querySelectorAll('#found tbody tr').length").await, 2);

    site.write("yearless.csv", "Fecha;Glosa;Monto;Flujo\n02/03;Kiosco;4500;Sale\n16/03;Venta;9000;Entra\n");
    browser.go("/console/acme/feeds/bank").await;
    browser.choose_file(&site.folder.join("yearless.csv")).await;
    browser.click("Preview").await;
    browser.sees("has no year").await;
    for (field, value) in [("year", "2019"), ("in", "Entra"), ("out", "Sale")] {
        browser.r#type(field, value).await;
    }
    browser.click("Try this mapping").await;
    browser.sees("-4,500").await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_failed_job_is_found_from_the_overview_and_retried() {
    static IS_MENDED: AtomicBool = AtomicBool::new(false);
    let erp = Receiver::start(async |_| {
        if IS_MENDED.load(Ordering::SeqCst) { (StatusCode::OK, "") } else { (StatusCode::BAD_REQUEST, SCRIPT) }
    })
    .await;
    let site = Site::new(&format!("{ONE_FEED}network: {{ allow: [127.0.0.1] }}")).await;
    site.write(
        "jobs/erp.yaml",
        format!("{{ kind: erp.notify, organizations: [acme], http: {{ url: '{}' }} }}", erp.url),
    );
    let server = site.serve("").await;
    let browser = Browser::open(&server.url, "en").await;
    browser.sign_in(&site.key("member", "").await).await;
    for _ in 0..3 {
        site.ok("jobs enqueue erp.notify").await;
    }
    site.until_idle().await;
    // The overview refreshes itself.
    browser.click("3Failed jobs").await;
    browser.sees(&format!("HTTP 400 Bad Request: {SCRIPT}")).await;
    IS_MENDED.store(true, Ordering::SeqCst);
    browser.click("erp.notify").await;
    browser.sees("Attempts").await;
    browser.click("Retry").await;
    browser.sees("succeeded").await;

    browser.go("/console/acme/jobs?state=failed").await;
    browser.click("All on this page").await;
    browser.click("Retry selected").await;
    browser.sees("Retried: 2.").await;
    site.until("select count(*) = 3 from finished_jobs where kind = 'erp.notify' and state = 'succeeded'").await;
    assert_eq!(browser.complaints().await, [json!(null); 0]);
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_model_is_uploaded_approved_by_a_second_person_started_and_its_task_completed() {
    let bank = Bank::open("", async |_| r#"{"threshold": 1000, "id": 7}"#).await;
    let model = include_str!("../../../processes/threshold-review.bpmn").replace("finora-core", "core");
    bank.site.write("model.bpmn", model.replace("Ask the core", &SCRIPT.replace('<', "&lt;")));
    let [maker, checker] = [
        bank.site.key_of("maker", "admin --group oficial-cumplimiento").await,
        bank.site.key_of("checker", "admin --group oficial-cumplimiento").await,
    ];
    let browser = Browser::open(&bank.server.url, "en").await;
    let become_ = async |key: &str| {
        browser.click("Sign out").await;
        browser.sees("Your key").await;
        browser.sign_in(key).await;
    };
    browser.sign_in(&maker).await;
    browser.click("Processes").await;
    browser.click("Definitions").await;
    browser.choose_file(&bank.site.folder.join("model.bpmn")).await;
    browser.click("Upload").await;
    browser.click("Submit for approval").await;
    browser.sees("another admin has to decide").await;
    let definition = browser.script("return location.pathname").await;

    become_(&checker).await;
    browser.click("1Models to approve").await;
    browser.click("Threshold and review").await;
    browser.sees(&format!("name = {SCRIPT}")).await;
    browser.click("Approve").await;
    browser.click("Activate").await;
    browser.sees("Start an instance").await;

    become_(&maker).await;
    browser.go(definition.as_str().unwrap()).await;
    browser.r#type("variables", r#"{"evento": {"accountId": "A-1", "amount": 2500000}}"#).await;
    browser.click("Start").await;
    browser.sees("a person").await;
    let instance = browser.script("return location.pathname").await;
    browser.click("My tasks").await;
    browser.click("Review the entry").await;
    browser.sees("Four eyes").await;

    become_(&checker).await;
    browser.click("1My tasks").await;
    browser.click("Review the entry").await;
    browser.sees("2,500,000").await;
    browser.r#type("field.approved", " ").await;
    browser.r#type("field.comment", &format!("Known customer{ENTER}")).await;
    browser.sees("Completed: Review the entry.").await;
    browser.go(instance.as_str().unwrap()).await;
    browser.sees("entryId = 7").await;
    let path =
        "return [...document.querySelectorAll('g.good[data-element]')].map((node) => node.dataset.element).join(' ')";
    assert_eq!(browser.script(path).await, "byHand query large review decision post booked");
    assert_eq!(bank.core.received()[1].json(), json!({ "amount": 2_500_000 }));
    assert_eq!(browser.complaints().await, [json!(null); 0]);
}
