//! `csv-v1`: bank statements in every file format.

use chrono::{Datelike, Days, Months, NaiveDate};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{Connector, Context, Manifest, Records, Summary};
use crate::{
    declarations::{Fault, decode, unknown},
    statements::{self, Conventions, Correction, Layout, Options, Profile, Reading, Refusal, Settings, Statement},
};

pub const ID: &str = "csv-v1";

pub(super) struct StatementFiles {
    pub manifest: Manifest,
    pub profiles: Vec<Profile>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    conventions: Conventions,
    account_number: Option<String>,
}

struct Read {
    statement: Statement,
}

impl Connector for StatementFiles {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn source_type(&self) -> &str {
        "csv_import"
    }

    fn check_config(&self, config: &Value) -> Result<(), Fault> {
        let names = || self.profiles.iter().map(|profile| profile.name.as_str());
        match decode::<Settings>(config)?.profile {
            Some(name) if !names().any(|known| known == name) => {
                Err(Fault::at("profile", unknown("profile", &name, names())))
            }
            _ => Ok(()),
        }
    }

    fn read(&self, source: &[u8], context: &Context) -> Result<Box<dyn Records>, Refusal> {
        let sample = (!context.mappings.is_empty()).then(|| statements::sample(source)).flatten();
        let mapped = |shape: String| context.mappings.iter().find(|mapping| mapping.shape == shape);
        let mapping = sample.as_ref().and_then(|sample| sample.shapes().find_map(mapped));
        let config = mapping.map_or_else(|| context.config.clone(), |mapping| mapping.over(&context.config));
        let settings: Settings = decode(config)
            .map_err(|fault| Refusal::new("INVALID_CONFIG", format!("the feed's config is not valid: {fault}")))?;
        let known = Memory::deserialize(&context.memory).unwrap_or_default();
        let options = Options {
            currency: context.currency()?,
            kind: context.kind,
            today: context.today,
            zone: context.zone.0,
            settings: &settings,
            remembered: known.conventions,
            known_account_number: known.account_number.as_deref(),
            profiles: &self.profiles,
            ignore_balances: context.options.ignore_balances,
            partial: context.options.partial,
        };
        let statement = statements::read(source, &options)?;
        let year_of = mapping.and_then(|mapping| mapping.year_of.as_ref());
        let is_year_of_another = year_of.zip(sample).is_some_and(|(file, sample)| *file != sample.digest());
        if is_year_of_another && is_of_this_season(&statement, context.today) {
            check_without_year(source, &options)?;
        }
        Ok(Box::new(Read { statement }))
    }
}

/// Refuses a file that only the `year` can date.
fn check_without_year(source: &[u8], options: &Options<'_>) -> Result<(), Refusal> {
    let settings = &Settings { year: None, ..options.settings.clone() };
    let message = "the dates have no year, and may be recent ones; the mapping's `year` was given for another file, so \
                   give the mapping again";
    let read = statements::read(source, &Options { settings, ..*options });
    read.map(drop).map_err(|refusal| Refusal { message: message.into(), ..refusal })
}

/// Whether a row would be of the last three months, if it were of a later year.
fn is_of_this_season(statement: &Statement, today: NaiveDate) -> bool {
    let dates = statement.rows().filter_map(|row| match row.reading {
        Reading::Movement(movement) => movement.date,
        _ => None,
    });
    let is_recent = |date: NaiveDate| (today - Months::new(3)..=today + Days::new(7)).contains(&date);
    dates
        .flat_map(|date| (date.year() + 1..=today.year() + 1).filter_map(move |year| date.with_year(year)))
        .any(is_recent)
}

/// A table is known by its columns and the zone of its days, so that saving it as another kind of file leaves it the same.
fn form(layout: &Layout) -> String {
    let columns = layout.columns.values().map(|name| name.trim().to_lowercase());
    match layout.columns.is_empty() {
        true => format!("{:?}", layout.format),
        false => columns.chain(layout.time_zone.map(|zone| zone.to_string())).collect::<Vec<_>>().join("|"),
    }
}

impl Records for Read {
    fn count(&self) -> usize {
        self.statement.len()
    }

    fn record(&self, index: usize) -> (u32, Reading<'_>) {
        let row = self.statement.row(index);
        (row.line, row.reading)
    }

    fn write_raw(&self, index: usize, json: &mut Vec<u8>) -> serde_json::Result<()> {
        serde_json::Serializer::new(json).collect_seq(self.statement.row(index).cells())
    }

    fn summary(&self) -> Summary {
        let lesson =
            Memory { conventions: self.statement.conventions, account_number: self.statement.account_number.clone() };
        Summary {
            described: self.statement.layout.to_string(),
            layout: serde_json::to_value(&self.statement.layout).ok(),
            header: self.statement.header.clone(),
            proven: self.statement.proven,
            lesson: serde_json::to_value(lesson).ok(),
            form: form(&self.statement.layout),
            period: self.statement.period,
            opening: self.statement.opening,
            closing: self.statement.closing,
            balances: self.statement.balances.clone(),
        }
    }

    fn ids_decide(&self) -> bool {
        false
    }

    fn corrections(&self) -> &[Correction] {
        &self.statement.corrections
    }
}
