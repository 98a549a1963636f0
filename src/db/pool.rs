//! A process's connections, and how they are shared out.
//!
//! One listens for jobs. A few are *quick*: they serve heartbeats, claims and key lookups, and never wait long for a
//! lock. The rest serve requests and jobs, and no organization gets them all.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::{TryStreamExt, future::BoxFuture, stream::BoxStream};
use sqlx::{
    Either, Execute, Executor, PgPool, Postgres, SqlStr,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgListener, PgQueryResult, PgRow, PgStatement, PgTypeInfo},
};
use tokio::time::timeout;

use super::{Connection, Tx, connecting, warm::Warm};
use crate::shares::{Share, Shares, Tenant};

/// A server and a worker then leave one of 15 for a command.
pub const DEFAULT_CONNECTIONS: usize = 7;
pub const MIN_CONNECTIONS: usize = 5;
const MAX_QUICK: usize = 5;
/// Each try at getting a connection lasts this long. A new try also sees those that were given back meanwhile.
const TRIES_SECS: [u64; 5] = [1, 1, 4, 8, 16];
const WARN_AFTER: Duration = Duration::from_secs(10);
const WARN_EVERY: Duration = Duration::from_secs(30);

/// How many connections each use may have.
#[derive(Debug, PartialEq)]
struct Allotment {
    quick: usize,
    work: usize,
    work_of_one: usize,
    /// Of those for work. One is always left for reading, which waits for no lock.
    transactions: usize,
    transactions_of_one: usize,
}

impl Allotment {
    fn of(connections: usize) -> Self {
        let quick = (connections / 3).min(MAX_QUICK);
        let work = connections - quick - 1;
        let transactions_of_one = work / 2;
        let work_of_one = transactions_of_one + (work / 4).max(1);
        Self { quick, work, work_of_one, transactions: work - 1, transactions_of_one }
    }
}

/// The connections for one use.
struct Part {
    pool: PgPool,
    warm: Arc<Warm>,
    shares: Shares,
}

impl Part {
    fn new(pool: PgPool, shares: Shares) -> Self {
        Self { pool, warm: Arc::default(), shares }
    }

    async fn close(&self) {
        self.warm.give_back_all();
        self.pool.close().await;
    }
}

struct Connections {
    count: usize,
    quick: Part,
    work: Part,
    transaction_shares: Shares,
    last_warned: Mutex<Option<Instant>>,
}

#[derive(Clone, Copy)]
enum Use {
    Quick,
    WorkOf(Tenant),
}

/// Clones share the same connections.
#[derive(Clone)]
pub struct Pool {
    connections: Arc<Connections>,
    usage: Use,
}

impl Pool {
    pub(super) fn new(options: PgConnectOptions, count: usize) -> Self {
        let count = count.max(MIN_CONNECTIONS);
        let allotment = Allotment::of(count);
        let connections = Connections {
            count,
            quick: Part::new(
                connecting::quick_pool(options.clone(), allotment.quick),
                Shares::new(allotment.quick, allotment.quick),
            ),
            work: Part::new(
                connecting::plain_pool(options, allotment.work),
                Shares::new(allotment.work, allotment.work_of_one),
            ),
            transaction_shares: Shares::new(allotment.transactions, allotment.transactions_of_one),
            last_warned: Mutex::default(),
        };
        Self { connections: Arc::new(connections), usage: Use::WorkOf(Tenant::default()) }
    }

    /// What it takes counts against this organization.
    pub fn of(&self, tenant: impl Into<Tenant>) -> Self {
        Self { connections: self.connections.clone(), usage: Use::WorkOf(tenant.into()) }
    }

    /// For short statements that find rows by their keys. One that meets a lock fails, as [`is_blocked`](super::is_blocked) tells.
    pub fn quick(&self) -> Self {
        Self { connections: self.connections.clone(), usage: Use::Quick }
    }

    pub(super) fn tenant(&self) -> Tenant {
        match self.usage {
            Use::WorkOf(tenant) => tenant,
            Use::Quick => Tenant::default(),
        }
    }

    pub fn connect_options(&self) -> PgConnectOptions {
        PgConnectOptions::clone(&self.connections.work.pool.connect_options())
    }

    /// A process has room for one.
    pub async fn listener(&self) -> Result<PgListener> {
        Ok(PgListener::connect_with(&connecting::plain_pool(self.connect_options(), 1)).await?)
    }

    pub async fn acquire(&self) -> sqlx::Result<Connection> {
        self.take(Vec::new()).await
    }

    pub async fn begin(&self) -> sqlx::Result<Tx> {
        self.begin_with("begin").await
    }

