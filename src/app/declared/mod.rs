//! Storing a project's declarations, so that every process works from the same ones.

mod changes;

use std::collections::BTreeMap;

use anyhow::Result;
use changes::Listing;
pub use changes::{DeclaredChange, Effect};
use nix::unistd::gethostname;
use serde_json::json;
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::{Project, organization::Within};
use crate::{
    access::{
        audit::{self, Author, NewRecord},
        organizations,
    },
    analysis,
    db::Pool,
    declarations::{Fault, Mistakes, Replacement},
    events::webhooks::endpoints,
    feeds::{self, Authority},
    pipelines::{self, schedules},
    problem::{Problem, conflict},
    processes::receiver,
    queue::statistics,
    secrets::redact,
};

/// In the audit log.
pub const STORING_ACTION: &str = "declarations.store";

/// Whose declarations the database has.
#[derive(FromRow)]
pub(super) struct Stored {
    digest: Vec<u8>,
    /// The host and folder that they were read from.
    place: String,
    project: Option<String>,
}

impl Stored {
    pub async fn find(db: impl PgExecutor<'_>) -> Result<Option<Self>> {
        Ok(sqlx::query_as("select digest, place, project from declarations").fetch_optional(db).await?)
    }

    pub fn are_those_of(&self, project: &Project) -> bool {
        self.digest == digest(project)
    }

    pub async fn refuse_another_project(&self, connection: &mut PgConnection, project: &Project) -> Result<()> {
        if self.are_of_the_same_project(&Listing::read(connection, &project.vault).await?, project) {
            return Ok(());
        }
        let name = self.project.as_ref().map_or("another project".into(), |name| format!("the project `{name}`"));
        let message = format!(
            "this database has the declarations of {name}, stored from {}, and nothing was changed. Check DATABASE_URL. \
             To put this folder's in their place, look at `habilitalo migrate --replace --dry-run`, then leave out --dry-run",
            self.place
        );
        Err(conflict("ANOTHER_PROJECT", message))
    }

    /// Two names decide. With fewer, it is the same folder, or has something of the same name declared.
    fn are_of_the_same_project(&self, listing: &Listing, project: &Project) -> bool {
        let (organizations, pipelines) = (listing.names("organization"), listing.names("pipeline"));
        match (self.project.as_deref(), project.name.as_deref()) {
            (Some(stored), Some(name)) => stored == name,
            _ if self.place == place(project) => true,
            (Some(_), None) | (None, Some(_)) => false,
            _ if !organizations.is_empty() => {
                organizations.iter().any(|name| project.organizations.contains_key(*name))
            }
            _ if !pipelines.is_empty() => project.pipelines.iter().any(|own| pipelines.contains(&&*own.name)),
            _ => project.organizations.is_empty() && project.pipelines.is_empty(),
        }
    }
}

fn digest(project: &Project) -> [u8; 32] {
    project.vault.fingerprint(project.content.as_bytes())
}

fn place(project: &Project) -> String {
    format!("{}:{}", gethostname().unwrap_or_default().display(), project.folder.display())
}

/// Only one transaction stores at a time. Answers what is stored once it is our turn.
pub(super) async fn take_turn(connection: &mut PgConnection) -> Result<Option<Stored>> {
    sqlx::query("select pg_advisory_xact_lock(hashtext('habilitalo declarations'))").execute(&mut *connection).await?;
    Stored::find(connection).await
}

/// In the caller's transaction, which has taken its turn.
pub(super) async fn store(connection: &mut PgConnection, project: &Project) -> Result<Vec<DeclaredChange>> {
    let before = Listing::read(connection, &project.vault).await?;
    replace(connection, project).await?;
    let changes = before.changes_to(&Listing::read(connection, &project.vault).await?);
    sqlx::query(
        "insert into declarations (digest, place, project) values ($1, $2, $3)
         on conflict ((true)) do update set digest = $1, place = $2, project = $3, applied_at = excluded.applied_at",
    )
    .bind(digest(project))
    .bind(place(project))
    .bind(project.name.as_deref())
    .execute(&mut *connection)
    .await?;
    note_plain_variables(connection, project).await?;
    record(connection, &changes).await?;
    Ok(changes)
}

