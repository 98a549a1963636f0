//! Request bodies, bounded in size, in time, and in how much of them the server holds at once.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
    http::StatusCode,
};
use futures_util::StreamExt;
use tokio::{sync::OwnedSemaphorePermit, time::timeout};

use super::{
    Api,
    error::{ApiError, ApiResult},
};
use crate::{declarations::check_nesting, feeds::Source, operations::Actor};

pub const MAX_KIB_IN_MEMORY: usize = 1 << 20;
const MAX_JSON_BYTES: usize = 16 << 20;
pub const MULTIPART_OVERHEAD_BYTES: usize = 64 << 10;
/// Smaller bodies are not counted, so that they never wait behind uploads.
const UNCOUNTED_BYTES: usize = 1 << 20;
const MAX_SILENCE: Duration = Duration::from_secs(30);
const MAX_DISCARDING: Duration = Duration::from_secs(5);

pub type Memory = Option<OwnedSemaphorePermit>;

fn too_large(max_bytes: usize) -> ApiError {
    ApiError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "TOO_LARGE",
        format!("the body is larger than {} MiB", max_bytes >> 20),
    )
}

pub async fn read(api: &Api, body: Body, max_bytes: usize) -> ApiResult<(Vec<u8>, Option<OwnedSemaphorePermit>)> {
    let stated = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
    let mut chunks = body.into_data_stream();
    let (mut bytes, mut share) = (Vec::new(), None);
    while stated.unwrap_or(0).max(bytes.len()) <= max_bytes {
        if share.is_none() && stated.unwrap_or(bytes.len()) > UNCOUNTED_BYTES {
            share = api.body_memory.clone().acquire_many_owned((stated.unwrap_or(max_bytes) >> 10) as u32).await.ok();
            bytes.reserve_exact(stated.unwrap_or(0));
        }
        match timeout(MAX_SILENCE, chunks.next()).await {
            Ok(None) => return Ok((bytes, share)),
            Ok(Some(Ok(chunk))) => bytes.extend_from_slice(&chunk),
            Ok(Some(Err(_))) => {
                return Err(ApiError::malformed("INCOMPLETE_BODY", "the body ended before it was complete"));
            }
            Err(_) => {
                return Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "INCOMPLETE_BODY", "the body stopped arriving"));
            }
        }
    }
    // Many clients read no answer until they have sent everything.
    tokio::spawn(timeout(MAX_DISCARDING, async move { while let Some(Ok(_)) = chunks.next().await {} }));
    Err(too_large(max_bytes))
}

/// Not yet parsed. An empty one is `{}`.
pub async fn json(api: &Api, actor: &Actor, body: Body) -> ApiResult<(Vec<u8>, Memory)> {
    let (bytes, memory) = read(api, body, MAX_JSON_BYTES).await?;
    let bytes = if bytes.trim_ascii().is_empty() { b"{}".into() } else { bytes };
    check_nesting(&bytes).map_err(|cause| ApiError::malformed("TOO_DEEP", format!("the body is refused: {cause}")))?;
    if let Err(error) = serde_json::from_slice::<&serde_json::value::RawValue>(&bytes) {
        return Err(ApiError::malformed("MALFORMED_JSON", format!("the body is not JSON: {error}")));
    }
    Ok((bytes, memory))
}

/// From someone who has yet to prove who they are, and so never large enough to take a share of the memory.
pub struct Unauthenticated(pub Vec<u8>);

impl FromRequest<Api> for Unauthenticated {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> ApiResult<Self> {
        Ok(Self(read(api, request.into_body(), UNCOUNTED_BYTES).await?.0))
    }
}

pub async fn file(
    api: &Api,
    actor: &Actor,
    body: Body,
    content_type: &str,
    max_bytes: usize,
) -> ApiResult<(Source, Memory)> {
    let is_form = content_type.to_ascii_lowercase().starts_with("multipart/form-data");
    let (bytes, memory) = read(api, body, max_bytes + if is_form { MULTIPART_OVERHEAD_BYTES } else { 0 }).await?;
    let (name, bytes) = if is_form { only_file(content_type, bytes).await? } else { (None, bytes) };
    Ok((source(name, bytes, max_bytes).await?, memory))
}

pub async fn source(name: Option<String>, bytes: Vec<u8>, max_bytes: usize) -> ApiResult<Source> {
    if bytes.is_empty() {
        return Err(ApiError::malformed("EMPTY_FILE", "the file is empty"));
    }
    if bytes.len() > max_bytes {
        return Err(too_large(max_bytes));
    }
    let source = tokio::task::spawn_blocking(move || Source::new(name.as_deref().unwrap_or("upload"), bytes));
    Ok(source.await.map_err(anyhow::Error::from)?)
}

pub struct FormPart {
    pub field: String,
    pub file_name: Option<String>,
    pub bytes: Vec<u8>,
}

/// The first few, which are more than any form of ours has.
pub async fn form_parts(content_type: &str, form: Vec<u8>) -> multer::Result<Vec<FormPart>> {
    const MAX_PARTS: usize = 4;
    let whole = futures_util::stream::once(async { Ok::<_, std::convert::Infallible>(form) });
    let (mut form, mut parts) = (multer::Multipart::new(whole, multer::parse_boundary(content_type)?), Vec::new());
    while parts.len() < MAX_PARTS
        && let Some(part) = form.next_field().await?
    {
        let (field, file_name) = (part.name().unwrap_or_default().to_owned(), part.file_name().map(str::to_owned));
        parts.push(FormPart { field, file_name, bytes: part.bytes().await?.into() });
    }
    Ok(parts)
}

async fn only_file(content_type: &str, form: Vec<u8>) -> ApiResult<(Option<String>, Vec<u8>)> {
    let parts = form_parts(content_type, form)
        .await
        .map_err(|error| ApiError::malformed("MALFORMED_FORM", error.to_string()))?;
    let advice = "the form must have exactly one part, the file; options go in the query";
    let [only]: [FormPart; 1] = parts.try_into().map_err(|_| ApiError::malformed("MALFORMED_FORM", advice))?;
    Ok((only.file_name, only.bytes))
}
