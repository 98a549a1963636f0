//! A repeated `Idempotency-Key` gets the first answer, and only for the same request.

use anyhow::{Context, Result};
use sqlx::{PgConnection, PgExecutor};

use super::OrganizationId;
use crate::{problem::invalid, secrets::Vault};

const KEPT_DAYS: i32 = 7;

pub struct IdempotentRequest {
    pub organization: Option<OrganizationId>,
    pub key: String,
    pub sha256: [u8; 32],
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
}

pub fn reused() -> anyhow::Error {
    invalid("IDEMPOTENCY_KEY_REUSED", "this Idempotency-Key was used for another request")
}

impl IdempotentRequest {
    fn purpose(&self) -> String {
        format!("reply {}", hex::encode(self.sha256))
    }

    /// Encrypted, because the reply that creates a secret holds it.
    fn seal(&self, vault: &Vault, reply: &Reply) -> Result<Vec<u8>> {
        vault.seal(&self.purpose(), &[&reply.status.to_be_bytes()[..], &reply.body].concat())
    }

    fn open(&self, vault: &Vault, sha256: [u8; 32], sealed: &[u8]) -> Result<Reply> {
        if sha256 != self.sha256 {
            return Err(reused());
        }
        let plain = vault.open(&self.purpose(), sealed)?;
        let (status, body) = plain.split_first_chunk().context("a stored reply is damaged")?;
        Ok(Reply { status: u16::from_be_bytes(*status), body: body.to_vec() })
    }

    /// For a request that was claimed before its reply was known.
    pub async fn record(&self, connection: &mut PgConnection, vault: &Vault, reply: &Reply) -> Result<()> {
        sqlx::query("update idempotent_replies set sealed_reply = $3 where key = $2 and organization_id is not distinct from $1")
            .bind(self.organization)
            .bind(&self.key)
            .bind(self.seal(vault, reply)?)
            .execute(connection)
            .await?;
        Ok(())
    }
}

/// Takes the keys that are free, storing their replies if known. For each of the others it gives the first reply, or
/// the refusal of another request. A twin that is under way is waited for; if that fails, this one is the first.
pub async fn claim(
    connection: &mut PgConnection,
    vault: &Vault,
    requests: &[(&IdempotentRequest, Option<&Reply>)],
) -> Result<Vec<Option<Result<Reply>>>> {
    let sealed = requests.iter().map(|(request, reply)| reply.map(|reply| request.seal(vault, reply)).transpose());
    let sealed = sealed.collect::<Result<Vec<_>>>()?;
    let columns = requests.iter().map(|(request, _)| (request.organization, request.key.as_str(), request.sha256));
    let (organizations, keys, digests): (Vec<_>, Vec<_>, Vec<_>) = columns.collect();
    type Stored = (Option<OrganizationId>, String, [u8; 32], Option<Vec<u8>>);
    let stored: Vec<Stored> = sqlx::query_as(
        "insert into idempotent_replies (organization_id, key, request_sha256, sealed_reply)
         select distinct on (2, 1) * from unnest($1::bigint[], $2::text[], $3::bytea[], $4::bytea[]) order by 2, 1
         on conflict (key, organization_id) do update set key = excluded.key
         returning organization_id, key, request_sha256, sealed_reply",
    )
    .bind(organizations)
    .bind(keys)
    .bind(digests)
    .bind(&sealed)
    .fetch_all(connection)
    .await?;
    // Each sealing has its own nonce, so a request is the first only if the stored bytes are its own.
    let earlier = |(request, _): &(&IdempotentRequest, _), own: &Option<Vec<u8>>| {
        let is_same_key =
            |(organization, key, ..): &&Stored| (*organization, key) == (request.organization, &request.key);
        let (.., sha256, first) = stored.iter().find(is_same_key)?;
        Some(request.open(vault, *sha256, first.as_ref().filter(|_| first != own)?))
    };
    Ok(requests.iter().zip(&sealed).map(|(request, own)| earlier(request, own)).collect())
}

pub async fn prune(db: impl PgExecutor<'_>) -> Result<()> {
    let statement = "delete from idempotent_replies where created_at < now() - make_interval(days => $1)";
    sqlx::query(statement).bind(KEPT_DAYS).execute(db).await?;
    Ok(())
}
