//! The process that runs the private server while commands use it, and stops it when none is left.

use std::{
    fs::{self, DirBuilder, File},
    os::unix::fs::{DirBuilderExt, chown},
    path::Path,
    process::Child,
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid, User, setsid},
};

use super::{
    PORT, ROLE,
    folder::{Folder, OpenDirectory, server_command},
};

/// The hidden subcommand that runs [`keep`].
pub const COMMAND: &str = "keep-database";
const WATCH_POLL: Duration = Duration::from_millis(25);
const STOP_POLL: Duration = Duration::from_millis(3);
const MAX_LOG_BYTES: u64 = 10 << 20;

/// Given on each start, so that no file can open the server to the network or turn durability off.
const FIXED_SETTINGS: [&str; 5] = [
    "listen_addresses=",
    "unix_socket_directories=.",
    "unix_socket_permissions=0700",
    "fsync=on",
    "synchronous_commit=on",
];
/// Written once into `postgresql.conf`, where they can be changed.
const TUNING: &str = "
shared_buffers = 256MB
max_wal_size = 2GB
max_connections = 200
autovacuum_naptime = 10s
jit = off
# Statements can hold customers' data.
log_min_error_statement = panic
log_checkpoints = off
";

pub fn keep(path: &Path, binaries: &Path) -> Result<()> {
    // Out of the terminal's reach: a Ctrl-C is for the command, which still needs its database to tidy up.
    setsid()?;
    let folder = Folder::create(path)?;
    let user = folder.unprivileged_user()?;
    if folder.data_version().is_none() {
        initialize(&folder, binaries, user.as_ref())?;
    }
    let data = OpenDirectory::open(&folder.data())?;
    let users = folder.users_lock()?;
    let mut server: Option<Child> = None;
    while in_use(&users)? {
        if let Some(status) = server.as_mut().map(Child::try_wait).transpose()?.flatten() {
            server = None;
            if status.code().is_some_and(|code| code != 0) {
                bail!("the private database failed. The end of {}:\n{}", folder.log().display(), log_end(&folder));
            }
        }
        if !is_running(&data)? {
            server = start_server(&folder, binaries, user.as_ref())?;
        }
        sleep(WATCH_POLL);
    }
    stop_server(&folder, &data, server.as_ref().map(Child::id))?;
    server.as_mut().map(Child::wait).transpose()?;
    Ok(())
}

/// When this answers no, either we or the last user hold the lock alone, and new commands wait for the stop.
fn in_use(users: &File) -> Result<bool> {
    if users.try_lock().is_ok() || users.try_lock_shared().is_err() {
        return Ok(false);
    }
    users.unlock()?;
    Ok(true)
}

fn is_running(data: &OpenDirectory) -> Result<bool> {
    let free = data.file.try_lock().is_ok();
    data.file.unlock()?;
    Ok(!free)
}

/// Builds the data folder under another name, so that an interrupted start leaves no half of one.
fn initialize(folder: &Folder, binaries: &Path, user: Option<&User>) -> Result<()> {
    let unfinished = folder.data().with_extension("new");
    if let Ok(earlier) = File::open(&unfinished) {
        earlier.lock()?;
        fs::remove_dir_all(&unfinished)?;
    }
    DirBuilder::new().mode(0o700).create(&unfinished)?;
    if let Some(user) = user {
        chown(&unfinished, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
    }
    let directory = OpenDirectory::open(&unfinished)?;
    directory.file.lock()?;
    let output = server_command(binaries, "initdb", user)
        .args(["--username", ROLE, "--encoding", "UTF8", "--locale", "C", "--auth", "reject", "--pgdata"])
        .arg(directory.bequeath()?)
        .output()
        .context("cannot run initdb")?;
    ensure!(output.status.success(), "initdb failed: {}", String::from_utf8_lossy(&output.stderr).trim());

    // The operating system vouches for who connects, so there is no password to leak.
    let owner = User::from_uid(Uid::effective())?.context("the current user has no name")?.name;
    let configuration = fs::read_to_string(unfinished.join("postgresql.conf"))? + TUNING;
    for (name, content) in [
        ("pg_hba.conf", format!("local all {ROLE} peer map=owner\nlocal all all scram-sha-256\n")),
        ("pg_ident.conf", format!("owner \"{owner}\" {ROLE}\nowner root {ROLE}\n")),
        ("postgresql.conf", configuration),
    ] {
        fs::write(unfinished.join(name), content)?;
        File::open(unfinished.join(name))?.sync_all()?;
    }
    fs::rename(&unfinished, folder.data()).with_context(|| format!("cannot create {}", folder.data().display()))?;
    Ok(File::open(folder.path())?.sync_all()?)
}

fn start_server(folder: &Folder, binaries: &Path, user: Option<&User>) -> Result<Option<Child>> {
    let data = OpenDirectory::open(&folder.data())?;
    if data.file.try_lock().is_err() {
        return Ok(None);
    }
    // No server holds the lock, so these are stale, though their pid may now be some other process's.
    for stale in ["postmaster.pid".to_owned(), format!(".s.PGSQL.{PORT}.lock")] {
        let _ = fs::remove_file(folder.data().join(stale));
    }
    if fs::metadata(folder.log()).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        fs::rename(folder.log(), folder.log().with_extension("log.old"))?;
    }
    let log = File::options().create(true).append(true).open(folder.log())?;
    let mut command = server_command(binaries, "postgres", user);
    command.arg("-D").arg(data.bequeath()?).args(["-p", &PORT.to_string()]);
    command.args(FIXED_SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    Ok(Some(command.stdout(log.try_clone()?).stderr(log).spawn().context("cannot run postgres")?))
}

/// A fast shutdown, which ends open transactions and writes a checkpoint.
pub(super) fn stop_server(folder: &Folder, data: &OpenDirectory, known_pid: Option<u32>) -> Result<()> {
    while is_running(data)? {
        let recorded = || fs::read_to_string(folder.data().join("postmaster.pid")).ok()?.lines().next()?.parse().ok();
        if let Some(pid) = known_pid.or_else(recorded) {
            // An error means that it has just ended.
            let _ = kill(Pid::from_raw(pid.try_into()?), Signal::SIGINT);
        }
        sleep(STOP_POLL);
    }
    Ok(())
}

fn log_end(folder: &Folder) -> String {
    let log = fs::read_to_string(folder.log()).unwrap_or_default();
    let lines: Vec<&str> = log.lines().collect();
    lines[lines.len().saturating_sub(5)..].join("\n")
}
