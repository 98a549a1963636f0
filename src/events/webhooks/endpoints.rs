//! Making, changing and looking at webhook endpoints.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use sqlx::{FromRow, PgConnection, PgExecutor, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    Deliver, Format, Settings,
    signing::{Signer, generate_secret},
};
use crate::{
    access::OrganizationId,
    db,
    page::{Page, PageRequest},
    problem::{conflict, invalid, not_found},
    queue::{Job, lanes},
    secrets::{Secret, Vault},
};

pub const DEFAULT_OVERLAP: Duration = Duration::from_secs(86_400);
const MAX_ENDPOINTS: i64 = 50;
const REMOVED_KEPT_DAYS: i32 = 90;

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    #[serde(rename = "webhookEndpointId")]
    pub id: Uuid,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub organization: String,
    /// Only one that is declared in `pipelines.yaml` has a name, and its settings are read-only elsewhere.
    pub name: Option<String>,
    /// Its tokens are hidden, but in the reply that makes it.
    pub url: String,
    /// What a declared URL may have taken from the environment.
    #[serde(skip)]
    pub plain_variables: Vec<String>,
    pub events: Vec<String>,
    pub description: Option<String>,
    pub format: Format,
    #[schema(value_type = Option<Object>)]
    pub retry: Option<Value>,
    pub enabled: bool,
    pub disabled_at: Option<DateTime<Utc>>,
    pub disabled_reason: Option<String>,
    /// Since when every attempt has failed.
    pub failing_since: Option<DateTime<Utc>>,
    /// While it is down, its deliveries wait, and one is tried at this time.
    pub next_probe_at: Option<DateTime<Utc>>,
    /// Events that it was not sent and that have not been replayed: while it was disabled or not declared, or because
    /// their job was cancelled.
    pub missed: i64,
    /// Until when the secret before the last rotation signs too.
    pub previous_secret_until: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
}

macro_rules! select_endpoints {
    ($condition:literal) => {
        concat!(
            "select *, (select name from organizations o where o.id = organization_id) as organization,
                    disabled_at is null as enabled, (select until from held_lanes where lane = id) as next_probe_at,
                    (select coalesce(sum(count), 0) from missed_events where endpoint_id = id) as missed,
                    array(select unnest(plain_variables) from declarations) as plain_variables
             from webhook_endpoints where removed_at is null and ($1::bigint is null or organization_id = $1) and ",
            $condition
        )
    };
}

pub(super) fn secret_purpose(endpoint: Uuid) -> String {
    format!("webhook {endpoint}")
}

pub async fn get(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<Endpoint> {
    let found = sqlx::query_as(select_endpoints!("id = $2")).bind(organization).bind(id).fetch_optional(db).await?;
    found.ok_or_else(|| not_found(format!("there is no webhook endpoint {id}")))
}

pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    request: &PageRequest,
) -> Result<Page<Endpoint>> {
    let query = sqlx::query_as(select_endpoints!("($2::uuid is null or id > $2) order by id limit $3"));
    let endpoints = query.bind(organization).bind(request.after::<Uuid>()?).bind(request.rows()?).fetch_all(db).await?;
    Ok(request.page(endpoints, |endpoint: &Endpoint| endpoint.id))
}

fn url_taken(error: sqlx::Error) -> anyhow::Error {
    let error = error.into();
    match db::sqlstate(&error).as_deref() {
        Some("23505") => conflict("URL_ALREADY_REGISTERED", "the organization already has an endpoint with this URL"),
        _ => error,
    }
}

fn url_of(settings: &Settings) -> Result<Option<String>> {
    Ok(settings.check().map_err(|fault| fault.into_problem("INVALID_WEBHOOK"))?.map(String::from))
}

/// Answers its id and its secret. The settings have been checked as complete.
pub async fn create(
    connection: &mut PgConnection,
    vault: &Vault,
    organization: OrganizationId,
    name: Option<&str>,
    settings: &Settings,
) -> Result<(Uuid, Secret)> {
    let (id, secret) = (Uuid::now_v7(), settings.secret.clone().map_or_else(generate_secret, Ok)?);
    let inserted = sqlx::query(
        "insert into webhook_endpoints (id, organization_id, name, url, events, description, format, retry, disable_after, sealed_secret)
         select $1, $2, $3, $4, $5, $6, $7, $8, make_interval(secs => $9), $10
         where (select count(*) from webhook_endpoints where organization_id = $2 and removed_at is null) < $11",
    )
    .bind(id)
    .bind(organization)
    .bind(name)
    .bind(url_of(settings)?)
    .bind(&settings.events)
    .bind(&settings.description)
    .bind(settings.format.unwrap_or_default())
    .bind(settings.retry.map(Json))
    .bind(settings.disable_after_or_default().as_secs_f64())
    .bind(vault.seal(&secret_purpose(id), secret.0.as_bytes())?)
    .bind(MAX_ENDPOINTS)
    .execute(connection)
    .await;
    match inserted.map_err(url_taken)?.rows_affected() {
        0 => Err(conflict("TOO_MANY_ENDPOINTS", format!("an organization has up to {MAX_ENDPOINTS} endpoints"))),
        _ => Ok((id, secret)),
    }
}

impl Endpoint {
    pub fn require_undeclared(&self) -> Result<()> {
        match &self.name {
            Some(name) => Err(conflict(
                "DECLARED",
                format!("the endpoint `{name}` is declared in pipelines.yaml; change it there"),
            )),
            None => Ok(()),
        }
    }
}

