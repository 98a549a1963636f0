//! The list of job kinds. Each has a handler beside its subject, a policy in `jobs/`, and a line here.

use std::{collections::HashMap, path::Path};

use include_dir::{Dir, include_dir};

use crate::{
    connectors::Registry,
    declarations::{Document, Fault, Mistake, Overlay},
    feeds, pipelines,
    queue::{Kinds, Noop, Observer, PolicyFile},
};

static SHIPPED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/jobs");

/// Told, in this order, of jobs that end or are revived.
pub const OBSERVERS: &[Observer] = &[pipelines::on_jobs_changed];

fn built_in(project: &Path, connectors: &Registry) -> Kinds {
    Kinds::default()
        .with::<feeds::Sync>(project.to_owned())
        .with::<feeds::Ingest>(connectors.clone())
        .with::<feeds::Post>(connectors.clone())
        .with::<feeds::verify::Verify>(())
        .with::<Noop>(())
}

/// A project's file changes only the keys that it has. The rest stay as shipped.
pub fn load(project: &Path, connectors: &Registry, mistakes: &mut Vec<Mistake>) -> Kinds {
    let mut kinds = built_in(project, connectors);
    let mut declared_in = HashMap::new();
    for document in (Overlay { name: "jobs", shipped: &SHIPPED, project }).documents("") {
        let declared = document.and_then(|document| {
            declare(&mut kinds, &mut declared_in, &document, document.parse()?).map_err(|fault| document.mistake(fault))
        });
        mistakes.extend(declared.err());
    }
    kinds
}

fn declare(
    kinds: &mut Kinds,
    declared_in: &mut HashMap<String, String>,
    document: &Document,
    file: PolicyFile,
) -> Result<(), Fault> {
    if !document.is_shipped()
        && let Some(other) = declared_in.insert(file.kind.to_string(), document.name.clone())
    {
        return Err(Fault::at("kind", format!("`{}` is also declared in {other}", file.kind)));
    }
    let policy = kinds.get(&file.kind).map_err(|message| Fault::at("kind", message))?.policy.amended(&file)?;
    kinds.set_policy(&file.kind, policy);
    Ok(())
}
