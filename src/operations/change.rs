//! The one way in which an operation writes: in one transaction, with its audit record, and with its answer kept
//! under its `Idempotency-Key`.

use std::ops::{Deref, DerefMut};

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{Action, Actor};
use crate::{
    access::{
        OrganizationId,
        audit::{self, NewRecord},
        idempotency,
        organizations::{self, Scope},
    },
    db::Tx,
    pipelines::runs,
    problem::{conflict, invalid},
    queue::Origin,
};

/// Dropped before it commits, it writes nothing and leaves its key free.
pub(super) struct Change<'a> {
    actor: &'a Actor,
    action: Action,
    tx: Tx,
    organization: Option<OrganizationId>,
    records: Vec<NewRecord>,
    is_state_checked: bool,
}

pub(super) fn suspended(name: &str) -> anyhow::Error {
    conflict("SUSPENDED", format!("the organization `{name}` is suspended, and starts no work until it is resumed"))
}

pub(super) fn changed_meanwhile(now: &str) -> anyhow::Error {
    conflict("CHANGED_MEANWHILE", format!("it has changed since you saw it, and is now {now}; nothing was done"))
}

fn has_no_state() -> anyhow::Error {
    invalid("INVALID_REQUEST", "this action cannot be made to depend on a state")
}

impl Actor {
    /// For a change whose organization is told by its target, or that has none.
    pub(super) async fn begin(&self, action: Action) -> Result<Change<'_>> {
        self.authorize(action)?;
        let mut tx = self.pool().begin().await?;
        if let Some(request) = &self.request {
            idempotency::claim(&mut tx, &self.project().vault, &[(request, None)]).await?.remove(0)?;
        }
        Ok(Change { actor: self, action, tx, organization: None, records: Vec::new(), is_state_checked: false })
    }

    /// For a change in the actor's one organization.
    pub(super) async fn begin_here(&self, action: Action) -> Result<(Change<'_>, Origin)> {
        self.authorize(action)?;
        let organization = self.organization().await?;
        let mut change = self.begin(action).await?;
        let origin = change.enter(organization).await?;
        Ok((change, origin))
    }

    /// What [`Actor::begin_here`] checks, for a change that shares its transaction with other people's.
    pub(super) async fn origin_of_shared_change(&self, action: Action) -> Result<Origin> {
        self.authorize(action)?;
        ensure!(self.seen.is_none(), has_no_state());
        let scope = self.one_scope().await?;
        ensure!(!scope.is_suspended, suspended(&scope.name));
        Ok(self.origin_in(scope.id))
    }

    pub(super) fn record(
        &self,
        action: Action,
        of: Option<OrganizationId>,
        target: String,
        details: Value,
    ) -> NewRecord {
        NewRecord { author: self.author.clone(), organization: of, action: action.name(), target, details }
    }
}

impl Change<'_> {
    /// Says whose data it changes from here on.
    pub async fn enter(&mut self, organization: OrganizationId) -> Result<Origin> {
        if self.action.starts_work() {
            let scope = match self.actor.scope.clone().filter(|scope| scope.id == organization) {
                Some(scope) => scope,
                None => Scope::from(organizations::get(&mut *self.tx, organization).await?),
            };
            ensure!(!scope.is_suspended, suspended(&scope.name));
        }
        self.organization = Some(organization);
        Ok(self.actor.origin_in(organization))
    }

    /// Refuses, if the person has said which state they saw and it is not this one.
    pub fn require_seen(&mut self, state: &str) -> Result<()> {
        match self.seen() {
            Some(seen) if seen != state => Err(changed_meanwhile(state)),
            _ => Ok(()),
        }
    }

    /// For an operation that judges it by itself.
    pub fn seen(&mut self) -> Option<String> {
        self.is_state_checked = true;
        self.actor.seen.clone()
    }

    pub async fn has_started(&mut self, run: Uuid) -> Result<()> {
        match &self.actor.worker {
            Some(worker) => runs::attend(&mut self.tx, run, worker).await,
            None => Ok(()),
        }
    }

    /// `details` may hold no secret.
    pub fn record(&mut self, target: impl ToString, details: Value) {
        self.record_as(self.action, target, details);
    }

    /// For a part of the change that is an action of its own, and has been authorized.
    pub fn record_as(&mut self, action: Action, target: impl ToString, details: Value) {
        self.records.push(self.actor.record(action, self.organization, target.to_string(), details));
    }

    /// With one record.
    pub async fn commit<T: Serialize>(mut self, target: impl ToString, details: Value, answer: T) -> Result<T> {
        self.record(target, details);
        self.commit_recorded(answer).await
    }

    /// With the records made so far, of which a change that found nothing to do has none.
    pub async fn commit_recorded<T: Serialize>(mut self, answer: T) -> Result<T> {
        if self.actor.seen.is_some() && !self.is_state_checked {
            bail!(has_no_state());
        }
        audit::write(&mut self.tx, &self.records).await?;
        if let Some(request) = &self.actor.request {
            let reply = serde_json::to_vec(&answer)?;
            request.record(&mut self.tx, &self.actor.project().vault, &reply).await?;
        }
        self.tx.commit().await?;
        Ok(answer)
    }
}

impl Deref for Change<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.tx
    }
}

impl DerefMut for Change<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.tx
    }
}
