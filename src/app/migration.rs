//! `migrate`: upgrading the schema and storing the declarations, both or neither.

use anyhow::Result;
use serde::Serialize;
use sqlx::PgConnection;

use super::{Database, DeclaredChange, Effect, Project, SecretKey, declared};
use crate::{
    access::organizations,
    db::{self, schema::Upgrade},
    events::webhooks::endpoints,
    page::PageRequest,
};

#[derive(clap::Args)]
pub struct Migration {
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Store this folder's declarations even if the database has another project's
    #[arg(long)]
    pub replace: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Migrated {
    pub migrations: usize,
    pub changes: Vec<DeclaredChange>,
    pub returned_endpoints: Vec<ReturnedEndpoint>,
    pub dry_run: bool,
}

/// One that is declared again, and has missed events.
#[derive(Serialize)]
pub struct ReturnedEndpoint {
    pub organization: String,
    pub name: String,
    pub missed: i64,
}

impl Migration {
    pub async fn run(&self, project: &Project, require_database_url: bool) -> Result<Migrated> {
        let database = Database::connect(project, require_database_url).await?;
        let mut tx = database.pool.begin().await?;
        let migrations = db::schema::prepare_in(&mut tx, Upgrade::Allowed).await?;
        SecretKey::unlock(&project.vault, &mut tx, database.private_folder.as_deref()).await?;
        let stored = declared::take_turn(&mut tx).await?;
        if let Some(stored) = stored.filter(|_| !self.replace && database.private_server.is_none()) {
            stored.refuse_another_project(&mut tx, project).await?;
        }
        let changes = declared::store(&mut tx, project).await?;
        let returned_endpoints = returned_endpoints(&mut tx, &changes).await?;
        if self.dry_run {
            tx.rollback().await?
        } else {
            tx.commit().await?
        }
        database.pool.close().await;
        Ok(Migrated { migrations, changes, returned_endpoints, dry_run: self.dry_run })
    }
}

async fn returned_endpoints(
    connection: &mut PgConnection,
    changes: &[DeclaredChange],
) -> Result<Vec<ReturnedEndpoint>> {
    let mut returned = Vec::new();
    for change in changes.iter().filter(|change| change.effect == Effect::Added && change.thing.kind == "webhook") {
        let Some((organization, name)) = change.thing.organization.clone().zip(change.thing.name.clone()) else {
            continue;
        };
        let owner = organizations::named(&mut *connection, &organization).await?.id;
        let all = endpoints::list(&mut *connection, Some(owner), &PageRequest::first()).await?.items;
        if let Some(endpoint) = all.iter().find(|one| one.name.as_ref() == Some(&name) && one.missed > 0) {
            returned.push(ReturnedEndpoint { organization, name, missed: endpoint.missed });
        }
    }
    Ok(returned)
}
