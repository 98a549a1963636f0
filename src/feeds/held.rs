//! Files that were uploaded for a preview, and wait for a person to confirm them.

use anyhow::Result;
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

use super::{Feed, Source};
use crate::problem::not_found;

const KEPT_HOURS: i32 = 24;

pub async fn hold(db: impl PgExecutor<'_>, feed: &Feed, source: &Source) -> Result<Uuid> {
    let id = Uuid::new_v4();
    let insert =
        sqlx::query("insert into held_files (id, organization_id, feed_id, name, bytes) values ($1, $2, $3, $4, $5)");
    insert.bind(id).bind(feed.organization_id).bind(feed.id).bind(&source.name).bind(&source.bytes).execute(db).await?;
    Ok(id)
}

fn gone() -> anyhow::Error {
    not_found("this file was imported or discarded already")
}

pub async fn get(db: impl PgExecutor<'_>, feed: &Feed, id: Uuid) -> Result<Source> {
    let found = sqlx::query_as("select name, bytes from held_files where id = $1 and feed_id = $2");
    let (name, bytes): (String, Vec<u8>) = found.bind(id).bind(feed.id).fetch_optional(db).await?.ok_or_else(gone)?;
    Ok(tokio::task::spawn_blocking(move || Source::new(&name, bytes)).await?)
}

/// Only one caller succeeds, so a double click imports it once. Answers its name.
pub async fn release(connection: &mut PgConnection, feed: &Feed, id: Uuid) -> Result<String> {
    let released = sqlx::query_scalar("delete from held_files where id = $1 and feed_id = $2 returning name");
    released.bind(id).bind(feed.id).fetch_optional(connection).await?.ok_or_else(gone)
}

pub async fn prune(db: impl PgExecutor<'_>) -> Result<()> {
    let delete = sqlx::query("delete from held_files where created_at < now() - make_interval(hours => $1)");
    Ok(delete.bind(KEPT_HOURS).execute(db).await.map(drop)?)
}
