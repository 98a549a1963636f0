//! Definitions, from upload to retirement.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{Decision, Dispatch, Remark, approval, models, receiver::is_own_event, schedule};
use crate::{
    access::OrganizationId,
    bpmn::Process,
    connectors::Registry,
    db::text_enum,
    events::listeners,
    page::{Page, PageRequest},
    problem::{conflict, not_found},
    queue::Job,
    queue::Origin,
};

text_enum!(DefinitionStatus {
    Draft = "DRAFT",
    PendingApproval = "PENDING_APPROVAL",
    Approved = "APPROVED",
    Rejected = "REJECTED",
    Current = "CURRENT",
    Retired = "RETIRED",
});

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub id: Uuid,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub organization: String,
    /// The id of its `process` element.
    pub key: String,
    pub version: i32,
    pub name: Option<String>,
    pub status: DefinitionStatus,
    /// The messages and events that start it.
    pub messages: Vec<String>,
    /// Those that it calls.
    pub destinations: Vec<String>,
    pub created_by: String,
    pub created_at: DateTime<Utc>,
    pub submitted_by: Option<String>,
    pub submitted_at: Option<DateTime<Utc>>,
    /// Who approved or rejected it.
    pub decided_by: Option<String>,
    pub decided_at: Option<DateTime<Utc>>,
    pub comment: Option<String>,
    pub activated_by: Option<String>,
    pub activated_at: Option<DateTime<Utc>>,
    pub retired_by: Option<String>,
    pub retired_at: Option<DateTime<Utc>>,
}

macro_rules! with_columns {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            " id, organization_id, (select name from organizations o where o.id = organization_id) as organization, key, version,
              name, status, messages, destinations, created_by, created_at, submitted_by, submitted_at, decided_by, decided_at,
              comment, activated_by, activated_at, retired_by, retired_at ",
            $after
        )
    };
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DefinitionFilter {
    pub key: Option<String>,
    #[param(inline)]
    pub status: Option<DefinitionStatus>,
}

/// Newest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    filter: &DefinitionFilter,
    request: &PageRequest,
) -> Result<Page<Definition>> {
    let query = sqlx::query_as(with_columns!(
        "select",
        "from process_definitions
         where organization_id = coalesce($1, organization_id) and key = coalesce($2, key) and status = coalesce($3, status)
           and ($4::uuid is null or id < $4) order by id desc limit $5"
    ));
    let query = query.bind(organization).bind(&filter.key).bind(filter.status).bind(request.after::<Uuid>()?);
    Ok(request.page(query.bind(request.rows()?).fetch_all(db).await?, |definition: &Definition| definition.id))
}

fn missing(id: Uuid) -> anyhow::Error {
    not_found(format!("there is no process definition {id}"))
}

