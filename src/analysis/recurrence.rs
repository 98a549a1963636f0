//! Finding recurring payments among the movements of one wording. Pure.

use chrono::{Datelike, Days, Months, NaiveDate};
use uuid::Uuid;

use super::settings::Settings;
use crate::db::text_enum;

const FULL_COUNT: usize = 12;
const MIN_DAILY_OCCURRENCES: usize = 7;
const MISSES_TO_PAUSE: usize = 2;
const MISSES_TO_END: usize = 3;
/// A longer silence is not a list of missed payments.
const MAX_LISTED_MISSES: u32 = 12;

text_enum!(Frequency {
    Daily = "daily",
    Weekly = "weekly",
    Biweekly = "biweekly",
    Monthly = "monthly",
    Quarterly = "quarterly",
    Yearly = "yearly",
    Custom = "custom",
});
text_enum!(PatternStatus { Active = "active", Paused = "paused", Ended = "ended" });

/// The protocol's bands of the mean interval, each with its usual length in days and in months.
const BANDS: [(f64, f64, Frequency, f64, u32); 8] = [
    (1.0, 2.0, Frequency::Daily, 1.0, 0),
    (5.0, 9.0, Frequency::Weekly, 7.0, 0),
    (12.0, 18.0, Frequency::Biweekly, 14.5, 0),
    (25.0, 35.0, Frequency::Monthly, 30.4, 1),
    (55.0, 70.0, Frequency::Custom, 60.9, 2),
    (85.0, 100.0, Frequency::Quarterly, 91.3, 3),
    (170.0, 200.0, Frequency::Custom, 182.6, 6),
    (350.0, 380.0, Frequency::Yearly, 365.25, 12),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Payment {
    pub id: Uuid,
    pub date: NaiveDate,
    pub size: i64,
    pub text: i64,
}

#[derive(Debug)]
pub struct Recurrence {
    pub payments: Vec<Payment>,
    pub frequency: Frequency,
    pub interval: f64,
    pub confidence: f64,
    pub size_deviation: f64,
    months: u32,
    /// One amount, on its day, with none skipped.
    is_exact: bool,
}

pub struct Outlook {
    pub missed: Vec<NaiveDate>,
    pub next: NaiveDate,
    pub status: PatternStatus,
    /// The day on which the data showed it to have ended.
    pub ended_on: Option<NaiveDate>,
}

fn mean_and_deviation(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

fn days_between(a: &Payment, b: &Payment) -> f64 {
    (b.date - a.date).num_days() as f64
}

fn is_near(a: i64, b: i64, settings: &Settings) -> bool {
    a.abs_diff(b) as f64 <= a.min(b) as f64 * settings.amount_variance_percent / 100.0
}

/// `payments` are by date. If they are not one pattern, they are parted by amount, and then by their whole text.
pub fn find(payments: &[Payment], settings: &Settings) -> Vec<Recurrence> {
    let mut found = Vec::new();
    search(payments.into(), 0, settings, &mut found);
    found.sort_by_key(|pattern| (pattern.payments[0].date, pattern.payments[0].size));
    if !found.is_empty() {
        follow_price_changes(payments, &mut found, settings);
    }
    found
}

fn search(mut group: Vec<Payment>, depth: u8, settings: &Settings, found: &mut Vec<Recurrence>) {
    if group.len() < settings.min_occurrences.into() {
        return;
    }
    group.sort_by_key(|payment| (payment.date, payment.size, payment.id));
    // A few like amounts picked from among others fall into step by chance.
    let is_convincing = |pattern: &Recurrence| {
        depth == 0 || pattern.is_exact || pattern.payments.len() > usize::from(settings.min_occurrences) + 1
    };
    if let Some(pattern) = Recurrence::of(&group, settings).filter(is_convincing) {
        return found.push(pattern);
    }
    group.sort_by_key(|payment| (payment.size, payment.text));
    let together = |a: &Payment, b: &Payment| match depth {
        0 => is_near(a.size, b.size, settings),
        1 => a.size == b.size,
        _ => a.text == b.text,
    };
    group.chunk_by(together).take_while(|_| depth < 3).for_each(|part| search(part.into(), depth + 1, settings, found));
}

/// Payments at a new price, on the days when the old one was due, go on with its pattern.
fn follow_price_changes(all: &[Payment], found: &mut Vec<Recurrence>, settings: &Settings) {
    let mut index = 0;
    while let Some(pattern) = found.get(index) {
        let (mut payments, grace) = (pattern.payments.clone(), pattern.grace(settings));
        let begun = |payment: &Payment| {
            found.iter().find(|other| other.payments.contains(payment)).map(|other| other.payments[0].date)
        };
        let ended = pattern.last().date;
        for next in all.iter().filter(|next| next.date > ended) {
            let last = payments[payments.len() - 1];
            let is_due = (days_between(&last, next) - pattern.interval).abs() <= grace as f64;
            if is_due
                && next.size <= 2 * last.size
                && last.size <= 2 * next.size
                && begun(next).is_none_or(|begun| begun > ended)
            {
                payments.push(*next);
            }
        }
        let absorbed = |other: &Recurrence| other.payments[0].date > ended && payments.contains(&other.payments[0]);
        let mut joined: Vec<Payment> = found
            .iter()
            .filter(|other| absorbed(other))
            .flat_map(|other| other.payments.clone())
            .chain(payments.clone())
            .collect();
        joined.sort_by_key(|payment| (payment.date, payment.id));
        joined.dedup();
        if let Some(longer) =
            Recurrence::of(&joined, settings).filter(|longer| longer.payments.len() > pattern.payments.len())
        {
            found[index] = longer;
            found.retain(|other| !absorbed(other));
        }
        index += 1;
    }
}

impl Recurrence {
    fn of(group: &[Payment], settings: &Settings) -> Option<Self> {
        let mut gaps: Vec<f64> =
            group.windows(2).map(|pair| days_between(&pair[0], &pair[1])).filter(|&gap| gap > 0.0).collect();
        gaps.sort_by(f64::total_cmp);
        let typical = *gaps.get(gaps.len().checked_sub(1)? / 2)?;
        let distance = |usual: f64| (typical / usual).ln().abs();
        let (least, most, frequency, usual, months) =
            BANDS.into_iter().min_by(|a, b| distance(a.3).total_cmp(&distance(b.3)))?;
        let payments = without_strays(group, usual);
        let is_daily = frequency == Frequency::Daily;
        let enough = usize::from(settings.min_occurrences).max(if is_daily { MIN_DAILY_OCCURRENCES } else { 0 });
        if payments.len() < enough || !is_daily && payments.len() * 4 < group.len() * 3 {
            return None;
        }
        let lookback = f64::from(settings.recurrence_lookback_days).max(FULL_COUNT as f64 * usual);
        let start = payments.partition_point(|payment| days_between(payment, &payments[payments.len() - 1]) > lookback);
        let recent = &payments[start.min(payments.len() - enough)..];
        // A gap of k periods counts as k intervals.
        let steps = recent
            .windows(2)
            .map(|pair| days_between(&pair[0], &pair[1]))
            .map(|gap| (gap, (gap / usual).round().max(1.0)));
        let (interval, deviation) = mean_and_deviation(
            steps.clone().flat_map(|(gap, periods)| std::iter::repeat_n(gap / periods, periods as usize)),
        );
        let (size, size_deviation) = mean_and_deviation(recent.iter().map(|payment| payment.size as f64));
        let unbroken = steps.filter(|(_, periods)| *periods == 1.0).count() as f64 / (recent.len() - 1) as f64;
        let new_prices = recent.windows(2).filter(|pair| !is_near(pair[0].size, pair[1].size, settings)).count();
        let unchanged = recent.windows(2).filter(|pair| pair[0].size == pair[1].size).count();
        let confidence = (1.0 - deviation / interval) * 0.5
            + (payments.len() as f64 / FULL_COUNT as f64).min(1.0) * 0.3
            + (1.0 - size_deviation / size) * 0.2;
        let is_regular = (least..=most).contains(&interval)
            && deviation <= settings.max_interval_variance.min(usual / 4.0)
            && unbroken >= if size_deviation == 0.0 && !is_daily { 0.5 } else { 0.65 }
            && days_between(&recent[0], &recent[recent.len() - 1]) <= 2.0 * interval * recent.len() as f64
            && new_prices <= unchanged.max(recent.len() / 8).min(recent.len() / 4);
        (is_regular && confidence >= settings.min_confidence).then_some(Self {
            payments,
            frequency,
            interval,
            confidence,
            size_deviation,
            months,
            is_exact: size_deviation == 0.0 && unbroken == 1.0 && deviation <= 2.0,
        })
    }

    pub fn last(&self) -> &Payment {
        &self.payments[self.payments.len() - 1]
    }

    /// The price as it is now, or where it varies, the mean of the last three.
    pub fn expected_size(&self) -> i64 {
        let latest = &self.payments[self.payments.len().saturating_sub(3)..];
        let holds =
            self.payments.windows(2).filter(|pair| pair[0].size == pair[1].size).count() * 2 >= self.payments.len() - 1;
        if holds {
            self.last().size
        } else {
            latest.iter().map(|payment| payment.size).sum::<i64>() / latest.len() as i64
        }
    }

    /// How many days late a payment may be.
    fn grace(&self, settings: &Settings) -> u64 {
        settings.max_interval_variance.min(self.interval / 2.0) as u64
    }

    /// The day that is `periods` after the payment at `index`. Months follow the calendar.
    fn due(&self, index: usize, periods: u32) -> NaiveDate {
        let from = self.payments[index].date;
        if self.months == 0 {
            return from + Days::new((self.interval * f64::from(periods)).round() as u64);
        }
        let on_day =
            |month: NaiveDate, day: u32| month.with_day(day.min(month.num_days_in_month().into())).unwrap_or(month);
        let nearest = |date: NaiveDate, day| {
            [date - Months::new(1), date, date + Months::new(1)]
                .map(|month| on_day(month, day))
                .into_iter()
                .min_by_key(|due| (*due - date).abs())
                .unwrap_or(date)
        };
        let latest = &self.payments[index.saturating_sub(5)..=index];
        let misfit = |&day: &u32| {
            latest.iter().map(|payment| (nearest(payment.date, day) - payment.date).num_days().abs()).sum::<i64>()
        };
        let day = (1..=31).min_by_key(misfit).unwrap_or(1);
        on_day(nearest(from, day) + Months::new(self.months * periods), day)
    }

    /// `reach` is the last day that the account's data cover.
    pub fn outlook(&self, reach: NaiveDate, settings: &Settings) -> Outlook {
        let (last, is_daily) = (self.payments.len() - 1, self.frequency == Frequency::Daily);
        // Weekends and holidays are no misses of a daily payment, so it is looked for week by week.
        let step = if is_daily { 7 } else { 1 };
        let late_after = |due: NaiveDate| due + Days::new(self.grace(settings));
        let overdue: Vec<NaiveDate> = (1..=MISSES_TO_END as u32)
            .map(|periods| self.due(last, periods * step))
            .take_while(|&due| reach > late_after(due))
            .collect();
        let status = match overdue.len() {
            MISSES_TO_END => PatternStatus::Ended,
            MISSES_TO_PAUSE => PatternStatus::Paused,
            _ => PatternStatus::Active,
        };
        let skipped = (usize::from(settings.min_occurrences) - 1..last).flat_map(|index| {
            let periods =
                (days_between(&self.payments[index], &self.payments[index + 1]) / self.interval).round() as u32;
            (1..periods.min(MAX_LISTED_MISSES + 1)).map(move |period| self.due(index, period))
        });
        Outlook {
            next: self.due(last, overdue.len() as u32 * step + 1),
            ended_on: overdue.get(MISSES_TO_END - 1).map(|&due| late_after(due) + Days::new(1)),
            missed: if is_daily { Vec::new() } else { skipped.chain(overdue).collect() },
            status,
        }
    }
}

/// Of two payments in one period, such as a double charge, keeps the one that is more in step.
fn without_strays(group: &[Payment], period: f64) -> Vec<Payment> {
    let mut kept: Vec<Payment> = Vec::new();
    for payment in group {
        let off_beat = |from: &Payment, to: &Payment| {
            (days_between(from, to) - (days_between(from, to) / period).round() * period).abs()
        };
        match &mut kept[..] {
            [.., before, last] if days_between(last, payment) < period / 2.0 => {
                if off_beat(before, payment) < off_beat(before, last) {
                    *last = *payment;
                }
            }
            [only] if days_between(only, payment) < period / 2.0 => {}
            _ => kept.push(*payment),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(payments: &[(&str, i64)]) -> Vec<Recurrence> {
        let payment = |(index, (date, size)): (usize, &(&str, i64))| Payment {
            id: Uuid::from_u128(index as u128),
            date: date.parse().unwrap(),
            size: *size,
            text: 0,
        };
        find(&payments.iter().enumerate().map(payment).collect::<Vec<_>>(), &Settings::default())
    }

    #[test]
    fn the_protocols_worked_example_is_weekly() {
        let found =
            patterns(&[("2025-12-24", 45_000), ("2025-12-31", 43_500), ("2026-01-07", 46_000), ("2026-01-15", 45_000)]);
        let figures = [found[0].interval, found[0].confidence].map(|figure| format!("{figure:.2}"));
        // It prints 0.77, from terms that it has rounded first.
        assert_eq!((found[0].frequency, figures), (Frequency::Weekly, ["7.33", "0.76"].map(String::from)));
    }

    #[test]
    fn months_follow_the_calendar_and_a_miss_waits_for_the_data() {
        let rent = patterns(&[("2026-01-31", 9), ("2026-02-28", 9), ("2026-03-31", 9)]).remove(0);
        let outlook = |reach: &str| rent.outlook(reach.parse().unwrap(), &Settings::default());
        let seen = ["2026-05-05", "2026-05-06", "2026-06-30", "2026-12-01"]
            .map(outlook)
            .map(|one| format!("{} {} {}", one.missed.len(), one.next, one.status));
        assert_eq!(seen, ["0 2026-04-30 active", "1 2026-05-31 active", "2 2026-06-30 paused", "3 2026-07-31 ended"]);
    }

    #[test]
    fn two_plans_of_one_seller_stay_apart_and_each_outlives_its_price() {
        let dates: Vec<String> =
            (1..=8).flat_map(|month| [5, 20].map(|day| format!("2026-{month:02}-{day:02}"))).collect();
        let sizes = (0..8).flat_map(|month| [if month < 4 { 100 } else { 130 }, if month < 7 { 900 } else { 1200 }]);
        let found = patterns(&dates.iter().map(String::as_str).zip(sizes).collect::<Vec<_>>());
        let seen: Vec<_> = found.iter().map(|one| (one.frequency, one.payments.len(), one.expected_size())).collect();
        assert_eq!(seen, [(Frequency::Monthly, 8, 130), (Frequency::Monthly, 8, 1200)]);
        assert_eq!(
            patterns(&[("2023-03-01", 5), ("2024-03-03", 5), ("2025-03-01", 5)])[0].frequency,
            Frequency::Yearly
        );
    }
}
