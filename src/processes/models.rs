//! Definitions as the engine needs them, each read once in a process. Their XML never changes.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use sqlx::PgExecutor;
use uuid::Uuid;

use crate::bpmn::Process;

/// All are forgotten when there are more, which costs only some reading again.
const MAX_CACHED_MODELS: usize = 2000;

fn cache() -> MutexGuard<'static, HashMap<Uuid, Arc<Process>>> {
    static CACHE: LazyLock<Mutex<HashMap<Uuid, Arc<Process>>>> = LazyLock::new(Mutex::default);
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub async fn model(db: impl PgExecutor<'_>, definition: Uuid) -> Result<Arc<Process>> {
    if let Some(model) = cache().get(&definition) {
        return Ok(model.clone());
    }
    let model = read(super::definitions::xml(db, None, definition).await?).await?;
    let mut cache = cache();
    if cache.len() >= MAX_CACHED_MODELS {
        cache.clear();
    }
    Ok(cache.entry(definition).or_insert(model.into()).clone())
}

/// Fails with the policy's findings.
pub(super) async fn read(xml: Vec<u8>) -> Result<Process> {
    Ok(tokio::task::spawn_blocking(move || Process::read(&xml)).await??)
}
