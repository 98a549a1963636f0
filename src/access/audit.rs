//! The audit log: each change that a person or a key made. Rows are only ever added.

use anyhow::Result;
use chrono::{DateTime, Utc};
use nix::unistd::{User, getuid};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::OrganizationId;
use crate::{
    db::{column, text_enum},
    declarations::Moment,
    page::{Page, PageRequest},
};

text_enum!(Door { CommandLine = "cli", Api = "api", Console = "console" });

/// Who made a change, and by what way.
#[derive(Clone)]
pub struct Author {
    pub user: String,
    pub key: Option<Uuid>,
    pub door: Door,
    pub trace_id: Uuid,
}

impl Author {
    /// A command's user is the system's.
    pub fn of_this_command() -> Self {
        let name = User::from_uid(getuid()).ok().flatten().map_or_else(|| getuid().to_string(), |user| user.name);
        Self { user: format!("cli:{name}"), key: None, door: Door::CommandLine, trace_id: Uuid::new_v4() }
    }
}

#[derive(Clone)]
pub struct NewRecord {
    pub author: Author,
    /// `None` for a change to the whole installation.
    pub organization: Option<OrganizationId>,
    pub action: &'static str,
    pub target: String,
    /// Never a secret.
    pub details: Value,
}

/// Once its organization is erased, only `id`, `at`, `door`, `action` and `erasedOrganization` are left.
#[derive(Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditRecord {
    pub id: i64,
    pub at: DateTime<Utc>,
    /// Null for a change to the whole installation.
    pub organization: Option<String>,
    /// The number by which the records of one erased organization belong together.
    pub erased_organization: Option<i64>,
    #[sqlx(rename = "username")]
    pub user: Option<String>,
    /// Null on the command line.
    pub key_id: Option<Uuid>,
    pub door: Door,
    #[schema(example = "job.retry")]
    pub action: String,
    /// The id or the name of what was changed.
    pub target: Option<String>,
    #[schema(value_type = Object)]
    pub details: Value,
    pub trace_id: Option<String>,
}

#[derive(Default, Deserialize, IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// Only what this user did
    #[arg(long)]
    pub user: Option<String>,
    /// Only this action, such as `job.retry`, or all of one subject, such as `job`
    #[arg(long)]
    pub action: Option<String>,
    /// Only changes to the thing with this name or id, or the last eight characters of the id
    #[arg(long)]
    pub target: Option<String>,
    /// Only changes at or after this time, such as 2026-03-01T00:00:00Z
    #[arg(long)]
    pub since: Option<Moment>,
    /// Only changes before this time
    #[arg(long)]
    pub until: Option<Moment>,
}

pub async fn write(connection: &mut PgConnection, records: &[NewRecord]) -> Result<()> {
    sqlx::query(
        "insert into audit_log (organization_id, username, key_id, door, trace_id, action, target, details)
         select * from unnest($1::bigint[], $2::text[], $3::uuid[], $4::text[], $5::uuid[], $6::text[], $7::text[], $8::jsonb[])",
    )
    .bind(column(records, |record| record.organization))
    .bind(column(records, |record| record.author.user.as_str()))
    .bind(column(records, |record| record.author.key))
    .bind(column(records, |record| record.author.door.as_str()))
    .bind(column(records, |record| record.author.trace_id))
    .bind(column(records, |record| record.action))
    .bind(column(records, |record| record.target.as_str()))
    .bind(column(records, |record| &record.details))
    .execute(connection)
    .await?;
    Ok(())
}

/// Newest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    filter: &AuditFilter,
    request: &PageRequest,
) -> Result<Page<AuditRecord>> {
    let records = sqlx::query_as(
        "select a.id, at, o.name as organization, case when o.id is null then organization_id end as erased_organization,
                username, key_id, door, action, target, details, replace(trace_id::text, '-', '') as trace_id
         from audit_log a left join organizations o on o.id = organization_id
         where ($1::bigint is null or organization_id = $1) and ($2::text is null or lower(username) = lower($2))
           and ($3::text is null or action = $3 or starts_with(action, $3 || '.'))
           and ($4::text is null or target = $4 or right(target, 8) = $4 and length(target) = 36 or details -> 'ids' ? $4)
           and ($5::timestamptz is null or at >= $5) and ($6::timestamptz is null or at < $6)
           and ($7::bigint is null or a.id < $7)
         order by a.id desc limit $8",
    )
    .bind(organization)
    .bind(&filter.user)
    .bind(&filter.action)
    .bind(&filter.target)
    .bind(filter.since.map(|moment| moment.0))
    .bind(filter.until.map(|moment| moment.0))
    .bind(request.after::<i64>()?)
    .bind(request.rows()?)
    .persistent(false)
    .fetch_all(db)
    .await?;
    Ok(request.page(records, |record: &AuditRecord| record.id))
}

/// Leaves of an organization's records only what was done and when. The database allows it only in an erasure.
pub async fn anonymize(connection: &mut PgConnection, organization: OrganizationId) -> Result<()> {
    let update = sqlx::query(
        "update audit_log set username = null, key_id = null, target = null, trace_id = null, details = '{}'
         where organization_id = $1",
    );
    update.bind(organization).execute(connection).await?;
    Ok(())
}
