//! Request bodies, bounded in size, in time, and in how much of them the server holds at once.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
    http::StatusCode,
};
use futures_util::StreamExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    Api,
    error::{ApiError, ApiResult},
};
use crate::{
    declarations::check_nesting,
    feeds::Source,
    operations::Actor,
    shares::{Share, Shares, Tenant},
};

const JSON: Bound = Bound { max_bytes: 16 << 20, growth: 16 };
const MULTIPART_OVERHEAD_BYTES: usize = 64 << 10;
/// Smaller bodies are not counted, so that they never wait behind uploads.
const UNCOUNTED_BYTES: usize = 1 << 20;
/// A body has this long, and more for what has arrived. It may never pause for longer.
const GRACE: Duration = Duration::from_secs(30);
const MIN_BYTES_PER_SECOND: usize = 128 << 10;
const MAX_DISCARDING: Duration = Duration::from_secs(5);

/// A body's share of the server's memory, if it is large enough to count.
pub type Memory = Option<Share>;

/// In KiB. One organization has room for two of the largest files, and some more.
pub(super) fn shares() -> Shares {
    Shares::new(1 << 20, 640 << 10)
}

/// How large a body may be.
#[derive(Clone, Copy)]
pub struct Bound {
    pub max_bytes: usize,
    /// How many bytes of memory each of its bytes may come to, once parsed.
    pub growth: usize,
}

impl Bound {
    /// Of a multipart form with one file, which is copied out of it.
    pub fn of_form(max_file_bytes: usize) -> Self {
        Self { max_bytes: max_file_bytes + MULTIPART_OVERHEAD_BYTES, growth: 2 }
    }
}

fn too_large(max_bytes: usize) -> ApiError {
    ApiError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "TOO_LARGE",
        format!("the body is larger than {} MiB", max_bytes >> 20),
    )
}

pub async fn read(
    api: &Api,
    tenant: Tenant,
    body: Body,
    Bound { max_bytes, growth }: Bound,
) -> ApiResult<(Vec<u8>, Memory)> {
    let stated = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
    let mut chunks = body.into_data_stream();
    let (mut bytes, mut share) = (Vec::new(), None);
    let mut started = Instant::now();
    while stated.unwrap_or(0).max(bytes.len()) <= max_bytes {
        if share.is_none() && stated.unwrap_or(bytes.len()) > UNCOUNTED_BYTES {
            share = Some(api.body_memory.take(tenant, (stated.unwrap_or(max_bytes) * growth) >> 10).await?);
            bytes.reserve_exact(stated.unwrap_or(0));
            // The wait was ours.
            started = Instant::now();
        }
        let deadline = started + GRACE + Duration::from_secs((bytes.len() / MIN_BYTES_PER_SECOND) as u64);
        match timeout_at(deadline.min(Instant::now() + GRACE), chunks.next()).await {
            Ok(None) => return Ok((bytes, share)),
            Ok(Some(Ok(chunk))) => bytes.extend_from_slice(&chunk),
            Ok(Some(Err(_))) => {
                return Err(ApiError::malformed("INCOMPLETE_BODY", "the body ended before it was complete"));
            }
            Err(_) => {
                return Err(ApiError::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "INCOMPLETE_BODY",
                    "the body stopped arriving, or came too slowly",
                ));
            }
        }
    }
    // Many clients read no answer until they have sent everything.
    tokio::spawn(timeout(MAX_DISCARDING, async move { while let Some(Ok(_)) = chunks.next().await {} }));
    Err(too_large(max_bytes))
}

/// Not yet parsed. An empty one is `{}`.
pub async fn json(api: &Api, actor: &Actor, body: Body) -> ApiResult<(Vec<u8>, Memory)> {
    let (bytes, memory) = read(api, actor.tenant(), body, JSON).await?;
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
        Ok(Self(
            read(api, Tenant::default(), request.into_body(), Bound { max_bytes: UNCOUNTED_BYTES, growth: 1 }).await?.0,
        ))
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
    let (bytes, memory) = read(
        api,
        actor.tenant(),
        body,
        if is_form { Bound::of_form(max_bytes) } else { Bound { max_bytes, growth: 1 } },
    )
    .await?;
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
