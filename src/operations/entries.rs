use super::prelude::*;
use crate::{
    feeds::{
        imports::{self, ImportView},
        movements::{self, MovementView},
        own_entries::{self, Entered},
        results::{self, SourceRow},
        voiding,
    },
    ledger::{
        entries::{self, Entry, EntryFilter, EntryKey},
        manual::EntryRequest,
    },
};

pub async fn list(actor: &Actor, filter: &EntryFilter, page: &PageRequest) -> Result<Page<Entry>> {
    entries::list(actor.pool(), actor.organization().await?, filter, page).await
}

/// Newest first, and a stretch of the journal at a time.
pub async fn search(actor: &Actor, filter: &EntryFilter, page: &PageRequest) -> Result<Page<Entry>> {
    entries::search(actor.pool(), actor.organization().await?, filter, page).await
}

pub async fn get(actor: &Actor, key: EntryKey) -> Result<Entry> {
    let organization = actor.organization().await?;
    entries::get(&mut *actor.pool().acquire().await?, organization, key).await
}

/// The movement that an entry books, and the rows that vouch for it.
#[derive(Default)]
pub struct Provenance {
    pub movement: Option<MovementView>,
    pub rows: Vec<(ImportView, SourceRow)>,
}

pub async fn provenance(actor: &Actor, entry: &Entry) -> Result<Provenance> {
    let Some(booked) = entry.source_ref else { return Ok(Provenance::default()) };
    let organization = actor.organization().await?;
    let movement = movements::among(actor.pool(), organization, &[booked]).await?.pop();
    let mut rows = Vec::new();
    for row in results::of_movement(actor.pool(), booked).await? {
        rows.push((imports::view(actor.pool(), Some(organization), row.import_id).await?, row));
    }
    Ok(Provenance { movement, rows })
}

fn details(entry: &Entry) -> serde_json::Value {
    json!({ "number": entry.entry_number, "status": entry.status })
}

pub async fn create(actor: &Actor, request: EntryRequest) -> Result<Entered> {
    let (mut change, origin) = actor.begin_here(Action::CreateEntry).await?;
    let entered = own_entries::create(&mut change, &origin, request).await?;
    change.commit(entered.entry.id, details(&entered.entry), entered).await
}

pub async fn post_draft(actor: &Actor, id: Uuid) -> Result<Entered> {
    let (mut change, origin) = actor.begin_here(Action::PostDraft).await?;
    let entered = own_entries::post_draft(&mut change, &origin, id).await?;
    change.commit(id, details(&entered.entry), entered).await
}

pub async fn void(actor: &Actor, key: EntryKey, reason: &str) -> Result<Entry> {
    let (mut change, origin) = actor.begin_here(Action::VoidEntry).await?;
    let entry = voiding::void_entry(&mut change, &origin, key, reason).await?;
    change.commit(entry.id, json!({ "number": entry.entry_number, "reason": reason }), entry).await
}
