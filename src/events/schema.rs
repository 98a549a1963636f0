//! JSON Schemas, generated from the types.

use anyhow::Result;
use serde_json::{Map, Value, json};
use utoipa::{PartialSchema, ToSchema};

use super::{Event, block::Envelope, canonical::SOURCE};

/// A schema that stands alone.
pub fn of<T: ToSchema>(title: &str) -> Result<Value> {
    standalone::<T>(title, serde_json::to_value(T::schema())?)
}

/// The schema of an event in its envelope, with the event's type.
pub fn of_event<E: Event>() -> Result<(&'static str, Value)> {
    let mut envelope = serde_json::to_value(Envelope::<Value>::schema())?;
    let data = serde_json::to_value(E::schema())?;
    envelope["description"] = data["description"].clone();
    let properties = &mut envelope["properties"];
    (properties["eventType"], properties["source"]) = (json!({ "const": E::TYPE }), json!({ "const": SOURCE }));
    properties["data"] = data;
    Ok((E::TYPE, standalone::<E>(E::TYPE, envelope)?))
}

fn standalone<T: ToSchema>(title: &str, schema: Value) -> Result<Value> {
    let mut referred = Vec::new();
    T::schemas(&mut referred);
    let mut document = json!({ "$schema": "https://json-schema.org/draft/2020-12/schema", "title": title });
    for (key, value) in schema.as_object().into_iter().flatten() {
        document[key] = value.clone();
    }
    if !referred.is_empty() {
        let definitions = referred.into_iter().map(|(name, schema)| Ok((name, serde_json::to_value(schema)?)));
        document["$defs"] = definitions.collect::<Result<Map<_, _>>>()?.into();
    }
    Ok(serde_json::from_str(&document.to_string().replace("#/components/schemas/", "#/$defs/"))?)
}
