//! Connectors: each is a manifest, and a way to turn a source's raw data into movements.

pub mod credentials;
pub mod examples;
pub mod fintoc;
pub mod listed;
pub mod manifest;
pub mod manual;
pub mod paging;
mod registry;
pub mod scaffold;
pub mod script;
pub mod signature;
pub mod statement_files;
mod transform;
pub mod transport;

use std::collections::HashSet;

use chrono::NaiveDate;
pub use manifest::Manifest;
pub use registry::Registry;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use tokio_util::sync::CancellationToken;
pub use transform::transform;

use crate::{
    access::organizations::Timezone,
    declarations::Fault,
    money::Currency,
    statements::{AccountKind, Correction, Mapping, Period, Reading, Refusal, StatedBalance},
};

/// The one type of event that goes to the ledger.
pub const MOVEMENT_TYPE: &str = "bank.movement.created";

/// Takes back the movement that has the event's id.
pub const WITHDRAWAL_TYPE: &str = "bank.movement.voided";

pub trait Connector: Send + Sync {
    fn manifest(&self) -> &Manifest;

    /// The protocol's `sourceType` for the entries that it leads to.
    fn source_type(&self) -> &str;

    fn check_config(&self, config: &Value) -> Result<(), Fault>;

    fn needs_currency(&self) -> bool {
        true
    }

    /// The API that it is pulled from, unless a feed names another.
    fn base_url(&self) -> Option<&str> {
        None
    }

    /// Only a script has one.
    fn transport(&self) -> Option<&transport::Declaration> {
        None
    }

    /// Roughly the most memory that this source takes while it is read and matched.
    fn parsed_bytes(&self, source: &[u8]) -> usize {
        crate::statements::parsed_bytes(source)
    }

    /// Pure, and possibly slow: call it off the async threads.
    fn read(&self, source: &[u8], context: &Context) -> Result<Box<dyn Records>, Refusal>;
}

/// What a connector knows of the feed that it reads for.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub tenant: String,
    pub feed: String,
    pub trace_id: String,
    pub currency: Option<Currency>,
    pub kind: AccountKind,
    pub today: NaiveDate,
    pub zone: Timezone,
    pub config: Value,
    /// The [`Summary::lesson`]s of the feed's sources, each laid over those before it.
    pub memory: Value,
    pub mappings: Vec<Mapping>,
    pub options: ReadOptions,
    /// We fetched the source ourselves, for this very account.
    pub is_fetched: bool,
    /// When reprocessing: the records that failed, since the others may have changed meanwhile.
    pub failed_lines: Option<HashSet<u32>>,
    /// Nobody waits for the reading any more, so a slow one should stop.
    pub abandoned: CancellationToken,
}

impl Context {
    fn currency(&self) -> Result<Currency, Refusal> {
        self.currency.ok_or_else(|| Refusal::new("NO_CURRENCY", "the feed has no currency; give it one"))
    }

    fn wants(&self, line: u32) -> bool {
        self.failed_lines.as_ref().is_none_or(|lines| lines.contains(&line))
    }
}

/// What a row is that is read as skipped, and yet has an effect.
pub enum Aside<'a> {
    /// The source takes back the movement with this id.
    Withdrawal { source_id: &'a str, why: &'a str },
    /// An event that is not money. `key` tells its repeats, and `digest` whether one has changed.
    Event { r#type: &'a str, key: &'a [u8; 32], digest: i64, payload: &'a RawValue },
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default, rename_all = "camelCase")]
pub struct ReadOptions {
    /// Take the readable rows and keep the others as errors, instead of refusing the file
    #[arg(long)]
    pub partial: bool,
    /// Take the rows even if the bank's balances disagree with them
    #[arg(long)]
    pub ignore_balances: bool,
    /// The source is history, and its events say so.
    #[arg(skip)]
    pub backfill: bool,
    /// A sync found the source, so nobody is looking at its result.
    #[arg(skip)]
    pub synced: bool,
}

/// The rows of one source, oldest first.
pub trait Records: Send + Sync {
    fn count(&self) -> usize;

    /// The row's line in the source, and what it says.
    fn record(&self, index: usize) -> (u32, Reading<'_>);

    /// Appends the row as it came, in JSON: an object, or an array of the cells that [`Summary::header`] names.
    fn write_raw(&self, index: usize, json: &mut Vec<u8>) -> serde_json::Result<()>;

    fn summary(&self) -> Summary;

    /// An API's ids say which movement a row is. A file's are only evidence, because banks repeat them.
    fn ids_decide(&self) -> bool;

    /// Whether a known id that comes back changed corrects its movement. If not, it is an error.
    fn corrects(&self) -> bool {
        false
    }

    /// The rows of earlier files that this one replaces or deletes.
    fn corrections(&self) -> &[Correction] {
        &[]
    }

    fn aside(&self, _index: usize) -> Option<Aside<'_>> {
        None
    }
}

/// What is known of a source as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// How it was read, in one line for people.
    pub described: String,
    pub layout: Option<Value>,
    pub header: Vec<String>,
    /// The bank's own balances or totals agree with the rows.
    pub proven: bool,
    /// What this source alone shows, for the feed to remember. It is null in whatever it does not show.
    #[serde(skip)]
    pub lesson: Option<Value>,
    /// Two sources of one form write a movement in the same way.
    #[serde(skip)]
    pub form: String,
    #[serde(skip)]
    pub period: Option<Period>,
    #[serde(skip)]
    pub opening: Option<StatedBalance>,
    #[serde(skip)]
    pub closing: Option<StatedBalance>,
    #[serde(skip)]
    pub balances: Vec<StatedBalance>,
}
