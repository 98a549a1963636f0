//! What a command that uses the database works with.

use std::sync::Arc;

use anyhow::Result;
use nix::unistd::{User, getuid};
use sqlx::{PgConnection, PgPool};

use super::output::{Output, Tabular};
use crate::{
    access::{Organization, OrganizationId, organizations},
    app::{App, Opening, Project},
    feeds::{self, Feed},
    page::PageRequest,
    problem::invalid,
    queue::Origin,
};

pub struct Session {
    pub app: Arc<App>,
    pub output: Output,
    org: Option<String>,
}

/// For the record of who did what, a command's user is the system's.
pub fn this_user() -> String {
    format!("cli:{}", User::from_uid(getuid()).ok().flatten().map_or_else(|| getuid().to_string(), |user| user.name))
}

pub fn by_this_user(organization: OrganizationId) -> Origin {
    Origin { user: Some(this_user()), ..Origin::new(organization) }
}

impl Session {
    pub async fn open(project: Project, opening: Opening, org: Option<String>, output: Output) -> Result<Self> {
        Ok(Self { app: Arc::new(App::open(project, opening).await?), output, org })
    }

    pub fn pool(&self) -> &PgPool {
        self.app.pool()
    }

    /// The one that `--org` names, or else the only one. `None` if there is none at all.
    pub async fn any_organization(&self) -> Result<Option<Organization>> {
        if let Some(name) = &self.org {
            return organizations::named(self.pool(), name).await.map(Some);
        }
        let mut page = organizations::list(self.pool(), None, &PageRequest { limit: Some(10), cursor: None }).await?;
        if page.items.len() > 1 {
            let names: Vec<&str> = page.items.iter().map(|organization| organization.name.as_str()).collect();
            let more = if page.next_cursor.is_some() { ", …" } else { "" };
            return Err(invalid(
                "ORGANIZATION_REQUIRED",
                format!("say which organization with --org: {}{more}", names.join(", ")),
            ));
        }
        Ok(page.items.pop())
    }

    pub async fn organization(&self) -> Result<Organization> {
        let message = "there is no organization yet; declare one in pipelines.yaml, or start with \
                       `habilitalo feeds add NAME --currency CLP`";
        self.any_organization().await?.ok_or_else(|| invalid("ORGANIZATION_REQUIRED", message))
    }

    /// For things named by id, which need no `--org` but respect one.
    pub async fn reach(&self) -> Result<Option<OrganizationId>> {
        match self.org {
            Some(_) => Ok(Some(self.organization().await?.id)),
            None => Ok(None),
        }
    }

    /// For lists and bulk actions. `None` spans all organizations.
    pub async fn scope(&self, all_orgs: bool) -> Result<Option<OrganizationId>> {
        match all_orgs {
            true => self.reach().await,
            false => Ok(self.any_organization().await?.map(|organization| organization.id)),
        }
    }

    pub async fn origin(&self) -> Result<Origin> {
        Ok(by_this_user(self.organization().await?.id))
    }

    /// Makes one change, in a transaction.
    pub async fn change<T>(&self, change: impl AsyncFnOnce(&mut PgConnection) -> Result<T>) -> Result<T> {
        let mut tx = self.pool().begin().await?;
        let changed = change(&mut tx).await?;
        Ok(tx.commit().await.map(|()| changed)?)
    }

    /// Also shows what it answers.
    pub async fn write<T: Tabular>(&self, change: impl AsyncFnOnce(&mut PgConnection) -> Result<T>) -> Result<()> {
        self.output.table_of_one(&self.change(change).await?)
    }

    pub async fn feed(&self, name: &str) -> Result<Feed> {
        let organization = self.organization().await?.id;
        feeds::named(&mut *self.pool().acquire().await?, organization, name).await
    }
}
