//! Logs, on stderr.

use std::io::{IsTerminal, stderr};

use anyhow::Result;
use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use crate::{app::setting, problem::invalid};

/// A service logs more, and in JSON unless a person is watching.
pub fn start(is_service: bool) -> Result<()> {
    let level = setting("HABILITALO_LOG")?.unwrap_or(if is_service { Level::INFO } else { Level::WARN });
    let as_json = match setting::<String>("HABILITALO_LOG_FORMAT")?.as_deref() {
        None => is_service && !stderr().is_terminal(),
        Some("json") => true,
        Some("text") => false,
        Some(_) => return Err(invalid("INVALID_SETTING", "HABILITALO_LOG_FORMAT: must be json or text")),
    };
    let lines = fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    let lines = match (as_json, is_service) {
        (true, _) => lines.json().flatten_event(true).with_span_list(false).boxed(),
        (false, true) => lines.boxed(),
        (false, false) => lines.without_time().boxed(),
    };
    // Only our own: libraries log URLs and statements, which may hold secrets.
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("habilitalo", level)).init();
    Ok(())
}
