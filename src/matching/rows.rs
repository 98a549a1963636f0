//! What matching is given, and what it answers.

use chrono::NaiveDate;
use rust_decimal::Decimal;
use uuid::Uuid;

/// What one source says of one movement.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row<'a> {
    pub date: NaiveDate,
    /// Only where the source states it.
    pub posted: Option<NaiveDate>,
    pub amount: Decimal,
    /// The running balance after it.
    pub balance: Option<Decimal>,
    pub description: &'a str,
    pub counterparty: Option<&'a str>,
    pub reference: Option<&'a str>,
    pub id: Option<&'a str>,
    pub instalment: Option<u16>,
}

/// How a source writes its rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Two sources with one name write a movement in the same way.
    pub name: String,
    pub dates: Dates,
    /// References from columns of one name are of one series.
    pub reference_column: Option<String>,
}

/// What a layout says of its dates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dates {
    /// Its rows state their posting date.
    Stated,
    /// Its one date goes with a running balance, or is named as the posting date.
    Posting,
    /// It does not say. An account's date is usually the posting date.
    Unnamed,
    /// It is a card's, or named as the purchase date. Some banks write the posting date there all the same.
    Purchase,
    /// It is no download of a stretch of the account: entries by hand, or a connector's events.
    Loose,
}

/// A file, or all that one API has said of the account.
#[derive(Clone, Debug)]
pub struct Source {
    pub layout: Layout,
    /// An API's ids have decided already, so a row with a new id is none of the movements that it has named.
    pub names_movements: bool,
    /// The known sources, by index, that it repeated a row of. Together they cover one stretch.
    pub overlaps: Vec<usize>,
}

/// A row of a known source. Rows that repeat one in the same layout are not kept.
#[derive(Clone, Copy, Debug)]
pub struct Known<'a> {
    pub row: Row<'a>,
    /// An index of the known sources.
    pub source: usize,
    pub movement: Uuid,
    pub state: State,
}

/// Rows are paired in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Decided,
    /// A person said that it is another row's movement.
    Merged,
    /// It waits for a person, who will say whether it is this candidate. Its movement is out of the books.
    Open {
        candidate: Uuid,
    },
    /// Its source took the movement back.
    Withdrawn,
}

/// The rows of an account, each source's in its own order.
#[derive(Clone, Debug, Default)]
pub struct Account<'a> {
    pub sources: Vec<Source>,
    pub rows: Vec<Known<'a>>,
}

/// The source to be matched.
pub struct Arrival<'a> {
    pub layout: &'a Layout,
    /// Oldest first, and only those that the bank has confirmed.
    pub rows: &'a [Row<'a>],
    /// The known source that it is the next part of, if it is an API's.
    pub continues: Option<usize>,
    /// A known source with the very same bytes.
    pub repeats: Option<usize>,
}

/// A row is, or may be, the movement of a known row. A row with no match is a new movement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Match {
    /// An index of the account's rows.
    pub known: usize,
    pub why: Likeness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Likeness {
    /// Written as before, in the same layout.
    Repeated,
    SameBalance,
    SameReference,
    SameWords,
    // Only a person can decide the rest.
    /// Past the rows that two sources are shown to share, if they share any. It is likelier another movement.
    PastAnEdge,
    /// Among the last rows that two sources share. It is likelier the same.
    AtAnEdge,
    AmountAndDate,
    Changed,
    Withdrawn,
}

impl Likeness {
    pub fn is_sure(self) -> bool {
        matches!(self, Self::Repeated | Self::SameBalance | Self::SameReference | Self::SameWords)
    }
}

/// An open row that the new source has decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settled {
    /// Indexes of the account's rows.
    pub open: usize,
    /// `None` if it is a movement of its own.
    pub same_as: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// One for each row of the arrival.
    pub matches: Vec<Option<Match>>,
    pub settled: Vec<Settled>,
}
