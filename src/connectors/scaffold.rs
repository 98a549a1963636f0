//! `connector new`: a working connector to start from, made of the shipped examples.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{
    Manifest, manifest,
    manifest::{Auth, AuthType, Transport},
    registry, script, transport,
};
use crate::{declarations::Name, problem::conflict};

const POLLED: &str = "example-payments-v1";
const PUSHED: &str = "example-orders-v1";
const TYPES: &str = "habilitalo.d.ts";

/// Answers the new folder.
pub fn write(project: &Path, id: &Name, arrival: Transport) -> Result<PathBuf> {
    let connectors = registry::folder(project);
    let exists = || conflict("CONNECTOR_EXISTS", format!("there is a connector `{id}` already"));
    ensure!(!connectors.names("").contains(&id.to_string()), exists());
    let read = |path: &str| connectors.read(path).with_context(|| format!("cannot read {path}"));
    let model = if arrival == Transport::Webhook { PUSHED } else { POLLED };
    let mut manifest: Manifest = serde_json::from_slice(&read(&format!("{model}/{}", manifest::FILE_NAME))?)?;
    (manifest.id, manifest.name, manifest.inbound.transport) = (id.to_string(), id.to_string(), arrival);
    manifest.tags.clear();
    let mut files = vec![(script::FILE_NAME.to_owned(), None), (transport::FILE_NAME.to_owned(), None)];
    if matches!(arrival, Transport::File | Transport::Manual) {
        manifest.auth = Auth { r#type: AuthType::None, required_fields: Vec::new() };
        files[1].1 =
            Some("format: json   # or csv, or lines\nrecords: data  # where an object holds them\n".to_owned());
    }
    files.push((manifest::FILE_NAME.into(), Some(serde_json::to_string_pretty(&manifest)? + "\n")));
    files.extend(connectors.names(&format!("{model}/examples")).iter().map(|name| (format!("examples/{name}"), None)));
    let folder = project.join(connectors.name).join(&**id);
    fs::create_dir_all(folder.join("examples"))?;
    for (name, own) in files {
        fs::write(folder.join(&name), own.map_or_else(|| read(&format!("{model}/{name}")), |text| Ok(text.into()))?)?;
    }
    fs::write(folder.with_file_name(TYPES), read(TYPES)?)?;
    Ok(folder)
}
