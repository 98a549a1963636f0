//! The `ledger` commands that read and write entries.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::Result;
use chrono::NaiveDate;
use serde::de::DeserializeOwned;
use serde_json::json;
use uuid::Uuid;

use super::{
    Session,
    output::{self, Tabular, or_blank, row},
};
use crate::{
    declarations::decode,
    feeds::{Source, own_entries::Entered},
    ledger::{
        entries::{Entry, EntryFilter, EntryKey, Side, Status},
        manual::{EntryRequest, SimpleEntry},
    },
    operations::{entries, organizations},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Search the journal; or with --status draft, list the drafts
    Entries {
        #[command(flatten)]
        filter: EntryFilter,
        /// Show no more than this many
        #[arg(long)]
        limit: Option<NonZeroUsize>,
    },
    /// One entry, by its number or id
    Show { entry: EntryKey },
    /// Add an entry of any number of lines, from a JSON file as the API takes it
    Add { file: PathBuf },
    /// Add money in
    Income(Simple),
    /// Add money out
    Expense(Simple),
    /// Add a move from one account to another
    Transfer(Simple),
    /// Post a draft
    Post { id: Uuid },
    /// Take an entry out of the balances, and keep it. A movement that it books is not imported again
    Void {
        entry: EntryKey,
        #[arg(long)]
        reason: String,
    },
}

#[derive(clap::Args)]
pub struct Simple {
    /// Positive, such as 45000 or 12.50
    amount: String,
    description: String,
    /// Where income arrives, or what an expense or a transfer is paid from
    #[arg(long, visible_alias = "from")]
    account: String,
    /// Where a transfer arrives
    #[arg(long)]
    to: Option<String>,
    /// The income or expense account
    #[arg(long)]
    category: Option<String>,
    /// Today by default
    #[arg(long)]
    date: Option<NaiveDate>,
    /// By default the account's
    #[arg(long)]
    currency: Option<String>,
    #[arg(long)]
    counterparty: Option<String>,
    #[arg(long)]
    owner: Option<String>,
    /// Keep it out of the books until `ledger post`
    #[arg(long)]
    draft: bool,
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    let text = encoding_rs::UTF_8.decode(json).0;
    decode(&mut serde_json::Deserializer::from_str(&text)).map_err(|fault| fault.into_problem("INVALID_ENTRY"))
}

impl Simple {
    fn request(self, r#type: &str, today: NaiveDate) -> Result<EntryRequest> {
        let Self { amount, description, account, to, category, date, currency, counterparty, owner, draft } = self;
        let fields = json!({
            "type": r#type, "transactionDate": date.unwrap_or(today), "amount": amount, "description": description,
            "account": account, "to": to, "category": category, "currency": currency, "counterparty": counterparty,
            "owner": owner, "status": draft.then_some(Status::Draft),
        });
        parse::<SimpleEntry>(fields.to_string().as_bytes())?.in_full()
    }
}

pub async fn run(Session { actor, output, .. }: &Session, command: Command) -> Result<()> {
    let today = organizations::current(actor).await?.today();
    let Entered { entry, has_met } = match command {
        Command::Entries { filter, limit } => {
            return output
                .list(limit.map(NonZeroUsize::get), async |page| entries::list(actor, &filter, page).await)
                .await;
        }
        Command::Show { entry } => return output.table_of_one(&entries::get(actor, entry).await?),
        Command::Void { entry, reason } => return output.table_of_one(&entries::void(actor, entry, &reason).await?),
        Command::Add { file } => entries::create(actor, parse(&Source::read(&file)?.bytes)?).await,
        Command::Income(simple) => entries::create(actor, simple.request("income", today)?).await,
        Command::Expense(simple) => entries::create(actor, simple.request("expense", today)?).await,
        Command::Transfer(simple) => entries::create(actor, simple.request("transfer", today)?).await,
        Command::Post { id } => entries::post_draft(actor, id).await,
    }?;
    if has_met {
        output::tell(
            "A statement has a row that is, or may be, this payment. The two count once; any doubt is in `habilitalo review list`.",
        );
    }
    output.table_of_one(&entry)
}

impl Tabular for Entry {
    const COLUMNS: &[&str] = &[">entry", "date", "account", ">debit", ">credit", "currency", "description"];
    const WHEN_EMPTY: &str = "No entries.";

    fn rows(&self) -> Vec<Vec<String>> {
        let remark = match (&self.void, self.status, self.original_date) {
            (Some(void), Status::Voided, _) => format!("VOIDED on {}: {}", output::moment(void.voided_at), void.reason),
            (Some(void), ..) => format!("REVERSED in the open period: {}", void.reason),
            (None, Status::Draft, _) => "DRAFT".into(),
            (None, _, own) => or_blank(own.map(|date| format!("of {date}, in a closed period"))),
        };
        let number = self.entry_number.map_or_else(|| self.id.to_string(), |number| number.to_string());
        let rows = self.lines.iter().enumerate().map(|(index, line)| {
            let once = |value: &dyn ToString| if index == 0 { value.to_string() } else { String::new() };
            let on = |side| or_blank((line.entry_type == side).then_some(line.amount));
            let text = [&self.description, &remark].get(index).map_or("", |text| text);
            row![
                once(&number),
                once(&self.transaction_date),
                line.account_name,
                on(Side::Debit),
                on(Side::Credit),
                line.currency,
                text
            ]
        });
        rows.collect()
    }
}
