//! Deciding which rows of a source are movements that the account already has. Pure.
//!
//! `exact` pairs the rows that are written as before. `reworded` then looks among what is left on both sides.
//! `seam` doubts the pairs of a day on which one download ends and another begins.

pub mod chain;
pub mod exact;
pub mod reworded;
pub mod seam;
pub mod wording;

/// How far apart two sources may date one movement: a long weekend.
pub const NEAR_DAYS: u64 = 4;

/// Why a row is, or may be, a movement that the account has under other words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    SameBalance,
    SameReference,
    SameWords,
    /// Only a person can say.
    AmountAndDate,
    /// Only a person can say.
    OtherBalance,
    /// Only a person can say.
    AtASeam,
}

impl Likeness {
    pub fn is_sure(self) -> bool {
        !matches!(self, Self::AmountAndDate | Self::OtherBalance | Self::AtASeam)
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::SameBalance => "worded otherwise, with the same amount and running balance",
            Self::SameReference => "worded otherwise, with the same amount and reference",
            Self::SameWords => "worded alike, with the same amount",
            Self::AmountAndDate => {
                "the account has this amount on a near day, and nothing else says whether it is the same"
            }
            Self::OtherBalance => {
                "the account has an equal row with another balance, on a day that this file only partly covers"
            }
            Self::AtASeam => {
                "the account has such a row on a day where one download ends and the other begins, so this may be a second one"
            }
        }
    }
}
