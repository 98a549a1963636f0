//! A connector that is a manifest and a `transform.js`.

mod helpers;
pub mod records;
mod sandbox;

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use sha2::{Digest, Sha256};

use super::{
    Connector, Context, MOVEMENT_TYPE, Manifest, Records, WITHDRAWAL_TYPE,
    listed::{self, Item, Listed, Row},
    manifest::Transport,
    manual,
    transport::{Declaration, as_text},
};
use crate::{
    declarations::{Fault, check_nesting, unknown},
    statements::Refusal,
};

pub const FILE_NAME: &str = "transform.js";

/// Of all that a transform makes of one source.
fn max_output_bytes(source: &[u8]) -> usize {
    (64 << 20) + 32 * source.len()
}

pub(super) struct Script {
    pub manifest: Manifest,
    pub transport: Declaration,
    pub transform: String,
}

/// The part of a canonical event that a transform gives. We fill in the rest.
#[derive(Deserialize)]
#[serde(expecting = "an event, which has `type` and `payload`")]
struct Made<'a> {
    id: Option<Value>,
    r#type: String,
    #[serde(borrow)]
    payload: &'a RawValue,
}

impl Script {
    /// Whether the script compiles and exports a function.
    pub fn check(&self) -> Result<(), String> {
        sandbox::run(&self.transform, "{}", &[], |_, _| Ok(()))
    }

    /// Its records come a few at a time, and may come again changed.
    fn is_live(&self) -> bool {
        matches!(self.manifest.inbound.transport, Transport::ApiPoll | Transport::Webhook)
    }

    /// One wrong event fails its whole record.
    fn items(&self, made: &str, context: &Context, repeats: &mut HashMap<[u8; 32], u32>) -> Result<Vec<Item>, String> {
        check_nesting(made.as_bytes())?;
        let events: Vec<&RawValue> = serde_json::from_str(made).map_err(|error| error.to_string())?;
        if events.is_empty() {
            return Ok(vec![Item::Skipped("the transform made no event of it")]);
        }
        events.into_iter().map(|event| self.item(listed::decode_record(event)?, context, repeats)).collect()
    }

    fn item(&self, made: Made<'_>, context: &Context, repeats: &mut HashMap<[u8; 32], u32>) -> Result<Item, String> {
        let (declared, id) = (&self.manifest.outbound.events, made.id.as_ref().map(as_text));
        if !declared.contains(&made.r#type) {
            let message = unknown("event type", &made.r#type, declared.iter().map(String::as_str));
            return Err(format!("{message} (the manifest's outbound.events must list it)"));
        }
        if made.r#type == MOVEMENT_TYPE {
            let currency = context.currency().map_err(|refusal| refusal.message)?;
            let movement = manual::validate(made.payload, id, currency, context.today)?;
            if self.is_live() && movement.borrowed().source_id.is_none() {
                return Err(
                    "id: a polled or pushed movement needs one, or two equal ones would be taken for one".into()
                );
            }
            return Ok(Item::Movement(movement));
        }
        if made.r#type == WITHDRAWAL_TYPE {
            let source_id = id
                .filter(|id| self.is_live() && !id.contains('\0'))
                .ok_or("only a polled or pushed movement can be voided, by its id")?;
            return Ok(Item::Withdrawal { source_id, why: "the source took it back" });
        }
        let mut payload: Value = listed::decode_record(made.payload)?;
        if !payload.is_object() {
            return Err("payload: must be an object".into());
        }
        payload.sort_all_objects();
        let digest = |identity: Value| <[u8; 32]>::from(Sha256::digest(json!([made.r#type, identity]).to_string()));
        let content = digest(payload.clone());
        let key = match id {
            Some(id) => digest(id.into()),
            // As with rows of a file, N equal events in one source are N events.
            None => digest(json!([payload, *repeats.entry(content).and_modify(|count| *count += 1).or_default()])),
        };
        let digest = i64::from_be_bytes(std::array::from_fn(|at| content[at]));
        Ok(Item::Event { r#type: made.r#type, key, digest, payload: made.payload.to_owned() })
    }
}

impl Connector for Script {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn source_type(&self) -> &str {
        &self.manifest.id
    }

    fn check_config(&self, config: &Value) -> Result<(), Fault> {
        let missing = self.transport.config_keys().into_iter().find(|key| config.get(key).is_none());
        missing.map_or(Ok(()), |key| Err(Fault::at(key, format!("{} needs it", self.manifest.id))))
    }

    fn needs_currency(&self) -> bool {
        self.manifest.outbound.events.iter().any(|r#type| r#type == MOVEMENT_TYPE)
    }

    fn base_url(&self) -> Option<&str> {
        self.transport.base_url.as_deref()
    }

    fn transport(&self) -> Option<&Declaration> {
        Some(&self.transport)
    }

    fn parsed_bytes(&self, source: &[u8]) -> usize {
        max_output_bytes(source) + crate::statements::parsed_bytes(source)
    }

    fn read(&self, source: &[u8], context: &Context) -> Result<Box<dyn Records>, Refusal> {
        let mut records = records::split(source, &self.transport)?;
        records.retain(|(line, _)| context.wants(*line));
        let Context { tenant, feed, trace_id, config, currency, .. } = context;
        let told =
            json!({ "tenantId": tenant, "feedId": feed, "traceId": trace_id, "config": config, "currency": currency });
        let texts: Vec<&str> = records.iter().map(|(_, raw)| raw.get()).collect();
        let (mut rows, mut repeats) = (Vec::with_capacity(records.len()), HashMap::new());
        let mut output_bytes = 0;
        let ran = sandbox::run(&self.transform, &told.to_string(), &texts, |index, made| {
            output_bytes += made.as_ref().map_or_else(String::len, String::len);
            let items = made.and_then(|made| self.items(&made, context, &mut repeats));
            let (items, (line, raw)) = (items.unwrap_or_else(|cause| vec![Item::Unreadable(cause)]), &records[index]);
            output_bytes += items.len() * (raw.get().len() + size_of::<Row>());
            if output_bytes > max_output_bytes(source) {
                let most = max_output_bytes(source) >> 20;
                return Err(format!(
                    "its events, each with a copy of its record, take more than {most} MiB for this source"
                ));
            }
            rows.extend(items.into_iter().map(|item| Row { line: *line, raw: raw.clone(), item }));
            if context.abandoned.is_cancelled() { Err("nobody waits for it any more".into()) } else { Ok(()) }
        });
        ran.map_err(|cause| Refusal::new("BROKEN_TRANSFORM", cause))?;
        let Manifest { id, version, .. } = &self.manifest;
        Ok(Box::new(Listed { rows, described: format!("{id} {version}"), form: id.clone(), corrects: self.is_live() }))
    }
}
