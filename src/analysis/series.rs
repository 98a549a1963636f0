//! What is kept between passes, so that one need not read the years before its window.

use std::collections::HashMap;

use anyhow::Result;
use chrono::NaiveDate;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{
    history::{Item, Reach},
    recurrence::Payment,
};
use crate::{access::OrganizationId, db::CopyRows};

/// Patterns are sought in this many of a wording's latest movements.
const SEARCHED: usize = 400;
/// More are kept, so that voiding a few does not call for a whole pass.
const KEPT: usize = 500;

pub struct Series {
    pub account: Uuid,
    payments: Vec<Payment>,
    /// It had earlier ones.
    is_cut: bool,
}

#[derive(FromRow)]
struct Stored {
    key: i64,
    account_id: Uuid,
    is_cut: bool,
    movements: Vec<Uuid>,
    days: Vec<NaiveDate>,
    sizes: Vec<i64>,
    texts: Vec<i64>,
}

impl Series {
    pub fn searched(&self) -> &[Payment] {
        &self.payments[self.payments.len().saturating_sub(SEARCHED)..]
    }
}

/// Those that movements from `since` on are or were in, and those with a pattern that has not ended.
/// `None` if too little of one is left, and the whole history must be read.
pub async fn affected(
    connection: &mut PgConnection,
    organization: OrganizationId,
    since: NaiveDate,
    new: &[Item],
    reaches: &HashMap<Uuid, Reach>,
) -> Result<Option<HashMap<i64, Series>>> {
    let mut all: HashMap<i64, Series> = HashMap::new();
    for &Item { id, account, date, size, series, text, .. } in new {
        all.entry(series).or_insert(Series { account, payments: Vec::new(), is_cut: false }).payments.push(Payment {
            id,
            date,
            size,
            text,
        });
    }
    let stored = sqlx::query_as(
        "select * from series where organization_id = $1 and key = any (array(
            select unnest($3::bigint[]) union select key from series where organization_id = $1 and last_day >= $2
            union select series_key from patterns where organization_id = $1 and not exists (
                select from unnest($4::uuid[], $5::date[]) as reach (account, day)
                where account = (data ->> 'accountId')::uuid and day >= ended_on)))",
    );
    let (accounts, last_days): (Vec<Uuid>, Vec<NaiveDate>) =
        reaches.values().map(|reach| (reach.account, reach.last)).unzip();
    let stored: Vec<Stored> = stored
        .bind(organization)
        .bind(since)
        .bind(all.keys().copied().collect::<Vec<_>>())
        .bind(accounts)
        .bind(last_days)
        .fetch_all(connection)
        .await?;
    for Stored { key, account_id, is_cut, movements, days, sizes, texts } in stored {
        let series = all.entry(key).or_insert(Series { account: account_id, payments: Vec::new(), is_cut });
        let earlier = (0..days.partition_point(|&day| day < since)).map(|at| Payment {
            id: movements[at],
            date: days[at],
            size: sizes[at],
            text: texts[at],
        });
        series.payments.splice(0..0, earlier);
        series.is_cut = is_cut && since > NaiveDate::default();
    }
    Ok(all.values().all(|series| !series.is_cut || series.payments.len() >= SEARCHED).then_some(all))
}

pub async fn store(
    connection: &mut PgConnection,
    organization: OrganizationId,
    all: &HashMap<i64, Series>,
) -> Result<()> {
    let replaced = sqlx::query("delete from series where organization_id = $1 and key = any ($2)");
    replaced.bind(organization).bind(all.keys().copied().collect::<Vec<_>>()).execute(&mut *connection).await?;
    let mut rows =
        CopyRows::new("series", "organization_id, key, account_id, last_day, is_cut, movements, days, sizes, texts");
    for (key, Series { account, payments, is_cut }) in all {
        let kept = &payments[payments.len().saturating_sub(KEPT)..];
        let Some(last) = kept.last() else { continue };
        let (ids, days, sizes, texts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            kept.iter().map(|one| (one.id, one.date, one.size, one.text)).collect();
        rows.row()
            .put(organization)
            .put(key)
            .put(account)
            .put(last.date)
            .put(*is_cut || payments.len() > KEPT)
            .put(ids)
            .put(days)
            .put(sizes)
            .put(texts);
    }
    rows.send(connection).await
}

/// The parties that first appear from `since` on, each with its day.
pub async fn new_parties(
    connection: &mut PgConnection,
    organization: OrganizationId,
    since: NaiveDate,
    new: &[Item],
) -> Result<HashMap<i64, NaiveDate>> {
    let mut first_days: HashMap<i64, NaiveDate> = new.iter().rev().map(|item| (item.party, item.date)).collect();
    let known = sqlx::query_scalar(
        "select key from known_parties where organization_id = $1 and key = any ($3) and first_day + 0 < $2",
    );
    for key in known
        .bind(organization)
        .bind(since)
        .bind(first_days.keys().copied().collect::<Vec<_>>())
        .fetch_all(connection)
        .await?
    {
        first_days.remove::<i64>(&key);
    }
    Ok(first_days)
}

pub async fn store_parties(
    connection: &mut PgConnection,
    organization: OrganizationId,
    since: NaiveDate,
    first_days: &HashMap<i64, NaiveDate>,
) -> Result<()> {
    let replaced = sqlx::query("delete from known_parties where organization_id = $1 and first_day >= $2");
    replaced.bind(organization).bind(since).execute(&mut *connection).await?;
    let mut rows = CopyRows::new("known_parties", "organization_id, key, first_day");
    first_days.iter().for_each(|(key, day)| _ = rows.row().put(organization).put(key).put(day));
    rows.send(connection).await
}
