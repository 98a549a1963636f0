//! Reading movements for a pass, each reduced to a few numbers.

use std::collections::HashMap;

use anyhow::Result;
use chrono::NaiveDate;
use futures_util::TryStreamExt;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use sha2::{Digest, Sha256};
use sqlx::{FromRow, PgConnection, Row};
use uuid::Uuid;

use super::wording;
use crate::{
    access::OrganizationId,
    db,
    feeds::{short_digest, transfers::TRANSIT_ACCOUNT},
    matching::wording::normalized,
    money::Currency,
};

/// Keeps sums of squares exact.
const MAX_SIZE: i64 = 10_i64.pow(13);
/// Above this, reading the tables through is quicker than looking each movement up.
const MAX_LOOKED_UP: i64 = 50_000;
const MAX_REMEMBERED: usize = 50_000;

/// The keys are digests, and each holds the currency and the direction too.
#[derive(Clone, Copy)]
pub struct Item {
    pub id: Uuid,
    pub account: Uuid,
    pub date: NaiveDate,
    /// In minor units, without its sign.
    pub size: i64,
    pub currency: Currency,
    /// Its category, or with none its party.
    pub peers: i64,
    /// Its counterparty, or with none its wording.
    pub party: i64,
    /// Its wording and counterparty, in its account.
    pub series: i64,
    /// Its whole description, in its account.
    pub text: i64,
}

/// The days that an account's data cover.
#[derive(Clone, Copy, FromRow)]
pub struct Reach {
    pub account: Uuid,
    pub first: NaiveDate,
    pub last: NaiveDate,
}

/// What is told of a movement in a finding.
#[derive(FromRow)]
pub struct Told {
    pub id: Uuid,
    pub account_id: Uuid,
    pub entry_id: Uuid,
    pub date: NaiveDate,
    pub amount: Decimal,
    pub currency: Currency,
    pub description: String,
    pub party: Option<String>,
    /// Null if it is uncategorized.
    pub category_id: Option<Uuid>,
    pub category: Option<String>,
    /// It came as history, so what is found of it is backfill too.
    pub backfill: bool,
}

fn key(parts: &[&[u8]]) -> i64 {
    short_digest(parts.iter().fold(Sha256::new(), |hasher, part| hasher.chain_update(part).chain_update([0])))
}

pub fn minor_units(amount: Decimal, currency: Currency) -> i64 {
    let units = amount.abs().checked_mul(Decimal::from(10_i64.pow(currency.decimals())));
    units.and_then(|units| units.to_i64()).map_or(MAX_SIZE, |units| units.min(MAX_SIZE))
}

pub async fn reaches(connection: &mut PgConnection, organization: OrganizationId) -> Result<HashMap<Uuid, Reach>> {
    let reaches = sqlx::query_as(
        "select id as account, first, greatest(last, (select max(date) from stated_balances where account_id = a.id)) as last
         from accounts a, lateral (select min(date) as first, max(date) as last from movements where account_id = a.id and voided_at is null) days
         where organization_id = $1 and first is not null",
    );
    Ok(reaches
        .bind(organization)
        .fetch_all(connection)
        .await?
        .into_iter()
        .map(|reach: Reach| (reach.account, reach))
        .collect())
}

macro_rules! select_history {
    ($entry_and_other_line:literal) => {
        concat!(
            "select m.id, m.account_id, m.date, m.amount, m.currency, m.description, instalment, coalesce(m.category_id, l.account_id),
                    case when m.category_id is null then coalesce(m.party, e.counterparty) else m.party end
             from movements m ",
            $entry_and_other_line,
            " where m.account_id = any ($2) and m.date >= $3 and voided_at is null and not dismissed"
        )
    };
}

