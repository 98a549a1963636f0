//! `noop`: a job that does nothing, to join the branches of a pipeline or to measure the queue.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Attempt, Job, Outcome};
use crate::declarations::Span;

/// Other arguments are ignored.
#[derive(Default, Serialize, Deserialize)]
pub struct Noop {
    /// Holds its place in the worker this long, as slow work would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Span>,
}

impl Job for Noop {
    const KIND: &str = "noop";
    const PUBLIC: bool = true;
    type Needs = ();

    async fn run(self, _: &Attempt, (): &()) -> Result<Outcome> {
        if let Some(Span(wait)) = self.wait {
            tokio::time::sleep(wait).await;
        }
        Ok(Outcome::Done)
    }
}
