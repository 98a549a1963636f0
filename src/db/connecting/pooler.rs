//! Telling whether a connection keeps one PostgreSQL session for life, which a pooler may not give it.
//!
//! Nothing here prepares a statement or changes a setting, since a shared session would pass that on to other programs.

use std::time::Duration;

use anyhow::Result;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, Row, postgres::PgConnectOptions};
use tokio::time::sleep;

/// An idle pooler shows itself in the first round. A busy one may pass a round by chance.
const ROUNDS: usize = 4;
const FULL_AFTER: Duration = Duration::from_secs(1);

/// `first` was opened with `options`, whose application name no other process has.
pub async fn keeps_its_session(first: &mut PgConnection, options: &PgConnectOptions) -> Result<bool> {
    // A pooler starts its sessions itself, and only later gives them a client's name.
    let started_as = first.fetch_one("select reset_val from pg_settings where name = 'application_name'").await?;
    if options.get_application_name() == Some(started_as.try_get(0)?) {
        return Ok(true);
    }
    let mut second = options.connect().await?;
    let ours = session(first).await?;
    let theirs = tokio::select! {
        biased;
        theirs = session(&mut second) => theirs?,
        // A pooler that is full serves its clients in turn, so one that overtakes another has a session of its own.
        again = async { sleep(FULL_AFTER).await; session(first).await } => return Ok(again? == ours),
    };
    // Lending the session last used gives both the same one. Lending them in turn gives each several.
    if theirs == ours {
        return Ok(false);
    }
    for _ in 0..ROUNDS {
        if !stays_in(&mut second, theirs).await? || !stays_in(first, ours).await? {
            return Ok(false);
        }
    }
    second.close().await?;
    Ok(true)
}

async fn stays_in(connection: &mut PgConnection, expected: i32) -> Result<bool> {
    Ok(session(connection).await? == expected && session(connection).await? == expected)
}

async fn session(connection: &mut PgConnection) -> Result<i32> {
    Ok(connection.fetch_one("select pg_backend_pid()").await?.try_get(0)?)
}
