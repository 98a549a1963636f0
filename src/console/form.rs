//! Queries and posted forms. Reading a form proves that it came from one of our pages.

use axum::{
    extract::{FromRequest, Request},
    http::{Uri, header::CONTENT_TYPE},
};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::form_urlencoded;

use super::visit::Visit;
use crate::{
    api::{
        Api,
        body::{self, Bound, Memory, Unauthenticated},
        error::{ApiError, ApiResult},
    },
    declarations::{Fault, decode},
    feeds::Source,
    problem::{forbidden, invalid},
};

pub const CSRF_FIELD: &str = "csrf";
pub const SEEN_FIELD: &str = "seen";

#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn of_query(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default().as_bytes())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(found, _)| found == name).map(|(_, value)| value.trim())
    }

    /// An empty one counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn owned(&self, name: &str) -> Option<String> {
        self.get(name).map(str::to_owned)
    }

    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Fault> {
        self.get(name)
            .map(|value| decode(serde_json::Value::from(value)).map_err(|fault| fault.within(&[name])))
            .transpose()
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, Fault> {
        self.optional(name)?.ok_or_else(|| Fault::at(name, "is missing"))
    }

    pub fn with(mut self, name: &str, value: Option<&str>) -> Self {
        self.0.retain(|(found, value)| found != name && !value.is_empty());
        self.0.extend(value.map(|value| (name.to_owned(), value.to_owned())));
        self
    }

    /// Those that are wanted and not empty, always in one order.
    pub fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let mut kept: Vec<_> =
            self.0.iter().filter(|(name, value)| is_wanted(name) && !value.is_empty()).cloned().collect();
        kept.sort();
        Self(kept)
    }

    /// The same for the same form sent again.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(self.to_string()))
    }

    pub fn pairs(&self) -> &[(String, String)] {
        &self.0
    }
}

/// As a URL's query, with its `?`.
impl std::fmt::Display for Fields {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0.is_empty() {
            true => Ok(()),
            false => write!(f, "?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()),
        }
    }
}

fn check_token(visit: Option<Visit>, given: &[u8]) -> ApiResult<()> {
    match visit.is_some_and(|visit| visit.csrf_token.as_bytes().ct_eq(given).into()) {
        true => Ok(()),
        false => Err(forbidden("CSRF", "the form is not from this session; load its page again").into()),
    }
}

pub struct Form(pub Fields);

impl FromRequest<Api> for Form {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> ApiResult<Self> {
        let visit = request.extensions().get().cloned();
        let fields = Fields::parse(&Unauthenticated::from_request(request, api).await?.0);
        check_token(visit, fields.text(CSRF_FIELD).as_bytes()).map(|()| Self(fields))
    }
}

/// A form with one file.
pub struct FileForm<const MAX_BYTES: usize> {
    pub file: Source,
    _memory: Memory,
}

impl<const MAX_BYTES: usize> FromRequest<Api> for FileForm<MAX_BYTES> {
    type Rejection = ApiError;

    async fn from_request(request: Request, api: &Api) -> ApiResult<Self> {
        let (parts, stream) = request.into_parts();
        let content_type = parts.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let visit: Option<Visit> = parts.extensions.get().cloned();
        let tenant = visit.as_ref().map(|visit| visit.actor.tenant()).unwrap_or_default();
        let (bytes, memory) = body::read(api, tenant, stream, Bound::of_form(MAX_BYTES)).await?;
        let mut found = body::form_parts(content_type, bytes).await.unwrap_or_default();
        let token = found.iter().find(|part| part.field == CSRF_FIELD);
        check_token(visit, token.map_or(&[], |part| &part.bytes))?;
        let part = found.extract_if(.., |part| part.file_name.is_some() && !part.bytes.is_empty()).next();
        let part = part.ok_or_else(|| invalid("EMPTY_FILE", "choose a file that is not empty"))?;
        Ok(Self { file: body::source(part.file_name, part.bytes, MAX_BYTES).await?, _memory: memory })
    }
}
