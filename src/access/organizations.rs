//! Organizations. Every row of data belongs to one.

use std::collections::HashMap;

use anyhow::Result;
use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use tokio::sync::RwLock;
use utoipa::ToSchema;

use crate::{
    declarations::{Name, unknown},
    page::{Page, PageRequest},
    problem::{conflict, not_found},
    shares::Tenant,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct OrganizationId(pub i64);

impl From<OrganizationId> for Tenant {
    fn from(organization: OrganizationId) -> Self {
        Self(organization.0)
    }
}

#[derive(Clone, Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Organization {
    #[serde(skip)]
    pub id: OrganizationId,
    pub name: String,
    #[sqlx(try_from = "String")]
    #[schema(value_type = String)]
    pub timezone: Timezone,
    /// A back office, which gets every organization's events.
    pub sees_all_events: bool,
    /// Declared in `pipelines.yaml`, and so read-only elsewhere.
    pub declared: bool,
    /// Since when its keys are refused, and no work is started for it.
    pub suspended_at: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
}

/// The organization that a request acts in.
#[derive(Clone)]
pub struct Scope {
    pub id: OrganizationId,
    pub name: String,
    pub is_suspended: bool,
}

impl From<Organization> for Scope {
    fn from(organization: Organization) -> Self {
        Self { id: organization.id, name: organization.name, is_suspended: organization.suspended_at.is_some() }
    }
}

/// An IANA time zone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Timezone(pub Tz);

impl Default for Timezone {
    fn default() -> Self {
        Self(Tz::America__Santiago)
    }
}

impl TryFrom<String> for Timezone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map(Self).map_err(|_| unknown("time zone", &name, chrono_tz::TZ_VARIANTS.map(Tz::name)))
    }
}

impl Organization {
    pub fn today(&self) -> NaiveDate {
        Utc::now().with_timezone(&self.timezone.0).date_naive()
    }
}

/// Makes or updates one. Only a declaration may change what is declared.
pub async fn put(
    connection: &mut PgConnection,
    name: &Name,
    timezone: Option<Timezone>,
    declared: bool,
) -> Result<Organization> {
    sqlx::query_as(
        "insert into organizations (name, timezone, declared, sees_all_events) values ($1, $2, $3, false)
         on conflict (name) do update
         set timezone = case when $3 or $4 then $2 else organizations.timezone end, declared = $3 where $3 or not organizations.declared
         returning *",
    )
    .bind(&**name)
    .bind(timezone.unwrap_or_default().0.name())
    .bind(declared)
    .bind(timezone.is_some())
    .fetch_optional(connection)
    .await?
    .ok_or_else(|| {
        conflict("DECLARED", format!("the organization `{name}` is declared in pipelines.yaml; change it there"))
    })
}

/// What is no longer declared keeps its data, and can be changed by command or API.
pub async fn undeclare_all(connection: &mut PgConnection) -> Result<()> {
    sqlx::query("update organizations set declared = false, sees_all_events = false where declared")
        .execute(connection)
        .await?;
    Ok(())
}

pub async fn set_suspended(connection: &mut PgConnection, name: &str, suspended: bool) -> Result<Organization> {
    let set = sqlx::query(
        "update organizations set suspended_at = case when $2 then coalesce(suspended_at, now()) end where name = $1",
    );
    set.bind(name).bind(suspended).execute(&mut *connection).await?;
    named(connection, name).await
}

/// Only a declaration may grant this.
pub async fn let_see_all_events(connection: &mut PgConnection, id: OrganizationId) -> Result<()> {
    sqlx::query("update organizations set sees_all_events = true where id = $1").bind(id).execute(connection).await?;
    Ok(())
}

pub async fn back_offices(db: impl PgExecutor<'_>) -> Result<Vec<OrganizationId>> {
    Ok(sqlx::query_scalar("select id from organizations where sees_all_events").fetch_all(db).await?)
}

pub async fn get(db: impl PgExecutor<'_>, id: OrganizationId) -> Result<Organization> {
    Ok(sqlx::query_as("select * from organizations where id = $1").bind(id).fetch_one(db).await?)
}

pub async fn suspended(db: impl PgExecutor<'_>) -> Result<Vec<OrganizationId>> {
    Ok(sqlx::query_scalar("select id from organizations where suspended_at is not null").fetch_all(db).await?)
}

/// Also the answer for one that the caller may not see.
pub fn missing(name: &str) -> anyhow::Error {
    not_found(format!("there is no organization `{name}`"))
}

pub async fn named(db: impl PgExecutor<'_>, name: &str) -> Result<Organization> {
    let found = sqlx::query_as("select * from organizations where name = $1").bind(name).fetch_optional(db).await?;
    found.ok_or_else(|| missing(name))
}

pub async fn list(
    db: impl PgExecutor<'_>,
    only: Option<OrganizationId>,
    request: &PageRequest,
) -> Result<Page<Organization>> {
    let organizations = sqlx::query_as(
        "select * from organizations where id = coalesce($1, id) and id > coalesce($2, 0) order by id limit $3",
    )
    .bind(only)
    .bind(request.after::<i64>()?)
    .bind(request.rows()?)
    .fetch_all(db)
    .await?;
    Ok(request.page(organizations, |organization: &Organization| organization.id.0))
}

/// Remembers names, which never change.
#[derive(Default)]
pub struct Names(RwLock<HashMap<OrganizationId, String>>);

impl Names {
    pub async fn of(&self, db: impl PgExecutor<'_>, id: OrganizationId) -> Result<String> {
        if let Some(name) = self.0.read().await.get(&id) {
            return Ok(name.clone());
        }
        let name = get(db, id).await?.name;
        self.0.write().await.insert(id, name.clone());
        Ok(name)
    }
}
