//! Rows that stand in no stretch, and so are matched one by one: entries by hand, later instalments, movements that
//! their source took back, and rows whose id has come back with other figures.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    ops::RangeInclusive,
};

use chrono::{Datelike, Months};
use rust_decimal::Decimal;

use super::{
    Dates, Known, Layout, Likeness, MAX_COMPARISONS, MAX_LAG_DAYS, MAX_WAIT_DAYS, NEAR_DAYS, Row, Scene, State,
    claims::Claims,
    evidence::{sole_places, state_otherwise},
    stretch::{Day, Line, is_loose, stands_in_a_stretch},
};

struct Lone<'a> {
    line: Line<'a>,
    layout: &'a Layout,
    is_loose: bool,
    /// Its movement has a row in a stretch, with which the arrival's stretch has been compared.
    is_placed: bool,
}

pub fn pair<'a>(scene: &Scene<'_, 'a>, claims: &mut Claims<'a>) {
    let (own, known) = sides(scene, claims);
    if !own.is_empty() && !known.is_empty() {
        pair_equal(&own, &known, claims);
        pair_near(scene, &own, &known, claims);
    }
    pair_changed(scene, claims);
}

/// The free rows of the arrival, and the known rows that they have not been compared with as parts of stretches.
fn sides<'a>(scene: &Scene<'_, 'a>, claims: &Claims<'a>) -> (Vec<Lone<'a>>, Vec<Lone<'a>>) {
    let Scene { arrival, account, .. } = *scene;
    let has_loose_rows = scene.own.lines.iter().filter(|line| line.known.is_none()).count() < arrival.rows.len();
    let mut known = Vec::new();
    for (index, row) in account.rows.iter().enumerate() {
        let is_loose = !stands_in_a_stretch(row, arrival, account);
        let is_gone = row.state == State::Withdrawn && arrival.continues.is_some();
        if (is_loose || has_loose_rows) && !is_gone && !claims.holds(row.movement) {
            known.push(Lone {
                line: Line::new(&row.row, index, Some(row)),
                layout: &account.sources[row.source].layout,
                is_loose,
                is_placed: false,
            });
        }
    }
    if known.is_empty() {
        return Default::default();
    }
    let in_stretches = scene.evidence.iter().flat_map(|evidence| &evidence.other.lines);
    let placed: HashSet<_> = in_stretches.filter_map(|line| Some(line.known?.movement)).collect();
    for one in &mut known {
        let has_placed_row = |row: &Known<'_>| row.state != State::Withdrawn && placed.contains(&row.movement);
        one.is_placed = !one.is_loose || one.line.known.is_some_and(has_placed_row);
    }
    known.sort_by_key(|one| (one.line.state(), one.layout.name != arrival.layout.name));
    let lone = |(index, row)| Lone {
        line: Line::new(row, index, None),
        layout: arrival.layout,
        is_loose: is_loose(row, arrival.layout),
        is_placed: false,
    };
    (arrival.rows.iter().enumerate().map(lone).filter(|one| claims.is_free(&one.line)).collect(), known)
}

/// N equal rows are N movements, and the same rows again add none.
fn pair_equal<'a>(own: &[Lone<'a>], known: &[Lone<'a>], claims: &mut Claims<'a>) {
    let key = |row: &Row<'a>| (row.date, row.amount, row.description, row.reference, row.instalment);
    let mut waiting: HashMap<_, VecDeque<&Lone<'a>>> = HashMap::new();
    known.iter().for_each(|one| waiting.entry(key(one.line.row)).or_default().push_back(one));
    for one in own {
        let Some(equals) = waiting.get_mut(&key(one.line.row)) else { continue };
        while equals.front().is_some_and(|other| claims.holder(&other.line).is_some()) {
            equals.pop_front();
        }
        let fits = |other: &&Lone<'_>| may_be_one(one, other) && claims.holder(&other.line).is_none();
        if let Some(other) = equals.iter().take(MAX_COMPARISONS).position(fits).and_then(|at| equals.remove(at)) {
            let why = if one.layout.name == other.layout.name { Likeness::Repeated } else { Likeness::SameWords };
            claims.take(&one.line, &other.line, why);
        }
    }
}

fn may_be_one(a: &Lone<'_>, b: &Lone<'_>) -> bool {
    let is_by_hand = |one: &Lone<'_>| one.layout.dates == Dates::Loose;
    (a.is_loose || !b.is_placed) && (is_by_hand(a) || is_by_hand(b) || !state_otherwise(&a.line, &b.line))
}

