//! The PostgreSQL that users have: shared with other programs, and behind PgBouncer.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use habilitalo::{db, db::Pool};
use nix::{
    sys::signal::Signal,
    unistd::{Uid, User},
};
use serde_json::json;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgConnection, Row, postgres::PgConnectOptions};
use tempfile::TempDir;
use tokio::{process::Command, sync::OnceCell};

use crate::support::{
    ONE_FEED, Process, Site, assert_has,
    released::{Released, fixture},
    text,
};

const PLATFORM: &str = include_str!("../fixtures/hosted/platform.sql");
const NEIGHBOUR: &str = include_str!("../fixtures/hosted/neighbour.sql");
const STATEMENT: &str = "Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n";

/// A site of the role `tenant`, in a database with generous default grants, and a superuser's pool to that database.
async fn hosted() -> (Site, Pool) {
    static ROLES: OnceCell<()> = OnceCell::const_new();
    let mut site = Site::unmigrated(ONE_FEED).await;
    let roles = "create role anon; create role authenticated; create role tenant login password 'pass'";
    ROLES.get_or_init(async || site.execute(roles).await.unwrap()).await;
    site.execute(PLATFORM).await.unwrap();
    let admin = site.pool().clone();
    site.connect_to(&site.database_url().replace("//habilitalo@", "//tenant:pass@")).await;
    (site, admin)
}

async fn beside_a_neighbour() -> (Site, Pool) {
    let (site, admin) = hosted().await;
    site.execute(NEIGHBOUR).await.unwrap();
    (site, admin)
}

/// The first release's database, with its tables in this schema.
async fn released_in(schema: &str, site: Site, admin: &Pool) -> Released {
    admin.execute("grant usage on schema extensions to tenant").await.unwrap();
    let dump = fixture("database.sql").replace("public.hstore", "extensions.hstore");
    Released::loaded(site, &dump.replace("public.", &format!("{schema}."))).await
}

async fn as_anon(admin: &Pool, statement: &str) -> Result<(), String> {
    let done = admin.execute(AssertSqlSafe(format!("set local role anon; {statement}"))).await;
    done.map(drop).map_err(|error| error.to_string())
}

async fn assert_private(admin: &Pool) {
    for statement in [
        "table habilitalo.journal_lines",
        "table apalis.jobs",
        "insert into habilitalo.api_keys values (gen_random_uuid(), '', '', 'intruder', 'operator', null, '{}')",
    ] {
        assert_has(&as_anon(admin, statement).await.expect_err(statement), "permission denied");
    }
    let reachable = sqlx::query_scalar::<_, String>(
        "select role || ': ' || name
         from unnest('{anon, authenticated}'::text[]) as role, pg_namespace n, lateral (
             select nspname::text where has_schema_privilege(role, n.oid, 'usage, create')
             union all
             select relname from pg_class c where relnamespace = n.oid and case relkind
                 when 'S' then has_sequence_privilege(role, c.oid, 'usage, select, update')
                 else has_table_privilege(role, c.oid, 'delete, truncate, trigger')
                   or has_any_column_privilege(role, c.oid, 'select, insert, update, references') end
             union all
             select proname from pg_proc p where pronamespace = n.oid and has_function_privilege(role, p.oid, 'execute')
         ) as object (name)
         where nspname in ('habilitalo', 'apalis')",
    );
    assert_eq!(reachable.fetch_all(admin).await.unwrap(), [""; 0]);
}

/// Every object outside our schemas, with its grants.
async fn everything_else(site: &Site) -> Vec<String> {
    site.sql(
        "select array_agg(concat_ws(' ', nspname, name, grants) order by nspname, name, grants)
         from pg_namespace n, lateral (
             select relname, relacl::text from pg_class where relnamespace = n.oid
             union all select proname, proacl::text from pg_proc where pronamespace = n.oid
             union all select typname, typacl::text from pg_type where typnamespace = n.oid
         ) as object (name, grants)
         where nspname !~ '^(pg_.*|information_schema|habilitalo|apalis)$'",
    )
    .await
}

