use std::{borrow::Cow, path::PathBuf};

use chrono::NaiveDate;
use serde_json::{Map, Value};

use super::{change::Change, feeds::named, prelude::*};
use crate::{
    connectors::ReadOptions,
    feeds::{
        self, Feed, Source,
        aftermath::{self, Aftermath},
        held,
        imports::{self, ImportFilter, ImportView},
        lessons, mappings,
        preview::{self, Preview},
        results::{self, IngestResult, SourceRow},
        room,
        submit::{self, Submitted},
        undo::{self, Undone},
    },
    ledger::periods,
    queue::Origin,
    statements::{Mapping, Sample},
};

pub enum File {
    Sent(Source),
    /// Only a command may name one. It is read when it is needed, so that many never are in memory at once.
    OnDisk(PathBuf),
}

impl File {
    fn open(&self) -> Result<Cow<'_, Source>> {
        Ok(match self {
            Self::Sent(source) => Cow::Borrowed(source),
            Self::OnDisk(path) => Cow::Owned(Source::read(path)?),
        })
    }

    fn into_source(self) -> Result<Source> {
        match self {
            Self::Sent(source) => Ok(source),
            Self::OnDisk(path) => Source::read(&path),
        }
    }
}

/// How to read a file.
#[derive(Default)]
pub struct Reading {
    pub options: ReadOptions,
    /// Keys of a feed's `config`, which the feed keeps for files with this header.
    pub mapping: Option<Map<String, Value>>,
}

pub async fn list(
    actor: &Actor,
    feed: Option<&str>,
    runs: Option<&[Uuid]>,
    page: &PageRequest,
) -> Result<Page<ImportView>> {
    imports::list(actor.pool(), ImportFilter { organization: actor.scope(), feed, runs, id: None }, page).await
}

pub async fn get(actor: &Actor, id: Uuid) -> Result<ImportView> {
    imports::view(actor.pool(), actor.scope(), id).await
}

/// What else these imports leave to be looked at.
pub async fn aftermath(actor: &Actor, imports: &[ImportView]) -> Result<Aftermath> {
    aftermath::of(actor.pool(), &imports.iter().map(|import| import.import_id).collect::<Vec<_>>()).await
}

pub async fn rows(actor: &Actor, import: &ImportView, page: &PageRequest) -> Result<Page<SourceRow>> {
    results::rows(actor.pool(), import, page).await
}

pub async fn failed_rows(actor: &Actor, import: &ImportView, page: &PageRequest) -> Result<Page<SourceRow>> {
    results::failed_rows(actor.pool(), import, page).await
}

pub async fn all_rows(actor: &Actor, import: &ImportView) -> Result<Vec<SourceRow>> {
    results::all_rows(&mut *actor.pool().acquire().await?, import).await
}

/// One for each file, or none if the reading has no mapping.
async fn mappings_of(actor: &Actor, feed: &Feed, files: &[File], reading: &Reading) -> Result<Vec<Mapping>> {
    let Some(config) = &reading.mapping else { return Ok(Vec::new()) };
    let mut found = Vec::new();
    for file in files {
        found.push(mappings::of_source(&actor.project().connectors, feed, &*file.open()?, config.clone()).await?);
    }
    Ok(found)
}

/// The same, for the feed to keep. One under which its own file cannot be read is refused.
async fn mappings_to_keep(actor: &Actor, feed: &Feed, files: &[File], reading: &Reading) -> Result<Vec<Mapping>> {
    if reading.mapping.is_some() {
        actor.authorize(Action::KeepMapping)?;
    }
    let found = mappings_of(actor, feed, files, reading).await?;
    for (file, mapping) in files.iter().zip(&found) {
        mappings::check(actor.pool(), &actor.project().connectors, feed, &*file.open()?, mapping, reading.options)
            .await?;
    }
    Ok(found)
}

/// What importing them would do. It writes nothing.
pub async fn preview(actor: &Actor, feed: &str, files: Vec<File>, reading: &Reading) -> Result<Vec<Preview>> {
    actor.authorize(Action::Preview)?;
    let feed = named(actor, feed).await?;
    let feed = feed.trying(mappings_of(actor, &feed, &files, reading).await?);
    let sources = files.into_iter().map(File::into_source);
    preview::previews(actor.pool(), &actor.project().connectors, &feed, sources, reading.options).await
}

/// What is settled about some files before their transaction begins.
struct Submission<'a> {
    feed: Feed,
    files: &'a [File],
    options: ReadOptions,
    mappings: Vec<Mapping>,
}

impl<'a> Submission<'a> {
    async fn prepare(actor: &Actor, feed: &str, files: &'a [File], reading: &Reading) -> Result<Self> {
        actor.authorize(Action::Import)?;
        let feed = named(actor, feed).await?;
        let mappings = mappings_to_keep(actor, &feed, files, reading).await?;
        Ok(Self { feed, files, options: reading.options, mappings })
    }

    async fn queue(&self, change: &mut Change<'_>, origin: &Origin) -> Result<Vec<Submitted>> {
        let mut all = Vec::new();
        for (nth, file) in self.files.iter().enumerate() {
            let source = file.open()?;
            let submitted = submit::submit(change, origin, &self.feed, &source, self.options).await?;
            change.has_started(submitted.run_id).await?;
            let details = json!({ "feed": self.feed.name, "file": source.name, "options": self.options });
            change.record(submitted.import_id, details);
            if let Some(mapping) = self.mappings.get(nth) {
                lessons::keep_mapping(change, &self.feed, submitted.import_id, mapping).await?;
                let details = json!({ "shape": mapping.shape, "config": mapping.config });
                change.record_as(Action::KeepMapping, &self.feed.name, details);
            }
            all.push(submitted);
        }
        Ok(all)
    }
}

