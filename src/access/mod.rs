//! Who owns the data, who may reach it, and the record of what they did.

pub mod audit;
pub mod idempotency;
pub mod keys;
pub mod organizations;
pub mod sessions;

pub use keys::Person;
pub use organizations::{Organization, OrganizationId};
