//! Sending to review the rows that may as well be a second movement, on the days where a source meets other downloads.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    fate::Fate,
    identity::{Hash, Hasher},
    known::{self, Download},
    matching::{
        Likeness,
        exact::{Known, next_sequences},
        seam::{self, Neighbour, Row},
    },
    plan::{Plan, confirmed, deciding_id},
};
use crate::db::OrderedIds;

pub struct Seams {
    source: Download,
    by_day: BTreeMap<NaiveDate, Seam>,
}

struct Seam {
    neighbours: Vec<Neighbour>,
    /// Every wording of the day.
    known: Vec<Known>,
}

impl Seams {
    /// Those of the source's first and last day. Their neighbours are moved last in their day of `known`, so that a
    /// row is paired first with a movement that is surely within the source.
    pub async fn at_edges(connection: &mut PgConnection, source: Download, known: &mut [Known]) -> Result<Self> {
        let edges = HashSet::from([*source.days.start(), *source.days.end()]);
        let mut seams = Self { source, by_day: BTreeMap::new() };
        for date in edges {
            seams.look_at(connection, date, known, false).await?;
        }
        Ok(seams)
    }

    /// The plan's rows have been matched with `known`.
    pub async fn send_to_review(
        mut self,
        connection: &mut PgConnection,
        plan: &mut Plan,
        known: &mut [Known],
        account: Uuid,
    ) -> Result<()> {
        let is_shared = |fate: &Fate| matches!(fate, Fate::Seen { .. } | Fate::New { twin: Some(_), .. });
        let mut shared_days = plan.rows.iter().filter(|row| is_shared(&row.fate)).map(|row| row.date);
        if let Some(date) = shared_days.next().filter(|&first| shared_days.all(|date| date == first)) {
            self.look_at(connection, date, known, true).await?;
        }
        self.raise_doubts(plan, account);
        Ok(())
    }

    async fn look_at(
        &mut self,
        connection: &mut PgConnection,
        date: NaiveDate,
        known: &mut [Known],
        is_only_shared_day: bool,
    ) -> Result<()> {
        let day = known.partition_point(|one| one.date < date)..known.partition_point(|one| one.date <= date);
        let day = &mut known[day];
        if day.is_empty() {
            return Ok(());
        }
        let movements: Vec<Uuid> = day.iter().map(Known::movement).collect();
        let neighbours = known::neighbours(connection, &self.source, date, &movements, is_only_shared_day).await?;
        if !neighbours.is_empty() {
            let ids: HashSet<Uuid> = neighbours.iter().map(|one| one.id).collect();
            day.sort_by_key(|one| ids.contains(&one.movement()));
            self.by_day.insert(date, Seam { neighbours, known: day.to_vec() });
        }
        Ok(())
    }

    fn raise_doubts(&self, plan: &mut Plan, account: Uuid) {
        let (mut hasher, mut new_ids) = (Hasher::new(account), OrderedIds::new());
        for (&date, seam) in &self.by_day {
            let repeated = repeated_references(plan, &seam.neighbours);
            let repeated = repeated.iter().map(String::as_str).collect();
            let records = &*plan.records;
            let day = plan.rows.iter_mut().filter(|row| row.date == date);
            let (mut fates, rows): (Vec<&mut Fate>, Vec<Row<'_>>) = day
                .filter_map(|row| {
                    let movement =
                        confirmed(records, row).filter(|movement| deciding_id(records, movement).is_none())?;
                    let taken_for = row.fate.movement();
                    Some((&mut row.fate, Row { movement, taken_for }))
                })
                .unzip();
            let mut sequences = seam.next_sequences(&fates, &rows);
            for index in seam::doubtful(&rows, &seam.neighbours, &repeated) {
                let Row { movement, taken_for } = &rows[index];
                let doubt = taken_for.map(|neighbour| Box::new((neighbour, Likeness::AtASeam)));
                match &mut *fates[index] {
                    Fate::New { twin, .. } => *twin = doubt,
                    fate @ Fate::Seen { in_review: false, .. } => {
                        let hash = hasher.hash(date, movement);
                        let next = sequences.entry((hash, movement.amount)).or_default();
                        let sequence = std::mem::replace(next, *next + 1);
                        *fate = Fate::New { id: new_ids.next_id(), hash, sequence, twin: doubt };
                    }
                    _ => {}
                }
            }
        }
    }
}

impl Seam {
    /// Past those that the account has, and those that the plan has given out.
    fn next_sequences(&self, fates: &[&mut Fate], rows: &[Row<'_>]) -> HashMap<(Hash, Decimal), i32> {
        let planned = fates.iter().zip(rows).filter_map(|(fate, row)| match **fate {
            Fate::New { hash, sequence, .. } => Some((hash, row.movement.amount, sequence)),
            _ => None,
        });
        next_sequences(self.known.iter().map(|one| (one.hash, one.amount, one.sequence)).chain(planned))
    }
}

/// Those of the neighbours' references that several rows of the source have.
fn repeated_references(plan: &Plan, neighbours: &[Neighbour]) -> Vec<String> {
    let mut counts: HashMap<&str, usize> =
        neighbours.iter().flat_map(Neighbour::references).map(|it| (it, 0)).collect();
    if counts.is_empty() {
        return Vec::new();
    }
    for movement in plan.rows.iter().filter_map(|row| confirmed(&*plan.records, row)) {
        let source_id = movement.source_id.filter(|&id| Some(id) != movement.reference);
        for reference in movement.reference.into_iter().chain(source_id) {
            if let Some(count) = counts.get_mut(reference) {
                *count += 1;
            }
        }
    }
    counts.into_iter().filter(|&(_, count)| count > 1).map(|(reference, _)| reference.to_owned()).collect()
}
