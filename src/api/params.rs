//! Path and query parameters, whose mistakes are problem documents like any other.

use axum::{extract::FromRequestParts, http::request::Parts};
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::error::{ApiError, ApiResult};
use crate::{declarations::decode, page::PageRequest, problem::not_found};

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(axum::extract::Path(value)) => Ok(Self(value)),
            Err(_) => Err(not_found("the path holds an id or a name that nothing can have").into()),
        }
    }
}

pub struct Query<T>(pub T);

/// A list's filter, and which page of it.
pub struct Listing<F = NoFilter>(pub F, pub PageRequest);

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFilter {}

/// Decodes the parameters that `wanted` picks. One with an empty value counts as absent.
fn parameters<T: DeserializeOwned>(parts: &Parts, wanted: impl Fn(&str) -> bool) -> ApiResult<T> {
    let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    let kept = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs.filter(|(name, value)| wanted(name) && !value.is_empty()))
        .finish();
    decode(serde_urlencoded::Deserializer::new(form_urlencoded::parse(kept.as_bytes())))
        .map_err(|fault| ApiError::malformed("INVALID_QUERY", fault.to_string()))
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        parameters(parts, |_| true).map(Self)
    }
}

impl<F: DeserializeOwned, S: Sync> FromRequestParts<S> for Listing<F> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let is_paging = |name: &str| matches!(name, "limit" | "cursor");
        Ok(Self(parameters(parts, |name| !is_paging(name))?, parameters(parts, is_paging)?))
    }
}
