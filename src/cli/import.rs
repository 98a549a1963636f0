//! `import`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;
use uuid::Uuid;

use super::{
    FAILED, Session,
    attend::{Steps, attend_here, imports_of},
    jobs,
    output::{self, Tabular, count, or_blank, row, tell},
    reconcile,
};
use crate::{
    connectors::ReadOptions,
    feeds::{
        imports::{ImportState, ImportView},
        preview::{Preview, PreviewRow},
    },
    operations::{
        feeds,
        imports::{self, File, Reading},
    },
    problem::invalid,
};

#[derive(clap::Args)]
pub struct Args {
    /// Imported in this order. A file that is refused does not stop the others
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(long)]
    feed: String,
    /// Show what each row would become, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// One key of a feed's config, with its value in YAML. The feed keeps it for files with this header
    #[arg(long, value_name = "KEY=VALUE", value_parser = super::feeds::parse_setting)]
    map: Vec<(String, Value)>,
    #[command(flatten)]
    options: ReadOptions,
}

pub async fn run(session: &Session, Args { files, feed, dry_run, map, options }: Args) -> Result<()> {
    feeds::named(&session.actor, &feed).await?;
    if let Some(missing) = files.iter().find(|file| !file.exists() || file.is_dir()) {
        return Err(invalid("UNREADABLE_FILE", format!("{} is not a file; nothing was imported", missing.display())));
    }
    let reading = Reading { options, mapping: (!map.is_empty()).then(|| super::feeds::config_of(map)) };
    let files: Vec<File> = files.into_iter().map(File::OnDisk).collect();
    if dry_run {
        return show_previews(session, &imports::preview(&session.actor, &feed, files, &reading).await?);
    }
    let runs = attend_here(session, Steps::Untold, async |actor| {
        Ok(imports::submit_all(actor, &feed, &files, &reading).await?.iter().map(|one| one.run_id).collect())
    });
    report(session, &runs.await?).await
}

/// Prints the imports of these runs, and fails if any of them did.
pub async fn report(session: &Session, runs: &[Uuid]) -> Result<()> {
    let imports = imports_of(session, runs).await?;
    session.output.result(&imports, || summary(&imports))?;
    reconcile::warn_after(session, &imports).await?;
    let failed = jobs::tell_failures(session, runs).await?;
    ensure!(!failed && all_posted(&imports), FAILED);
    Ok(())
}

pub fn all_posted(imports: &[ImportView]) -> bool {
    imports.iter().all(|import| import.state == ImportState::Succeeded && import.posted == import.staged)
}

pub fn summary(imports: &[ImportView]) -> String {
    if imports.is_empty() {
        return "Nothing to do.".into();
    }
    let mut text = output::table(&imports.iter().map(Arrival).collect::<Vec<_>>());
    let (posted, staged) =
        imports.iter().fold((0, 0), |(posted, staged), import| (posted + import.posted, staged + import.staged));
    if posted > 0 {
        text += &format!("\n\nPosted {}.", count(posted, "new movement"));
    } else if staged == 0 && imports.iter().all(|import| import.state == ImportState::Succeeded) {
        text += "\n\nNothing new: no movement was added.";
    }
    for import in imports.iter().filter(|import| import.errors > 0 && import.refusal.is_none()) {
        let (name, id, rows) = (&import.name, import.import_id, count(import.errors, "row"));
        text += &format!("\n{name} has {rows} in error: habilitalo imports show {id}");
    }
    let corrected: i32 = imports.iter().map(|import| import.corrected).sum();
    if corrected > 0 {
        text += &format!("\nThe source changed or took back {}.", count(corrected, "movement"));
    }
    let in_review: i32 = imports.iter().map(|import| import.in_review).sum();
    if in_review > 0 {
        text += &format!("\n{} may repeat a known movement: habilitalo review list", count(in_review, "row"));
    }
    text
}

/// An import, as it is shown when it has just happened.
#[derive(serde::Serialize)]
struct Arrival<'a>(&'a ImportView);

impl Tabular for Arrival<'_> {
    const COLUMNS: &'static [&'static str] =
        &["feed", "file", ">rows", ">new", ">duplicates", ">review", ">pending", ">skipped", ">errors", "result"];
    const WHEN_EMPTY: &'static str = "";

    fn rows(&self) -> Vec<Vec<String>> {
        let ImportView {
            feed, name, rows, staged, duplicates, in_review, pending, skipped, errors, state, proven, ..
        } = self.0;
        let result = match state {
            ImportState::Succeeded => proof(*proven),
            other => other.as_str(),
        };
        vec![row![feed, name, or_blank(*rows), staged, duplicates, in_review, pending, skipped, errors, result]]
    }
}

pub fn proof(proven: bool) -> &'static str {
    if proven { "proven by the bank's balances or totals" } else { "not checked against a balance" }
}

fn show_previews(session: &Session, previews: &[Preview]) -> Result<()> {
    let described = |preview: &Preview| {
        let (name, counts, rows) = (&preview.name, preview.counts, output::table(&preview.entries));
        let totals = format!(
            "{} new, {} duplicate, {} for review, {} in error",
            counts.staged, counts.duplicates, counts.in_review, counts.errors
        );
        Some(format!("{name}: {}\n\n{rows}\n\n{totals}; {}.\n\n", preview.described.as_ref()?, proof(preview.proven)))
    };
    session
        .output
        .result(&previews, || previews.iter().filter_map(described).collect::<String>() + "Nothing was written.")?;
    reconcile::warn(previews.iter().flat_map(|preview| &preview.gaps));
    let refusals = previews.iter().filter_map(|preview| Some((&preview.name, preview.refusal.as_ref()?)));
    let refused = refusals.inspect(|(name, refusal)| tell(&format!("error: {name}: {}", refusal.message))).count();
    ensure!(refused == 0, FAILED);
    Ok(())
}

impl Tabular for PreviewRow {
    const COLUMNS: &[&str] = &[">line", "fate", "date", ">amount", "description", "reason"];
    const WHEN_EMPTY: &str = "No rows.";

    fn rows(&self) -> Vec<Vec<String>> {
        let (description, reason) = (or_blank(self.description.as_ref()), or_blank(self.reason.as_ref()));
        vec![row![self.line, self.status, or_blank(self.date), or_blank(self.amount), description, reason]]
    }
}
