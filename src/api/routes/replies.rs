//! The replies that routes of several subjects give.

use axum::{body::Body, http::header::CONTENT_TYPE, response::IntoResponse};

use super::prelude::*;
use crate::{
    api::write::{Answer, Writing, reply_of},
    db::Download,
    pipelines::{Pipeline, runs},
    processes::start::Started,
    queue::Origin,
};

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

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStarted {
    run_id: Uuid,
}

pub async fn start_run(mut tx: Writing, pipeline: &Pipeline, origin: &Origin) -> ApiResult {
    let run_id = runs::start(&mut tx, pipeline, origin).await?;
    tx.reply(StatusCode::ACCEPTED, RunStarted { run_id }).await
}

pub fn created_or_repeated(started: Started) -> ApiResult {
    let answer = match started.repeats_same {
        None => Answer::First(reply_of(StatusCode::CREATED, started)?),
        Some(_) => Answer::Replayed(reply_of(StatusCode::OK, started)?),
    };
    Ok(answer.into_response())
}
