//! What a person should know after an import, besides its counts.

use anyhow::Result;
use serde::Serialize;
use sqlx::FromRow;
use utoipa::ToSchema;
use uuid::Uuid;

use super::reconciliation::{self, Gap};
use crate::db::Pool;

/// As the accounts stand now.
#[derive(Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Aftermath {
    /// Those that it makes or borders. Empty until it has succeeded.
    #[sqlx(skip)]
    pub gaps: Vec<Gap>,
    /// Its accounts whose opening balance is an estimate.
    pub estimated_openings: Vec<String>,
    /// Its movements that may be what a person's own entry books, and wait in review.
    pub may_be_own_entries: i64,
    /// Its movements that are dated in a closed period, and were posted on the first open day.
    pub posted_after_closing: i64,
}

/// The caller has checked who may see these imports.
pub async fn of(pool: &Pool, imports: &[Uuid]) -> Result<Aftermath> {
    let found = sqlx::query_as(
        "with own as materialized (select * from imports where id = any ($1))
         select array(select name from accounts a join opening_balances o on o.account_id = a.id
                      where is_estimate and a.id in (select account_id from own where first_day <= o.date + 180)
                      order by name) as estimated_openings,
                (select count(*) from reviews r
                 where organization_id in (select organization_id from own) and answer is null and kind = 'own_entry'
                   and (select import_id from movements where id = r.movement_id) = any ($1)) as may_be_own_entries,
                (select count(*) from own join ledgers using (organization_id), lateral (
                    select entry_id from movements
                    where account_id = own.account_id and date between first_day and least(last_day, closed_through)
                      and voided_at is null and import_id = own.id offset 0) m
                 where first_day <= closed_through
                   and (select original_date is not null from journal_entries where id = m.entry_id)) as posted_after_closing",
    );
    let found: Aftermath = found.bind(imports).fetch_one(pool).await?;
    Ok(Aftermath { gaps: reconciliation::of_imports(pool, imports).await?, ..found })
}
