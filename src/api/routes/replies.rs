//! The replies that routes of several subjects give.

use anyhow::Result;
use axum::{
    body::{Body, Bytes},
    http::header::CONTENT_TYPE,
    response::IntoResponse,
};

use super::prelude::*;
use crate::{access::idempotency::Repeated, db::Download, processes::start::Started};

#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes a body")]
pub struct File(Vec<u8>);

/// An error before the first chunk is a problem document. A later one breaks the connection, so no part passes for the whole.
pub async fn downloaded(mut download: Download, content_type: &'static str) -> ApiResult {
    let first = download.next().await?;
    let chunks = futures_util::stream::try_unfold((first, download), async |(chunk, mut download)| match chunk {
        Some(chunk) => download.next().await.map(|next| Some((chunk, (next, download)))),
        None => Ok(None),
    });
    Ok(([(CONTENT_TYPE, content_type)], Body::from_stream(chunks)).into_response())
}

/// A large JSON answer, whose share of the memory is `kept` until the caller has read it.
pub async fn keeping(kept: impl Send + 'static, answer: impl Serialize + Send + 'static) -> ApiResult {
    struct Kept<T>(Vec<u8>, T);

    impl<T> AsRef<[u8]> for Kept<T> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    // Writing it takes long enough to hold up other requests.
    let written = tokio::task::spawn_blocking(move || serde_json::to_vec(&answer)).await;
    let json = written.map_err(anyhow::Error::from)?.map_err(anyhow::Error::from)?;
    Ok(([(CONTENT_TYPE, "application/json")], Bytes::from_owner(Kept(json, kept))).into_response())
}

const REPLAYED: [(&str, &str); 1] = [("idempotent-replayed", "true")];

/// The answer to a change. A request that is repeated gets the first one's.
fn changed(status: StatusCode, outcome: Result<impl Serialize>) -> ApiResult {
    match outcome.map_err(anyhow::Error::downcast) {
        Ok(answer) => Ok((status, Json(answer)).into_response()),
        Err(Ok(Repeated(first))) => Ok((status, [(CONTENT_TYPE, "application/json")], REPLAYED, first).into_response()),
        Err(Err(error)) => Err(error.into()),
    }
}

pub fn ok(outcome: Result<impl Serialize>) -> ApiResult {
    changed(StatusCode::OK, outcome)
}

pub fn created(outcome: Result<impl Serialize>) -> ApiResult {
    changed(StatusCode::CREATED, outcome)
}

pub fn accepted(outcome: Result<impl Serialize>) -> ApiResult {
    changed(StatusCode::ACCEPTED, outcome)
}

pub fn created_or_repeated(started: Started) -> ApiResult {
    Ok(match started.repeats_same {
        None => (StatusCode::CREATED, Json(started)).into_response(),
        Some(_) => (REPLAYED, Json(started)).into_response(),
    })
}