pub async fn get(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<Definition> {
    let query = sqlx::query_as(with_columns!(
        "select",
        "from process_definitions where id = $2 and organization_id = coalesce($1, organization_id)"
    ));
    query.bind(organization).bind(id).fetch_optional(db).await?.ok_or_else(|| missing(id))
}

/// What an approver compares a version with: the last one that was put in use before it.
pub async fn baseline(db: impl PgExecutor<'_>, of: &Definition) -> Result<Option<Definition>> {
    let query = sqlx::query_as(with_columns!(
        "select",
        "from process_definitions where organization_id = $1 and key = $2 and version <> $3 and activated_at < coalesce($4, now())
         order by activated_at desc limit 1"
    ));
    Ok(query.bind(of.organization_id).bind(&of.key).bind(of.version).bind(of.activated_at).fetch_optional(db).await?)
}

pub async fn xml(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<Vec<u8>> {
    let query = sqlx::query_scalar(
        "select xml from process_definitions where id = $2 and organization_id = coalesce($1, organization_id)",
    );
    query.bind(organization).bind(id).fetch_optional(db).await?.ok_or_else(|| missing(id))
}

/// An organization's definitions and destinations change one at a time.
pub(super) async fn take_turn(connection: &mut PgConnection, organization: OrganizationId) -> Result<()> {
    let lock = sqlx::query("select pg_advisory_xact_lock(hashtext('habilitalo processes'), $1::bigint::integer)");
    Ok(lock.bind(organization).execute(connection).await.map(drop)?)
}

/// A model that the policy accepts.
pub struct Upload {
    process: Process,
    xml: Vec<u8>,
}

impl Upload {
    pub async fn read(xml: Vec<u8>) -> Result<Self> {
        Ok(Self { process: models::read(xml.clone()).await?, xml })
    }

    /// The newest version, if it is this very file and can still be used.
    pub async fn stored(&self, db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<Option<Definition>> {
        let query = sqlx::query_as(with_columns!(
            "select",
            "from (select * from process_definitions where organization_id = $1 and key = $2 order by version desc limit 1) newest
             where xml = $3 and status not in ('REJECTED', 'RETIRED')"
        ));
        Ok(query.bind(organization).bind(&self.process.key).bind(&self.xml).fetch_optional(db).await?)
    }

    /// As the next version of its process, in draft.
    pub async fn store(&self, connection: &mut PgConnection, origin: &Origin) -> Result<Definition> {
        let organization = origin.organization;
        take_turn(connection, organization).await?;
        let destinations: BTreeSet<&str> = self.process.calls().map(|call| &*call.destination).collect();
        let insert = sqlx::query_as(with_columns!(
            "insert into process_definitions (id, organization_id, key, version, name, status, xml, messages, destinations, created_by)
             select $1, $2, $3, coalesce(max(version), 0) + 1, $4, 'DRAFT', $5, $6, $7, $8
             from process_definitions where organization_id = $2 and key = $3 returning",
            ""
        ));
        let insert = insert.bind(Uuid::now_v7()).bind(organization).bind(&self.process.key).bind(&self.process.name);
        let insert = insert.bind(&self.xml).bind(Vec::from_iter(self.process.message_starts().map(|(name, _)| name)));
        Ok(insert.bind(Vec::from_iter(destinations)).bind(&origin.user).fetch_one(connection).await?)
    }
}

async fn locked(connection: &mut PgConnection, organization: OrganizationId, id: Uuid) -> Result<Definition> {
    take_turn(connection, organization).await?;
    get(connection, Some(organization), id).await
}

impl Definition {
    fn must_be(&self, wanted: DefinitionStatus) -> Result<()> {
        let Self { key, version, status, .. } = self;
        let message = format!("version {version} of `{key}` is {status}, and this needs it {wanted}");
        if *status == wanted { Ok(()) } else { Err(conflict("WRONG_STATUS", message)) }
    }

    pub fn makers(&self) -> [&str; 2] {
        [&self.created_by, self.submitted_by.as_deref().unwrap_or(&self.created_by)]
    }
}

pub async fn submit(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Definition> {
    locked(connection, origin.organization, id).await?.must_be(DefinitionStatus::Draft)?;
    let update = sqlx::query_as(with_columns!(
        "update process_definitions set status = 'PENDING_APPROVAL', submitted_by = $2, submitted_at = now() where id = $1 returning",
        ""
    ));
    Ok(update.bind(id).bind(&origin.user).fetch_one(connection).await?)
}

pub async fn decide(
    connection: &mut PgConnection,
    origin: &Origin,
    id: Uuid,
    decision: Decision,
    remark: Remark,
) -> Result<Definition> {
    let definition = locked(connection, origin.organization, id).await?;
    approval::refuse_maker(origin.user.as_deref(), &definition.makers())?;
    definition.must_be(DefinitionStatus::PendingApproval)?;
    let update = sqlx::query_as(with_columns!(
        "update process_definitions set status = $2, decided_by = $3, decided_at = now(), comment = $4 where id = $1 returning",
        ""
    ));
    let status = if decision == Decision::Approve { DefinitionStatus::Approved } else { DefinitionStatus::Rejected };
    Ok(update.bind(id).bind(status).bind(&origin.user).bind(remark.checked()?).fetch_one(connection).await?)
}

/// The version that was current is retired, and its instances finish on it.
pub async fn activate(
    connection: &mut PgConnection,
    connectors: &Registry,
    origin: &Origin,
    id: Uuid,
) -> Result<Definition> {
    let definition = locked(connection, origin.organization, id).await?;
    definition.must_be(DefinitionStatus::Approved)?;
    // The policy may have grown stricter since the upload.
    let process = models::read(xml(&mut *connection, None, id).await?).await?;
    let (organization, key) = (definition.organization_id, &*definition.key);
    // A signed request is answered with one instance. Our own events may start any number.
    for message in definition.messages.iter().filter(|message| !is_own_event(connectors, message)) {
        let holder = started_by(&mut *connection, organization, message).await?.filter(|holder| holder != key);
        ensure!(
            holder.is_none(),
            conflict("MESSAGE_TAKEN", format!("`{message}` starts `{}` already", holder.unwrap_or_default()))
        );
    }
    retire_current(connection, &definition, origin).await?;
    let types = process.message_starts().map(|(name, start)| (name, start.backfill));
    listeners::listen(connection, organization, [Dispatch::KIND, key], types).await?;
    schedule::set_timers(connection, &definition, &process).await?;
    let update = sqlx::query_as(with_columns!(
        "update process_definitions set status = 'CURRENT', activated_by = $2, activated_at = now() where id = $1 returning",
        ""
    ));
    Ok(update.bind(id).bind(&origin.user).fetch_one(connection).await?)
}

pub async fn retire(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Definition> {
    let definition = locked(connection, origin.organization, id).await?;
    definition.must_be(DefinitionStatus::Current)?;
    retire_current(connection, &definition, origin).await?;
    get(connection, None, id).await
}

async fn retire_current(connection: &mut PgConnection, of: &Definition, origin: &Origin) -> Result<()> {
    let update = sqlx::query_scalar(
        "update process_definitions set status = 'RETIRED', retired_by = $3, retired_at = now()
         where organization_id = $1 and key = $2 and status = 'CURRENT' returning id",
    );
    if let Some(retired) =
        update.bind(of.organization_id).bind(&of.key).bind(&origin.user).fetch_optional(&mut *connection).await?
    {
        schedule::clear_timers(connection, retired).await?;
    }
    listeners::listen(connection, of.organization_id, [Dispatch::KIND, &of.key], std::iter::empty()).await
}

/// The key of the current process that this message starts.
pub(super) async fn started_by(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    message: &str,
) -> Result<Option<String>> {
    let query = sqlx::query_scalar(
        "select key from process_definitions where organization_id = $1 and status = 'CURRENT' and $2 = any (messages)",
    );
    Ok(query.bind(organization).bind(message).fetch_optional(db).await?)
}
