//! `review`

use anyhow::Result;
use uuid::Uuid;

use super::{
    Session,
    attend::finish_interrupted,
    output::{self, Tabular, count, row},
    session::by_this_user,
};
use crate::{
    access::organizations,
    feeds::{
        rematch::{self, Rematched},
        review::{self, Answer, Reach, Review, Side},
    },
    page::PageRequest,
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
    let (mut reviews, mut request) = (Vec::new(), Some(PageRequest::first()));
    while let Some(page) = request {
        request = review::list(session.pool(), session.reach().await?, &page).await?.drain_into(&mut reviews);
    }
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
    let (reach, scope) = (if all { Reach::Doubt } else { Reach::Row }, session.reach().await?);
    let (mut tx, mut answered, mut rows) = (session.pool().begin().await?, Vec::<Review>::new(), 0);
    for id in ids {
        let asked = review::get(&mut *tx, scope, id).await?;
        if all && answered.iter().any(|other| other.doubt_id == asked.doubt_id) {
            continue;
        }
        let (origin, connectors) = (by_this_user(asked.organization_id), &session.app.project.connectors);
        let (count, review) = review::answer(&mut tx, connectors, &origin, id, answer, reach).await?;
        rows += count;
        answered.push(review);
    }
    tx.commit().await?;
    session.output.result(&answered, || format!("Answered {} as {answer}.", count(rows, "row")))
}

async fn match_again(session: &Session, feed: Option<String>, all_orgs: bool) -> Result<()> {
    finish_interrupted(session).await?;
    let feed = match feed {
        Some(name) => Some(session.feed(&name).await?),
        None => None,
    };
    let (scope, mut organizations, mut request) =
        (session.scope(all_orgs).await?, Vec::new(), Some(PageRequest::first()));
    while let Some(page) = request {
        request = organizations::list(session.pool(), scope, &page).await?.drain_into(&mut organizations);
    }
    let (connectors, mut accounts) = (&session.app.project.connectors, Vec::new());
    for origin in organizations.iter().map(|organization| by_this_user(organization.id)) {
        accounts
            .extend(session.change(async |tx| rematch::rematch(tx, connectors, &origin, feed.as_ref()).await).await?);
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
