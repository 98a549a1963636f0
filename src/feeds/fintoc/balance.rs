//! `fintoc.balance`: holds an account to the balance that the bank stated, once all its movements are in.
//!
//! The first sound balance gives the opening one. Later ones never change that, so an error shows as a gap.

use anyhow::Result;
use chrono::{DateTime, Days, NaiveDate, Utc};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::chunk::is_importing;
use crate::{
    access::organizations,
    feeds::{Feed, books::Books, feed, opening},
    queue::{Attempt, Job, Outcome, Placement},
};

#[derive(Serialize, Deserialize)]
pub struct Balance {
    pub feed: String,
    pub feed_id: i64,
    pub account: Uuid,
    /// The last chunk that was read before it.
    pub chunk: Uuid,
    pub amount: Decimal,
    /// When Fintoc was last at the bank.
    pub at: DateTime<Utc>,
}

impl Job for Balance {
    const KIND: &str = "fintoc.balance";
    type Needs = ();

    /// In line behind the imports of its chunks.
    fn placement(&self) -> Placement {
        Feed::ingest_placement(&self.feed, self.account)
    }

    async fn run(self, attempt: &Attempt, (): &()) -> Result<Outcome> {
        let mut tx = attempt.pool().begin().await?;
        let mut books = Books::lock(&mut tx, &attempt.origin).await?;
        let feed = feed::filling(&mut *tx, self.feed_id, self.account).await?;
        feed.lock_account(&mut tx).await?;
        if !is_importing(&mut *tx, &feed).await? && self.is_sound(&mut tx).await? {
            let zone = organizations::get(&mut *tx, feed.organization_id).await?.timezone.0;
            // The day of the refresh was not over.
            self.keep(&mut tx, self.at.with_timezone(&zone).date_naive() - Days::new(1)).await?;
            opening::settle(&mut tx, &mut books, self.account).await?;
            books.publish_as(&mut tx, feed.cause(&attempt.origin)).await?;
        }
        attempt.commit(tx, Outcome::Done).await
    }
}

impl Balance {
    /// Whether we have just the movements that it is the sum of: none was read since, or is unread, pending, failed or on its way out.
    async fn is_sound(&self, connection: &mut PgConnection) -> Result<bool> {
        let is_sound = sqlx::query_scalar(
            "select not exists (select from fintoc_chunks where (feed_id, account_id) = ($1, $2) and (done_at is null or pending + failed > 0))
                and not exists (select from source_ids where (feed_id, account_id) = ($1, $2) and missed and digest is not null)
                and (select id = $3 from fintoc_chunks where (feed_id, account_id) = ($1, $2) order by done_at desc limit 1)",
        );
        let is_sound: Option<bool> =
            is_sound.bind(self.feed_id).bind(self.account).bind(self.chunk).fetch_one(connection).await?;
        Ok(is_sound == Some(true))
    }

    async fn keep(&self, connection: &mut PgConnection, last_whole_day: NaiveDate) -> Result<()> {
        let keep = sqlx::query(
            "with listed as (
                select distinct on (movement_id) post_date, amount from source_ids
                where (feed_id, account_id) = ($1, $2) and digest is not null order by movement_id, retired),
             sums as (
                select coalesce(sum(amount), 0) as all_days, coalesce(sum(amount) filter (where post_date > $4), 0) as later,
                       least(min(post_date), $4 + 1) as first_day from listed)
             update link_accounts set opening = coalesce(opening, $3 - all_days), opening_day = coalesce(opening_day, first_day),
                                      closing = $3 - later, closing_day = $4
             from sums where (feed_id, account_id) = ($1, $2)",
        );
        keep.bind(self.feed_id).bind(self.account).bind(self.amount).bind(last_whole_day).execute(connection).await?;
        Ok(())
    }
}
