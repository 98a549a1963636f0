//! The files in a feed's folder, and whether each has finished arriving.

use std::{
    collections::HashSet,
    fs,
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};

/// A file counts as whole once it has not changed for this long.
const QUIET: Duration = Duration::from_secs(1);
/// What browsers and transfer programs call a file until it is complete.
const UNFINISHED_ENDINGS: [&str; 7] = [".part", ".partial", ".crdownload", ".download", ".tmp", ".filepart", "~"];

pub struct InboxFile {
    pub path: PathBuf,
    pub name: String,
    modified: SystemTime,
    size: u64,
    is_open_for_writing: bool,
}

pub enum Readiness {
    Ready,
    /// It may be whole, and this much more quiet would show it.
    Soon(Duration),
    BeingWritten,
}

impl InboxFile {
    pub fn readiness(&self, asked_at: SystemTime, now: SystemTime) -> Readiness {
        // A date in the future comes from another machine's clock, and says nothing of a write under way.
        let quiet_for = now.duration_since(self.modified).unwrap_or_else(|ahead| ahead.duration());
        match QUIET.checked_sub(quiet_for) {
            _ if self.is_open_for_writing => Readiness::BeingWritten,
            None => Readiness::Ready,
            Some(rest) if self.modified <= asked_at => Readiness::Soon(rest),
            Some(_) => Readiness::BeingWritten,
        }
    }

    pub fn has_changed(&self) -> bool {
        !self
            .path
            .metadata()
            .is_ok_and(|now| now.len() == self.size && now.modified().is_ok_and(|at| at == self.modified))
    }
}

/// By name. A folder that cannot be read is an error, never an empty list.
pub fn list(folder: &Path) -> Result<Vec<InboxFile>> {
    let unseen = || format!("this worker cannot see the folder {}", folder.display());
    let being_written = open_for_writing_under(&folder.canonicalize().with_context(unseen)?);
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(unseen)? {
        let path = entry.with_context(unseen)?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if name.starts_with('.')
            || name.starts_with("~$")
            || UNFINISHED_ENDINGS.iter().any(|ending| name.ends_with(ending))
        {
            continue;
        }
        let facts = match path.metadata() {
            // A link to nothing, or a file that has just been moved away.
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            facts => facts.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if facts.is_file() {
            let is_open_for_writing = being_written.contains(path.file_name().unwrap_or_default());
            files.push(InboxFile { name, modified: facts.modified()?, size: facts.len(), is_open_for_writing, path });
        }
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

/// A writer may stall for longer than any quiet period. Linux shows those that we are allowed to see.
fn open_for_writing_under(folder: &Path) -> HashSet<std::ffi::OsString> {
    let entries = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let descriptors = entries("/proc".into()).flat_map(|process| entries(process.join("fd")));
    let written_name = |descriptor: PathBuf| {
        let target = fs::read_link(&descriptor).ok().filter(|target| target.parent() == Some(folder))?;
        // The link's own permissions are the mode in which the file was opened.
        (descriptor.symlink_metadata().ok()?.mode() & 0o200 != 0).then(|| target.file_name().map(ToOwned::to_owned))?
    };
    descriptors.filter_map(written_name).collect()
}
