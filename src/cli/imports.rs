//! `imports`

use std::num::NonZeroUsize;

use anyhow::Result;
use serde::Serialize;
use uuid::Uuid;

use super::{
    Session,
    attend::{Steps, attend, finish_interrupted},
    import,
    output::{self, Tabular, moment, or_blank, row},
};
use crate::{
    feeds::{
        imports::ImportView,
        results::{IngestResult, ProcessorResult, RowStatus, SourceRow},
        undo,
    },
    operations::imports,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Past imports, newest first
    List {
        #[arg(long)]
        feed: Option<String>,
        /// Show no more than this many
        #[arg(long)]
        limit: Option<NonZeroUsize>,
        /// Of every organization
        #[arg(long)]
        all_orgs: bool,
    },
    /// One import and the rows that need attention; with --json, the protocol's IngestResult and ProcessorResult
    Show {
        id: Uuid,
        /// Show every row, with its raw data in JSON
        #[arg(long)]
        rows: bool,
    },
    /// Put its failed rows, or its refused file, through again from the stored source
    Reprocess { id: Uuid },
    /// Void the movements that no other import vouches for, so that a corrected file can go in
    Undo { id: Uuid },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown<'a> {
    #[serde(flatten)]
    import: &'a ImportView,
    ingest_result: IngestResult,
    processor_result: ProcessorResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_rows: Option<&'a [SourceRow]>,
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let Session { actor, output, .. } = session;
    match command {
        Command::List { feed, limit, all_orgs } => {
            let actor = session.scoped(all_orgs).await?;
            output
                .list(limit.map(NonZeroUsize::get), async |page| {
                    imports::list(&actor, feed.as_deref(), None, page).await
                })
                .await
        }
        Command::Show { id, rows } => show(session, &imports::get(actor, id).await?, rows).await,
        Command::Undo { id } => {
            finish_interrupted(session).await?;
            let undone = imports::undo(actor, id).await?;
            output.result(&undone, || describe_undo(&undone))
        }
        Command::Reprocess { id } => {
            let organization = imports::get(actor, id).await?.organization_id;
            let runs = attend(session, Some(organization), Steps::Untold, async |actor| {
                Ok(vec![imports::reprocess(actor, id).await?.run_id])
            });
            import::report(session, &runs.await?).await
        }
    }
}

fn describe_undo(undone: &undo::Undone) -> String {
    let (voided, kept) = (output::count(undone.voided, "movement"), undone.kept);
    let mut text = format!("Voided {voided}, and kept {kept} that another import vouches for.");
    if !undone.opening_change.is_zero() {
        text += &format!("\nThe opening balance changed by {}.", undone.opening_change);
    }
    if undone.in_review > 0 {
        let rows = output::count(undone.in_review, "row");
        text += &format!("\nWithout it, {rows} of other imports may be wrong: habilitalo review list");
    }
    text
}

async fn show(session: &Session, import: &ImportView, every_row: bool) -> Result<()> {
    let mut rows = imports::all_rows(&session.actor, import).await?;
    let (ingest_result, processor_result) = (IngestResult::of(&rows), ProcessorResult::of(&rows));
    rows.retain(|row| {
        every_row || row.reason.is_some() || !matches!(row.status, RowStatus::Staged | RowStatus::Duplicate)
    });
    let shown = Shown { import, ingest_result, processor_result, source_rows: every_row.then_some(&rows) };
    session.output.result(&shown, || {
        let ImportView { import_id, name, feed, state, staged, duplicates, in_review, pending, skipped, errors, posted, .. } = import;
        let mut text = format!("Import {import_id}: {state}\n{name}, into {feed}, on {}\n", moment(import.created_at));
        if let Some(refusal) = &import.refusal {
            return text + &refusal.message;
        }
        if let Some(described) = &import.described {
            text += &format!("Read as {described}; {}\n", import::proof(import.proven));
        }
        text += &format!("{staged} new, {posted} posted, {duplicates} duplicate, {in_review} in review, {pending} pending, {skipped} skipped, {errors} in error\n");
        if let Some(again) = import.reprocessed_by {
            text += &format!("Reprocessed as {again}\n");
        }
        if rows.is_empty() { text } else { text + "\n" + &output::table(&rows) }
    })
}

impl Tabular for ImportView {
    const COLUMNS: &[&str] = &["id", "when", "feed", "file", "state", ">new", ">duplicates", ">errors"];
    const WHEN_EMPTY: &str = "No imports yet.";

    fn rows(&self) -> Vec<Vec<String>> {
        let Self { import_id, created_at, feed, name, state, staged, duplicates, errors, .. } = self;
        vec![row![import_id, moment(*created_at), feed, name, state, staged, duplicates, errors]]
    }
}

impl Tabular for SourceRow {
    const COLUMNS: &[&str] = &[">line", "status", "date", ">amount", "text", "reason"];
    const WHEN_EMPTY: &str = "No rows.";

    fn rows(&self) -> Vec<Vec<String>> {
        let text = self.description.as_deref().unwrap_or(self.raw.get());
        vec![row![
            self.line,
            self.status,
            or_blank(self.date),
            or_blank(self.amount),
            text,
            or_blank(self.reason.as_ref())
        ]]
    }
}
