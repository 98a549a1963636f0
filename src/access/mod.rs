//! Who owns the data, and who may reach it.

pub mod organizations;

pub use organizations::{Organization, OrganizationId};
