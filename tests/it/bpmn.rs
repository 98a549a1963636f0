//! The engine and the policy, with no database.

mod policy;
mod tokens;
