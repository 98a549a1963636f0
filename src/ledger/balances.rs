//! Account balances, from the daily sums.

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::Serialize;
use sqlx::{FromRow, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::accounts::Nature;
use crate::{access::OrganizationId, money::Currency};

/// One account in one currency.
#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Balance {
    pub account_id: Uuid,
    pub account_name: String,
    pub account_nature: Nature,
    #[schema(value_type = String)]
    pub currency: Currency,
    pub total_debits: Decimal,
    pub total_credits: Decimal,
    /// Positive on the side of the account's nature.
    pub balance: Decimal,
}

/// By account name. `as_of` counts entries dated up to and including that day.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    as_of: Option<NaiveDate>,
) -> Result<Vec<Balance>> {
    let mut balances: Vec<Balance> = sqlx::query_as(
        "select id as account_id, name as account_name, nature as account_nature, sums.currency, total_debits, total_credits,
                case nature when 'debit_normal' then 1 else -1 end * (total_debits - total_credits) as balance
         from (select account_id, currency, sum(debits) as total_debits, sum(credits) as total_credits from account_days
               where organization_id = $1 and date <= coalesce($2, 'infinity') group by 1, 2
               having sum(debits + credits) > 0) sums
         join accounts on id = account_id order by name, sums.currency",
    )
    .bind(organization)
    .bind(as_of)
    .fetch_all(db)
    .await?;
    for one in &mut balances {
        for amount in [&mut one.total_debits, &mut one.total_credits, &mut one.balance] {
            *amount = one.currency.padded(*amount);
        }
    }
    Ok(balances)
}
