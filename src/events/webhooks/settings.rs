//! An endpoint's settings, from YAML or the API.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::{filter, signing::Signer};
use crate::{
    db::text_enum,
    declarations::{Fault, Span},
    outbound,
    queue::{Overrides, RetryOverrides},
    secrets::Secret,
};

const MAX_DESCRIPTION_CHARS: usize = 1000;
const DEFAULT_DISABLE_AFTER: Duration = Duration::from_secs(3 * 86_400);

text_enum!(
    #[derive(Default)]
    Format {
        /// The protocol's appendix B.
        #[default]
        Envelope = "envelope",
        /// The protocol's `CanonicalEvent`.
        Canonical = "canonical",
    }
);

/// An update changes only what it gives.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = WebhookSettings)]
pub struct Settings {
    /// Required for a new endpoint.
    pub url: Option<String>,
    /// Types such as `bank.movement.created`, or patterns such as `bank.*` and `*`. Required for a new endpoint.
    pub events: Option<Vec<String>>,
    /// Generated if a new endpoint has none.
    #[schema(value_type = Option<String>)]
    pub secret: Option<Secret>,
    pub description: Option<String>,
    pub format: Option<Format>,
    /// Any of `attempts`, `first`, `factor` and `max`, in place of those of `webhook.deliver`.
    #[schema(value_type = Option<Object>)]
    pub retry: Option<RetryOverrides>,
    /// How long it may do nothing but fail. `3d` by default.
    #[serde(rename = "disableAfter", alias = "disable_after")]
    #[schema(value_type = Option<String>)]
    pub disable_after: Option<Span>,
}

impl Settings {
    /// Answers the URL, if one is given.
    pub fn check(&self) -> Result<Option<Url>, Fault> {
        self.events.as_deref().map(filter::check).transpose().map_err(|message| Fault::at("events", message))?;
        self.secret.clone().map(Signer::new).transpose().map_err(|message| Fault::at("secret", message))?;
        Overrides { retry: self.retry, ..Overrides::default() }.check()?;
        if self.description.as_ref().is_some_and(|text| text.chars().count() > MAX_DESCRIPTION_CHARS) {
            return Err(Fault::at("description", format!("has up to {MAX_DESCRIPTION_CHARS} characters")));
        }
        self.url.as_deref().map(outbound::parse_url).transpose().map_err(|message| Fault::at("url", message))
    }

    /// For a new endpoint. One in YAML needs its secret too, since it has no reply to show a generated one in.
    pub fn check_complete(&self, needs_secret: bool) -> Result<Option<Url>, Fault> {
        let keys = [
            ("url", self.url.is_none()),
            ("events", self.events.is_none()),
            ("secret", needs_secret && self.secret.is_none()),
        ];
        match keys.iter().find(|(_, is_missing)| *is_missing) {
            Some((key, _)) => Err(Fault { path: Vec::new(), message: format!("missing key `{key}`") }),
            None => self.check(),
        }
    }

    pub(super) fn disable_after_or_default(&self) -> Duration {
        self.disable_after.map_or(DEFAULT_DISABLE_AFTER, |span| span.0)
    }
}
