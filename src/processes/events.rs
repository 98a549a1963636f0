//! What instances announce. Variables stay out of it, since an endpoint is not approved as a destination is.

use anyhow::Result;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{advance::Case, instances::InstanceState};
use crate::{
    bpmn::engine::{Entry, EntryType},
    events::{Event, Publication},
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct About<'a> {
    instance_id: Uuid,
    /// The definition's key.
    process: &'a str,
    version: i32,
    business_key: Option<&'a str>,
}

/// An instance was completed or cancelled.
#[derive(Serialize, ToSchema)]
pub struct InstanceEnded<'a> {
    #[serde(flatten)]
    #[schema(inline)]
    about: About<'a>,
    state: InstanceState,
}

impl Event for InstanceEnded<'_> {
    const TYPE: &'static str = "process.instance.ended";
}

/// A token has stopped, and needs a person.
#[derive(Serialize, ToSchema)]
pub struct IncidentRaised<'a> {
    #[serde(flatten)]
    #[schema(inline)]
    about: About<'a>,
    element: &'a str,
    code: &'a str,
    message: &'a str,
}

impl Event for IncidentRaised<'_> {
    const TYPE: &'static str = "process.incident.raised";
}

pub(super) fn announce(publication: &mut Publication, case: &Case, entry: &Entry) -> Result<()> {
    let (identity, process) = (&case.identity, &*case.model.key);
    let about = About {
        instance_id: identity.id,
        process,
        version: identity.version,
        business_key: identity.business_key.as_deref(),
    };
    match entry.r#type {
        EntryType::Ended | EntryType::Cancelled => {
            publication.in_trace(identity.trace_id).add(&InstanceEnded { about, state: case.state() })
        }
        EntryType::IncidentRaised => {
            let [element, code, message] =
                [&entry.element, &entry.name, &entry.detail].map(|text| text.as_deref().unwrap_or(""));
            publication.in_trace(identity.trace_id).add(&IncidentRaised { about, element, code, message })
        }
        _ => Ok(()),
    }
}
