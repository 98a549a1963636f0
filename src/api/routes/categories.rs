use chrono::NaiveDate;

use super::prelude::*;
use crate::{
    feeds::{
        categories::Categorization,
        movements::MovementView,
        rules::{Rule, RuleLists, rerun::RulesPreview},
        transfers::queue::{Transfer, TransferState},
    },
    ledger::reports::Days,
    operations::{categories, runs::RunStarted},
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
async fn list_rules(actor: Actor) -> ApiResult {
    ok(categories::rules(&actor).await)
}

/// Replace the rules that are not declared (admin)
#[utoipa::path(put, path = "/api/v1/rules", request_body = Vec<Rule>, responses((status = 200, body = RuleLists)))]
async fn replace_rules(request: Unread) -> ApiResult {
    let (actor, all) = request.json(Action::ReplaceRules).await?;
    ok(categories::replace_rules(&actor, all).await)
}

/// Add a rule after those (admin)
#[utoipa::path(post, path = "/api/v1/rules", request_body = Rule, responses((status = 201, body = RuleLists)))]
async fn add_rule(request: Unread) -> ApiResult {
    let (actor, rule) = request.json(Action::AddRule).await?;
    created(categories::add_rule(&actor, rule).await)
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
async fn preview_rules(request: Unread) -> ApiResult {
    let (actor, Trial { rules, from, to }) = request.json(Action::Preview).await?;
    ok(categories::preview_rules(&actor, Days { from, to }, rules).await)
}

/// Run the rules over the past (member)
#[utoipa::path(post, path = "/api/v1/rules/run", request_body = Days, responses((status = 202, body = RunStarted)))]
async fn run_rules(request: Unread) -> ApiResult {
    let (actor, days) = request.json(Action::RunRules).await?;
    accepted(categories::run_rules(&actor, days).await)
}

/// One posted movement
#[utoipa::path(get, path = "/api/v1/movements/{id}", params(("id" = Uuid, Path)), responses((status = 200, body = MovementView)))]
async fn get_movement(actor: Actor, Path(id): Path<Uuid>) -> ApiResult {
    ok(categories::movement(&actor, id).await)
}

/// Give a movement a category that no rule changes (member)
#[utoipa::path(
    post, path = "/api/v1/movements/{id}/categorize", params(("id" = Uuid, Path)), request_body = Categorization,
    responses((status = 200, body = MovementView))
)]
async fn categorize_movement(Path(id): Path<Uuid>, request: Unread) -> ApiResult {
    let (actor, wanted) = request.json(Action::Categorize).await?;
    ok(categories::categorize(&actor, id, wanted, None).await)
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
async fn list_transfers(actor: Actor, Listing(Which { state }, page): Listing<Which>) -> ApiResult {
    ok(categories::transfers(&actor, state, &page).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TransferSides {
    from: Uuid,
    to: Uuid,
}

/// Pair two movements as a transfer (member)
#[utoipa::path(post, path = "/api/v1/transfers", request_body = TransferSides, responses((status = 201, body = Transfer)))]
async fn pair_movements(request: Unread) -> ApiResult {
    let (actor, TransferSides { from, to }) = request.json(Action::PairTransfer).await?;
    created(categories::pair(&actor, [from, to]).await)
}

/// Accept a suggestion (member)
#[utoipa::path(post, path = "/api/v1/transfers/{id}/confirm", params(("id" = Uuid, Path)), responses((status = 200, body = Transfer)))]
async fn confirm_transfer(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(categories::confirm_transfer(&actor, id).await)
}

/// Say that a pair or a suggestion is no transfer (member)
#[utoipa::path(post, path = "/api/v1/transfers/{id}/reject", params(("id" = Uuid, Path)), responses((status = 200, body = Transfer)))]
async fn reject_transfer(Path(id): Path<Uuid>, Bodiless(actor): Bodiless) -> ApiResult {
    ok(categories::reject_transfer(&actor, id).await)
}