/// The surest likenesses first, and of those the nearest in date.
fn pair_near<'a>(scene: &Scene<'_, 'a>, own: &[Lone<'a>], known: &[Lone<'a>], claims: &mut Claims<'a>) {
    let mut free: HashMap<Decimal, BTreeSet<(Day, usize)>> = HashMap::new();
    for (at, one) in known.iter().enumerate().filter(|(_, one)| claims.holder(&one.line).is_none()) {
        free.entry(one.line.row.amount).or_default().extend(one.days().map(|day| (day, at)));
    }
    use Likeness::*;
    for wanted in [Repeated, SameReference, SameWords, AtAnEdge, AmountAndDate] {
        for one in own {
            let Some(equals) = free.get_mut(&one.line.row.amount).filter(|_| claims.is_free(&one.line)) else {
                continue;
            };
            let around = |day: Day| {
                let later = equals.range((day, 0)..(day + 2 * MAX_WAIT_DAYS, 0)).take(MAX_COMPARISONS / 2);
                let earlier = equals.range((day - 2 * MAX_WAIT_DAYS, 0)..(day, 0)).rev().take(MAX_COMPARISONS / 2);
                later.chain(earlier).map(move |&(its_day, at)| (its_day - day, at))
            };
            let fits = |&(days, at): &(Day, usize)| {
                claims.holder(&known[at].line).is_none() && likeness(scene, one, &known[at], days) == Some(wanted)
            };
            if let Some((_, at)) = one.days().flat_map(around).filter(fits).min_by_key(|&(days, at)| (days.abs(), at)) {
                claims.take(&one.line, &known[at].line, wanted);
                known[at].days().for_each(|day| _ = equals.remove(&(day, at)));
            }
        }
    }
}

/// `days` run from `own` to `known`.
fn likeness(scene: &Scene<'_, '_>, own: &Lone<'_>, known: &Lone<'_>, days: Day) -> Option<Likeness> {
    let (a, b) = (own.line.row, known.line.row);
    if !may_be_one(own, known) {
        return None;
    }
    let is_same_date = a.date == b.date;
    if own.layout.name == known.layout.name {
        let is_repeat = is_same_date && a.instalment == b.instalment && a.reference == b.reference;
        return (is_repeat && own.line.wording().is_written_as(known.line.wording())).then_some(Likeness::Repeated);
    }
    let is_near = match (own.is_loose, known.is_loose) {
        (true, true) => days.abs() <= NEAR_DAYS,
        (true, false) => own.waits().contains(&days),
        (false, _) => known.waits().contains(&-days),
    };
    let is_like = || own.line.is_worded_like(&known.line);
    let is_one_instalment = a.instalment.max(Some(1)) == b.instalment.max(Some(1));
    let references = |row: &Row<'_>| [row.reference, row.id].map(|it| it.map(str::to_owned));
    let is_same_reference = references(a).iter().any(|it| it.is_some() && references(b).contains(it));
    let is_distinct = !scene.habits.contains(&a.amount) && (is_same_date || days.abs() <= NEAR_DAYS);
    (is_near || is_same_date).then(|| match () {
        () if is_one_instalment && is_same_reference => Likeness::SameReference,
        () if is_one_instalment && is_like() && is_distinct => Likeness::SameWords,
        () if is_like() => Likeness::AtAnEdge,
        () => Likeness::AmountAndDate,
    })
}

impl Lone<'_> {
    /// Its own day and, for a later instalment, the day on which that is due.
    fn days(&self) -> impl Iterator<Item = Day> + use<> {
        let due = self.line.row.instalment_due().filter(|_| self.is_loose).map(|due| due.num_days_from_ce());
        std::iter::once(self.line.day).chain(due)
    }

    /// How many days later than this loose row a statement may date its movement.
    fn waits(&self) -> RangeInclusive<Day> {
        match self.line.state() {
            State::Withdrawn => -MAX_LAG_DAYS..=NEAR_DAYS,
            _ => -NEAR_DAYS..=MAX_WAIT_DAYS,
        }
    }
}

impl Row<'_> {
    /// About when a later instalment is billed. Its date is that of the purchase.
    pub fn instalment_due(&self) -> Option<chrono::NaiveDate> {
        let earlier = self.instalment.filter(|&number| number > 1)? - 1;
        self.date.checked_add_months(Months::new(earlier.into()))
    }
}

/// Banks correct a row and keep its id, but some also give one id to unrelated rows, or number each download anew.
fn pair_changed<'a>(scene: &Scene<'_, 'a>, claims: &mut Claims<'a>) {
    let unique_ids =
        |lines: &'_ [Line<'a>]| sole_places(lines.iter().enumerate().filter_map(|(at, line)| Some((line.row.id?, at))));
    let own = unique_ids(&scene.own.lines);
    for evidence in
        scene.evidence.iter().filter(|it| it.is_one_layout && !own.is_empty() && scene.arrival.continues.is_none())
    {
        let shared = unique_ids(&evidence.other.lines).into_iter().filter_map(|(id, known)| own.get(id)?.zip(known));
        let mut shared: Vec<_> = shared.map(|pair| evidence.lines(pair)).collect();
        shared.retain(|(a, b)| (a.day - b.day).abs() <= MAX_WAIT_DAYS && a.row.instalment == b.row.instalment);
        let related = shared.iter().filter(|(a, b)| a.row.amount == b.row.amount || a.is_worded_like(b)).count();
        for (line, known) in shared.iter().filter(|_| 2 * related >= shared.len()) {
            if claims.is_free(line) && claims.holder(known).is_none() {
                claims.take(line, known, Likeness::Changed);
            }
        }
    }
}
