//! Binary `COPY`, the quickest way to give PostgreSQL many rows.

use anyhow::{Result, anyhow};
use sqlx::{Encode, PgConnection, Postgres, encode::IsNull, error::BoxDynError, postgres::PgArgumentBuffer};

/// The signature, no flags and no header extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: [u8; 2] = (-1_i16).to_be_bytes();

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
        let mut copy = connection.copy_in_raw(&statement).await?;
        copy.send(&self.buffer[..]).await?;
        copy.finish().await?;
        Ok(())
    }
}
