//! Rows that are written as a known movement was, paired one to one: N equal rows are N movements.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::FromRow;
use uuid::Uuid;

use crate::feeds::identity::Hash;

/// One wording of a live movement.
#[derive(Clone, Debug, FromRow)]
pub struct Known {
    pub id: Uuid,
    pub date: NaiveDate,
    pub amount: Decimal,
    pub balance: Option<Decimal>,
    pub hash: Hash,
    pub sequence: i32,
    /// The movement that this is, or may be, another wording of.
    pub same_as: Option<Uuid>,
    pub in_review: bool,
    /// This feed has given it an id, so a row with another id is another movement.
    pub has_id: bool,
}

impl Known {
    /// What a row that is written like this vouches for.
    pub fn movement(&self) -> Uuid {
        self.same_as.filter(|_| !self.in_review).unwrap_or(self.id)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Incoming {
    pub amount: Decimal,
    pub balance: Option<Decimal>,
    pub hash: Hash,
    /// It has an id that decides, and that the feed has not seen.
    pub has_new_id: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    /// `doubt` is an equal movement that it may be after all.
    New {
        sequence: i32,
        doubt: Option<Uuid>,
    },
    Same {
        movement: Uuid,
        in_review: bool,
    },
}

/// Whether a day is the source's first or last, and so may be cut short.
#[derive(Clone, Copy, Default)]
pub struct Edges {
    pub first: bool,
    pub last: bool,
}

/// A step in the running balance.
pub type Step = (Decimal, Decimal);

pub fn step(amount: Decimal, balance: Option<Decimal>) -> Option<Step> {
    balance.map(|after| (after - amount, after))
}

/// For each hash and amount, the sequence number after the highest of these.
pub fn next_sequences(taken: impl Iterator<Item = (Hash, Decimal, i32)>) -> HashMap<(Hash, Decimal), i32> {
    let mut sequences = HashMap::new();
    for (hash, amount, sequence) in taken {
        let next = sequences.entry((hash, amount)).or_default();
        *next = i32::max(*next, sequence + 1);
    }
    sequences
}

pub struct Matcher<'a> {
    /// By date, and within a day in the order in which they are to be paired.
    known: &'a [Known],
    /// For each wording, the index of its movement.
    movement_of: Vec<u32>,
    /// By movement: a row has it, or it lies outside the source.
    spoken_for: Vec<bool>,
}

impl<'a> Matcher<'a> {
    /// Those in `by_id` have been matched by their ids already.
    pub fn new(known: &'a [Known], by_id: &HashSet<Uuid>) -> Self {
        let reworded: HashSet<Uuid> = known.iter().filter_map(|wording| wording.same_as).collect();
        let indexes: HashMap<Uuid, u32> =
            known.iter().zip(0..).filter(|(one, _)| reworded.contains(&one.id)).map(|(one, at)| (one.id, at)).collect();
        let movement_of =
            known.iter().zip(0..).map(|(one, own)| indexes.get(&one.movement()).copied().unwrap_or(own)).collect();
        Self { known, movement_of, spoken_for: known.iter().map(|one| by_id.contains(&one.id)).collect() }
    }

    fn is_free(&self, index: usize) -> bool {
        !self.spoken_for[self.movement_of[index] as usize]
    }

    fn take(&mut self, index: usize) {
        self.spoken_for[self.movement_of[index] as usize] = true;
    }

    /// The movements that no row has, and that no row in review is waiting on.
    pub fn unmatched(&self) -> impl Iterator<Item = &'a Known> {
        let awaited = self.known.iter().enumerate().filter(|&(index, one)| one.in_review && !self.is_free(index));
        let awaited: HashSet<Uuid> = awaited.filter_map(|(_, one)| one.same_as).collect();
        let free = self
            .known
            .iter()
            .enumerate()
            .filter(move |&(index, one)| self.is_free(index) && !awaited.contains(&one.id));
        free.map(|(_, one)| one).filter(|one| one.same_as.is_none())
    }

