//! How far the paired rows show that two stretches with like dates overlap.
//!
//! A pair is two movements if one was posted before the later download began, and the other after the earlier one ended.
//! With posting dates, that takes a day on which the two meet. Purchase dates blur the edges over some days.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
};

use crate::matching::{
    Dates,
    evidence::{Evidence, Pair, differ},
    stretch::{Day, Line, Stretch},
};

/// So many shared rows in a row are past the blur, and up to twice as many where blur is seen. A witness needs fewer,
/// since it would also have had to be bought twice.
const CLEAR_ROWS: usize = 8;
const CLEAR_ROWS_FOR_A_WITNESS: usize = 6;
/// So many rows of one side alone say as much of the other's edge as one shared row does.
const ROWS_TO_A_SHARED: usize = 3;
/// With so many rows beyond the other's first or last day, a stretch surely reaches further.
const ROWS_BEYOND: usize = 6;
/// So many witnesses, or unlike rows of any kind, do not end one download and begin the next by chance.
const WITNESSES_IN_ORDER: usize = 2;
const WITNESSES_IN_ANY_ORDER: usize = 3;
const UNLIKE_ROWS_IN_ORDER: usize = 6;
/// A download that is all in another, with a witness and over so many days, is a part of it. Blur adds days.
const CONTAINED_DAYS: Day = 10;
/// A download that skips so many days of the other's did not cover those before, whatever it has of them.
const SKIPPED_DAYS: Day = 14;

/// A day's rows: those that both have, and those of only the arrival and of only the other.
#[derive(Clone, Copy, Default)]
struct Tally {
    shared: usize,
    only: [usize; 2],
}

const OWN: usize = 0;
const OTHER: usize = 1;

#[derive(Clone, Copy, PartialEq)]
enum Looking {
    Back,
    On,
}

pub struct Overlap<'e, 's, 'a> {
    evidence: &'e Evidence<'s, 'a>,
    days: BTreeMap<Day, Tally>,
    shared: usize,
    /// The arrival's lines that are witnesses, or proven, on the same day.
    landmarks: HashSet<usize>,
    /// How many rows only one has, between the first day and the last that both have.
    blur: usize,
    /// For each side, whether the other has all its rows.
    is_contained: [bool; 2],
    has_sharp_edges: bool,
    /// The day on which one ends and the other begins.
    meeting: Option<Day>,
    /// The arrival's rows of that day that end the one and begin the other.
    in_order: Option<Range<usize>>,
    skipped_until: Day,
    balances_go_on: bool,
}

impl<'e, 's, 'a> Overlap<'e, 's, 'a> {
    /// `pairs` are of the arrival's lines that are not proven.
    pub fn of(
        evidence: &'e Evidence<'s, 'a>,
        pairs: &[(usize, &'s Line<'a>)],
        by_posting: bool,
        has_no_lag: bool,
    ) -> Self {
        let Evidence { one: own, other, .. } = evidence;
        let proven = evidence.proven.iter().map(|&((a, b), _)| (a, &other.lines[b]));
        let shared: HashMap<usize, &Line<'_>> = proven.chain(pairs.iter().copied()).collect();
        let is_on_one_day = |&pair: &Pair| evidence.lines(pair).0.day == evidence.lines(pair).1.day;
        let landmarks: HashSet<usize> = evidence.landmarks().filter(is_on_one_day).map(|(own, _)| own).collect();
        let days = tally(evidence, &shared);
        let (first, last) = evidence.common_days().into_inner();
        let inner = days.iter().filter(|&(&day, _)| first < day && day < last);
        let blur = inner.map(|(_, tally)| tally.only[OWN] + tally.only[OTHER]).sum();
        let is_contained = [OWN, OTHER].map(|side| days.values().all(|tally| tally.only[side] == 0));

        // An account's one date is usually the posting date. It is taken for that where the rows bear it out.
        let lies_within =
            |a: &Stretch<'_>, b: &Stretch<'_>| b.first_day() < a.first_day() && a.last_day() < b.last_day();
        let is_nested = is_contained[OWN] && lies_within(own, other) || is_contained[OTHER] && lies_within(other, own);
        let has_late_rows = is_contained.contains(&true) && landmarks.len() >= WITNESSES_IN_ORDER;
        let is_lacked = |(&day, tally): (&Day, &Tally)| {
            let covers = |stretch: &Stretch<'_>| stretch.first_day() < day && day < stretch.last_day();
            tally.only[OWN] > 0 && covers(other) || tally.only[OTHER] > 0 && covers(own)
        };
        let looks_posted = (has_no_lag || [own, other].iter().any(|it| it.layout.dates == Dates::Unnamed))
            && (!days.iter().any(is_lacked) && (!landmarks.is_empty() || is_nested) || has_late_rows);
        let meeting = (own.first_day() == other.last_day() || own.last_day() == other.first_day()).then_some(first);
        Self {
            evidence,
            shared: shared.len(),
            blur,
            is_contained,
            has_sharp_edges: by_posting || looks_posted,
            meeting,
            in_order: meeting.and_then(|day| shared_in_order(evidence, day, shared.len(), &landmarks)),
            skipped_until: skipped_until(&days),
            balances_go_on: balance_goes_on(own, other) || balance_goes_on(other, own),
            days,
            landmarks,
        }
    }

