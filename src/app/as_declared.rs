//! Lets a command that only reads see an edited `pipelines.yaml`, without storing it.

use std::ops::{Deref, DerefMut};

use anyhow::Result;
use sqlx::PgConnection;
use tokio::sync::{MappedMutexGuard, MutexGuard};

use super::{App, declared};
use crate::db::{Connection, Pool, Tx};

/// A connection for reading what may be declared.
pub enum AsDeclared<'a> {
    Stored(Connection),
    /// The file is stored in this transaction, which never commits.
    Trial(MappedMutexGuard<'a, Tx>),
}

impl App {
    pub async fn as_declared(&self, pool: &Pool) -> Result<AsDeclared<'_>> {
        if !self.has_unstored_edits {
            return Ok(AsDeclared::Stored(pool.acquire().await?));
        }
        let mut trial = self.trial.lock().await;
        let tx = match trial.take() {
            Some(tx) => tx,
            None => {
                let mut tx = self.pool().begin().await?;
                declared::take_turn(&mut tx).await?;
                declared::store(&mut tx, &self.project).await?;
                tx
            }
        };
        Ok(AsDeclared::Trial(MutexGuard::map(trial, |trial| trial.insert(tx))))
    }

    /// Jobs would wait for its locks.
    pub async fn end_trial(&self) -> Result<()> {
        if let Some(tx) = self.trial.lock().await.take() {
            tx.rollback().await?;
        }
        Ok(())
    }
}

impl Deref for AsDeclared<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        match self {
            Self::Stored(connection) => connection,
            Self::Trial(tx) => tx,
        }
    }
}

impl DerefMut for AsDeclared<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        match self {
            Self::Stored(connection) => connection,
            Self::Trial(tx) => tx,
        }
    }
}
