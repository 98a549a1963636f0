use chrono::NaiveDate;

use super::{prelude::*, replies::downloaded};
use crate::{
    db,
    feeds::reconciliation::{self, Reconciliation, Standing},
    ledger::{
        accounts::{self, Account, AccountName},
        balances::{self, Balance, BalanceFilter},
        export::{self, Export},
        periods::{self, Closing},
        reports::{self, CategoryMonth, Days, StatementLine, TrialBalance},
    },
    money::Currency,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_accounts, open_account))
        .routes(routes!(account_statement))
        .routes(routes!(reconcile_account))
        .routes(routes!(reconcile_month))
        .routes(routes!(list_balances))
        .routes(routes!(trial_balance))
        .routes(routes!(category_report))
        .routes(routes!(list_closings))
        .routes(routes!(close_period))
        .routes(routes!(reopen_period))
        .routes(routes!(export_journal))
        .routes(routes!(download_export))
}

/// The chart of accounts
#[utoipa::path(get, path = "/api/v1/ledger/accounts", responses((status = 200, body = Page<Account>)))]
async fn list_accounts(caller: Viewer, _: Listing) -> ApiResult<Json<Page<Account>>> {
    Ok(Json(Page::of(accounts::list(caller.pool(), caller.organization().await?).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewAccount {
    /// Its first part gives its nature.
    #[schema(value_type = String, example = "assets:cash")]
    name: AccountName,
    #[schema(value_type = Option<String>)]
    currency: Option<Currency>,
}

/// Open an account (member)
#[utoipa::path(post, path = "/api/v1/ledger/accounts", request_body = NewAccount, responses((status = 201, body = Account)))]
async fn open_account(caller: Member, JsonBody(new, write): JsonBody<NewAccount>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let account = accounts::declare(&mut tx, origin.organization, &new.name, new.currency).await?;
    tx.reply(StatusCode::CREATED, account).await
}

/// An account's lines by date, with its running balance. The account is given by name or id
#[utoipa::path(
    get, path = "/api/v1/ledger/accounts/{account}/statement", params(("account" = String, Path), Days, PageRequest),
    responses((status = 200, body = Page<StatementLine>))
)]
async fn account_statement(
    caller: Viewer,
    Path(account): Path<String>,
    Listing(days, page): Listing<Days>,
) -> ApiResult<Json<Page<StatementLine>>> {
    let organization = caller.organization().await?;
    let account = accounts::named(caller.pool(), organization, &account).await?;
    Ok(Json(
        reports::statement(&mut *db::begin_snapshot(caller.pool()).await?, organization, &account, days, &page).await?,
    ))
}

/// An account's balances beside those that the bank stated
#[utoipa::path(
    get, path = "/api/v1/ledger/accounts/{account}/reconciliation", params(("account" = String, Path)),
    responses((status = 200, body = Reconciliation))
)]
async fn reconcile_account(caller: Viewer, Path(account): Path<String>) -> ApiResult<Json<Reconciliation>> {
    Ok(Json(reconciliation::of_account(caller.pool(), caller.organization().await?, &account).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Month {
    /// Such as 2026-03. By default the last one that has ended.
    month: Option<String>,
}

/// Which accounts, in every organization that the key reaches, are reconciled through a month
#[utoipa::path(get, path = "/api/v1/ledger/reconciliation", params(Month, PageRequest), responses((status = 200, body = Page<Standing>)))]
async fn reconcile_month(
    caller: Viewer,
    Listing(Month { month }, page): Listing<Month>,
) -> ApiResult<Json<Page<Standing>>> {
    Ok(Json(reconciliation::through_month(caller.pool(), caller.scope, month.as_deref(), &page).await?))
}

/// Each account's balance, per currency
#[utoipa::path(get, path = "/api/v1/ledger/balances", params(BalanceFilter), responses((status = 200, body = Page<Balance>)))]
async fn list_balances(caller: Viewer, Listing(filter, _): Listing<BalanceFilter>) -> ApiResult<Json<Page<Balance>>> {
    Ok(Json(Page::of(balances::list(caller.pool(), caller.organization().await?, &filter).await?)))
}

/// One trial balance for each currency
#[utoipa::path(get, path = "/api/v1/ledger/trial-balance", params(BalanceFilter), responses((status = 200, body = Page<TrialBalance>)))]
async fn trial_balance(caller: Viewer, listing: Listing<BalanceFilter>) -> ApiResult<Json<Page<TrialBalance>>> {
    Ok(Json(Page::of(reports::trial_balances(list_balances(caller, listing).await?.0.items))))
}

/// Income and spending by category, month and currency
#[utoipa::path(get, path = "/api/v1/ledger/categories", params(Days), responses((status = 200, body = Page<CategoryMonth>)))]
async fn category_report(caller: Viewer, Listing(days, _): Listing<Days>) -> ApiResult<Json<Page<CategoryMonth>>> {
    Ok(Json(Page::of(reports::by_category(caller.pool(), caller.organization().await?, days).await?)))
}

/// Every closing and reopening, newest first
#[utoipa::path(get, path = "/api/v1/ledger/closings", responses((status = 200, body = Page<Closing>)))]
async fn list_closings(caller: Viewer, _: Listing) -> ApiResult<Json<Page<Closing>>> {
    Ok(Json(Page::of(periods::history(caller.pool(), caller.organization().await?).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Close {
    through: NaiveDate,
}

/// Close the books through a day (admin)
#[utoipa::path(post, path = "/api/v1/ledger/close", request_body = Close, responses((status = 200, body = Closing)))]
async fn close_period(caller: Admin, JsonBody(Close { through }, write): JsonBody<Close>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let closing = periods::close(&mut tx, &origin, through).await?;
    tx.reply(StatusCode::OK, closing).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Reopen {
    /// The first day to open. By default all.
    from: Option<NaiveDate>,
    reason: String,
}

/// Reopen closed days (admin)
#[utoipa::path(post, path = "/api/v1/ledger/reopen", request_body = Reopen, responses((status = 200, body = Closing)))]
async fn reopen_period(caller: Admin, JsonBody(Reopen { from, reason }, write): JsonBody<Reopen>) -> ApiResult {
    let (origin, mut tx) = write.begin_in_organization(&caller).await?;
    let closing = periods::reopen(&mut tx, &origin, from, &reason).await?;
    tx.reply(StatusCode::OK, closing).await
}

/// The journal for hledger, Beancount or a spreadsheet
#[utoipa::path(get, path = "/api/v1/ledger/export", params(Export), responses((status = 200, body = String, content_type = "text/plain")))]
async fn export_journal(caller: Viewer, Query(export): Query<Export>) -> ApiResult {
    downloaded(export.start(caller.pool(), caller.organization().await?), "text/plain; charset=utf-8").await
}

/// The file that a ledger.export job made
#[utoipa::path(
    get, path = "/api/v1/ledger/exports/{job}", params(("job" = Uuid, Path)),
    responses((status = 200, body = String, content_type = "text/plain"))
)]
async fn download_export(caller: Viewer, Path(job): Path<Uuid>) -> ApiResult {
    downloaded(export::of_job(caller.pool(), caller.organization().await?, job), "text/plain; charset=utf-8").await
}
