use super::prelude::*;
use crate::feeds::{
    self,
    rematch::{self, Rematched},
    review::{self, Answer, Reach, Review},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_reviews)).routes(routes!(answer_review)).routes(routes!(rematch_sources))
}

/// The rows that may be a movement that the account has, and wait for a person to say
#[utoipa::path(get, path = "/api/v1/reviews", params(PageRequest), responses((status = 200, body = Page<Review>)))]
async fn list_reviews(caller: Viewer, Listing(_, page): Listing) -> ApiResult<Json<Page<Review>>> {
    Ok(Json(review::list(caller.pool(), caller.scope, &page).await?))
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
async fn answer_review(
    caller: Member,
    Path(id): Path<Uuid>,
    JsonBody(body, write): JsonBody<ReviewAnswer>,
) -> ApiResult {
    let origin = caller.origin_in(review::get(caller.pool(), caller.scope, id).await?.organization_id);
    let mut tx = write.begin(&caller).await?;
    let reach = if body.all { Reach::Doubt } else { Reach::Row };
    let (_, answered) =
        review::answer(&mut tx, &caller.api.project.connectors, &origin, id, body.answer, reach).await?;
    tx.reply(StatusCode::OK, answered).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RematchRequest {
    /// Only this feed's accounts.
    feed: Option<String>,
}

/// Match the stored files again, and put each difference from the books up for review; it changes no figure (member)
#[utoipa::path(post, path = "/api/v1/reviews/rematch", request_body = RematchRequest, responses((status = 200, body = Vec<Rematched>)))]
async fn rematch_sources(caller: Member, JsonBody(body, write): JsonBody<RematchRequest>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let feed = match body.feed {
        Some(name) => Some(feeds::named(&mut tx, origin.organization, &name).await?),
        None => None,
    };
    let accounts = rematch::rematch(&mut tx, &caller.api.project.connectors, &origin, feed.as_ref()).await?;
    tx.reply(StatusCode::OK, accounts).await
}
