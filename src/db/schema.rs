//! Setting up and upgrading the schema.

use anyhow::{Context, Result};
use apalis_postgres::PostgresStorage;
use sqlx::{PgConnection, PgPool, migrate::Migrator};

use crate::problem::conflict;

static MIGRATIONS: Migrator = sqlx::migrate!();
pub(super) const OLDEST_POSTGRES: u32 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Upgrade {
    Allowed,
    /// Other processes may still run the version that the database has now.
    Refused,
}

/// Brings the schema to this version. An empty database is always set up. Answers how many migrations ran.
pub async fn prepare(pool: &PgPool, upgrade: Upgrade) -> Result<usize> {
    if missing(&mut *pool.acquire().await?).await? == 0 {
        return Ok(0);
    }
    // One transaction, so that no command ever finds a database half set up.
    let mut tx = pool.begin().await?;
    sqlx::raw_sql(
        "select pg_advisory_xact_lock(hashtext('habilitalo schema')); set local client_min_messages = warning",
    )
    .execute(&mut *tx)
    .await?;
    let missing = missing(&mut tx).await?;
    if upgrade == Upgrade::Refused && (1..MIGRATIONS.iter().count()).contains(&missing) {
        return Err(conflict("SCHEMA_OUTDATED", "the database has an older schema; run `habilitalo migrate`"));
    }
    let major: i32 =
        sqlx::query_scalar("select current_setting('server_version_num')::int / 10000").fetch_one(&mut *tx).await?;
    if major.unsigned_abs() < OLDEST_POSTGRES {
        return Err(conflict(
            "POSTGRES_TOO_OLD",
            format!("this is PostgreSQL {major}; use {OLDEST_POSTGRES} or later"),
        ));
    }
    PostgresStorage::migrations().run(&mut *tx).await.context("cannot set up the queue's tables")?;
    MIGRATIONS.run(&mut *tx).await.context("cannot migrate the database")?;
    tx.commit().await?;
    Ok(missing)
}

async fn missing(connection: &mut PgConnection) -> Result<usize> {
    // Asked of pg_class and not with to_regclass, whose cache can miss what another command has just committed.
    let set_up: bool = sqlx::query_scalar(
        "select exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
                        where c.relname = '_sqlx_migrations' and n.nspname = current_schema())",
    )
    .fetch_one(&mut *connection)
    .await?;
    let applied: Vec<(i64, Vec<u8>)> = match set_up {
        true => sqlx::query_as("select version, checksum from _sqlx_migrations").fetch_all(connection).await?,
        false => Vec::new(),
    };
    let ours = |(version, checksum): &(i64, Vec<u8>)| {
        MIGRATIONS.iter().any(|migration| migration.version == *version && *migration.checksum == **checksum)
    };
    if let Some((version, _)) = applied.iter().find(|applied| !ours(applied)) {
        let message = format!(
            "the database has migration {version}, which this habilitalo does not know: \
             it belongs to a newer version, or to another program"
        );
        return Err(conflict("SCHEMA_UNKNOWN", message));
    }
    Ok(MIGRATIONS.iter().count() - applied.len())
}
