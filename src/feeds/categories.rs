//! A posted movement's category, and changing it. A change is a further entry: nothing that was posted is altered.

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use serde::Deserialize;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    booking::Unposted,
    books::Books,
    chosen,
    events::{MovementCreated, MovementUpdated},
    movements::{self, MovementView},
    own_entries,
    rules::{self, RuleSet},
    transfers::{self, TRANSIT_ACCOUNT},
};
use crate::{
    db::text_enum,
    ledger::{BalancedLines, NewEntry, accounts::AccountName, manual::check_text},
    problem::{conflict, invalid},
    queue::Origin,
};

pub const SOURCE_TYPE: &str = "reclassification";

text_enum!(CategorySource { Rule = "rule", Manual = "manual", Transfer = "transfer" });

/// A row of the view `booked_movements`.
#[derive(FromRow)]
pub(super) struct Booked {
    #[sqlx(flatten)]
    pub movement: Unposted,
    pub feed: String,
    pub connector: String,
    pub institution_id: Option<String>,
    /// Where the feed puts what no rule matches.
    #[sqlx(try_from = "String")]
    pub usual_category: AccountName,
    /// `None` until it is posted, and so is its category.
    pub entry_number: Option<i64>,
    /// Later than its date if that was in a closed period.
    classified_on: Option<NaiveDate>,
    pub category_id: Option<Uuid>,
    pub category: Option<String>,
    pub category_source: Option<CategorySource>,
    /// The counterparty as a rule or a person has it.
    pub party: Option<String>,
}

pub(super) struct Choice {
    pub account: AccountName,
    pub source: Option<CategorySource>,
    pub party: Option<String>,
}

impl Booked {
    /// Those of these that are live.
    pub async fn load(connection: &mut PgConnection, ids: &[Uuid]) -> Result<Vec<Self>> {
        let found = sqlx::query_as(
            "select b.* from unnest($1::uuid[]) wanted, lateral (select * from booked_movements where id = wanted offset 0) b",
        );
        Ok(found.bind(ids).fetch_all(connection).await?)
    }

    pub fn follows_rules(&self) -> bool {
        self.entry_number.is_some() && matches!(self.category_source, None | Some(CategorySource::Rule))
    }

    pub fn by_rules(&self, rules: &RuleSet) -> Choice {
        let (account, party) = rules.apply(&self.movement.subject(&self.feed));
        let party = party.or(self.movement.counterparty.as_deref()).map(str::to_owned);
        Choice {
            account: account.unwrap_or(&self.usual_category).clone(),
            source: account.map(|_| CategorySource::Rule),
            party,
        }
    }

    pub fn is_changed_by(&self, choice: &Choice) -> bool {
        self.category.as_deref() != Some(choice.account.as_str()) || self.party != choice.party
    }

    pub fn announcement(&self) -> MovementCreated<'_> {
        let category = self.category_id.zip(self.category.as_deref()).zip(self.category_source);
        self.movement.announcement(self.institution_id.as_deref(), category, self.party.as_deref())
    }
}

