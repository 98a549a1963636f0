//! Binary `COPY`, the quickest way to give PostgreSQL many rows.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use sqlx::{Encode, PgConnection, Postgres, encode::IsNull, error::BoxDynError, postgres::PgArgumentBuffer};

/// The signature, no flags and no header extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: [u8; 2] = (-1_i16).to_be_bytes();

/// sqlx loses count of the server's replies if a `COPY` is dropped midway, as when its job is cancelled or times out. That
/// connection would answer each later query with the reply to the one before, and a pool cannot be told which one it is.
static LAST_DROPPED: Mutex<Option<Instant>> = Mutex::new(None);

/// Whether a connection that has been open this long may be the one.
pub(super) fn may_be_out_of_step(age: Duration) -> bool {
    // The pool measured the age a moment ago.
    const SLACK: Duration = Duration::from_secs(1);
    LAST_DROPPED.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|at| at.elapsed() <= age + SLACK)
}

struct UnderWay;

impl Drop for UnderWay {
    fn drop(&mut self) {
        *LAST_DROPPED.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }
}

/// Rows on their way to one table. Each value must have exactly its column's type.
pub struct CopyRows {
    table: &'static str,
    columns: &'static str,
    column_count: i16,
    buffer: PgArgumentBuffer,
    fault: Option<BoxDynError>,
}

impl CopyRows {
    pub fn new(table: &'static str, columns: &'static str) -> Self {
        let mut buffer = PgArgumentBuffer::default();
        buffer.extend_from_slice(HEADER);
        Self { table, columns, column_count: columns.split(',').count() as i16, buffer, fault: None }
    }

    /// Begins a row, whose values follow through `put`.
    pub fn row(&mut self) -> &mut Self {
        self.buffer.extend_from_slice(&self.column_count.to_be_bytes());
        self
    }

    pub fn put<'q>(&mut self, value: impl Encode<'q, Postgres>) -> &mut Self {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(&[0; 4]);
        let length = match value.encode(&mut self.buffer) {
            Ok(IsNull::No) => (self.buffer.len() - start - 4) as i32,
            Ok(IsNull::Yes) => -1,
            Err(fault) => {
                self.fault = Some(fault);
                -1
            }
        };
        self.buffer[start..start + 4].copy_from_slice(&length.to_be_bytes());
        self
    }

    pub async fn send(mut self, connection: &mut PgConnection) -> Result<()> {
        if let Some(fault) = self.fault {
            return Err(anyhow!(fault));
        }
        if self.buffer.len() == HEADER.len() {
            return Ok(());
        }
        self.buffer.extend_from_slice(&TRAILER);
        let statement = format!("copy {} ({}) from stdin (format binary)", self.table, self.columns);
        let copying = async {
            let mut copy = connection.copy_in_raw(&statement).await?;
            copy.send(&self.buffer[..]).await?;
            copy.finish().await
        };
        let under_way = UnderWay;
        let copied = copying.await;
        std::mem::forget(under_way);
        Ok(copied.map(drop)?)
    }
}
