//! When a customer leaves: exporting all their data, and erasing it.
//!
//! Both go by the catalog, so every table with an `organization_id` is covered without being named here.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};
use sqlx::{AssertSqlSafe, PgConnection};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    access::{Organization, OrganizationId, audit},
    db::{Download, Pool, Sink},
    problem::{conflict, invalid},
    secrets::redact::Redactor,
};

const CHUNK_BYTES: usize = 256 << 10;
/// Their bytes are written as files, are copies of what other tables hold, or were never imported.
const NOT_AS_ROWS: [&str; 4] = ["source_chunks", "held_files", "export_chunks", "idempotent_replies"];
const REDACTED: [(&str, &[&str]); 7] = [
    ("apalis.jobs", &["job", "earlier_attempts"]),
    ("finished_jobs", &["args", "earlier_attempts", "error", "result"]),
    ("run_steps", &["definition"]),
    ("feeds", &["config"]),
    ("imports", &["feed_settings"]),
    ("webhook_endpoints", &["url"]),
    ("destinations", &["url"]),
];

/// Each with its columns that hold secrets.
async fn tables(connection: &mut PgConnection) -> Result<Vec<(String, Vec<String>)>> {
    let tables = sqlx::query_as(
        "select c.oid::regclass::text,
                array(select attname::text from pg_attribute where attrelid = c.oid
                      and (attname like 'sealed%' or (relname, attname) in (('api_keys', 'sha256'), ('sessions', 'token_sha256'))))
         from pg_class c join pg_attribute a on a.attrelid = c.oid and attname = 'organization_id'
         where relkind = 'r' and relnamespace in (select relnamespace from pg_class where oid in ('organizations'::regclass, 'apalis.jobs'::regclass))
           and relowner = (select relowner from pg_class where oid = 'organizations'::regclass)
         order by 1",
    );
    Ok(tables.fetch_all(connection).await?)
}

/// What the archive has written and we have yet to send.
#[derive(Clone, Default)]
struct Spool(Arc<Mutex<Vec<u8>>>);

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Spool {
    async fn send(&self, sink: &Sink, at_least: usize) -> Result<()> {
        let take = |mut bytes: std::sync::MutexGuard<'_, Vec<u8>>| {
            (bytes.len() >= at_least).then(|| std::mem::take(&mut *bytes))
        };
        let chunk = take(self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(chunk) = chunk { sink.send(chunk).await } else { Ok(()) }
    }
}

/// A zip file: each table as JSON lines, without secrets, and each source file as it came.
pub fn export(pool: &Pool, redactor: Redactor, organization: Organization) -> Download {
    Download::start(pool, move |connection, sink| Box::pin(write_archive(connection, redactor, organization, sink)))
}

/// A row of JSON, without the secrets of those of its columns that may have some among their text.
fn redacted(redactor: &Redactor, table: &str, row: String) -> Result<String> {
    let Some((_, columns)) = REDACTED.iter().find(|(name, _)| *name == table) else { return Ok(row) };
    let mut cells: IndexMap<String, Box<RawValue>> = serde_json::from_str(&row)?;
    for (_, cell) in cells.iter_mut().filter(|(name, _)| columns.contains(&name.as_str())) {
        // Arguments are JSON too, but kept as bytes, which PostgreSQL writes in hex.
        *cell = match cell.get().strip_prefix(r#""\\x"#) {
            Some(digits) => {
                let json = String::from_utf8(hex::decode(digits.trim_end_matches('"'))?)?;
                to_raw_value(&format!(r"\x{}", hex::encode(redactor.json(&json))))?
            }
            None => redactor.raw(cell)?,
        };
    }
    Ok(serde_json::to_string(&cells)?)
}

async fn write_archive(
    connection: &mut PgConnection,
    redactor: Redactor,
    organization: Organization,
    sink: Sink,
) -> Result<()> {
    let variables = sqlx::query_scalar("select unnest(plain_variables) from declarations");
    let redactor = redactor.and(&variables.fetch_all(&mut *connection).await?);
    let spool = Spool::default();
    let (mut archive, options) = (ZipWriter::new_stream(spool.clone()), SimpleFileOptions::default().large_file(true));
    archive.start_file("organization.json", options)?;
    serde_json::to_writer_pretty(&mut archive, &organization)?;
    for (table, secrets) in
        tables(connection).await?.into_iter().filter(|(table, _)| !NOT_AS_ROWS.contains(&table.as_str()))
    {
        archive.start_file(format!("tables/{table}.jsonl"), options)?;
        let statement = format!(
            "select (select json_object_agg(cell.key, cell.value) from json_each(to_json(t)) cell where cell.key <> all ($2))::text
             from {table} t where organization_id = $1"
        );
        let mut rows = sqlx::query_scalar::<_, String>(AssertSqlSafe(statement))
            .bind(organization.id)
            .bind(secrets)
            .fetch(&mut *connection);
        while let Some(row) = rows.try_next().await? {
            writeln!(archive, "{}", redacted(&redactor, &table, row)?.replace(['\n', '\r'], " "))?;
            spool.send(&sink, CHUNK_BYTES).await?;
        }
    }
    let chunks = sqlx::query_as::<_, (Option<String>, Vec<u8>)>(
        "select case when position = 0 then encode(sha256, 'hex') || '-' || coalesce(
                    (select min(name) from imports i where (i.organization_id, i.sha256) = ($1, c.sha256)), '') end, bytes
         from source_chunks c where organization_id = $1 order by sha256, position",
    );
    let mut chunks = chunks.bind(organization.id).fetch(connection);
    while let Some((name, bytes)) = chunks.try_next().await? {
        if let Some(name) = name {
            let name = name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_");
            archive.start_file(format!("sources/{}", &name[..name.floor_char_boundary(200)]), options)?;
        }
        archive.write_all(&bytes)?;
        spool.send(&sink, CHUNK_BYTES).await?;
    }
    archive.finish()?;
    spool.send(&sink, 0).await
}

/// `typed` must be its name.
pub async fn erase(connection: &mut PgConnection, id: OrganizationId, typed: &str) -> Result<()> {
    // Ends their leases first, so that no job that is running can commit after us.
    while sqlx::query("delete from apalis.jobs where organization_id = $1")
        .bind(id)
        .execute(&mut *connection)
        .await?
        .rows_affected()
        > 0
    {}
    let locked = sqlx::query_as(
        "select *, set_config('habilitalo.erasing', 'on', true) from organizations where id = $1 for update",
    );
    let Organization { name, suspended_at, .. } = locked.bind(id).fetch_one(&mut *connection).await?;
    ensure!(suspended_at.is_some(), conflict("NOT_SUSPENDED", format!("suspend `{name}` before erasing it")));
    ensure!(typed == name, invalid("NOT_CONFIRMED", format!("to erase `{name}` for good, confirm with its name")));
    let delete = |(number, (table, _)): (usize, &(String, _))| {
        format!("t{number} as (delete from {table} where organization_id = $1)")
    };
    audit::anonymize(connection, id).await?;
    let tables = tables(connection).await?;
    let deletes: Vec<String> =
        tables.iter().filter(|(table, _)| table != "audit_log").enumerate().map(delete).collect();
    // In one statement, so that the order of the foreign keys does not matter.
    let statement = format!("with {} delete from organizations where id = $1", deletes.join(", "));
    sqlx::query(AssertSqlSafe(statement)).bind(id).execute(connection).await?;
    Ok(())
}
