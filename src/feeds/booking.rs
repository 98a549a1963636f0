//! Turning movements into journal entries, and announcing them.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{
    Feed,
    books::Books,
    categories::CategorySource,
    chosen,
    events::{MovementCreated, MovementUpdated},
    own_entries,
    rules::{self, Subject},
    transfers,
};
use crate::{
    ledger::{
        BalancedLines, NewEntry,
        accounts::{Account, AccountName},
        entries::Side,
    },
    money::Currency,
};

#[derive(FromRow)]
pub struct Unposted {
    pub id: Uuid,
    pub account_id: Uuid,
    pub entry_id: Uuid,
    import_id: Uuid,
    pub date: NaiveDate,
    post_date: Option<NaiveDate>,
    pub amount: Decimal,
    pub currency: Currency,
    pub description: String,
    pub counterparty: Option<String>,
    source_id: Option<String>,
    pub announced: bool,
    /// A person's choice, made before the source corrected the movement.
    #[sqlx(default)]
    chosen_category: Option<String>,
    #[sqlx(default)]
    failed_before: bool,
}

/// The columns of [`Unposted`], from `movements m`.
macro_rules! unposted_columns {
    () => {
        "m.id, account_id, entry_id, m.import_id, date, post_date, amount, currency, description, counterparty, source_id, announced,
         case when category_id is not null then (select name from accounts where id = category_id) end as chosen_category,
         posting_error is not null as failed_before"
    };
}
pub(super) use unposted_columns;

/// One that cannot be posted keeps the reason, and does not stop the rest.
pub async fn book(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    feed: &Feed,
    source_type: &str,
    movements: &[Unposted],
) -> Result<()> {
    if movements.is_empty() {
        return Ok(());
    }
    let rules = rules::in_force(&mut *connection, feed.organization_id).await?;
    books.touch(movements.iter().map(|movement| movement.date));
    let restored = chosen::restore(connection, feed.account_id, movements).await?;
    let mut entries = Vec::with_capacity(movements.len());
    let mut posted: BTreeMap<Uuid, i32> = BTreeMap::new();
    let (mut marked, mut errors) = (Vec::new(), Vec::new());
    for movement in movements {
        let (by_rule, party) = rules.apply(&movement.subject(&feed.name));
        let by_person = movement
            .chosen_category
            .as_deref()
            .map(str::parse::<AccountName>)
            .transpose()
            .map_err(anyhow::Error::msg)?;
        let restored = restored.get(&movement.id);
        let party = restored.and_then(|choice| choice.party.as_deref()).or(party);
        let chosen = by_person
            .as_ref()
            .or(restored.map(|choice| &choice.account))
            .map(|name| (name, CategorySource::Manual))
            .or(by_rule.map(|name| (name, CategorySource::Rule)));
        let usual = if movement.amount.is_sign_positive() { &feed.income_account } else { &feed.expense_account };
        let other_side = books.chart.open(connection, chosen.map_or(usual, |(name, _)| name)).await?;
        let error = movement.objection_to(other_side);
        if error.is_none() {
            let (party, category) = (
                party.or(movement.counterparty.as_deref()),
                chosen.map(|(name, source)| ((other_side.id, name.as_str()), source)),
            );
            let now = movement.announcement(feed.institution_id.as_deref(), category, party);
            if movement.announced {
                books.events.add(&MovementUpdated { now })?;
            } else {
                *posted.entry(movement.import_id).or_default() += 1;
                books.events.add(&now)?;
            }
            entries.push(NewEntry {
                id: movement.entry_id,
                date: movement.date,
                post_date: movement.post_date.unwrap_or(movement.date),
                description: &movement.description,
                counterparty: party,
                category_id: chosen.map(|_| other_side.id),
                source_type,
                source_ref: Some(movement.id),
                user: None,
                lines: BalancedLines::between(movement.account_id, other_side.id, movement.amount, movement.currency),
            });
        }
        if error.is_some() || movement.failed_before {
            marked.push(movement.id);
            errors.push(error);
        }
    }
    books.journal.post(connection, &entries, &mut books.events).await?;
    if !marked.is_empty() {
        let statement = "update movements set posting_error = mark.error
                         from unnest($1::uuid[], $2::text[]) as mark (id, error) where movements.id = mark.id";
        sqlx::query(statement).bind(marked).bind(errors).execute(&mut *connection).await?;
    }
    let (imports, counts): (Vec<Uuid>, Vec<i32>) = posted.into_iter().unzip();
    let statement = "update imports set posted = posted + batch.count
                     from unnest($1::uuid[], $2::int[]) as batch (id, count) where imports.id = batch.id";
    sqlx::query(statement).bind(imports).bind(counts).execute(&mut *connection).await?;
    own_entries::seek(connection, books, movements).await?;
    transfers::seek_pairs(connection, books, movements).await
}

/// The same for movements that have no entry, by their ids.
pub async fn book_by_id(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    feed: &Feed,
    source_type: &str,
    ids: &[Uuid],
) -> Result<()> {
    let unposted = sqlx::query_as(concat!(
        "select ",
        unposted_columns!(),
        " from movements m where id = any ($1) order by date, id"
    ));
    let unposted = unposted.bind(ids).fetch_all(&mut *connection).await?;
    book(connection, books, feed, source_type, &unposted).await
}

impl Unposted {
    pub fn subject<'a>(&'a self, feed: &'a str) -> Subject<'a> {
        Subject {
            description: &self.description,
            counterparty: self.counterparty.as_deref(),
            amount: self.amount,
            currency: self.currency,
            feed,
        }
    }

    /// Why its other line cannot be in this account, if it cannot.
    pub fn objection_to(&self, other_side: &Account) -> Option<String> {
        match other_side.id == self.account_id {
            true => Some(format!("both lines would be in {}", other_side.name)),
            false => other_side.objection_to(self.currency),
        }
    }

    pub fn announcement<'a>(
        &'a self,
        institution_id: Option<&'a str>,
        category: Option<((Uuid, &'a str), CategorySource)>,
        party: Option<&'a str>,
    ) -> MovementCreated<'a> {
        MovementCreated {
            movement_id: self.id,
            account_id: self.account_id,
            institution_id: institution_id.unwrap_or_default(),
            amount: self.amount.abs(),
            currency: self.currency.code(),
            date: self.date,
            description: &self.description,
            counterparty: party,
            r#type: if self.amount.is_sign_positive() { Side::Credit } else { Side::Debit },
            category: category.map(|((_, name), _)| name),
            category_id: category.map(|((id, _), _)| id),
            // The protocol has no word for a transfer.
            category_source: category
                .map(|(_, source)| if source == CategorySource::Manual { "manual" } else { "rule" }),
            raw_fintoc_id: institution_id.and(self.source_id.as_deref()).unwrap_or_default(),
            journal_entry_id: self.entry_id,
        }
    }
}
