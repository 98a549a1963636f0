//! `fintoc.chunk`: reads up to three months of one account, and imports what is new or has changed.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{
    json,
    value::{RawValue, to_raw_value},
};
use sqlx::{FromRow, PgConnection, PgExecutor};
use uuid::Uuid;

use super::{
    Balance, accounts,
    api::Api,
    renaming,
    walk::{Span, Walk},
};
use crate::{
    connectors::{Context, ReadOptions, fintoc, listed::Item},
    events::Publication,
    feeds::{
        Feed, Source, failures, feed, identity,
        remote::{Gateway, trouble},
        submit,
    },
    money::Currency,
    queue::{self, Attempt, Job, NewJob, Outcome, Placement},
};

/// Any more that are missing are looked for by the next sync.
const MAX_LOOKUPS: usize = 500;

#[derive(Serialize, Deserialize, FromRow)]
pub struct Chunk {
    pub id: Uuid,
    pub feed: String,
    pub account: Uuid,
    pub since: NaiveDate,
    pub until: Option<NaiveDate>,
    pub backfill: bool,
}

#[derive(FromRow)]
pub(super) struct Known {
    pub source_id: String,
    pub post_date: NaiveDate,
    pub amount: Decimal,
    pub digest: Option<i64>,
    retired: bool,
    missed: bool,
    /// It is of an earlier link, and its movement has another id now, or may be about to.
    is_superseded: bool,
}

impl Known {
    /// Whether it is an id of this link, for a movement that has not been withdrawn.
    pub fn is_current(&self) -> bool {
        self.digest.is_some() && !self.retired
    }
}

/// The part of a walk that is worth an import.
#[derive(Default)]
struct News {
    rows: Vec<Box<RawValue>>,
    /// Some row would do more than wait.
    has_effect: bool,
    pending: i32,
    first_pending: Option<NaiveDate>,
    failed: i32,
}

impl Job for Chunk {
    const KIND: &str = "fintoc.chunk";
    type Needs = Gateway;

    /// One at a time for each account, so that an older reading is never imported after a newer one.
    fn placement(&self) -> Placement {
        Placement { key: Some(format!("fintoc {}", self.account)), feed: Some(self.feed.clone()), lane: None }
    }

    async fn run(self, attempt: &Attempt, gateway: &Gateway) -> Result<Outcome> {
        let due = sqlx::query_as(
            "select feed_id, remote_id, currency from fintoc_chunks join link_accounts using (feed_id, account_id) where id = $1",
        );
        let Some((feed, remote_id, currency)): Option<(i64, String, Currency)> =
            due.bind(self.id).fetch_optional(attempt.pool()).await?
        else {
            return Ok(Outcome::Done);
        };
        let feed = feed::filling(attempt.pool(), feed, self.account).await?;
        let api = Api(gateway.open(attempt.pool(), &feed)?);
        trouble::settle(attempt, &feed, self.read(attempt, &api, &feed, &remote_id, currency).await).await
    }
}

