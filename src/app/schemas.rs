//! The list of published JSON Schemas.

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::Value;

use crate::{
    analysis::{
        anomalies::AnomalyDetected,
        patterns::{RecurrenceDetected, RecurrenceMissed},
    },
    connectors::Manifest,
    events::{
        CanonicalEvent, JobFailed,
        schema::{of, of_event},
        webhooks::Ping,
    },
    feeds::events::{ImportRefused, MovementCreated, MovementUpdated, MovementVoided, NeedsAttention, Stale},
    ledger::events::{EntryCreated, EntryVoided},
    processes::events::{IncidentRaised, InstanceEnded},
};

/// By name: each event's by its type.
pub fn all() -> Result<IndexMap<&'static str, Value>> {
    Ok(IndexMap::from([
        of_event::<MovementCreated>()?,
        of_event::<MovementUpdated>()?,
        of_event::<MovementVoided>()?,
        of_event::<EntryCreated>()?,
        of_event::<EntryVoided>()?,
        of_event::<AnomalyDetected>()?,
        of_event::<RecurrenceDetected>()?,
        of_event::<RecurrenceMissed>()?,
        of_event::<ImportRefused>()?,
        of_event::<NeedsAttention>()?,
        of_event::<Stale>()?,
        of_event::<JobFailed>()?,
        of_event::<InstanceEnded>()?,
        of_event::<IncidentRaised>()?,
        of_event::<Ping>()?,
        ("canonical-event", of::<CanonicalEvent<Value>>("CanonicalEvent")?),
        ("connector-manifest", of::<Manifest>("habilitalo.connector.json")?),
    ]))
}
