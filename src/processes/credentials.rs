//! How a call proves itself to its destination.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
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
            ("token", "authorization", self.token.as_ref().map(|token| format!("Bearer {}", token.0))),
            ("username", "authorization", basic.map(|pair| format!("Basic {pair}"))),
            ("apiKey", "x-api-key", self.api_key.as_ref().map(|key| key.0.clone())),
        ];
        let (mut headers, mut bytes) = (HeaderMap::new(), 0);
        let named = named.into_iter().filter_map(|(field, name, value)| Some((field.to_owned(), name, value?)));
        let others =
            self.headers.iter().map(|(name, value)| (format!("headers.{name}"), name.as_str(), value.0.clone()));
        for (field, name, value) in named.chain(others) {
            let value = HeaderValue::try_from(value)
                .map_err(|_| Fault::at(&field, "holds a line break or another control character"))?;
            bytes += name.len() + value.len();
            let is_free = |name: &HeaderName| !OUR_HEADERS.contains(&name.as_str()) && !headers.contains_key(name);
            let name = HeaderName::try_from(name).ok().filter(|name| is_free(name) && bytes <= MAX_HEADERS_BYTES);
            let name =
                name.ok_or_else(|| Fault::at(&field, "is given twice, is too long, or is no header that can be set"))?;
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// What must not be stored if the destination echoes it.
    pub(super) fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::from_iter(self.password.as_ref().map(|password| password.0.clone()));
        for (name, value) in &self.headers().unwrap_or_default() {
            let whole = String::from_utf8_lossy(value.as_bytes());
            // A scheme's name, like a cookie's, is an ordinary word, and blotting it would spoil replies.
            let proof = whole.split_once(' ').filter(|_| name == AUTHORIZATION).map_or(&*whole, |(_, proof)| proof);
            let words = proof.split([' ', '\t', ';', ',', '&', ':']);
            let values = words.clone().filter_map(|word| Some(word.split_once('=')?.1));
            for part in words.chain(values).map(|part| part.trim_matches('"')).chain([proof.trim(), whole.trim()]) {
                let decoded = percent_decode_str(part).decode_utf8_lossy();
                secrets.extend([part, part.trim_end_matches('='), &decoded].map(str::to_owned));
            }
        }
        secrets.retain(|secret| secret.len() >= MIN_BLOTTED_CHARS);
        secrets.sort();
        secrets.dedup();
        secrets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn credentials(json: &str) -> Credentials {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn a_header_is_secret_whole_and_in_its_parts() {
        let headers =
            r#"{"headers": {"Cookie": "sessionid=first-part; b=\"second%2Fpart\"", "X-Key": "leading-word x"}}"#;
        let secrets = credentials(headers).secrets();
        for secret in ["first-part", "second%2Fpart", "second/part", "leading-word", "leading-word x"] {
            assert!(secrets.contains(&secret.to_owned()), "{secret}");
        }
        assert!(!secrets.contains(&"sessionid".to_owned()));
    }

    #[test]
    fn a_fault_names_the_field_that_was_given() {
        let fault = format!("{:?}", credentials(r#"{"token": "a\nb"}"#).headers().unwrap_err());
        assert!(fault.contains("token") && fault.contains("line break"), "{fault}");
    }
}
