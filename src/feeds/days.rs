//! Sets of days, for reading only the movements that are near some others.

use std::{collections::BTreeSet, ops::RangeInclusive};

use chrono::{NaiveDate, TimeDelta};

/// Wide enough for the date of any movement.
pub fn ever() -> RangeInclusive<NaiveDate> {
    NaiveDate::default()..=NaiveDate::default() + TimeDelta::weeks(10_000)
}

pub fn around(date: NaiveDate, days: i32) -> RangeInclusive<NaiveDate> {
    date - TimeDelta::days(days.into())..=date + TimeDelta::days(days.into())
}

/// Every day that is within `days` of one of these, once and in order.
pub fn near(dates: impl Iterator<Item = NaiveDate>, days: i32) -> Vec<NaiveDate> {
    let mut near: Vec<NaiveDate> = Vec::new();
    for span in dates.collect::<BTreeSet<_>>().into_iter().map(|date| around(date, days)) {
        let first = near.last().and_then(NaiveDate::succ_opt).map_or(*span.start(), |next| next.max(*span.start()));
        near.extend(first.iter_days().take_while(|day| day <= span.end()));
    }
    near
}
