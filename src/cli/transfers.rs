//! `transfers` and `categorize`

use anyhow::Result;
use uuid::Uuid;

use super::{
    Session,
    output::{Tabular, row},
};
use crate::{
    feeds::{
        categories::{self, Categorization},
        transfers::queue::{self, Transfer, TransferSide, TransferState},
    },
    ledger::accounts::AccountName,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Each with its two sides
    List {
        #[arg(long)]
        state: Option<TransferState>,
    },
    /// Accept a suggestion
    Confirm { id: Uuid },
    /// Say that a pair or a suggestion is no transfer
    Reject { id: Uuid },
    /// Pair two movements, by their ids
    Pair { from: Uuid, to: Uuid },
}

#[derive(clap::Args)]
pub struct Categorize {
    /// Its id, as `movements` shows it
    movement: Uuid,
    #[arg(required_unless_present = "by_rules")]
    account: Option<AccountName>,
    #[arg(long)]
    counterparty: Option<String>,
    /// Give it back to the rules
    #[arg(long, conflicts_with_all = ["account", "counterparty"])]
    by_rules: bool,
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let origin = &session.origin().await?;
    match command {
        Command::List { state } => {
            session
                .output
                .list(None, async |page| queue::list(session.pool(), origin.organization, state, page).await)
                .await
        }
        Command::Confirm { id } => session.write(async |tx| queue::confirm(tx, origin, id).await).await,
        Command::Reject { id } => session.write(async |tx| queue::reject(tx, origin, id).await).await,
        Command::Pair { from, to } => session.write(async |tx| queue::pair(tx, origin, [from, to]).await).await,
    }
}

pub async fn categorize(
    session: &Session,
    Categorize { movement, account, counterparty, .. }: Categorize,
) -> Result<()> {
    let origin = session.origin().await?;
    session
        .write(async |tx| categories::categorize(tx, &origin, movement, Categorization { account, counterparty }).await)
        .await
}

impl Tabular for Transfer {
    const COLUMNS: &[&str] = &["id", "state", ">amount", "date", "account", "description"];
    const WHEN_EMPTY: &str = "No transfers.";

    fn rows(&self) -> Vec<Vec<String>> {
        let side = |side: &TransferSide| row![side.date, side.account, side.description];
        vec![
            [row![self.id, self.state, -self.amount], side(&self.from)].concat(),
            [row!["", "", self.amount], side(&self.to)].concat(),
        ]
    }
}
