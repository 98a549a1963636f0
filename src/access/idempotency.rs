//! A user who repeats an `Idempotency-Key` gets their first answer, and only for the same request.

use anyhow::{Context, Result};
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::OrganizationId;
use crate::{db::column, problem::invalid, secrets::Vault};

const KEPT_DAYS: i32 = 7;
/// Stored format 1 has the reply's status here.
const UNUSED: [u8; 2] = [0; 2];

#[derive(Clone)]
pub struct IdempotentRequest {
    pub organization: Option<OrganizationId>,
    pub user: String,
    pub key: String,
    pub sha256: [u8; 32],
}

/// Not a failure, but it ends an operation like one: the request was done before, and this JSON was its answer.
#[derive(Debug, thiserror::Error)]
#[error("this request has been done already")]
pub struct Repeated(pub Vec<u8>);

pub fn reused() -> anyhow::Error {
    invalid("IDEMPOTENCY_KEY_REUSED", "this Idempotency-Key was used for another request")
}

#[derive(FromRow)]
struct Stored {
    organization_id: Option<OrganizationId>,
    username: String,
    key: String,
    request_sha256: [u8; 32],
    sealed_reply: Option<Vec<u8>>,
}

impl IdempotentRequest {
    fn purpose(&self) -> String {
        format!("reply {}", hex::encode(self.sha256))
    }

    /// Encrypted, because the reply that creates a secret holds it.
    fn seal(&self, vault: &Vault, reply: &[u8]) -> Result<Vec<u8>> {
        vault.seal(&self.purpose(), &[&UNUSED, reply].concat())
    }

    fn has_key_of(&self, stored: &Stored) -> bool {
        stored.key == self.key && stored.username == self.user && stored.organization_id == self.organization
    }

    /// Fails, with [`Repeated`] or a refusal, unless this request is the first with its key.
    fn must_be_first(&self, vault: &Vault, stored: &Stored, own_reply: &Option<Vec<u8>>) -> Result<()> {
        // Each sealing has its own nonce, so a request is the first only if the stored bytes are its own.
        let Some(first) = stored.sealed_reply.as_ref().filter(|_| stored.sealed_reply != *own_reply) else {
            return Ok(());
        };
        if stored.request_sha256 != self.sha256 {
            return Err(reused());
        }
        let plain = vault.open(&self.purpose(), first)?;
        Err(Repeated(plain.get(UNUSED.len()..).context("a stored reply is damaged")?.to_vec()).into())
    }

    /// For a request that was claimed before its reply was known.
    pub async fn record(&self, connection: &mut PgConnection, vault: &Vault, reply: &[u8]) -> Result<()> {
        sqlx::query(
            "update idempotent_replies set sealed_reply = $4
             where key = $1 and username = $2 and organization_id is not distinct from $3",
        )
        .bind(&self.key)
        .bind(&self.user)
        .bind(self.organization)
        .bind(self.seal(vault, reply)?)
        .execute(connection)
        .await?;
        Ok(())
    }
}

/// Takes the keys that are free, storing their replies if known. Each of the others gets [`Repeated`], or the refusal
/// of another request. A repeat of one that is under way waits for it; if that fails, the repeat is the first.
pub async fn claim(
    connection: &mut PgConnection,
    vault: &Vault,
    requests: &[(&IdempotentRequest, Option<Vec<u8>>)],
) -> Result<Vec<Result<()>>> {
    let sealed = requests.iter().map(|(request, reply)| reply.as_ref().map(|it| request.seal(vault, it)).transpose());
    let sealed = sealed.collect::<Result<Vec<_>>>()?;
    let stored: Vec<Stored> = sqlx::query_as(
        "insert into idempotent_replies (key, username, organization_id, request_sha256, sealed_reply)
         select distinct on (1, 2, 3) * from unnest($1::text[], $2::text[], $3::bigint[], $4::bytea[], $5::bytea[])
         order by 1, 2, 3
         on conflict (key, username, organization_id) do update set key = excluded.key
         returning key, username, organization_id, request_sha256, sealed_reply",
    )
    .bind(column(requests, |(request, _)| request.key.as_str()))
    .bind(column(requests, |(request, _)| request.user.as_str()))
    .bind(column(requests, |(request, _)| request.organization))
    .bind(column(requests, |(request, _)| request.sha256))
    .bind(&sealed)
    .fetch_all(connection)
    .await?;
    let verdicts = requests.iter().zip(&sealed).map(|((request, _), own_reply)| {
        let stored = stored.iter().find(|stored| request.has_key_of(stored)).context("a key was not stored")?;
        request.must_be_first(vault, stored, own_reply)
    });
    Ok(verdicts.collect())
}

pub async fn prune(db: impl PgExecutor<'_>) -> Result<()> {
    let statement = "delete from idempotent_replies where created_at < now() - make_interval(days => $1)";
    sqlx::query(statement).bind(KEPT_DAYS).execute(db).await?;
    Ok(())
}
