//! Where a stretch that is dated by purchase lies in one that is in the order of posting.
//!
//! A download holds the rows that were posted between two moments. So it has an unbroken run of the posted rows:
//! the run takes in its witnesses, and stops at the first row that it has nothing like.

use std::ops::{Range, RangeInclusive};

use super::{
    MAX_COMPARISONS, MAX_LAG_DAYS,
    evidence::{Evidence, Pair, WITNESSES_PAST_CHANCE},
    lags::{KnownLags, Lags},
    stretch::{Day, Line, Stretch},
};

/// A fare needs no coincidence to be taken for another, so it is held to longer odds than a witness is.
pub const ODDS_FOR_HABITS: f64 = 300.0;
const ODDS_FOR_WITNESSES: f64 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Inside,
    Perhaps,
    Outside,
}

pub struct Cover<'s, 'a> {
    /// `one` is the posted stretch, and `other` the bought one.
    pub evidence: Evidence<'s, 'a>,
    /// For each posted line, whether the bought stretch has it.
    pub posted: Vec<Presence>,
    /// For each bought line, whether the posted stretch must have it.
    pub is_enclosed: Vec<bool>,
    /// The bought stretch begins after the posted one does.
    pub begins_inside: bool,
    /// From the first landmark's posting day to the last one's.
    pub shared_days: Range<Day>,
    is_proven: Vec<bool>,
    /// The longest that a purchase is taken to wait for its posting.
    lag: Day,
    /// The posted lines state the very date that the bought ones have.
    pub has_both_dates: bool,
}

impl<'s, 'a> Cover<'s, 'a> {
    pub fn of(evidence: Evidence<'s, 'a>, lags: &KnownLags<'a>) -> Self {
        let is_as_stated = |pair: Pair| {
            let (posted, bought) = evidence.lines(pair);
            posted.bought().unwrap_or(posted.day) == bought.day
        };
        let has_both_dates =
            evidence.one.lines.iter().any(|line| line.bought().is_some()) && evidence.landmarks().all(is_as_stated);
        let lags = lags.between(evidence.one.layout, evidence.other.layout);
        let (posted, is_enclosed) = (Vec::new(), Vec::new());
        let mut cover = Self {
            shared_days: 0..0,
            is_proven: evidence.proven_lines().1,
            evidence,
            posted,
            is_enclosed,
            begins_inside: false,
            lag: MAX_LAG_DAYS,
            has_both_dates,
        };
        cover.locate(lags);
        cover
    }

    /// The days on which a posted row was likely bought.
    pub fn likely_days(&self, posted: &Line<'_>) -> RangeInclusive<Day> {
        self.days_within(posted, self.lag)
    }

    pub fn possible_days(&self, posted: &Line<'_>) -> RangeInclusive<Day> {
        self.days_within(posted, MAX_LAG_DAYS)
    }

    fn days_within(&self, posted: &Line<'_>, lag: Day) -> RangeInclusive<Day> {
        let stated = posted.bought().unwrap_or(posted.day);
        if self.has_both_dates { stated..=stated } else { posted.day - lag..=posted.day }
    }

    /// The bought lines of this amount that no proof has paired.
    pub fn unproven(&self, amount: rust_decimal::Decimal) -> impl Iterator<Item = usize> {
        let all = self.evidence.other.with_amount(amount, Day::MIN..=Day::MAX);
        all.iter().copied().filter(|&at| !self.is_proven[at])
    }

    /// The witnesses whose dates fit this reading.
    pub fn witnesses(&self) -> impl Iterator<Item = Pair> {
        self.evidence.witnesses.iter().copied().filter(|&pair| {
            let (posted, bought) = self.evidence.lines(pair);
            self.possible_days(posted).contains(&bought.day)
        })
    }

