//! A project folder's declarations, read and checked with no database.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;

use super::{OrganizationDeclaration, job_kinds};
use crate::{
    connectors::{Registry, credentials::SharedCredentials},
    declarations::{Document, Fault, Mistakes, Name, Replacement},
    feeds::{
        Authority, Gateway,
        rules::{self, Rule},
    },
    outbound::{Network, Outbound},
    pipelines::{Pipeline, PipelineDeclaration, schedules::Schedule},
    problem::invalid,
    queue::Kinds,
    secrets::{Vault, redact::Redactor},
};

pub const FILE_NAME: &str = "pipelines.yaml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Declared {
    project: Option<Name>,
    organizations: IndexMap<Name, OrganizationDeclaration>,
    pipelines: IndexMap<Name, PipelineDeclaration>,
    schedules: IndexMap<Name, Schedule>,
    rules: Vec<Rule>,
    network: Network,
    credentials: IndexMap<Name, SharedCredentials>,
}

pub struct Project {
    pub folder: PathBuf,
    /// Tells its folder from another project's, wherever they are copied to.
    pub name: Option<Name>,
    pub organizations: IndexMap<Name, OrganizationDeclaration>,
    /// For every organization, after its own.
    pub rules: Vec<Rule>,
    pub pipelines: Vec<Pipeline>,
    pub schedules: IndexMap<Name, Schedule>,
    pub kinds: Kinds,
    pub outbound: Outbound,
    /// Locked until the database is opened.
    pub vault: Vault,
    pub connectors: Registry,
    pub(super) document: Document,
    /// What the file says, its variables included.
    pub(super) content: String,
    pub(super) replacements: Vec<Replacement>,
    pub redactor: Redactor,
}

impl Project {
    pub fn gateway(&self) -> Gateway {
        Gateway { connectors: self.connectors.clone(), outbound: self.outbound.clone(), vault: self.vault.clone() }
    }

    /// Fails with [`Mistakes`] if the declarations have any.
    pub fn load(folder: &Path) -> Result<Self> {
        if !folder.join(FILE_NAME).exists() {
            let place = std::path::absolute(folder)?;
            let message = format!("there is no {FILE_NAME} in {}; `habilitalo init` writes one", place.display());
            return Err(invalid("NO_PROJECT", message));
        }
        let folder = folder.canonicalize()?;
        let mut mistakes = Vec::new();
        let connectors = Registry::load(&folder).map_err(|mistake| Mistakes(vec![mistake]))?;
        let document = Document::read(&folder, FILE_NAME).map_err(|mistake| Mistakes(vec![mistake]))?;
        let declared: Declared = document.parse().unwrap_or_else(|mistake| {
            mistakes.push(mistake);
            Declared::default()
        });

        let mut faults = Vec::from_iter(rules::check(&declared.rules).err());
        for (name, shared) in &declared.credentials {
            faults.extend(shared.check(&connectors).err().map(|fault| fault.within(&["credentials", name])));
        }
        let connectors = connectors.sharing(declared.credentials);
        let gateway = Gateway { connectors, outbound: Outbound::new(declared.network), vault: Vault::default() };
        let kinds = job_kinds::load(&folder, &gateway, &mut mistakes);
        let Gateway { connectors, outbound, vault } = gateway;
        let mut source_owners = HashMap::new();
        for (name, organization) in &declared.organizations {
            for source in organization.sources.keys() {
                let taken =
                    source_owners.insert(source, name).map(|owner| format!("`{owner}` has a source of this name too"));
                faults.extend(
                    taken.map(|message| Fault::at(source, message).within(&["organizations", name, "sources"])),
                );
            }
            faults.extend(
                organization
                    .faults(&connectors, Authority::Declared)
                    .into_iter()
                    .map(|fault| fault.within(&["organizations", name])),
            );
        }
        let mut pipelines = Vec::new();
        for (name, pipeline) in &declared.pipelines {
            match pipeline.check(name, &kinds) {
                Ok(pipeline) => pipelines.push(pipeline),
                Err(found) => faults.extend(found.into_iter().map(|fault| fault.within(&["pipelines", name]))),
            }
        }
        for (name, schedule) in &declared.schedules {
            let checked = schedule.check(declared.pipelines.keys().map(|name| &**name));
            faults.extend(checked.err().map(|fault| fault.within(&["schedules", name])));
        }
        mistakes.extend(faults.into_iter().map(|fault| document.mistake(fault)));
        if !mistakes.is_empty() {
            return Err(Mistakes(mistakes).into());
        }
        let content = document.parse::<serde_json::Value>()?.to_string();
        let replacements = document.replacements()?;
        Ok(Self {
            folder,
            name: declared.project,
            organizations: declared.organizations,
            rules: declared.rules,
            pipelines,
            schedules: declared.schedules,
            kinds,
            outbound,
            vault,
            connectors,
            document,
            content,
            redactor: Redactor::new(replacements.iter().flat_map(|replacement| replacement.variables.clone())),
            replacements,
        })
    }
}
