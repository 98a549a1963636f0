//! The command line. Results go to stdout; progress and logs go to stderr.

mod analysis;
mod attend;
mod audit;
mod connector;
mod entries;
mod feeds;
mod import;
mod imports;
mod jobs;
mod keys;
mod ledger;
mod logging;
mod orgs;
mod output;
mod process;
mod project;
mod reconcile;
mod review;
mod rules;
mod run;
mod runs;
mod serve;
mod session;
mod transfers;
mod webhooks;
mod worker;

use std::{io, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use output::Output;
use serde_json::json;
use session::Session;

use crate::{
    app::{Migration, Purpose},
    db::private::keeper,
    declarations::Mistakes,
    problem::Problem,
};

/// Bank statements to a double-entry ledger, through durable jobs on PostgreSQL.
#[derive(Parser)]
#[command(name = "habilitalo", version)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The folder that holds pipelines.yaml
    #[arg(long, global = true, value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// The organization; not needed where there is only one
    #[arg(long, global = true, value_name = "NAME")]
    org: Option<String>,
    /// Print one JSON value
    #[arg(long, global = true)]
    json: bool,
    /// Refuse the change unless its target, such as a job or a transfer, is still in this state
    #[arg(long, global = true, value_name = "STATE")]
    if_state: Option<String>,
    /// Refuse to start without DATABASE_URL, instead of using the private database
    #[arg(long, global = true)]
    require_database_url: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write a starter project, with sample statements
    Init { dir: Option<PathBuf> },
    /// Check the declarations, with no database
    Check,
    /// Upgrade the database and store the declarations, showing what changes
    Migrate(Migration),
    #[command(flatten)]
    WithDatabase(DatabaseCommand),
    /// List connectors, and run their examples
    #[command(subcommand)]
    Connector(connector::Command),
    /// BPMN definitions and their instances
    #[command(subcommand)]
    Process(process::Command),
    /// Print the JSON Schema of an event type, canonical-event or connector-manifest, or list them
    Schema { name: Option<String> },
    #[command(name = keeper::COMMAND, hide = true)]
    KeepDatabase { folder: PathBuf, binaries: PathBuf },
}

#[derive(Subcommand)]
enum DatabaseCommand {
    /// Run a declared pipeline to its end
    Run { pipeline: String },
    /// Import statement files into a feed
    Import(import::Args),
    /// Past imports
    #[command(subcommand)]
    Imports(imports::Command),
    /// Rows that may be a movement that the account has
    #[command(subcommand)]
    Review(review::Command),
    /// Where movements come from
    #[command(subcommand)]
    Feeds(feeds::Command),
    /// A feed's posted movements, oldest first
    Movements {
        #[arg(long)]
        feed: String,
    },
    /// Balances, entries, reports, closing and export
    #[command(subcommand)]
    Ledger(ledger::Command),
    /// What gives movements their category
    #[command(subcommand)]
    Rules(rules::Command),
    /// Give a movement a category that no rule changes
    Categorize(transfers::Categorize),
    /// Money moved between own accounts
    #[command(subcommand)]
    Transfers(transfers::Command),
    /// Movements that stand out
    #[command(subcommand)]
    Anomalies(analysis::AnomaliesCommand),
    /// Recurring payments
    #[command(subcommand)]
    Patterns(analysis::PatternsCommand),
    /// Inspect jobs, and run them again
    #[command(subcommand)]
    Jobs(jobs::Command),
    /// Inspect, resume and cancel pipeline runs
    #[command(subcommand)]
    Runs(runs::Command),
    /// Schedules, and backfills
    #[command(subcommand)]
    Schedules(runs::SchedulesCommand),
    /// Webhook endpoints and their deliveries
    #[command(subcommand)]
    Webhooks(webhooks::Command),
    /// API keys
    #[command(subcommand)]
    Keys(keys::Command),
    /// Each change that a person or a key made, newest first
    Audit(audit::Args),
    /// The key that encrypts stored secrets
    #[command(subcommand)]
    SecretKey(keys::SecretKeyCommand),
    /// Serve the API and the console, work jobs and fire schedules
    Serve(serve::Args),
    /// Organizations
    #[command(subcommand)]
    Orgs(orgs::Command),
    /// Work jobs and fire schedules
    Worker(worker::Args),
}

/// The command has already said what went wrong.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
struct Exit(u8);

const FAILED: Exit = Exit(1);
const OPEN_FILES: u64 = 10_240;

pub fn main() -> ExitCode {
    let Cli { global, command } = Cli::parse();
    let output = Output { json: global.json };
    // Each delivery under way is a socket, and the usual soft limit is 1,024.
    let _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(soft, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard.min(OPEN_FILES).max(soft), hard));
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(global, command, output));
        // An interrupted import may still be parsing on a blocking thread.
        runtime.shutdown_background();
        outcome
    });
    outcome.map_or_else(|error| report(&error, output), |()| ExitCode::SUCCESS)
}

