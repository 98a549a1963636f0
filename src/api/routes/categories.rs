use chrono::NaiveDate;

use super::{
    prelude::*,
    replies::{RunStarted, start_run},
};
use crate::{
    feeds::{
        categories::{self, Categorization},
        movements::{self, MovementView},
        rules::{
            self, Rule, RuleLists,
            rerun::{self, RulesPreview, RunRules},
        },
        transfers::queue::{self, Transfer, TransferState},
    },
    ledger::reports::Days,
    pipelines::Pipeline,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_rules, replace_rules, add_rule))
        .routes(routes!(preview_rules))
        .routes(routes!(run_rules))
        .routes(routes!(get_movement))
        .routes(routes!(categorize_movement))
        .routes(routes!(list_transfers, pair_movements))
        .routes(routes!(confirm_transfer))
        .routes(routes!(reject_transfer))
}

/// The rules in force
#[utoipa::path(get, path = "/api/v1/rules", responses((status = 200, body = RuleLists)))]
async fn list_rules(caller: Viewer) -> ApiResult<Json<RuleLists>> {
    Ok(Json(rules::lists(caller.pool(), caller.organization().await?).await?))
}

/// Replace the rules that are not declared (admin)
#[utoipa::path(put, path = "/api/v1/rules", request_body = Vec<Rule>, responses((status = 200, body = RuleLists)))]
async fn replace_rules(caller: Admin, JsonBody(all, write): JsonBody<Vec<Rule>>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let lists = rules::edit(&mut tx, origin.organization, |_| Ok(all)).await?;
    tx.reply(StatusCode::OK, lists).await
}

/// Add a rule after those (admin)
#[utoipa::path(post, path = "/api/v1/rules", request_body = Rule, responses((status = 201, body = RuleLists)))]
async fn add_rule(caller: Admin, JsonBody(rule, write): JsonBody<Rule>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let lists = rules::edit(&mut tx, origin.organization, |list| Ok([list, vec![rule]].concat())).await?;
    tx.reply(StatusCode::CREATED, lists).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Trial {
    /// To try in place of the rules that are not declared.
    rules: Option<Vec<Rule>>,
    from: Option<NaiveDate>,
    to: Option<NaiveDate>,
}

/// What running the rules over the past would change (member)
#[utoipa::path(post, path = "/api/v1/rules/preview", request_body = Trial, responses((status = 200, body = RulesPreview)))]
async fn preview_rules(
    caller: Member,
    JsonBody(Trial { rules, from, to }, _): JsonBody<Trial>,
) -> ApiResult<Json<RulesPreview>> {
    Ok(Json(rerun::preview(caller.pool(), caller.organization().await?, Days { from, to }, rules).await?))
}

/// Run the rules over the past (member)
#[utoipa::path(post, path = "/api/v1/rules/run", request_body = Days, responses((status = 202, body = RunStarted)))]
async fn run_rules(caller: Member, JsonBody(days, write): JsonBody<Days>) -> ApiResult {
    let (origin, tx) = write.begin_in_organization(&caller).await?;
    start_run(tx, &Pipeline::of_one("rules", &RunRules(days))?, &origin).await
}

/// One posted movement
#[utoipa::path(get, path = "/api/v1/movements/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = MovementView)))]
async fn get_movement(caller: Viewer, Path(id): Path<Uuid>) -> ApiResult<Json<MovementView>> {
    let organization = caller.organization().await?;
    Ok(Json(movements::get(&mut *caller.pool().acquire().await?, organization, id).await?))
}

/// Give a movement a category that no rule changes (member)
#[utoipa::path(
    post, path = "/api/v1/movements/{id}/categorize", params(("id" = Uuid, Path)), request_body = Categorization,
    responses((status = 200, body = MovementView))
)]
async fn categorize_movement(
    caller: Member,
    Path(id): Path<Uuid>,
    JsonBody(wanted, write): JsonBody<Categorization>,
) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let movement = categories::categorize(&mut tx, &origin, id, wanted).await?;
    tx.reply(StatusCode::OK, movement).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Which {
    #[param(inline)]
    state: Option<TransferState>,
}

/// Transfers between own accounts, and suggestions of them
#[utoipa::path(get, path = "/api/v1/transfers", params(Which, PageRequest), responses((status = 200, body = Page<Transfer>)))]
async fn list_transfers(
    caller: Viewer,
    Listing(Which { state }, page): Listing<Which>,
) -> ApiResult<Json<Page<Transfer>>> {
    Ok(Json(queue::list(caller.pool(), caller.organization().await?, state, &page).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TransferSides {
    from: Uuid,
    to: Uuid,
}

/// Pair two movements as a transfer (member)
#[utoipa::path(post, path = "/api/v1/transfers", request_body = TransferSides, responses((status = 201, body = Transfer)))]
async fn pair_movements(caller: Member, JsonBody(sides, write): JsonBody<TransferSides>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let transfer = queue::pair(&mut tx, &origin, [sides.from, sides.to]).await?;
    tx.reply(StatusCode::CREATED, transfer).await
}

/// Accept a suggestion (member)
#[utoipa::path(post, path = "/api/v1/transfers/{id}/confirm", params(("id" = Uuid, Path)), responses((status = 200, body = Transfer)))]
async fn confirm_transfer(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let transfer = queue::confirm(&mut tx, &origin, id).await?;
    tx.reply(StatusCode::OK, transfer).await
}

/// Say that a pair or a suggestion is no transfer (member)
#[utoipa::path(post, path = "/api/v1/transfers/{id}/reject", params(("id" = Uuid, Path)), responses((status = 200, body = Transfer)))]
async fn reject_transfer(caller: Member, Path(id): Path<Uuid>, JsonBody(_, write): NoBody) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let transfer = queue::reject(&mut tx, &origin, id).await?;
    tx.reply(StatusCode::OK, transfer).await
}
