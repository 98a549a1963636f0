//! The one way into the journal.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::events::{EntryCreated, EntryVoided};
use crate::{access::OrganizationId, db::CopyRows, events::Publication, money::Currency, problem::invalid};

/// The source type of an entry that undoes one of a closed period.
pub const REVERSAL: &str = "reversal";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LineDetails {
    pub description: Option<String>,
    pub counterparty: Option<String>,
    pub category: Option<String>,
    pub category_id: Option<Uuid>,
    pub owner: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub account: Uuid,
    /// A debit is positive and a credit negative.
    pub amount: Decimal,
    pub currency: Currency,
    pub details: Option<Box<LineDetails>>,
}

/// Lines that add up to zero in each currency. There is no way to build any others.
#[derive(Clone, Debug)]
pub struct BalancedLines(Vec<Line>);

impl BalancedLines {
    pub fn new(lines: Vec<Line>) -> Result<Self> {
        let mut sums: BTreeMap<&str, Decimal> = BTreeMap::new();
        lines.iter().for_each(|line| *sums.entry(line.currency.code()).or_default() += line.amount);
        let told = |(currency, sum): (&str, Decimal)| {
            let (more, less) = if sum.is_sign_positive() { ("debits", "credits") } else { ("credits", "debits") };
            format!("in {currency}, {more} exceed {less} by {}", sum.abs())
        };
        let faults: Vec<String> = sums.into_iter().filter(|(_, sum)| !sum.is_zero()).map(told).collect();
        ensure!(faults.is_empty(), invalid("UNBALANCED", format!("the entry does not balance: {}", faults.join("; "))));
        Ok(Self(lines))
    }

    /// Adds `amount` to one account and takes it from another. The debit comes first.
    pub fn between(account: Uuid, counter_account: Uuid, amount: Decimal, currency: Currency) -> Self {
        let mut lines = Vec::from([(account, amount), (counter_account, -amount)].map(|(account, amount)| Line {
            account,
            amount,
            currency,
            details: None,
        }));
        lines.sort_by_key(|line| line.amount.is_sign_negative());
        Self(lines)
    }

    /// Each with its position, from 1.
    pub(super) fn numbered(&self) -> impl Iterator<Item = (i16, &Line)> {
        (1..).zip(&self.0)
    }
}

pub struct NewEntry<'a> {
    pub id: Uuid,
    pub date: NaiveDate,
    pub post_date: NaiveDate,
    pub description: &'a str,
    pub counterparty: Option<&'a str>,
    pub source_type: &'a str,
    pub source_ref: Option<Uuid>,
    pub category_id: Option<Uuid>,
    pub user: Option<&'a str>,
    pub lines: BalancedLines,
}