    pub fn has_witnesses(&self) -> bool {
        self.landmarks.len() >= WITNESSES_IN_ORDER
    }

    /// Whether a pair is surely one movement, or `None` if it is surely two.
    pub fn shows_one(&self, own: usize, known: &Line<'_>) -> Option<bool> {
        let (line, is_landmark) = (&self.evidence.one.lines[own], self.landmarks.contains(&own));
        if self.evidence.other.holds_the_arrival {
            return Some(true);
        }
        if differ(line.row.balance, known.row.balance) {
            // They are two, unless the bank has added a late row or reordered a day, which shifts the balances after it.
            let is_proven_in_part = !self.evidence.proven.is_empty();
            let may_be_shifted = match self.meeting {
                Some(_) => is_landmark && !is_proven_in_part && !self.balances_go_on,
                None => is_proven_in_part || !self.balances_go_on,
            };
            if !may_be_shifted || !is_proven_in_part && !self.has_witnesses() {
                return may_be_shifted.then_some(false);
            }
        }
        Some(match (self.has_sharp_edges, self.meeting, &self.in_order) {
            (true, None, _) => true,
            (true, Some(_), Some(shared)) => shared.contains(&own),
            (true, Some(_), None) => is_landmark && self.landmarks.len() >= WITNESSES_IN_ANY_ORDER,
            (false, ..) => self.is_past_the_blur(line.day, is_landmark),
        })
    }

    /// Whether the arrival has every movement of this day that the other has.
    pub fn covers(&self, day: Day) -> bool {
        let own = self.evidence.one;
        let is_clear = |looking| !self.may_have_its_own(OTHER, day, looking, false);
        (own.first_day() + 1..own.last_day()).contains(&day)
            && (self.has_sharp_edges || is_clear(Looking::Back) && is_clear(Looking::On))
    }

    fn is_past_the_blur(&self, day: Day, is_landmark: bool) -> bool {
        let may_part = |earlier, later| {
            self.may_be_the_earlier(earlier)
                && self.may_have_its_own(earlier, day, Looking::Back, is_landmark)
                && self.may_have_its_own(later, day, Looking::On, is_landmark)
        };
        let is_shown = self.has_witnesses() || self.shared >= CLEAR_ROWS;
        let (first, last) = self.evidence.common_days().into_inner();
        let is_a_part = self.is_contained.contains(&true)
            && !self.landmarks.is_empty()
            && last - first >= CONTAINED_DAYS + self.blur.min(CLEAR_ROWS) as Day;
        day >= self.skipped_until && (is_a_part || is_shown && !may_part(OWN, OTHER) && !may_part(OTHER, OWN))
    }

    /// Whether `side` may both begin and end before the other does.
    fn may_be_the_earlier(&self, side: usize) -> bool {
        let sides = [self.evidence.one, self.evidence.other];
        let (earlier, later) = (sides[side], sides[1 - side]);
        let is_against = |beyond: Range<usize>, short: &Stretch<'_>| beyond.len().min(short.lines.len()) >= ROWS_BEYOND;
        !is_against(later.on(Day::MIN..=earlier.first_day() - 1), earlier)
            && !is_against(earlier.on(later.last_day() + 1..=Day::MAX), later)
    }

