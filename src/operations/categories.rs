//! Rules, the categories that people give, and transfers.

use sha2::{Digest, Sha256};

use super::{
    change::Change,
    prelude::*,
    runs::{self, RunStarted},
};
use crate::{
    feeds::{
        categories::{self, Categorization},
        movements::{self, MovementView},
        rules::{
            self, Conditions, Direction, Rule, RuleLists,
            rerun::{self, RulesPreview, RunRules},
        },
        transfers::queue::{self as transfers, Transfer, TransferState},
    },
    ledger::{journal::Journal, reports::Days},
    pipelines::Pipeline,
    problem::not_found,
    queue::Origin,
};

pub async fn rules(actor: &Actor) -> Result<RuleLists> {
    let organization = actor.organization().await?;
    rules::lists(&mut *actor.as_declared().await?, organization).await
}

/// Names a rule, or the rules in force, however the lists change meanwhile.
pub fn fingerprint(rules: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(rules).unwrap_or_default())[..8])
}

/// Those that are not declared.
pub async fn replace_rules(actor: &Actor, all: Vec<Rule>) -> Result<RuleLists> {
    let (mut change, origin) = actor.begin_here(Action::ReplaceRules).await?;
    let lists = rules::edit(&mut change, origin.organization, |_| Ok(all)).await?;
    change.commit("rules", json!({ "rules": lists.rules }), lists).await
}

fn name_of(rule: &Rule) -> String {
    rule.account.as_ref().map(ToString::to_string).or(rule.counterparty.clone()).unwrap_or_default()
}

/// After the organization's others.
pub async fn add_rule(actor: &Actor, rule: Rule) -> Result<RuleLists> {
    let (mut change, origin) = actor.begin_here(Action::AddRule).await?;
    let lists = rules::edit(&mut change, origin.organization, |list| Ok([list, vec![rule.clone()]].concat())).await?;
    change.commit(name_of(&rule), json!({ "rule": rule }), lists).await
}

pub enum WhichRule<'a> {
    /// From 1.
    Number(usize),
    Fingerprint(&'a str),
}

pub async fn remove_rule(actor: &Actor, which: WhichRule<'_>) -> Result<RuleLists> {
    let (mut change, origin) = actor.begin_here(Action::RemoveRule).await?;
    let mut removed = None;
    let remove = |mut list: Vec<Rule>| {
        let index = match which {
            WhichRule::Number(number) => number.checked_sub(1).filter(|index| *index < list.len()),
            WhichRule::Fingerprint(wanted) => list.iter().position(|rule| fingerprint(rule) == wanted),
        };
        removed = index.map(|index| list.remove(index));
        Ok(list)
    };
    let lists = rules::edit(&mut change, origin.organization, remove).await?;
    let rule =
        removed.ok_or_else(|| not_found("there is no such rule; a declared one is removed in pipelines.yaml"))?;
    change.commit(name_of(&rule), json!({ "rule": rule }), lists).await
}

/// What running the rules would change, with `instead` in place of those that are not declared.
pub async fn preview_rules(actor: &Actor, days: Days, instead: Option<Vec<Rule>>) -> Result<RulesPreview> {
    actor.authorize(Action::Preview)?;
    let mut lists = rules(actor).await?;
    if let Some(instead) = instead {
        rules::check(&instead).map_err(|fault| fault.into_problem("INVALID_RULE"))?;
        lists.rules = instead;
    }
    rerun::preview(actor.pool(), actor.organization().await?, days, lists).await
}

pub async fn run_rules(actor: &Actor, days: Days) -> Result<RunStarted> {
    let (mut change, origin) = actor.begin_here(Action::RunRules).await?;
    let in_force = rules::lists(&mut *change, origin.organization).await?;
    change.require_seen(&fingerprint(&in_force))?;
    let started = runs::start_in(actor, &mut change, &origin, &Pipeline::of_one("rules", &RunRules(days))?).await?;
    change.commit(started.run_id, json!(days), started).await
}

pub async fn movement(actor: &Actor, id: Uuid) -> Result<MovementView> {
    let organization = actor.organization().await?;
    movements::get(&mut *actor.pool().acquire().await?, organization, id).await
}

pub async fn movements_among(actor: &Actor, ids: &[Uuid]) -> Result<Vec<MovementView>> {
    movements::among(actor.pool(), actor.organization().await?, ids).await
}

/// With `rule_text`, it also makes a rule that gives the category to descriptions that contain it.
pub async fn categorize(
    actor: &Actor,
    id: Uuid,
    wanted: Categorization,
    rule_text: Option<&str>,
) -> Result<MovementView> {
    let (mut change, origin) = actor.begin_here(Action::Categorize).await?;
    Journal::lock(&mut change, origin.organization).await?;
    let before = movements::get(&mut change, origin.organization, id).await?.category;
    change.require_seen(&before)?;
    let account = wanted.account.clone();
    let movement = categories::categorize(&mut change, &origin, id, wanted).await?;
    change.record(id, json!({ "from": before, "to": movement.category }));
    if let Some(text) = rule_text {
        actor.authorize(Action::AddRule)?;
        let direction = Some(if movement.amount.is_sign_positive() { Direction::In } else { Direction::Out });
        let r#match = Conditions { description: Some(regex::escape(text)), direction, ..Conditions::default() };
        let rule = Rule { r#match, account, counterparty: None };
        change.record_as(Action::AddRule, name_of(&rule), json!({ "rule": rule }));
        // First, since it is made to correct what the others did.
        rules::edit(&mut change, origin.organization, |list| Ok([vec![rule], list].concat())).await?;
    }
    change.commit_recorded(movement).await
}

pub async fn transfers(actor: &Actor, state: Option<TransferState>, page: &PageRequest) -> Result<Page<Transfer>> {
    transfers::list(actor.pool(), actor.organization().await?, state, page).await
}

async fn commit(change: Change<'_>, transfer: Transfer) -> Result<Transfer> {
    change.commit(transfer.id, json!({ "ids": [transfer.from.movement_id, transfer.to.movement_id] }), transfer).await
}

pub async fn pair(actor: &Actor, movements: [Uuid; 2]) -> Result<Transfer> {
    let (mut change, origin) = actor.begin_here(Action::PairTransfer).await?;
    let transfer = transfers::pair(&mut change, &origin, movements).await?;
    commit(change, transfer).await
}

async fn begin_on_transfer(actor: &Actor, action: Action, id: Uuid) -> Result<(Change<'_>, Origin)> {
    let (mut change, origin) = actor.begin_here(action).await?;
    Journal::lock(&mut change, origin.organization).await?;
    let state = transfers::get(&mut *change, origin.organization, id).await?.state;
    change.require_seen(state.as_str())?;
    Ok((change, origin))
}

pub async fn confirm_transfer(actor: &Actor, id: Uuid) -> Result<Transfer> {
    let (mut change, origin) = begin_on_transfer(actor, Action::PairTransfer, id).await?;
    let transfer = transfers::confirm(&mut change, &origin, id).await?;
    commit(change, transfer).await
}

pub async fn reject_transfer(actor: &Actor, id: Uuid) -> Result<Transfer> {
    let (mut change, origin) = begin_on_transfer(actor, Action::RejectTransfer, id).await?;
    let transfer = transfers::reject(&mut change, &origin, id).await?;
    commit(change, transfer).await
}
