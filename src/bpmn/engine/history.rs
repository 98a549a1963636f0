//! What an advance tells of itself.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Run, TokenId};
use crate::bpmn::Value;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum EntryType {
    Started,
    Entered,
    Completed,
    /// A boundary event, a terminate event, an error or a cancellation took the token away.
    Withdrawn,
    FlowTaken,
    VariableSet,
    MessageReceived,
    ErrorThrown,
    IncidentRaised,
    Retried,
    /// A call was answered after its token was withdrawn, so the remote write may have happened.
    LateAnswer,
    Cancelled,
    Ended,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Entry {
    pub r#type: EntryType,
    /// The id of a node or a flow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
    /// Tells one activation of the element from another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>)]
    pub token: Option<TokenId>,
    /// Of the variable or the message, or the code of the error or the incident.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What the variable was set to. Absent for null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub value: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Entry {
    pub fn new(r#type: EntryType, element: Option<&str>) -> Self {
        Self { r#type, element: element.map(str::to_owned), token: None, name: None, value: None, detail: None }
    }
}

impl Run<'_> {
    pub(super) fn note(&mut self, r#type: EntryType, token: TokenId) -> &mut Entry {
        let index = self.history.len();
        self.history.push(Entry { token: Some(token), ..Entry::new(r#type, Some(&self.token(token).element)) });
        &mut self.history[index]
    }
}
