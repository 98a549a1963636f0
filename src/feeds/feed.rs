//! Stored feeds.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use sqlx::{FromRow, PgConnection, PgExecutor};
use uuid::Uuid;

use crate::{
    access::{OrganizationId, organizations},
    connectors::{Context, ReadOptions},
    declarations::unknown,
    events::Cause,
    ledger::accounts::AccountName,
    money::Currency,
    problem::not_found,
    queue::{Origin, Placement},
    secrets::Vault,
    statements::{AccountKind, Mapping},
};

/// The one key of a feed's `config` that is ours and not its connector's.
pub(super) const INBOX_KEY: &str = "inbox";

#[derive(Clone, Debug, FromRow)]
pub struct Feed {
    pub id: i64,
    pub organization_id: OrganizationId,
    pub organization: String,
    pub name: String,
    pub connector: String,
    pub account_id: Uuid,
    pub account: String,
    pub currency: Option<Currency>,
    /// Set when the account is one of a Fintoc link.
    pub institution_id: Option<String>,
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
    #[sqlx(json)]
    pub mappings: Vec<Mapping>,
    pub remote: bool,
    pub(super) attention_code: Option<String>,
    pub shared_credentials: Option<String>,
    pub(super) sealed_credentials: Option<Vec<u8>>,
    pub(super) sealed_cursor: Option<Vec<u8>>,
    pub(super) sealed_token: Option<Vec<u8>>,
}

macro_rules! select_feeds {
    ($condition:literal) => {
        select_feeds!($condition, "null")
    };
    ($condition:literal, $link_account:literal) => {
        concat!(
            "select f.id, f.organization_id, o.name as organization, f.name, connector, a.id as account_id, a.name as account,
                    coalesce(l.currency, f.currency) as currency, institution_id, to_json(kind) as kind, income_account,
                    expense_account, config, f.declared, memory, mappings, remote, shared_credentials, sealed_credentials, sealed_cursor,
                    sealed_token, attention_code
             from feeds f join organizations o on o.id = f.organization_id
             left join link_accounts l on l.feed_id = f.id and l.account_id = ", $link_account, "
             join accounts a on a.id = coalesce(l.account_id, f.account_id) where ",
            $condition
        )
    };
}

/// What is sealed for one feed cannot be opened for another.
pub(super) fn purpose(organization: OrganizationId, feed: &str, of_what: &str) -> String {
    format!("feed {} {feed}{of_what}", organization.0)
}

pub(super) fn connector_config(config: &Map<String, Value>) -> Value {
    config.clone().into_iter().filter(|(key, _)| key != INBOX_KEY).collect()
}

impl Feed {
    pub fn inbox(&self) -> Option<&str> {
        self.config.get(INBOX_KEY)?.as_str()
    }

    pub(super) fn seal(&self, vault: &Vault, of_what: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        vault.seal(&purpose(self.organization_id, &self.name, of_what), &serde_json::to_vec(value)?)
    }

    pub(super) fn unseal<T: DeserializeOwned>(
        &self,
        vault: &Vault,
        of_what: &str,
        sealed: Option<&[u8]>,
    ) -> Result<Option<T>> {
        let Some(sealed) = sealed else { return Ok(None) };
        let json = vault.open(&purpose(self.organization_id, &self.name, of_what), sealed)?;
        Ok(Some(serde_json::from_slice(&json)?))
    }

    /// A feed's pulls run one at a time.
    pub(super) fn pull_placement(name: &str) -> Placement {
        Placement { key: Some(format!("pull {name}")), feed: Some(name.to_owned()), lane: None }
    }

    /// An account's sources are staged in the order asked, and without making one another plan again.
    pub(super) fn ingest_placement(name: &str, account: Uuid) -> Placement {
        Placement { key: Some(format!("account {account}")), feed: Some(name.to_owned()), lane: None }
    }

    pub(super) fn cause<'a>(&'a self, origin: &'a Origin) -> Cause<'a> {
        Cause { origin, feed: Some(&self.name), connector: Some(&self.connector), backfill: false }
    }

    /// The settings that decide how a source is read.
    pub(super) fn reading_settings(&self) -> Value {
        json!([self.connector, self.currency, self.kind, connector_config(&self.config), self.mappings])
    }

    pub(super) async fn context(&self, db: impl PgExecutor<'_>, options: ReadOptions) -> Result<Context> {
        let organization = organizations::get(db, self.organization_id).await?;
        Ok(Context {
            tenant: self.organization.clone(),
            feed: self.name.clone(),
            currency: self.currency,
            kind: self.kind,
            today: organization.today(),
            zone: organization.timezone,
            config: connector_config(&self.config),
            memory: self.memory.clone(),
            mappings: self.mappings.clone(),
            options,
            is_fetched: self.institution_id.is_some(),
            ..Context::default()
        })
    }

    /// Puts `mapping` in place of any that the feed has for this shape. It is learned, so a declared feed keeps it too.
    pub(super) async fn remap(&self, db: impl PgExecutor<'_>, shape: &str, mapping: Option<&Mapping>) -> Result<()> {
        let update = sqlx::query(
            "update feeds set mappings = $3 || (select coalesce(jsonb_agg(kept), '[]') from jsonb_array_elements(mappings) kept
                                                where kept ->> 'shape' <> $2) where id = $1",
        );
        Ok(update
            .bind(self.id)
            .bind(shape)
            .bind(sqlx::types::Json(Vec::from_iter(mapping)))
            .execute(db)
            .await
            .map(drop)?)
    }

    /// Keeps others from changing the account's movements until the transaction ends. Answers its new revision.
    pub(super) async fn lock_account(&self, connection: &mut PgConnection) -> Result<i64> {
        let statement = "insert into account_revisions (account_id, organization_id) values ($1, $2)
                         on conflict (account_id) do update set revision = account_revisions.revision + 1 returning revision";
        Ok(sqlx::query_scalar(statement).bind(self.account_id).bind(self.organization_id).fetch_one(connection).await?)
    }
}

/// The feed as it fills this account of its link. A feed with no link fills its own.
pub(super) async fn filling(db: impl PgExecutor<'_>, id: i64, account: Uuid) -> Result<Feed> {
    Ok(sqlx::query_as(select_feeds!("f.id = $1", "$2")).bind(id).bind(account).fetch_one(db).await?)
}

pub(super) async fn find_by_names(db: impl PgExecutor<'_>, organization: &str, name: &str) -> Result<Option<Feed>> {
    Ok(sqlx::query_as(select_feeds!("o.name = $1 and f.name = $2 and suspended_at is null"))
        .bind(organization)
        .bind(name)
        .fetch_optional(db)
        .await?)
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