impl Books<'_> {
    /// Answers why, for each choice that could not be made.
    pub async fn reclassify(
        &mut self,
        connection: &mut PgConnection,
        choices: Vec<(Booked, Choice)>,
    ) -> Result<Vec<String>> {
        let (mut made, mut objections) = (Vec::new(), Vec::new());
        for (mut booked, choice) in choices {
            let account = self.chart.open(connection, &choice.account).await?;
            if let Some(objection) = booked.movement.objection_to(account) {
                objections.push(objection);
                continue;
            }
            let (is_changed, before) = (booked.is_changed_by(&choice), booked.category_id.replace(account.id));
            (booked.category, booked.category_source, booked.party) =
                (Some(choice.account.into()), choice.source, choice.party);
            made.push((booked, before, is_changed));
        }
        if made.is_empty() {
            return Ok(objections);
        }
        self.touch(made.iter().map(|(booked, ..)| booked.movement.date));
        made.sort_by(|a, b| a.0.feed.cmp(&b.0.feed));
        for of_feed in made.chunk_by(|a, b| a.0.feed == b.0.feed) {
            let events = self.updates.entry((of_feed[0].0.feed.clone(), of_feed[0].0.connector.clone())).or_default();
            let mut entries = Vec::new();
            for (booked @ Booked { movement, .. }, before, _) in of_feed.iter().filter(|(.., is_changed)| *is_changed) {
                events.add(&MovementUpdated { now: booked.announcement() })?;
                if let Some((before, now)) = before.zip(booked.category_id).filter(|(before, now)| before != now) {
                    let lines = BalancedLines::between(before, now, movement.amount, movement.currency);
                    entries.push(NewEntry {
                        counterparty: booked.party.as_deref(),
                        source_ref: Some(movement.id),
                        user: self.origin.user.as_deref(),
                        ..NewEntry::of(
                            SOURCE_TYPE,
                            booked.classified_on.unwrap_or(movement.date),
                            &movement.description,
                            lines,
                        )
                    });
                }
            }
            self.journal.post(connection, &entries, events).await?;
        }
        sqlx::query(
            "update movements set category_id = new.category, category_source = new.source, party = new.party
             from unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[]) as new (id, category, source, party) where movements.id = new.id",
        )
        .bind(made.iter().map(|(booked, ..)| booked.movement.id).collect::<Vec<_>>())
        .bind(made.iter().map(|(booked, ..)| booked.category_id).collect::<Vec<_>>())
        .bind(made.iter().map(|(booked, ..)| booked.category_source.map(CategorySource::as_str)).collect::<Vec<_>>())
        .bind(made.iter().map(|(booked, ..)| booked.party.as_deref()).collect::<Vec<_>>())
        .execute(connection)
        .await?;
        Ok(objections)
    }

    /// Gives each of these the category that a person chose for it, or else that of the rules.
    pub async fn release(&mut self, connection: &mut PgConnection, ids: &[Uuid]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        // Those that a person's own entry books stay in transit.
        let uncleared = sqlx::query_scalar(
            "select id from unnest($1::uuid[]) id except select movement_id from clearings where movement_id = any ($1)",
        );
        let ids: &Vec<Uuid> = &uncleared.bind(ids).fetch_all(&mut *connection).await?;
        let rules = rules::in_force(&mut *connection, self.origin.organization).await?;
        let mut chosen = chosen::of(connection, ids).await?;
        let with_choice = |booked: Booked| {
            let choice = chosen.remove(&booked.movement.id).unwrap_or_else(|| booked.by_rules(&rules));
            (booked, choice)
        };
        let choices = Booked::load(connection, ids).await?.into_iter().map(with_choice).collect();
        let objections = self.reclassify(connection, choices).await?;
        objections.into_iter().next().map_or(Ok(()), |objection| Err(conflict("RULE_CONFLICT", objection)))
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Categorization {
    /// Null gives the movement back to the rules.
    #[schema(value_type = Option<String>, example = "expenses:groceries")]
    pub account: Option<AccountName>,
    pub counterparty: Option<String>,
}

/// A person's choice, which no rule and no pairing changes.
pub async fn categorize(
    connection: &mut PgConnection,
    origin: &Origin,
    id: Uuid,
    wanted: Categorization,
) -> Result<MovementView> {
    let mut books = Books::lock(connection, origin).await?;
    movements::get(connection, origin.organization, id).await?;
    wanted.counterparty.iter().try_for_each(|text| check_text("counterparty", text))?;
    ensure!(
        wanted.account.is_some() || wanted.counterparty.is_none(),
        invalid("INVALID_CATEGORY", "give the account too")
    );
    if let Some(number) = own_entries::entry_of(connection, id).await? {
        return Err(conflict(
            "OWN_ENTRY",
            format!("entry {number} says where this payment goes; void that entry first"),
        ));
    }
    transfers::part(connection, &mut books, &[id]).await?;
    if let Some((account, booked)) = wanted.account.zip(Booked::load(connection, &[id]).await?.pop()) {
        let category = books.chart.open(connection, &account).await?.id;
        let is_filled = transfers::own_accounts(&mut *connection, origin.organization).await?.contains(&category);
        let message =
            format!("a feed fills {account}, and brings the far side itself; use {TRANSIT_ACCOUNT}, or pair the two");
        ensure!(!is_filled, invalid("INVALID_CATEGORY", message));
        let choice = Choice {
            account,
            source: Some(CategorySource::Manual),
            party: wanted.counterparty.or(booked.party.clone()),
        };
        if let Some(objection) = books.reclassify(connection, vec![(booked, choice)]).await?.pop() {
            return Err(invalid("INVALID_CATEGORY", objection));
        }
        chosen::keep(connection, id).await?;
    } else {
        chosen::forget(connection, id).await?;
        books.release(connection, &[id]).await?;
    }
    books.publish(connection).await?;
    movements::get(connection, origin.organization, id).await
}
