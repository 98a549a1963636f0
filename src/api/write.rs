//! The one way in which a request writes: in one transaction, with its reply kept under its `Idempotency-Key`.

use std::ops::{Deref, DerefMut};

use axum::{
    http::{StatusCode, header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use tokio::sync::OwnedSemaphorePermit;

use super::{
    caller::Caller,
    error::{ApiError, ApiResult},
};
use crate::{
    access::idempotency::{self, IdempotentRequest, Reply},
    db::Tx,
    queue::Origin,
    secrets::Vault,
};

pub const IDEMPOTENCY_HEADER: &str = "Idempotency-Key";
const MAX_KEY_BYTES: usize = 255;

pub struct Write {
    /// The key, and a digest of what was asked.
    idempotency: Option<(String, [u8; 32])>,
    _body_memory: Option<OwnedSemaphorePermit>,
}

impl Write {
    pub fn new(parts: &Parts, body: &[u8], body_memory: Option<OwnedSemaphorePermit>) -> ApiResult<Self> {
        let Some(key) = parts.headers.get(IDEMPOTENCY_HEADER) else {
            return Ok(Self { idempotency: None, _body_memory: body_memory });
        };
        let key = key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len())).ok_or_else(|| {
            ApiError::malformed(
                "INVALID_IDEMPOTENCY_KEY",
                format!("an {IDEMPOTENCY_HEADER} has from 1 to {MAX_KEY_BYTES} ASCII characters"),
            )
        })?;
        let digest =
            Sha256::new().chain_update(format!("{} {}\n", parts.method, parts.uri)).chain_update(body).finalize();
        Ok(Self { idempotency: Some((key.to_owned(), digest.into())), _body_memory: body_memory })
    }

    pub fn request(&self, caller: &Caller) -> Option<IdempotentRequest> {
        let (key, digest) = self.idempotency.clone()?;
        // Keyed, because a body may hold secrets that a plain hash would let someone guess at.
        Some(IdempotentRequest {
            organization: caller.scope,
            key,
            sha256: caller.api.project.vault.fingerprint(&digest),
        })
    }

    /// [`Write::begin`], for what is done in the caller's one organization.
    pub async fn begin_in_organization(&self, caller: &Caller) -> ApiResult<(Origin, Writing)> {
        Ok((caller.origin().await?, self.begin(caller).await?))
    }

    /// Ends the handler with the first answer, if the request is a repeat.
    pub async fn begin(&self, caller: &Caller) -> ApiResult<Writing> {
        let (mut tx, vault) = (caller.pool().begin().await?, caller.api.project.vault.clone());
        let request = self.request(caller);
        if let Some(request) = &request
            && let Some(first) = idempotency::claim(&mut tx, &vault, &[(request, None)]).await?.remove(0)
        {
            return Err(ApiError::Early(Box::new(Answer::Replayed(first?).into_response())));
        }
        Ok(Writing { tx, vault, request })
    }
}

pub enum Answer {
    First(Reply),
    Replayed(Reply),
}

pub fn reply_of(status: StatusCode, body: impl Serialize) -> anyhow::Result<Reply> {
    Ok(Reply { status: status.as_u16(), body: serde_json::to_vec(&body)? })
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let mark = matches!(self, Self::Replayed(_)).then_some([("idempotent-replayed", "true")]);
        let (Self::First(Reply { status, body }) | Self::Replayed(Reply { status, body })) = self;
        (StatusCode::from_u16(status).unwrap_or_default(), [(CONTENT_TYPE, "application/json")], mark, body)
            .into_response()
    }
}

/// Dropped without a reply, it writes nothing and leaves its key free.
pub struct Writing {
    tx: Tx,
    vault: Vault,
    request: Option<IdempotentRequest>,
}

impl Writing {
    pub async fn reply(mut self, status: StatusCode, body: impl Serialize) -> ApiResult {
        let reply = reply_of(status, body)?;
        if let Some(request) = &self.request {
            request.record(&mut self.tx, &self.vault, &reply).await?;
        }
        self.tx.commit().await?;
        Ok(Answer::First(reply).into_response())
    }
}

impl Deref for Writing {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.tx
    }
}

impl DerefMut for Writing {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.tx
    }
}
