//! Two stretches that date a movement alike. Equal rows of a day are paired one to one, and a pair is in doubt where
//! one row may have been posted before a download began, and its like after the other download ended.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    hash::Hash,
    ops::Range,
};

use super::{
    Dates, Likeness, MAX_COMPARISONS,
    evidence::{Evidence, Pair},
    stretch::{Day, Line, Stretch},
};

/// Purchase dates blur the edge of a download. So many rows in a row with none left out are past the blur.
const CLEAR_ROWS: usize = 8;
const CLEAR_ROWS_FOR_A_WITNESS: usize = 6;
const ROWS_BEYOND: usize = 6;
const ROWS_TO_A_SHARED: usize = 3;
/// So many witnesses, or unlike rows of any kind, do not end one download and begin the next by chance.
const WITNESSES_IN_ORDER: usize = 2;
const WITNESSES_IN_ANY_ORDER: usize = 3;
const UNLIKE_ROWS_IN_ORDER: usize = 6;
/// A download that skips so many days of the other's did not cover those before, whatever it has of them.
const SKIPPED_DAYS: Day = 14;

/// A line of the arrival, by its index, and the known line that it is or may be.
pub struct Paired<'s, 'a> {
    pub own: usize,
    pub known: &'s Line<'a>,
    pub why: Likeness,
}

/// `by_posting`: the dates are taken for posting dates. An open row that the arrival covers is paired even if its
/// equal rows are all taken.
pub fn pair<'s, 'a>(evidence: &Evidence<'s, 'a>, by_posting: bool, has_no_lag: bool) -> Vec<Paired<'s, 'a>> {
    let mut pairing = Pairing::new(evidence);
    pairing.pair_by(|line| (line.row.date, line.row.description), |_, _| true);
    pairing.pair_by(|line| line.wording().telling().to_owned(), |a, b| a.is_worded_like(b));
    pairing.pair_by(|_| (), |a, b| a.is_worded_like(b));
    pairing.pair_by(|_| (), |a, b| evidence.are_worded_alike(a, b));
    let worded_alike = pairing.pairs.len();
    pairing.pair_by(|_| (), |a, b| !evidence.is_one_layout || a.wording().shares_a_word_with(b.wording()));

    let overlap = Overlap::of(&pairing, by_posting, has_no_lag);
    let sure = if evidence.is_one_layout { Likeness::Repeated } else { Likeness::SameWords };
    let judge = |(at, &(own, known)): (usize, &(usize, &'s Line<'a>))| {
        let why = match (overlap.shows_one(own, known)?, at < worded_alike) {
            (true, true) => sure,
            (false, true) if overlap.landmarks.len() < WITNESSES_IN_ORDER => Likeness::PastAnEdge,
            (false, true) => Likeness::AtAnEdge,
            (false, false) if evidence.is_one_layout => return None,
            (_, false) => Likeness::AmountAndDate,
        };
        Some(Paired { own, known, why })
    };
    let mut paired: Vec<_> = pairing.pairs.iter().enumerate().filter_map(judge).collect();
    for &known in pairing.free_known.iter().filter(|line| line.is_open() && overlap.covers(line.day)) {
        let equals = evidence.one.with_amount(known.row.amount, known.day..=known.day).iter().take(MAX_COMPARISONS);
        let own = equals.copied().find(|&own| evidence.one.lines[own].is_worded_like(known));
        paired.extend(own.map(|own| Paired { own, known, why: sure }));
    }
    paired
}

struct Pairing<'e, 's, 'a> {
    evidence: &'e Evidence<'s, 'a>,
    pairs: Vec<(usize, &'s Line<'a>)>,
    /// Of the days that both have.
    free_own: Vec<usize>,
    free_known: Vec<&'s Line<'a>>,
}

impl<'e, 's, 'a> Pairing<'e, 's, 'a> {
    fn new(evidence: &'e Evidence<'s, 'a>) -> Self {
        let (own, other, (proven_own, proven_known)) = (evidence.one, evidence.other, evidence.proven_lines());
        let days = own.first_day().max(other.first_day())..=own.last_day().min(other.last_day());
        let mut free_own: Vec<usize> = own.on(days.clone()).filter(|&at| !proven_own[at]).collect();
        // Where the other begins, it has the last rows of a day.
        let middle = other.first_day().midpoint(other.last_day() + 1);
        let early = free_own.partition_point(|&at| own.lines[at].day < middle);
        free_own[..early].reverse();
        let lines = other.on(days).filter(|&at| !proven_known[at]).map(|at| &other.lines[at]);
        let mut free_known: Vec<&Line<'_>> = lines.chain(&other.echoes).collect();
        free_known.sort_by_key(|line| line.state());
        Self { evidence, pairs: Vec::new(), free_own, free_known }
    }

