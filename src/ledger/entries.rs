//! Reading the journal.

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgExecutor};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::{
    access::OrganizationId,
    db::text_enum,
    money::Currency,
    page::{Page, PageRequest},
};

text_enum!(Side { Debit = "debit", Credit = "credit" });

#[derive(Clone, Debug, Default, Deserialize, IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EntryFilter {
    /// Only entries with a line in this account
    #[arg(long)]
    pub account: Option<String>,
    /// Only entries dated on or after this day
    #[arg(long)]
    pub from: Option<NaiveDate>,
    /// Only entries dated on or before this day
    #[arg(long)]
    pub to: Option<NaiveDate>,
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: Uuid,
    pub entry_number: i64,
    pub transaction_date: NaiveDate,
    pub post_date: NaiveDate,
    pub description: String,
    pub counterparty: Option<String>,
    pub status: String,
    /// The connector that brought it.
    pub source_type: String,
    /// The movement that it books.
    pub source_ref: Option<Uuid>,
    #[sqlx(json)]
    pub lines: Vec<EntryLine>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntryLine {
    pub account_id: Uuid,
    pub account_name: String,
    pub entry_type: Side,
    /// Always positive.
    pub amount: Decimal,
    #[schema(value_type = String)]
    pub currency: Currency,
}

/// By entry number.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    filter: &EntryFilter,
    request: &PageRequest,
) -> Result<Page<Entry>> {
    let entries = sqlx::query_as(
        "select id, number as entry_number, date as transaction_date, post_date, description, counterparty,
                case when exists (select from journal_voids where organization_id = $1 and entry_number = e.number)
                     then 'voided' else 'posted' end as status,
                source_type, source_ref,
                (select json_agg(json_build_object(
                    'accountId', account_id, 'accountName', (select name from accounts where id = account_id),
                    'entryType', case when amount > 0 then 'debit' else 'credit' end,
                    'amount', abs(amount)::text, 'currency', currency) order by position)
                 from journal_lines where organization_id = $1 and entry_number = e.number) as lines
         from journal_entries e
         where organization_id = $1 and number > coalesce($2, 0)
           and ($3::date is null or date >= $3) and ($4::date is null or date <= $4)
           and ($5::text is null or exists (
                select from journal_lines where organization_id = $1 and entry_number = e.number
                and account_id = (select id from accounts where organization_id = $1 and name = $5)))
         order by number limit $6",
    )
    .bind(organization)
    .bind(request.after::<i64>()?)
    .bind(filter.from)
    .bind(filter.to)
    .bind(&filter.account)
    .bind(request.rows()?)
    .persistent(false)
    .fetch_all(db)
    .await?;
    Ok(request.page(entries, |entry: &Entry| entry.entry_number))
}
