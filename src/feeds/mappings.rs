//! A mapping: settings that a person gives for one layout of a feed's files.

use anyhow::Result;
use serde_json::{Map, Value};

use super::{Feed, Source, plan, room};
use crate::{
    connectors::{ReadOptions, Registry, statement_files},
    db::Pool,
    problem::invalid,
    statements::{Mapping, Sample},
};

/// A mapping of this sample's layout, from checked keys of a feed's `config`.
fn of_sample(
    connectors: &Registry,
    feed: &Feed,
    sample: Option<&Sample>,
    config: Map<String, Value>,
) -> Result<Mapping> {
    let no_table = || {
        invalid("INVALID_MAPPING", "only a statement with a table of movements can be mapped; use the feed's config")
    };
    let sample = sample.filter(|_| feed.connector == statement_files::ID).ok_or_else(no_table)?;
    let connector = connectors.get(statement_files::ID).map_err(anyhow::Error::msg)?;
    connector.check_config(&config.clone().into()).map_err(|fault| fault.into_problem("INVALID_MAPPING"))?;
    let year_of = config.contains_key("year").then(|| sample.digest());
    Ok(Mapping { shape: sample.shape(), year_of, config })
}

pub async fn of_source(
    connectors: &Registry,
    feed: &Feed,
    source: &Source,
    config: Map<String, Value>,
) -> Result<Mapping> {
    of_sample(connectors, feed, room::sample(connectors, feed, &source.bytes).await?.as_ref(), config)
}

/// Refuses a mapping under which its own file cannot be read, so that the feed never keeps one.
pub async fn check(
    pool: &Pool,
    connectors: &Registry,
    feed: &Feed,
    source: &Source,
    mapping: &Mapping,
    options: ReadOptions,
) -> Result<()> {
    let context = feed.trying([mapping.clone()]).context(pool, options).await?;
    let room = room::take(connectors, feed, &source.bytes).await?;
    let read = plan::read(connectors, &feed.connector, context, source.bytes.clone(), Some(room)).await?;
    read.map(drop)
        .map_err(|refusal| invalid(refusal.code, format!("{}: {refusal}; nothing was imported or kept", source.name)))
}

impl Feed {
    /// As it would be if it kept these.
    pub fn trying(&self, mappings: impl IntoIterator<Item = Mapping>) -> Self {
        Self { mappings: mappings.into_iter().chain(self.mappings.clone()).collect(), ..self.clone() }
    }
}
