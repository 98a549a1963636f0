use super::prelude::*;
use crate::{
    feeds::{
        rematch::Rematched,
        review::{Answer, Reach, Review},
    },
    operations::reviews,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_reviews)).routes(routes!(answer_review)).routes(routes!(rematch_sources))
}

/// The rows that may be a movement that the account has, and wait for a person to say
#[utoipa::path(get, path = "/api/v1/reviews", params(PageRequest), responses((status = 200, body = Page<Review>)))]
async fn list_reviews(actor: Actor, Listing(_, page): Listing) -> ApiResult {
    ok(reviews::list(&actor, &page).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReviewAnswer {
    answer: Answer,
    /// Give it to every waiting review of the same doubt.
    #[serde(default)]
    all: bool,
}

/// Say whether it is the same movement; later imports of the row get the same answer (member)
#[utoipa::path(
    post, path = "/api/v1/reviews/{id}/answer", params(("id" = Uuid, Path)), request_body = ReviewAnswer,
    responses((status = 200, body = Review))
)]
async fn answer_review(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, ReviewAnswer { answer, all }) = request.json(Action::AnswerReview).await?;
    ok(reviews::answer(&actor, id, answer, if all { Reach::Doubt } else { Reach::Row }).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RematchRequest {
    /// Only this feed's accounts.
    feed: Option<String>,
}

/// Match the stored files again, and put each difference from the books up for review; it changes no figure (member)
#[utoipa::path(post, path = "/api/v1/reviews/rematch", request_body = RematchRequest, responses((status = 200, body = Vec<Rematched>)))]
async fn rematch_sources(request: Unread) -> ApiResult {
    let (actor, RematchRequest { feed }) = request.json(Action::Rematch).await?;
    ok(reviews::rematch(&actor, feed.as_deref()).await)
}
