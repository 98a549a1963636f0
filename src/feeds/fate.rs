//! What can become of a row.

use uuid::Uuid;

use super::{
    identity::{self, Hash},
    named::{Named, SeenEvent},
    review::{ReviewKind, raise::Doubt},
};
use crate::{
    db::text_enum,
    matching::Likeness,
    statements::{Movement, Reading},
};

text_enum!(RowStatus {
    /// A new movement.
    Staged = "staged",
    /// A movement that the account already had.
    Duplicate = "duplicate",
    /// It may be a movement that the account has, and waits for a person to say.
    Review = "review",
    /// It changed or took back a movement that the account had.
    Corrected = "corrected",
    Error = "error",
    /// Not a movement: a zero amount, a total or a balance.
    Skipped = "skipped",
    /// Not yet confirmed by the bank.
    Pending = "pending",
});

#[derive(Clone, Debug)]
pub enum Fate {
    /// A wording that the account has not seen. With a `twin`, it is or may be a movement that the account has.
    New {
        id: Uuid,
        hash: Hash,
        sequence: i32,
        twin: Option<Box<Twin>>,
    },
    /// `learns_id`: the row's source id now names that movement too.
    Seen {
        movement: Uuid,
        in_review: bool,
        learns_id: bool,
    },
    /// Its source id names a movement with another date or amount.
    IdReused,
    Corrected {
        movement: Uuid,
        change: Change,
    },
    /// Not money.
    Event(News),
    /// A later file has replaced or deleted the row with its id.
    Replaced,
    /// Unreadable, skipped or pending, as its reading says.
    NoMovement,
}

/// What an event tells that its feed had not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    First,
    Change,
    Nothing,
    /// It came before with a content that was not kept, and is taken for a repeat.
    Unknown,
    /// It has changed, in a source that may not change what it said.
    Refused,
}

impl SeenEvent {
    pub fn followed_by(self, digest: i64, import: Uuid, may_change: bool) -> News {
        match self.digest {
            None => News::Unknown,
            // A later import may have spoken since.
            Some(before) if before == digest || self.import_id > Some(import) => News::Nothing,
            Some(_) if may_change => News::Change,
            Some(_) => News::Refused,
        }
    }
}

/// The movement that a row is, or may be.
#[derive(Clone, Copy, Debug)]
pub struct Twin {
    pub movement: Uuid,
    pub in_review: bool,
    pub why: Likeness,
    /// Rows that are like those of one source, for one reason, are one doubt.
    pub doubt: Uuid,
}