    /// `rows` are in the source's order.
    pub fn match_day(&mut self, date: NaiveDate, rows: &[Incoming], edges: Edges) -> Vec<Match> {
        let known = self.known;
        let day = known.partition_point(|one| one.date < date)..known.partition_point(|one| one.date <= date);
        self.set_aside_the_rest_of_the_day(day.clone(), rows, edges);
        let mut paired = vec![None; rows.len()];
        self.pair(day.clone(), rows, &mut paired, |hash, amount, balance| Some((hash, amount, balance?)));
        self.pair(day.clone(), rows, &mut paired, |hash, amount, _| Some((hash, amount)));

        // Balances shift when the bank adds a late row. But where the source lacks some of a day, they may as well
        // show that this is an equal row from another part of that day.
        let is_partial = (edges.first || edges.last)
            && day.clone().any(|index| self.is_free(index) && known[index].balance.is_some());
        let taken = if is_partial || paired.contains(&None) { &known[day] } else { &[] };
        let mut next_sequences = next_sequences(taken.iter().map(|one| (one.hash, one.amount, one.sequence)));
        let decide = |(row, index): (&Incoming, Option<usize>)| match index.map(|index| &known[index]) {
            Some(one) if !is_partial || one.in_review || row.balance.zip(one.balance).is_none_or(|(a, b)| a == b) => {
                Match::Same { movement: one.movement(), in_review: one.in_review }
            }
            equal => {
                let next = next_sequences.entry((row.hash, row.amount)).or_default();
                Match::New { sequence: std::mem::replace(next, *next + 1), doubt: equal.map(Known::movement) }
            }
        };
        rows.iter().zip(paired).map(decide).collect()
    }

    /// Pairs the rows that are still alone with the free wordings that have the same key.
    fn pair<K: std::hash::Hash + Eq>(
        &mut self,
        day: Range<usize>,
        rows: &[Incoming],
        paired: &mut [Option<usize>],
        key: impl Fn(Hash, Decimal, Option<Decimal>) -> Option<K>,
    ) {
        // Apart by whether they have an id.
        let mut free: HashMap<K, [Vec<usize>; 2]> = HashMap::new();
        for index in day.rev().filter(|&index| self.is_free(index)) {
            let one = &self.known[index];
            if let Some(key) = key(one.hash, one.amount, one.balance) {
                free.entry(key).or_default()[usize::from(one.has_id)].push(index);
            }
        }
        if free.is_empty() {
            return;
        }
        for (row, pair) in rows.iter().zip(paired).filter(|(_, pair)| pair.is_none()) {
            if let Some([without_id, with_id]) =
                key(row.hash, row.amount, row.balance).and_then(|key| free.get_mut(&key))
            {
                let next = || without_id.pop().or_else(|| if row.has_new_id { None } else { with_id.pop() });
                *pair = std::iter::from_fn(next).find(|&index| self.is_free(index));
                pair.inspect(|&index| self.take(index));
            }
        }
    }

