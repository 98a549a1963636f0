//! Stored anomalies: putting them into words, listing them, and people's answers.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context as _, Result};
use chrono::{DateTime, NaiveDate, Utc};
use rust_decimal::{Decimal, prelude::FromPrimitive};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

pub use super::outliers::{AnomalyType, Severity};
use super::{
    history::Told,
    outliers::{Cause, Outlier, Score},
};
use crate::{
    access::OrganizationId,
    db::{CopyRows, OrderedIds, text_enum},
    events::{Event, Publication, exact_number},
    ledger::events::line_id,
    money::Currency,
    page::{Page, PageRequest},
    problem::not_found,
    queue::Origin,
};

text_enum!(AnomalyStatus { Pending = "pending", Acknowledged = "acknowledged", Resolved = "resolved", FalsePositive = "false_positive" });

/// A movement stands out from the time before it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AnomalyDetected {
    pub anomaly_id: Uuid,
    pub journal_line_id: Uuid,
    pub r#type: AnomalyType,
    pub severity: Severity,
    pub title: String,
    pub description: String,
    /// The amount without its sign or, for `unusual_frequency`, the number of movements.
    #[serde(serialize_with = "exact_number")]
    #[schema(value_type = f64)]
    pub detected_value: Decimal,
    pub expected_value: Option<f64>,
    /// In standard deviations.
    pub deviation: Option<f64>,
    /// Those of `mean`, `stdDev`, `zScore`, `threshold`, `categoryAvg` and `similarTransactionsCount` that apply.
    pub context: BTreeMap<String, f64>,
    pub movement_id: Uuid,
    pub account_id: Uuid,
    pub date: NaiveDate,
    pub currency: String,
}

impl Event for AnomalyDetected {
    const TYPE: &'static str = "analysis.anomaly.detected";
}

pub(super) fn rounded(figure: f64) -> f64 {
    (figure * 1e4).round() / 1e4
}

pub(super) fn in_major_units(size: f64, currency: Currency) -> f64 {
    rounded(size / 10_f64.powi(currency.decimals() as i32))
}

/// It has no id yet.
fn describe(Outlier { severity, cause, .. }: &Outlier, told: &Told) -> AnomalyDetected {
    let Told { date, currency, description: text, .. } = told;
    let (amount, major) = (told.amount.abs(), |size: f64| in_major_units(size, *currency));
    let money = |size: f64| {
        format!("{} {currency}", currency.padded(Decimal::from_f64(major(size.round())).unwrap_or_default()))
    };
    let party = told.party.as_ref().unwrap_or(text);
    let peers = told.category.as_ref().unwrap_or(party);
    let scored = |score: Score, unit: &dyn Fn(f64) -> f64| {
        let (mean, samples) = (unit(score.mean), score.samples as f64);
        vec![
            ("mean", mean),
            ("stdDev", unit(score.deviation)),
            ("zScore", rounded(score.z)),
            ("threshold", rounded(score.threshold)),
            ("categoryAvg", mean),
            ("similarTransactionsCount", samples),
        ]
    };
    let what = format!("{text}, of {amount} {currency} on {date},");
    let (r#type, title, description, figures) = match *cause {
        Cause::Amount(score) => {
            let usual = format!(
                "The {} before it averaged {}, give or take {}.",
                score.samples,
                money(score.mean),
                money(score.deviation)
            );
            (
                AnomalyType::UnusualAmount,
                format!("Unusual amount in {peers}"),
                format!("{what} is far from the usual. {usual}"),
                scored(score, &major),
            )
        }
        Cause::Frequency(score, count) => {
            let description = format!("There were {count} on {date}. A day with any usually has {:.1}.", score.mean);
            (
                AnomalyType::UnusualFrequency,
                format!("Unusually many movements in {peers}"),
                description,
                scored(score, &rounded),
            )
        }
        Cause::NewCounterparty { threshold } => {
            let description = format!("{what} is the first with them, and is {} or more.", money(threshold as f64));
            (
                AnomalyType::NewCounterparty,
                format!("New counterparty: {party}"),
                description,
                vec![("threshold", major(threshold as f64))],
            )
        }
        Cause::Duplicate { of } => {
            let description = format!("{what} has the same amount and text as one on {of}.");
            (
                AnomalyType::DuplicateSuspect,
                format!("Possible duplicate: {party}"),
                description,
                vec![("similarTransactionsCount", 1.0)],
            )
        }
    };
    let figures: BTreeMap<String, f64> = figures.into_iter().map(|(name, figure)| (name.to_owned(), figure)).collect();
    AnomalyDetected {
        anomaly_id: Uuid::nil(),
        // The line in its category.
        journal_line_id: line_id(told.entry_id, if told.amount.is_sign_positive() { 2 } else { 1 }),
        r#type,
        severity: *severity,
        title,
        description,
        detected_value: if let Cause::Frequency(_, count) = cause { (*count).into() } else { amount },
        expected_value: figures.get("mean").copied(),
        deviation: figures.get("zScore").copied(),
        context: figures,
        movement_id: told.id,
        account_id: told.account_id,
        date: *date,
        currency: currency.to_string(),
    }
}

