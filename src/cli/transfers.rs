//! `transfers` and `categorize`

use anyhow::Result;
use uuid::Uuid;

use super::{
    Session,
    output::{Tabular, row},
};
use crate::{
    feeds::{
        categories::Categorization,
        transfers::queue::{Transfer, TransferSide, TransferState},
    },
    ledger::accounts::AccountName,
    operations::categories,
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

pub async fn run(Session { actor, output, .. }: &Session, command: Command) -> Result<()> {
    match command {
        Command::List { state } => {
            output.list(None, async |page| categories::transfers(actor, state, page).await).await
        }
        Command::Confirm { id } => output.table_of_one(&categories::confirm_transfer(actor, id).await?),
        Command::Reject { id } => output.table_of_one(&categories::reject_transfer(actor, id).await?),
        Command::Pair { from, to } => output.table_of_one(&categories::pair(actor, [from, to]).await?),
    }
}

pub async fn categorize(
    session: &Session,
    Categorize { movement, account, counterparty, .. }: Categorize,
) -> Result<()> {
    let wanted = Categorization { account, counterparty };
    session.output.table_of_one(&categories::categorize(&session.actor, movement, wanted, None).await?)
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
