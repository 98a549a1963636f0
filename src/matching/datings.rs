//! The ways in which the stretches' dates can be read, and what they agree on.

use std::collections::HashMap;

use rust_decimal::Decimal;

use super::{
    Dates, Likeness, Match, Outcome, Row, Scene,
    evidence::{Evidence, Pair},
    explanation::Dating,
};

/// Further layouts are taken at their word.
const MAX_LAYOUTS_IN_DOUBT: usize = 4;
/// A reading is dropped if it must call this many more witnesses a coincidence than another reading does.
const COINCIDENCES_PAST_CHANCE: usize = 3;

/// Each layout is read as dated by posting and by purchase, unless it states which.
pub fn plausible(scene: &Scene<'_, '_>) -> Vec<Dating> {
    let is_posted = |dates: Dates| matches!(dates, Dates::Stated | Dates::Posting);
    let own = scene.own.layout.dates;
    if scene.evidence.iter().all(|evidence| evidence.is_one_layout) {
        return vec![Dating { own: is_posted(own), others: vec![is_posted(own); scene.evidence.len()] }];
    }
    // The arrival's layout is `None`.
    let name = |evidence: &Evidence<'_, '_>| (!evidence.is_one_layout).then(|| evidence.other.layout.name.clone());
    let is_in_doubt = |dates, is_dated_earlier| match dates {
        Dates::Stated => false,
        Dates::Posting => is_dated_earlier,
        _ => true,
    };
    let mut in_doubt = Vec::new();
    for evidence in &scene.evidence {
        let precedes = |one_first: bool| {
            let mut lines = evidence.landmarks().map(|pair| evidence.lines(pair)).filter(|(a, b)| a.day != b.day);
            lines.by_ref().filter(|(a, b)| (a.day < b.day) == one_first).nth(1).is_some()
        };
        for (layout, dates, one_first) in [(None, own, true), (name(evidence), evidence.other.layout.dates, false)] {
            if !in_doubt.contains(&layout) && is_in_doubt(dates, precedes(one_first)) {
                in_doubt.push(layout);
            }
        }
    }
    in_doubt.truncate(MAX_LAYOUTS_IN_DOUBT);
    let dating = |choices: usize| {
        let read = |layout: Option<String>, dates: Dates| match in_doubt.iter().position(|it| *it == layout) {
            Some(bit) => choices >> bit & 1 == 0,
            None => dates != Dates::Purchase,
        };
        let others = scene.evidence.iter().map(|evidence| read(name(evidence), evidence.other.layout.dates)).collect();
        Dating { own: read(None, own), others }
    };
    let mut all: Vec<(Dating, usize)> =
        (0..1 << in_doubt.len()).map(dating).map(|it| (it.clone(), coincidences(scene, &it))).collect();
    let is_backward = |dating: &Dating| {
        let mut others =
            scene.evidence.iter().zip(&dating.others).map(|(it, &is_posted)| (it.other.layout.dates, is_posted));
        let against = |dates, is_posted| own == dates && dating.own == is_posted;
        others.any(|other| {
            other == (Dates::Purchase, true) && against(Dates::Unnamed, false)
                || other == (Dates::Unnamed, false) && against(Dates::Purchase, true)
        })
    };
    all.iter_mut().filter(|(dating, _)| is_backward(dating)).for_each(|(_, count)| *count += COINCIDENCES_PAST_CHANCE);
    let fewest = all.iter().map(|(_, count)| *count).min().unwrap_or(0);
    all.retain(|(_, count)| *count < fewest + COINCIDENCES_PAST_CHANCE);
    all.into_iter().map(|(dating, _)| dating).collect()
}

fn coincidences(scene: &Scene<'_, '_>, dating: &Dating) -> usize {
    let count = |(evidence, &is_posted): (&Evidence<'_, '_>, &bool)| {
        let fits = |pair: Pair| {
            let (own, known) = evidence.lines(pair);
            own.day == known.day || dating.own != is_posted && (known.day < own.day) == dating.own
        };
        evidence.landmarks().filter(|&pair| !fits(pair)).count()
    };
    scene.evidence.iter().zip(&dating.others).map(count).sum()
}

/// For each amount, as many rows are new as every outcome has, and as many known. The rest are in doubt.
pub fn agreed(mut outcomes: Vec<Outcome>, rows: &[Row<'_>]) -> Outcome {
    if outcomes.len() < 2 {
        return outcomes.pop().unwrap_or_default();
    }
    let mut by_amount: HashMap<Decimal, Vec<usize>> = HashMap::new();
    rows.iter().enumerate().for_each(|(at, row)| by_amount.entry(row.amount).or_default().push(at));
    let is_sure = |found: Option<Match>| found.is_some_and(|found| found.why.is_sure());
    let mut matches = vec![None; rows.len()];
    for equal in by_amount.values_mut() {
        let count = |outcome: &Outcome, holds: &dyn Fn(Option<Match>) -> bool| {
            equal.iter().filter(|&&at| holds(outcome.matches[at])).count()
        };
        let sure = outcomes.iter().map(|outcome| count(outcome, &is_sure)).min().unwrap_or(0);
        let fullest = outcomes.iter().rev().max_by_key(|it| (count(it, &|found| found.is_some()), count(it, &is_sure)));
        let Some(fullest) = fullest else { continue };
        equal.sort_by_key(|&at| {
            (!is_sure(fullest.matches[at]), outcomes.iter().filter(|outcome| !is_sure(outcome.matches[at])).count())
        });
        for (nth, &at) in equal.iter().enumerate() {
            let is_new_in_some = outcomes.iter().any(|outcome| outcome.matches[at].is_none());
            let doubt = |found: Match| match found.why {
                why if why > Likeness::AtAnEdge => found,
                _ if is_new_in_some => Match { why: Likeness::PastAnEdge, ..found },
                why if why.is_sure() => Match { why: Likeness::AtAnEdge, ..found },
                _ => found,
            };
            matches[at] = fullest.matches[at].map(|found| if nth < sure { found } else { doubt(found) });
        }
    }
    let mut votes: HashMap<(usize, bool), usize> = HashMap::new();
    for settled in outcomes.iter().flat_map(|outcome| &outcome.settled) {
        *votes.entry((settled.open, settled.same_as.is_some())).or_default() += 1;
    }
    let is_agreed = |it: &&super::Settled| votes[&(it.open, it.same_as.is_some())] >= outcomes.len();
    Outcome { matches, settled: outcomes[0].settled.iter().filter(is_agreed).copied().collect() }
}
