//! The one way into the journal.

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::PgConnection;
use uuid::Uuid;

use super::events::{EntryCreated, EntryVoided};
use crate::{access::OrganizationId, db::CopyRows, events::Publication, money::Currency};

#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub account: Uuid,
    /// A debit is positive and a credit negative.
    pub amount: Decimal,
    pub currency: Currency,
}

/// Lines that add up to zero in each currency. There is no way to build any others.
#[derive(Clone, Debug)]
pub struct BalancedLines(Vec<Line>);

impl BalancedLines {
    /// Adds `amount` to one account and takes it from another. The debit comes first.
    pub fn between(account: Uuid, counter_account: Uuid, amount: Decimal, currency: Currency) -> Self {
        let mut lines =
            vec![Line { account, amount, currency }, Line { account: counter_account, amount: -amount, currency }];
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
    pub lines: BalancedLines,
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
}

impl Journal {
    /// Every write to the ledger begins here, which rules out deadlocks between them and gaps in the numbers.
    pub async fn lock(connection: &mut PgConnection, organization: OrganizationId) -> Result<Self> {
        let last_entry = sqlx::query_scalar(
            "insert into ledgers (organization_id) values ($1)
             on conflict (organization_id) do update set last_entry_with_lines = ledgers.last_entry_with_lines
             returning last_entry",
        );
        Ok(Self { organization, last_entry: last_entry.bind(organization).fetch_one(connection).await? })
    }

    /// Numbers the entries in the order given, and adds their events to those that the caller will publish.
    pub async fn post(
        &mut self,
        connection: &mut PgConnection,
        entries: &[NewEntry<'_>],
        events: &mut Publication,
    ) -> Result<()> {
        let mut heads = CopyRows::new(
            "journal_entries",
            "organization_id, number, id, date, post_date, source_ref, source_type, description, counterparty",
        );
        let mut lines = CopyRows::new(
            "journal_lines",
            "organization_id, entry_number, account_id, date, post_date, position, amount, currency",
        );
        for entry in entries {
            self.last_entry += 1;
            events.add(&EntryCreated::of(entry, self.last_entry))?;
            heads.row().put(self.organization).put(self.last_entry).put(entry.id).put(entry.date).put(entry.post_date);
            heads.put(entry.source_ref).put(entry.source_type).put(entry.description).put(entry.counterparty);
            for (position, line) in entry.lines.numbered() {
                lines.row().put(self.organization).put(self.last_entry).put(line.account).put(entry.date);
                lines.put(entry.post_date).put(position).put(line.amount).put(line.currency);
            }
        }
        heads.send(connection).await?;
        lines.send(connection).await
    }

    /// Takes entries out of every balance, and keeps them. Answers those that were posted until now.
    pub async fn void(
        &mut self,
        connection: &mut PgConnection,
        entries: &[Uuid],
        voiding: Voiding<'_>,
        events: &mut Publication,
    ) -> Result<Vec<Uuid>> {
        let voided: Vec<(Uuid, i64)> = sqlx::query_as(
            "insert into journal_voids (organization_id, entry_number, reason, voided_by)
             select $1, number, $3, $4 from journal_entries where id = any ($2) and organization_id + 0 = $1 order by number
             on conflict do nothing
             returning (select id from journal_entries where organization_id = $1 and number = entry_number), entry_number",
        )
        .bind(self.organization)
        .bind(entries)
        .bind(voiding.reason)
        .bind(voiding.user)
        .fetch_all(connection)
        .await?;
        for &(journal_entry_id, entry_number) in &voided {
            events.add(&EntryVoided {
                journal_entry_id,
                entry_number,
                reason: voiding.reason,
                voided_by: voiding.user,
            })?;
        }
        Ok(voided.into_iter().map(|(id, _)| id).collect())
    }
}
