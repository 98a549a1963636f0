//! The protocol's view of a connector: raw data in, canonical events out.

use serde_json::{Value, json};

use super::{Connector, Context};
use crate::{
    events::{CanonicalEvent, Meta},
    statements::{Reading, Refusal},
};

/// One event for each movement, whose payload is the protocol's `RawEntryInput` without its absent fields.
///
/// The pipeline itself takes the same rows from [`Connector::read`], which spares it a JSON value for each.
pub fn transform(
    connector: &dyn Connector,
    source: &[u8],
    context: &Context,
    meta: &Meta,
) -> Result<Vec<CanonicalEvent<Value>>, Refusal> {
    let records = connector.read(source, context)?;
    let event = |index| match records.record(index).1 {
        Reading::Movement(movement) if !movement.pending => {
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
            Some(CanonicalEvent::new("bank.movement.created", payload, meta.clone()))
        }
        _ => None,
    };
    Ok((0..records.count()).filter_map(event).collect())
}
