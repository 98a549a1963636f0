//! The fate of each row of a source. An import and its preview follow the same plan.

use std::{
    collections::{HashMap, HashSet},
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
    fate::{Fate, RowStatus},
    identity::Hasher,
    known::{self, Download, Named},
    matching::{
        Likeness,
        chain::Joints,
        exact::{Edges, Incoming, Known, Match, Matcher, step},
        reworded::{self, Facts},
    },
    seams::Seams,
};
use crate::{
    connectors::{Aside, Context, Records, Registry, manual},
    db,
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
        Self { records, rows, days, first_import: Uuid::now_v7() }
    }

    /// Matches the rows against the account as it is now. `sha256` is the source's.
    pub async fn decide(mut self, connection: &mut PgConnection, feed: &Feed, sha256: &[u8; 32]) -> Result<Self> {
        let ids_decide = self.records.ids_decide();
        let mut named = HashMap::new();
        if ids_decide {
            named = known::by_source_id(connection, feed, &self.source_ids()).await?;
            self.decide_asides(connection, feed, &named).await?;
        }
        let Some(days) = self.days.clone() else { return Ok(self) };
        let near_days = reworded::near_days(self.rows.iter().map(|row| row.date));
        let mut known = known::on_days(connection, feed, &near_days, ids_decide).await?;
        let form = self.records.summary().form;
        let mut seams = None;
        if form != manual::ID && !self.records.corrects() {
            let download = Download { sha256: *sha256, days: days.clone() };
            seams = Some(Seams::at_edges(connection, download, &mut known).await?);
        }
        let account = feed.account_id;
        let exactly = spawn_blocking(move || (self.match_exactly(account, &known, &named), self, known));
        let ((rows, unmatched), mut plan, mut known) = exactly.await?;
        if !unmatched.is_empty() {
            let candidates = known::candidates(connection, &unmatched, &form).await?;
            (plan, known) =
                spawn_blocking(move || (plan.match_rewordings(&rows, &candidates, &known, &days), known)).await?;
        }
        if let Some(seams) = seams {
            seams.send_to_review(connection, &mut plan, &mut known, account).await?;
        }
        plan.follow_repeated_ids();
        Ok(plan)
    }

    pub fn has_corrections(&self) -> bool {
        self.records.corrects() && self.rows.iter().any(|row| matches!(row.fate, Fate::Corrected { .. }))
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
        let mut seen = if keys.is_empty() { HashSet::new() } else { known::events(connection, feed, &keys).await? };
        for row in &mut self.rows {
            row.fate = match self.records.aside(row.index as usize) {
                Some(Aside::Event { key, .. }) => Fate::Event { is_new: seen.insert(*key) },
                Some(Aside::Withdrawal { source_id, .. }) => {
                    named.get(source_id).map_or(Fate::NoMovement, |known| known.followed_by(None, self.first_import))
                }
                None => continue,
            };
        }
        Ok(())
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
                let Some(movement @ Movement { amount, balance, .. }) = confirmed(records, row) else { continue };
                let source_id = deciding_id(records, &movement);
                let first = source_id.and_then(|source_id| named.get(source_id));
                if let Some(first) = first.filter(|_| !records.corrects()) {
                    row.fate = first.repeated_by(&movement);
                } else if source_id.is_some_and(|source_id| !seen_ids.insert(source_id)) {
                    row.fate = Fate::NoMovement;
                } else if let Some(first) = first {
                    row.fate = first.followed_by(Some(&movement), self.first_import);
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
        let open = open.filter_map(|(position, row)| Some((position, confirmed(records, row)?.amount)));
        let (positions, amounts): (Vec<usize>, HashSet<Decimal>) =
            open.filter(|(_, amount)| known_amounts.contains(amount)).unzip();
        (positions, unmatched.into_iter().filter(|one| amounts.contains(&one.amount)).map(|one| one.id).collect())
    }

    fn match_rewordings(
        mut self,
        positions: &[usize],
        candidates: &[reworded::Candidate],
        known: &[Known],
        days: &RangeInclusive<NaiveDate>,
    ) -> Self {
        let records = &*self.records;
        let steps = self.rows.iter().map(|row| confirmed(records, row).and_then(|it| step(it.amount, it.balance)));
        let joints = Joints::of(&steps.collect::<Vec<_>>(), known);
        let facts = |position: &usize| {
            let row = &self.rows[*position];
            let mut facts = Facts::of(row.date, &confirmed(records, row)?);
            facts.follows_the_books = joints.after.contains(position);
            facts.leads_to_the_books = joints.before.contains(position);
            Some(facts)
        };
        let facts: Vec<Facts> = positions.iter().filter_map(facts).collect();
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
