//! The fate of each row of a source. An import and its preview follow the same plan.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use chrono::NaiveDate;
use futures_util::TryStreamExt;
use rust_decimal::Decimal;
use sqlx::PgConnection;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use super::{
    Feed,
    identity::{Hash, Hasher},
    matching::{Incoming, Known, Match, match_day},
};
use crate::{
    connectors::{Context, Records, Registry},
    db::{self, text_enum},
    problem::invalid,
    statements::{Movement, Reading, Refusal},
};

text_enum!(RowStatus {
    /// A new movement.
    Staged = "staged",
    /// A movement that the account already had.
    Duplicate = "duplicate",
    Error = "error",
    /// Not a movement: a zero amount, a total or a balance.
    Skipped = "skipped",
    /// Not yet confirmed by the bank.
    Pending = "pending",
});

#[derive(Clone, Copy, Debug)]
pub enum Fate {
    New {
        id: Uuid,
        hash: Hash,
        sequence: i32,
    },
    /// `learns_id`: the row's source id now names that movement too.
    Duplicate {
        of: Uuid,
        learns_id: bool,
    },
    /// Its source id names a movement with another date or amount.
    IdReused,
    /// Unreadable, skipped or pending, as its reading says.
    NoMovement,
}

#[derive(Clone, Copy, Debug)]
pub struct PlannedRow {
    pub index: u32,
    /// The row's own, or else that of the row before it.
    date: NaiveDate,
    pub fate: Fate,
}

pub struct Plan {
    pub records: Box<dyn Records>,
    /// By date, and within a day as the source has them.
    pub rows: Vec<PlannedRow>,
}

impl Fate {
    /// The row's status, and the reason if it is not a movement.
    pub fn status<'a>(self, reading: &Reading<'a>) -> (RowStatus, Option<&'a str>) {
        match (self, reading) {
            (Self::New { .. }, _) => (RowStatus::Staged, None),
            (Self::Duplicate { .. }, _) => (RowStatus::Duplicate, None),
            (Self::IdReused, _) => (RowStatus::Error, Some("sourceId: already used for another date or amount")),
            (Self::NoMovement, Reading::Unreadable(cause)) => (RowStatus::Error, Some(cause)),
            (Self::NoMovement, Reading::Skipped(why)) => (RowStatus::Skipped, Some(why)),
            (Self::NoMovement, Reading::Movement(_)) => (RowStatus::Pending, None),
        }
    }

    pub fn movement(self) -> Option<Uuid> {
        match self {
            Self::New { id, .. } | Self::Duplicate { of: id, .. } => Some(id),
            Self::IdReused | Self::NoMovement => None,
        }
    }
}

/// The movement that a source id names.
#[derive(Clone, Copy)]
struct Named {
    id: Uuid,
    date: NaiveDate,
    amount: Decimal,
}

/// Reads a source. Its rows have no fate until [`Plan::decide`].
pub async fn read(
    connectors: &Registry,
    connector: &str,
    context: Context,
    source: Vec<u8>,
) -> Result<Result<Plan, Refusal>> {
    let connector = connectors.get(connector).map_err(|message| invalid("UNKNOWN_CONNECTOR", message))?.clone();
    Ok(spawn_blocking(move || connector.read(&source, &context).map(Plan::undecided)).await?)
}

