//! The engine and the policy, with no database.

mod case;
mod passes;
mod policy;
mod tokens;
