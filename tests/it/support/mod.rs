//! A project folder with a database, and the real binary to run in it.

pub mod bank;
pub mod bpmn;
pub mod browser;
pub mod fintoc;
pub mod http;
pub mod manual;
mod process;
pub mod released;
pub mod statement;
pub mod visitor;

use std::{
    fmt::Debug,
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, Instant, SystemTime},
};

use habilitalo::{
    access::organizations,
    db::{self, Pool, private::PrivateServer},
    queue::Origin,
};
use nix::{sys::signal::kill, unistd::Pid};
pub use process::{Process, Ran};
use serde_json::Value;
use sqlx::{AssertSqlSafe, ConnectOptions, Postgres};
use tempfile::TempDir;
use tokio::{process::Command, sync::OnceCell};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_habilitalo");
pub const SECRET_KEY: &str = "a key for tests, of enough characters";
const PATIENCE: Duration = Duration::from_secs(60);

/// One organization with one CLP feed.
pub const ONE_FEED: &str = "
organizations:
  acme:
    feeds:
      bank: { currency: CLP }
";

/// The product's own private server, which stops when this process ends.
async fn shared_server() -> &'static PrivateServer {
    static SERVER: OnceCell<PrivateServer> = OnceCell::const_new();
    let start = async || {
        let servers = Path::new(env!("CARGO_TARGET_TMPDIR")).join("servers");
        for earlier in fs::read_dir(&servers).into_iter().flatten().flatten() {
            let pid = earlier.file_name().to_string_lossy().parse().unwrap();
            if kill(Pid::from_raw(pid), None).is_err() {
                let _ = fs::remove_dir_all(earlier.path());
            }
        }
        PrivateServer::join(&servers.join(std::process::id().to_string()), Path::new(PROGRAM)).await.unwrap()
    };
    SERVER.get_or_init(start).await
}

pub struct Site {
    pub folder: PathBuf,
    /// Set for every command.
    pub env: Vec<(&'static str, String)>,
    pool: Option<Pool>,
    private_server: Option<PrivateServer>,
    _root: TempDir,
}

impl Site {
    /// With no `DATABASE_URL`, as a new user has it.
    pub fn bare() -> Self {
        let root = TempDir::new().unwrap();
        Self { folder: root.path().to_owned(), env: Vec::new(), pool: None, private_server: None, _root: root }
    }

    /// With an empty database.
    pub async fn unmigrated(pipelines: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (server, name) = (shared_server().await, format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        let mut admin = server.connect_options().connect().await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("create database {name}"))).execute(&mut admin).await.unwrap();
        let mut site = Self::bare();
        site.pool = Some(db::connect(server.connect_options().database(&name), 24).await.unwrap());
        site.env.extend([("DATABASE_URL", server.url(&name)), ("HABILITALO_SECRET_KEY", SECRET_KEY.into())]);
        site.write("pipelines.yaml", pipelines);
        site
    }

    pub async fn new(pipelines: &str) -> Self {
        let site = Self::unmigrated(pipelines).await;
        site.ok("migrate").await;
        site
    }

    /// With a server of its own, which a test may crash.
    pub async fn with_own_server(pipelines: &str) -> Self {
        let site = Self::with_own_empty_server().await;
        site.write("pipelines.yaml", pipelines);
        site.ok("migrate").await;
        site
    }

    pub async fn with_own_empty_server() -> Self {
        let mut site = Self::bare();
        let server = PrivateServer::join(&site.folder.join(".habilitalo"), Path::new(PROGRAM)).await.unwrap();
        site.pool = Some(db::connect(server.connect_options(), 24).await.unwrap());
        site.private_server = Some(server);
        site
    }

    /// A copy of a site with its own server, made as the docs say: the folder, the secret key and a dump.
    pub async fn restored(&self) -> Self {
        let mut copy = Self::unmigrated("").await;
        let key = fs::read_to_string(self.folder.join(".habilitalo/secret.key")).unwrap();
        copy.env.extend(self.env.iter().cloned().chain([("HABILITALO_SECRET_KEY", key.trim().to_owned())]));
        let (folder, database) = (self.folder.display(), self.private_server.as_ref().unwrap().url("postgres"));
        copy.shell(&format!("cp -r {folder}/pipelines.yaml {folder}/jobs .")).await;
        copy.restore_from(&database).await;
        copy
    }

    /// Dumps that database and restores it into ours, with the manual's commands.
    pub async fn restore_from(&self, url: &str) {
        let scripts = manual::examples("docs/postgresql.md", "sh");
        let script: String = scripts.into_iter().filter(|script| script.contains("books.dump")).collect();
        self.shell(&format!("NEW_DATABASE_URL=$DATABASE_URL DATABASE_URL='{url}'\n{script}")).await;
    }

    pub fn database_url(&self) -> &str {
        &self.env.iter().rfind(|(name, _)| *name == "DATABASE_URL").unwrap().1
    }

    /// From now on, its commands and its pool take this way to the database.
    pub async fn connect_to(&mut self, url: &str) {
        self.pool = Some(db::connect(url.parse().unwrap(), 24).await.unwrap());
        self.env.push(("DATABASE_URL", url.to_owned()));
    }

    pub fn pool(&self) -> &Pool {
        self.pool.as_ref().unwrap()
    }

    pub fn postmaster(&self) -> Option<Pid> {
        let recorded = fs::read_to_string(self.folder.join(".habilitalo/postgres/postmaster.pid")).ok()?;
        Some(Pid::from_raw(recorded.lines().next()?.parse().ok()?))
    }

