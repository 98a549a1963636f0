//! Books in memory, and the ways in which a person answers their reviews.

use std::collections::{HashMap, HashSet};

use rust_decimal::Decimal;
use uuid::Uuid;

use super::bank::{Format, Movement};
use crate::matching::{
    Layout, Row, State,
    audit::{self, Asked, Booked, Difference, Stored},
    opening::{self, Download, Opening, Sighting},
    replay::{Replay, Taken},
};

struct Import<'a> {
    source: usize,
    format: Format,
    /// Its movements, by their place in the history.
    shown: Vec<usize>,
    rows: Vec<Row<'a>>,
    taken: Vec<Taken>,
}

pub struct Books<'a> {
    history: &'a [Movement],
    replay: Replay<'a>,
    imports: Vec<Import<'a>>,
    api: Option<usize>,
    pub reviews: usize,
    pub person: Person,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Person {
    /// Knows how many movements of each amount there were, and cannot tell them apart.
    Counts,
    /// The same, but answers first for the rows that are truly new.
    TellsFaresApart,
    /// Knows only whether an earlier download had the row that is asked about.
    JudgesEachRow,
}

impl<'a> Books<'a> {
    pub fn of(history: &'a [Movement]) -> Self {
        Self { history, replay: Replay::default(), imports: Vec::new(), api: None, reviews: 0, person: Person::Counts }
    }

    pub fn import(&mut self, format: Format, shown: Vec<usize>) {
        let (source, rows) = (self.replay.open(format.layout(), false), self.rows(format, &shown));
        let repeats = self.imports.iter().find(|it| it.format == format && it.shown == shown).map(|it| it.source);
        let taken = self.replay.take(source, &rows, repeats);
        self.imports.push(Import { source, format, shown, rows, taken });
    }

