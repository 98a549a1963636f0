//! The protocol's `AnomalyConfig` and `RecurrenceConfig`, for one organization.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor, types::Json};
use utoipa::ToSchema;

use crate::{access::OrganizationId, db::text_enum, declarations::Fault, money::Currency, problem::conflict};

/// The protocol's for CLP, and about as much in the others.
const COUNTERPARTY_THRESHOLDS: [(&str, i64); 10] = [
    ("CLP", 100_000),
    ("CLF", 3),
    ("USD", 100),
    ("EUR", 100),
    ("GBP", 100),
    ("MXN", 2000),
    ("BRL", 600),
    ("PEN", 400),
    ("COP", 400_000),
    ("CZK", 2500),
];

text_enum!(Sensitivity { Low = "low", Medium = "medium", High = "high" });

/// Its keys are those of the YAML.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
#[schema(as = AnalysisSettings)]
pub struct Settings {
    pub sensitivity: Sensitivity,
    pub low_threshold: f64,
    pub medium_threshold: f64,
    pub high_threshold: f64,
    pub critical_threshold: f64,
    pub min_sample_size: u16,
    pub lookback_days: u16,
    /// By currency, in addition to the built-in ones.
    pub new_counterparty_threshold: BTreeMap<String, Decimal>,
    pub min_occurrences: u16,
    pub max_interval_variance: f64,
    pub amount_variance_percent: f64,
    /// Twelve periods, if that is longer.
    pub recurrence_lookback_days: u16,
    pub min_confidence: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sensitivity: Sensitivity::Medium,
            low_threshold: 2.0,
            medium_threshold: 2.5,
            high_threshold: 3.0,
            critical_threshold: 4.0,
            min_sample_size: 10,
            lookback_days: 90,
            new_counterparty_threshold: BTreeMap::new(),
            min_occurrences: 3,
            max_interval_variance: 5.0,
            amount_variance_percent: 15.0,
            recurrence_lookback_days: 180,
            min_confidence: 0.7,
        }
    }
}

impl Settings {
    /// From low to critical.
    pub(super) fn thresholds(&self) -> [f64; 4] {
        let factor = match self.sensitivity {
            Sensitivity::Low => 1.3,
            Sensitivity::Medium => 1.0,
            Sensitivity::High => 0.7,
        };
        [self.low_threshold, self.medium_threshold, self.high_threshold, self.critical_threshold]
            .map(|threshold| threshold * factor)
    }

    pub(super) fn counterparty_threshold(&self, currency: Currency) -> Option<Decimal> {
        let own = self.new_counterparty_threshold.iter().find(|(code, _)| code.parse() == Ok(currency));
        let built_in = || {
            COUNTERPARTY_THRESHOLDS
                .iter()
                .find(|(code, _)| *code == currency.code())
                .map(|(_, amount)| (*amount).into())
        };
        own.map(|(_, amount)| *amount).or_else(built_in)
    }

    pub fn check(&self) -> Result<(), Fault> {
        let is_sound =
            |(code, amount): (&String, &Decimal)| code.parse::<Currency>().is_ok() && *amount > Decimal::ZERO;
        let rules = [
            (
                "low_threshold",
                self.low_threshold > 0.0 && self.thresholds().is_sorted(),
                "the four thresholds are positive, and rise",
            ),
            ("min_sample_size", self.min_sample_size >= 2, "is 2 or more"),
            ("lookback_days", (1..=3650).contains(&self.lookback_days), "is from 1 to 3650"),
            (
                "new_counterparty_threshold",
                self.new_counterparty_threshold.iter().all(is_sound),
                "gives a positive amount for each currency code",
            ),
            ("min_occurrences", (2..=100).contains(&self.min_occurrences), "is from 2 to 100"),
            ("max_interval_variance", (0.0..=100.0).contains(&self.max_interval_variance), "is from 0 to 100 days"),
            ("amount_variance_percent", (0.0..=100.0).contains(&self.amount_variance_percent), "is from 0 to 100"),
            ("min_confidence", (0.0..=1.0).contains(&self.min_confidence), "is from 0 to 1"),
        ];
        rules.into_iter().find(|(_, holds, _)| !holds).map_or(Ok(()), |(key, _, rule)| Err(Fault::at(key, rule)))
    }
}

pub async fn get(db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<Settings> {
    let stored =
        sqlx::query_scalar("select settings from analysis_settings where organization_id = $1").bind(organization);
    Ok(stored.fetch_optional(db).await?.map_or_else(Settings::default, |Json(settings)| settings))
}

/// They hold from the next pass on.
pub async fn store(
    connection: &mut PgConnection,
    organization: OrganizationId,
    settings: &Settings,
    declared: bool,
) -> Result<()> {
    let store = sqlx::query(
        "insert into analysis_settings as kept values ($1, $2, $3)
         on conflict (organization_id) do update set settings = $2, declared = $3 where $3 or not kept.declared",
    );
    let stored = store.bind(organization).bind(Json(settings)).bind(declared).execute(connection).await?;
    ensure!(
        stored.rows_affected() == 1,
        conflict("DECLARED", "these settings are declared in pipelines.yaml; change them there")
    );
    Ok(())
}

pub async fn undeclare_all(connection: &mut PgConnection) -> Result<()> {
    sqlx::query("update analysis_settings set settings = '{}', declared = false where declared")
        .execute(connection)
        .await?;
    Ok(())
}
