//! Reading and searching the journal.

use std::str::FromStr;

use anyhow::Result;
use chrono::{DateTime, NaiveDate, Utc};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, Postgres, QueryBuilder, types::Json};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{LineDetails, events::line_id};
use crate::{
    access::OrganizationId,
    db::{Pool, text_enum},
    money::Currency,
    page::{Page, PageRequest},
    problem::not_found,
};

text_enum!(Side { Debit = "debit", Credit = "credit" });
text_enum!(Status { Draft = "draft", Posted = "posted", Voided = "voided" });

#[derive(Clone, Debug, Default, Deserialize, IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EntryFilter {
    /// Only entries with a line in this account, or in one below it
    #[arg(long)]
    pub account: Option<String>,
    /// Only entries dated on or after this day
    #[arg(long)]
    pub from: Option<NaiveDate>,
    /// Only entries dated on or before this day
    #[arg(long)]
    pub to: Option<NaiveDate>,
    /// Only entries whose description or counterparty has this text, in any case and with any accents
    #[arg(long)]
    pub text: Option<String>,
    /// Only entries with a line of this amount, on either side
    #[arg(long, allow_negative_numbers = true)]
    pub amount: Option<Decimal>,
    /// With `draft`, no other condition applies
    #[arg(long)]
    #[param(inline)]
    pub status: Option<Status>,
}

#[derive(Debug, Serialize, Deserialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: Uuid,
    /// A draft has none.
    pub entry_number: Option<i64>,
    pub transaction_date: NaiveDate,
    /// Its own date, if that was in a closed period.
    pub original_date: Option<NaiveDate>,
    pub post_date: NaiveDate,
    pub description: String,
    pub counterparty: Option<String>,
    pub status: Status,
    /// The connector that brought it, or `manual`, `opening_balance`, `reclassification`, `clearing` or `reversal`.
    pub source_type: String,
    /// The movement that it books, or the entry that it reverses.
    pub source_ref: Option<Uuid>,
    pub created_by: Option<String>,
    pub created_at: DateTime<Utc>,
    #[sqlx(json(nullable))]
    pub void: Option<Void>,
    #[sqlx(json)]
    pub lines: Vec<EntryLine>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Void {
    pub reason: String,
    pub voided_by: Option<String>,
    pub voided_at: DateTime<Utc>,
    /// In a closed period an entry stays posted, and this one undoes it.
    pub reversal_id: Option<Uuid>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntryLine {
    #[serde(default)]
    pub id: Uuid,
    pub account_id: Uuid,
    pub account_name: String,
    pub entry_type: Side,
    /// Always positive.
    pub amount: Decimal,
    #[schema(value_type = String)]
    pub currency: Currency,
    #[serde(flatten)]
    pub details: LineDetails,
}

/// An entry's id, or its number.
#[derive(Clone, Copy, Debug)]
pub enum EntryKey {
    Id(Uuid),
    Number(i64),
}

impl From<Uuid> for EntryKey {
    fn from(id: Uuid) -> Self {
        Self::Id(id)
    }
}

impl FromStr for EntryKey {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, uuid::Error> {
        text.parse().map(Self::Number).or_else(|_| text.parse().map(Self::Id))
    }
}

fn select(organization: OrganizationId) -> QueryBuilder<Postgres> {
    let mut query = QueryBuilder::new(
        "select id, number as entry_number, date as transaction_date, original_date, post_date, description, counterparty,
                case when voided is not null and reversal_id is null then 'voided' else 'posted' end as status,
                source_type, source_ref, created_by, created_at, voided as void,
                (select json_agg(coalesce(details, '{}') || jsonb_build_object(
                    'accountId', account_id, 'accountName', (select name from accounts where id = account_id),
                    'entryType', case when amount > 0 then 'debit' else 'credit' end,
                    'amount', abs(amount)::text, 'currency', currency) order by position)
                 from journal_lines l where (l.organization_id, entry_number) = (e.organization_id, e.number)) as lines
         from journal_entries e left join lateral (
            select reversal_id, json_build_object('reason', reason, 'voidedBy', voided_by, 'voidedAt', voided_at, 'reversalId', reversal_id) as voided
            from journal_voids v where (v.organization_id, entry_number) = (e.organization_id, e.number) offset 0) v on true
         where organization_id = ",
    );
    query.push_bind(organization);
    query
}

async fn fetch(connection: &mut PgConnection, mut query: QueryBuilder<Postgres>) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = query.build_query_as().persistent(false).fetch_all(connection).await?;
    for Entry { id, lines, .. } in &mut entries {
        (1..).zip(lines).for_each(|(position, line)| line.id = line_id(*id, position));
    }
    Ok(entries)
}

