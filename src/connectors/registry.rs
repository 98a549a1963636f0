//! The connectors that a project has.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use include_dir::{Dir, include_dir};

use super::{Connector, Manifest, manifest, manual::Manual, statement_files::StatementFiles};
use crate::{
    declarations::{Document, Mistake, Overlay, unknown},
    statements::Profile,
};

static SHIPPED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/connectors");

#[derive(Clone)]
pub struct Registry(Arc<BTreeMap<String, Arc<dyn Connector>>>);

pub(super) fn folder(project: &Path) -> Overlay<'_> {
    Overlay { name: "connectors", shipped: &SHIPPED, project }
}

impl Registry {
    pub fn load(project: &Path) -> Result<Self, Mistake> {
        let folder = folder(project);
        let connectors: [Arc<dyn Connector>; 2] = [
            Arc::new(StatementFiles { manifest: manifest(&folder, "csv-v1")?, profiles: profiles(&folder)? }),
            Arc::new(Manual { manifest: manifest(&folder, "manual-v1")? }),
        ];
        Ok(Self(Arc::new(connectors.map(|connector| (connector.manifest().id.clone(), connector)).into())))
    }

    pub fn get(&self, id: &str) -> Result<&Arc<dyn Connector>, String> {
        self.0.get(id).ok_or_else(|| unknown("connector", id, self.0.keys().map(String::as_str)))
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.0.values().map(|connector| connector.manifest())
    }
}

fn manifest(folder: &Overlay<'_>, id: &str) -> Result<Manifest, Mistake> {
    let path = format!("{id}/{}", manifest::FILE_NAME);
    let bytes = folder.read(&path).unwrap_or_default();
    // JSON is YAML, which gives its mistakes a line too.
    let document = Document::new(format!("connectors/{path}"), String::from_utf8_lossy(&bytes));
    let manifest: Manifest = document.parse()?;
    manifest.check(id).map_err(|fault| document.mistake(fault))?;
    Ok(manifest)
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
