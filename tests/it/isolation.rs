//! What one organization does, another does not suffer.

use std::{io::Write, net::TcpStream};

use futures_util::future::join_all;
use serde_json::json;
use sqlx::Executor;

use crate::support::{
    Site, assert_has,
    bank::publish,
    bpmn::model,
    http::{Client, Server},
    statement, text, until,
};

const ROW: &str = "Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n";
const TWO: &str = "
organizations:
  acme: { feeds: { bank: { currency: CLP } } }
  quiet: { feeds: { bank: { currency: CLP } } }
pipelines: { nightly: { steps: { first: { job: noop }, then: { job: ledger.verify, needs: [first] } } } }";

struct Neighbours {
    site: Site,
    server: Server,
    busy_key: String,
    busy: Client,
    quiet: Client,
}

impl Neighbours {
    async fn of(site: Site) -> Self {
        let server = site.serve("").await;
        let busy_key = site.key("admin", "--org acme").await;
        let (busy, quiet) = (server.client(&busy_key), server.client(&site.key("admin", "--org quiet").await));
        Self { site, server, busy_key, busy, quiet }
    }

    /// A request of the busy organization, of which no more is sent and nothing is read.
    fn stalled(&self, key: &str, line: &str, rest: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.server.url.trim_start_matches("http://")).unwrap();
        write!(stream, "{line} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {key}\r\n{rest}").unwrap();
        stream
    }

    /// An upload large enough to need a share of the memory, a pipeline, an export and a read.
    async fn the_quiet_one_gets_on(&self) {
        let works = async {
            self.server.anonymous().get("/readyz").await;
            let file = format!("{ROW}{}", format!("{}\n", " ".repeat(999)).repeat(1100));
            let import = self.quiet.send("POST", "feeds/bank/imports", file).await.is(202);
            self.quiet.when(&format!("runs/{}", text(&import["runId"])), "succeeded").await;
            let run = self.quiet.act("pipelines/nightly", "runs").await.is(202);
            self.quiet.when(&format!("runs/{}", text(&run["id"])), "succeeded").await;
            self.quiet.when(&self.quiet.enqueue(json!({ "kind": "noop" })).await, "succeeded").await;
            assert_has(&text(&self.quiet.get("ledger/export").await), "PAN");
        };
        // Only so that a test that would never end fails.
        tokio::time::timeout(std::time::Duration::from_secs(60), works).await.unwrap();
    }
}

#[tokio::test]
async fn writers_that_wait_for_their_own_ledger_leave_connections_for_others_and_for_their_own_reads() {
    let both = Neighbours::of(Site::new(TWO).await).await;
    both.site.import(ROW, "--org acme").await;
    for (organization, admin) in [("acme", &both.busy), ("quiet", &both.quiet)] {
        let checker = both.server.client(&both.site.key_of("checker", &format!("admin --org {organization}")).await);
        publish(admin, &checker, &model("", "s>e")).await;
    }
    // The locks that a long undo holds.
    let mut undo = both.site.pool().begin().await.unwrap();
    undo.execute("select from ledgers, event_streams for update").await.unwrap();
    let entry = json!({
        "type": "expense", "transactionDate": "2026-03-20", "amount": "5", "description": "LUZ", "account": "assets:bank:bank",
    });
    let posting = join_all((0..10).map(|_| both.busy.post("ledger/simple-entries", entry.clone())));
    let starting = both.busy.post("process-instances", json!({ "process": "p" }));
    let meanwhile = async {
        both.site.until("select count(*) >= 2 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'").await;
        for _ in 0..10 {
            let body = entry.to_string();
            let rest = format!("content-length: {}\r\n\r\n{body}", body.len());
            drop(both.stalled(&both.busy_key, "POST /api/v1/ledger/simple-entries", &rest));
        }
        both.the_quiet_one_gets_on().await;
        both.quiet.post("process-instances", json!({ "process": "p" })).await.is(201);
        assert!(!both.busy.items("ledger/balances").await.is_empty());
        undo.rollback().await.unwrap();
    };
    let (posted, started, ()) = tokio::join!(posting, starting, meanwhile);
    assert!(posted.iter().chain([&started]).all(|answer| answer.status == 201), "{posted:?} {started:?}");
}

