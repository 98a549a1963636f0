//! Accounts, reports, closing and export.

use chrono::NaiveDate;
use rust_decimal::Decimal;

use super::prelude::*;
use crate::{
    db::{self, Download},
    feeds::{
        self,
        attention::{self, Disagreement},
        reconciliation::{self, Reconciliation, Standing},
    },
    ledger::{
        accounts::{self, Account, AccountName},
        balances::{self, Balance, BalanceFilter},
        export::{self, Export},
        periods::{self, Closing},
        reports::{self, CategoryMonth, Days, StatementLine, TrialBalance},
        verify::Finding,
    },
    money::Currency,
};

pub async fn accounts(actor: &Actor) -> Result<Vec<Account>> {
    let organization = actor.organization().await?;
    accounts::list(&mut *actor.as_declared().await?, organization).await
}

/// By its name or id.
pub async fn account(actor: &Actor, name: &str) -> Result<Account> {
    accounts::named(actor.pool(), actor.organization().await?, name).await
}

pub async fn open_account(actor: &Actor, name: &AccountName, currency: Option<Currency>) -> Result<Account> {
    let (mut change, origin) = actor.begin_here(Action::OpenAccount).await?;
    let account = accounts::declare(&mut change, origin.organization, name, currency).await?;
    change.commit(name, json!({ "currency": currency }), account).await
}

pub async fn statement(
    actor: &Actor,
    account: &Account,
    days: Days,
    page: &PageRequest,
) -> Result<Page<StatementLine>> {
    let organization = actor.organization().await?;
    reports::statement(&mut *db::begin_snapshot(actor.pool()).await?, organization, account, days, page).await
}

pub async fn daily_balances(actor: &Actor, account: &Account) -> Result<Vec<(Currency, NaiveDate, Decimal)>> {
    reports::daily_balances(actor.pool(), actor.organization().await?, account).await
}

pub async fn balances(actor: &Actor, filter: &BalanceFilter) -> Result<Vec<Balance>> {
    balances::list(actor.pool(), actor.organization().await?, filter).await
}

pub async fn trial_balances(actor: &Actor, filter: &BalanceFilter) -> Result<Vec<TrialBalance>> {
    Ok(reports::trial_balances(balances(actor, filter).await?))
}

pub async fn by_category(actor: &Actor, days: Days) -> Result<Vec<CategoryMonth>> {
    reports::by_category(actor.pool(), actor.organization().await?, days).await
}

pub async fn reconcile_account(actor: &Actor, account: &str) -> Result<Reconciliation> {
    reconciliation::of_account(actor.pool(), actor.organization().await?, account).await
}

pub async fn reconcile_month(actor: &Actor, month: Option<&str>, page: &PageRequest) -> Result<Page<Standing>> {
    reconciliation::through_month(actor.pool(), actor.scope(), month, page).await
}

/// The accounts whose last stated balance is not the ledger's.
pub async fn disagreements(actor: &Actor) -> Result<Vec<Disagreement>> {
    attention::disagreements(actor.pool(), actor.scope()).await
}

pub async fn verify(actor: &Actor) -> Result<Vec<Finding>> {
    feeds::verify::verify(actor.pool(), actor.organization().await?).await
}

pub async fn closings(actor: &Actor) -> Result<Vec<Closing>> {
    periods::history(actor.pool(), actor.organization().await?).await
}

pub async fn close(actor: &Actor, through: NaiveDate) -> Result<Closing> {
    let (mut change, origin) = actor.begin_here(Action::CloseBooks).await?;
    let closing = periods::close(&mut change, &origin, through).await?;
    change.commit(through, json!({ "previously": closing.previously }), closing).await
}

/// From that day on, or all.
pub async fn reopen(actor: &Actor, from: Option<NaiveDate>, reason: &str) -> Result<Closing> {
    let (mut change, origin) = actor.begin_here(Action::ReopenBooks).await?;
    let closing = periods::reopen(&mut change, &origin, from, reason).await?;
    let target = from.map_or("all days".into(), |day| day.to_string());
    change.commit(target, json!({ "previously": closing.previously, "reason": reason }), closing).await
}

pub async fn export(actor: &Actor, export: Export) -> Result<Download> {
    Ok(export.start(actor.pool(), actor.organization().await?))
}

/// The file that a `ledger.export` job made.
pub async fn export_of_job(actor: &Actor, job: Uuid) -> Result<Download> {
    Ok(export::of_job(actor.pool(), actor.organization().await?, job))
}
