//! The protocol's one envelope for events from any source.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

pub(super) const SOURCE: &str = "habilitalo";
const SCHEMA_VERSION: &str = "1.0.0";

#[derive(Debug, Serialize, ToSchema)]
pub struct CanonicalEvent<P> {
    pub id: Uuid,
    pub timestamp: DateTime<Utc>,
    pub source: &'static str,
    pub r#type: String,
    /// The version of this type's schema.
    pub version: &'static str,
    #[schema(value_type = Object)]
    pub payload: P,
    pub meta: Meta,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Meta {
    pub connector: String,
    /// The organization's name.
    pub tenant: String,
    pub trace_id: String,
}

impl<P> CanonicalEvent<P> {
    /// The protocol's `createCanonicalEvent`.
    pub fn new(r#type: &str, payload: P, meta: Meta) -> Self {
        Self::recorded(Uuid::new_v4(), Utc::now(), r#type, payload, meta)
    }

    pub(super) fn recorded(id: Uuid, timestamp: DateTime<Utc>, r#type: &str, payload: P, meta: Meta) -> Self {
        Self { id, timestamp, source: SOURCE, r#type: r#type.to_owned(), version: SCHEMA_VERSION, payload, meta }
    }
}