    /// For each line of either stretch, whether the other has nothing that it could be.
    fn strangers(&self) -> (Vec<bool>, Vec<bool>) {
        let Evidence { one: posted, other: bought, .. } = self.evidence;
        let (proven_posted, proven_bought) = self.evidence.proven_lines();
        let fits = |p: usize, b: usize| {
            !proven_posted[p]
                && !proven_bought[b]
                && self.possible_days(&posted.lines[p]).contains(&bought.lines[b].day)
                && self.evidence.may_be_one(&posted.lines[p], &bought.lines[b])
        };
        let has_none = |rivals: &[usize], fits: &dyn Fn(usize) -> bool| {
            rivals.len() <= MAX_COMPARISONS && !rivals.iter().any(|&at| fits(at))
        };
        let posted_stranger = |(p, line): (usize, &Line<'_>)| {
            !proven_posted[p]
                && has_none(bought.with_amount(line.row.amount, self.possible_days(line)), &|b| fits(p, b))
        };
        let bought_stranger = |(b, line): (usize, &Line<'_>)| {
            let rivals = || posted.with_amount(line.row.amount, line.day..=line.day + MAX_LAG_DAYS);
            !proven_bought[b] && has_none(rivals(), &|p| fits(p, b))
        };
        (
            posted.lines.iter().enumerate().map(posted_stranger).collect(),
            bought.lines.iter().enumerate().map(bought_stranger).collect(),
        )
    }

