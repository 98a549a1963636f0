//! Feeds: where movements come from, and their way from a source's bytes to the journal.
//!
//! `feed.sync` finds sources, `feed.ingest` reads and stages one, and `ledger.post` books what was staged.

mod booking;
mod declaration;
pub mod events;
mod feed;
mod identity;
pub mod imports;
mod inbox;
mod ingest;
mod known;
mod matching;
pub mod movements;
mod opening;
mod plan;
mod post;
pub mod preview;
pub mod reconciliation;
pub mod results;
pub mod review;
mod sources;
mod stage;
pub mod submit;
mod sync;
pub mod verify;

pub use declaration::{Authority, FeedDeclaration, put, undeclare_all};
pub use feed::{Feed, FeedView, list, named, view};
pub use ingest::Ingest;
pub use post::Post;
pub use sources::Source;
pub use sync::{Sync, SyncReport};

/// Rows to a transaction, when staging and when posting.
const BATCH_ROWS: usize = 5000;
