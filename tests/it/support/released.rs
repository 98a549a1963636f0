//! A site on the database that the first release left. The fixture's README says what it holds.

use std::{fs, path::PathBuf};

use sqlx::{AssertSqlSafe, Executor};

use super::{Site, fintoc::Fintoc, http::Receiver};

pub struct Released {
    /// The sources that it imported are in its folder, under `statements/`.
    pub site: Site,
    /// Its webhook endpoint, at `/hook`, and its destination, at `/core`.
    pub receiver: Receiver,
    /// Behind its feed `link`.
    pub fintoc: Fintoc,
}

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures/format-1", name].iter().collect()
}

pub fn fixture(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

impl Released {
    pub async fn unmigrated() -> Self {
        Self::loaded(Site::unmigrated("").await, &fixture("database.sql")).await
    }

    /// `dump` is the fixture's, or a variant of it.
    pub async fn loaded(site: Site, dump: &str) -> Self {
        site.write("pipelines.yaml", fixture("pipelines.yaml"));
        for file in fs::read_dir(path("statements")).unwrap().map(Result::unwrap) {
            site.write(&format!("statements/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
        let receiver = Receiver::start(async |_| "{}").await;
        let fintoc = Fintoc::start(vec![("CLP", serde_json::from_str(&fixture("fintoc.json")).unwrap())]).await;
        let dump =
            dump.replace("http://receiver.invalid", &receiver.url).replace("http://fintoc.invalid", &fintoc.server.url);
        // A dump empties the search path, so it has a connection of its own.
        let mut connection = sqlx::ConnectOptions::connect(&site.pool().connect_options()).await.unwrap();
        connection.execute(sqlx::raw_sql(AssertSqlSafe(dump))).await.unwrap();
        Self { site, receiver, fintoc }
    }
}

/// Migrated. Its jobs wait until something works them.
pub async fn released() -> Released {
    let released = Released::unmigrated().await;
    released.site.ok("migrate").await;
    released
}
