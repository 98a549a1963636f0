//! Pipelines: graphs of steps, each a job and the work that it spawns.

mod advance;
mod definition;
pub mod runs;

pub use advance::on_jobs_changed;
pub use definition::{Pipeline, PipelineDeclaration, Step, named, store};
