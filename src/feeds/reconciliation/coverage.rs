//! Which days of an account its sources cover, and where one statement gives way to the next.

use anyhow::Result;
use chrono::{Days, NaiveDate};
use rust_decimal::Decimal;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{Account, balances::Stated};
use crate::statements::Period;

const DAY: Days = Days::new(1);

/// What an import keeps of a file as a whole.
#[derive(Clone, Default, FromRow)]
pub struct Header {
    pub id: Uuid,
    pub first_day: Option<NaiveDate>,
    pub last_day: Option<NaiveDate>,
    pub period_start: Option<NaiveDate>,
    pub period_end: Option<NaiveDate>,
    pub opening: Option<Decimal>,
    pub opening_day: Option<NaiveDate>,
    pub closing: Option<Decimal>,
    pub closing_day: Option<NaiveDate>,
    pub proven: bool,
    pub unreadable: i32,
}

/// A statement, and the days that it covers.
pub struct Span {
    pub import: Uuid,
    /// Its stated period, or else from its first row to its last.
    pub days: Period,
    /// From its first row to its last row or balance.
    listed: Period,
    has_stated_start: bool,
    has_stated_end: bool,
    opening: Option<Decimal>,
    closing: Option<Decimal>,
    /// It states some balance, so its rows answer for a difference in its days.
    pub has_balances: bool,
    proven: bool,
    pub unreadable: i32,
}

/// The days after one, up to and including another.
#[derive(Clone, Copy, PartialEq)]
pub struct Between {
    pub after: Option<NaiveDate>,
    pub by: NaiveDate,
}

/// Two statements with balances that follow one another, with no other between them.
pub struct Seam<'a> {
    pub earlier: &'a Span,
    pub later: &'a Span,
    /// The stated balances on each side.
    pub between: Between,
    /// By how much the bank's balance moved from the one to the other.
    pub step: Decimal,
}

pub struct Coverage {
    /// By their first day.
    spans: Vec<Span>,
    /// Those on which a balance is stated, in order.
    balance_days: Vec<NaiveDate>,
    /// The days of each API or connector that fills the account.
    synced: Vec<Period>,
}

/// Those of the account's live statements.
pub async fn headers(connection: &mut PgConnection, account: &Account) -> Result<Vec<Header>> {
    let query = sqlx::query_as(
        "select id, first_day, last_day, period_start, period_end, opening, opening_day, closing, closing_day, unreadable,
                coalesce((summary -> 'proven')::boolean, false) as proven
         from imports where account_id = $1 and connector = 'csv-v1' and undone_at is null and row_count is not null",
    );
    Ok(query.bind(account.id).fetch_all(connection).await?)
}

/// A sync that finds nothing makes no import, so Fintoc reaches as far as it was read. Entries by hand cover no days.
pub async fn synced(connection: &mut PgConnection, account: &Account) -> Result<Vec<Period>> {
    let query = sqlx::query_as(
        "select least(first_day, since), greatest(last_day, until) from feeds f,
             lateral (select min(first_day) as first_day, max(last_day) as last_day from imports
                      where (feed_id, account_id) = (f.id, $2) and undone_at is null) imported,
             lateral (select min(since) as since, max(coalesce(until - 1, done_at::date)) as until from fintoc_chunks
                      where (feed_id, account_id) = (f.id, $2) and done_at is not null) read
         where organization_id = $1 and connector not in ('csv-v1', 'manual-v1') and first_day is not null",
    );
    let days: Vec<_> = query.bind(account.organization).bind(account.id).fetch_all(connection).await?;
    Ok(days.into_iter().map(|(start, end)| Period { start, end }).collect())
}

impl Span {
    pub fn of(header: &Header) -> Option<Self> {
        // With no opening balance, a balance dated after the rows may be that of the day of the download.
        let last = header.last_day.max(header.closing_day.filter(|_| header.opening.is_some()));
        let first = header.opening_day.or(header.first_day).or(header.period_start)?;
        let listed = Period { start: first, end: last.unwrap_or(first).max(first) };
        let end = header.period_end.map_or(listed.end, |end| end.max(listed.end));
        Some(Self {
            import: header.id,
            days: Period { start: header.period_start.unwrap_or(first), end },
            listed,
            has_stated_start: header.period_start.is_some(),
            has_stated_end: header.period_end.is_some(),
            opening: header.opening,
            closing: header.closing.filter(|_| header.closing_day <= Some(end)),
            has_balances: header.opening.or(header.closing).is_some(),
            proven: header.proven,
            unreadable: header.unreadable,
        })
    }

    /// Whether the other takes up where this one ends, or later.
    pub fn precedes(&self, other: &Self) -> bool {
        self.days.end <= other.days.start
            || self.days.end < other.days.end && self.closing.is_some() && self.closing == other.opening
    }

    /// A month that was downloaded half-way may not say so. Then other statements show that the balance moved on.
    fn is_cut_short(&self, spans: &[Self], stated: &[Stated]) -> bool {
        let Some(closing) = self.closing.filter(|_| self.listed.end < self.days.end) else { return false };
        let rest = &stated[stated.partition_point(|one| one.date <= self.listed.end)..];
        let later = &spans[spans.partition_point(|span| span.days.start <= self.listed.end)..];
        let mut in_rest = rest.iter().take_while(|one| one.date <= self.days.end);
        let next = later.first().filter(|next| next.days.start <= self.days.end + DAY);
        in_rest.any(|one| one.amount != closing)
            || next.is_some_and(|next| next.opening.is_some_and(|it| it != closing))
    }

