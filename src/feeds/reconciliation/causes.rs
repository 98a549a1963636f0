//! Why the books part from the bank. Nothing here does I/O.
//!
//! Between two stated balances, the difference is shared out. A seam between two statements takes what the bank's own
//! figures say is missing there. A statement's rows that the books lack, and the books' rows that it lacks, take their
//! amounts. What is left either passes, because the bank posted a movement on another day, or lasts.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{Days, NaiveDate, TimeDelta};
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{
    Comparison, Gap, GapCause, RowKind,
    coverage::{Between, Coverage, Seam, Span},
    rows::{MAX_LAG, Row},
};
use crate::{matching::MAX_WAIT_DAYS, statements::Period};

/// Banks leave weekends and holidays out of their periods. Over more days, equal balances may hide rows that cancel.
const MAX_DAYS_BETWEEN_JOINED: i64 = 7;

/// By how much more the bank's balance moved than ours, from one stated balance to the next.
struct Difference {
    between: Between,
    amount: Decimal,
    /// The import that stated the second.
    import: Uuid,
}

pub struct Inquiry<'a> {
    coverage: &'a Coverage,
    focus: Option<&'a [Period]>,
    /// Those with balances, by import.
    statements: BTreeMap<Uuid, &'a Span>,
    differences: Vec<Difference>,
    /// Those in focus, unless the books are seen to bridge them.
    seams: Vec<Seam<'a>>,
    /// By date.
    rows: Vec<Row>,
    /// Movements that a statement does not show because they fall in the seam beside it.
    in_seams: HashSet<Uuid>,
}

