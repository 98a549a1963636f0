//! What the arrival's rows are, once it is given which stretches are dated by posting and which by purchase.
//!
//! How many rows of an amount are known comes from the sources' own rows, and never from how earlier fares were
//! paired. So a fare that was taken for its neighbour misleads no later import.

use super::{
    Likeness, NEAR_DAYS, Outcome, Scene,
    claims::Claims,
    evidence::{Evidence, differ},
    lagged::{Cover, Runs},
    loose,
    same_dates::{self, Offers, Paired},
    stretch::Line,
};

/// For the arrival and for each known stretch, whether its dates are posting dates.
#[derive(Clone)]
pub struct Dating {
    pub own: bool,
    pub others: Vec<bool>,
}

/// What is sure is taken before what may be, and rows in review come last.
pub fn explain(scene: &Scene<'_, '_>, dating: &Dating) -> Outcome {
    let (mut pairs, mut covers, mut alike) = (Vec::new(), Vec::new(), Vec::new());
    for (evidence, &is_posted) in scene.evidence.iter().zip(&dating.others) {
        pairs.extend(evidence.proven.iter().map(|&((own, at), why)| Paired {
            own,
            known: &evidence.other.lines[at],
            why,
        }));
        match (dating.own, is_posted) {
            (true, false) => covers.push(Cover::of(evidence.clone(), &scene.lags)),
            (false, true) => covers.push(Cover::of(evidence.flipped(), &scene.lags)),
            _ => alike.push(evidence),
        }
    }
    let has_no_lag = scene.lags.has_none(scene.own.layout, &scene.account.sources);
    pairs.extend(alike.iter().flat_map(|evidence| same_dates::pair(evidence, dating.own, has_no_lag)));
    let runs = Runs::of(scene, covers, &alike);
    if dating.own {
        runs.make_room(&mut pairs);
    }
    pairs.sort_by_key(|pair| (pair.known.state(), pair.why != Likeness::Repeated));
    let (open, booked): (Vec<_>, Vec<_>) = pairs.iter().partition(|pair| pair.known.is_open());
    let (sure, doubtful): (Vec<_>, Vec<_>) = booked.into_iter().partition(|pair| pair.why.is_sure());

    let (mut claims, mut offers) = (Claims::new(scene), Offers::to(scene));
    offers.take(&mut claims, &sure);
    if dating.own {
        runs.take_rows_inside(&mut claims);
        offers.take(&mut claims, &doubtful);
        runs.take_rows_at_the_ends(&mut claims);
        alike.iter().for_each(|evidence| take_misplaced(scene, evidence, &mut claims));
    } else {
        offers.take(&mut claims, &doubtful);
        runs.take_bought_rows(&mut claims, &alike);
    }
    loose::pair(scene, &mut claims);
    scene.evidence.iter().for_each(|evidence| doubt_stray_witnesses(evidence, &mut claims));
    offers.take_open(&mut claims, &open);
    claims.finish()
}

/// Two layouts may disagree by a weekend on when a movement was posted. Each then lacks a row on a day that it covers.
fn take_misplaced<'a>(scene: &Scene<'_, 'a>, evidence: &Evidence<'_, 'a>, claims: &mut Claims<'a>) {
    let Evidence { one: own, other, .. } = evidence;
    for at in own.on(other.first_day() - NEAR_DAYS..=other.last_day() + NEAR_DAYS).filter(|_| !evidence.is_one_layout) {
        let line = &own.lines[at];
        if !claims.is_free(line) || scene.habits.contains(&line.row.amount) {
            continue;
        }
        let near = other.with_amount(line.row.amount, line.day - NEAR_DAYS..=line.day + NEAR_DAYS);
        let is_it = |&&known: &&usize| {
            let its = &other.lines[known];
            claims.holder(its).is_none() && evidence.is_misplaced((at, known)) && evidence.may_be_one(line, its)
        };
        if let Some(known) = near.iter().take(super::MAX_COMPARISONS).find(is_it).map(|&known| &other.lines[known]) {
            let is_sure = near.len() == 1 && evidence.landmarks().nth(1).is_some() && line.is_worded_like(known);
            claims.take(line, known, if is_sure { Likeness::SameWords } else { Likeness::AmountAndDate });
        }
    }
}

/// A bank's layouts may differ in ways that no reading foresees. Two distinctive rows that are alike, and that nothing
/// else accounts for, are worth a question.
fn doubt_stray_witnesses<'a>(evidence: &Evidence<'_, 'a>, claims: &mut Claims<'a>) {
    for &pair in &evidence.witnesses {
        let (own, known): (&Line<'_>, &Line<'_>) = evidence.lines(pair);
        let is_stray = claims.is_free(own) && claims.holder(known).is_none();
        let has_another_balance = differ(own.row.balance, known.row.balance);
        if is_stray && (evidence.is_misplaced(pair) || !evidence.is_one_layout && !has_another_balance) {
            claims.take(own, known, Likeness::PastAnEdge);
        }
    }
}