    /// A proven statement's closing balance holds through the end of its period.
    fn balance_at_end(&self) -> Option<Stated> {
        let amount = self.closing.filter(|_| self.proven && self.has_stated_end)?;
        Some(Stated { date: self.days.end, amount, import: self.import })
    }
}

impl Between {
    pub fn contains(self, day: NaiveDate) -> bool {
        self.after < Some(day) && day <= self.by
    }

    /// Whether it lies in those days, or borders them.
    pub fn touches(self, days: Period) -> bool {
        self.after <= Some(days.end) && days.start <= self.by
    }
}

impl Seam<'_> {
    /// The days that neither covers. It may end before it starts.
    pub fn hole(&self) -> Period {
        Period { start: self.earlier.days.end + DAY, end: self.later.days.start - DAY }
    }

    /// Where rows may be missing: in the hole, or with none, after the last row of the one and before the other's first.
    pub fn room(&self) -> Period {
        let (hole, last, first) = (self.hole(), self.earlier.listed.end, self.later.listed.start);
        if hole.start <= hole.end { hole } else { Period { start: last.min(first), end: first } }
    }
}

impl Coverage {
    /// Adds to `stated` the balances that hold at the end of a period, and sorts it.
    pub fn new(headers: &[Header], stated: &mut Vec<Stated>, synced: Vec<Period>) -> Self {
        let mut spans: Vec<_> = headers.iter().filter_map(Span::of).collect();
        spans.sort_by_key(|span| (span.days.start, !span.has_stated_start, span.listed.start, span.import));
        stated.sort_by_key(|one| one.date);
        let cut_short: Vec<_> = spans.iter().map(|span| span.is_cut_short(&spans, stated)).collect();
        for (span, _) in spans.iter_mut().zip(cut_short).filter(|(_, is_cut)| *is_cut) {
            (span.days.end, span.has_stated_end) = (span.listed.end.max(span.days.start), false);
        }
        stated.extend(spans.iter().filter_map(Span::balance_at_end));
        stated.sort_by_key(|one| one.date);
        Self { spans, balance_days: stated.iter().map(|one| one.date).collect(), synced }
    }

    pub fn with_balances(&self) -> impl Iterator<Item = &Span> {
        self.spans.iter().filter(|span| span.has_balances)
    }

    pub fn seams(&self) -> Vec<Seam<'_>> {
        let seam = |(earlier, later)| self.seam(earlier, later);
        successions(self.with_balances()).into_iter().filter_map(seam).collect()
    }

    fn seam<'a>(&self, earlier: &'a Span, later: &'a Span) -> Option<Seam<'a>> {
        let step = later.opening? - earlier.closing?;
        let is_apart = earlier.days.end < later.days.start
            || earlier.listed.end < later.listed.start && earlier.days.end < later.days.end;
        let days = &self.balance_days;
        let next = days.partition_point(|day| *day <= earlier.days.end || *day < later.days.start);
        let after = days[..next].last().copied().unwrap_or(earlier.days.end);
        let between = Between { after: Some(after), by: days.get(next).copied().unwrap_or(later.days.end) };
        is_apart.then_some(Seam { earlier, later, between, step })
    }

    /// The days that stated periods leave out. A file that states none may reach past its rows, so it borders no hole.
    pub fn holes(&self) -> Vec<Period> {
        let hole = |(earlier, later): (&Span, &Span)| {
            let days = Period { start: earlier.days.end + DAY, end: later.days.start - DAY };
            (earlier.has_stated_end && later.has_stated_start && self.uncovered(days) == Some(days)).then_some(days)
        };
        successions(self.spans.iter()).into_iter().filter_map(hole).collect()
    }

    /// The longest run of these days that no source covers.
    pub fn uncovered(&self, days: Period) -> Option<Period> {
        if days.end < days.start {
            return None;
        }
        let all = self.spans.iter().map(|span| span.days).chain(self.synced.iter().copied());
        let mut covered: Vec<_> = all.filter(|one| one.start <= days.end && days.start <= one.end).collect();
        covered.sort_by_key(|one| one.start);
        let (mut runs, mut start) = (Vec::new(), days.start);
        for one in covered {
            runs.push(Period { start, end: one.start - DAY });
            start = start.max(one.end + DAY);
        }
        runs.push(Period { start, end: days.end });
        runs.into_iter().filter(|run| run.start <= run.end).max_by_key(|run| run.end - run.start)
    }
}

/// Each span, after the one that reaches furthest of those that begin before it.
fn successions<'a>(mut spans: impl Iterator<Item = &'a Span>) -> Vec<(&'a Span, &'a Span)> {
    let Some(mut furthest) = spans.next() else { return Vec::new() };
    let reach = |span: &Span| (span.days.end, span.has_stated_end, span.listed.end, span.import);
    let follow = |span: &'a Span| {
        let pair = (furthest, span);
        furthest = std::cmp::max_by_key(furthest, span, |span| reach(span));
        pair
    };
    spans.map(follow).collect()
}
