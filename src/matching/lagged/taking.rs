//! Giving the arrival's rows the movements of the stretches that are dated the other way.
//!
//! The runs say how many rows of an amount are known. Which movement each one gets is then a matter of the nearest date.

use std::collections::HashSet;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{
    Cover, Presence,
    edges::{self, Bounds},
    in_order::{self, Wanted, by_amount},
};
use crate::matching::{
    Likeness, MAX_COMPARISONS, MAX_LAG_DAYS, Scene,
    claims::Claims,
    evidence::Evidence,
    same_dates::Paired,
    stretch::{Day, Line},
};

pub struct Runs<'e, 's, 'a> {
    scene: &'e Scene<'s, 'a>,
    covers: Vec<Cover<'s, 'a>>,
    /// The movements of the stretches that are dated as the arrival is.
    dated_alike: HashSet<Uuid>,
}

impl<'e, 's, 'a> Runs<'e, 's, 'a> {
    pub fn of(scene: &'e Scene<'s, 'a>, covers: Vec<Cover<'s, 'a>>, alike: &[&Evidence<'s, 'a>]) -> Self {
        let lines = alike.iter().filter(|_| !covers.is_empty()).flat_map(|evidence| &evidence.other.lines);
        Self { scene, dated_alike: lines.filter_map(Line::movement).collect(), covers }
    }

    /// An API lists a day's equal rows in no order. A movement that no bought stretch has is one of those that none has.
    pub fn make_room(&self, pairs: &mut [Paired<'_, '_>]) {
        if self.covers.is_empty() {
            return;
        }
        let own = self.scene.own;
        let bought: HashSet<Uuid> = self.bought_lines().filter_map(|(line, _)| line.movement()).collect();
        let is_covered = |at: usize| self.covers.iter().any(|cover| cover.posted[at] != Presence::Outside);
        let mut used: HashSet<usize> = pairs.iter().map(|pair| pair.own).collect();
        for pair in pairs {
            let line = &own.lines[pair.own];
            let is_any_of_them =
                !own.is_in_order_on(line.day) && pair.known.bought().is_none() && pair.why != Likeness::SameReference;
            if is_any_of_them && is_covered(pair.own) && pair.known.movement().is_some_and(|it| !bought.contains(&it)) {
                let mut equals = own.with_amount(line.row.amount, line.day..=line.day).iter().take(MAX_COMPARISONS);
                let spare =
                    equals.find(|&&at| !is_covered(at) && own.lines[at].is_worded_like(line) && used.insert(at));
                pair.own = spare.copied().unwrap_or(pair.own);
            }
        }
    }

    /// For an arrival in the order of posting: its rows that a bought stretch surely has.
    pub fn take_rows_inside(&self, claims: &mut Claims<'a>) {
        for cover in &self.covers {
            let due = cover.wanted().filter(|one| one.presence == Presence::Inside && claims.is_free(one.line()));
            by_amount(due).into_values().for_each(|due| self.give_movements(claims, due, true));
        }
    }

    /// Then those at the ends of each run, of which no more are in doubt than the bought stretches have rows for.
    pub fn take_rows_at_the_ends(&self, claims: &mut Claims<'a>) {
        for (amount, all) in by_amount(self.covers.iter().flat_map(Cover::wanted)) {
            let (mut doubtful, mut most) = (Vec::new(), 0);
            for all in all
                .chunk_by(Wanted::is_of_one_cover)
                .filter(|all| all.iter().any(|one| one.presence == Presence::Perhaps))
            {
                let bought: Vec<usize> = all[0].cover.unproven(amount).collect();
                let enclosed: Vec<usize> = bought.iter().copied().filter(|&at| all[0].cover.is_enclosed[at]).collect();
                let Bounds { inside, least, most: pairs } = edges::bounds(all, &bought, &enclosed);
                let all = edges::likeliest_first(all);
                let likeliest = edges::shortest(&all, |rows| in_order::pair(rows, &bought).len() >= pairs);
                let paired: HashSet<usize> = in_order::pair(likeliest, &bought).iter().map(|(one, _)| one.at).collect();
                let is_due = |one: &Wanted<'_, '_, '_>| one.presence == Presence::Perhaps && claims.is_free(one.line());
                let mut due: Vec<_> = all.iter().copied().filter(is_due).collect();
                due.sort_by_key(|one| !paired.contains(&one.at));
                // While the count is open, any of these rows may be the one that the bought stretch lacks.
                let sure = if least < pairs { 0 } else { least.saturating_sub(all.len() - due.len()) };
                most += pairs.saturating_sub(inside + sure);
                doubtful.extend(due.drain(sure..).map(|one| (!paired.contains(&one.at), one)));
                self.give_movements(claims, due, true);
            }
            doubtful.sort_by_key(|(is_unpaired, _)| *is_unpaired);
            let mut seen = HashSet::new();
            let due = doubtful
                .into_iter()
                .map(|(_, one)| one)
                .filter(|one| claims.is_free(one.line()) && seen.insert(one.at));
            let due: Vec<_> = due.take(most).collect();
            due.chunk_by(Wanted::is_of_one_cover).for_each(|due| self.give_movements(claims, due.to_vec(), false));
        }
        self.settle_where_all_are_enclosed(claims);
    }

