use super::prelude::*;
use crate::feeds::review::{self, Answer, Review};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_reviews)).routes(routes!(answer_review))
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
    let answered = review::answer(&mut tx, &caller.api.project.connectors, &origin, id, body.answer).await?;
    tx.reply(StatusCode::OK, answered).await
}
