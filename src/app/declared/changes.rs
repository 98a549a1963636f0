//! What storing the declarations changes, told by comparing the database before and after.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};
use sqlx::{FromRow, PgConnection};

use crate::{db::text_enum, secrets::Vault};

const SECRET: &str = "secret";

text_enum!(Effect { Added = "added", Changed = "changed", Removed = "removed" });

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, FromRow)]
pub struct Thing {
    /// Null for what belongs to all.
    pub organization: Option<String>,
    pub kind: String,
    pub name: Option<String>,
}

/// It names settings and never gives their values, which may be secrets.
#[derive(Serialize)]
pub struct DeclaredChange {
    pub effect: Effect,
    #[serde(flatten)]
    pub thing: Thing,
    /// Those that changed.
    pub settings: Vec<String>,
}

#[derive(Default)]
struct Contents {
    settings: Map<String, Value>,
    secrets: BTreeSet<Vec<u8>>,
}

pub(super) struct Listing(BTreeMap<Thing, Contents>);

#[derive(FromRow)]
struct Row {
    #[sqlx(flatten)]
    thing: Thing,
    #[sqlx(json)]
    settings: Map<String, Value>,
    purpose: Option<String>,
    sealed: Option<Vec<u8>>,
}

impl Listing {
    pub async fn read(connection: &mut PgConnection, vault: &Vault) -> Result<Self> {
        let mut things: BTreeMap<Thing, Contents> = BTreeMap::new();
        for row in sqlx::query_as::<_, Row>(include_str!("listing.sql")).fetch_all(connection).await? {
            let contents = things.entry(row.thing).or_default();
            contents.settings.extend(row.settings);
            if let Some((purpose, sealed)) = row.purpose.zip(row.sealed) {
                contents.secrets.insert(vault.open(&purpose, &sealed)?);
            }
        }
        Ok(Self(things))
    }

    pub fn names(&self, kind: &str) -> Vec<&str> {
        self.0.keys().filter(|thing| thing.kind == kind).filter_map(|thing| thing.name.as_deref()).collect()
    }

    pub fn changes_to(&self, after: &Self) -> Vec<DeclaredChange> {
        let things: BTreeSet<&Thing> = self.0.keys().chain(after.0.keys()).collect();
        let changes = things.into_iter().filter_map(|thing| {
            let (effect, settings) = match (self.0.get(thing), after.0.get(thing)) {
                (None, _) => (Effect::Added, Vec::new()),
                (_, None) => (Effect::Removed, Vec::new()),
                (Some(old), Some(new)) => (Effect::Changed, differing(old, new)),
            };
            let is_same = effect == Effect::Changed && settings.is_empty();
            (!is_same).then(|| DeclaredChange { effect, thing: thing.clone(), settings })
        });
        changes.collect()
    }
}

fn differing(old: &Contents, new: &Contents) -> Vec<String> {
    let names: BTreeSet<&String> = old.settings.keys().chain(new.settings.keys()).collect();
    let changed = names.into_iter().filter(|name| old.settings.get(*name) != new.settings.get(*name)).cloned();
    changed.chain((old.secrets != new.secrets).then(|| SECRET.to_owned())).collect()
}

impl DeclaredChange {
    pub(super) fn is_of_a_secret(&self) -> bool {
        self.settings.iter().any(|setting| setting == SECRET)
    }
}

impl fmt::Display for Thing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        if let Some(name) = &self.name {
            write!(f, " {name}")?;
        }
        match &self.organization {
            Some(organization) if self.kind != "organization" => write!(f, " of {organization}"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for DeclaredChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<8} {}", self.effect.as_str(), self.thing)?;
        if self.settings.is_empty() { Ok(()) } else { write!(f, ": {}", self.settings.join(", ")) }
    }
}