#[tokio::test]
async fn slow_uploads_and_paused_exports_hold_up_only_their_own_organization() {
    let both = Neighbours::of(Site::new(TWO).await).await;
    // More than a socket's buffers take.
    let long = "X".repeat(900);
    let rows: String = (1..=15_000).map(|amount| format!("14/03/2026;{long};-{amount}\n")).collect();
    both.site.import(format!("Fecha;Glosa;Monto\n{rows}"), "--org acme").await;
    let slow_upload = format!("content-length: {}\r\n\r\nFecha", 256 << 20);
    let uploads = [(); 5].map(|()| both.stalled(&both.busy_key, "POST /api/v1/feeds/bank/imports", &slow_upload));
    let exports = [(); 4].map(|()| both.stalled(&both.busy_key, "GET /api/v1/ledger/export", "\r\n"));
    until("the exports", async || both.server.process.log().matches(r#"/ledger/export","status":200"#).count() == 4)
        .await;
    let _fifth = both.stalled(&both.busy_key, "GET /api/v1/ledger/export", "\r\n");
    both.the_quiet_one_gets_on().await;
    both.site.until("not exists (select from pg_stat_activity where datname = current_database() and state = 'idle in transaction')").await;
    drop((uploads, exports));
}

#[tokio::test]
async fn a_body_that_trickles_is_cut_off() {
    let both = Neighbours::of(Site::new(TWO).await).await;
    let mut upload = both.stalled(&both.busy_key, "POST /api/v1/feeds/bank/imports", "content-length: 9000000\r\n\r\n");
    let is_cut_off = async || {
        let _ = upload.write_all(b"x");
        both.server.process.log().contains(r#""status":408"#)
    };
    until("the deadline", is_cut_off).await;
}

#[tokio::test]
async fn jobs_that_wait_long_do_not_take_all_of_a_kinds_places() {
    let both = Neighbours::of(Site::new(TWO).await).await;
    let slow = json!({ "kind": "noop", "args": { "wait": "50m" } });
    both.busy.post("jobs/batch", json!(vec![slow; 4000])).await.is(202);
    let running = "select count(*) from all_jobs where state = 'running' and kind = 'noop'";
    both.site.until(&format!("({running}) >= 3000")).await;
    both.the_quiet_one_gets_on().await;
    assert_eq!(both.site.sql::<i64>(running).await, 3000);
    // Its own go on as places come free.
    let first = both.site.sql::<uuid::Uuid>("select id from all_jobs where state = 'running' limit 1").await;
    both.busy.act(&format!("jobs/{first}"), "cancel").await.is(200);
    both.site.until("select count(*) = 999 from all_jobs where state = 'waiting'").await;
}

fn peak_mib(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.pid())).unwrap();
    let kib = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kib.parse::<u64>().unwrap() >> 10
}

#[tokio::test]
async fn an_organizations_large_previews_are_made_one_at_a_time() {
    let both = Neighbours::of(Site::new(TWO).await).await;
    // Its empty lines are given the room of rows, and take no time to read.
    let file = statement::csv(&statement::history(1, 50_000, 300), ..) + &"\n".repeat(600_000);
    let rest = format!("content-length: {}\r\n\r\n{file}", file.len());
    let preview = || both.stalled(&both.busy_key, "POST /api/v1/feeds/bank/imports?dryRun=true", &rest);
    let answered = || both.server.process.log().matches(r#"/imports","status":200"#).count();
    let unread = preview();
    until("the first", async || answered() == 1).await;
    let _others = [(); 2].map(|()| preview());
    both.the_quiet_one_gets_on().await;
    assert_eq!(answered(), 1);
    drop(unread);
    until("the second", async || answered() == 2).await;
}

#[tokio::test]
async fn a_script_is_stopped_when_it_emits_too_much_or_its_job_is_cancelled() {
    let site = Site::unmigrated("").await;
    let script =
        "if (raw.spins) for (;;); return Array(800).fill({ type: 'shop.visit', payload: { text: 'x'.repeat(1000) } })";
    site.own_connector(["file", "none"], &json!({}), script, json!({})).await;
    let server = site.serve("").await;
    let member = server.client(&site.key("member", "").await);
    let preview = member.send("POST", "feeds/bank/imports?dryRun=true", "{\"a\":1}\n".repeat(5000)).await.is(200);
    assert_has(&text(&preview["refusal"]["message"]), "take more than 65 MiB");
    assert!(peak_mib(&server) < 400, "{}", peak_mib(&server));

    // Left alone, it would spend 25 seconds.
    let ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.process.pid())).unwrap();
        stat.split_whitespace().nth(13).unwrap().parse::<u64>().unwrap()
    };
    let at_rest = ticks();
    let import = member.send("POST", "feeds/bank/imports", "{\"spins\":true}\n".repeat(100)).await.is(202);
    until("the script to spin", async || ticks() > at_rest + 50).await;
    member.act(&format!("runs/{}", text(&import["runId"])), "cancel").await.is(200);
    // This takes all the organization's room, so it is answered only once the other script has let go of its own.
    let whole_room = "{}\n".to_owned() + &"\n".repeat(700_000);
    let cancelled_at = ticks();
    member.send("POST", "feeds/bank/imports?dryRun=true", whole_room).await.is(200);
    assert!(ticks() < cancelled_at + 1000);
}

