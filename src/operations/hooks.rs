//! What signed senders do. They are no people and have no keys, so they are in no audit log.

use super::{Operations, prelude::*};
use crate::{
    connectors::signature::Incoming,
    feeds::receiver::{self, Receipt},
    processes::{self, start::Started},
};

/// `names` are the organization's and the feed's.
pub async fn for_feed(
    operations: &Operations,
    names: [&str; 2],
    incoming: &Incoming<'_>,
    trace_id: Uuid,
) -> Result<Receipt> {
    receiver::for_feed(operations.app.pool(), &operations.app.project.gateway(), names, incoming, trace_id).await
}

pub async fn for_shared_key(
    operations: &Operations,
    name: &str,
    incoming: &Incoming<'_>,
    trace_id: Uuid,
) -> Result<Receipt> {
    receiver::for_shared_key(operations.app.pool(), &operations.app.project.gateway(), name, incoming, trace_id).await
}

/// `names` are the source's and the message's.
pub async fn for_process(
    operations: &Operations,
    names: [&str; 2],
    incoming: &Incoming<'_>,
    trace_id: Uuid,
) -> Result<Started> {
    processes::receiver::receive(operations.app.pool(), &operations.app.project.gateway(), names, incoming, trace_id)
        .await
}
