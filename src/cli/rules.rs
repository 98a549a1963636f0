//! `rules`

use std::num::NonZeroUsize;

use anyhow::Result;
use rust_decimal::Decimal;
use serde::Serialize;

use super::{
    Session,
    output::{self, Tabular, count, or_blank, row, tell},
};
use crate::{
    feeds::rules::{Conditions, Direction, Rule, RuleLists, rerun::RuleChange},
    ledger::{accounts::AccountName, reports::Days},
    operations::categories::{self, WhichRule},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The rules in force, in their order
    List,
    /// Add a rule after the organization's others
    Add(NewRule),
    /// Remove a rule that is not declared, by its number in the list
    Remove { number: NonZeroUsize },
    /// Show what `rules run` would change
    Preview(Days),
    /// Apply the rules to past movements. A person's categories, and transfers, stay
    Run(Days),
}

#[derive(clap::Args)]
pub struct NewRule {
    /// The category that it sets
    #[arg(long)]
    account: Option<AccountName>,
    #[arg(long, value_name = "NAME")]
    set_counterparty: Option<String>,
    #[arg(long, value_name = "REGEX")]
    description: Option<String>,
    #[arg(long, value_name = "REGEX")]
    counterparty: Option<String>,
    #[arg(long)]
    min_amount: Option<Decimal>,
    #[arg(long)]
    max_amount: Option<Decimal>,
    #[arg(long)]
    direction: Option<Direction>,
    #[arg(long)]
    feed: Option<String>,
}

impl From<NewRule> for Rule {
    fn from(new: NewRule) -> Self {
        let NewRule { description, counterparty, min_amount, max_amount, direction, feed, .. } = new;
        let r#match =
            Conditions { description, counterparty, min_amount, max_amount, direction, feed, ..Conditions::default() };
        Self { r#match, account: new.account, counterparty: new.set_counterparty }
    }
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let actor = &session.actor;
    let edited = |lists| {
        tell("It holds from now on. For the past, see `habilitalo rules preview` and `rules run`.");
        show(session, &lists)
    };
    match command {
        Command::List => show(session, &categories::rules(actor).await?),
        Command::Add(new) => edited(categories::add_rule(actor, new.into()).await?),
        Command::Remove { number } => edited(categories::remove_rule(actor, WhichRule::Number(number.get())).await?),
        Command::Preview(days) => {
            let preview = categories::preview_rules(actor, days, None).await?;
            session.output.result(&preview, || {
                format!("{}\n\n{} would change.", output::table(&preview.changes), count(preview.total, "movement"))
            })
        }
        Command::Run(days) => {
            super::run::to_its_end(session, async |actor| Ok(categories::run_rules(actor, days).await?.run_id)).await
        }
    }
}

#[derive(Serialize)]
struct Listed<'a>(String, &'a Rule);

fn show(session: &Session, lists: &RuleLists) -> Result<()> {
    let declared = lists.declared.iter().map(|rule| Listed("declared".into(), rule));
    let own = (1..).zip(&lists.rules).map(|(number, rule): (u32, _)| Listed(number.to_string(), rule));
    let shared = lists.shared.iter().map(|rule| Listed("shared".into(), rule));
    session.output.result(lists, || output::table(&declared.chain(own).chain(shared).collect::<Vec<_>>()))
}

impl Tabular for Listed<'_> {
    const COLUMNS: &'static [&'static str] = &["rule", "category", "counterparty", "when"];
    const WHEN_EMPTY: &'static str = "No rules.";

    fn rows(&self) -> Vec<Vec<String>> {
        let Self(place, rule) = self;
        let conditions = serde_json::to_value(&rule.r#match).unwrap_or_default();
        let given = conditions
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(key, value)| Some(format!("{key}: {}", value.as_str()?)));
        vec![row![
            place,
            or_blank(rule.account.as_ref()),
            or_blank(rule.counterparty.as_ref()),
            given.collect::<Vec<_>>().join(", ")
        ]]
    }
}

impl Tabular for RuleChange {
    const COLUMNS: &[&str] = &["date", ">amount", "from", "to", "description"];
    const WHEN_EMPTY: &str = "Every movement is as the rules have it.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.date, self.amount, or_blank(self.from.as_ref()), self.to, self.description]]
    }
}
