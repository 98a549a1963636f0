//! `review`

use anyhow::Result;
use uuid::Uuid;

use super::{
    Session,
    output::{Tabular, count, row},
};
use crate::feeds::review::{self, Answer, Review, Side};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The rows that wait for an answer, each above the movement that it may be
    List,
    /// They are movements that the account has
    Same {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<Uuid>,
    },
    /// They are other movements, to be posted
    Different {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<Uuid>,
    },
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let (pool, reach) = (session.pool(), session.reach().await?);
    let (ids, answer) = match command {
        Command::List => return session.output.list(None, async |page| review::list(pool, reach, page).await).await,
        Command::Same { ids } => (ids, Answer::Same),
        Command::Different { ids } => (ids, Answer::Different),
    };
    let (mut tx, mut answered) = (pool.begin().await?, Vec::new());
    for id in ids {
        let origin = super::session::by_this_user(review::get(&mut *tx, reach, id).await?.organization_id);
        answered.push(review::answer(&mut tx, &session.app.project.connectors, &origin, id, answer).await?);
    }
    tx.commit().await?;
    session.output.result(&answered, || format!("Answered {} as {answer}.", count(answered.len(), "row")))
}

impl Tabular for Review {
    const COLUMNS: &[&str] = &["id", "feed", ">amount", "date", "description", "from"];
    const WHEN_EMPTY: &str = "Nothing waits for review.";

    fn rows(&self) -> Vec<Vec<String>> {
        let side = |side: &Side| row![side.date, side.description, side.source];
        vec![
            [row![self.id, self.feed, self.amount], side(&self.row)].concat(),
            [row!["", "", "may be"], side(&self.candidate)].concat(),
        ]
    }
}
