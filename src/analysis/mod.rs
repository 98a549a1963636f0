//! Anomalies and recurring payments.
//!
//! Findings depend only on the movements, never on the clock or on the order of imports. `outliers` and `recurrence`
//! are pure; `pass` gives them the part of the history that a change can affect.

pub mod anomalies;
mod history;
mod outliers;
mod pass;
pub mod patterns;
mod recurrence;
mod series;
pub mod settings;
mod wording;

pub use outliers::AnomalyType;
pub use pass::{Analyze, is_due};
