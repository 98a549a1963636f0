//! Feeds: where movements come from, and their way from a source's bytes to the journal.
//!
//! `feed.sync` finds sources, `feed.ingest` reads and stages one, and `ledger.post` books what was staged.

pub mod aftermath;
pub mod attention;
mod booking;
mod books;
pub mod categories;
pub mod changes;
mod chosen;
mod corrections;
mod days;
mod declaration;
mod disputes;
pub mod events;
mod failures;
mod fate;
mod feed;
pub mod fintoc;
pub mod held;
mod identity;
pub mod imports;
mod inbox;
mod ingest;
mod inheritance;
mod known;
mod layouts;
pub mod lessons;
pub mod mappings;
mod matches;
pub mod movements;
mod named;
mod opening;
pub mod own_entries;
mod plan;
mod post;
pub mod preview;
pub mod receiver;
pub mod reconciliation;
pub mod rematch;
mod remote;
mod replacements;
mod rereading;
mod restate;
pub mod results;
pub mod review;
pub mod room;
pub mod rules;
mod sources;
mod stage;
pub mod submit;
mod sync;
pub mod transfers;
pub mod undo;
pub mod verify;
mod view;
pub mod voiding;
mod wordings;

pub use declaration::{Authority, FeedDeclaration, put, undeclare_all};
pub use feed::{Feed, named};
pub use identity::short_digest;
pub use ingest::Ingest;
pub use post::Post;
pub use remote::{Gateway, Poll};
pub use sources::Source;
pub use sync::{Sync, SyncReport};
pub use view::{FeedView, list, view};

/// Rows to a transaction, when staging and when posting.
const BATCH_ROWS: usize = 5000;
