//! BPMN 2.0 in Flowable's dialect: reading a model, judging it, and moving its tokens. No I/O, and no clock.

pub mod diagram;
pub mod engine;
mod expression;
mod findings;
pub mod model;
mod policy;
mod read;
pub mod timers;
mod value;
mod xml;

pub use expression::{Context, Template};
pub use findings::{Finding, Findings};
pub use model::Process;
pub use value::{Value, Variables};
pub use xml::MAX_FILE_BYTES;
