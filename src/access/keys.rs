//! API keys, each for one named user with one role.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::{FromRow, PgConnection, PgExecutor, Row};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{OrganizationId, organizations::Scope};
use crate::{
    db::{column, text_enum},
    declarations::Name,
    page::{Page, PageRequest},
    problem::{invalid, not_found},
    secrets::random_bytes,
};

const PREFIX: &str = "hab_";
const HINT_CHARS: usize = PREFIX.len() + 6;
const MAX_USER_CHARS: usize = 128;
const MAX_GROUPS: usize = 100;

text_enum!(
    /// Each may do what those before it may.
    #[derive(PartialOrd, Ord)]
    Role {
        /// Reads one organization
        Viewer = "viewer",
        /// Also imports, enqueues and retries
        Member = "member",
        /// Also configures
        Admin = "admin",
        /// Makes organizations, and acts as the admin of any
        Service = "service",
        /// Also makes keys and pauses job kinds
        Operator = "operator",
    }
);

impl Role {
    pub fn spans_organizations(self) -> bool {
        self >= Self::Service
    }
}

/// Someone who acts, with a key or on the command line.
#[derive(Clone)]
pub struct Person {
    pub user: String,
    pub role: Role,
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApiKey {
    pub id: Uuid,
    /// The key's first characters.
    pub hint: String,
    #[sqlx(rename = "username")]
    pub user: String,
    pub role: Role,
    #[serde(skip)]
    pub organization_id: Option<OrganizationId>,
    /// Null for the roles that span organizations.
    pub organization: Option<String>,
    pub groups: Vec<String>,
    pub created_at: DateTime<Utc>,
    pub revoked_at: Option<DateTime<Utc>>,
}

#[derive(Serialize, ToSchema)]
pub struct CreatedKey {
    /// Shown this once.
    pub key: String,
    #[serde(flatten)]
    pub details: ApiKey,
}

macro_rules! with_organization {
    ($before:literal, $after:literal) => {
        concat!($before, " *, (select name from organizations o where o.id = organization_id) as organization ", $after)
    };
}

pub fn digest(key: &str) -> [u8; 32] {
    Sha256::digest(key).into()
}

/// One spelling for each person, since maker and checker are told apart by name.
pub fn user_name(user: &str) -> Result<String> {
    let user = user.trim().to_lowercase();
    if !(1..=MAX_USER_CHARS).contains(&user.chars().count()) || user.contains(char::is_control) {
        return Err(invalid(
            "INVALID_USER",
            format!("a user's name has from 1 to {MAX_USER_CHARS} printable characters"),
        ));
    }
    Ok(user)
}

pub async fn create(
    connection: &mut PgConnection,
    user: &str,
    role: Role,
    organization: Option<OrganizationId>,
    groups: &[Name],
) -> Result<CreatedKey> {
    let user = user_name(user)?;
    if groups.len() > MAX_GROUPS {
        return Err(invalid("INVALID_GROUPS", format!("a key has up to {MAX_GROUPS} groups")));
    }
    if !role.spans_organizations() && organization.is_none() {
        return Err(invalid(
            "ORGANIZATION_REQUIRED",
            format!("a key for a {role} belongs to one organization; name it"),
        ));
    }
    let key = format!("{PREFIX}{}", hex::encode(random_bytes::<24>()?));
    let details = sqlx::query_as(with_organization!(
        "insert into api_keys (id, sha256, hint, username, role, organization_id, groups)
         values ($1, $2, $3, $4, $5, $6, $7) returning",
        ""
    ))
    .bind(Uuid::now_v7())
    .bind(digest(&key))
    .bind(&key[..HINT_CHARS])
    .bind(user)
    .bind(role)
    .bind(organization.filter(|_| !role.spans_organizations()))
    .bind(groups.iter().map(|group| &**group).collect::<Vec<_>>())
    .fetch_one(connection)
    .await?;
    Ok(CreatedKey { key, details })
}

/// A request's key, and the organization that it names.
pub struct Presented {
    pub sha256: [u8; 32],
    pub organization: Option<String>,
}

#[derive(Clone)]
pub struct Authenticated {
    pub key: ApiKey,
    /// The organization that the request names, if that exists; with none named, the key's own.
    pub scope: Option<Scope>,
}

/// `None` for each key that is not valid.
pub async fn authenticate(db: impl PgExecutor<'_>, presented: &[Presented]) -> Result<Vec<Option<Authenticated>>> {
    let rows = sqlx::query(
        "select position, key.*, own.name as organization,
                scope.id as scope_id, scope.name as scope_name, scope.suspended_at is not null as is_suspended
         from unnest($1::bytea[], $2::text[]) with ordinality as presented (digest, chosen, position)
         cross join lateral (select * from api_keys where sha256 = digest and revoked_at is null offset 0) key
         left join organizations own on own.id = key.organization_id
         left join organizations scope on scope.name = coalesce(chosen, own.name)
         where own.suspended_at is null",
    )
    .bind(column(presented, |one| one.sha256))
    .bind(column(presented, |one| one.organization.as_deref()))
    .fetch_all(db)
    .await?;
    let mut found = vec![None; presented.len()];
    for row in rows {
        let scope = match row.try_get("scope_id")? {
            Some(id) => {
                Some(Scope { id, name: row.try_get("scope_name")?, is_suspended: row.try_get("is_suspended")? })
            }
            None => None,
        };
        let index = usize::try_from(row.try_get::<i64, _>("position")? - 1)?;
        found[index] = Some(Authenticated { key: ApiKey::from_row(&row)?, scope });
    }
    Ok(found)
}

pub async fn any_exists(db: impl PgExecutor<'_>) -> Result<bool> {
    Ok(sqlx::query_scalar("select exists (select from api_keys where revoked_at is null)").fetch_one(db).await?)
}

pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    request: &PageRequest,
) -> Result<Page<ApiKey>> {
    let query = sqlx::query_as(with_organization!(
        "select",
        "from api_keys where ($1::bigint is null or organization_id = $1) and ($2::uuid is null or id > $2) order by id limit $3"
    ));
    let keys = query.bind(organization).bind(request.after::<Uuid>()?).bind(request.rows()?).fetch_all(db).await?;
    Ok(request.page(keys, |key: &ApiKey| key.id))
}

/// Takes effect with the next request.
pub async fn revoke(db: impl PgExecutor<'_>, id: Uuid) -> Result<ApiKey> {
    let query = sqlx::query_as(with_organization!(
        "update api_keys set revoked_at = coalesce(revoked_at, now()) where id = $1 returning",
        ""
    ));
    query.bind(id).fetch_optional(db).await?.ok_or_else(|| not_found(format!("there is no key {id}")))
}
