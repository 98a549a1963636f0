//! Finding the run of posted rows that a bought stretch has.
//!
//! The run takes in its landmarks, and stops at a **wall**: a posted row that the bought stretch has nothing like.
//! The fares between the last landmark and the wall may be on either side.

use std::{collections::HashSet, ops::Range};

use super::{Cover, Lags, ODDS_FOR_HABITS, Presence};
use crate::matching::{
    MAX_COMPARISONS, MAX_LAG_DAYS,
    evidence::{Evidence, Pair, WITNESSES_PAST_CHANCE},
    stretch::{Day, Line, Stretch},
};

/// A witness must have been bought twice to mislead, so it is held to shorter odds than a fare.
const ODDS_FOR_WITNESSES: f64 = 20.0;
/// A download is taken to be cut by posting once its walls make a cut by purchase so unlikely.
const ODDS_FOR_PURCHASE_CUTS: f64 = 100.0;
/// A download's last purchase is at most so long before its end. One of fewer rows than these gets longer.
const LAST_PURCHASE_DAYS: Day = 11;
const FEW_ROWS: Day = 6;

pub struct Search<'s, 'a> {
    posted: &'s Stretch<'a>,
    bought: &'s Stretch<'a>,
    /// For each line, whether the other stretch has nothing that it could be.
    is_stranger: Vec<bool>,
    is_bought_stranger: Vec<bool>,
    is_wall: Vec<bool>,
    is_proven: Vec<bool>,
    /// In the order of posting.
    landmarks: Vec<Pair>,
    /// Those of the densest run. The rest may be coincidences.
    core: Range<usize>,
    lag: Day,
    witness_lag: Day,
    lag_seen: Day,
}

/// The posted lines that are surely within the bought stretch.
struct Sure {
    lines: Range<usize>,
    /// Where it begins and ends by dates alone, whatever the order within a day.
    whole_days: Range<usize>,
    /// A wall stands before it, and after it.
    begins_inside: bool,
    ends_inside: bool,
}

impl<'s, 'a> Search<'s, 'a> {
    pub fn of(cover: &Cover<'s, 'a>, mut lags: Lags) -> Self {
        let evidence @ Evidence { one: posted, other: bought, .. } = &cover.evidence;
        let (is_stranger, is_bought_stranger) = strangers(cover);
        let fits = |&(p, b): &Pair| cover.possible_days(&posted.lines[p]).contains(&bought.lines[b].day);
        let witnesses = evidence.witnesses.iter().copied().filter(fits);
        let mut landmarks: Vec<Pair> = evidence.proven.iter().map(|(pair, _)| *pair).chain(witnesses).collect();
        landmarks.sort_unstable();

        // On a day in no order, a stranger may be to either side of a landmark. An instalment is dated long before.
        let landmark_days: HashSet<Day> = landmarks.iter().map(|&(p, _)| posted.lines[p].day).collect();
        let is_wall = |(line, &is_stranger): (&Line<'_>, &bool)| {
            let is_placed = posted.is_in_order_on(line.day) || !landmark_days.contains(&line.day);
            is_stranger && is_placed && !bought.loose_amounts.contains(&line.row.amount)
        };
        let is_wall: Vec<bool> = posted.lines.iter().zip(&is_stranger).map(is_wall).collect();
        let core = densest_run(&landmarks, &is_wall);

        landmarks[core.clone()].iter().for_each(|&(p, b)| lags.note(&posted.lines[p], &bought.lines[b]));
        // These were bought on the posted stretch's days, and not posted by its end.
        let waiting =
            bought.lines.iter().zip(&is_bought_stranger).filter(|&(line, &is)| is && line.day > posted.first_day());
        let waited = waiting.map(|(line, _)| posted.last_day() - line.day).fold(0, Day::max);
        let (lag, witness_lag) = (lags.longest(waited, ODDS_FOR_HABITS), lags.longest(waited, ODDS_FOR_WITNESSES));
        let (is_proven, lag_seen) = (cover.is_posted_proven.clone(), lags.longest_seen());
        Self {
            posted,
            bought,
            is_stranger,
            is_bought_stranger,
            is_wall,
            is_proven,
            landmarks,
            core,
            lag,
            witness_lag,
            lag_seen,
        }
    }

