//! Reading the event log behind a cursor that never skips an event.

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{
    block::{Block, Envelope, select_blocks},
    publish::BLOCK_EVENTS,
};
use crate::{
    access::OrganizationId,
    db::Pool,
    page::{Page, PageRequest},
};

/// A position and the index of an event in its block make one number.
const PER_POSITION: i64 = 1000;
const _: () = assert!(BLOCK_EVENTS as i64 <= PER_POSITION);
const BLOCKS_AT_ONCE: usize = 8;
const MAX_POSITIONED_AT_ONCE: i64 = 10_000;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoggedEvent {
    #[serde(flatten)]
    #[schema(value_type = Envelope<serde_json::Value>, inline)]
    pub envelope: Envelope<Box<RawValue>>,
    pub organization: String,
    /// Counts the organization's events from 1, with no gaps.
    pub sequence: i64,
    pub feed: Option<String>,
    pub backfill: bool,
    pub trace_id: String,
}

/// One organization's events, or with `None` those of all.
///
/// Every page that has events has a cursor. An empty page means that the reader has caught up, and should keep its own.
pub async fn read(
    pool: &Pool,
    of: Option<OrganizationId>,
    only_type: Option<&str>,
    request: &PageRequest,
) -> Result<Page<LoggedEvent>> {
    let (mut after, wanted) = (Cursor::read(request, of.is_some())?, request.rows()? as usize - 1);
    if of.is_none() {
        assign_positions(pool).await?;
    }
    let (mut items, mut last) = (Vec::new(), None);
    loop {
        let blocks = blocks_after(pool, of, only_type, after).await?;
        for event in blocks.iter().flat_map(Block::events) {
            let event = event?;
            let block = event.block;
            let among_all = block.position.unwrap_or(0) * PER_POSITION + event.sequence - block.first_sequence;
            let place = if of.is_some() { event.sequence } else { among_all };
            if place > after && only_type.is_none_or(|only| only == event.r#type) && items.len() < wanted {
                last = Some(place);
                items.push(LoggedEvent {
                    envelope: event.envelope()?,
                    organization: block.organization.clone(),
                    sequence: event.sequence,
                    feed: block.feed.clone(),
                    backfill: block.backfill,
                    trace_id: block.trace_id.simple().to_string(),
                });
            }
            after = after.max(place);
        }
        if items.len() == wanted || blocks.len() < BLOCKS_AT_ONCE {
            return Ok(Page { items, next_cursor: last.map(|place| Cursor::write(place, of.is_some())) });
        }
    }
}

/// From the block that holds the place `after`, or the next.
async fn blocks_after(
    pool: &Pool,
    of: Option<OrganizationId>,
    only_type: Option<&str>,
    after: i64,
) -> Result<Vec<Block>> {
    let query = match of {
        Some(_) => select_blocks!(
            "organization_id = $3 and ($1::text is null or $1 = any (types))
             and first_sequence + count - 1 > $4 and first_sequence > $4 - $5 order by first_sequence limit $2"
        ),
        None => select_blocks!(
            "$3::bigint is null and ($1::text is null or $1 = any (types)) and position >= $4 / $5 order by position limit $2"
        ),
    };
    let query =
        sqlx::query_as(query).bind(only_type).bind(BLOCKS_AT_ONCE as i64).bind(of).bind(after).bind(PER_POSITION);
    Ok(query.fetch_all(pool).await?)
}

/// One organization's cursor is a sequence number. That of all is marked, so that the two cannot be confused.
struct Cursor;

impl Cursor {
    fn write(place: i64, is_of_one: bool) -> String {
        format!("{}{place}", if is_of_one { "" } else { "all-" })
    }

    fn read(request: &PageRequest, is_of_one: bool) -> Result<i64> {
        let unmarked =
            |cursor: &String| if is_of_one { cursor.clone() } else { cursor.strip_prefix("all-").unwrap_or("").into() };
        let after = PageRequest { cursor: request.cursor.as_ref().map(unmarked), limit: None }.after::<i64>()?;
        Ok(after.unwrap_or(0).max(0))
    }
}

/// Transactions of different organizations commit in any order, so their blocks are put in line only once they have.
async fn assign_positions(pool: &Pool) -> Result<()> {
    let mut tx = pool.begin().await?;
    sqlx::query("select pg_advisory_xact_lock(hashtext('habilitalo event positions'))").execute(&mut *tx).await?;
    loop {
        let assigned = sqlx::query(
            "update event_blocks b set position = (select coalesce(max(position), 0) from event_blocks) + place
             from (select *, row_number() over (order by organization_id, first_sequence) as place
                   from (select organization_id, first_sequence from event_blocks where position is null order by 1, 2 limit $1) new) new
             where (b.organization_id, b.first_sequence) = (new.organization_id, new.first_sequence)",
        );
        let assigned = assigned.bind(MAX_POSITIONED_AT_ONCE).persistent(false).execute(&mut *tx).await?;
        if assigned.rows_affected() < MAX_POSITIONED_AT_ONCE as u64 {
            return Ok(tx.commit().await?);
        }
    }
}
