//! Changing what a source row is taken for, with its import's counts.

use anyhow::Result;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::fate::RowStatus;
use crate::db::column;

#[derive(Clone, Copy, FromRow)]
pub struct Vouching {
    pub import_id: Uuid,
    pub position: i32,
    pub movement_id: Uuid,
    pub status: RowStatus,
    /// It is the row that the movement's own wording came from.
    pub is_first: bool,
}

/// The rows that vouch for these movements.
pub async fn rows_of(connection: &mut PgConnection, movements: &[Uuid]) -> Result<Vec<Vouching>> {
    let rows = sqlx::query_as(
        "select r.*, (r.import_id, position) is not distinct from (m.import_id, source_position) as is_first
         from unnest($1::uuid[]) wanted, lateral (select * from movements where id = wanted offset 0) m, lateral (
            select import_id, position, movement_id, status from source_rows where movement_id = m.id and status in ('duplicate', 'review')
            union all select import_id, position, movement_id, status from source_rows
            where (import_id, position) = (m.import_id, m.source_position) and status = 'staged') r",
    );
    Ok(rows.bind(movements).persistent(false).fetch_all(connection).await?)
}

/// `note` is for the rows that are no mere repeats of a wording.
pub async fn restate(connection: &mut PgConnection, rows: &[Vouching], note: &str) -> Result<()> {
    sqlx::query(
        "with new as materialized (
            select *, (select status from source_rows r where (r.import_id, r.position) = (new.import_id, new.position)) as was
            from unnest($1::uuid[], $2::int[], $3::uuid[], $4::text[], $5::bool[]) as new (import_id, position, movement_id, status, is_first)),
         rows as (
            update source_rows r set movement_id = new.movement_id, status = new.status, note = case when is_first then $6 end
            from new where (r.import_id, r.position) = (new.import_id, new.position)),
         moved as (
            select import_id, sum((status = 'staged')::int - (was = 'staged')::int) as staged,
                   sum((status = 'review')::int - (was = 'review')::int) as in_review
            from new group by 1)
         update imports i set staged = i.staged + moved.staged, in_review = i.in_review + moved.in_review,
                              duplicates = duplicates - moved.staged - moved.in_review, posted = least(posted, i.staged + moved.staged)
         from moved where id = import_id",
    )
    .bind(column(rows, |row| row.import_id))
    .bind(column(rows, |row| row.position))
    .bind(column(rows, |row| row.movement_id))
    .bind(column(rows, |row| row.status.as_str()))
    .bind(column(rows, |row| row.is_first))
    .bind(note)
    .persistent(false)
    .execute(connection)
    .await?;
    Ok(())
}