async fn load_known(
    connection: &mut PgConnection,
    feed: &Feed,
    plan: &Plan,
) -> Result<(Vec<Known>, HashMap<String, Named>)> {
    let dates: Vec<NaiveDate> = plan.rows.chunk_by(|a, b| a.date == b.date).map(|day| day[0].date).collect();
    let ids_decide = plan.records.ids_decide();
    let known = sqlx::query_as(
        "select id, date, amount, hash, sequence,
                $4 and exists (select from source_ids where movement_id = m.id and feed_id = $3) as has_id
         from movements m where account_id = $1 and date = any ($2) and voided_at is null order by date",
    );
    let known = known.bind(feed.account_id).bind(dates).bind(feed.id).bind(ids_decide).fetch(&mut *connection);
    let known = known.try_collect().await?;
    let mut named = HashMap::new();
    if ids_decide {
        let ids: Vec<&str> = plan.rows.iter().filter_map(|row| booked(&*plan.records, row)?.source_id).collect();
        let found: Vec<(String, Uuid, NaiveDate, Decimal)> = sqlx::query_as(
            "select s.source_id, id, date, amount from source_ids s join movements on id = movement_id
             where s.feed_id = $1 and s.account_id = $2 and s.source_id = any ($3) and voided_at is null",
        )
        .bind(feed.id)
        .bind(feed.account_id)
        .bind(ids)
        .fetch_all(&mut *connection)
        .await?;
        named.extend(found.into_iter().map(|(source_id, id, date, amount)| (source_id, Named { id, date, amount })));
    }
    Ok((known, named))
}

/// The row's movement, if the bank has confirmed it.
fn booked<'a>(records: &'a dyn Records, row: &PlannedRow) -> Option<Movement<'a>> {
    match records.record(row.index as usize).1 {
        Reading::Movement(movement) if !movement.pending => Some(movement),
        _ => None,
    }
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
        Self { records, rows }
    }

    /// Matches the rows against the account as it is now.
    pub async fn decide(mut self, connection: &mut PgConnection, feed: &Feed) -> Result<Self> {
        let (known, named) = load_known(connection, feed, &self).await?;
        let account = feed.account_id;
        let decided = spawn_blocking(move || {
            self.match_rows(account, &known, named);
            self
        });
        Ok(decided.await?)
    }

    /// `known` is in order of date.
    fn match_rows(&mut self, account: Uuid, known: &[Known], mut named: HashMap<String, Named>) {
        let records = &*self.records;
        let mut hasher = Hasher::new(account);
        let mut new_ids = db::OrderedIds::new();
        for day in self.rows.chunk_by_mut(|a, b| a.date == b.date) {
            let date = day[0].date;
            let (mut unnamed, mut incoming, mut by_id) = (Vec::new(), Vec::new(), Vec::new());
            for row in day {
                let Some(movement) = booked(records, row) else { continue };
                let source_id = movement.source_id.filter(|_| records.ids_decide());
                if let Some(source_id) = source_id {
                    if named.contains_key(source_id) {
                        by_id.push((row, source_id, movement.amount));
                        continue;
                    }
                    // Its movement is known once the day is matched, and a repeat of the id waits for that.
                    named.insert(source_id.to_owned(), Named { id: Uuid::nil(), date, amount: movement.amount });
                }
                let hash = hasher.hash(date, &movement);
                incoming.push(Incoming { amount: movement.amount, hash, has_new_id: source_id.is_some() });
                unnamed.push((row, source_id));
            }
            let taken: HashSet<Uuid> = by_id.iter().map(|(_, source_id, _)| named[*source_id].id).collect();
            let of_day = &known[known.partition_point(|m| m.date < date)..known.partition_point(|m| m.date <= date)];
            let matches = match_day(&incoming, of_day, &taken);
            for (((row, source_id), incoming), found) in unnamed.into_iter().zip(incoming).zip(matches) {
                row.fate = match found {
                    Match::New { sequence } => Fate::New { id: new_ids.next_id(), hash: incoming.hash, sequence },
                    Match::Same(of) => Fate::Duplicate { of, learns_id: source_id.is_some() },
                };
                if let Some((named, id)) =
                    source_id.and_then(|source_id| named.get_mut(source_id)).zip(row.fate.movement())
                {
                    named.id = id;
                }
            }
            for (row, source_id, amount) in by_id {
                let first = named[source_id];
                let agrees = (first.date, first.amount) == (date, amount);
                row.fate = if agrees { Fate::Duplicate { of: first.id, learns_id: false } } else { Fate::IdReused };
            }
        }
    }
}