    /// Pairs free rows of one day and amount that have the same key.
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&Line<'a>) -> K, fits: impl Fn(&Line<'a>, &Line<'a>) -> bool) {
        if self.free_own.is_empty() || self.free_known.is_empty() {
            return;
        }
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (at, line) in self.free_known.iter().enumerate() {
            waiting.entry((line.day, line.row.amount, key(line))).or_default().push_back(at);
        }
        let mut is_taken = vec![false; self.free_known.len()];
        self.free_own.retain(|&own| {
            let line = &self.evidence.one.lines[own];
            let Some(equals) = waiting.get_mut(&(line.day, line.row.amount, key(line))) else { return true };
            let is_it =
                |&at: &usize| self.evidence.may_be_one(line, self.free_known[at]) && fits(line, self.free_known[at]);
            let found = equals.iter().take(MAX_COMPARISONS).position(is_it).and_then(|place| equals.remove(place));
            found
                .inspect(|&at| {
                    is_taken[at] = true;
                    self.pairs.push((own, self.free_known[at]));
                })
                .is_none()
        });
        let mut is_taken = is_taken.into_iter();
        self.free_known.retain(|_| is_taken.next() == Some(false));
    }
}

/// A day's rows: those that both have, and those of only the arrival and of only the other.
#[derive(Clone, Copy, Default)]
struct Tally {
    shared: usize,
    only: [usize; 2],
}

const OWN: usize = 0;
const OTHER: usize = 1;

/// How far the pairs show that two stretches overlap.
struct Overlap<'e, 's, 'a> {
    evidence: &'e Evidence<'s, 'a>,
    days: BTreeMap<Day, Tally>,
    /// The arrival's lines that are witnesses, or proven, on the same day.
    landmarks: HashSet<usize>,
    has_sharp_edges: bool,
    blur: usize,
    shared: usize,
    /// The day on which one ends and the other begins.
    meeting: Option<Day>,
    /// The arrival's rows of that day that end one and begin the other.
    in_order: Option<Range<usize>>,
    skipped_until: Day,
    balances_go_on: bool,
}

impl<'e, 's, 'a> Overlap<'e, 's, 'a> {
    fn of(pairing: &Pairing<'e, 's, 'a>, by_posting: bool, has_no_lag: bool) -> Self {
        let evidence @ Evidence { one: own, other, .. } = pairing.evidence;
        let proven = evidence.proven.iter().map(|&((a, b), _)| (a, &other.lines[b]));
        let shared: HashMap<usize, &Line<'_>> = proven.chain(pairing.pairs.iter().copied()).collect();
        let is_on_one_day = |&pair: &Pair| evidence.lines(pair).0.day == evidence.lines(pair).1.day;
        let landmarks: HashSet<usize> = evidence.landmarks().filter(is_on_one_day).map(|(own, _)| own).collect();
        let days = tally(evidence, &shared);

        let (first, last) = (own.first_day().max(other.first_day()), own.last_day().min(other.last_day()));
        let inner = days.iter().filter(|&(&day, _)| first < day && day < last);
        let blur = inner.map(|(_, tally)| tally.only[OWN] + tally.only[OTHER]).sum();
        let is_within = |a: &Stretch<'_>, b: &Stretch<'_>, side: usize| {
            b.first_day() < a.first_day()
                && a.last_day() < b.last_day()
                && days.values().all(|tally| tally.only[side] == 0)
        };
        // An account's one date is usually the posting date, and is taken for it once the edges show no blur.
        let looks_posted = (has_no_lag || [own, other].iter().any(|it| it.layout.dates == Dates::Unnamed))
            && blur == 0
            && (landmarks.len() >= WITNESSES_IN_ORDER || is_within(own, other, OWN) || is_within(other, own, OTHER));
        let meeting = (own.first_day() == other.last_day() || own.last_day() == other.first_day()).then_some(first);
        Self {
            evidence,
            has_sharp_edges: by_posting || looks_posted,
            blur,
            shared: shared.len(),
            meeting,
            in_order: meeting.and_then(|day| shared_in_order(evidence, day, shared.len(), &landmarks)),
            skipped_until: skipped_until(&days),
            balances_go_on: balance_goes_on(own, other) || balance_goes_on(other, own),
            days,
            landmarks,
        }
    }