    /// Each with whether the posted stretch must have it.
    fn bought_lines(&self) -> impl Iterator<Item = (&'s Line<'a>, bool)> {
        self.covers.iter().flat_map(|cover| cover.evidence.other.lines.iter().zip(cover.is_enclosed.iter().copied()))
    }

    fn settle_where_all_are_enclosed(&self, claims: &mut Claims<'a>) {
        if self.bought_lines().any(|(line, _)| line.is_open()) {
            let may_be_elsewhere = |&(line, is_enclosed): &(&Line<'_>, bool)| {
                !is_enclosed || !line.is_open() && claims.holder(line).is_none()
            };
            let unsettled: HashSet<Decimal> =
                self.bought_lines().filter(may_be_elsewhere).map(|(line, _)| line.row.amount).collect();
            self.bought_lines()
                .filter(|(line, _)| !unsettled.contains(&line.row.amount))
                .for_each(|(line, _)| claims.settle_enclosed(line));
        }
    }

    /// Whether another row of the arrival's kind has this line's movement.
    fn is_taken(&self, claims: &Claims<'_>, line: &Line<'_>) -> bool {
        line.movement().is_some_and(|movement| claims.holds(movement) || self.dated_alike.contains(&movement))
    }

    /// Finds movements for posted rows of one amount that one bought stretch has, or may have.
    fn give_movements(&self, claims: &mut Claims<'a>, mut due: Vec<Wanted<'_, 's, 'a>>, is_sure: bool) {
        let Some((cover, amount)) = due.first().map(|one| (one.cover, one.line().row.amount)) else { return };
        let bought = &cover.evidence.other.lines;
        due.iter_mut().for_each(|one| one.presence = Presence::Inside);
        // Booked ones, then open ones. Taken ones are all that is left only if an answer was wrong.
        for (open, taken) in [(Some(false), false), (Some(true), false), (None, true)] {
            let is_of_this_kind =
                |line: &Line<'_>| self.is_taken(claims, line) == taken && open.is_none_or(|it| it == line.is_open());
            let free: Vec<usize> = cover.unproven(amount).filter(|&at| is_of_this_kind(&bought[at])).collect();
            for (one, at) in in_order::pair(&due, &free) {
                take(claims, cover, one.line(), &bought[at], is_sure && !taken);
            }
            due.retain(|one| claims.is_free(one.line()));
            if due.is_empty() {
                return;
            }
        }
        for one in due {
            let nearest = cover.evidence.other.with_amount(amount, cover.possible_days(one.line())).last();
            nearest.into_iter().for_each(|&at| take(claims, cover, one.line(), &bought[at], false));
        }
    }