    /// A download may begin or end in mid-day. The day's movements that the running balance puts before its first
    /// row, or after its last, are not among its rows however alike they are.
    fn set_aside_the_rest_of_the_day(&mut self, day: Range<usize>, rows: &[Incoming], edges: Edges) {
        // Each edge is walked from the source outward, so at the start the steps are turned round.
        let ends = [(edges.first, rows.first(), true), (edges.last, rows.last(), false)];
        for (row, backward) in
            ends.into_iter().filter_map(|(is_edge, row, backward)| Some((row.filter(|_| is_edge)?, backward)))
        {
            let outward = |amount, balance| {
                step(amount, balance).map(|(from, to)| if backward { (to, from) } else { (from, to) })
            };
            let Some(edge @ (_, mut balance)) = outward(row.amount, row.balance) else { continue };
            // If the books reach this balance by some other step, the source does not join on here.
            let inward = if backward { day.start..self.known.len() } else { 0..day.end };
            let arrivals = self.known[inward].iter().filter_map(|one| outward(one.amount, one.balance));
            let arrivals: Vec<Step> = arrivals.filter(|&(_, to)| to == balance).collect();
            if !arrivals.is_empty() && !arrivals.contains(&edge) {
                continue;
            }
            let own: HashSet<Step> = rows.iter().filter_map(|row| outward(row.amount, row.balance)).collect();
            let mut onward: HashMap<Decimal, Vec<(usize, Decimal)>> = HashMap::new();
            for index in day.clone() {
                let one = &self.known[index];
                if let Some((from, to)) = outward(one.amount, one.balance).filter(|step| !own.contains(step)) {
                    onward.entry(from).or_default().push((index, to));
                }
            }
            while let Some((index, to)) = onward.get_mut(&balance).and_then(Vec::pop) {
                self.take(index);
                balance = to;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: NaiveDate = NaiveDate::MIN;

    /// A letter for the text, the amount, and the balance or 0 for none.
    type Written = (u8, i64, i64);

    fn incoming(&(text, amount, balance): &Written) -> Incoming {
        Incoming {
            amount: amount.into(),
            balance: (balance != 0).then(|| balance.into()),
            hash: [text; 32],
            has_new_id: false,
        }
    }

    /// For each row: the index of the movement that it is, `+` if it is new, or `?` if it is in doubt.
    fn fates(known: &[Written], rows: &[Written]) -> String {
        let known = known.iter().map(incoming).zip(0..).map(|(Incoming { amount, balance, hash, .. }, sequence)| {
            let id = Uuid::from_u128(sequence as u128);
            Known { id, date: DAY, amount, balance, hash, sequence, same_as: None, in_review: false, has_id: false }
        });
        let (known, rows): (Vec<_>, Vec<_>) = (known.collect(), rows.iter().map(incoming).collect());
        let matches = Matcher::new(&known, &HashSet::new()).match_day(DAY, &rows, Edges { first: true, last: true });
        let mark = |found| match found {
            Match::Same { movement, .. } => movement.as_u128().to_string(),
            Match::New { doubt, .. } => if doubt.is_some() { "?" } else { "+" }.to_owned(),
        };
        matches.into_iter().map(mark).collect()
    }

    #[test]
    fn equal_rows_are_counted_and_a_refund_is_not_its_purchase() {
        assert_eq!(fates(&[(b'a', -5, 0); 2], &[(b'a', -5, 0); 3]), "01+");
        assert_eq!(fates(&[(b'a', -5, 0)], &[(b'a', 5, 0)]), "+");
    }

    #[test]
    fn balances_tell_the_parts_of_a_day_apart() {
        let tolls = [(b't', -10, 90), (b't', -10, 80), (b't', -10, 70)];
        assert_eq!(fates(&tolls[..1], &tolls[1..2]), "+");
        assert_eq!(fates(&tolls[1..], &tolls[..1]), "+");
        assert_eq!(fates(&tolls[..2], &tolls[1..]), "1+");
        assert_eq!(fates(&[tolls[0], tolls[2]], &tolls[1..2]), "+");
        assert_eq!(fates(&[(b'a', -5, 100), tolls[0]], &tolls[2..]), "?");
    }

    #[test]
    fn a_late_row_or_a_balance_that_comes_back_is_no_cut() {
        assert_eq!(
            fates(&[(b't', -10, 90), (b'b', -3, 87)], &[(b'l', -7, 93), (b't', -10, 83), (b'b', -3, 80)]),
            "+01"
        );
        // A late row of -10 on an earlier day makes the first balance look like a continuation.
        assert_eq!(fates(&[(b't', -10, 90), (b'b', -3, 87)], &[(b't', -10, 80), (b'b', -3, 77)]), "01");
        let refunded = [(b'a', -10, 90), (b'a', 10, 100)];
        assert_eq!(fates(&refunded, &refunded), "01");
        assert_eq!(fates(&refunded, &[(b'a', 10, 110), (b'a', -10, 100)]), "10");
    }
}
