//! An account that is kept in memory, for matching its sources again from the first.

use std::collections::{BTreeSet, HashMap};

use uuid::Uuid;

use super::{Account, Arrival, Known, Layout, Likeness, Match, Row, Settled, Source, State, decide};

#[derive(Default)]
pub struct Replay<'a> {
    pub account: Account<'a>,
    movements_made: u128,
}

/// What became of a row.
#[derive(Clone, Copy, Debug)]
pub struct Taken {
    pub found: Option<Match>,
    /// The account's row that stands for it.
    pub known: usize,
}

impl<'a> Replay<'a> {
    /// A source with no rows yet.
    pub fn open(&mut self, layout: Layout, names_movements: bool) -> usize {
        self.account.sources.push(Source { layout, names_movements, overlaps: Vec::new() });
        self.account.sources.len() - 1
    }

    /// `repeats` is an earlier source with the same bytes.
    pub fn take(&mut self, source: usize, rows: &[Row<'a>], repeats: Option<usize>) -> Vec<Taken> {
        let Source { layout, names_movements, .. } = self.account.sources[source].clone();
        let arrival = Arrival { layout: &layout, rows, continues: names_movements.then_some(source), repeats };
        let outcome = decide(&arrival, &self.account);
        let (mut taken, mut overlaps) = (Vec::new(), BTreeSet::new());
        for (&row, &found) in rows.iter().zip(&outcome.matches) {
            let (movement, state) = match found.map(|found| (found, self.account.rows[found.known])) {
                Some((Match { known, why: Likeness::Repeated }, other)) if !names_movements => {
                    overlaps.insert(other.source);
                    taken.push(Taken { found, known });
                    continue;
                }
                Some((found, Known { movement, state, .. })) if found.why.is_sure() => {
                    (movement, if state == State::Merged { State::Decided } else { state })
                }
                Some((_, other)) => (self.new_movement(), State::Open { candidate: other.movement }),
                None => (self.new_movement(), State::Decided),
            };
            taken.push(Taken { found, known: self.account.rows.len() });
            self.account.rows.push(Known { row, source, movement, state });
        }
        self.account.sources[source].overlaps.extend(overlaps);
        let rows = &self.account.rows;
        let decided = |it: &Settled| (rows[it.open].movement, it.same_as.map(|known| rows[known].movement));
        self.settle(&outcome.settled.iter().map(decided).collect());
        taken
    }

    fn new_movement(&mut self) -> Uuid {
        self.movements_made += 1;
        Uuid::from_u128(self.movements_made)
    }

    /// Makes each of these open movements another one or, with `None`, one of its own.
    pub fn settle(&mut self, answers: &HashMap<Uuid, Option<Uuid>>) {
        if answers.is_empty() {
            return;
        }
        let is_open =
            |known: &&Known<'_>| matches!(known.state, State::Open { .. }) && !answers.contains_key(&known.movement);
        let still_open: HashMap<Uuid, State> =
            self.account.rows.iter().filter(is_open).map(|it| (it.movement, it.state)).collect();
        let becomes = |movement: Uuid| {
            let chain = std::iter::successors(Some(movement), |movement| *answers.get(movement)?);
            chain.take(answers.len() + 1).last().unwrap_or(movement)
        };
        for known in &mut self.account.rows {
            let now = becomes(known.movement);
            known.state = match (answers.get(&known.movement), known.state) {
                (Some(None), _) => State::Decided,
                (Some(Some(_)), _) => still_open.get(&now).copied().unwrap_or(State::Merged),
                (None, state) => state,
            };
            if let State::Open { candidate } = &mut known.state {
                *candidate = becomes(*candidate);
            }
            known.movement = now;
        }
    }
}