impl<'a> NewEntry<'a> {
    pub fn of(source_type: &'a str, date: NaiveDate, description: &'a str, lines: BalancedLines) -> Self {
        let id = Uuid::now_v7();
        Self {
            id,
            date,
            post_date: date,
            description,
            counterparty: None,
            source_type,
            source_ref: None,
            category_id: None,
            user: None,
            lines,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Voiding<'a> {
    pub reason: &'a str,
    pub user: Option<&'a str>,
}

/// An organization's journal, locked until the transaction ends.
pub struct Journal {
    organization: OrganizationId,
    last_entry: i64,
    closed_through: Option<NaiveDate>,
}

impl Journal {
    /// Every write to the ledger begins here, which rules out deadlocks between them and gaps in the numbers.
    pub async fn lock(connection: &mut PgConnection, organization: OrganizationId) -> Result<Self> {
        let locked = sqlx::query_as(
            "insert into ledgers (organization_id) values ($1)
             on conflict (organization_id) do update set last_entry_with_lines = ledgers.last_entry_with_lines
             returning last_entry, closed_through",
        );
        let (last_entry, closed_through) = locked.bind(organization).fetch_one(connection).await?;
        Ok(Self { organization, last_entry, closed_through })
    }

    pub fn closed_through(&self) -> Option<NaiveDate> {
        self.closed_through
    }

    /// Numbers the entries in the order given, and adds their events to those that the caller will publish.
    /// One dated in a closed period is posted on the first open day.
    pub async fn post(
        &mut self,
        connection: &mut PgConnection,
        entries: &[NewEntry<'_>],
        events: &mut Publication,
    ) -> Result<()> {
        let mut heads = CopyRows::new(
            "journal_entries",
            "organization_id, number, id, date, post_date, source_ref, source_type, description, counterparty, original_date, created_by",
        );
        let mut lines = CopyRows::new(
            "journal_lines",
            "organization_id, entry_number, account_id, date, post_date, position, amount, currency, details",
        );
        for entry in entries {
            self.last_entry += 1;
            let date = self
                .closed_through
                .and_then(|closed| closed.succ_opt())
                .map_or(entry.date, |open| open.max(entry.date));
            events.add(&EntryCreated::of(entry, self.last_entry, date))?;
            heads.row().put(self.organization).put(self.last_entry).put(entry.id).put(date).put(entry.post_date);
            heads.put(entry.source_ref).put(entry.source_type).put(entry.description).put(entry.counterparty);
            heads.put((date != entry.date).then_some(entry.date)).put(entry.user);
            for (position, line) in entry.lines.numbered() {
                lines.row().put(self.organization).put(self.last_entry).put(line.account).put(date);
                lines
                    .put(entry.post_date)
                    .put(position)
                    .put(line.amount)
                    .put(line.currency)
                    .put(line.details.as_deref().map(Json));
            }
        }
        heads.send(connection).await?;
        lines.send(connection).await
    }

    /// Takes entries out of every balance, and keeps them. One in a closed period is undone by a reversal instead.
    /// Those that are voided already, or were never posted, are passed over.
    pub async fn void(
        &mut self,
        connection: &mut PgConnection,
        entries: &[Uuid],
        voiding: Voiding<'_>,
        events: &mut Publication,
    ) -> Result<()> {
        let voided: Vec<(Uuid, i64, Option<Uuid>)> = sqlx::query_as(
            "insert into journal_voids (organization_id, entry_number, reason, voided_by, reversal_id)
             select $1, number, $3, $4, case when date <= $5 then gen_random_uuid() end
             from journal_entries where id = any ($2) and organization_id + 0 = $1 order by number
             on conflict do nothing
             returning (select id from journal_entries where organization_id = $1 and number = entry_number), entry_number, reversal_id",
        )
        .bind(self.organization)
        .bind(entries)
        .bind(voiding.reason)
        .bind(voiding.user)
        .bind(self.closed_through)
        .persistent(false)
        .fetch_all(&mut *connection)
        .await?;
        let mut closed = BTreeMap::new();
        for (journal_entry_id, entry_number, reversal) in voided {
            match reversal {
                Some(reversal) => drop(closed.insert(entry_number, (journal_entry_id, reversal))),
                None => events.add(&EntryVoided {
                    journal_entry_id,
                    entry_number,
                    reason: voiding.reason,
                    voided_by: voiding.user,
                })?,
            }
        }
        if closed.is_empty() { Ok(()) } else { self.reverse(connection, &closed, voiding, events).await }
    }

    /// `closed` has, by number, each entry's id and that of its reversal.
    async fn reverse(
        &mut self,
        connection: &mut PgConnection,
        closed: &BTreeMap<i64, (Uuid, Uuid)>,
        voiding: Voiding<'_>,
        events: &mut Publication,
    ) -> Result<()> {
        let lines = sqlx::query_as(
            "select entry_number, date, post_date, account_id, amount, currency, format('Reversal of entry %s: %s', entry_number, $3::text) as text
             from journal_lines where organization_id = $1 and entry_number = any ($2) order by entry_number, position",
        );
        let lines = lines.bind(self.organization).bind(closed.keys().copied().collect::<Vec<_>>()).bind(voiding.reason);
        let lines: Vec<ClosedLine> = lines.fetch_all(&mut *connection).await?;
        let mut reversals = Vec::new();
        for (lines, &(entry, id)) in lines.chunk_by(|a, b| a.entry_number == b.entry_number).zip(closed.values()) {
            let opposite = lines.iter().map(|line| Line {
                account: line.account_id,
                amount: -line.amount,
                currency: line.currency,
                details: None,
            });
            let reversal = NewEntry::of(REVERSAL, lines[0].date, &lines[0].text, BalancedLines(opposite.collect()));
            reversals.push(NewEntry {
                id,
                post_date: lines[0].post_date,
                source_ref: Some(entry),
                user: voiding.user,
                ..reversal
            });
        }
        self.post(connection, &reversals, events).await
    }
}

#[derive(sqlx::FromRow)]
struct ClosedLine {
    entry_number: i64,
    date: NaiveDate,
    post_date: NaiveDate,
    account_id: Uuid,
    amount: Decimal,
    currency: Currency,
    text: String,
}
