//! `review`

use anyhow::Result;
use uuid::Uuid;

use super::{
    Session,
    attend::finish_interrupted,
    output::{self, Tabular, count, row},
};
use crate::{
    feeds::{
        rematch::Rematched,
        review::{self, Answer, Reach, Review, Side},
    },
    operations::{organizations, reviews},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The rows that wait for an answer, each above what it may be
    List,
    /// Answer that these rows are what the account already has. `review list` says what each answer does
    Same(Answered),
    /// Answer that these rows are other movements. `review list` says what each answer does
    Different(Answered),
    /// Match the stored files again, and put each difference from the books up for review. It changes no figure
    Rematch {
        /// Only this feed's accounts
        #[arg(long)]
        feed: Option<String>,
        /// Of every organization
        #[arg(long, conflicts_with = "feed")]
        all_orgs: bool,
    },
}

#[derive(clap::Args)]
pub struct Answered {
    /// Reviews, as `review list` shows them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<Uuid>,
    /// Give this answer to every row of the same doubt
    #[arg(long)]
    all: bool,
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::List => list(session).await,
        Command::Same(answered) => answer(session, answered, Answer::Same).await,
        Command::Different(answered) => answer(session, answered, Answer::Different).await,
        Command::Rematch { feed, all_orgs } => match_again(session, feed, all_orgs).await,
    }
}

async fn list(session: &Session) -> Result<()> {
    let reviews = output::all(async |page| reviews::list(&session.actor, page).await).await?;
    session.output.result(&reviews, || {
        let doubts: Vec<String> = review::by_doubt(&reviews).map(|doubt| describe(&doubt)).collect();
        if doubts.is_empty() { "Nothing waits for review.".into() } else { doubts.join("\n\n") }
    })
}

const BY_COUNT: &str = "\nAmong equal rows only the count matters, not which is shown beside which: answer `same` for as many \
                        as both files have.";

fn describe(doubt: &[&Review]) -> String {
    let Review { id, row, candidate, reason, doubt_size, kind, .. } = doubt[0];
    let rows = output::table(&doubt.iter().map(|review| Listed(review)).collect::<Vec<_>>());
    let ways = match doubt_size {
        1 => format!("habilitalo review same|different {id}"),
        _ => format!("habilitalo review same|different ID..., or for all {doubt_size}: --all {id}"),
    };
    let (same, different) = (kind.effect_of(Answer::Same), kind.effect_of(Answer::Different));
    let others = if doubt.iter().all(|other| other.candidate.source == candidate.source) { "" } else { " and others" };
    let by_count = if review::has_equal_rows(doubt) { BY_COUNT } else { "" };
    format!(
        "{} of {}, beside {}{others} ({kind}): {reason}.\n{rows}\n`same` {same}, and `different` {different}.{by_count}\nAnswer: {ways}",
        count(*doubt_size, "row"),
        row.source,
        candidate.source
    )
}

async fn answer(session: &Session, Answered { ids, all }: Answered, answer: Answer) -> Result<()> {
    let reach = if all { Reach::Doubt } else { Reach::Row };
    let (rows, answered) = reviews::answer_all(&session.actor, &ids, answer, reach).await?;
    session.output.result(&answered, || format!("Answered {} as {answer}.", count(rows, "row")))
}

async fn match_again(session: &Session, feed: Option<String>, all_orgs: bool) -> Result<()> {
    finish_interrupted(session).await?;
    let actor = session.scoped(all_orgs).await?;
    let mut accounts = Vec::new();
    for organization in output::all(async |page| organizations::list(&actor, page).await).await? {
        if all_orgs && organization.suspended_at.is_some() {
            output::tell(&format!("{} is suspended, and was passed over.", organization.name));
            continue;
        }
        accounts.extend(reviews::rematch(&actor.within(&organization.name).await?, feed.as_deref()).await?);
    }
    session.output.result(&accounts, || {
        let outcome = match accounts.iter().map(|account| account.in_review).sum::<usize>() {
            0 => "No new difference was found.".into(),
            rows => {
                format!("Nothing in the books has changed. {} to answer: habilitalo review list", count(rows, "review"))
            }
        };
        format!("{}\n\n{outcome}", output::table(&accounts))
    })
}

#[derive(serde::Serialize)]
struct Listed<'a>(&'a Review);

impl Tabular for Listed<'_> {
    const COLUMNS: &'static [&'static str] = &["id", "feed", "date", ">amount", "description", "from"];
    const WHEN_EMPTY: &'static str = "";

    fn rows(&self) -> Vec<Vec<String>> {
        let side = |side: &Side| row![side.date, side.amount, side.description, side.source];
        vec![
            [row![self.0.id, self.0.feed], side(&self.0.row)].concat(),
            [row!["", "may be"], side(&self.0.candidate)].concat(),
        ]
    }
}

impl Tabular for Rematched {
    const COLUMNS: &[&str] = &["account", ">imports", ">to review", "could not be read again"];
    const WHEN_EMPTY: &str = "No account has imports.";

    fn rows(&self) -> Vec<Vec<String>> {
        vec![row![self.account, self.imports, self.in_review, self.unread.join(", ")]]
    }
}