impl<'a> Inquiry<'a> {
    pub fn new(coverage: &'a Coverage, balances: &[Comparison], focus: Option<&'a [Period]>) -> Self {
        let mut before = (None, Decimal::ZERO);
        let difference = |day: &Comparison| {
            let (after, earlier) = std::mem::replace(&mut before, (Some(day.date), day.stated - day.ours));
            Difference { between: Between { after, by: day.date }, amount: before.1 - earlier, import: day.import }
        };
        let mut inquiry = Self {
            coverage,
            focus,
            statements: coverage.with_balances().map(|span| (span.import, span)).collect(),
            differences: balances.iter().map(difference).collect(),
            seams: Vec::new(),
            rows: Vec::new(),
            in_seams: HashSet::new(),
        };
        let is_open = |seam: &Seam<'_>| {
            let at = inquiry.differences.binary_search_by_key(&seam.between.by, |one| one.between.by);
            inquiry.is_in_focus(seam.between) && !at.map_or(seam.step, |at| inquiry.differences[at].amount).is_zero()
        };
        inquiry.seams = coverage.seams().into_iter().filter(is_open).collect();
        inquiry.differences.retain(|one| !one.amount.is_zero());
        inquiry
    }

    fn is_in_focus(&self, between: Between) -> bool {
        self.focus.is_none_or(|focus| focus.iter().any(|days| between.touches(*days)))
    }

    /// The days whose movements, and those whose entries by hand, [`Self::gaps`] must be given.
    pub fn days_to_read(&self) -> (Vec<Period>, Vec<Period>) {
        let (mut movements, mut entries) = (Vec::new(), Vec::new());
        for Between { after, by } in self.differences.iter().map(|one| one.between).filter(|it| self.is_in_focus(*it)) {
            // The opening entry answers for the movements before the first statement, but for recent ones by hand.
            let first = self.coverage.with_balances().next().map_or(by, |span| span.days.start.min(by));
            movements.push(Period { start: after.unwrap_or(first - TimeDelta::days(MAX_WAIT_DAYS.into())), end: by });
            entries.push(Period { start: after.unwrap_or_default(), end: by });
        }
        let seams = self.seams.iter().map(around);
        (movements.into_iter().chain(seams.clone()).collect(), entries.into_iter().chain(seams).collect())
    }

    pub fn gaps(mut self, mut rows: Vec<Row>) -> Vec<Gap> {
        rows.sort_by_key(|row| (row.shown.date, row.id));
        self.rows = rows;
        let (mut gaps, mut in_seams) = (Vec::new(), HashSet::new());
        gaps.extend(self.seams.iter().filter_map(|seam| self.at_seam(seam, &mut in_seams)));
        self.in_seams = in_seams;
        let of_seams = gaps.len();
        let mut left = Vec::new();
        for difference in &self.differences {
            let at_seams = gaps[..of_seams].iter().filter(|gap| gap.by == difference.between.by);
            let amount = difference.amount - at_seams.filter_map(|gap| gap.missing).sum::<Decimal>();
            let found = self.in_statements(difference, amount);
            left.push(amount - found.iter().filter_map(|gap| gap.missing).sum::<Decimal>());
            gaps.extend(found);
        }
        for ((difference, &amount), passes) in self.differences.iter().zip(&left).zip(passing(&left)) {
            match passes {
                _ if amount.is_zero() || !self.is_in_focus(difference.between) => {}
                true => gaps.push(Gap::new(difference.between, GapCause::OtherDay, Some(amount))),
                false => gaps.push(self.lasting(difference, amount)),
            }
        }
        gaps.extend(self.between_periods(&gaps));
        gaps.retain(|gap| self.is_in_focus(gap.between()));
        gaps.sort_by_key(|gap| gap.by);
        gaps
    }

    fn rows_in(&self, Between { after, by }: Between) -> &[Row] {
        let until = |day: Option<NaiveDate>| self.rows.partition_point(|row| Some(row.shown.date) <= day);
        self.rows.get(until(after)..until(Some(by))).unwrap_or_default()
    }

    fn vouchers(&self, row: &Row) -> impl Iterator<Item = &'a Span> {
        row.imports.iter().filter_map(|import| self.statements.get(import).copied())
    }

    /// Those that no statement with balances shows.
    fn loose_rows(&self, days: Period) -> impl Iterator<Item = &Row> {
        let rows = self.rows_in(Between { after: days.start.pred_opt(), by: days.end });
        rows.iter().filter(|row| self.vouchers(row).next().is_none())
    }

    /// The rows between two statements must add up to the step from the one's closing balance to the other's opening.
    fn at_seam(&self, seam: &Seam<'_>, in_seams: &mut HashSet<Uuid>) -> Option<Gap> {
        let hole = seam.hole();
        let inside: Vec<_> = self.loose_rows(hole).collect();
        let missing = seam.step - total(inside.iter().copied().filter(|row| row.is_booked()));
        if missing.is_zero() {
            return None;
        }
        // Purchases made before the one ended may have been posted after it.
        let is_beside = |row: &&Row| row.shown.kind == RowKind::Posted && !hole.contains(row.shown.date);
        let beside: Vec<_> = self.loose_rows(around(seam)).filter(is_beside).collect();
        if total(beside.iter().copied()) == missing {
            in_seams.extend(beside.iter().map(|row| row.id));
            return None;
        }
        Some(among(&inside, seam.between, missing).unwrap_or_else(|| {
            let has_hole = hole.start <= hole.end;
            missing_period(
                seam.between,
                missing,
                if has_hole { self.coverage.uncovered(hole) } else { Some(seam.room()) },
            )
        }))
    }

    /// The statement that answers for a day.
    fn covering(&self, day: NaiveDate, difference: &Difference) -> Option<&'a Span> {
        let stating = self.statements.get(&difference.import);
        stating.into_iter().chain(self.statements.values().rev()).find(|span| span.days.contains(day)).copied()
    }

    /// Whether the bank has the row, if not on its day then on another.
    fn is_shown(&self, row: &Row, covering: &Span) -> bool {
        let shows = |other: &Span| {
            // A statement that overlaps this one, and brought the row itself, has put it on this very day.
            let may_post_later = covering.days.end < other.days.end && row.imports[0] != other.import;
            other.import == covering.import
                || other.precedes(covering)
                || covering.precedes(other)
                || may_post_later
                || row.is_instalment
        };
        self.vouchers(row).any(shows) || self.in_seams.contains(&row.id)
    }

    /// The rows on which the books and the statement of their day disagree.
    fn in_statements(&self, difference: &Difference, amount: Decimal) -> Vec<Gap> {
        let between = difference.between;
        if amount.is_zero() || !self.is_in_focus(between) {
            return Vec::new();
        }
        let near = Between { after: between.after.map(|day| day - MAX_LAG), by: between.by + MAX_LAG };
        let mut doubts: HashMap<Decimal, Vec<&Row>> = HashMap::new();
        let is_a_statements_doubt =
            |row: &&Row| row.shown.kind == RowKind::InReview && self.vouchers(row).next().is_some();
        for row in self.rows_in(near).iter().filter(is_a_statements_doubt) {
            doubts.entry(row.shown.amount).or_default().push(row);
        }
        let (mut surplus, mut unbooked, mut waiting, mut awaited) = (vec![], vec![], vec![], Decimal::ZERO);
        for row in self.rows_in(between) {
            let is_shown = match self.covering(row.shown.date, difference) {
                Some(covering) => self.is_shown(row, covering),
                None if self.vouchers(row).next().is_some() => true,
                None => continue,
            };
            match (row.is_booked(), is_shown) {
                (false, true) if row.shown.kind == RowKind::InReview => {
                    awaited += row.shown.amount;
                    waiting.push(row);
                }
                (false, true) => unbooked.push(row),
                // It is no surplus while a statement's row in review may turn out to be it.
                (true, false) => match doubts.get_mut(&row.shown.amount).and_then(Vec::pop) {
                    Some(doubt) => {
                        awaited -= row.shown.amount;
                        waiting.push(doubt);
                    }
                    None => surplus.push(row),
                },
                _ => {}
            }
        }
        waiting.sort_by_key(|row| (row.shown.date, row.id));
        waiting.dedup_by_key(|row| row.id);
        let shares = [
            (GapCause::InReview, awaited, waiting),
            (GapCause::Surplus, -total(surplus.iter().copied()), surplus),
            (GapCause::Unbooked, total(unbooked.iter().copied()), unbooked),
        ];
        // If one cause is the whole of it, the others cancel: a voided row that was entered again by hand.
        let whole = shares.iter().position(|(_, share, _)| *share == amount);
        let counted = whole.map_or(&shares[..], |at| &shares[at..=at]).iter().filter(|(_, share, _)| !share.is_zero());
        counted.map(|(cause, share, rows)| blame(between, *cause, *share, rows)).collect()
    }

    /// What no statement's rows account for, and no later balance makes up.
    fn lasting(&self, difference: &Difference, amount: Decimal) -> Gap {
        let (between, rows) = (difference.between, self.rows_in(difference.between));
        let covering = |row: &Row| self.covering(row.shown.date, difference);
        let is_posted_later = |row: &&Row| {
            row.is_booked()
                && covering(row).is_some_and(|span| !row.imports.contains(&span.import) && self.is_shown(row, span))
        };
        if total(rows.iter().filter(is_posted_later)) == -amount {
            return Gap::new(between, GapCause::OtherDay, Some(amount));
        }
        let outside: Vec<_> =
            rows.iter().filter(|row| covering(row).is_none() && self.vouchers(row).next().is_none()).collect();
        let own: Vec<_> = outside.iter().copied().filter(|row| row.shown.kind == RowKind::OwnEntry).collect();
        among(&outside, between, amount).unwrap_or_else(|| match self.statements.get(&difference.import) {
            Some(span) if span.unreadable > 0 => {
                Gap { count: span.unreadable as usize, ..Gap::new(between, GapCause::Unbooked, Some(amount)) }
            }
            _ if between.after.is_none() && !own.is_empty() => blame(between, GapCause::Opening, amount, &own),
            // A seam has had its share.
            _ if self.seams.iter().any(|seam| seam.between.by == between.by) => missing_period(between, amount, None),
            _ => {
                let days = between.after.map(|after| Period { start: after + Days::new(1), end: between.by });
                missing_period(between, amount, days.and_then(|days| self.coverage.uncovered(days)))
            }
        })
    }

    /// The days that stated periods leave out, where the balances have not spoken for them.
    fn between_periods(&self, found: &[Gap]) -> Vec<Gap> {
        let seams = self.coverage.seams();
        let gap = |hole: Period| {
            let seam = seams.iter().find(|seam| seam.hole().contains(hole.start));
            let is_short = (hole.end - hole.start).num_days() < MAX_DAYS_BETWEEN_JOINED;
            let is_told = found.iter().any(|gap| gap.period.is_some() && gap.between().contains(hole.start));
            if is_told || seam.is_some_and(|seam| is_short || !seam.step.is_zero()) {
                return None;
            }
            let between = Between { after: hole.start.pred_opt(), by: hole.end.succ_opt()? };
            Some(Gap { period: Some(hole), ..Gap::new(between, GapCause::MissingPeriod, seam.map(|seam| seam.step)) })
        };
        self.coverage.holes().into_iter().filter_map(gap).collect()
    }
}

