//! The feeds and accounts that a person should look at.

use anyhow::Result;
use chrono::{DateTime, NaiveDate, Utc};
use rust_decimal::Decimal;
use sqlx::{FromRow, PgExecutor};

use crate::{access::OrganizationId, money::Currency};

/// A monthly statement, with some days' grace.
const STALE_AFTER_DAYS: i32 = 40;
const MAX_LISTED: i64 = 50;

#[derive(FromRow)]
pub struct TroubledFeed {
    pub organization: String,
    pub name: String,
    /// With none, it is only stale.
    pub attention: Option<String>,
    pub last_sync_at: Option<DateTime<Utc>>,
}

pub async fn feeds(db: impl PgExecutor<'_>, organization: Option<OrganizationId>) -> Result<Vec<TroubledFeed>> {
    let query = sqlx::query_as(
        "select o.name as organization, f.name, attention, last_sync_at from feeds f join organizations o on o.id = organization_id
         where o.id = coalesce($1, o.id) and suspended_at is null
           and (attention is not null or last_sync_at < now() - make_interval(days => $2)
                or f.id in (select feed_id from link_accounts where is_stale))
         order by attention is null, last_sync_at limit $3",
    );
    Ok(query.bind(organization).bind(STALE_AFTER_DAYS).bind(MAX_LISTED).fetch_all(db).await?)
}

/// An account whose balance is not the last one that its bank stated.
#[derive(FromRow)]
pub struct Disagreement {
    pub organization: String,
    pub account: String,
    pub currency: Currency,
    pub date: NaiveDate,
    pub stated: Decimal,
    pub ours: Decimal,
}

pub async fn disagreements(db: impl PgExecutor<'_>, organization: Option<OrganizationId>) -> Result<Vec<Disagreement>> {
    let query = sqlx::query_as(
        "select (select name from organizations o where o.id = a.organization_id) as organization, name as account, currency,
                last.date, amounts[1] as stated, ours
         from accounts a,
              lateral (select date, date_trunc('month', date::timestamp)::date as month, array_agg(amount order by import_id desc) as amounts
                       from bank_balances where account_id = a.id
                        and date = (select max(date) from bank_balances where account_id = a.id) group by date) last,
              lateral (select coalesce(sum(posted), 0) as ours from (
                           select posted from account_months m where (m.organization_id, m.account_id, m.currency) = (a.organization_id, a.id, a.currency) and date < month
                           union all select posted from account_days d
                           where (d.organization_id, d.account_id, d.currency) = (a.organization_id, a.id, a.currency) and date between month and last.date) parts) sums
         where a.organization_id = coalesce($1, a.organization_id) and currency is not null and ours <> all (amounts)
         order by 1, 2 limit $2",
    );
    Ok(query.bind(organization).bind(MAX_LISTED).fetch_all(db).await?)
}
