use super::{change::Change, prelude::*};
use crate::feeds::{
    self,
    rematch::{self, Rematched},
    review::{self, Answer, Reach, Review},
};

pub async fn list(actor: &Actor, page: &PageRequest) -> Result<Page<Review>> {
    review::list(actor.pool(), actor.scope(), page).await
}

/// Also answers how many rows got the answer.
async fn answer_in(
    actor: &Actor,
    change: &mut Change<'_>,
    asked: &Review,
    answer: Answer,
    reach: Reach,
) -> Result<(usize, Review)> {
    let origin = change.enter(asked.organization_id).await?;
    let (rows, answered) =
        review::answer(change, &actor.project().connectors, &origin, asked.id, answer, reach).await?;
    change.record(asked.id, json!({ "answer": answer, "rows": rows, "feed": asked.feed }));
    Ok((rows, answered))
}

/// The state that a person may have seen is how many rows got the answer.
pub async fn answer(actor: &Actor, id: Uuid, answer: Answer, reach: Reach) -> Result<Review> {
    let mut change = actor.begin(Action::AnswerReview).await?;
    let asked = review::get(&mut *change, actor.scope(), id).await?;
    let (rows, answered) = answer_in(actor, &mut change, &asked, answer, reach).await?;
    change.require_seen(&rows.to_string())?;
    change.commit_recorded(answered).await
}

/// All or none. Also answers how many rows got the answer.
pub async fn answer_all(actor: &Actor, ids: &[Uuid], answer: Answer, reach: Reach) -> Result<(usize, Vec<Review>)> {
    let mut change = actor.begin(Action::AnswerReview).await?;
    let mut answered: Vec<Review> = Vec::new();
    let mut all_rows = 0;
    for &id in ids {
        let asked = review::get(&mut *change, actor.scope(), id).await?;
        if reach == Reach::Doubt && answered.iter().any(|other| other.doubt_id == asked.doubt_id) {
            continue;
        }
        let (rows, review) = answer_in(actor, &mut change, &asked, answer, reach).await?;
        all_rows += rows;
        answered.push(review);
    }
    change.commit_recorded((all_rows, answered)).await
}

/// Of one feed's accounts, or of all.
pub async fn rematch(actor: &Actor, feed: Option<&str>) -> Result<Vec<Rematched>> {
    let (mut change, origin) = actor.begin_here(Action::Rematch).await?;
    let only = match feed {
        Some(name) => Some(feeds::named(&mut change, origin.organization, name).await?),
        None => None,
    };
    let accounts = rematch::rematch(&mut change, &actor.project().connectors, &origin, only.as_ref()).await?;
    let opened: usize = accounts.iter().map(|account| account.in_review).sum();
    change.commit(feed.unwrap_or("all feeds"), json!({ "reviews": opened }), accounts).await
}
