//! Who is acting, by which door, and in which organization.

use std::sync::Arc;

use anyhow::{Result, ensure};
use uuid::Uuid;

use super::{Action, Operations};
use crate::{
    access::{
        OrganizationId, Person,
        audit::{Author, Door},
        idempotency::IdempotentRequest,
        keys::{ApiKey, Authenticated, Presented, Role},
        organizations::{self, Scope},
    },
    app::{App, AsDeclared, Project},
    db::Pool,
    feeds::Authority,
    page::PageRequest,
    problem::{forbidden, invalid},
    queue::{Kind, Origin},
    shares::Tenant,
};

const NAMED_IN_ADVICE: u32 = 10;

#[derive(Debug, thiserror::Error)]
#[error("the key is unknown or revoked, or its organization is suspended")]
pub struct Unknown;

#[derive(Clone)]
pub struct Actor {
    pub(super) operations: Arc<Operations>,
    pub(super) person: Person,
    pub(super) author: Author,
    /// `None` on the command line.
    pub(super) key: Option<ApiKey>,
    /// The key's own organization, or the one that was chosen. `None` spans all.
    pub(super) scope: Option<Scope>,
    /// What it takes counts against the organization of its scope.
    pool: Pool,
    pub(super) request: Option<IdempotentRequest>,
    pub(super) seen: Option<String>,
    pub(super) worker: Option<String>,
}

impl Actor {
    pub async fn with_key(
        operations: &Arc<Operations>,
        presented: Presented,
        door: Door,
        trace_id: Uuid,
    ) -> Result<Self> {
        let chosen = presented.organization.clone();
        let Authenticated { key, scope } =
            operations.keys.ask(operations.app.pool(), presented).await?.ok_or(Unknown)?;
        let scope = scope.filter(|scope| key.organization_id.is_none_or(|own| own == scope.id));
        if let (Some(name), None) = (chosen, &scope) {
            return Err(organizations::missing(&name));
        }
        let person = Person { user: key.user.clone(), role: key.role, groups: key.groups.clone() };
        let author = Author { user: key.user.clone(), key: Some(key.id), door, trace_id };
        Ok(Self { key: Some(key), ..Self::new(operations, person, author) }.scoped(scope))
    }

    /// Whoever can run a command has the database, and so is an operator.
    pub async fn of_this_command(operations: &Arc<Operations>, organization: Option<&str>) -> Result<Self> {
        let author = Author::of_this_command();
        let person = Person { user: author.user.clone(), role: Role::Operator, groups: Vec::new() };
        let actor = Self::new(operations, person, author);
        match organization {
            Some(name) => actor.within(name).await,
            None => Ok(actor),
        }
    }

    fn new(operations: &Arc<Operations>, person: Person, author: Author) -> Self {
        let pool = operations.app.pool().clone();
        let operations = operations.clone();
        Self { operations, pool, person, author, key: None, scope: None, request: None, seen: None, worker: None }
    }

    fn scoped(self, scope: Option<Scope>) -> Self {
        let scoped = Self { scope, ..self };
        Self { pool: scoped.pool.of(scoped.tenant()), ..scoped }
    }

    /// The same actor, kept to an organization that it reaches.
    pub async fn within(&self, name: &str) -> Result<Self> {
        let named = organizations::named(&mut *self.as_declared().await?, name).await?;
        ensure!(self.scope().is_none_or(|own| own == named.id), organizations::missing(name));
        Ok(self.clone().scoped(Some(named.into())))
    }

    /// The same actor, kept to the only organization, if there is one. Where there are several, one must be named.
    pub async fn within_the_only_one(&self) -> Result<Self> {
        Ok(self.clone().scoped(self.only_organization().await?))
    }

    /// Its change is made once: the same request with the same key gets the first answer.
    pub fn once(self, key: String, request_digest: &[u8]) -> Self {
        // Keyed, because a body may hold secrets that a plain hash would let someone guess at.
        let sha256 = self.project().vault.fingerprint(request_digest);
        let request = IdempotentRequest { organization: self.scope(), user: self.user().to_owned(), key, sha256 };
        Self { request: Some(request), ..self }
    }

    /// Its change is refused unless its target is still in the state that the person saw.
    pub fn having_seen(&self, state: Option<&str>) -> Self {
        Self { seen: state.map(str::to_owned), ..self.clone() }
    }

    /// The runs that it starts are worked by this worker, and finished by the next command if that one is interrupted.
    pub fn working_as(&self, worker: &str) -> Self {
        Self { worker: Some(worker.to_owned()), ..self.clone() }
    }

