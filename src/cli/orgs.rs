//! `orgs`

use anyhow::Result;

use super::{
    Session,
    output::{Tabular, row},
};
use crate::{
    access::{
        Organization,
        organizations::{self, Timezone},
    },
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
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::List => {
            session.output.list(None, async |page| organizations::list(session.pool(), None, page).await).await
        }
        Command::Add { name, timezone } => {
            let organization =
                organizations::put(&mut *session.pool().acquire().await?, &name, timezone, false).await?;
            session.output.result(&organization, || format!("The organization {name} is ready."))
        }
    }
}

impl Tabular for Organization {
    const COLUMNS: &[&str] = &["name", "time zone", "declared"];
    const WHEN_EMPTY: &str = "No organizations. Declare one in pipelines.yaml, or use `habilitalo orgs add NAME`.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.name, self.timezone.0, if self.declared { "yes" } else { "no" }]]
    }
}
