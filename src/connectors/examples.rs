//! A connector's example pairs: `examples/NAME.input.*` and `examples/NAME.expected.json`.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Connector, Context, registry, transform};
use crate::{declarations::Overlay, events::Meta, money::Currency, statements::AccountKind};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expected {
    currency: Option<Currency>,
    #[serde(default)]
    kind: AccountKind,
    #[serde(default)]
    config: Map<String, Value>,
    /// Each with its `type` and `payload`.
    events: Vec<Value>,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub connector: String,
    pub example: String,
    /// Null if it passed.
    pub failure: Option<String>,
}

pub fn run(connector: &dyn Connector, project: &Path) -> Vec<Verdict> {
    let (folder, id) = (registry::folder(project), &connector.manifest().id);
    let verdict = |input: String| {
        let example = input.split_once(".input.")?.0.to_owned();
        let failure = run_one(connector, &folder, &format!("{id}/examples"), &input, &example).err();
        Some(Verdict { connector: id.clone(), example, failure: failure.map(|error| format!("{error:#}")) })
    };
    let mut verdicts: Vec<Verdict> = folder.names(&format!("{id}/examples")).into_iter().filter_map(verdict).collect();
    if verdicts.is_empty() {
        let failure = Some("it has none; add NAME.input.json and NAME.expected.json".into());
        verdicts.push(Verdict { connector: id.clone(), example: "examples".into(), failure });
    }
    verdicts
}

fn run_one(connector: &dyn Connector, folder: &Overlay<'_>, examples: &str, input: &str, name: &str) -> Result<()> {
    let read = |file: &str| folder.read(&format!("{examples}/{file}")).with_context(|| format!("cannot read {file}"));
    let expected: Expected = serde_json::from_slice(&read(&format!("{name}.expected.json"))?)?;
    let context = Context {
        currency: expected.currency,
        kind: expected.kind,
        today: Utc::now().date_naive(),
        config: expected.config.into(),
        tenant: "example".into(),
        feed: "example".into(),
        trace_id: name.into(),
        is_fetched: true,
        ..Context::default()
    };
    let meta = Meta { connector: connector.manifest().id.clone(), tenant: "example".into(), trace_id: name.into() };
    let events = transform(connector, &read(input)?, &context, &meta)?;
    for (number, (event, expected)) in (1..).zip(events.iter().zip(&expected.events)) {
        let made = json!({ "type": event.r#type, "payload": event.payload });
        ensure!(made == *expected, "event {number} is {made}, and {expected} was expected");
    }
    ensure!(
        events.len() == expected.events.len(),
        "{} events, and {} were expected",
        events.len(),
        expected.events.len()
    );
    Ok(())
}
