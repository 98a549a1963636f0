//! Long answers, written from one snapshot and passed on a chunk at a time.
//!
//! They go through an unnamed temporary file, so that a slow reader holds no connection.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    sync::{Arc, LazyLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use futures_util::future::BoxFuture;
use sqlx::PgConnection;
use tokio::{
    sync::{mpsc, watch},
    task::{JoinHandle, spawn_blocking},
};

use super::{BEGIN_SNAPSHOT, Pool};
use crate::shares::Shares;

/// Bounds the files on disk.
static AT_ONCE: LazyLock<Shares> = LazyLock::new(|| Shares::new(16, 4));
const PATIENCE_WITH_READER: Duration = Duration::from_secs(600);
const CHUNK_BYTES: u64 = 256 << 10;

pub struct Download {
    chunks: mpsc::Receiver<Vec<u8>>,
    task: JoinHandle<Result<()>>,
}

pub struct Sink {
    file: Arc<File>,
    written: watch::Sender<u64>,
}

impl Sink {
    pub async fn send(&self, chunk: Vec<u8>) -> Result<()> {
        let (file, start) = (self.file.clone(), *self.written.borrow());
        let end = start + chunk.len() as u64;
        spawn_blocking(move || file.write_all_at(&chunk, start)).await?.context("cannot write a temporary file")?;
        self.written.send_replace(end);
        Ok(())
    }
}

/// Follows the file as it grows, until its writer has ended.
async fn pass_on(file: Arc<File>, mut written: watch::Receiver<u64>, reader: mpsc::Sender<Vec<u8>>) -> Result<()> {
    let mut start = 0;
    while let Ok(end) = written.wait_for(|&end| end > start).await.map(|end| (*end).min(start + CHUNK_BYTES)) {
        let (file, mut chunk) = (file.clone(), vec![0; usize::try_from(end - start)?]);
        let chunk = spawn_blocking(move || file.read_exact_at(&mut chunk, start).map(|()| chunk)).await??;
        let sent = reader.send_timeout(chunk, PATIENCE_WITH_READER).await;
        sent.map_err(|_| anyhow!("the download is no longer being read"))?;
        start = end;
    }
    Ok(())
}

impl Download {
    pub fn start(
        pool: &Pool,
        write: impl for<'a> FnOnce(&'a mut PgConnection, Sink) -> BoxFuture<'a, Result<()>> + Send + 'static,
    ) -> Self {
        let (reader, chunks) = mpsc::channel(2);
        let pool = pool.clone();
        let task = tokio::spawn(async move {
            let _turn = AT_ONCE.take(pool.tenant(), 1).await?;
            let file = Arc::new(tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?);
            let (written, progress) = watch::channel(0);
            let sink = Sink { file: file.clone(), written };
            // Counted as a transaction, so that long ones leave the organization a connection to read with.
            let writing = async { write(&mut *pool.begin_with(BEGIN_SNAPSHOT).await?, sink).await };
            tokio::try_join!(writing, pass_on(file, progress, reader)).map(drop)
        });
        Self { chunks, task }
    }

    /// `None` only once the whole has been written. Not to be called again after that, or after an error.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        match self.chunks.recv().await {
            Some(chunk) => Ok(Some(chunk)),
            None => (&mut self.task).await?.map(|()| None),
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.task.abort();
    }
}
