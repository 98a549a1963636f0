use axum::{
    Extension,
    extract::{RawQuery, State},
    http::HeaderMap,
};
use chrono::Utc;

use super::{prelude::*, replies::created_or_repeated};
use crate::{
    api::{Api, body::Unauthenticated, trace::Trace},
    connectors::signature::Incoming,
    feeds::receiver::Receipt,
    operations::hooks,
    processes::start::Started,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(receive_for_feed))
        .routes(routes!(receive_for_shared_key))
        .routes(routes!(receive_for_process))
}

fn incoming<'a>(headers: &'a HeaderMap, query: &'a Option<String>, body: &'a [u8]) -> Incoming<'a> {
    Incoming { headers, query: query.as_deref().unwrap_or_default(), body, received_at: Utc::now().timestamp() }
}

/// A source's signed webhook for one feed, of up to 1 MiB
#[utoipa::path(
    post, path = "/api/v1/hooks/{organization}/{feed}", params(("organization" = String, Path), ("feed" = String, Path)),
    security(()), request_body = Object, responses((status = 200, body = Receipt))
)]
async fn receive_for_feed(
    State(api): State<Api>,
    Path((organization, feed)): Path<(String, String)>,
    Extension(trace): Extension<Trace>,
    (headers, RawQuery(query)): (HeaderMap, RawQuery),
    Unauthenticated(body): Unauthenticated,
) -> ApiResult<Json<Receipt>> {
    let names = [organization, feed].map(|name| name.replace('\0', " "));
    let incoming = incoming(&headers, &query, &body);
    Ok(Json(hooks::for_feed(&api.operations, [&names[0], &names[1]], &incoming, trace.id).await?))
}

/// Fintoc's signed webhook for every feed that uses a set of shared credentials
#[utoipa::path(
    post, path = "/api/v1/hooks/{credentials}", params(("credentials" = String, Path)),
    security(()), request_body = Object, responses((status = 200, body = Receipt))
)]
async fn receive_for_shared_key(
    State(api): State<Api>,
    Path(name): Path<String>,
    Extension(trace): Extension<Trace>,
    headers: HeaderMap,
    Unauthenticated(body): Unauthenticated,
) -> ApiResult<Json<Receipt>> {
    let incoming = incoming(&headers, &None, &body);
    Ok(Json(hooks::for_shared_key(&api.operations, &name, &incoming, trace.id).await?))
}

/// A declared source's signed event, of up to 1 MiB, which starts the process that has this message
#[utoipa::path(
    post, path = "/api/v1/webhooks/{source}/{message}", security(()), request_body = Object,
    params(
        ("source" = String, Path), ("message" = String, Path),
        ("X-Finora-Signature" = String, Header, description = "`t=SECONDS,v1=HEX`: the HMAC-SHA256 of the seconds, a dot and the body"),
        ("X-Finora-Webhook-Id" = String, Header, description = "The same in every retry"),
        ("X-Finora-Event-Type" = Option<String>, Header),
    ),
    responses((status = 201, body = Started), (status = 200, body = Started))
)]
async fn receive_for_process(
    State(api): State<Api>,
    Path((source, message)): Path<(String, String)>,
    Extension(trace): Extension<Trace>,
    headers: HeaderMap,
    Unauthenticated(body): Unauthenticated,
) -> ApiResult {
    let [source, message] = [source, message].map(|name| name.replace('\0', " "));
    let incoming = incoming(&headers, &None, &body);
    created_or_repeated(hooks::for_process(&api.operations, [&source, &message], &incoming, trace.id).await?)
}
