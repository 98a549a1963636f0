//! A PostgreSQL server of the project's own, which runs while any command uses it.
//!
//! Everything is agreed through file locks, because the kernel frees those even after `kill -9`:
//!
//! - each command holds `users.lock`, shared;
//! - one keeper process holds `keeper.lock`, and runs the server until `users.lock` has no user left;
//! - every process of the server inherits a lock on the data folder, so a free lock means no server.

mod binaries;
mod folder;
pub mod keeper;

use std::{
    fs::File,
    io::Read,
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use folder::{Folder, OpenDirectory};
use sqlx::{
    ConnectOptions, Connection,
    postgres::{PgConnectOptions, PgSslMode},
};
use tokio::time::{Instant, sleep};

const ROLE: &str = "habilitalo";
const PORT: u16 = 5432;
/// Recovery after a crash in a large import replays gigabytes of log.
const START_TIMEOUT: Duration = Duration::from_secs(300);
const START_POLL: Duration = Duration::from_millis(5);

/// One use of the server. Dropping the last one stops it.
pub struct PrivateServer {
    folder: Folder,
    users: File,
    data: OpenDirectory,
}

impl PrivateServer {
    /// Starts the server under `path` unless it is running. `program` is the `habilitalo` binary, which keeps it.
    pub async fn join(path: &Path, program: &Path) -> Result<Self> {
        let folder = Folder::create(path)?;
        let users = folder.users_lock()?;
        // Blocks only while the server is being stopped.
        let users = tokio::task::spawn_blocking(move || users.lock_shared().map(|()| users)).await??;
        let deadline = Instant::now() + START_TIMEOUT;
        let mut keeper = None;
        loop {
            if let Some(child) = &mut keeper {
                fail_if_it_failed(child)?;
            }
            let keeper_lock = folder.keeper_lock()?;
            if keeper_lock.try_lock().is_ok() {
                keeper = Some(spawn_keeper(&folder, program, keeper_lock).await?);
            }
            if let Ok(data) = OpenDirectory::open(&folder.data()) {
                match options(&data).connect().await {
                    Ok(connection) => {
                        connection.close().await?;
                        return Ok(Self { folder, users, data });
                    }
                    Err(error) if !is_starting(&error) => {
                        return Err(error).context("the private database refused this user");
                    }
                    Err(_) => {}
                }
            }
            if Instant::now() > deadline {
                bail!("the private database did not start in time; see {}", folder.log().display());
            }
            sleep(START_POLL).await;
        }
    }

    pub fn connect_options(&self) -> PgConnectOptions {
        options(&self.data)
    }

    /// A `DATABASE_URL` that other processes of this user can use, for as long as this value lives.
    pub fn url(&self, database: &str) -> String {
        format!("postgres://{ROLE}@localhost:{PORT}/{database}?host={}", self.data.short_path().display())
    }

    /// Waits for the server to stop if this was its last user, so that the folder can be copied or removed at once.
    fn leave(&self) -> Result<()> {
        self.users.unlock()?;
        if self.users.try_lock().is_ok() {
            let keeper_lock = self.folder.keeper_lock()?;
            keeper_lock.lock()?;
            // The keeper has stopped it, unless the keeper was killed.
            keeper::stop_server(&self.folder, &self.data, None)?;
        } else {
            self.users.lock_shared()?;
        }
        Ok(self.users.unlock()?)
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        if let Err(error) = self.leave() {
            tracing::warn!("could not wait for the private database to stop: {error:#}");
        }
    }
}

fn options(data: &OpenDirectory) -> PgConnectOptions {
    PgConnectOptions::new_without_pgpass()
        .socket(data.short_path())
        .port(PORT)
        .ssl_mode(PgSslMode::Disable)
        .username(ROLE)
        .database("postgres")
}

fn is_starting(error: &sqlx::Error) -> bool {
    // Class 57 is "starting up", "in recovery" and "shutting down".
    error.as_database_error().is_none_or(|error| error.code().is_some_and(|code| code.starts_with("57")))
}

async fn spawn_keeper(folder: &Folder, program: &Path, keeper_lock: File) -> Result<Child> {
    let binaries = binaries::find(folder).await?;
    Command::new(program)
        .arg(keeper::COMMAND)
        .args([folder.path(), &binaries])
        .current_dir("/")
        // The lock passes to the keeper with no moment in which it is free.
        .stdin(keeper_lock)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot start the private database's keeper")
}

fn fail_if_it_failed(keeper: &mut Child) -> Result<()> {
    if keeper.try_wait()?.is_some_and(|status| status.code().is_some_and(|code| code != 0)) {
        let mut said = String::new();
        keeper.stderr.take().context("the keeper failed")?.read_to_string(&mut said)?;
        bail!("{}", said.trim().trim_start_matches("error: "));
    }
    Ok(())
}
