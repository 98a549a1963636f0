//! How a call proves itself to its destination.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{declarations::Fault, secrets::Secret};

const MAX_HEADERS_BYTES: usize = 16 << 10;
/// A shorter one could not be told from ordinary text in a reply.
const MIN_BLOTTED_CHARS: usize = 8;
/// These say where a request goes, where it ends, and which write it is.
const OUR_HEADERS: [&str; 5] = ["host", "content-length", "transfer-encoding", "connection", "idempotency-key"];

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
#[schema(as = DestinationCredentials)]
pub struct Credentials {
    /// Sent as `Authorization: Bearer`.
    #[schema(value_type = Option<String>)]
    token: Option<Secret>,
    /// Sent as `X-API-Key`.
    #[schema(value_type = Option<String>)]
    api_key: Option<Secret>,
    /// With `password`, sent as `Authorization: Basic`.
    username: Option<String>,
    #[schema(value_type = Option<String>)]
    password: Option<Secret>,
    /// Sent as they are.
    #[schema(value_type = BTreeMap<String, String>)]
    headers: BTreeMap<String, Secret>,
}

impl Credentials {
    pub(super) fn headers(&self) -> Result<HeaderMap, Fault> {
        let basic = match (&self.username, &self.password) {
            (Some(user), Some(Secret(password))) => Some(BASE64_STANDARD.encode(format!("{user}:{password}"))),
            (None, None) => None,
            _ => return Err(Fault::at("password", "give it together with `username`")),
        };
        let named = [
            ("authorization", self.token.as_ref().map(|token| format!("Bearer {}", token.0))),
            ("authorization", basic.map(|pair| format!("Basic {pair}"))),
            ("x-api-key", self.api_key.as_ref().map(|key| key.0.clone())),
        ];
        let (mut headers, mut bytes) = (HeaderMap::new(), 0);
        let named = named.into_iter().filter_map(|(name, value)| Some((name, value?)));
        for (name, value) in named.chain(self.headers.iter().map(|(name, value)| (name.as_str(), value.0.clone()))) {
            bytes += name.len() + value.len();
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let is_free = |name: &HeaderName| !OUR_HEADERS.contains(&name.as_str()) && !headers.contains_key(name);
            let header = header.filter(|(name, _)| is_free(name) && bytes <= MAX_HEADERS_BYTES);
            let (name, value) = header
                .ok_or_else(|| Fault::at(name, "is given twice, is too long, or is no header that can be set"))?;
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// What must not be stored if the destination echoes it.
    pub(super) fn secrets(&self) -> Vec<String> {
        let headers = self.headers().unwrap_or_default();
        let sent = headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let all = sent.chain(self.password.as_ref().map(|password| &*password.0));
        all.filter(|secret| secret.len() >= MIN_BLOTTED_CHARS).map(str::to_owned).collect()
    }
}
