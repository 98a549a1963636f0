//! Stored events, and the two shapes in which they are shown.

use std::ops::Range;

use anyhow::{Context, Result};
use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::{FromRow, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{CanonicalEvent, Meta, canonical::SOURCE};
use crate::access::OrganizationId;

/// A run of one organization's events.
#[derive(FromRow)]
pub(super) struct Block {
    pub organization: String,
    pub first_sequence: i64,
    pub position: Option<i64>,
    pub created_at: DateTime<Utc>,
    pub trace_id: Uuid,
    pub backfill: bool,
    pub feed: Option<String>,
    pub connector: Option<String>,
    lines: String,
    #[sqlx(skip)]
    line_ranges: std::sync::OnceLock<Vec<Range<usize>>>,
}

macro_rules! select_blocks {
    ($rest:literal) => {
        concat!(
            "select (select name from organizations o where o.id = organization_id) as organization, first_sequence, position,
                    created_at, trace_id, backfill, feed, connector, lines from event_blocks where ",
            $rest
        )
    };
}
pub(super) use select_blocks;

pub(super) struct Stored<'a> {
    pub block: &'a Block,
    pub sequence: i64,
    pub id: Uuid,
    pub r#type: &'a str,
    data: &'a str,
}

/// The protocol's appendix B.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Envelope<D> {
    pub event_type: String,
    /// The same in every delivery of the event.
    pub event_id: Uuid,
    pub source: &'static str,
    #[schema(format = DateTime)]
    pub timestamp: String,
    #[schema(value_type = Object)]
    pub data: D,
}

impl Block {
    pub async fn get(db: impl PgExecutor<'_>, organization: OrganizationId, first_sequence: i64) -> Result<Self> {
        let query = sqlx::query_as(select_blocks!("organization_id = $1 and first_sequence = $2"));
        Ok(query.bind(organization).bind(first_sequence).fetch_one(db).await?)
    }

    fn line_ranges(&self) -> &[Range<usize>] {
        self.line_ranges.get_or_init(|| {
            let mut start = 0;
            self.lines.match_indices('\n').map(|(end, _)| std::mem::replace(&mut start, end + 1)..end).collect()
        })
    }

    pub fn event(&self, sequence: i64) -> Result<Stored<'_>> {
        let parse = || {
            let range = self.line_ranges().get(usize::try_from(sequence - self.first_sequence).ok()?)?;
            let (id, rest) = self.lines[range.clone()].split_once(' ')?;
            let (r#type, data) = rest.split_once(' ')?;
            Some(Stored { block: self, sequence, id: id.parse().ok()?, r#type, data })
        };
        parse().with_context(|| format!("event {sequence} of {} is damaged", self.organization))
    }

    pub fn events(&self) -> impl Iterator<Item = Result<Stored<'_>>> {
        (self.first_sequence..).take(self.line_ranges().len()).map(|sequence| self.event(sequence))
    }
}

impl<'a> Stored<'a> {
    pub fn envelope<D: serde::Deserialize<'a>>(&self) -> Result<Envelope<D>> {
        Ok(Envelope {
            event_type: self.r#type.to_owned(),
            event_id: self.id,
            source: SOURCE,
            timestamp: self.block.created_at.to_rfc3339_opts(SecondsFormat::Millis, true),
            data: serde_json::from_str(self.data)?,
        })
    }

    pub fn canonical(&self) -> Result<CanonicalEvent<&'a RawValue>> {
        let Block { organization, connector, trace_id, created_at, .. } = self.block;
        let connector = connector.as_deref().unwrap_or(SOURCE).to_owned();
        let meta = Meta { connector, tenant: organization.clone(), trace_id: trace_id.simple().to_string() };
        Ok(CanonicalEvent::recorded(self.id, *created_at, self.r#type, serde_json::from_str(self.data)?, meta))
    }
}
