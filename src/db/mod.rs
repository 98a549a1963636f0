//! Connections to PostgreSQL, its schema, and the private server that stands in when no other is named.

mod copy;
mod ids;
pub mod private;
pub mod schema;
mod types;

use std::time::Duration;

use anyhow::{Context, Result};
pub use copy::CopyRows;
pub use ids::OrderedIds;
use sqlx::{
    ConnectOptions, Connection, PgPool, Postgres, Transaction,
    postgres::{PgConnectOptions, PgPoolOptions},
};
pub(crate) use types::text_enum;
use uuid::Uuid;

pub const DEFAULT_POOL_SIZE: u32 = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that rested this long may have been cut meanwhile, so it is tested before use.
const TEST_AFTER_IDLE: Duration = Duration::from_millis(200);

pub type Tx = Transaction<'static, Postgres>;

/// Opens a pool whose connections carry a name of their own, by which a rescue can find and cut them.
pub async fn connect(options: PgConnectOptions, size: u32) -> Result<PgPool> {
    let options = options.application_name(&format!("habilitalo {}", Uuid::new_v4())).disable_statement_logging();
    // A pool would retry a refused connection until its timeout, and then hide the cause.
    let first = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
    let place = format!("cannot connect to PostgreSQL at {}:{}", options.get_host(), options.get_port());
    first.context(place.clone())?.context(place)?.close().await?;
    Ok(pool(options, size))
}

/// Another pool to the same database, for work that must not wait behind the first one's.
pub fn side_pool(main: &PgPool, size: u32) -> PgPool {
    pool(PgConnectOptions::clone(&main.connect_options()), size)
}

fn pool(options: PgConnectOptions, size: u32) -> PgPool {
    PgPoolOptions::new()
        .max_connections(size)
        .test_before_acquire(false)
        .before_acquire(|connection, facts| {
            Box::pin(async move { Ok(facts.idle_for < TEST_AFTER_IDLE || connection.ping().await.is_ok()) })
        })
        .connect_lazy_with(options)
}

/// A transaction for work on thousands of rows, found by their keys.
///
/// An import grows tables faster than their statistics follow, and the planner would then read them whole.
pub async fn begin_bulk(pool: &PgPool) -> Result<Tx> {
    let begin = "begin; set local jit = off; set local enable_seqscan = off; set local enable_hashjoin = off;
                 set local enable_mergejoin = off; set local plan_cache_mode = force_custom_plan";
    Ok(pool.begin_with(begin).await?)
}

/// A transaction that sees one moment of the database, for answers made of several queries.
pub async fn begin_snapshot(pool: &PgPool) -> Result<Tx> {
    Ok(pool.begin_with("begin isolation level repeatable read read only").await?)
}
