//! A project folder's declarations, read and checked with no database.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::job_kinds;
use crate::{
    access::organizations::Timezone,
    connectors::Registry,
    declarations::{Document, Fault, Mistakes, Name},
    feeds::{Authority, FeedDeclaration},
    pipelines::{Pipeline, PipelineDeclaration},
    problem::invalid,
    queue::Kinds,
};

pub const FILE_NAME: &str = "pipelines.yaml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Declared {
    organizations: IndexMap<Name, OrganizationDeclaration>,
    pipelines: IndexMap<Name, PipelineDeclaration>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct OrganizationDeclaration {
    pub timezone: Timezone,
    pub feeds: IndexMap<Name, FeedDeclaration>,
}

pub struct Project {
    pub folder: PathBuf,
    pub organizations: IndexMap<Name, OrganizationDeclaration>,
    pub pipelines: Vec<Pipeline>,
    pub kinds: Kinds,
    pub connectors: Registry,
    pub(super) document: Document,
    /// Of what the file says, its variables included.
    pub(super) digest: [u8; 32],
    pub(super) edited_at: DateTime<Utc>,
}

impl Project {
    /// Fails with [`Mistakes`] if the declarations have any.
    pub fn load(folder: &Path) -> Result<Self> {
        let Ok(file) = folder.join(FILE_NAME).metadata() else {
            let place = std::path::absolute(folder)?;
            let message = format!("there is no {FILE_NAME} in {}; `habilitalo init` writes one", place.display());
            return Err(invalid("NO_PROJECT", message));
        };
        let folder = folder.canonicalize()?;
        let mut mistakes = Vec::new();
        let connectors = Registry::load(&folder).map_err(|mistake| Mistakes(vec![mistake]))?;
        let kinds = job_kinds::load(&folder, &connectors, &mut mistakes);
        let document = Document::read(&folder, FILE_NAME).map_err(|mistake| Mistakes(vec![mistake]))?;
        let declared: Declared = document.parse().unwrap_or_else(|mistake| {
            mistakes.push(mistake);
            Declared::default()
        });

        let mut faults = Vec::new();
        for (name, organization) in &declared.organizations {
            faults.extend(organization.check(&connectors).map(|fault| fault.within(&["organizations", name])));
        }
        let mut pipelines = Vec::new();
        for (name, pipeline) in &declared.pipelines {
            match pipeline.check(name, &kinds) {
                Ok(pipeline) => pipelines.push(pipeline),
                Err(found) => faults.extend(found.into_iter().map(|fault| fault.within(&["pipelines", name]))),
            }
        }
        mistakes.extend(faults.into_iter().map(|fault| document.mistake(fault)));
        if !mistakes.is_empty() {
            return Err(Mistakes(mistakes).into());
        }
        let digest = Sha256::digest(document.parse::<serde_json::Value>()?.to_string()).into();
        let (organizations, edited_at) = (declared.organizations, file.modified()?.into());
        Ok(Self { folder, organizations, pipelines, kinds, connectors, document, digest, edited_at })
    }
}

impl OrganizationDeclaration {
    fn check<'a>(&'a self, connectors: &'a Registry) -> impl Iterator<Item = Fault> + 'a {
        let mut currencies = HashMap::new();
        let mut check = move |name: &Name, feed: &FeedDeclaration| {
            feed.check(connectors, Authority::Declared)?;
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
}