    pub fn user(&self) -> &str {
        &self.person.user
    }

    pub fn person(&self) -> &Person {
        &self.person
    }

    pub fn key(&self) -> Option<&ApiKey> {
        self.key.as_ref()
    }

    pub fn scope(&self) -> Option<OrganizationId> {
        self.scope.as_ref().map(|scope| scope.id)
    }

    pub fn tenant(&self) -> Tenant {
        self.scope().map(Tenant::from).unwrap_or_default()
    }

    pub fn scope_name(&self) -> Option<&str> {
        self.scope.as_ref().map(|scope| scope.name.as_str())
    }

    pub fn may(&self, action: Action) -> bool {
        action.is_open_to(self.person.role)
    }

    pub fn authorize(&self, action: Action) -> Result<()> {
        if self.may(action) { Ok(()) } else { Err(self.refusal()) }
    }

    /// Refuses a role that only reads, before a door troubles with what it has sent.
    pub fn authorize_some_action(&self) -> Result<()> {
        if Action::ALL.iter().any(|&action| self.may(action)) { Ok(()) } else { Err(self.refusal()) }
    }

    fn refusal(&self) -> anyhow::Error {
        forbidden("FORBIDDEN", format!("the role {} may not do this", self.person.role))
    }

    /// Whether it may enqueue a kind's jobs, steer them, or run a pipeline that has one. Of a kind that this process
    /// does not know, it cannot tell whom it is open to.
    pub fn may_use(&self, kind: &str) -> bool {
        let Some(own) = self.key.as_ref().and_then(|key| key.organization.as_ref()) else { return true };
        let is_open = |kind: &Kind| kind.policy.organizations.as_ref().is_none_or(|admitted| admitted.contains(own));
        self.project().kinds.get(kind).is_ok_and(is_open)
    }

    pub(super) fn admit_to(&self, kind: &str) -> Result<()> {
        ensure!(
            self.may_use(kind),
            forbidden("KIND_NOT_ALLOWED", format!("`{kind}` is not open to this organization"))
        );
        Ok(())
    }

    pub(super) fn authority(&self) -> Authority {
        match &self.key {
            None => Authority::CommandLine,
            Some(key) if key.organization_id.is_some() => Authority::Admin,
            Some(_) => Authority::Service,
        }
    }

    pub(super) fn app(&self) -> &App {
        &self.operations.app
    }

    pub(super) fn project(&self) -> &Project {
        &self.app().project
    }

    pub(super) fn pool(&self) -> &Pool {
        &self.pool
    }

    pub(super) async fn as_declared(&self) -> Result<AsDeclared<'_>> {
        self.app().as_declared(&self.pool).await
    }

    pub(super) fn origin_in(&self, organization: OrganizationId) -> Origin {
        Origin { organization, step: None, trace_id: self.author.trace_id, user: Some(self.user().to_owned()) }
    }

    async fn only_organization(&self) -> Result<Option<Scope>> {
        if self.scope.is_some() {
            return Ok(self.scope.clone());
        }
        let first = PageRequest { limit: Some(NAMED_IN_ADVICE), cursor: None };
        let mut page = organizations::list(&mut *self.as_declared().await?, None, &first).await?;
        if page.items.len() <= 1 {
            return Ok(page.items.pop().map(Scope::from));
        }
        let names: Vec<&str> = page.items.iter().map(|organization| organization.name.as_str()).collect();
        let more = if page.next_cursor.is_some() { ", …" } else { "" };
        Err(self.organization_required(format!("say which organization with --org: {}{more}", names.join(", "))))
    }

    fn organization_required(&self, on_the_command_line: String) -> anyhow::Error {
        let advice = match self.author.door {
            Door::CommandLine => on_the_command_line,
            Door::Api | Door::Console => "name the organization in the header Habilitalo-Organization".into(),
        };
        invalid("ORGANIZATION_REQUIRED", advice)
    }

    /// For what is done in one organization. It need not be named where there is only one.
    pub(super) async fn one_scope(&self) -> Result<Scope> {
        let advice = "there is no organization yet; declare one in pipelines.yaml, or start with \
                      `habilitalo feeds add NAME --currency CLP`";
        self.only_organization().await?.ok_or_else(|| self.organization_required(advice.into()))
    }

    pub(super) async fn organization(&self) -> Result<OrganizationId> {
        Ok(self.one_scope().await?.id)
    }
}
