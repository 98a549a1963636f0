//! A file that is previewed, as the reconciliation would see it once imported.

use std::{collections::HashSet, ops::RangeInclusive};

use chrono::NaiveDate;
use uuid::Uuid;

use super::{
    GapRow, RowKind,
    balances::Stated,
    coverage::{Header, Span},
    rows::Row,
};
use crate::{
    connectors::Summary,
    feeds::{preview::PreviewRow, results::RowStatus},
    statements::{Period, StatedBalance},
};

#[derive(Default)]
pub struct Draft {
    pub(super) header: Header,
    pub(super) stated: Vec<Stated>,
    new_rows: Vec<Row>,
    /// The account's movements that it has too.
    known: HashSet<Uuid>,
}

impl Draft {
    pub fn of(summary: &Summary, days: Option<RangeInclusive<NaiveDate>>, rows: &[PreviewRow]) -> Self {
        let id = Uuid::now_v7();
        let header = Header {
            id,
            first_day: days.as_ref().map(|days| *days.start()),
            last_day: days.as_ref().map(|days| *days.end()),
            period_start: summary.period.map(|period| period.start),
            period_end: summary.period.map(|period| period.end),
            opening: summary.opening.map(|opening| opening.amount),
            opening_day: summary.opening.map(|opening| opening.date),
            closing: summary.closing.map(|closing| closing.amount),
            closing_day: summary.closing.map(|closing| closing.date),
            proven: summary.proven,
            unreadable: 0,
        };
        let new_row = |row: &PreviewRow| {
            let kind = match row.status {
                RowStatus::Staged => RowKind::Posted,
                RowStatus::Review => RowKind::InReview,
                _ => return None,
            };
            let (date, amount, description) = (row.date?, row.amount?, String::new());
            let shown = GapRow { kind, date, amount, description, entry_id: None, entry_number: None };
            Some(Row { id: Uuid::nil(), shown, imports: vec![id], is_instalment: false })
        };
        // A statement with balances borders a seam. Only the rows of one without can lie inside it.
        let fillers = if header.opening.or(header.closing).is_some() { &[] } else { rows };
        Self {
            header,
            stated: summary
                .balances
                .iter()
                .map(|&StatedBalance { date, amount }| Stated { date, amount, import: id })
                .collect(),
            new_rows: fillers.iter().filter_map(new_row).collect(),
            known: rows.iter().filter_map(|row| row.duplicate_of).collect(),
        }
    }

    pub(super) fn days(&self) -> Option<Period> {
        Span::of(&self.header).map(|span| span.days)
    }

    pub(super) fn add_to(&self, rows: &mut Vec<Row>) {
        rows.iter_mut().filter(|row| self.known.contains(&row.id)).for_each(|row| row.imports.push(self.header.id));
        rows.extend_from_slice(&self.new_rows);
    }
}
