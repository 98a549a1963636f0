//! Stored recurring payments, with their occurrences.

use std::collections::HashMap;

use anyhow::{Context, Result};
use chrono::{Days, NaiveDate};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

pub use super::recurrence::{Frequency, PatternStatus};
use super::{
    anomalies::{in_major_units, rounded},
    history::Told,
    recurrence::{Outlook, Recurrence},
    wording,
};
use crate::{
    access::{Organization, OrganizationId},
    db::CopyRows,
    events::{Cause, Event, Publication, exact_number},
    ledger::entries::Side,
    page::{MAX_PAGE_ITEMS, Page, PageRequest},
    problem::not_found,
    queue::Origin,
};

const UPCOMING: Days = Days::new(30);

/// A recurring payment was found, or has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecurrenceDetected {
    pub pattern_id: Uuid,
    pub name: String,
    pub frequency: Frequency,
    pub interval_days: f64,
    /// Always positive.
    #[serde(serialize_with = "exact_number")]
    #[schema(value_type = f64)]
    pub expected_amount: Decimal,
    /// The standard deviation of its amounts.
    pub amount_variance: f64,
    pub currency: String,
    pub match_pattern: String,
    pub counterparty: Option<String>,
    pub category_id: Option<Uuid>,
    pub confidence: f64,
    pub occurrence_count: usize,
    pub first_occurrence: NaiveDate,
    pub last_occurrence: NaiveDate,
    pub next_expected: NaiveDate,
    pub status: PatternStatus,
    pub account_id: Uuid,
    /// `credit` is money in.
    pub r#type: Side,
    pub missed_count: usize,
}

impl Event for RecurrenceDetected {
    const TYPE: &'static str = "analysis.recurrence.detected";
}

/// A recurring payment did not come, and the account's data reach past its day.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecurrenceMissed {
    pub expected_date: NaiveDate,
    #[serde(flatten)]
    #[schema(inline)]
    pub pattern: RecurrenceDetected,
}

