//! Room in memory for the sources that are being read, by the size that they may have once parsed.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::Feed;
use crate::{
    connectors::Registry,
    shares::{Share, Shares},
    statements::{self, Sample},
};

/// In KiB. A source that needs more than an organization may have is read while none of its others is.
static MEMORY: LazyLock<Shares> = LazyLock::new(|| Shares::new(768 << 10, 256 << 10));

/// Shared with the thread that parses, which may outlast whoever asked.
pub type Room = Arc<Share>;

/// To be taken before any connection or lock, since whoever has room may be waiting for those.
pub async fn take(connectors: &Registry, feed: &Feed, source: &[u8]) -> Result<Room> {
    let bytes = connectors.get(&feed.connector).map_or(source.len(), |connector| connector.parsed_bytes(source));
    Ok(Arc::new(MEMORY.take(feed.organization_id.into(), bytes >> 10).await?))
}

/// The first rows of a statement's table, if it has one.
pub async fn sample(connectors: &Registry, feed: &Feed, source: &[u8]) -> Result<Option<Sample>> {
    let room = take(connectors, feed, source).await?;
    let source = source.to_vec();
    let sample = move || {
        let _room = room;
        statements::sample(&source)
    };
    Ok(spawn_blocking(sample).await?)
}