async fn dispatch(global: Global, command: Command, output: Output) -> Result<()> {
    logging::start(matches!(command, Command::WithDatabase(DatabaseCommand::Worker(_) | DatabaseCommand::Serve(_))))?;
    match command {
        Command::Init { dir } => project::init(&global.project.join(dir.unwrap_or_default()), output),
        Command::Check => project::check(&global.project, output),
        Command::Connector(command) => connector::run(command, &global.project, output),
        Command::Schema { name } => project::schema(name.as_deref(), output),
        Command::KeepDatabase { folder, binaries } => keeper::keep(&folder, &binaries),
        Command::Process(process::Command::Check { files }) => process::check(&files, &global.project, output),
        Command::Migrate(migration) => project::migrate(&global, &migration, output).await,
        Command::Process(process::Command::Stored(command)) => {
            let purpose = if command.only_reads() { Purpose::Read } else { Purpose::Write };
            Session::run(&global, purpose, async |session| process::run(session, command).await).await
        }
        Command::WithDatabase(command) => {
            let purpose = if command.only_reads() { Purpose::Read } else { Purpose::Write };
            Session::run(&global, purpose, async |session| command.run(session).await).await
        }
    }
}

impl DatabaseCommand {
    /// Such a command stores no declarations.
    fn only_reads(&self) -> bool {
        use {analysis::*, feeds::Command as Feeds, jobs::Command as Jobs};
        match self {
            Self::Import(args) => args.dry_run,
            Self::Ledger(command) => command.only_reads(),
            Self::Imports(imports::Command::List { .. } | imports::Command::Show { .. })
            | Self::Review(review::Command::List)
            | Self::Feeds(Feeds::List { .. } | Feeds::Show { .. })
            | Self::Movements { .. }
            | Self::Rules(rules::Command::List | rules::Command::Preview(_))
            | Self::Transfers(transfers::Command::List { .. })
            | Self::Anomalies(AnomaliesCommand::List { .. })
            | Self::Patterns(PatternsCommand::List { .. } | PatternsCommand::Upcoming { .. })
            | Self::Jobs(Jobs::List { .. } | Jobs::Show { .. } | Jobs::Kinds)
            | Self::Runs(runs::Command::List { .. } | runs::Command::Show { .. })
            | Self::Schedules(runs::SchedulesCommand::List)
            | Self::Webhooks(webhooks::Command::List | webhooks::Command::Deliveries { .. })
            | Self::Keys(keys::Command::List)
            | Self::Orgs(orgs::Command::List | orgs::Command::Export { .. })
            | Self::Audit(_) => true,
            _ => false,
        }
    }

    async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Run { pipeline } => run::run(session, &pipeline).await,
            Self::Import(args) => import::run(session, args).await,
            Self::Imports(command) => imports::run(session, command).await,
            Self::Review(command) => review::run(session, command).await,
            Self::Feeds(command) => feeds::run(session, command).await,
            Self::Movements { feed } => feeds::movements(session, &feed).await,
            Self::Ledger(command) => ledger::run(session, command).await,
            Self::Rules(command) => rules::run(session, command).await,
            Self::Categorize(args) => transfers::categorize(session, args).await,
            Self::Transfers(command) => transfers::run(session, command).await,
            Self::Anomalies(command) => analysis::anomalies(session, command).await,
            Self::Patterns(command) => analysis::patterns(session, command).await,
            Self::Jobs(command) => jobs::run(session, command).await,
            Self::Runs(command) => runs::run(session, command).await,
            Self::Schedules(command) => runs::run_schedules(session, command).await,
            Self::Webhooks(command) => webhooks::run(session, command).await,
            Self::Keys(command) => keys::run(session, command).await,
            Self::Audit(args) => audit::run(session, args).await,
            Self::SecretKey(keys::SecretKeyCommand::Rotate) => keys::rotate_secret_key(session).await,
            Self::Serve(args) => serve::run(session, args).await,
            Self::Orgs(command) => orgs::run(session, command).await,
            Self::Worker(args) => worker::run(session, args).await,
        }
    }
}

fn report(error: &anyhow::Error, output: Output) -> ExitCode {
    if let Some(Exit(status)) = error.downcast_ref() {
        return (*status).into();
    }
    // Whoever was reading, such as `head`, has seen enough.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let message = format!("{error:#}");
    message.lines().for_each(|line| output::tell(&format!("error: {line}")));
    let details = match (error.downcast_ref::<Problem>(), error.downcast_ref::<Mistakes>()) {
        (Some(problem), _) => json!({ "code": problem.code, "message": message }),
        (_, Some(Mistakes(mistakes))) => {
            json!({ "code": "INVALID_DECLARATIONS", "message": message, "mistakes": mistakes })
        }
        _ => json!({ "code": "INTERNAL", "message": message }),
    };
    let _ = output.result(&json!({ "error": details }), String::new);
    ExitCode::FAILURE
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_is_well_defined() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
