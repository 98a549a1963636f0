//! What imports teach their feed: how its files are written, the mappings that people give, and when it was last read.
//!
//! Each import keeps its own lesson and the feed has their sum, so any one of them can be taken back.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use sqlx::{PgConnection, types::Json};
use uuid::Uuid;

use super::{Feed, imports::Import, rereading};
use crate::{connectors::Registry, declarations::unknown, problem::not_found, statements::Mapping};

/// For an import whose last row has been staged. The account must be locked.
pub(super) async fn learn(
    connection: &mut PgConnection,
    feed: &Feed,
    import: Uuid,
    lesson: Option<Value>,
) -> Result<()> {
    let mut memory = None;
    if let Some(lesson) = &lesson {
        // Not the memory that the source was read with, which may have a lesson of an import undone since.
        let stored = sqlx::query_scalar("select memory from feeds where id = $1").bind(feed.id);
        add(memory.insert(stored.fetch_one(&mut *connection).await?), lesson);
    }
    let update = sqlx::query(
        "with staged as (update imports set staged_at = clock_timestamp(), lesson = coalesce($3, '{}') where id = $2 returning staged_at)
         update feeds set last_sync_at = (table staged), memory = coalesce($4, memory) where id = $1",
    );
    update.bind(feed.id).bind(import).bind(lesson).bind(memory).execute(connection).await?;
    Ok(())
}

/// The feed keeps it for files of its shape, unless this import is refused or undone.
pub async fn keep_mapping(connection: &mut PgConnection, feed: &Feed, import: Uuid, mapping: &Mapping) -> Result<()> {
    let update = sqlx::query("update imports set mapping = $2 where id = $1");
    update.bind(import).bind(Json(mapping)).execute(&mut *connection).await?;
    feed.remap(connection, &mapping.shape, Some(mapping)).await
}

/// For good: no undo brings back one that it had replaced.
pub async fn forget_mapping(connection: &mut PgConnection, feed: &Feed, shape: &str) -> Result<()> {
    let shapes = || feed.mappings.iter().map(|mapping| mapping.shape.as_str());
    ensure!(shapes().any(|kept| kept == shape), not_found(unknown("mapping", shape, shapes())));
    let update = sqlx::query("update imports set mapping = null where feed_id = $1 and mapping ->> 'shape' = $2");
    update.bind(feed.id).bind(shape).execute(&mut *connection).await?;
    feed.remap(connection, shape, None).await
}

/// Leaves the feed with what its other imports taught it. These are marked as undone, and the account is locked.
pub(super) async fn unlearn(
    connection: &mut PgConnection,
    connectors: &Registry,
    feed: &Feed,
    undone: &[Uuid],
) -> Result<()> {
    let lessons = sqlx::query_as(
        "select id, lesson from imports
         where feed_id = $1 and undone_at is null and staged_at is not null and lesson is distinct from '{}' order by staged_at, id",
    );
    let lessons: Vec<(Uuid, Option<Value>)> = lessons.bind(feed.id).fetch_all(&mut *connection).await?;
    let mut memory = json!({});
    for (import, lesson) in lessons {
        let lesson = match lesson {
            Some(lesson) => lesson,
            None => recover(connection, connectors, import).await?,
        };
        add(&mut memory, &lesson);
    }
    let update = sqlx::query(
        "update feeds set memory = $2,
            last_sync_at = greatest(last_pull_at, (select max(staged_at) from imports where feed_id = $1 and undone_at is null))
         where id = $1",
    );
    update.bind(feed.id).bind(memory).execute(&mut *connection).await?;
    take_back_mappings(connection, feed, undone).await
}

/// Puts back the mappings that these imports had replaced. They are marked as undone or refused.
pub(super) async fn take_back_mappings(connection: &mut PgConnection, feed: &Feed, imports: &[Uuid]) -> Result<()> {
    let shapes = sqlx::query_as(
        "select mapping ->> 'shape', (select mapping from imports where feed_id = gone.feed_id and undone_at is null and refusal is null
                                      and mapping -> 'shape' = gone.mapping -> 'shape' order by id desc limit 1)
         from imports gone where id = any ($1) and mapping is not null",
    );
    let shapes: Vec<(String, Option<Json<Mapping>>)> = shapes.bind(imports).fetch_all(&mut *connection).await?;
    for (shape, other) in shapes {
        feed.remap(&mut *connection, &shape, other.as_deref()).await?;
    }
    Ok(())
}

/// Finds and keeps the lesson of an import from before lessons were kept, by reading its source with the settings of then.
async fn recover(connection: &mut PgConnection, connectors: &Registry, id: Uuid) -> Result<Value> {
    let import = Import::get(&mut *connection, id).await?;
    let lesson =
        rereading::as_then(connection, connectors, &import).await?.and_then(|plan| plan.records.summary().lesson);
    let lesson = lesson.unwrap_or_else(|| json!({}));
    sqlx::query("update imports set lesson = $2 where id = $1").bind(id).bind(&lesson).execute(connection).await?;
    Ok(lesson)
}

/// A lesson overrides whatever it speaks of, at any depth. A null says nothing.
fn add(memory: &mut Value, lesson: &Value) {
    match lesson {
        Value::Null => {}
        Value::Object(parts) => {
            if !memory.is_object() {
                *memory = Map::new().into();
            }
            parts.iter().for_each(|(key, part)| add(&mut memory[key], part));
        }
        _ => memory.clone_from(lesson),
    }
}
