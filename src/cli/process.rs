//! `process`

use std::{
    fs::File,
    io::Read,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use uuid::Uuid;

use super::{
    FAILED, Session,
    output::{self, Output, Tabular, moment, or_blank, row, tell},
};
use crate::{
    app::starter,
    bpmn::{Finding, Findings, MAX_FILE_BYTES, Process},
    operations::{definitions, instances},
    problem::invalid,
    processes::{
        Remark,
        definitions::{Definition, DefinitionFilter, DefinitionStatus},
        history::HistoryEntry,
        instances::{InstanceFilter, InstanceSummary},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Judge BPMN files by the policy, with no database
    Check {
        /// By default, those in processes/
        files: Vec<PathBuf>,
    },
    #[command(flatten)]
    Stored(StoredCommand),
}

#[derive(clap::Subcommand)]
pub enum StoredCommand {
    /// Upload the files that have changed and submit them, for another person to approve
    Upload {
        /// By default, those in processes/
        files: Vec<PathBuf>,
        /// Who answers for them, and so cannot approve them
        #[arg(long, value_name = "NAME")]
        user: String,
        /// Do not submit them yet
        #[arg(long)]
        draft: bool,
    },
    /// Definitions, newest first
    List,
    /// Instances, newest first
    Instances {
        #[command(flatten)]
        filter: InstanceFilter,
        #[arg(long)]
        limit: Option<NonZeroUsize>,
    },
    /// An instance, with its variables and incidents
    Show { id: Uuid },
    /// Each step, variable change and person of an instance
    History { id: Uuid },
    /// Try again whatever has an incident in an instance
    Retry { id: Uuid },
    /// Cancel an instance
    Cancel {
        id: Uuid,
        #[arg(long)]
        reason: Option<String>,
    },
}

impl StoredCommand {
    pub fn only_reads(&self) -> bool {
        matches!(self, Self::List | Self::Instances { .. } | Self::Show { .. } | Self::History { .. })
    }
}

#[derive(Serialize)]
struct Verdict {
    file: String,
    /// Null if it is refused.
    key: Option<String>,
    findings: Vec<Finding>,
}

/// Each with its name.
fn read(files: &[PathBuf], project: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let read = |path: &PathBuf| {
        let mut bytes = Vec::new();
        let whole = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        whole.map(|_| (path.display().to_string(), bytes)).with_context(|| format!("cannot read {}", path.display()))
    };
    if files.is_empty() { Ok(starter::processes(project)) } else { files.iter().map(read).collect() }
}

fn judge(files: &[(String, Vec<u8>)]) -> Vec<Verdict> {
    let verdict = |(file, bytes): &(String, Vec<u8>)| match Process::read(bytes) {
        Ok(process) => Verdict { file: file.clone(), key: Some(process.key), findings: Vec::new() },
        Err(Findings(findings)) => Verdict { file: file.clone(), key: None, findings },
    };
    files.iter().map(verdict).collect()
}

fn complaints(verdicts: &[Verdict]) -> Vec<String> {
    verdicts
        .iter()
        .flat_map(|Verdict { file, findings, .. }| findings.iter().map(move |finding| format!("{file}: {finding}")))
        .collect()
}

pub fn check(files: &[PathBuf], project: &Path, output: Output) -> Result<()> {
    let verdicts = judge(&read(files, project)?);
    complaints(&verdicts).iter().for_each(|line| tell(line));
    output.result(&verdicts, || {
        let line = |Verdict { file, key, findings }: &Verdict| match key {
            Some(key) => format!("{file}: `{key}` is accepted"),
            None => format!("{file}: refused, with {}", output::count(findings.len(), "finding")),
        };
        verdicts.iter().map(line).collect::<Vec<_>>().join("\n")
    })?;
    ensure!(verdicts.iter().all(|verdict| verdict.key.is_some()), FAILED);
    Ok(())
}

async fn upload(session: &Session, files: &[PathBuf], user: &str, submits: bool) -> Result<()> {
    let files = read(files, &session.app.project.folder)?;
    let complaints = complaints(&judge(&files));
    ensure!(complaints.is_empty(), invalid("INVALID_PROCESS", complaints.join("\n")));
    let files = files.into_iter().map(|(_, bytes)| bytes).collect();
    let stored = definitions::upload_changed(&session.actor, files, user, submits).await?;
    session.output.table(&stored)?;
    if stored.iter().any(|definition| definition.status == DefinitionStatus::PendingApproval) {
        tell("Another admin approves and activates them, in the console or through the API.");
    }
    Ok(())
}

pub async fn run(session: &Session, command: StoredCommand) -> Result<()> {
    let Session { actor, output, .. } = session;
    let instance = match command {
        StoredCommand::Upload { files, user, draft } => return upload(session, &files, &user, !draft).await,
        StoredCommand::List => {
            let filter = DefinitionFilter::default();
            return output.list(None, async |page| definitions::list(actor, &filter, page).await).await;
        }
        StoredCommand::Instances { filter, limit } => {
            return output
                .list(output.screenful(limit), async |page| instances::list(actor, &filter, page).await)
                .await;
        }
        StoredCommand::History { id } => {
            return output.list(None, async |page| instances::history(actor, id, page).await).await;
        }
        StoredCommand::Show { id } => instances::get(actor, id).await?,
        StoredCommand::Retry { id } => instances::retry(actor, id).await?,
        StoredCommand::Cancel { id, reason } => instances::cancel(actor, id, Remark { comment: reason }).await?,
    };
    output.result(&instance, || {
        let variables = instance.variables.iter().map(|(name, value)| format!("{name} = {:.200}", value.to_json()));
        let waits = instance.tokens.iter().map(|token| format!("{} waits for: {}", token.element, token.waits_for));
        let incidents =
            instance.incidents.iter().map(|one| format!("Incident at {}: {}", one.element, one.incident.message));
        let table = output::table(std::slice::from_ref(&instance.summary));
        [table, String::new()].into_iter().chain(variables).chain(waits).chain(incidents).collect::<Vec<_>>().join("\n")
    })
}

impl Tabular for Definition {
    const COLUMNS: &[&str] = &["id", "key", ">version", "status", "uploaded by", "decided by"];
    const WHEN_EMPTY: &str = "No definitions. Upload those in processes/ with `habilitalo process upload --user NAME`.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.id, self.key, self.version, self.status, self.created_by, or_blank(self.decided_by.as_ref())]]
    }
}

impl Tabular for InstanceSummary {
    const COLUMNS: &[&str] = &["id", "process", ">version", "state", "business key", "initiator", "started"];
    const WHEN_EMPTY: &str = "No instances.";

    fn rows(&self) -> Vec<Vec<String>> {
        let [key, initiator] = [&self.business_key, &self.initiator].map(|text| or_blank(text.as_ref()));
        vec![row![self.id, self.process, self.version, self.state, key, initiator, moment(self.created_at)]]
    }
}

impl Tabular for HistoryEntry {
    const COLUMNS: &[&str] = &[">#", "at", "user", "what", "element", "name", "detail"];
    const WHEN_EMPTY: &str = "No history.";

    fn rows(&self) -> Vec<Vec<String>> {
        let entry = &self.entry;
        let detail = entry.detail.clone().or(entry.value.as_ref().map(|value| value.to_json()));
        let [user, element, name, detail] =
            [&self.user, &entry.element, &entry.name, &detail].map(|text| or_blank(text.as_ref()));
        vec![row![self.sequence, moment(self.at), user, format!("{:?}", entry.r#type), element, name, detail]]
    }
}
