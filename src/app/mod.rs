//! A project joined to its database: what every door starts from.

mod apply;
pub mod departure;
mod job_kinds;
mod organization;
mod project;
pub mod requests;
pub mod schemas;
mod secret_key;
mod service;
pub mod starter;

use std::{env, str::FromStr, time::Duration};

use anyhow::{Context, Result};
pub use organization::OrganizationDeclaration;
pub use project::Project;
use secret_key::SecretKey;
pub use service::Service;
use sqlx::{PgPool, postgres::PgConnectOptions};
use tokio::sync::Mutex;

use crate::{
    db::{self, private::PrivateServer, schema::Upgrade},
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
    /// How many migrations opening it ran.
    pub migrated: usize,
    pub secret_key: SecretKey,
    private_server: Mutex<Option<PrivateServer>>,
}

#[derive(Clone, Copy, Default)]
pub struct Opening {
    /// Refuse to fall back on the private database.
    pub require_database_url: bool,
    /// Upgrade any database, and store these declarations even if it has newer ones.
    pub release: bool,
}

impl App {
    pub async fn open(project: Project, opening: Opening) -> Result<Self> {
        let pool_size = setting::<std::num::NonZeroU16>("HABILITALO_POOL_SIZE")?;
        let lease = setting::<Span>("HABILITALO_LEASE")?.map_or(queue::DEFAULT_LEASE, |span| span.0.max(MIN_LEASE));
        let private_folder = project.folder.join(".habilitalo");
        let (options, private_server) = match env::var("DATABASE_URL").ok().filter(|url| !url.is_empty()) {
            Some(url) => (parse_url(&url)?, None),
            None if opening.require_database_url => {
                return Err(invalid(
                    "NO_DATABASE_URL",
                    "DATABASE_URL is not set, and this process needs a shared database",
                ));
            }
            None => {
                let server = PrivateServer::join(&private_folder, &env::current_exe()?).await?;
                (server.connect_options(), Some(server))
            }
        };
        let pool = db::connect(options, pool_size.map_or(db::DEFAULT_POOL_SIZE, |size| size.get().into())).await?;
        let upgrade = if opening.release || private_server.is_some() { Upgrade::Allowed } else { Upgrade::Refused };
        let migrated = db::schema::prepare(&pool, upgrade).await?;
        let secret_key =
            SecretKey::unlock(&project.vault, &pool, private_server.as_ref().map(|_| &*private_folder)).await?;
        apply::apply(&pool, &project, opening.release).await?;
        let queue = Queue::new(pool, job_kinds::OBSERVERS);
        Ok(Self { project, queue, lease, migrated, secret_key, private_server: Mutex::new(private_server) })
    }

    pub fn pool(&self) -> &PgPool {
        &self.queue.pool
    }

    pub async fn close(&self) {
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
