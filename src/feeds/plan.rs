//! The fate of each row of a source. An import and its preview follow the same plan.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use anyhow::Result;
use chrono::NaiveDate;
use sqlx::PgConnection;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use super::{
    Feed,
    fate::{Fate, News, RowStatus},
    matches,
    named::{self, Named, SeenEvent},
    replacements::{self, Replacement},
    review::Decision,
    room::Room,
};
use crate::{
    connectors::{Aside, Context, Records, Registry},
    problem::invalid,
    statements::{Movement, Reading, Refusal},
};

pub struct PlannedRow {
    pub index: u32,
    /// The row's own, or else that of the row before it.
    pub date: NaiveDate,
    pub fate: Fate,
}

pub struct Plan {
    pub records: Box<dyn Records>,
    /// By date, and within a day as the source has them.
    pub rows: Vec<PlannedRow>,
    /// From the first confirmed movement to the last.
    pub days: Option<RangeInclusive<NaiveDate>>,
    /// The import that first brought the source. Ids grow with time, so it tells which of two sources is the newer.
    pub first_import: Uuid,
    /// The imports whose rows it repeats in their own layout.
    pub overlaps: Vec<Uuid>,
    /// The open reviews that it decides.
    pub settled: Vec<Decision>,
    /// The rows of earlier files that it replaces or deletes.
    pub replaces: Vec<Replacement>,
}

/// What is being planned.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub connector: &'a str,
    pub sha256: &'a [u8; 32],
    /// The import, if it may have staged some of the rows already.
    pub import: Option<Uuid>,
}

/// Reads a source. Its rows have no fate until [`Plan::decide`]. A caller that is in a transaction cannot wait for
/// room, and is bounded by its share of the connections.
pub async fn read(
    connectors: &Registry,
    connector: &str,
    context: Context,
    source: Vec<u8>,
    room: Option<Room>,
) -> Result<Result<Plan, Refusal>> {
    let connector = connectors.get(connector).map_err(|message| invalid("UNKNOWN_CONNECTOR", message))?.clone();
    let _if_dropped = context.abandoned.clone().drop_guard();
    let read = move || {
        let _room = room;
        connector.read(&source, &context).map(Plan::undecided)
    };
    Ok(spawn_blocking(read).await?)
}

/// The row's movement, if the bank has confirmed it.
pub fn confirmed<'a>(records: &'a dyn Records, row: &PlannedRow) -> Option<Movement<'a>> {
    match records.record(row.index as usize).1 {
        Reading::Movement(movement) if !movement.pending => Some(movement),
        _ => None,
    }
}

pub fn deciding_id<'a>(records: &dyn Records, movement: &Movement<'a>) -> Option<&'a str> {
    movement.source_id.filter(|_| records.ids_decide())
}

impl Plan {
    fn undecided(records: Box<dyn Records>) -> Self {
        let mut date = NaiveDate::default();
        let row = |index: usize| {
            if let (_, Reading::Movement(Movement { date: Some(own), .. })) = records.record(index) {
                date = own;
            }
            PlannedRow { index: index as u32, date, fate: Fate::NoMovement }
        };
        let mut rows: Vec<PlannedRow> = (0..records.count()).map(row).collect();
        rows.sort_unstable_by_key(|row| (row.date, row.index));
        let is_confirmed = |row: &&PlannedRow| confirmed(&*records, row).is_some();
        let days = rows
            .iter()
            .find(is_confirmed)
            .zip(rows.iter().rfind(is_confirmed))
            .map(|(first, last)| first.date..=last.date);
        Self {
            records,
            rows,
            days,
            first_import: Uuid::now_v7(),
            overlaps: Vec::new(),
            settled: Vec::new(),
            replaces: Vec::new(),
        }
    }

    /// Matches the rows against the account as it is now.
    pub async fn decide(mut self, connection: &mut PgConnection, feed: &Feed, occasion: Occasion<'_>) -> Result<Self> {
        (self.overlaps, self.settled, self.replaces) = Default::default();
        let mut named = HashMap::new();
        if self.records.ids_decide() {
            named = named::by_source_id(connection, feed, &self.source_ids()).await?;
            self.decide_asides(connection, feed, &named).await?;
        } else if self.follow_the_same_file(connection, feed, occasion).await? {
            return Ok(self);
        }
        let mut open = self.decide_by_ids(&named);
        if !self.records.ids_decide() {
            replacements::decide(connection, feed, &mut self, &mut open).await?;
        }
        let mut plan = matches::decide(connection, self, open, feed, occasion).await?;
        plan.follow_repeated_ids();
        Ok(plan)
    }

    /// Whether staging it changes what is in the journal.
    pub fn changes_the_books(&self) -> bool {
        !self.settled.is_empty()
            || !self.replaces.is_empty()
            || self.records.corrects() && self.rows.iter().any(|row| matches!(row.fate, Fate::Corrected { .. }))
    }