/// Posted movements from a day on, by date, without own transfers.
pub async fn since(
    connection: &mut PgConnection,
    organization: OrganizationId,
    accounts: &[Uuid],
    day: NaiveDate,
) -> Result<Vec<Item>> {
    db::go_bulk(connection).await?;
    let count = sqlx::query_scalar(
        "select count(*) from (select from movements where account_id = any ($1) and date >= $2 and voided_at is null limit $3) some_of",
    );
    let count: i64 = count.bind(accounts).bind(day).bind(MAX_LOOKED_UP).fetch_one(&mut *connection).await?;
    if count == MAX_LOOKED_UP {
        let scanning = "set local enable_seqscan = on; set local enable_hashjoin = on; set local enable_nestloop = off; set local work_mem = '96MB'";
        sqlx::raw_sql(scanning).execute(&mut *connection).await?;
    }
    let usual = sqlx::query_as(
        "select id, name = $2 from accounts where organization_id = $1 and (name = $2
            or name in (select unnest(array[income_account, expense_account]) from feeds where organization_id = $1))",
    );
    let is_transit: HashMap<Uuid, bool> =
        usual.bind(organization).bind(TRANSIT_ACCOUNT).fetch_all(&mut *connection).await?.into_iter().collect();
    // With no statistics yet, a planner left to itself may read all the lines for each movement.
    let rows = sqlx::query(match count == MAX_LOOKED_UP {
        true => select_history!(
            "join journal_entries e on e.id = m.entry_id and e.organization_id = $1
             join journal_lines l on (l.organization_id, l.entry_number) = ($1, e.number) and l.account_id <> m.account_id"
        ),
        false => select_history!(
            ", lateral (select number, counterparty from journal_entries where id = m.entry_id offset 0) e,
             lateral (select account_id from journal_lines
                      where organization_id = $1 and entry_number = e.number and account_id <> m.account_id offset 0) l"
        ),
    });
    let (mut rows, mut items) = (rows.bind(organization).bind(accounts).bind(day).fetch(&mut *connection), Vec::new());
    let mut wordings: HashMap<String, (String, String)> = HashMap::new();
    while let Some(row) = rows.try_next().await? {
        let (account, amount, currency, category): (Uuid, Decimal, Currency, Uuid) =
            (row.try_get(1)?, row.try_get(3)?, row.try_get(4)?, row.try_get(7)?);
        if is_transit.get(&category) == Some(&true) {
            continue;
        }
        let (description, instalment): (&str, Option<i32>) = (row.try_get(5)?, row.try_get(6)?);
        if !wordings.contains_key(description) {
            if wordings.len() == MAX_REMEMBERED {
                wordings.clear();
            }
            wordings.insert(description.to_owned(), (normalized(description), wording::stable(description)));
        }
        let ((text, wording), counterparty) =
            (&wordings[description], row.try_get::<Option<&str>, _>(8)?.map(normalized));
        let (code, way) = (currency.code().as_bytes(), [u8::from(amount.is_sign_positive())]);
        let party = key(&[code, &way, counterparty.as_ref().unwrap_or(wording).as_bytes()]);
        items.push(Item {
            id: row.try_get(0)?,
            account,
            date: row.try_get(2)?,
            size: minor_units(amount, currency),
            currency,
            peers: if is_transit.contains_key(&category) { party } else { key(&[code, &way, category.as_bytes()]) },
            party,
            series: key(&[account.as_bytes(), &party.to_be_bytes(), wording.as_bytes()]),
            text: key(&[
                account.as_bytes(),
                &party.to_be_bytes(),
                &instalment.unwrap_or(0).to_be_bytes(),
                text.as_bytes(),
            ]),
        });
    }
    drop(rows);
    sqlx::raw_sql("set local enable_nestloop = on").execute(&mut *connection).await?;
    db::go_bulk(connection).await?;
    // Not by id within a day, which would depend on the order of imports.
    items.sort_unstable_by_key(|item| (item.date, item.size, item.id));
    Ok(items)
}

pub async fn told(connection: &mut PgConnection, ids: Vec<Uuid>) -> Result<HashMap<Uuid, Told>> {
    let told = sqlx::query_as(
        "select id, account_id, entry_id, date, amount, currency, description, party,
                case when category_source is not null then category_id end as category_id,
                case when category_source is not null then category end as category,
                (select options ->> 'backfill' = 'true' from movements m join imports i on i.id = m.import_id where m.id = wanted) is true as backfill
         from unnest($1::uuid[]) wanted, lateral (select * from booked_movements where id = wanted offset 0) b",
    );
    Ok(told.bind(ids).fetch(connection).map_ok(|told: Told| (told.id, told)).try_collect().await?)
}