impl Chunk {
    async fn read(
        &self,
        attempt: &Attempt,
        api: &Api<'_>,
        feed: &Feed,
        remote_id: &str,
        currency: Currency,
    ) -> Result<Outcome> {
        let context = feed.context(attempt.pool(), ReadOptions::default()).await?;
        let Walk { mut rows, short_day, .. } =
            Walk::of(api, remote_id, Span { since: self.since, until: self.until }, context.today).await?;
        let is_behind = is_importing(attempt.pool(), feed).await?;
        let mut known = self.known(attempt, feed, &rows).await?;
        if known.values().any(|one| one.is_current() && !rows.contains_key(&one.source_id)) {
            let listed = rows.iter().map(|(id, row)| (id.as_str(), fintoc::item(row, currency, &context))).collect();
            let renamed = renaming::find(&listed, &known);
            if !renamed.is_empty() {
                let mut tx = attempt.pool().begin().await?;
                renaming::apply(&mut tx, feed, &renamed).await?;
                attempt.checkpoint(tx).await?;
                known = self.known(attempt, feed, &rows).await?;
            }
        }
        let is_missing = |one: &&Known| {
            short_day.is_none() && one.digest.is_some() && !one.is_superseded && !rows.contains_key(&one.source_id)
        };
        let missing: Vec<&Known> = known.values().filter(is_missing).collect();
        let found_again =
            known.values().filter(|one| one.missed && (one.is_superseded || rows.contains_key(&one.source_id)));
        let mut marks: Vec<(&str, bool)> = found_again.map(|one| (&*one.source_id, false)).collect();
        // Its date may have been changed to another chunk's. Only two syncs in a row that find it nowhere remove it.
        for Known { source_id, missed, .. } in missing.into_iter().take(MAX_LOOKUPS) {
            let found = api.one::<Box<RawValue>>(&["accounts", remote_id, "movements", source_id]).await?;
            marks.push((source_id, found.is_none() && !missed));
            let removal =
                missed.then(|| to_raw_value(&json!({ "id": source_id, "status": fintoc::REMOVED }))).transpose()?;
            rows.extend(found.or(removal).map(|row| (source_id.clone(), row)));
        }
        attempt.report(&json!({ "movements": rows.len() }))?;
        let row_count = i32::try_from(rows.len())?;
        let news = News::among(rows, (!is_behind).then_some(&known), currency, &context);
        let balance = self.balance(attempt, api, feed, remote_id).await?;

        let mut tx = attempt.pool().begin().await?;
        if !marks.is_empty() {
            feed.lock_account(&mut tx).await?;
            let (ids, missed): (Vec<&str>, Vec<bool>) = marks.into_iter().unzip();
            let statement =
                "update source_ids set missed = mark.missed from unnest($3::text[], $4::bool[]) as mark (id, missed)
                             where feed_id = $1 and account_id = $2 and source_id = mark.id";
            sqlx::query(statement).bind(feed.id).bind(feed.account_id).bind(ids).bind(missed).execute(&mut *tx).await?;
        }
        if news.has_effect {
            let source = Source::new(&format!("{} from {}", feed.account, self.since), serde_json::to_vec(&news.rows)?);
            let options = ReadOptions { backfill: self.backfill, ..ReadOptions::default() };
            submit::unless_repeated(&mut tx, &attempt.origin, feed, &source, options, submit::Repeat::OfTheLast)
                .await?;
        }
        if let Some(day) = short_day {
            let error = format!("Fintoc counts more movements on {day} than its pages show");
            return attempt.commit(tx, Outcome::Retry { error, not_before: None }).await;
        }
        // The next sync reaches back to rows that failed, as it does to those that wait.
        let unsettled = if news.failed > 0 { Some(self.since) } else { news.first_pending };
        let finish = sqlx::query(
            "update fintoc_chunks set done_at = now(), pending = $2, first_pending = $3, row_count = $4, failed = $5 where id = $1",
        );
        finish
            .bind(self.id)
            .bind(news.pending)
            .bind(unsettled)
            .bind(row_count)
            .bind(news.failed)
            .execute(&mut *tx)
            .await?;
        if let Some(balance) = balance {
            queue::enqueue(&mut tx, &[NewJob::of(&balance, &attempt.origin)?]).await?;
        }
        attempt.dismiss_failures(&mut tx, &self.feed, |failed: Self| failed.id == self.id).await?;
        let outcome = conclude(&mut tx, attempt, feed).await?;
        attempt.commit(tx, outcome).await
    }

