//! Opening connections.

use std::time::Duration;

use anyhow::{Context, Result};
use sqlx::{
    ConnectOptions, Connection, Executor, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use uuid::Uuid;

use super::{by_keys, copy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that rested this long may have been cut meanwhile, so it is tested before use.
const TEST_AFTER_IDLE: Duration = Duration::from_millis(200);

/// Opens a pool whose connections carry a name of their own, by which a rescue can find and cut them.
pub async fn connect(options: PgConnectOptions, size: u32) -> Result<PgPool> {
    let options = options.application_name(&format!("habilitalo {}", Uuid::new_v4())).disable_statement_logging();
    // A pool would retry a refused connection until its timeout, and then hide the cause.
    let first = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
    let place = format!("cannot connect to PostgreSQL at {}:{}", options.get_host(), options.get_port());
    first.context(place.clone())?.context(place)?.close().await?;
    Ok(pool_options(size).connect_lazy_with(options))
}

/// Another pool to the same database, for work that must not wait behind the first one's.
pub fn side_pool(main: &PgPool, size: u32) -> PgPool {
    pool_options(size).connect_lazy_with(PgConnectOptions::clone(&main.connect_options()))
}

/// One connection for a few statements that run all the time and find rows by their keys, however small a table once was.
pub(super) fn planned_once(main: &PgPool) -> PgPool {
    const SETTINGS: &str = by_keys!("set", "force_generic_plan");
    let options = pool_options(1)
        .after_connect(|connection, _| Box::pin(async move { connection.execute(SETTINGS).await.map(drop) }));
    options.connect_lazy_with(PgConnectOptions::clone(&main.connect_options()))
}

fn pool_options(size: u32) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(size)
        .test_before_acquire(false)
        .before_acquire(|connection, facts| {
            Box::pin(async move { Ok(facts.idle_for < TEST_AFTER_IDLE || connection.ping().await.is_ok()) })
        })
        .after_release(|_, facts| Box::pin(async move { Ok(!copy::may_be_out_of_step(facts.age)) }))
}
