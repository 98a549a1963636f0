//! What the rows of two stretches say of one another, whatever their dates mean.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use rust_decimal::Decimal;

use super::{
    Likeness, MAX_LAG_DAYS,
    stretch::{Day, Line, Stretch},
};

/// So many witnesses are not all purchases that were made twice, and posted to either side of an edge.
pub const WITNESSES_PAST_CHANCE: usize = 4;
/// Past so many equal amounts within the lag, none of them is distinctive.
const MAX_RIVALS: usize = 16;
/// Shorter ones may be the numbers of a file's lines.
const MIN_REFERENCE_CHARS: usize = 4;

/// A line of `one` and a line of `other`.
pub type Pair = (usize, usize);

#[derive(Clone)]
pub struct Evidence<'s, 'a> {
    pub one: &'s Stretch<'a>,
    pub other: &'s Stretch<'a>,
    /// The same amount with the same id, reference or running balance.
    pub proven: Vec<(Pair, Likeness)>,
    /// Distinctive rows: each is the other's only like row, and the amount is no habit. A purchase can be made
    /// twice, so a witness proves nothing alone.
    pub witnesses: Vec<Pair>,
    /// They word and date a movement in the same way.
    pub is_one_layout: bool,
    references_tell_apart: bool,
    ids_tell_apart: bool,
}

/// The amounts that one party is paid on several near days, such as a fare.
pub fn habits<'s, 'a: 's>(stretches: impl Iterator<Item = &'s Stretch<'a>>) -> HashSet<Decimal> {
    let mut habits = HashSet::new();
    for stretch in stretches {
        let comes_again = |pair: &[usize]| {
            let (a, b) = (&stretch.lines[pair[0]], &stretch.lines[pair[1]]);
            (1..=MAX_LAG_DAYS).contains(&(b.day - a.day)) && a.is_worded_like(b)
        };
        habits.extend(stretch.by_amount().iter().filter(|(_, all)| all.windows(2).any(comes_again)).map(|it| *it.0));
    }
    habits
}

impl<'s, 'a> Evidence<'s, 'a> {
    pub fn of(one: &'s Stretch<'a>, other: &'s Stretch<'a>, habits: &HashSet<Decimal>) -> Self {
        let mut evidence = Self {
            one,
            other,
            proven: Vec::new(),
            witnesses: witnesses(one, other, habits),
            is_one_layout: one.layout.name == other.layout.name,
            references_tell_apart: false,
            ids_tell_apart: false,
        };
        evidence.is_one_layout &= !evidence.dates_differ();
        evidence.prove();
        let witnesses = std::mem::take(&mut evidence.witnesses).into_iter();
        let (ones, others) = evidence.proven_lines();
        let stands = |&(a, b): &Pair| !ones[a] && !others[b] && evidence.may_be_one(&one.lines[a], &other.lines[b]);
        evidence.witnesses = witnesses.filter(stands).collect();
        evidence
    }

    pub fn flipped(&self) -> Self {
        let proven = self.proven.iter().map(|&((a, b), why)| ((b, a), why)).collect();
        let witnesses = self.witnesses.iter().map(|&(a, b)| (b, a)).collect();
        Self { one: self.other, other: self.one, proven, witnesses, ..*self }
    }

    pub fn lines(&self, (a, b): Pair) -> (&'s Line<'a>, &'s Line<'a>) {
        (&self.one.lines[a], &self.other.lines[b])
    }

    /// From the later first day to the earlier last one.
    pub fn common_days(&self) -> RangeInclusive<Day> {
        self.one.first_day().max(self.other.first_day())..=self.one.last_day().min(self.other.last_day())
    }

    /// The pairs that are proven, and the witnesses.
    pub fn landmarks(&self) -> impl Iterator<Item = Pair> {
        self.proven.iter().map(|(pair, _)| *pair).chain(self.witnesses.iter().copied())
    }

    /// For each line of either stretch, whether it is in a proven pair.
    pub fn proven_lines(&self) -> (Vec<bool>, Vec<bool>) {
        let (mut ones, mut others) = (vec![false; self.one.lines.len()], vec![false; self.other.lines.len()]);
        self.proven.iter().for_each(|&((a, b), _)| (ones[a], others[b]) = (true, true));
        (ones, others)
    }

    /// Whether nothing proves two rows of one amount to be two movements.
    pub fn may_be_one(&self, a: &Line<'_>, b: &Line<'_>) -> bool {
        let is_long = |reference: &&str| reference.len() >= MIN_REFERENCE_CHARS;
        !(state_otherwise(a, b)
            || self.references_tell_apart && differ(a.row.reference.filter(is_long), b.row.reference.filter(is_long))
            || self.ids_tell_apart && differ(a.row.id, b.row.id))
    }

