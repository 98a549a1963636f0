//! A project joined to its database: what every door starts from.

mod as_declared;
mod declared;
pub mod departure;
mod job_kinds;
mod migration;
mod organization;
mod project;
pub mod schemas;
mod secret_key;
mod service;
pub mod starter;

use std::{env, path::PathBuf, str::FromStr, time::Duration};

use anyhow::{Context, Result};
pub use as_declared::AsDeclared;
pub use declared::{DeclaredChange, Effect, STORING_ACTION};
pub use migration::{Migration, ReturnedEndpoint};
pub use organization::OrganizationDeclaration;
pub use project::Project;
use secret_key::SecretKey;
pub use service::Service;
use sqlx::postgres::PgConnectOptions;
use tokio::sync::Mutex;

use crate::{
    db::{self, Pool, Tx, private::PrivateServer, schema::Upgrade},
    declarations::Span,
    problem::invalid,
    queue::{self, Queue},
};

/// A job that was dropped may have left a statement running, and closing would wait for it.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const MIN_LEASE: Duration = Duration::from_secs(1);

pub struct App {
    pub project: Project,
    pub queue: Queue,
    pub lease: Duration,
    pub secret_key: SecretKey,
    /// The shared database has other declarations than this folder, which may be another project's.
    pub folder_differs: bool,
    /// The private database has other declarations than the file, and this command stores none.
    pub has_unstored_edits: bool,
    trial: Mutex<Option<Tx>>,
    private_server: Mutex<Option<PrivateServer>>,
}

/// What a command does with the database.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
}

/// The shared database that `DATABASE_URL` names, or else the private one.
struct Database {
    pool: Pool,
    private_server: Option<PrivateServer>,
    private_folder: Option<PathBuf>,
}

impl Database {
    async fn connect(project: &Project, require_url: bool) -> Result<Self> {
        let size = setting::<u16>("HABILITALO_POOL_SIZE")?.map_or(db::DEFAULT_CONNECTIONS, usize::from);
        if size < db::MIN_CONNECTIONS {
            tracing::warn!(
                "HABILITALO_POOL_SIZE is taken as {}, the fewest that a process can work with",
                db::MIN_CONNECTIONS
            );
        }
        if let Some(url) = env::var("DATABASE_URL").ok().filter(|url| !url.is_empty()) {
            let pool = db::connect(parse_url(&url)?, size).await?;
            return Ok(Self { pool, private_server: None, private_folder: None });
        }
        if require_url {
            return Err(invalid(
                "NO_DATABASE_URL",
                "DATABASE_URL is not set, and this process needs a shared database",
            ));
        }
        let folder = project.folder.join(".habilitalo");
        let server = PrivateServer::join(&folder, &env::current_exe()?).await?;
        let pool = db::connect(server.connect_options(), size).await?;
        Ok(Self { pool, private_server: Some(server), private_folder: Some(folder) })
    }
}

impl App {
    pub async fn open(project: Project, purpose: Purpose, require_database_url: bool) -> Result<Self> {
        let lease = setting::<Span>("HABILITALO_LEASE")?.map_or(queue::DEFAULT_LEASE, |span| span.0.max(MIN_LEASE));
        let Database { pool, private_server, private_folder } =
            Database::connect(&project, require_database_url).await?;
        let is_private = private_server.is_some();
        db::schema::prepare(&pool, if is_private { Upgrade::Allowed } else { Upgrade::Refused }).await?;
        let secret_key =
            SecretKey::unlock(&project.vault, &mut *pool.acquire().await?, private_folder.as_deref()).await?;
        let (mut folder_differs, mut has_unstored_edits) = (false, false);
        match declared::Stored::find(&pool).await? {
            Some(stored) if stored.are_those_of(&project) => {}
            Some(_) if !is_private => {
                folder_differs = true;
                tracing::warn!(
                    "this folder's pipelines.yaml, or a variable in it, differs from the declarations in the database, \
                 which stay in force; `habilitalo migrate --dry-run` shows what would change"
                );
            }
            Some(_) if purpose == Purpose::Read => has_unstored_edits = true,
            _ => declared::store_unasked(&pool, &project, is_private).await?,
        }
        Ok(Self {
            queue: Queue::new(pool, job_kinds::OBSERVERS).with_vault(project.vault.clone()),
            project,
            lease,
            secret_key,
            folder_differs,
            has_unstored_edits,
            trial: Mutex::default(),
            private_server: Mutex::new(private_server),
        })
    }

    pub fn pool(&self) -> &Pool {
        &self.queue.pool
    }

    pub async fn close(&self) {
        drop(self.trial.lock().await.take());
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.pool().close()).await;
        drop(self.private_server.lock().await.take());
    }
}

fn parse_url(url: &str) -> Result<PgConnectOptions> {
    // The URL holds a password, so no message quotes it.
    let well_formed = url.starts_with("postgres://") || url.starts_with("postgresql://");
    let options = url.parse().ok().filter(|_| well_formed);
    options.context("DATABASE_URL is not like postgres://user:password@host:5432/database")
}

/// An optional environment variable.
pub fn setting<T: FromStr<Err: std::fmt::Display>>(name: &str) -> Result<Option<T>> {
    let value = env::var(name).ok().filter(|value| !value.is_empty());
    value.map(|value| value.parse().map_err(|error| invalid("INVALID_SETTING", format!("{name}: {error}")))).transpose()
}