impl Event for RecurrenceMissed {
    const TYPE: &'static str = "analysis.recurrence.missed";
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Occurrence {
    pub date: NaiveDate,
    /// Null for one that was missed.
    pub movement_id: Option<Uuid>,
    pub amount: Option<Decimal>,
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
pub struct Pattern {
    #[serde(flatten)]
    #[sqlx(json)]
    #[schema(inline)]
    pub data: RecurrenceDetected,
    #[sqlx(json)]
    pub occurrences: Vec<Occurrence>,
    #[serde(skip)]
    series_key: i64,
    #[serde(skip)]
    held_status: Option<PatternStatus>,
}

pub(super) struct Found {
    pub key: i64,
    pub recurrence: Recurrence,
    pub outlook: Outlook,
}

impl Found {
    /// It takes the id of the pattern that it was `before`.
    fn describe(&self, last: &Told, before: Option<&Pattern>) -> Pattern {
        let Self { recurrence, outlook, .. } = self;
        let amount = |size| Decimal::new(size, last.currency.decimals());
        let paid = recurrence.payments.iter().map(|one| Occurrence {
            date: one.date,
            movement_id: Some(one.id),
            amount: Some(amount(one.size)),
        });
        let mut occurrences: Vec<_> = paid
            .chain(outlook.missed.iter().map(|&date| Occurrence { date, movement_id: None, amount: None }))
            .collect();
        occurrences.sort_by_key(|occurrence| occurrence.date);
        let held_status = before.and_then(|before| before.held_status);
        let data = RecurrenceDetected {
            pattern_id: before.map_or_else(Uuid::now_v7, |before| before.data.pattern_id),
            name: last.description.clone(),
            frequency: recurrence.frequency,
            interval_days: rounded(recurrence.interval),
            expected_amount: amount(recurrence.expected_size()),
            amount_variance: in_major_units(recurrence.size_deviation, last.currency),
            currency: last.currency.to_string(),
            match_pattern: wording::stable(&last.description),
            counterparty: last.party.clone(),
            category_id: last.category_id,
            confidence: rounded(recurrence.confidence),
            occurrence_count: recurrence.payments.len(),
            first_occurrence: recurrence.payments[0].date,
            last_occurrence: recurrence.last().date,
            next_expected: outlook.next,
            status: held_status.unwrap_or(outlook.status),
            account_id: last.account_id,
            r#type: if last.amount.is_sign_positive() { Side::Credit } else { Side::Debit },
            missed_count: outlook.missed.len(),
        };
        Pattern { data, occurrences, series_key: self.key, held_status }
    }
}

impl Pattern {
    pub fn missed(&self) -> impl Iterator<Item = NaiveDate> {
        self.occurrences.iter().filter(|occurrence| occurrence.movement_id.is_none()).map(|occurrence| occurrence.date)
    }

    fn announce(&self, before: Option<&Self>, events: &mut Publication) -> Result<()> {
        if before.is_none_or(|before| before.data != self.data) {
            events.add(&self.data)?;
        }
        // A due day may move by a little as payments are added.
        let was_told = |date: NaiveDate| {
            before
                .into_iter()
                .flat_map(Self::missed)
                .any(|told| ((told - date).num_days().abs() as f64) < self.data.interval_days / 2.0)
        };
        let mut untold = self.missed().filter(|&date| self.held_status.is_none() && !was_told(date));
        untold.try_for_each(|expected_date| events.add(&RecurrenceMissed { expected_date, pattern: self.data.clone() }))
    }
}

/// Makes `found` the patterns of the series with these keys. One that no longer holds is announced as ended.
pub(super) async fn replace(
    connection: &mut PgConnection,
    organization: OrganizationId,
    keys: Vec<i64>,
    mut found: Vec<Found>,
    told: &HashMap<Uuid, Told>,
    events: &mut Publication,
) -> Result<()> {
    lock(connection, organization).await?;
    let stored = sqlx::query_as::<_, Pattern>(
        "delete from patterns where organization_id = $1 and series_key = any ($2) returning *",
    );
    let mut by_series: HashMap<i64, Vec<Pattern>> = HashMap::new();
    for pattern in stored.bind(organization).bind(keys).fetch_all(&mut *connection).await? {
        by_series.entry(pattern.series_key).or_default().push(pattern);
    }
    found.sort_by_key(|one| (one.recurrence.payments[0].date, one.recurrence.payments[0].id));
    let mut rows =
        CopyRows::new("patterns", "id, organization_id, series_key, data, occurrences, ended_on, held_status");
    for one in found {
        let shares_a_payment = |before: &mut Pattern| {
            before
                .occurrences
                .iter()
                .any(|was| one.recurrence.payments.iter().any(|payment| was.movement_id == Some(payment.id)))
        };
        let before = by_series.entry(one.key).or_default().extract_if(.., shares_a_payment).next();
        let now =
            one.describe(told.get(&one.recurrence.last().id).context("a movement left its snapshot")?, before.as_ref());
        now.announce(before.as_ref(), events)?;
        rows.row()
            .put(now.data.pattern_id)
            .put(organization)
            .put(one.key)
            .put(serde_json::to_string(&now.data)?)
            .put(Json(&now.occurrences));
        rows.put(one.outlook.ended_on).put(now.held_status.map(PatternStatus::as_str));
    }
    for Pattern { data, .. } in
        by_series.into_values().flatten().filter(|gone| gone.data.status != PatternStatus::Ended)
    {
        events.add(&RecurrenceDetected { status: PatternStatus::Ended, ..data })?;
    }
    rows.send(connection).await
}

/// A pass writes patterns anew, so a person's change waits for it.
async fn lock(connection: &mut PgConnection, organization: OrganizationId) -> Result<()> {
    sqlx::query("select from analysis_settings where organization_id = $1 for no key update")
        .bind(organization)
        .execute(connection)
        .await?;
    Ok(())
}

pub async fn list(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    status: Option<PatternStatus>,
    request: &PageRequest,
) -> Result<Page<Pattern>> {
    let patterns = sqlx::query_as(
        "select * from patterns where organization_id = $1 and id > $2 and ($3::text is null or data ->> 'status' = $3) order by id limit $4",
    );
    let patterns = patterns
        .bind(organization)
        .bind(request.after::<Uuid>()?.unwrap_or_default())
        .bind(status)
        .bind(request.rows()?);
    Ok(request.page(patterns.fetch_all(db).await?, |pattern: &Pattern| pattern.data.pattern_id))
}

/// Those that have not ended and whose last payment did not come, unless a person has paused them; the latest first.
pub async fn overdue(db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<Vec<Pattern>> {
    let missed = sqlx::query_as(
        "select * from patterns where organization_id = $1 and held_status is null and occurrences -> -1 ->> 'movementId' is null
           and data ->> 'status' <> 'ended' order by occurrences -> -1 ->> 'date' desc, id limit $2",
    );
    Ok(missed.bind(organization).bind(i64::from(MAX_PAGE_ITEMS)).fetch_all(db).await?)
}

/// The active ones that are next due within 30 days from a day, by default today; the soonest first.
pub async fn upcoming(
    db: impl PgExecutor<'_>,
    organization: &Organization,
    from: Option<NaiveDate>,
) -> Result<Vec<Pattern>> {
    let due = sqlx::query_as(
        "select * from patterns where organization_id = $1 and data ->> 'status' = 'active'
           and (data ->> 'nextExpected')::date between $2 and $3 order by data ->> 'nextExpected', id",
    );
    let from = from.unwrap_or_else(|| organization.today());
    Ok(due.bind(organization.id).bind(from).bind(from.checked_add_days(UPCOMING)).fetch_all(db).await?)
}

/// A paused or ended pattern stays so, and raises no misses. `Active` gives it back to its occurrences.
/// It stays as it is until the transaction ends.
pub async fn locked(connection: &mut PgConnection, organization: OrganizationId, id: Uuid) -> Result<Pattern> {
    lock(connection, organization).await?;
    let found = sqlx::query_as("select * from patterns where organization_id = $1 and id = $2");
    let found = found.bind(organization).bind(id).fetch_optional(connection).await?;
    found.ok_or_else(|| not_found(format!("there is no pattern {id}")))
}

/// Of a pattern that is [`locked`].
pub async fn hold(
    connection: &mut PgConnection,
    origin: &Origin,
    mut pattern: Pattern,
    status: PatternStatus,
) -> Result<Pattern> {
    if std::mem::replace(&mut pattern.data.status, status) != status {
        Publication::of(&pattern.data)?.publish(connection, Cause::of(origin)).await?;
    }
    let update = sqlx::query(
        "update patterns set data = $2::json, held_status = nullif($3, 'active'), ended_on = null where id = $1",
    );
    update
        .bind(pattern.data.pattern_id)
        .bind(serde_json::to_string(&pattern.data)?)
        .bind(status)
        .execute(connection)
        .await?;
    Ok(pattern)
}
