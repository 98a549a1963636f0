//! Long answers, written from one snapshot and passed on a chunk at a time.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;
use sqlx::{PgConnection, PgPool};
use tokio::{
    sync::{Semaphore, mpsc},
    task::JoinHandle,
};

/// Each has a connection of its own, so that a slow reader takes none from other work.
static AT_ONCE: Semaphore = Semaphore::const_new(4);
const PATIENCE_WITH_READER: Duration = Duration::from_secs(600);

pub struct Download {
    chunks: mpsc::Receiver<Vec<u8>>,
    writer: JoinHandle<Result<()>>,
}

pub struct Sink(mpsc::Sender<Vec<u8>>);

impl Sink {
    pub async fn send(&self, chunk: Vec<u8>) -> Result<()> {
        self.0
            .send_timeout(chunk, PATIENCE_WITH_READER)
            .await
            .map_err(|_| anyhow!("the download is no longer being read"))
    }
}

impl Download {
    pub fn start(
        pool: &PgPool,
        write: impl for<'a> FnOnce(&'a mut PgConnection, Sink) -> BoxFuture<'a, Result<()>> + Send + 'static,
    ) -> Self {
        let ((sender, chunks), own) = (mpsc::channel(2), super::side_pool(pool, 1));
        let writer = tokio::spawn(async move {
            let _turn = AT_ONCE.acquire().await?;
            let mut snapshot = super::begin_snapshot(&own).await?;
            sqlx::query("set local idle_in_transaction_session_timeout = 0").execute(&mut *snapshot).await?;
            write(&mut snapshot, Sink(sender)).await
        });
        Self { chunks, writer }
    }

    /// `None` only once the whole has been written. Not to be called again after that, or after an error.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        match self.chunks.recv().await {
            Some(chunk) => Ok(Some(chunk)),
            None => (&mut self.writer).await?.map(|()| None),
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.writer.abort();
    }
}
