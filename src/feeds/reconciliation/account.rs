//! Finding one account's gaps. Its rows are read only in the days where something is amiss.

use anyhow::Result;
use chrono::NaiveDate;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{
    Comparison, Draft, Gap,
    balances::{self, Stated},
    causes::Inquiry,
    coverage::{self, Coverage},
    rows,
};
use crate::{
    access::OrganizationId,
    db::{self, Pool},
    money::Currency,
    statements::Period,
};

#[derive(FromRow)]
pub struct Account {
    pub organization: OrganizationId,
    pub id: Uuid,
    pub name: String,
    pub currency: Currency,
}

impl Account {
    /// The accounts with statements that these imports have filled, each with the imports' days.
    pub async fn reached_by(pool: &Pool, imports: &[Uuid]) -> Result<Vec<(Self, Vec<Period>)>> {
        #[derive(FromRow)]
        struct Reached {
            #[sqlx(flatten)]
            account: Account,
            starts: Vec<NaiveDate>,
            ends: Vec<NaiveDate>,
        }
        let query = sqlx::query_as(
            "select a.organization_id as organization, a.id, a.name, currency, array_agg(first) as starts, array_agg(last) as ends
             from imports i join accounts a on a.id = account_id,
                  lateral (values (least(period_start, first_day, closing_day), greatest(period_end, last_day, closing_day))) days (first, last)
             where i.id = any ($1) and undone_at is null and posted_through = row_count and first is not null and currency is not null
               and exists (select from imports where account_id = a.id and connector = 'csv-v1')
             group by a.id order by a.name",
        );
        let with_days = |Reached { account, starts, ends }| {
            (account, starts.into_iter().zip(ends).map(|(start, end)| Period { start, end }).collect())
        };
        Ok(query.bind(imports).fetch_all(pool).await?.into_iter().map(with_days).collect())
    }

    /// What its sources cover and state, as if the drafts were imported too.
    pub async fn sources(&self, connection: &mut PgConnection, drafts: &[Draft]) -> Result<(Coverage, Vec<Stated>)> {
        let mut headers = coverage::headers(connection, self).await?;
        let mut stated = balances::stated(connection, self).await?;
        headers.extend(drafts.iter().map(|draft| draft.header.clone()));
        stated.extend(drafts.iter().flat_map(|draft| &draft.stated));
        // One statement alone has no hole for a sync to fill.
        let has_api = stated.iter().any(|one| one.import.is_nil());
        let synced = if headers.len() > 1 || has_api { coverage::synced(connection, self).await? } else { Vec::new() };
        Ok((Coverage::new(&headers, &mut stated, synced), stated))
    }

    pub async fn compare(&self, connection: &mut PgConnection) -> Result<(Coverage, Vec<Comparison>)> {
        let (coverage, stated) = self.sources(connection, &[]).await?;
        let ours = if stated.is_empty() { Vec::new() } else { balances::ours_by_day(connection, self).await? };
        let mut balances = balances::compare(&stated, &ours);
        balances.iter_mut().for_each(|day| day.ours = self.currency.padded(day.ours));
        Ok((coverage, balances))
    }

    /// Oldest first: all of them, or those that touch the days in `focus`. The connection is in a transaction.
    pub async fn gaps(
        &self,
        connection: &mut PgConnection,
        coverage: &Coverage,
        balances: &[Comparison],
        focus: Option<&[Period]>,
        drafts: &[Draft],
    ) -> Result<Vec<Gap>> {
        let inquiry = Inquiry::new(coverage, balances, focus);
        let (movement_days, entry_days) = inquiry.days_to_read();
        let mut rows = Vec::new();
        if !entry_days.is_empty() {
            db::go_bulk(connection).await?;
            rows = rows::load(connection, self, movement_days, entry_days).await?;
            drafts.iter().for_each(|draft| draft.add_to(&mut rows));
        }
        let mut gaps = inquiry.gaps(rows);
        gaps.iter_mut().for_each(|gap| gap.put_in_words(&self.name, self.currency));
        Ok(gaps)
    }
}
