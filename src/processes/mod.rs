//! BPMN processes under banking controls. `bpmn` moves the tokens; this stores them, and does what they wait for.

mod advance;
mod approval;
mod call;
mod changes;
mod credentials;
pub mod definitions;
pub mod destinations;
mod dispatch;
pub mod events;
pub mod history;
pub mod instances;
mod lost_jobs;
mod models;
pub mod receiver;
mod schedule;
pub mod start;
pub mod tasks;
mod timer;

pub use approval::{Decision, Remark, refuse_maker};
pub use call::{Call, Caller};
pub use dispatch::Dispatch;
pub use lost_jobs::{RaiseIncident, on_jobs_changed};
pub use models::model;
pub use schedule::StartOnTime;
pub use timer::Timer;