    pub fn fill_in(&self, cover: &mut Cover<'_, '_>) {
        let sure = self.sure();
        let is_enclosed = |(line, &is_stranger): (&Line<'_>, &bool)| {
            !is_stranger && !self.may_precede(&sure, line.day) && !self.may_follow(&sure, line.day)
        };
        cover.is_enclosed = self.bought.lines.iter().zip(&self.is_bought_stranger).map(is_enclosed).collect();
        (cover.lag, cover.lag_seen, cover.begins_inside) = (self.lag, self.lag_seen, sure.begins_inside);
        cover.posted = self.presences(&sure, &[]);
        if let Some(ends) = self.ragged_ends(cover) {
            cover.posted = self.presences(&sure, &ends);
        }
        cover.shared_days = self.core_lines().map_or(0..0, |core| self.day(core.start)..self.day(core.end - 1) + 1);
    }

    fn day(&self, posted: usize) -> Day {
        self.posted.lines[posted].day
    }

    fn core(&self) -> &[Pair] {
        &self.landmarks[self.core.clone()]
    }

    fn core_lines(&self) -> Option<Range<usize>> {
        self.core().first().zip(self.core().last()).map(|(first, last)| first.0..last.0 + 1)
    }

    fn has_wall(&self, lines: Range<usize>) -> bool {
        self.is_wall.get(lines).is_some_and(|lines| lines.contains(&true))
    }

    fn bought_strangers(&self) -> impl Iterator<Item = Day> {
        self.bought.lines.iter().zip(&self.is_bought_stranger).filter(|(_, is)| **is).map(|(line, _)| line.day)
    }

    /// Whether a purchase of this day may have been posted before the posted stretch began.
    fn may_precede(&self, sure: &Sure, day: Day) -> bool {
        !sure.begins_inside && day <= self.posted.first_day()
    }

    /// Whether it may have been posted after that one ended.
    fn may_follow(&self, sure: &Sure, day: Day) -> bool {
        !sure.ends_inside && day + self.lag >= self.posted.last_day()
    }

    fn sure(&self) -> Sure {
        let (posted, bought, count) = (self.posted, self.bought, self.posted.lines.len());
        // A witness may instead have a twin that was posted past the far end of the posted stretch.
        let is_firm = |nth: usize, p: usize| self.is_proven[p] || nth + 1 >= WITNESSES_PAST_CHANCE;
        let has_begun = |&(nth, &(p, b)): &(usize, &Pair)| {
            is_firm(nth, p) || bought.lines[b].day + self.witness_lag < posted.last_day()
        };
        let goes_on = |&(nth, &(p, b)): &(usize, &Pair)| is_firm(nth, p) || bought.lines[b].day > posted.first_day();
        let mut start = self.core().iter().enumerate().find(has_begun).map_or(count, |(_, pair)| pair.0);
        let mut end = self.core().iter().rev().enumerate().find(goes_on).map_or(0, |(_, pair)| pair.0 + 1);

        // It ends no earlier than its last purchase, and begins no later than its first one's posting.
        let mut whole_days = count..posted.on(Day::MIN..=bought.last_day() - 1).end;
        end = end.max(whole_days.end);
        let begun_by = posted.on(bought.first_day() + self.lag + 1..=Day::MAX).start;
        if !self.has_wall(begun_by..start.min(end)) {
            (start, whole_days.start) = (start.min(begun_by), begun_by);
        }

        // A wall past one end leaves no room for a twin there, so the landmarks at the other end are firm.
        let hull = self.core_lines().map_or(start..end, |core| core.start.min(start)..core.end.max(end));
        let (begins_inside, ends_inside) =
            (self.has_wall(0..end.min(hull.start)), self.has_wall(start.max(hull.end)..count));
        if let Some(core) = self.core_lines() {
            start = if ends_inside { start.min(core.start) } else { start };
            end = if begins_inside { end.max(core.end) } else { end };
        }

        // A purchase that can only have been posted beyond an end shows that the bought stretch goes past that end.
        let mut sure = Sure { lines: start..end, whole_days, begins_inside, ends_inside };
        let sides: HashSet<_> =
            self.bought_strangers().map(|day| (self.may_precede(&sure, day), self.may_follow(&sure, day))).collect();
        if sides.contains(&(true, false)) && !self.has_wall(0..start) {
            (sure.lines.start, sure.whole_days.start) = (0, 0);
        }
        if sides.contains(&(false, true)) && !self.has_wall(end..count) {
            (sure.lines.end, sure.whole_days.end) = (count, count);
        }
        sure
    }

