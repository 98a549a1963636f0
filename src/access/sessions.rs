//! The console's sessions. Each stands for a key, and is worth nothing once that is revoked.

use anyhow::Result;
use sqlx::PgExecutor;

use super::keys::{ApiKey, digest};
use crate::secrets::random_bytes;

pub const LIFETIME_HOURS: i32 = 12;

/// Answers its token, of which only the hash is stored.
pub async fn open(db: impl PgExecutor<'_>, key: &ApiKey) -> Result<String> {
    let token = hex::encode(random_bytes::<32>()?);
    let insert = sqlx::query(
        "with expired as (delete from sessions where expires_at < now())
         insert into sessions values ($1, $2, $3, now() + make_interval(hours => $4))",
    );
    insert.bind(digest(&token)).bind(key.id).bind(key.organization_id).bind(LIFETIME_HOURS).execute(db).await?;
    Ok(token)
}

/// The hash of the session's key.
pub async fn key_of(db: impl PgExecutor<'_>, token: &str) -> Result<Option<[u8; 32]>> {
    let query = sqlx::query_scalar(
        "select sha256 from api_keys where id = (select key_id from sessions where token_sha256 = $1 and expires_at > now())",
    );
    Ok(query.bind(digest(token)).fetch_optional(db).await?)
}

pub async fn close(db: impl PgExecutor<'_>, token: &str) -> Result<()> {
    Ok(sqlx::query("delete from sessions where token_sha256 = $1").bind(digest(token)).execute(db).await.map(drop)?)
}
