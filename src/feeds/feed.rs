//! Stored feeds.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Map, Value, json};
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    access::{OrganizationId, organizations},
    connectors::{Context, ReadOptions},
    declarations::unknown,
    ledger::accounts::AccountName,
    money::Currency,
    page::{Page, PageRequest},
    problem::not_found,
    statements::AccountKind,
};

/// The one key of a feed's `config` that is ours and not its connector's.
pub(super) const INBOX_KEY: &str = "inbox";

#[derive(Clone, Debug, FromRow)]
pub struct Feed {
    pub id: i64,
    pub organization_id: OrganizationId,
    pub name: String,
    pub connector: String,
    pub account_id: Uuid,
    pub account: String,
    pub currency: Currency,
    #[sqlx(json)]
    pub kind: AccountKind,
    #[sqlx(try_from = "String")]
    pub income_account: AccountName,
    #[sqlx(try_from = "String")]
    pub expense_account: AccountName,
    #[sqlx(json)]
    pub config: Map<String, Value>,
    pub declared: bool,
    pub memory: Value,
}

macro_rules! select_feeds {
    ($condition:literal) => {
        concat!(
            "select f.id, f.organization_id, f.name, connector, account_id, a.name as account, f.currency,
                    to_json(kind) as kind, income_account, expense_account, config, declared, memory
             from feeds f join accounts a on a.id = account_id where ",
            $condition
        )
    };
}

pub(super) fn connector_config(config: &Map<String, Value>) -> Value {
    config.clone().into_iter().filter(|(key, _)| key != INBOX_KEY).collect()
}

impl Feed {
    pub fn inbox(&self) -> Option<&str> {
        self.config.get(INBOX_KEY)?.as_str()
    }

    /// The settings that decide how a source is read.
    pub(super) fn reading_settings(&self) -> Value {
        json!([self.connector, self.currency, self.kind, connector_config(&self.config)])
    }

    pub(super) async fn context(&self, db: impl PgExecutor<'_>, options: ReadOptions) -> Result<Context> {
        let today = organizations::get(db, self.organization_id).await?.today();
        let (config, memory) = (connector_config(&self.config), self.memory.clone());
        Ok(Context { currency: self.currency, kind: self.kind, today, config, memory, options })
    }

    /// Keeps others from changing the account's movements until the transaction ends. Answers its new revision.
    pub(super) async fn lock_account(&self, connection: &mut PgConnection) -> Result<i64> {
        let statement = "insert into account_revisions (account_id, organization_id) values ($1, $2)
                         on conflict (account_id) do update set revision = account_revisions.revision + 1 returning revision";
        Ok(sqlx::query_scalar(statement).bind(self.account_id).bind(self.organization_id).fetch_one(connection).await?)
    }
}

pub(super) async fn get(db: impl PgExecutor<'_>, id: i64) -> Result<Feed> {
    Ok(sqlx::query_as(select_feeds!("f.id = $1")).bind(id).fetch_one(db).await?)
}

pub(super) async fn find(db: impl PgExecutor<'_>, organization: OrganizationId, name: &str) -> Result<Option<Feed>> {
    let query = sqlx::query_as(select_feeds!("f.organization_id = $1 and f.name = $2"));
    Ok(query.bind(organization).bind(name).fetch_optional(db).await?)
}

pub(super) async fn all(db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<Vec<Feed>> {
    Ok(sqlx::query_as(select_feeds!("f.organization_id = $1 order by f.id")).bind(organization).fetch_all(db).await?)
}

pub async fn named(connection: &mut PgConnection, organization: OrganizationId, name: &str) -> Result<Feed> {
    if let Some(feed) = find(&mut *connection, organization, name).await? {
        return Ok(feed);
    }
    let feeds = all(connection, organization).await?;
    Err(not_found(match feeds.is_empty() {
        true => format!("there is no feed yet; make one with `habilitalo feeds add {name} --currency CLP`"),
        false => unknown("feed", name, feeds.iter().map(|feed| feed.name.as_str())),
    }))
}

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
    pub currency: String,
    pub kind: String,
    #[schema(value_type = Object)]
    pub config: Value,
    /// Declared in `pipelines.yaml`, and so read-only elsewhere.
    pub declared: bool,
    /// They are never shown.
    pub has_credentials: bool,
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
    let feeds = sqlx::query_as(
        "select f.id, o.name as organization, f.name, connector, a.name as account, account_id, f.currency, kind, config,
                f.declared, sealed_credentials is not null as has_credentials, last_sync_at, totals.*,
                coalesce((select pending from imports where feed_id = f.id and row_count is not null
                          order by last_day desc nulls last, id desc limit 1), 0) as pending,
                (select count(*) from reviews r join movements m using (id)
                 where r.organization_id = f.organization_id and answer is null and voided_at is null and feed_id = f.id) as in_review
         from feeds f join accounts a on a.id = account_id join organizations o on o.id = f.organization_id, lateral (
            select count(*) as imports, coalesce(sum(staged), 0) as total_entries, coalesce(sum(duplicates), 0) as duplicates,
                   coalesce(sum(case when exists (select from imports again where again.reprocesses = i.id) then 0 else unreadable end
                       + (select count(*) from movements where import_id = i.id and posting_error is not null)), 0)::bigint as errors
            from imports i where feed_id = f.id) totals
         where f.organization_id = coalesce($1, f.organization_id) and f.name = coalesce($2, f.name) and f.id > coalesce($3, 0)
         order by f.id limit $4",
    )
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
