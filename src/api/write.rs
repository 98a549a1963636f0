//! A request with a body, and the headers that qualify the change that it asks for.

use std::ops::Deref;

use axum::{
    body::Body,
    extract::{FromRequest, FromRequestParts, Request},
    http::{header::CONTENT_TYPE, request::Parts},
};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::{
    Api,
    body::{self, Memory},
    caller::header,
    error::{ApiError, ApiResult},
    params::NoFilter,
};
use crate::{
    declarations::decode,
    feeds::Source,
    operations::{Action, Actor},
};

pub const IDEMPOTENCY_HEADER: &str = "Idempotency-Key";
pub const STATE_HEADER: &str = "Habilitalo-If-State";
const MAX_KEY_BYTES: usize = 255;

/// Its caller is known, and its body is still to come. Each way to read it takes the action that it is for, so that
/// nothing is read from a caller whom the operation would refuse.
pub struct Unread {
    api: Api,
    actor: Actor,
    parts: Parts,
    body: Body,
}

/// The actor of a request whose body has been read, with the memory that the body takes.
pub struct Sender {
    actor: Actor,
    _memory: Memory,
}

impl Deref for Sender {
    type Target = Actor;

    fn deref(&self) -> &Actor {
        &self.actor
    }
}

impl FromRequest<Api> for Unread {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> ApiResult<Self> {
        let (mut parts, body) = request.into_parts();
        let actor = Actor::from_request_parts(&mut parts, api).await?;
        Ok(Self { api: api.clone(), actor, parts, body })
    }
}

impl Sender {
    /// `content` tells this request from another with the same key.
    fn new(actor: Actor, parts: &Parts, content: &[u8], memory: Memory) -> ApiResult<Self> {
        let mut actor = match header(parts, STATE_HEADER) {
            Some(state) => actor.having_seen(Some(&state)),
            None => actor,
        };
        if let Some(key) = parts.headers.get(IDEMPOTENCY_HEADER) {
            let key = key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len())).ok_or_else(|| {
                let rule = format!("an {IDEMPOTENCY_HEADER} has from 1 to {MAX_KEY_BYTES} ASCII characters");
                ApiError::malformed("INVALID_IDEMPOTENCY_KEY", rule)
            })?;
            let asked = Sha256::new().chain_update(format!("{} {}\n", parts.method, parts.uri)).chain_update(content);
            actor = actor.once(key.to_owned(), &asked.finalize());
        }
        Ok(Self { actor, _memory: memory })
    }
}

impl Unread {
    pub async fn json<T: DeserializeOwned>(self, action: Action) -> ApiResult<(Sender, T)> {
        self.actor.authorize(action)?;
        self.json_of_any_role().await
    }

    /// For an operation that judges the person before their role.
    pub async fn json_of_any_role<T: DeserializeOwned>(self) -> ApiResult<(Sender, T)> {
        let (bytes, memory) = body::json(&self.api, &self.actor, self.body).await?;
        let sender = Sender::new(self.actor, &self.parts, &bytes, memory)?;
        Ok((sender, decode(&mut serde_json::Deserializer::from_slice(&bytes))?))
    }

    pub async fn raw_json(self, action: Action) -> ApiResult<(Sender, Vec<u8>)> {
        self.actor.authorize(action)?;
        let (bytes, memory) = body::json(&self.api, &self.actor, self.body).await?;
        Ok((Sender::new(self.actor, &self.parts, &bytes, memory)?, bytes))
    }

    /// As the body, or as the one file of a multipart form.
    pub async fn file(self, action: Action, max_bytes: usize) -> ApiResult<(Sender, Source)> {
        self.actor.authorize(action)?;
        let content_type = header(&self.parts, CONTENT_TYPE.as_str()).unwrap_or_default();
        let (source, memory) = body::file(&self.api, &self.actor, self.body, &content_type, max_bytes).await?;
        // By the file alone, since a client that tries again picks another boundary.
        Ok((Sender::new(self.actor, &self.parts, &source.sha256, memory)?, source))
    }
}

/// For a POST that takes nothing.
pub struct Bodiless(pub Sender);

impl FromRequest<Api> for Bodiless {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> ApiResult<Self> {
        let (sender, NoFilter {}) = Unread::from_request(request, api).await?.json_of_any_role().await?;
        Ok(Self(sender))
    }
}
