//! A stretch of the account's history, as one layout shows it with nothing left out.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap, HashSet},
    ops::{Range, RangeInclusive},
};

use chrono::Datelike;
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{Account, Arrival, Dates, Known, Layout, Row, State, wording::Wording};

/// Days since the start of the era.
pub type Day = i32;

/// A row of the arrival or of the account.
pub struct Line<'a> {
    pub row: &'a Row<'a>,
    /// Its posting date if it states one, and else its date.
    pub day: Day,
    /// Among the arrival's rows or, if it is `known`, the account's.
    pub index: usize,
    pub known: Option<&'a Known<'a>>,
    wording: OnceCell<Box<Wording>>,
}

impl<'a> Line<'a> {
    pub fn new(row: &'a Row<'a>, index: usize, known: Option<&'a Known<'a>>) -> Self {
        Self { row, day: row.posted.unwrap_or(row.date).num_days_from_ce(), index, known, wording: OnceCell::new() }
    }

    /// The purchase date, where it states both and they differ. Sources repeat the posting date for want of one.
    pub fn bought(&self) -> Option<Day> {
        Some(self.row.date.num_days_from_ce()).filter(|&bought| bought != self.day)
    }

    pub fn movement(&self) -> Option<Uuid> {
        self.known.map(|known| known.movement)
    }

    /// Tells it from every other line.
    pub fn key(&self) -> usize {
        2 * self.index + usize::from(self.known.is_some())
    }

    pub fn state(&self) -> State {
        self.known.map_or(State::Decided, |known| known.state)
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state(), State::Open { .. })
    }

    pub fn wording(&self) -> &Wording {
        self.wording.get_or_init(|| Box::new(Wording::of(self.row.description, self.row.counterparty)))
    }

    pub fn is_worded_like(&self, other: &Self) -> bool {
        !self.row.description.is_empty() && self.row.description == other.row.description
            || self.wording().is_like(other.wording())
    }

    pub fn shares_a_word_with(&self, other: &Self) -> bool {
        self.is_worded_like(other) || self.wording().shares_a_word_with(other.wording())
    }
}

/// Whether a row's date tells nothing of where it stands in its source, as a later instalment's does not.
pub fn is_loose(row: &Row<'_>, layout: &Layout) -> bool {
    match layout.dates {
        Dates::Loose => true,
        Dates::Stated => row.posted.is_none(),
        _ => row.instalment > Some(1),
    }
}

pub struct Stretch<'a> {
    pub layout: &'a Layout,
    /// By day, and within a day as the source has them.
    pub lines: Vec<Line<'a>>,
    /// Rows that a person merged with one of the lines.
    pub echoes: Vec<Line<'a>>,
    /// Of the rows that its files have and that stand in no stretch.
    pub loose_amounts: HashSet<Decimal>,
    /// One of its files is the arrival, byte for byte.
    pub holds_the_arrival: bool,
    /// Days whose rows come from an API or from several files, in no known order.
    shuffled: HashSet<Day>,
    by_amount: OnceCell<HashMap<Decimal, Vec<usize>>>,
}

