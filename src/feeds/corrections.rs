//! Following a source that changes or takes back a movement. The movement keeps its id, and its entries never change.

use anyhow::Result;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    Feed, booking,
    books::Books,
    categories::Booked,
    events::MovementUpdated,
    fate::{Change, Fate},
    identity::{self, Hasher},
    plan::{Plan, PlannedRow},
    voiding,
};
use crate::{
    connectors::Aside,
    statements::{Movement, Reading},
};

/// The account is locked too.
pub struct Corrector<'a> {
    pub books: Books<'a>,
    pub feed: &'a Feed,
    pub source_type: &'a str,
}

impl Corrector<'_> {
    pub async fn apply(&mut self, connection: &mut PgConnection, plan: &Plan, row: &PlannedRow) -> Result<()> {
        let Fate::Corrected { movement: id, change } = row.fate else { return Ok(()) };
        let (source_id, now) = match (plan.records.record(row.index as usize).1, plan.records.aside(row.index as usize))
        {
            (_, Some(Aside::Withdrawal { source_id, why })) => {
                voiding::void_movements(connection, &mut self.books, &[id], why).await?;
                (Some(source_id), None)
            }
            (Reading::Movement(movement), _) => {
                if change != Change::None {
                    self.revise(connection, id, &movement, change == Change::Figures).await?;
                }
                (movement.source_id, Some(movement))
            }
            _ => return Ok(()),
        };
        sqlx::query(
            "update source_ids set digest = $4, date = coalesce($5, date), post_date = coalesce($6, $5, post_date),
                amount = coalesce($7, amount), import_id = $8, retired = false, missed = false
             where feed_id = $1 and account_id = $2 and source_id = $3",
        )
        .bind(self.feed.id)
        .bind(self.feed.account_id)
        .bind(source_id)
        .bind(now.as_ref().map(identity::digest))
        .bind(now.and_then(|now| now.date))
        .bind(now.and_then(|now| now.post_date))
        .bind(now.map(|now| now.amount))
        .bind(plan.first_import)
        .execute(connection)
        .await?;
        Ok(())
    }

    async fn revise(
        &mut self,
        connection: &mut PgConnection,
        id: Uuid,
        now: &Movement<'_>,
        rebook: bool,
    ) -> Result<()> {
        let reword = sqlx::query_scalar(
            "update movements set description = $2, counterparty = $3, reference = $4, revised = true,
                party = case when counterparty is distinct from $3 then $3 else party end
             where id = $1 returning dismissed",
        );
        let reword = reword.bind(id).bind(now.description).bind(now.counterparty).bind(now.reference);
        let is_dismissed: bool = reword.fetch_one(&mut *connection).await?;
        if rebook && !is_dismissed {
            self.refigure(connection, id, now).await?;
        }
        match Booked::load(connection, &[id]).await?.pop() {
            None => Ok(()),
            Some(booked) if booked.entry_number.is_some() => {
                self.books.touch([booked.movement.date]);
                self.books.events.add(&MovementUpdated { now: booked.announcement() })
            }
            Some(_) => booking::book_one(connection, &mut self.books, self.feed, self.source_type, id).await,
        }
    }

    /// Voids its entry and gives it the id of another. What it was stays as a wording of it, for files that still say so.
    async fn refigure(&mut self, connection: &mut PgConnection, id: Uuid, now: &Movement<'_>) -> Result<()> {
        let hash = Hasher::new(self.feed.account_id).hash(now.date.unwrap_or_default(), now);
        voiding::unbook(connection, &mut self.books, &[id], "the source corrected the movement").await?;
        sqlx::query(
            "with old as (select * from movements where id = $1),
             changed as (
                update movements m set date = $2, post_date = $3, amount = $4, hash = $5, balance = null, voided_at = null,
                    entry_id = case when same_as is null then $6 end,
                    announced = announced or exists (select from journal_entries where id = m.entry_id),
                    sequence = (select coalesce(max(sequence) + 1, 0) from movements
                                where (account_id, date, hash, amount) = (m.account_id, $2, $5, $4) and voided_at is null and id <> $1)
                where id = $1 returning date, hash, amount)
             insert into movements (id, organization_id, feed_id, account_id, same_as, import_id, date, post_date, sequence,
                                       in_review, hash, amount, currency, description)
                select $7, organization_id, feed_id, account_id, id, import_id, old.date, post_date, sequence,
                       false, old.hash, old.amount, currency, description
                from old, changed where voided_at is null and same_as is null
                  and (old.date, old.hash, old.amount) <> (changed.date, changed.hash, changed.amount)",
        )
        .bind(id)
        .bind(now.date)
        .bind(now.post_date)
        .bind(now.amount)
        .bind(hash)
        .bind(Uuid::now_v7())
        .bind(Uuid::now_v7())
        .execute(connection)
        .await?;
        Ok(())
    }
}
