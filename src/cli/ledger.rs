//! `ledger`

use std::io::stdout;

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use serde_json::json;
use uuid::Uuid;

use super::{
    FAILED, Session,
    attend::finish_interrupted,
    entries,
    output::{self, Tabular, moment, or_blank, row},
    reconcile,
};
use crate::{
    ledger::{
        accounts::{Account, AccountName},
        balances::{Balance, BalanceFilter},
        export::Export,
        periods::Closing,
        reports::{CategoryMonth, Days, StatementLine, TrialBalance},
        verify::Finding,
    },
    money::Currency,
    operations::ledger,
};

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    OfOneOrganization(OfOneOrganization),
    /// Compare the books with the balances that the bank stated
    Reconcile(reconcile::Args),
}

#[derive(clap::Subcommand)]
pub enum OfOneOrganization {
    /// Each account's balance, per currency
    Balances(BalanceFilter),
    /// The balances in two columns, with their totals
    TrialBalance(BalanceFilter),
    /// An account's lines, with its running balance
    Statement {
        account: String,
        #[command(flatten)]
        days: Days,
    },
    /// Income and spending by category and month
    Categories(Days),
    /// The chart of accounts
    Accounts,
    /// Open an account
    Open {
        account: AccountName,
        /// The only one that it takes
        #[arg(long)]
        currency: Option<Currency>,
    },
    #[command(flatten)]
    Entry(entries::Command),
    /// Fix every figure up to a day
    Close {
        #[arg(long, value_name = "DATE")]
        through: NaiveDate,
    },
    /// Open closed days again
    Reopen {
        /// The first day to open; by default all
        #[arg(long, value_name = "DATE")]
        from: Option<NaiveDate>,
        #[arg(long)]
        reason: String,
    },
    /// Every closing and reopening
    Closings,
    /// Print the journal for hledger, Beancount or a spreadsheet
    Export {
        #[command(flatten)]
        export: Export,
        /// Print instead the file that this ledger.export job made
        #[arg(long, value_name = "ID", conflicts_with_all = ["format", "from", "to"])]
        job: Option<Uuid>,
    },
    /// Check every invariant from scratch; exits 1 if one is broken
    Verify,
}

impl Command {
    pub fn only_reads(&self) -> bool {
        match self {
            Self::OfOneOrganization(OfOneOrganization::Entry(command)) => {
                matches!(command, entries::Command::Entries { .. } | entries::Command::Show { .. })
            }
            Self::OfOneOrganization(
                OfOneOrganization::Open { .. } | OfOneOrganization::Close { .. } | OfOneOrganization::Reopen { .. },
            ) => false,
            _ => true,
        }
    }
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    finish_interrupted(session).await?;
    match command {
        Command::OfOneOrganization(command) => run_in_one(session, command).await,
        Command::Reconcile(args) => reconcile::run(session, &args).await,
    }
}

async fn run_in_one(session: &Session, command: OfOneOrganization) -> Result<()> {
    use OfOneOrganization as Command;
    let Session { actor, output, .. } = session;
    match command {
        Command::Balances(filter) => output.table(&ledger::balances(actor, &filter).await?),
        Command::TrialBalance(filter) => output.table(&ledger::trial_balances(actor, &filter).await?),
        Command::Statement { account, days } => {
            let account = ledger::account(actor, &account).await?;
            output.list(None, async |page| ledger::statement(actor, &account, days, page).await).await
        }
        Command::Categories(days) => output.table(&ledger::by_category(actor, days).await?),
        Command::Accounts => output.table(&ledger::accounts(actor).await?),
        Command::Open { account, currency } => {
            output.table_of_one(&ledger::open_account(actor, &account, currency).await?)
        }
        Command::Entry(command) => entries::run(session, command).await,
        Command::Close { through } => output.table_of_one(&ledger::close(actor, through).await?),
        Command::Reopen { from, reason } => output.table_of_one(&ledger::reopen(actor, from, &reason).await?),
        Command::Closings => output.table(&ledger::closings(actor).await?),
        Command::Export { export, job: None } => output::save(ledger::export(actor, export).await?, stdout()).await,
        Command::Export { job: Some(job), .. } => {
            output::save(ledger::export_of_job(actor, job).await?, stdout()).await
        }
        Command::Verify => {
            let findings = ledger::verify(actor).await?;
            let ok = findings.iter().all(|finding| finding.violations == 0);
            let lines = || findings.iter().map(describe).collect::<Vec<_>>().join("\n");
            output.result(&json!({ "ok": ok, "invariants": findings }), lines)?;
            ensure!(ok, FAILED);
            Ok(())
        }
    }
}

fn describe(Finding { invariant, violations, examples }: &Finding) -> String {
    match violations {
        0 => format!("ok      {invariant}"),
        _ => format!("BROKEN  {invariant} ({violations})\n          {}", examples.join("\n          ")),
    }
}

impl Tabular for Balance {
    const COLUMNS: &[&str] = &["account", ">debits", ">credits", ">balance", "currency"];
    const WHEN_EMPTY: &str = "No balances. `habilitalo ledger accounts` lists the accounts.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.account_name, self.total_debits, self.total_credits, self.balance, self.currency]]
    }
}

impl Tabular for TrialBalance {
    const COLUMNS: &[&str] = &["currency", "account", ">debit", ">credit"];
    const WHEN_EMPTY: &str = "The ledger is empty.";

    fn rows(&self) -> Vec<Vec<String>> {
        let lines = self.accounts.iter().map(|line| row![self.currency, line.account_name, line.debit, line.credit]);
        lines.chain([row![self.currency, "TOTAL", self.total_debit, self.total_credit]]).collect()
    }
}

impl Tabular for StatementLine {
    const COLUMNS: &[&str] = &["date", ">entry", ">amount", ">balance", "currency", "description"];
    const WHEN_EMPTY: &str = "No lines.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.date, self.entry_number, self.amount, self.balance, self.currency, self.description]]
    }
}

impl Tabular for CategoryMonth {
    const COLUMNS: &[&str] = &["month", "category", ">amount", "currency"];
    const WHEN_EMPTY: &str = "No income or spending.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.month, self.category, self.amount, self.currency]]
    }
}

impl Tabular for Account {
    const COLUMNS: &[&str] = &["account", "nature", "currency"];
    const WHEN_EMPTY: &str = "No accounts.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.name, self.nature, self.currency.map_or("any", Currency::code)]]
    }
}

impl Tabular for Closing {
    const COLUMNS: &[&str] = &["when", "by", "closed through", "before", "reason"];
    const WHEN_EMPTY: &str = "The books have never been closed.";

    fn rows(&self) -> Vec<Vec<String>> {
        let (by, reason) = (or_blank(self.changed_by.as_ref()), or_blank(self.reason.as_ref()));
        vec![row![moment(self.changed_at), by, or_blank(self.closed_through), or_blank(self.previously), reason]]
    }
}