/// URLs and feeds' settings are stored as they are, and shown by processes that have another environment.
/// An earlier value is kept while a row has it.
async fn note_plain_variables(connection: &mut PgConnection, project: &Project) -> Result<()> {
    let is_plain = |replacement: &&Replacement| {
        let path: Vec<&str> = replacement.path.iter().map(String::as_str).collect();
        matches!(path[..], ["organizations", _, "webhooks", _, "url"] | ["organizations", _, "feeds", _, "config", ..])
    };
    let variables = project.replacements.iter().filter(is_plain).flat_map(|replacement| &replacement.variables);
    let secrets: Vec<String> = variables.flat_map(|variable| redact::secrets_of(variable)).collect();
    let update = sqlx::query(
        "update declarations set plain_variables = array(
             select unnest($1::text[]) union
             select earlier from unnest(plain_variables) earlier
             where exists (select from webhook_endpoints where strpos(url, earlier) > 0)
                or exists (select from feeds where strpos(config::text, earlier) > 0)
                or exists (select from imports where strpos(feed_settings::text, earlier) > 0))",
    );
    update.bind(secrets).execute(connection).await?;
    Ok(())
}

async fn replace(connection: &mut PgConnection, project: &Project) -> Result<()> {
    organizations::undeclare_all(connection).await?;
    feeds::undeclare_all(connection).await?;
    analysis::settings::undeclare_all(connection).await?;
    receiver::undeclare_all(connection).await?;
    endpoints::undeclare_all(connection).await?;
    feeds::rules::undeclare_all(connection).await?;
    feeds::rules::store(connection, None, true, &project.rules).await?;
    for (name, declared) in &project.organizations {
        let stored = declared.store(connection, &project.gateway(), name, Authority::Declared).await;
        stored.map_err(|error| placed(project, name, error))?;
    }
    pipelines::store(connection, &project.vault, &project.pipelines, &project.replacements).await?;
    schedules::store(connection, &project.schedules).await
}

/// One record for each organization, which sees only its own, and one for the rest.
async fn record(connection: &mut PgConnection, changes: &[DeclaredChange]) -> Result<()> {
    let mut by_organization: BTreeMap<Option<&str>, Vec<&DeclaredChange>> = BTreeMap::new();
    for change in changes {
        by_organization.entry(change.thing.organization.as_deref()).or_default().push(change);
    }
    let (author, mut records) = (Author::of_this_command(), Vec::new());
    for (name, changes) in by_organization {
        let organization = match name {
            Some(name) => Some(organizations::named(&mut *connection, name).await?.id),
            None => None,
        };
        records.push(NewRecord {
            author: author.clone(),
            organization,
            action: STORING_ACTION,
            target: super::project::FILE_NAME.into(),
            details: json!({ "changes": changes }),
        });
    }
    audit::write(connection, &records).await
}

/// A declaration that contradicts the stored data is a mistake with a line, like any other.
fn placed(project: &Project, organization: &str, error: anyhow::Error) -> anyhow::Error {
    let Some(Problem { message, .. }) = error.downcast_ref() else { return error };
    let path = error.downcast_ref::<Within>().map(|Within(path)| path.clone()).unwrap_or_default();
    let fault = Fault { path, message: message.clone() }.within(&["organizations", organization]);
    Mistakes(vec![project.document.mistake(fault)]).into()
}

/// Stores them where nobody asked to: in a database that has none, or in the private one.
pub(super) async fn store_unasked(pool: &Pool, project: &Project, is_private: bool) -> Result<()> {
    let mut tx = pool.begin().await?;
    if take_turn(&mut tx).await?.is_some_and(|stored| !is_private || stored.are_those_of(project)) {
        return Ok(());
    }
    let changes = store(&mut tx, project).await?;
    if let Some(change) = changes.iter().find(|change| change.is_of_a_secret())
        && statistics::is_any_process_connected(&mut *tx).await?
    {
        tracing::warn!(
            "pipelines.yaml was not stored, since it would change the secret of the {} under a running server. \
             If this shell lacks a variable, set it; if you mean it, run `habilitalo migrate`",
            change.thing
        );
        return Ok(());
    }
    Ok(tx.commit().await?)
}
