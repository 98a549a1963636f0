//! Which known row each row of the arrival is taken for, one to one.

use std::collections::HashMap;

use uuid::Uuid;

use super::{Known, Likeness, Match, Outcome, Settled, stretch::Line};

pub struct Claims<'a> {
    outcome: Outcome,
    /// The movements that a row of the arrival has, each with the known row that gave it.
    held: HashMap<Uuid, &'a Known<'a>>,
}

impl<'a> Claims<'a> {
    /// `named` are the rows of the source that the arrival continues.
    pub fn new(rows: usize, named: impl Iterator<Item = &'a Known<'a>>) -> Self {
        let held = named.map(|known| (known.movement, known)).collect();
        Self { outcome: Outcome { matches: vec![None; rows], settled: Vec::new() }, held }
    }

    pub fn of(&self, own: &Line<'_>) -> Option<Match> {
        match own.known {
            Some(_) => Some(Match { known: own.index, why: Likeness::Repeated }),
            None => self.outcome.matches[own.index],
        }
    }

    pub fn is_free(&self, own: &Line<'_>) -> bool {
        self.of(own).is_none()
    }

    pub fn holds(&self, movement: Uuid) -> bool {
        self.held.contains_key(&movement)
    }

    /// The known row through which the arrival has this one's movement.
    pub fn holder(&self, known: &Line<'_>) -> Option<&'a Known<'a>> {
        self.held.get(&known.known?.movement).copied()
    }

    pub fn take(&mut self, own: &Line<'_>, known: &Line<'a>, why: Likeness) {
        if let (None, Some(row)) = (own.known, known.known) {
            self.outcome.matches[own.index] = Some(Match { known: known.index, why });
            self.held.entry(row.movement).or_insert(row);
        }
    }

    pub fn settle(&mut self, open: &Line<'_>, same_as: Option<usize>) {
        self.outcome.settled.push(Settled { open: open.index, same_as });
    }

    pub fn finish(self) -> Outcome {
        self.outcome
    }
}
