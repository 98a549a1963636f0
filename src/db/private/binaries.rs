//! Finding PostgreSQL's programs on this machine, or downloading them.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use nix::unistd::User;
use postgresql_embedded::{PostgreSQL, Settings, VersionReq};

use super::folder::{Folder, server_command};
use crate::db::schema::OLDEST_POSTGRES;

const DOWNLOADED_VERSION: u32 = 17;
/// Root's own home is closed to the user who runs the server.
const ROOT_DOWNLOADS: &str = "/var/lib/habilitalo/postgresql";

/// Folders whose entries with this prefix each hold one version's `bin`: Debian, Red Hat, Homebrew, Postgres.app.
const VERSIONED_PLACES: [(&str, &str); 6] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];
const CONDA_HOMES: [&str; 4] = ["miniforge3", "miniconda3", "anaconda3", "micromamba"];

/// The folder of a `postgres` that the server's user can run, of the version that made the data.
pub async fn find(folder: &Folder) -> Result<PathBuf> {
    let user = folder.unprivileged_user()?;
    let needed = folder.data_version();
    let suits = |version: u32| needed.map_or(version >= OLDEST_POSTGRES, |needed| version == needed);
    if let Some(found) = places().into_iter().find(|place| version_in(place, user.as_ref()).is_some_and(suits)) {
        return Ok(found);
    }
    let wanted = needed.map_or(format!("{OLDEST_POSTGRES} or later"), |version| version.to_string());
    download(folder, needed.unwrap_or(DOWNLOADED_VERSION), user.is_some()).await.with_context(|| {
        format!(
            "PostgreSQL {wanted} is not on this machine. Install it (`apt-get install postgresql`, \
             `brew install postgresql@{DOWNLOADED_VERSION}` or `conda install -c conda-forge postgresql`), \
             or set DATABASE_URL to a server. It could not be downloaded"
        )
    })
}

fn places() -> Vec<PathBuf> {
    let mut places: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    for (parent, prefix) in VERSIONED_PLACES {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let mut versions: Vec<PathBuf> = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path().join("bin"))
            .collect();
        versions.sort();
        places.extend(versions.into_iter().rev());
    }
    let conda = env::var_os("CONDA_PREFIX").map(PathBuf::from).into_iter().chain([PathBuf::from("/opt/conda")]);
    let conda_homes = env::home_dir().into_iter().flat_map(|home| CONDA_HOMES.map(|name| home.join(name)));
    places.extend(conda.chain(conda_homes).map(|prefix| prefix.join("bin")));
    places.iter().filter(|place| place.join("initdb").is_file()).filter_map(|place| place.canonicalize().ok()).collect()
}

fn version_in(place: &Path, user: Option<&User>) -> Option<u32> {
    // It prints "postgres (PostgreSQL) 15.4 (Debian 15.4-1)".
    let output = server_command(place, "postgres", user).arg("--version").output().ok()?;
    let printed = String::from_utf8(output.stdout).ok()?;
    printed.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}

async fn download(folder: &Folder, version: u32, as_root: bool) -> Result<PathBuf> {
    // The library would go on to make a database of its own, unless it finds this file.
    let decoy = folder.path().join("download");
    fs::create_dir_all(&decoy)?;
    fs::write(decoy.join("postgresql.conf"), "")?;
    let defaults = Settings::new();
    let mut server = PostgreSQL::new(Settings {
        version: VersionReq::parse(&format!("={version}"))?,
        installation_dir: if as_root { ROOT_DOWNLOADS.into() } else { defaults.installation_dir.clone() },
        data_dir: decoy,
        ..defaults
    });
    server.setup().await?;
    Ok(server.settings().binary_dir())
}