    /// Where two layouts have many distinctive rows in common, one word is enough, since each may add its own.
    pub fn are_worded_alike<'l>(&self, a: &Line<'l>, b: &Line<'l>) -> bool {
        let is_shown = self.proven.len() + self.witnesses.len() >= WITNESSES_PAST_CHANCE;
        if is_shown && !self.is_one_layout { a.shares_a_word_with(b) } else { a.is_worded_like(b) }
    }

    /// Whether a row is missing from days that the other stretch covers, where its like is on another day.
    pub fn is_misplaced(&self, pair: Pair) -> bool {
        let covers =
            |stretch: &Stretch<'_>, line: &Line<'_>| (stretch.first_day() + 1..stretch.last_day()).contains(&line.day);
        let (a, b) = self.lines(pair);
        a.day != b.day && (covers(self.other, a) || covers(self.one, b))
    }

    /// A bank may show the purchase date in one download and the posting date in another, under one heading.
    fn dates_differ(&self) -> bool {
        let misplaced = self.witnesses.iter().filter(|&&pair| self.is_misplaced(pair)).count();
        misplaced >= 2 && 4 * misplaced >= self.witnesses.len()
    }

    fn prove(&mut self) {
        let by_id = self.sharing(|line| line.row.id.into_iter());
        let by_reference = self.sharing(|line| {
            line.row.reference.into_iter().chain(line.row.id.filter(|&id| Some(id) != line.row.reference))
        });
        let by_balance = self.sharing(|line| line.row.balance.map(|balance| (balance, line.row.amount)).into_iter());

        // Some banks number each download anew, and two layouts may show unrelated numbers.
        let witnesses = || self.witnesses.iter().map(|&pair| self.lines(pair));
        let other_ids = witnesses().filter(|(a, b)| differ(a.row.id, b.row.id)).count();
        let other_references = witnesses().filter(|(a, b)| differ(a.row.reference, b.row.reference)).count();
        let is_same_reference = |&&pair: &&Pair| {
            let (a, b) = self.lines(pair);
            a.row.reference.is_some() && a.row.reference == b.row.reference
        };
        let same_references = by_reference.iter().filter(is_same_reference).count();
        let column = &self.one.layout.reference_column;
        let is_one_series = column.is_some() && *column == self.other.layout.reference_column;
        self.ids_tell_apart = by_id.len() > other_ids;
        self.references_tell_apart = same_references + 2 * usize::from(is_one_series) > other_references;

        let (mut ones, mut others) = self.proven_lines();
        for (pairs, why) in [(by_reference, Likeness::SameReference), (by_balance, Likeness::SameBalance)] {
            for (a, b) in pairs {
                if !ones[a] && !others[b] {
                    (ones[a], others[b]) = (true, true);
                    self.proven.push(((a, b), if self.is_one_layout { Likeness::Repeated } else { why }));
                }
            }
        }
    }

    /// The pairs with one amount and a key that no other near row has.
    fn sharing<K: Eq + std::hash::Hash, I: Iterator<Item = K>>(&self, keys: impl Fn(&Line<'a>) -> I) -> Vec<Pair> {
        let index = |stretch: &Stretch<'a>, beside: &Stretch<'a>| {
            let near = stretch.on(beside.first_day() - MAX_LAG_DAYS..=beside.last_day() + MAX_LAG_DAYS);
            sole_places(near.flat_map(|at| keys(&stretch.lines[at]).map(move |key| (key, at))))
        };
        let others = index(self.other, self.one);
        if others.is_empty() {
            return Vec::new();
        }
        let lag = if self.is_one_layout { 0 } else { MAX_LAG_DAYS };
        let shared = index(self.one, self.other).into_iter().filter_map(|(key, a)| a.zip(*others.get(&key)?));
        let fits = |&pair: &Pair| {
            let (a, b) = self.lines(pair);
            a.row.amount == b.row.amount && (a.day - b.day).abs() <= lag && !state_otherwise(a, b)
        };
        let mut pairs: Vec<Pair> = shared.filter(fits).collect();
        pairs.sort_unstable();
        pairs
    }
}

/// The place of each key, or `None` for a key that has several.
pub fn sole_places<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = (K, usize)>) -> HashMap<K, Option<usize>> {
    let mut only = HashMap::new();
    for (key, at) in keys {
        only.entry(key).and_modify(|it| *it = None).or_insert(Some(at));
    }
    only
}

/// Whether both are stated, and they are not the same.
pub fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a != b)
}

/// Whether both rows state a posting date, a purchase date or an instalment, and it is another.
pub fn state_otherwise(a: &Line<'_>, b: &Line<'_>) -> bool {
    differ(a.row.posted, b.row.posted) || differ(a.bought(), b.bought()) || differ(a.row.instalment, b.row.instalment)
}

fn witnesses(one: &Stretch<'_>, other: &Stretch<'_>, habits: &HashSet<Decimal>) -> Vec<Pair> {
    let only_like = |line: &Line<'_>, stretch: &Stretch<'_>| {
        let rivals = stretch.with_amount(line.row.amount, line.day - MAX_LAG_DAYS..=line.day + MAX_LAG_DAYS);
        let rivals = if rivals.len() > MAX_RIVALS { &[] } else { rivals };
        let mut like = rivals.iter().copied().filter(|&at| stretch.lines[at].shares_a_word_with(line));
        like.next().filter(|_| like.next().is_none())
    };
    let witness = |b: usize| {
        let line = Some(&other.lines[b]).filter(|line| !habits.contains(&line.row.amount))?;
        let a = only_like(line, one)?;
        (only_like(&one.lines[a], other) == Some(b)).then_some((a, b))
    };
    other.on(one.first_day() - MAX_LAG_DAYS..=one.last_day() + MAX_LAG_DAYS).filter_map(witness).collect()
}