    /// Whether a pair is surely one movement, or `None` if it is surely two.
    fn shows_one(&self, own: usize, known: &Line<'_>) -> Option<bool> {
        let (line, landmarks) = (&self.evidence.one.lines[own], self.landmarks.len());
        let is_landmark = self.landmarks.contains(&own);
        if self.evidence.other.holds_the_arrival {
            return Some(true);
        }
        if line.row.balance.zip(known.row.balance).is_some_and(|(a, b)| a != b) {
            // Unless the bank has added a late row, or reordered a day, which shifts the balances after it.
            let is_proven_in_part = !self.evidence.proven.is_empty();
            let may_be_shifted = match self.meeting {
                Some(_) => is_landmark && !is_proven_in_part && !self.balances_go_on,
                None => is_proven_in_part || !self.balances_go_on,
            };
            if !may_be_shifted || !is_proven_in_part && landmarks < WITNESSES_IN_ORDER {
                return may_be_shifted.then_some(false);
            }
        }
        Some(match (self.has_sharp_edges, self.meeting) {
            (true, None) => true,
            (true, Some(_)) => match &self.in_order {
                Some(shared) => shared.contains(&own),
                None => is_landmark && landmarks >= WITNESSES_IN_ANY_ORDER,
            },
            (false, _) => {
                let may_part = |before, after| {
                    self.may_be_earlier(before)
                        && self.may_lack(before, line.day, true, is_landmark)
                        && self.may_lack(after, line.day, false, is_landmark)
                };
                (landmarks >= WITNESSES_IN_ORDER || self.shared >= CLEAR_ROWS)
                    && line.day >= self.skipped_until
                    && !may_part(OWN, OTHER)
                    && !may_part(OTHER, OWN)
            }
        })
    }

    /// Whether `side` may both begin and end before the other does.
    fn may_be_earlier(&self, side: usize) -> bool {
        let sides = [self.evidence.one, self.evidence.other];
        let (earlier, later) = (sides[side], sides[1 - side]);
        let is_against =
            |beyond: Range<usize>, short: &Stretch<'_>| beyond.len() >= ROWS_BEYOND && short.lines.len() >= ROWS_BEYOND;
        !is_against(later.on(Day::MIN..=earlier.first_day() - 1), earlier)
            && !is_against(earlier.on(later.last_day() + 1..=Day::MAX), later)
    }

    /// Whether the arrival has every movement of this day that the other has.
    fn covers(&self, day: Day) -> bool {
        let own = self.evidence.one;
        !self.evidence.other.holds_the_arrival
            && (own.first_day() + 1..own.last_day()).contains(&day)
            && (self.has_sharp_edges
                || !self.may_lack(OTHER, day, true, false) && !self.may_lack(OTHER, day, false, false))
    }

    /// Whether `side` has a row of its own close before or after this day, or too few rows are there to tell.
    fn may_lack(&self, side: usize, day: Day, looks_back: bool, is_landmark: bool) -> bool {
        let least = if is_landmark { CLEAR_ROWS_FOR_A_WITNESS } else { CLEAR_ROWS };
        let needed = least + self.blur.min(least);
        let (mut back, mut on) = (self.days.range(..=day).rev(), self.days.range(day..));
        let mut weight = 0;
        while let Some((_, tally)) = if looks_back { back.next() } else { on.next() } {
            weight += ROWS_TO_A_SHARED * tally.shared + tally.only[1 - side];
            if tally.only[side] > 0 || weight >= ROWS_TO_A_SHARED * needed {
                return tally.only[side] > 0;
            }
        }
        let is_within = self.days.values().all(|tally| tally.only[side] == 0);
        !(is_landmark && is_within && self.blur == 0 && self.landmarks.len() >= WITNESSES_IN_ORDER)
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

/// Whether `later` opens with the balance that `earlier` closes with.
fn balance_goes_on(earlier: &Stretch<'_>, later: &Stretch<'_>) -> bool {
    let opening = later.lines[0].row.balance.map(|after| after - later.lines[0].row.amount);
    opening.is_some() && opening == earlier.lines[earlier.lines.len() - 1].row.balance
}