impl<'a> Stretch<'a> {
    fn new(layout: &'a Layout, mut lines: Vec<Line<'a>>, is_listed_in_order: bool) -> Self {
        lines.sort_by_key(|line| line.day);
        let source = |line: &Line<'_>| line.known.map(|known| known.source);
        let is_shuffled =
            |day: &&[Line<'_>]| !is_listed_in_order || day.iter().any(|line| source(line) != source(&day[0]));
        let shuffled = lines.chunk_by(|a, b| a.day == b.day).filter(is_shuffled).map(|day| day[0].day).collect();
        Self {
            layout,
            lines,
            echoes: Vec::new(),
            loose_amounts: HashSet::new(),
            holds_the_arrival: false,
            shuffled,
            by_amount: OnceCell::new(),
        }
    }

    /// The arrival's, with the rows that it continues.
    pub fn of_arrival(arrival: &'a Arrival<'a>, account: &'a Account<'a>) -> Self {
        let earlier = account.rows.iter().enumerate().filter(|(_, known)| Some(known.source) == arrival.continues);
        let earlier = earlier.filter(|(_, known)| known.state != State::Withdrawn);
        let lines = earlier.map(|(index, known)| Line::new(&known.row, index, Some(known)));
        let lines = lines.chain(arrival.rows.iter().enumerate().map(|(index, row)| Line::new(row, index, None)));
        let lines = lines.filter(|line| !is_loose(line.row, arrival.layout)).collect();
        let loose_amounts =
            arrival.rows.iter().filter(|row| is_loose(row, arrival.layout)).map(|row| row.amount).collect();
        Self { loose_amounts, ..Self::new(arrival.layout, lines, arrival.continues.is_none()) }
    }

    /// The account's other stretches. Files that repeated one another's rows are one.
    pub fn of_account(arrival: &Arrival<'_>, account: &'a Account<'a>) -> Vec<Self> {
        let stretch_of = joined(account);
        let mut groups: BTreeMap<usize, Vec<Line<'a>>> = BTreeMap::new();
        let mut loose: HashMap<usize, HashSet<Decimal>> = HashMap::new();
        for (index, known) in account.rows.iter().enumerate() {
            if stands_in_a_stretch(known, arrival, account) {
                groups.entry(stretch_of[known.source]).or_default().push(Line::new(&known.row, index, Some(known)));
            } else {
                loose.entry(stretch_of[known.source]).or_default().insert(known.row.amount);
            }
        }
        let stretch = |(first, lines): (usize, Vec<Line<'a>>)| {
            let (lines, echoes) = without_echoes(lines);
            let source = &account.sources[first];
            let holds_the_arrival = arrival.repeats.is_some_and(|file| stretch_of[file] == first);
            let loose_amounts = loose.remove(&first).unwrap_or_default();
            Self {
                echoes,
                loose_amounts,
                holds_the_arrival,
                ..Self::new(&source.layout, lines, !source.names_movements)
            }
        };
        groups.into_iter().map(stretch).collect()
    }

    pub fn first_day(&self) -> Day {
        self.lines[0].day
    }

    pub fn last_day(&self) -> Day {
        self.lines[self.lines.len() - 1].day
    }

    pub fn on(&self, days: RangeInclusive<Day>) -> Range<usize> {
        let start = self.lines.partition_point(|line| line.day < *days.start());
        start..self.lines.partition_point(|line| line.day <= *days.end()).max(start)
    }

    pub fn is_in_order_on(&self, day: Day) -> bool {
        !self.shuffled.contains(&day)
    }

    pub fn by_amount(&self) -> &HashMap<Decimal, Vec<usize>> {
        self.by_amount.get_or_init(|| {
            let mut by_amount: HashMap<_, Vec<_>> = HashMap::new();
            self.lines.iter().enumerate().for_each(|(at, line)| by_amount.entry(line.row.amount).or_default().push(at));
            by_amount
        })
    }

    pub fn with_amount(&self, amount: Decimal, days: RangeInclusive<Day>) -> &[usize] {
        let all = self.by_amount().get(&amount).map_or(&[][..], Vec::as_slice);
        let from = &all[all.partition_point(|&at| self.lines[at].day < *days.start())..];
        &from[..from.partition_point(|&at| self.lines[at].day <= *days.end())]
    }
}

/// What an API took back is nothing to a row that it names anew.
pub fn stands_in_a_stretch(known: &Known<'_>, arrival: &Arrival<'_>, account: &Account<'_>) -> bool {
    let source = &account.sources[known.source];
    let is_gone = known.state == State::Withdrawn && arrival.continues.is_some();
    Some(known.source) != arrival.continues && !is_gone && !is_loose(&known.row, &source.layout)
}

/// For each source, the first of those that it is joined to through overlaps.
fn joined(account: &Account<'_>) -> Vec<usize> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let mut parents: Vec<usize> = (0..account.sources.len()).collect();
    for (one, source) in account.sources.iter().enumerate() {
        for &other in &source.overlaps {
            let (a, b) = (root(&mut parents, one), root(&mut parents, other));
            parents[a.max(b)] = a.min(b);
        }
    }
    (0..parents.len()).map(|at| root(&mut parents, at)).collect()
}

fn without_echoes(lines: Vec<Line<'_>>) -> (Vec<Line<'_>>, Vec<Line<'_>>) {
    if lines.iter().all(|line| line.state() != State::Merged) {
        return (lines, Vec::new());
    }
    let mut first_sources = HashMap::new();
    for known in lines.iter().filter_map(|line| line.known) {
        first_sources.entry(known.movement).or_insert(known.source);
    }
    let is_echo = |known: &Known<'_>| known.state == State::Merged && first_sources[&known.movement] != known.source;
    lines.into_iter().partition(|line| !line.known.is_some_and(is_echo))
}