/// Deliveries that are waiting go to the new URL, and a new secret is rotated in with the usual overlap.
pub async fn update(connection: &mut PgConnection, vault: &Vault, id: Uuid, settings: &Settings) -> Result<()> {
    let url = url_of(settings)?;
    let moved = sqlx::query_scalar(
        "update webhook_endpoints new set url = coalesce($2, new.url), events = coalesce($3, new.events),
            description = coalesce($4, new.description), format = coalesce($5, new.format), retry = coalesce($6, new.retry),
            disable_after = coalesce(make_interval(secs => $7), new.disable_after),
            failing_since = case when coalesce($2, new.url) = new.url then new.failing_since end
         from webhook_endpoints old where new.id = $1 and old.id = $1 returning new.url <> old.url",
    )
    .bind(id)
    .bind(url)
    .bind(&settings.events)
    .bind(&settings.description)
    .bind(settings.format)
    .bind(settings.retry.map(Json))
    .bind(settings.disable_after.map(|span| span.0.as_secs_f64()))
    .fetch_optional(&mut *connection)
    .await;
    if moved.map_err(url_taken)? == Some(true) {
        lanes::release(connection, Deliver::KIND, id).await?;
    }
    if settings.secret.is_some() {
        rotate_secret(connection, vault, id, settings.secret.clone(), DEFAULT_OVERLAP).await?;
    }
    Ok(())
}

/// Answers the new secret. Giving the one that it has already changes nothing.
pub async fn rotate_secret(
    connection: &mut PgConnection,
    vault: &Vault,
    id: Uuid,
    secret: Option<Secret>,
    overlap: Duration,
) -> Result<Secret> {
    let secret = secret.map_or_else(generate_secret, Ok)?;
    Signer::new(secret.clone()).map_err(|message| invalid("INVALID_WEBHOOK", format!("secret: {message}")))?;
    let current = sqlx::query_scalar("select sealed_secret from webhook_endpoints where id = $1 for no key update");
    let current: Vec<u8> = current.bind(id).fetch_one(&mut *connection).await?;
    if vault.open(&secret_purpose(id), &current)? != secret.0.as_bytes() {
        sqlx::query(
            "update webhook_endpoints set sealed_previous_secret = sealed_secret, sealed_secret = $2,
                previous_secret_until = now() + make_interval(secs => $3) where id = $1",
        )
        .bind(id)
        .bind(vault.seal(&secret_purpose(id), secret.0.as_bytes())?)
        .bind(overlap.as_secs_f64())
        .execute(connection)
        .await?;
    }
    Ok(secret)
}

/// While it is disabled, its events are noted as missed. Answers whether it was enabled until now.
pub async fn disable(connection: &mut PgConnection, id: Uuid, reason: &str) -> Result<bool> {
    let statement =
        "update webhook_endpoints set disabled_at = now(), disabled_reason = $2 where id = $1 and disabled_at is null";
    let disabled = sqlx::query(statement).bind(id).bind(reason).execute(&mut *connection).await?;
    lanes::release(connection, Deliver::KIND, id).await?;
    Ok(disabled.rows_affected() == 1)
}

pub async fn enable(connection: &mut PgConnection, id: Uuid) -> Result<()> {
    let statement =
        "update webhook_endpoints set disabled_at = null, disabled_reason = null, failing_since = null where id = $1";
    sqlx::query(statement).bind(id).execute(&mut *connection).await?;
    lanes::release(connection, Deliver::KIND, id).await
}

/// Its waiting deliveries are cancelled as their turn comes.
pub async fn delete(connection: &mut PgConnection, id: Uuid) -> Result<()> {
    sqlx::query("delete from webhook_endpoints where id = $1").bind(id).execute(&mut *connection).await?;
    lanes::release(connection, Deliver::KIND, id).await
}

/// Puts every declared endpoint out of sight, until it is declared again. Meanwhile it notes the events that it misses.
pub async fn undeclare_all(connection: &mut PgConnection) -> Result<()> {
    let statement = "update webhook_endpoints set removed_at = now() where name is not null and removed_at is null";
    sqlx::query(statement).execute(connection).await?;
    Ok(())
}

/// Makes or replaces a declared endpoint. One that had this name, or else this URL and a name that is not among
/// `names`, keeps its deliveries and what it has missed, and stays disabled if it was.
pub async fn declare(
    connection: &mut PgConnection,
    vault: &Vault,
    organization: OrganizationId,
    (name, names): (&str, &[&str]),
    settings: &Settings,
) -> Result<()> {
    let known = sqlx::query_scalar(
        "update webhook_endpoints
         set name = $2, description = null, format = 'envelope', retry = null, disable_after = make_interval(secs => $5)
         where id = (select id from webhook_endpoints where organization_id = $1 and (name = $2 or url = $3 and name <> all ($4))
                     order by name = $2 desc, id desc limit 1)
         returning id",
    )
    .bind(organization)
    .bind(name)
    .bind(url_of(settings)?)
    .bind(names)
    .bind(settings.disable_after_or_default().as_secs_f64());
    let Some(id) = known.fetch_optional(&mut *connection).await? else {
        return create(connection, vault, organization, Some(name), settings).await.map(drop);
    };
    update(connection, vault, id, settings).await?;
    let restore = sqlx::query("update webhook_endpoints set removed_at = null where id = $1").bind(id);
    restore.execute(connection).await.map(drop).map_err(url_taken)
}

/// Deletes the endpoints that have not been declared for long.
pub async fn prune(db: impl PgExecutor<'_>) -> Result<()> {
    let statement = "delete from webhook_endpoints where removed_at < now() - make_interval(days => $1)";
    sqlx::query(statement).bind(REMOVED_KEPT_DAYS).execute(db).await?;
    Ok(())
}
