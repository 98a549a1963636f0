//! The errors that a user can act on. Any other error is a fault of ours or of the machine.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    Invalid,
    NotFound,
    Conflict,
    TooLarge,
    Forbidden,
}

/// Trying again does not help: a job that meets one fails at once.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub kind: ProblemKind,
    /// Stable, for programs.
    pub code: &'static str,
    pub message: String,
}

impl ProblemKind {
    pub fn error(self, code: &'static str, message: impl Into<String>) -> anyhow::Error {
        Problem { kind: self, code, message: message.into() }.into()
    }
}

pub fn invalid(code: &'static str, message: impl Into<String>) -> anyhow::Error {
    ProblemKind::Invalid.error(code, message)
}

pub fn conflict(code: &'static str, message: impl Into<String>) -> anyhow::Error {
    ProblemKind::Conflict.error(code, message)
}

pub fn not_found(message: impl Into<String>) -> anyhow::Error {
    ProblemKind::NotFound.error("NOT_FOUND", message)
}

pub fn forbidden(code: &'static str, message: impl Into<String>) -> anyhow::Error {
    ProblemKind::Forbidden.error(code, message)
}
