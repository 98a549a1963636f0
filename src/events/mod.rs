//! Events: what happened, told to whoever wants to know.

mod canonical;

pub use canonical::{CanonicalEvent, Meta};
