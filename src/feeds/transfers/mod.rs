//! Transfers between an organization's own accounts. Each side keeps its date, and has its other line in one transit account.

mod evidence;
pub mod queue;

use std::collections::HashSet;

use anyhow::Result;
use evidence::{Pair, Side};
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

use super::{
    BATCH_ROWS,
    booking::Unposted,
    books::Books,
    categories::{Booked, CategorySource, Choice},
    days,
};
use crate::{
    access::OrganizationId, db::OrderedIds, ledger::accounts::AccountName, matching::NEAR_DAYS, problem::conflict,
};

pub const TRANSIT_ACCOUNT: &str = "assets:transfers";

pub(super) fn transit_account() -> Result<AccountName> {
    TRANSIT_ACCOUNT.parse().map_err(anyhow::Error::msg)
}

/// Those that feeds fill.
pub(super) async fn own_accounts(db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<Vec<Uuid>> {
    let statement = "select distinct account_id from filled_accounts where organization_id = $1";
    Ok(sqlx::query_scalar(statement).bind(organization).fetch_all(db).await?)
}

/// Looks in the other accounts for the far sides of posted movements, all of one account.
pub(super) async fn seek_pairs(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    movements: &[Unposted],
) -> Result<()> {
    let Some(first) = movements.first() else { return Ok(()) };
    let mut accounts = own_accounts(&mut *connection, books.origin.organization).await?;
    accounts.retain(|&account| account != first.account_id);
    if accounts.is_empty() {
        return Ok(());
    }
    let near_days = days::near(movements.iter().map(|movement| movement.date), NEAR_DAYS);
    let opposite = sqlx::query_scalar(
        "select id from movements where account_id = any ($1) and date = any ($2) and voided_at is null and currency = $3
           and (amount in (select -unnest($4::numeric[]))) is true",
    );
    let amounts: Vec<_> = movements.iter().map(|movement| movement.amount).collect();
    let opposite = opposite.bind(accounts).bind(near_days).bind(first.currency).bind(amounts);
    let opposite: Vec<Uuid> = opposite.fetch_all(&mut *connection).await?;
    let others = unpaired(connection, &opposite).await?;
    let amounts: HashSet<_> = others.iter().map(|side| -side.amount).collect();
    let ids: Vec<Uuid> =
        movements.iter().filter(|movement| amounts.contains(&movement.amount)).map(|movement| movement.id).collect();
    if ids.is_empty() {
        return Ok(());
    }
    let refused = sqlx::query_as(
        "select out_id, in_id from transfers where state = 'rejected' and (out_id = any ($1) or in_id = any ($1))",
    );
    let refused = refused.bind(&ids).fetch_all(&mut *connection).await?.into_iter().collect();
    let pairs = evidence::pair(&unpaired(connection, &ids).await?, &others, &refused);
    record(connection, books, &pairs).await
}

/// The movements that these are paired with, or suggested for.
pub(super) async fn far_sides(connection: &mut PgConnection, ids: &[Uuid]) -> Result<Vec<Uuid>> {
    let far_sides = sqlx::query_scalar(
        "select in_id from transfers where state <> 'rejected' and out_id = any ($1)
         union select out_id from transfers where state <> 'rejected' and in_id = any ($1)",
    );
    Ok(far_sides.bind(ids).persistent(false).fetch_all(connection).await?)
}

/// For movements that have lost their far sides, which may have kept them from others that fit.
pub(super) async fn pair_again(connection: &mut PgConnection, books: &mut Books<'_>, ids: &[Uuid]) -> Result<()> {
    let mut movements: Vec<_> =
        Booked::load(connection, ids).await?.into_iter().map(|booked| booked.movement).collect();
    movements.sort_by_key(|movement| (movement.account_id, movement.date, movement.id));
    for of_account in movements.chunk_by(|a, b| a.account_id == b.account_id) {
        for batch in of_account.chunks(BATCH_ROWS) {
            seek_pairs(connection, books, batch).await?;
        }
    }
    Ok(())
}

/// Of these, the ones that are posted, and whose category is not a person's.
async fn unpaired(connection: &mut PgConnection, ids: &[Uuid]) -> Result<Vec<Side>> {
    let sides = sqlx::query_as(
        "select b.*, category = $2 as in_transit,
                exists (select from transfers where (out_id = b.id or in_id = b.id) and state = 'suggested') as is_suggested
         from unnest($1::uuid[]) wanted, lateral (select * from booked_movements where id = wanted offset 0) b
         where entry_number is not null and case category_source when 'transfer' then false when 'manual' then category = $2 else true end",
    );
    Ok(sides.bind(ids).bind(TRANSIT_ACCOUNT).fetch_all(connection).await?)
}

async fn record(connection: &mut PgConnection, books: &mut Books<'_>, pairs: &[Pair]) -> Result<()> {
    let (paired, mut ids) = (pairs.iter().filter(|pair| pair.reason.is_some()), OrderedIds::new());
    let sides: Vec<Uuid> = paired.flat_map(|pair| [pair.out, pair.into]).collect();
    sqlx::query(
        "insert into transfers (id, organization_id, out_id, in_id, state, reason)
         select id, $1, out_id, in_id, case when reason is null then 'suggested' else 'paired' end, reason
         from unnest($2::uuid[], $3::uuid[], $4::uuid[], $5::text[]) as pair (id, out_id, in_id, reason)
         on conflict (out_id, in_id) do update set state = excluded.state, reason = excluded.reason",
    )
    .bind(books.origin.organization)
    .bind(pairs.iter().map(|_| ids.next_id()).collect::<Vec<_>>())
    .bind(pairs.iter().map(|pair| pair.out).collect::<Vec<_>>())
    .bind(pairs.iter().map(|pair| pair.into).collect::<Vec<_>>())
    .bind(pairs.iter().map(|pair| pair.reason).collect::<Vec<_>>())
    .execute(&mut *connection)
    .await?;
    let outdone =
        sqlx::query("delete from transfers where state = 'suggested' and (out_id = any ($1) or in_id = any ($1))");
    outdone.bind(&sides).execute(&mut *connection).await?;
    let account = transit_account()?;
    let choice = |booked: Booked| {
        let party = booked.party.clone();
        (booked, Choice { account: account.clone(), source: Some(CategorySource::Transfer), party })
    };
    let choices = Booked::load(connection, &sides).await?.into_iter().map(choice).collect();
    books
        .reclassify(connection, choices)
        .await?
        .pop()
        .map_or(Ok(()), |objection| Err(conflict("TRANSIT_ACCOUNT", objection)))
}

/// Ends the pairs and suggestions that these movements are in. A far side goes back to a person's category, or to the rules.
pub(super) async fn part(connection: &mut PgConnection, books: &mut Books<'_>, ids: &[Uuid]) -> Result<()> {
    let far_sides = sqlx::query_scalar(
        "with parted as (delete from transfers where state <> 'rejected' and (out_id = any ($1) or in_id = any ($1)) returning *)
         select unnest(array[out_id, in_id]) from parted where state = 'paired' except select unnest($1::uuid[])",
    );
    let far_sides: Vec<Uuid> = far_sides.bind(ids).persistent(false).fetch_all(&mut *connection).await?;
    books.release(connection, &far_sides).await
}