    /// For an arrival that is dated by purchase, and has a run of each posted stretch.
    pub fn take_bought_rows(&self, claims: &mut Claims<'a>, alike: &[&Evidence<'s, 'a>]) {
        let own = self.scene.own;
        for (amount, all) in by_amount(self.uncounted(alike)) {
            let (open, booked): (Vec<_>, Vec<_>) = all.into_iter().partition(|one| one.line().is_open());
            let equals = || own.by_amount()[&amount].iter().copied();
            let free: Vec<usize> = equals().filter(|&at| claims.is_free(&own.lines[at])).collect();
            let (sure, doubtful) = edges::of_bought(&booked, free, &self.covers);
            for (pairs, is_sure) in [(sure, true), (doubtful, false)] {
                for (one, at) in pairs {
                    let untaken = self.untaken_like(claims, one);
                    take(
                        claims,
                        one.cover,
                        &own.lines[at],
                        untaken.unwrap_or(one.line()),
                        is_sure && untaken.is_some(),
                    );
                }
            }
            if open.is_empty() {
                continue;
            }
            for (one, at) in
                in_order::pair(&open, &Vec::from_iter(equals().filter(|&at| claims.is_free(&own.lines[at]))))
            {
                take(claims, one.cover, &own.lines[at], one.line(), one.presence == Presence::Inside);
            }
            if equals().all(|at| claims.of(&own.lines[at]).is_none_or(|claim| claim.why.is_sure())) {
                open.iter()
                    .filter(|one| one.presence == Presence::Inside)
                    .for_each(|one| claims.settle_enclosed(one.line()));
            }
        }
    }

    /// The posted rows in the arrival's runs, each once. Those that another bought stretch has were counted with it.
    fn uncounted(&self, alike: &[&Evidence<'s, 'a>]) -> impl Iterator<Item = Wanted<'_, 's, 'a>> {
        let (mut surest, mut counted) = (IndexMap::<(Option<Uuid>, Day), Wanted<'_, 's, 'a>>::new(), HashSet::new());
        for cover in &self.covers {
            let posted = cover.evidence.one;
            let others = alike.iter().map(|evidence| evidence.other);
            let others =
                others.filter(|other| !posted.on(other.first_day()..=other.last_day() + MAX_LAG_DAYS).is_empty());
            let others: Vec<_> = others
                .map(|other| Cover::of(Evidence::of(posted, other, &self.scene.habits), &self.scene.lags))
                .collect();
            for mut one in cover.wanted() {
                let key = (one.line().movement(), one.line().day);
                match others.iter().map(|other| other.posted[one.at]).min() {
                    Some(Presence::Inside) => _ = counted.insert(key),
                    Some(Presence::Perhaps) if !one.line().is_open() => one.presence = Presence::Perhaps,
                    _ => {}
                }
                let kept = surest.entry(key).or_insert(one);
                if one.presence < kept.presence {
                    *kept = one;
                }
            }
        }
        surest.into_iter().filter(move |(key, _)| !counted.contains(key)).map(|(_, one)| one)
    }

    /// The posted row itself or, if its movement was taken for another bought row, the nearest whose movement was not.
    fn untaken_like(&self, claims: &Claims<'_>, one: Wanted<'_, 's, 'a>) -> Option<&'s Line<'a>> {
        let (posted, line) = (one.cover.evidence.one, one.line());
        let is_untaken = |line: &&Line<'_>| !line.is_open() && !self.is_taken(claims, line);
        Some(line).filter(is_untaken).or_else(|| {
            let equals = posted.with_amount(line.row.amount, line.day - MAX_LAG_DAYS..=line.day + MAX_LAG_DAYS);
            let from = equals.partition_point(|&at| at < one.at).saturating_sub(MAX_COMPARISONS);
            let near = equals[from..].iter().take(2 * MAX_COMPARISONS).map(|&at| &posted.lines[at]);
            near.filter(is_untaken).min_by_key(|other| (other.day - line.day).abs())
        })
    }
}

/// An amount and a date never merge two rows by themselves.
fn take<'a>(claims: &mut Claims<'a>, cover: &Cover<'_, '_>, own: &Line<'a>, known: &Line<'a>, is_sure: bool) {
    let why = match (cover.evidence.are_worded_alike(own, known), is_sure) {
        (true, true) => Likeness::SameWords,
        (true, false) if cover.shared_days.contains(&own.day.max(known.day)) => Likeness::AtAnEdge,
        (true, false) => Likeness::PastAnEdge,
        (false, _) => Likeness::AmountAndDate,
    };
    claims.take(own, known, why);
}