    /// After an account's last chunk: the bank's balance, if it stood still while the chunks were read.
    async fn balance(&self, attempt: &Attempt, api: &Api<'_>, feed: &Feed, remote_id: &str) -> Result<Option<Balance>> {
        let before = sqlx::query_scalar(
            "select balance from link_accounts l where feed_id = $1 and account_id = $2 and balance is not null and not exists (
                select from fintoc_chunks where (feed_id, account_id) = ($1, $2) and done_at is null and id <> $3)",
        );
        let before = before.bind(feed.id).bind(self.account).bind(self.id).fetch_optional(attempt.pool()).await?;
        let Some(amount) = before else { return Ok(None) };
        let now = accounts::at_rest(api).await?.into_iter().find(|account| account.id == remote_id);
        let refreshed_at = now.filter(|now| now.settled_balance() == Some(amount)).and_then(|now| now.refreshed_at);
        Ok(refreshed_at.map(|at| Balance {
            feed: self.feed.clone(),
            feed_id: feed.id,
            account: self.account,
            chunk: self.id,
            amount,
            at,
        }))
    }

    /// The ids that we have in this span, or that the walk showed.
    async fn known(
        &self,
        attempt: &Attempt,
        feed: &Feed,
        rows: &BTreeMap<String, Box<RawValue>>,
    ) -> Result<HashMap<String, Known>> {
        let known = sqlx::query_as(
            "select source_id, post_date, amount, digest, retired, missed, retired and (
                    exists (select from source_ids newer where (newer.movement_id, newer.feed_id) = (s.movement_id, $1) and not newer.retired)
                    or exists (select from reviews where candidate_id = movement_id and answer is null)
                    or exists (select from imports where (feed_id, account_id) = ($1, $2) and staged_through is distinct from row_count)
                ) as is_superseded
             from source_ids s where feed_id = $1 and account_id = $2
               and (post_date >= $3 and post_date < coalesce($4, 'infinity') or source_id in (select unnest($5::text[])))",
        );
        let ids: Vec<&str> = rows.keys().map(String::as_str).filter(|id| !id.contains('\0')).collect();
        let known =
            known.bind(feed.id).bind(feed.account_id).bind(self.since).bind(self.until).bind(ids).persistent(false);
        Ok(known.fetch_all(attempt.pool()).await?.into_iter().map(|one: Known| (one.source_id.clone(), one)).collect())
    }
}

/// Once a link's last chunk is done, the feed is marked if rows failed, and the step fails if all did.
async fn conclude(connection: &mut PgConnection, attempt: &Attempt, feed: &Feed) -> Result<Outcome> {
    // Two accounts' last chunks must not each see the other as unfinished.
    sqlx::query("select from feeds where id = $1 for no key update").bind(feed.id).execute(&mut *connection).await?;
    let sums = sqlx::query_as(
        "select sum(row_count), sum(failed) from fintoc_chunks where feed_id = $1 having count(done_at) = count(*) and count(*) > 0",
    );
    let Some((rows, failed)): Option<(i64, i64)> = sums.bind(feed.id).fetch_optional(&mut *connection).await? else {
        return Ok(Outcome::Done);
    };
    let mut events = Publication::default();
    failures::mark(connection, feed, &mut events).await?;
    events.publish(connection, feed.cause(&attempt.origin)).await?;
    let all_failed =
        || Outcome::Fail(format!("all {rows} of Fintoc's movements failed; `habilitalo imports list` shows where"));
    Ok(if failed > 0 && failed == rows { all_failed() } else { Outcome::Done })
}

/// Whether an earlier reading of the account is still on its way into the books.
pub(super) async fn is_importing(db: impl PgExecutor<'_>, feed: &Feed) -> Result<bool> {
    let exists = sqlx::query_scalar(
        "select exists (select from imports i where (feed_id, account_id) = ($1, $2) and staged_through is distinct from row_count
                        and (select state from runs where id = i.run_id) = 'running')",
    );
    Ok(exists.bind(feed.id).bind(feed.account_id).fetch_one(db).await?)
}

impl News {
    /// With no `known`, as when an import is about to change it, every row is news.
    fn among(
        rows: BTreeMap<String, Box<RawValue>>,
        known: Option<&HashMap<String, Known>>,
        currency: Currency,
        context: &Context,
    ) -> Self {
        let mut news = Self::default();
        for (id, row) in rows {
            let live = known.and_then(|known| known.get(&id)).filter(|one| one.digest.is_some());
            match fintoc::item(&row, currency, context) {
                Item::Movement(movement) if movement.pending => {
                    news.pending += 1;
                    news.first_pending = news.first_pending.into_iter().chain(movement.post_date).min();
                }
                Item::Movement(movement)
                    if live.is_some_and(|one| {
                        !one.retired && one.digest == Some(identity::digest(&movement.borrowed()))
                    }) =>
                {
                    continue;
                }
                Item::Withdrawal { .. } if known.is_some() && live.is_none() => {}
                Item::Unreadable(_) => (news.has_effect, news.failed) = (true, news.failed + 1),
                _ => news.has_effect = true,
            }
            news.rows.push(row);
        }
        news
    }
}
