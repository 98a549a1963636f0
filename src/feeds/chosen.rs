//! The categories that people chose. A choice outlasts a transfer that overrides it, and the undoing of its movement's import.

use std::collections::HashMap;

use anyhow::Result;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{
    booking::Unposted,
    categories::{CategorySource, Choice},
};
use crate::ledger::accounts::AccountName;

#[derive(FromRow)]
struct Chosen {
    movement_id: Uuid,
    #[sqlx(try_from = "String")]
    account: AccountName,
    party: Option<String>,
}

fn by_movement(chosen: Vec<Chosen>) -> HashMap<Uuid, Choice> {
    let source = Some(CategorySource::Manual);
    let entry = |Chosen { movement_id, account, party }| (movement_id, Choice { account, source, party });
    chosen.into_iter().map(entry).collect()
}

/// Takes the movement's present category and counterparty as a person's.
pub(super) async fn keep(connection: &mut PgConnection, movement: Uuid) -> Result<()> {
    let insert = sqlx::query(
        "insert into chosen_categories (movement_id, organization_id, account_id, category_id, party)
         select id, organization_id, account_id, category_id, party from movements where id = $1
         on conflict (movement_id) do update set category_id = excluded.category_id, party = excluded.party",
    );
    Ok(insert.bind(movement).execute(connection).await.map(drop)?)
}

pub(super) async fn forget(connection: &mut PgConnection, movement: Uuid) -> Result<()> {
    let delete = sqlx::query("delete from chosen_categories where movement_id = $1");
    Ok(delete.bind(movement).execute(connection).await.map(drop)?)
}

pub(super) async fn of(connection: &mut PgConnection, movements: &[Uuid]) -> Result<HashMap<Uuid, Choice>> {
    let chosen = sqlx::query_as(
        "select movement_id, (select name from accounts where id = category_id) as account, party
         from chosen_categories where movement_id = any ($1)",
    );
    Ok(by_movement(chosen.bind(movements).fetch_all(connection).await?))
}

/// Gives movements that are about to be posted the choices that wait for them, and answers those.
pub(super) async fn restore(
    connection: &mut PgConnection,
    account: Uuid,
    movements: &[Unposted],
) -> Result<HashMap<Uuid, Choice>> {
    let any_waits = sqlx::query_scalar::<_, bool>(
        "select exists (select from chosen_categories c where account_id = $1
                        and (select voided_at is not null or category_id is null from movements where id = c.movement_id))",
    );
    if !any_waits.bind(account).fetch_one(&mut *connection).await? {
        return Ok(HashMap::new());
    }
    let ids: Vec<Uuid> = movements.iter().map(|movement| movement.id).collect();
    hand_down(connection, account, &ids).await?;
    let restored = sqlx::query_as(
        "update movements m set category_id = c.category_id, category_source = 'manual', party = c.party
         from chosen_categories c
         where c.account_id = $1 and (movement_id in (select unnest($2::uuid[]))) is true and m.id = movement_id and m.category_id is null
         returning movement_id, (select name from accounts where id = c.category_id) as account, c.party",
    );
    Ok(by_movement(restored.bind(account).bind(ids).fetch_all(connection).await?))
}

/// Moves the choices for an undone import's movements to those of these that are the same rows: the same line of the same
/// file, even if its date or amount was misread then, or else a row with the same identity.
async fn hand_down(connection: &mut PgConnection, account: Uuid, ids: &[Uuid]) -> Result<()> {
    let update = sqlx::query(
        "with orphans as materialized (
            select m.*, i.sha256, (select line from source_rows where (import_id, position) = (m.import_id, source_position)) as line
            from chosen_categories c, lateral (select * from movements where id = c.movement_id offset 0) m, imports i
            where c.account_id = $1 and voided_at is not null and i.id = m.import_id and undone_at is not null),
         same_files as materialized (
            select id, sha256 from imports
            where (feed_id, sha256) in (select feed_id, sha256 from orphans) and account_id = $1 and undone_at is null),
         read_again as materialized (
            select sha256, (select line from source_rows where (import_id, position) = (m.import_id, source_position)) as line, movement_id
            from unnest($2::uuid[]) movement_id, lateral (select * from movements where id = movement_id offset 0) m, same_files
            where exists (table same_files) and same_files.id = m.import_id),
         heirs as (
            select o.id as orphan, again.movement_id is null as is_other_file, coalesce(again.movement_id, (
                select id from movements where (account_id, date, hash, amount, sequence) = ($1, o.date, o.hash, o.amount, o.sequence)
                                           and voided_at is null)) as heir
            from orphans o left join read_again again using (sha256, line))
         update chosen_categories set movement_id = heir from (
            select distinct on (heir) * from heirs
            where (heir in (select unnest($2::uuid[]))) is true and not exists (select from chosen_categories where movement_id = heir)
            order by heir, is_other_file, orphan desc) found
         where movement_id = orphan",
    );
    Ok(update.bind(account).bind(ids).execute(connection).await.map(drop)?)
}
