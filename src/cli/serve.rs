//! `serve`

use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use tokio::{net::TcpListener, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Session,
    worker::{StopSignals, stop},
};
use crate::{
    access::keys,
    api,
    app::{Service, setting},
    console,
    queue::Kinds,
};

const DEFAULT_PORT: u16 = 8080;
const MAX_DRAINING: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// By default 127.0.0.1, on the port in PORT or else 8080
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Leave jobs and schedules to `worker` processes
    #[arg(long)]
    no_workers: bool,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let app = &session.app;
    app.project.vault.require_key()?;
    let address = match args.listen {
        Some(address) => address,
        None => format!("127.0.0.1:{}", setting("PORT")?.unwrap_or(DEFAULT_PORT)),
    };
    let listener = TcpListener::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
    let mut signals = StopSignals::listen()?;
    let service =
        Service::start(app, if args.no_workers { Kinds::default() } else { app.project.kinds.clone() }).await?;
    if !keys::any_exists(app.pool()).await? {
        tracing::warn!(
            "every request needs a key, and there is none yet: habilitalo keys create --user NAME --role operator"
        );
    }
    tracing::info!("listening on http://{}", listener.local_addr()?);
    let stopping = CancellationToken::new();
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let server = axum::serve(listener, api::router(session.operations.clone(), console::pages)?)
        .with_graceful_shutdown(stopping.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    signals.next().await;
    stopping.cancel();
    let patience = sleep(MAX_DRAINING);
    stop(service, &mut signals).await?;
    tokio::select! {
        served = server => served??,
        () = patience => {}
        () = signals.next() => {}
    }
    Ok(())
}
