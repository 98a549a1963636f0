//! A connection or a transaction, held together with its organization's share of the pool.

use std::ops::{Deref, DerefMut};

use sqlx::{PgConnection, Postgres, SqlStr, pool::PoolConnection, postgres::PgTransactionManager};
use sqlx_core::transaction::TransactionManager;

use crate::shares::Share;

pub(super) type Taken = (PoolConnection<Postgres>, (Share, Option<Share>));

pub struct Connection {
    inner: PoolConnection<Postgres>,
    shares: Option<(Share, Option<Share>)>,
}

impl Connection {
    pub(super) fn new((inner, shares): Taken) -> Self {
        Self { inner, shares: Some(shares) }
    }
}

/// A request or a job that is dropped may leave a statement waiting for a lock. The connection is of no use to others
/// until that ends, so it counts against its organization until then.
impl Drop for Connection {
    fn drop(&mut self) {
        let (returning, shares) = (self.inner.return_to_pool(), self.shares.take());
        tokio::spawn(async move {
            returning.await;
            drop(shares);
        });
    }
}

impl Deref for Connection {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.inner
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.inner
    }
}

/// Rolled back if it is dropped before it commits.
pub struct Tx(Connection);

impl Tx {
    pub(super) async fn begin(mut connection: Connection, statement: &'static str) -> sqlx::Result<Self> {
        PgTransactionManager::begin(&mut connection, Some(SqlStr::from_static(statement))).await?;
        Ok(Self(connection))
    }

    pub async fn commit(mut self) -> sqlx::Result<()> {
        PgTransactionManager::commit(&mut self.0).await
    }

    pub async fn rollback(mut self) -> sqlx::Result<()> {
        PgTransactionManager::rollback(&mut self.0).await
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        // It does nothing once the transaction has ended.
        PgTransactionManager::start_rollback(&mut self.0);
    }
}

impl Deref for Tx {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.0
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.0
    }
}
