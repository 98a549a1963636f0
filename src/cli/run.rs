//! `run`

use anyhow::{Result, ensure};
use serde::Serialize;
use uuid::Uuid;

use super::{
    FAILED, Session,
    attend::{Steps, attend_here, imports_of},
    import, jobs,
    output::{self, count},
    reconcile,
};
use crate::{
    analysis::Analyze,
    feeds::{self, SyncReport, imports::ImportView},
    ledger::balances::Balance,
    operations::{Actor, ledger, runs},
    pipelines::runs::{RunState, RunView},
    queue::Job,
};

#[derive(Serialize)]
struct Ran {
    #[serde(flatten)]
    run: RunView,
    imports: Vec<ImportView>,
    balances: Vec<Balance>,
}

pub async fn run(session: &Session, pipeline: &str) -> Result<()> {
    to_its_end(session, async |actor| Ok(runs::start(actor, pipeline).await?.id)).await
}

/// Works the run that `start` begins, and shows what it did.
pub async fn to_its_end(session: &Session, start: impl AsyncFnOnce(&Actor) -> Result<Uuid>) -> Result<()> {
    let ids = attend_here(session, Steps::Told, async |actor| Ok(vec![start(actor).await?])).await?;
    let ran = Ran {
        run: runs::get(&session.actor, ids[0]).await?,
        imports: imports_of(session, &ids).await?,
        balances: ledger::balances(&session.actor, &Default::default()).await?,
    };
    let syncs = jobs::of_run(session, ran.run.id, Some(feeds::Sync::KIND), None).await?;
    let syncs: Vec<SyncReport> = syncs.into_iter().filter_map(|job| serde_json::from_value(job.result?).ok()).collect();
    let analyzes = ran.run.steps.iter().any(|step| step.job == Analyze::KIND);
    let findings = if analyzes { format!("\n\n{}", super::analysis::summary(session).await?) } else { String::new() };
    session.output.result(&ran, || describe(&ran, &syncs) + &findings)?;
    reconcile::warn_after(session, &ran.imports).await?;
    jobs::tell_failures(session, &ids).await?;
    ensure!(ran.run.state == RunState::Succeeded && import::all_posted(&ran.imports), FAILED);
    Ok(())
}

fn describe(Ran { run, imports, balances }: &Ran, syncs: &[SyncReport]) -> String {
    let mut text = format!("Run {} of {}: {}.\n\n", run.id, run.pipeline, run.state);
    if syncs.is_empty() && imports.is_empty() {
        return text.trim_end().to_owned();
    }
    let known: usize = syncs.iter().map(|sync| sync.already_imported).sum();
    text += &match (imports.is_empty(), known) {
        (true, 0) => "Nothing new: there were no files to import.".into(),
        (true, _) => format!("Nothing new: {} already imported, and no movement added.", count(known, "file")),
        (false, _) => import::summary(imports),
    };
    for sync in syncs {
        text.extend(
            sync.being_written
                .iter()
                .map(|name| format!("\n{name} is still being written, and waits for the next sync.")),
        );
        text.extend(
            sync.still_refused
                .iter()
                .map(|name| format!("\n{name} was refused before; see `habilitalo imports list`.")),
        );
    }
    text + "\n\n" + &output::table(balances)
}
