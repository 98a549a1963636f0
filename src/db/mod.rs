//! Connections to PostgreSQL, its schema, and the private server that stands in when no other is named.

mod batcher;
mod connecting;
mod copy;
mod download;
mod held;
mod ids;
mod pool;
pub mod private;
pub mod schema;
mod types;
mod warm;

use std::time::Duration;

use anyhow::Result;
pub use batcher::Batcher;
pub use connecting::connect;
pub use copy::CopyRows;
pub use download::{Download, Sink};
pub use held::{Connection, Tx};
pub use ids::OrderedIds;
pub use pool::{DEFAULT_CONNECTIONS, MIN_CONNECTIONS, Pool};
use sqlx::{Executor, PgConnection};
pub(crate) use types::text_enum;

const FEW_ROWS: usize = 200;
const BEGIN_SNAPSHOT: &str = "begin isolation level repeatable read read only";

/// An import grows tables faster than their statistics follow, and the planner would then read them whole.
macro_rules! by_keys {
    ($set:literal, $plans:literal) => {
        concat!(
            concat!($set, " jit = off; "),
            concat!($set, " enable_seqscan = off; "),
            concat!($set, " enable_hashjoin = off; "),
            concat!($set, " enable_mergejoin = off; "),
            concat!($set, " plan_cache_mode = ", $plans),
        )
    };
}
use by_keys;

/// For a few statements that run all the time, and that others must not wait behind.
macro_rules! quick {
    ($set:literal) => {
        concat!($set, " lock_timeout = '200ms'; ", $crate::db::by_keys!($set, "force_generic_plan"))
    };
}
use quick;

/// A transaction for work on thousands of rows, found by their keys. It plans afresh, since a plan that was kept from when
/// the tables were small could cost so many rows dearly.
pub async fn begin_bulk(pool: &Pool) -> Result<Tx> {
    begin_for(pool, usize::MAX).await
}

/// Like [`begin_bulk`], but plans are kept if the rows are so few that planning would be a large part of the work.
pub async fn begin_for(pool: &Pool, rows: usize) -> Result<Tx> {
    let begin = match rows {
        ..=FEW_ROWS => concat!("begin; ", by_keys!("set local", "force_generic_plan")),
        _ => concat!("begin; ", by_keys!("set local", "force_custom_plan")),
    };
    Ok(pool.begin_with(begin).await?)
}

/// Makes the rest of a transaction like one of [`begin_bulk`].
pub async fn go_bulk(connection: &mut PgConnection) -> Result<()> {
    connection.execute(by_keys!("set local", "force_custom_plan")).await?;
    Ok(())
}

/// A transaction that sees one moment of the database, for answers made of several queries.
pub async fn begin_snapshot(pool: &Pool) -> Result<Tx> {
    Ok(Tx::begin(pool.acquire().await?, BEGIN_SNAPSHOT).await?)
}

/// For queries that read all of an organization's rows. Straight after a large change the statistics may say that a
/// table is empty, and a nested loop would then read the whole of it for each row.
pub async fn go_through(connection: &mut PgConnection) -> Result<()> {
    connection.execute("set local jit = off; set local enable_nestloop = off").await?;
    Ok(())
}

/// One of the arrays that `unnest` turns back into rows.
pub fn column<'a, R, T>(rows: &'a [R], value: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(value).collect()
}

/// The SQLSTATE of an error that PostgreSQL raised.
pub fn sqlstate(error: &anyhow::Error) -> Option<String> {
    Some(error.downcast_ref::<sqlx::Error>()?.as_database_error()?.code()?.into_owned())
}

/// Whether the database is down, restarting or full, so that the same work may succeed later.
pub fn is_unreachable(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed))
        || sqlstate(error).is_some_and(|code| ["08", "53", "57"].iter().any(|class| code.starts_with(class)))
}

/// Whether a quick connection gave up waiting for a lock.
pub fn is_blocked(error: &anyhow::Error) -> bool {
    sqlstate(error).as_deref() == Some("55P03")
}

pub async fn ping(pool: &Pool, patience: Duration) -> Result<()> {
    tokio::time::timeout(patience, pool.quick().execute("select")).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))?;
    Ok(())
}

/// For background work that will be tried again. An outage is reported once, by the heartbeat, and not by every task.
pub fn log_failure(doing: &str, error: &anyhow::Error) {
    match is_unreachable(error) || is_blocked(error) {
        true => tracing::debug!("cannot {doing}: {error:#}"),
        false => tracing::error!("cannot {doing}: {error:#}"),
    }
}
