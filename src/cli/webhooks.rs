//! `webhooks`

use std::num::NonZeroUsize;

use anyhow::Result;
use uuid::Uuid;

use super::{
    Session,
    output::{self, Tabular, count, moment, or_blank, row},
};
use crate::{
    events::webhooks::{
        deliveries::{Delivery, Replay},
        endpoints::Endpoint,
    },
    operations::webhooks,
    problem::{invalid, not_found},
    queue::JobState,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Endpoints, with their health
    List,
    /// An endpoint's deliveries, newest first
    Deliveries {
        /// Its name or id
        endpoint: String,
        #[arg(long)]
        state: Option<JobState>,
        /// Show no more than this many; 50 by default, or all with --json
        #[arg(long)]
        limit: Option<NonZeroUsize>,
    },
    /// Queue deliveries again
    Replay {
        endpoint: String,
        #[command(flatten)]
        replay: Replay,
    },
    /// Queue a test event
    Ping { endpoint: String },
    /// Send it nothing, and note what it misses
    Disable { endpoint: String },
    /// Send it new events again
    Enable { endpoint: String },
}

async fn find(session: &Session, name_or_id: &str) -> Result<Uuid> {
    let mut found = output::all(async |page| webhooks::list(&session.actor, page).await).await?;
    found.retain(|endpoint| endpoint.name.as_deref() == Some(name_or_id) || endpoint.id.to_string() == name_or_id);
    match (found.pop(), found.is_empty()) {
        (Some(endpoint), true) => Ok(endpoint.id),
        (Some(_), false) => {
            Err(invalid("ORGANIZATION_REQUIRED", format!("several organizations have a `{name_or_id}`; give --org")))
        }
        (None, _) => {
            Err(not_found(format!("there is no webhook endpoint `{name_or_id}`; see `habilitalo webhooks list`")))
        }
    }
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let Session { actor, output, .. } = session;
    match command {
        Command::List => output.list(None, async |page| webhooks::list(actor, page).await).await,
        Command::Deliveries { endpoint, state, limit } => {
            let id = find(session, &endpoint).await?;
            output.list(output.screenful(limit), async |page| webhooks::deliveries(actor, id, state, page).await).await
        }
        Command::Replay { endpoint, replay } => {
            let replayed = webhooks::replay(actor, find(session, &endpoint).await?, &replay).await?;
            output.result(&replayed, || {
                format!(
                    "Queued {} for the workers, which send those that the endpoint takes.",
                    count(replayed.events, "event")
                )
            })
        }
        Command::Ping { endpoint } => {
            let pinged = webhooks::ping(actor, find(session, &endpoint).await?).await?;
            output.result(&pinged, || format!("Queued for the workers: habilitalo jobs show {}", pinged.delivery_id))
        }
        Command::Disable { endpoint } => {
            output.table_of_one(&webhooks::disable(actor, find(session, &endpoint).await?).await?)
        }
        Command::Enable { endpoint } => {
            output.table_of_one(&webhooks::enable(actor, find(session, &endpoint).await?).await?)
        }
    }
}

impl Tabular for Endpoint {
    const COLUMNS: &[&str] = &["organization", "endpoint", "url", "events", ">missed", "health"];
    const WHEN_EMPTY: &str = "No webhook endpoints.";

    fn rows(&self) -> Vec<Vec<String>> {
        let health = match (&self.disabled_reason, self.failing_since) {
            (Some(reason), _) => format!("disabled: {reason}"),
            (None, Some(since)) => format!("failing since {}", moment(since)),
            (None, None) => "ok".into(),
        };
        let name = self.name.clone().unwrap_or(self.id.to_string());
        vec![row![self.organization, name, self.url, self.events.join(","), self.missed, health]]
    }
}

impl Tabular for Delivery {
    const COLUMNS: &[&str] = &["id", "created", "event", ">sequence", "state", ">attempts", ">status", "last error"];
    const WHEN_EMPTY: &str = "No deliveries.";

    fn rows(&self) -> Vec<Vec<String>> {
        let last = self.attempts.last();
        let (status, error) =
            (or_blank(last.and_then(|last| last.answered.status)), or_blank(last.and_then(|last| last.error.as_ref())));
        vec![row![
            self.id,
            moment(self.created_at),
            self.event_type,
            self.sequence,
            self.state,
            self.attempts.len(),
            status,
            error
        ]]
    }
}