#[tokio::test]
async fn default_grants_open_nothing_and_a_neighbour_is_left_alone() {
    let (site, admin) = beside_a_neighbour().await;
    let before = everything_else(&site).await;
    assert_eq!(site.run("migrate").await.stderr, "");
    assert_private(&admin).await;

    site.import(STATEMENT, "").await;
    assert_eq!(site.balance("assets:bank:bank").await, "-900");
    site.write("pipelines.yaml", "organizations: {}");
    for command in ["ledger verify --org acme", "orgs suspend acme", "orgs erase acme --confirm acme"] {
        site.ok(command).await;
    }
    assert_eq!(everything_else(&site).await, before);
    let theirs = "select array_agg(title) from public.organizations join public.members on organization_id = id";
    assert_eq!(site.sql::<Vec<String>>(theirs).await, ["theirs"]);
    as_anon(&admin, "table public.organizations").await.unwrap();
}

#[tokio::test]
async fn no_extension_is_installed() {
    let site = Site::new(ONE_FEED).await;
    assert_eq!(site.sql::<Vec<String>>("select array_agg(extname::text) from pg_extension").await, ["plpgsql"]);
}

#[tokio::test]
async fn what_is_made_or_granted_later_is_closed_at_the_next_start() {
    let (site, admin) = hosted().await;
    site.ok("migrate").await;
    for opening in [
        "create table later (id serial); create function later() returns integer language sql return 1",
        "grant select (description) on movements to authenticated",
        "grant usage on schema apalis to public",
    ] {
        site.execute(opening).await.unwrap();
        let ran = site.run("feeds list").await;
        assert_eq!(ran.status, Some(0), "{ran:#?}");
        assert_has(&ran.stderr, "revoked the grants");
        assert_private(&admin).await;
    }
    assert_eq!(site.run("feeds list").await.stderr, "");
}

#[tokio::test]
async fn a_grant_that_cannot_be_revoked_stops_the_set_up() {
    let (site, admin) = hosted().await;
    admin.execute("create schema habilitalo; grant all on schema habilitalo to tenant, anon").await.unwrap();
    assert_has(&site.refused("migrate").await, "on schema habilitalo: make tenant its owner");
    admin.execute("alter schema habilitalo owner to tenant").await.unwrap();
    site.ok("migrate").await;
    assert_private(&admin).await;
}

#[tokio::test]
async fn a_schema_that_another_program_uses_is_not_taken_over() {
    for schema in ["habilitalo", "apalis"] {
        let (site, admin) = hosted().await;
        site.execute(&format!("create schema {schema}; create table {schema}.jobs ()")).await.unwrap();
        assert_has(&site.refused("migrate").await, &format!("needs the schema `{schema}` for itself"));
        as_anon(&admin, &format!("table {schema}.jobs")).await.unwrap();
    }
}

