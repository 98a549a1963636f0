//! `feeds` and `movements`

use anyhow::Result;
use chrono::NaiveDate;
use serde_json::{Map, Value, json};

use super::{
    Session,
    attend::{Steps, attend_here, finish_interrupted},
    import,
    output::{self, Tabular, moment, or_blank, row},
};
use crate::{
    declarations::{Name, decode},
    feeds::{FeedView, fintoc::progress::LinkAccount, movements::MovementView},
    operations::{
        feeds::{self, IfItExists},
        imports,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The feeds, with their statistics
    List {
        /// Of every organization
        #[arg(long)]
        all_orgs: bool,
    },
    /// Make a feed without declaring it, or replace the settings of one made this way
    Add(Add),
    /// One feed: what it needs, and how far each of its accounts has been read
    Show { name: String },
    /// Pull a feed now
    Sync {
        name: Name,
        /// Read again: Fintoc from this day, and any other API from its start
        #[arg(long, value_name = "DATE")]
        since: Option<NaiveDate>,
    },
    /// Put the feed's failed rows through again, from the stored sources
    Reprocess { name: String },
    /// Drop a mapping that `import --map` or the console gave the feed
    ForgetMapping {
        name: String,
        /// As `feeds show` gives it
        shape: String,
    },
}

#[derive(clap::Args)]
pub struct Add {
    name: Name,
    /// An ISO 4217 code, such as CLP
    #[arg(long)]
    currency: Option<String>,
    #[arg(long, default_value = "account", value_parser = ["account", "card"])]
    kind: String,
    /// The ledger account; by default assets:bank:NAME, or liabilities:card:NAME
    #[arg(long)]
    account: Option<String>,
    #[arg(long, default_value = "csv-v1")]
    connector: String,
    /// One key of the feed's config, with its value in YAML
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    set: Vec<(String, Value)>,
    /// One credential, read from an environment variable so that it stays out of the shell's history
    #[arg(long, value_name = "KEY=VARIABLE", value_parser = parse_credential)]
    credential: Vec<(String, Value)>,
    /// A set under `credentials` in pipelines.yaml
    #[arg(long, value_name = "NAME")]
    shared_credentials: Option<String>,
}

fn parse_credential(setting: &str) -> Result<(String, Value), String> {
    let (key, variable) = setting.split_once('=').ok_or("write it as KEY=VARIABLE")?;
    Ok((key.to_owned(), std::env::var(variable).map_err(|_| "that environment variable is not set")?.into()))
}

pub fn parse_setting(setting: &str) -> Result<(String, Value), String> {
    let (key, value) = setting.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), serde_yaml::from_str(value).unwrap_or_else(|_| value.into())))
}

/// `columns.fee=4` sets one member of `columns`.
pub fn config_of(settings: Vec<(String, Value)>) -> Map<String, Value> {
    let mut config = Map::new();
    for (key, value) in settings {
        let Some((outer, inner)) = key.split_once('.') else {
            config.insert(key, value);
            continue;
        };
        let mut members = config.get(outer).and_then(Value::as_object).cloned().unwrap_or_default();
        members.insert(inner.into(), value);
        config.insert(outer.into(), members.into());
    }
    config
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let actor = &session.actor;
    match command {
        Command::List { all_orgs } => {
            let actor = session.scoped(all_orgs).await?;
            session.output.list(None, async |page| feeds::list(&actor, page).await).await
        }
        Command::Add(args) => add(session, args).await,
        Command::Show { name } => {
            let feed = feeds::named(actor, &name).await?;
            let view = feeds::get(actor, &name).await?;
            session.output.result(&view, || {
                let accounts = (!view.accounts.is_empty()).then(|| output::table(&view.accounts));
                let attention = view.attention.as_ref().map(|advice| format!("Needs attention: {advice}"));
                [Some(output::table(std::slice::from_ref(&view))), accounts, attention]
                    .into_iter()
                    .flatten()
                    .chain(feed.mappings.iter().map(|it| format!("Mapping for `{}`: {}", it.shape, json!(it.config))))
                    .collect::<Vec<_>>()
                    .join("\n\n")
            })
        }
        Command::Sync { name, since } => {
            super::run::to_its_end(session, async |actor| Ok(feeds::sync(actor, &name, since).await?.run_id)).await
        }
        Command::ForgetMapping { name, shape } => {
            let view = feeds::forget_mapping(actor, &name, &shape).await?;
            session.output.result(&view, || format!("The feed {name} no longer has that mapping."))
        }
        Command::Reprocess { name } => {
            let runs = attend_here(session, Steps::Untold, async |actor| {
                Ok(imports::reprocess_feed(actor, &name).await?.items.iter().map(|again| again.run_id).collect())
            });
            import::report(session, &runs.await?).await
        }
    }
}

