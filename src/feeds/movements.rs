//! A feed's posted movements.

use std::str::FromStr;

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::Serialize;
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Feed, categories::CategorySource};
use crate::{
    access::OrganizationId,
    page::{Page, PageRequest},
    problem::not_found,
};

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MovementView {
    pub id: Uuid,
    pub account_id: Uuid,
    /// The transaction date.
    pub date: NaiveDate,
    pub post_date: Option<NaiveDate>,
    /// Money out is negative.
    pub amount: Decimal,
    pub currency: String,
    pub description: String,
    #[sqlx(rename = "party")]
    pub counterparty: Option<String>,
    /// The account of its other line.
    pub category: String,
    pub category_source: Option<CategorySource>,
    pub reference: Option<String>,
    pub source_id: Option<String>,
    #[sqlx(rename = "entry_id")]
    pub journal_entry_id: Uuid,
    pub entry_number: i64,
    /// The import that first brought it.
    pub import_id: Uuid,
}

struct Position(NaiveDate, Uuid);

impl FromStr for Position {
    type Err = ();

    fn from_str(cursor: &str) -> Result<Self, ()> {
        let (date, id) = cursor.split_once('_').ok_or(())?;
        Ok(Self(date.parse().map_err(drop)?, id.parse().map_err(drop)?))
    }
}

/// Oldest first. With them are those that another feed of the same account brought first.
pub async fn list(db: impl PgExecutor<'_>, feed: &Feed, request: &PageRequest) -> Result<Page<MovementView>> {
    let Position(date, id) = request.after()?.unwrap_or(Position(NaiveDate::default(), Uuid::nil()));
    let movements = sqlx::query_as(
        "select page.* from (select $1 union select account_id from link_accounts where feed_id = $2) as filled (account), lateral (
            select b.* from (select id, date from movements m
                             where account_id = account and voided_at is null and date >= $3 and (date, id) > ($3, $4)
                             order by date, id offset 0) m,
                            lateral (select * from booked_movements where id = m.id and entry_number is not null offset 0) b
            where feed_id = $2 or (select true from source_rows r join imports i on i.id = r.import_id
                                   where movement_id = m.id and status = 'duplicate' and i.feed_id = $2 limit 1)
            order by m.date, m.id limit $5) page
         order by date, id limit $5",
    )
    .bind(feed.account_id)
    .bind(feed.id)
    .bind(date)
    .bind(id)
    .bind(request.rows()?)
    .fetch_all(db)
    .await?;
    Ok(request.page(movements, |movement: &MovementView| format!("{}_{}", movement.date, movement.id)))
}

/// Those of these that are posted.
pub async fn among(db: impl PgExecutor<'_>, organization: OrganizationId, ids: &[Uuid]) -> Result<Vec<MovementView>> {
    let query = sqlx::query_as(
        "select b.* from unnest($2::uuid[]) wanted, lateral (select * from booked_movements where id = wanted offset 0) b
         where organization_id = $1 and entry_number is not null",
    );
    Ok(query.bind(organization).bind(ids).fetch_all(db).await?)
}

pub async fn get(connection: &mut PgConnection, organization: OrganizationId, id: Uuid) -> Result<MovementView> {
    among(connection, organization, &[id])
        .await?
        .pop()
        .ok_or_else(|| not_found(format!("there is no posted movement {id}")))
}
