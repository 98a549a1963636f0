//! Events: what happened, kept in a log and sent to whoever subscribes.

mod block;
mod canonical;
mod job_failed;
pub mod listeners;
pub mod log;
mod publish;
pub mod schema;
pub mod webhooks;

pub use canonical::{CanonicalEvent, Meta};
pub use job_failed::{JobFailed, on_jobs_changed};
pub use publish::{Cause, Publication};
use rust_decimal::Decimal;
use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// The `data` of one type of event.
pub trait Event: Serialize + ToSchema {
    const TYPE: &'static str;
}

/// Writes an amount as the protocol has it in events: a JSON number, with its exact digits.
pub fn exact_number<S: Serializer>(amount: &Decimal, serializer: S) -> Result<S::Ok, S::Error> {
    RawValue::from_string(amount.to_string()).map_err(S::Error::custom)?.serialize(serializer)
}
