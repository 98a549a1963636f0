//! The fate of each row of a source. An import and its preview follow the same plan.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::RangeInclusive,
};

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::PgConnection;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use super::{
    Feed,
    identity::{Hash, Hasher},
    known::{self, Named},
    matching::{
        Likeness,
        exact::{Edges, Incoming, Known, Match, Matcher},
        reworded::{self, Facts},
    },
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
    /// It may be a movement that the account has, and waits for a person to say.
    Review = "review",
    Error = "error",
    /// Not a movement: a zero amount, a total or a balance.
    Skipped = "skipped",
    /// Not yet confirmed by the bank.
    Pending = "pending",
});

#[derive(Clone, Debug)]
pub enum Fate {
    /// A wording that the account has not seen. With a `twin`, it is or may be a movement that the account has.
    New { id: Uuid, hash: Hash, sequence: i32, twin: Option<Box<(Uuid, Likeness)>> },
    /// `learns_id`: the row's source id now names that movement too.
    Seen { movement: Uuid, in_review: bool, learns_id: bool },
    /// Its source id names a movement with another date or amount.
    IdReused,
    /// Unreadable, skipped or pending, as its reading says.
    NoMovement,
}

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
    /// From the first confirmed movement to the last.
    pub days: Option<RangeInclusive<NaiveDate>>,
}

impl Fate {
    /// The row's status, and the reason where it is not plain.
    pub fn status<'a>(&self, reading: &Reading<'a>) -> (RowStatus, Option<&'a str>) {
        match (self, reading) {
            (Self::New { twin: None, .. }, _) => (RowStatus::Staged, None),
            (Self::New { twin: Some(twin), .. }, _) => {
                (if twin.1.is_sure() { RowStatus::Duplicate } else { RowStatus::Review }, Some(twin.1.reason()))
            }
            (Self::Seen { in_review: true, .. }, _) => (RowStatus::Review, Some("it is in review already")),
            (Self::Seen { .. }, _) => (RowStatus::Duplicate, None),
            (Self::IdReused, _) => (RowStatus::Error, Some("sourceId: already used for another date or amount")),
            (Self::NoMovement, Reading::Unreadable(cause)) => (RowStatus::Error, Some(cause)),
            (Self::NoMovement, Reading::Skipped(why)) => (RowStatus::Skipped, Some(why)),
            (Self::NoMovement, Reading::Movement(_)) => (RowStatus::Pending, None),
        }
    }

    /// What the row vouches for. A row in review vouches for a movement of its own, which is kept out of the books.
    pub fn movement(&self) -> Option<Uuid> {
        match self {
            Self::New { twin: Some(twin), .. } if twin.1.is_sure() => Some(twin.0),
            Self::New { id, .. } | Self::Seen { movement: id, .. } => Some(*id),
            Self::IdReused | Self::NoMovement => None,
        }
    }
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

/// The row's movement, if the bank has confirmed it.
fn booked<'a>(records: &'a dyn Records, row: &PlannedRow) -> Option<Movement<'a>> {
    match records.record(row.index as usize).1 {
        Reading::Movement(movement) if !movement.pending => Some(movement),
        _ => None,
    }
}

