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
use crate::problem::conflict;

static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples");
const PIPELINES: &str = include_str!("../../pipelines.yaml");
/// Dated back, so that the first sync need not wait to see that the samples are whole.
const SAMPLE_AGE: Duration = Duration::from_secs(60);

/// Answers the files written. None is ever overwritten.
pub fn write(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join(FILE_NAME).exists() {
        return Err(conflict("ALREADY_A_PROJECT", format!("{} exists already", folder.join(FILE_NAME).display())));
    }
    let mut written = Vec::new();
    for sample in EXAMPLES.dirs().flat_map(Dir::files) {
        let path = Path::new("examples").join(sample.path());
        if !folder.join(&path).exists() {
            create(&folder.join(&path), sample.contents())?.set_modified(SystemTime::now() - SAMPLE_AGE)?;
            written.push(path);
        }
    }
    create(&folder.join(FILE_NAME), PIPELINES.as_bytes())?;
    written.insert(0, FILE_NAME.into());
    Ok(written)
}

fn create(path: &Path, content: &[u8]) -> Result<File> {
    let create = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = File::create_new(path)?;
        file.write_all(content).map(|()| file)
    };
    create().with_context(|| format!("cannot write {}", path.display()))
}
