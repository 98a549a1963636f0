use chrono::NaiveDate;

use super::{prelude::*, replies::downloaded};
use crate::{
    feeds::reconciliation::{Reconciliation, Standing},
    ledger::{
        accounts::{Account, AccountName},
        balances::{Balance, BalanceFilter},
        export::Export,
        periods::Closing,
        reports::{CategoryMonth, Days, StatementLine, TrialBalance},
    },
    money::Currency,
    operations::ledger,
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
async fn list_accounts(actor: Actor, _: Listing) -> ApiResult {
    ok(ledger::accounts(&actor).await.map(Page::of))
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
async fn open_account(request: Unread) -> ApiResult {
    let (actor, NewAccount { name, currency }) = request.json(Action::OpenAccount).await?;
    created(ledger::open_account(&actor, &name, currency).await)
}

/// An account's lines by date, with its running balance. The account is given by name or id
#[utoipa::path(
    get, path = "/api/v1/ledger/accounts/{account}/statement", params(("account" = String, Path), Days, PageRequest),
    responses((status = 200, body = Page<StatementLine>))
)]
async fn account_statement(actor: Actor, Path(account): Path<String>, Listing(days, page): Listing<Days>) -> ApiResult {
    ok(ledger::statement(&actor, &ledger::account(&actor, &account).await?, days, &page).await)
}

/// An account's balances beside those that the bank stated
#[utoipa::path(
    get, path = "/api/v1/ledger/accounts/{account}/reconciliation", params(("account" = String, Path)),
    responses((status = 200, body = Reconciliation))
)]
async fn reconcile_account(actor: Actor, Path(account): Path<String>) -> ApiResult {
    ok(ledger::reconcile_account(&actor, &account).await)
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
async fn reconcile_month(actor: Actor, Listing(Month { month }, page): Listing<Month>) -> ApiResult {
    ok(ledger::reconcile_month(&actor, month.as_deref(), &page).await)
}

/// Each account's balance, per currency
#[utoipa::path(get, path = "/api/v1/ledger/balances", params(BalanceFilter), responses((status = 200, body = Page<Balance>)))]
async fn list_balances(actor: Actor, Listing(filter, _): Listing<BalanceFilter>) -> ApiResult {
    ok(ledger::balances(&actor, &filter).await.map(Page::of))
}

/// One trial balance for each currency
#[utoipa::path(get, path = "/api/v1/ledger/trial-balance", params(BalanceFilter), responses((status = 200, body = Page<TrialBalance>)))]
async fn trial_balance(actor: Actor, Listing(filter, _): Listing<BalanceFilter>) -> ApiResult {
    ok(ledger::trial_balances(&actor, &filter).await.map(Page::of))
}

/// Income and spending by category, month and currency
#[utoipa::path(get, path = "/api/v1/ledger/categories", params(Days), responses((status = 200, body = Page<CategoryMonth>)))]
async fn category_report(actor: Actor, Listing(days, _): Listing<Days>) -> ApiResult {
    ok(ledger::by_category(&actor, days).await.map(Page::of))
}

/// Every closing and reopening, newest first
#[utoipa::path(get, path = "/api/v1/ledger/closings", responses((status = 200, body = Page<Closing>)))]
async fn list_closings(actor: Actor, _: Listing) -> ApiResult {
    ok(ledger::closings(&actor).await.map(Page::of))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Close {
    through: NaiveDate,
}

/// Close the books through a day (admin)
#[utoipa::path(post, path = "/api/v1/ledger/close", request_body = Close, responses((status = 200, body = Closing)))]
async fn close_period(request: Unread) -> ApiResult {
    let (actor, Close { through }) = request.json(Action::CloseBooks).await?;
    ok(ledger::close(&actor, through).await)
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
async fn reopen_period(request: Unread) -> ApiResult {
    let (actor, Reopen { from, reason }) = request.json(Action::ReopenBooks).await?;
    ok(ledger::reopen(&actor, from, &reason).await)
}

/// The journal for hledger, Beancount or a spreadsheet
#[utoipa::path(get, path = "/api/v1/ledger/export", params(Export), responses((status = 200, body = String, content_type = "text/plain")))]
async fn export_journal(actor: Actor, Query(export): Query<Export>) -> ApiResult {
    downloaded(ledger::export(&actor, export).await?, "text/plain; charset=utf-8").await
}

/// The file that a ledger.export job made
#[utoipa::path(
    get, path = "/api/v1/ledger/exports/{job}", params(("job" = Uuid, Path)),
    responses((status = 200, body = String, content_type = "text/plain"))
)]
async fn download_export(actor: Actor, Path(job): Path<Uuid>) -> ApiResult {
    downloaded(ledger::export_of_job(&actor, job).await?, "text/plain; charset=utf-8").await
}
