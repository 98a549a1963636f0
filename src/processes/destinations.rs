//! Destinations: the only places that a process can call. Each version needs a second person's approval.

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use url::Url;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{Decision, Remark, approval, credentials::Credentials, definitions::take_turn};
use crate::{
    access::{OrganizationId, organizations},
    db::text_enum,
    declarations::{Fault, Name},
    feeds::Gateway,
    outbound::{self, Reach},
    page::{Page, PageRequest},
    problem::{conflict, invalid, not_found},
    queue::Origin,
    secrets::Vault,
};

text_enum!(DestinationStatus {
    PendingApproval = "PENDING_APPROVAL",
    /// In use
    Approved = "APPROVED",
    Rejected = "REJECTED",
    /// Taken out of use, or replaced by a later version
    Retired = "RETIRED",
});

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// As models name it. A name that exists proposes a change.
    #[schema(value_type = String)]
    pub name: Name,
    /// Calls go to paths below it.
    pub url: String,
    /// Left out of a change, those in use are kept, unless the URL has another origin.
    pub credentials: Option<Credentials>,
}

/// One version.
#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    pub id: Uuid,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub organization: String,
    pub name: String,
    pub url: String,
    pub has_credentials: bool,
    /// They are those of the version that was in use when this was proposed.
    pub keeps_credentials: bool,
    pub status: DestinationStatus,
    pub created_by: String,
    pub created_at: DateTime<Utc>,
    pub decided_by: Option<String>,
    pub decided_at: Option<DateTime<Utc>>,
    pub comment: Option<String>,
    pub retired_by: Option<String>,
    pub retired_at: Option<DateTime<Utc>>,
}

macro_rules! select_destinations {
    ($condition:literal) => {
        concat!(
            "select *, (select name from organizations o where o.id = organization_id) as organization,
                    sealed_credentials is not null as has_credentials
             from destinations where organization_id = coalesce($1, organization_id) and ",
            $condition
        )
    };
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DestinationFilter {
    pub name: Option<String>,
    #[param(inline)]
    pub status: Option<DestinationStatus>,
}

/// Newest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    filter: &DestinationFilter,
    request: &PageRequest,
) -> Result<Page<Destination>> {
    let query = sqlx::query_as(select_destinations!(
        "name = coalesce($2, name) and status = coalesce($3, status) and ($4::uuid is null or id < $4) order by id desc limit $5"
    ));
    let query = query.bind(organization).bind(&filter.name).bind(filter.status).bind(request.after::<Uuid>()?);
    Ok(request.page(query.bind(request.rows()?).fetch_all(db).await?, |destination: &Destination| destination.id))
}

