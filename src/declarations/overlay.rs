//! Shipped declarations, which a project's own files override by name.

use std::{fs, path::Path};

use include_dir::Dir;

use super::{Document, Mistake};

const SHIPPED_MARK: &str = "(shipped) ";

impl Document {
    pub fn is_shipped(&self) -> bool {
        self.name.starts_with(SHIPPED_MARK)
    }
}

/// A top-level folder, such as `jobs`, as the binary embeds it and as the project has it.
pub struct Overlay<'a> {
    pub name: &'static str,
    pub shipped: &'static Dir<'static>,
    pub project: &'a Path,
}

impl Overlay<'_> {
    /// The YAML files of a subfolder: the shipped ones, then the project's, each in order of name.
    pub fn documents(&self, subfolder: &str) -> Vec<Result<Document, Mistake>> {
        let is_yaml = |name: &String| !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml"));
        let place = |name: &str| Path::new(self.name).join(subfolder).join(name).display().to_string();
        let shipped = self.shipped_names(subfolder).into_iter().filter(is_yaml).filter_map(|name| {
            let text = self.shipped.get_file(Path::new(subfolder).join(&name))?.contents_utf8()?;
            Some(Ok(Document::new(format!("{SHIPPED_MARK}{}", place(&name)), text)))
        });
        let own = self.project_names(subfolder).into_iter().filter(is_yaml);
        shipped.chain(own.map(|name| Document::read(self.project, &place(&name)))).collect()
    }

    /// The names in a subfolder, from both sides.
    pub fn names(&self, subfolder: &str) -> Vec<String> {
        let mut names = [self.shipped_names(subfolder), self.project_names(subfolder)].concat();
        names.sort();
        names.dedup();
        names
    }

    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        let shipped = || self.shipped.get_file(path).map(|file| file.contents().to_vec());
        fs::read(self.project.join(self.name).join(path)).ok().or_else(shipped)
    }

    fn shipped_names(&self, subfolder: &str) -> Vec<String> {
        let folder = if subfolder.is_empty() { Some(self.shipped) } else { self.shipped.get_dir(subfolder) };
        let entries = folder.into_iter().flat_map(Dir::entries);
        sorted(entries.filter_map(|entry| Some(entry.path().file_name()?.to_str()?.to_owned())))
    }

    fn project_names(&self, subfolder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.project.join(self.name).join(subfolder)).into_iter().flatten().flatten();
        sorted(entries.filter_map(|entry| entry.file_name().into_string().ok()))
    }
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut names: Vec<String> = names.collect();
    names.sort();
    names
}
