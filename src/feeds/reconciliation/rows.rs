//! What an account has in the days of a gap: its movements, and the entries that people wrote on it.

use anyhow::Result;
use chrono::{Days, NaiveDate};
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{Account, GapRow, RowKind};
use crate::statements::Period;

/// How long after its purchase a movement may be posted.
pub const MAX_LAG_DAYS: u8 = 20;
pub const MAX_LAG: Days = Days::new(MAX_LAG_DAYS as u64);

#[derive(Clone, FromRow)]
pub struct Row {
    pub id: Uuid,
    #[sqlx(flatten)]
    pub shown: GapRow,
    /// The imports that vouch for it, the first being the one that brought it. Some may be undone.
    pub imports: Vec<Uuid>,
    pub is_instalment: bool,
}

impl Row {
    pub fn is_booked(&self) -> bool {
        matches!(self.shown.kind, RowKind::Posted | RowKind::OwnEntry)
    }
}

/// The movements of some days with the rows in review near them, and the people's entries of other days.
pub async fn load(
    connection: &mut PgConnection,
    account: &Account,
    movement_days: Vec<Period>,
    entry_days: Vec<Period>,
) -> Result<Vec<Row>> {
    let movements = "
        select m.id, coalesce(m.post_date, m.date) as date, amount, m.description, instalment is not null as is_instalment,
               e.id as entry_id, e.number as entry_number,
               case when in_review then 'in_review' when dismissed then 'dismissed'
                    when e.id is null then 'unposted' else 'posted' end as kind,
               m.import_id || array(select import_id from source_rows
                                    where movement_id = m.id and status in ('duplicate', 'review')) as imports
        from unnest($3::date[], $4::date[]) as days (first, last)
        cross join lateral (
            select * from movements
            where account_id = $2 and organization_id + 0 = $1 and voided_at is null and date between first - $5 and last + $5
              and (in_review or same_as is null and coalesce(post_date, date) between first and last) offset 0) m
        left join lateral (select id, number from journal_entries where id = m.entry_id offset 0) e on true";
    // A clearing entry has taken a person's own off the account, since a statement's row stands for it.
    let entries = "
        select e.id, post_date as date, amount, description, false as is_instalment, e.id as entry_id, number as entry_number,
               'own_entry' as kind, '{}'::uuid[] as imports
        from unnest($3::date[], $4::date[]) as days (first, last)
        cross join lateral (select * from journal_entries where organization_id = $1 and source_type = 'manual' and source_ref is null
                            and post_date between first and last offset 0) e
        cross join lateral (select sum(amount) filter (where account_id = $2) as amount from journal_lines
                            where (organization_id, entry_number) = ($1, e.number)) line
        where amount <> 0 and not exists (select from journal_voids where (organization_id, entry_number) = ($1, e.number))
          and not exists (select from journal_entries c where source_type = 'clearing' and source_ref = e.id and not exists (
                select from journal_voids where (organization_id, entry_number) = ($1, c.number)))";
    let query = |statement, days| {
        let (firsts, lasts) = merged(days);
        sqlx::query_as(statement).bind(account.organization).bind(account.id).bind(firsts).bind(lasts)
    };
    let mut rows: Vec<Row> =
        query(movements, movement_days).bind(i32::from(MAX_LAG_DAYS)).fetch_all(&mut *connection).await?;
    rows.extend(query(entries, entry_days).fetch_all(connection).await?);
    Ok(rows)
}

/// So that no row is near two of them.
fn merged(mut days: Vec<Period>) -> (Vec<NaiveDate>, Vec<NaiveDate>) {
    days.sort_by_key(|days| days.start);
    days.dedup_by(|next, kept| {
        let is_near = next.start - MAX_LAG <= kept.end + MAX_LAG;
        if is_near {
            kept.end = kept.end.max(next.end);
        }
        is_near
    });
    days.into_iter().map(|days| (days.start, days.end)).unzip()
}
