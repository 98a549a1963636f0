//! Rows of `movements`: a movement's own, and the other wordings that sources have given it.

use std::collections::HashMap;

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{Feed, identity::Hash};
use crate::{db::CopyRows, matching::Row, statements::Movement};

/// What a source said, as it is stored.
#[derive(Clone, FromRow)]
pub struct Said {
    pub date: NaiveDate,
    pub post_date: Option<NaiveDate>,
    pub amount: Decimal,
    pub balance: Option<Decimal>,
    pub description: String,
    pub counterparty: Option<String>,
    pub reference: Option<String>,
    pub source_id: Option<String>,
    pub instalment: Option<i32>,
}

impl Said {
    pub fn movement(&self) -> Movement<'_> {
        Movement {
            date: Some(self.date),
            post_date: self.post_date,
            amount: self.amount,
            description: &self.description,
            counterparty: self.counterparty.as_deref(),
            reference: self.reference.as_deref(),
            source_id: self.source_id.as_deref(),
            instalment: self.instalment.map(|number| (number as u16, 0)),
            balance: self.balance,
            pending: false,
        }
    }

    pub fn row(&self) -> Row<'_> {
        row(&self.movement())
    }
}

/// Of a confirmed movement.
pub fn row<'a>(movement: &Movement<'a>) -> Row<'a> {
    let Movement { date, post_date, amount, description, counterparty, reference, source_id, balance, .. } = *movement;
    let (date, instalment) = (date.unwrap_or_default(), movement.instalment.map(|(number, _)| number));
    Row { date, posted: post_date, amount, balance, description, counterparty, reference, id: source_id, instalment }
}

/// Tells apart wordings that have one hash and amount.
#[derive(Default)]
pub struct Sequences(HashMap<(Hash, Decimal), i32>);

impl Sequences {
    pub async fn on_days(connection: &mut PgConnection, account: Uuid, days: &[NaiveDate]) -> Result<Self> {
        let taken = sqlx::query_as(
            "select hash, amount, sequence from movements where account_id = $1 and date = any ($2) and voided_at is null",
        );
        let mut sequences = Self::default();
        for (hash, amount, sequence) in taken.bind(account).bind(days).fetch_all(connection).await? {
            sequences.pass(hash, amount, sequence);
        }
        Ok(sequences)
    }

    pub fn pass(&mut self, hash: Hash, amount: Decimal, taken: i32) {
        let next = self.0.entry((hash, amount)).or_default();
        *next = i32::max(*next, taken + 1);
    }

    pub fn next(&mut self, hash: Hash, amount: Decimal) -> i32 {
        let next = self.0.entry((hash, amount)).or_default();
        std::mem::replace(next, *next + 1)
    }
}

pub struct NewWording {
    pub id: Uuid,
    pub import: Uuid,
    pub position: i32,
    pub hash: Hash,
    pub sequence: i32,
    pub standing: Standing,
}

pub enum Standing {
    /// A movement of its own, to be posted as this entry.
    Own(Uuid),
    SameAs(Uuid),
    /// It may be this movement.
    InReview(Uuid),
}

pub struct NewWordings(CopyRows);

impl Default for NewWordings {
    fn default() -> Self {
        Self(CopyRows::new(
            "movements",
            "id, organization_id, feed_id, account_id, currency, import_id, source_position, hash, sequence, entry_id, same_as,
             in_review, date, post_date, amount, description, counterparty, reference, source_id, balance, instalment",
        ))
    }
}

impl NewWordings {
    pub fn add(&mut self, feed: &Feed, new: NewWording, said: &Movement<'_>) {
        let (entry, same_as, in_review) = match new.standing {
            Standing::Own(entry) => (Some(entry), None, false),
            Standing::SameAs(movement) => (None, Some(movement), false),
            Standing::InReview(candidate) => (None, Some(candidate), true),
        };
        let row =
            self.0.row().put(new.id).put(feed.organization_id).put(feed.id).put(feed.account_id).put(feed.currency);
        row.put(new.import).put(new.position).put(new.hash).put(new.sequence).put(entry).put(same_as).put(in_review);
        row.put(said.date).put(said.post_date).put(said.amount).put(said.description).put(said.counterparty);
        row.put(said.reference).put(said.source_id).put(said.balance);
        row.put(said.instalment.map(|(number, _)| i32::from(number)));
    }

    pub async fn send(self, connection: &mut PgConnection) -> Result<()> {
        self.0.send(connection).await
    }
}

/// For a movement that is about to be corrected. What a file says of it stays, as a wording. What an API said stays
/// too if the `figures` change, as taken back, so that a file which still has them is asked about.
pub async fn keep_former(connection: &mut PgConnection, movement: Uuid, figures: bool) -> Result<()> {
    let keep = sqlx::query(
        "with former as (
            select m.*, connector = 'csv-v1' as is_a_files from movements m join imports i on i.id = import_id
            where m.id = $1 and not unsourced and voided_at is null and same_as is null and (connector = 'csv-v1' or $2)),
         parted as (update movements set unsourced = true where id in (select id from former where is_a_files))
         insert into movements (id, organization_id, feed_id, account_id, same_as, import_id, source_position, date, post_date, hash,
                                amount, balance, currency, description, counterparty, reference, source_id, instalment, in_review,
                                withdrawn, sequence)
         select $3, organization_id, feed_id, account_id, id, import_id, case when is_a_files then source_position end, date,
                post_date, hash, amount, balance, currency, description, counterparty, reference, source_id, instalment, false,
                not is_a_files,
                (select max(sequence) + 1 from movements
                 where (account_id, date, hash, amount) = (f.account_id, f.date, f.hash, f.amount) and voided_at is null)
         from former f",
    );
    Ok(keep.bind(movement).bind(figures).bind(Uuid::now_v7()).execute(connection).await.map(drop)?)
}
