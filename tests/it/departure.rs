//! A customer leaves.

use std::io::Read;

use serde_json::json;

use crate::support::{
    Site, assert_has,
    bank::publish,
    bpmn::{event, message, model},
    fintoc::{Fintoc, KEY, movement},
    text,
};

const FILE: &str = "Fecha;Glosa;Monto;Saldo\n14/03/2026;PAN AMASADO;-900;100\n";

/// The tables that hold no row of this organization, and those that have no organization at all.
async fn tables_without(site: &Site, organization: i64) -> (Vec<String>, Vec<String>) {
    let all = "select array_agg(table_schema || '.' || table_name order by 1) from information_schema.tables
               where table_type = 'BASE TABLE' and table_schema in ('habilitalo', 'apalis') and table_name not like '%migrations'";
    let (mut empty, mut common) = (Vec::new(), Vec::new());
    for table in site.sql::<Vec<String>>(all).await {
        match site.execute(&format!("select organization_id from {table}")).await {
            Err(_) => common.push(table),
            Ok(())
                if site
                    .sql(&format!("select exists (select from {table} where organization_id = {organization})"))
                    .await => {}
            Ok(()) => empty.push(table),
        }
    }
    (empty, common)
}

#[tokio::test]
async fn a_suspended_organization_is_exported_whole_and_then_erased_from_every_table() {
    let fintoc = Fintoc::start(vec![("CLP", vec![movement(1, 3, 5, "ABONO")])]).await;
    let mut project: serde_json::Value = fintoc.project().parse().unwrap();
    let feeds = json!({ "files": { "currency": "CLP" }, "savings": { "currency": "CLP" } });
    project["organizations"]["acme"]["feeds"].as_object_mut().unwrap().extend(feeds.as_object().unwrap().clone());
    project["organizations"]["stays"] = json!({ "feeds": feeds });
    project["organizations"]["acme"]["sources"] = json!({ "core": { "secret": "shared" } });
    project["pipelines"] = json!({ "tick": { "steps": { "only": { "job": "noop" } } } });
    project["schedules"] = json!({ "yearly": { "pipeline": "tick", "cron": "@yearly" } });
    let site = Site::new(&project.to_string()).await;
    site.write("mine.csv", FILE);
    site.write("doubt.csv", "Fecha;Detalle;Monto\n14/03/2026;BUS;-900\n");
    site.write(
        "far.csv",
        format!(
            "Fecha;Glosa;Monto\n14/03/2026;ABONO;900\n15/03/2026;GAS;-7\n{}",
            [1, 2, 3, 3].map(|month| format!("14/0{month}/2026;LUZ;-5\n")).concat()
        ),
    );
    let deletion = "<STMTTRN><CORRECTFITID>1<CORRECTACTION>DELETE</STMTTRN>";
    site.write("deletion.ofx", format!("<OFX><STMTRS>{deletion}</STMTRS></OFX>"));
    site.ok("import mine.csv --feed files --org stays").await;
    for command in [
        "import mine.csv doubt.csv --feed files",
        "import far.csv deletion.ofx --feed savings",
        "feeds sync bank",
        "rules add --account expenses:all",
        "ledger income 1 X --account assets:bank:files --draft",
        "ledger void 1 --reason mine",
        "ledger expense 7 Gas --account assets:bank:savings --date 2026-03-15",
        "ledger close --through 2026-01-01",
        "jobs enqueue ledger.export",
    ] {
        site.ok(&format!("{command} --org acme")).await;
    }
    let movement = text(&site.list("movements --feed bank --org acme").await[0]["id"]);
    site.ok(&format!("categorize {movement} income:sales --org acme")).await;
    let server = site.serve("").await;
    let (admin, operator) =
        (server.client(&site.key("admin", "--org acme").await), server.client(&site.key("operator", "").await));
    server.anonymous().send("POST", "/console", format!("key={}", site.key("viewer", "--org acme").await)).await;
    site.until_idle().await;
    admin.with("idempotency-key", "once").post("jobs", json!({ "kind": "noop", "delay": "1h" })).await.is(202);
    admin
        .post("/api/habilitalo/webhooks", json!({ "url": "https://acme.invalid/", "events": ["feed.stale"] }))
        .await
        .is(201);
    admin.post("destinations", json!({ "name": "core", "url": "https://acme.invalid" })).await.is(201);
    let nodes = event("start", "heard", "", &message("feed.stale")) + "<userTask id='u'/>";
    publish(&admin, &server.client(&site.key_of("checker", "admin --org acme").await), &model(&nodes, "s>u heard>u"))
        .await;
    admin.with("idempotency-key", "case").post("process-instances", json!({ "process": "p" })).await.is(201);
    let (mut unused, mut common) = tables_without(&site, 1).await;
    unused.sort();
    common.sort();
    assert_eq!(
        unused,
        ["habilitalo.held_files", "habilitalo.missed_events", "habilitalo.movement_changes", "habilitalo.seen_events"],
        "give the organization rows in any new table"
    );
    let of_nobody = "apalis.workers attempt_statistics data_keys declarations held_lanes job_starts organizations paces paused_kinds pipelines schedules";
    assert_eq!(
        common.join(" ").replace("habilitalo.", ""),
        of_nobody,
        "a table with customers' data needs an organization_id"
    );

    assert_has(&site.refused("orgs erase acme --confirm acme").await, "suspend `acme`");
    operator.post("organizations/acme/suspend", json!({})).await.is(200);
    admin.send("GET", "me", "").await.problem(401, "UNAUTHORIZED");
    operator.post("schedules/yearly/backfill", json!({ "from": "2025-12-31", "to": "2026-01-02" })).await.is(202);
    assert_eq!(
        site.sql::<Vec<i64>>("select array_agg(organization_id) from runs where schedule is not null").await,
        [2]
    );

    let path = site.folder.join(text(&site.json("orgs export acme").await["file"]));
    let (mut archive, mut all) = (zip::ZipArchive::new(std::fs::File::open(path).unwrap()).unwrap(), String::new());
    (0..archive.len()).for_each(|index| _ = archive.by_index(index).unwrap().read_to_string(&mut all).unwrap());
    assert!(all.contains(FILE) && all.contains("\"PAN AMASADO\"") && all.contains("acme.invalid"));
    assert!(!all.contains(KEY) && !all.contains("sealed") && !all.contains("stays"));

    assert_has(&site.refused("orgs erase acme --confirm stays").await, "confirm with its name");
    let count = "select count(*) from information_schema.tables where table_type = 'BASE TABLE' and table_schema in ('habilitalo', 'apalis') and table_name not like '%migrations'";
    operator.post("organizations/acme/erase", json!({ "confirm": "acme" })).await.is(200);
    let (empty, common) = tables_without(&site, 1).await;
    assert!(!empty.contains(&"habilitalo.audit_log".to_owned()), "its log stays");
    assert_eq!((empty.len() + common.len() + 1) as i64, site.sql::<i64>(count).await);
    assert_eq!(site.balance("assets:bank:files").await, "100");
    site.ok("ledger verify").await;
    assert_has(&site.execute("delete from journal_lines").await.unwrap_err(), "permanent");
}
