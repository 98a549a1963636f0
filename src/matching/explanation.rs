//! What the arrival's rows are, once it is given which stretches are dated by posting and which by purchase.
//!
//! How many rows of an amount are known comes from the sources' own rows, and never from how earlier fares were
//! paired. So a fare that was taken for its neighbour misleads no later import.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{
    Likeness, MAX_LAG_DAYS, Outcome, Scene, State,
    claims::Claims,
    evidence::Evidence,
    in_order::{self, Bounds, Wanted},
    lagged::{Cover, Presence},
    loose,
    same_dates::{self, Paired},
    stretch::{Day, Line},
};

/// For the arrival and for each known stretch, whether its dates are posting dates.
#[derive(Clone, PartialEq)]
pub struct Dating {
    pub own: bool,
    pub others: Vec<bool>,
}

pub fn explain(scene: &Scene<'_, '_>, dating: &Dating) -> Outcome {
    let named = scene.account.rows.iter().filter(|known| Some(known.source) == scene.arrival.continues);
    let claims = Claims::new(scene.arrival.rows.len(), named.filter(|known| known.state != State::Withdrawn));
    let mut explainer = Explainer { scene, claims, spares: None, dated_alike: HashSet::new(), exact: HashSet::new() };
    let (mut pairs, mut covers, mut alike) = (Vec::new(), Vec::new(), Vec::new());
    for (evidence, &is_posted) in scene.evidence.iter().zip(&dating.others) {
        let proven =
            |&((own, at), why): &((usize, usize), Likeness)| Paired { own, known: &evidence.other.lines[at], why };
        pairs.extend(evidence.proven.iter().map(proven));
        match (dating.own, is_posted) {
            (true, false) => covers.push(Cover::of(evidence.clone(), &scene.lags)),
            (false, true) => covers.push(Cover::of(evidence.flipped(), &scene.lags)),
            _ => {
                pairs.extend(same_dates::pair(
                    evidence,
                    is_posted,
                    scene.lags.has_none(scene.own.layout, &scene.account.sources, super::lagged::ODDS_FOR_HABITS),
                ));
                alike.push(evidence);
            }
        }
    }
    if dating.own && !covers.is_empty() {
        leave_covered_rows(&mut pairs, &covers);
    }
    pairs.sort_by_key(|pair| (pair.known.state(), pair.why != Likeness::Repeated));
    let (open, booked): (Vec<_>, Vec<_>) = pairs.iter().partition(|pair| pair.known.is_open());
    let (sure, doubtful): (Vec<_>, Vec<_>) = booked.into_iter().partition(|pair| pair.why.is_sure());

    sure.into_iter().for_each(|pair| explainer.offer(pair));
    if !covers.is_empty() {
        explainer.dated_alike =
            alike.iter().flat_map(|it| &it.other.lines).filter_map(|line| Some(line.known?.movement)).collect();
    }
    if dating.own {
        covers.iter().for_each(|cover| explainer.take_inside(cover));
        doubtful.into_iter().for_each(|pair| explainer.offer(pair));
        explainer.take_perhaps(&covers);
    } else {
        doubtful.into_iter().for_each(|pair| explainer.offer(pair));
        explainer.take_covering(&covers, &alike);
    }
    explainer.doubt_stray_witnesses();
    loose::pair(scene, &mut explainer.claims);
    open.into_iter().for_each(|pair| explainer.offer_open(pair));
    explainer.claims.finish()
}

struct Explainer<'e, 's, 'a> {
    scene: &'e Scene<'s, 'a>,
    claims: Claims<'a>,
    /// The arrival's lines that are equal to one another.
    spares: Option<HashMap<(Day, Decimal, &'a str), Vec<usize>>>,
    /// The movements of the stretches that are dated as the arrival is.
    dated_alike: HashSet<Uuid>,
    /// The movements that a row surely has by its day or its reference, and not just as one of so many.
    exact: HashSet<Uuid>,
}

