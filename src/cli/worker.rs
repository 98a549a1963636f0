//! `worker`

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Session;
use crate::{app::Service, problem::invalid};

#[derive(clap::Args)]
pub struct Args {
    /// Work only these job kinds
    #[arg(long, value_name = "KIND,...", value_delimiter = ',')]
    only: Vec<String>,
}

/// Ctrl-C and SIGTERM.
pub struct StopSignals([Signal; 2]);

impl StopSignals {
    pub fn listen() -> Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let app = &session.app;
    let kinds = match args.only.is_empty() {
        true => app.project.kinds.clone(),
        false => app.project.kinds.only(&args.only).map_err(|message| invalid("UNKNOWN_KIND", message))?,
    };
    let mut signals = StopSignals::listen()?;
    let service = Service::start(app, kinds).await?;
    tracing::info!(worker = service.worker.id(), "working");
    signals.next().await;
    stop(service, &mut signals).await
}

pub async fn stop(service: Service, signals: &mut StopSignals) -> Result<()> {
    tracing::info!("finishing the running jobs; a second signal hands them back instead");
    service.stop(signals.next()).await?;
    tracing::info!("stopped");
    Ok(())
}
