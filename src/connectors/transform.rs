//! The protocol's view of a connector: raw data in, canonical events out.

use serde_json::{Value, json};

use super::{Aside, Connector, Context, MOVEMENT_TYPE};
use crate::{
    events::{CanonicalEvent, Meta},
    statements::{Reading, Refusal},
};

/// A movement's payload is the protocol's `RawEntryInput` without its absent fields.
///
/// The pipeline itself takes the same rows from [`Connector::read`], which spares it a JSON value for each.
pub fn transform(
    connector: &dyn Connector,
    source: &[u8],
    context: &Context,
    meta: &Meta,
) -> Result<Vec<CanonicalEvent<Value>>, Refusal> {
    let records = connector.read(source, context)?;
    let event = |index| match (records.record(index), records.aside(index)) {
        ((line, Reading::Unreadable(cause)), _) => {
            Some(Err(Refusal::new("UNREADABLE_RECORD", format!("record {line}: {cause}"))))
        }
        (_, Some(Aside::Event { r#type, payload, .. })) => {
            Some(Ok(CanonicalEvent::new(r#type, serde_json::from_str(payload.get()).ok()?, meta.clone())))
        }
        ((_, Reading::Movement(movement)), _) if !movement.pending => {
            let mut payload = json!({
                "transactionDate": movement.date,
                "postDate": movement.post_date,
                "amount": movement.amount,
                "currency": context.currency,
                "description": movement.description,
                "counterparty": movement.counterparty,
                "reference": movement.reference,
                "sourceId": movement.source_id,
            });
            payload.as_object_mut()?.retain(|_, value| !value.is_null());
            Some(Ok(CanonicalEvent::new(MOVEMENT_TYPE, payload, meta.clone())))
        }
        _ => None,
    };
    (0..records.count()).filter_map(event).collect()
}