    fn locate(&mut self, mut lags: Lags) {
        let Evidence { one: posted, other: bought, .. } = self.evidence;
        let (is_stranger, is_bought_stranger) = self.strangers();
        let bought_strangers = || bought.lines.iter().zip(&is_bought_stranger).filter(|it| *it.1).map(|it| it.0.day);
        let (first_day, last_day, count) = (posted.first_day(), posted.last_day(), posted.lines.len());
        let (is_proven, _) = self.evidence.proven_lines();
        let mut all: Vec<Pair> = self.evidence.proven.iter().map(|it| it.0).chain(self.witnesses()).collect();
        all.sort_unstable();
        // On a day in no order, a stranger may be to either side of a landmark.
        let landmark_days: std::collections::HashSet<Day> = all.iter().map(|&(p, _)| posted.lines[p].day).collect();
        let is_placed = |day: Day| posted.is_in_order_on(day) || !landmark_days.contains(&day);
        let all_strangers = is_stranger;
        let is_stranger: Vec<bool> = posted
            .lines
            .iter()
            .zip(&all_strangers)
            .map(|(line, &is)| is && is_placed(line.day) && !bought.loose_amounts.contains(&line.row.amount))
            .collect();
        let landmarks = densest_run(&all, &is_stranger);

        let lag_of = |&(p, b): &Pair| posted.lines[p].day - bought.lines[b].day;
        landmarks.iter().for_each(|&(p, b)| lags.note(&posted.lines[p], &bought.lines[b]));
        // These were bought on the posted stretch's days, and not posted by its end.
        let waited = bought_strangers().filter(|&day| day > first_day).map(|day| last_day - day).fold(0, Day::max);
        self.lag = lags.longest(waited, ODDS_FOR_HABITS);
        let witness_lag = lags.longest(waited, ODDS_FOR_WITNESSES);

        // A witness may instead be the twin of a row that was posted past the far end of the posted stretch.
        let is_firm = |nth: usize, p: usize| is_proven[p] || nth + 1 >= WITNESSES_PAST_CHANCE;
        let mut from_start = landmarks.iter().enumerate();
        let begun = from_start.find(|&(nth, &(p, b))| is_firm(nth, p) || bought.lines[b].day + witness_lag < last_day);
        let mut from_end = landmarks.iter().rev().enumerate();
        let unended = from_end.find(|&(nth, &(p, b))| is_firm(nth, p) || bought.lines[b].day > first_day);
        let mut start = begun.map_or(count, |(_, &(p, _))| p);
        let mut whole_days = count..posted.on(Day::MIN..=bought.last_day() - 1).end;
        let mut end = unended.map_or(0, |(_, &(p, _))| p + 1).max(whole_days.end);
        let by_dates = posted.on(bought.first_day() + self.lag + 1..=Day::MAX).start;
        if !is_stranger[by_dates..start.min(end).max(by_dates)].contains(&true) {
            (start, whole_days.start) = (start.min(by_dates), by_dates);
        }

        // An edge that a stranger bounds leaves no room for a twin beyond it.
        let run = landmarks.first().zip(landmarks.last()).map(|(first, last)| first.0..last.0 + 1);
        self.shared_days =
            run.clone().map_or(0..0, |run| posted.lines[run.start].day..posted.lines[run.end - 1].day + 1);
        let hull = run.clone().map_or(start..end, |run| run.start.min(start)..run.end.max(end.min(count)));
        let ends_inside = is_stranger[start.max(hull.end).min(count)..].contains(&true);
        self.begins_inside = is_stranger[..end.min(hull.start)].contains(&true);
        if let Some(run) = &run {
            start = if ends_inside { start.min(run.start) } else { start };
            end = if self.begins_inside { end.max(run.end) } else { end };
        }
        let may_precede = |day: Day| !self.begins_inside && day <= first_day;
        let may_follow = |day: Day| !ends_inside && day + self.lag >= last_day;
        if !is_stranger[..start].contains(&true) && bought_strangers().any(|day| may_precede(day) && !may_follow(day)) {
            (start, whole_days.start) = (0, 0);
        }
        if !is_stranger[end..].contains(&true) && bought_strangers().any(|day| may_follow(day) && !may_precede(day)) {
            (end, whole_days.end) = (count, count);
        }
        let is_enclosed =
            |(line, is_stranger): (&Line<'_>, &bool)| !is_stranger && !may_precede(line.day) && !may_follow(line.day);
        self.is_enclosed = bought.lines.iter().zip(&is_bought_stranger).map(is_enclosed).collect();

        let possible = if start < end {
            // A download that is cut by purchase date has rows past the first stranger.
            let near = || all.iter().filter(|pair| lag_of(pair) <= self.lag).map(|pair| pair.0);
            vec![near().fold(start, usize::min)..near().map(|p| p + 1).fold(end, usize::max)]
        } else if bought_strangers().next().is_none() {
            vec![0..count]
        } else {
            // The more rows the bought stretch has, the surer that some were posted soon after their purchase.
            let wait = self.lag.min(11).max(self.lag * 6 / (6 + bought.lines.len().min(999) as Day));
            let is_earlier = bought_strangers().all(|day| day <= first_day) && bought.last_day() + wait >= first_day;
            let is_later = bought_strangers().all(may_follow) && bought.last_day() + wait >= last_day;
            [is_earlier.then_some(0..0), is_later.then_some(count..count)]
                .into_iter()
                .flatten()
                .chain(run.filter(|_| landmarks.len() > 1))
                .collect()
        };
        self.posted = vec![Presence::Outside; count];
        for range in possible {
            self.posted[up_to_strangers(range, posted, &is_stranger)].fill(Presence::Perhaps);
        }
        self.mark_inside(start..end, whole_days, landmarks, &all_strangers);
    }

    fn mark_inside(&mut self, range: Range<usize>, whole_days: Range<usize>, landmarks: &[Pair], is_stranger: &[bool]) {
        let posted = self.evidence.one;
        for at in range.clone() {
            let day = posted.lines[at].day;
            let may_be_cut = at < whole_days.start && day == posted.lines[range.start].day
                || at >= whole_days.end && day == posted.lines[range.end - 1].day;
            if posted.is_in_order_on(day) || !may_be_cut {
                self.posted[at] = Presence::Inside;
            }
        }
        landmarks.iter().filter(|(p, _)| range.contains(p)).for_each(|&(p, _)| self.posted[p] = Presence::Inside);
        for (presence, _) in self.posted.iter_mut().zip(is_stranger).filter(|it| *it.1) {
            *presence = Presence::Outside;
        }
    }
}

/// The run in which landmarks most outnumber strangers. One layout may leave out a row that the other has, and a
/// landmark far from the rest is a coincidence.
fn densest_run<'p>(landmarks: &'p [Pair], is_stranger: &[bool]) -> &'p [Pair] {
    let (mut best, mut best_score, mut start, mut score) = (0..0, 0, 0, 0);
    for (at, &(p, _)) in landmarks.iter().enumerate() {
        let between = if at == 0 { &[] } else { &is_stranger[landmarks[at - 1].0..p] };
        score -= between.iter().filter(|it| **it).count() as i32;
        if score <= 0 {
            (start, score) = (at, 0);
        }
        score += 1;
        if score > best_score {
            (best, best_score) = (start..at + 1, score);
        }
    }
    &landmarks[best]
}

/// The range, widened to the nearest stranger on each side, and over that one's day if the day is in no order.
fn up_to_strangers(range: Range<usize>, stretch: &Stretch<'_>, is_stranger: &[bool]) -> Range<usize> {
    let around = |at: usize| {
        let day = stretch.lines[at].day;
        if stretch.is_in_order_on(day) { at..at + 1 } else { stretch.on(day..=day) }
    };
    let before = (0..range.start).rfind(|&at| is_stranger[at]).map_or(0, |at| around(at).start);
    before..(range.end..is_stranger.len()).find(|&at| is_stranger[at]).map_or(is_stranger.len(), |at| around(at).end)
}
