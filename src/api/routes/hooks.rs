use axum::{
    Extension,
    extract::{RawQuery, State},
    http::HeaderMap,
};
use chrono::Utc;

use super::prelude::*;
use crate::{
    api::{Api, body::Unauthenticated, error::ApiError, trace::TraceId},
    connectors::signature::Incoming,
    feeds::receiver::{self, Receipt, Unverified},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(receive_for_feed)).routes(routes!(receive_for_shared_key))
}

fn incoming<'a>(headers: &'a HeaderMap, query: &'a Option<String>, body: &'a [u8]) -> Incoming<'a> {
    Incoming { headers, query: query.as_deref().unwrap_or_default(), body, received_at: Utc::now().timestamp() }
}

fn answer(received: anyhow::Result<Receipt>) -> ApiResult<Json<Receipt>> {
    match received {
        Err(error) if error.is::<Unverified>() => {
            Err(ApiError::new(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", error.to_string()))
        }
        received => Ok(Json(received?)),
    }
}

/// A source's signed webhook for one feed, of up to 1 MiB
#[utoipa::path(
    post, path = "/api/v1/hooks/{organization}/{feed}", params(("organization" = String, Path), ("feed" = String, Path)),
    security(()), request_body = Object, responses((status = 200, body = Receipt))
)]
async fn receive_for_feed(
    State(api): State<Api>,
    Path((organization, feed)): Path<(String, String)>,
    Extension(TraceId(trace_id)): Extension<TraceId>,
    (headers, RawQuery(query)): (HeaderMap, RawQuery),
    Unauthenticated(body): Unauthenticated,
) -> ApiResult<Json<Receipt>> {
    let names = [organization, feed].map(|name| name.replace('\0', " "));
    let incoming = incoming(&headers, &query, &body);
    answer(receiver::for_feed(api.pool(), &api.project.gateway(), [&names[0], &names[1]], &incoming, trace_id).await)
}

/// Fintoc's signed webhook for every feed that uses a set of shared credentials
#[utoipa::path(
    post, path = "/api/v1/hooks/{credentials}", params(("credentials" = String, Path)),
    security(()), request_body = Object, responses((status = 200, body = Receipt))
)]
async fn receive_for_shared_key(
    State(api): State<Api>,
    Path(name): Path<String>,
    Extension(TraceId(trace_id)): Extension<TraceId>,
    headers: HeaderMap,
    Unauthenticated(body): Unauthenticated,
) -> ApiResult<Json<Receipt>> {
    answer(
        receiver::for_shared_key(
            api.pool(),
            &api.project.gateway(),
            &name,
            &incoming(&headers, &None, &body),
            trace_id,
        )
        .await,
    )
}
