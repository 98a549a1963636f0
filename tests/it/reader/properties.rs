//! Seeded properties. A failure names its seed, and `READER_SEEDS=100000` runs more of them.

use std::{fs, ops::Range};

use fastrand::Rng;
use habilitalo::statements::Reading;
use rust_decimal::Decimal;

use super::{Feed, account, card, fixture, profile_files};
use crate::layouts::{self, Layout, Line};

fn seeds(by_default: u64) -> Range<u64> {
    0..std::env::var("READER_SEEDS").map_or(by_default, |count| count.parse().unwrap())
}

fn case(seed: u64) -> (Feed, Vec<Line>, Decimal, Layout) {
    let mut rng = Rng::with_seed(!seed);
    let feed = account(["CLP", "USD", "CLF"][rng.usize(..3)]);
    let currency = feed.currency.parse().unwrap();
    let lines = layouts::ledger(rng.u64(..), rng.usize(1..40), currency);
    (feed, lines, Decimal::new(rng.i64(-500_000..90_000_000), currency.decimals()), Layout::random(seed))
}

#[test]
fn any_ledger_in_any_layout_reads_back_the_same() {
    for seed in seeds(200) {
        let (feed, mut lines, opening, layout) = case(seed);
        let file = layout.write(&lines, opening);
        let statement = feed.read(file).unwrap_or_else(|refusal| panic!("seed {seed}: {refusal}\n{layout:?}"));
        let line = |reading| match reading {
            Reading::Movement(m) => Some(Line { date: m.date?, amount: m.amount, description: m.description.into() }),
            _ => None,
        };
        let mut found: Vec<_> = statement.rows().filter_map(|row| line(row.reading)).collect();
        // Within one day, only the balances show which way a file runs.
        if lines[0].date == lines[lines.len() - 1].date {
            for lines in [&mut found, &mut lines] {
                lines.sort_by_key(|line| (line.amount, line.description.clone()));
            }
        } else if layout.has_balance {
            assert!(statement.proven, "seed {seed}");
            assert_eq!(statement.opening.map(|balance| balance.amount), Some(opening), "seed {seed}");
        }
        assert_eq!(found.iter().zip(&lines).find(|(found, line)| found != line), None, "seed {seed}\n{layout:?}");
        assert_eq!(found.len(), lines.len(), "seed {seed}\n{layout:?}");
    }
}

#[test]
fn mutated_files_never_cause_a_panic() {
    const SPLICES: [&str; 12] =
        ["\"", "\n", ";", "-", "é", "<", ":", "99999999999999999999999999999", "Total", "Saldo inicial", "/", "\0"];
    let mut samples: Vec<_> =
        ["statement.ofx", "statement.camt.xml", "statement.sta", "two-sheets.xls"].map(fixture).into();
    samples.extend(
        profile_files().filter(|path| path.to_string_lossy().contains(".example.")).map(|path| fs::read(path).unwrap()),
    );
    samples.sort();
    samples.extend(
        (0..16).map(case).map(|(_, lines, opening, layout)| layout.write(&lines[..lines.len().min(9)], opening)),
    );
    for seed in seeds(800) {
        let mut rng = Rng::with_seed(seed);
        let mut file = samples[rng.usize(..samples.len())].clone();
        for _ in 0..rng.usize(1..5) {
            let at = rng.usize(..=file.len());
            let span = at..file.len().min(at + rng.usize(..12));
            match rng.u8(..8) {
                0 => file.truncate(at),
                1 | 2 => file[span].fill_with(|| rng.u8(..)),
                3 => drop(file.drain(span)),
                4 => file.extend_from_within(at..),
                _ => drop(file.splice(at..at, SPLICES[rng.usize(..SPLICES.len())].bytes())),
            }
        }
        let feed = [account("CLP"), account("EUR"), card("CLP"), account("CLF")][rng.usize(..4)];
        let feed = Feed { partial: rng.bool(), ignore_balances: rng.bool(), ..feed };
        let outcome = std::panic::catch_unwind(|| feed.read(&file)).unwrap_or_else(|_| panic!("seed {seed}"));
        let Ok(statement) = outcome else { continue };
        assert!(statement.balances.is_sorted_by(|one, next| one.date < next.date), "seed {seed}");
        for row in statement.rows() {
            assert_eq!(row.cells().count(), statement.header.len(), "seed {seed}");
            if let Reading::Movement(movement) = row.reading {
                assert!(!movement.amount.is_zero() && (movement.date.is_some() || movement.pending), "seed {seed}");
                assert!(!movement.description.contains('\0'), "seed {seed}");
            }
        }
    }
}
