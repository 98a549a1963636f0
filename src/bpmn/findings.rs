//! Why a model is refused.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// It is not well-formed BPMN, or declares entities.
    Xml,
    Limit,
    OneProcess,
    /// It would run code, or reach outside.
    NoCode,
    CallDestination,
    StartEvent,
    Unsupported,
    Structure,
    Expression,
    Timer,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct Finding {
    pub line: u32,
    /// The id of the nearest element that has one.
    pub element: String,
    #[schema(inline)]
    pub rule: Rule,
    pub message: String,
}

/// All of a model's, in the order of their lines.
#[derive(Debug, thiserror::Error)]
pub struct Findings(pub Vec<Finding>);

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = serde_json::to_value(self.rule).map_err(|_| fmt::Error)?;
        write!(f, "line {}, {}: {} [{}]", self.line, self.element, self.message, rule.as_str().unwrap_or_default())
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    }
}