/// Queues all of them, in order, or none.
pub async fn submit_all(actor: &Actor, feed: &str, files: &[File], reading: &Reading) -> Result<Vec<Submitted>> {
    let submission = Submission::prepare(actor, feed, files, reading).await?;
    let (mut change, origin) = actor.begin_here(Action::Import).await?;
    let submitted = submission.queue(&mut change, &origin).await?;
    change.commit_recorded(submitted).await
}

pub async fn submit(actor: &Actor, feed: &str, source: Source, reading: &Reading) -> Result<Submitted> {
    submit_one(actor, feed, source, reading, None).await
}

async fn submit_one(
    actor: &Actor,
    feed: &str,
    source: Source,
    reading: &Reading,
    held: Option<Uuid>,
) -> Result<Submitted> {
    let files = [File::Sent(source)];
    let submission = Submission::prepare(actor, feed, &files, reading).await?;
    let (mut change, origin) = actor.begin_here(Action::Import).await?;
    if let Some(id) = held {
        held::release(&mut change, &submission.feed, id).await?;
    }
    let submitted = submission.queue(&mut change, &origin).await?.remove(0);
    change.commit_recorded(submitted).await
}

/// Keeps a file until a person has seen its preview. Answers its id.
pub async fn hold(actor: &Actor, feed: &str, source: &Source) -> Result<Uuid> {
    let (mut change, origin) = actor.begin_here(Action::HoldFile).await?;
    let feed = feeds::named(&mut change, origin.organization, feed).await?;
    let id = held::hold(&mut *change, &feed, source).await?;
    change.commit(id, json!({ "feed": feed.name, "file": source.name }), id).await
}

pub struct HeldPreview {
    pub feed: Feed,
    pub preview: Preview,
    /// Its first rows, if it has a table that can be mapped.
    pub sample: Option<Sample>,
    pub closed_through: Option<NaiveDate>,
}

pub async fn preview_held(actor: &Actor, name: &str, id: Uuid, reading: &Reading) -> Result<HeldPreview> {
    actor.authorize(Action::Preview)?;
    let feed = named(actor, name).await?;
    let source = held::get(actor.pool(), &feed, id).await?;
    let sample = room::sample(&actor.project().connectors, &feed, &source.bytes).await?;
    let preview = preview(actor, name, vec![File::Sent(source)], reading).await?.remove(0);
    let closed_through = periods::closed_through(actor.pool(), feed.organization_id).await?;
    Ok(HeldPreview { feed, preview, sample, closed_through })
}

pub async fn submit_held(actor: &Actor, feed: &str, id: Uuid, reading: &Reading) -> Result<Submitted> {
    actor.authorize(Action::Import)?;
    let source = held::get(actor.pool(), &named(actor, feed).await?, id).await?;
    submit_one(actor, feed, source, reading, Some(id)).await
}

pub async fn discard_held(actor: &Actor, feed: &str, id: Uuid) -> Result<()> {
    let (mut change, origin) = actor.begin_here(Action::DiscardFile).await?;
    let feed = feeds::named(&mut change, origin.organization, feed).await?;
    let file = held::release(&mut change, &feed, id).await?;
    change.commit(id, json!({ "feed": feed.name, "file": file }), ()).await
}

#[derive(Serialize, ToSchema)]
pub struct Entered {
    #[serde(flatten)]
    result: IngestResult,
    #[serde(flatten)]
    submitted: Submitted,
}

/// Stages a JSON array of manual entries at once. Posting them is queued.
pub async fn enter(actor: &Actor, feed: &str, entries: Vec<u8>) -> Result<Entered> {
    let (mut change, origin) = actor.begin_here(Action::EnterRows).await?;
    let feed = feeds::named(&mut change, origin.organization, feed).await?;
    let source = Source::new("entries", entries);
    let (submitted, result) = submit::enter(&mut change, &actor.project().connectors, &origin, &feed, source).await?;
    change.commit(submitted.import_id, json!({ "feed": feed.name }), Entered { result, submitted }).await
}

pub async fn reprocess(actor: &Actor, id: Uuid) -> Result<Submitted> {
    let mut change = actor.begin(Action::ReprocessImport).await?;
    let import = imports::view(&mut *change, actor.scope(), id).await?;
    let origin = change.enter(import.organization_id).await?;
    let submitted = submit::reprocess(&mut change, &origin, id).await?;
    change.has_started(submitted.run_id).await?;
    change.commit(id, json!({ "feed": import.feed, "as": submitted.import_id }), submitted).await
}

/// Every import of the feed that has failed rows.
pub async fn reprocess_feed(actor: &Actor, name: &str) -> Result<Page<Submitted>> {
    let (mut change, origin) = actor.begin_here(Action::ReprocessFeed).await?;
    let feed = feeds::named(&mut change, origin.organization, name).await?;
    let all = submit::reprocess_feed(&mut change, &origin, &feed).await?;
    for submitted in &all {
        change.has_started(submitted.run_id).await?;
    }
    change.commit(name, json!({ "imports": all.len() }), Page::of(all)).await
}

pub async fn undo(actor: &Actor, id: Uuid) -> Result<Undone> {
    let mut change = actor.begin(Action::UndoImport).await?;
    let import = imports::view(&mut *change, actor.scope(), id).await?;
    let origin = change.enter(import.organization_id).await?;
    let undone = undo::undo(&mut change, &actor.project().connectors, &origin, id).await?;
    change.commit(id, json!({ "feed": import.feed, "file": import.name, "voided": undone.voided }), undone).await
}
