//! The double-entry ledger: accounts, the journal, and what is read from them.

pub mod accounts;
pub mod balances;
pub mod entries;
pub mod events;
pub mod export;
pub mod journal;
pub mod manual;
pub mod periods;
pub mod reports;
pub mod verify;

pub use journal::{BalancedLines, Journal, Line, LineDetails, NewEntry, REVERSAL, Voiding};