/// By entry number.
pub async fn list(
    pool: &Pool,
    organization: OrganizationId,
    filter: &EntryFilter,
    request: &PageRequest,
) -> Result<Page<Entry>> {
    let connection = &mut *pool.acquire().await?;
    if filter.status == Some(Status::Draft) {
        return drafts(connection, organization, request).await;
    }
    let mut query = matching(connection, organization, filter, [request.after()?.unwrap_or(0), i64::MAX]).await?;
    query.push(" order by number limit ").push_bind(request.rows()?);
    Ok(request.page(fetch(connection, query).await?, |entry| entry.entry_number.unwrap_or_default()))
}

/// Newest first. A page looks through a bounded stretch of the journal, so it may be short, or empty, and not the last.
pub async fn search(
    pool: &Pool,
    organization: OrganizationId,
    filter: &EntryFilter,
    request: &PageRequest,
) -> Result<Page<Entry>> {
    const SEARCHED_AT_ONCE: i64 = 20_000;
    let connection = &mut *pool.acquire().await?;
    let end = sqlx::query_scalar("select coalesce((select last_entry from ledgers where organization_id = $1), 0) + 1");
    let end: i64 = end.bind(organization).fetch_one(&mut *connection).await?;
    let before = request.after::<i64>()?.unwrap_or(end).clamp(0, end);
    let after = (before - SEARCHED_AT_ONCE - 1).max(0);
    let mut query = matching(connection, organization, filter, [after, before]).await?;
    query.push(" order by number desc limit ").push_bind(request.rows()?);
    let mut page = request.page(fetch(connection, query).await?, |entry| entry.entry_number.unwrap_or_default());
    page.next_cursor = page.next_cursor.or((after > 0).then(|| (after + 1).to_string()));
    Ok(page)
}

/// Of the entries numbered between these two.
async fn matching(
    connection: &mut PgConnection,
    organization: OrganizationId,
    filter: &EntryFilter,
    [after, before]: [i64; 2],
) -> Result<QueryBuilder<Postgres>> {
    let mut query = select(organization);
    query.push(" and number > ").push_bind(after).push(" and number < ").push_bind(before);
    for (comparison, day) in [(" and date >= ", filter.from), (" and date <= ", filter.to)] {
        day.map(|day| query.push(comparison).push_bind(day));
    }
    if let Some(text) = &filter.text {
        let has_text = "strpos(folded(description || ' ' || coalesce(counterparty, '')), folded(";
        query.push(" and (").push(has_text).push_bind(text).push(")) > 0");
        query
            .push(" or source_ref in (select source_ref from rewordings where organization_id = ")
            .push_bind(organization);
        query.push(" and ").push(has_text).push_bind(text).push(")) > 0))");
    }
    if let Some(status) = filter.status {
        query.push(" and (voided is not null and reversal_id is null) = ").push_bind(status == Status::Voided);
    }
    if filter.account.is_some() || filter.amount.is_some() {
        query
            .push(" and number in (select entry_number from journal_lines where organization_id = ")
            .push_bind(organization);
        query.push(" and entry_number > ").push_bind(after).push(" and entry_number < ").push_bind(before);
        filter.amount.map(|amount| query.push(" and abs(amount) = ").push_bind(amount.abs()));
        if let Some(name) = &filter.account {
            let within = sqlx::query_scalar(
                "select id from accounts where organization_id = $1 and starts_with(name || ':', $2 || ':')",
            );
            let within: Vec<Uuid> = within.bind(organization).bind(name).fetch_all(&mut *connection).await?;
            query.push(" and account_id = any (").push_bind(within).push(")");
        }
        query.push(")");
    }
    Ok(query)
}

/// Those that wait to be posted, oldest first.
async fn drafts(
    connection: &mut PgConnection,
    organization: OrganizationId,
    request: &PageRequest,
) -> Result<Page<Entry>> {
    let drafts = sqlx::query_scalar(
        "select entry from drafts where organization_id = $1 and entry ->> 'status' = 'draft' and id > $2 order by id limit $3",
    );
    let drafts = drafts.bind(organization).bind(request.after::<Uuid>()?.unwrap_or_default()).bind(request.rows()?);
    let drafts: Vec<Json<Entry>> = drafts.fetch_all(connection).await?;
    Ok(request.page(drafts.into_iter().map(|draft| draft.0).collect(), |draft| draft.id))
}

pub async fn get(connection: &mut PgConnection, organization: OrganizationId, key: EntryKey) -> Result<Entry> {
    let mut query = select(organization);
    match key {
        EntryKey::Number(number) => query.push(" and number = ").push_bind(number),
        EntryKey::Id(id) => query.push(" and id = ").push_bind(id),
    };
    let mut found = fetch(connection, query).await?.pop();
    if let (None, EntryKey::Id(id)) = (&found, key) {
        let draft = sqlx::query_scalar("select entry from drafts where organization_id = $1 and id = $2")
            .bind(organization)
            .bind(id);
        found = draft.fetch_optional(connection).await?.map(|Json(draft)| draft);
    }
    found.ok_or_else(|| not_found("there is no such entry"))
}
