//! Why a file, or one of its rows, cannot be read.

use super::words;

const MAX_QUOTED_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Refusal {
    /// Stable, and listed in `docs/statements.md`.
    pub code: &'static str,
    pub line: Option<u32>,
    /// The cause and the way out.
    pub message: String,
}

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, line: None, message: message.into() }
    }

    pub(super) fn at(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(super) fn too_large(what: impl std::fmt::Display) -> Self {
        Self::new("FILE_TOO_LARGE", format!("{what}; download a shorter period"))
    }

    pub(super) fn truncated(what: &str) -> Self {
        Self::new("TRUNCATED_FILE", format!("the file is cut short: {what}; download it again"))
    }

    pub(super) fn corrupt(what: &str, cause: impl std::fmt::Display) -> Self {
        let cause = words::clean(&cause.to_string()).chars().take(200).collect::<String>();
        Self::new("CORRUPT_FILE", format!("the {what} is damaged or cut short ({cause}); download it again"))
    }

    pub(super) fn unsupported(code: &'static str, what: &str) -> Self {
        Self::new(code, format!("this is {what}; download the statement as Excel, CSV, OFX, CAMT.053 or MT940 instead"))
    }

    /// The fault of one row, as the reason to refuse the whole file.
    pub(super) fn for_whole_file(mut self) -> Self {
        // Where a setting reads the row, leaving it out is no way out.
        if !self.message.contains("config") {
            self.message.push_str("; correct the row, or use --partial to import the others");
        } else if matches!(self.code, "OTHER_CURRENCY" | "UNREADABLE_DATE") {
            self.message.push_str("; or else use --partial, which leaves such rows out of the books");
        }
        self
    }
}

/// Text from the file, made safe and short enough for a message.
pub(super) fn quote(text: &str) -> String {
    let text = words::clean(text);
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

pub(super) fn quote_all<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().take(20).map(quote).collect::<Vec<_>>().join(", ")
}