/// Makes these the anomalies from `since` on. Only those never found before are announced.
pub(super) async fn replace(
    connection: &mut PgConnection,
    organization: OrganizationId,
    since: NaiveDate,
    outliers: &[Outlier],
    told: &HashMap<Uuid, Told>,
    [events, backfill]: &mut [Publication; 2],
) -> Result<()> {
    let stored = sqlx::query_as(
        "select movement_id, type, id, case when not withdrawn then data::text end from anomalies where organization_id = $1 and date >= $2
         union select movement_id, type, id, case when not withdrawn then data::text end from anomalies where movement_id = any ($3) and date + 0 < $2",
    );
    let stored = stored.bind(organization).bind(since).bind(told.keys().copied().collect::<Vec<_>>());
    let stored: Vec<(Uuid, AnomalyType, Uuid, Option<String>)> = stored.fetch_all(&mut *connection).await?;
    let mut stored: HashMap<_, _> =
        stored.into_iter().map(|(movement, r#type, id, data)| ((movement, r#type), (id, data))).collect();
    let describe =
        |outlier: &Outlier| Ok(describe(outlier, told.get(&outlier.movement).context("a movement left its snapshot")?));
    let mut found = outliers.iter().map(describe).collect::<Result<Vec<_>>>()?;
    found.sort_by_key(|anomaly| (anomaly.date, anomaly.movement_id));
    let (mut new, mut ids) =
        (CopyRows::new("anomalies", "id, organization_id, movement_id, date, type, data"), OrderedIds::new());
    let mut changes: (Vec<Uuid>, Vec<Option<NaiveDate>>, Vec<Option<String>>) = Default::default();
    for mut anomaly in found {
        let before = stored.remove(&(anomaly.movement_id, anomaly.r#type));
        anomaly.anomaly_id = before.as_ref().map_or_else(|| ids.next_id(), |(id, _)| *id);
        let data = serde_json::to_string(&anomaly)?;
        match before {
            Some((id, before)) => {
                changes.extend((before.as_ref() != Some(&data)).then_some((id, Some(anomaly.date), Some(data))))
            }
            None => {
                new.row()
                    .put(anomaly.anomaly_id)
                    .put(organization)
                    .put(anomaly.movement_id)
                    .put(anomaly.date)
                    .put(anomaly.r#type.as_str())
                    .put(data);
                if told[&anomaly.movement_id].backfill { &mut *backfill } else { &mut *events }.add(&anomaly)?;
            }
        }
    }
    changes.extend(stored.into_values().filter(|(_, data)| data.is_some()).map(|(id, _)| (id, None, None)));
    new.send(connection).await?;
    let update = sqlx::query(
        "update anomalies a set withdrawn = new.data is null, date = coalesce(new.date, a.date), data = coalesce(new.data::json, a.data)
         from unnest($1::uuid[], $2::date[], $3::text[]) as new (id, date, data) where a.id = new.id",
    );
    update.bind(changes.0).bind(changes.1).bind(changes.2).execute(connection).await?;
    Ok(())
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Anomaly {
    #[serde(flatten)]
    #[sqlx(json)]
    #[schema(inline)]
    pub data: AnomalyDetected,
    pub status: AnomalyStatus,
    pub reviewed_by: Option<String>,
    pub reviewed_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Default, Deserialize, IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AnomalyFilter {
    #[arg(long)]
    #[param(inline)]
    pub status: Option<AnomalyStatus>,
    #[arg(long)]
    #[param(inline)]
    pub severity: Option<Severity>,
    #[arg(long = "type")]
    #[param(inline)]
    pub r#type: Option<AnomalyType>,
}

/// Newest first.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: OrganizationId,
    filter: AnomalyFilter,
    request: &PageRequest,
) -> Result<Page<Anomaly>> {
    let anomalies = sqlx::query_as(
        "select * from anomalies a where organization_id = $1 and not withdrawn
           and ($2::uuid is null or (date, id) < ((select date from anomalies where id = $2), $2))
           and status = coalesce($3, status) and ($4::text is null or data ->> 'severity' = $4) and type = coalesce($5, type)
           and (select voided_at is null and not dismissed from movements where id = movement_id)
         order by date desc, id desc limit $6",
    );
    let anomalies = anomalies
        .bind(organization)
        .bind(request.after::<Uuid>()?)
        .bind(filter.status)
        .bind(filter.severity)
        .bind(filter.r#type);
    Ok(request.page(anomalies.bind(request.rows()?).persistent(false).fetch_all(db).await?, |anomaly: &Anomaly| {
        anomaly.data.anomaly_id
    }))
}

/// It stays so until the transaction ends.
pub async fn lock_status(
    connection: &mut PgConnection,
    organization: OrganizationId,
    id: Uuid,
) -> Result<AnomalyStatus> {
    let status =
        sqlx::query_scalar("select status from anomalies where organization_id = $1 and id = $2 for no key update");
    let status = status.bind(organization).bind(id).fetch_optional(connection).await?;
    status.ok_or_else(|| not_found(format!("there is no anomaly {id}")))
}

pub async fn review(
    connection: &mut PgConnection,
    origin: &Origin,
    id: Uuid,
    status: AnomalyStatus,
) -> Result<Anomaly> {
    let update = sqlx::query_as(
        "update anomalies set status = $3, reviewed_by = $4, reviewed_at = now() where organization_id = $1 and id = $2 returning *",
    );
    let found =
        update.bind(origin.organization).bind(id).bind(status).bind(&origin.user).fetch_optional(connection).await?;
    found.ok_or_else(|| not_found(format!("there is no anomaly {id}")))
}
