//! `habilitalo.connector.json`: appendix A of the protocol.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{MOVEMENT_TYPE, WITHDRAWAL_TYPE};
use crate::{db::text_enum, declarations::Fault, events::webhooks::KNOWN_TYPES};

pub const FILE_NAME: &str = "habilitalo.connector.json";
const PROTOCOL_VERSION: &str = "0.1";

text_enum!(Transport { Webhook = "webhook", File = "file", Manual = "manual", ApiPoll = "api_poll" });
text_enum!(AuthType { ApiKey = "api_key", Oauth2 = "oauth2", LinkToken = "link_token", None = "none" });
text_enum!(Category { Financial = "financial", Commerce = "commerce", Tax = "tax", Custom = "custom" });

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// By convention `{source}-v{major}`.
    pub id: String,
    pub name: String,
    /// Semver.
    pub version: String,
    pub category: Category,
    #[serde(default)]
    pub tags: Vec<String>,
    pub inbound: Inbound,
    pub outbound: Outbound,
    pub auth: Auth,
    /// The version of the protocol.
    pub habilitalo: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Inbound {
    pub transport: Transport,
    pub events: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Outbound {
    pub events: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Auth {
    pub r#type: AuthType,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required_fields: Vec<String>,
}

impl Manifest {
    pub(super) fn check(&self, folder: &str) -> Result<(), Fault> {
        if self.id != folder {
            return Err(Fault::at("id", format!("must be `{folder}`, the name of its folder")));
        }
        if let Err(error) = semver::Version::parse(&self.version) {
            return Err(Fault::at("version", format!("must be like 1.0.0: {error}")));
        }
        if self.habilitalo != PROTOCOL_VERSION {
            return Err(Fault::at("habilitalo", format!("this version speaks protocol \"{PROTOCOL_VERSION}\"")));
        }
        if self.outbound.events.is_empty() {
            return Err(Fault::at("outbound", "must list the events that the connector emits"));
        }
        self.outbound
            .events
            .iter()
            .try_for_each(|r#type| check_type(r#type))
            .map_err(|message| Fault::at("outbound", message))
    }
}

fn check_type(r#type: &str) -> Result<(), String> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if r#type.len() > 100 || !r#type.contains('.') || !r#type.split('.').all(is_word) {
        return Err(format!("write the event type `{type}` like commerce.order.shipped"));
    }
    match ![MOVEMENT_TYPE, WITHDRAWAL_TYPE].contains(&r#type) && KNOWN_TYPES.contains(&r#type) {
        true => Err(format!("only Habilitalo itself may emit `{type}`")),
        false => Ok(()),
    }
}
