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
    access::{Organization, organizations::Timezone},
    app::OrganizationDeclaration,
    declarations::Name,
    operations::organizations,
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
    /// Refuse its keys, and start no more work for it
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

pub async fn run(Session { actor, output, .. }: &Session, command: Command) -> Result<()> {
    match command {
        Command::List => output.list(None, async |page| organizations::reachable(actor, page).await).await,
        Command::Suspend { name } => output.table_of_one(&organizations::set_suspended(actor, &name, true).await?),
        Command::Resume { name } => output.table_of_one(&organizations::set_suspended(actor, &name, false).await?),
        Command::Export { name, to } => {
            let download = organizations::export(actor, &name).await?;
            let path = to.unwrap_or_else(|| format!("{name}.zip").into());
            let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
            let file = file.with_context(|| format!("cannot write {}", path.display()))?;
            output::save(download, &file).await.inspect_err(|_| drop(fs::remove_file(&path)))?;
            file.sync_all()?;
            output.result(&json!({ "file": path }), || format!("Wrote {}.", path.display()))
        }
        Command::Erase { name, confirm } => {
            let erased = organizations::erase(actor, &name, &confirm).await?;
            let advice = if erased.is_declared {
                " Take it out of pipelines.yaml, or it will be made again, empty."
            } else {
                ""
            };
            output.result(&erased, || format!("Erased {name}.{advice}"))
        }
        Command::Add { name, timezone } => {
            let declaration = OrganizationDeclaration { timezone, ..OrganizationDeclaration::default() };
            let organization = organizations::put(actor, &name, &declaration).await?;
            output.result(&organization, || format!("The organization {name} is ready."))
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