    /// If a live import has read these bytes in this way, each row is what it was there.
    async fn follow_the_same_file(
        &mut self,
        connection: &mut PgConnection,
        feed: &Feed,
        occasion: Occasion<'_>,
    ) -> Result<bool> {
        let first = sqlx::query_scalar(
            "select id from imports where feed_id = $1 and sha256 = $2 and account_id = $3 and id is distinct from $4 and undone_at is null
               and staged_through = $5 and row_count = $5 and unreadable = 0 and feed_settings = $6 and summary -> 'layout' = $7
             order by id limit 1",
        );
        let first = first.bind(feed.id).bind(occasion.sha256).bind(feed.account_id).bind(occasion.import);
        let first =
            first.bind(self.rows.len() as i32).bind(feed.reading_settings()).bind(self.records.summary().layout);
        let Some(first): Option<Uuid> = first.fetch_optional(&mut *connection).await? else { return Ok(false) };
        let before = sqlx::query_as(
            "select movement_id, status = 'review' from source_rows where import_id = $1 order by position",
        );
        let before: Vec<(Option<Uuid>, bool)> = before.bind(first).fetch_all(connection).await?;
        let reads_alike = |(row, (movement, _)): (&PlannedRow, &(Option<Uuid>, bool))| {
            confirmed(&*self.records, row).is_some() == movement.is_some()
        };
        if !self.rows.iter().zip(&before).all(reads_alike) {
            return Ok(false);
        }
        for (row, (movement, in_review)) in self.rows.iter_mut().zip(before) {
            row.fate =
                movement.map_or(Fate::NoMovement, |movement| Fate::Seen { movement, in_review, learns_id: false });
        }
        self.overlaps = vec![first];
        Ok(true)
    }

    fn source_ids(&self) -> Vec<&str> {
        let named = |row: &PlannedRow| match self.records.aside(row.index as usize) {
            Some(Aside::Withdrawal { source_id, .. }) => Some(source_id),
            _ => confirmed(&*self.records, row)?.source_id,
        };
        self.rows.iter().filter_map(named).collect()
    }

    async fn decide_asides(
        &mut self,
        connection: &mut PgConnection,
        feed: &Feed,
        named: &HashMap<String, Named>,
    ) -> Result<()> {
        let key = |row: &PlannedRow| match self.records.aside(row.index as usize)? {
            Aside::Event { key, .. } => Some(*key),
            Aside::Withdrawal { .. } => None,
        };
        let keys: Vec<[u8; 32]> = self.rows.iter().filter_map(key).collect();
        let mut seen = if keys.is_empty() { HashMap::new() } else { named::events(connection, feed, &keys).await? };
        for row in &mut self.rows {
            row.fate = match self.records.aside(row.index as usize) {
                Some(Aside::Event { key, digest, .. }) => {
                    let (import, may_change) = (self.first_import, self.records.corrects());
                    let news =
                        seen.get(key).map_or(News::First, |before| before.followed_by(digest, import, may_change));
                    if !matches!(news, News::Nothing | News::Refused) {
                        seen.insert(*key, SeenEvent { digest: Some(digest), import_id: Some(import) });
                    }
                    Fate::Event(news)
                }
                Some(Aside::Withdrawal { source_id, .. }) => {
                    named.get(source_id).map_or(Fate::NoMovement, |known| known.followed_by(None, self.first_import))
                }
                None => continue,
            };
        }
        Ok(())
    }

    /// Answers the positions of the confirmed rows that are left to matching.
    fn decide_by_ids(&mut self, named: &HashMap<String, Named>) -> Vec<usize> {
        let (records, mut seen_ids, mut open) = (&*self.records, HashSet::new(), Vec::new());
        for (position, row) in self.rows.iter_mut().enumerate() {
            let Some(movement) = confirmed(records, row) else { continue };
            let source_id = deciding_id(records, &movement);
            let first = source_id.and_then(|source_id| named.get(source_id));
            if let Some(first) = first.filter(|_| !records.corrects()) {
                row.fate = first.repeated_by(&movement);
            } else if source_id.is_some_and(|source_id| !seen_ids.insert(source_id)) {
                row.fate = Fate::NoMovement;
            } else if let Some(first) = first {
                row.fate = first.followed_by(Some(&movement), self.first_import);
            } else {
                open.push(position);
            }
        }
        open
    }

    /// A new id that comes again in the same source names what its first row became.
    fn follow_repeated_ids(&mut self) {
        let records = &*self.records;
        let mut firsts: HashMap<&str, (Uuid, bool, Movement<'_>)> = HashMap::new();
        for row in self.rows.iter_mut().take_while(|_| records.ids_decide()) {
            let Some(movement @ Movement { source_id: Some(source_id), .. }) = confirmed(records, row) else {
                continue;
            };
            if let Some(id) = row.fate.movement() {
                firsts.insert(source_id, (id, row.fate.status(&Reading::Skipped("")).0 == RowStatus::Review, movement));
            } else if matches!(row.fate, Fate::NoMovement) {
                let first = firsts
                    .get(source_id)
                    .map(|(id, in_review, first)| Named::of(*id, *in_review, first, self.first_import));
                row.fate = first.map_or(Fate::IdReused, |first| first.repeated_by(&movement));
            }
        }
    }
}