pub async fn get(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<Destination> {
    let found = sqlx::query_as(select_destinations!("id = $2")).bind(organization).bind(id).fetch_optional(db).await?;
    found.ok_or_else(|| not_found(format!("there is no destination {id}")))
}

/// The version in use.
#[derive(FromRow)]
pub(super) struct Approved {
    id: Uuid,
    pub organization: String,
    url: String,
    sealed_credentials: Option<Vec<u8>>,
}

fn purpose(id: Uuid) -> String {
    format!("destination {id}")
}

impl Approved {
    pub async fn find(db: impl PgExecutor<'_>, organization: OrganizationId, name: &str) -> Result<Option<Self>> {
        let query = sqlx::query_as(select_destinations!("organization_id = $1 and name = $2 and status = 'APPROVED'"));
        Ok(query.bind(organization).bind(name).fetch_optional(db).await?)
    }

    fn credentials(&self, vault: &Vault) -> Result<Credentials> {
        let Some(sealed) = &self.sealed_credentials else { return Ok(Credentials::default()) };
        Ok(serde_json::from_slice(&vault.open(&purpose(self.id), sealed)?)?)
    }

    /// Its headers, and the secrets in them.
    pub fn authorization(&self, vault: &Vault) -> Result<(HeaderMap, Vec<String>)> {
        let credentials = self.credentials(vault)?;
        let headers = credentials.headers().map_err(|fault| fault.into_problem("INVALID_CREDENTIALS"))?;
        Ok((headers, credentials.secrets()))
    }

    /// The engine has judged the path already. This judges the URL that will really be called.
    pub fn url_of(&self, path: &str) -> Result<Url> {
        let base: Url = self.url.parse()?;
        let stem = if path.starts_with('/') { self.url.trim_end_matches('/') } else { &self.url };
        let url: Url = format!("{stem}{path}").parse()?;
        let is_below = format!("{}/", url.path()).starts_with(&format!("{}/", base.path().trim_end_matches('/')));
        ensure!(
            url.origin() == base.origin() && is_below,
            invalid("INVALID_PATH", "the path leads outside the destination")
        );
        Ok(url)
    }
}

/// It replaces any proposal that is still pending. The approved version stays in use.
pub async fn propose(
    connection: &mut PgConnection,
    Gateway { outbound, vault, .. }: &Gateway,
    origin: &Origin,
    Proposal { name, url, credentials }: Proposal,
) -> Result<Destination> {
    let organization = origin.organization;
    let wrong_url = |message: String| Fault::at("url", message).into_problem("INVALID_REQUEST");
    let url = outbound::parse_url(&url).map_err(wrong_url)?;
    ensure!(url.query().or(url.fragment()).is_none(), wrong_url("may have no query and no fragment".into()));
    let owner = organizations::get(&mut *connection, organization).await?.name;
    outbound.check(&url, Reach::Of(&owner)).map_err(|refusal| invalid("ADDRESS_REFUSED", refusal.to_string()))?;
    take_turn(connection, organization).await?;
    let is_silent = credentials.is_none();
    let credentials = match (credentials, Approved::find(&mut *connection, organization, &name).await?) {
        (None, Some(in_use)) if in_use.url_of("")?.origin() == url.origin() => in_use.credentials(vault)?,
        (given, _) => given.unwrap_or_default(),
    };
    let headers =
        credentials.headers().map_err(|fault| fault.within(&["credentials"]).into_problem("INVALID_REQUEST"))?;
    let (id, plain) = (Uuid::now_v7(), serde_json::to_vec(&credentials)?);
    let sealed = (!headers.is_empty()).then(|| vault.seal(&purpose(id), &plain)).transpose()?;
    retire_version(connection, origin, &name, DestinationStatus::PendingApproval).await?;
    let insert = sqlx::query(
        "insert into destinations (id, organization_id, name, url, sealed_credentials, status, created_by, keeps_credentials)
         values ($1, $2, $3, $4, $5, 'PENDING_APPROVAL', $6, $7 and $5 is not null)",
    );
    insert
        .bind(id)
        .bind(organization)
        .bind(&*name)
        .bind(url.as_str())
        .bind(sealed)
        .bind(&origin.user)
        .bind(is_silent)
        .execute(&mut *connection)
        .await?;
    get(connection, None, id).await
}

async fn locked(connection: &mut PgConnection, organization: OrganizationId, id: Uuid) -> Result<Destination> {
    take_turn(connection, organization).await?;
    get(connection, Some(organization), id).await
}

impl Destination {
    fn must_be(&self, wanted: &[DestinationStatus]) -> Result<()> {
        let message = format!("this version of `{}` is {}", self.name, self.status);
        if wanted.contains(&self.status) { Ok(()) } else { Err(conflict("WRONG_STATUS", message)) }
    }
}

pub async fn decide(
    connection: &mut PgConnection,
    origin: &Origin,
    id: Uuid,
    decision: Decision,
    remark: Remark,
) -> Result<Destination> {
    let proposed = locked(connection, origin.organization, id).await?;
    approval::refuse_maker(origin.user.as_deref(), &[&proposed.created_by])?;
    proposed.must_be(&[DestinationStatus::PendingApproval])?;
    let status = if decision == Decision::Approve { DestinationStatus::Approved } else { DestinationStatus::Rejected };
    if decision == Decision::Approve {
        retire_version(connection, origin, &proposed.name, status).await?;
    }
    let update = sqlx::query(
        "update destinations set status = $2, decided_by = $3, decided_at = now(), comment = $4,
                sealed_credentials = case when $2 = 'APPROVED' then sealed_credentials end where id = $1",
    );
    update.bind(id).bind(status).bind(&origin.user).bind(remark.checked()?).execute(&mut *connection).await?;
    get(connection, None, id).await
}

pub async fn retire(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Destination> {
    let destination = locked(connection, origin.organization, id).await?;
    destination.must_be(&[DestinationStatus::PendingApproval, DestinationStatus::Approved])?;
    retire_version(connection, origin, &destination.name, destination.status).await?;
    get(connection, None, id).await
}

/// Its credentials are forgotten.
async fn retire_version(
    connection: &mut PgConnection,
    origin: &Origin,
    name: &str,
    status: DestinationStatus,
) -> Result<()> {
    let update = sqlx::query(
        "update destinations set status = 'RETIRED', retired_by = $4, retired_at = now(), sealed_credentials = null
         where organization_id = $1 and name = $2 and status = $3",
    );
    Ok(update
        .bind(origin.organization)
        .bind(name)
        .bind(status)
        .bind(&origin.user)
        .execute(connection)
        .await
        .map(drop)?)
}
