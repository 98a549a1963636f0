//! `transport.yaml`: how a script connector's records arrive.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Manifest,
    manifest::{AuthType, Transport},
    paging::Paging,
    signature::Verification,
};
use crate::{declarations::Fault, outbound::parse_url};

pub const FILE_NAME: &str = "transport.yaml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Declaration {
    pub format: Format,
    /// Where a JSON object holds its records, such as `data.items`.
    pub records: Option<String>,
    pub base_url: Option<String>,
    pub request: Option<Request>,
    pub auth: Placement,
    pub oauth2: Option<Oauth2>,
    pub paging: Option<Paging>,
    pub incremental: Option<Incremental>,
    pub verify: Option<Verification>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    Csv,
    Lines,
}

/// Its texts may hold `{config.KEY}` and `{credentials.KEY}`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub path: String,
    #[serde(default)]
    pub query: IndexMap<String, Value>,
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// Makes it a POST, with the paging and incremental parameters in this object.
    pub body: Option<IndexMap<String, Value>>,
}

/// Where the key or token goes, if not in its usual place.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Placement {
    pub header: Option<String>,
    pub prefix: String,
    pub query: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oauth2 {
    /// A whole URL, or a path below the base URL.
    pub token_url: String,
    pub scope: Option<String>,
    /// Send the client's id and secret in the form, instead of by HTTP Basic.
    #[serde(default)]
    pub credentials_in_body: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Incremental {
    pub parameter: String,
    /// The next sync sends the greatest value that any record had here.
    pub field: Option<String>,
    /// Or what the last reply had here.
    pub from: Option<String>,
    pub start: Option<Value>,
}

/// The value at a dotted path, unless it is null.
pub fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    follow(value, path).filter(|found| !found.is_null())
}

/// The value at a dotted path, or a null on the way there.
pub fn follow<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(value, |value, key| match value {
        Value::Array(items) => items.get(position(key, items.len())?),
        Value::Null => Some(value),
        _ => value.get(key),
    })
}

/// The place that a part of a path names in an array. A negative number counts from the end.
pub fn position(key: &str, length: usize) -> Option<usize> {
    let number: isize = key.parse().ok()?;
    usize::try_from(number).ok().or_else(|| length.checked_add_signed(number))
}

pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Fills in `{config.KEY}` and `{credentials.KEY}`. What is filled in is not looked at again.
pub fn fill(template: &str, mut value_of: impl FnMut(&str, &str) -> Result<String, String>) -> Result<String, String> {
    let mut parts = template.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let named = part.split_once('}').and_then(|(name, rest)| Some((name.split_once('.')?, rest)));
        match named {
            Some(((scope @ ("config" | "credentials"), key), rest)) => filled.extend([&value_of(scope, key)?, rest]),
            _ => filled.extend(["{", part]),
        }
    }
    Ok(filled)
}

impl Declaration {
    pub(super) fn check(&self, manifest: &Manifest) -> Result<(), Fault> {
        let (is_polled, is_hook) =
            (manifest.inbound.transport == Transport::ApiPoll, manifest.inbound.transport == Transport::Webhook);
        let uses_oauth = is_polled && manifest.auth.r#type == AuthType::Oauth2;
        let keys = [
            ("base_url", self.base_url.is_some(), is_polled, "an api_poll connector"),
            ("request", self.request.is_some(), is_polled, "an api_poll connector"),
            ("verify", self.verify.is_some(), is_hook, "a webhook connector"),
            ("oauth2", self.oauth2.is_some(), uses_oauth, "an api_poll connector with oauth2"),
        ];
        if let Some((key, is_given, _, whose)) =
            keys.into_iter().find(|(_, is_given, is_needed, _)| is_given != is_needed)
        {
            return Err(Fault::at(
                key,
                if is_given { format!("is only for {whose}") } else { format!("{whose} needs it") },
            ));
        }
        self.base_url.as_deref().map(parse_url).transpose().map_err(|message| Fault::at("base_url", message))?;
        if is_polled && self.format != Format::Json {
            return Err(Fault::at("format", "an api_poll connector reads JSON"));
        }
        self.paging.as_ref().map(Paging::check).transpose().map_err(|fault| fault.within(&["paging"]))?;
        match &self.incremental {
            Some(Incremental { field, from, .. }) if field.is_some() == from.is_some() => {
                Err(Fault::at("incremental", "give either `field` or `from`"))
            }
            _ => Ok(()),
        }
    }

    /// The keys that the request reads from a feed's `config`.
    pub(super) fn config_keys(&self) -> Vec<String> {
        let mut keys = Vec::new();
        if let Some(request) = &self.request {
            let values = request.query.values().chain(request.body.iter().flat_map(IndexMap::values));
            for template in values.map(as_text).chain(request.headers.values().cloned()).chain([request.path.clone()]) {
                let _ = fill(&template, |scope, key| {
                    keys.extend((scope == "config").then(|| key.to_owned()));
                    Ok(String::new())
                });
            }
        }
        keys
    }
}
