//! An organization with everything declared inside it, from YAML or the API.

use std::collections::HashMap;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::{
    access::{
        Organization,
        organizations::{self, Timezone},
    },
    connectors::Registry,
    declarations::{Fault, Name},
    feeds::{self, Authority, FeedDeclaration},
    secrets::Vault,
};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct OrganizationDeclaration {
    /// An IANA name.
    #[schema(value_type = String, default = "America/Santiago")]
    pub timezone: Timezone,
    /// Made or updated. Its other feeds stay as they are.
    #[schema(value_type = HashMap<String, FeedDeclaration>, default = json!({}))]
    pub feeds: IndexMap<Name, FeedDeclaration>,
}

/// The keys, inside the organization, of the part that an error is about.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("."))]
pub(super) struct Within(pub Vec<String>);

impl OrganizationDeclaration {
    pub fn faults<'a>(&'a self, connectors: &'a Registry, authority: Authority) -> impl Iterator<Item = Fault> + 'a {
        let mut currencies = HashMap::new();
        let mut check = move |name: &Name, feed: &FeedDeclaration| {
            feed.check(connectors, authority)?;
            let account = feed.account(name).map_err(|message| Fault::at("account", message))?;
            match *currencies.entry(account.to_string()).or_insert(feed.currency) {
                other if other != feed.currency => Err(Fault::at(
                    "currency",
                    format!("another feed fills {account} in {other}; give this one its own account"),
                )),
                _ => Ok(()),
            }
        };
        self.feeds.iter().filter_map(move |(name, feed)| Some(check(name, feed).err()?.within(&["feeds", name])))
    }

    pub async fn store(
        &self,
        connection: &mut PgConnection,
        vault: &Vault,
        name: &Name,
        authority: Authority,
    ) -> Result<Organization> {
        let organization =
            organizations::put(connection, name, self.timezone, authority == Authority::Declared).await?;
        for (name, feed) in &self.feeds {
            let stored = feeds::put(connection, vault, organization.id, name, feed, authority).await;
            stored.with_context(|| Within(vec!["feeds".into(), name.to_string()]))?;
        }
        Ok(organization)
    }
}
