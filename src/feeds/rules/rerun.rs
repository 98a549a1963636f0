//! Applying the rules to the past: as a preview, or as the job `rules.run`.

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{RuleLists, RuleSet};
use crate::{
    access::OrganizationId,
    db::{self, Pool},
    feeds::{
        BATCH_ROWS,
        books::Books,
        categories::{Booked, Choice},
        transfers,
    },
    ledger::reports::Days,
    queue::{Attempt, Job, Outcome, Placement},
};

const MAX_SHOWN: usize = 1000;

#[derive(Default, Serialize, ToSchema)]
pub struct RulesPreview {
    /// How many movements would change.
    pub total: usize,
    /// The first 1,000.
    pub changes: Vec<RuleChange>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuleChange {
    pub movement_id: Uuid,
    pub date: NaiveDate,
    pub amount: Decimal,
    pub description: String,
    pub from: Option<String>,
    pub to: String,
    pub counterparty: Option<String>,
}

/// Goes through an organization's movements, account by account.
struct Scan {
    accounts: Vec<Uuid>,
    days: Days,
    after: Option<(NaiveDate, Uuid)>,
}

impl Scan {
    async fn start(pool: &Pool, organization: OrganizationId, days: Days) -> Result<Self> {
        Ok(Self { accounts: transfers::own_accounts(pool, organization).await?, days, after: None })
    }

    /// `None` at the end. A batch may be empty.
    async fn next(&mut self, connection: &mut PgConnection, rules: &RuleSet) -> Result<Option<Vec<(Booked, Choice)>>> {
        let Some(account) = self.accounts.last() else { return Ok(None) };
        let (date, id) = self.after.unwrap_or((self.days.from.unwrap_or_default(), Uuid::nil()));
        let batch = sqlx::query_as(
            "select b.* from (
                select id from movements where account_id = $1 and voided_at is null and same_as is null and not dismissed
                   and date >= $2 and (date, id) > ($2, $3) and date <= coalesce($4, 'infinity') order by date, id limit $5) m,
                lateral (select * from booked_movements where id = m.id offset 0) b
             order by date, id",
        );
        let batch: Vec<Booked> = batch
            .bind(account)
            .bind(date)
            .bind(id)
            .bind(self.days.to)
            .bind(BATCH_ROWS as i64)
            .fetch_all(connection)
            .await?;
        self.after =
            batch.last().filter(|_| batch.len() == BATCH_ROWS).map(|last| (last.movement.date, last.movement.id));
        if self.after.is_none() {
            self.accounts.pop();
        }
        let chosen = batch.into_iter().filter(Booked::follows_rules).map(|booked| (booked.by_rules(rules), booked));
        Ok(Some(
            chosen
                .filter(|(choice, booked)| booked.is_changed_by(choice))
                .map(|(choice, booked)| (booked, choice))
                .collect(),
        ))
    }
}

/// `instead` stands in for the rules that are not declared.
pub async fn preview(pool: &Pool, organization: OrganizationId, days: Days, lists: RuleLists) -> Result<RulesPreview> {
    let (rules, mut scan, mut preview) =
        (lists.compiled()?, Scan::start(pool, organization, days).await?, RulesPreview::default());
    while let Some(changes) = scan.next(&mut *db::begin_bulk(pool).await?, &rules).await? {
        preview.total += changes.len();
        let shown = |(Booked { movement, category, .. }, choice): (Booked, Choice)| RuleChange {
            movement_id: movement.id,
            date: movement.date,
            amount: movement.amount,
            description: movement.description,
            from: category,
            to: choice.account.into(),
            counterparty: choice.party,
        };
        preview.changes.extend(changes.into_iter().take(MAX_SHOWN - preview.changes.len()).map(shown));
    }
    Ok(preview)
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunRules(pub Days);

impl Job for RunRules {
    const KIND: &str = "rules.run";
    const PUBLIC: bool = true;
    type Needs = ();

    fn placement(&self) -> Placement {
        Placement { key: Some("rules".into()), ..Placement::default() }
    }

    async fn run(self, attempt: &Attempt, (): &()) -> Result<Outcome> {
        let (mut scan, mut changed, mut refused) =
            (Scan::start(attempt.pool(), attempt.origin.organization, self.0).await?, 0, None);
        loop {
            let mut tx = db::begin_bulk(attempt.pool()).await?;
            let mut books = Books::lock(&mut tx, &attempt.origin).await?;
            let rules = super::in_force(&mut *tx, attempt.origin.organization).await?;
            let Some(changes) = scan.next(&mut tx, &rules).await? else {
                attempt.report(&json!({ "changed": changed }))?;
                return attempt.commit(tx, refused.map_or(Outcome::Done, Outcome::Fail)).await;
            };
            changed += changes.len();
            let objections = books.reclassify(&mut tx, changes).await?;
            changed -= objections.len();
            refused =
                refused.or(objections.first().map(|objection| format!("a rule could not be applied: {objection}")));
            books.publish(&mut tx).await?;
            attempt.checkpoint(tx).await?;
        }
    }
}
