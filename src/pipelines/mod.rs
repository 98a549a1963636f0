//! Pipelines: graphs of steps, each a job and the work that it spawns.

mod advance;
mod definition;
mod http_job;
pub mod runs;
pub mod schedules;

pub use advance::on_jobs_changed;
pub use definition::{Pipeline, PipelineDeclaration, Step, all, named, store};
pub use http_job::HttpJob;
