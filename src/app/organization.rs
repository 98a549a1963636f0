//! An organization with everything declared inside it, from YAML or the API.

use std::collections::{HashMap, HashSet};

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
    analysis,
    connectors::Registry,
    declarations::{Fault, Name},
    events::webhooks::{self, endpoints},
    feeds::{
        self, Authority, FeedDeclaration, Gateway,
        rules::{self, Rule},
    },
    processes::receiver,
};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct OrganizationDeclaration {
    /// An IANA name. A new organization has America/Santiago unless it is given.
    #[schema(value_type = Option<String>)]
    pub timezone: Option<Timezone>,
    /// Made or updated. Its other feeds stay as they are.
    #[schema(value_type = HashMap<String, FeedDeclaration>, default = json!({}))]
    pub feeds: IndexMap<Name, FeedDeclaration>,
    /// Replaces the settings of its analysis, if given.
    pub analysis: Option<analysis::settings::Settings>,
    /// Replaces its rules, if given.
    pub rules: Option<Vec<Rule>>,
    #[schema(ignore)]
    pub webhooks: IndexMap<Name, webhooks::Settings>,
    #[schema(ignore)]
    pub sources: IndexMap<Name, receiver::Source>,
    #[schema(ignore)]
    pub sees_all_events: bool,
}

/// The keys, inside the organization, of the part that an error is about.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("."))]
pub(super) struct Within(pub Vec<String>);

impl OrganizationDeclaration {
    pub fn faults(&self, connectors: &Registry, authority: Authority) -> Vec<Fault> {
        let mut faults: Vec<Fault> = self.feed_faults(connectors, authority).collect();
        faults.extend(self.rules.as_deref().and_then(|list| rules::check(list).err()));
        faults.extend(self.analysis.as_ref().and_then(|settings| Some(settings.check().err()?.within(&["analysis"]))));
        faults.extend(
            self.sources.iter().filter_map(|(name, source)| Some(source.check().err()?.within(&["sources", name]))),
        );
        if authority != Authority::Declared {
            faults.extend(self.sources.first().map(|_| Fault::at("sources", "can only be declared in pipelines.yaml")));
            faults.extend(
                self.sees_all_events.then(|| Fault::at("sees_all_events", "can only be declared in pipelines.yaml")),
            );
            faults.extend(
                self.webhooks.first().map(|_| Fault::at("webhooks", "make them with POST /api/habilitalo/webhooks")),
            );
        }
        let mut urls = HashSet::new();
        for (name, settings) in &self.webhooks {
            let is_first = settings.check_complete(true).map(|url| urls.insert(url));
            let fault = is_first
                .map_or_else(Some, |is_first| (!is_first).then(|| Fault::at("url", "another endpoint has it too")));
            faults.extend(fault.map(|fault| fault.within(&["webhooks", name])));
        }
        faults
    }

    fn feed_faults<'a>(&'a self, connectors: &'a Registry, authority: Authority) -> impl Iterator<Item = Fault> + 'a {
        let mut currencies = HashMap::new();
        let mut check = move |name: &Name, feed: &FeedDeclaration| {
            feed.check(connectors, authority)?;
            let account = feed.account(name).map_err(|message| Fault::at("account", message))?;
            match feed.currency.map(|currency| *currencies.entry(account.to_string()).or_insert(currency)) {
                Some(other) if Some(other) != feed.currency => Err(Fault::at(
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
        gateway: &Gateway,
        name: &Name,
        authority: Authority,
    ) -> Result<Organization> {
        let organization =
            organizations::put(connection, name, self.timezone, authority == Authority::Declared).await?;
        for (name, feed) in &self.feeds {
            let stored = feeds::put(connection, gateway, organization.id, name, feed, authority).await;
            stored.with_context(|| Within(vec!["feeds".into(), name.to_string()]))?;
        }
        let names: Vec<&str> = self.webhooks.keys().map(|name| &**name).collect();
        for (name, settings) in &self.webhooks {
            let stored =
                endpoints::declare(connection, &gateway.vault, organization.id, (name, &names), settings).await;
            stored.with_context(|| Within(vec!["webhooks".into(), name.to_string()]))?;
        }
        for (name, source) in &self.sources {
            let stored = source.declare(connection, &gateway.vault, organization.id, name).await;
            stored.with_context(|| Within(vec!["sources".into(), name.to_string()]))?;
        }
        if let Some(list) = &self.rules {
            rules::store(connection, Some(organization.id), authority == Authority::Declared, list).await?;
        }
        if let Some(settings) = &self.analysis {
            analysis::settings::store(connection, organization.id, settings, authority == Authority::Declared).await?;
        }
        if self.sees_all_events {
            organizations::let_see_all_events(connection, organization.id).await?;
        }
        Ok(organization)
    }
}