impl<'s, 'a> Explainer<'_, 's, 'a> {
    /// This line if it is free, or else an equal one that is.
    fn free_like(&mut self, at: usize) -> Option<&'s Line<'a>> {
        let lines = &self.scene.own.lines;
        if self.claims.is_free(&lines[at]) {
            return Some(&lines[at]);
        }
        let key = |line: &Line<'a>| (line.day, line.row.amount, line.row.description);
        let spares = self.spares.get_or_insert_with(|| {
            let mut spares: HashMap<_, Vec<_>> = HashMap::new();
            lines.iter().enumerate().for_each(|(at, line)| spares.entry(key(line)).or_default().push(at));
            spares
        });
        let equals = spares.get_mut(&key(&lines[at]))?;
        std::iter::from_fn(|| equals.pop()).map(|at| &lines[at]).find(|line| self.claims.is_free(line))
    }

    fn offer(&mut self, &Paired { own, known, why }: &Paired<'s, 'a>) {
        let why = match self.claims.holder(known).zip(known.known) {
            None => why,
            Some((holder, row)) if row.state != State::Merged && holder.state != State::Merged => return,
            Some((holder, row)) if holder.source == row.source && !std::ptr::eq(holder, row) => why,
            // A person took two rows for one, and the arrival may show both.
            Some(_) => Likeness::AtAnEdge,
        };
        if let Some(line) = self.free_like(own) {
            self.claims.take(line, known, why);
            self.exact.extend(known.known.filter(|_| why.is_sure()).map(|row| row.movement));
        }
    }

    /// The arrival has been explained without this row, so what it made of its like decides it.
    fn offer_open(&mut self, &Paired { own, known, why }: &Paired<'s, 'a>) {
        let State::Open { candidate } = known.state() else { return };
        if self.claims.holder(known).is_some() {
            return;
        }
        let is_this_very_row = self.exact.contains(&candidate) || !self.scene.habits.contains(&known.row.amount);
        let is_news = self.scene.arrival.repeats.is_none() && why.is_sure() && is_this_very_row;
        let line = &self.scene.own.lines[own];
        match (self.free_like(own), self.claims.of(line)) {
            (Some(free), _) => {
                self.claims.take(free, known, why);
                if is_news && self.claims.holds(candidate) {
                    self.claims.settle(known, None);
                }
            }
            (None, Some(claim)) if claim.why.is_sure() && is_news => self.claims.settle(known, Some(claim.known)),
            (None, Some(claim)) if !claim.why.is_sure() && why.is_sure() => self.claims.take(line, known, why),
            (None, _) => {}
        }
    }

    /// The arrival is in the order of posting, and a bought stretch has a run of its rows.
    fn take_inside(&mut self, cover: &Cover<'s, 'a>) {
        let due = wanted(cover).filter(|one| one.presence == Presence::Inside && self.claims.is_free(one.line()));
        for due in by_amount(due.collect::<Vec<_>>().into_iter()).into_values() {
            self.give_movements(due, true);
        }
    }

    /// At the ends of each run, no more rows are in doubt than the bought stretches have rows for.
    fn take_perhaps(&mut self, covers: &[Cover<'s, 'a>]) {
        for (amount, all) in by_amount(covers.iter().flat_map(wanted)) {
            let (mut doubtful, mut most) = (Vec::new(), 0);
            for all in all.chunk_by(|a, b| std::ptr::eq(a.cover, b.cover)) {
                let is_due =
                    |one: &Wanted<'_, '_, '_>| one.presence == Presence::Perhaps && self.claims.is_free(one.line());
                let (cover, mut due) = (all[0].cover, Vec::from_iter(all.iter().copied().filter(is_due)));
                if all.iter().all(|one| one.presence == Presence::Inside) {
                    continue;
                }
                let bought: Vec<usize> = cover.unproven(amount).collect();
                let enclosed: Vec<usize> = bought.iter().copied().filter(|&at| cover.is_enclosed[at]).collect();
                let Bounds { pairs, inside, least } = in_order::bounds(all, &bought, &enclosed);
                let paired: HashSet<usize> = pairs.iter().map(|(one, _)| one.at).collect();
                let sure = least.saturating_sub(all.len() - due.len());
                most += pairs.len().saturating_sub(inside + sure);
                due.sort_by_key(|one| !paired.contains(&one.at));
                doubtful.extend(due.drain(sure..).map(|one| (!paired.contains(&one.at), one)));
                self.give_movements(due, true);
            }
            doubtful.sort_by_key(|(is_unpaired, _)| *is_unpaired);
            let mut seen = HashSet::new();
            let due = doubtful
                .into_iter()
                .map(|(_, one)| one)
                .filter(|one| self.claims.is_free(one.line()) && seen.insert(one.at));
            let due: Vec<_> = due.take(most).collect();
            due.chunk_by(|a, b| std::ptr::eq(a.cover, b.cover))
                .for_each(|due| self.give_movements(due.to_vec(), false));
        }
        let bought = || covers.iter().flat_map(|cover| cover.evidence.other.lines.iter().zip(&cover.is_enclosed));
        if bought().any(|(line, _)| line.is_open()) {
            let is_accounted_for = |line: &Line<'_>| line.is_open() || self.claims.holder(line).is_some();
            let unsettled: HashSet<Decimal> = bought()
                .filter(|&(line, is_enclosed)| !is_enclosed || !is_accounted_for(line))
                .map(|(line, _)| line.row.amount)
                .collect();
            self.settle_enclosed(bought().map(|(line, _)| line).filter(|line| !unsettled.contains(&line.row.amount)));
        }
    }

    /// Finds movements for rows of one amount that one bought stretch has, or may have.
    fn give_movements(&mut self, mut due: Vec<Wanted<'_, 's, 'a>>, is_sure: bool) {
        let Some((cover, amount)) = due.first().map(|one| (one.cover, one.line().row.amount)) else { return };
        let bought = &cover.evidence.other.lines;
        due.iter_mut().for_each(|one| one.presence = Presence::Inside);
        // Last come the movements that other posted rows have, which are all that is left only if an answer was wrong.
        let (booked, open, taken) = (0, 1, 2);
        for choice in [booked, open, taken] {
            let rank = |line: &Line<'_>| match line.known {
                Some(row) if self.claims.holds(row.movement) || self.dated_alike.contains(&row.movement) => taken,
                _ if line.is_open() => open,
                _ => booked,
            };
            let free: Vec<usize> = cover.unproven(amount).filter(|&at| rank(&bought[at]) == choice).collect();
            for (one, at) in in_order::pair(&due, &free) {
                self.take(cover, one.line(), &bought[at], is_sure && choice != taken);
            }
            due.retain(|one| self.claims.is_free(one.line()));
            if due.is_empty() {
                return;
            }
        }
        for one in due {
            let nearest = cover.evidence.other.with_amount(amount, cover.possible_days(one.line())).last();
            nearest.into_iter().for_each(|&at| self.take(cover, one.line(), &bought[at], false));
        }
    }

    /// The arrival has all of these. An open one is a movement if the arrival needed it, and else its candidate.
    fn settle_enclosed(&mut self, lines: impl Iterator<Item = &'s Line<'a>>) {
        for line in lines {
            if let State::Open { candidate } = line.state()
                && self.claims.holds(candidate)
                && self.scene.arrival.repeats.is_none()
            {
                let same_as = self.claims.holder(line).is_none().then(|| self.scene.row_of(candidate));
                if same_as != Some(None) {
                    self.claims.settle(line, same_as.flatten());
                }
            }
        }
    }

    /// The arrival is dated by purchase, and has a run of each posted stretch. Rows that another bought stretch has
    /// were counted with that one.
    fn take_covering(&mut self, covers: &[Cover<'s, 'a>], alike: &[&Evidence<'s, 'a>]) {
        let mut strongest: IndexMap<(Uuid, Day), Wanted<'_, 's, 'a>> = IndexMap::new();
        let mut counted = HashSet::new();
        for cover in covers {
            let posted = cover.evidence.one;
            let is_near = |it: &&&Evidence<'_, '_>| {
                !posted.on(it.other.first_day()..=it.other.last_day() + MAX_LAG_DAYS).is_empty()
            };
            let elsewhere = alike
                .iter()
                .filter(is_near)
                .map(|it| Cover::of(Evidence::of(posted, it.other, &self.scene.habits), &self.scene.lags));
            let elsewhere: Vec<Cover<'_, '_>> = elsewhere.collect();
            for mut one in wanted(cover) {
                let Some(known) = one.line().known else { continue };
                let key = (known.movement, one.line().day);
                match elsewhere.iter().map(|other| other.posted[one.at]).min() {
                    Some(Presence::Inside) => _ = counted.insert(key),
                    Some(Presence::Perhaps) if !one.line().is_open() => one.presence = Presence::Perhaps,
                    _ => {}
                }
                let kept = strongest.entry(key).or_insert(one);
                if one.presence < kept.presence {
                    *kept = one;
                }
            }
        }
        let own = self.scene.own;
        let is_enclosed = |at: &usize| covers.iter().any(|cover| cover.is_enclosed[*at]);
        let uncounted = strongest.into_iter().filter(|(key, _)| !counted.contains(key)).map(|(_, one)| one);
        for (amount, all) in by_amount(uncounted) {
            let (open, booked): (Vec<_>, Vec<_>) = all.into_iter().partition(|one| one.line().is_open());
            let free = |claims: &Claims<'_>| -> Vec<usize> {
                own.by_amount()[&amount].iter().copied().filter(|&at| claims.is_free(&own.lines[at])).collect()
            };
            let enclosed: Vec<usize> = free(&self.claims).into_iter().filter(is_enclosed).collect();
            let Bounds { pairs, least, .. } = in_order::bounds(&booked, &free(&self.claims), &enclosed);
            for (nth, (one, at)) in pairs.into_iter().enumerate() {
                match self.unclaimed_like(one) {
                    Some(known) => self.take(one.cover, &own.lines[at], known, nth < least),
                    None => self.take(one.cover, &own.lines[at], one.line(), false),
                }
            }
            for (one, at) in in_order::pair(&open, &free(&self.claims)) {
                self.take(one.cover, &own.lines[at], one.line(), one.presence == Presence::Inside);
            }
            let is_in_doubt = |&at: &usize| self.claims.of(&own.lines[at]).is_some_and(|claim| !claim.why.is_sure());
            if !own.by_amount()[&amount].iter().any(is_in_doubt) {
                self.settle_enclosed(open.iter().filter(|one| one.presence == Presence::Inside).map(Wanted::line));
            }
        }
    }

    /// The posted row itself or, if its movement was taken for another bought row, the nearest whose movement was not.
    fn unclaimed_like(&self, one: Wanted<'_, 's, 'a>) -> Option<&'s Line<'a>> {
        let (posted, line) = (one.cover.evidence.one, one.line());
        let is_unclaimed = |line: &&Line<'_>| {
            !line.is_open()
                && line
                    .known
                    .is_some_and(|row| !self.claims.holds(row.movement) && !self.dated_alike.contains(&row.movement))
        };
        let equals = posted.with_amount(line.row.amount, line.day - MAX_LAG_DAYS..=line.day + MAX_LAG_DAYS);
        let middle = equals.partition_point(|&at| at < one.at);
        let near = equals[middle.saturating_sub(super::MAX_COMPARISONS)..].iter().take(2 * super::MAX_COMPARISONS);
        let others =
            || near.map(|&at| &posted.lines[at]).filter(is_unclaimed).min_by_key(|it| (it.day - line.day).abs());
        Some(line).filter(is_unclaimed).or_else(others)
    }

    /// An amount and a date never merge two rows by themselves.
    fn take(&mut self, cover: &Cover<'_, '_>, own: &Line<'a>, known: &Line<'a>, is_sure: bool) {
        let why = match (cover.evidence.are_worded_alike(own, known), is_sure) {
            (true, true) => Likeness::SameWords,
            (true, false) if cover.shared_days.contains(&own.day.max(known.day)) => Likeness::AtAnEdge,
            (true, false) => Likeness::PastAnEdge,
            (false, _) => Likeness::AmountAndDate,
        };
        self.claims.take(own, known, why);
    }

    /// A bank's layouts may differ in ways that no explanation foresees. Two distinctive rows that are alike, and
    /// that nothing else accounts for, are worth a question.
    fn doubt_stray_witnesses(&mut self) {
        for evidence in &self.scene.evidence {
            for &pair in &evidence.witnesses {
                let (own, known) = evidence.lines(pair);
                let is_stray = self.claims.is_free(own) && self.claims.holder(known).is_none() && own.day != known.day;
                if is_stray && (!evidence.is_one_layout || evidence.is_misplaced(pair)) {
                    self.claims.take(own, known, Likeness::PastAnEdge);
                }
            }
        }
    }
}

