//! Pulling a Fintoc link: `fintoc.link` lists its accounts and plans chunks, `fintoc.chunk` reads one, and
//! `fintoc.balance` holds an account to the bank's balance once all are in.

mod accounts;
mod api;
mod balance;
mod chunk;
mod link;
pub(super) mod notice;
mod planning;
pub mod progress;
mod renaming;
mod walk;

pub use balance::Balance;
pub use chunk::Chunk;
pub use link::Link;
