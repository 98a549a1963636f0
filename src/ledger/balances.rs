//! Account balances, from the daily sums.

use anyhow::Result;
use chrono::{Datelike, NaiveDate};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgExecutor};
use utoipa::{IntoParams, ToSchema};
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

#[derive(Clone, Default, Deserialize, IntoParams, clap::Args)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct BalanceFilter {
    /// Count only entries dated up to this day
    #[arg(long, value_name = "DATE")]
    pub as_of: Option<NaiveDate>,
    /// Only this account, and those below it
    #[arg(long)]
    pub account: Option<String>,
    /// Count voided entries too
    #[arg(long)]
    pub include_voided: bool,
}

/// By account name: whole months from their sums, and the last one from its days.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    filter: &BalanceFilter,
) -> Result<Vec<Balance>> {
    let mut balances: Vec<Balance> = sqlx::query_as(
        "select id as account_id, name as account_name, nature as account_nature, sums.*,
                case nature when 'debit_normal' then 1 else -1 end * (total_debits - total_credits) as balance
         from accounts, lateral (
            select currency, sum(debits + voided_debits * $4::int) as total_debits, sum(credits + voided_credits * $4::int) as total_credits
            from (select * from account_months where organization_id = $1 and account_id = id and date < coalesce($5, 'infinity')
                  union all select day.* from account_months m, lateral (
                    select * from account_days d where (d.organization_id, d.account_id, d.currency) = ($1, id, m.currency)
                    and date between $5 and $2 offset 0) day
                  where (m.organization_id, m.account_id, m.date) = ($1, id, $5)) periods
            group by currency) sums
         where organization_id = $1 and ($3::text is null or starts_with(name || ':', $3 || ':')) and total_debits + total_credits > 0
         order by name, sums.currency",
    )
    .bind(organization)
    .bind(filter.as_of)
    .bind(&filter.account)
    .bind(i32::from(filter.include_voided))
    .bind(filter.as_of.and_then(|day| day.with_day(1)))
    .fetch_all(db)
    .await?;
    for one in &mut balances {
        for amount in [&mut one.total_debits, &mut one.total_credits, &mut one.balance] {
            *amount = one.currency.padded(*amount);
        }
    }
    Ok(balances)
}
