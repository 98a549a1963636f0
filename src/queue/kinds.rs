//! The kinds of job that a process knows, each with its policy and its handler.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use futures_util::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use sqlx::PgConnection;

use super::{Attempt, JobState, Outcome, Policy};
use crate::declarations::{Fault, decode, unknown};

/// A job's arguments. They carry ids, never records or secrets.
pub trait Job: Serialize + DeserializeOwned + Send + 'static {
    /// Stored with each job, so it outlives any renaming of the type.
    const KIND: &str;
    /// Whether steps, commands and the API may enqueue it.
    const PUBLIC: bool = false;
    /// What the handler is given besides the database.
    type Needs: Send + Sync + 'static;

    /// An error is retried, unless it is a [`Problem`](crate::problem::Problem).
    fn run(self, attempt: &Attempt, needs: &Self::Needs) -> impl Future<Output = Result<Outcome>> + Send;

    fn placement(&self) -> Placement {
        Placement::default()
    }

    /// Fails with a [`Problem`](crate::problem::Problem) if a person may not cancel it in this state.
    fn allow_cancelling(self, _: &mut PgConnection, _: JobState) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
pub struct Placement {
    /// An organization's jobs that share a key run one at a time.
    pub key: Option<String>,
    /// The feed that the job is about, for people to filter by.
    pub feed: Option<String>,
    /// See [`lanes`](super::lanes).
    pub lane: Option<uuid::Uuid>,
}

impl Placement {
    /// With the key that a user gave, unless the kind has its own.
    pub fn keyed(self, key: Option<String>) -> Result<Self, Fault> {
        match (&self.key, key) {
            (Some(_), Some(_)) => Err(Fault::at("key", "this kind of job sets its own")),
            (_, key) => Ok(Self { key: key.or(self.key), ..self }),
        }
    }
}

pub trait Handler: Send + Sync {
    /// Checks arguments that come from outside.
    fn accept(&self, args: &Value) -> Result<Placement, Fault>;

    fn run<'a>(&'a self, attempt: &'a Attempt) -> BoxFuture<'a, Result<Outcome>>;

    fn allow_cancelling<'a>(&self, _: &'a mut PgConnection, _: &'a [u8], _: JobState) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

struct Typed<J: Job>(J::Needs);

impl<J: Job> Handler for Typed<J> {
    fn accept(&self, args: &Value) -> Result<Placement, Fault> {
        decode::<J>(args).map(|job| job.placement())
    }

    fn run<'a>(&'a self, attempt: &'a Attempt) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move { serde_json::from_slice::<J>(&attempt.args)?.run(attempt, &self.0).await })
    }

    fn allow_cancelling<'a>(
        &self,
        connection: &'a mut PgConnection,
        args: &'a [u8],
        state: JobState,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { serde_json::from_slice::<J>(args)?.allow_cancelling(connection, state).await })
    }
}

#[derive(Clone)]
pub struct Kind {
    pub name: Arc<str>,
    pub public: bool,
    pub policy: Policy,
    pub handler: Arc<dyn Handler>,
}

#[derive(Clone, Default)]
pub struct Kinds(BTreeMap<Arc<str>, Kind>);

impl Kinds {
    pub fn with<J: Job>(mut self, needs: J::Needs) -> Self {
        self.add(J::KIND, J::PUBLIC, Arc::new(Typed::<J>(needs)));
        self
    }

    pub fn add(&mut self, name: &str, public: bool, handler: Arc<dyn Handler>) {
        self.0.insert(name.into(), Kind { name: name.into(), public, policy: Policy::default(), handler });
    }

    pub fn iter(&self) -> impl Iterator<Item = &Kind> {
        self.0.values()
    }

    pub fn get(&self, name: &str) -> Result<&Kind, String> {
        self.0.get(name).ok_or_else(|| unknown("job kind", name, self.iter().map(|kind| &*kind.name)))
    }

    pub fn set_policy(&mut self, name: &str, policy: Policy) {
        if let Some(kind) = self.0.get_mut(name) {
            kind.policy = policy;
        }
    }

    /// A kind that may be named from outside.
    pub fn public(&self, name: &str) -> Result<&Kind, String> {
        let public = || self.iter().filter(|kind| kind.public).map(|kind| &*kind.name);
        match self.0.get(name) {
            Some(kind) if kind.public => Ok(kind),
            Some(_) => Err(format!("`{name}` is internal; use one of: {}", public().collect::<Vec<_>>().join(", "))),
            None => Err(unknown("job kind", name, public())),
        }
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(name);
        self
    }

    /// Only the named kinds.
    pub fn only(&self, names: &[String]) -> Result<Self, String> {
        names
            .iter()
            .map(|name| self.get(name).map(|kind| (kind.name.clone(), kind.clone())))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}
