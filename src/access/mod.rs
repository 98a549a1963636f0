//! Who owns the data, and who may reach it.

pub mod idempotency;
pub mod keys;
pub mod organizations;
pub mod sessions;

pub use organizations::{Organization, OrganizationId};