/// An API lists a day's equal rows in no order. A movement that no bought stretch has is one of those that none has.
fn leave_covered_rows(pairs: &mut [Paired<'_, '_>], covers: &[Cover<'_, '_>]) {
    let own = covers[0].evidence.one;
    let bought: HashSet<Uuid> = covers
        .iter()
        .flat_map(|cover| &cover.evidence.other.lines)
        .filter_map(|line| Some(line.known?.movement))
        .collect();
    let is_covered = |at: usize| covers.iter().any(|cover| cover.posted[at] != Presence::Outside);
    let mut used: HashSet<usize> = pairs.iter().map(|pair| pair.own).collect();
    for pair in pairs {
        let line = &own.lines[pair.own];
        let is_unplaced =
            !own.is_in_order_on(line.day) && pair.known.bought().is_none() && pair.why != Likeness::SameReference;
        if is_unplaced && is_covered(pair.own) && pair.known.known.is_some_and(|row| !bought.contains(&row.movement)) {
            let mut equals = own.with_amount(line.row.amount, line.day..=line.day).iter().take(super::MAX_COMPARISONS);
            let spare = equals.find(|&&at| !is_covered(at) && own.lines[at].is_worded_like(line) && used.insert(at));
            pair.own = spare.copied().unwrap_or(pair.own);
        }
    }
}

/// The posted rows that the cover has or may have, but for those that are proven.
fn wanted<'c, 's, 'a>(cover: &'c Cover<'s, 'a>) -> impl Iterator<Item = Wanted<'c, 's, 'a>> {
    let (is_proven, _) = cover.evidence.proven_lines();
    let all = cover.posted.iter().enumerate().map(move |(at, &presence)| Wanted { cover, at, presence });
    all.filter(move |one| one.presence != Presence::Outside && !is_proven[one.at])
}

fn by_amount<'c, 's, 'a>(all: impl Iterator<Item = Wanted<'c, 's, 'a>>) -> IndexMap<Decimal, Vec<Wanted<'c, 's, 'a>>> {
    let mut groups: IndexMap<Decimal, Vec<_>> = IndexMap::new();
    all.for_each(|one| groups.entry(one.line().row.amount).or_default().push(one));
    groups
}
