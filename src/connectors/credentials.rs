//! What a feed needs to reach its source: credentials, its own or shared, and where they may be sent.

use std::{collections::BTreeMap, num::NonZeroU32};

use serde::Deserialize;

use super::{
    Connector, Registry,
    manifest::{AuthType, Transport},
    signature::SECRET_FIELD,
};
use crate::{declarations::Fault, outbound::parse_url, secrets::Secret};

pub type Credentials = BTreeMap<String, Secret>;

#[derive(Clone, Default, PartialEq, Deserialize)]
pub struct Endpoint {
    pub base_url: Option<String>,
    pub requests_per_second: Option<NonZeroU32>,
}

/// A named set in `pipelines.yaml`, for feeds of any organization.
#[derive(Clone, Deserialize)]
pub struct SharedCredentials {
    pub connector: String,
    #[serde(flatten)]
    pub endpoint: Endpoint,
    #[serde(flatten)]
    pub values: Credentials,
}

impl Endpoint {
    pub fn check(&self) -> Result<(), Fault> {
        self.base_url.as_deref().map(parse_url).transpose().map(drop).map_err(|message| Fault::at("base_url", message))
    }
}

impl SharedCredentials {
    pub fn check(&self, connectors: &Registry) -> Result<(), Fault> {
        connectors.get(&self.connector).map_err(|message| Fault::at("connector", message))?;
        self.endpoint.check()
    }
}

/// The credential that an `api_key` or `link_token` connector sends: the first that its manifest requires.
pub fn main_field(connector: &dyn Connector) -> &str {
    let auth = &connector.manifest().auth;
    let usual = if auth.r#type == AuthType::LinkToken { "linkToken" } else { "apiKey" };
    auth.required_fields.first().map_or(usual, String::as_str)
}

pub fn required_fields(connector: &dyn Connector) -> Vec<&str> {
    let manifest = connector.manifest();
    let mut fields: Vec<&str> = manifest.auth.required_fields.iter().map(String::as_str).collect();
    match (manifest.inbound.transport, manifest.auth.r#type) {
        (Transport::Webhook, _) if connector.transport().is_some() => fields.push(SECRET_FIELD),
        (Transport::ApiPoll, AuthType::Oauth2) => fields.extend(["clientId", "clientSecret"]),
        (Transport::ApiPoll, AuthType::ApiKey | AuthType::LinkToken) => fields.push(main_field(connector)),
        _ => {}
    }
    fields
}
