//! Which known row each row of the arrival is taken for, one to one.

use std::collections::HashMap;

use uuid::Uuid;

use super::{Known, Likeness, Match, Outcome, Scene, Settled, State, stretch::Line};

pub struct Claims<'a> {
    outcome: Outcome,
    /// The movements that a row of the arrival has, each with the known row that gave it and that row's index.
    held: HashMap<Uuid, (&'a Known<'a>, usize)>,
    /// The same file again tells nothing new of an open row.
    may_settle: bool,
}

impl<'a> Claims<'a> {
    /// The arrival starts with the movements that its source has named before.
    pub fn new(Scene { arrival, account, .. }: &Scene<'_, 'a>) -> Self {
        let is_named = |known: &Known<'_>| Some(known.source) == arrival.continues && known.state != State::Withdrawn;
        let named = account.rows.iter().enumerate().filter(|(_, known)| is_named(known));
        Self {
            outcome: Outcome { matches: vec![None; arrival.rows.len()], settled: Vec::new() },
            held: named.map(|(index, known)| (known.movement, (known, index))).collect(),
            may_settle: arrival.repeats.is_none(),
        }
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
        self.held.get(&known.known?.movement).map(|(holder, _)| *holder)
    }

    pub fn take(&mut self, own: &Line<'_>, known: &Line<'a>, why: Likeness) {
        if let (None, Some(row)) = (own.known, known.known) {
            self.outcome.matches[own.index] = Some(Match { known: known.index, why });
            self.held.entry(row.movement).or_insert((row, known.index));
        }
    }

    pub fn settle(&mut self, open: &Line<'_>, same_as: Option<usize>) {
        self.outcome.settled.extend(self.may_settle.then_some(Settled { open: open.index, same_as }));
    }

    /// For a line that the arrival surely has. If it is open, and the arrival has its candidate too, it is a movement
    /// of its own where the arrival needed both, and else the candidate.
    pub fn settle_enclosed(&mut self, line: &Line<'_>) {
        if let State::Open { candidate } = line.state()
            && let Some(&(_, index)) = self.held.get(&candidate)
        {
            self.settle(line, self.holder(line).is_none().then_some(index));
        }
    }

    pub fn finish(self) -> Outcome {
        self.outcome
    }
}
