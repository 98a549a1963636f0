//! The trial balance, an account's statement, and income and spending by month. Currencies are never added together.

use std::{collections::HashMap, str::FromStr};

use anyhow::Result;
use chrono::NaiveDate;
use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{
    accounts::{Account, Class, Nature},
    balances::Balance,
};
use crate::{
    access::OrganizationId,
    money::Currency,
    page::{Page, PageRequest},
};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, IntoParams, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Days {
    /// The first day
    #[arg(long, value_name = "DATE")]
    pub from: Option<NaiveDate>,
    /// The last day
    #[arg(long, value_name = "DATE")]
    pub to: Option<NaiveDate>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrialBalance {
    pub currency: &'static str,
    pub accounts: Vec<TrialLine>,
    pub total_debit: Decimal,
    pub total_credit: Decimal,
}

/// An account's balance, on the side where it stands.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrialLine {
    pub account_name: String,
    pub debit: Decimal,
    pub credit: Decimal,
}

pub fn trial_balances(balances: Vec<Balance>) -> Vec<TrialBalance> {
    let mut by_currency: IndexMap<&str, Vec<TrialLine>> = IndexMap::new();
    for Balance { account_name, currency, total_debits, total_credits, .. } in balances {
        let [debit, credit] = [total_debits - total_credits, total_credits - total_debits]
            .map(|net| currency.padded(net.max(Decimal::ZERO)));
        by_currency.entry(currency.code()).or_default().push(TrialLine { account_name, debit, credit });
    }
    by_currency.sort_keys();
    let totalled = |(currency, accounts): (_, Vec<TrialLine>)| TrialBalance {
        currency,
        total_debit: accounts.iter().map(|line| line.debit).sum(),
        total_credit: accounts.iter().map(|line| line.credit).sum(),
        accounts,
    };
    by_currency.into_iter().map(totalled).collect()
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
pub struct CategoryMonth {
    #[schema(example = "2026-03")]
    pub month: String,
    #[schema(value_type = String)]
    pub currency: Currency,
    /// `income` or `expense`.
    pub class: Class,
    pub category: String,
    /// Earned or spent, net of refunds.
    pub amount: Decimal,
}

pub async fn by_category(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    days: Days,
) -> Result<Vec<CategoryMonth>> {
    let months = sqlx::query_as(
        "select to_char(month, 'YYYY-MM') as month, sums.currency, class, name as category,
                case class when 'expense' then net else -net end as amount
         from accounts, lateral (
            select date::timestamp as month, currency, debits - credits as net from account_months
            where $2::date is null and $3::date is null and organization_id = $1 and account_id = id
            union all select date_trunc('month', date::timestamp), currency, sum(debits - credits) from account_days
            where coalesce($2, $3) is not null and organization_id = $1 and account_id = id
              and date between coalesce($2, '-infinity') and coalesce($3, 'infinity')
            group by 1, 2) sums
         where organization_id = $1 and class in ('income', 'expense') and net <> 0 order by 1, 2, 3 desc, 4",
    );
    let mut months: Vec<CategoryMonth> = months.bind(organization).bind(days.from).bind(days.to).fetch_all(db).await?;
    months.iter_mut().for_each(|month| month.amount = month.currency.padded(month.amount));
    Ok(months)
}

/// An account's balance at the end of each day that moved it, by currency and then by date.
pub async fn daily_balances(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    account: &Account,
) -> Result<Vec<(Currency, NaiveDate, Decimal)>> {
    let days = sqlx::query_as(
        "select currency, date, sum((debits - credits) * $3) over (partition by currency order by date) from account_days
         where organization_id = $1 and account_id = $2 and debits + credits > 0 order by currency, date",
    );
    Ok(days
        .bind(organization)
        .bind(account.id)
        .bind(if account.nature == Nature::Debit { 1 } else { -1 })
        .fetch_all(db)
        .await?)
}

/// `amount` and `balance` are positive on the side of the account's nature.
#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatementLine {
    pub date: NaiveDate,
    pub entry_id: Uuid,
    pub entry_number: i64,
    #[serde(skip)]
    position: i16,
    pub description: String,
    pub amount: Decimal,
    /// In this currency, after this line.
    #[sqlx(default)]
    pub balance: Decimal,
    #[schema(value_type = String)]
    pub currency: Currency,
}

struct Place(NaiveDate, i64, i16);

impl FromStr for Place {
    type Err = ();

    fn from_str(cursor: &str) -> Result<Self, ()> {
        let [date, number, position] = cursor.split('_').collect::<Vec<_>>()[..] else { return Err(()) };
        Ok(Self(date.parse().map_err(drop)?, number.parse().map_err(drop)?, position.parse().map_err(drop)?))
    }
}

macro_rules! live_lines {
    () => {
        "journal_lines l where account_id = $2 and not exists (
            select from journal_voids where organization_id = $1 and entry_number = l.entry_number and reversal_id is null)"
    };
}

/// By date. The connection should be in a snapshot.
pub async fn statement(
    connection: &mut PgConnection,
    organization: OrganizationId,
    account: &Account,
    days: Days,
    request: &PageRequest,
) -> Result<Page<StatementLine>> {
    // Straight after a large import the planner has no statistics, and would sort all the lines that follow.
    sqlx::raw_sql("set local enable_sort = off; set local jit = off").execute(&mut *connection).await?;
    let earliest = NaiveDate::from_yo_opt(1, 1).unwrap_or_default();
    let Place(date, number, position) = request.after()?.unwrap_or(Place(days.from.unwrap_or(earliest), 0, 0));
    let before = sqlx::query_as(concat!(
        "select currency, sum(net) from (
            select currency, debits - credits as net from account_days where organization_id = $1 and account_id = $2 and date < $3
            union all select currency, amount from ", live_lines!(), " and date = $3 and (entry_number, position) <= ($4, $5)) earlier
         group by 1"
    ));
    let before = before.bind(organization).bind(account.id).bind(date).bind(number).bind(position);
    let mut balances: HashMap<Currency, Decimal> = before.fetch_all(&mut *connection).await?.into_iter().collect();
    let lines = sqlx::query_as(concat!(
        "select l.*, id as entry_id, coalesce(details ->> 'description', description) as description from (
            select date, entry_number, position, amount, currency, details from ", live_lines!(), "
               and (date, entry_number) >= ($3, $4) and (date, entry_number, position) > ($3, $4, $5) and date <= coalesce($6, 'infinity')
            order by date, entry_number, position limit $7) l,
            lateral (select id, description from journal_entries where organization_id = $1 and number = entry_number offset 0) e
         order by date, entry_number, position"
    ));
    let lines = lines
        .bind(organization)
        .bind(account.id)
        .bind(date)
        .bind(number)
        .bind(position)
        .bind(days.to)
        .bind(request.rows()?);
    let mut lines: Vec<StatementLine> = lines.persistent(false).fetch_all(connection).await?;
    let sign = if account.nature == Nature::Debit { Decimal::ONE } else { Decimal::NEGATIVE_ONE };
    for line in &mut lines {
        let balance = balances.entry(line.currency).or_default();
        *balance += line.amount;
        [line.amount, line.balance] = [line.amount, *balance].map(|amount| line.currency.padded(amount * sign));
    }
    Ok(request.page(lines, |line| format!("{}_{}_{}", line.date, line.entry_number, line.position)))
}
