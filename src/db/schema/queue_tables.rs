//! The migrations of `apalis-postgres`, kept from reaching outside our schemas.

use apalis_postgres::PostgresStorage;
use sqlx::{AssertSqlSafe, SqlSafeStr, migrate::Migrator};

/// It only turns a column that we drop into an `hstore`, whose extension may be in a schema that we cannot use.
const METADATA_TO_HSTORE: i64 = 20260826101335;

/// As published, they install two extensions for the whole database, and drop any `public.generate_ulid()`.
pub fn migrator() -> Migrator {
    let mut migrations: Vec<_> = PostgresStorage::migrations().iter().cloned().collect();
    for migration in &mut migrations {
        let sql = if migration.version == METADATA_TO_HSTORE { "" } else { migration.sql.as_str() };
        let sql = sql
            .replace("CREATE EXTENSION IF NOT EXISTS pgcrypto;", "")
            .replace("public.generate_ulid", "habilitalo.generate_ulid");
        // The checksum stays the published one, so every database records the same history.
        migration.sql = AssertSqlSafe(sql).into_sql_str();
    }
    let mut migrator = Migrator::with_migrations(migrations);
    migrator.dangerous_set_table_name("apalis._sqlx_migrations");
    migrator
}