    /// Places from which the run may reach as far as the walls.
    fn possible(&self, sure: &Sure) -> Vec<Range<usize>> {
        let (posted, bought, count) = (self.posted, self.bought, self.posted.lines.len());
        if !sure.lines.is_empty() {
            let near = || {
                self.landmarks
                    .iter()
                    .filter(|&&(p, b)| self.day(p) - bought.lines[b].day <= self.lag)
                    .map(|pair| pair.0)
            };
            let run = near().fold(sure.lines.start, usize::min)..near().map(|p| p + 1).fold(sure.lines.end, usize::max);
            return vec![run];
        }
        if self.bought_strangers().next().is_none() {
            let anywhere = 0..count;
            return vec![anywhere];
        }
        let for_few_rows = self.lag * FEW_ROWS / (FEW_ROWS + bought.lines.len().min(Day::MAX as usize / 2) as Day);
        let ended_by = bought.last_day() + self.lag.min(LAST_PURCHASE_DAYS).max(for_few_rows);
        let is_earlier = ended_by >= posted.first_day() && self.bought_strangers().all(|day| day <= posted.first_day());
        let is_later = ended_by >= posted.last_day() && self.bought_strangers().all(|day| self.may_follow(sure, day));
        let places = [
            is_earlier.then_some(0..0),
            is_later.then_some(count..count),
            self.core_lines().filter(|_| self.core.len() > 1),
        ];
        places.into_iter().flatten().collect()
    }

    /// A download that is cut by purchase date has no sharp end among posted rows. Answers the posted lines that such
    /// ends reach, unless the walls speak against them and nothing for them: landmarks and walls that mingle, or counts
    /// that sharp ends cannot explain.
    fn ragged_ends(&self, cover: &Cover<'_, '_>) -> Option<[Range<usize>; 2]> {
        let (first, last) = (self.bought.first_day(), self.bought.last_day());
        let ends = [first, last + 1].map(|day| self.posted.on(day..=day + self.lag - 1));
        let has_landmarks_to_both_sides = |wall: usize| {
            self.landmarks.first().is_some_and(|it| it.0 < wall) && self.landmarks.last().is_some_and(|it| it.0 > wall)
        };
        let mingle = ends.iter().cloned().flatten().any(|at| self.is_wall[at] && has_landmarks_to_both_sides(at));
        let is_ragged = mingle || self.may_be_cut_by_purchase() || !self.core().is_empty() && !cover.can_be_paired();
        is_ragged.then_some(ends)
    }

    /// Such a download has all that was bought on its days, so each wall must have been bought on another.
    fn may_be_cut_by_purchase(&self) -> bool {
        let (first, last, lag) = (self.bought.first_day(), self.bought.last_day(), self.lag_seen);
        let bought_elsewhen = |posted: Day| {
            let on_its_days = (posted.min(last) - (posted - lag).max(first) + 1).max(0);
            1.0 - f64::from(on_its_days) / f64::from(lag + 1)
        };
        let walls = self.posted.on(first..=last + lag).filter(|&at| self.is_wall[at]);
        lag > 0 && walls.map(|at| bought_elsewhen(self.day(at))).product::<f64>() * ODDS_FOR_PURCHASE_CUTS > 1.0
    }