async fn add(
    session: &Session,
    Add { name, currency, kind, account, connector, set, credential, shared_credentials }: Add,
) -> Result<()> {
    let config = config_of(set);
    let settings = json!({ "currency": currency, "kind": kind, "account": account, "connector": connector, "config": config,
        "credentials": (!credential.is_empty()).then(|| Map::from_iter(credential)), "shared_credentials": shared_credentials });
    let settings = decode(settings).map_err(|fault| fault.into_problem("INVALID_FEED"))?;
    let view = feeds::put(&session.actor, &name, &settings, IfItExists::Update).await?;
    let feed = feeds::named(&session.actor, &name).await?;
    session.output.result(&view, || {
        let next = if feed.remote { format!("feeds sync {name}") } else { format!("import FILE --feed {name}") };
        let currency = feed.currency.map(|currency| format!(" in {currency}")).unwrap_or_default();
        format!("The feed {name} fills {}{currency}.\nNext: habilitalo {next}", feed.account)
    })
}

pub async fn movements(session: &Session, feed: &str) -> Result<()> {
    feeds::named(&session.actor, feed).await?;
    finish_interrupted(session).await?;
    session.output.list(None, async |page| feeds::movements(&session.actor, feed, page).await).await
}

impl Tabular for FeedView {
    const COLUMNS: &[&str] = &[
        "organization",
        "feed",
        "connector",
        "account",
        "currency",
        ">imports",
        ">movements",
        ">errors",
        "last sync",
        "state",
    ];
    const WHEN_EMPTY: &str = "No feeds. Make one with `habilitalo feeds add NAME --currency CLP`.";

    fn rows(&self) -> Vec<Vec<String>> {
        let Self { organization, name, connector, account, currency, imports, total_entries, errors, .. } = self;
        let last_sync = or_blank(self.last_sync_at.map(moment));
        let (done, all) =
            self.accounts.iter().fold((0, 0), |(done, all), one| (done + one.chunks_done, all + one.chunks));
        let state = match () {
            () if self.attention.is_some() => "needs attention".into(),
            () if done < all => format!("{done} of {all} chunks"),
            () if self.accounts.iter().any(|one| one.stale) => "stale".into(),
            () => String::new(),
        };
        let currency = or_blank(currency.as_ref());
        vec![row![organization, name, connector, account, currency, imports, total_entries, errors, last_sync, state]]
    }
}

impl Tabular for LinkAccount {
    const COLUMNS: &[&str] =
        &["account", "at the bank", ">its balance", "currency", "refreshed", "history from", ">chunks read"];
    const WHEN_EMPTY: &str = "";

    fn rows(&self) -> Vec<Vec<String>> {
        let refreshed = or_blank(self.refreshed_at.map(moment)) + if self.stale { " (stale)" } else { "" };
        let (balance, read) = (or_blank(self.balance.as_ref()), format!("{} of {}", self.chunks_done, self.chunks));
        vec![row![self.account, self.name, balance, self.currency, refreshed, or_blank(self.history_from), read]]
    }
}

impl Tabular for MovementView {
    const COLUMNS: &[&str] = &["id", "date", ">amount", "currency", ">entry", "category", "description"];
    const WHEN_EMPTY: &str = "No movements yet.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.id, self.date, self.amount, self.currency, self.entry_number, self.category, self.description]]
    }
}
