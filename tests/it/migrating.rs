//! Which commands store declarations, and what they say of it.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{ONE_FEED, Site, assert_has, http::Receiver, pick};

const ROW: &str = "Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n";

fn production(hook: &str) -> String {
    format!(
        "network: {{ allow: [127.0.0.1] }}
rules: [{{ match: {{ description: pan }}, account: expenses:bread }}]
pipelines: {{ nightly: {{ steps: {{ only: {{ job: noop }} }} }} }}
schedules: {{ yearly: {{ pipeline: nightly, cron: '@yearly' }} }}
organizations:
  demo:
    feeds: {{ bank: {{ currency: CLP }} }}
    sources: {{ core: {{ secret: '${{CORE_SECRET:-a default}}' }} }}
    webhooks: {{ {hook} }}"
    )
}

fn hook(name: &str, url: &str) -> String {
    format!("{name}: {{ url: '{url}', events: [bank.movement.created], secret: '${{HOOK_SECRET:-a default}}' }}")
}

#[tokio::test]
async fn a_fresh_folder_changes_nothing_in_a_shared_database_unless_told_to_replace() {
    let site = Site::new(&production(&hook("erp", "https://erp.invalid"))).await;
    let before = site.everything_stored().await;
    site.ok("init fresh").await;
    site.write("empty/pipelines.yaml", "");
    site.write("other/pipelines.yaml", ONE_FEED);
    for folder in ["fresh", "empty", "other"] {
        let ran = site.run(&format!("--project {folder} ledger balances")).await;
        assert_eq!(ran.status, Some(0));
        assert_has(&ran.stderr, "differs from the declarations in the database");
        assert_has(&site.refused(&format!("--project {folder} migrate")).await, "--replace");
        assert_has(
            &site.ok(&format!("--project {folder} migrate --replace --dry-run")).await,
            "removed  webhook erp of demo",
        );
    }
    assert_eq!(site.everything_stored().await, before);

    site.ok("--project fresh orgs add customer").await;
    assert_eq!(site.list("webhooks list").await.len(), 1);
    site.ok("--project fresh migrate --replace").await;
    assert!(site.list("schedules list").await.is_empty());
    assert_has(&site.refused("migrate").await, "the project `books-");
}

#[tokio::test]
async fn migrate_names_what_changes_from_any_copy_of_the_project_and_shows_no_value() {
    let mut site = Site::new(&production(&hook("erp", "https://erp.invalid"))).await;
    assert_eq!(site.json("migrate").await["changes"], json!([]));
    let edited = production(&hook("erp", "https://erp.invalid/next"))
        .replace("@yearly", "@monthly")
        .replace("bank: { currency: CLP }", "card: { currency: CLP }")
        .replace("job: noop", "job: noop, with: { token: '${CORE_SECRET}' }");
    site.write("release/pipelines.yaml", edited);
    site.env.extend([("HOOK_SECRET", "the new secret".into()), ("CORE_SECRET", "another secret".into())]);
    let before = site.everything_stored().await;
    let shown = site.ok("--project release migrate --dry-run").await;
    assert_eq!(site.everything_stored().await, before);
    let changes = "  changed  pipeline nightly: step only, secret
  changed  schedule yearly: cron
  removed  feed bank of demo
  added    feed card of demo
  changed  source core of demo: secret
  changed  webhook erp of demo: url, secret
";
    assert_has(&shown, changes);
    assert_has(&site.ok("--project release migrate").await, changes);
    assert_eq!(site.json("--project release migrate").await["changes"], json!([]));
    assert_eq!(site.list("audit --action declarations --org demo").await[0]["details"]["changes"][0]["name"], "bank");
    assert!(!site.everything_stored().await.contains("another secret"));
}

#[tokio::test]
async fn a_dry_run_does_not_set_up_an_empty_database() {
    let site = Site::unmigrated(ONE_FEED).await;
    assert_has(&site.ok("migrate --dry-run").await, "added    feed bank of acme");
    assert!(site.sql::<bool>("select not exists (select from pg_namespace where nspname = 'habilitalo')").await);
}

#[tokio::test]
async fn on_the_private_database_a_read_sees_the_edited_file_and_only_a_write_stores_it() {
    let site = Site::with_own_server(ONE_FEED).await;
    site.import(ROW, "").await;
    let before = site.everything_stored().await;
    let rule = "rules: [{ match: { description: pan }, account: expenses:bread }]";
    site.write(
        "pipelines.yaml",
        format!(
            "{ONE_FEED}      card: {{ currency: CLP }}\n  later: {{ feeds: {{ cash: {{ currency: CLP }} }} }}\n{rule}"
        ),
    );
    assert_eq!(site.list("feeds list --org acme").await.len(), 2);
    assert_eq!(site.list("feeds list --org later").await[0]["name"], "cash");
    assert!(site.list("movements --feed card --org acme").await.is_empty());
    assert_eq!(site.json("rules preview --org acme").await["total"], 1);
    for read in ["ledger balances", "jobs list", "audit", "anomalies list", "import statement --feed card --dry-run"] {
        site.ok(&format!("{read} --org acme")).await;
    }
    assert_eq!(site.everything_stored().await, before);
    site.ok("import statement --feed cash --org later").await;
    assert_eq!(site.sql::<i64>("select count(*) from feeds where declared").await, 3);
}

#[tokio::test]
async fn no_command_changes_a_secret_under_a_running_server() {
    let receiver = Receiver::start(async |_| "").await;
    let mut site = Site::with_own_server(&production(&hook("erp", &receiver.url))).await;
    site.env.push(("HOOK_SECRET", "the true secret".into()));
    let server = site.serve("").await;
    site.env.pop();
    site.write("statement", ROW);
    assert_has(&site.run("import statement --feed bank").await.stderr, "secret of the webhook erp of demo");
    let delivered = receiver.until_received(1).await.remove(0);
    let signature = habilitalo::secrets::hmac_sha256(b"the true secret", &[&delivered.body]);
    assert_eq!(delivered.header("x-habilitalo-signature"), hex::encode(signature));

    server.process.end_by(Signal::SIGKILL).await;
    site.until("not exists (select from apalis.workers join pg_stat_activity using (application_name))").await;
    assert_eq!(site.run("orgs add later").await.stderr, "");
}

#[tokio::test]
async fn an_endpoint_that_comes_back_has_counted_what_it_missed_even_under_another_name() {
    let receiver = Receiver::start(async |_| "").await;
    let site = Site::new(&production(&hook("erp", &receiver.url))).await;
    let id = site.list("webhooks list").await[0]["webhookEndpointId"].clone();
    site.write("pipelines.yaml", production(""));
    site.ok("migrate").await;
    assert!(site.list("webhooks list").await.is_empty());
    site.import(format!("{ROW}15/03/2026;LUZ;-5\n"), "").await;
    site.write("pipelines.yaml", production(&hook("renamed", &receiver.url)));
    assert_has(&site.ok("migrate").await, "has missed 2 events: habilitalo webhooks replay renamed --failed");
    assert_eq!(pick(&site.list("webhooks list").await[0], "webhookEndpointId missed enabled"), json!([id, 2, true]));
    assert_eq!(receiver.count(), 0);
    site.ok("webhooks replay renamed --failed").await;
    let _worker = site.spawn("worker");
    receiver.until_received(2).await;
}
