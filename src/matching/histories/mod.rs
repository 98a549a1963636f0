//! Invented histories, imported as a bank's downloads and held against the truth.
//!
//! `HISTORIES=2000 cargo test --lib histories -- --nocapture` tries more of them, and prints the figures.

mod bank;
mod books;

use bank::*;
use books::{Books, Person};
use fastrand::Rng;

use super::audit;

#[derive(Clone, Copy, Default)]
struct Mix {
    formats: &'static [Format],
    /// The most days from a purchase to its posting.
    lag: i64,
    in_mid_day: bool,
    consecutive: bool,
    api: bool,
    answered_late: bool,
    /// Instalments, entries by hand, and rows that a download still shows as pending.
    lived_in: bool,
    /// There is also a download of the purchases of some days, whenever they were posted.
    cut_by_purchase: bool,
}

const CUT_BY_PURCHASE: &str = "lag 4, cut by purchase";

fn mixes() -> Vec<(&'static str, Mix)> {
    const NUMBERED: &[Format] = &[Format { reference: true, ..PROVEN }, Format { reference: true, ..BOUGHT }];
    let mix = |formats: &'static [Format], lag| Mix { formats, lag, ..Mix::default() };
    let cut = |formats, lag| Mix { in_mid_day: true, ..mix(formats, lag) };
    vec![
        ("one layout", cut(&[PROVEN], 0)),
        ("no balances", cut(&[PLAIN], 0)),
        ("some balances", cut(&[PLAIN, PROVEN], 0)),
        ("two wordings", mix(&[PLAIN, MISNAMED], 0)),
        ("answered late", Mix { answered_late: true, ..cut(&[PLAIN, PROVEN], 0) }),
        ("an API", Mix { api: true, ..mix(&[PROVEN], 0) }),
        ("lived in", Mix { lived_in: true, ..mix(&[PROVEN], 0) }),
        ("card cycles", Mix { consecutive: true, ..mix(&[CARD], 3) }),
        ("card overlaps", mix(&[CARD], 3)),
        ("card, answered late", Mix { answered_late: true, ..mix(&[CARD], 3) }),
        ("card, lived in", Mix { lived_in: true, consecutive: true, ..mix(&[CARD], 3) }),
        ("both dates", Mix { consecutive: true, ..mix(&[Format { balance: true, ..BOTH }], 3) }),
        ("lag 2", mix(&[PROVEN, BOUGHT], 2)),
        ("lag 4", mix(&[PROVEN, BOUGHT], 4)),
        ("lag 4, references", mix(NUMBERED, 4)),
        ("lag 4, no balances", mix(&[PLAIN, BOUGHT], 4)),
        ("lag 4, lived in", Mix { lived_in: true, ..mix(&[PROVEN, BOUGHT], 4) }),
        ("lag 5, three layouts", mix(&[BOTH, BOUGHT, PROVEN], 5)),
        ("lag 6, an API", Mix { api: true, ..mix(&[PROVEN], 6) }),
        (CUT_BY_PURCHASE, Mix { cut_by_purchase: true, ..mix(&[PROVEN], 4) }),
        ("lag 10", mix(&[PROVEN, BOUGHT], 10)),
        ("lag 10, stated", mix(&[PROVEN, BOTH], 10)),
    ]
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("HISTORIES").map_or(40, |count| count.parse().unwrap())
}

/// Answers how many rows were imported.
fn live(random: &mut Rng, mix: Mix, history: &[Movement], books: &mut Books<'_>) -> usize {
    let spans = spans(random, history, mix.in_mid_day, mix.consecutive);
    let (synced, second_sync) = (random.usize(5..history.len()), random.usize(1..spans.len()));
    let (first_sync, mut rows) = (random.usize(..second_sync), 0);
    for (nth, span) in spans.into_iter().enumerate() {
        let format = mix.formats[random.usize(..mix.formats.len())];
        let mut steps = vec![(Some(format), span.clone())];
        if mix.lived_in {
            // The same download a little earlier, while its last day was pending and so no row yet.
            let confirmed = span.clone().find(|&at| history[at].posted == history[span.end - 1].posted).unwrap();
            steps.splice(
                ..0,
                Some((Some(format), span.start..confirmed)).filter(|_| confirmed > span.start && random.bool()),
            );
            let by_hand = random.usize(span.clone());
            steps.insert(
                random.usize(..=steps.len()),
                (Some(BY_HAND), by_hand..by_hand + usize::from(nth < 2 && history[by_hand].instalment.is_none())),
            );
        }
        steps.extend(
            [(first_sync, 0..synced), (second_sync, synced..history.len())]
                .into_iter()
                .filter(|it| mix.api && it.0 == nth)
                .map(|it| (None, it.1)),
        );
        let mut steps: Vec<_> = steps.into_iter().map(|(format, span)| (format, Vec::from_iter(span))).collect();
        if mix.cut_by_purchase && nth == second_sync {
            let first = random.i64(0..20);
            let days = first..first + random.i64(8..20);
            steps.push((Some(BOUGHT), (0..history.len()).filter(|&at| days.contains(&history[at].bought)).collect()));
        }
        for (format, shown) in steps.into_iter().filter(|(_, shown)| !shown.is_empty()) {
            rows += shown.len();
            match format {
                Some(format) => books.import(format, shown),
                None => books.sync(BOTH, shown, random),
            }
            if !mix.answered_late {
                books.answer();
            }
        }
    }
    books.answer();
    rows
}

