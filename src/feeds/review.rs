//! The review queue: rows that may be a movement that the account has, until a person says.
//!
//! The answer stays with the row's wording, so every later import of that row gets it too.

use anyhow::Result;
use chrono::{DateTime, NaiveDate, Utc};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{booking, books::Books, imports::Import, opening};
use crate::{
    access::OrganizationId,
    connectors::Registry,
    db::text_enum,
    page::{Page, PageRequest},
    problem::{conflict, not_found},
    queue::Origin,
};

text_enum!(Answer {
    /// The row is the movement that the account has.
    Same = "same",
    /// It is another movement, and is posted.
    Different = "different",
});

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ReviewSide)]
pub struct Side {
    pub id: Uuid,
    pub date: NaiveDate,
    pub description: String,
    /// The name of the file that brought it.
    pub source: String,
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub id: Uuid,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub organization: String,
    pub feed: String,
    pub amount: Decimal,
    pub currency: String,
    #[sqlx(json)]
    pub row: Side,
    /// The movement that it may be.
    #[sqlx(json)]
    pub candidate: Side,
    pub reason: String,
    pub answer: Option<Answer>,
    pub answered_by: Option<String>,
    pub answered_at: Option<DateTime<Utc>>,
}

macro_rules! select_reviews {
    ($condition:literal) => {
        concat!(
            "with sides as not materialized (
                select m.id, date, description, (select name from imports where id = import_id) as source from movements m)
             select r.*, (select name from organizations o where o.id = r.organization_id) as organization,
                    (select name from feeds where id = feed_id) as feed, amount, currency,
                    (select to_json(sides) from sides where id = r.id) as row,
                    (select to_json(sides) from sides where id = candidate_id) as candidate
             from reviews r join movements m using (id) where ($1::bigint is null or r.organization_id = $1) and ",
            $condition
        )
    };
}

/// Those that wait, oldest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    request: &PageRequest,
) -> Result<Page<Review>> {
    let query = sqlx::query_as(select_reviews!(
        "answer is null and voided_at is null and ($2::uuid is null or r.id > $2) order by r.id limit $3"
    ));
    let reviews = query.bind(organization).bind(request.after::<Uuid>()?).bind(request.rows()?).fetch_all(db).await?;
    Ok(request.page(reviews, |review: &Review| review.id))
}

pub async fn get(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<Review> {
    let found = sqlx::query_as(select_reviews!("r.id = $2")).bind(organization).bind(id).fetch_optional(db).await?;
    found.ok_or_else(|| not_found(format!("there is no review {id}")))
}

pub async fn answer(
    connection: &mut PgConnection,
    connectors: &Registry,
    origin: &Origin,
    id: Uuid,
    answer: Answer,
) -> Result<Review> {
    let mut books = Books::lock(connection, origin).await?;
    let import: Uuid = sqlx::query_scalar("select import_id from movements where id = $1")
        .bind(id)
        .fetch_one(&mut *connection)
        .await?;
    let import = Import::get(&mut *connection, import).await?;
    let feed = import.feed(&mut *connection).await?;
    feed.lock_account(connection).await?;
    let movement: Option<Uuid> = sqlx::query_scalar(
        "with answered as (
            update reviews set answer = $2, answered_by = $3, answered_at = now() where id = $1 and answer is null returning id)
         update movements set in_review = false, same_as = case when $2 = 'same' then same_as end,
                              entry_id = case when $2 = 'different' then $4 end
         where id in (table answered) and voided_at is null returning coalesce(same_as, id)",
    )
    .bind(id)
    .bind(answer)
    .bind(&origin.user)
    .bind(Uuid::now_v7())
    .fetch_optional(&mut *connection)
    .await?;
    let movement = movement.ok_or_else(|| conflict("ALREADY_ANSWERED", format!("review {id} is no longer open")))?;
    sqlx::query(
        "with rows as (
            update source_rows r set movement_id = $2, note = 'a person reviewed it',
                status = case when $1 = $2 and (import_id, position) = (
                    select import_id, min(position) from source_rows where movement_id = $1 and status = 'review' and import_id = $3 group by 1
                ) then 'staged' else 'duplicate' end
            where movement_id = $1 and status = 'review' returning import_id, status),
         named as (update source_ids set movement_id = $2 where movement_id = $1 and $1 <> $2)
         update imports set in_review = in_review - total, staged = staged + new, duplicates = duplicates + total - new
         from (select import_id, count(*) as total, count(*) filter (where status = 'staged') as new from rows group by 1) moved
         where id = import_id",
    )
    .bind(id)
    .bind(movement)
    .bind(import.id)
    .execute(&mut *connection)
    .await?;
    if answer == Answer::Different {
        booking::book_one(connection, &mut books, &feed, import.source_type(connectors)?, id).await?;
        opening::settle(connection, &mut books.journal, &feed, &mut books.events).await?;
        books.publish_as(connection, import.cause(origin, &feed)).await?;
    }
    get(connection, None, id).await
}
