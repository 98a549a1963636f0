//! Pulling a Fintoc link: `fintoc.link` lists its accounts and plans chunks, and `fintoc.chunk` reads one.

mod api;
mod chunk;
mod link;
pub(super) mod notice;
mod planning;
pub mod progress;
mod walk;

pub use chunk::Chunk;
pub use link::Link;
