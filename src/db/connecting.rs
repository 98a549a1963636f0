//! Opening connections.

mod pooler;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sqlx::{
    ConnectOptions, Connection, Executor, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use uuid::Uuid;

use super::{Pool, copy, quick, sqlstate};
use crate::problem::invalid;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that rested this long may have been cut meanwhile, so it is tested before use.
const TEST_AFTER_IDLE: Duration = Duration::from_millis(200);
/// Where connections are few, another process may need it.
const CLOSE_AFTER_IDLE: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const SHARED_SESSIONS: &str = "DATABASE_URL leads to a pooler in transaction or statement mode, where Habilitalo's \
    settings, prepared statements and LISTEN would be lost or reach other clients. Use session mode (in PgBouncer, \
    `pool_mode = session`; on Supabase, port 5432 instead of 6543), or connect to PostgreSQL directly";

/// Set once connected, because PgBouncer refuses them as startup parameters. With no other schema on the path, a name
/// of ours never finds another program's table.
macro_rules! settings {
    () => {
        "set search_path = habilitalo; set extra_float_digits = 2"
    };
}

/// Opens a pool whose connections carry a name of their own, by which a rescue can find and cut them.
pub async fn connect(options: PgConnectOptions, connections: usize) -> Result<Pool> {
    let name = format!("habilitalo {}", Uuid::new_v4());
    let options = options.application_name(&name).extra_float_digits(None).disable_statement_logging();
    // A pool would retry a refused connection until its timeout, and then hide the cause.
    let tried = tokio::time::timeout(CONNECT_TIMEOUT, try_out(&options)).await;
    let place = format!("cannot connect to PostgreSQL at {}:{}", options.get_host(), options.get_port());
    tried.context(place.clone())?.context(place)?;
    Ok(Pool::new(options, connections))
}

async fn try_out(options: &PgConnectOptions) -> Result<()> {
    let mut connection = options.connect().await?;
    let keeps_its_session = pooler::keeps_its_session(&mut connection, options).await?;
    connection.close().await?;
    ensure!(keeps_its_session, invalid("POOLER_MODE", SHARED_SESSIONS));
    Ok(())
}

pub(super) fn plain_pool(options: PgConnectOptions, size: usize) -> PgPool {
    pool_options(size, settings!()).connect_lazy_with(options)
}

pub(super) fn quick_pool(options: PgConnectOptions, size: usize) -> PgPool {
    let settings = concat!(settings!(), "; ", quick!("set"));
    pool_options(size, settings).connect_lazy_with(options)
}

/// `None` if there is room, or if the server is down.
pub(super) async fn why_there_is_no_room(options: &PgConnectOptions) -> Option<String> {
    const TOO_MANY_CONNECTIONS: &str = "53300";
    let probe = async {
        let mut connection = options.connect().await?;
        connection.execute("select").await?;
        anyhow::Ok(connection.close().await?)
    };
    match tokio::time::timeout(PROBE_TIMEOUT, probe).await {
        Ok(tried) => tried
            .err()
            .filter(|error| sqlstate(error).as_deref() == Some(TOO_MANY_CONNECTIONS))
            .map(|error| error.to_string()),
        Err(_) => Some("a new one gets no answer, as from a pooler whose sessions are all taken".into()),
    }
}

fn pool_options(size: usize, settings: &'static str) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(size as u32)
        .idle_timeout(CLOSE_AFTER_IDLE)
        .after_connect(move |connection, _| Box::pin(async move { connection.execute(settings).await.map(drop) }))
        .test_before_acquire(false)
        .before_acquire(|connection, facts| {
            Box::pin(async move { Ok(facts.idle_for < TEST_AFTER_IDLE || connection.ping().await.is_ok()) })
        })
        .after_release(|_, facts| Box::pin(async move { Ok(!copy::may_be_out_of_step(facts.age)) }))
}
