//! The ways in which the stretches' dates can be read, and what they agree on.

use std::collections::HashMap;

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::{
    Dates, Likeness, Match, Outcome, Row, Scene, Settled,
    evidence::{Evidence, Pair},
    explanation::Dating,
    stretch::Line,
};

/// Further layouts are taken at their word.
const MAX_LAYOUTS_IN_DOUBT: usize = 4;
/// A reading is dropped if it must call this many more witnesses a coincidence than another reading does.
const COINCIDENCES_PAST_CHANCE: usize = 3;

/// A layout, by its name. The arrival's is `None`.
type Name<'a> = Option<&'a str>;

/// Each layout is read as dated by posting and by purchase, unless it states or shows which.
pub fn plausible(scene: &Scene<'_, '_>) -> Vec<Dating> {
    let own = scene.own.layout.dates;
    if scene.evidence.iter().all(|evidence| evidence.is_one_layout) {
        let is_posted = matches!(own, Dates::Stated | Dates::Posting);
        return vec![Dating { own: is_posted, others: vec![is_posted; scene.evidence.len()] }];
    }
    let mut layouts: IndexMap<Name<'_>, Dates> = IndexMap::from([(None, own)]);
    layouts.extend(scene.evidence.iter().filter(|it| !it.is_one_layout).map(|it| (name(it), it.other.layout.dates)));
    let in_doubt = layouts.into_iter().filter(|&(layout, dates)| is_in_doubt(scene, layout, dates));
    let in_doubt: Vec<Name<'_>> = in_doubt.map(|(layout, _)| layout).take(MAX_LAYOUTS_IN_DOUBT).collect();
    let dating = |choices: usize| {
        let is_posted = |layout: Name<'_>, dates: Dates| match in_doubt.iter().position(|it| *it == layout) {
            Some(bit) => choices >> bit & 1 == 0,
            None => dates != Dates::Purchase,
        };
        let others = scene.evidence.iter().map(|evidence| is_posted(name(evidence), evidence.other.layout.dates));
        Dating { own: is_posted(None, own), others: others.collect() }
    };
    let cost = |dating: &Dating| {
        coincidences(scene, dating) + COINCIDENCES_PAST_CHANCE * usize::from(is_against_the_headings(scene, dating))
    };
    let all: Vec<(usize, Dating)> =
        (0..1 << in_doubt.len()).map(dating).map(|dating| (cost(&dating), dating)).collect();
    let least = all.iter().map(|(cost, _)| *cost).min().unwrap_or(0);
    all.into_iter().filter(|(cost, _)| *cost < least + COINCIDENCES_PAST_CHANCE).map(|(_, dating)| dating).collect()
}

fn name<'a>(evidence: &Evidence<'_, 'a>) -> Name<'a> {
    (!evidence.is_one_layout).then_some(&evidence.other.layout.name)
}

/// Whether a layout's one date may be the purchase date.
fn is_in_doubt(scene: &Scene<'_, '_>, layout: Name<'_>, dates: Dates) -> bool {
    let beside_others =
        || scene.evidence.iter().filter(|it| !it.is_one_layout && (layout.is_none() || name(it) == layout));
    let is_earlier =
        |(own, known): (&Line<'_>, &Line<'_>)| own.day != known.day && (own.day < known.day) == layout.is_none();
    let earlier =
        beside_others().flat_map(|it| it.landmarks().map(|pair| it.lines(pair))).filter(|&lines| is_earlier(lines));
    match (dates, earlier.take(2).count()) {
        (Dates::Stated, _) => false,
        (Dates::Posting, earlier) => earlier > 1,
        (Dates::Unnamed, 0) => !beside_others().any(agree_on_their_days),
        _ => true,
    }
}

/// Whether two stretches share a witness on one day, and have as many rows on the days between their edges.
fn agree_on_their_days(evidence: &Evidence<'_, '_>) -> bool {
    let (first, last) = evidence.common_days().into_inner();
    first < last
        && evidence.one.on(first + 1..=last - 1).len() == evidence.other.on(first + 1..=last - 1).len()
        && evidence.landmarks().map(|pair| evidence.lines(pair)).any(|(a, b)| a.day == b.day)
}

/// Whether it takes an unnamed date for the purchase's, beside one that is named so and taken for the posting's.
fn is_against_the_headings(scene: &Scene<'_, '_>, dating: &Dating) -> bool {
    let own = (scene.own.layout.dates, dating.own);
    let backward = [(Dates::Unnamed, false), (Dates::Purchase, true)];
    let mut others =
        scene.evidence.iter().zip(&dating.others).map(|(it, &is_posted)| (it.other.layout.dates, is_posted));
    others.any(|other| [own, other] == backward || [other, own] == backward)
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
    let is_agreed = |it: &&Settled| votes[&(it.open, it.same_as.is_some())] >= outcomes.len();
    Outcome { matches, settled: outcomes[0].settled.iter().filter(is_agreed).copied().collect() }
}
