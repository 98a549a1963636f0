//! Rules that give movements their category and counterparty.
//!
//! An organization's declared rules come first, then those that it made by command or API, then those for everyone.

pub mod rerun;
mod rule;

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use anyhow::Result;
pub use rule::{Conditions, Direction, Rule, check};
pub(super) use rule::{RuleSet, Subject};
use serde::Serialize;
use sqlx::{FromRow, PgConnection, PgExecutor, types::Json};
use utoipa::ToSchema;

use super::transfers;
use crate::access::OrganizationId;

const MAX_COMPILED: usize = 64;
/// By their JSON. Compiling takes longer than posting a small file.
static COMPILED: LazyLock<Mutex<HashMap<String, Arc<RuleSet>>>> = LazyLock::new(Mutex::default);

/// In the order in which they apply.
#[derive(Serialize, FromRow, ToSchema)]
pub struct RuleLists {
    /// The organization's, in `pipelines.yaml`.
    #[sqlx(json)]
    pub declared: Vec<Rule>,
    /// Made by command or API.
    #[sqlx(json)]
    pub rules: Vec<Rule>,
    /// For every organization, in `pipelines.yaml`.
    #[sqlx(json)]
    pub shared: Vec<Rule>,
    /// The accounts that feeds fill.
    #[serde(skip)]
    filled: Vec<String>,
}

pub async fn lists(db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<RuleLists> {
    let lists = sqlx::query_as(
        "select coalesce((select rules from rule_lists where organization_id = $1 and declared), '[]') as declared,
                coalesce((select rules from rule_lists where organization_id = $1 and not declared), '[]') as rules,
                coalesce((select rules from rule_lists where organization_id is null), '[]') as shared,
                array(select name from accounts where organization_id = $1
                      and id in (select account_id from filled_accounts where organization_id = $1)) as filled",
    );
    Ok(lists.bind(organization).fetch_one(db).await?)
}

impl RuleLists {
    fn compiled(self) -> Result<Arc<RuleSet>> {
        let mut all: Vec<Rule> = [self.declared, self.rules, self.shared].into_iter().flatten().collect();
        // That account's own feed brings the far side, which would then be there twice.
        for account in all
            .iter_mut()
            .filter_map(|rule| rule.account.as_mut())
            .filter(|account| self.filled.contains(&account.to_string()))
        {
            *account = transfers::transit_account()?;
        }
        let (key, cache) = (serde_json::to_string(&all)?, || COMPILED.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(compiled) = cache().get(&key) {
            return Ok(compiled.clone());
        }
        let (compiled, mut cache) = (Arc::new(RuleSet::of(all)?), cache());
        if cache.len() == MAX_COMPILED {
            cache.clear();
        }
        cache.insert(key, compiled.clone());
        Ok(compiled)
    }
}

pub(super) async fn in_force(db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<Arc<RuleSet>> {
    lists(db, organization).await?.compiled()
}

/// Replaces a checked list. With no organization, it is the declared one for everyone.
pub async fn store(
    connection: &mut PgConnection,
    organization: Option<OrganizationId>,
    declared: bool,
    rules: &[Rule],
) -> Result<()> {
    let store = sqlx::query(
        "insert into rule_lists values ($1, $2, $3) on conflict (organization_id, declared) do update set rules = $3",
    );
    store.bind(organization).bind(declared).bind(Json(rules)).execute(connection).await?;
    Ok(())
}

/// Changes the list that is not declared.
pub async fn edit(
    connection: &mut PgConnection,
    organization: OrganizationId,
    change: impl FnOnce(Vec<Rule>) -> Result<Vec<Rule>>,
) -> Result<RuleLists> {
    sqlx::query("select from organizations where id = $1 for no key update")
        .bind(organization)
        .execute(&mut *connection)
        .await?;
    let mut lists = lists(&mut *connection, organization).await?;
    lists.rules = change(lists.rules)?;
    check(&lists.rules).map_err(|fault| fault.into_problem("INVALID_RULE"))?;
    store(connection, Some(organization), false, &lists.rules).await.map(|()| lists)
}

pub async fn undeclare_all(connection: &mut PgConnection) -> Result<()> {
    sqlx::query("delete from rule_lists where declared").execute(connection).await?;
    Ok(())
}
