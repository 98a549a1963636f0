//! The connectors that a project has.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;

use super::{
    Connector, Manifest,
    credentials::SharedCredentials,
    fintoc::{self, Fintoc},
    manifest,
    manual::{self, Manual},
    script::{self, Script},
    statement_files::StatementFiles,
    transport,
};
use crate::{
    declarations::{Document, Fault, Mistake, Name, Overlay, unknown},
    statements::Profile,
};

static SHIPPED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/connectors");

#[derive(Clone)]
pub struct Registry {
    connectors: Arc<BTreeMap<String, Arc<dyn Connector>>>,
    shared: Arc<IndexMap<Name, SharedCredentials>>,
}

pub(super) fn folder(project: &Path) -> Overlay<'_> {
    Overlay { name: "connectors", shipped: &SHIPPED, project }
}

impl Registry {
    pub fn load(project: &Path) -> Result<Self, Mistake> {
        let folder = folder(project);
        let mut connectors = BTreeMap::new();
        for id in folder.names("").into_iter().filter(|name| !name.starts_with('.') && !folder.names(name).is_empty()) {
            let manifest = manifest(&folder, &id)?;
            let connector: Arc<dyn Connector> = match id.as_str() {
                "csv-v1" => Arc::new(StatementFiles { manifest, profiles: profiles(&folder)? }),
                manual::ID => Arc::new(Manual { manifest }),
                fintoc::ID => Arc::new(Fintoc { manifest }),
                _ => Arc::new(script(&folder, manifest)?),
            };
            connectors.insert(id, connector);
        }
        Ok(Self { connectors: Arc::new(connectors), shared: Arc::default() })
    }

    pub fn sharing(self, shared: IndexMap<Name, SharedCredentials>) -> Self {
        Self { shared: Arc::new(shared), ..self }
    }

    pub fn get(&self, id: &str) -> Result<&Arc<dyn Connector>, String> {
        self.connectors.get(id).ok_or_else(|| unknown("connector", id, self.connectors.keys().map(String::as_str)))
    }

    /// The names of the others are the operator's own, and are not told.
    pub fn shared(&self, name: &str, connector: &str) -> Result<&SharedCredentials, String> {
        let found = self.shared.iter().find(|(known, set)| ***known == *name && set.connector == connector);
        found.map(|(_, set)| set).ok_or_else(|| format!("pipelines.yaml has no credentials `{name}` for {connector}"))
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.connectors.values().map(|connector| connector.manifest())
    }
}

/// A connector's file, or the mistake of its absence.
fn file(folder: &Overlay<'_>, id: &str, name: &str) -> Result<(Document, String), Mistake> {
    let text = folder.read(&format!("{id}/{name}")).map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned());
    let document = Document::new(format!("connectors/{id}/{name}"), text.clone().unwrap_or_default());
    let text = text.ok_or_else(|| document.mistake(whole_file("a connector needs this file".into())))?;
    Ok((document, text))
}

fn whole_file(message: String) -> Fault {
    Fault { path: Vec::new(), message }
}

fn manifest(folder: &Overlay<'_>, id: &str) -> Result<Manifest, Mistake> {
    // JSON is YAML, which gives its mistakes a line too.
    let (document, _) = file(folder, id, manifest::FILE_NAME)?;
    let manifest: Manifest = document.parse()?;
    manifest.check(id).map_err(|fault| document.mistake(fault))?;
    Ok(manifest)
}

fn script(folder: &Overlay<'_>, manifest: Manifest) -> Result<Script, Mistake> {
    let absent = |_| Document::new(format!("connectors/{}/{}", manifest.id, transport::FILE_NAME), "{}");
    let declared = file(folder, &manifest.id, transport::FILE_NAME).map_or_else(absent, |(document, _)| document);
    let transport: transport::Declaration = declared.parse()?;
    transport.check(&manifest).map_err(|fault| declared.mistake(fault))?;
    let (document, transform) = file(folder, &manifest.id, script::FILE_NAME)?;
    let script = Script { manifest, transport, transform };
    script.check().map_err(|message| document.mistake(whole_file(message)))?;
    Ok(script)
}

/// The project's own come first, and replace shipped ones of the same name.
fn profiles(folder: &Overlay<'_>) -> Result<Vec<Profile>, Mistake> {
    let mut profiles: Vec<Profile> = Vec::new();
    for document in folder.documents("csv-v1/profiles").into_iter().rev() {
        let profile: Profile = document?.parse()?;
        if profiles.iter().all(|kept| kept.name != profile.name) {
            profiles.push(profile);
        }
    }
    Ok(profiles)
}