    fn presences(&self, sure: &Sure, ragged_ends: &[Range<usize>]) -> Vec<Presence> {
        let mut presences = vec![Presence::Outside; self.posted.lines.len()];
        for range in self.possible(sure) {
            presences[self.up_to_walls(range)].fill(Presence::Perhaps);
        }
        for at in sure.lines.clone() {
            let may_be_cut = at < sure.whole_days.start && self.day(at) == self.day(sure.lines.start)
                || at >= sure.whole_days.end && self.day(at) == self.day(sure.lines.end - 1);
            if self.posted.is_in_order_on(self.day(at)) || !may_be_cut {
                presences[at] = Presence::Inside;
            }
        }
        ragged_ends.iter().for_each(|range| presences[range.clone()].fill(Presence::Perhaps));
        self.core().iter().filter(|(p, _)| sure.lines.contains(p)).for_each(|&(p, _)| presences[p] = Presence::Inside);
        for (presence, _) in presences.iter_mut().zip(&self.is_stranger).filter(|(_, is)| **is) {
            *presence = Presence::Outside;
        }
        presences
    }

    /// The range, widened to the nearest wall on each side, and over that one's day if the day is in no order.
    fn up_to_walls(&self, range: Range<usize>) -> Range<usize> {
        let around = |at: usize| match self.posted.is_in_order_on(self.day(at)) {
            true => at..at + 1,
            false => self.posted.on(self.day(at)..=self.day(at)),
        };
        let (count, is_wall) = (self.is_wall.len(), |at: &usize| self.is_wall[*at]);
        (0..range.start).rfind(is_wall).map_or(0, |at| around(at).start)
            ..(range.end..count).find(is_wall).map_or(count, |at| around(at).end)
    }
}

fn strangers(cover: &Cover<'_, '_>) -> (Vec<bool>, Vec<bool>) {
    let evidence @ Evidence { one: posted, other: bought, .. } = &cover.evidence;
    let (proven_posted, proven_bought) = (&cover.is_posted_proven, &cover.is_bought_proven);
    let fits = |p: usize, b: usize| {
        !proven_posted[p]
            && !proven_bought[b]
            && cover.possible_days(&posted.lines[p]).contains(&bought.lines[b].day)
            && evidence.may_be_one(&posted.lines[p], &bought.lines[b])
    };
    let posted_stranger = |(p, line): (usize, &Line<'_>)| {
        let rivals = bought.with_amount(line.row.amount, cover.possible_days(line));
        !proven_posted[p] && rivals.len() <= MAX_COMPARISONS && !rivals.iter().any(|&b| fits(p, b))
    };
    let bought_stranger = |(b, line): (usize, &Line<'_>)| {
        let rivals = posted.with_amount(line.row.amount, line.day..=line.day + MAX_LAG_DAYS);
        !proven_bought[b] && rivals.len() <= MAX_COMPARISONS && !rivals.iter().any(|&p| fits(p, b))
    };
    (
        posted.lines.iter().enumerate().map(posted_stranger).collect(),
        bought.lines.iter().enumerate().map(bought_stranger).collect(),
    )
}

/// The landmarks that most outnumber the walls between them. One layout may leave out a row that the other has, and a
/// landmark far from the rest is a coincidence.
fn densest_run(landmarks: &[Pair], is_wall: &[bool]) -> Range<usize> {
    let (mut best, mut best_score, mut start, mut score) = (0..0, 0, 0, 0);
    for (at, &(p, _)) in landmarks.iter().enumerate() {
        let between = if at == 0 { &[] } else { &is_wall[landmarks[at - 1].0..p] };
        score -= between.iter().filter(|is| **is).count() as i64;
        if score <= 0 {
            (start, score) = (at, 0);
        }
        score += 1;
        if score > best_score {
            (best, best_score) = (start..at + 1, score);
        }
    }
    best
}
