//! Taking the pairs that several stretches offer for the same rows.

use std::collections::{HashMap, HashSet};

use rust_decimal::Decimal;
use uuid::Uuid;

use super::Paired;
use crate::matching::{
    Likeness, Scene, State,
    claims::Claims,
    stretch::{Day, Line},
};

/// A row's day, amount and description.
type Content<'a> = (Day, Decimal, &'a str);

pub struct Offers<'e, 's, 'a> {
    scene: &'e Scene<'s, 'a>,
    /// The arrival's lines that are equal to one another.
    equals: Option<HashMap<Content<'a>, Vec<usize>>>,
    /// The movements that a row surely has by its day or its reference, and not just as one of so many.
    exact: HashSet<Uuid>,
}

impl<'e, 's, 'a> Offers<'e, 's, 'a> {
    pub fn to(scene: &'e Scene<'s, 'a>) -> Self {
        Self { scene, equals: None, exact: HashSet::new() }
    }

    pub fn take(&mut self, claims: &mut Claims<'a>, pairs: &[&Paired<'s, 'a>]) {
        for &&Paired { own, known, why } in pairs {
            let why = match claims.holder(known).zip(known.known) {
                None => why,
                Some((holder, row)) if row.state != State::Merged && holder.state != State::Merged => continue,
                Some((holder, row)) if holder.source == row.source && !std::ptr::eq(holder, row) => why,
                // A person took two rows for one, and the arrival may show both.
                Some(_) => Likeness::AtAnEdge,
            };
            if let Some(line) = self.free_like(claims, own) {
                claims.take(line, known, why);
                self.exact.extend(known.known.filter(|_| why.is_sure()).map(|row| row.movement));
            }
        }
    }

    /// The arrival has been explained without these open rows, so what it made of each one's like decides it.
    pub fn take_open(&mut self, claims: &mut Claims<'a>, pairs: &[&Paired<'s, 'a>]) {
        for &&Paired { own, known, why } in pairs {
            let (State::Open { candidate }, None) = (known.state(), claims.holder(known)) else { continue };
            let is_this_very_row = self.exact.contains(&candidate) || !self.scene.habits.contains(&known.row.amount);
            let (line, decides) = (&self.scene.own.lines[own], why.is_sure() && is_this_very_row);
            match (self.free_like(claims, own), claims.of(line)) {
                (Some(free), _) => {
                    claims.take(free, known, why);
                    if decides && claims.holds(candidate) {
                        claims.settle(known, None);
                    }
                }
                (None, Some(claim)) if claim.why.is_sure() && decides => claims.settle(known, Some(claim.known)),
                // The same doubt again is asked once.
                (None, Some(claim)) if !claim.why.is_sure() && why.is_sure() => claims.take(line, known, why),
                (None, _) => {}
            }
        }
    }

    /// This line if it is free, or else an equal one that is.
    fn free_like(&mut self, claims: &Claims<'_>, at: usize) -> Option<&'s Line<'a>> {
        let lines = &self.scene.own.lines;
        if claims.is_free(&lines[at]) {
            return Some(&lines[at]);
        }
        let key = |line: &Line<'a>| (line.day, line.row.amount, line.row.description);
        let equals = self.equals.get_or_insert_with(|| {
            let mut equals: HashMap<_, Vec<_>> = HashMap::new();
            lines.iter().enumerate().for_each(|(at, line)| equals.entry(key(line)).or_default().push(at));
            equals
        });
        let equals = equals.get_mut(&key(&lines[at]))?;
        std::iter::from_fn(|| equals.pop()).map(|at| &lines[at]).find(|line| claims.is_free(line))
    }
}