#[test]
fn no_row_is_lost_or_doubled_and_few_are_asked_about() {
    let (mut wrong, mut asked) = (Vec::new(), [(0, 0); 2]);
    for (name, mix) in mixes() {
        let (mut rows, mut reviews, mut openings, mut unflagged) = (0, 0, 0, 0);
        for seed in seeds() {
            let random = &mut Rng::with_seed(seed);
            let history = history(random, mix.lag, mix.lived_in);
            let mut books = Books::of(&history);
            rows += live(random, mix, &history, &mut books);
            reviews += books.reviews;
            wrong.extend((!books.surplus().is_empty()).then_some((name, seed)));
            let opening = books.opening().filter(|opening| opening.amount != OPENING.into());
            openings += usize::from(opening.is_some());
            unflagged += usize::from(opening.is_some_and(|opening| !opening.is_estimate));
        }
        println!(
            "{name:22} {:5.1} reviews in 1,000 rows; {openings} wrong openings, {unflagged} of them not called estimates",
            1000.0 * reviews as f64 / rows as f64
        );
        let (all_reviews, all_rows) = &mut asked[usize::from(mix.lag > 0)];
        (*all_reviews, *all_rows) = (*all_reviews + reviews, *all_rows + rows);
        // Where only some downloads have balances, nothing may say which fares came before the first of those.
        let with_balances = mix.formats.iter().filter(|it| it.balance).count();
        let may_be_undecidable = (1..mix.formats.len()).contains(&with_balances);
        assert!(openings <= if may_be_undecidable { 1 + seeds().count() / 12 } else { 0 }, "{name}: {openings}");
        assert!(
            unflagged <= seeds().count().div_ceil(100),
            "{name}: {unflagged} wrong openings are not called estimates"
        );
    }
    // A download that is cut by purchase date can look just like one that is cut by posting.
    let (unsigned, wrong): (Vec<_>, Vec<_>) = wrong.into_iter().partition(|(name, _)| *name == CUT_BY_PURCHASE);
    println!("{} histories of the mix \"{CUT_BY_PURCHASE}\" end wrong", unsigned.len());
    assert!(unsigned.len() <= seeds().count() / 100, "{unsigned:?}");
    assert_eq!(wrong, []);
    let [plain, lagged] = asked.map(|(reviews, rows)| 1000 * reviews / rows);
    assert!(plain < 15 && lagged < 60, "{plain} and {lagged} reviews in 1,000 rows");
}

/// Where the count allows fewer questions than there are doubtful fares, those asked about must be the likeliest.
#[test]
fn a_person_who_judges_each_row_alone_is_mostly_asked_about_the_right_ones() {
    let (mut histories, mut with_a_loss, mut with_a_double) = (0, 0, 0);
    for (name, mix) in mixes().into_iter().filter(|(_, mix)| !mix.answered_late && !mix.api && !mix.lived_in) {
        let before = (with_a_loss, with_a_double);
        for seed in seeds() {
            let random = &mut Rng::with_seed(seed);
            let history = history(random, mix.lag, false);
            let mut books = Books::of(&history);
            books.person = Person::JudgesEachRow;
            live(random, mix, &history, &mut books);
            histories += 1;
            with_a_loss += usize::from(books.surplus().values().any(|count| *count < 0));
            with_a_double += usize::from(books.surplus().values().any(|count| *count > 0));
        }
        println!(
            "{name:22} row by row, {} histories lose a row and {} double one",
            with_a_loss - before.0,
            with_a_double - before.1
        );
    }
    assert!(with_a_loss * 100 <= histories && with_a_double * 20 <= histories, "{with_a_loss} and {with_a_double}");
}

#[test]
fn right_books_pass_the_audit_and_after_an_undo_it_asks_all_that_is_needed() {
    let (mut alarms, mut wrong) = (Vec::new(), Vec::new());
    for (name, mix) in mixes().into_iter().filter(|(_, mix)| !mix.api && !mix.answered_late && !mix.cut_by_purchase) {
        for seed in seeds() {
            let random = &mut Rng::with_seed(seed);
            let history = history(random, mix.lag, mix.lived_in);
            let mut books = Books::of(&history);
            books.person = Person::TellsFaresApart;
            live(random, mix, &history, &mut books);
            alarms.extend((!audit::differences(&books.stored()).is_empty()).then_some((name, seed)));
            wrong.extend((!books.undo(random.usize(..4)).is_empty()).then_some((name, seed)));
        }
    }
    assert_eq!((alarms, wrong), (vec![], vec![]));
}
