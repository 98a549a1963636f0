//! Adding events to the log, in the transaction that causes them.

use std::io::Write;

use anyhow::Result;
use sqlx::PgConnection;
use uuid::{Builder, Uuid};

use super::{Event, listeners, webhooks};
use crate::{queue::Origin, secrets::random_bytes};

/// A delivery reads its event's whole block, so blocks are kept small.
pub(super) const BLOCK_EVENTS: i32 = 250;
const IDS_AT_ONCE: usize = 64;

/// What a publication's events have in common.
#[derive(Clone, Copy)]
pub struct Cause<'a> {
    pub origin: &'a Origin,
    pub feed: Option<&'a str>,
    pub connector: Option<&'a str>,
    /// They tell of history, and not of something that has just happened.
    pub backfill: bool,
}

impl<'a> Cause<'a> {
    pub fn of(origin: &'a Origin) -> Self {
        Self { origin, feed: None, connector: None, backfill: false }
    }
}

#[derive(Default)]
struct NewBlock {
    trace_id: Option<Uuid>,
    count: i32,
    types: Vec<String>,
    lines: Vec<u8>,
}

#[derive(Default)]
#[must_use = "events are lost unless published"]
pub struct Publication {
    blocks: Vec<NewBlock>,
    spare_ids: Vec<Uuid>,
    trace_id: Option<Uuid>,
}

/// Both included.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Sequences {
    pub first: i64,
    pub last: i64,
}

impl Publication {
    pub fn of<E: Event>(event: &E) -> Result<Self> {
        let mut publication = Self::default();
        publication.add(event)?;
        Ok(publication)
    }

    /// The events added from now on belong to this trace, and not to that of the cause.
    pub fn in_trace(&mut self, trace_id: Uuid) -> &mut Self {
        self.trace_id = Some(trace_id);
        self
    }

    pub fn add<E: Event>(&mut self, event: &E) -> Result<()> {
        self.add_named(E::TYPE, event)
    }

    /// The type has no white space.
    pub fn add_named(&mut self, r#type: &str, data: &impl serde::Serialize) -> Result<()> {
        if self.spare_ids.is_empty() {
            let bytes = random_bytes::<{ 16 * IDS_AT_ONCE }>()?;
            self.spare_ids
                .extend(bytes.as_chunks().0.iter().map(|bytes| Builder::from_random_bytes(*bytes).into_uuid()));
        }
        if self.blocks.last().is_none_or(|block| block.count == BLOCK_EVENTS || block.trace_id != self.trace_id) {
            let size = self.blocks.last().map_or(0, |block| block.lines.len() * 9 / 8);
            self.blocks.push(NewBlock {
                trace_id: self.trace_id,
                lines: Vec::with_capacity(size),
                ..NewBlock::default()
            });
        }
        if let Some((block, id)) = self.blocks.last_mut().zip(self.spare_ids.pop()) {
            write!(block.lines, "{id} {type} ")?;
            serde_json::to_writer(&mut block.lines, data)?;
            block.lines.push(b'\n');
            block.count += 1;
            if !block.types.iter().any(|known| known == r#type) {
                block.types.push(r#type.to_owned());
            }
        }
        Ok(())
    }

    /// Logs the events, and queues their way to the endpoints and listeners that want any of them.
    pub async fn publish(self, connection: &mut PgConnection, cause: Cause<'_>) -> Result<()> {
        let mut types: Vec<String> = self.blocks.iter().flat_map(|block| block.types.clone()).collect();
        types.sort();
        types.dedup();
        let Some(sequences) = self.append(connection, cause).await? else { return Ok(()) };
        webhooks::fan_out(connection, cause, sequences, &types).await?;
        listeners::tell(connection, cause, sequences, &types).await
    }

    pub(super) async fn append(self, connection: &mut PgConnection, cause: Cause<'_>) -> Result<Option<Sequences>> {
        let total: i64 = self.blocks.iter().map(|block| i64::from(block.count)).sum();
        if total == 0 {
            return Ok(None);
        }
        let (mut traces, mut counts, mut types, mut lines, mut offsets) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for block in self.blocks {
            offsets.push(offsets.last().zip(counts.last()).map_or(0, |(offset, count)| offset + count));
            traces.push(block.trace_id.unwrap_or(cause.origin.trace_id));
            counts.push(block.count);
            types.push(block.types.join(" "));
            lines.push(String::from_utf8(block.lines)?);
        }
        let last: i64 = sqlx::query_scalar(
            "with stream as (
                insert into event_streams as s values ($1, $2)
                on conflict (organization_id) do update set last_sequence = s.last_sequence + $2 returning last_sequence),
             blocks as (
                insert into event_blocks (organization_id, first_sequence, trace_id, backfill, feed, connector, count, types, lines)
                select $1, (select last_sequence from stream) - $2 + before + 1, trace, $4, $5, $6,
                       count, string_to_array(types, ' '), lines
                from (select unnest($7::int[]), unnest($8::text[]), unnest($9::text[]), unnest($10::int[]), unnest($3::uuid[]))
                     as block (count, types, lines, before, trace))
             select last_sequence from stream",
        )
        .bind(cause.origin.organization)
        .bind(total)
        .bind(traces)
        .bind(cause.backfill)
        .bind(cause.feed)
        .bind(cause.connector)
        .bind(counts)
        .bind(types)
        .bind(lines)
        .bind(offsets)
        .fetch_one(connection)
        .await?;
        Ok(Some(Sequences { first: last - total + 1, last }))
    }
}
