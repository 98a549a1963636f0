//! Feeds as people see them, with their statistics.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use sqlx::{FromRow, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    Feed,
    fintoc::progress::{LinkAccount, link_accounts_of_feed},
};
use crate::{
    access::OrganizationId,
    page::{Page, PageRequest},
    problem::not_found,
};

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FeedView {
    #[serde(skip)]
    id: i64,
    pub organization: String,
    pub name: String,
    pub connector: String,
    pub account: String,
    pub account_id: Uuid,
    pub currency: Option<String>,
    pub kind: String,
    #[schema(value_type = Object)]
    pub config: Value,
    /// What a declared `config` may have taken from the environment.
    #[serde(skip)]
    pub plain_variables: Vec<String>,
    /// Declared in `pipelines.yaml`, and so read-only elsewhere.
    pub declared: bool,
    /// They are never shown.
    pub has_credentials: bool,
    pub shared_credentials: Option<String>,
    /// What a person must do before it can be pulled again, or for its failed rows.
    pub attention: Option<String>,
    pub attention_code: Option<String>,
    /// Those of a Fintoc link.
    #[sqlx(json)]
    pub accounts: Vec<LinkAccount>,
    /// What people have said of its files' layouts: each a `shape`, and keys of `config`.
    #[schema(value_type = Vec<Object>)]
    pub mappings: Value,
    pub imports: i64,
    /// Movements that this feed was the first to bring.
    pub total_entries: i64,
    pub duplicates: i64,
    /// Rows that could not be read or posted, and have not been reprocessed.
    pub errors: i64,
    /// Rows that the bank had not yet confirmed, in the source that reaches furthest.
    pub pending: i32,
    pub in_review: i64,
    pub last_sync_at: Option<DateTime<Utc>>,
}

/// The feeds of one organization or of all, or only the one with the given name.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    name: Option<&str>,
    request: &PageRequest,
) -> Result<Page<FeedView>> {
    let feeds = sqlx::query_as(concat!(
        "select ", link_accounts_of_feed!(), " as accounts, shared_credentials, attention, attention_code,
                f.id, o.name as organization, f.name, connector, a.name as account, account_id, f.currency, kind, config, mappings,
                f.declared, sealed_credentials is not null as has_credentials, last_sync_at, totals.*,
                array(select unnest(plain_variables) from declarations) as plain_variables,
                coalesce((select sum(pending)::int from fintoc_chunks where feed_id = f.id),
                         (select pending from imports where feed_id = f.id and row_count is not null and undone_at is null
                          order by last_day desc nulls last, id desc limit 1), 0) as pending,
                (select count(*) from reviews r join movements m on m.id = movement_id
                 where r.organization_id = f.organization_id and answer is null and voided_at is null and feed_id = f.id) as in_review
         from feeds f join accounts a on a.id = account_id join organizations o on o.id = f.organization_id, lateral (
            select count(*) as imports, coalesce(sum(staged + inherited), 0) as total_entries,
                   coalesce(sum(duplicates - inherited), 0) as duplicates,
                   coalesce(sum(case when exists (select from imports again where again.reprocesses = i.id) then 0 else unreadable end
                       + (select count(*) from movements where import_id = i.id and posting_error is not null)), 0)::bigint as errors
            from imports i where feed_id = f.id and undone_at is null) totals
         where f.organization_id = coalesce($1, f.organization_id) and f.name = coalesce($2, f.name) and f.id > coalesce($3, 0)
         order by f.id limit $4"
    ))
    .bind(organization)
    .bind(name)
    .bind(request.after::<i64>()?)
    .bind(request.rows()?)
    .fetch_all(db)
    .await?;
    Ok(request.page(feeds, |feed: &FeedView| feed.id))
}

pub async fn view(db: impl PgExecutor<'_>, feed: &Feed) -> Result<FeedView> {
    let mut page = list(db, Some(feed.organization_id), Some(&feed.name), &PageRequest::default()).await?;
    page.items.pop().ok_or_else(|| not_found(format!("there is no feed `{}`", feed.name)))
}
