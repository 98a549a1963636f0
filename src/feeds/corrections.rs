//! Following a source that changes or takes back a movement. The movement keeps its id, and its entries never change.

use anyhow::Result;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    Feed,
    booking::{self, Unposted, unposted_columns},
    events::{MovementUpdated, MovementVoided},
    fate::{Change, Fate},
    identity::{self, Hasher},
    plan::{Plan, PlannedRow},
};
use crate::{
    connectors::Aside,
    events::Publication,
    ledger::{Journal, Voiding},
    statements::{Movement, Reading},
};

/// The journal is locked, and so is the account.
pub struct Corrector<'a> {
    pub journal: &'a mut Journal,
    pub feed: &'a Feed,
    pub source_type: &'a str,
    pub events: &'a mut Publication,
}

impl Corrector<'_> {
    pub async fn apply(&mut self, connection: &mut PgConnection, plan: &Plan, row: &PlannedRow) -> Result<()> {
        let Fate::Corrected { movement: id, change } = row.fate else { return Ok(()) };
        let (source_id, now) = match (plan.records.record(row.index as usize).1, plan.records.aside(row.index as usize))
        {
            (_, Some(Aside::Withdrawal { source_id, why })) => {
                void(connection, self.journal, self.feed, &[id], Voiding { reason: why, user: None }, self.events)
                    .await?;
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
        if rebook {
            self.refigure(connection, id, now).await?;
        }
        let revised = sqlx::query_as(concat!(
            "update movements m set description = $2, counterparty = $3, reference = $4
             where id = $1 returning ",
            unposted_columns!(),
            ", same_as is null and voided_at is null as is_live,
                exists (select from journal_entries where id = entry_id) as is_posted"
        ));
        let revised = revised.bind(id).bind(now.description).bind(now.counterparty).bind(now.reference);
        let Standing { movement, is_live, is_posted } = revised.fetch_one(&mut *connection).await?;
        match (is_live, is_posted) {
            (true, true) => self.events.add(&MovementUpdated { now: booking::announcement(self.feed, &movement) }),
            (true, false) => {
                booking::book(connection, self.journal, self.feed, self.source_type, &[movement], self.events).await
            }
            (false, _) => Ok(()),
        }
    }

    /// Voids its entry and gives it the id of another. What it was stays as a wording of it, for files that still say so.
    async fn refigure(&mut self, connection: &mut PgConnection, id: Uuid, now: &Movement<'_>) -> Result<()> {
        let hash = Hasher::new(self.feed.account_id).hash(now.date.unwrap_or_default(), now);
        let entry: Option<Uuid> = sqlx::query_scalar(
            "with old as (select * from movements where id = $1),
             changed as (
                update movements m set date = $2, post_date = $3, amount = $4, hash = $5, balance = null, voided_at = null,
                    entry_id = case when same_as is null then $6 end,
                    announced = announced or exists (select from journal_entries where id = m.entry_id),
                    sequence = (select coalesce(max(sequence) + 1, 0) from movements
                                where (account_id, date, hash, amount) = (m.account_id, $2, $5, $4) and voided_at is null and id <> $1)
                where id = $1 returning date, hash, amount),
             kept as (
                insert into movements (id, organization_id, feed_id, account_id, same_as, import_id, date, post_date, sequence,
                                       in_review, hash, amount, currency, description)
                select $7, organization_id, feed_id, account_id, id, import_id, old.date, post_date, sequence,
                       false, old.hash, old.amount, currency, description
                from old, changed where voided_at is null and same_as is null
                  and (old.date, old.hash, old.amount) <> (changed.date, changed.hash, changed.amount))
             select entry_id from old",
        )
        .bind(id)
        .bind(now.date)
        .bind(now.post_date)
        .bind(now.amount)
        .bind(hash)
        .bind(Uuid::now_v7())
        .bind(Uuid::now_v7())
        .fetch_one(&mut *connection)
        .await?;
        let voiding = Voiding { reason: "the source corrected the movement", user: None };
        self.journal.void(connection, entry.as_slice(), voiding, self.events).await.map(drop)
    }
}

#[derive(sqlx::FromRow)]
struct Standing {
    #[sqlx(flatten)]
    movement: Unposted,
    is_live: bool,
    is_posted: bool,
}

/// Takes movements of one account out of the books, with their other wordings. Both locks must be held.
pub async fn void(
    connection: &mut PgConnection,
    journal: &mut Journal,
    feed: &Feed,
    ids: &[Uuid],
    voiding: Voiding<'_>,
    events: &mut Publication,
) -> Result<()> {
    let voided = sqlx::query_as(concat!(
        "with wordings as (update movements set voided_at = now() where same_as = any ($1) and not in_review and voided_at is null)
         update movements m set voided_at = now(), posting_error = null where id = any ($1) and voided_at is null
         returning ", unposted_columns!(), ", false as is_live, exists (select from journal_entries where id = entry_id) as is_posted"
    ));
    let voided: Vec<Standing> = voided.bind(ids).persistent(false).fetch_all(&mut *connection).await?;
    let announced = voided.iter().filter(|one| one.is_posted || one.movement.announced).map(|one| &one.movement);
    journal
        .void(connection, &announced.clone().map(|movement| movement.entry_id).collect::<Vec<_>>(), voiding, events)
        .await?;
    announced.into_iter().try_for_each(|movement| {
        events.add(&MovementVoided { was: booking::announcement(feed, movement), reason: voiding.reason })
    })
}