#[tokio::test]
async fn an_upgrade_takes_our_tables_out_of_public_and_closes_them() {
    let (site, admin) = hosted().await;
    let theirs = "create table public.members (organization_id bigint);
                  create function public.texts(integer) returns text language sql return 'theirs'";
    site.execute(theirs).await.unwrap();
    let before = everything_else(&site).await;
    let Released { site, .. } = &released_in("public", site, &admin).await;
    as_anon(&admin, "table public.journal_lines; grant select on public.api_keys to authenticated").await.unwrap();

    assert_has(&site.refused("ledger balances").await, "run `habilitalo migrate`");
    assert!(site.sql::<bool>("select to_regnamespace('habilitalo') is null").await);
    assert_has(&site.run("migrate").await.stderr, "these roles held: anon, authenticated, public");
    assert_private(&admin).await;
    assert_eq!(everything_else(site).await, before);

    // Our functions name their tables with no schema.
    site.execute("create table public.accounts (); create table public.organizations ()").await.unwrap();
    site.ok("import statements/checking-waiting.csv --feed checking").await;
    site.ok("ledger expense 900 Bread --account assets:cash --date 2026-03-14").await;
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn an_upgrade_finds_our_tables_in_any_schema() {
    for schema in ["\"Old Books\"", "habilitalo"] {
        let (site, admin) = beside_a_neighbour().await;
        site.execute(&format!("create schema {schema}")).await.unwrap();
        let before = everything_else(&site).await;
        let Released { site, .. } = &released_in(schema, site, &admin).await;
        let lines: i64 = site.sql(&format!("select count(*) from {schema}.journal_lines")).await;
        assert_has(&site.refused("ledger balances").await, "run `habilitalo migrate`");
        site.ok("migrate").await;
        assert_private(&admin).await;
        assert_eq!(everything_else(site).await, before);
        assert_eq!(site.sql::<i64>("select count(*) from habilitalo.journal_lines").await, lines);
        site.ok("ledger verify").await;
    }
}

#[tokio::test]
async fn an_upgrade_by_a_superuser_leaves_everything_to_the_owner() {
    let (site, admin) = hosted().await;
    let Released { site, .. } = &released_in("public", site, &admin).await;
    site.shell("DATABASE_URL=${DATABASE_URL/tenant:pass/habilitalo} habilitalo migrate").await;
    let owners = "select array_agg(distinct tableowner::text) from pg_tables where schemaname = 'habilitalo'";
    assert_eq!(site.sql::<Vec<String>>(owners).await, ["tenant"]);
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn the_documented_restore_works_beside_a_neighbour_and_is_never_open() {
    let (site, admin) = hosted().await;
    let Released { site: original, .. } = &released_in("public", site, &admin).await;
    original.ok("migrate").await;
    original.execute(NEIGHBOUR).await.unwrap();

    let (copy, admin) = beside_a_neighbour().await;
    let before = everything_else(&copy).await;
    copy.restore_from(original.database_url()).await;
    assert_private(&admin).await;
    let closed_as_filled = "select bool_and(l.xmin = n.xmin) from journal_lines l, pg_namespace n
                            where nspname in ('habilitalo', 'apalis')";
    assert!(copy.sql::<bool>(closed_as_filled).await, "the rows and the revokes came in different transactions");
    assert_eq!(everything_else(&copy).await, before);

    copy.write("pipelines.yaml", fixture("pipelines.yaml"));
    assert_eq!(copy.json("ledger balances").await, original.json("ledger balances").await);
    copy.ok("ledger expense 900 Bread --account assets:cash --date 2026-03-14").await;
    copy.ok("ledger verify").await;
}

/// The real program, in front of a site's database.
struct PgBouncer {
    url: String,
    process: Process,
    _folder: TempDir,
}

impl PgBouncer {
    /// All but `settings` and the way to log in is at its default.
    async fn start(site: &Site, settings: &str) -> Self {
        let (folder, database) = (TempDir::new().unwrap(), site.pool().connect_options());
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        let (path, name) = (folder.path().display(), database.get_database().unwrap());
        let configuration = format!(
            "[databases]\n{name} = host=/proc/self/cwd port=5432\n[pgbouncer]\n\
             unix_socket_dir = {path}\nauth_type = scram-sha-256\nauth_file = {path}/users.txt\n{settings}\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), configuration).unwrap();
        fs::write(folder.path().join("users.txt"), "\"tenant\" \"pass\"\n").unwrap();
        let mut command = Command::new("pgbouncer");
        // Its user may not enter the folders above the server's socket.
        let sockets = database.get_socket().unwrap();
        command.current_dir(sockets).arg(folder.path().join("pgbouncer.ini"));
        if Uid::effective().is_root() {
            let owner = sockets.metadata().unwrap().uid();
            command.args(["--user", &User::from_uid(owner.into()).unwrap().unwrap().name]);
        }
        let process = Process::spawn(command);
        process.until_logged("process up").await;
        Self { url: format!("postgres://tenant:pass@localhost:6432/{name}?host={path}"), process, _folder: folder }
    }

    fn options(&self) -> PgConnectOptions {
        self.url.parse().unwrap()
    }

    /// A connection of another program.
    async fn client(&self) -> PgConnection {
        self.options().extra_float_digits(None).connect().await.unwrap()
    }

    /// Makes it open this many sessions, which then lie idle.
    async fn warm(&self, sessions: usize) {
        let mut clients = Vec::new();
        for _ in 0..sessions {
            clients.push(self.client().await);
            clients.last_mut().unwrap().execute("begin").await.unwrap();
        }
        for mut client in clients {
            client.execute("commit").await.unwrap();
        }
    }
}

#[tokio::test]
#[ignore = "needs pgbouncer"]
async fn pgbouncer_at_its_defaults_serves_commands_a_server_and_a_worker() {
    let (mut site, admin) = beside_a_neighbour().await;
    let pgbouncer = PgBouncer::start(&site, "").await;
    site.connect_to(&pgbouncer.url).await;
    // Each command gets the sessions that the one before it used.
    site.ok("migrate").await;
    site.import(STATEMENT, "").await;
    let key = site.key("admin", "--org acme").await;

    let (server, worker) = (site.serve("--no-workers").await, site.spawn("worker"));
    let client = server.client(&key);
    let upload = client.send("POST", "feeds/bank/imports", "Fecha;Glosa;Monto\n15/03/2026;BUS;-100\n").await.is(202);
    client.when(&format!("runs/{}", text(&upload["runId"])), "succeeded").await;
    client.post("jobs", json!({ "kind": "noop" })).await.is(202);
    site.until_idle().await;
    // A rescue finds a worker's sessions by their name.
    site.until(
        "exists (select from apalis.workers join pg_stat_activity using (application_name)
                 where takes_jobs and query like 'LISTEN%')",
    )
    .await;
    for process in [server.process, worker] {
        let ran = process.end_by(Signal::SIGTERM).await;
        assert!(ran.status == Some(0) && !ran.stderr.contains("ERROR"), "{ran:#?}\n{}", pgbouncer.process.log());
    }
    assert_eq!(site.balance("assets:bank:bank").await, "-1000");
    site.ok("ledger verify").await;
    assert_private(&admin).await;
    pgbouncer.client().await.execute("select title from organizations").await.unwrap();
}

#[tokio::test]
#[ignore = "needs pgbouncer"]
async fn pgbouncer_in_session_mode_is_accepted_with_one_session_to_spare() {
    let (site, _) = hosted().await;
    let pgbouncer = PgBouncer::start(&site, "default_pool_size = 1").await;
    let pool = db::connect(pgbouncer.options(), 1).await.unwrap();
    pool.execute("select").await.unwrap();
}

#[tokio::test]
#[ignore = "needs pgbouncer"]
async fn pgbouncer_in_another_mode_is_refused_at_start_and_left_as_it_was() {
    let (mut site, _) = hosted().await;
    for (settings, idle_sessions) in [
        ("pool_mode = statement", 0),
        ("pool_mode = transaction", 0),
        ("pool_mode = transaction", 5),
        ("pool_mode = transaction\ndefault_pool_size = 1", 1),
        ("pool_mode = transaction\nserver_round_robin = 1", 2),
        ("pool_mode = transaction\nserver_round_robin = 1", 3),
        ("pool_mode = transaction\nserver_reset_query_always = 1", 2),
    ] {
        let pgbouncer = PgBouncer::start(&site, settings).await;
        pgbouncer.warm(idle_sessions).await;
        site.env.push(("DATABASE_URL", pgbouncer.url.clone()));
        for command in ["migrate", "feeds list", "worker", "serve --listen 127.0.0.1:0"] {
            let said = site.refused(command).await;
            assert_has(&said, "a pooler in transaction or statement mode");
            assert_has(&said, "`pool_mode = session`");
        }
        let untouched = "select current_schema() = 'public' and not exists (select from pg_prepared_statements)";
        assert!(pgbouncer.client().await.fetch_one(untouched).await.unwrap().get::<bool, _>(0), "{settings}");
    }
}

#[tokio::test]
#[ignore = "needs pgbouncer"]
async fn a_busy_pgbouncer_in_transaction_mode_is_refused_too() {
    let (site, _) = hosted().await;
    let pgbouncer = PgBouncer::start(&site, "pool_mode = transaction\ndefault_pool_size = 4").await;
    let traffic = async |_| {
        let mut client = pgbouncer.client().await;
        while client.execute("select pg_sleep(random() / 500)").await.is_ok() {}
    };
    let starts = async {
        for _ in 0..100 {
            let refusal = db::connect(pgbouncer.options(), 1).await.unwrap_err();
            assert_has(&format!("{refusal:#}"), "a pooler in transaction or statement mode");
        }
    };
    tokio::select! {
        _ = futures_util::future::join_all((0..3).map(traffic)) => panic!("{}", pgbouncer.process.log()),
        () = starts => {}
    }
}