impl Twin {
    fn reason(&self) -> &'static str {
        match self.why {
            Likeness::Repeated => "written as before",
            Likeness::SameBalance => "worded otherwise, with the same amount and running balance",
            Likeness::SameReference => "worded otherwise, with the same amount and reference",
            Likeness::SameWords => "worded alike, with the same amount",
            Likeness::PastAnEdge => "an equal row stands where the two sources meet, and they may not overlap there",
            Likeness::AtAnEdge => {
                "an equal row stands at the end of what the two sources share, and is probably this one"
            }
            Likeness::AmountAndDate => "the account has this amount on a near day, in other words",
            Likeness::Changed => "the account has this id with another amount or date",
            Likeness::Withdrawn => "an API took back or corrected such a movement",
        }
    }

    /// `None` if the row surely is that movement.
    pub fn doubt(&self) -> Option<Doubt> {
        let kind = match self.why {
            Likeness::Changed => ReviewKind::Changed,
            Likeness::Withdrawn => ReviewKind::Withdrawn,
            _ => ReviewKind::Repeat,
        };
        (!self.why.is_sure()).then(|| Doubt { id: self.doubt, kind, reason: self.reason() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Only that its id is in use again.
    None,
    Words,
    /// Its amount or a date, or it is back after being withdrawn.
    Figures,
    Withdrawn,
}

impl Fate {
    /// The row's status, and the reason where it is not plain.
    pub fn status<'a>(&self, reading: &Reading<'a>) -> (RowStatus, Option<&'a str>) {
        match (self, reading) {
            (Self::New { twin: None, .. }, _) => (RowStatus::Staged, None),
            (Self::New { twin: Some(twin), .. }, _) => {
                let is_decided = twin.why.is_sure() && !twin.in_review;
                (if is_decided { RowStatus::Duplicate } else { RowStatus::Review }, Some(twin.reason()))
            }
            (Self::Seen { in_review: true, .. }, _) => (RowStatus::Review, Some("it is in review already")),
            (
                Self::Seen { .. }
                | Self::Corrected { change: Change::None, .. }
                | Self::Event(News::Nothing | News::Unknown),
                _,
            ) => (RowStatus::Duplicate, None),
            (Self::Event(News::First), _) => (RowStatus::Staged, None),
            (Self::Event(News::Change), _) => (RowStatus::Corrected, Some("the source changed it")),
            (Self::Event(News::Refused), _) => (RowStatus::Error, Some("id: already used for another payload")),
            (Self::Replaced, _) => (RowStatus::Skipped, Some("the bank has since replaced or deleted it")),
            (Self::Corrected { .. }, Reading::Skipped(why)) => (RowStatus::Corrected, Some(why)),
            (Self::Corrected { .. }, _) => (RowStatus::Corrected, Some("the source changed it")),
            (Self::IdReused, _) => (RowStatus::Error, Some("sourceId: already used for another date or amount")),
            (Self::NoMovement, Reading::Unreadable(cause)) => (RowStatus::Error, Some(cause)),
            (Self::NoMovement, Reading::Skipped(why)) => (RowStatus::Skipped, Some(why)),
            (Self::NoMovement, Reading::Movement(_)) => (RowStatus::Pending, None),
        }
    }

    /// What the row vouches for. A row in review vouches for a movement of its own, which is kept out of the books.
    pub fn movement(&self) -> Option<Uuid> {
        match self {
            Self::New { twin: Some(twin), .. } if twin.why.is_sure() => Some(twin.movement),
            Self::New { id, .. } | Self::Seen { movement: id, .. } | Self::Corrected { movement: id, .. } => Some(*id),
            Self::IdReused | Self::Event(_) | Self::Replaced | Self::NoMovement => None,
        }
    }
}

impl Named {
    pub fn of(id: Uuid, in_review: bool, movement: &Movement<'_>, import_id: Uuid) -> Self {
        let (date, digest) = (movement.date.unwrap_or_default(), Some(identity::digest(movement)));
        Self {
            id,
            in_review,
            date,
            post_date: movement.post_date.unwrap_or(date),
            amount: movement.amount,
            digest,
            import_id,
            retired: false,
        }
    }

    fn seen(&self) -> Fate {
        Fate::Seen { movement: self.id, in_review: self.in_review, learns_id: false }
    }

    /// Of a row with this id, from a source that may not change what it said.
    pub fn repeated_by(&self, movement: &Movement<'_>) -> Fate {
        if (Some(self.date), self.amount) == (movement.date, movement.amount) { self.seen() } else { Fate::IdReused }
    }

    /// Of a row with this id, from a source that may. `None` takes the movement back.
    pub fn followed_by(&self, movement: Option<&Movement<'_>>, import: Uuid) -> Fate {
        let now = movement.map(|movement| Self::of(self.id, self.in_review, movement, import));
        let change = match (now, self.digest) {
            (None, None) => return Fate::NoMovement,
            // A later import has spoken since.
            _ if self.import_id > import => return now.map_or(Fate::NoMovement, |_| self.seen()),
            (None, _) => Change::Withdrawn,
            (Some(now), before) if now.digest == before && !self.retired => return self.seen(),
            (Some(now), before) if now.digest == before => Change::None,
            (Some(now), Some(_))
                if (now.date, now.post_date, now.amount) == (self.date, self.post_date, self.amount) =>
            {
                Change::Words
            }
            (Some(_), _) => Change::Figures,
        };
        Fate::Corrected { movement: self.id, change }
    }
}