fn deciding_id<'a>(records: &dyn Records, movement: &Movement<'a>) -> Option<&'a str> {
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
        let is_booked = |row: &&PlannedRow| booked(&*records, row).is_some();
        let days =
            rows.iter().find(is_booked).zip(rows.iter().rfind(is_booked)).map(|(first, last)| first.date..=last.date);
        Self { records, rows, days }
    }

    /// Matches the rows against the account as it is now.
    pub async fn decide(mut self, connection: &mut PgConnection, feed: &Feed) -> Result<Self> {
        let Some(days) = self.days.clone() else { return Ok(self) };
        let own_days = self.rows.chunk_by(|a, b| a.date == b.date).map(|day| reworded::near(day[0].date));
        let near_days = own_days.flat_map(|near| near.start().iter_days().take_while(move |day| near.contains(day)));
        let near_days = Vec::from_iter(near_days.collect::<BTreeSet<_>>());
        let ids_decide = self.records.ids_decide();
        let known = known::on_days(connection, feed, &near_days, ids_decide).await?;
        let named =
            if ids_decide { known::by_source_id(connection, feed, &self.source_ids()).await? } else { HashMap::new() };
        let account = feed.account_id;
        let exactly = spawn_blocking(move || (self.match_exactly(account, &known, &named), self));
        let ((rows, unmatched), mut plan) = exactly.await?;
        if !unmatched.is_empty() {
            let candidates = known::candidates(connection, &unmatched, &plan.records.summary().form).await?;
            plan = spawn_blocking(move || plan.match_rewordings(&rows, &candidates, &days)).await?;
        }
        plan.follow_repeated_ids();
        Ok(plan)
    }

    fn source_ids(&self) -> Vec<&str> {
        self.rows.iter().filter_map(|row| booked(&*self.records, row)?.source_id).collect()
    }

    /// Answers the new rows and the unmatched movements that have an amount in common.
    fn match_exactly(
        &mut self,
        account: Uuid,
        known: &[Known],
        named: &HashMap<String, Named>,
    ) -> (Vec<usize>, Vec<Uuid>) {
        let records = &*self.records;
        let (mut hasher, mut new_ids, mut seen_ids) = (Hasher::new(account), db::OrderedIds::new(), HashSet::new());
        let mut matcher = Matcher::new(known, &named.values().map(|named| named.id).collect());
        for day in self.rows.chunk_by_mut(|a, b| a.date == b.date) {
            let date = day[0].date;
            let (mut unnamed, mut incoming) = (Vec::new(), Vec::new());
            for row in day {
                let Some(movement @ Movement { amount, balance, .. }) = booked(records, row) else { continue };
                let source_id = deciding_id(records, &movement);
                if let Some(first) = source_id.and_then(|source_id| named.get(source_id)) {
                    row.fate = first.fate_of(date, amount);
                } else if source_id.is_some_and(|source_id| !seen_ids.insert(source_id)) {
                    row.fate = Fate::NoMovement;
                } else {
                    incoming.push(Incoming {
                        amount,
                        balance,
                        hash: hasher.hash(date, &movement),
                        has_new_id: source_id.is_some(),
                    });
                    unnamed.push(row);
                }
            }
            let edges =
                self.days.as_ref().map(|days| Edges { first: date == *days.start(), last: date == *days.end() });
            let matches = matcher.match_day(date, &incoming, edges.unwrap_or_default());
            for ((row, incoming), found) in unnamed.into_iter().zip(incoming).zip(matches) {
                row.fate = match found {
                    Match::Same { movement, in_review } => {
                        Fate::Seen { movement, in_review, learns_id: incoming.has_new_id }
                    }
                    Match::New { sequence, doubt } => {
                        let twin = doubt.map(|movement| Box::new((movement, Likeness::OtherBalance)));
                        Fate::New { id: new_ids.next_id(), hash: incoming.hash, sequence, twin }
                    }
                };
            }
        }
        let unmatched: Vec<&Known> = matcher.unmatched().filter(|one| !one.has_id).collect();
        let known_amounts: HashSet<Decimal> = unmatched.iter().map(|one| one.amount).collect();
        let is_open = |row: &PlannedRow| !unmatched.is_empty() && matches!(row.fate, Fate::New { twin: None, .. });
        let open = self.rows.iter().enumerate().filter(|(_, row)| is_open(row));
        let open = open.filter_map(|(position, row)| Some((position, booked(records, row)?.amount)));
        let (positions, amounts): (Vec<usize>, HashSet<Decimal>) =
            open.filter(|(_, amount)| known_amounts.contains(amount)).unzip();
        (positions, unmatched.into_iter().filter(|one| amounts.contains(&one.amount)).map(|one| one.id).collect())
    }

    fn match_rewordings(
        mut self,
        positions: &[usize],
        candidates: &[reworded::Candidate],
        days: &RangeInclusive<NaiveDate>,
    ) -> Self {
        let rows = positions.iter().map(|&position| &self.rows[position]);
        let facts: Vec<Facts> =
            rows.filter_map(|row| Some(Facts::of(row.date, &booked(&*self.records, row)?))).collect();
        for (&position, pair) in positions.iter().zip(reworded::pair(&facts, candidates, days)) {
            if let Fate::New { twin, .. } = &mut self.rows[position].fate {
                *twin = pair.map(Box::new);
            }
        }
        self
    }

    /// A new id that comes again in the same source names what its first row became.
    fn follow_repeated_ids(&mut self) {
        let records = &*self.records;
        let mut firsts: HashMap<&str, Named> = HashMap::new();
        for row in self.rows.iter_mut().take_while(|_| records.ids_decide()) {
            let Some(movement) = booked(records, row) else { continue };
            let Some(source_id) = movement.source_id else { continue };
            match (&row.fate, row.fate.movement()) {
                (Fate::NoMovement, _) => {
                    row.fate =
                        firsts.get(source_id).map_or(Fate::IdReused, |first| first.fate_of(row.date, movement.amount))
                }
                (fate, Some(id)) => {
                    let in_review = fate.status(&Reading::Skipped("")).0 == RowStatus::Review;
                    firsts.insert(source_id, Named { id, in_review, date: row.date, amount: movement.amount });
                }
                _ => {}
            }
        }
    }
}

impl Named {
    fn fate_of(&self, date: NaiveDate, amount: Decimal) -> Fate {
        match (self.date, self.amount) == (date, amount) {
            true => Fate::Seen { movement: self.id, in_review: self.in_review, learns_id: false },
            false => Fate::IdReused,
        }
    }
}