/// The days whose rows the bank may have posted in a seam.
fn around(seam: &Seam<'_>) -> Period {
    Period { start: seam.earlier.days.end - MAX_LAG, end: seam.later.days.start }
}

fn total<'a>(rows: impl Iterator<Item = &'a Row>) -> Decimal {
    rows.map(|row| row.shown.amount).sum()
}

fn blame(between: Between, cause: GapCause, missing: Decimal, rows: &[&Row]) -> Gap {
    Gap::new(between, cause, Some(missing)).naming(rows.iter().map(|row| &row.shown))
}

/// With no day uncovered, no period is missing.
fn missing_period(between: Between, missing: Decimal, period: Option<Period>) -> Gap {
    let cause = if period.is_some() { GapCause::MissingPeriod } else { GapCause::Unexplained };
    Gap { period, ..Gap::new(between, cause, Some(missing)) }
}

/// In days that no statement with balances covers, rows are the cause only if their amounts say so.
fn among(rows: &[&Row], between: Between, missing: Decimal) -> Option<Gap> {
    let of = |kinds: &[RowKind]| rows.iter().copied().filter(|row| kinds.contains(&row.shown.kind)).collect::<Vec<_>>();
    let (booked, waiting) = (of(&[RowKind::Posted, RowKind::OwnEntry]), of(&[RowKind::InReview]));
    let alone = Vec::from_iter(booked.iter().copied().rfind(|row| row.shown.amount == -missing));
    let candidates = [
        (GapCause::Surplus, of(&[RowKind::OwnEntry]), -missing),
        (GapCause::Surplus, booked, -missing),
        (GapCause::Surplus, alone, -missing),
        (GapCause::Unbooked, of(&[RowKind::Dismissed, RowKind::Unposted]), missing),
    ];
    if let Some((cause, rows, _)) = candidates.iter().find(|(_, rows, sum)| total(rows.iter().copied()) == *sum) {
        return Some(blame(between, *cause, missing, rows));
    }
    // Any of the answers may be "the same", so it is enough that they could reach the amount.
    let same_side =
        waiting.iter().copied().filter(|row| row.shown.amount.is_sign_negative() == missing.is_sign_negative());
    (total(same_side).abs() >= missing.abs()).then(|| blame(between, GapCause::InReview, missing, &waiting))
}

/// Which of these amounts belong to a run that adds up to nothing.
fn passing(amounts: &[Decimal]) -> Vec<bool> {
    let mut passes = vec![false; amounts.len()];
    // The amounts that still stand, each with the sum before it.
    let (mut standing, mut sums, mut sum) = (Vec::new(), HashSet::new(), Decimal::ZERO);
    for (at, amount) in amounts.iter().enumerate() {
        standing.push((at, sum));
        sums.insert(sum);
        sum += amount;
        while sums.contains(&sum)
            && let Some((at, before)) = standing.pop()
        {
            passes[at] = true;
            sums.remove(&before);
        }
    }
    passes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_passes_if_later_ones_make_it_up() {
        let passes = |amounts: &[i32]| passing(&amounts.iter().map(|&amount| amount.into()).collect::<Vec<_>>());
        assert_eq!(passes(&[5, 2, -5, -2]), [true; 4]);
        assert_eq!(passes(&[7, 5, -5, 3]), [false, true, true, false]);
        assert_eq!(passes(&[5, -5, 5]), [true, true, false]);
    }
}
