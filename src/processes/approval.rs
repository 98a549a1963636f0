//! Maker-checker: who may approve or reject what another person proposed.

use anyhow::{Result, ensure};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::problem::{forbidden, invalid};

const MAX_COMMENT_CHARS: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    Approve,
    Reject,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Remark {
    /// Kept with the record. Up to 2,000 characters.
    #[serde(alias = "reason")]
    pub comment: Option<String>,
}

impl Remark {
    pub(super) fn checked(self) -> Result<Option<String>> {
        let comment = self.comment.filter(|comment| !comment.trim().is_empty());
        let is_short = comment.as_ref().is_none_or(|comment| comment.chars().count() <= MAX_COMMENT_CHARS);
        ensure!(is_short, invalid("INVALID_REQUEST", format!("a comment has up to {MAX_COMMENT_CHARS} characters")));
        Ok(comment)
    }
}

/// People are told apart by name, so a maker is refused with any of their keys.
pub fn refuse_maker(user: Option<&str>, makers: &[&str]) -> Result<()> {
    match user.filter(|user| makers.contains(user)) {
        Some(user) => {
            Err(forbidden("MAKER_CHECKER", format!("{user} proposed this, so another person has to decide on it")))
        }
        None => Ok(()),
    }
}
