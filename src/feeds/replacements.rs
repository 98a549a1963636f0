//! A file that replaces or deletes a row of an earlier one, by its id, as OFX can. The order of the files does not matter.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    Feed,
    books::Books,
    corrections,
    fate::{Change, Fate},
    plan::{Plan, confirmed},
    voiding,
};
use crate::connectors::Registry;

pub struct Replacement {
    source_id: String,
    /// What it takes out of the books, if the account has the row.
    pub movement: Option<Uuid>,
}

/// Takes the rows that have been replaced out of `open`, and notes what the plan's own rows replace.
pub async fn decide(connection: &mut PgConnection, feed: &Feed, plan: &mut Plan, open: &mut Vec<usize>) -> Result<()> {
    let records = &*plan.records;
    let own: HashMap<usize, &str> = records.corrections().iter().map(|it| (it.row, it.replaced.as_str())).collect();
    let id_of = |at: usize| confirmed(records, &plan.rows[at])?.source_id;
    if own.is_empty() && open.iter().all(|&at| id_of(at).is_none()) {
        return Ok(());
    }
    let earlier = sqlx::query_as("select source_id, movement_id from replaced_ids where account_id = $1");
    let earlier: Vec<(String, Option<Uuid>)> = earlier.bind(feed.account_id).fetch_all(&mut *connection).await?;
    let mut replaced: HashSet<&str> = earlier.iter().map(|(id, _)| id.as_str()).collect();
    let mut movements: HashMap<String, Uuid> =
        earlier.iter().filter_map(|(id, it)| Some((id.clone(), (*it)?))).collect();
    let new: Vec<&str> = own.values().copied().filter(|id| replaced.insert(id)).collect();
    if !new.is_empty() {
        let found = sqlx::query_as(
            "select distinct on (source_id) source_id, case when in_review then id else coalesce(same_as, id) end from movements m
             where account_id = $1 and source_id = any ($2) and voided_at is null
               and (select connector from imports where id = m.import_id) = 'csv-v1' order by source_id, date desc",
        );
        movements.extend(found.bind(feed.account_id).bind(new).fetch_all(connection).await?);
    }
    // A replacement may keep the id of the row that it replaces.
    let is_replaced = |&at: &usize| {
        id_of(at).is_some_and(|id| replaced.contains(id) && own.get(&(plan.rows[at].index as usize)) != Some(&id))
    };
    let gone: Vec<usize> = open.extract_if(.., |at| is_replaced(at)).collect();
    gone.into_iter().for_each(|at| plan.rows[at].fate = Fate::Replaced);
    for row in &mut plan.rows {
        let Some(&source_id) = own.get(&(row.index as usize)) else { continue };
        let movement = movements.get(source_id).copied();
        let is_news = earlier.iter().all(|(id, _)| id != source_id);
        if let Some(movement) = movement.filter(|_| is_news && confirmed(records, row).is_none()) {
            row.fate = Fate::Corrected { movement, change: Change::Withdrawn };
        }
        plan.replaces.push(Replacement { source_id: source_id.into(), movement });
    }
    Ok(())
}

/// The account is locked.
pub(super) async fn apply(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    feed: &Feed,
    import: Uuid,
    plan: &Plan,
) -> Result<()> {
    for Replacement { source_id, movement } in &plan.replaces {
        let note = sqlx::query_scalar(
            "with noted as (insert into replaced_ids values ($1, $2, $3, $4, $5) on conflict do nothing)
             select id from movements where id = $5 and voided_at is null",
        );
        let note = note.bind(feed.organization_id).bind(feed.account_id).bind(source_id).bind(import).bind(movement);
        if let Some(movement) = note.fetch_optional(&mut *connection).await? {
            voiding::take_back(connection, books, movement, "the bank replaced or deleted it").await?;
        }
    }
    Ok(())
}

/// Brings back what only these imports had taken out. The account is locked.
pub(super) async fn undo(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    connectors: &Registry,
    account: Uuid,
    undone: &[Uuid],
) -> Result<()> {
    let back = sqlx::query_scalar(
        "with gone as (delete from replaced_ids where account_id = $1 and import_id = any ($2) returning source_id, movement_id)
         select distinct id from gone join movements on id = movement_id where withdrawn and not exists (
            select from replaced_ids where account_id = $1 and source_id = gone.source_id and import_id <> all ($2))",
    );
    for movement in back.bind(account).bind(undone).fetch_all(&mut *connection).await? {
        corrections::bring_back(connection, books, connectors, movement).await?;
    }
    Ok(())
}
