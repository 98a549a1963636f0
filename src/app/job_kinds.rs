//! The list of job kinds. Each has a handler beside its subject, a policy in `jobs/`, and a line here.

use std::{collections::HashMap, path::Path, sync::Arc};

use include_dir::{Dir, include_dir};

use crate::{
    analysis::Analyze,
    declarations::{Document, Fault, Mistake, Overlay},
    events::{self, webhooks},
    feeds::{self, Gateway},
    ledger::export::Export,
    outbound::Outbound,
    pipelines::{self, HttpJob},
    processes,
    queue::{Kinds, Noop, Observer, PolicyFile},
};

static SHIPPED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/jobs");

/// Told, in this order, of jobs that end or are revived.
pub const OBSERVERS: &[Observer] =
    &[events::on_jobs_changed, pipelines::on_jobs_changed, processes::on_jobs_changed, feeds::changes::on_jobs_changed];

fn built_in(project: &Path, gateway: &Gateway) -> Kinds {
    let Gateway { connectors, outbound, vault } = gateway;
    Kinds::default()
        .with::<feeds::Sync>(project.to_owned())
        .with::<feeds::Poll>(gateway.clone())
        .with::<feeds::fintoc::Link>(gateway.clone())
        .with::<feeds::fintoc::Chunk>(gateway.clone())
        .with::<feeds::fintoc::Balance>(())
        .with::<feeds::Ingest>(connectors.clone())
        .with::<feeds::Post>(connectors.clone())
        .with::<feeds::verify::Verify>(())
        .with::<feeds::rules::rerun::RunRules>(())
        .with::<Export>(())
        .with::<Analyze>(())
        .with::<webhooks::Dispatch>(())
        .with::<webhooks::Deliver>(webhooks::Courier::new(outbound.clone(), vault.clone()))
        .with::<processes::start::StartProcess>(())
        .with::<processes::Dispatch>(())
        .with::<processes::StartOnTime>(())
        .with::<processes::Call>(processes::Caller::new(gateway.clone()))
        .with::<processes::Timer>(Default::default())
        .with::<processes::RaiseIncident>(Default::default())
        .with::<Noop>(())
}

/// A project's file changes only the keys that it has. The rest stay as shipped.
pub fn load(project: &Path, gateway: &Gateway, mistakes: &mut Vec<Mistake>) -> Kinds {
    let mut kinds = built_in(project, gateway);
    let mut declared_in = HashMap::new();
    for document in (Overlay { name: "jobs", shipped: &SHIPPED, project }).documents("") {
        let declared = document.and_then(|document| {
            declare(&mut kinds, &mut declared_in, &document, document.parse()?, &gateway.outbound)
                .map_err(|fault| document.mistake(fault))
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
    outbound: &Outbound,
) -> Result<(), Fault> {
    if !document.is_shipped()
        && let Some(other) = declared_in.insert(file.kind.to_string(), document.name.clone())
    {
        return Err(Fault::at("kind", format!("`{}` is also declared in {other}", file.kind)));
    }
    if let Some(http) = &file.http {
        if kinds.get(&file.kind).is_ok() {
            return Err(Fault::at("http", format!("`{}` is built in; give your kind another name", file.kind)));
        }
        let handler = HttpJob::declared(http, outbound.clone()).map_err(|fault| fault.within(&["http"]))?;
        kinds.add(&file.kind, true, Arc::new(handler));
    }
    let unknown = |message| Fault::at("kind", format!("{message} (a new kind needs `http: {{ url: ... }}`)"));
    let policy = kinds.get(&file.kind).map_err(unknown)?.policy.amended(&file)?;
    kinds.set_policy(&file.kind, policy);
    Ok(())
}
