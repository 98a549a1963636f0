//! `connector`

use std::path::Path;

use anyhow::{Result, ensure};

use super::{
    FAILED,
    output::{Output, Tabular, row},
};
use crate::{
    connectors::{Manifest, Registry, examples, scaffold},
    declarations::Name,
    problem::not_found,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The connectors that feeds can use
    List,
    /// Write a working connector to start from, in connectors/ID
    New {
        id: Name,
        #[arg(long, default_value = "file", value_parser = ["file", "manual", "webhook", "api_poll"])]
        transport: String,
    },
    /// Run the example pairs of one connector, or of all
    Test { id: Option<String> },
}

pub fn run(command: Command, project: &Path, output: Output) -> Result<()> {
    let registry = Registry::load(project)?;
    match command {
        Command::List => output.table(&registry.manifests().cloned().collect::<Vec<_>>()),
        Command::New { id, transport } => {
            let folder = scaffold::write(project, &id, serde_json::from_value(transport.into())?)?;
            let said =
                || format!("Wrote {}. Edit its transform.js, then: habilitalo connector test {id}", folder.display());
            output.result(&serde_json::json!({ "id": id, "folder": folder }), said)
        }
        Command::Test { id } => {
            let ids =
                id.map_or_else(|| registry.manifests().map(|manifest| manifest.id.clone()).collect(), |id| vec![id]);
            let mut verdicts = Vec::new();
            for id in ids {
                verdicts.extend(examples::run(&**registry.get(&id).map_err(not_found)?, project));
            }
            output.result(&verdicts, || {
                let line = |verdict: &examples::Verdict| {
                    format!("{} {}: {}", verdict.connector, verdict.example, verdict.failure.as_deref().unwrap_or("ok"))
                };
                verdicts.iter().map(line).collect::<Vec<_>>().join("\n")
            })?;
            ensure!(verdicts.iter().all(|verdict| verdict.failure.is_none()), FAILED);
            Ok(())
        }
    }
}

impl Tabular for Manifest {
    const COLUMNS: &[&str] = &["id", "name", "version", "transport", "auth", "emits"];
    const WHEN_EMPTY: &str = "No connectors.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![
            self.id,
            self.name,
            self.version,
            self.inbound.transport,
            self.auth.r#type,
            self.outbound.events.join(", ")
        ]]
    }
}
