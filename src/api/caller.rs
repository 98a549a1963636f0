//! Who is calling, and for which organization.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header::AUTHORIZATION, request::Parts},
};

use super::{
    Api,
    error::{ApiError, ApiResult},
    trace::Trace,
};
use crate::{
    access::{
        audit::Door,
        keys::{self, Presented},
    },
    operations::Actor,
};

pub const ORGANIZATION_HEADER: &str = "Habilitalo-Organization";

pub(super) fn header(parts: &Parts, name: &str) -> Option<String> {
    parts.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, key) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

impl FromRequestParts<Api> for Actor {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> ApiResult<Self> {
        let advice = "send a key, as `Authorization: Bearer KEY`";
        let key = bearer(parts).ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", advice))?;
        let presented = Presented { sha256: keys::digest(key), organization: header(parts, ORGANIZATION_HEADER) };
        let trace = Trace::of(parts);
        let actor = Actor::with_key(&api.operations, presented, Door::Api, trace.id).await?;
        trace.is_of(&actor);
        Ok(actor)
    }
}
