//! Transfers as people see and decide them.

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{evidence::Pair, part, record};
use crate::{
    access::OrganizationId,
    db::text_enum,
    feeds::{books::Books, movements},
    page::{Page, PageRequest},
    problem::{invalid, not_found},
    queue::Origin,
};

text_enum!(TransferState {
    Paired = "paired",
    /// The amounts and dates fit, and nothing else says that it is one.
    Suggested = "suggested",
    Rejected = "rejected",
});

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TransferSide {
    pub movement_id: Uuid,
    pub account: String,
    pub date: NaiveDate,
    pub description: String,
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Transfer {
    pub id: Uuid,
    pub state: TransferState,
    pub amount: Decimal,
    pub currency: String,
    #[sqlx(json)]
    pub from: TransferSide,
    #[sqlx(json)]
    pub to: TransferSide,
    pub reason: Option<String>,
    pub decided_by: Option<String>,
}

macro_rules! select_transfers {
    ($condition:literal) => {
        concat!(
            r#"with sides as not materialized (
                select id as "movementId", (select name from accounts where id = account_id) as account, date, description from movements)
             select t.*, amount, currency, (select to_json(sides) from sides where "movementId" = out_id) as "from",
                    (select to_json(sides) from sides where "movementId" = in_id) as "to"
             from transfers t, lateral (select amount, currency from movements where id = in_id offset 0) m where organization_id = $1 and "#,
            $condition
        )
    };
}

/// Oldest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    state: Option<TransferState>,
    request: &PageRequest,
) -> Result<Page<Transfer>> {
    let query = sqlx::query_as(select_transfers!("state = coalesce($2, state) and id > $3 order by id limit $4"));
    let query =
        query.bind(organization).bind(state).bind(request.after::<Uuid>()?.unwrap_or_default()).bind(request.rows()?);
    Ok(request.page(query.fetch_all(db).await?, |transfer: &Transfer| transfer.id))
}

pub async fn get(db: impl PgExecutor<'_>, organization: OrganizationId, id: Uuid) -> Result<Transfer> {
    let found = sqlx::query_as(select_transfers!("id = $2")).bind(organization).bind(id).fetch_optional(db).await?;
    found.ok_or_else(|| not_found(format!("there is no transfer {id}")))
}

/// Pairs two movements, in either order, whatever their dates and words. They leave any pair that they were in.
pub async fn pair(connection: &mut PgConnection, origin: &Origin, [a, b]: [Uuid; 2]) -> Result<Transfer> {
    let mut books = Books::lock(connection, origin).await?;
    let mut sides = [
        movements::get(connection, origin.organization, a).await?,
        movements::get(connection, origin.organization, b).await?,
    ];
    sides.sort_by_key(|side| side.amount);
    let [out, into] = sides;
    let fit = out.amount == -into.amount && out.currency == into.currency && out.account_id != into.account_id;
    ensure!(
        fit,
        invalid("NOT_A_TRANSFER", "a transfer is one amount, out of one account and into another, in one currency")
    );
    // Their own pair is renewed and not ended, so that it keeps its id.
    let spare = sqlx::query("update transfers set state = 'rejected' where (out_id, in_id) = ($1, $2)");
    spare.bind(out.id).bind(into.id).execute(&mut *connection).await?;
    part(connection, &mut books, &[a, b]).await?;
    record(connection, &mut books, &[Pair { out: out.id, into: into.id, reason: Some("a person paired them") }])
        .await?;
    books.publish(connection).await?;
    let sign = sqlx::query_scalar("update transfers set decided_by = $3 where (out_id, in_id) = ($1, $2) returning id");
    let id = sign.bind(out.id).bind(into.id).bind(&origin.user).fetch_one(&mut *connection).await?;
    get(connection, origin.organization, id).await
}

pub async fn confirm(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Transfer> {
    let Transfer { from, to, .. } = get(&mut *connection, origin.organization, id).await?;
    pair(connection, origin, [from.movement_id, to.movement_id]).await
}

/// The two are never paired or suggested again.
pub async fn reject(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Transfer> {
    let mut books = Books::lock(connection, origin).await?;
    let Transfer { state, from, to, .. } = get(&mut *connection, origin.organization, id).await?;
    let reject = sqlx::query("update transfers set state = 'rejected', reason = null, decided_by = $2 where id = $1");
    reject.bind(id).bind(&origin.user).execute(&mut *connection).await?;
    if state == TransferState::Paired {
        books.release(connection, &[from.movement_id, to.movement_id]).await?;
    }
    books.publish(connection).await?;
    get(connection, origin.organization, id).await
}
