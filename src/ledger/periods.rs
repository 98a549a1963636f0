//! Closing and reopening periods.

use anyhow::{Result, ensure};
use chrono::{DateTime, NaiveDate, Utc};
use serde::Serialize;
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::ToSchema;

use super::{Journal, manual::check_text};
use crate::{
    access::{OrganizationId, organizations},
    problem::{conflict, invalid},
    queue::Origin,
};

/// One move of the date through which the books are closed.
#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Closing {
    /// Null once everything is open again.
    pub closed_through: Option<NaiveDate>,
    pub previously: Option<NaiveDate>,
    /// Given when reopening.
    pub reason: Option<String>,
    pub changed_by: Option<String>,
    pub changed_at: DateTime<Utc>,
}

pub async fn closed_through(db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<Option<NaiveDate>> {
    let query = sqlx::query_scalar("select closed_through from ledgers where organization_id = $1");
    Ok(query.bind(organization).fetch_optional(db).await?.flatten())
}

pub async fn close(connection: &mut PgConnection, origin: &Origin, through: NaiveDate) -> Result<Closing> {
    let today = organizations::get(&mut *connection, origin.organization).await?.today();
    ensure!(
        through <= today && through >= NaiveDate::default(),
        invalid("INVALID_PERIOD", "the books can be closed through a day from 1970 to today")
    );
    let before = Journal::lock(connection, origin.organization).await?.closed_through();
    if let Some(closed) = before.filter(|&closed| closed > through) {
        return Err(conflict(
            "ALREADY_CLOSED",
            format!("the books are closed through {closed}; reopen them to go back"),
        ));
    }
    record(connection, origin, Some(through), before, None).await
}

/// Opens `from` and the days after it, or with `None` all days.
pub async fn reopen(
    connection: &mut PgConnection,
    origin: &Origin,
    from: Option<NaiveDate>,
    reason: &str,
) -> Result<Closing> {
    check_text("reason", reason)?;
    let before = Journal::lock(connection, origin.organization).await?.closed_through();
    let through = from.and_then(|from| from.pred_opt()).filter(|&through| through >= NaiveDate::default());
    ensure!(through < before, conflict("NOT_CLOSED", "those days are open"));
    record(connection, origin, through, before, Some(reason)).await
}

async fn record(
    connection: &mut PgConnection,
    origin: &Origin,
    through: Option<NaiveDate>,
    before: Option<NaiveDate>,
    reason: Option<&str>,
) -> Result<Closing> {
    let record = sqlx::query_as(
        "with moved as (update ledgers set closed_through = $2 where organization_id = $1)
         insert into closings values ($1, $2, $3, $4, $5) returning *",
    );
    Ok(record
        .bind(origin.organization)
        .bind(through)
        .bind(before)
        .bind(reason)
        .bind(&origin.user)
        .fetch_one(connection)
        .await?)
}

/// Newest first.
pub async fn history(db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<Vec<Closing>> {
    Ok(sqlx::query_as("select * from closings where organization_id = $1 order by changed_at desc")
        .bind(organization)
        .fetch_all(db)
        .await?)
}
