//! Rules, transfers, and one movement from two sources.

use serde_json::{Value, json};

use crate::support::{
    Site, assert_has,
    fintoc::{Fintoc, day, movement},
    pick, text,
};

const THREE_ACCOUNTS: &str = "
organizations:
  acme:
    feeds: { bank: { currency: CLP }, savings: { currency: CLP }, card: { currency: CLP, kind: card, config: { sign: money_out_positive } } }
    rules:
      - { match: { description: 'líder|jumbo', max_amount: 100, direction: out }, account: expenses:groceries, counterparty: Super }
      - { match: { description: '^ahorro mensual', feed: bank }, account: assets:bank:savings }
rules:
  - { match: { description: lider }, account: expenses:shopping }
";

async fn into(site: &Site, feed: &str, rows: &str) -> Value {
    site.write("rows.csv", format!("Fecha;Glosa;Monto\n{rows}"));
    site.list(&format!("import rows.csv --feed {feed}")).await.remove(0)
}

async fn categories(site: &Site, feed: &str) -> Vec<String> {
    site.list(&format!("movements --feed {feed}")).await.iter().map(|movement| text(&movement["category"])).collect()
}

#[tokio::test]
async fn rules_apply_in_order_when_posting_and_again_over_the_past_but_not_over_a_persons_choice() {
    let site = Site::new(THREE_ACCOUNTS).await;
    let file =
        "14/03/2026;COMPRA LIDER;-100\n15/03/2026;Líder Express;-101\n16/03/2026;COPEC;-7\n17/03/2026;COPEC;-8\n";
    into(&site, "bank", file).await;
    assert_eq!(
        categories(&site, "bank").await,
        ["expenses:groceries", "expenses:shopping", "expenses:uncategorized", "expenses:uncategorized"]
    );
    let created = site.events("bank.movement.created").await;
    assert_eq!(
        pick(&created[0]["data"], "category categorySource counterparty"),
        json!(["expenses:groceries", "rule", "Super"])
    );

    let chosen = text(&created[3]["data"]["movementId"]);
    site.ok(&format!("categorize {chosen} expenses:gifts")).await;
    let server = site.serve("").await;
    let admin = server.client(&site.key("admin", "").await);
    let rules = json!([{ "match": { "description": "copec|express" }, "account": "expenses:fuel" }]);
    assert_eq!(admin.post("rules/preview", json!({ "rules": rules })).await.is(200)["total"], 2);
    assert_has(
        &admin
            .put("rules", json!([{ "match": { "description": "(" }, "account": "expenses:x" }]))
            .await
            .problem(422, "INVALID_RULE"),
        "rules.0.match.description",
    );
    admin.put("rules", rules).await.is(200);
    for _ in 0..2 {
        admin
            .when(&format!("runs/{}", text(&admin.post("rules/run", json!({})).await.is(202)["runId"])), "succeeded")
            .await;
    }
    assert_eq!(
        categories(&site, "bank").await,
        ["expenses:groceries", "expenses:fuel", "expenses:fuel", "expenses:gifts"]
    );
    assert_eq!((site.list("ledger entries").await.len(), site.events("bank.movement.updated").await.len()), (7, 3));
    assert_eq!(into(&site, "bank", file).await["duplicates"], 4);

    site.ok(&format!("categorize {chosen} --by-rules")).await;
    assert_eq!(site.balance("expenses:fuel").await, "116");
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn a_transfer_and_a_card_payment_are_neither_income_nor_spending_whichever_side_comes_first() {
    let files = [
        (
            "bank",
            "14/03/2026;TRASPASO A CUENTA DE AHORRO;-500\n14/03/2026;TRASPASO A CUENTA DE AHORRO;-500\n16/03/2026;PAGO TARJETA VISA;-80\n",
        ),
        ("savings", "16/03/2026;TRANSF. DESDE CTA. CORRIENTE;500\n"),
        ("card", "13/03/2026;CINE;80\n18/03/2026;MONTO CANCELADO;-80\n"),
    ];
    for order in [[0, 1, 2], [2, 1, 0]] {
        let site = Site::new(THREE_ACCOUNTS).await;
        let mut imports = Vec::new();
        for (feed, rows) in order.map(|index| files[index]) {
            imports.push((feed, into(&site, feed, rows).await));
        }
        assert_eq!(site.list("transfers list --state paired").await.len(), 2);
        let report = site.list("ledger categories").await;
        assert_eq!(
            report.iter().map(|month| pick(month, "category amount")).collect::<Value>(),
            json!([["expenses:uncategorized", "580"]])
        );
        assert_eq!(
            site.list("ledger balances --as-of 2026-03-17 --account assets:transfers").await[0]["balance"],
            "80"
        );

        let (_, savings) = imports.iter().find(|(feed, _)| *feed == "savings").unwrap();
        site.ok(&format!("imports undo {}", text(&savings["importId"]))).await;
        assert_eq!(
            (site.balance("expenses:uncategorized").await, site.balance("assets:transfers").await),
            ("1080".into(), "0".into())
        );
        site.ok("ledger verify").await;
    }
}

#[tokio::test]
async fn equal_amounts_are_only_a_suggestion_and_a_lone_side_waits_in_transit() {
    let site = Site::new(THREE_ACCOUNTS).await;
    into(&site, "bank", "14/03/2026;TRANSF A MOLINO;-1\n14/03/2026;GIRO;-2\n14/03/2026;AHORRO MENSUAL;-30\n").await;
    into(&site, "card", "15/03/2026;DEVOLUCION FACTURA;-30\n").await;
    assert_eq!(site.balance("assets:transfers").await, "30");
    into(&site, "savings", "15/03/2026;TRANSF DE CAFE;1\n15/03/2026;DEPOSITO;2\n15/03/2026;ABONO;30\n").await;
    assert_eq!(
        (site.balance("assets:bank:savings").await, site.balance("income:uncategorized").await),
        ("33".into(), "33".into())
    );
    let suggested = site.list("transfers list --state suggested").await;
    let id = |amount: &str| text(&suggested.iter().find(|transfer| transfer["amount"] == amount).unwrap()["id"]);
    site.ok(&format!("transfers confirm {}", id("1"))).await;
    site.ok(&format!("transfers confirm {}", id("2"))).await;
    site.ok(&format!("transfers reject {}", id("1"))).await;
    assert_eq!(categories(&site, "savings").await, ["income:uncategorized", "assets:transfers", "assets:transfers"]);
    assert_eq!(site.balance("assets:transfers").await, "0");
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn fintoc_and_a_cartola_fill_one_account_in_either_order_and_a_persons_category_outlives_a_correction() {
    for file_first in [true, false] {
        let rows = vec![
            movement(1, 20, -100, "Compra Ferreteria Sur"),
            movement(2, 15, -7, "Cargo 4471"),
            movement(3, 9, 900, "Abono Transbank"),
        ];
        let fintoc = Fintoc::start(vec![("CLP", rows)]).await;
        fintoc.bank().opening = 1;
        let mut project: Value = fintoc.project().parse().unwrap();
        project["organizations"]["acme"]["feeds"]["cartola"] =
            json!({ "currency": "CLP", "account": "assets:bank:bank:100" });
        let site = Site::new(&project.to_string()).await;
        let file = format!(
            "{};APERTURA;1\n{};FERRETERIA SUR MAIPU;-100\n{};SEGURO;-7\n{};TRANSBANK VENTAS;900\n",
            day(25),
            day(20),
            day(15),
            day(9)
        );
        for round in 0..4 {
            if (round % 2 == 0) == file_first {
                into(&site, "cartola", &file).await;
            } else {
                site.ok("feeds sync bank").await;
            }
            if round == 1 {
                let reviews = site.list("review list").await;
                assert_eq!(reviews.iter().map(|review| review["amount"].clone()).collect::<Value>(), json!(["-7"]));
                site.ok(&format!("review same {}", text(&reviews[0]["id"]))).await;
            }
        }
        assert_eq!(
            (site.balance("assets:bank:bank:100").await, site.json("review list").await),
            ("794".into(), json!([]))
        );
        site.ok(&format!("categorize {} expenses:tools", text(&site.list("movements --feed bank").await[0]["id"])))
            .await;
        fintoc.bank().row("1")["amount"] = (-110).into();
        site.ok("feeds sync bank").await;
        assert_eq!(
            (into(&site, "cartola", &file).await["staged"].clone(), site.balance("expenses:tools").await),
            (json!(0), "110".into())
        );
        site.ok("ledger verify").await;
    }
}

#[tokio::test]
async fn a_source_that_renumbers_its_ids_alters_no_entry_and_loses_no_movement() {
    let fintoc = Fintoc::start(vec![("CLP", vec![movement(1, 3, -1, "PAN"), movement(2, 3, -20, "LUZ")])]).await;
    let site = Site::new(&fintoc.project()).await;
    site.ok("feeds sync bank").await;
    fintoc.bank().accounts[0].1 =
        vec![movement(1, 3, -300, "GAS"), movement(2, 3, -1, "PAN"), movement(3, 3, -20, "LUZ")];
    site.ok("feeds sync bank").await;
    assert_eq!(site.balance("assets:bank:bank:100").await, "-321");
    assert_eq!(pick(&site.json("ledger show 1").await, "description status"), json!(["PAN", "voided"]));
    site.ok("ledger verify").await;
}