    pub fn keeper(&self) -> Pid {
        let postmaster = self.postmaster().unwrap().to_string();
        let parent = std::process::Command::new("ps").args(["-o", "ppid=", "-p", &postmaster]).output().unwrap();
        Pid::from_raw(String::from_utf8(parent.stdout).unwrap().trim().parse().unwrap())
    }

    /// Every row of every table, with binary values in hex.
    pub async fn everything_stored(&self) -> String {
        let tables = "select array_agg(format('%I.%I', schemaname, tablename)) from pg_tables
                      where schemaname in ('habilitalo', 'apalis')";
        let mut stored = String::new();
        for table in self.sql::<Vec<String>>(tables).await {
            stored +=
                &self.sql::<String>(&format!("select coalesce(string_agg(t::text, ' '), '') from {table} t")).await;
        }
        stored
    }

    pub async fn origin(&self, organization: &str) -> Origin {
        Origin::new(organizations::named(self.pool(), organization).await.unwrap().id)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A file that was finished some time ago.
    pub fn write_old(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write(name, content);
        let file = fs::File::open(self.folder.join(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    }

    /// The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(arguments.split_whitespace()).current_dir(&self.folder);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("HABILITALO_")) {
            command.env_remove(name);
        }
        command.env_remove("DATABASE_URL").env_remove("PORT").envs(self.env.iter().cloned());
        command
    }

    pub fn spawn(&self, arguments: &str) -> Process {
        Process::spawn(self.command(arguments))
    }

    pub async fn run(&self, arguments: &str) -> Ran {
        self.spawn(arguments).end().await
    }

    /// Its output, having checked that it succeeded.
    pub async fn ok(&self, arguments: &str) -> String {
        let ran = self.run(arguments).await;
        assert_eq!(ran.status, Some(0), "{arguments}: {ran:#?}");
        ran.stdout
    }

    /// What it said on stderr, having checked that it exited with 1.
    pub async fn refused(&self, arguments: &str) -> String {
        let ran = self.run(arguments).await;
        assert_eq!(ran.status, Some(1), "{arguments}: {ran:#?}");
        ran.stderr
    }

    pub async fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {arguments}")).await).unwrap()
    }

    pub async fn list(&self, arguments: &str) -> Vec<Value> {
        self.json(arguments).await.as_array().unwrap().clone()
    }

    /// Imports this content into the feed `bank`, and answers the import.
    pub async fn import(&self, content: impl AsRef<[u8]>, flags: &str) -> Value {
        self.write("statement", content);
        self.list(&format!("import statement --feed bank {flags}")).await.remove(0)
    }

    /// Date and amount.
    pub async fn movements(&self, feed: &str) -> Vec<(String, String)> {
        let movements = self.list(&format!("movements --feed {feed}")).await;
        movements.iter().map(|movement| (text(&movement["date"]), text(&movement["amount"]))).collect()
    }

    pub async fn balance(&self, account: &str) -> String {
        let balances = self.list("ledger balances").await;
        text(&balances.iter().find(|balance| balance["accountName"] == account).unwrap()["balance"])
    }

    /// Of the accounts under this name.
    pub async fn total(&self, parent: &str) -> String {
        let balances = self.list("ledger balances").await;
        let under = balances.iter().filter(|balance| text(&balance["accountName"]).starts_with(parent));
        under
            .map(|it| text(&it["balance"]).parse::<rust_decimal::Decimal>().unwrap())
            .sum::<rust_decimal::Decimal>()
            .to_string()
    }

    pub async fn sql<T>(&self, query: &str) -> T
    where
        T: for<'r> sqlx::Decode<'r, Postgres> + sqlx::Type<Postgres> + Send + Unpin,
    {
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(self.pool()).await.unwrap()
    }

    pub async fn execute(&self, statements: &str) -> Result<(), String> {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(self.pool()).await.map(drop).map_err(|error| error.to_string())
    }

    /// Waits for a condition in SQL, through any outage of the database.
    pub async fn until(&self, condition: &str) {
        let holds = async || {
            let query = sqlx::query_scalar(AssertSqlSafe(format!("select coalesce(({condition}), false)")));
            query.fetch_one(self.pool()).await.unwrap_or(false)
        };
        until(condition, holds).await;
    }

    pub async fn until_idle(&self) {
        self.until("not exists (select from apalis.jobs)").await;
    }
}

pub async fn until(what: impl Debug, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what:?}");
        tokio::time::sleep((started.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(50))).await;
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

/// Some members of an object, in the order asked.
pub fn pick(object: &Value, keys: &str) -> Value {
    keys.split_whitespace().map(|key| object[key].clone()).collect()
}

#[track_caller]
pub fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

impl Site {
    /// The events whose types start like this, each with its `eventType`, `data` and `backfill`, in order.
    pub async fn events(&self, start: &str) -> Vec<Value> {
        let rows: Vec<(bool, String)> =
            sqlx::query_as("select backfill, lines from event_blocks order by organization_id, first_sequence")
                .fetch_all(self.pool())
                .await
                .unwrap();
        let lines = rows.iter().flat_map(|(backfill, lines)| {
            lines.lines().map(move |line| (backfill, line.splitn(3, ' ').collect::<Vec<_>>()))
        });
        let event = |(backfill, parts): (&bool, Vec<&str>)| serde_json::json!({ "eventType": parts[1], "data": parts[2].parse::<Value>().unwrap(), "backfill": backfill });
        lines.filter(|(_, parts)| parts[1].starts_with(start)).map(event).collect()
    }
}
