//! Webhooks. A publication queues one `webhook.dispatch` for each endpoint that wants any of it, so the cost of
//! deliveries is never an import's; each dispatch queues one `webhook.deliver` for each event.

mod deliver;
pub mod deliveries;
mod dispatch;
pub mod endpoints;
mod filter;
mod health;
mod missed;
mod settings;
mod signing;

pub use deliver::{Courier, Deliver};
pub use deliveries::Ping;
pub use dispatch::Dispatch;
pub(super) use dispatch::fan_out;
pub use filter::KNOWN_TYPES;
pub use missed::note_cancelled;
pub use settings::{Format, Settings};

use super::{Event, JobFailed};
use crate::queue::{Change, Job};

/// Telling of this failure could fail in the same way, and so on for ever.
pub(super) fn would_loop(failed: &Change) -> bool {
    let delivery = || serde_json::from_slice::<Deliver>(failed.failed_args.as_ref()?).ok();
    failed.kind == Dispatch::KIND
        || failed.kind == Deliver::KIND && delivery().is_none_or(|job| job.event_type == JobFailed::TYPE)
}