    pub(super) async fn begin_with(&self, statement: &'static str) -> sqlx::Result<Tx> {
        let for_a_transaction = match self.usage {
            Use::WorkOf(_) => vec![self.wait_for(&self.connections.transaction_shares).await?],
            Use::Quick => Vec::new(),
        };
        Tx::begin(self.take(for_a_transaction).await?, statement).await
    }

    pub async fn close(&self) {
        tokio::join!(self.connections.quick.close(), self.connections.work.close());
    }

    /// `shares` are those that the caller has taken already.
    async fn take(&self, mut shares: Vec<Share>) -> sqlx::Result<Connection> {
        let part = match self.usage {
            Use::Quick => &self.connections.quick,
            Use::WorkOf(_) => &self.connections.work,
        };
        shares.push(self.wait_for(&part.shares).await?);
        let connection = match part.warm.take() {
            Some(connection) => connection,
            // Boxed, or its kilobytes would be in every future that may want a connection.
            None => Box::pin(self.take_cold(part)).await?,
        };
        Ok(Connection::new(connection, shares, part.warm.clone()))
    }

    async fn take_cold(&self, part: &Part) -> sqlx::Result<PoolConnection<Postgres>> {
        for seconds in TRIES_SECS {
            match timeout(Duration::from_secs(seconds), part.pool.acquire()).await {
                Ok(connection) => return connection,
                Err(_) => self.warn_if_the_server_is_full().await,
            }
            if let Some(connection) = part.warm.take() {
                return Ok(connection);
            }
        }
        Err(sqlx::Error::PoolTimedOut)
    }

    async fn wait_for(&self, shares: &Shares) -> sqlx::Result<Share> {
        let mut share = std::pin::pin!(shares.take(self.tenant(), 1));
        loop {
            match timeout(WARN_AFTER, &mut share).await {
                Ok(share) => return share.map_err(|_| sqlx::Error::PoolClosed),
                Err(_) if self.may_warn() => tracing::warn!(
                    organization_id = self.tenant().0,
                    "work is waiting for a connection: its share of this process's {} is in use; \
                     HABILITALO_POOL_SIZE sets how many there are",
                    self.connections.count
                ),
                Err(_) => {}
            }
        }
    }

    /// A pool tries again in silence, so we ask for ourselves.
    async fn warn_if_the_server_is_full(&self) {
        if self.may_warn()
            && let Some(cause) = connecting::why_there_is_no_room(&self.connect_options()).await
        {
            tracing::warn!(
                "PostgreSQL has no connection to spare ({cause}), so work is waiting. Each process opens up to \
                 HABILITALO_POOL_SIZE, here {}: lower that, run fewer processes, or raise the server's limit",
                self.connections.count
            );
        }
    }

    fn may_warn(&self) -> bool {
        let mut last = self.connections.last_warned.lock().unwrap_or_else(PoisonError::into_inner);
        let is_time = last.is_none_or(|last| last.elapsed() >= WARN_EVERY);
        if is_time {
            *last = Some(Instant::now());
        }
        is_time
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}

impl<'p> Executor<'p> for &Pool {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, sqlx::Result<Either<PgQueryResult, PgRow>>>
    where
        E: 'q + Execute<'q, Postgres>,
    {
        let pool = self.clone();
        Box::pin(async_stream::try_stream! {
            let mut connection = pool.acquire().await?;
            let mut results = connection.fetch_many(query);
            while let Some(result) = results.try_next().await? {
                yield result;
            }
            drop(results);
            connection.release();
        })
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
    where
        E: 'q + Execute<'q, Postgres>,
    {
        let pool = self.clone();
        Box::pin(async move {
            let mut connection = pool.acquire().await?;
            connection.fetch_optional(query).await.inspect(|_| connection.release())
        })
    }

    fn prepare_with<'e>(self, sql: SqlStr, parameters: &'e [PgTypeInfo]) -> BoxFuture<'e, sqlx::Result<PgStatement>>
    where
        'p: 'e,
    {
        let pool = self.clone();
        Box::pin(async move { pool.acquire().await?.prepare_with(sql, parameters).await })
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, sqlx::Result<sqlx::Describe<Postgres>>>
    where
        'p: 'e,
    {
        let pool = self.clone();
        Box::pin(async move { pool.acquire().await?.describe(sql).await })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_adds_up_and_leaves_room_for_another_organization() {
        for count in MIN_CONNECTIONS..200 {
            let Allotment { quick, work, work_of_one, transactions, transactions_of_one } = Allotment::of(count);
            assert_eq!(1 + quick + work, count);
            assert!(quick > 0 && transactions_of_one > 0, "{count}");
            assert!(transactions_of_one < work_of_one && work_of_one < work, "{count}");
            assert!(transactions_of_one < transactions && transactions < work, "{count}");
        }
    }
}
