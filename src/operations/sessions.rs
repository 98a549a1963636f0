//! The console's sessions.

use std::sync::Arc;

use super::{Operations, Unknown, prelude::*};
use crate::access::{audit::Door, keys::Presented, sessions};

/// Answers its token.
pub async fn open(actor: &Actor) -> Result<String> {
    sessions::open(actor.pool(), actor.key().ok_or(Unknown)?).await
}

/// Fails with [`Unknown`] if the session no longer holds.
pub async fn resume(
    operations: &Arc<Operations>,
    token: &str,
    organization: Option<String>,
    trace_id: Uuid,
) -> Result<Actor> {
    let sha256 = sessions::key_of(&operations.app.pool().quick(), token).await?.ok_or(Unknown)?;
    Actor::with_key(operations, Presented { sha256, organization }, Door::Console, trace_id).await
}

pub async fn close(actor: &Actor, token: &str) -> Result<()> {
    sessions::close(actor.pool(), token).await
}
