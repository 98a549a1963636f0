//! The project that `init` writes.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::project::FILE_NAME;
use crate::{declarations::Overlay, problem::conflict, secrets::random_bytes};

static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples");
static PROCESSES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/processes");
const PIPELINES: &str = include_str!("../../pipelines.yaml");
/// Dated back, so that the first sync need not wait to see that the samples are whole.
const SAMPLE_AGE: Duration = Duration::from_secs(60);

/// Answers the files written. None is ever overwritten.
pub fn write(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join(FILE_NAME).exists() {
        return Err(conflict("ALREADY_A_PROJECT", format!("{} exists already", folder.join(FILE_NAME).display())));
    }
    let mut written = Vec::new();
    let samples = EXAMPLES.dirs().flat_map(Dir::files).map(|sample| ("examples", sample));
    for (place, sample) in samples.chain(PROCESSES.files().map(|model| ("processes", model))) {
        let path = Path::new(place).join(sample.path());
        if !folder.join(&path).exists() {
            create(&folder.join(&path), sample.contents())?.set_modified(SystemTime::now() - SAMPLE_AGE)?;
            written.push(path);
        }
    }
    let name = format!("project: books-{}", hex::encode(random_bytes::<4>()?));
    create(&folder.join(FILE_NAME), PIPELINES.replacen("project: habilitalo", &name, 1).as_bytes())?;
    written.insert(0, FILE_NAME.into());
    Ok(written)
}

/// The models in a project's `processes/`, or the shipped ones if it has no such folder. Each comes with its name.
pub fn processes(project: &Path) -> Vec<(String, Vec<u8>)> {
    let overlay = Overlay { name: "processes", shipped: &PROCESSES, project };
    let own = project.join(overlay.name);
    let is_wanted = |name: &String| {
        (name.ends_with(".bpmn") || name.ends_with(".bpmn20.xml")) && (!own.exists() || own.join(name).exists())
    };
    let names = overlay.names("").into_iter().filter(is_wanted);
    names.map(|name| (format!("{}/{name}", overlay.name), overlay.read(&name).unwrap_or_default())).collect()
}

fn create(path: &Path, content: &[u8]) -> Result<File> {
    let create = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = File::create_new(path)?;
        file.write_all(content).map(|()| file)
    };
    create().with_context(|| format!("cannot write {}", path.display()))
}
