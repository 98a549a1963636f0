//! The double-entry ledger: accounts, the journal, and what is read from them.

pub mod accounts;
pub mod balances;
pub mod entries;
pub mod events;
mod journal;
pub mod verify;

pub use journal::{BalancedLines, Journal, Line, NewEntry, Voiding};
