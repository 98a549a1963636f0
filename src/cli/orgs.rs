//! `orgs`

use std::{
    fs::{self, File},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde_json::json;

use super::{
    Session,
    output::{self, Tabular, moment, or_blank, row},
};
use crate::{
    access::{
        Organization,
        organizations::{self, Timezone},
    },
    app::departure,
    declarations::Name,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// All organizations
    List,
    /// Make an organization without declaring it
    Add {
        name: Name,
        /// America/Santiago by default
        #[arg(long, value_parser = |name: &str| Timezone::try_from(name.to_owned()))]
        timezone: Option<Timezone>,
    },
    /// Stop its keys, schedules and incoming webhooks
    Suspend { name: Name },
    /// End a suspension
    Resume { name: Name },
    /// Write all its data, with its source files and no secrets, to a new zip file
    Export {
        name: Name,
        /// NAME.zip by default
        #[arg(long, value_name = "FILE")]
        to: Option<PathBuf>,
    },
    /// Remove every row of a suspended organization, for good
    Erase {
        name: Name,
        /// Its name, again
        #[arg(long, value_name = "NAME")]
        confirm: String,
    },
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::List => {
            session.output.list(None, async |page| organizations::list(session.pool(), None, page).await).await
        }
        Command::Suspend { name } => {
            session.write(async |tx| organizations::set_suspended(tx, &name, true).await).await
        }
        Command::Resume { name } => {
            session.write(async |tx| organizations::set_suspended(tx, &name, false).await).await
        }
        Command::Export { name, to } => {
            let (organization, path) = (
                organizations::named(session.pool(), &name).await?,
                to.unwrap_or_else(|| format!("{name}.zip").into()),
            );
            let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
            let file = file.with_context(|| format!("cannot write {}", path.display()))?;
            output::save(departure::export(session.pool(), organization), &file)
                .await
                .inspect_err(|_| drop(fs::remove_file(&path)))?;
            file.sync_all()?;
            session.output.result(&json!({ "file": path }), || format!("Wrote {}.", path.display()))
        }
        Command::Erase { name, confirm } => {
            let organization = organizations::named(session.pool(), &name).await?;
            session.change(async |tx| departure::erase(tx, organization.id, &confirm).await).await?;
            let advice = if organization.declared {
                " Take it out of pipelines.yaml, or it will be made again, empty."
            } else {
                ""
            };
            session.output.result(&json!({ "erased": name }), || format!("Erased {name}.{advice}"))
        }
        Command::Add { name, timezone } => {
            let organization =
                organizations::put(&mut *session.pool().acquire().await?, &name, timezone, false).await?;
            session.output.result(&organization, || format!("The organization {name} is ready."))
        }
    }
}

impl Tabular for Organization {
    const COLUMNS: &[&str] = &["name", "time zone", "declared", "suspended"];
    const WHEN_EMPTY: &str = "No organizations. Declare one in pipelines.yaml, or use `habilitalo orgs add NAME`.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![
            self.name,
            self.timezone.0,
            if self.declared { "yes" } else { "no" },
            or_blank(self.suspended_at.map(moment))
        ]]
    }
}