async fn limited_to(connections: u32) -> Site {
    let mut site = Site::unmigrated(TWO).await;
    let database = site.sql::<String>("select current_database()::text").await;
    let role = format!("limited_{database}");
    let setup = format!(
        "create role {role} login password 'pass' connection limit {connections}; alter database {database} owner to {role}"
    );
    site.execute(&setup).await.unwrap();
    site.env.push(("DATABASE_URL", site.database_url().replace("//habilitalo@", &format!("//{role}:pass@"))));
    site
}

#[tokio::test]
async fn a_server_and_a_worker_fit_in_fifteen_connections() {
    let both = Neighbours::of(limited_to(15).await).await;
    let worker = both.site.spawn("worker");
    worker.until_logged("working").await;
    let most = std::cell::Cell::new(0);
    let import = async |seed| {
        let file = statement::csv(&statement::history(seed, 300, 100), ..);
        let run = both.busy.send("POST", "feeds/bank/imports?ignoreBalances=true", file).await.is(202);
        both.busy.when(&format!("runs/{}", text(&run["runId"])), "succeeded").await;
        both.the_quiet_one_gets_on().await;
        let open = "select count(*) from pg_stat_activity where usename = 'limited_' || current_database()";
        most.set(most.get().max(both.site.sql::<i64>(open).await));
    };
    join_all((0..8).map(import)).await;
    assert!((8..=14).contains(&most.get()), "{most:?}");
    both.site.ok("ledger verify --org acme").await;
    assert!(!(worker.log() + &both.server.process.log()).contains("no connection to spare"));
}

#[tokio::test]
async fn a_shortage_of_connections_is_named_in_the_log_and_work_waits_for_its_end() {
    let site = limited_to(15).await;
    let key = site.key("admin", "--org quiet").await;
    let server = site.serve("").await;
    let role = site.sql::<String>("select 'limited_' || current_database()").await;
    let limit = async |connections| site.execute(&format!("alter role {role} connection limit {connections}")).await;
    limit(0).await.unwrap();
    site.execute(&format!("select pg_terminate_backend(pid) from pg_stat_activity where usename = '{role}'"))
        .await
        .unwrap();
    server.process.until_logged("PostgreSQL has no connection to spare").await;
    assert_has(&server.process.log(), "too many connections for role");
    let client = server.client(&key);
    let (job, _) = tokio::join!(client.enqueue(json!({ "kind": "noop" })), limit(15));
    client.when(&job, "succeeded").await;
}