    /// Whether `side` has a row that the other lacks close to this day, or too few rows are there to tell.
    fn may_have_its_own(&self, side: usize, day: Day, looking: Looking, is_landmark: bool) -> bool {
        let least = if is_landmark { CLEAR_ROWS_FOR_A_WITNESS } else { CLEAR_ROWS };
        let needed = ROWS_TO_A_SHARED * (least + self.blur.min(least));
        let (mut back, mut on, mut seen) = (self.days.range(..=day).rev(), self.days.range(day..), 0);
        while let Some((_, tally)) = if looking == Looking::Back { back.next() } else { on.next() } {
            seen += ROWS_TO_A_SHARED * tally.shared + tally.only[1 - side];
            if tally.only[side] > 0 || seen >= needed {
                return tally.only[side] > 0;
            }
        }
        // A download that is all in the other, with no blur, is the same one made again later.
        !(is_landmark && self.is_contained[side] && self.blur == 0 && self.has_witnesses())
    }
}

fn tally(evidence: &Evidence<'_, '_>, shared: &HashMap<usize, &Line<'_>>) -> BTreeMap<Day, Tally> {
    let paired: HashSet<usize> = shared.values().map(|known| known.index).collect();
    let (own, other, mut days) = (evidence.one, evidence.other, BTreeMap::<Day, Tally>::new());
    let around = |stretch: &Stretch<'_>, beside: &Stretch<'_>| {
        let common = stretch.on(beside.first_day()..=beside.last_day());
        let margin = 2 * ROWS_TO_A_SHARED * CLEAR_ROWS;
        common.start.saturating_sub(margin)..stretch.lines.len().min(common.end + margin)
    };
    for at in around(own, other) {
        let tally = days.entry(own.lines[at].day).or_default();
        *if shared.contains_key(&at) { &mut tally.shared } else { &mut tally.only[OWN] } += 1;
    }
    for line in other.lines[around(other, own)].iter().filter(|line| !line.is_open() && !paired.contains(&line.index)) {
        days.entry(line.day).or_default().only[OTHER] += 1;
    }
    days
}

/// The last day on which one side has rows again, after leaving out weeks of the other's. What it has from before
/// may be instalments, which repeat the date of their purchase.
fn skipped_until(days: &BTreeMap<Day, Tally>) -> Day {
    let mut until = Day::MIN;
    for (side, skipper) in [(OWN, OTHER), (OTHER, OWN)] {
        let (mut since, mut rows) = (None, 0);
        for (&day, tally) in days {
            if tally.shared + tally.only[skipper] == 0 {
                (since, rows) = (since.or(Some(day)), rows + tally.only[side]);
                continue;
            }
            if rows >= CLEAR_ROWS && since.is_some_and(|since| day - since >= SKIPPED_DAYS) {
                until = until.max(day);
            }
            (since, rows) = (None, 0);
        }
    }
    until
}

/// The arrival's rows with which one stretch ends the day and the other begins it, if that is no chance.
fn shared_in_order(
    evidence: &Evidence<'_, '_>,
    day: Day,
    shared: usize,
    landmarks: &HashSet<usize>,
) -> Option<Range<usize>> {
    let (own, other) = (evidence.one.on(day..=day), evidence.other.on(day..=day));
    let landmark = evidence.landmarks().find(|(own, _)| landmarks.contains(own));
    let at_start = landmark.map_or(shared, |(a, b)| a - own.start + other.end - b).min(own.len()).min(other.len());
    let at_end = landmark.map_or(shared, |(a, b)| own.end - a + b - other.start).min(own.len()).min(other.len());
    let parts = [
        (own.start == 0 && evidence.other.last_day() == day, own.start..own.start + at_start, other.end - at_start),
        (other.start == 0 && evidence.one.last_day() == day, own.end - at_end..own.end, other.start),
    ];
    let fits = |(is_possible, part, from): &(bool, Range<usize>, usize)| {
        let rows = || evidence.one.lines[part.clone()].iter().map(|line| line.row);
        let unlike = rows().map(|row| (row.amount, row.description)).collect::<HashSet<_>>().len();
        *is_possible
            && rows().zip(&evidence.other.lines[*from..]).all(|(a, b)| a.amount == b.row.amount)
            && (part.clone().filter(|at| landmarks.contains(at)).count() >= WITNESSES_IN_ORDER
                || unlike >= UNLIKE_ROWS_IN_ORDER)
    };
    parts.into_iter().find(fits).map(|(_, part, _)| part)
}

/// Whether `later` opens with a balance that `earlier` has on its last day.
fn balance_goes_on(earlier: &Stretch<'_>, later: &Stretch<'_>) -> bool {
    let opening = later.lines[0].row.balance.map(|after| after - later.lines[0].row.amount);
    let last_day = &earlier.lines[earlier.on(earlier.last_day()..=Day::MAX)];
    opening.is_some() && last_day.iter().any(|line| line.row.balance == opening)
}