    fn rows(&self, format: Format, shown: &[usize]) -> Vec<Row<'a>> {
        format.rows(shown.iter().map(|&at| &self.history[at]))
    }

    /// An API gives only the rows that it has not given before, in no order.
    pub fn sync(&mut self, format: Format, shown: Vec<usize>, random: &mut fastrand::Rng) {
        let layout = Layout { name: "api".into(), ..format.layout() };
        let source = *self.api.get_or_insert_with(|| self.replay.open(layout, true));
        let mut rows = self.rows(format, &shown);
        random.shuffle(&mut rows);
        let taken = self.replay.take(source, &rows, None);
        self.imports.push(Import { source, format, shown, rows, taken });
    }

    /// By amount, how many more movements the books have than the sources showed.
    pub fn surplus(&self) -> HashMap<Decimal, i32> {
        let mut surplus: HashMap<Decimal, i32> = HashMap::new();
        let rows =
            self.imports.iter().flat_map(|import| &import.taken).map(|taken| &self.replay.account.rows[taken.known]);
        let booked = rows.filter(|known| !matches!(known.state, State::Open { .. }));
        for (_, amount) in booked.map(|known| (known.movement, known.row.amount)).collect::<HashSet<_>>() {
            *surplus.entry(amount).or_default() += 1;
        }
        for at in self.imports.iter().flat_map(|import| import.shown.clone()).collect::<HashSet<_>>() {
            *surplus.entry(self.history[at].amount.into()).or_default() -= 1;
        }
        surplus.retain(|_, count| *count != 0);
        surplus
    }

    /// In the order of the queue. A row is another movement whenever the books are short of its amount.
    pub fn answer(&mut self) {
        let mut queue = Vec::new();
        for (nth, import) in self.imports.iter().enumerate() {
            let earlier = || self.imports[..nth].iter().flat_map(|it| &it.shown).map(|&at| &self.history[at]);
            for (row, taken) in import.rows.iter().zip(&import.taken) {
                if let Some(found) = taken.found.filter(|found| !found.why.is_sure()) {
                    let is_it = |one: &Movement| std::ptr::eq(&*one.texts[import.format.wording], row.description);
                    queue.push((nth, self.person != Person::Counts && earlier().any(is_it), found.why, taken.known));
                }
            }
        }
        queue.sort_unstable();
        for (nth, .., open) in queue {
            let known = self.replay.account.rows[open];
            if let State::Open { candidate } = known.state {
                let is_short = match self.person {
                    Person::JudgesEachRow => self.lacks_one_like(nth, &known.row),
                    _ => self.surplus().get(&known.row.amount).is_some_and(|count| *count < 0),
                };
                self.replay.settle(&HashMap::from([(known.movement, (!is_short).then_some(candidate))]));
                self.reviews += 1;
            }
        }
    }

    /// Whether the import has more new rows of this date and amount than have been booked from it.
    fn lacks_one_like(&self, nth: usize, row: &Row<'_>) -> bool {
        let (import, earlier) = (&self.imports[nth], &self.imports[..nth]);
        let is_like = |other: &&Row<'_>| (other.date, other.amount) == (row.date, row.amount);
        let unseen = import.shown.iter().filter(|at| earlier.iter().all(|it| !it.shown.contains(at)));
        let new = self.rows(import.format, &Vec::from_iter(unseen.copied())).iter().filter(is_like).count();
        let had: HashSet<Uuid> = earlier.iter().flat_map(|it| &it.taken).map(|it| self.movement(it)).collect();
        let is_booked = |taken: &&Taken| self.replay.account.rows[taken.known].state == State::Decided;
        let like = import.rows.iter().zip(&import.taken).filter(|(other, _)| is_like(other)).map(|(_, taken)| taken);
        like.filter(is_booked).filter(|taken| !had.contains(&self.movement(taken))).count() < new
    }

    /// Takes a file out, and answers what matching the others again asks. Its movements stay where another has them.
    pub fn undo(&mut self, nth: usize) -> HashMap<Decimal, i32> {
        let amounts: HashSet<Decimal> = self.imports.remove(nth).rows.iter().map(|row| row.amount).collect();
        let mut surplus = self.surplus();
        let mut stored = self.stored();
        stored[nth..].iter_mut().for_each(|later| later.lapse_answers(&amounts));
        for difference in audit::differences(&stored) {
            let (Difference::Lost((source, at)) | Difference::Doubled((source, at), _)) = difference;
            let count = surplus.entry(stored[source].rows[at].amount).or_default();
            *count += match difference {
                Difference::Lost(_) => i32::from(*count < 0),
                Difference::Doubled(..) => -i32::from(*count > 0),
            };
        }
        surplus.retain(|_, count| *count != 0);
        surplus
    }

    pub fn stored(&self) -> Vec<Stored<'a>> {
        let booked = |taken: &Taken| {
            let review = taken.found.filter(|found| !found.why.is_sure()).map(|_| Asked::Answered);
            Booked { movement: self.movement(taken), review }
        };
        let stored = |import: &Import<'a>| Stored {
            layout: import.format.layout(),
            names_movements: false,
            repeats: self
                .imports
                .iter()
                .take_while(|it| it.source != import.source)
                .position(|it| it.format == import.format && it.shown == import.shown),
            rows: import.rows.clone(),
            booked: import.taken.iter().map(booked).collect(),
        };
        self.imports.iter().map(stored).collect()
    }

    fn movement(&self, taken: &Taken) -> Uuid {
        self.replay.account.rows[taken.known].movement
    }

    pub fn opening(&self) -> Option<Opening> {
        let download = |import: &Import<'_>| {
            let sighting = |(row, taken)| Sighting::of(self.movement(taken), row);
            let rows: Vec<Sighting> = import.rows.iter().zip(&import.taken).map(sighting).collect();
            let opening = import.rows[0].balance.map(|after| after - import.rows[0].amount);
            Download {
                dates: import.format.says,
                opening,
                first_day: rows.iter().map(|row| row.date).min().unwrap(),
                rows,
            }
        };
        opening::of(self.imports.iter().map(download).collect())
    }
}
