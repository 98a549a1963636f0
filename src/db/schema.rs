//! Setting up and upgrading our two schemas, `habilitalo` and `apalis`, and keeping other roles out of them.

mod queue_tables;
mod relocation;

use anyhow::{Context, Result, bail, ensure};
use sqlx::{AssertSqlSafe, Executor, PgConnection, migrate::Migrator};

use super::Pool;
use crate::problem::conflict;

static MIGRATIONS: Migrator = sqlx::migrate!();
pub(super) const OLDEST_POSTGRES: u32 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Upgrade {
    Allowed,
    /// Other processes may still run the version that the database has now.
    Refused,
}

/// Where our tables are, and whose.
#[derive(sqlx::FromRow)]
struct Home {
    /// Quoted for SQL.
    schema: String,
    owner: String,
}

impl Home {
    async fn find(connection: &mut PgConnection) -> Result<Option<Self>> {
        // Asked of pg_class and not with to_regclass, whose cache can miss what another command has just committed.
        // Other programs have a `_sqlx_migrations` too, so the first release's is known by a function beside it.
        let home = sqlx::query_as(
            "select quote_ident(nspname) as schema, pg_get_userbyid(relowner)::text as owner
             from pg_class join pg_namespace n on n.oid = relnamespace
             where relname = '_sqlx_migrations' and (nspname = 'habilitalo' or n.oid in (
                 select pronamespace from pg_proc where proname = 'stated_balances_have_parents'))
             order by nspname <> 'habilitalo' limit 1",
        );
        Ok(home.fetch_optional(connection).await?)
    }

    fn is_our_own(&self) -> bool {
        self.schema == "habilitalo"
    }

    /// How many of our migrations have run here.
    async fn applied(&self, connection: &mut PgConnection) -> Result<usize> {
        let query = AssertSqlSafe(format!("select version, checksum from {}._sqlx_migrations", self.schema));
        let applied: Vec<(i64, Vec<u8>)> =
            sqlx::query_as(query).fetch_all(connection).await.with_context(|| self.needs_owner())?;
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
        Ok(applied.len())
    }

    /// For the rest of the transaction. What an administrator's migration made would otherwise be closed to the owner.
    async fn act_as_owner(&self, connection: &mut PgConnection) -> Result<()> {
        let set_role = sqlx::query("select set_config('role', $1, true)").bind(&self.owner);
        set_role.execute(connection).await.with_context(|| self.needs_owner())?;
        Ok(())
    }

    fn needs_owner(&self) -> String {
        format!("cannot use Habilitalo's tables, which are for the role `{}` alone", self.owner)
    }
}

/// Brings the schemas to this version and closes them to other roles. A database without them is always set up.
/// Answers how many migrations ran.
pub async fn prepare(pool: &Pool, upgrade: Upgrade) -> Result<usize> {
    if is_ready(&mut *pool.acquire().await?).await? {
        return Ok(0);
    }
    let mut tx = pool.begin().await?;
    let migrations = prepare_in(&mut tx, upgrade).await?;
    tx.commit().await?;
    Ok(migrations)
}

/// The same in the caller's transaction. It is one, so that nobody ever finds the schemas half set up, or open.
pub async fn prepare_in(tx: &mut PgConnection, upgrade: Upgrade) -> Result<usize> {
    tx.execute("select pg_advisory_xact_lock(hashtext('habilitalo schema')); set local client_min_messages = error")
        .await?;
    require_supported_postgres(tx).await?;
    let home = Home::find(tx).await?;
    let applied = match &home {
        Some(home) => home.applied(tx).await?,
        None => 0,
    };
    let missing = MIGRATIONS.iter().count() - applied;
    match &home {
        Some(_) if missing > 0 && upgrade == Upgrade::Refused => {
            bail!(conflict("SCHEMA_OUTDATED", "the database has an older schema; run `habilitalo migrate`"));
        }
        Some(home) => {
            home.act_as_owner(tx).await?;
            if !home.is_our_own() {
                create_schema(tx, "habilitalo").await?;
                let moved = relocation::move_from(tx, &home.schema, applied).await;
                moved.with_context(|| format!("cannot move Habilitalo's tables out of the schema {}", home.schema))?;
            }
        }
        None => {
            create_schema(tx, "habilitalo").await?;
            create_schema(tx, "apalis").await?;
            queue_tables::migrator().run(&mut *tx).await.context("cannot set up the queue's tables")?;
        }
    }
    MIGRATIONS.run(&mut *tx).await.context("cannot migrate the database")?;
    let outsiders = outsiders(tx).await?;
    tx.execute("call make_private()").await.context("cannot close Habilitalo's schemas to other roles")?;
    if home.is_some() && !outsiders.is_empty() {
        tracing::warn!("revoked the grants on Habilitalo's data that these roles held: {}", outsiders.join(", "));
    }
    Ok(missing)
}

async fn is_ready(connection: &mut PgConnection) -> Result<bool> {
    let Some(home) = Home::find(connection).await?.filter(Home::is_our_own) else { return Ok(false) };
    Ok(home.applied(connection).await? == MIGRATIONS.iter().count() && outsiders(connection).await?.is_empty())
}

/// The other roles that hold a grant on our schemas or tables. Our functions give a caller no rights of ours.
async fn outsiders(connection: &mut PgConnection) -> Result<Vec<String>> {
    let query = "select distinct grantee from outside_grants() where kind <> 'routine' order by 1";
    Ok(sqlx::query_scalar(query).fetch_all(connection).await?)
}

async fn require_supported_postgres(connection: &mut PgConnection) -> Result<()> {
    let major: i32 =
        sqlx::query_scalar("select current_setting('server_version_num')::int / 10000").fetch_one(connection).await?;
    let message = format!("this is PostgreSQL {major}; use {OLDEST_POSTGRES} or later");
    ensure!(major.unsigned_abs() >= OLDEST_POSTGRES, conflict("POSTGRES_TOO_OLD", message));
    Ok(())
}

/// Accepts an empty one. In one that has tables, we would alter another program's and shut its users out.
async fn create_schema(connection: &mut PgConnection, name: &str) -> Result<()> {
    let in_use = sqlx::query_scalar(
        "select exists (select from pg_class join pg_namespace n on n.oid = relnamespace where nspname = $1)",
    );
    if in_use.bind(name).fetch_one(&mut *connection).await? {
        let message = format!(
            "Habilitalo needs the schema `{name}` for itself, and it already has tables: \
             use another database, or rename that schema"
        );
        return Err(conflict("SCHEMA_TAKEN", message));
    }
    let created = connection.execute(AssertSqlSafe(format!("create schema if not exists {name}"))).await;
    created.with_context(|| format!("cannot create the schema `{name}`, which takes CREATE on the database"))?;
    Ok(())
}
