//! What matching is told of how a source writes its rows.

use serde_json::Value;

use crate::{
    connectors::{fintoc, manual, statement_files},
    matching::{Dates, Layout},
    statements::{AccountKind, DateHeading},
};

/// Of the rows that a feed with this connector has given ids to. A feed of files gets them only by hand.
pub fn of_named(connector: &str) -> Layout {
    let connector = if connector == statement_files::ID { manual::ID } else { connector };
    of(connector, connector.to_owned(), None, AccountKind::Account, false)
}

/// `layout` is that of the source's summary.
pub fn of(connector: &str, form: String, layout: Option<&Value>, kind: AccountKind, has_balances: bool) -> Layout {
    let column = |role: &str| layout?["columns"][role].as_str();
    let dates = match (connector, column("date").map(DateHeading::of)) {
        (fintoc::ID, _) | (statement_files::ID, None) => Dates::Stated,
        (statement_files::ID, _) if column("post_date").is_some() => Dates::Stated,
        (statement_files::ID, Some(DateHeading::Posting)) => Dates::Posting,
        (statement_files::ID, _) if kind == AccountKind::Card => Dates::Purchase,
        (statement_files::ID, _) if has_balances => Dates::Posting,
        (statement_files::ID, Some(DateHeading::Purchase)) => Dates::Purchase,
        (statement_files::ID, _) => Dates::Unnamed,
        _ => Dates::Loose,
    };
    Layout { name: form, dates, reference_column: column("reference").map(|name| name.trim().to_lowercase()) }
}
