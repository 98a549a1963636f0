//! Getting every movement of a span of days out of pages that may repeat and skip rows.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use chrono::{Days, NaiveDate};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::Api;

/// Leaves room in a page of 300 for days that are busier than others.
const ROWS_PER_PART: usize = 200;
/// A shuffled pass shows each row with a chance of about two in three.
const MAX_PASSES: usize = 25;
/// How far ahead posting dates usually lie. Later ones are read too.
const DAYS_AHEAD: Days = Days::new(7);

/// `until` is excluded.
#[derive(Clone, Copy)]
pub struct Span {
    pub since: NaiveDate,
    pub until: Option<NaiveDate>,
}

pub struct Walk<'a> {
    api: &'a Api<'a>,
    account: &'a str,
    /// By id.
    pub rows: BTreeMap<String, Box<RawValue>>,
    /// A day of which Fintoc never showed all that it counts.
    pub short_day: Option<NaiveDate>,
    /// Until a page repeats a row.
    trusts_pages: bool,
}

#[derive(Deserialize)]
struct Id {
    id: String,
}

/// How many rows a span has.
#[derive(Clone, Copy)]
struct Size {
    rows: usize,
    is_stated: bool,
}

impl<'a> Walk<'a> {
    pub async fn of(api: &'a Api<'a>, account: &'a str, whole: Span, today: NaiveDate) -> Result<Self> {
        let mut walk = Self { api, account, rows: BTreeMap::new(), short_day: None, trusts_pages: true };
        let mut spans = vec![whole];
        while let Some(span) = spans.pop() {
            let days = (span.until.unwrap_or(today + DAYS_AHEAD) - span.since).num_days().max(1) as usize;
            let mut seen = HashSet::new();
            for pass in 1..=MAX_PASSES {
                let Some(size) = walk.pass(span, &mut seen, days > 1).await? else { break };
                if days > 1 {
                    spans.extend(span.split(days, size.rows.div_ceil(ROWS_PER_PART).clamp(2, days)));
                    break;
                }
                if pass == MAX_PASSES && size.is_stated {
                    walk.short_day = Some(span.since);
                }
            }
        }
        Ok(walk)
    }

    /// `None` once `seen` has every row. With `can_split`, it gives up at the first doubt.
    async fn pass(&mut self, span: Span, seen: &mut HashSet<String>, can_split: bool) -> Result<Option<Size>> {
        let (since, until) = (span.since.to_string(), span.until.map(|until| until.to_string()));
        let mut filters = vec![("confirmed_only", "false"), ("since", &since)];
        filters.extend(until.as_deref().map(|until| ("until", until)));
        let (mut shown, mut first_total, mut is_steady) = (0, None, true);
        for number in 1.. {
            let page =
                self.api.page::<Box<RawValue>>(&["accounts", self.account, "movements"], &filters, number).await?;
            shown += page.rows.len();
            for row in page.rows {
                let id = serde_json::from_str(row.get()).map_or_else(|_| row.get().to_owned(), |Id { id }| id);
                seen.insert(id.clone());
                self.rows.insert(id, row);
            }
            // A row that comes or goes between two pages shifts the rest.
            is_steady &= *first_total.get_or_insert(page.total) == page.total;
            self.trusts_pages &= seen.len() >= shown;
            let size = Size {
                rows: page.total.unwrap_or(if number == 1 { seen.len() } else { shown }),
                is_stated: page.total.is_some(),
            };
            if !page.has_next {
                return Ok((!is_steady || seen.len() < size.rows).then_some(size));
            }
            if can_split && !(self.trusts_pages && is_steady && size.is_stated) {
                return Ok(Some(size));
            }
        }
        Ok(None)
    }
}

impl Span {
    fn split(self, days: usize, parts: usize) -> impl Iterator<Item = Self> {
        let start = move |part: usize| self.since + Days::new((days * part / parts) as u64);
        (0..parts).map(move |part| Self {
            since: start(part),
            until: if part + 1 < parts { Some(start(part + 1)) } else { self.until },
        })
    }
}
