//! A connection or a transaction, held together with its organization's share of the pool.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use sqlx::{PgConnection, Postgres, SqlStr, pool::PoolConnection, postgres::PgTransactionManager};
use sqlx_core::transaction::TransactionManager;

use super::warm::Warm;
use crate::shares::Share;

const HELD: &str = "a connection is held until it is dropped";

pub struct Connection {
    inner: Option<PoolConnection<Postgres>>,
    shares: Vec<Share>,
    warm: Arc<Warm>,
    is_idle: bool,
}

impl Connection {
    pub(super) fn new(inner: PoolConnection<Postgres>, shares: Vec<Share>, warm: Arc<Warm>) -> Self {
        Self { inner: Some(inner), shares, warm, is_idle: false }
    }

    /// For one whose last statement has been answered in full, outside any transaction.
    pub(super) fn release(mut self) {
        self.is_idle = true;
    }
}

/// A request or a job that is dropped may leave a statement waiting for a lock. The connection is of no use to others
/// until that ends, so it counts against its organization until then.
impl Drop for Connection {
    fn drop(&mut self) {
        let Some(mut inner) = self.inner.take() else { return };
        if self.is_idle {
            return self.warm.keep(inner);
        }
        let shares = std::mem::take(&mut self.shares);
        tokio::spawn(async move {
            inner.return_to_pool().await;
            drop(shares);
        });
    }
}

impl Deref for Connection {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        self.inner.as_ref().expect(HELD)
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut PgConnection {
        self.inner.as_mut().expect(HELD)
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
        PgTransactionManager::commit(&mut self.0).await?;
        self.0.is_idle = PgTransactionManager::get_transaction_depth(&self.0) == 0;
        Ok(())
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
